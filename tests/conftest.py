"""Fixtures for every test. Imports stay lazy: the CUDA tests run on hosts with little installed."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.data import data_folder

# Otherwise transformers may fetch kernels from the hub for the reference models.
os.environ["USE_HUB_KERNELS"] = "0"

CHECKOUT = Path(__file__).parents[1]
# A test is slow if it is marked so, uses one of these fixtures, or has one of these in its id.
SLOW_FIXTURES = {"smollm", "nvim_program", "vscode_programs"}
SLOW_IDS = ("glide/test_training", "test_triton_kernels", "an_older_processor", "on_a_bare_host")

# Kernels for another processor get their own cache. In a shared one, two processes that compile at
# once can take the same file name, and one would later load the other's code.
if processor := os.environ.get("NUMBA_CPU_NAME"):
    os.environ["NUMBA_CACHE_DIR"] = str(CHECKOUT / ".pytest_cache" / "kernels" / processor)


def pytest_sessionstart(session):
    """Prepares a parallel run, before its workers start."""
    if getattr(session.config.option, "numprocesses", None):
        # The workers fill the cores, so torch's and numpy's threads would only spin.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
        # Or every process that needs a kernel before it is cached would compile it too.
        command = [sys.executable, "-m", "tests.support.kernels"]
        compilers = [subprocess.Popen([*command, it], cwd=CHECKOUT) for it in ("model", "drafts")]
        if [compiler.wait() for compiler in compilers] != [0, 0]:
            pytest.exit("The kernels do not compile.")


def pytest_itemcollected(item):
    if SLOW_FIXTURES.intersection(item.fixturenames) or any(it in item.nodeid for it in SLOW_IDS):
        item.add_marker("slow")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, request):
    """Each test has its own state, and none of the developer's settings."""
    for name in list(os.environ):
        if name.startswith("REST_LSP_") and not name.startswith("REST_LSP_TEST_"):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("REST_LSP_HOME", str(folder))
    monkeypatch.setenv("REST_LSP_LEARN", "0")
    if "smollm" in request.fixturenames:  # More threads would wait for cores that other tests hold.
        monkeypatch.setenv("REST_LSP_THREADS", "1")
    yield folder
    # A write that learning has put off would make its folder in a later test's home.
    for timer in threading.enumerate():
        if isinstance(timer, threading.Timer) and "Stored." in repr(timer.function):
            timer.cancel()


@pytest.fixture(scope="session")
def shared_data():
    return data_folder()


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny random Llama with a small byte-level tokenizer."""
    if made := os.environ.get("REST_LSP_TEST_TINY_MODEL"):  # for a Python that has no torch
        return Path(made)
    from tests.support.models import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny-llama"))


@pytest.fixture(scope="session")
def smollm():
    """The name of the smallest real code model, downloaded."""
    from rest_lsp.models.resolve import open_model
    from rest_lsp.settings import Settings

    return open_model(Settings(model="HuggingFaceTB/SmolLM2-135M")).name


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs everything but a GPU, so any other skip there hides a broken set-up."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and not item.get_closest_marker("cuda"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
