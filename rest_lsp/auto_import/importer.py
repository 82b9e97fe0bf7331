"""The imports that one buffer lacks: as edits, and as a suggestion among its imports."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import takewhile
from operator import eq
from typing import TypeVar

from rest_lsp.auto_import.dialect import Dialect, Import
from rest_lsp.auto_import.origins import find_import
from rest_lsp.auto_import.python import Python
from rest_lsp.auto_import.script import Script
from rest_lsp.auto_import.typescript import TypeScript
from rest_lsp.auto_import.unbound import unbound_names
from rest_lsp.context.buffer import Buffer, Masked, TextEdit
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.context.source import LONGEST_TEXT
from rest_lsp.languages import Language, language_for
from rest_lsp.syntax.reading import Reading

_DIALECTS: dict[str, type[Python | TypeScript]] = {
    "python": Python,
    "typescript": TypeScript,
    "javascript": TypeScript,
}
_MOST_NAMES = 12  # that are looked up at once, the nearest
_LONGEST_HEADER = 20_000  # characters
_DOTTED = re.compile(r"[\w$.]++")
_KEYWORDS = ("import ", "from ", "const ")
_latest: dict[Language, Reading] = {}  # most likely an earlier version of the next

Written = TypeVar("Written")


@dataclass(frozen=True)
class Importer:
    context: RepositoryContext
    buffer: Buffer
    cursor: int
    earlier_cells: Sequence[str] = ()
    open_buffers: Sequence[Masked] = ()

    def edits(self, only: set[str] | None = None) -> Iterator[TextEdit | None]:
        """An edit, or None, for each unbound name but one that is being typed. Nearest first."""
        for name, uses in self._nearest(only):
            if any(not start <= self.cursor <= start + len(name) for start in uses):
                yield self._edit(name)

    def edit_for(self, names: Iterable[str]) -> TextEdit | None:
        """One edit that imports those of the names that need it."""
        wanted, now = set(names), self
        for name, _ in self._nearest(wanted):
            if edit := now._edit(name):
                moved = (len(edit.text) - edit.end + edit.start) * (edit.start <= now.cursor)
                now = replace(now, buffer=now.buffer.edited(edit), cursor=now.cursor + moved)
        return None if now is self else _difference(self.buffer.text, now.buffer.text)

    def suggestion(self) -> str:
        """The rest of a missing import, if the cursor ends a line among the imports."""
        text, cursor = self.buffer.text, self.cursor
        start = text.rfind("\n", 0, cursor) + 1
        typed, at_line_end = text[start:cursor], text[cursor : cursor + 1] in ("", "\n")
        begins = any(word.startswith(typed[: len(word)]) for word in _KEYWORDS)
        if not (begins and at_line_end and self._is_among_imports(start)):
            return ""
        rest = replace(self, buffer=self.buffer.edited(TextEdit(start, cursor, "")), cursor=start)
        for name, _ in rest._nearest():
            statement = rest._written(name, lambda dialect, wanted: dialect.statement(wanted))
            if statement and statement.startswith(typed) and statement != typed:
                return statement[len(typed) :]
        return ""

    def _is_among_imports(self, line_start: int) -> bool:
        if self.buffer.language not in _DIALECTS or line_start > _LONGEST_HEADER:
            return False
        text = self.buffer.text
        above = Script(Reading(f"{text[:line_start]}_", self._language))
        ends = [it.end for it in above.statements if it.text[0].isalpha()]
        # Below the blank line after the imports, code is about to be written.
        since = max(ends, default=above.top)
        is_next = above.code[since:].strip() == "_" and text.count("\n", since, line_start) <= 1
        return is_next and (bool(ends) or line_start >= _read(text, self._language)[0].top)

    def _nearest(self, only: set[str] | None = None) -> list[tuple[str, list[int]]]:
        found = [it for it in self._unbound.items() if only is None or it[0] in only]
        found.sort(key=lambda it: min(abs(use - self.cursor) for use in it[1]))
        return found[:_MOST_NAMES]

    def _edit(self, name: str) -> TextEdit | None:
        def write(dialect: Dialect, wanted: Import) -> TextEdit:
            first_use, statements = self._unbound[name][0], dialect.script.statements
            return dialect.edit(
                wanted, [it for it in statements if it.text[0].isalpha() and it.start < first_use]
            )

        return self._written(name, write)

    def _written(self, name: str, write: Callable[[Dialect, Import], Written]) -> Written | None:
        if name not in self._unbound:
            return None
        script, context = _read(self.buffer.text, self._language)[0], self.context
        use = _DOTTED.match(script.text, self._unbound[name][0])
        with context.aside():
            cursor, _ = context.surroundings(
                self.buffer.masked,
                self.cursor,
                open_buffers=self.open_buffers,
                earlier_cells=self.earlier_cells,
            )
            dialect = _DIALECTS[self.buffer.language](script, cursor.reach, context.has_file)
            wanted = find_import(dialect, use[0] if use else name)
            return write(dialect, wanted) if wanted else None

    @property
    def _language(self) -> Language:
        return language_for(self.buffer.path, self.buffer.language)

    @cached_property
    def _unbound(self) -> dict[str, list[int]]:
        text = self.buffer.text
        if self.buffer.language not in _DIALECTS or len(text) > LONGEST_TEXT:
            return {}
        own = _read(text, self._language)[1]
        if not (own and self.earlier_cells):
            return own
        overall = _read("\n".join([*self.earlier_cells, text]), self._language)[1]
        return {name: uses for name, uses in own.items() if name in overall}


@lru_cache(maxsize=3)  # the keys of one import statement ask for the same
def _read(text: str, language: Language) -> tuple[Script, dict[str, list[int]]]:
    reading = Reading(text, language, like=_latest.get(language))
    _latest[language] = reading
    return Script(reading), unbound_names(reading)


def _difference(old: str, new: str) -> TextEdit:
    """From the first to the last line that differs."""
    was, now = old.splitlines(keepends=True), new.splitlines(keepends=True)
    head = _shared(was, now)
    tail = _shared(was[head:][::-1], now[head:][::-1])
    start, kept = len("".join(was[:head])), len("".join(was[len(was) - tail :]))
    return TextEdit(start, len(old) - kept, new[start : len(new) - kept])


def _shared(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))
