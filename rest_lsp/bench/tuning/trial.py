"""`rest-lsp tune`: the user's commits, retyped under each way to prompt the user's model."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rest_lsp import __version__
from rest_lsp.bench.support.additions import Addition, Versions, read_revision
from rest_lsp.bench.support.report import hardware, write_json
from rest_lsp.bench.support.typist import keys_for
from rest_lsp.bench.tuning.workbench import Workbench, workbench
from rest_lsp.completion.completer import Completer
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.load import load_engine
from rest_lsp.errors import UserError
from rest_lsp.learning.choices import Choices
from rest_lsp.models.layout import FORMATS
from rest_lsp.models.model import Model
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

_COMMITS = 50
_BY_CHANCE = 0.04  # how often any change may be kept where there is no real difference
_SHUFFLES = 4000


class Arm(NamedTuple):
    name: str
    changes: dict[str, Any]  # to the settings in use


def tune(
    path: Path, asked: Settings, minutes: float, report: Path | None, progress: Progress
) -> str:
    if not asked.learn:
        raise UserError("What is tuned is used only while `learn` is on. Turn that setting on.")
    versions, model = recent_commits(path), open_model(asked, progress)
    choices = Choices(model.name)
    settings = replace(choices.applied_to(asked), time_budget_ms=0)
    model = model.with_layout(settings.layout, settings.infill_order)
    arms = arms_for(model, settings, asked)
    with (
        closing(load_engine(model, settings, progress)) as engine,
        workbench(versions, model) as bench,
    ):
        keys, unaided = retype(bench, engine, settings, arms, minutes * 60, progress)
    kept = winners(arms, keys)
    if kept:
        choices.keep({name: value for arm in kept for name, value in arm.changes.items()})
    saved = {
        arm.name: round(100 - 100 * int(it) / unaided, 1)
        for arm, it in zip(arms, keys.sum(0), strict=True)
    }
    figures = {"version": __version__, "hardware": hardware(), "engine": engine.description}
    is_public = not Path(model.name).exists()  # A folder's name is a path.
    figures |= {"model": model.name if is_public else "a local model", "layout": model.layout.name}
    write_json(
        report,
        figures | {"passages": len(keys), "keys saved %": saved, "kept": [it.name for it in kept]},
    )
    lines = [f"Keys saved in {len(keys)} passages of your recent commits:"]
    lines += [f"  {share:5.1f}%  {name}" for name, share in saved.items()]
    verdicts = [f"Kept: {arm.name}. Its gain is beyond the noise." for arm in kept]
    return "\n".join([*lines, *(verdicts or ["No gain is beyond the noise, so nothing changes."])])


def recent_commits(path: Path) -> Versions:
    """It reads from git's store, and never touches the work tree."""
    command = [
        "git",
        "-C",
        str(path),
        "rev-list",
        "--first-parent",
        f"-{_COMMITS + 1}",
        "HEAD",
        "--",
    ]
    try:
        commits = subprocess.run(command, capture_output=True, text=True).stdout.split()
    except OSError:
        raise UserError("git is not installed, so there is no history to tune on.") from None
    if len(commits) < 2:
        raise UserError(f"{path} has no history to tune on. Name a repository with some commits.")
    versions = Versions("", read_revision(commits[-1], path), read_revision(commits[0], path))
    if not versions.additions:
        raise UserError(f"The last commits in {path} add no code. Name another repository.")
    return versions


def arms_for(model: Model, settings: Settings, asked: Settings) -> list[Arm]:
    """The first changes nothing. What the user has set is not tried."""
    arms, markers = [Arm("as it is", {})], set(model.tokenizer.marker_names)
    for form in FORMATS.values():
        is_own = form.name == model.layout.name
        if not (is_own or (asked.layout == "auto" and form.markers() <= markers)):
            continue
        has_a_choice = asked.typed_after_middle and not form.with_files.endswith("{prefix}")
        for after in (True, False) if has_a_choice else (settings.typed_after_middle,):
            where = f", typed text {'after' if after else 'before'} the middle marker"
            if not is_own or after != settings.typed_after_middle:
                changes = {"layout": form.name, "typed_after_middle": after}
                arms.append(Arm(f"the layout {form.name}{where * has_a_choice}", changes))
    if asked.guidance:
        name = f"guidance {'off' if settings.guidance else 'on'}"
        arms.append(Arm(name, {"guidance": not settings.guidance}))
    return arms


def retype(
    bench: Workbench,
    engine: Engine,
    settings: Settings,
    arms: Sequence[Arm],
    seconds: float,
    progress: Progress,
) -> tuple[np.ndarray, int]:
    """The keys that each arm needs for each passage, and all the keys without any help."""

    def keys(addition: Addition, arm: Arm) -> int:
        own = replace(settings, **arm.changes)
        model = bench.model.with_layout(own.layout, own.infill_order)
        # A new completer has no history, in which another arm's answers would be drafts.
        completer = Completer(model, engine, index=bench.index, context=bench.context)
        return sum(1 for _ in bench.typed(completer, addition, own))

    began, rows, unaided = time.monotonic(), [], 0
    for addition in bench.versions.additions:
        rows.append([keys(addition, arm) for arm in arms])
        unaided += keys_for(addition.body)
        progress("Tuning", min(int(spent := time.monotonic() - began), int(seconds)), int(seconds))
        if spent >= seconds:
            break
    return np.array(rows), unaided


def winners(arms: Sequence[Arm], keys: np.ndarray) -> list[Arm]:
    """The best prompt and the better guidance, each only if luck would seldom give such a gain."""
    gains = keys[:, :1] - keys[:, 1:]
    signs = np.random.default_rng(0).choice([-1, 1], (_SHUFFLES, len(gains)))
    by_luck = (signs @ gains >= gains.sum(0)).mean(0)
    kept: dict[bool, Arm] = {}
    for at in np.argsort(gains.sum(0), kind="stable"):
        if by_luck[at] < _BY_CHANCE / len(by_luck):
            kept["guidance" in arms[at + 1].changes] = arms[at + 1]
    return list(kept.values())
