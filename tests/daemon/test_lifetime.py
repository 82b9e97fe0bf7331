"""The daemon as a real process, with a tiny real model."""

import errno
import json
import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import rest_lsp as package
from rest_lsp.daemon import client, launch, messages
from rest_lsp.daemon.address import Address
from rest_lsp.settings import load_settings
from tests.support.commands import REST_LSP, rest_lsp
from tests.support.service import eventually, is_gone, write_project

TEXT = "import os\n\ndef main(arguments):\n    parser = "


@pytest.fixture(autouse=True)
def model(tiny_model, monkeypatch, home):
    monkeypatch.setenv("REST_LSP_MODEL", str(tiny_model))
    monkeypatch.setenv("REST_LSP_MAX_TOKENS", "4")
    monkeypatch.setenv("REST_LSP_THREADS", "1")


def is_answered(editor):
    """A random model may have nothing worth showing, so this looks for its passes."""
    before = editor.statistics()["passes"]
    editor.complete(editor.open("untitled:1", TEXT), len(TEXT), invoked=True)
    return editor.statistics()["passes"] > before


def libraries(pid):
    return " ".join(mapped.path for mapped in psutil.Process(pid).memory_maps())


def test_five_windows_share_one_model_and_one_index(editors, tmp_path, monkeypatch, home):
    home = home / ("long-" * 20)  # far beyond the length of a socket's path
    monkeypatch.setenv("REST_LSP_HOME", str(home))
    write_project(tmp_path, {"a.py": TEXT, "b.py": "x = 1\n"})
    with ThreadPoolExecutor(5) as pool:
        windows = list(pool.map(lambda _: editors([tmp_path]), range(5)))

    assert all(map(is_answered, windows))

    (pid,) = {window.wait_until_ready()["pid"] for window in windows}
    status = json.loads(rest_lsp("status", "--json").stdout)
    assert (status["pid"], status["model_loads"], status["windows"]) == (pid, 1, 5)
    assert status["workspaces"] == [{"root": str(tmp_path), "files": 2, "indexing": False}]
    assert f"pid {pid}" in rest_lsp("status").stdout
    rest_lsp("index", tmp_path, "--check")
    if os.name == "posix":
        assert stat.S_IMODE((home / "run").stat().st_mode) == 0o700
        assert psutil.Process(pid).net_connections("inet") == []
        for heavy in "torch", "numba", "numpy", "tokenizers":
            assert heavy not in libraries(windows[0].process.pid)

    # An idle server uses no CPU.
    processes = [psutil.Process(pid), psutil.Process(windows[0].process.pid)]

    def rests_for_a_second():
        before = [process.cpu_times() for process in processes]
        time.sleep(1)
        return before == [process.cpu_times() for process in processes]

    assert any(rests_for_a_second() for _ in range(10))

    assert rest_lsp("stop").stdout == "Stopped 1 daemon.\n"
    eventually(lambda: is_gone(pid))
    assert json.loads(rest_lsp("status", "--json").stdout)["pid"] is None


def test_a_killed_daemon_comes_back_a_bounded_number_of_times(editors):
    editor = editors()
    uri = editor.open("untitled:1", TEXT)

    def kill_during_a_request():
        editor.jump(uri, 0)
        pid = editor.statistics()["pid"]
        psutil.Process(pid).suspend()
        request = editor.ask(uri, len(TEXT))
        editor.request("workspace/executeCommand", {"command": "rest-lsp.accepted"})
        psutil.Process(pid).kill()
        assert editor.result(request) == {"items": []}

    kill_during_a_request()
    assert is_answered(editor)

    for _ in range(3):
        kill_during_a_request()
    assert editor.complete(uri, len(TEXT)) == []
    status = editor.statistics()
    assert (status["pid"], status["state"]) == (None, "error")
    assert client.describe_daemons() == []


@pytest.mark.posix
def test_an_idle_model_is_freed_and_a_killed_window_leaves_no_orphan(editors, tmp_path):
    from tests.support.models import save_tiny_model

    sizes = {"hidden_size": 512, "intermediate_size": 4096}  # 55 MB
    editor = editors([], {"model": str(save_tiny_model(tmp_path, **sizes))})
    assert is_answered(editor)
    loaded = editor.wait_until_ready()

    editor.configure({"model": str(tmp_path), "idle_unload_s": 0.2})

    eventually(lambda: editor.statistics()["memory_bytes"] < loaded["memory_bytes"] - 20e6)
    assert is_answered(editor)
    assert editor.statistics()["model_loads"] > 1
    editor.kill()
    eventually(lambda: is_gone(loaded["pid"]))
    assert Address.all() == []


def test_another_model_gets_another_daemon(editors, tiny_model, tmp_path):
    editor = editors([], {"model": str(tmp_path / "missing")})
    editor.wait_for(lambda: editor.notifications("window/showMessage"))
    failed = editor.statistics()
    assert failed["state"] == "error" and "no model folder" in failed["message"]

    editor.configure({})

    assert editor.wait_until_ready()["model"] == str(tiny_model)
    eventually(lambda: is_gone(failed["pid"]))


@pytest.mark.posix
def test_a_change_to_any_source_file_replaces_the_daemon_once(editors, tmp_path):
    old = editors()
    old_pid = old.statistics()["pid"]
    shutil.copytree(Path(package.__file__).parent, tmp_path / "rest_lsp")
    service = tmp_path / "rest_lsp" / "daemon" / "service.py"  # as `git pull` would change it
    service.write_text(service.read_text() + '__version__ = "99.0"')

    new = editors(env={"PYTHONPATH": str(tmp_path)})

    assert new.statistics()["version"] == "99.0"
    eventually(lambda: is_gone(old_pid))
    eventually(lambda: old.statistics()["pid"] is None)
    old.open("untitled:1", TEXT)
    assert old.statistics()["pid"] == new.statistics()["pid"]


@pytest.mark.posix
def test_a_workspace_can_neither_shadow_imports_nor_choose_the_model(editors, tiny_model, tmp_path):
    trap = "raise SystemExit('imported from the workspace')"
    names = ["rest_lsp.py", "datastore/__init__.py", "rest_datastore.py", "tokenizers.py"]
    write_project(tmp_path, dict.fromkeys(names, trap))
    assert is_answered(editors([tmp_path]))

    hub = tmp_path / "hub" / "models--someone--coder"
    shutil.copytree(tiny_model, hub / "snapshots" / ("0" * 40))
    (hub / "refs").mkdir()
    (hub / "refs" / "main").write_text("0" * 40)
    (tmp_path / "someone" / "coder").mkdir(parents=True)
    for name in "rest_lsp.py", "rest_datastore.py":  # on PYTHONPATH these would stop any command
        (tmp_path / name).unlink()
    offline = {"HF_HUB_CACHE": str(hub.parent), "HF_HUB_OFFLINE": "1", "PYTHONPATH": str(tmp_path)}
    editor = editors([tmp_path], env={**offline, "REST_LSP_MODEL": "someone/coder"})
    # That the cached model starts offline is the rest of the proof.
    assert editor.wait_until_ready()["model"] == "someone/coder"


def test_without_a_daemon_the_service_runs_inside_the_server(editors):
    editor = editors([], {"daemon": False})
    assert is_answered(editor)
    assert editor.statistics()["pid"] == editor.process.pid and Address.all() == []


def test_a_folder_that_cannot_hold_a_socket_falls_back():
    Address.of(load_settings()).path.mkdir()
    channel = launch.connect(load_settings(), start=True)
    assert channel.ask(messages.Statistics(), 180)["pid"] == os.getpid()
    channel.close()


def test_a_suspended_daemon_is_reported_and_waited_for_by_no_key(editors):
    editor, text = editors(), "# padding\n" * 30_000 + TEXT  # more than a socket buffers
    pid = editor.wait_until_ready()["pid"]
    psutil.Process(pid).suspend()
    try:
        uri, cursor = editor.open("untitled:2", text), len(text)
        for key in "arg":
            cursor = editor.insert(uri, cursor, key)
            assert editor.complete(uri, cursor) == []
        status = editor.statistics()
        assert status["state"] == "error" and "does not answer" in status["message"]
    finally:
        psutil.Process(pid).resume()
    eventually(lambda: editor.statistics()["pid"] == pid)
    assert is_answered(editor) and editor.notifications("rest-lsp/status")[-1]["state"] == "ready"


def test_the_model_stays_warm_for_a_while_after_the_last_window(editors):
    first = editors()
    pid = first.wait_until_ready()["pid"]
    first.close()
    eventually(lambda: client.describe_daemons()[0]["windows"] == 0)

    second = editors([], {"linger_s": 0.1})

    status = second.wait_until_ready()
    assert (status["pid"], status["model_loads"]) == (pid, 1)
    second.close()
    eventually(lambda: is_gone(pid))


@pytest.mark.posix
def test_a_deleted_state_folder_leaves_no_orphan_and_returns_private(editors, tmp_path, home):
    editor = editors([write_project(tmp_path, {"a.py": TEXT})])
    pid = editor.wait_until_ready()["pid"]

    shutil.rmtree(home)
    (tmp_path / "b.py").write_text("x = 1\n")

    eventually(lambda: is_gone(pid) and editor.statistics()["pid"] is None)
    editor.open("untitled:1", TEXT)
    assert editor.wait_until_ready()["workspaces"][0]["files"] == 2
    assert len(client.describe_daemons()) == 1
    folders = [home, *(path for path in home.rglob("*") if path.is_dir())]
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in folders} == {0o700}


@pytest.mark.posix
def test_a_disk_that_takes_no_byte_is_named_and_recovered_from(editors, tmp_path):
    full = ["bash", "-c", 'ulimit -S -f 0; exec "$@"', "-", *REST_LSP, "serve"]
    editor = editors([write_project(tmp_path, {"a.py": TEXT})], command=full)
    cause = os.strerror(errno.EFBIG)
    editor.wait_for(lambda: cause in str(editor.notifications("window/showMessage")))

    daemon = psutil.Process(editor.statistics()["pid"])
    daemon.rlimit(psutil.RLIMIT_FSIZE, psutil.Process().rlimit(psutil.RLIMIT_FSIZE))
    editor.request("workspace/executeCommand", {"command": "rest-lsp.reindex"})

    assert editor.wait_until_ready()["workspaces"][0]["files"] == 1
    assert is_answered(editor)


def test_stop_ends_a_daemon_that_hangs(editors, monkeypatch):
    pid = editors().statistics()["pid"]
    psutil.Process(pid).suspend()
    monkeypatch.setattr(client, "PATIENCE_S", 0.2)

    assert client.stop_daemons() == 1

    eventually(lambda: is_gone(pid))
