"""Next edits, against the changes that real projects went through."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Annotated

from typer import Option

from rest_lsp.bench.support.additions import Versions
from rest_lsp.bench.support.options import VersionPairs, benchmark
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.reviser import Tally, changed_files, revise
from rest_lsp.bench.support.steps import finish
from rest_lsp.bench.support.typist import exercises
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.request import Request
from rest_lsp.context.buffer import Buffer
from rest_lsp.edits.choosing import Judgement, next_edit
from rest_lsp.edits.judging import Judge
from rest_lsp.engine.load import load_engine
from rest_lsp.errors import UserError
from rest_lsp.languages import language_of
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

_KEYS = 20  # typed in each project, to time ordinary suggestions


@benchmark(*ENGINE_SETTINGS)
def edits(
    versions: VersionPairs,
    settings: Settings,
    progress: Progress,
    files: Annotated[int, Option(min=1, help="The most changed files of each project.")] = 30,
) -> Report:
    """How many next edits are what the authors did, with and without the model's judgement."""
    projects = Versions.read(versions, must_add=False)
    for project in projects:
        if not changed_files(project, files):
            raise UserError(f"No source file was edited in {project.name}. Name other versions.")
    model = open_model(settings, progress)
    arms: dict[str, dict[str, Tally]] = {"with the model": {}, "without": {}}
    suggestion_ms: list[float] = []
    with closing(load_engine(model, settings, progress)) as engine:
        for done, project in enumerate(projects):
            progress("Replaying", done, len(projects))
            for tallies, judge in zip(arms.values(), (Judge(model, engine), None), strict=True):
                tallies[project.name] = replay(project, files, judge)
            suggestion_ms += time_suggestions(project, Completer(model, engine), settings)
    progress("Replaying", len(projects), len(projects))

    totals = {arm: sum(tallies.values(), Tally()) for arm, tallies in arms.items()}
    rows = [
        {"project": name, "judgement": arm} | scores(tally)
        for arm, tallies in arms.items()
        for name, tally in (tallies | {"all": totals[arm]}).items()
    ]
    timed = {f"an offer, {arm}": total.offer_ms for arm, total in totals.items()}
    timed["a suggestion that needs the model"] = suggestion_ms
    times = [
        {"for": name, "count": len(ms), "median": median(ms)} for name, ms in timed.items() if ms
    ]
    tables = {f"Next edits: {model.name}": rows, f"Milliseconds: {hardware()}": times}
    counts = {arm: total.counts for arm, total in totals.items()}
    return tables, {"model": model.name, "rows": rows, "times": times, "counts": counts}


def replay(project: Versions, files: int, judge: Judgement | None) -> Tally:
    tally = Tally()
    for path in changed_files(project, files):
        tally += revise(project, path, lambda situation, _: finish(next_edit(situation, judge)))
    return tally


def time_suggestions(
    project: Versions, completer: Completer, settings: Settings
) -> Iterator[float]:
    """Key by key in one function. The first key, which reads the whole prompt, does not count."""
    for exercise in exercises(project.new, 1, seed=0):
        path = exercise.path
        for typed in range(min(_KEYS, len(exercise.body))):
            before = exercise.before + exercise.body[:typed]
            buffer = Buffer(path, Path(path), language_of(path), before + exercise.after)
            began = time.perf_counter()
            result = finish(completer.complete(Request(buffer, len(before)), settings))
            if typed and result.steps and not result.cached:
                yield (time.perf_counter() - began) * 1000


def scores(tally: Tally) -> Row:
    counts = tally.counts
    row: Row = {}
    for part, whole in (("right", "offered"), ("found", "repeated"), ("silent", "unrelated")):
        row[whole] = counts[whole]
        row[f"{part} %"] = round(100 * counts[part] / counts[whole], 1) if counts[whole] else None
    return row
