"""The service as commands use it: through the daemon if one runs, in this process otherwise."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rest_lsp.context.environments import Hints
from rest_lsp.daemon import messages
from rest_lsp.daemon.address import Address
from rest_lsp.daemon.channel import Channel
from rest_lsp.daemon.launch import NO_ANSWER, connect
from rest_lsp.daemon.messages import Answer, Question
from rest_lsp.errors import UserError
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

PATIENCE_S = 10


@dataclass(frozen=True)
class Client:
    channel: Channel
    progress: Progress

    def ask(self, question: Question[Answer]) -> Answer:
        self.channel.send(question)
        while message := self.channel.receive():
            match message:
                case messages.Reply():
                    if (answer := question.answer_in(message)) is None:
                        raise UserError(message.error)
                    return answer
                case messages.TaskProgress(_, what, done, total):
                    self.progress(what, done, total)
                case messages.Notice(text):
                    logging.getLogger(__name__).warning("%s", text)
        raise UserError("The daemon ended before it answered. Run the command again.")


@contextlib.contextmanager
def connected(
    settings: Settings,
    progress: Progress,
    root: Path | None = None,
    sync: messages.Sync | None = None,
) -> Iterator[Client]:
    """First loads the model, and brings the index of `root` up to date."""
    with contextlib.closing(connect(settings, start=False)) as channel:
        channel.send(
            messages.Configure(
                settings,
                (root,) if root else (),
                is_editor=False,
                hints=Hints.here(settings.python_environment),
            )
        )
        channel.send(sync or messages.Sync(()))
        client = Client(channel, progress)
        client.ask(messages.CatchUp())
        yield client


def describe_daemons() -> list[dict[str, Any]]:
    described = []
    for address in Address.all():
        if channel := address.connect():
            try:
                if statistics := channel.ask(messages.Statistics(), PATIENCE_S):
                    described.append({**statistics, "log": str(address.log)})
            except TimeoutError:
                raise UserError(NO_ANSWER) from None
            finally:
                channel.close()
    return described


def stop_daemons() -> int:
    """Returns once they are gone, with their number."""
    return sum(map(_stop, Address.all()))


def _stop(address: Address) -> bool:
    if not (channel := address.connect()):
        if process := address.process():  # On Windows, one that hangs cannot even be greeted.
            process.kill()
        return bool(process)
    with contextlib.closing(channel):
        try:
            channel.ask(messages.Stop(), PATIENCE_S)
            channel.receive(PATIENCE_S)
        except TimeoutError:
            if not (process := address.process()):
                lost = f"The daemon at {address.path} neither answers nor can be found."
                raise UserError(f"{lost} End it by hand.") from None
            process.kill()
            channel.receive()
    return True
