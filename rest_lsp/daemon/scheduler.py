"""The one thread that uses the model. It runs jobs a pass at a time, so any job can be replaced."""

import math
import threading
import time
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from rest_lsp.daemon.failures import explain

Steps = Generator[None, None, Any]

# A pass cannot be interrupted, so idle work waits for a pause rather than delay the next key.
PAUSE_S = 0.15
PATIENCE_S = 10  # with other windows' keys, for a team may never pause all at once


class Priority(IntEnum):
    """A job gives way to a more urgent one, and later resumes where it stopped."""

    KEYSTROKE = 0
    COMMAND = 1
    IDLE = 2
    CHORE = 3  # does not count as a use of the model


@dataclass(eq=False)
class Job:
    priority: Priority
    start: Callable[[], Steps]
    # Called exactly once, with the result, the exception, or None if replaced or cancelled.
    finish: Callable[[Any], None] = lambda outcome: None
    made_at: float = field(default_factory=time.monotonic)


class Scheduler:
    """Holds one job a key. Equals run oldest first, so no window can starve another."""

    def __init__(self, when_unused: Callable[[], None]) -> None:
        self._when_unused = when_unused
        self._unused_s = math.inf
        self._used_at = math.inf
        self._typed_at = -math.inf
        self._jobs: dict[Hashable, Job] = {}
        self._begun: dict[Job, Steps] = {}  # for the model thread alone
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="model", daemon=True)
        self._thread.start()

    def count_as_unused_after(self, seconds: float) -> None:
        with self._changed:
            self._unused_s = seconds
            self._changed.notify()

    def submit(self, key: Hashable, job: Job) -> None:
        with self._changed:
            self.cancel(key)
            self._jobs[key] = job
            self._changed.notify()

    def call(self, chore: Callable[[], None]) -> None:
        """Runs a function on the model thread, when that has nothing else to do."""

        def run() -> Steps:
            chore()
            yield from ()

        self.submit(chore, Job(Priority.CHORE, run))

    def cancel(self, key: Hashable) -> None:
        with self._changed:
            if cancelled := self._jobs.pop(key, None):
                cancelled.finish(None)

    def close(self) -> None:
        """Returns once the jobs that are due have run."""
        self.call(lambda: setattr(self, "_closed", True))
        self._thread.join()

    @property
    def busy(self) -> bool:
        with self._changed:
            return any(job.priority < Priority.CHORE for job in self._jobs.values())

    def _run(self) -> None:
        while not self._closed:
            self._advance(*self._wait_for_job())

    def _advance(self, key: Hashable, job: Job) -> None:
        """Runs a job until it ends, or is no longer the most urgent."""
        steps = self._begun[job] = self._begun.get(job) or job.start()
        try:
            next(steps)
            while self._most_urgent() == (key, job):
                next(steps)
        except StopIteration as end:
            self._finish(key, job, end.value)
        except Exception as error:
            self._finish(key, job, error)
        if job.priority < Priority.CHORE:
            self._used_at = time.monotonic()
        if job.priority is Priority.KEYSTROKE:
            self._typed_at = time.monotonic()
        self._close_ended()

    def _close_ended(self) -> None:
        """Idle work also starts again, as it plans for a text that may have changed meanwhile."""
        with self._changed:
            waiting = [job for job in self._jobs.values() if job.priority < Priority.IDLE]
        for job in self._begun.keys() - waiting:
            self._begun.pop(job).close()

    def _due_at(self, job: Job) -> float:
        if job.priority is not Priority.IDLE:
            return job.made_at
        return min(max(job.made_at, self._typed_at) + PAUSE_S, job.made_at + PATIENCE_S)

    def _most_urgent(self) -> tuple[Hashable, Job] | None:
        with self._changed:
            due = [it for it in self._jobs.items() if self._due_at(it[1]) <= time.monotonic()]
            return min(due, key=lambda entry: entry[1].priority, default=None)

    def _wait_for_job(self) -> tuple[Hashable, Job]:
        with self._changed:
            while not (chosen := self._most_urgent()):
                unused_at = self._used_at + self._unused_s
                soonest = min(map(self._due_at, self._jobs.values()), default=unused_at)
                if (seconds := soonest - time.monotonic()) > 0 or self._jobs:
                    self._changed.wait(min(seconds, threading.TIMEOUT_MAX / 2))
                else:
                    self._used_at = math.inf
                    self.call(self._when_unused)
            return chosen

    def _finish(self, key: Hashable, job: Job, outcome: object) -> None:
        with self._changed:
            if self._jobs.get(key) is not job:
                return
            del self._jobs[key]
            try:
                # Under the lock, so that `busy` holds until any follow-up job is in the queue.
                job.finish(outcome)
            except Exception as error:
                explain(error)
