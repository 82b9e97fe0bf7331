"""Python's rules of indentation, in which a wrong depth is a syntax error."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rest_lsp.completion.fitting.joining import Site
from rest_lsp.completion.fitting.scanner import Line

_LINES_BELOW = 60
_FOLLOWS = {
    "elif": {"if", "elif"},
    "else": {"if", "elif", "for", "while", "except", "async"},
    "except": {"try", "except"},
    "finally": {"try", "except", "else"},
}
_AWAITS = {"try": {"except", "finally"}, "@": {"@", "def", "class", "async"}}


class _Statement(NamedTuple):
    width: int
    word: str
    is_header: bool


_TOP = _Statement(0, "", False)  # stands for the file's start, and for its end


class Offside:
    def __init__(self, site: Site) -> None:
        self._site = site
        above = site.above
        start = next((n for n in range(len(above), 0, -1) if _ends_statement(above[n - 1])), 0)
        self._begun = above[start:]  # the first lines of the cursor's statement
        self._enclosing: list[_Statement] = []  # the last statement at each depth
        for statement in reversed(list(_statements(above[:start]))):
            if not self._enclosing or statement.width < self._enclosing[0].width:
                self._enclosing.insert(0, statement)
        self._counts: dict[object, int] = {}

    def faults_added(self, lines: Sequence[Line]) -> int:
        """With `lines` in place of the cursor's line."""
        return self._faults(lines) - self._faults([self._site.line])

    def _faults(self, lines: Sequence[Line]) -> int:
        key = (*_statements(lines), lines[-1].after, _ends_statement(lines[-1]))
        if key not in self._counts:
            below = self._site.below_with(lines[-1].after).lines
            nearby = _statements([*self._begun, *lines, *below[:_LINES_BELOW]])
            end = [_TOP] if self._site.sees_end and len(below) <= _LINES_BELOW else []
            self._counts[key] = _count_faults([*self._enclosing, *nearby, *end])
        return self._counts[key]


def _ends_statement(line: Line) -> bool:
    return bool(line.code) and len(line.after) == 1 and not line.code.endswith("\\")


def _statements(lines: Iterable[Line]) -> Iterator[_Statement]:
    first = None
    for line in lines:
        first = first or (line if line.code else None)
        if first and _ends_statement(line):
            yield _Statement(first.width, first.first_word, line.code.endswith(":"))
            first = None
    if first:
        yield _Statement(first.width, first.first_word, False)


def _count_faults(found: Iterable[_Statement]) -> int:
    faults, levels = 0, [_TOP]  # the last statement at each depth
    for statement in found:
        if statement.width > levels[-1].width:
            faults += not levels[-1].is_header or statement.word in _FOLLOWS
            levels.append(statement)
            continue
        faults += levels[-1].is_header  # it has no body
        while levels[-1].width > statement.width:
            faults += levels.pop().word in _AWAITS
        if levels[-1].width < statement.width:
            faults += 1
            levels.append(statement)
            continue
        before, levels[-1] = levels[-1].word, statement
        faults += before not in _FOLLOWS.get(statement.word, {before})
        faults += statement.word not in _AWAITS.get(before, {statement.word})
    return faults
