"""Reads a change as rewrites that could be made elsewhere."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from rest_lsp.edits.history import Change, same_but_for_layout, span
from rest_lsp.sequences import shared_ends
from rest_lsp.syntax.words import TOKEN, WORD

_MOST_TOKENS = 300
_MOST_REWRITES = 6  # a change that does more has replaced its lines rather than edited them
_SHORT_GAP = 2  # tokens without a word; two swaps that close are one
_ALIASED = re.compile(r"([^\W\d]\w*)(?:: | as )([^\W\d]\w*)")


class Swap(NamedTuple):
    old: str
    new: str


@dataclass(frozen=True)
class Rewrite:
    """Swaps that only make sense together, with any code between them.

    `Optional[int]` to `int | None` is two: `Optional[` for nothing, and `]` for ` | None`.
    """

    swaps: tuple[Swap, ...]
    start: int  # of what it wrote, in today's text
    end: int
    was: str  # all that it replaced
    change: Change
    is_lines: bool  # whether it adds or removes whole lines

    @property
    def key(self) -> tuple[Swap, ...]:
        """Equal for the same rewrite at another indentation."""
        return tuple(Swap(" ".join(old.split()), " ".join(new.split())) for old, new in self.swaps)

    @property
    def is_rename(self) -> bool:
        return len(self.swaps) == 1 and all(map(WORD.fullmatch, self.swaps[0]))


class Difference(NamedTuple):
    """old[start:end] became new[new_start:new_end]."""

    start: int
    end: int
    new_start: int
    new_end: int


def rewrites_of(change: Change, text: str) -> list[Rewrite]:
    old, new = change.old, span(text, change.start, change.end)
    if same_but_for_layout(old, new):
        return []
    if not (old and new):
        return [Rewrite((Swap(old, new),), change.start, change.end, old, change, is_lines=True)]
    found = []
    for group in _groups(differences(old, new), old, new):
        swaps = tuple(Swap(old[a:b], new[c:d]) for a, b, c, d in group)
        start, end = change.start + group[0].new_start, change.start + group[-1].new_end
        was = old[group[0].start : group[-1].end]
        found.append(Rewrite(swaps, start, end, was, change, is_lines=False))
    return found if len({it.key for it in found}) <= _MOST_REWRITES else []


def as_rename(rewrite: Rewrite, text: str) -> Rewrite | None:
    """Also from `a` to `a: b`, `b: a`, `a as b` or `b as a`, where a grammar must have the say."""
    if rewrite.is_rename or rewrite.was.strip() or rewrite.is_lines:
        return rewrite if rewrite.is_rename else None
    added = text[rewrite.start : rewrite.end].strip()
    for found in _ALIASED.finditer(text, max(rewrite.start - 100, 0), rewrite.end + 100):
        for old, new in (found.groups(), found.groups()[::-1]):
            is_rest = added in (
                found[0].removeprefix(old).strip(),
                found[0].removesuffix(old).strip(),
            )
            if is_rest and old != new and found.start() <= rewrite.start + 1 <= found.end():
                return replace(
                    rewrite, swaps=(Swap(old, new),), start=found.start(), end=found.end()
                )
    return None


@lru_cache(maxsize=256)
def differences(old: str, new: str) -> tuple[Difference, ...]:
    """Where two texts differ in more than layout. Each covers whole tokens."""
    before, after = list(TOKEN.finditer(old)), list(TOKEN.finditer(new))
    if max(len(before), len(after)) > _MOST_TOKENS:
        return (Difference(0, len(old), 0, len(new)),)
    found = []
    for first, last, new_first, new_last in _token_runs(
        [it[0] for it in before], [it[0] for it in after]
    ):
        # From the token before to the token after, less the spaces that stay.
        start = before[first - 1].end() if first else 0
        new_start = after[new_first - 1].end() if new_first else 0
        end = before[last].start() if last < len(before) else len(old)
        new_end = after[new_last].start() if new_last < len(after) else len(new)
        if _starts_line(old, start) and _starts_line(new, new_start):  # indentation is layout
            start, new_start = _past_spaces(old, start, end), _past_spaces(new, new_start, new_end)
        while start < end and new_start < new_end and old[end - 1] == new[new_end - 1] in " \t\n":
            end, new_end = end - 1, new_end - 1
        while start < end and new_start < new_end and old[start] == new[new_start] in " \t\n":
            start, new_start = start + 1, new_start + 1
        if (
            first < last
            and new_first < new_last
            and "\n" in old[start:end] + new[new_start:new_end]
        ):
            # A formatter may have wrapped the line since.
            start, end = before[first].start(), before[last - 1].end()
            new_start, new_end = after[new_first].start(), after[new_last - 1].end()
        found.append(Difference(start, end, new_start, new_end))
    return tuple(found)


def _starts_line(text: str, offset: int) -> bool:
    return not offset or text.startswith("\n", offset)


def _past_spaces(text: str, start: int, end: int) -> int:
    return end - len(text[start:end].lstrip())


def _token_runs(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    # The ends go first. Left to itself, difflib may pair the last bracket with an inner one.
    head, tail = shared_ends(old, new)
    middles = old[head : len(old) - tail], new[head : len(new) - tail]
    runs: list[list[int]] = []
    for kind, *edges in SequenceMatcher(None, *middles, autojunk=False).get_opcodes():
        run = [head + edge for edge in edges]
        if kind == "equal":
            continue
        gap = old[runs[-1][1] : run[0]] if runs else ["word"]
        is_same = runs and old[slice(*runs[-1][:2])] == old[slice(*run[:2])] != []  # as in a rename
        if (
            len(gap) <= _SHORT_GAP
            and not is_same
            and not any(it in ",)]}=" or WORD.match(it) for it in gap)
        ):
            runs[-1][1::2] = run[1::2]
        else:
            runs.append(run)
    for number, (a, b, c, d) in enumerate(runs):
        # From `t.Optional[t.List` to `t.List`, what went is `t.Optional[`, not `Optional[t.`.
        longer, end = (old, b) if c == d else (new, d)
        has_room = a - 2 >= (runs[number - 1][1] if number else 0)
        slides = (a == b or c == d) and has_room and old[a - 1] == "."
        shift = 2 if slides and old[a - 2 : a] == longer[end - 2 : end] else 0
        yield a - shift, b - shift, c - shift, d - shift


def _groups(found: tuple[Difference, ...], old: str, new: str) -> Iterator[list[Difference]]:
    """Joins differences until the brackets that they open or remove are closed."""
    group: list[Difference] = []
    for difference in found:
        start, end, new_start, new_end = difference
        if group or not same_but_for_layout(old[start:end], new[new_start:new_end]):
            group.append(difference)
        if group and not sum(_depth(new[c:d]) - _depth(old[a:b]) for a, b, c, d in group):
            yield group
            group = []


def _depth(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
