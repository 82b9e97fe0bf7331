"""Finds a build's inputs on this machine: folders, data files and installed packages."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from rest_lsp.corpus.recipe import MAX_DOCUMENT, Recipe
from rest_lsp.corpus.rows import NoTextColumn, Row, Skipped, is_data_file, read_rows, text_size
from rest_lsp.errors import UserError
from rest_lsp.indexing.ignore import Patterns, is_ignored
from rest_lsp.indexing.reading import read_regular_file
from rest_lsp.indexing.selection import EXCLUDED, FileSelector, is_private
from rest_lsp.languages import language_of
from rest_lsp.text import decode_source

_PACKAGE_FOLDERS = ("lib/python*/site-packages", "Lib/site-packages")
# Packages also hold data and documentation, which nobody will be completing.
_NOT_CODE = {"", "html", "ini", "json", "markdown", "plaintext", "restructuredtext", "xml", "yaml"}

Excluded = Callable[[str], bool]


class Input(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def text_size(self) -> int:
        """A guess at the bytes of text in it."""

    @property
    def stamp(self) -> str:
        """Changes when the contents may have."""

    def rows(self, recipe: Recipe, start: int) -> Iterator[Row]: ...


class CorpusSource(NamedTuple):
    name: str  # What to call the corpus, unless the user says.
    origins: list[str]
    inputs: Sequence[Input]
    revision: str | None = None


class LocalFile(NamedTuple):
    path: str
    size: int
    modified: int
    is_data: bool
    named: bool = False  # By the user, rather than found in a folder.

    @property
    def text_size(self) -> int:
        return text_size(self.path, self.size) if self.is_data else self.size

    @property
    def stamp(self) -> str:
        return repr(self)

    def rows(self, recipe: Recipe, start: int) -> Iterator[Row]:
        try:
            if self.is_data:
                with Path(self.path).open("rb") as file:
                    yield from read_rows(file, self.path, self.size, recipe, start)
            elif start == 0:
                data = read_regular_file(self.path, MAX_DOCUMENT + 1, follow_link=self.named)
                text = decode_source(data) if len(data) <= MAX_DOCUMENT else Skipped("too large")
                yield Row(Skipped("binary") if text is None else text, language_of(self.path))
        except (NoTextColumn, OSError) as error:
            if self.named:
                raise
            if start == 0:
                yield Row(Skipped("unreadable" if isinstance(error, OSError) else "no text column"))


def local_source(paths: Sequence[Path], recipe: Recipe, exclude: Sequence[str]) -> CorpusSource:
    paths, excluded = [_existing(path) for path in paths], exclusions(exclude)
    files: list[LocalFile] = []
    for path in paths:
        if path.is_dir():
            files += _files_below(path, recipe, excluded)
        elif is_private(path):
            raise UserError(f"{path} is a secret or excluded file. Leave it out.")
        elif not excluded(path.name):
            files.append(_file(path, is_data_file(path.name), named=True))
    if recipe.licenses and not any(file.is_data for file in files):
        raise UserError("Plain files declare no licence. Build without --license.")
    name = paths[0].name if paths[0].is_dir() else paths[0].name.partition(".")[0]
    return CorpusSource(name, list(map(str, paths)), files)


def environment_source(
    projects: Sequence[Path], recipe: Recipe, exclude: Sequence[str]
) -> CorpusSource:
    """Each path is a project, or an environment itself. Nothing in it is run."""
    if recipe.licenses:
        raise UserError("Installed files declare no licence. Build without --license.")
    projects, excluded = [_existing(path) for path in projects], exclusions(exclude)
    folders: list[Path] = []
    for project in projects:
        if not (found := package_folders(project)):
            raise UserError(
                f"{project} has no .venv, venv, env or node_modules. Name the environment's folder."
            )
        folders += found
    files = [
        file
        for folder in folders
        for file in _files_below(folder, recipe, excluded)
        if not file.is_data and (recipe.languages or language_of(file.path) not in _NOT_CODE)
    ]
    owner = projects[0].parent if projects[0].name in (".venv", "venv") else projects[0]
    return CorpusSource(f"{owner.name}-packages", list(map(str, folders)), files)


def exclusions(patterns: Sequence[str]) -> Excluded:
    """Whether a relative path, or a folder above it, is matched by these lines of .gitignore."""
    rules = ((0, Patterns("\n".join(patterns))),)

    def excluded(path: str) -> bool:
        steps = re.finditer(r"[^/]+/?", path)
        return any(is_ignored(rules, path[: step.start()], step[0]) for step in steps)

    return excluded


def package_folders(project: Path) -> list[Path]:
    def python(*environments: Path) -> list[Path]:
        found = (p for e in environments for pattern in _PACKAGE_FOLDERS for p in e.glob(pattern))
        return sorted({path.resolve() for path in found})

    folders = python(project) or python(*(project / name for name in (".venv", "venv", "env")))
    folders += [path for path in [project / "node_modules"] if path.is_dir()]
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if not folders and active and project == Path.cwd().resolve():
        folders = python(Path(active))
    return folders


def _files_below(folder: Path, recipe: Recipe, excluded: Excluded) -> list[LocalFile]:
    if not os.access(folder, os.R_OK | os.X_OK):
        raise UserError(f"Cannot read {folder}. Check its permissions.")
    selection = FileSelector(folder).walk()
    # A workspace has no use for large or binary files, but a dataset is made of them.
    barred = (EXCLUDED, "ignored by git", "symbolic link", "not a regular file", "secret")
    data = [p for p, why in selection.skipped.items() if _holds_rows(p) and why not in barred]
    files, rows = [], []
    for relative in sorted([*selection.files, *data]):
        if excluded(relative):
            continue
        if _holds_rows(relative):
            rows.append(_file(folder / relative, True))
        elif not recipe.languages or language_of(relative) in recipe.languages:
            status = selection.files[relative]
            file = LocalFile(str(folder / relative), status.st_size, status.st_mtime_ns, False)
            files.append((hashlib.sha256(os.fsencode(relative)).digest(), file))
    # Shuffled, so that --size takes a fair sample and not the start of the alphabet.
    return [file for _, file in sorted(files)] + rows


def _holds_rows(name: str) -> bool:
    return is_data_file(name) and not name.lower().endswith(".json")


def _file(path: Path, is_data: bool, *, named: bool = False) -> LocalFile:
    status = path.stat()
    return LocalFile(str(path), status.st_size, status.st_mtime_ns, is_data, named)


def _existing(path: Path) -> Path:
    if not (path.is_dir() or path.is_file()):
        raise UserError(f"{path} is not a folder or a file. Check the path.")
    # A linked file keeps its own name, which tells its format; the hub's cache links to hashes.
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name
