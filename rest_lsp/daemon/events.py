"""What the service tells clients unasked."""

import logging
import time
from collections.abc import Callable

from rest_lsp.daemon.messages import Event, Notice, TaskEnd, TaskProgress

Publish = Callable[[Event], None]

PROGRESS_INTERVAL_S = 0.2


def relay_warnings(publish: Publish) -> None:
    """A logged warning is meant for the user, who does not read this process's stderr."""

    class Relay(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno == logging.WARNING:
                publish(Notice(record.getMessage()))

    logging.getLogger("rest_lsp").addHandler(Relay())


class Task:
    """A `Progress` that publishes a few events a second, and one at the end."""

    def __init__(self, title: str, publish: Publish) -> None:
        self._title = title
        self._publish = publish
        self._reported_at: float | None = None

    @property
    def running(self) -> bool:
        return self._reported_at is not None

    def __call__(self, what: str, done: int, total: int) -> None:
        now = time.monotonic()
        if self._reported_at is None or now - self._reported_at >= PROGRESS_INTERVAL_S:
            self._reported_at = now
            self._publish(TaskProgress(self._title, what, done, total))

    def end(self) -> None:
        if self.running:
            self._reported_at = None
            self._publish(TaskEnd(self._title))
