"""The index of one workspace. The cost of an update follows what changed, not what is there."""

import contextlib
import hashlib
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rest_datastore import Snapshot, Store, StoreError
from rest_lsp.errors import UserError
from rest_lsp.indexing.roots import index_folder, require_workspace
from rest_lsp.indexing.selection import EXCLUDED, RULE_FILES, FileSelector
from rest_lsp.indexing.skips import SECRET
from rest_lsp.indexing.update import Report, Update, digest, load
from rest_lsp.indexing.watching import Watcher
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.progress import Progress, silent
from rest_lsp.state import private_folder

MAX_FILES = 100_000
MAX_BYTES = 500 << 20

Subscriber = Callable[[list[str], list[str]], None]
log = logging.getLogger(__name__)


class WorkspaceIndex:
    """Any thread may read, and never waits for an update. Other processes may share the store."""

    def __init__(self, root: Path, tokenizer: Tokenizer) -> None:
        self.root, self.tokenizer = require_workspace(root), tokenizer
        self.selector = FileSelector(self.root)
        name = hashlib.sha256(tokenizer.fingerprint.encode()).hexdigest()[:16]
        self._folder_parts = (*index_folder(self.root).parts, name)
        self.store = Store(
            private_folder(*self._folder_parts), tokenizer.fingerprint, tokenizer.size
        )
        self.on_use: Callable[[Snapshot], None] | None = None
        self._updating = threading.RLock()
        self._subscribers: list[Subscriber] = []
        self._snapshot = Snapshot()
        self._notes: dict[str, str] = {}
        self._folders: set[str] = set()
        with contextlib.suppress(StoreError, OSError):  # The first update mends or reports it.
            self._follow(self.store.snapshot())

    def snapshot(self) -> Snapshot:
        if self.on_use:
            self.on_use(self._snapshot)
        return self._snapshot

    def paths(self) -> list[str]:
        return sorted(path for path, note in self._notes.copy().items() if digest(note))

    def text(self, relative: str) -> str | None:
        """An indexed file's text. It comes from the file, so a damaged store alters no prompt."""
        path = str(self.root / relative)
        if not digest(self._notes.get(relative)) or os.path.realpath(path) != path:
            return None
        text, reason = load(path)
        return None if reason else text

    def subscribe(self, callback: Subscriber) -> Callable[[], None]:
        """Calls back with changed and removed paths, on the updating thread, until undone."""
        self._subscribers.append(callback)
        return lambda: self._subscribers.remove(callback)

    def update(
        self,
        paths: Iterable[str | Path] | None = None,
        progress: Progress = silent,
        *,
        watcher: Watcher | None = None,
    ) -> Report:
        """Brings the given files and folders up to date; with none, verifies and scans it all."""
        with self._updating, self._explaining_errors():
            if paths is not None:
                with contextlib.suppress(StoreError):
                    if self.store.exists() and not self._snapshot.damage:
                        return self._update(self._targets(paths), progress, watcher)
            repaired = self.store.repair()
            report = self._update({""}, progress, watcher)
            report.repaired = repaired
            return report

    def merge(self) -> bool:
        """Does one merge if one is due, and says whether there may be more to do."""
        with self._updating, self._explaining_errors():
            try:
                merged = self.store.merge()
                self._follow(self.store.snapshot())
            except StoreError:
                return bool(self.update().repaired)
        return merged

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        private_folder(*self._folder_parts)  # the store would remake a deleted one as public
        try:
            yield
        except (OSError, StoreError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(
                f"Cannot write the index in {self.store.folder}: {cause}. "
                "Check that disk, or set REST_LSP_HOME to another folder."
            ) from error

    def _targets(self, paths: Iterable[str | Path]) -> set[str]:
        targets = set()
        for path in paths:
            if (relative := self.selector.relative(path)) is not None:
                folder, _, name = relative.rpartition("/")
                targets.add(folder if name in RULE_FILES else relative)
        return {path for path in targets if targets.isdisjoint(_folders_above(path))}

    def _update(self, targets: set[str], progress: Progress, watcher: Watcher | None) -> Report:
        self._follow(self.store.snapshot())
        entering = watcher.watch if watcher else None
        selection = self.selector.walk(
            targets, entering=entering, max_files=MAX_FILES, max_bytes=MAX_BYTES
        )
        known, left = {path for path in targets if path in self._notes}, set()
        # A save names one file and goes no further; only a folder makes us list what we know.
        if folders := targets & self._folders:
            below = tuple(f"{path}/" if path else "" for path in folders)
            known.update(path for path in self._notes if path.startswith(below))
            left = {path for path in self._folders if f"{path}/".startswith(below)}
            left -= selection.folders
        self._folders |= selection.folders

        update = Update(self.root, selection, known, targets, self._notes, self._snapshot)
        while not (update.is_done and self.store.exists()):
            with self.store.writer() as writer:
                self._follow(writer.base)
                update.write_some(writer, self.tokenizer, progress)
            self._follow(self.store.snapshot())
        self._folders -= left
        if watcher:
            watcher.forget(left)
        report = update.finish(progress)
        if any(_is_private(path, report) for path in update.replaced):
            while self.store.merge(purge=True):
                self._follow(self.store.snapshot())
        return report

    def _follow(self, snapshot: Snapshot) -> None:
        """Moves on to a later snapshot, looking only at the documents that differ."""
        before = self._snapshot.minus(snapshot).notes()
        after = snapshot.minus(self._snapshot).notes()
        changed: list[str] = []
        removed: list[str] = []
        for path in sorted({path for path, _ in before.items() ^ after.items()}):
            if (current := digest(after.get(path))) != digest(before.get(path)):
                (changed if current else removed).append(path)
            if path not in after:
                del self._notes[path]
                continue
            self._notes[path] = after[path]
            if path.rpartition("/")[0] not in self._folders:
                self._folders.update(_folders_above(path))
        self._snapshot = snapshot
        for subscriber in self._subscribers.copy() if changed or removed else ():
            try:
                subscriber(changed, removed)
            except Exception as error:
                log.error("A subscriber of the index failed with %s", type(error).__name__)


def _is_private(path: str, report: Report) -> bool:
    entries = (path, *(f"{folder or '.'}/" for folder in _folders_above(path)))
    return any(report.skipped.get(entry) in (SECRET, EXCLUDED) for entry in entries)


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = path.rpartition("/")[0]
        yield path
