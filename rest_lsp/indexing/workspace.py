"""The index of one workspace. The cost of an update follows what changed, not what is there."""

import contextlib
import hashlib
import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from rest_datastore import Snapshot, Store, StoreError
from rest_lsp.errors import UserError
from rest_lsp.indexing.roots import index_folder, record_root, require_workspace
from rest_lsp.indexing.selection import EXCLUDED, RULE_FILES, FileSelector, load
from rest_lsp.indexing.skips import SECRET
from rest_lsp.indexing.update import Report, Update, digest, is_masked
from rest_lsp.indexing.watching import Watcher
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.progress import Progress, silent
from rest_lsp.state import private_folder

MAX_FILES = 100_000
MAX_BYTES = 500 << 20

Subscriber = Callable[[list[str], list[str]], None]
log = logging.getLogger(__name__)


class _View:
    """A snapshot, with each document's note by its path."""

    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self.notes: dict[str, str] = {}

    def move_to(self, snapshot: Snapshot) -> tuple[list[str], list[str]]:
        """Returns the changed and the removed paths, having looked at no other documents."""
        before = self.snapshot.minus(snapshot).notes()
        after = snapshot.minus(self.snapshot).notes()
        changed: list[str] = []
        removed: list[str] = []
        for path in sorted({path for path, _ in before.items() ^ after.items()}):
            if (current := digest(after.get(path))) != digest(before.get(path)):
                (changed if current else removed).append(path)
            if path in after:
                self.notes[path] = after[path]
            else:
                del self.notes[path]
        self.snapshot = snapshot
        return changed, removed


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
        self.exclusions = 0
        """Grows when files leave the index that may have become secret or excluded."""
        # Readers see what is stored, less the documents that an update has yet to take out.
        self._stored, self._usable = _View(), _View()
        self._withheld: dict[str, str] = {}  # notes by path
        self._folders: set[str] = set()
        with contextlib.suppress(StoreError, OSError):  # The first update mends or reports it.
            self._follow(self.store.snapshot())

    def snapshot(self) -> Snapshot:
        if self.on_use:
            self.on_use(self._usable.snapshot)
        return self._usable.snapshot

    def paths(self) -> list[str]:
        return sorted(path for path, note in self._usable.notes.copy().items() if digest(note))

    def outdated_paths(self) -> list[str]:
        """Stored under older masking rules, and so unused until the next update."""
        return [path for path, note in self._withheld.items() if digest(note)]

    def text(self, relative: str) -> str | None:
        """An indexed file's text. It comes from the file, so a damaged store alters no prompt."""
        path = str(self.root / relative)
        if not digest(self._usable.notes.get(relative)) or os.path.realpath(path) != path:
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
        with self._writing():
            if paths is not None:
                with contextlib.suppress(StoreError):
                    if self.store.exists() and not self._usable.snapshot.damage:
                        return self._update(self._targets(paths), progress, watcher)
            try:
                repaired = self.store.repair()
            except OSError:
                self._plan({""}, watcher)
                raise
            report = self._update({""}, progress, watcher)
            report.repaired = repaired
            return report

    def merge(self) -> bool:
        """Does one merge if one is due, and says whether there may be more to do."""
        with self._writing():
            try:
                merged = self.store.merge()
                self._follow(self.store.snapshot())
            except StoreError:
                return bool(self.update().repaired)
        return merged

    def sweep(self) -> None:
        if self.store.has_leftovers:
            self.store.sweep()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with contextlib.suppress(UserError):  # A write will say so, after exclusions took effect.
            private_folder(*self._folder_parts)  # The store would remake a deleted one as public.
        try:
            with self._updating:
                yield
                self.sweep()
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
        # After a rename that changes only the case, the old name may still lead to the file.
        spellings = Counter(path.lower() for path in targets)
        targets |= {path.rpartition("/")[0] for path in targets if spellings[path.lower()] > 1}
        return {path for path in targets if targets.isdisjoint(_folders_above(path))}

    def _update(self, targets: set[str], progress: Progress, watcher: Watcher | None) -> Report:
        self._follow(self.store.snapshot())
        update, left = self._plan(targets, watcher)
        while not (update.is_done and self.store.exists()):
            with self.store.writer() as writer:
                self._follow(writer.base)
                update.write_some(writer, self.tokenizer, progress)
            self._follow(self.store.snapshot())
        self._folders -= left
        if watcher:
            watcher.forget(left)
        report = update.finish(progress)
        if "" in targets or report.removed or SECRET in report.skipped.values():
            while self.store.merge(purge=self._must_leave_the_disk):
                self._follow(self.store.snapshot())
        record_root(self.root)
        return report

    def _plan(self, targets: set[str], watcher: Watcher | None) -> tuple[Update, set[str]]:
        """What to write, and the folders that are no longer entered. It needs no disk space."""
        entering = watcher.watch if watcher else None
        selection = self.selector.walk(
            targets, entering=entering, max_files=MAX_FILES, max_bytes=MAX_BYTES
        )
        notes = self._stored.notes
        known, left = {path for path in targets if path in notes}, set()
        # A save names one file and goes no further; only a folder makes us list what we know.
        if folders := targets & self._folders:
            below = tuple(f"{path}/" if path else "" for path in folders)
            known.update(path for path in notes if path.startswith(below))
            left = {path for path in self._folders if f"{path}/".startswith(below)}
            left -= selection.folders
        self._folders |= selection.folders

        update = Update(self.root, selection, known, targets, notes, self._stored.snapshot)
        self._withhold(update.report, known)
        return update, left

    def _withhold(self, report: Report, judged: set[str]) -> None:
        """Writing may be slow or fail, and an exclusion cannot wait for it."""
        removes_more = any(path not in self._withheld for path in report.removed)
        self._withheld = {
            path: note
            for path, note in self._withheld.items()
            if path not in judged or not is_masked(note)
        } | {path: self._stored.notes[path] for path in report.removed}
        self._follow(self._stored.snapshot)
        self.exclusions += removes_more and not {SECRET, EXCLUDED}.isdisjoint(
            report.skipped.values()
        )

    def _must_leave_the_disk(self, path: str, note: str) -> bool:
        """Of a deleted document. A file that is gone may have moved to where we do not look."""
        is_indexed = digest(self._stored.notes.get(path))
        return bool(digest(note)) and not (is_indexed and is_masked(note))

    def _follow(self, snapshot: Snapshot) -> None:
        for path, note in snapshot.minus(self._stored.snapshot).notes().items():
            if not is_masked(note):  # An earlier release wrote it, with any credentials.
                self._withheld[path] = note
            if path.rpartition("/")[0] not in self._folders:
                self._folders.update(_folders_above(path))
        self._stored.move_to(snapshot)
        stored = self._stored.notes
        self._withheld = {p: note for p, note in self._withheld.items() if stored.get(p) == note}
        changed, removed = self._usable.move_to(snapshot.without(self._withheld))
        for subscriber in self._subscribers.copy() if changed or removed else ():
            try:
                subscriber(changed, removed)
            except Exception as error:
                log.error("A subscriber of the index failed with %s", type(error).__name__)


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = path.rpartition("/")[0]
        yield path
