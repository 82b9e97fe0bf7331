"""Keeps an index up to date on a thread of its own: the first scan, file events and merges."""

import errno
import logging
import os
import threading
import time
from collections.abc import Callable
from math import inf

from rest_datastore import Snapshot
from rest_lsp.allocator import return_freed_memory
from rest_lsp.errors import UserError
from rest_lsp.indexing.backoff import Backoff
from rest_lsp.indexing.selection import IGNORE_FILE, OVER_LIMIT
from rest_lsp.indexing.watching import Watcher, open_watcher
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.progress import Progress, silent

QUIET_S = 0.02  # A save or a checkout is a burst of events; wait for its end,
LONGEST_WAIT_S = 0.5  # but not for ever.
TICK_S = 1.0  # How often to look for what no watch reports: a dozen calls of stat.
POLL_S = 2.0
RETRY_S = 10.0
RESCAN_S = 300.0  # Network drives and some containers lose events without saying so.
LARGE_UPDATE_S = 0.1
MAX_PENDING = 5000
PROGRESS_FILES = 50  # Smaller updates end before anyone could read about them.

log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


class _RulesChanged(Exception):
    pass


class LiveIndex:
    def __init__(
        self,
        index: WorkspaceIndex,
        progress: Progress = silent,
        notice: Callable[[str], None] = log.warning,
        backoff: Backoff | None = None,
    ) -> None:
        self.index, self._progress, self._notice = index, progress, notice
        self._root = str(index.root)
        self._state = threading.Condition()
        self._pending: set[str] = set()
        self._verify, self._busy, self._stopping, self._failed = True, False, False, False
        self._scanned_at = time.monotonic()
        self._watcher: Watcher | None = None
        self._watch_error: OSError | None = None
        self._watched_inode: int | None = None
        self._backoff = backoff or Backoff()
        self._new_rules = False
        self._noticed: set[str] = set()
        self._thread = threading.Thread(target=self._run, name="index", daemon=True)

    def start(self) -> None:
        self.index.on_use = self._used
        self._thread.start()

    def stop(self) -> None:
        """Abandons work that is not yet committed; the next start takes it up again."""
        self.index.on_use = None
        with self._state:
            self._stopping = True
            self._state.notify_all()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(10)  # It may be waiting for another process's lock.

    def reindex(self) -> None:
        """Verifies the store and scans every file, as at the start."""
        with self._state:
            self._verify = True
            self._state.notify_all()

    def wait_idle(self, timeout: float | None = None) -> bool:
        """Waits until every event so far is dealt with or put off. False if time ran out."""
        with self._state:
            return self._state.wait_for(
                lambda: self._stopping or not (self._busy or self._has_work()), timeout
            )

    def _has_work(self) -> bool:
        return self._verify or bool(self._pending)

    def _changed(self, path: str) -> None:
        if len(self._pending) > MAX_PENDING:
            path = self._root
        if path == self._root or path.startswith(self._root + os.sep):
            with self._state:
                self._pending.add(path)
                self._new_rules |= path.endswith(IGNORE_FILE)
                self._state.notify_all()

    def _used(self, snapshot: Snapshot) -> None:
        # Use, not a timer, prompts these checks, so that an idle server never scans.
        if snapshot.damage and not (self._busy or self._failed):
            self.reindex()
        elif time.monotonic() - self._scanned_at > RESCAN_S:
            self._scanned_at = time.monotonic()
            self._changed(self._root)

    def _run(self) -> None:
        scan_at = inf
        try:
            while True:
                paths = self._next_paths(scan_at)
                if paths is None or paths:
                    scan_at = self._work(paths) + time.monotonic()
                else:
                    self.index.sweep()
        except _Stopped:
            pass
        finally:
            if self._watcher:
                self._watcher.close()

    def _next_paths(self, scan_at: float) -> set[str] | None:
        """Waits for a tick at most. None asks for the store to be verified, and a full scan."""
        with self._state:
            self._busy = False
            self._state.notify_all()
            tick = min(TICK_S, scan_at - time.monotonic())
            if self._state.wait_for(lambda: self._stopping or self._has_work(), tick):
                end = time.monotonic() + LONGEST_WAIT_S
                while not self._stopping and time.monotonic() < end and self._state.wait(QUIET_S):
                    pass
            if self._stopping:
                raise _Stopped
            # Under the lock, a tick that finds nothing to do never shows as busy.
            paths = self._backoff.admit(self._pending, time.monotonic())
            if time.monotonic() >= scan_at or self.index.selector.has_changed_outside():
                paths.add(self._root)
            verify = self._verify or (self._failed and bool(paths))
            self._pending, self._verify, self._new_rules = set(), False, False
            self._busy = verify or bool(paths)
            return None if verify else paths

    def _work(self, paths: set[str] | None) -> float:
        """Returns how long to wait for events before scanning without any."""
        started, started_at = time.thread_time(), time.monotonic()
        try:
            if paths is None or self._root in paths:
                self._scanned_at = started_at
                self.index.selector.forget_outside()
                self._watch_root()
            report = self.index.update(paths, self._report_progress, watcher=self._watcher)
            while not self._stopping and self.index.merge():
                pass
        except _Stopped:
            raise
        except _RulesChanged:
            self._changed(self._root)
            return inf
        except Exception as error:
            cause = error if isinstance(error, UserError) else type(error).__name__
            self._notice_once(f"Indexing {self._root} failed, and will be tried again: {cause}")
            self._progress("Indexing", 1, 1)
            self._failed = True
            return RETRY_S
        self._failed = False
        if time.thread_time() - started > LARGE_UPDATE_S:
            return_freed_memory()  # The tokenizer and the sorter leave hundreds of megabytes.
        if report.repaired:
            self._notice(f"The index of {self._root} was damaged and has been rebuilt.")
        if OVER_LIMIT in report.skipped.values():
            self._notice_once(
                f"{self._root} is too large to index whole. Exclude folders in .rest-lsp-ignore."
            )
        if not self._watch_error:
            return inf
        self._give_up_watching(self._watch_error)
        return min(max(POLL_S, 50 * (time.monotonic() - started_at)), 60)

    def _watch_root(self) -> None:
        """A watch stays with its folder, so a root that was replaced needs a new one."""
        try:
            inode = self.index.root.stat().st_ino
        except OSError:
            inode = None
        if inode != self._watched_inode and not self._watch_error:
            if self._watcher:
                self._watcher.close()
            self._watcher, self._watched_inode = None, inode
            try:
                if inode is not None:
                    self._watcher = open_watcher(self.index.root, self._changed, self._cannot_watch)
            except OSError as error:
                self._cannot_watch(error)

    def _cannot_watch(self, error: OSError) -> None:
        self._watch_error = error

    def _give_up_watching(self, error: OSError) -> None:
        if self._watcher:
            self._watcher.close()  # Other programs need the watches more than we need half.
            self._watcher = None
        limits = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}
        limit = limits.get(error.errno or 0)
        self._notice_once(
            f"Cannot watch {self._root} ({error.strerror}), so it is scanned for changes instead."
            + (f" Raise fs.inotify.{limit} with sysctl." if limit else "")
        )

    def _notice_once(self, message: str) -> None:
        if message not in self._noticed:
            self._noticed.add(message)
            self._notice(message)

    def _report_progress(self, what: str, done: int, total: int) -> None:
        if self._stopping:
            raise _Stopped
        if done < total and (self._new_rules or self.index.selector.has_changed_outside()):
            raise _RulesChanged  # An exclusion does not wait for the end of a long update.
        if total >= PROGRESS_FILES:
            self._progress(what, done, total)
