"""Finds a project's Python environment by looking, and runs nothing from it."""

import base64
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import platformdirs

SITE = "site-packages"
_MARKERS = ("pyvenv.cfg", "conda-meta")


class Environment(NamedTuple):
    site: Path
    found_by: str


@dataclass(frozen=True)
class Hints:
    """What the editor's process knows, and the daemon's may not."""

    chosen: str = ""  # an environment, or its interpreter
    uv: str = ""
    active: str = ""
    poetry: str = ""
    conda: str = ""

    @classmethod
    def here(cls, chosen: str) -> "Hints":
        cache = platformdirs.user_cache_dir("pypoetry", appauthor=False)
        cache = os.environ.get("POETRY_CACHE_DIR", cache)
        return cls(
            os.path.expanduser(chosen),  # noqa: PTH111 (Path would turn "" into ".")
            os.environ.get("UV_PROJECT_ENVIRONMENT", ""),
            os.environ.get("VIRTUAL_ENV", ""),
            os.environ.get("POETRY_VIRTUALENVS_PATH", f"{cache}/virtualenvs"),
            os.environ.get("CONDA_PREFIX", ""),
        )


def environment_for(folder: Path, root: Path, hints: Hints) -> Environment | None:
    """What belongs to the project comes before what the editor happened to be started in."""
    found = (
        Environment(site, found_by)
        for prefix, found_by in _candidates(folder, root, hints)
        for pattern in (f"lib/py*/{SITE}", f"Lib/{SITE}")
        for site in sorted(prefix.glob(pattern), reverse=True)
    )
    return next(found, None)


def _candidates(folder: Path, root: Path, hints: Hints) -> Iterator[tuple[Path, str]]:
    if hints.chosen:
        chosen = root / hints.chosen
        yield from ((it, "python_environment") for it in (chosen, *chosen.parents[:2]))
    for inner in (it for it in (folder, *folder.parents) if it.is_relative_to(root)):
        if hints.uv and os.access(inner / "pyproject.toml", os.F_OK):
            yield inner / hints.uv, "UV_PROJECT_ENVIRONMENT"
        yield from ((it, "the project") for it in _environments_in(inner))
        if hints.poetry:
            # Poetry names an environment after its project's folder.
            digest = hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(inner)))).digest()
            pattern = f"*-{base64.urlsafe_b64encode(digest).decode()[:8]}-py*"
            yield from ((it, "Poetry") for it in sorted(Path(hints.poetry).glob(pattern))[::-1])
    for prefix, variable in ((hints.active, "VIRTUAL_ENV"), (hints.conda, "CONDA_PREFIX")):
        if prefix:
            yield Path(prefix), variable


def _environments_in(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        children = [entry.name for entry in entries if entry.is_dir()]
        for name in sorted(children, key=lambda name: (name != ".venv", name)):
            if any(os.access(f"{folder}/{name}/{mark}", os.F_OK) for mark in _MARKERS):
                yield folder / name
