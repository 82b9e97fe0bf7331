"""The text that only looks like code. `prose.scm` captures each `@comment` and `@string`."""

import re
from collections.abc import Callable
from typing import NamedTuple

from rest_lsp.syntax.reading import Reading, fact

# Both also match when they are never closed, or they would take quadratic time.
_SHORT_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_BLOCK_COMMENT = r"/\*[\s\S]*?(?:\*/|\Z)"


class Prose(NamedTuple):
    start: int
    end: int
    is_comment: bool


@fact
def prose_in(reading: Reading) -> list[Prose]:
    """The outermost comments and strings. Without a tree, those that most languages share."""
    if not reading.root:
        marker = reading.language.comment
        forms = [_SHORT_STRING, f"{re.escape(marker)}.*", *[_BLOCK_COMMENT] * (marker == "//")]
        matches = re.finditer("|".join(forms), reading.text)
        return [Prose(*it.span(), not it[0].startswith('"')) for it in matches]
    found: list[Prose] = []
    for start, end, _, captures, _ in reading.capturing("comment", "string"):
        if not found or found[-1].end <= start:
            found.append(Prose(start, end, "comment" in captures))
    return found


def rewritten(reading: Reading, rewrite: Callable[[str, bool], str]) -> str:
    """The text, with what `rewrite` makes of each comment (True) and string (False)."""
    text, pieces, done = reading.text, [], 0
    for start, end, is_comment in prose_in(reading):
        pieces += [text[done:start], rewrite(text[start:end], is_comment)]
        done = end
    return "".join([*pieces, text[done:]])
