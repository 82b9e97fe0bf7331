"""Keys, web pages, bad requests and several users."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rest_lsp.bench.support.http_service import http_service
from tests.support.commands import refusal
from tests.support.service import eventually, write_project

KEYS = {name: name * 16 for name in "abcdefgh"}
CODE = "def bill(prices, tax):\n    total = sum("


@pytest.fixture
def team(scripted, tmp_path):
    shop = write_project(tmp_path / "shop", {"tax.py": "def levy_for_zanzibar(price): ...\n"})
    tables = "".join(f'[keys.{name}]\nkey = "{key}"\n' for name, key in KEYS.items())
    (tmp_path / "keys.toml").write_text(f'version = 1\n{tables}workspaces = ["shop"]\n')
    scripted.script = {"total = sum(": "prices) + tax\n"}
    with http_service(["--keys", tmp_path / "keys.toml", "--workspace", shop]) as service:
        yield service


def test_pages_and_strange_hosts_are_refused(served):
    for headers in ({"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "example.com"}):
        assert served.call("/v1/models", **headers)[0] == 403
    for headers in (
        {"Origin": "vscode-file://vscode-app"},
        {"Host": "localhost:1"},
        {"Host": "[::1]"},
    ):
        assert served.call("/v1/models", **headers)[0] == 200


def test_it_does_not_start_unsafely(tmp_path):
    assert "Pass --keys" in refusal("http", "--host", "0.0.0.0")
    for text, message in [
        ("[keys", "is not TOML"),
        ("", "[keys.NAME]"),
        ('[keys.a]\nkey = "short"', "16 or more"),
        (f'[keys.a]\nkey = "{KEYS["a"]}"\nworkspaces = ["."]', "Serve it with --workspace"),
        ("version = 2", "later version"),
    ]:
        (tmp_path / "keys.toml").write_text(text)
        assert message in refusal("http", "--keys", tmp_path / "keys.toml")


def test_a_key_is_needed_and_only_its_workspaces_are_read(team, scripted):
    assert team.call("/health")[0] == 200
    for path, key in (
        ("/metrics", ""),
        ("/v1/models", "Bearer undefined"),
        ("/api/tags", "Bearer é"),
    ):
        assert team.call(path, Authorization=key)[0] == 401

    def prompt_for(name):
        scripted.seen.clear()
        team.infill("import os\nprint(levy_", "", KEYS[name], n_cmpl=1)
        time.sleep(0.3)  # for the idle work, which chooses the context anew
        team.infill("import os\nprint(levy_f", "", KEYS[name])
        return "".join(scripted.seen)

    eventually(lambda: "levy_for_zanzibar(price)" in prompt_for("h"))
    assert "zanzibar" not in prompt_for("a")


def test_one_keys_prompt_is_not_cached_for_another(team):
    def read(name, typed=""):
        return team.infill(f"{'# a long heading' * 9}\n{CODE}{typed}", "", KEYS[name])["timings"]

    first, other, again = read("a"), read("b"), read("a", "z")
    assert first["cache_n"] == other["cache_n"] == 0 and first["prompt_n"] == other["prompt_n"]
    assert again["cache_n"] > again["prompt_n"]


def test_a_key_that_floods_is_refused_and_starves_nobody(team, scripted):
    def ask(name, number=0):
        body = {"input_prefix": f"# {name} {number}\n{CODE}", "input_suffix": "\n"}
        status, reply = team.call("/infill", body, Authorization=f"Bearer {KEYS[name]}")
        order.append(name if status == 200 else status)
        return json.loads(reply).get("content")

    def metrics():
        return team.call("/metrics", Authorization=f"Bearer {KEYS['a']}")[1]

    order = []
    scripted.hold()
    with ThreadPoolExecutor(20) as pool:
        flood = [pool.submit(ask, "a", number) for number in range(12)]
        eventually(lambda: order == [429] * 3)
        others = [pool.submit(ask, name) for name in "bcdefgh"]
        eventually(lambda: b"rest_lsp_waiting 16.0" in metrics())
        eventually(lambda: scripted.service._describe()["requests"] == 8)
        scripted.release()
    assert {it.result() for it in flood + others} == {"prices) + tax", None}
    assert order[-5:] == ["a"] * 5
    assert b'rest_lsp_requests_total{route="/infill",status="429"} 3.0' in metrics()


BAD = [
    ("/infill", b"{", 400, "not JSON"),
    ("/infill", b"[" * 100_000, 400, "not JSON"),
    ("/infill", b"\xff", 400, "not JSON"),
    ("/infill", [], 400, "not a JSON object"),
    ("/infill", {}, 400, "are missing"),
    ("/infill", {"input_prefix": 1}, 400, "must be a string"),
    ("/infill", {"input_prefix": "a" * 1_000_001}, 413, "characters"),
    ("/completion", {"prompt": [1, 2]}, 400, "must be a string"),
    ("/completion", {"prompt": "a", "stop": [1]}, 400, "'stop'"),
    ("/completion", {"prompt": "a", "temperature": float("nan")}, 400, "'temperature'"),
    ("/v1/chat/completions", {}, 404, "only completes text"),
    ("/infill", None, 405, "Not Allowed"),
    ("/infill", {"input_prefix": "\ud83d", "input_extra": [{"filename": "../\0"}]}, 200, ""),
]


def test_bad_requests_get_their_cause_and_the_next_is_served(served):
    for path, body, status, message in BAD:
        found, reply = served.call(path, body)
        assert found == status and message in reply.decode(), (path, reply)
    assert served.infill(CODE, "")["content"] == "prices) + tax"


def sending(service, data):
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=60)
    connection.sendall(data)
    return connection


def head(length):
    return b"POST /completion HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length


@pytest.mark.slow
def test_oversized_and_slow_requests_end_and_no_text_is_logged(served):
    with (
        sending(served, head(10**9)) as huge,
        sending(served, head(100) + b'{"prompt"') as slow,
        sending(served, b"POST /infill HT") as silent,
        sending(served, b"def secret_code():\r\n\r\n") as garbled,
    ):
        assert b" 413 " in huge.recv(999) and b" 400 " in garbled.recv(999)
        assert served.infill(CODE, "")["content"]
        assert b" 408 " in slow.recv(999) and silent.recv(999) == b""
    served.process.kill()
    assert served.process.stderr.read() == ""


def test_hanging_up_stops_the_model_within_a_pass(served, scripted):
    body, before = json.dumps({"prompt": "Once upon"}).encode(), scripted.passes
    scripted.hold()
    with sending(served, head(len(body)) + body):
        eventually(lambda: scripted.passes > before)
    eventually(lambda: not scripted.service.scheduler.busy)
    scripted.release()
    time.sleep(0.2)
    assert scripted.passes == before + 1
    assert served.infill(CODE, "")["content"]
