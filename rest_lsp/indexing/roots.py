"""What counts as a workspace, and where its index lives."""

# Unlike pathlib, os.path answers False for a folder that we may not enter.
# ruff: noqa: PTH110, PTH112

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from rest_lsp.errors import UserError
from rest_lsp.state import home, write_atomically

_REPOSITORY_MARKERS = (".git", ".hg", ".jj", ".svn")
_PROJECT_MARKERS = ("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "go.mod", "pom.xml")
_INDEXES, _RECORD, _RECORD_VERSION = "workspaces", "project.json", 1


class OrphanedIndex(NamedTuple):
    root: Path
    folder: Path


def find_root(path: Path) -> Path | None:
    """The project that a file or folder belongs to, or None for a lone file.

    That is the nearest repository or folder indexed before, else the nearest with a build file.
    """
    path = Path(os.path.realpath(path))
    folders = [folder for folder in (path, *path.parents) if not is_too_broad(folder)]
    for folder in folders:
        if _has_any(folder, _REPOSITORY_MARKERS) or os.path.isdir(home() / index_folder(folder)):
            return folder
    return next((folder for folder in folders if _has_any(folder, _PROJECT_MARKERS)), None)


def is_too_broad(root: Path) -> bool:
    """A home folder, one above it or a whole drive is opened by mistake, not as a project."""
    root = Path(os.path.realpath(root))
    return root == root.parent or Path.home().resolve().is_relative_to(root)


def require_workspace(root: Path) -> Path:
    if not os.path.isdir(root):
        raise UserError(f"{root} is not a folder. Name a project's folder.")
    if is_too_broad(root):
        raise UserError(f"{root} is a home folder or above, so it is not indexed. Open a project.")
    return Path(root).resolve()


def index_folder(root: Path) -> Path:
    """Relative to the state folder. It holds one store for each tokenizer."""
    return Path(_INDEXES, hashlib.sha256(os.fsencode(root)).hexdigest()[:24])


def record_root(root: Path) -> None:
    """Says whose index a folder is, which its name does not."""
    record = home() / index_folder(root) / _RECORD
    if _recorded_root(record) != root:
        fields = {"version": _RECORD_VERSION, "root": str(root)}
        write_atomically(record, json.dumps(fields).encode())


def orphaned_indexes() -> list[OrphanedIndex]:
    """The indexes whose project is gone. One with no record of its project is never among them."""
    records = sorted((home() / _INDEXES).glob(f"*/{_RECORD}"))
    roots = {record.parent: _recorded_root(record) for record in records}
    return [
        OrphanedIndex(root, folder) for folder, root in roots.items() if root and _is_gone(root)
    ]


def _recorded_root(record: Path) -> Path | None:
    try:
        fields = json.loads(record.read_bytes())
        root = Path(fields["root"]) if fields["version"] == _RECORD_VERSION else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return root if root and index_folder(root).name == record.parent.name else None


def _is_gone(root: Path) -> bool:
    try:
        return not root.is_dir()
    except OSError:  # We may not look, so it may well be there.
        return False


def _has_any(folder: Path, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(folder / name) for name in names)
