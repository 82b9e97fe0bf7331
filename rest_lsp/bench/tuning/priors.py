"""The odds that each source of drafts starts with: what the drafter learns online, as a plane."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rest_datastore import Snapshot
from rest_lsp.bench.tuning.workbench import Workbench
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.evidence import LENGTHS, SUPPORTS
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.engine import Engine
from rest_lsp.settings import DRAFT_SOURCES, Settings

_TOKENS = 32  # after more, a small model is mostly in a loop, which any source drafts well


def draft_priors(
    benches: Iterable[Workbench],
    everything: Sequence[Workbench],
    engine: Engine,
    settings: Settings,
    count: int,
) -> tuple[dict[str, Any], int]:
    """The other projects stand in for a corpus. A source that never votes keeps its odds."""
    memory, tokens = DraftMemory(everything[0].model.tokenizer.size), 0
    for bench in benches:
        corpus = Snapshot.join(other.index.snapshot() for other in everything if other is not bench)
        for addition in bench.versions.additions[:count]:
            prompt, _ = bench.prompt(addition, settings, engine.max_length)
            drafter = Drafter(
                memory, frozenset(DRAFT_SOURCES), repository=bench.index.snapshot(), corpus=corpus
            )
            steps = engine.generate(prompt, max_tokens=_TOKENS, proposer=drafter)
            memory.add_output(prompt, output := [token for step in steps for token in step.tokens])
            tokens += len(output)
    lengths, supports = np.mgrid[:LENGTHS, :SUPPORTS].reshape(2, -1)
    plane = np.stack([np.ones(len(lengths)), lengths, supports], axis=1)
    learned = memory.log_odds.reshape(len(DRAFT_SOURCES), -1)
    weights = np.sqrt(memory.squared_slopes - 1 + 1e-6).reshape(learned.shape)
    planes = (
        np.linalg.lstsq(plane * weight[:, None], odds * weight)[0].round(2).tolist()
        for odds, weight in zip(learned, weights, strict=True)
    )
    return dict(zip(DRAFT_SOURCES, planes, strict=True)), tokens
