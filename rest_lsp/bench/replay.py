"""Types what a newer version of a project added, through a `serve` that knows only the older."""

import re
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from rest_lsp.bench.support.additions import Addition, FirstUse, Versions, words
from rest_lsp.bench.support.editor import Editor
from rest_lsp.bench.support.options import VersionPairs, benchmark
from rest_lsp.bench.support.report import Report, Row, hardware
from rest_lsp.bench.support.scratch import scratch_folder, write_tree
from rest_lsp.bench.support.service import own_service
from rest_lsp.bench.support.typist import Key, Typist, is_right, keys_for
from rest_lsp.languages import language_of
from rest_lsp.models.resolve import open_model
from rest_lsp.progress import Progress
from rest_lsp.settings import ENGINE_SETTINGS, Settings

_PAUSE = 4  # key intervals spent reading, after Enter or an accept
_LEAD_IN = 16  # the most keys before a name
_LETTERS = 3


@benchmark(*ENGINE_SETTINGS, "context_tokens", "guidance", "min_confidence")
def replay(
    versions: VersionPairs,
    settings: Settings,
    progress: Progress,
    additions: Annotated[int, Option(min=0, help="Additions to type in each project.")] = 8,
    names: Annotated[int, Option(min=0, help="Names from other files to type in each.")] = 10,
    skip: Annotated[int, Option(min=0, help="Leave out this many of both first.")] = 0,
    interval_ms: Annotated[int, Option(min=1, max=10_000, help="Between keys.")] = 100,
    cold: Annotated[
        bool, Option("--cold", help="Start typing at once, before the prompt has been read.")
    ] = False,
) -> Report:
    """What a person sees while typing the code that a later version of a project added."""
    projects = Versions.read(versions)
    settings = replace(settings, model=open_model(settings, progress).name)
    runs: list[Run] = []
    with scratch_folder() as scratch, ExitStack() as stack:
        roots = [scratch / str(number) / "project" for number in range(len(projects))]
        for root, project in zip(roots, projects, strict=True):
            root.mkdir(parents=True)
            write_tree(root, project.old)
        editor = stack.enter_context(own_service(roots, settings))
        work = [
            (root, project, task)
            for root, project in zip(roots, projects, strict=True)
            for task in _tasks(project, slice(skip, skip + additions), slice(skip, skip + names))
        ]
        for done, (root, project, task) in enumerate(work):
            progress("Typing", done, len(work))
            runs.append(run := Run(project.name))
            Desk(editor, root, project, run, interval_ms / 1000, cold).do(task)
        progress("Typing", len(work), len(work))
    rows = summarise(runs)
    setup = {"model": settings.model, "hardware": hardware(), "interval_ms": interval_ms}
    title = f"New code at {interval_ms} ms a key: {settings.model} on {hardware()}"
    return {title: rows}, setup | {"rows": rows, "runs": [asdict(run) for run in runs]}


@dataclass
class Shown:
    line: str  # up to the cursor
    text: str
    invents: bool
    right: bool  # all of it
    first_line_right: bool


@dataclass
class Run:
    """One addition or name."""

    project: str
    waits_ms: list[float | None] = field(default_factory=list)  # None if the next key came first
    shown: list[Shown] = field(default_factory=list)
    keys: int = 0
    keys_unaided: int = 0
    name: str = ""
    offered: list[str] = field(default_factory=list)  # the word at the dot, and after the letters


class Desk:
    """A person at an editor, whose keys do not wait for answers."""

    def __init__(
        self, editor: Editor, root: Path, project: Versions, run: Run, interval: float, cold: bool
    ) -> None:
        self._editor, self._root, self._project, self._run = editor, root, project, run
        self._interval, self._cold = interval, cold
        self._uri, self._cursor = "", 0

    def do(self, task: Addition | FirstUse) -> None:
        if isinstance(task, Addition):
            self._type_addition(task)
        else:
            self._type_name(task)
        self._editor.close_document(self._uri)
        self._editor.wait_until_ready()

    def _type_addition(self, addition: Addition) -> None:
        wanted = addition.body + addition.beyond
        typist, seen = Typist(wanted, seed=len(wanted)), set()
        view = self._open(addition.path, addition.before, addition.after)
        while typist.done < len(addition.body):
            before = self._editor.texts[self._uri][: self._cursor]
            # A suggestion that changes the indentation is wrong, since Enter gave the right one.
            text = view.removeprefix(before) if view.startswith(before) else ""
            if view != before and view not in seen:
                seen.add(view)
                rights = (is_right(it, typist.rest) for it in (text, _first_line(text)))
                line, invents = before.rpartition("\n")[2], self._invents(before, view)
                self._run.shown.append(Shown(line, view[len(before) :], invents, *rights))
            view = self._press(typist.press(text))
        self._run.keys, self._run.keys_unaided = typist.keys, keys_for(addition.body)

    def _type_name(self, use: FirstUse) -> None:
        """Accepts nothing, so that every run asks at the same places."""
        line, self._run.name = use.line, use.name
        self._open(line.path, line.before + line.body[:-_LEAD_IN], line.after)
        views = [self._press(Key(0, key)) for key in line.body[-_LEAD_IN:] + use.name[:_LETTERS]]
        start = len(line.before + line.body)
        self._run.offered = [re.split(r"\W", views[at][start:])[0] for at in (-_LETTERS - 1, -1)]

    def _invents(self, before: str, view: str) -> bool:
        """Whether the suggestion writes a word that neither version has anywhere."""
        line = before.rfind("\n") + 1
        written = set(words(view[line:])) - set(words(before[line:]))
        return bool(written - self._project.old_words - self._project.new_words)

    def _open(self, path: str, before: str, after: str) -> str:
        self._uri = self._editor.open(self._root / path, before + after, language_of(path))
        self._cursor = len(before)
        self._editor.jump(self._uri, self._cursor)
        if not self._cold:
            self._editor.wait_until_ready()
        return self._look(time.monotonic(), _PAUSE)

    def _press(self, key: Key) -> str:
        began = time.monotonic()
        start = self._cursor - key.erased
        self._cursor = self._editor.replace(self._uri, start, self._cursor, key.text)
        return self._look(began, _PAUSE if len(key.text) > 1 else 1)

    def _look(self, began: float, intervals: int) -> str:
        """The text up to the end of the suggestion that is on show when the next key falls."""
        editor, deadline = self._editor, began + intervals * self._interval
        number, view = editor.ask(self._uri, self._cursor), editor.texts[self._uri][: self._cursor]
        if not editor.answered_by(number, deadline):
            editor.notify("$/cancelRequest", {"id": number})
            self._run.waits_ms.append(None)
            return view
        self._run.waits_ms.append((time.monotonic() - began) * 1000)
        for item in editor.result(number)["items"][:1]:
            view = view[: editor.offset(self._uri, item["range"]["start"])] + item["insertText"]
        time.sleep(max(0, deadline - time.monotonic()))
        return view


def _first_line(text: str) -> str:
    """With the line break that may lead to it."""
    return next(re.finditer(r"\s*.*", text))[0]


def _tasks(project: Versions, additions: slice, names: slice) -> list[Addition | FirstUse]:
    dotted = [use for use in project.first_uses if use.line.body.endswith((".", "->", "::"))]
    return [*project.additions[additions], *dotted[names]]


def summarise(runs: list[Run]) -> list[Row]:
    """A row for each project, and for all projects together."""
    projects = list(dict.fromkeys(run.project for run in runs))
    groups = [(name, [run for run in runs if run.project == name]) for name in projects]
    groups += [("all", runs)] * (len(groups) > 1)
    return [{"project": name} | _scores(group) for name, group in groups]


def _scores(runs: list[Run]) -> Row:
    def percent(hits: list[bool]) -> float | None:
        return 100 * sum(hits) / len(hits) if hits else None

    shown, named = [it for run in runs for it in run.shown], [run for run in runs if run.name]
    waits, unaided = [it for run in runs for it in run.waits_ms], sum(r.keys_unaided for r in runs)
    times = [np.inf if wait is None else wait for wait in waits]
    p50, p90 = np.percentile(times, (50, 90), method="higher").tolist()
    return {
        "shown": len(shown),
        "right %": percent([it.right for it in shown]),
        "first line right %": percent([it.first_line_right for it in shown]),
        "keys saved %": 100 - 100 * sum(run.keys for run in runs) / unaided if unaided else None,
        "invented": sum(it.invents for it in shown),
        "names": len(named),
        "at the dot %": percent([run.offered[0] == run.name for run in named]),
        "after 3 letters %": percent([run.offered[1] == run.name for run in named]),
        "p50 ms": p50 if p50 < np.inf else None,
        "p90 ms": p90 if p90 < np.inf else None,
        "late %": percent([wait is None for wait in waits]),
    }
