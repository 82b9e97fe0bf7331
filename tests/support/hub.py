"""A stand-in for the hub on loopback. It serves the tiny model under the smallest one's name."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rest_lsp.models.auto import BY_SIZE

COMMIT = "c" * 40
SERVED = BY_SIZE[-1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.command} {self.path}")
        parts = self.path.partition("?")[0].removeprefix("/api/models").strip("/").split("/")
        name, files = "/".join(parts[:2]), self.server.files
        if self.server.trouble == "stalls":
            self.server.closing.wait()
        elif self.server.trouble:
            self.reply(self.server.trouble, b"{}", {"Retry-After": 1})
        elif name == "someone/gated":
            self.reply(403, b"{}", {"X-Error-Code": "GatedRepo"})
        elif name not in self.server.served:
            self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        elif parts[2] == "resolve":
            body = files[parts[-1]]
            headers = {"X-Repo-Commit": COMMIT, "ETag": digest(body)}
            self.reply(200, body, {**headers, "X-Linked-Size": self.server.size_of(body)})
        elif parts[2] == "tree":
            tree = [
                {"type": "file", "path": f, "size": self.server.size_of(b), "oid": digest(b)}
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
            with suppress(ConnectionError):
                self.wfile.write(body[: len(body) // 2])
                if self.path.endswith(".safetensors"):
                    self.server.flowing.wait()
                self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *_):
        pass


def digest(body):
    return hashlib.sha1(body).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self, files, cache):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files | {"modeling.py": b"raise SystemExit", "pytorch_model.bin": b"pickle"}
        self.cache = cache
        self.requests = []
        self.claimed_size = 0
        self.served = {SERVED}
        self.trouble = None  # a status for every request, or "stalls"
        self.closing = threading.Event()
        self.flowing = threading.Event()  # cleared, it stalls the weights half way
        self.flowing.set()

    def size_of(self, body):
        return self.claimed_size or len(body)

    def pieces(self):
        return list(self.cache.rglob("*.incomplete"))

    def weight_downloads(self):
        return sum(it.startswith("GET") and it.endswith(".safetensors") for it in self.requests)

    def is_stalled(self):
        return self.weight_downloads() and len(self.pieces()) == 1


@pytest.fixture
def hub(tiny_model, tmp_path, monkeypatch):
    files = {file.name: file.read_bytes() for file in tiny_model.iterdir()}
    server = Hub(files, tmp_path / "hub" / "hub")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_HUB_ETAG_TIMEOUT", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.flowing.set()
    server.closing.set()
    server.shutdown()
    server.server_close()
