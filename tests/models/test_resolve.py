"""Finding and downloading models, against a stand-in for the hub on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from rest_lsp.models import hardware, resolve
from rest_lsp.settings import Settings
from tests.support.commands import refusal, rest_lsp
from tests.support.gguf_files import save_gguf

COMMIT = "c" * 40
OPEN_AUTO = """
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
seen = [(0, 0)]
model = open_model(Settings(device="cpu"), lambda what, *counts: seen.append(counts))
print(model.name, max(seen)[0], *sorted(file.name for file in model.folder.iterdir()))
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        parts = self.path.partition("?")[0].removeprefix("/api/models").strip("/").split("/")
        name, files = "/".join(parts[:2]), self.server.files
        if name == "someone/gated":
            self.reply(403, b"{}", {"X-Error-Code": "GatedRepo"})
        elif name != resolve.BY_SIZE[-1]:
            self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        elif parts[2] == "resolve":
            body = files[parts[-1]]
            self.reply(200, body, {"X-Repo-Commit": COMMIT, "ETag": digest(body)})
        elif parts[2] == "tree":
            tree = [
                {"type": "file", "path": f, "size": len(b), "oid": digest(b)}
                for f, b in files.items()
            ]
            self.reply(200, json.dumps(tree).encode())
        else:
            siblings = [{"rfilename": file} for file in files]
            self.reply(200, json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode())

    do_HEAD = do_GET

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def digest(body):
    return hashlib.sha1(body).hexdigest()


@pytest.fixture
def hub(tiny_model, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.requests = []
    server.files = {file.name: file.read_bytes() for file in tiny_model.iterdir()}
    server.files |= {"modeling.py": b"raise SystemExit", "pytorch_model.bin": b"pickle"}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.shutdown()
    server.server_close()


def open_auto():
    return subprocess.run([sys.executable, "-c", OPEN_AUTO], capture_output=True, text=True)


def test_auto_falls_back_says_so_and_then_starts_without_the_hub(hub):
    first = open_auto()
    assert first.returncode == 0, first.stderr
    name, downloaded, *files = first.stdout.split()
    assert name == resolve.BY_SIZE[-1]
    assert f"will not serve {resolve.BY_SIZE[-2]}" in first.stderr
    assert int(downloaded) >= len(hub.files["model.safetensors"])
    assert all(file.endswith((".json", ".safetensors")) for file in files)
    hub.requests.clear()
    second = open_auto()
    assert (second.stdout.split()[0], second.stderr, hub.requests) == (name, "", [])


def test_doctor_names_the_model_that_auto_will_open(hub, home):
    def reported():
        lines = rest_lsp("doctor", "--model", "auto", "--device", "cpu").stdout.splitlines()
        return next(line.split()[2] for line in lines if line.split()[1] == "model")

    assert open_auto().stdout.split()[0] == reported() == resolve.BY_SIZE[-1]
    (home / "models" / "auto.json").unlink()
    assert reported() == resolve.candidates(Settings(device="cpu"))[0]


def test_a_quantization_is_downloaded_alone_and_then_starts_without_the_hub(
    hub, tiny_model, tmp_path
):
    content = save_gguf(tiny_model, tmp_path / "m.gguf").read_bytes()
    names = ["m-q8_0", "mmproj-Q8_0", "m.Q4_K_M", "m-BF16", "m-f16-00001-of-00002"]
    hub.files = {f"{name}.gguf": content + name.encode() for name in names}
    name = resolve.BY_SIZE[-1]
    rest_lsp("index", tmp_path, "--model", f"{name}:Q8_0")
    assert [file.name for file in tmp_path.glob("hub/**/*.gguf")] == ["m-q8_0.gguf"]
    hub.requests.clear()
    rest_lsp("index", tmp_path, "--model", f"{name}:q8_0")
    assert hub.requests == []
    assert "FAIL" not in rest_lsp("doctor", "--model", f"{name}:Q8_0", "--device", "cpu").stdout
    for wanted, message in [
        (":Q4_K", "has no Q4_K file. Use one of BF16, Q4_K_M"),
        (":F16", "comes in several parts"),
    ]:
        assert message in refusal("generate", "--model", name + wanted, stdin="x")


def test_a_stored_choice_of_format_1_is_kept(hub, home):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/models-1", home / "models")
    assert open_auto().stdout.split()[0] == resolve.BY_SIZE[-1]
    assert not any("Qwen" in path for path in hub.requests)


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


@pytest.mark.skipif(os.name == "nt", reason="uses a shell script as nvidia-smi")
@pytest.mark.parametrize(
    ("mib", "quantize", "usable", "expected"),
    [
        (24564, "none", True, "CodeLlama"),
        (8188, "auto", True, "CodeLlama"),
        (8188, "none", True, "1.5B"),
        (4096, "auto", True, "0.5B"),
        (24564, "none", False, "0.5B"),
    ],
)
def test_auto_follows_the_card_that_torch_can_use(
    mib, quantize, usable, expected, tmp_path, monkeypatch
):
    (tmp_path / "torch.py").write_text(f"class cuda:\n    is_available = lambda: {usable}\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {mib}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert hardware.likely_device("auto") == "cuda"
    assert expected in resolve.candidates(Settings(quantize=quantize))[0]
