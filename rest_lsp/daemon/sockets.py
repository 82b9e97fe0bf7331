"""Where there are Unix sockets, the daemon listens on one. Its folder keeps other users out."""

import contextlib
import os
import selectors
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

MAX_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux


class SocketStream:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        self._socket = connection

    def read(self, timeout: float | None) -> bytes:
        if timeout is not None:
            with selectors.DefaultSelector() as readable:
                readable.register(self._socket, selectors.EVENT_READ)
                if not readable.select(timeout):
                    raise TimeoutError
        with contextlib.suppress(OSError):
            return self._socket.recv(2**16)
        return b""

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RD)

    def close(self) -> None:
        self._socket.close()


class Listener:
    def __init__(self, path: Path) -> None:
        """Replaces whatever a killed daemon left behind."""
        path.unlink(missing_ok=True)
        self._socket = socket.socket(socket.AF_UNIX)
        with _shortened(path) as short:
            self._socket.bind(short)
        self._socket.listen()

    def accept(self, serve: Callable[[SocketStream], None]) -> None:
        """Waits for one client, and serves it on a new thread."""
        with contextlib.suppress(ConnectionAbortedError):
            stream = SocketStream(self._socket.accept()[0])
            threading.Thread(target=serve, args=(stream,), daemon=True).start()

    def close(self) -> None:
        SocketStream(self._socket).hang_up()
        self._socket.close()


def connect(path: Path) -> SocketStream | None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(10)
    try:
        with _shortened(path) as short:
            connection.connect(short)
    except OSError:
        connection.close()
        return None
    return SocketStream(connection)


@contextlib.contextmanager
def _shortened(path: Path) -> Iterator[str]:
    """The path, through a passing symbolic link when it is too long to bind."""
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
        yield str(path)
        return
    short_temp = None if len(os.fsencode(tempfile.gettempdir())) < 60 else "/tmp"
    with tempfile.TemporaryDirectory(dir=short_temp) as folder:
        link = Path(folder, "run")
        link.symlink_to(path.parent)
        yield str(link / path.name)
