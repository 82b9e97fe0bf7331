"""The model's odds at each token of the true text. They are slow to get, so they are kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rest_lsp.bench.support.additions import Addition
from rest_lsp.bench.tuning.workbench import Workbench, digest
from rest_lsp.engine.backend import MAX_ROWS
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.sampling import GREEDY
from rest_lsp.engine.tree import Floats, Tree
from rest_lsp.settings import Settings

# A logit is kept as one byte, the root of its distance from the best: finest where it matters.
_STEPS = 48
_LOGITS = -((np.arange(256, dtype=np.float32) / _STEPS) ** 2)


@dataclass(frozen=True)
class Forced:
    start: int  # the offset in the file of the first token
    tokens: list[int]
    rows: NDArray[np.uint8]

    def logits(self, position: int) -> Floats:
        return _LOGITS.take(self.rows[position])


def force(
    bench: Workbench, engine: Engine, addition: Addition, settings: Settings, cache: Path
) -> Forced:
    file = cache / f"{digest(bench.model.name, settings.context_tokens, addition)}.npz"
    if not file.exists():
        prompt, start = bench.prompt(addition, settings, engine.max_length)
        text = (addition.before + addition.body)[start:] + (addition.beyond + "\n")[:12]
        tokens = bench.model.tokenizer.encode(text)[:-1]  # the last may be cut short
        if not prompt:  # at the start of a file, nothing predicts the first token
            return Forced(start, [], np.zeros((0, 0), np.uint8))
        rows = _rows(engine, prompt, tokens)
        np.savez(partial := file.with_suffix(".partial.npz"), start=start, tokens=tokens, rows=rows)
        partial.replace(file)
    with np.load(file) as kept:
        return Forced(int(kept["start"]), kept["tokens"].tolist(), kept["rows"])


def _rows(engine: Engine, prompt: list[int], tokens: list[int]) -> NDArray[np.uint8]:
    backend, context = engine.backend, prompt[:-1]
    engine.reset()  # its first slot is about to be overwritten
    for start in range(0, len(context), backend.prefill_chunk):
        backend.read(0, start, context[start : start + backend.prefill_chunk])
    given, rows = [prompt[-1], *tokens[:-1]], []
    for start in range(0, len(given), MAX_ROWS):
        tree = Tree.chain(given[start : start + MAX_ROWS])
        draws = np.zeros(len(tree), np.float32)
        verdict = backend.verify(0, len(context) + start, tree, GREEDY, draws)
        rows += [verdict.logits(row).copy() for row in range(len(tree))]
    logits = np.stack(rows)
    distances = np.sqrt(logits.max(axis=1, keepdims=True) - logits) * _STEPS
    return np.minimum(distances.round(), 255).astype(np.uint8)
