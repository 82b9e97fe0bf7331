"""Where a suggestion ends, so that accepting it leaves the code whole.

`grammars` lists what opens and closes in each language, and `scanner` reads lines with that.
`joining` tries a text in the buffer and finds what it breaks. `fitter` walks the model's output
and keeps the best end that breaks nothing; the other modules each answer one of its questions.
"""

from rest_lsp.completion.fitting.fitter import Ending, Fitter

__all__ = ["Ending", "Fitter"]
