"""Drafting as the REST paper describes it (He et al., NAACL 2024), as a baseline."""

from collections.abc import Sequence

import numpy as np

from rest_datastore import Searchable
from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.proposer import TreeBudget
from rest_lsp.engine.tree import Ids, Tree

# The baseline, and the drafters that are set beside it, as tables and plots name them.
REST, CORPUS, BUFFER, MERGED = "REST as published", "corpus", "corpus + buffer", "merged"
# The defaults of the authors' code.
_MIN_SUFFIX, _MATCHES, _DEPTH = 2, 5000, 10


class PublishedRest:
    """The most frequent prefixes of what followed the longest matching suffix in the corpus.

    Given a generator, it drafts random continuations instead: the paper's ablation of the trie.
    """

    def __init__(
        self, corpus: Searchable, max_suffix: int = 16, random: np.random.Generator | None = None
    ) -> None:
        self._corpus, self._max_suffix, self._random = corpus, max_suffix, random

    def propose(self, tokens: Sequence[int], budget: TreeBudget) -> Tree:
        rows = self._corpus.lookup(
            np.array(tokens[-self._max_suffix :], np.int32),
            max_suffix=self._max_suffix,
            min_suffix=_MIN_SUFFIX,
            limit=_MATCHES,
            depth=_DEPTH,
        ).continuations[:, : budget.depth]
        paths = (
            self._random.permutation(rows).tolist()
            if self._random
            else _by_frequency(rows, budget.nodes)
        )
        return _tree(tokens[-1], paths, budget.nodes)

    def observe(self, tree: Tree, verdict: Verdict, path: list[int], emitted: list[int]) -> None:
        """It learns nothing."""


def _by_frequency(rows: Ids, count: int) -> list[list[int]]:
    """The heaviest nodes of the rows' trie, each as its path. A tie goes to the shallower."""
    if not rows.size:
        return []
    rows = rows[np.lexsort(rows.T[::-1])]
    # Among sorted rows, a node is a run that agrees down to its depth.
    opens = np.ones(rows.shape, np.bool_)
    opens[1:] = np.logical_or.accumulate(rows[1:] != rows[:-1], axis=1)
    depths, firsts = np.nonzero(opens.T)
    weights = np.diff(depths * len(rows) + firsts, append=rows.size)
    order = np.argsort(-weights, kind="stable")
    order = order[rows[firsts, depths][order] >= 0][:count]
    return [rows[firsts[node], : depths[node] + 1].tolist() for node in order]


def _tree(root: int, paths: list[list[int]], nodes: int) -> Tree:
    rows = {(-1, root): 0}
    for path in paths:
        parent = 0
        for token in path:
            if token < 0 or len(rows) > nodes:
                break
            parent = rows.setdefault((parent, token), len(rows))
    return Tree.of([token for _, token in rows], [parent for parent, _ in rows])
