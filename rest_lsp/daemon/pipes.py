"""On Windows, the daemon listens on a named pipe.

Any user can list pipes, and take the name of one that has gone. So each side first proves that it
can read a key, which lies with the pipe's name in the user's private folder.
"""

import contextlib
import secrets
import threading
from collections.abc import Callable
from multiprocessing import AuthenticationError, Pipe, connection
from pathlib import Path
from typing import Any

from rest_lsp.state import write_atomically

_GREETING_S = 10
_BROKEN = (OSError, EOFError, AuthenticationError)


class PipeStream:
    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self._woken, self._wake = Pipe(duplex=False)

    def read(self, timeout: float | None) -> bytes:
        if not (ready := connection.wait([self._woken, self._pipe], timeout)):
            raise TimeoutError
        with contextlib.suppress(*_BROKEN):
            return b"" if self._woken in ready else bytes(self._pipe.recv_bytes())
        return b""

    def write(self, data: bytes) -> None:
        self._pipe.send_bytes(data)

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._wake.send_bytes(b".")

    def close(self) -> None:
        for end in self._pipe, self._woken, self._wake:
            end.close()


class Listener:
    def __init__(self, path: Path) -> None:
        self._listener, self._key = connection.Listener(), secrets.token_hex().encode()
        write_atomically(path, f"{self._listener.address}\n".encode() + self._key)

    def accept(self, serve: Callable[[PipeStream], None]) -> None:
        """Waits for one client, and serves it on a new thread."""

        def admit(pipe: Any) -> None:
            try:
                connection.deliver_challenge(pipe, self._key)
                connection.answer_challenge(pipe, self._key)
            except _BROKEN:
                pipe.close()
            else:
                serve(PipeStream(pipe))

        threading.Thread(target=admit, args=(self._listener.accept(),), daemon=True).start()

    def close(self) -> None:
        self._listener.close()


def connect(path: Path) -> PipeStream | None:
    with contextlib.suppress(ValueError, *_BROKEN):
        name, key = path.read_bytes().split(b"\n")
        pipe = connection.Client(name.decode())
        if pipe.poll(_GREETING_S):
            connection.answer_challenge(pipe, key)
            connection.deliver_challenge(pipe, key)
            return PipeStream(pipe)
    return None
