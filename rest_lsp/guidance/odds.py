"""How likely each token is to come next."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.tree import Floats, Ids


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
