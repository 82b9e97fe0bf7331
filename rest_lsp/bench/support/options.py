"""What makes a function a benchmark, and shared arguments, checked before a long run begins."""

import functools
import inspect
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rest_lsp.bench.support.report import Report, print_table, write_json
from rest_lsp.bench.support.shapes import SHAPES
from rest_lsp.cli.options import Command, with_settings
from rest_lsp.cli.terminal import progress_bars
from rest_lsp.errors import UserError, missing_extra


def _folder(path: Path) -> Path:
    if not path.is_dir():
        raise UserError(f"{path} is not a folder. Name a project's folder.")
    return path


def _folders(paths: list[Path] | None) -> list[Path] | None:
    return paths and list(map(_folder, paths))


def _humaneval(path: Path | None) -> Path | None:
    if path and not path.is_file():
        raise UserError(f"{path} is not a file. Name HumanEval.jsonl.gz, from openai/human-eval.")
    return path


def _writable(path: Path | None) -> Path | None:
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise UserError(f"Cannot write {path}. Name a file in a folder that exists.")
    return path


def _drawable(path: Path | None) -> Path | None:
    if path and not find_spec("matplotlib"):
        raise missing_extra("Drawing", "bench")
    return path


_HUMANEVAL = "HumanEval.jsonl.gz, from openai/human-eval."

Repository = Annotated[Path, Argument(callback=_folder, help="A project's folder.")]
Repositories = Annotated[list[Path], Argument(callback=_folders, help="Projects' folders.")]
PythonRepositories = Annotated[
    list[Path] | None, Argument(callback=_folders, help="Python projects to cut holes in.")
]
VersionPairs = Annotated[
    list[str],
    Argument(metavar="OLD NEW...", help="Two versions of each project: folders or git revisions."),
]
HumanEval = Annotated[Path, Argument(callback=_humaneval, help=_HUMANEVAL)]
HumanEvalFlag = Annotated[Path | None, Option(callback=_humaneval, help=_HUMANEVAL)]
Count = Annotated[int, Option(min=1, metavar="N", help="The most prompts in a table.")]
_SHAPES = f"Random weights in the shape of {', '.join(SHAPES)}."
ShapeName = Annotated[str, Option(help=_SHAPES)]
ShapeFlag = Annotated[str | None, Option(help=_SHAPES)]
TokenizerName = Annotated[
    str | None, Option(help="The hub id or folder of a tokenizer, in place of the shape's own.")
]
JsonFile = Annotated[
    Path | None, Option("--json", callback=_writable, help="Also write the results here.")
]
PlotFile = Annotated[
    Path | None,
    Option(callback=lambda path: _drawable(_writable(path)), help="Draw the first table as a PNG."),
]
PlotFolder = Annotated[Path | None, Option(callback=_drawable, help="Draw PNGs in this folder.")]


def benchmark(*settings: str) -> Callable[[Callable[..., Report]], Command]:
    """Adds --json and a flag for each setting, passes `settings` and `progress`, and reports."""

    def decorate(measure: Callable[..., Report]) -> Command:
        @functools.wraps(measure)
        def run(json_file: Path | None, **arguments: Any) -> None:
            with progress_bars() as progress:
                tables, data = measure(progress=progress, **arguments)
            for title, rows in tables.items():
                if rows:
                    print_table(title, rows)
            write_json(json_file, data)

        own = [p for p in inspect.signature(measure).parameters.values() if p.name != "progress"]
        flag = inspect.Parameter("json_file", own[-1].kind, default=None, annotation=JsonFile)
        run.__signature__ = inspect.Signature([*own, flag])  # type: ignore[attr-defined]
        return with_settings(*settings)(run) if any(p.name == "settings" for p in own) else run

    return decorate
