"""Shows the service's events in the editor: status, progress, messages and the log."""

import itertools
import time
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from typing import Literal
from weakref import WeakKeyDictionary

from lsprotocol import types
from pygls.protocol import JsonRPCProtocol

from rest_lsp.daemon.messages import Event, Notice, Status, TaskEnd, TaskProgress
from rest_lsp.lsp.documents import Document
from rest_lsp.lsp.log import EditorLog

STATUS = "rest-lsp/status"
DOCUMENT_STATUS = "rest-lsp/documentStatus"
LATENCY_INTERVAL_S = 1


@dataclass
class Bar:
    token: str
    latest: TaskProgress
    begun: bool = False


@dataclass(frozen=True)
class DocumentStatus:
    state: Literal["on", "off"]
    message: str | None = None  # why there is no suggestion
    disabled_by: tuple[str, ...] = ()  # the entries of disabled_languages that cover it


class Reporter:
    def __init__(self, protocol: JsonRPCProtocol) -> None:
        self.shows_progress = False
        self.status = Status("loading", "Starting")
        self._disabled_languages: tuple[str, ...] = ()
        self.log = EditorLog(protocol)
        self._protocol = protocol
        self._documents: WeakKeyDictionary[Document, DocumentStatus] = WeakKeyDictionary()
        self._bars: dict[str, Bar] = {}  # by title
        self._tokens = itertools.count()
        self._shown: set[str] = set()
        self._sent: dict[str, object] | None = None
        self._latency_ms: float | None = None
        self._latency_sent_at = float("-inf")

    def take(self, event: Event) -> None:
        match event:
            case Status():
                self._set_status(event)
            case Notice():
                self.show_once(event.message, types.MessageType.Warning)
            case TaskProgress():
                self._progress(event)
            case TaskEnd():
                self._end(event.title)

    def set_document_status(self, document: Document, status: DocumentStatus) -> None:
        if self._documents.get(document) != status:
            self._documents[document] = status
            self._protocol.notify(DOCUMENT_STATUS, {"uri": document.uri, **asdict(status)})

    def set_disabled_languages(self, names: tuple[str, ...]) -> None:
        self._disabled_languages = names
        self._send_status()

    def note_latency(self, milliseconds: float) -> None:
        self._latency_ms = round(milliseconds)
        if time.monotonic() - self._latency_sent_at >= LATENCY_INTERVAL_S:
            self._latency_sent_at = time.monotonic()
            self._send_status()

    def show_once(self, message: str, kind: types.MessageType) -> None:
        if message not in self._shown:
            self._shown.add(message)
            self.log.write(message, kind)
            params = types.ShowMessageParams(kind, f"rest-lsp: {message}")
            self._protocol.notify(types.WINDOW_SHOW_MESSAGE, params)

    def end_progress(self) -> None:
        for title in list(self._bars):
            self._end(title)

    def _set_status(self, status: Status) -> None:
        is_error = status.state == "error"
        if is_error and status.message not in self._shown:
            self.show_once(status.message, types.MessageType.Error)
        elif status != self.status:
            line = ": ".join(filter(None, (status.state, status.model, status.message)))
            self.log.write(line, types.MessageType.Error if is_error else types.MessageType.Info)
        self.status = status
        self._send_status()

    def _send_status(self) -> None:
        status = {**asdict(self.status), "percent": None, "latency_ms": self._latency_ms}
        status["disabled_languages"] = self._disabled_languages
        if self._bars and status["state"] in ("loading", "ready"):
            event = next(iter(self._bars.values())).latest
            status |= {"message": event.title, "percent": _percent(event)}
        if status != self._sent:
            self._sent = status
            self._protocol.notify(STATUS, status)

    def _progress(self, event: TaskProgress) -> None:
        if bar := self._bars.get(event.title):
            bar.latest = event
            if bar.begun:
                report = types.WorkDoneProgressReport(
                    message=event.what, percentage=_percent(event)
                )
                self._report(bar, report)
        else:
            bar = self._bars[event.title] = Bar(f"rest-lsp/{next(self._tokens)}", event)
            self.log.write(f"{event.title} ...")
            if self.shows_progress:
                params = types.WorkDoneProgressCreateParams(bar.token)
                created = self._protocol.send_request(
                    types.WINDOW_WORK_DONE_PROGRESS_CREATE, params
                )
                created.add_done_callback(lambda reply: self._begin(bar, reply))
        self._send_status()

    def _begin(self, bar: Bar, reply: Future[None]) -> None:
        if reply.cancelled() or reply.exception():
            return
        event, bar.begun = bar.latest, True
        begin = types.WorkDoneProgressBegin(event.title, percentage=_percent(event) or 0)
        self._report(bar, begin)
        if self._bars.get(event.title) is not bar:  # the work ended before the editor agreed
            self._report(bar, types.WorkDoneProgressEnd())

    def _end(self, title: str) -> None:
        if (bar := self._bars.pop(title, None)) and bar.begun:
            self._report(bar, types.WorkDoneProgressEnd())
        self._send_status()

    def _report(self, bar: Bar, value: object) -> None:
        self._protocol.notify(types.PROGRESS, types.ProgressParams(bar.token, value))


def _percent(event: TaskProgress) -> int | None:
    return min(100, 100 * event.done // event.total) if event.total else None
