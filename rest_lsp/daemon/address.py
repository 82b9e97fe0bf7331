"""Where a model's daemon listens: a file in the user's private state folder."""

import hashlib
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock

from rest_lsp.daemon.channel import Channel
from rest_lsp.settings import ENGINE_SETTINGS, Settings
from rest_lsp.state import home, private_folder

if sys.platform == "win32":
    from rest_lsp.daemon import pipes as transport
else:
    from rest_lsp.daemon import sockets as transport

FOLDER = "run"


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

    def connect(self) -> Channel | None:
        stream = transport.connect(self.path)
        return Channel(stream) if stream else None
