"""A connection between a client and the service: a message a line, over a stream socket."""

import contextlib
import queue
import selectors
import socket
import threading
from typing import Any

from rest_lsp.daemon.messages import Answer, Message, Question, Reply, decode, encode

MAX_MESSAGE_BYTES = 256 * 2**20
MAX_UNSENT_MESSAGES = 10_000


class Channel:
    """Any thread may send, and never waits for the other side. One thread receives, and closes."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        self._socket = connection
        self._received = bytearray()
        self._readable = selectors.DefaultSelector()
        self._readable.register(connection, selectors.EVENT_READ)
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._write, name="outbox", daemon=True).start()

    def send(self, message: Message | Question[Any]) -> None:
        """A failure ends the connection, which the receiver then learns."""
        if self._outbox.qsize() > MAX_UNSENT_MESSAGES:
            return self._shut_down(socket.SHUT_RDWR)
        self._outbox.put(encode(message))

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message, or None once the other side is gone or speaks nonsense."""
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            if not self._readable.select(timeout):
                raise TimeoutError
            try:
                chunk = self._socket.recv(2**16)
            except OSError:
                return None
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

    def hang_up(self) -> None:
        """Wakes the receiver, from any thread."""
        self._shut_down(socket.SHUT_RD)

    def close(self) -> None:
        """What was sent before is still delivered."""
        self._readable.close()
        self._outbox.put(b"")

    def _write(self) -> None:
        with self._socket:
            while line := self._outbox.get():
                try:
                    self._socket.sendall(line)
                except OSError:
                    self.hang_up()

    def _shut_down(self, how: int) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(how)
