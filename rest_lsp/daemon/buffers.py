"""A window's open documents: which project each belongs to, and what of it may be used."""

import itertools
import os
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from rest_lsp.completion import Request
from rest_lsp.context.buffer import Buffer, Masked, TextEdit
from rest_lsp.daemon.events import Publish
from rest_lsp.daemon.messages import Location, Sync
from rest_lsp.daemon.project import Project
from rest_lsp.indexing.selection import Use, is_secret, lent_part, permitted_uses
from rest_lsp.indexing.skips import holds_secret, is_data

RECHECK_S = 1  # how soon a changed ignore rule reaches an open document
_LONGEST_KEY_HEADER = 1000  # characters


class OpenFile:
    project: Project

    def __init__(self, buffer: Buffer) -> None:
        self.named = buffer.path  # as the editor spells it; the buffer's has its links resolved
        path = buffer.path and Path(os.path.realpath(buffer.path))
        self.buffer = replace(buffer, path=path)
        # A document of another scheme, such as a diff's old side, still has its file's name.
        self.name = path.name if path else unquote(buffer.uri.partition("?")[0])
        self._holds_key = holds_secret(buffer.text)
        self._permitted = Use.NONE if path or is_secret(self.name) else Use.ANY

    @property
    def use(self) -> Use:
        return Use.NONE if self._holds_key or self.buffer.language == "dotenv" else self._permitted

    @cached_property
    def lent(self) -> Masked | None:
        """What other files may see of it, if its use allows any."""
        text, reason = lent_part(self.name, self.buffer.masked.text)
        return None if reason else replace(self.buffer.masked, text=text)

    def permit(self, use: Use) -> None:
        if use < self._permitted:
            self.project.note_exclusion()
        self._permitted = use

    def apply(self, edit: TextEdit) -> None:
        self.buffer = self.buffer.edited(edit)
        text, end = self.buffer.text, edit.start + len(edit.text)
        vars(self).pop("lent", None)
        near = text[max(0, edit.start - _LONGEST_KEY_HEADER) : end + _LONGEST_KEY_HEADER]
        if self._holds_key or holds_secret(near):
            self._holds_key = holds_secret(text)


_windows = itertools.count(1)


class Buffers:
    """Unsaved text lives here and in the completer, and nowhere on disk."""

    def __init__(self, publish: Publish) -> None:
        self.window = next(_windows)
        self.folders: dict[Path, Project] = {}
        self._publish = publish
        self._open: dict[str, OpenFile] = {}  # the most recently used first
        self._rules_read_at: dict[Path | None, float] = {}  # by project root

    def move_to(self, folders: dict[Path, Project]) -> None:
        if folders != self.folders:
            earlier, self._open, self.folders = self._open, {}, folders
            for file in earlier.values():
                self._add(file)

    def sync(self, sync: Sync) -> list[OpenFile]:
        """Returns the documents that are now closed."""
        for buffer in sync.opened:
            self._add(OpenFile(buffer))
        for uri, edit in sync.edits.items():
            self._open[uri].apply(edit)
        earlier = self._open
        self._open = {uri: earlier.pop(uri) for uri in sync.uris}
        return list(earlier.values())

    def request(self, location: Location) -> tuple[Project, Request] | None:
        """None for a secret or excluded document."""
        others = dict(self._open)
        file = others.pop(location.uri)
        self._read_rules(file.project.root)
        if file.use is Use.NONE:
            return None
        cells = [others.pop(uri) for uri in location.earlier_cells]
        lenders = [it for it in others.values() if it.project is file.project and it.use is Use.ANY]
        lenders.sort(key=lambda other: is_data(other.name))
        return file.project, Request(
            file.buffer,
            location.offset,
            earlier_cells=tuple(it.buffer.masked.text for it in cells if it.use is not Use.NONE),
            open_buffers=tuple(other.lent for other in lenders if other.lent),
            edited=location.edited,
            window=self.window,
        )

    def _read_rules(self, root: Path | None) -> None:
        if root in self._rules_read_at and time.monotonic() - self._rules_read_at[root] < RECHECK_S:
            return
        self._rules_read_at[root] = time.monotonic()
        files = {it: it.named for it in self._open.values() if it.named and it.project.root == root}
        for file, use in zip(files, permitted_uses(root, list(files.values())), strict=True):
            file.permit(use)

    def _add(self, file: OpenFile) -> None:
        file.project = self._project_of(file.buffer)
        self._open[file.buffer.uri] = file
        self._rules_read_at.pop(file.project.root, None)

    def _project_of(self, buffer: Buffer) -> Project:
        path = buffer.path
        if buffer.uri.startswith("untitled:") and len(self.folders) == 1:
            return next(iter(self.folders.values()))
        for folder in path.parents if path else ():
            if folder in self.folders:
                return self.folders[folder]
        # Lone files see only their open neighbours.
        for other in self._open.values():
            beside = path and other.buffer.path and other.buffer.path.parent == path.parent
            if beside and other.project.root is None:
                return other.project
        return Project(None, self._publish)
