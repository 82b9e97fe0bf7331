"""The imports that one buffer lacks: as edits, and as a suggestion among its imports."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rest_lsp.auto_import.dialect import Dialect
from rest_lsp.auto_import.origins import find_import
from rest_lsp.auto_import.python import Python
from rest_lsp.auto_import.script import Script
from rest_lsp.auto_import.typescript import TypeScript
from rest_lsp.auto_import.unbound import Unbound, unbound
from rest_lsp.context.buffer import Buffer, Masked, TextEdit
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.context.source import LONGEST_TEXT
from rest_lsp.sequences import shared_ends
from rest_lsp.syntax.names import Names

_DIALECTS: dict[str, type[Python | TypeScript]] = {
    "python": Python,
    "typescript": TypeScript,
    "javascript": TypeScript,
}
_MOST_NAMES = 12  # that are looked up at once
_LONGEST_HEADER = 20_000  # characters
_KEYWORDS = ("import ", "from ", "const ")
_VARIABLE = re.compile(r"(?<![\w$.])[^\W\d][\w$]*+")


@dataclass(frozen=True)
class Importer:
    context: RepositoryContext
    buffer: Buffer
    cursor: int
    earlier_cells: Sequence[str] = ()
    open_buffers: Sequence[Masked] = ()

    def edits(self, names: Iterable[str]) -> Iterator[TextEdit | None]:
        """An edit, or None, for each unbound name but one that is being typed. Nearest first."""
        for found in self._nearest(names):
            if any(not it.start <= self.cursor <= it.start + len(it.name) for it in found.uses):
                yield self._edit(found)

    def edit_for(self, names: Iterable[str]) -> TextEdit | None:
        """One edit that imports those of the names that need it."""
        now = self
        for name, _, _ in self._nearest(names):
            if (found := now._unbound(name)) and (edit := now._edit(found)):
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
        for found in rest._nearest(
            _VARIABLE.findall(rest._script.code, start, start + _LONGEST_HEADER)
        ):
            wanted = find_import(rest._dialect, found)
            statement = rest._dialect.statement(wanted) if wanted else ""
            if statement.startswith(typed) and statement != typed:
                return statement[len(typed) :]
        return ""

    def _is_among_imports(self, line_start: int) -> bool:
        if self.buffer.language not in _DIALECTS or line_start > _LONGEST_HEADER:
            return False
        text = self.buffer.text
        above = Script(self.buffer.reading.edited(line_start, len(text), "_"))
        ends = [it.end for it in above.statements if it.text[0].isalpha()]
        # Below the blank line after the imports, code is about to be written.
        since = max(ends, default=above.top)
        is_next = above.code[since:].strip() == "_" and text.count("\n", since, line_start) <= 1
        return is_next and (bool(ends) or line_start >= self._script.top)

    def _nearest(self, names: Iterable[str]) -> list[Unbound]:
        if self.buffer.language not in _DIALECTS or len(self.buffer.text) > LONGEST_TEXT:
            return []
        found = [*filter(None, map(self._unbound, sorted(set(names))))]
        found.sort(key=lambda it: min(abs(use.start - self.cursor) for use in it.uses))
        return found[:_MOST_NAMES]

    def _unbound(self, name: str) -> Unbound | None:
        own, *with_cells = self._names
        return unbound(own, name) if all(unbound(it, name) for it in with_cells) else None

    def _edit(self, found: Unbound) -> TextEdit | None:
        above = [it for it in self._script.statements if it.start < found.uses[0].start]
        wanted = find_import(self._dialect, found)
        edit = wanted and self._dialect.edit(wanted, above)
        return edit if edit and self.buffer.takes(edit) else None

    @cached_property
    def _script(self) -> Script:
        return Script(self.buffer.reading)

    @cached_property
    def _names(self) -> list[Names]:
        reading, cells = self.buffer.reading, "".join(f"{it}\n" for it in self.earlier_cells)
        return [Names(reading), *[Names(reading.edited(0, 0, cells))] * bool(cells)]

    @cached_property
    def _dialect(self) -> Dialect:
        project = self.context.view(self.buffer.masked, self.open_buffers)
        return _DIALECTS[self.buffer.language](self._script, project)


def _difference(old: str, new: str) -> TextEdit:
    """From the first to the last line that differs."""
    was, now = old.splitlines(keepends=True), new.splitlines(keepends=True)
    head, tail = shared_ends(was, now)
    start, kept = len("".join(was[:head])), len("".join(was[len(was) - tail :]))
    return TextEdit(start, len(old) - kept, new[start : len(new) - kept])
