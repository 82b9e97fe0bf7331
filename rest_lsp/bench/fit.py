"""Remakes the files in `rest_lsp/fitted`. Each stage uses what the ones before it made."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any
from unittest import mock

from typer import Option

from rest_lsp import fitted
from rest_lsp.bench.support.additions import Versions
from rest_lsp.bench.support.options import VersionPairs, benchmark
from rest_lsp.bench.support.report import Report
from rest_lsp.bench.support.scratch import scratch_folder
from rest_lsp.bench.tuning.edit_odds import edit_odds
from rest_lsp.bench.tuning.ends import decodes, end_choices
from rest_lsp.bench.tuning.forcing import force
from rest_lsp.bench.tuning.priors import draft_priors
from rest_lsp.bench.tuning.ranker import name_choices
from rest_lsp.bench.tuning.rehearsal import Rehearsal
from rest_lsp.bench.tuning.training import Choice, train
from rest_lsp.bench.tuning.workbench import Workbench, workbench
from rest_lsp.completion import showing
from rest_lsp.completion.completer import Completer
from rest_lsp.completion.healing import Healer
from rest_lsp.edits.judging import Judge
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.errors import UserError
from rest_lsp.guidance import guide
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

STAGES = ("names", "tokens", "showing", "drafts", "edits")
Fitted = tuple[dict[str, Any], int]  # weights, and how many examples they come from


@benchmark(*ENGINE_SETTINGS)
def fit(
    versions: VersionPairs,
    settings: Settings,
    progress: Progress,
    out: Annotated[Path, Option(file_okay=False, help="The folder to write: rest_lsp/fitted.")],
    additions: Annotated[int, Option(min=1, help="Prompts to read in each project.")] = 40,
    only: Annotated[str, Option(help="The files to remake.")] = ",".join(STAGES),
    cache: Annotated[
        Path | None, Option(file_okay=False, help="Keep the model's outputs here, for next time.")
    ] = None,
) -> Report:
    """Fits the name ranker, guidance, the decision to show, and the odds of drafts and edits."""
    if not set(only.split(",")) <= set(STAGES):
        raise UserError(f"--only cannot be {only!r}. Use some of {','.join(STAGES)}.")
    projects, model, rows = Versions.read(versions), open_model(settings, progress), []
    with ExitStack() as stack:
        cache = cache or stack.enter_context(scratch_folder())
        for folder in (cache, out):
            folder.mkdir(parents=True, exist_ok=True)
        for file in fitted.FOLDER.glob("*.json"):
            if not (out / file.name).exists():
                shutil.copy(file, out)
        stack.enter_context(mock.patch.object(fitted, "FOLDER", out))
        engine = stack.enter_context(closing(load_engine(model, settings, progress)))
        benches = [stack.enter_context(workbench(project, model)) for project in projects]
        fitting = Fitting(benches, engine, settings, additions, cache, progress)
        for stage in (stage for stage in STAGES if stage in only.split(",")):
            fitted.table.cache_clear()
            fitted.scorer.cache_clear()
            weights, examples = getattr(fitting, stage)()
            if not examples:
                raise UserError(f"There is nothing to fit {stage} on. Name larger projects.")
            (out / f"{stage}.json").write_text(_as_json(weights), encoding="utf-8", newline="\n")
            rows.append({"file": f"{stage}.json", "examples": examples})
    return {f"Written to {out}": rows}, {"model": model.name, "rows": rows}


@dataclass
class Fitting:
    benches: list[Workbench]
    engine: Engine
    settings: Settings
    count: int
    cache: Path
    progress: Progress

    def names(self) -> Fitted:
        found = [it for bench in self._each("Names") for it in name_choices(bench, 4 * self.count)]
        columns, choices = found[0][0] if found else (), [choice for _, choice in found]
        return train(choices, columns, hidden=12, decay=3e-4), len(choices)

    def tokens(self) -> Fitted:
        choices: list[Choice] = []
        healer = Healer(self.benches[0].model.tokenizer)
        for bench in self._each("Tokens"):
            for addition, arm in bench.samples(self.count, self.settings):
                forced = force(bench, self.engine, addition, arm, self.cache)
                choices += Rehearsal(bench, healer, addition, forced).choices()
        return train(choices, guide.INPUTS, hidden=32, decay=3e-4), len(choices)

    def showing(self) -> Fitted:
        choices: list[Choice] = []
        settings = replace(self.settings, prefix_tokens=512)
        for bench in self._each("Showing"):
            completer = Completer(
                bench.model, self.engine, index=bench.index, context=bench.context
            )
            # From the other end of the list, where guidance has not learned the answers.
            for addition in bench.versions.additions[::-1][: self.count // 12 + 1]:
                for typed, candidate in decodes(bench, completer, addition, settings, self.cache):
                    choices += end_choices(candidate, addition.body[typed:] + addition.beyond)
        return train(choices, showing.INPUTS, hidden=0, decay=1e-4), len(choices)

    def drafts(self) -> Fitted:
        count = self.count // 12 + 1
        return draft_priors(self._each("Drafts"), self.benches, self.engine, self.settings, count)

    def edits(self) -> Fitted:
        projects = (bench.versions for bench in self._each("Edits"))
        return edit_odds(projects, self.count, Judge(self.benches[0].model, self.engine))

    def _each(self, title: str) -> Iterator[Workbench]:
        for done, bench in enumerate(self.benches):
            self.progress(title, done, len(self.benches))
            yield bench
        self.progress(title, len(self.benches), len(self.benches))


def _as_json(weights: dict[str, Any]) -> str:
    """A line for each input."""
    text = json.dumps(weights, indent=1)
    return re.sub(r"\[[^\]]*\]", lambda row: "".join(row[0].split()), text) + "\n"
