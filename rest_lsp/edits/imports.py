"""The import of a name that a fresh change uses."""

import re
from collections.abc import Iterator

from rest_lsp.auto_import.importer import Importer
from rest_lsp.edits.proposal import Proposal, Situation

_WORD = re.compile(r"[\w$]+")


def imports(importer: Importer, situation: Situation) -> Iterator[Proposal]:
    """Not of any unbound name: whoever deletes an import is about to delete its uses."""
    text, past = situation.buffer.text, situation.past
    names = {word for it in past.fresh_changes for word in _WORD.findall(text, it.start, it.end)}
    for edit in importer.edits(names):
        if edit and edit not in past.dismissed:
            yield Proposal(edit, "import")
