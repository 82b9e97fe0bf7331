"""Makes a file that changes again and again wait, so that it takes a small share of a core."""

import os
import stat
from pathlib import Path

from rest_lsp.indexing.selection import MAX_FILE_BYTES, RULE_FILES

BYTES_PER_S = 20_000  # For each file, in the long run: about 1% of what the tokenizer can do.
UPDATE_BYTES = 20_000  # An update costs as much as this, however small the file is.
BURST_S = 20.0  # A file may run this far ahead, so that a person's saves never wait.


class Backoff:
    def __init__(self, burst_s: float = BURST_S) -> None:
        self._burst_s = burst_s
        self._paid_until: dict[str, float] = {}
        self._waiting: set[str] = set()

    def admit(self, changed: set[str], now: float) -> set[str]:
        """The paths to look at now, of these and of those that were kept waiting."""
        self._paid_until = {path: end for path, end in self._paid_until.items() if end > now}
        paths, self._waiting = changed | self._waiting, set()
        for path in paths:
            if (size := _size(path)) is None:
                continue
            if (paid_until := self._paid_until.get(path, now)) > now + self._burst_s:
                self._waiting.add(path)
            else:
                self._paid_until[path] = paid_until + (size + UPDATE_BYTES) / BYTES_PER_S
        return paths - self._waiting


def _size(path: str) -> int | None:
    """None for what must not wait, as it may exclude something: a removal, a folder, a rule."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    may_wait = stat.S_ISREG(status.st_mode) and Path(path).name not in RULE_FILES
    return min(status.st_size, MAX_FILE_BYTES) if may_wait else None
