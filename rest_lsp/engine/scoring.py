"""Compares given continuations of a prompt, as the branches of one tree."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rest_lsp.engine.backend import MAX_ROWS, Backend
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.tree import Tree

_CHUNK = 32  # tokens; a key that comes during a pass has to wait for it


def score_branches(
    backend: Backend, slot: int, prompt: Sequence[int], branches: Sequence[Sequence[int]]
) -> Iterator[list[float] | None]:
    """None after each pass over the prompt, and then the scores. Overwrites the slot.

    A branch is cut where it would exceed its share of one pass.
    """
    for start in range(0, len(prompt) - 1, _CHUNK):
        backend.read(slot, start, prompt[start : min(start + _CHUNK, len(prompt) - 1)])
        yield None
    tokens, parents = [prompt[-1]], [-1]
    paths = []  # for each branch, its tokens with the rows that predict them
    for branch in branches:
        branch = branch[: (MAX_ROWS - 1) // len(branches) + 1]
        rows = [0, *range(len(tokens), len(tokens) + len(branch) - 1)]
        tokens += branch[:-1]
        parents += rows[:-1]
        paths.append(list(zip(rows, branch, strict=False)))
    draws = np.zeros(len(tokens), np.float32)
    verdict = backend.verify(slot, len(prompt) - 1, Tree.of(tokens, parents), GREEDY, draws)

    def log_probability(row: int, token: int) -> float:
        best, this = verdict.logits_of(row, np.array([verdict.top_ids[row, 0], token]))
        return float(this - best) + math.log(verdict.top_probabilities[row, 0])

    yield [sum(log_probability(row, token) for row, token in path) for path in paths]
