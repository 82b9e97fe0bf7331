"""A window's open documents: which project each belongs to, and whether it may be read."""

import math
import os
import time
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from rest_lsp.completion import Request
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.daemon.events import Publish
from rest_lsp.daemon.messages import Location, Sync
from rest_lsp.daemon.project import Project
from rest_lsp.indexing.selection import is_private, is_secret
from rest_lsp.indexing.skips import holds_secret

RECHECK_S = 2  # how soon a changed ignore rule reaches an open document
_LONGEST_KEY_HEADER = 1000  # characters


class OpenFile:
    project: Project

    def __init__(self, buffer: Buffer) -> None:
        self._named = buffer.path  # as the editor spells it; the buffer's has its links resolved
        self.buffer = replace(buffer, path=buffer.path and Path(os.path.realpath(buffer.path)))
        self._holds_key = holds_secret(buffer.text)
        self._rules_read_at = -math.inf
        self.read_rules()

    @property
    def private(self) -> bool:
        return self._excluded or self._holds_key or self.buffer.language == "dotenv"

    def apply(self, edit: TextEdit) -> None:
        self.buffer = self.buffer.edited(edit)
        text, end = self.buffer.text, edit.start + len(edit.text)
        near = text[max(0, edit.start - _LONGEST_KEY_HEADER) : end + _LONGEST_KEY_HEADER]
        if self._holds_key or holds_secret(near):
            self._holds_key = holds_secret(text)
        self.read_rules()

    def read_rules(self) -> None:
        if time.monotonic() - self._rules_read_at > RECHECK_S:
            self._rules_read_at = time.monotonic()
            # A document of another scheme, such as a diff's old side, still has its file's name.
            name = unquote(self.buffer.uri.partition("?")[0])
            self._excluded = is_private(self._named) if self._named else is_secret(name)


class Buffers:
    """Unsaved text lives here and in the completer, and nowhere on disk."""

    def __init__(self, publish: Publish) -> None:
        self.folders: dict[Path, Project] = {}
        self._publish = publish
        self._open: dict[str, OpenFile] = {}  # the most recently used first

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
        file.read_rules()
        if file.private:
            return None
        cells = [others.pop(uri) for uri in location.earlier_cells]
        neighbours = [other for other in others.values() if other.project is file.project]
        return file.project, Request(
            file.buffer,
            location.offset,
            earlier_cells=tuple(cell.buffer.text for cell in cells if not cell.private),
            open_buffers=tuple(other.buffer for other in neighbours if not other.private),
        )

    def _add(self, file: OpenFile) -> None:
        file.project = self._project_of(file.buffer)
        self._open[file.buffer.uri] = file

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
