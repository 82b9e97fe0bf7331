"""The one place that decides whether a file may be used, and gives the reason when it may not.

The index walks with a `FileSelector` and reads with `load`. Open buffers go through
`permitted_uses` and `lent_part`. Context, drafts and guidance see nothing but what those two give.
"""

# A walk handles paths as text: pathlib would cost more than the system calls do.
# ruff: noqa: PTH100, PTH110, PTH208

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from rest_lsp.indexing import credentials, ignore, skips
from rest_lsp.indexing.ignore import IGNORE_FILE
from rest_lsp.indexing.reading import read_regular_file
from rest_lsp.state import home
from rest_lsp.text import decode_source

EXCLUDED = f"excluded by {IGNORE_FILE}"
OVER_LIMIT = "over the workspace limit"
UNREADABLE = "unreadable"
MAX_FILE_BYTES = 1 << 20
_JUNCTION = 0xA0000003
TABLE_CHARACTERS = 16_000  # The header and some rows tell all that a table can about code.
# A change to one of these can change the fate of everything in its folder.
RULE_FILES = frozenset({".git", ".gitignore", IGNORE_FILE, *skips.FOLDER_MARKERS})


class Use(IntEnum):
    NONE = 0  # Secret or excluded: no suggestions, and the model never reads it.
    ITSELF = 1  # Skipped for another reason: it gets suggestions, but no other file sees it.
    ANY = 2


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

    def with_its_rules(self) -> "_Folder":
        git = ignore.extended(self.git, self.path, self.path + ".gitignore")
        return _Folder(
            self.path, git, ignore.extended(self.own, self.path, self.path + IGNORE_FILE)
        )


class FileSelector:
    """Judges by name, size and ignore rules; `lent_part` judges the text.

    Rules are read afresh on every call. Links are never followed: what they lead to is either
    outside the root or met under its own name.
    """

    def __init__(self, root: Path) -> None:
        self.root = Path(root).resolve()
        self._prefix = _slashed(self.root)
        self._state = _slashed(home().resolve())
        self._stamps: dict[Path, object] = {}

    def relative(self, path: str | Path) -> str | None:
        """The path below the root, "" for the root itself, or None if it lies outside."""
        full = Path(os.path.normpath(self.root / path))
        if not full.is_relative_to(self.root):  # Perhaps named through a link to the root.
            full = Path(os.path.realpath(full))
        return _slashed(full)[len(self._prefix) : -1] if full.is_relative_to(self.root) else None

    def exclusion(self, path: str | Path) -> str | None:
        """Why a file, saved or not, would be left out; None if it would be indexed."""
        return self.exclusions([path])[0]

    def exclusions(self, paths: Iterable[str | Path]) -> list[str | None]:
        """The same for many files, with each folder's rules read once."""
        entered: dict[str, _Folder | str] = {}

        def exclusion(path: str | Path) -> str | None:
            if (relative := self.relative(path)) is None:
                return "outside the workspace"
            parent, _, name = relative.rpartition("/")
            folder = self._enter(parent, entered)
            if isinstance(folder, str) or not name:
                return folder if isinstance(folder, str) else None
            return self._judge(folder, name, _status(folder.path + name))

        return list(map(exclusion, paths))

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
        Data files come last, so that they never take the room of code.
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
        data: list[tuple[_Folder, str]] = []
        while stack or data:
            folder, name = (stack or data).pop()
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
                inner = self._child(folder, name) if name else folder
                try:
                    for entry in sorted(os.listdir(path), reverse=True):
                        (data if skips.is_data(entry) else stack).append((inner, entry))
                except OSError:
                    selection.skipped[f"{relative or '.'}/"] = UNREADABLE
            else:
                selection.files[relative] = status
                size += status.st_size
        return selection

    def has_changed_outside(self) -> bool:
        """Whether an ignore file that no walk meets has changed, or the root has been replaced.

        It compares with how they were first seen since `forget_outside`.
        """
        return any(self._stamp(path) != stamp for path, stamp in self._stamps.copy().items())

    def forget_outside(self) -> None:
        self._stamps = {}

    def _remember(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path not in self._stamps:
                self._stamps[path] = self._stamp(path)

    def _stamp(self, path: Path) -> object:
        try:
            status = path.stat()
        except OSError:
            return None
        return status.st_ino, path == self.root or (status.st_size, status.st_mtime_ns)

    def _repository(self) -> tuple[Path, list[Path]]:
        """The top of the repository, and the folders from there down to the root's parent."""
        folders = [self.root, *self.root.parents]
        depth = next((n for n, f in enumerate(folders) if os.path.exists(f / ".git")), 0)
        return folders[depth], folders[depth:0:-1]

    def _root_folder(self) -> _Folder | str:
        self._remember([self.root, *(it / IGNORE_FILE for it in (self.root, *self.root.parents))])
        own, excluded = _own_rules(self.root, is_folder=True)
        if excluded or _is_in_secret_folder(self.root):
            return EXCLUDED if excluded else skips.SECRET
        top, between = self._repository()
        self._remember(folder / ".gitignore" for folder in between)
        git = self._with_git_excludes((), top)
        for folder in between:
            git = ignore.extended(git, _slashed(folder), folder / ".gitignore")
            if ignore.is_ignored(git, _slashed(folder), self.root.parts[len(folder.parts)] + "/"):
                # The user opened this folder on purpose, though an outer repository ignores it.
                git = self._with_git_excludes((), self.root)
                break
        return _Folder(self._prefix, git, own).with_its_rules()

    def _child(self, folder: _Folder, name: str) -> _Folder:
        path, git = f"{folder.path}{name}/", folder.git
        if os.path.lexists(path + ".git"):  # A submodule, or a repository of its own.
            git = self._with_git_excludes(git, Path(path))
        return _Folder(path, git, folder.own).with_its_rules()

    def _with_git_excludes(self, rules: ignore.Rules, top: Path) -> ignore.Rules:
        self._remember(files := ignore.git_exclude_files(top))
        for file in files:
            rules = ignore.extended(rules, _slashed(top), file)
        return rules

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
                entered[path] = reason or self._child(folder, name)
            folder = entered[path]
        return folder

    def _judge(
        self, folder: _Folder, name: str, status: os.stat_result | None, is_folder: bool = False
    ) -> str | None:
        if status and _is_link(status):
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
            if _is_build_output(folder.path + entry):
                return skips.BUILD_OUTPUT
            return "cache" if folder.path + entry == self._state else None
        if status and not stat.S_ISREG(status.st_mode):
            return "not a regular file"
        return "over 1 MB" if status and status.st_size > MAX_FILE_BYTES else None


def permitted_uses(root: Path | None, paths: Sequence[Path]) -> list[Use]:
    """By their names and the ignore rules, for files of one workspace or of none."""
    if root:
        reasons = FileSelector(root).exclusions(map(os.path.realpath, paths))
    else:
        reasons = [skips.name_skip_reason(path.name) for path in paths]
    return [
        Use.NONE if is_private(path) else Use.ITSELF if reason else Use.ANY
        for path, reason in zip(paths, reasons, strict=True)
    ]


def lent_part(name: str, text: str) -> tuple[str, str | None]:
    """As much of a permitted file as other files may see, or the reason why they see none."""
    if reason := skips.content_skip_reason(text):
        return "", reason
    if skips.is_compiled(text):
        return "", skips.BUILD_OUTPUT
    if skips.is_table(name) and len(text) > TABLE_CHARACTERS:
        return text[: text.rfind("\n", 0, TABLE_CHARACTERS) + 1], None
    return text, None


def load(path: str) -> tuple[str, str | None]:
    """What a selected file may lend, with its credentials masked, or the reason to skip it."""
    try:
        text = decode_source(read_regular_file(path, MAX_FILE_BYTES))
    except OSError:
        return "", UNREADABLE
    text, reason = ("", "binary") if text is None else lent_part(path, text)
    return credentials.mask(text), reason


def is_secret(path: str | Path) -> bool:
    path = Path(path)
    return skips.is_secret_name(path.name) or _is_in_secret_folder(path)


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


def _is_in_secret_folder(path: Path) -> bool:
    return not skips.SECRET_FOLDERS.isdisjoint(map(str.lower, path.parts))


def _is_link(status: os.stat_result) -> bool:
    """A junction on Windows passes for a folder, and leads elsewhere just the same."""
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def _is_build_output(folder: str) -> bool:
    for ending, markers in skips.BUILD_FOLDERS.items():
        # An installed package has no other form, and a corpus may be built from it.
        if folder.endswith(f"/{ending}") and "/node_modules/" not in folder:
            return any(os.path.exists(folder.removesuffix(ending) + name) for name in markers)
    return False


def _slashed(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None
