"""Finding and downloading models, against a stand-in for the hub on loopback."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from rest_lsp.models.auto import BY_SIZE
from tests.support.commands import REST_LSP, refusal, rest_lsp
from tests.support.gguf_files import save_gguf
from tests.support.hub import SERVED

OPEN_AUTO = """
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
seen = [(0, 0)]
model = open_model(Settings(device="cpu"), lambda what, *counts: seen.append(counts))
assert seen == sorted(seen) and len({total for _, total in seen[1:]}) <= 1
print(model.name, max(seen)[0], *sorted(file.name for file in model.folder.iterdir()))
"""


def open_auto():
    return subprocess.run([sys.executable, "-c", OPEN_AUTO], capture_output=True, text=True)


def test_auto_falls_back_says_so_and_returns_once_the_hub_serves_the_right_model(hub):
    first = open_auto()
    assert first.returncode == 0, first.stderr
    name, downloaded, *files = first.stdout.split()
    assert name == SERVED
    assert f"{BY_SIZE[-2]}. Using {SERVED} for now." in first.stderr
    assert int(downloaded) >= len(hub.files["model.safetensors"])
    assert all(file.endswith((".json", ".safetensors")) for file in files)
    assert "for now" in rest_lsp("doctor", "--device", "cpu", check=False).stdout

    hub.served = set(BY_SIZE)
    right = open_auto().stdout.split()[0]
    assert "Qwen" in right
    hub.requests.clear()
    last = open_auto()
    assert (last.stdout.split()[0], last.stderr, hub.requests) == (right, "", [])


TROUBLES = {403: "HTTP 403", "stalls": "did not answer in time", 429: "too many requests"}


def test_a_first_start_names_each_trouble_and_ends_on_the_right_model(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
    hub.served = set(BY_SIZE)
    for hub.trouble, cause in TROUBLES.items():
        assert cause in refusal("generate", "--device", "cpu", stdin="x")
    hub.trouble = None
    assert "Qwen" in open_auto().stdout.split()[0]


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_model_on_disk_stands_in_while_the_hub_has_trouble(hub, monkeypatch, trouble):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
    open_auto()
    hub.trouble = trouble
    start = open_auto()
    assert start.stdout.split()[0] == SERVED and "for now" in start.stderr


def test_a_model_on_disk_stands_in_when_the_download_fails(hub):
    open_auto()
    hub.served, hub.claimed_size = set(BY_SIZE), 10**15
    start = open_auto()
    assert start.stdout.split()[0] == SERVED and "GB free" in start.stderr


def test_a_quantization_is_downloaded_alone_and_then_starts_without_the_hub(
    hub, tiny_model, tmp_path
):
    content = save_gguf(tiny_model, tmp_path / "m.gguf").read_bytes()
    names = ["m-q8_0", "mmproj-Q8_0", "m.Q4_K_M", "m-BF16", "m.q5_0.v2", "m-f16-00001-of-00002"]
    hub.files = {f"{name}.gguf": content + name.encode() for name in names}
    name = SERVED
    rest_lsp("index", tmp_path, "--model", f"{name}:Q8_0")
    assert [file.name for file in tmp_path.glob("hub/**/*.gguf")] == ["m-q8_0.gguf"]
    hub.requests.clear()
    rest_lsp("index", tmp_path, "--model", f"{name}:q8_0")
    assert hub.requests == []
    assert "FAIL" not in rest_lsp("doctor", "--model", f"{name}:Q8_0", "--device", "cpu").stdout
    rest_lsp("index", tmp_path, "--model", f"{name}:Q5_0")
    for wanted, message in [
        (":Q4_K", "has no Q4_K file. Use one of BF16, Q4_K_M"),
        (":F16", "comes in several parts"),
    ]:
        assert message in refusal("generate", "--model", name + wanted, stdin="x")


def test_a_step_down_that_format_1_stored_lasts_only_as_long_as_its_cause(hub, home):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/models-1", home / "models")
    assert open_auto().stdout.split()[0] == SERVED
    hub.served = set(BY_SIZE)
    assert open_auto().stdout.split()[0] == "Qwen/Qwen2.5-Coder-0.5B"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("someone/gated", "is gated. Accept its terms"),
        ("someone/unknown", "does not serve the model someone/unknown"),
        ("not a name", "neither a folder nor a hub id"),
        ("./missing", "no model folder"),
        ("missing.gguf", "no model folder or file missing.gguf"),
    ],
)
def test_a_named_model_is_never_swapped(hub, model, message):
    assert message in refusal("generate", "--model", model, stdin="x")
    assert not any("SmolLM2" in path for path in hub.requests)


def test_a_socks_proxy_is_used(hub, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy", "HTTP_PROXY", "http_proxy"):
            monkeypatch.delenv(name, raising=False)
        proxy.settimeout(120)
        pull = [*REST_LSP, "models", "pull", SERVED]
        with (
            subprocess.Popen(pull, stderr=subprocess.DEVNULL) as process,
            proxy.accept()[0] as peer,
        ):
            assert peer.recv(1) == b"\x05"
            process.kill()
