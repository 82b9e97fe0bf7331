"""Throwaway folders, so that a benchmark leaves the user's files and indexes alone."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from unittest import mock

from rest_lsp.state import private_folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Not in the system's temporary folder, which is often held in memory."""
    with tempfile.TemporaryDirectory(dir=private_folder("bench")) as folder:
        yield Path(folder)


def scratch_home(folder: Path) -> AbstractContextManager[object]:
    """Indexes and corpora that are opened meanwhile are kept in `folder`."""
    return mock.patch.dict(os.environ, REST_LSP_HOME=str(folder))


def write_tree(root: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8", newline="\n")
