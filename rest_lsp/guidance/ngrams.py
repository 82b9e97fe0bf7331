"""Votes by precedent: what came next where the last few tokens occurred before."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rest_datastore import Searchable
from rest_lsp.engine.tree import Floats, Ids

LONGEST_MATCH = 16
_MOST_MATCHES = 96
_NEAR = 200  # a match this many tokens back weighs half as much
_PATTERN = 3  # tokens in a row that make two places alike
_BACKWARDS = np.arange(LONGEST_MATCH)
INPUTS = ("share", "length", "count", "share of longest", "longest")


class Precedents(NamedTuple):
    """A row for each match."""

    tokens: Ids  # what followed it
    lengths: NDArray[np.integer]
    weights: NDArray[np.floating]

    def where(self, kept: NDArray[np.bool_]) -> "Precedents":
        return Precedents(self.tokens[kept], self.lengths[kept], self.weights[kept])

    def renamed(self, names: dict[int, int]) -> "Precedents":
        """Only the matches whose token has a name, under that name."""
        tokens = np.array([names.get(token, -1) for token in self.tokens.tolist()], np.int32)
        return self._replace(tokens=tokens).where(tokens >= 0)

    def commonest(self, count: int) -> list[int]:
        totals: dict[int, float] = {}
        for token, weight in zip(self.tokens.tolist(), self.weights.tolist(), strict=True):
            totals[token] = totals.get(token, 0) + weight
        return sorted(totals, key=totals.__getitem__, reverse=True)[:count]

    def leave_a_slot(self, token: int) -> bool:
        """Whether each time another token came here, as in parallel lines, and never this one."""
        others = self.tokens[self.lengths >= _PATTERN].tolist()
        return len(set(others)) == len(others) > 1 and token not in others

    def describe(self, ids: Ids) -> Floats:
        """INPUTS, for each of `ids`."""
        rows = np.zeros((len(ids), len(INPUTS)), np.float32)
        if len(self.tokens):
            followed, longest = ids[:, None] == self.tokens, self.lengths.max()
            rows[:, 0] = np.sqrt((followed * self.weights).sum(1) / self.weights.sum())
            rows[:, 1] = np.log1p((followed * self.lengths).max(1))
            rows[:, 2] = np.log1p(followed.sum(1))
            rows[:, 3] = followed[:, self.lengths == longest].mean(1)
            rows[:, 4] = np.log1p(longest)
        return rows


NONE = Precedents(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))


def in_store(store: Searchable, text: Ids) -> Precedents:
    found = store.lookup(
        text, max_suffix=LONGEST_MATCH, limit=_MOST_MATCHES, depth=1, enough=_MOST_MATCHES
    )
    tokens = found.continuations[:, 0]
    return Precedents(tokens, found.lengths, found.lengths**2.0).where(tokens >= 0)


def in_text(text: Ids) -> Precedents:
    """Earlier matches of a text's own end. -1 pads its start and separates its parts."""
    places = np.flatnonzero((text[:-1] == text[-1]) & (text[1:] >= 0))[-4 * _MOST_MATCHES :]
    same = text[places[:, None] - _BACKWARDS] == text[: -LONGEST_MATCH - 1 : -1]
    lengths = np.logical_and.accumulate(same, axis=1).sum(1)
    return Precedents(text[places + 1], lengths, lengths**2 / (_NEAR + len(text) - places))
