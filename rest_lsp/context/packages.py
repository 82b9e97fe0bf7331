"""Finds the file of an installed Python or npm module. It only looks, and runs nothing."""

import json
import os
import re
import stat
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from rest_lsp.context.environments import SITE, Hints, environment_for
from rest_lsp.indexing.credentials import mask
from rest_lsp.indexing.reading import read_regular_file
from rest_lsp.indexing.selection import IGNORE_FILE, is_private
from rest_lsp.indexing.skips import holds_secret
from rest_lsp.text import decode_source

MOST_FILE_BYTES = 2 << 20

_NODE = "node_modules"
# Much of the standard library is written in C, so it is read from typeshed's stubs.
STANDARD = Path(str(distribution("typeshed_client").locate_file("typeshed_client/typeshed")))
_DECLARATIONS = (".d.ts", ".d.mts", ".d.cts")
SCRIPT_SUFFIX = re.compile(r"(?:\.d)?\.[mc]?[jt]s$")
_PACKAGE = re.compile(r"((?:@[\w.-]++/)?\w[\w.-]*+)(?:/(.*))?")

Stamp = tuple[int, int] | None  # size and time; None for what is missing


def is_library(path: str) -> bool:
    """The index enters no folder of these names, so no path of the project starts with one."""
    return path.startswith((f"{SITE}/", f"{_NODE}/"))


def library_path(file: Path) -> str:
    """A file's short name, in the catalog and in a prompt."""
    if file.is_relative_to(STANDARD):
        return f"{SITE}/{file.relative_to(STANDARD).as_posix()}"
    start = max(n for n, part in enumerate(file.parts) if part in (SITE, _NODE))
    return "/".join(file.parts[start:])


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) else None


class Packages:
    """The packages that one file can import. Remembers what it looked at, to notice an install."""

    def __init__(self, root: Path | None, file: Path | None, family: str, hints: Hints) -> None:
        """Without a root, the file's folder is the project. Without a file there are none."""
        self._root, self._file, self.family, self._hints = root, file, family, hints
        self._site = self._site_packages()
        self._seen: dict[Path, Stamp] = {}

    def have_changed(self) -> bool:
        moved = self._site != self._site_packages()
        return moved or any(stamp_of(path) != stamp for path, stamp in self._seen.items())

    def locate(self, module: str, importer: Path | None) -> Path | None:
        """The file that declares a module. `importer` is a library's file, or None for ours."""
        if not self._file or not module or (module.startswith(".") and importer is None):
            return None
        find = self._python_files if self.family == "python" else self._declaration_files
        for file in find(module, importer or self._file):
            if self.stamp(file):
                # pnpm links a package to where its own dependencies are. A link out of
                # node_modules leads to one of the project's packages, whose sources are indexed.
                real = Path(os.path.realpath(file))
                file = file if self.family == "python" else real
                installed = file.is_relative_to(STANDARD) or {SITE, _NODE} & {*file.parts}
                is_code = real.name.endswith((".py", ".pyi", *_DECLARATIONS))
                return file if installed and is_code else None
        return None

    def stamp(self, file: Path) -> Stamp:
        if file not in self._seen:
            self._seen[file] = stamp_of(file)
        return self._seen[file]

    def may_read(self, file: Path) -> bool:
        for folder in file.parents:
            self.stamp(folder / IGNORE_FILE)
        size, _ = self.stamp(file) or (0, 0)
        return size <= MOST_FILE_BYTES and not is_private(file)

    def _site_packages(self) -> Path | None:
        if not self._file or self.family != "python":
            return None
        found = environment_for(self._file.parent, self._root or self._file.parent, self._hints)
        return found and found.site

    def _python_files(self, module: str, importer: Path) -> Iterator[Path]:
        """Stubs before sources, as type checkers take them."""
        parts, site = [part for part in module.split(".") if part], self._site
        if dots := len(module) - len(module.lstrip(".")):
            site = STANDARD if importer.is_relative_to(STANDARD) else site
            parts = [*importer.relative_to(site or "/").parts[:-dots], *parts]
        elif parts and (parts[0] in sys.stdlib_module_names or importer.is_relative_to(STANDARD)):
            site = STANDARD
        if site and parts:
            package = parts[0].removesuffix("-stubs")
            for top in (f"{package}-stubs", package):
                path = site.joinpath(top, *parts[1:])
                for ending in ("/__init__.pyi", "/__init__.py", ".pyi", ".py"):
                    yield Path(f"{path}{ending}")

    def _declaration_files(self, module: str, importer: Path) -> Iterator[Path]:
        if module.startswith("."):
            yield from _declarations_of(importer.parent / module)
        elif found := _PACKAGE.fullmatch(module.removeprefix("node:")):
            name, inner = found[1], found[2] or ""
            typed = f"@types/{name.removeprefix('@').replace('/', '__')}"
            for folder in importer.parents:
                for package in () if module.startswith("node:") else (name, typed):
                    yield from self._entry_files(folder / _NODE / package, inner)
                yield folder / _NODE / "@types/node" / f"{found[0]}.d.ts"

    def _entry_files(self, package: Path, inner: str) -> Iterator[Path]:
        if not (
            self.stamp(manifest := package / "package.json") or self.stamp(package / "index.d.ts")
        ):
            return
        try:
            fields = dict(json.loads(read_text(manifest)))
            exports = fields.get("exports")
            if isinstance(exports, dict):
                exports = exports.get(f"./{inner}" if inner else ".", None if inner else exports)
            mains = [] if inner else [fields.get(key) for key in ("types", "typings", "main")]
            targets = list(strings([exports, mains]))
        except (ValueError, TypeError, RecursionError):
            targets = []
        targets.sort(key=lambda target: not target.endswith(_DECLARATIONS))
        for target in [*targets[:8], inner or "index"]:
            yield from _declarations_of(package / target)


def read_text(file: Path) -> str:
    """Masked. Empty for a file that is unreadable, binary or holds a private key."""
    try:
        text = decode_source(read_regular_file(file, MOST_FILE_BYTES, follow_link=True)) or ""
    except OSError:
        return ""
    return "" if holds_secret(text) else mask(text)


def _declarations_of(script: Path) -> Iterator[Path]:
    stem = SCRIPT_SUFFIX.sub("", str(script))
    for ending in (*_DECLARATIONS, "/index.d.ts"):
        yield Path(stem + ending)


def strings(value: object) -> Iterator[str]:
    """The paths in an `exports` entry, under whatever conditions."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)
