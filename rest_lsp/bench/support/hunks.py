"""One file on its way from an old version to a new one, a small hunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.history import lines_of, same_but_for_layout
from rest_lsp.edits.rewrites import differences
from rest_lsp.syntax.words import TOKEN, WORD

_ALIKE = 0.5  # the share of tokens in which edited lines agree with their old selves
_LONGEST_PAIRED = 150  # lines of a block
_LONGEST_WRAPPED = 12  # lines
_MOVED_TOKENS = 3  # from one hunk to the next, which show that a line was wrapped anew


@dataclass(eq=False)
class Hunk:
    """A line that the authors edited, a block that they wrote or removed, or unchanged lines."""

    text: str
    target: str

    def __post_init__(self) -> None:
        old, new = self.text, self.target
        self.is_edited = old != new and _likeness(old, new) >= _ALIKE
        if self.is_edited:
            pairs = [(old[a:b], new[c:d]) for a, b, c, d in differences(old, new)]
        else:
            pairs = [(old, new)] if old != new and WORD.search(old + new) else []
        pairs = [pair for pair in pairs if not same_but_for_layout(*pair)]
        self.swaps = frozenset((" ".join(a.split()), " ".join(b.split())) for a, b in pairs)
        """What the authors replaced with what. Empty if they changed only the layout."""


class Revision:
    def __init__(self, old: str, new: str) -> None:
        self.hunks = list(_hunks(lines_of(old), lines_of(new)))

    @property
    def text(self) -> str:
        return "".join(hunk.text for hunk in self.hunks)

    def make(self, hunk: Hunk) -> int:
        """Does what the authors did, and returns the cursor."""
        hunk.text = hunk.target
        end = sum(len(it.text) for it in self.hunks[: self.hunks.index(hunk) + 1])
        return max(end - bool(hunk.text), 0)

    def agrees(self, edit: TextEdit) -> bool:
        return self._outcome(edit) is not None

    def accept(self, edit: TextEdit) -> list[Hunk]:
        """Applies an edit that `agrees`, and returns the hunks that it finishes."""
        hunks, edited = self._outcome(edit) or ([], "")
        if not same_but_for_layout(edited, "".join(it.target for it in hunks)):
            hunks[0].text = edited
            return []
        finished = [it for it in hunks if it.text != it.target]
        for hunk in hunks:
            hunk.text = hunk.target = ""
        hunks[0].text = hunks[0].target = edited
        return finished

    def _outcome(self, edit: TextEdit) -> tuple[list[Hunk], str] | None:
        """An edit is the authors' if it finishes its lines, or is one step of an edited line."""
        starts = [0, *accumulate(len(hunk.text) for hunk in self.hunks)]
        touched = [
            at
            for at in range(len(self.hunks))
            if starts[at] <= edit.end + 1 and edit.start <= starts[at + 1]
        ]
        spans = [(first, last + 1) for first in touched for last in touched if first <= last]
        for first, last in sorted(spans, key=lambda span: span[1] - span[0]):
            hunks, start = self.hunks[first:last], starts[first]
            text, target = "".join(it.text for it in hunks), "".join(it.target for it in hunks)
            if edit.start < start or edit.end > starts[last] or same_but_for_layout(text, target):
                continue
            edited = text[: edit.start - start] + edit.text + text[edit.end - start :]
            if edited.endswith("\n") or not edited:
                if _tokens(edited) == _tokens(target):
                    return hunks, edited
                if len(hunks) == 1 and hunks[0].is_edited and _is_step(text, edited, target):
                    return hunks, edited
        return None


def _is_step(text: str, edited: str, target: str) -> bool:
    """Whether the authors removed each token that the edit removes, and wrote each that it adds."""
    step = _distance(text, edited)
    return step > 0 and step + _distance(edited, target) == _distance(text, target)


def _hunks(old: list[str], new: list[str]) -> Iterator[Hunk]:
    for kind, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes():
        before, after = old[first:last], new[new_first:new_last]
        if kind == "replace" and max(len(before), len(after)) <= _LONGEST_PAIRED:
            yield from _unwrapped(_paired(before, after))
        else:
            yield Hunk("".join(before), "".join(after))


def _paired(old: list[str], new: list[str]) -> Iterator[Hunk]:
    """Splits a block at its two most similar lines, and what is above and below them likewise."""
    scores = {
        (row, other): _likeness(a, b)
        for row, a in enumerate(old)
        for other, b in enumerate(new)
        if abs(row - other) <= 5 + abs(len(old) - len(new)) and WORD.search(a)
    }

    def split(rows: range, others: range) -> Iterator[Hunk]:
        inside = [pair for pair in scores if pair[0] in rows and pair[1] in others]
        best = max(inside, key=scores.__getitem__, default=None)
        if best and scores[best] >= _ALIKE:
            row, other = best
            yield from split(range(rows.start, row), range(others.start, other))
            yield Hunk(old[row], new[other])
            yield from split(range(row + 1, rows.stop), range(other + 1, others.stop))
        elif rows or others:
            yield Hunk("".join(old[it] for it in rows), "".join(new[it] for it in others))

    return split(range(len(old)), range(len(new)))


def _unwrapped(hunks: Iterator[Hunk]) -> list[Hunk]:
    """Joins the hunks that are parts of one line in either version."""
    joined: list[Hunk] = []
    for hunk in hunks:
        while joined:
            last = joined[-1]
            text, target = last.text + hunk.text, last.target + hunk.target
            if max(text.count("\n"), target.count("\n")) > _LONGEST_WRAPPED:
                break
            apart = _distance(last.text, last.target) + _distance(hunk.text, hunk.target)
            if apart - _distance(text, target) < 2 * _MOVED_TOKENS:
                break
            hunk = Hunk(text, target)
            joined.pop()
        joined.append(hunk)
    return joined


def _likeness(old: str, new: str) -> float:
    return 1 - _distance(old, new) / (len(_tokens(old)) + len(_tokens(new)) or 1)


def _distance(old: str, new: str) -> int:
    """The fewest tokens to remove and add, by the bit-parallel longest common subsequence."""
    before, after = _tokens(old), _tokens(new)
    places: dict[str, int] = {}
    for at, token in enumerate(before):
        places[token] = places.get(token, 0) | 1 << at
    unmatched = everywhere = (1 << len(before)) - 1
    for token in after:
        matches = unmatched & places.get(token, 0)
        unmatched = (unmatched + matches | unmatched - matches) & everywhere
    return 2 * unmatched.bit_count() + len(after) - len(before)


@lru_cache(maxsize=1024)
def _tokens(text: str) -> list[str]:
    return TOKEN.findall(text)
