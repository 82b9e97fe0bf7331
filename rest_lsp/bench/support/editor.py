"""A small synchronous LSP client that drives a real `rest-lsp serve`, for benchmarks and tests.

    with Editor([root], {"model": name}) as editor:
        editor.wait_until_ready()
        uri = editor.open(root / "main.py", "import o")
        editor.insert(uri, 8, "s")
        for item in editor.complete(uri, 9):
            cursor = editor.accept(uri, item)

Offsets count code points. A missing or doubled reply raises `ProtocolError`.
"""

import contextlib
import itertools
import json
import os
import queue
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self, cast

Json = dict[str, Any]

SERVE = (sys.executable, "-P", "-m", "rest_lsp", "serve", "--stdio")
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class ProtocolError(Exception):
    pass


class Editor:
    def __init__(
        self,
        folders: Sequence[Path] = (),
        settings: Mapping[str, object] | None = None,
        *,
        encoding: str = "utf-16",
        env: Mapping[str, str] | None = None,
        command: Sequence[str] = SERVE,
        timeout: float = 300,
    ) -> None:
        self.timeout, self.env = timeout, env
        self.texts: dict[str, str] = {}
        self.versions: dict[str, int] = {}
        self.received: list[Json] = []  # all but the replies to our own requests
        self._codec, self._unit_bytes = CODECS[encoding]
        self._numbers = itertools.count(1)
        self._unanswered: set[int] = set()
        self._replies: dict[int, Json] = {}
        self._inbox: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folders[0] if folders else None,
            env={**os.environ, **(env or {})},
        )
        self._input = cast(IO[bytes], self.process.stdin)
        threading.Thread(target=self._read, args=(self.process.stdout,), daemon=True).start()
        capabilities = {
            "general": {"positionEncodings": [encoding]},
            "window": {"workDoneProgress": True},
            "textDocument": {"completion": {"dynamicRegistration": True}},
        }
        params = {
            "processId": os.getpid(),
            "capabilities": capabilities,
            "initializationOptions": dict(settings or {}),
            "rootUri": folders[0].absolute().as_uri() if folders else None,
            "workspaceFolders": [{"uri": f.absolute().as_uri(), "name": f.name} for f in folders],
        }
        self.capabilities: Json = self.request("initialize", params)["capabilities"]
        self.notify("initialized", {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.kill() if failure else self.close()

    def close(self) -> None:
        try:
            self.request("shutdown")
            self.wait_for(lambda: not self._unanswered)
            self.notify("exit")
            self.process.wait(self.timeout)
            while message := self._inbox.get(timeout=self.timeout):
                self._take(message)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self._input.close()

    # Editing

    def open(self, file: Path | str, text: str, language: str = "python") -> str:
        """Opens a path or a URI, and returns the URI."""
        uri = file if isinstance(file, str) else file.absolute().as_uri()
        self.texts[uri], self.versions[uri] = text, 0
        item = {"uri": uri, "languageId": language, "version": 0, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": item})
        return uri

    def close_document(self, uri: str) -> None:
        del self.texts[uri]
        self.notify("textDocument/didClose", {"textDocument": {"uri": uri}})

    def replace(self, uri: str, start: int, end: int, text: str) -> int:
        """Returns the offset after the new text."""
        span = {"start": self.position(uri, start), "end": self.position(uri, end)}
        self.texts[uri] = self.texts[uri][:start] + text + self.texts[uri][end:]
        self.versions[uri] = next(self._numbers)
        document = {"uri": uri, "version": self.versions[uri]}
        change = {"textDocument": document, "contentChanges": [{"range": span, "text": text}]}
        self.notify("textDocument/didChange", change)
        return start + len(text)

    def insert(self, uri: str, offset: int, text: str) -> int:
        return self.replace(uri, offset, offset, text)

    def jump(self, uri: str, offset: int) -> None:
        self.notify("rest-lsp/cursor", self.place(uri, offset))

    def ask(self, uri: str, offset: int, *, invoked: bool = False, **context: object) -> int:
        """Requests suggestions without waiting. Pass the returned id to `result`."""
        context["triggerKind"] = 1 if invoked else 2
        params = {**self.place(uri, offset), "context": context}
        return self.start("textDocument/inlineCompletion", params)

    def complete(self, uri: str, offset: int, *, invoked: bool = False) -> list[Json]:
        return list(self.result(self.ask(uri, offset, invoked=invoked))["items"])

    def accept(self, uri: str, item: Json) -> int:
        """Returns the new cursor."""
        start, end = (self.offset(uri, item["range"][edge]) for edge in ("start", "end"))
        cursor = self.replace(uri, start, end, item["insertText"])
        self.request("workspace/executeCommand", {"command": item["command"]["command"]})
        return cursor

    def ask_for_edit(self, uri: str, offset: int) -> int:
        document = {"uri": uri, "version": self.versions[uri]}
        params = {"textDocument": document, "position": self.position(uri, offset)}
        return self.start("textDocument/copilotInlineEdit", params)

    def next_edit(self, uri: str, offset: int) -> Json | None:
        return next(iter(self.result(self.ask_for_edit(uri, offset))["edits"]), None)

    def accept_edit(self, uri: str, edit: Json) -> int:
        """Returns the new cursor."""
        start, end = (self.offset(uri, edit["range"][edge]) for edge in ("start", "end"))
        cursor = self.replace(uri, start, end, edit["text"])
        self.request("workspace/executeCommand", edit["command"])
        return cursor

    def configure(self, settings: Mapping[str, object]) -> None:
        self.notify("workspace/didChangeConfiguration", {"settings": {"rest-lsp": dict(settings)}})

    def place(self, uri: str, offset: int) -> Json:
        return {"textDocument": {"uri": uri}, "position": self.position(uri, offset)}

    def position(self, uri: str, offset: int) -> Json:
        lines = self.texts[uri][:offset].replace("\r\n", "\n").replace("\r", "\n").split("\n")
        character = len(lines[-1].encode(self._codec)) // self._unit_bytes
        return {"line": len(lines) - 1, "character": character}

    def offset(self, uri: str, position: Json) -> int:
        text = self.texts[uri]
        start = [0, *(end.end() for end in re.finditer("\r\n|\r|\n", text))][position["line"]]
        units = text[start:].encode(self._codec)[: position["character"] * self._unit_bytes]
        return start + len(units.decode(self._codec))

    # Watching the service

    def statistics(self) -> Json:
        return dict(self.request("rest-lsp/statistics"))

    def wait_until_ready(self) -> Json:
        """Waits until the model is loaded, folders are indexed and idle work is done."""
        deadline = time.monotonic() + self.timeout
        while (statistics := self.statistics())["state"] == "loading" or statistics["busy"]:
            if time.monotonic() > deadline:
                raise ProtocolError(f"Not ready after {self.timeout} s: {statistics}")
            time.sleep(0.02)
        if statistics["state"] != "ready":
            raise ProtocolError(statistics["message"])
        return statistics

    def notifications(self, method: str) -> list[Json]:
        return [message["params"] for message in self.received if message.get("method") == method]

    def wait_for(self, condition: Callable[[], object]) -> None:
        """Takes in messages until the condition holds."""
        deadline = time.monotonic() + self.timeout
        while not condition():
            try:
                message = self._inbox.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                raise ProtocolError(f"Timed out; unanswered: {self._unanswered}") from None
            if message is None:
                raise ProtocolError(f"The server ended; unanswered: {self._unanswered}")
            self._take(message)

    # JSON-RPC

    def request(self, method: str, params: object = None) -> Any:
        return self.result(self.start(method, params))

    def start(self, method: str, params: object = None) -> int:
        number = next(self._numbers)
        self._unanswered.add(number)
        self.send({"id": number, "method": method, "params": params})
        return number

    def reply(self, number: int) -> Json:
        self.wait_for(lambda: number in self._replies)
        return self._replies.pop(number)

    def answered_by(self, number: int, deadline: float) -> bool:
        """Waits for a reply, at most until `time.monotonic()` reaches the deadline."""
        with contextlib.suppress(queue.Empty):
            while number not in self._replies:
                if not (message := self._inbox.get(timeout=max(deadline - time.monotonic(), 0))):
                    raise ProtocolError(f"The server ended; unanswered: {self._unanswered}")
                self._take(message)
        return number in self._replies

    def result(self, number: int) -> Any:
        reply = self.reply(number)
        if "error" in reply:
            raise ProtocolError(reply["error"])
        return reply["result"]

    def notify(self, method: str, params: object = None) -> None:
        self.send({"method": method, "params": params})

    def send(self, message: Json) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def write(self, data: bytes) -> None:
        self._input.write(data)
        self._input.flush()

    def _read(self, output: IO[bytes]) -> None:
        try:
            with output:
                while header := output.readline():
                    length = int(header.removeprefix(b"Content-Length:"))
                    while output.readline().strip():
                        pass
                    self._inbox.put(json.loads(output.read(length)))
        finally:
            self._inbox.put(None)

    def _take(self, message: Json) -> None:
        number = message.get("id")
        if "method" in message or number is None:
            self.received.append(message)
            if number is not None and self.process.returncode is None:
                self.send({"id": number, "result": None})
        elif number in self._unanswered:
            self._unanswered.remove(number)
            self._replies[number] = message
        else:
            raise ProtocolError(f"A doubled or unasked reply: {message}")
