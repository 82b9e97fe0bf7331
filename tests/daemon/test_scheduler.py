import itertools
import threading
import time

import pytest

from rest_lsp.daemon import scheduler as scheduling
from rest_lsp.daemon.scheduler import Job, Priority, Scheduler


def job(priority, ran):
    def start():
        ran.set()
        yield

    return Job(priority, start)


@pytest.fixture
def scheduler(monkeypatch):
    monkeypatch.setattr(scheduling, "PAUSE_S", 1)
    yield (made := Scheduler(lambda: None))
    made.close()


def type_until(scheduler, ran, seconds):
    end = time.monotonic() + seconds
    for number in itertools.count():
        scheduler.submit(number, job(Priority.KEYSTROKE, threading.Event()))
        if ran.wait(0.02) or time.monotonic() > end:
            return


def test_idle_work_waits_for_a_pause_in_every_window(scheduler):
    scheduler.submit("idle", job(Priority.IDLE, ran := threading.Event()))
    type_until(scheduler, ran, 1.5)
    assert not ran.is_set()
    assert ran.wait(30)


def test_others_who_never_pause_do_not_keep_it_waiting_for_good(scheduler, monkeypatch):
    monkeypatch.setattr(scheduling, "PATIENCE_S", 1.2)
    scheduler.submit("idle", job(Priority.IDLE, ran := threading.Event()))
    type_until(scheduler, ran, 30)
    assert ran.is_set()
