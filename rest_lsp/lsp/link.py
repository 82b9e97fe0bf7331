"""A window's connection to the service: made on demand, and again a bounded number of times."""

import asyncio
import contextlib
import itertools
import threading
import time
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lsprotocol import types

from rest_lsp.context.environments import Hints
from rest_lsp.daemon import launch, messages
from rest_lsp.daemon.address import Address, engine_key
from rest_lsp.daemon.channel import Channel
from rest_lsp.daemon.failures import explain
from rest_lsp.daemon.messages import Answer, Question, Reply, Status
from rest_lsp.lsp.documents import Document
from rest_lsp.lsp.reporter import Reporter
from rest_lsp.settings import Settings

MAX_LOSSES = 3
LOSS_WINDOW_S = 300
PROBE_S = 0.25  # a question that waits this long has the daemon checked for signs of life
LONGEST_SILENCE_S = 20


@dataclass(eq=False)
class _Connection:
    """Exists from before the channel is open."""

    queued: list[messages.Command | Question[Any]]
    channel: Channel | None = None
    address: Address | None = None
    shared: dict[str, Document] = field(default_factory=dict)
    probed_at: float | None = None  # set until the daemon next says anything
    status_before_stall: Status | None = None


class Link:
    """Used on the event loop only. Every call ends: with None if the service could not answer."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._configuration = messages.Configure(Settings(), (), is_editor=True)
        self._numbers = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Reply]] = {}
        self._connection: _Connection | None = None
        self._losses: deque[float] = deque(maxlen=MAX_LOSSES)  # those with no suggestion since

    @property
    def active(self) -> bool:
        return self._connection is not None and not self._connection.status_before_stall

    def configure(self, settings: Settings, folders: tuple[Path, ...]) -> None:
        old = self._configuration.settings
        self._configuration = messages.Configure(
            settings, folders, is_editor=True, hints=Hints.here(settings.python_environment)
        )
        if (engine_key(old), old.daemon) != (engine_key(settings), settings.daemon):
            self.send(messages.Release())
            self.close()
        self.send(self._configuration)
        self.connect(afresh=True)

    def connect(self, *, afresh: bool = False) -> None:
        if afresh:
            self._losses.clear()
        if self._connection is None and not self._given_up():
            self._connection = _Connection([self._configuration])
            self._reporter.take(Status("loading", "Starting"))
            arguments = (asyncio.get_running_loop(), self._connection)
            threading.Thread(target=self._receive, args=arguments, daemon=True).start()

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection and connection.channel:
            connection.channel.hang_up()
        for number in self._pending:
            self._resolve(Reply(number))
        self._reporter.end_progress()

    def send(self, message: messages.Command | Question[Any]) -> None:
        if self._connection and self._connection.channel:
            self._connection.channel.send(message)
        elif self._connection:
            self._connection.queued.append(message)

    def sync(self, documents: list[Document]) -> None:
        """Sends what the service lacks of these documents, and has it drop all others."""
        if (connection := self._connection) and self.active:
            known, connection.shared = connection.shared, {it.uri: it for it in documents}
            taken = [(it, it.take_edit(), known.get(it.uri) is it) for it in documents]
            opened = tuple(it.buffer for it, _, is_known in taken if not is_known)
            edits = {it.uri: edit for it, edit, is_known in taken if edit and is_known}
            self.send(messages.Sync(tuple(connection.shared), opened, edits))

    async def call(self, question: Question[Answer]) -> Answer | None:
        if not self.active:
            return None
        number = next(self._numbers)
        future = self._pending[number] = asyncio.get_running_loop().create_future()
        self.send(replace(question, id=number))
        try:
            while self.active and not (await asyncio.wait([future], timeout=PROBE_S))[0]:
                self._probe()
        finally:
            del self._pending[number]
            if not future.done():
                self.send(messages.Cancel(number))
        answer = question.answer_in(future.result()) if future.done() else None
        if answer and isinstance(question, messages.Complete):
            self._losses.clear()
        return answer

    def _probe(self) -> None:
        """A slow answer is no fault: the model may be loading. Silence to any question is."""
        if not ((connection := self._connection) and self.active):
            return
        if connection.channel and connection.probed_at is None:
            connection.probed_at = time.monotonic()
            self.send(messages.Identify())
        silent_s = time.monotonic() - (connection.probed_at or time.monotonic())
        suspended = connection.address and connection.address.is_suspended()
        if suspended or silent_s > LONGEST_SILENCE_S:
            status = connection.status_before_stall = self._reporter.status
            self._reporter.take(Status("error", launch.NO_ANSWER, status.model))

    def _given_up(self) -> bool:
        recent = [lost for lost in self._losses if time.monotonic() - lost < LOSS_WINDOW_S]
        return len(recent) == MAX_LOSSES

    def _receive(self, loop: asyncio.AbstractEventLoop, connection: _Connection) -> None:
        """On its own thread, for the life of one connection."""
        reason, settings = None, self._configuration.settings
        try:
            connection.address = Address.of(settings) if settings.daemon else None
            with contextlib.closing(launch.connect(settings, start=True)) as channel:
                loop.call_soon_threadsafe(self._connected, connection, channel)
                while message := channel.receive():
                    loop.call_soon_threadsafe(self._take, connection, message)
        except Exception as error:
            reason = explain(error)
        loop.call_soon_threadsafe(self._lost, connection, reason)

    def _connected(self, connection: _Connection, channel: Channel) -> None:
        if connection is not self._connection:
            return channel.hang_up()
        connection.channel = channel
        self._follow_log(connection)
        while connection.queued:
            channel.send(connection.queued.pop(0))

    def _follow_log(self, connection: _Connection) -> None:
        if connection.address:
            self._reporter.log.follow(connection.address.log)

    def _take(self, connection: _Connection, message: messages.Message) -> None:
        if connection is not self._connection:
            return
        if connection.status_before_stall:
            self._reporter.take(connection.status_before_stall)
        connection.probed_at = connection.status_before_stall = None
        if isinstance(message, Reply):
            self._resolve(message)
        elif isinstance(message, messages.Event):
            self._reporter.take(message)

    def _resolve(self, reply: Reply) -> None:
        if (future := self._pending.get(reply.id)) and not future.done():
            future.set_result(reply)
        if reply.error:
            self._reporter.show_once(reply.error, types.MessageType.Error)

    def _lost(self, connection: _Connection, reason: str | None) -> None:
        if connection is not self._connection:
            return
        self._follow_log(connection)
        self.close()
        self._losses.append(time.monotonic())
        if reason or self._given_up():
            status = Status("error", reason or "The daemon keeps ending. Run `rest-lsp doctor`.")
        else:  # not at once: that would undo `rest-lsp stop`
            status = Status("ready", "The daemon ended, and starts again when needed")
        self._reporter.take(status)
