"""Which files below a root are worth indexing, and why each of the others is not."""

# A walk handles paths as text: pathlib would cost more than the system calls do.
# ruff: noqa: PTH100, PTH110, PTH208

import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rest_lsp.indexing import ignore, skips
from rest_lsp.state import home

IGNORE_FILE = ".rest-lsp-ignore"
EXCLUDED = f"excluded by {IGNORE_FILE}"
OVER_LIMIT = "over the workspace limit"
MAX_FILE_BYTES = 1 << 20
# A change to one of these can change the fate of everything in its folder.
RULE_FILES = frozenset({".gitignore", IGNORE_FILE, *skips.FOLDER_MARKERS})


@dataclass
class FileListing:
    """Paths are relative to the root, with `/`. A skipped folder is one entry, ending in `/`."""

    files: dict[str, os.stat_result] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)  # Those entered; "" is the root.


class _Folder(NamedTuple):
    path: str  # Absolute, ending in a slash.
    git: ignore.Rules
    own: ignore.Rules

    def child(self, name: str) -> "_Folder":
        return _Folder(f"{self.path}{name}/", self.git, self.own).with_its_rules()

    def with_its_rules(self) -> "_Folder":
        git = ignore.extended(self.git, self.path, self.path + ".gitignore")
        return _Folder(
            self.path, git, ignore.extended(self.own, self.path, self.path + IGNORE_FILE)
        )


class FileSelector:
    """Judges by name, size and ignore rules; `skips.content_skip_reason` judges the text.

    Rules are read afresh on every call. Links are never followed: what they lead to is either
    outside the root or met under its own name.
    """

    def __init__(self, root: Path) -> None:
        self.root = Path(root).resolve()
        self._prefix = _slashed(self.root)
        self._state = _slashed(home().resolve())

    def relative(self, path: str | Path) -> str | None:
        """The path below the root, "" for the root itself, or None if it lies outside."""
        full = Path(os.path.normpath(self.root / path))
        if not full.is_relative_to(self.root):  # Perhaps named through a link to the root.
            full = Path(os.path.realpath(full))
        return _slashed(full)[len(self._prefix) : -1] if full.is_relative_to(self.root) else None

    def exclusion(self, path: str | Path) -> str | None:
        """Why a file, saved or not, would be left out; None if it would be indexed."""
        if (relative := self.relative(path)) is None:
            return "outside the workspace"
        parent, _, name = relative.rpartition("/")
        folder = self._enter(parent, {})
        if isinstance(folder, str) or not name:
            return folder if isinstance(folder, str) else None
        return self._judge(folder, name, _status(folder.path + name))

    def walk(
        self,
        under: Iterable[str] = ("",),
        *,
        entering: Callable[[str], None] | None = None,
        max_files: int | None = None,
        max_bytes: int | None = None,
    ) -> FileListing:
        """Selects from the given relative paths, files or folders, and all that is below them.

        `entering` is told of each folder before it is listed, so that a watch misses nothing.
        """
        selection, size = FileListing(), 0
        entered: dict[str, _Folder | str] = {}
        stack: list[tuple[_Folder, str]] = []
        for relative in under:
            parent, _, name = relative.rpartition("/")
            if not isinstance(folder := self._enter(parent, entered), str):
                stack.append((folder, name))
            elif not relative:
                selection.skipped["./"] = folder
        while stack:
            folder, name = stack.pop()
            path = folder.path + name
            relative = path[len(self._prefix) :]
            if (status := _status(path)) is None:
                continue
            is_folder = stat.S_ISDIR(status.st_mode)
            reason = self._judge(folder, name, status) if name else None
            count = max(len(selection.files), len(selection.folders))
            if (max_files and count >= max_files) or (max_bytes and size >= max_bytes):
                reason = reason or OVER_LIMIT
            if reason:
                selection.skipped[relative + "/" * is_folder] = reason
            elif is_folder:
                selection.folders.add(relative)
                if entering:
                    entering(relative)
                inner = folder.child(name) if name else folder
                try:
                    stack += [(inner, entry) for entry in sorted(os.listdir(path), reverse=True)]
                except OSError:
                    selection.skipped[f"{relative or '.'}/"] = "unreadable"
            else:
                selection.files[relative] = status
                size += status.st_size
        return selection

    def outer_rule_files(self) -> list[Path]:
        """Ignore files that apply to the root without being found by a walk of it."""
        top, between = self._repository()
        own = [file for folder in self.root.parents if os.path.exists(file := folder / IGNORE_FILE)]
        return [*ignore.git_exclude_files(top), *(f / ".gitignore" for f in between), *own]

    def _repository(self) -> tuple[Path, list[Path]]:
        """The top of the repository, and the folders from there down to the root's parent."""
        folders = [self.root, *self.root.parents]
        depth = next((n for n, f in enumerate(folders) if os.path.exists(f / ".git")), 0)
        return folders[depth], folders[depth:0:-1]

    def _root_folder(self) -> _Folder | str:
        own, excluded = _own_rules(self.root, is_folder=True)
        if excluded or not skips.SECRET_FOLDERS.isdisjoint(self.root.parts):
            return EXCLUDED if excluded else skips.SECRET
        top, between = self._repository()
        git = _git_excludes(top)
        for folder in between:
            git = ignore.extended(git, _slashed(folder), folder / ".gitignore")
            if ignore.is_ignored(git, _slashed(folder), self.root.parts[len(folder.parts)] + "/"):
                # The user opened this folder on purpose, though an outer repository ignores it.
                git = _git_excludes(self.root)
                break
        return _Folder(self._prefix, git, own).with_its_rules()

    def _enter(self, relative: str, entered: dict[str, _Folder | str]) -> _Folder | str:
        """A folder with its rules, or the reason why it or one above it is skipped."""
        if "" not in entered:
            entered[""] = self._root_folder()
        folder, path = entered[""], ""
        for name in relative.split("/") if relative else ():
            if isinstance(folder, str):
                break
            path += name + "/"
            if path not in entered:
                reason = self._judge(folder, name, _status(folder.path + name), is_folder=True)
                entered[path] = reason or folder.child(name)
            folder = entered[path]
        return folder

    def _judge(
        self, folder: _Folder, name: str, status: os.stat_result | None, is_folder: bool = False
    ) -> str | None:
        if status and stat.S_ISLNK(status.st_mode):
            return "symbolic link"
        is_folder = is_folder or bool(status and stat.S_ISDIR(status.st_mode))
        entry = name + "/" * is_folder
        if ignore.is_ignored(folder.own, folder.path, entry):
            return EXCLUDED
        if reason := skips.folder_skip_reason(name) if is_folder else skips.name_skip_reason(name):
            return reason
        if ignore.is_ignored(folder.git, folder.path, entry):
            return "ignored by git"
        if is_folder:
            for marker, reason in skips.FOLDER_MARKERS.items():
                if os.path.lexists(folder.path + entry + marker):
                    return reason
            return "cache" if folder.path + entry == self._state else None
        if status and not stat.S_ISREG(status.st_mode):
            return "not a regular file"
        return "over 1 MB" if status and status.st_size > MAX_FILE_BYTES else None


def is_secret(path: str | Path) -> bool:
    path = Path(path)
    return skips.is_secret_name(path.name) or not skips.SECRET_FOLDERS.isdisjoint(path.parts)


def is_private(path: Path) -> bool:
    """Whether a file is secret or excluded, under its own name or the one it links to.

    Such a file gets no completions. One that only git ignores does: it is just not indexed.
    """
    named = Path(os.path.abspath(path))
    names = {named, Path(os.path.realpath(named))}
    return any(is_secret(name) or _own_rules(name, is_folder=False)[1] for name in names)


def _own_rules(path: Path, *, is_folder: bool) -> tuple[ignore.Rules, bool]:
    """The rules of every `.rest-lsp-ignore` above `path`, and whether they exclude it."""
    rules: ignore.Rules = ()
    for folder, name in zip(reversed(path.parents), path.parts[1:], strict=True):
        rules = ignore.extended(rules, _slashed(folder), folder / IGNORE_FILE)
        slash = "/" if is_folder or folder != path.parent else ""
        if ignore.is_ignored(rules, _slashed(folder), name + slash):
            return rules, True
    return rules, False


def _git_excludes(top: Path) -> ignore.Rules:
    rules: ignore.Rules = ()
    for file in ignore.git_exclude_files(top):
        rules = ignore.extended(rules, _slashed(top), file)
    return rules


def _slashed(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None
