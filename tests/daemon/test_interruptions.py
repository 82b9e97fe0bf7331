"""Downloads that lose their window, and a GPU that fails or fills."""

import logging
import time

import pytest

from rest_lsp.daemon.client import stop_daemons
from rest_lsp.daemon.failures import explain
from rest_lsp.daemon.process import CHECK_S
from tests.support.commands import rest_lsp
from tests.support.hub import SERVED
from tests.support.service import eventually, is_gone


@pytest.fixture
def downloading(hub, editors):
    hub.flowing.clear()
    editor = editors([], {"model": SERVED, "threads": 1, "linger_s": 0})
    eventually(hub.is_stalled)
    return editor


def test_a_download_outlives_its_editor(hub, downloading):
    pid = downloading.statistics()["pid"]
    downloading.close()
    time.sleep(3 * CHECK_S)
    assert not is_gone(pid)

    hub.flowing.set()

    eventually(lambda: is_gone(pid))
    rest_lsp("models", "pull", SERVED)
    assert (hub.weight_downloads(), hub.pieces()) == (1, [])


@pytest.mark.posix  # Windows cannot delete an open file; there the next download or `clean` does
def test_a_stopped_download_leaves_no_piece(hub, downloading):
    stop_daemons()
    assert hub.pieces() == []


def test_a_download_removes_the_pieces_of_a_killed_one(hub):
    blobs = hub.cache / f"models--{SERVED.replace('/', '--')}" / "blobs"
    blobs.mkdir(parents=True)
    (blobs / "0123.abcd.incomplete").write_text("half")
    rest_lsp("models", "pull", SERVED)
    assert hub.pieces() == []


@pytest.mark.parametrize(("text", "ends"), [("CUDA error: launch failure", True), ("odd", False)])
def test_only_a_cuda_error_ends_the_daemon(scripted, editors, text, ends):
    editor = editors()
    editor.wait_until_ready()
    scripted.failure = RuntimeError(text)

    assert editor.complete(editor.open("untitled:1", "x = "), 4) == []

    eventually(lambda: not scripted.service.scheduler.busy)
    scripted.service.stop_if_unneeded()
    assert scripted.service.stopped.is_set() == ends
    editor.wait_for(lambda: editor.notifications("window/showMessage"))
    assert ("The GPU failed" in editor.notifications("window/showMessage")[0]["message"]) == ends


def test_a_reload_at_another_precision_is_announced(scripted, editors):
    editor = editors([], {"idle_unload_s": 0.1})
    eventually(lambda: (it := editor.statistics())["model_loads"] and not it["loaded"])
    assert not editor.notifications("window/showMessage")
    scripted.description = "scripted, int4"

    editor.complete(editor.open("untitled:1", "x = "), 4)

    editor.wait_for(lambda: editor.notifications("window/showMessage"))
    assert "now runs as scripted, int4" in editor.notifications("window/showMessage")[0]["message"]


@pytest.mark.posix  # the emulated Python has no torch
def test_the_log_keeps_an_errors_text_only_where_it_cannot_be_source(caplog):
    import torch

    for fail in (lambda: torch.nn.Linear(2, 2)(torch.ones(3)), lambda: int("private_name")):
        with pytest.raises((RuntimeError, ValueError)) as raised, caplog.at_level(logging.ERROR):
            fail()
        explain(raised.value)
    assert "cannot be multiplied" in caplog.text and "invalid literal" not in caplog.text
