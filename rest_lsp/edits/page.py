"""A document's lines and brackets, which tell how alike two places are in any language."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import Literal

from rest_lsp.completion.cursor import indentation
from rest_lsp.syntax.imports import statements_in
from rest_lsp.syntax.prose import prose_in, rewritten
from rest_lsp.syntax.reading import Reading, blanked

_FURTHEST = 8000  # characters between two brackets of a pair
_BRACKET = re.compile(r"[][(){}]")


class Page:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.text = reading, reading.text
        self.lines = self.text.split("\n")
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    @cached_property
    def code(self) -> str:
        """With spaces for strings and comments."""
        return rewritten(self.reading, lambda text, _: blanked(text))

    def row(self, offset: int) -> int:
        return min(bisect_right(self.starts, offset), len(self.lines)) - 1

    def line(self, offset: int) -> str:
        return self.lines[self.row(offset)]

    def prose(self, offset: int) -> Literal["", "string", "comment"]:
        found = prose_in(self.reading)
        before = bisect_right(found, offset - 1, key=attrgetter("start"))
        if not before or (last := found[before - 1]).end + last.is_comment <= offset:
            return ""
        return "comment" if last.is_comment else "string"

    def is_import(self, offset: int) -> bool:
        return any(it.start <= offset <= it.end for it in statements_in(self.reading))

    def opener(self, offset: int) -> int | None:
        """Where the innermost bracket around an offset opens."""
        found = _unmatched(self.code[max(offset - _FURTHEST, 0) : offset][::-1], "([{")
        return None if found is None else offset - 1 - found

    def closer(self, opener: int) -> int | None:
        found = _unmatched(self.code[opener + 1 : opener + _FURTHEST], ")]}")
        return None if found is None else opener + 1 + found

    def depth(self, start: int, end: int) -> int:
        """How many more brackets, strings and comments are open at `end`."""
        count = self.code[start:end].count
        opened = sum(map(count, "([{")) - sum(map(count, ")]}"))
        return opened + bool(self.prose(end)) - bool(self.prose(start))

    def header(self, row: int) -> int:
        """The row that one is indented under, or -1."""
        width = len(indentation(self.lines[row]))
        above = range(row - 1, -1, -1) if width else ()
        return next((it for it in above if self.lines[it][:width].strip(" \t)]}{:")), -1)


def _unmatched(code: str, wanted: str) -> int | None:
    depth = 0
    for found in _BRACKET.finditer(code):
        depth += -1 if found[0] in wanted else 1
        if depth < 0:
            return found.start()
    return None
