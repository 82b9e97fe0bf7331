"""What a command loads before it answers."""

import json
import subprocess
import sys

import pytest

from rest_lsp.bench.support.editor import Editor
from rest_lsp.daemon.client import stop_daemons

HEAVY = {"torch", "transformers"}

# Runs the command, then writes the names of its modules to the file that is named first.
LISTING = """
import atexit, json, os, sys
from rest_lsp.cli.main import main
path, leave = sys.argv.pop(1), os._exit
def save():
    with open(path, "w") as file:
        json.dump(list(sys.modules), file)
atexit.register(save)
os._exit = lambda status: (save(), leave(status))
main()
"""


@pytest.fixture
def listing(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("REST_LSP_MODEL", str(tiny_model))
    monkeypatch.setenv("REST_LSP_DEVICE", "cpu")
    (tmp_path / "a.py").write_text("a = 1\n")
    return tmp_path / "modules.json"


def command(listing, *arguments):
    return [sys.executable, "-Pc", LISTING, str(listing), *arguments]


def loaded(listing):
    modules = set(json.loads(listing.read_text()))
    assert "typer" in modules
    return modules


@pytest.mark.parametrize("arguments", ["--help", "index", "bench --help"])
def test_light_commands_load_no_torch_and_only_bench_loads_benchmarks(arguments, listing):
    subprocess.run(command(listing, *arguments.split()), cwd=listing.parent, check=True)
    assert not loaded(listing) & HEAVY
    assert ("rest_lsp.bench" in loaded(listing)) == arguments.startswith("bench")


def test_a_server_that_has_answered_has_loaded_no_engine_and_no_benchmark(listing):
    try:
        with Editor([listing.parent], command=command(listing, "serve")) as editor:
            editor.wait_until_ready()
            editor.complete(editor.open(listing.with_name("b.py"), "b = "), 4, invoked=True)
            assert editor.statistics()["passes"] > 0
    finally:
        stop_daemons()
    assert not loaded(listing) & {*HEAVY, "numba", "rest_lsp.bench"}
