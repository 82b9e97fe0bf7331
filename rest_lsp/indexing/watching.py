"""File events from watchdog, reduced to "look at this path again"."""

import errno
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol


class Watcher(Protocol):
    """Folders are relative to the root."""

    def watch(self, folder: str) -> None: ...
    def forget(self, folders: Iterable[str]) -> None: ...
    def close(self) -> None: ...


def open_watcher(
    root: Path, changed: Callable[[str], None], failed: Callable[[OSError], None]
) -> Watcher:
    """`changed` is given absolute paths, and the root's own when events were lost."""
    kind = _FolderWatcher if sys.platform == "linux" else _TreeWatcher
    return kind(root, changed, failed)


class _FolderWatcher:
    """On Linux each folder costs a kernel watch, so only those that are indexed get one.

    Watchdog's observer cannot do that: its recursive watch skips nothing, and each flat one
    takes a thread. Its inotify reader, one layer down, serves any number from two threads.
    """

    def __init__(
        self, root: Path, changed: Callable[[str], None], failed: Callable[[OSError], None]
    ) -> None:
        from watchdog.observers.inotify_c import InotifyConstants, InotifyFD

        self._root, self._changed, self._failed = str(root), changed, failed
        self._inotify: Any = InotifyFD.get_instance()
        self._watches: dict[str, _FolderWatch] = {}
        events = ("CLOSE_WRITE", "ATTRIB", "CREATE", "DELETE", "MOVE", "ONLYDIR")
        self._mask = sum(getattr(InotifyConstants, f"IN_{name}") for name in events)

    def watch(self, folder: str) -> None:
        watch = _FolderWatch(str(Path(self._root, folder)), self._root, self._changed)
        try:
            path = os.fsencode(watch.path)
            watch.descriptor = self._inotify.add_callback(path, self._mask, watch, id(watch))
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                self._failed(error)
            return
        self.forget([folder])  # Only now, and always: the name may be another folder's by now.
        self._watches[folder] = watch

    def forget(self, folders: Iterable[str]) -> None:
        for folder in folders:
            watch = self._watches.pop(folder, None)
            if watch and watch.descriptor is not None:
                self._inotify.remove_callbacks([(watch.descriptor, id(watch))])

    def close(self) -> None:
        self.forget(list(self._watches))


class _FolderWatch:
    """Watchdog's `WatchCallback`, for one folder."""

    def __init__(self, path: str, root: str, changed: Callable[[str], None]) -> None:
        self.path, self._root, self._changed = path, root, changed
        self.descriptor: int | None = None

    def on_event(self, event: Any) -> None:
        if event.name:
            self._changed(f"{self.path.rstrip('/')}/{os.fsdecode(event.name)}")

    def on_watch_deleted(self, descriptor: int) -> None:
        self.descriptor = None
        if self.path == self._root:  # It may be back, under the same inode, before the next tick.
            self._changed(self._root)

    def on_queue_overflow(self) -> None:
        pass

    def on_events_lost(self) -> None:
        self._changed(self._root)


class _TreeWatcher:
    """macOS and Windows watch a whole tree for the price of one folder."""

    def __init__(
        self, root: Path, changed: Callable[[str], None], failed: Callable[[OSError], None]
    ) -> None:
        from watchdog import events
        from watchdog.observers import Observer

        class Handler(events.FileSystemEventHandler):
            def on_any_event(self, event: events.FileSystemEvent) -> None:
                lost = isinstance(event, events.EventsLostEvent)
                for path in [root] if lost else filter(None, (event.src_path, event.dest_path)):
                    changed(os.fsdecode(path))

        wanted = [events.EventsLostEvent, events.FileModifiedEvent]
        wanted += [events.FileCreatedEvent, events.FileDeletedEvent, events.FileMovedEvent]
        wanted += [events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent]
        self._observer = Observer()
        self._observer.schedule(Handler(), root, recursive=True, event_filter=wanted)
        self._observer.start()

    def watch(self, folder: str) -> None:
        pass

    def forget(self, folders: Iterable[str]) -> None:
        pass

    def close(self) -> None:
        self._observer.stop()
