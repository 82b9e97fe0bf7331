"""One workspace folder's index and context. Nothing is shared between projects."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rest_lsp.context.environments import Hints
from rest_lsp.daemon.events import Publish, Task
from rest_lsp.daemon.failures import explain
from rest_lsp.daemon.messages import Notice

if TYPE_CHECKING:
    from rest_lsp.context.repository import RepositoryContext
    from rest_lsp.indexing.live import LiveIndex
    from rest_lsp.indexing.workspace import WorkspaceIndex
    from rest_lsp.models.model import Model


class Project:
    """With no root, it serves lone files and has no index."""

    def __init__(self, root: Path | None, publish: Publish) -> None:
        self.root = root
        self._publish = publish
        self._task = Task(f"Indexing {root.name if root else ''}", publish)
        self._lock = threading.Lock()
        self._closed = False
        self._updates = 0
        self._excluded_buffers = 0
        self.index: WorkspaceIndex | None = None
        self._live: LiveIndex | None = None
        self.context: RepositoryContext | None = None

    @property
    def indexing(self) -> bool:
        return self._updates > 0

    @property
    def exclusions(self) -> int:
        """Grows when a file whose text may have been used is excluded, saved or open."""
        return self._excluded_buffers + (self.index.exclusions if self.index else 0)

    def note_exclusion(self) -> None:
        self._excluded_buffers += 1

    def describe(self) -> dict[str, Any]:
        files = len(self.index.paths()) if self.index else 0
        return {"root": str(self.root), "files": files, "indexing": self.indexing}

    def open(self, model: "Model", hints: Hints, *, watch: bool) -> None:
        """Quick, and free when repeated. A watched project is indexed in the background."""
        if self.context:
            self.context.use(hints)
        if self.context and (self._live or not watch or not self.index):
            return
        from rest_lsp.context.repository import RepositoryContext
        from rest_lsp.indexing.live import LiveIndex
        from rest_lsp.indexing.workspace import WorkspaceIndex

        with self._lock:
            if self.context is None:
                try:
                    self.index = WorkspaceIndex(self.root, model.tokenizer) if self.root else None
                except Exception as error:  # completions work without an index
                    self._tell(explain(error))
                self.context = RepositoryContext(self.index, model.tokenizer)
                self.context.use(hints)
            if watch and self.index and not self._live and not self._closed:
                self._live = LiveIndex(self.index, self._report, self._tell)
                self._live.start()
                self._task("Looking for files", 0, 0)
                self._follow_update()

    def reindex(self) -> None:
        """Has the watcher verify the index and scan every file, in the background."""
        with self._lock:
            if self._live:
                self._live.reindex()
                self._follow_update()

    def update(self) -> None:
        """Brings the index and the context up to date, on the calling thread."""
        if not (self.index and self.context):
            return
        with self._lock:
            self._updates += 1
        try:
            self.index.update([self.index.root], self._task)
            while not self._live and self.index.merge():
                pass
        except Exception as error:
            self._tell(explain(error))
        self._end_update()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self.context:
            self.context.close()
        if self._live:
            self._live.stop()

    def _tell(self, message: str) -> None:
        self._publish(Notice(message))

    def _report(self, what: str, done: int, total: int) -> None:
        """Progress of an update that the watcher began, such as after a branch switch."""
        with self._lock:
            if not self._updates:
                self._follow_update()
            self._task(what, done, total)

    def _follow_update(self) -> None:
        def follow(live: "LiveIndex") -> None:
            live.wait_idle()
            self._end_update()

        self._updates += 1
        threading.Thread(target=follow, args=(self._live,), daemon=True).start()

    def _end_update(self) -> None:
        try:
            if self.context:
                self.context.refresh()
        except Exception as error:
            self._tell(explain(error))
        with self._lock:
            self._updates -= 1
            if not self._updates:
                self._task.end()
