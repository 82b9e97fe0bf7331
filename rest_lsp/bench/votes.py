"""What guidance gains for a model, and what it costs a key."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from unittest import mock

import numpy as np
from typer import Option

from rest_lsp.bench.support.additions import Addition, Versions
from rest_lsp.bench.support.options import VersionPairs, benchmark
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.scratch import scratch_folder
from rest_lsp.bench.tuning.forcing import force
from rest_lsp.bench.tuning.rehearsal import Position, Rehearsal
from rest_lsp.bench.tuning.workbench import Workbench, workbench
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.healing import Healer
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.guidance.guide import Guide
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

_GUIDANCE = ((Completer, "_guide"), (Guide, "vote"), (Guide, "drafts"))  # all that it runs in


@benchmark(*ENGINE_SETTINGS, "context_tokens", "prefix_tokens")
def votes(
    versions: VersionPairs,
    settings: Settings,
    progress: Progress,
    names: Annotated[int, Option(min=0, help="Lines with a name from another file, in each.")] = 20,
    additions: Annotated[int, Option(min=0, help="Additions whose keys are timed, in each.")] = 3,
    cache: Annotated[
        Path | None, Option(file_okay=False, help="Keep the model's outputs here, for next time.")
    ] = None,
) -> Report:
    """How often the model is right on new code with and without guidance, and its share of time."""
    projects, model = Versions.read(versions), open_model(settings, progress)
    outcomes: list[tuple[str, bool, bool]] = []
    times: list[tuple[float, float]] = []
    with closing(load_engine(model, settings, progress)) as engine, scratch_folder() as scratch:
        gc.freeze()  # as the daemon does
        (cache := cache or scratch).mkdir(parents=True, exist_ok=True)
        for done, project in enumerate(projects):
            progress("Projects", done, len(projects))
            with workbench(project, model) as bench:
                outcomes += _outcomes(bench, engine, settings, names, cache) if names else ()
                times += _times(bench, engine, settings, project.additions[:additions])
        progress("Projects", len(projects), len(projects))
    gains: list[Row] = []
    for kind in dict.fromkeys(kind for kind, _, _ in outcomes):
        alone, guided = np.array([pair for own, *pair in outcomes if own == kind]).T
        row = {"right": kind, "cases": len(alone), "alone %": 100 * alone.mean()}
        row |= {"guided %": 100 * guided.mean(), "won": int((guided > alone).sum())}
        gains.append(row | {"lost": int((guided < alone).sum())})
    costs: list[Row] = []
    if times:
        key, guidance = np.array(times).T * 1000
        added = 100 * guidance / (key - guidance)
        row = {"keys": len(key), "mean ms": key.mean(), "in guidance": guidance.mean()}
        row |= {"adds %": 100 * guidance.sum() / (key - guidance).sum()}
        costs.append(row | {"to the median key %": float(np.median(added))})
    tables = {f"Along the true text: {model.name}": gains}
    tables[f"Keys that need a pass, on {hardware()}"] = costs
    return tables, {"model": model.name, "hardware": hardware(), "gains": gains, "costs": costs}


def _outcomes(
    bench: Workbench, engine: Engine, settings: Settings, count: int, cache: Path
) -> Iterator[tuple[str, bool, bool]]:
    """The context is chosen where the name's line begins, as it is for someone typing."""
    healer = Healer(bench.model.tokenizer)
    for use in bench.versions.first_uses[:count]:
        text = use.line.body + use.line.beyond
        addition = replace(use.line, body=text[:300], beyond=text[300:])
        if not text.isascii():
            continue
        rehearsal = Rehearsal(
            bench, healer, addition, force(bench, engine, addition, settings, cache)
        )
        start = rehearsal.first + len(use.line.body)
        for kind, letters in (("name", 0), ("name after 3 letters", 3)):
            if hits := [*map(_hits, rehearsal.positions(start + letters, start + len(use.name)))]:
                alone, guided = np.all(hits, axis=0)
                yield kind, alone, guided
        for offset in range(start + len(use.name), rehearsal.last, 12):
            for position in rehearsal.positions(offset, offset + 8):
                yield "any later token", *_hits(position)


def _hits(position: Position) -> tuple[bool, bool]:
    guided, _ = position.guide.vote(position.output, position.odds)[0]
    return position.odds.ids[0] == position.truth, guided == position.truth


def _times(
    bench: Workbench, engine: Engine, settings: Settings, additions: list[Addition]
) -> list[tuple[float, float]]:
    """Seconds for each key that finds its prompt read, and how many of them went on guidance."""
    completer = Completer(bench.model, engine, index=bench.index, context=bench.context)
    times, spent = [], [0.0]

    def timed(method: Callable[..., Any], *arguments: Any) -> Any:
        began = time.perf_counter()
        try:
            return method(*arguments)
        finally:
            spent[0] += time.perf_counter() - began

    with ExitStack() as stack:
        for owner, name in _GUIDANCE:
            method = partial(timed, getattr(owner, name))
            stack.enter_context(mock.patch.object(owner, name, autospec=True, side_effect=method))
        for addition in additions:
            began = time.perf_counter()
            for _, result in bench.typed(completer, addition, settings):
                if result.steps and not result.prefill_ms:
                    times.append((time.perf_counter() - began, spent[0]))
                began, spent[0] = time.perf_counter(), 0
    return times
