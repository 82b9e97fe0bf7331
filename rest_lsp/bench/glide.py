"""What the learned drafter adds: alone, with and without its parts, and merged with retrieval."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field

from rest_datastore import Searchable
from rest_lsp.bench.support.cases import Case, suites
from rest_lsp.bench.support.holes import Decoded, decode_case
from rest_lsp.bench.support.options import Count, HumanEvalFlag, PythonRepositories, benchmark
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.cli.terminal import printable
from rest_lsp.corpus.library import Corpora
from rest_lsp.drafting.drafter import prepare
from rest_lsp.drafting.memory import DraftMemory
from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.engine.proposer import Proposer, TreeBudget
from rest_lsp.engine.tree import Tree
from rest_lsp.errors import UserError
from rest_lsp.glide import stored
from rest_lsp.glide.cape import PublishedProposer
from rest_lsp.glide.source import Glide, load_learned
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import DRAFT_SOURCES, ENGINE_SETTINGS, Settings


@dataclass
class Variant:
    name: str
    proposer: Callable[[Case], Proposer | None]
    source: Glide | None = None
    memory: DraftMemory | None = None
    runs: list[Decoded] = field(default_factory=list)
    hits: list[bool] = field(default_factory=list)


class _Scorer:
    """Notes for each emitted token whether it was drafted; None where nothing was."""

    def __init__(self, proposer: Proposer) -> None:
        self._proposer = proposer
        self.hits: list[bool | None] = []

    def propose(self, tokens: Sequence[int], budget: TreeBudget) -> Tree:
        return self._proposer.propose(tokens, budget)

    def observe(self, tree: Tree, verdict: Verdict, path: list[int], emitted: list[int]) -> None:
        self._proposer.observe(tree, verdict, path, emitted)
        offered = tree.tokens[tree.parents == path[-1]].tolist()
        self.hits += [True] * (len(path) - 1) + [emitted[-1] in offered if offered else None]


@benchmark(*ENGINE_SETTINGS, "tree_size")
def glide(
    settings: Settings,
    progress: Progress,
    repositories: PythonRepositories = None,
    humaneval: HumanEvalFlag = None,
    count: Count = 164,
) -> Report:
    """Acceptance and speed of the trained drafter, against retrieval and merged with it."""
    model = open_model(settings, progress)
    chosen = suites(model, repositories or [], humaneval, count)
    if not (path := stored.drafter_path(model)).exists():
        raise UserError(f"{model.name} has no drafter. Run rest-lsp train-drafter --ablation.")
    effort = stored.load(path, model).effort
    engine = load_engine(model, settings, progress)
    ablation = stored.drafter_path(model, cross_attention=False)
    with_ablation = ablation.exists() and stored.load(ablation, model).effort == effort
    corpus = Corpora(model.tokenizer, budget_ms=0).for_language("python")

    setup = {
        "model": model.name,
        "hardware": hardware(),
        "engine": engine.description,
        "corpus_tokens": corpus.token_count if corpus else 0,
        **{f"training_{name}": round(value) for name, value in asdict(effort).items()},
    }
    print(printable("\n".join(f"{name}: {value}" for name, value in setup.items())))
    if not with_ablation:
        print("No ablation had the same training: see train-drafter --ablation.")
    prepare()
    tables = {}
    with closing(engine):
        for name, cases in chosen.items():
            compared = _variants(model, engine, corpus, with_ablation)
            tables[name] = _measure(model, engine, compared, cases, settings.tree_size)
    return tables, setup | {"tables": tables}


def _variants(
    model: Model, engine: Engine, corpus: Searchable | None, ablation: bool
) -> list[Variant]:
    """Each has its own caches and calibration, so that none warms another."""

    def published(name: str, *, cross_attention: bool = True, cape: bool = False) -> Variant:
        source = load_learned(model, engine, cross_attention=cross_attention)
        assert source is not None
        return Variant(name, lambda _: PublishedProposer(source, cape=cape), source)

    def merged(name: str, sources: Iterable[str]) -> Variant:
        memory, names = DraftMemory(model.tokenizer.size), frozenset(sources)
        source = load_learned(model, engine) if "glide" in names else None
        return Variant(name, lambda it: it.drafter(memory, names, corpus, source), source, memory)

    return [
        Variant("no drafts", lambda _: None),
        *([published("no cross-attention", cross_attention=False)] if ablation else []),
        published("GliDe"),
        published("GliDe with CaPE", cape=True),
        merged("GliDe, sized tree", ["glide"]),
        merged("retrieval", set(DRAFT_SOURCES) - {"glide"}),
        merged("all merged", DRAFT_SOURCES),
    ]


def _measure(
    model: Model, engine: Engine, compared: list[Variant], cases: Iterable[Case], tree_size: int
) -> list[Row]:
    for number, case in enumerate(cases):
        # Taking turns to go first spreads drift in the machine's speed evenly.
        turn = number % len(compared)
        for variant in compared[turn:] + compared[:turn]:
            proposer = variant.proposer(case)
            scorer = _Scorer(proposer) if proposer else None
            size = tree_size if variant.memory else 0
            run = decode_case(
                engine, model, case.prompt, scorer, indent=case.indent, tree_size=size
            )
            variant.runs.append(run)
            if scorer:
                variant.hits += [hit for hit in scorer.hits[: len(run.tokens)] if hit is not None]
            if variant.memory:
                variant.memory.add_output(case.prompt, run.tokens)
    if not any(run.tokens for run in compared[0].runs):
        raise UserError("The model wrote nothing for these cases. Ask for more of them.")
    return [_row(variant, compared[0]) for variant in compared]


def _row(variant: Variant, plain: Variant) -> Row:
    runs, hits = variant.runs, variant.hits
    tokens, milliseconds = sum(len(run.tokens) for run in runs), sum(run.decode_ms for run in runs)
    same = sum(run.tokens == other.tokens for run, other in zip(runs, plain.runs, strict=True))
    return {
        "drafts": variant.name,
        "tokens": tokens,
        "acceptance %": 100 * sum(hits) / len(hits) if hits else None,
        "tokens a pass": tokens / sum(run.steps for run in runs),
        "tokens/s": 1000 * tokens / milliseconds,
        "speed-up": sum(run.decode_ms for run in plain.runs) / milliseconds,
        "recent ms a guess": variant.source.cost_ms if variant.source else None,
        "same output": f"{same}/{len(runs)}",
    }
