"""Runs pygls over stdio, so that every request gets one reply whatever arrives."""

import asyncio
import json
import logging
import os
import sys
import threading
from collections.abc import Mapping
from functools import partial
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.io_ import StdoutWriter
from pygls.protocol import JsonRPCProtocol, default_converter
from pygls.server import JsonRPCServer

from rest_lsp.daemon.events import relay_warnings
from rest_lsp.daemon.failures import explain
from rest_lsp.daemon.messages import Event
from rest_lsp.lsp import edits
from rest_lsp.lsp.handlers import CURSOR, CursorNotification, Handlers
from rest_lsp.lsp.reporter import Reporter
from rest_lsp.lsp.session import Session
from rest_lsp.lsp.transport import Refused, read_messages

_EXTENSIONS: dict[str, type[Any]] = {
    CURSOR: CursorNotification,
    edits.INLINE_EDIT: edits.InlineEditRequest,
    edits.DID_SHOW: edits.DidShowNotification,
}


class Protocol(JsonRPCProtocol):
    """LSP's types without pygls's handlers, which keep a second and faulty copy of each text."""

    def get_message_type(self, method: str) -> type[Any] | None:
        kinds: Any = types.METHOD_TO_TYPES.get(method, (None,))
        return _EXTENSIONS.get(method, kinds[0])


class Server(JsonRPCServer):
    def __init__(self, flags: Mapping[str, object], replies: BinaryIO) -> None:
        super().__init__(Protocol, default_converter)
        self._writer = StdoutWriter(replies)
        self.protocol.set_writer(self._writer)
        self._reporter = Reporter(self.protocol)
        self._session = Session(self._reporter, flags)
        self._handlers = Handlers(self.protocol, self._session, self._reporter)
        self._shut_down = False
        self._methods = {**self._handlers.by_method(), types.SHUTDOWN: self._shutdown}
        for method, handler in self._methods.items():
            self.feature(method)(partial(handler))  # pygls sets attributes on it

    async def run(self, requests: BinaryIO) -> None:
        loop = asyncio.get_running_loop()
        inbox: asyncio.Queue[dict[str, Any] | Refused] = asyncio.Queue()

        def read() -> None:
            try:
                for message in read_messages(requests):
                    loop.call_soon_threadsafe(inbox.put_nowait, message)
            finally:
                loop.call_soon_threadsafe(inbox.put_nowait, {"method": types.EXIT})

        def publish(event: Event) -> None:
            loop.call_soon_threadsafe(self._reporter.take, event)

        relay_warnings(publish)
        threading.Thread(target=read, name="stdin", daemon=True).start()
        while True:
            message = await inbox.get()
            if isinstance(message, Refused):
                self._refuse(message)
            elif message.get("method") == types.EXIT:
                # Threads may be inside a read or a model pass, and nothing here needs saving.
                os._exit(0 if self._shut_down else 1)
            else:
                self._dispatch(message)
            # An async handler must see the document as it was asked about, before the next edit.
            await asyncio.sleep(0)

    def report_server_error(self, error: Exception, source: object) -> None:
        # pygls wraps a handler's exception, whose text may quote the user's code.
        cause = error.__context__ if isinstance(error, JsonRpcException) else error
        if cause:
            explain(cause)

    def _dispatch(self, message: dict[str, Any]) -> None:
        method, number = message.get("method"), message.get("id")
        objection = self._objection(method) if method else None
        if objection is None:
            try:
                return self.protocol.handle_message(self._structure(message))
            except BrokenPipeError:
                raise
            except Exception:
                objection = types.ErrorCodes.InvalidParams, "The params are not valid."
        if method and number is not None:
            self._refuse(Refused(*objection, number))

    def _structure(self, message: dict[str, Any]) -> Any:
        # Clients spell "nothing" as null, {}, [] or no key at all.
        if "method" not in message:
            message.setdefault("result", None)
        elif not message.get("params"):
            message["params"] = {} if message["method"] == types.INITIALIZED else None
        structured = self.protocol.structure_message(message)
        if "id" in message and not hasattr(structured, "id"):
            raise ValueError("a notification has no id")
        return structured

    def _objection(self, method: str) -> tuple[int, str] | None:
        if self._shut_down:
            return types.ErrorCodes.InvalidRequest, "The server is shutting down."
        if not self._handlers.initialized and method != types.INITIALIZE:
            return types.ErrorCodes.ServerNotInitialized, "Send initialize first."
        if method not in self._methods and method != types.CANCEL_REQUEST:
            return types.ErrorCodes.MethodNotFound, "Unknown method."
        return None

    def _refuse(self, refused: Refused) -> None:
        # After a missed edit, our copy of the document is wrong until it is opened again.
        for uri in refused.uris:
            self._session.documents.close(uri)
        if refused.uris and refused.id is None:
            return self._reporter.show_once(refused.reason, types.MessageType.Warning)
        error = {"code": refused.code, "message": refused.reason}
        body = json.dumps({"jsonrpc": "2.0", "id": refused.id, "error": error}).encode()
        self._writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _shutdown(self, _: object) -> None:
        self._shut_down = True
        self._session.close()


def serve(flags: Mapping[str, object]) -> None:
    # pygls logs whole messages, source text included.
    logging.getLogger("pygls").setLevel(logging.CRITICAL + 1)
    # Keep the real stdout for LSP: a stray print, even from C, then goes to stderr.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # Stdin too: on Windows, loading a DLL or starting a child waits for a pending read of it.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.setswitchinterval(0.0005)
    try:
        asyncio.run(Server(flags, replies).run(requests))
    except (BrokenPipeError, KeyboardInterrupt):
        os._exit(1)
