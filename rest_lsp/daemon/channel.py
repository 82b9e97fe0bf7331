"""A connection between a client and the service: a message a line."""

import contextlib
import queue
import threading
from typing import Any, Protocol

from rest_lsp.daemon.messages import Answer, Message, Question, Reply, decode, encode

MAX_MESSAGE_BYTES = 256 * 2**20
MAX_UNSENT_MESSAGES = 10_000


class Stream(Protocol):
    def read(self, timeout: float | None) -> bytes:
        """Empty once either side has hung up. Raises TimeoutError."""

    def write(self, data: bytes) -> None: ...

    def hang_up(self) -> None:
        """Wakes the reader, from any thread."""

    def close(self) -> None: ...


class Channel:
    """Any thread may send, and never waits for the other side. One thread receives, and closes."""

    def __init__(self, stream: Stream) -> None:
        self.hang_up = stream.hang_up
        self._stream = stream
        self._received = bytearray()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._write, name="outbox", daemon=True).start()

    def send(self, message: Message | Question[Any]) -> None:
        """A failure ends the connection, which the receiver then learns."""
        if self._outbox.qsize() > MAX_UNSENT_MESSAGES:
            return self.hang_up()
        self._outbox.put(encode(message))

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message, or None once the other side is gone or speaks nonsense."""
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            chunk = self._stream.read(timeout)
            if not chunk or searched > MAX_MESSAGE_BYTES:
                return None
            self._received += chunk
        line = self._received[:end]
        del self._received[: end + 1]
        with contextlib.suppress(Exception):
            return decode(line)
        return None

    def ask(self, question: Question[Answer], timeout: float) -> Answer | None:
        """For a channel that is no window, and so gets no events. None if the service is gone."""
        self.send(question)
        reply = self.receive(timeout)
        return question.answer_in(reply) if isinstance(reply, Reply) else None

    def close(self) -> None:
        """What was sent before is still delivered."""
        self._outbox.put(b"")

    def _write(self) -> None:
        with contextlib.closing(self._stream):
            while line := self._outbox.get():
                try:
                    self._stream.write(line)
                except OSError:
                    self.hang_up()
