"""A connection to the daemon for an event loop. It is made again when it is next needed."""

import asyncio
import contextlib
import itertools
import logging
import threading
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Any

from rest_lsp.daemon import launch, messages
from rest_lsp.daemon.channel import Channel
from rest_lsp.daemon.failures import explain
from rest_lsp.daemon.messages import Piece, Question, Reply
from rest_lsp.http.asking import Refusal


class Connection:
    def __init__(self, configuration: messages.Configure) -> None:
        self.status = messages.Status("loading", "Starting")
        self.channel: Channel | None = None
        self._configuration = configuration
        self._numbers = itertools.count(1)
        self._inboxes: dict[int, asyncio.Queue[Piece | Reply]] = {}
        self._opening: asyncio.Task[None] | None = None

    async def open(self) -> Channel:
        if not self.channel:
            if not self._opening or self._opening.done():
                self._opening = asyncio.create_task(self._open())
            await asyncio.shield(self._opening)  # for the next request, if this one is abandoned
        if not self.channel:
            raise Refusal(503, self.status.message)
        return self.channel

    async def ask(self, question: Question[Any]) -> AsyncGenerator[Piece | Reply, None]:
        """Any pieces, and then the reply. Closing it early stops the model."""
        channel, number = await self.open(), next(self._numbers)
        inbox = self._inboxes[number] = asyncio.Queue()
        channel.send(replace(question, id=number))
        try:
            while isinstance(message := await inbox.get(), Piece):
                yield message
        except BaseException:
            channel.send(messages.Cancel(number))
            raise
        finally:
            del self._inboxes[number]
        if message.error or message.result is None:
            is_ours = self.status.state != "ready" or not message.error
            raise Refusal(503 if is_ours else 400, message.error or "The daemon ended. Ask again.")
        yield message

    def close(self) -> None:
        if self.channel:
            self.channel.hang_up()

    async def _open(self) -> None:
        settings, loop = self._configuration.settings, asyncio.get_running_loop()
        try:
            self.channel = channel = await asyncio.to_thread(launch.connect, settings, start=True)
        except Exception as error:
            self.status = messages.Status("error", explain(error))
            return
        channel.send(self._configuration)
        threading.Thread(target=self._receive, args=(loop, channel), daemon=True).start()

    def _receive(self, loop: asyncio.AbstractEventLoop, channel: Channel) -> None:
        with contextlib.closing(channel), contextlib.suppress(RuntimeError):  # the loop has ended
            while message := channel.receive():
                loop.call_soon_threadsafe(self._take, message)
            loop.call_soon_threadsafe(self._lost)

    def _take(self, message: messages.Message) -> None:
        if isinstance(message, Piece | Reply) and message.id in self._inboxes:
            self._inboxes[message.id].put_nowait(message)
        elif isinstance(message, messages.Status):
            self.status = message
        elif isinstance(message, messages.Notice):
            logging.getLogger(__name__).warning("%s", message.message)

    def _lost(self) -> None:
        self.channel, self.status = None, replace(self.status, state="loading", message="Starting")
        for number, inbox in self._inboxes.items():
            inbox.put_nowait(Reply(number))
