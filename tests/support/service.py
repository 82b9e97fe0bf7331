"""Fixtures that put a real `rest-lsp serve` before the service, and leave no process behind."""

import threading
import time

import numpy as np
import psutil
import pytest

from rest_lsp.bench.support.editor import Editor
from rest_lsp.daemon.address import Address, transport
from rest_lsp.daemon.client import stop_daemons
from rest_lsp.daemon.process import accept
from rest_lsp.daemon.service import Service
from rest_lsp.engine.backend import TOP_K, Verdict
from rest_lsp.engine.engine import Engine
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.settings import load_settings
from tests.support.models import tiny_tokenizer

DEADLINE_S = 180


def eventually(condition):
    deadline = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def texts(items):
    return [item["insertText"] for item in items]


def write_project(root, files):
    (root / ".git").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


class ScriptedBackend:
    """A model that follows each cue in `script` with its answer. Tests can hold its passes."""

    description, notice = "scripted", None
    max_length, slots, prefill_chunk, timed_rows = 2048, 2, 64, (1, 65)

    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.script = {}
        self.seen = []  # the text before each verifying pass
        self.passes = 0
        self.permits = None  # a semaphore that each pass takes from
        self.failure = None  # raised by the next pass
        self._caches = [[], []]

    def hold(self):
        self.permits = threading.Semaphore(0)

    def release(self):
        permits, self.permits = self.permits, None
        if permits:
            permits.release()

    def read(self, slot, start, tokens):
        self._begin_pass()
        self._caches[slot][start:] = map(int, tokens)

    def verify(self, slot, start, tree, sampling, draws):
        before, paths = self._caches[slot][:start], []
        for token, parent in zip(tree.tokens.tolist(), tree.parents.tolist(), strict=True):
            paths.append([*(paths[parent] if paths else before), token])
        self.seen.append(self.tokenizer.decode(paths[-1]))
        self._begin_pass()
        self._caches[slot][start:] = tree.tokens.tolist()
        logits = np.zeros((len(paths), self.tokenizer.size), np.float32)
        for row, path in enumerate(paths):
            logits[row, self._next_token(self.tokenizer.to_bytes(path[-400:]))] = 30
        top = np.argsort(-logits, kind="stable")[:, :TOP_K].astype(np.int32)
        probabilities = (np.take_along_axis(logits, top, 1) > 0).astype(np.float32)
        return Verdict(top, probabilities, logits.__getitem__)

    def keep(self, slot, start, rows):
        cache = self._caches[slot]
        cache[start:] = [cache[start + row] for row in rows]

    def copy(self, source, target, length):
        self._caches[target] = self._caches[source][:length]

    def close(self):
        pass

    def _begin_pass(self):
        self.passes += 1
        if permits := self.permits:
            assert permits.acquire(timeout=DEADLINE_S)
        failure, self.failure = self.failure, None
        if failure:
            raise failure

    def _next_token(self, text):
        """The next byte of the line that `text` has begun, or the end of the text."""
        for cue, answer in self.script.items():
            whole = (cue + answer).encode()
            # Healing takes back the end of the cue, so half of it is enough.
            for length in range(len(whole) - 1, len(cue.encode()) // 2, -1):
                if text.endswith(whole[:length]):
                    return self.tokenizer.pieces.index(whole[length : length + 1])
        return 0


@pytest.fixture
def editors(tmp_path):
    """Starts editor windows. Afterwards each must shut down cleanly, and the daemon is stopped."""
    started = []

    def start(folders=(), settings=None, **options):
        started.append(Editor(folders, settings, timeout=DEADLINE_S, **options))
        return started[-1]

    try:
        yield start
        for editor in started:
            if editor.process.poll() is None:
                editor.close()
                assert editor.process.returncode == 0
    finally:
        for editor in started:
            editor.kill()
        stop_daemons()


@pytest.fixture
def scripted(tmp_path_factory, monkeypatch, editors):
    """The real service and engine on a scripted backend, at the daemon's address."""
    folder = tmp_path_factory.mktemp("scripted")
    tiny_tokenizer().save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text('{"eos_token_id": 0}')
    (folder / "model.safetensors").touch()
    backend = ScriptedBackend(Tokenizer.load(folder))
    monkeypatch.setattr("rest_lsp.engine.load.load_engine", lambda *_: Engine(backend))
    monkeypatch.setenv("REST_LSP_MODEL", str(folder))
    monkeypatch.setenv("REST_LSP_TIME_BUDGET_MS", "0")

    backend.service = service = Service()
    address = Address.of(load_settings())
    listener = transport.Listener(address.path)
    threading.Thread(target=accept, args=(listener, service), daemon=True).start()
    yield backend
    backend.release()
    address.path.unlink()
    listener.close()
    service.close()
