"""The REST paper's experiments on HumanEval, in tokens per model pass.

Drafts never change the output, greedy or seeded. So the model writes each answer once, with the
merged drafter, and drafters that need no logits are replayed against that answer.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rest_datastore import Snapshot, write_segment
from rest_datastore.segment import Segment
from rest_datastore.snapshot import Part
from rest_lsp.bench.support.holes import decode_case, humaneval_prompts, prompt_ids
from rest_lsp.bench.support.options import Count, HumanEval, PlotFolder, benchmark
from rest_lsp.bench.support.published import BUFFER, CORPUS, MERGED, REST, PublishedRest
from rest_lsp.bench.support.report import Report, Row
from rest_lsp.bench.support.scratch import scratch_folder
from rest_lsp.corpus.library import Corpora
from rest_lsp.drafting.drafter import Drafter
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.proposer import Proposer, TreeBudget
from rest_lsp.engine.sampling import Sampling
from rest_lsp.errors import UserError
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

NODES = 64
MAX_TOKENS = 256
_FORGETFUL = "greedy, no memory"
_SAMPLINGS = {"greedy": (0.0, 1.0), "nucleus": (0.8, 0.95), _FORGETFUL: (0.0, 1.0)}
_SUFFIXES = (2, 3, 4, 6, 8, 12, 16)
_SHARES = (1 / 256, 1 / 64, 1 / 16, 1 / 4, 1)
_LEAKED_TOKENS = 48
_NO_VERDICT = Verdict(np.empty(0, np.int32), np.empty(0, np.float32), lambda _: np.empty(0, "f4"))
_TITLES = {
    "drafters": "Tokens per pass at 64 nodes",
    "size": "By datastore size, greedy",
    "choice": "By how drafts are chosen, greedy",
    "suffix": "By longest suffix, greedy",
}

Fresh = Callable[[], Proposer]


@dataclass(frozen=True)
class Answer:
    prompt: list[int]
    tokens: list[int]
    passes: int


@benchmark(*ENGINE_SETTINGS)
def paper(
    settings: Settings,
    progress: Progress,
    humaneval: HumanEval,
    count: Count = 164,
    plots: PlotFolder = None,
) -> Report:
    """Repeat the REST paper's HumanEval experiments with this model and its Python corpora."""
    if plots:
        plots.mkdir(parents=True, exist_ok=True)
    texts = humaneval_prompts(humaneval, count)
    model = open_model(settings, progress)
    # No time budget, so that the counts do not depend on the machine.
    if (corpus := Corpora(model.tokenizer, budget_ms=0).for_language("python")) is None:
        raise UserError(f"{model.name} has no Python corpus. Run `rest-lsp corpus build`.")
    tables = measure(load_engine(model, settings, progress), model, corpus, texts, progress)
    if plots:
        from rest_lsp.bench.support.paper_plots import draw

        draw(tables, Path(model.name).name, plots)
    return {title: tables[key] for key, title in _TITLES.items()}, {"model": model.name, **tables}


def measure(
    engine: Engine, model: Model, corpus: Snapshot, texts: Sequence[str], progress: Progress
) -> dict[str, list[Row]]:
    prompts = [p for p in (prompt_ids(model, text) for text in texts) if not _holds(corpus, p)]
    answers = {name: _record(engine, model, corpus, prompts, name, progress) for name in _SAMPLINGS}
    progress("Replaying", 0, 0)
    greedy, random = answers["greedy"], np.random.default_rng(0)
    sizes = [
        {"tokens": part.token_count, "MB": part.size / 1e6, **_replayed(greedy, model, part)}
        for part in _fractions(corpus, model)
    ]
    return {
        "drafters": [
            {"sampling": name, "problems": len(recorded), **_compared(recorded, model, corpus)}
            for name, recorded in answers.items()
        ],
        "size": sizes,
        "choice": [
            {"choice": name, REST: _rate(greedy, partial(PublishedRest, corpus, 16, generator))}
            for name, generator in (("trie", None), ("random", random))
        ],
        "suffix": [
            {"longest suffix": longest, **_replayed(greedy, model, corpus, longest)}
            for longest in _SUFFIXES
        ],
    }


def replay(proposer: Proposer, prompt: Sequence[int], answer: Sequence[int]) -> int:
    """The passes that the engine would take to write `answer` with this proposer."""
    done = passes = 0
    while done < len(answer):
        budget = TreeBudget(NODES, MAX_TOKENS - done - 1)
        tree = proposer.propose([*prompt, *answer[:done]], budget)
        edges = zip(tree.parents.tolist(), tree.tokens.tolist(), strict=True)
        children, path = {edge: row for row, edge in enumerate(edges)}, [0]
        for token in answer[done:-1]:
            if (path[-1], token) not in children:
                break
            path.append(children[path[-1], token])
        proposer.observe(tree, _NO_VERDICT, path, list(answer[done : done + len(path)]))
        done, passes = done + len(path), passes + 1
    return passes


def _holds(corpus: Snapshot, prompt: list[int]) -> bool:
    """A corpus that has the problem probably has its solution."""
    found = corpus.lookup(np.array(prompt, np.int32), max_suffix=_LEAKED_TOKENS, limit=1)
    return _LEAKED_TOKENS in found.lengths


def _record(
    engine: Engine,
    model: Model,
    corpus: Snapshot,
    prompts: list[list[int]],
    sampling: str,
    progress: Progress,
) -> list[Answer]:
    # As in a server, what the drafter learns on one problem is there for the next.
    memory, answers = DraftMemory(model.config["vocab_size"]), []
    sources = frozenset({"buffer", "corpus", "history", "recycle"})
    for seed, prompt in enumerate(prompts):
        progress(f"Answering, {sampling}", seed, len(prompts))
        if sampling == _FORGETFUL:
            memory = DraftMemory(memory.vocab_size)
        run = decode_case(
            engine,
            model,
            prompt,
            Drafter(memory, sources, corpus=corpus),
            max_tokens=MAX_TOKENS,
            tree_size=NODES,
            sampling=Sampling(*_SAMPLINGS[sampling], seed),
        )
        # An answer that never ends is a loop that the stop rules missed, such as counting upwards.
        if len(run.tokens) < MAX_TOKENS:
            memory.add_output(prompt, run.tokens)
            answers.append(Answer(prompt, run.tokens, run.steps))
    if not any(answer.tokens for answer in answers):
        raise UserError(
            "No problem was answered. Use a code model, and a corpus without HumanEval."
        )
    return answers


def _compared(answers: list[Answer], model: Model, corpus: Snapshot) -> Row:
    tokens = sum(len(answer.tokens) for answer in answers)
    ours = np.array([answer.passes for answer in answers])
    theirs = np.array([replay(PublishedRest(corpus), a.prompt, a.tokens) for a in answers])
    draws = np.random.default_rng(0).integers(len(answers), size=(2000, len(answers)))
    ratios = theirs[draws].sum(1) / np.maximum(ours[draws].sum(1), 1)
    return {
        "tokens": tokens,
        **_replayed(answers, model, corpus),
        MERGED: tokens / int(ours.sum()),
        "merged / REST": int(theirs.sum()) / int(ours.sum()),
        "95% interval": "{:.2f} to {:.2f}".format(*np.percentile(ratios, [2.5, 97.5])),
    }


def _replayed(
    answers: list[Answer], model: Model, corpus: Snapshot, longest: int = 16
) -> dict[str, float]:
    def ours(*sources: str) -> Fresh:
        memory = DraftMemory(model.config["vocab_size"])
        return partial(Drafter, memory, frozenset(sources), corpus=corpus, max_suffix=longest)

    return {
        REST: _rate(answers, partial(PublishedRest, corpus, longest)),
        CORPUS: _rate(answers, ours("corpus")),
        BUFFER: _rate(answers, ours("corpus", "buffer")),
    }


def _rate(answers: list[Answer], fresh: Fresh) -> float:
    passes = sum(replay(fresh(), answer.prompt, answer.tokens) for answer in answers)
    return sum(len(answer.tokens) for answer in answers) / passes


def _fractions(corpus: Snapshot, model: Model) -> Iterator[Snapshot]:
    """Growing beginnings of the corpus: whole segments, then part of one sorted afresh."""
    stamp = model.tokenizer.fingerprint, model.tokenizer.size
    with scratch_folder() as folder:
        for number, share in enumerate(_SHARES):
            parts, room = [], corpus.token_count * share
            for part in corpus.parts:
                if part.token_count > room:
                    count = int(np.searchsorted(part.segment.lengths().cumsum(), room, "right"))
                    path = folder / f"{number}.seg"
                    write_segment(path, map(part.segment.document, range(count)), *stamp)
                    parts.append(Part(Segment(path, *stamp)))
                    break
                parts.append(part)
                room -= part.token_count
            if (fraction := Snapshot(parts)).token_count:
                yield fraction
