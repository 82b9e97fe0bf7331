"""What drafting learns from one request for the next. It holds source text, so one per project."""

from collections.abc import Sequence

import numpy as np

from rest_lsp import fitted
from rest_lsp.drafting import evidence
from rest_lsp.drafting.evidence import CONTEXT, LENGTHS, SUPPORTS, TEXT_HEADS
from rest_lsp.drafting.learned import Payoff
from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.tree import Ids
from rest_lsp.settings import DRAFT_SOURCES

_HISTORY_TOKENS = 16384
_LEAD_IN = 8
_RECYCLED_CONTEXTS = 65521


class Text:
    """Token sequences in memory, with each token's occurrences chained for a quick search."""

    def __init__(self, capacity: int = 0) -> None:
        # Rows: tokens (-1 between sequences), the previous occurrence, the last occurrence by hash.
        self.table = np.full((3, max(capacity + 2, TEXT_HEADS)), -1, np.int32)
        self.length = 1

    def extend(self, tokens: Sequence[int] | Ids) -> None:
        end = self.length + len(tokens)
        if end >= self.table.shape[1]:
            self.table = np.pad(self.table, ((0, 0), (0, end)), constant_values=-1)
        self.table[0, self.length : end] = tokens
        evidence.link(self.table, self.length, end)
        self.length = end

    def end_sequence(self) -> None:
        self.extend([-1])

    def last(self, count: int) -> Ids:
        return self.table[0, max(0, self.length - count) : self.length]

    def context(self) -> Ids:
        context = np.full(CONTEXT, -1, np.int32)
        newest_first = self.last(CONTEXT)[::-1]
        context[: len(newest_first)] = newest_first
        return context


class DraftMemory:
    def __init__(self, vocab_size: int) -> None:
        self.vocab_size = vocab_size
        self.history = Text()
        self.recycled = (
            np.full(_RECYCLED_CONTEXTS, -1, np.int64),
            np.zeros((_RECYCLED_CONTEXTS, TOP_K), np.int32),
            np.zeros((_RECYCLED_CONTEXTS, TOP_K), np.float32),
        )
        lengths, supports = np.ogrid[:LENGTHS, :SUPPORTS]
        # Before any learning: at the shortest match, per length bucket, per support bucket.
        priors = map(fitted.table("drafts").__getitem__, DRAFT_SOURCES)
        self.log_odds = np.ravel([a + b * lengths + c * supports for a, b, c in priors])
        self.squared_slopes = np.ones_like(self.log_odds)
        self.payoff = Payoff()

    def add_output(self, before: Sequence[int], suggestion: Sequence[int]) -> None:
        """Adds a suggestion to the history, with the last tokens before it to find it by."""
        tokens = [*before[-_LEAD_IN:], *suggestion]
        if self.history.length + len(tokens) > _HISTORY_TOKENS:
            recent = self.history.last(_HISTORY_TOKENS // 2)
            self.history = Text(_HISTORY_TOKENS)
            self.history.extend(recent)
        self.history.extend(tokens)
        self.history.end_sequence()
