"""A real `rest-lsp http` on loopback, and llama.vim's way to ask it."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from rest_lsp.errors import UserError

_ABOVE, _BELOW = 256, 64  # lines that llama.vim sends
_START_S = 600


class HttpService:
    def __init__(self, process: subprocess.Popen[str], port: int) -> None:
        self.process, self.port = process, port
        self.url = f"http://127.0.0.1:{port}"

    def call(self, path: str, body: object = None, **headers: str) -> tuple[int, bytes]:
        """A POST if there is a body, which is sent as JSON unless it is bytes."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=_START_S)) as to:
            to.request("GET" if data is None else "POST", path, data, headers)
            return (response := to.getresponse()).status, response.read()

    def infill(self, before: str, after: str, key: str = "", **fields: object) -> dict[str, Any]:
        *above, line = before.split("\n")
        body = {
            "input_prefix": "\n".join(above[-_ABOVE:]) + "\n",
            "prompt": line if line.strip() else "",
            "input_suffix": "\n".join(after.split("\n")[: _BELOW + 1]) + "\n",
        }
        status, reply = self.call("/infill", body | fields, Authorization=f"Bearer {key}")
        if status != 200:
            raise UserError(f"rest-lsp http refused a request: {reply!r:.200}.")
        return dict(json.loads(reply))


@contextmanager
def http_service(
    flags: Sequence[object] = (), env: Mapping[str, str] | None = None
) -> Iterator[HttpService]:
    """Yields once the model is ready."""
    command = [sys.executable, "-P", "-m", "rest_lsp", "http", "--port", "0", *map(str, flags)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}
    ) as process:
        try:
            assert process.stderr
            if not (port := re.search(r"^Serving on .*:(\d+)$", line := process.stderr.readline())):
                raise UserError(f"rest-lsp http did not start: {line}")
            service, deadline = HttpService(process, int(port[1])), time.monotonic() + _START_S
            while b"Loading" in service.call("/health")[1] and time.monotonic() < deadline:
                time.sleep(0.05)
            yield service
        finally:
            process.kill()
