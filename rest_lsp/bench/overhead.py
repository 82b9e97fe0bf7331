"""What drafting costs when no draft is ever right: random tokens are forced as the output."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from rest_lsp.bench.support.cases import Case, hole_cases
from rest_lsp.bench.support.options import Count, Repository, benchmark
from rest_lsp.bench.support.report import Report
from rest_lsp.corpus.library import Corpora
from rest_lsp.drafting.drafter import prepare
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.proposer import Proposer
from rest_lsp.engine.tree import Ids
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

_TOKENS = 64


@benchmark(*ENGINE_SETTINGS, "draft")
def overhead(
    settings: Settings, progress: Progress, repository: Repository, count: Count = 20
) -> Report:
    """What drafting costs on text where every draft fails."""
    model = open_model(settings, progress)
    engine = load_engine(model, settings, progress)
    prepare()
    corpus = Corpora(model.tokenizer).for_language("python")
    memory = DraftMemory(model.tokenizer.size)
    random = np.random.default_rng(0)
    plain, drafted = [], []
    for done, case in enumerate(hole_cases(model, repository, count)):
        progress("Decoding noise", done, count)
        noise = random.integers(model.tokenizer.size, size=_TOKENS, dtype=np.int32)
        plain.append(_pass_times(engine, case, None, noise))
        drafter = case.drafter(memory, settings.draft_sources, corpus)
        drafted.append(_pass_times(engine, case, drafter, noise))
    ratios = [sum(some) / sum(none) for none, some in zip(plain, drafted, strict=True)]
    tokens = len(plain) * (_TOKENS - 1)
    row = {
        "ms/token, no drafts": sum(map(sum, plain)) / tokens,
        "ms/token, failing drafts": sum(map(sum, drafted)) / tokens,
        "tokens/pass": tokens / sum(map(len, drafted)),
        "slower, % (median prompt)": 100 * (float(np.median(ratios)) - 1),
    }
    return {"Random tokens after real prompts": [row]}, row


def _pass_times(engine: Engine, case: Case, proposer: Proposer | None, noise: Ids) -> list[float]:
    def chooser(done: Sequence[int], verdict: Verdict, row: int) -> tuple[int, float]:
        return int(noise[len(done)]), 1.0

    steps = engine.generate(case.prompt, max_tokens=_TOKENS, proposer=proposer, chooser=chooser)
    # The first pass continues real text, where drafts do not fail.
    return [step.milliseconds for step in islice((s for s in steps if s.tokens), 1, None)]
