"""One file, read for context. Each view of it is worked out when first needed."""

import re
from functools import cached_property
from itertools import compress, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rest_lsp.languages import Language
from rest_lsp.sequences import shared_ends
from rest_lsp.syntax.definitions import Definition, definitions_in
from rest_lsp.syntax.imports import Links, Statement, links_of, statements_in
from rest_lsp.syntax.prose import rewritten
from rest_lsp.syntax.reading import Reading, clearest
from rest_lsp.syntax.words import WORD

LONGEST_TEXT = 400_000  # characters; the rest of a longer file gives no context
TOKEN = re.compile(r"\w+|->|::|\S|\n")
_LONGEST_SIGNATURE, _LONGEST_DECLARATION = 200, 4000
_CUT = "..."  # stands for the parameters that a signature leaves out
_CONSTRUCTOR = re.compile(r"\s*+(?:def __init__|constructor)\(")
_REPEAT_DISTANCE = 40
_FIRST_TOKENS = ("\n", "(", ".", "->", "::")  # numbered alike in every file


class Tokens(NamedTuple):
    """A file's words, punctuation and line ends, as numbers that are its own."""

    ids: dict[str, int]
    spellings: list[str]
    sequence: NDArray[np.intp]
    lines: NDArray[np.int32]
    fresh: NDArray[np.bool_]  # not a repeat of a token shortly before
    uses: NDArray[np.intp]  # where a word is called, selected or capitalised


class _Numbered(NamedTuple):
    lines: list[str]
    spellings: list[str]
    sequence: NDArray[np.intp]  # a line end comes first, and after every line


_NO_LINES = _Numbered([], [*_FIRST_TOKENS], np.zeros(1, dtype=np.intp))


class Source:
    longest = LONGEST_TEXT

    def __init__(
        self,
        path: str,
        text: str,
        language: Language,
        like: "Source | None" = None,
        left_out: tuple[int, str] | None = None,
    ) -> None:
        """`like` is an earlier version, whose unchanged lines need not be read again.

        `left_out` is the offset and text of a line that is being typed, and that `text` lacks.
        """
        self.path = path
        self.text = text
        self.family = language.family
        reading = Reading(text[: self.longest], language, like.reading if like else None)
        at, line = left_out or (0, "")
        if reading.errors and line.strip():  # Without it, a block may lack its start or its end.
            reading = clearest(reading, reading.edited(at, at, line))
        self.reading: Reading = reading
        self._left_out = text.count("\n", 0, at) if left_out else -1
        self._numbered: _Numbered = like._numbered if like else _NO_LINES

    @cached_property
    def code(self) -> str:
        lines = rewritten(self.reading, _without_prose).split("\n")
        if 0 <= self._left_out < len(lines):
            lines[self._left_out] = ""
        return "\n".join(lines)

    @cached_property
    def lines(self) -> list[str]:
        return [*map(str.rstrip, self.code.split("\n"))]

    @cached_property
    def definitions(self) -> list[Definition]:
        found = definitions_in(self.reading.mended, self.path)
        return [definition for definition in found if definition.line != self._left_out]

    @cached_property
    def words(self) -> set[str]:
        if self._numbered is _NO_LINES:  # most files are never compared token by token
            return set(WORD.findall(self.code))
        return self.imported.union(filter(str.isidentifier, self.tokens.spellings))

    @property
    def imports(self) -> list[Statement]:
        return statements_in(self.reading)

    @cached_property
    def imported(self) -> set[str]:
        """Every word of the import statements: names and modules alike."""
        return set(WORD.findall(" ".join(found.text for found in self.imports)))

    @property
    def links(self) -> Links:
        return links_of(self.reading)

    @cached_property
    def runs(self) -> set[str]:
        """The Python modules that it imports at its top. A name from one may be a module too."""
        text, found = self.reading.text, set[str]()
        for start, _, statement, module, _ in self.imports if self.family == "python" else ():
            if (
                not start
                or text.startswith("\n", start - 1)
                or text.endswith("\ntry:\n    ", 0, start)
            ):
                names = WORD.findall(statement.partition(" import ")[2])
                found |= {module, *(module + "." * (module[-1] != ".") + it for it in names)}
        return found

    @cached_property
    def body_lines(self) -> list[str]:
        """The lines, with imports blanked."""
        lines, line, offset = self.lines.copy(), 0, 0
        for found in self.imports:
            line, offset = line + self.reading.text.count("\n", offset, found.start), found.start
            length = found.text.count("\n") + 1
            lines[line : line + length] = [""] * length
        return lines

    @cached_property
    def tokens(self) -> Tokens:
        _, spellings, sequence = self._numbered = _renumbered(self._numbered, self.body_lines)
        is_end = sequence == 0
        lines = np.cumsum(is_end, dtype=np.int32) - 1
        keep = ~is_end
        keep[1:] |= ~is_end[:-1]  # blank lines tell nothing
        sequence, lines = sequence[keep], lines[keep]

        # Sorting is much faster on narrow numbers.
        order = np.argsort(sequence.astype(np.min_scalar_type(len(spellings))), kind="stable")
        fresh = np.ones(len(sequence), dtype=np.bool_)
        fresh[order[1:]] = (np.diff(sequence[order]) != 0) | (np.diff(order) > _REPEAT_DISTANCE)

        before, after = np.roll(sequence, 1), np.roll(sequence, -1)
        is_word = np.array([token.isidentifier() for token in spellings])[sequence]
        is_capital = np.array([token[0].isupper() for token in spellings])[sequence]
        is_use = is_word & (is_capital | (after == 1) | ((before >= 2) & (before <= 4)))
        ids = dict(zip(spellings, count()))
        return Tokens(ids, spellings, sequence, lines, fresh, np.flatnonzero(is_use))

    def lines_with(self, word: str) -> NDArray[np.int32]:
        """In order, and once for each time that the word is on the line."""
        return self.tokens.lines[self.tokens.sequence == self.tokens.ids.get(word, -1)]

    @cached_property
    def _squeezed(self) -> str:
        return _squeeze(self.code)

    def holds(self, quoted: str) -> bool:
        """Whether a line or a signature taken from this file is still in it."""
        return all(part in self._squeezed for part in _squeeze(quoted).split(_CUT))

    def extent(self, line: int) -> range:
        """The lines of the declaration that starts on a line."""
        end, depth, length = line, 0, 0
        # A table's brackets hold its body, not parameters.
        for part in self.lines[line : line + (1 if self.family == "sql" else 200)]:
            goes_on = depth > 0 or part.lstrip().startswith(("extends ", "implements "))
            if not (goes_on if length else part) or length > _LONGEST_DECLARATION:
                break
            part = part[:_LONGEST_DECLARATION]
            depth += part.count("(") - part.count(")")
            depth += part.endswith("<") - part.lstrip().startswith(">")
            end, length = end + 1, length + len(part)
        return range(line, end)

    def declaration(self, line: int) -> str:
        """The declaration that starts on a line, joined into one line."""
        parts = [self.lines[number][:_LONGEST_DECLARATION] for number in self.extent(line)]
        text = " ".join([*parts[:1], *filter(None, map(str.strip, parts[1:]))])
        return text.replace("( ", "(").replace(", )", ")").replace(" )", ")")

    def signature(self, line: int) -> str:
        """A declaration, with only the first of many parameters."""
        text = self.declaration(line)
        if len(text) <= _LONGEST_SIGNATURE:
            return text
        result = text.rpartition(")")[2]
        result = result if len(result) < _LONGEST_SIGNATURE / 4 else ""
        head = text[: _LONGEST_SIGNATURE - len(result)]
        return f"{head.rpartition(',')[0]}, {_CUT}){result}" if "," in head else head

    def constructor(self, of: Definition) -> list[int]:
        """The line of a type's constructor, if it has one near its start."""
        return [n for n in self.block(of.line, 100) if _CONSTRUCTOR.match(self.lines[n])][:1]

    def block(self, line: int, most: int) -> list[int]:
        """The first lines that are indented below a line, and the bracket that closes them."""
        if not (head := "".join(self.lines[line : line + 1])):
            return []
        indent = _indent(head)
        found: list[int] = []
        for number, text in enumerate(self.lines[line + 1 : line + 1 + 4 * most], line + 1):
            bracket = text.lstrip()[:1] if _indent(text) <= indent else None
            continues = bracket in ("{", "}", ")", "]", ">") and _indent(text) == indent
            if len(found) == most or (bracket and not continues):
                break
            found += [number] * bool(text)
            if bracket and not text.endswith(("{", ":")):
                break
        return found


def _without_prose(text: str, is_comment: bool) -> str:
    """Only short strings stay, and every line keeps its number."""
    is_long = "\n" in text or text.endswith(('"""', "'''"))
    return "\n" * text.count("\n") if is_comment or is_long else text


def _renumbered(old: _Numbered, lines: list[str]) -> _Numbered:
    """Numbers the tokens of the lines, and reads only those between the first and last change."""
    head, tail = shared_ends(old.lines, lines)
    ids = dict(zip(old.spellings, count()))
    changed = "\n".join([*lines[head : len(lines) - tail], ""])
    middle = np.array([ids.setdefault(t, len(ids)) for t in TOKEN.findall(changed)], dtype=np.intp)
    starts = np.flatnonzero(old.sequence == 0) + 1
    parts = [old.sequence[: starts[head]], middle, old.sequence[starts[-1 - tail] :]]
    sequence = np.concatenate(parts)

    present = np.zeros(len(ids), dtype=np.bool_)
    present[sequence] = present[: len(_FIRST_TOKENS)] = True
    if present.all():
        return _Numbered(lines, [*ids], sequence)
    return _Numbered(lines, [*compress(ids, present)], (np.cumsum(present) - 1)[sequence])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _squeeze(text: str) -> str:
    return "".join(text.split()).replace(",", "")
