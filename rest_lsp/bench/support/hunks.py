"""One file on its way from an old version to a new one, a small hunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.history import lines_of, same_but_for_layout
from rest_lsp.edits.outline import NAME, TOKEN
from rest_lsp.edits.rewrites import differences

_ALIKE = 0.5  # the share of tokens in which an edited line agrees with its old self
_LONGEST_PAIRED = 60  # lines of a block


@dataclass(eq=False)
class Hunk:
    """A line that the authors edited, a block that they wrote or removed, or unchanged lines."""

    text: str
    target: str

    def __post_init__(self) -> None:
        old, new = self.text, self.target
        self.swaps: frozenset[tuple[str, str]] = frozenset()
        """What the authors replaced with what. Empty if they changed only the layout."""
        if old.count("\n") == new.count("\n") == 1:
            pairs = [(old[a:b], new[c:d]) for a, b, c, d in differences(old, new)]
        else:
            pairs = [(old, new)] if NAME.search(old + new) else []
        pairs = [pair for pair in pairs if not same_but_for_layout(*pair)]
        self.swaps = frozenset((" ".join(a.split()), " ".join(b.split())) for a, b in pairs)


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
        """An edit is the authors' if it finishes its lines, or makes some of one line's swaps."""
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
            is_one_line = len(hunks) == 1 and text.count("\n") == target.count("\n") == 1
            if edited.endswith("\n") or not edited:
                if TOKEN.findall(edited) == TOKEN.findall(target):
                    return hunks, edited
                if is_one_line and set() < _swaps(text, edited) <= _swaps(text, target):
                    return hunks, edited
        return None


def _swaps(old: str, new: str) -> set[tuple[int, int, str]]:
    return {(a, b, new[c:d]) for a, b, c, d in differences(old, new)}


def _hunks(old: list[str], new: list[str]) -> Iterator[Hunk]:
    for kind, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes():
        before, after = old[first:last], new[new_first:new_last]
        if kind == "replace" and max(len(before), len(after)) <= _LONGEST_PAIRED:
            yield from _paired(before, after)
        else:
            yield Hunk("".join(before), "".join(after))


def _paired(old: list[str], new: list[str]) -> Iterator[Hunk]:
    """Splits a block at its two most similar lines, and what is above and below them likewise."""
    before, after = ([TOKEN.findall(line)[:100] for line in lines] for lines in (old, new))
    scores = {
        (row, other): SequenceMatcher(None, a, b, autojunk=False).ratio()
        for row, a in enumerate(before)
        for other, b in enumerate(after)
        if abs(row - other) <= 5 + abs(len(old) - len(new))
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
