"""What `package.json`, `tsconfig.json` and `pyproject.toml` say. A broken one says nothing."""

import json
import os
import re
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from rest_lsp.context.packages import Stamp, stamp_of, strings
from rest_lsp.indexing.reading import read_regular_file
from rest_lsp.text import decode_source

Fields = dict[str, Any]

_LONGEST = 100_000  # bytes
_MOST_CONFIGS = 8  # that extend or refer to each other
_NPM_LISTS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_REQUIREMENT = re.compile(r"\s*([A-Za-z][\w.-]*)")


class CompilerOptions(NamedTuple):
    paths: dict[str, list[Path]]  # by pattern; `baseUrl` is among them, as "*"
    needs_endings: bool


def manifest(file: Path) -> Fields:
    return _parsed(file, stamp) if (stamp := stamp_of(file)) else {}


def table(fields: Fields, *keys: str) -> Fields:
    for key in keys:
        fields = inner if isinstance(inner := fields.get(key), dict) else {}
    return fields


def npm_dependencies(folder: Path) -> list[str]:
    return [name for key in _NPM_LISTS for name in table(manifest(folder / "package.json"), key)]


def python_dependencies(folder: Path) -> list[str]:
    """As most are imported: in lower case, with underscores."""
    fields = manifest(folder / "pyproject.toml")
    project = table(fields, "project")
    lists = [project.get("dependencies"), project.get("optional-dependencies")]
    lines = [*strings(lists), *strings(fields.get("dependency-groups"))]
    lines += [*table(fields, "tool", "poetry", "dependencies")]
    lines += _text(folder / "requirements.txt").split("\n")
    return [it[1].lower().replace("-", "_") for it in map(_REQUIREMENT.match, lines) if it]


def compiler_options(folder: Path) -> CompilerOptions | None:
    """With those of the files that it extends, or else refers to. None if the folder has none."""
    files = [it for name in ("tsconfig.json", "jsconfig.json") if stamp_of(it := folder / name)][:1]
    options: dict[str, tuple[Any, Path]] = {}
    for file in files:
        fields = manifest(file)
        for key, value in table(fields, "compilerOptions").items():
            options.setdefault(key, (value, file.parent))
        for name in [
            *reversed([*strings(fields.get("extends"))]),
            *strings(fields.get("references")),
        ]:
            folders = (
                [file.parent]
                if name.startswith(".")
                else [it / "node_modules" for it in file.parents]
            )
            found = (
                Path(os.path.normpath(it / name) + end) for it in folders for end in ("", ".json")
            )
            files += [it for it in found if stamp_of(it)][: len(files) < _MOST_CONFIGS]
    patterns, base = options.get("paths", ({}, folder))
    paths = {}
    if "baseUrl" in options:
        base = options["baseUrl"][1] / str(options["baseUrl"][0])
        paths["*"] = [base / "*"]
    for pattern, targets in patterns.items() if isinstance(patterns, dict) else ():
        paths[pattern] = [base / target for target in strings(targets)]
    kinds = (str(options.get(key, [""])[0]).lower() for key in ("module", "moduleResolution"))
    is_node = any(re.fullmatch(r"node(?:next|1[6-9]|[2-9]\d)", kind) for kind in kinds)
    return CompilerOptions(paths, is_node) if files else None


@lru_cache(maxsize=512)
def _parsed(file: Path, stamp: Stamp) -> Fields:
    import json5

    loads = {"package.json": json.loads, "pyproject.toml": tomllib.loads}.get(
        file.name, json5.loads
    )
    try:
        fields = loads(_text(file))
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _text(file: Path) -> str:
    try:
        return decode_source(read_regular_file(file, _LONGEST, follow_link=True)) or ""
    except OSError:
        return ""
