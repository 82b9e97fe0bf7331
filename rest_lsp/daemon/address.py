"""Where a model's daemon listens: a Unix socket in the user's private state folder."""

import hashlib
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock

from rest_lsp.settings import ENGINE_SETTINGS, Settings
from rest_lsp.state import home, private_folder

FOLDER = "run"
MAX_SOCKET_PATH = 100  # sun_path holds 104 bytes on macOS and 108 on Linux


def engine_key(settings: Settings) -> str:
    """Equal for settings that one loaded model can serve."""
    values = repr([getattr(settings, name) for name in ENGINE_SETTINGS])
    return hashlib.sha256(values.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Address:
    path: Path

    @classmethod
    def of(cls, settings: Settings) -> "Address":
        return cls(private_folder(FOLDER) / f"{engine_key(settings)}.sock")

    @classmethod
    def all(cls) -> list["Address"]:
        return [cls(path) for path in sorted((home() / FOLDER).glob("*.sock"))]

    @property
    def log(self) -> Path:
        return self.path.with_suffix(".log")

    @property
    def pid_file(self) -> Path:
        return self.path.with_suffix(".pid")

    def process(self) -> psutil.Process | None:
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(self.pid_file.read_text()))
            if str(self.path) in process.cmdline():  # the number may be another program's by now
                return process
        return None

    def is_suspended(self) -> bool:
        with suppress(psutil.Error):
            return bool((process := self.process()) and process.status() == psutil.STATUS_STOPPED)
        return False

    def lock(self) -> FileLock:
        """Held while the socket is made or removed, so that racing windows start one daemon."""
        return FileLock(self.path.with_suffix(".lock"), timeout=60)

    def connect(self) -> socket.socket | None:
        if not hasattr(socket, "AF_UNIX"):
            return None
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(10)
        try:
            with self._short_path() as path:
                connection.connect(path)
        except OSError:
            connection.close()
            return None
        return connection

    def listen(self) -> socket.socket:
        """Replaces whatever a killed daemon left behind."""
        self.path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        try:
            with self._short_path() as path:
                listener.bind(path)
            listener.listen()
        except OSError:
            listener.close()
            raise
        return listener

    @contextmanager
    def _short_path(self) -> Iterator[str]:
        """The socket's path, through a passing symbolic link when it is too long to bind."""
        if len(os.fsencode(self.path)) <= MAX_SOCKET_PATH:
            yield str(self.path)
            return
        short_temp = None if len(os.fsencode(tempfile.gettempdir())) < 60 else "/tmp"
        with tempfile.TemporaryDirectory(dir=short_temp) as folder:
            link = Path(folder, FOLDER)
            link.symlink_to(self.path.parent)
            yield str(link / self.path.name)
