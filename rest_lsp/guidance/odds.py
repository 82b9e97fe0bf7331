"""How likely each token is to come next."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.tree import Floats, Ids

# The sum of (rank / TOP_K) ** -slope over the ranks below the top, for a usual vocabulary.
_SLOPES = np.geomspace(0.05, 60, 200)
_RANKS = np.geomspace(TOP_K + 0.5, 50_000, 400)
_TAILS = np.trapezoid((_RANKS / TOP_K) ** -_SLOPES[:, None], _RANKS)


def sharpened(top: Floats, factor: float) -> Floats:
    """A pass gives only the likeliest tokens. The rest are taken to fall off as a power of rank."""
    shares = np.maximum(top.astype(np.float64), 1e-30)
    tail = max(1 - shares.sum(), 0) / shares[-1]
    slope = np.interp(-tail, -_TAILS, _SLOPES)
    shares **= factor
    rest = shares[-1] * np.interp(slope * factor, _SLOPES, _TAILS)
    return (shares / (shares.sum() + rest)).astype(np.float32)


@dataclass(frozen=True)
class Odds:
    """The likeliest tokens, best first. `of` gives the probability of any others."""

    ids: Ids
    probabilities: Floats
    of: Callable[[Ids], Floats]

    @property
    def likeliest(self) -> list[tuple[int, float]]:
        return list(zip(self.ids.tolist(), self.probabilities.tolist(), strict=True))

    @classmethod
    def from_top(cls, ids: Ids, probabilities: Floats, logits: Callable[[Ids], Floats]) -> "Odds":
        """Asks for logits only if they are needed: on a GPU that is another wait."""

        def of(others: Ids) -> Floats:
            distinct, places = np.unique(np.append(others, ids[0]), return_inverse=True)
            found = logits(distinct)[places]
            return np.exp(found[:-1] - found[-1]) * probabilities[0]

        return cls(ids, probabilities, of)

    def sharpened(self, factor: float) -> "Odds":
        """As if the logits were so many times as large."""
        if factor == 1:
            return self
        top, first = sharpened(self.probabilities, factor), self.probabilities[0]
        return Odds(self.ids, top, lambda others: (self.of(others) / first) ** factor * top[0])

    @classmethod
    def among(cls, allowed: Ids, logits: Floats) -> "Odds":
        """Given that the token is one of `allowed`, which have these logits."""
        shares = np.exp(logits - logits.max())
        shares /= shares.sum()
        # Few tokens are likely enough to be among the first, and sorting only those is quick.
        likely = np.flatnonzero(shares >= shares.max() * 1e-3)
        best = likely[np.argsort(-shares[likely], kind="stable")[:TOP_K]]

        def of(others: Ids) -> Floats:
            everything = np.zeros(max(allowed.max(), others.max()) + 1, np.float32)
            everything[allowed] = shares
            return everything[others]

        return cls(allowed[best], shares[best], of)
