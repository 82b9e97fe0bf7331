"""Ignore files, as git reads them. Git itself is never run, and need not be installed.

A pattern is tested against one entry and never against the folders above it: callers walk down
from the root, and do not enter a folder that is ignored.

pathspec would do this job, but it differs from git: docs/indexing.md lists the cases.
"""

import functools
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from rest_lsp.indexing.reading import read_regular_file
from rest_lsp.text import decode_source

IGNORE_FILE = ".rest-lsp-ignore"
_MAX_BYTES = 1 << 20
# Git too ignores case where the usual file system does.
_FLAGS = re.DOTALL | (re.IGNORECASE if sys.platform in ("win32", "darwin") else 0)
_PIECE = re.compile(r"\\.|\*+|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]\\])*+\]|.", re.DOTALL)
_SET_ITEM = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_CLASSES = {"alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "blank": r" \t", "digit": "0-9"}
_CLASSES |= {"lower": "a-z", "space": r"\s", "upper": "A-Z", "xdigit": "0-9a-fA-F"}
_EXCLUDES_FILE = re.compile(r'(?im)^[ \t]*excludesfile[ \t]*=[ \t]*(?:"(.*)"|([^#;\n]*))')


class Patterns:
    """One ignore file, as two regular expressions: for names, and for whole paths."""

    def __init__(self, text: str) -> None:
        self._negated: list[bool] = []
        names: list[str] = []
        paths: list[str] = []
        for raw in text.split("\n"):
            line = raw.rstrip(" ")
            line += " " if line.endswith("\\") and line != raw else ""
            pattern = line.removeprefix("!")
            if line.startswith("#") or not pattern.strip("/"):
                continue
            ending = "/" if pattern.endswith("/") else "/?"  # Folders are tested with a slash.
            pattern = pattern.removesuffix("/")
            group = f"{_translate(pattern.removeprefix('/'))}{ending}\\Z(?P<_{len(self._negated)}>)"
            (paths if "/" in pattern else names).append(group)
            self._negated.append(line.startswith("!"))
        # The last matching line decides, so it is tried first.
        self._names, self._paths = (
            re.compile("|".join(reversed(groups)) or "(?!)", _FLAGS) for groups in (names, paths)
        )

    def verdict(self, path: str, name: str) -> bool | None:
        """True if ignored, False if taken back by a `!` line, None if no line matches."""
        matches = self._names.match(name), self._paths.match(path)
        lines = [int(match.lastgroup[1:]) for match in matches if match and match.lastgroup]
        return not self._negated[max(lines)] if lines else None


# Ignore files in force, nearest first, each with the length of its folder's path.
Rules = tuple[tuple[int, Patterns], ...]


def extended(rules: Rules, folder: str, file: str | Path) -> Rules:
    """Adds an ignore file, if there is one, that applies below `folder` (ending in a slash)."""
    data, is_ours = _read_bytes(file), os.fspath(file).endswith(IGNORE_FILE)
    return ((len(folder), _compiled(data, is_ours)), *rules) if data else rules


def is_ignored(rules: Rules, folder: str, name: str) -> bool:
    """`name` ends in a slash if it is a folder."""
    for base, patterns in rules:
        if (verdict := patterns.verdict(folder[base:] + name, name)) is not None:
            return verdict
    return False


def git_exclude_files(top: Path) -> list[Path]:
    """The user's global ignore file, then the repository's own `info/exclude`."""
    git = top / ".git"
    if link := _read(git).removeprefix("gitdir:").strip():  # A worktree or a submodule.
        git = top / link / _read(top / link / "commondir").strip()
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    chosen = os.environ.get("GIT_CONFIG_GLOBAL")
    configs = [Path(chosen)] if chosen else [user / "config", Path.home() / ".gitconfig"]
    named = _configured_excludes([*configs, git / "config"])
    named = os.path.expanduser(named)  # noqa: PTH111 (pathlib's raises on an unknown user)
    return [top / named if named else user / "ignore", git / "info" / "exclude"]


def _configured_excludes(configs: Sequence[Path]) -> str:
    found = [match for config in configs for match in _EXCLUDES_FILE.findall(_read(config))]
    return "".join(found[-1]).strip() if found else ""


def _read(file: Path) -> str:
    data = _read_bytes(file)
    return (decode_source(data) if data else "") or ""


def _read_bytes(file: str | Path) -> bytes:
    try:
        return read_regular_file(file, _MAX_BYTES, follow_link=True)
    except OSError:
        return b""


@functools.lru_cache(maxsize=256)
def _compiled(data: bytes, is_ours: bool) -> Patterns:
    lines = (decode_source(data) or "").split("\n")
    if is_ours:  # A path written as on Windows must not silently exclude nothing.
        lines = [it for line in lines for it in dict.fromkeys([line, line.replace("\\", "/")])]
    return Patterns("\n".join(lines))


def _translate(pattern: str) -> str:
    *folders, last = pattern.replace("\\/", "/").split("/")
    runs = [""]  # What lies between the double stars.
    for part in folders:
        if part == "**":
            runs.append("")
        else:
            runs[-1] += _translate_name(part) + "/"
    runs[-1] += ".+" if last == "**" else _translate_name(last)
    return _joined(runs, "(?:[^/]+/)")


def _translate_name(glob: str) -> str:
    runs = [""]  # What lies between the stars.
    for piece in (found[0] for found in _PIECE.finditer(glob)):
        if piece[0] == "*":
            runs.append("")
        elif piece in ("[", "\\"):
            return "(?!)"  # Left open: git matches nothing.
        elif piece[0] == "[":
            runs[-1] += _translate_set(piece[1:-1])
        else:
            runs[-1] += "[^/]" if piece == "?" else re.escape(piece[-1])
    return "(?=[^/])" * (len(runs) > 1) + _joined(runs, "[^/]")


def _joined(runs: list[str], filler: str) -> str:
    """Any amount of filler between the runs. Atomic groups keep the time from growing with them."""
    middle = "".join(f"(?>{filler}*?{run})" for run in runs[1:-1])
    return f"{runs[0]}{middle}{filler}*{runs[-1]}" if len(runs) > 1 else runs[0]


def _translate_set(inside: str) -> str:
    negated = inside[0] in "!^"
    items = ""
    for name, low, high in _SET_ITEM.findall(inside[negated:]):
        items += _CLASSES.get(name, "") if name else f"{re.escape(low)}-{re.escape(max(low, high))}"
    return f"(?!/)[{'^' * negated}{items}]" if items else "(?!)"
