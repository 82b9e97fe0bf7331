"""GliDe's own proposals, as published: a greedy chain, which CaPE widens where it is unsure."""

from bisect import bisect_right
from collections.abc import Sequence

from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.proposer import TreeBudget
from rest_lsp.engine.tree import Floats, Ids, Tree
from rest_lsp.glide.source import Glide

_CONFIDENCE_STEPS = (0.3, 0.6, 0.8)
_EXTRA_TOKENS = (7, 5, 3, 1)


def expand(root: int, ids: Ids, probabilities: Floats) -> Tree:
    """The chain in column 0, then the runners-up at each position as leaves beside it."""
    tokens, parents = [root, *ids[:, 0]], list(range(-1, len(ids)))
    for depth, confidence in enumerate(probabilities[:, 0].tolist()):
        leaves = ids[depth, 1 : 1 + _EXTRA_TOKENS[bisect_right(_CONFIDENCE_STEPS, confidence)]]
        tokens += leaves.tolist()
        parents += [depth] * len(leaves)
    return Tree.of(tokens, parents)


class PublishedProposer:
    """Proposes at every pass, whatever that costs."""

    def __init__(self, source: Glide, *, cape: bool) -> None:
        self._source, self._cape = source, cape

    def propose(self, tokens: Sequence[int], budget: TreeBudget) -> Tree:
        ids, probabilities = self._source.guess(tokens, floor=0.0)
        kept = slice(budget.depth), slice(None if self._cape else 1)
        tree = expand(tokens[-1], ids[kept], probabilities[kept])
        return Tree(tree.tokens[: budget.nodes + 1], tree.parents[: budget.nodes + 1])

    def observe(self, tree: Tree, verdict: Verdict, path: list[int], emitted: list[int]) -> None:
        """Nothing to roll back: the source finds the accepted tokens in its next call."""
