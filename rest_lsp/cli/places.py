"""Asking for the suggestion at FILE:LINE[:COL], as an editor would."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rest_lsp.cli.terminal import progress_bars
from rest_lsp.completion import Result
from rest_lsp.errors import UserError
from rest_lsp.settings import ENGINE_SETTINGS, Settings

if TYPE_CHECKING:
    from rest_lsp.daemon.client import Client

_PROMPT = ("layout", "infill_order", "context_tokens", "prefix_tokens", "suffix_tokens")
_OUTPUT = ("draft", "tree_size", "max_tokens", "time_budget_ms", "guidance", "min_confidence")
SETTINGS = (*ENGINE_SETTINGS, *_PROMPT, *_OUTPUT, "daemon")

Place = Annotated[
    str,
    typer.Argument(metavar="FILE:LINE[:COL]", help="Counted from 1; the line's end by default."),
]


@contextmanager
def completed_at(place: str, settings: Settings) -> Iterator[tuple[Result, "Client"]]:
    """Gives the answer, and the client that got it."""
    from rest_lsp.context.buffer import Buffer
    from rest_lsp.daemon.client import connected
    from rest_lsp.daemon.messages import Complete, Location, Sync
    from rest_lsp.indexing.roots import find_root
    from rest_lsp.indexing.selection import is_private
    from rest_lsp.indexing.skips import holds_secret
    from rest_lsp.languages import language_of

    path, line, column = _parse(place)
    text = _read(path)
    offset = _offset(text, line, column, path)
    if is_private(path) or holds_secret(text):
        raise UserError(f"{path} is secret or excluded, so it gets no suggestions.")
    path = path.absolute()
    # A name of its own keeps this answer apart from an editor's cached ones.
    uri = f"{path.as_uri()}#{os.getpid()}"
    sync = Sync((uri,), (Buffer(uri, path, language_of(path), text),))
    with progress_bars() as bars, connected(settings, bars, find_root(path), sync) as client:
        yield client.ask(Complete(Location(uri, offset))), client


def _parse(place: str) -> tuple[Path, int, int | None]:
    match = re.fullmatch(r"(.+?):([0-9]{1,18})(?::([0-9]{1,18}))?", place, re.DOTALL)
    if not match:
        raise UserError(f"{place} names no line. Write FILE:LINE or FILE:LINE:COL.")
    return Path(match[1]), int(match[2]), int(match[3]) if match[3] else None


def _read(path: Path) -> str:
    from rest_lsp.daemon.messages import MAX_DOCUMENT_CHARACTERS
    from rest_lsp.indexing.reading import read_source

    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path.")
    fits = path.stat().st_size <= 4 * MAX_DOCUMENT_CHARACTERS
    if not fits or len(text := read_source(path)) > MAX_DOCUMENT_CHARACTERS:
        raise UserError(f"{path} is over the limit of {MAX_DOCUMENT_CHARACTERS:,} characters.")
    return text


def _offset(text: str, line: int, column: int | None, path: Path) -> int:
    lines = text.split("\n")
    if not 1 <= line <= len(lines):
        raise UserError(f"{path} has no line {line}. Use 1 to {len(lines)}.")
    end = len(lines[line - 1]) + 1
    if column is not None and not 1 <= column <= end:
        raise UserError(f"Line {line} of {path} has no column {column}. Use 1 to {end}.")
    return sum(len(above) + 1 for above in lines[: line - 1]) + (column or end) - 1
