"""The Proposer that merges every source into one tree."""

from collections.abc import Sequence

import numpy as np

from rest_datastore import Searchable, Snapshot
from rest_lsp.drafting import growth
from rest_lsp.drafting.learned import LearnedSource
from rest_lsp.drafting.memory import DraftMemory, Text
from rest_lsp.engine.backend import TOP_K, Verdict
from rest_lsp.engine.proposer import TreeBudget
from rest_lsp.engine.tree import Ids, Tree

_MATCHES, _MATCH_DEPTH = 64, 10
# Searching costs a few percent of a small model's pass, so a run of misses thins it out.
_PATIENCE, _RETRY_EVERY = 7, 16

_NO_TEXT = Text()
_NO_IDS, _NO_PROBABILITIES = np.empty((0, 0), np.int32), np.empty((0, 0), np.float32)
_NOTHING_RECYCLED = (np.empty(0, np.int64), _NO_IDS, _NO_PROBABILITIES)
_UNTIMED = np.empty(0, np.float32)


def prepare() -> None:
    """Compiles or loads the kernels, so that the first request does not wait for them."""
    drafter = Drafter(DraftMemory(1), frozenset({"corpus", "recycle"}), corpus=Snapshot())
    tree = drafter.propose([0], TreeBudget(1, 1))
    ids, probabilities = np.zeros((1, TOP_K), np.int32), np.zeros((1, TOP_K), np.float32)
    drafter.observe(tree, Verdict(ids, probabilities, probabilities.__getitem__), [0], [0])


class Drafter:
    """Drafts one generation.

    The prompt is searched as part of the buffer; `buffers` adds the rest of the file and other open
    files.
    """

    def __init__(
        self,
        memory: DraftMemory,
        sources: frozenset[str],
        *,
        buffers: Sequence[Sequence[int] | Ids] = (),
        repository: Searchable | None = None,
        corpus: Searchable | None = None,
        learned: LearnedSource | None = None,
        max_suffix: int = 16,
    ) -> None:
        self._memory = memory
        self._names = sources
        self._repository = repository if "repository" in sources else None
        self._corpus = corpus if "corpus" in sources else None
        self._learned = learned if "glide" in sources else None
        self._max_suffix = max_suffix
        self._text = Text(sum(map(len, buffers)) + 4096)
        for buffer in buffers if "buffer" in sources else ():
            self._text.extend(buffer)
            self._text.end_sequence()
        self._seen = 0
        self._misses = 0  # passes in a row that accepted no draft

    def propose(self, tokens: Sequence[int], budget: TreeBudget) -> Tree:
        timed = budget.pass_ms is not None
        resting = timed and self._misses > _PATIENCE and self._misses % _RETRY_EVERY != 0
        self._searched = bool(self._names) and not resting
        if not self._searched:
            return Tree.chain(tokens[-1:])
        self._text.extend(tokens[self._seen :])
        self._seen = len(tokens)
        memory, names = self._memory, self._names
        self._context = self._text.context()
        self._sources = growth.Sources(
            (self._text if "buffer" in names else _NO_TEXT).table,
            (memory.history if "history" in names else _NO_TEXT).table,
            self._search(self._repository),
            self._search(self._corpus),
            *(memory.recycled if "recycle" in names else _NOTHING_RECYCLED),
            _NO_IDS,
            _NO_PROBABILITIES,
            memory.log_odds,
        )
        tree, speedup = self._grow(budget, 0)
        if self._learned and budget.depth and (not timed or memory.payoff.worth_trying(speedup)):
            ids, probabilities = map(np.ascontiguousarray, self._learned.guess(tokens))
            self._sources = self._sources._replace(
                guessed_ids=ids, guessed_probabilities=probabilities
            )
            tree, speedup_with_guess = self._grow(budget, self._learned.cost_ms)
            if timed:
                memory.payoff.record(speedup, speedup_with_guess)
        return tree

    def observe(self, tree: Tree, verdict: Verdict, path: list[int], emitted: list[int]) -> None:
        self._misses = 0 if len(path) > 1 else self._misses + 1
        if not self._searched:
            return
        sources, context = self._sources, self._context
        growth.calibrate(sources, context, np.array(emitted, np.int32), self._memory.squared_slopes)
        if "recycle" in self._names:
            top = map(np.ascontiguousarray, (verdict.top_ids, verdict.top_probabilities))
            growth.recycle(sources, context, tree.tokens, tree.parents, *top)

    def _grow(self, budget: TreeBudget, extra_ms: float) -> tuple[Tree, float]:
        """The tree, and its expected speed as a multiple of a plain pass's."""
        pass_ms = _UNTIMED
        if budget.pass_ms is not None:
            pass_ms = (budget.pass_ms + np.float32(extra_ms)) / budget.pass_ms[0]
        tokens, parents, speedup = growth.grow(
            self._sources, self._context, budget.nodes, budget.depth, pass_ms
        )
        return Tree(tokens, parents), speedup

    def _search(self, store: Searchable | None) -> Ids:
        """Rows of [match length, *continuation]."""
        if store is None:
            return _NO_IDS
        recent = self._text.last(min(self._max_suffix, self._seen))
        found = store.lookup(
            recent, max_suffix=self._max_suffix, limit=_MATCHES, depth=_MATCH_DEPTH
        )
        rows = np.concatenate([found.lengths[:, None], found.continuations], axis=1, dtype=np.int32)
        # A damaged file must not put an id past the embedding table into a pass.
        rows[rows >= self._memory.vocab_size] = -1
        return rows
