"""A document as far as edits need to know it: its strings, comments, brackets and blocks."""

import re
from bisect import bisect_right
from collections.abc import Generator, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Literal

from rest_lsp.completion.fitting.grammar import Kind
from rest_lsp.completion.fitting.scanner import Line, Stack, Step, file_stack, scan

TOKEN = re.compile(r"\w+|[=!<>]=+|[-+*/:]=|&&|\|\||\?[?.]|[=-]>|\*\*|::|\.\.\.|\S")
NAME = re.compile(r"[^\W\d]\w*")

Prose = Literal["", "string", "comment"]

_LINES_A_STEP = 100
_FURTHEST = 400  # lines between two brackets of a pair
_NEAR = 200  # characters
# Starts a line that goes on with the statement whose first line has the same indentation.
_GOES_ON = re.compile(r"\s*(?:[)\]>{]|\}(?!\s*(?:else|catch|finally)\b))")
_IMPORT = re.compile(r"\s*(?:from [\w.]+ import\b|import\b(?![.(])|(?:pub )?use |#\s*include\b)")
# A cache of its own, so that reading a long file does not empty the one that suggestions use.
_scan = lru_cache(maxsize=16384)(scan.__wrapped__)


class Outline:
    def __init__(self, text: str, language: str, lines: list[Line]) -> None:
        self.text = text
        self.language = language
        self.lines = lines
        self.starts = [0, *accumulate(len(line.text) + 1 for line in lines)]

    @classmethod
    def read(cls, text: str, language: str) -> Generator[None, None, "Outline"]:
        """Yields now and then, so that a key need not wait for a long file."""
        lines, stack = [], file_stack(language)
        for number, line_text in enumerate(text.split("\n"), 1):
            lines.append(line := _scan(line_text, stack))
            stack = line.after
            if not number % _LINES_A_STEP:
                yield
        return cls(text, language, lines)

    def row(self, offset: int) -> int:
        return min(bisect_right(self.starts, offset), len(self.lines)) - 1

    def line(self, offset: int) -> str:
        return self.lines[self.row(offset)].text

    def before(self, offset: int) -> str:
        """The code just before an offset, without comments and with no space at its end."""
        row = self.row(offset)
        code = self.lines[row].code[: offset - self.starts[row]]
        while not code.strip() and row:
            row -= 1
            code = self.lines[row].code
        return code.rstrip()[-_NEAR:]

    def after(self, offset: int) -> str:
        """The code just after an offset, with no space at its start."""
        row = self.row(offset)
        code = self.lines[row].code[offset - self.starts[row] :]
        while not code.strip() and row + 1 < len(self.lines):
            row += 1
            code = self.lines[row].code
        return code.lstrip()[:_NEAR]

    def prose(self, offset: int) -> Prose:
        kind = self._stack(offset)[-1].kind
        return "string" if kind is Kind.STRING else "comment" if kind is Kind.COMMENT else ""

    def depth(self, offset: int) -> int:
        return len(self._stack(offset))

    def occurrences(self, name: str) -> Iterator[int]:
        for found in re.finditer(rf"{re.escape(name)}\b", self.text):
            if not re.match(r"\w", self.text[max(found.start() - 1, 0) : found.start()]):
                yield found.start()

    def opener(self, offset: int) -> int | None:
        """Where the innermost bracket around an offset opens."""
        stack, last = self._stack(offset), self.row(offset)
        depth = max((at for at, it in enumerate(stack, 1) if it.kind is Kind.BRACKET), default=0)
        for row in range(last, max(last - _FURTHEST, -1), -1) if depth else ():
            for event in reversed(self.lines[row].events):
                is_before = self.starts[row] + event.end <= offset
                if event.step is Step.OPEN and len(event.stack) == depth and is_before:
                    return self.starts[row] + event.end - 1
        return None

    def closer(self, opener: int) -> int | None:
        depth, first = self.depth(opener + 1), self.row(opener)
        for row in range(first, min(first + _FURTHEST, len(self.lines))):
            for event in self.lines[row].events:
                if len(event.stack) < depth and self.starts[row] + event.start > opener:
                    return self.starts[row] + event.start if event.step is Step.CLOSE else None
        return None

    def items(self, opener: int) -> list[range] | None:
        """What the commas between two brackets separate. None if the bracket is never closed."""
        if (closer := self.closer(opener)) is None:
            return None
        items: list[range] = []
        depth, angles, is_first = self.depth(opener + 1), 0, True
        for token in TOKEN.finditer(self.text, opener + 1, closer):
            start, end = token.span()
            if "comment" in (self.prose(start), self.prose(end)):
                continue
            if self.depth(start) == depth:
                # The commas of `Map<K, V>` separate nothing.
                angles += token[0] == "<" and self.text[start - 1].isalnum()
                angles -= token[0] == ">" and angles > 0
                if token[0] == "," and not angles:
                    is_first = True
                    continue
            items.append(range(start if is_first else items.pop().start, end))
            is_first = False
        return items

    def headers(self, offset: int) -> Iterator[int]:
        """The first row of an offset's statement, then of each block around it, inside out."""
        parents, _ = self._blocks
        row = self.row(offset)
        row = parents[row] if not self._starts_statement(row) else row
        while row >= 0:
            yield row
            row = parents[row]

    def is_import(self, offset: int) -> bool:
        opener = self.opener(offset)
        # An import may list its names in brackets, on the lines below its first.
        return bool(_IMPORT.match(self.line(offset if opener is None else opener)))

    def block(self, header: int) -> range:
        """The offsets of a row and all that is indented under it."""
        return range(self.starts[header], self.starts[self._blocks[1][header]])

    @cached_property
    def _blocks(self) -> tuple[list[int], list[int]]:
        """For each row: the row that it stands under or -1, and the row after its own block."""
        parents: list[int] = []
        ends, open_rows = [len(self.lines)] * len(self.lines), [-1]
        for row, line in enumerate(self.lines):
            starts = self._starts_statement(row)
            if starts or _GOES_ON.match(line.code):
                while open_rows[1:] and self.lines[open_rows[-1]].width >= line.width + (
                    not starts
                ):
                    ends[open_rows.pop()] = row
            parents.append(open_rows[-1])
            if starts:
                open_rows.append(row)
        return parents, ends

    def _starts_statement(self, row: int) -> bool:
        line = self.lines[row]
        if not line.code or line.before[-1].kind in (Kind.STRING, Kind.COMMENT):
            return False
        return not _GOES_ON.match(line.code)

    def _stack(self, offset: int) -> Stack:
        row = self.row(offset)
        return self.lines[row].stack_at(offset - self.starts[row])
