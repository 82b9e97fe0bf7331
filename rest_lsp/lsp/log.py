"""The editor's log of this server, with the daemon's log copied in. Neither holds source text."""

import contextlib
import os
from pathlib import Path

from lsprotocol import types
from pygls.protocol import JsonRPCProtocol

MAX_COPIED_BYTES = 16_000


class EditorLog:
    def __init__(self, protocol: JsonRPCProtocol) -> None:
        self._protocol = protocol
        self._daemon_log: Path | None = None
        self._copied = (0, 0)  # the file's inode, and the bytes of it that were seen

    def write(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        """What the daemon logged meanwhile goes first: it is often the cause."""
        with contextlib.suppress(OSError):
            if entries := self._read_daemon_log():
                self._send(f"From the daemon's log:\n{entries}", types.MessageType.Info)
        self._send(message, kind)

    def follow(self, daemon_log: Path) -> None:
        if daemon_log != self._daemon_log:
            self._daemon_log = daemon_log
            self.write(f"The daemon's log is {daemon_log}")

    def _read_daemon_log(self) -> str:
        if self._daemon_log is None:
            return ""
        with self._daemon_log.open("rb") as file:
            status, (inode, seen) = os.fstat(file.fileno()), self._copied
            if status.st_ino != inode or status.st_size < seen:  # a new daemon's
                seen = 0
            file.seek(max(seen, status.st_size - MAX_COPIED_BYTES))
            entries = file.read(MAX_COPIED_BYTES)
            self._copied = status.st_ino, file.tell()
        return entries.decode(errors="replace").strip()

    def _send(self, message: str, kind: types.MessageType) -> None:
        self._protocol.notify(types.WINDOW_LOG_MESSAGE, types.LogMessageParams(kind, message))
