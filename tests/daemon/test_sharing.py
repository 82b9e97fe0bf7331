"""One model thread, several clients, and failures of the model."""

import gc
import json
import threading
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.commands import rest_lsp
from tests.support.service import eventually, texts, write_project

CUE, ANSWER = "total_price = ", "sum(prices)"


@pytest.fixture
def model(scripted):
    scripted.script[CUE] = ANSWER
    return scripted


def test_a_busy_window_cannot_starve_another(model, editors):
    busy, other = editors(), editors()
    uris = [editor.open("untitled:1", CUE) for editor in (busy, other)]
    busy.wait_until_ready()
    other.wait_until_ready()
    model.hold()
    passes = model.passes
    busy.ask(uris[0], len(CUE))
    eventually(lambda: model.passes > passes)
    waiting = other.ask(uris[1], len(CUE))
    other.statistics()  # answered after the request is queued

    for _ in range(len(ANSWER) + 5):  # a new key for every pass
        busy.ask(uris[0], len(CUE), invoked=True)
        busy.statistics()
        passes = model.passes
        model.permits.release()
        eventually(lambda: model.passes > passes)  # noqa: B023

    assert texts(other.result(waiting)["items"]) == [ANSWER]


def test_generate_uses_the_daemon_and_gives_way_to_a_key(model, editors):
    story = "".join(f"{number}," for number in range(40))
    model.script["count: "] = story
    editor = editors()
    uri = editor.open("untitled:1", CUE)
    editor.wait_until_ready()
    model.hold()
    passes = model.passes
    with ThreadPoolExecutor() as pool:
        command = pool.submit(rest_lsp, "generate", "--draft", "none", stdin="count: ")
        eventually(lambda: model.passes > passes)
        request = editor.ask(uri, len(CUE))
        editor.statistics()
        model.permits.release(len(ANSWER) + 5)

        assert texts(editor.result(request)["items"]) == [ANSWER]
        assert not command.done()
        model.release()
        assert command.result().stdout == story + "\n"


def test_generate_resumes_where_a_key_stopped_it(model, editors):
    model.script["count: "] = story = "".join(f"{number}," for number in range(40))
    editor = editors()
    uri = editor.open("untitled:1", CUE)
    editor.wait_until_ready()
    model.hold()
    with ThreadPoolExecutor() as pool:
        command = pool.submit(rest_lsp, "generate", "--draft", "none", stdin="count: ")
        model.permits.release(20)
        eventually(lambda: any(story[:15] in text for text in model.seen))
        request = editor.ask(uri, len(CUE))
        editor.statistics()
        model.release()
        assert texts(editor.result(request)["items"]) == [ANSWER]
        assert command.result().stdout == story + "\n"
    assert model.seen.count(f"count: {story[:10]}") == 1


def test_two_windows_on_one_file_keep_their_own_suggestions(model, editors, tmp_path):
    root = write_project(tmp_path, {})
    first, second = editors([root]), editors([root], {"max_tokens": 99})
    uri = first.open(root / "shop.py", CUE)
    first.wait_until_ready()
    assert texts(first.complete(uri, len(CUE))) == [ANSWER]
    second.complete(second.open(root / "shop.py", f"x = 1\n{CUE}"), 3)
    hits = first.statistics()["cache_hits"]
    assert texts(first.complete(uri, first.insert(uri, len(CUE), ANSWER[0]))) == [ANSWER[1:]]
    assert first.statistics()["cache_hits"] == hits + 1


def test_complete_through_the_daemon_is_never_a_cached_answer(model, editors, tmp_path):
    editor = editors([write_project(tmp_path, {"shop.py": CUE})])
    editor.complete(editor.open(tmp_path / "shop.py", CUE), len(CUE))

    answer = json.loads(rest_lsp("complete", "shop.py:1", "--json", cwd=tmp_path).stdout)

    assert answer["text"] == ANSWER and answer["steps"] > 0
    assert editor.statistics()["requests"] == 2


@pytest.mark.parametrize(
    ("failure", "message"), [(MemoryError(), "Out of memory"), (KeyError(CUE), "Internal error")]
)
def test_after_a_failed_pass_the_next_request_works(model, editors, caplog, failure, message):
    editor = editors()
    uri = editor.open("untitled:1", CUE)
    editor.wait_until_ready()
    model.failure = failure

    assert editor.complete(uri, len(CUE)) == []
    status = editor.notifications("rest-lsp/status")[-1]
    assert status["state"] == "error" and status["message"].startswith(message)

    assert texts(editor.complete(uri, len(CUE))) == [ANSWER]
    editor.wait_for(lambda: editor.notifications("rest-lsp/status")[-1]["state"] == "ready")
    assert CUE not in caplog.text + json.dumps(editor.received)


def test_a_failed_load_is_reported_once_and_not_retried(model, editors, monkeypatch):
    attempts = []

    def run_out_of_memory(*_):
        attempts.append(1)
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr("rest_lsp.engine.load.load_engine", run_out_of_memory)
        editor = editors()
        uri = editor.open("untitled:1", CUE)
        for _ in range(5):
            assert editor.complete(uri, len(CUE)) == []
        assert editor.statistics()["state"] == "error"
        assert len(attempts) == len(editor.notifications("window/showMessage")) == 1

    editor.request("workspace/executeCommand", {"command": "rest-lsp.reindex"})
    assert texts(editor.complete(uri, len(CUE))) == [ANSWER]


def test_a_model_whose_only_request_was_cancelled_is_unloaded(model, editors):
    model.hold()  # a load times a few passes
    editor = editors([], {"idle_unload_s": 0.2})
    request = editor.ask(editor.open("untitled:1", CUE), len(CUE))
    eventually(lambda: model.passes)
    editor.notify("$/cancelRequest", {"id": request})
    editor.close_document("untitled:1")
    assert editor.reply(request)["error"]["code"] == -32800

    model.release()

    eventually(lambda: (it := editor.statistics())["model_loads"] and not it["loaded"])


def test_the_longest_wish_to_keep_the_model_holds(model, editors):
    editor = editors([], {"idle_unload_s": 0})
    editor.wait_until_ready()

    rest_lsp("generate", stdin=CUE, env={"REST_LSP_IDLE_UNLOAD_S": "0.001"})
    time.sleep(0.2)

    status = editor.statistics()
    assert (status["loaded"], status["model_loads"]) == (True, 1)


def test_unloading_frees_the_engine_and_the_drafter(model, editors, tmp_path, monkeypatch):
    loaded = weakref.WeakSet()

    class Drafter:
        def __init__(self, model, engine):
            loaded.update([self, engine])

    monkeypatch.setattr("rest_lsp.daemon.runtime.load_learned", Drafter)
    editor = editors([write_project(tmp_path, {})], {"draft": "buffer"})
    assert editor.complete(editor.open(tmp_path / "a.py", CUE), len(CUE))
    editor.wait_until_ready()
    assert len(loaded) == 2

    editor.configure({"idle_unload_s": 0.01})

    eventually(lambda: not loaded)


@pytest.mark.posix
def test_memory_stays_flat_over_a_soak(model, editors, tmp_path):
    editor = editors([write_project(tmp_path, {})], {"max_tokens": 2, "draft": "history"})
    server = psutil.Process(editor.process.pid)

    def work(numbers):
        for number in numbers:
            text = f"# {number}\n{CUE}"
            uri = editor.open(
                tmp_path / f"file_{number}.py", text + ("\n# " + "long comment " * 12) * 320
            )
            editor.complete(uri, editor.insert(uri, len(text), "s"))
            editor.close_document(uri)
        editor.wait_until_ready()
        model.seen.clear()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], server.memory_info().rss

    work(range(1))
    tracemalloc.start()
    try:
        service_before, server_before = work(range(1, 20))
        threads, descriptors = threading.active_count(), server.num_fds()
        service_after, server_after = work(range(20, 70))
    finally:
        tracemalloc.stop()

    # Keeping each document would add 2.5 MB.
    assert service_after - service_before < 1e6 and server_after - server_before < 1.5e6
    assert threading.active_count() <= threads and server.num_fds() == descriptors
