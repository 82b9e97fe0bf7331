"""One model and the open projects, shared by every window that connects."""

import math
import os
import threading
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from rest_lsp import __version__
from rest_lsp.daemon import messages
from rest_lsp.daemon.channel import Channel, Stream
from rest_lsp.daemon.host import LOADING, ModelHost
from rest_lsp.daemon.project import Project
from rest_lsp.daemon.scheduler import Scheduler
from rest_lsp.daemon.statistics import Counts
from rest_lsp.daemon.window import Window
from rest_lsp.indexing.roots import is_too_broad

FIRST_WINDOW_S = 30  # the window that starts a daemon may die before it connects


class Service:
    def __init__(self) -> None:
        self.stopped = threading.Event()
        self._counts = Counts()
        self._host = ModelHost(self._counts, self.publish)
        self.scheduler = Scheduler(when_unused=self._host.unload)
        self._telling = threading.Lock()  # so that an older status never arrives after a newer
        self._status = messages.Status("loading", LOADING)
        self._lock = threading.Lock()  # for the rest
        self._windows: tuple[Window, ...] = ()
        self._projects: dict[Path, Project] = {}
        self._leave_at = time.monotonic() + FIRST_WINDOW_S

    def serve(self, stream: Stream) -> None:
        """Answers one client until it leaves."""
        channel = Channel(stream)
        window = Window(channel, self.scheduler, self._host, self._counts)
        while message := channel.receive():
            try:
                if not self.stopped.is_set():  # else the client sees the process end
                    self._handle(window, message)
            except Exception as error:
                window.reply(getattr(message, "id", 0), error)
        channel.close()
        window.close()
        self.scheduler.call(self._store)  # after the last grades of its documents
        settings = window.settings
        self._leave(window, min(settings.linger_s, settings.idle_unload_s or math.inf))

    def _handle(self, window: Window, message: messages.Message) -> None:
        match message:
            case messages.Identify():
                window.reply(message.id, messages.IDENTITY)
            case messages.Statistics():
                window.reply(message.id, self._describe())
            case messages.Stop():
                self._store()
                window.reply(message.id, {"pid": os.getpid()})
                self.stopped.set()
            case messages.Configure():
                self._configure(window, message)
            case messages.Release():
                self._leave(window, linger_s=0)
            case messages.Sync():
                window.sync(message)
            case messages.Complete():
                window.complete(message)
            case messages.Imports():
                window.imports(message)
            case messages.NextEdit():
                window.next_edit(message)
            case messages.EndEdits():
                window.end_edits()
            case messages.Explain():
                window.explain(message.id)
            case messages.Generate():
                window.generate(message)
            case messages.Warm():
                window.warm(message)
            case messages.Cancel():
                window.cancel(message.question)
            case messages.CatchUp():
                window.catch_up(message.id)
            case messages.Reindex():
                window.reindex()
            case messages.Accepted():
                window.count_accepted(message)
            case messages.EditAnswered():
                window.grade_edit(message.is_taken)

    def publish(self, event: messages.Event, root: Path | None = None) -> None:
        """Tells every window, or those that have `root` open."""
        with self._telling:
            if event == self._status:
                return
            if isinstance(event, messages.Status):
                self._status = event
            for window in self._windows:
                if root is None or root in window.folders:
                    window.channel.send(event)

    def stop_if_unneeded(self) -> None:
        with self._lock:
            # A download cannot be resumed, so it is finished even if nobody waits for it.
            idle = not self._windows and not self._host.opening
            broken = self._host.needs_new_process and not self.scheduler.busy
            if broken or (idle and time.monotonic() >= self._leave_at):
                self.stopped.set()

    def close(self) -> None:
        """For a service whose process lives on: frees the model once its windows have left."""
        self.scheduler.call(self._host.unload)
        self.scheduler.close()

    def _store(self) -> None:
        self._counts.usage.stored.close()
        if runtime := self._host.runtime:
            runtime.learner.stored.close()

    def _describe(self) -> dict[str, Any]:
        # Read in the order that work moves, so that none is missed in between.
        busy = self.scheduler.busy
        workspaces = [project.describe() for project in list(self._projects.values())]
        return {
            "pid": os.getpid(),
            "version": __version__,
            **asdict(self._status),
            "loaded": self._host.runtime is not None,
            "busy": busy or any(workspace["indexing"] for workspace in workspaces),
            "memory_bytes": psutil.Process().memory_info().rss,
            "windows": len(self._windows),
            "workspaces": workspaces,
            **self._counts.summary(),
        }

    def _configure(self, window: Window, message: messages.Configure) -> None:
        folders = [Path(os.path.realpath(folder)) for folder in message.folders]
        roots = [folder for folder in folders if not is_too_broad(folder)]
        for folder in set(folders) - set(roots):
            advice = f"{folder} is a home folder or above, so it is not indexed. Open a project."
            window.channel.send(messages.Notice(advice))
        with self._lock:
            for root in set(roots) - set(self._projects):
                self._projects[root] = Project(root, partial(self.publish, root=root))
            with self._telling:
                if window not in self._windows:
                    self._windows += (window,)
                if self._status.state != "error":  # a failure is about to be tried again
                    window.channel.send(self._status)
            window.configure(message, {root: self._projects[root] for root in roots})
            self._follow_windows()

    def _leave(self, window: Window, linger_s: float) -> None:
        with self._lock:
            if window in self._windows:
                self._windows = tuple(other for other in self._windows if other is not window)
                if window.is_editor:
                    self._leave_at = time.monotonic() + linger_s
                self._follow_windows()
        self.stop_if_unneeded()

    def _follow_windows(self) -> None:
        wishes = [window.settings.idle_unload_s or math.inf for window in self._windows]
        self.scheduler.count_as_unused_after(max(wishes, default=math.inf))
        used = {root for window in self._windows for root in window.folders}
        for root in set(self._projects) - used:
            # Stopping a watcher waits for the update in hand.
            threading.Thread(target=self._projects.pop(root).close, daemon=True).start()
