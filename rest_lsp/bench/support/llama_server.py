"""The server of llama.cpp or of its fork on loopback, as the peer in benchmarks."""

import http.client
import json
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from rest_lsp.bench.support.scratch import scratch_folder
from rest_lsp.errors import UserError

_HOST = "127.0.0.1"
_START_SECONDS = 180
_FLAGS = "-c 4096 -np 1 -fa on"


class Peer(NamedTuple):
    """Its flags keep it off the network, and are the fastest that docs/benchmarks.md lists."""

    name: str
    flags: str
    drafts: str


LLAMA_CPP = Peer(
    "llama.cpp",
    "--offline --no-webui",
    "--spec-type ngram-simple --spec-ngram-simple-size-n 2 --spec-ngram-simple-size-m 3",
)
IK_LLAMA_CPP = Peer(
    "ik_llama.cpp",
    "--webui none -rtr",
    "--spec-type ngram-simple:n_max=3,ngram_size_n=2,ngram_size_m=3",
)


class LlamaServer:
    """A context manager: the process runs from entry to exit."""

    def __init__(
        self,
        executable: Path,
        gguf: Path,
        threads: int = 0,
        flags: Sequence[str] = (),
        peer: Peer = LLAMA_CPP,
    ) -> None:
        if not Path(gguf).is_file():
            raise UserError(f"{gguf} is not a file. Name the model's weights in GGUF format.")
        self._command = [str(executable), "-m", str(gguf), "-t", str(threads or -1)]
        self._command += [*_FLAGS.split(), *peer.flags.split(), *flags]
        # Any local program or web page can reach a loopback port.
        self._key = secrets.token_hex(16)

    def __enter__(self) -> Self:
        with socket.create_server((_HOST, 0)) as probe:
            port = probe.getsockname()[1]
        self._connection = http.client.HTTPConnection(_HOST, port, timeout=600)
        with tempfile.TemporaryFile() as log, scratch_folder() as private:
            (key := private / "key").write_text(self._key, encoding="ascii")
            address = "--host", _HOST, "--port", str(port), "--api-key-file", str(key)
            try:
                self.process = subprocess.Popen(
                    [*self._command, *address],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            except OSError as error:
                problem = f"Cannot run {self._command[0]}: {error.strerror}."
                raise UserError(f"{problem} Name a llama-server executable.") from None
            try:
                if not self._wait_until_ready():
                    log.seek(0)
                    last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                    raise UserError(f"llama-server did not start ({last}). Check file and flags.")
            except BaseException:
                self.__exit__()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()
        self.process.kill()
        self.process.wait()

    def complete(
        self, prompt_ids: Sequence[int], max_tokens: int, cache_prompt: bool, **options: object
    ) -> dict[str, Any]:
        """Greedy. The reply has `content` and `timings`. `options` join the request."""
        body = {
            "prompt": list(prompt_ids),
            "n_predict": max_tokens,
            "cache_prompt": cache_prompt,
            # The cheapest greedy sampler: no other stage has to look at the whole vocabulary.
            "samplers": ["top_k"],
            "top_k": 1,
            "temperature": 0,
            **options,
        }
        return self._post("/completion", body)

    def infill(
        self, before: str, below: str, files: Sequence[tuple[str, str]], max_tokens: int
    ) -> dict[str, Any]:
        """As llama.vim asks: the cursor's line is the `prompt`, unless it is blank."""
        above, newline, line = before.rpartition("\n")
        body = {
            "input_prefix": above + newline,
            "input_suffix": below,
            "input_extra": [{"filename": path, "text": text} for path, text in files],
            "prompt": line if line.strip() else "",
            "n_predict": max_tokens,
            "cache_prompt": True,
            "samplers": ["top_k", "top_p", "infill"],
            "top_k": 40,
            "top_p": 0.99,
            "response_fields": ["content", "timings"],
        }
        return self._post("/infill", body)

    def _post(self, path: str, body: object) -> dict[str, Any]:
        try:
            status, reply = self._call("POST", path, json.dumps(body).encode())
        except (OSError, http.client.HTTPException) as error:
            raise UserError(f"llama-server stopped answering: {error}. Run it again.") from None
        if status != 200:
            raise UserError(f"llama-server refused a request: {reply!s:.200}. Check its flags.")
        return reply

    def _wait_until_ready(self) -> bool:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if self._call("GET", "/health")[0] == 200:
                    return True
            except (OSError, http.client.HTTPException):
                pass
            time.sleep(0.1)
        return False

    def _call(self, method: str, path: str, body: bytes | None = None) -> tuple[int, Any]:
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self._key}"}
        # A new connection costs 0.1 ms, and the server closes kept ones when they idle.
        try:
            self._connection.request(method, path, body, headers)
            response = self._connection.getresponse()
            return response.status, json.loads(response.read())
        finally:
            self._connection.close()
