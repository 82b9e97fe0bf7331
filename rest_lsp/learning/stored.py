"""A small JSON file in the state folder. A damaged one, or one of a later version, is empty."""

import contextlib
import hashlib
import json
import threading
from pathlib import Path
from typing import Any

from rest_lsp.errors import UserError
from rest_lsp.state import home, is_really_in, private_folder, write_atomically

FORMAT_VERSION = 1
_FOLDER = "learned"
_DELAY_S = 10


class Stored:
    def __init__(self, kind: str, model: str = "") -> None:
        digest = f"-{hashlib.sha256(model.encode()).hexdigest()[:12]}" * bool(model)
        self.path = home() / _FOLDER / f"{kind}{digest}.json"
        self._content: dict[str, Any] = {}
        self._stamp: int | None = None
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def read(self) -> dict[str, Any]:
        """The same object, until another process has written or deleted the file."""
        with self._lock:
            if (stamp := _stamp_of(self.path)) != self._stamp:
                self._stamp, self._content = stamp, {}
                with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
                    found = json.loads(self.path.read_bytes())
                    self._content = dict(found) if found["version"] == FORMAT_VERSION else {}
            return self._content

    def write(self, content: dict[str, Any]) -> None:
        """Soon, and on another thread, so that no key waits for the disk."""
        with self._lock:
            self._content = content
            if not self._timer:
                self._timer = threading.Timer(_DELAY_S, self._flush_if_possible)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        with self._lock:
            timer, self._timer, content = self._timer, None, self._content
            if not timer or _stamp_of(self.path) != self._stamp:  # It was reset meanwhile.
                return
            timer.cancel()
            private_folder(_FOLDER)
            write_atomically(self.path, json.dumps(content | {"version": FORMAT_VERSION}).encode())
            self._stamp = _stamp_of(self.path)

    def _flush_if_possible(self) -> None:
        with contextlib.suppress(OSError, UserError):  # a full disk must not end suggestions
            self.flush()

    close = _flush_if_possible


def forget_all() -> int:
    """Returns the number of files."""
    files = [it for it in (home() / _FOLDER).glob("*.json") if is_really_in(it, home())]
    for file in files:
        file.unlink()
    return len(files)


def _stamp_of(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime_ns
    return None
