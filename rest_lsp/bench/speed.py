"""Decoding and prompt-reading speed beside transformers and llama.cpp, on the same prompts."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from rest_lsp.bench.support.cases import Case, suites
from rest_lsp.bench.support.contenders import Contender, Lap, LlamaCpp, Ours, Transformers, race
from rest_lsp.bench.support.llama_server import IK_LLAMA_CPP, LLAMA_CPP, LlamaServer
from rest_lsp.bench.support.options import (
    Count,
    HumanEvalFlag,
    PlotFile,
    PythonRepositories,
    benchmark,
)
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.corpus.library import Corpora
from rest_lsp.drafting.drafter import prepare
from rest_lsp.engine.load import load_engine
from rest_lsp.errors import UserError
from rest_lsp.models.hardware import cores, likely_device
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

Group = dict[str, Contender]

_PROMPT_LOOKUP = 10


@benchmark(*ENGINE_SETTINGS, "draft", "tree_size")
def speed(
    settings: Settings,
    progress: Progress,
    repositories: PythonRepositories = None,
    humaneval: HumanEvalFlag = None,
    count: Count = 40,
    transformers: Annotated[
        str, Option(help="Dtypes to run transformers in, or none.")
    ] = "float32,bfloat16",
    llama_server: Annotated[Path | None, Option(help="llama.cpp's server.")] = None,
    gguf: Annotated[list[Path] | None, Option(help="The same weights; repeatable.")] = None,
    same_files: Annotated[
        bool, Option(help="Run rest-lsp on each --gguf file, in place of the model's weights.")
    ] = False,
    llama_flags: Annotated[str, Option(help="More flags for llama-server.")] = "",
    llama_drafts: Annotated[
        list[str] | None, Option(help="Its flags for n-gram drafts; repeatable.")
    ] = None,
    ik_server: Annotated[Path | None, Option(help="ik_llama.cpp's server.")] = None,
    ik_flags: Annotated[str, Option(help="More flags for that.")] = "",
    ik_drafts: Annotated[list[str] | None, Option(help="Its flags for drafts; repeatable.")] = None,
    int8: Annotated[bool, Option(help="Also run with int8.")] = False,
    full_trees: Annotated[bool, Option(help="Also count tokens/pass at 64 nodes.")] = False,
    plot: PlotFile = None,
) -> Report:
    """Decoding speed beside transformers and llama.cpp."""
    dtypes = [] if transformers == "none" else transformers.split(",")
    if not set(dtypes) <= {"float32", "bfloat16", "float16"}:
        raise BadParameter("--transformers takes float32, bfloat16, float16 or none.")
    peers = {
        LLAMA_CPP: (llama_server, llama_flags, llama_drafts),
        IK_LLAMA_CPP: (ik_server, ik_flags, ik_drafts),
    }
    if gguf and not (llama_server or ik_server):
        raise UserError("--gguf needs a server to run it. Add --llama-server or --ik-server.")
    if same_files and not gguf:
        raise UserError("--same-files has no file to run. Add --gguf.")
    results, tables = {}, {}
    with ExitStack() as stack:
        model = open_model(settings, progress)
        chosen = suites(model, repositories or [], humaneval, count)
        groups = [] if same_files else [_ours(model, settings, "rest-lsp", full_trees, progress)]
        if int8:
            groups.append(
                _ours(model, replace(settings, quantize="int8"), "rest-lsp int8", False, progress)
            )
        for weights in gguf or []:
            if same_files:
                own = replace(settings, model=str(weights.resolve()), quantize="none")
                name = f"rest-lsp {weights.stem}"
                groups.append(_ours(open_model(own, progress), own, name, full_trees, progress))
            for peer, (program, common, drafts) in peers.items():
                if not program:
                    continue
                groups.append(group := {})
                for label, flags in _llama_variants(common, drafts or [peer.drafts]):
                    server = LlamaServer(program, weights, settings.threads or cores(), flags, peer)
                    stack.enter_context(server)
                    group[f"{peer.name} {weights.stem}{label}"] = LlamaCpp(model, server)
        groups += [_transformers(model, settings, dtype) for dtype in dtypes]
        race(groups, Case(model.tokenizer.encode("def warm_up(every, engine):\n    total =")))
        for title, cases in chosen.items():
            races = []
            for done, case in enumerate(cases):
                progress(title, done, count)
                if laps := race(groups, case):
                    races.append((len(case.prompt), laps))
            if not races:
                raise UserError(f"{model.name} wrote nothing for {title}. Try more prompts.")
            results[title] = [_row(name, next(iter(g)), races) for g in groups for name in g]
            tables[f"{title}: {len(races)} prompts, {model.name}, {hardware()}"] = results[title]
    result = {"model": model.name, "hardware": hardware(), "suites": results}
    if plot:
        _plot(result, plot)
    return tables, result


def _ours(
    model: Model, settings: Settings, name: str, full_trees: bool, progress: Progress
) -> Group:
    engine = load_engine(model, settings, progress)
    corpus = Corpora(model.tokenizer).for_language("python")
    prepare()
    sources = settings.draft_sources
    group: Group = {
        f"{name}, no drafts": Ours(model, engine),
        name: Ours(model, engine, sources, corpus, tree_size=settings.tree_size),
    }
    if full_trees:
        if corpus is None:
            raise UserError("--full-trees compares with a corpus. Run: rest-lsp corpus build")
        for label, used in (("corpus only", frozenset({"corpus"})), ("all sources", sources)):
            group[f"{name}, 64 nodes, {label}"] = Ours(
                model, engine, used, corpus, tree_size=64, cold=False
            )
    return group


def _llama_variants(common: str, drafts: list[str]) -> Iterator[tuple[str, list[str]]]:
    """A label and the flags of each, the one without drafts first."""
    yield "", shlex.split(common)
    for number, flags in enumerate(drafts, 1):
        label = f", n-grams {number}" if len(drafts) > 1 else ", n-grams"
        yield label, shlex.split(f"{common} {flags}")


def _transformers(model: Model, settings: Settings, dtype: str) -> Group:
    network = Transformers.load(model, dtype, likely_device(settings.device))
    return {
        f"transformers {dtype}": Transformers(model, network),
        f"transformers {dtype}, prompt lookup": Transformers(model, network, _PROMPT_LOOKUP),
    }


def _row(name: str, plain: str, races: list[tuple[int, dict[str, Lap]]]) -> Row:
    laps, read = [laps[name] for _, laps in races], sum(size for size, _ in races)
    tokens, passes = sum(len(lap.tokens) for lap in laps), sum(lap.passes for lap in laps)
    timed, decode_ms = sum(lap.timed_tokens for lap in laps), sum(lap.decode_ms for lap in laps)
    prefill_ms = sum(lap.prefill_ms for lap in laps)
    same = sum(laps[name].tokens == laps[plain].tokens for _, laps in races)
    return {
        "engine": name,
        "decode tokens/s": 1000 * timed / decode_ms,
        "prompt tokens/s": 1000 * read / prefill_ms if prefill_ms else None,
        "tokens/pass": tokens / passes if passes else None,
        "drafting ms/token": sum(lap.drafting_ms for lap in laps) / tokens or None,
        "same as undrafted": f"{same}/{len(races)}",
    }


def _plot(result: Row, path: Path) -> None:
    """Decoding speed on the first suite."""
    from matplotlib.figure import Figure

    title, rows = next(iter(result["suites"].items()))
    rates = sorted((r["decode tokens/s"], r["engine"]) for r in rows)
    speeds, names = zip(*(rate for rate in rates if "64 nodes" not in rate[1]), strict=True)
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(names)), layout="constrained")
    axes = figure.subplots()
    colours = ["#d9480f" if name.startswith("rest-lsp") else "#adb5bd" for name in names]
    axes.bar_label(axes.barh(names, speeds, color=colours), fmt=" %.0f")
    axes.set_xlabel("Decoded tokens per second")
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{title}: {Path(result['model']).name} on {result['hardware']}")
    figure.savefig(path, dpi=110)
