"""One editor window: its settings, folders and documents, and what it asks of the service."""

import asyncio
import contextlib
import os
import time
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lsprotocol import types

from rest_lsp.completion import Request, Result, Selected, Suggestion, rebase
from rest_lsp.context.buffer import Edited, TextEdit
from rest_lsp.daemon import messages
from rest_lsp.daemon.messages import MAX_DOCUMENT_CHARACTERS, Location, Status
from rest_lsp.daemon.statistics import NO_SERVICE
from rest_lsp.edits.reports import Diagnostic
from rest_lsp.errors import UserError
from rest_lsp.indexing.roots import find_root
from rest_lsp.languages import covers
from rest_lsp.lsp.documents import Document, Documents
from rest_lsp.lsp.link import Link
from rest_lsp.lsp.reporter import DocumentStatus, Reporter
from rest_lsp.settings import Settings, load_settings, variable_for
from rest_lsp.state import settings_file
from rest_lsp.text import plain_text

OTHER_DOCUMENTS = 15  # the most recently used feed drafts and context
MAX_OTHER_CHARACTERS = 500_000
EDITED = 8  # places of the latest changes, which the prompt may show
SETTINGS_CHECK_S = 2
TOO_LONG = f"Documents over {MAX_DOCUMENT_CHARACTERS:,} characters get no suggestions."
NOTHING_LIKELY = "No suggestion here: the model had nothing that was likely enough and fit."


class Session:
    def __init__(self, reporter: Reporter, flags: Mapping[str, object]) -> None:
        self.documents = Documents()
        self.folders: list[Path] = []  # as the editor names them
        self.editor_settings: object = None
        self.settings: Settings | None = None  # None while they are invalid
        self._flags = flags
        self._roots: dict[Path, Path | None] = {}  # by file
        self._settings_timer: asyncio.TimerHandle | None = None
        self._reporter = reporter
        self._link = Link(reporter)
        self._applied: tuple[Settings | None, list[Path]] = (None, [])
        self._settings_file = settings_file()
        self._settings_written = 0
        self._last_asked = ""  # a URI
        self._has_edited = False

    def read_settings(self) -> Settings:
        # Lua has one empty table, which may arrive as a list.
        chosen = self.editor_settings or {}
        if not isinstance(chosen, dict):
            raise UserError("The editor's settings for rest-lsp are not an object. Fix them.")
        return load_settings({**self._flags, **{k: v for k, v in chosen.items() if v is not None}})

    def apply_settings(self) -> None:
        """Invalid settings pause suggestions: one of them may have been meant to."""
        self._settings_written = self._settings_file_time()
        try:
            self.settings = self.read_settings()
        except UserError as error:
            self.settings, self._applied = None, (None, [])
            self._link.close()
            return self._reporter.take(Status("error", str(error)))
        folders = self.folders or sorted(set(filter(None, self._roots.values())))
        if (self.settings, folders) == self._applied:
            return
        self._applied = (self.settings, list(folders))
        if self.settings.enabled:
            self._link.configure(self.settings, tuple(folders))
            self.sync()
        else:
            self._link.close()
            where = self._origin("enabled")
            self._reporter.take(Status("off", f"Suggestions are turned off in {where}."))
        self._reporter.set_disabled_languages(self.settings.disabled_languages)
        self.report_documents()

    def watch_settings_file(self) -> None:
        """So that the status follows the file while nobody types."""
        self._notice_settings_file()
        loop = asyncio.get_running_loop()
        self._settings_timer = loop.call_later(SETTINGS_CHECK_S, self.watch_settings_file)

    def report_documents(self) -> None:
        for document in self.documents:
            self._report(document)

    def close(self) -> None:
        if self._settings_timer:
            self._settings_timer.cancel()
        self._link.close()

    async def suggest(
        self,
        lane: str,
        params: types.InlineCompletionParams | types.CompletionParams,
        *,
        invoked: bool = False,
        selected: types.SelectedCompletionInfo | None = None,
    ) -> list[Suggestion]:
        """Suggestions that fit the document as it is when they arrive."""
        started, self._last_asked = time.monotonic(), params.text_document.uri
        document = self._usable(params.text_document.uri)
        if document is None:
            return []
        buffer, offset, chosen = document.buffer, document.offset_at(params.position), None
        if selected:
            start, end = map(document.offset_at, (selected.range.start, selected.range.end))
            if not start <= offset <= end:
                return []
            chosen = Selected(start, end, plain_text(selected.text))
        was_ready = self._reporter.status.state == "ready"
        location = self._share(document, offset)
        result = await self._link.call(messages.Complete(location, lane, invoked, chosen))
        if not result or self.documents.get(document.uri) is not document:
            return []
        self._report(document, result, "" if result.suggestions else NOTHING_LIKELY)
        if was_ready and result.suggestions:
            self._reporter.note_latency((time.monotonic() - started) * 1000)
        asked = Request(buffer, offset, invoked, chosen)
        cursor = offset + len(document.text) - len(buffer.text)  # if only typing happened since
        rebased = (rebase(it, asked, document.text, cursor) for it in result.suggestions)
        return [suggestion for suggestion in rebased if suggestion]

    async def imports(self, document: Document, offset: int, names: set[str]) -> TextEdit | None:
        """For the document as it is now."""
        if not self._usable(document.uri):
            return None
        location = self._share(document, min(offset, len(document.text)))
        return await self._link.call(messages.Imports(location, tuple(sorted(names))))

    async def next_edit(
        self, uri: str, position: types.Position, diagnostics: tuple[Diagnostic, ...] = ()
    ) -> messages.FoundEdit | None:
        """An edit to the document as it was when asked. There is none before the user's first."""
        unasked = [it for it in self.documents if it.has_news and it.uri != uri]
        for other in unasked:  # a rename there may go on here
            await self._next_edit(other.uri, types.Position(0, 0), ())
        return await self._next_edit(uri, position, diagnostics)

    def end_edits(self) -> None:
        for document in self.documents:
            document.history.end_offers()
        self._has_edited = False
        self._link.send(messages.EndEdits())

    def uri_of(self, file: Path) -> str:
        """As the editor spells it, which may be through a link."""
        for folder in self._applied[1]:
            if file.is_relative_to(real := os.path.realpath(folder)):
                file = folder / file.relative_to(real)
                break
        return next(
            (it.uri for it in self.documents.files() if it.buffer.path == file), file.as_uri()
        )

    def warm(self, uri: str, position: types.Position | None = None) -> None:
        """Has the prompt read before it is needed. With no position, for the document's end."""

        async def warm() -> None:
            if document := self._usable(uri):
                offset = document.offset_at(position) if position else len(document.text)
                if result := await self._link.call(messages.Warm(self._share(document, offset))):
                    self._report(document, result)

        asyncio.create_task(warm())  # noqa: RUF006 (the link holds it while it waits)

    def sync(self) -> None:
        """Lets the service drop the documents that are no longer shared."""
        if self._link.active:
            self._link.sync(self._recent())

    def count_accepted(self) -> None:
        document = self.documents.get(self._last_asked)
        saved = (document.language, max(document.history.growth - 1, 0)) if document else ("", 0)
        self._link.send(messages.Accepted(*saved))

    def answer_edit(self, *, is_taken: bool) -> None:
        self._link.send(messages.EditAnswered(is_taken))

    def reindex(self) -> None:
        if self.settings and self.settings.enabled:
            self._link.connect(afresh=True)
            self._link.send(messages.Reindex())

    async def explain(self, uri: str = "") -> str:
        """What became of the last request, if it was in this document."""
        status, document = self._reporter.status, self.documents.get(uri or self._last_asked)
        objection = document and self._objection(document)
        reason = objection.message if objection else document and document.refusal
        if document and document.uri != self._last_asked and not reason:
            name = document.buffer.path.name if document.buffer.path else "this document"
            reason = f"The last request was not in {name}. Type there, and ask again."
        is_known = status.state == "ready" and not reason
        answer = await self._link.call(messages.Explain()) if is_known else None
        return answer or f"The model was not asked.\n  {reason or status.message}\n"

    async def statistics(self) -> dict[str, Any]:
        answer = await self._link.call(messages.Statistics())
        return answer or {**NO_SERVICE, **asdict(self._reporter.status)}

    async def _next_edit(
        self, uri: str, position: types.Position, diagnostics: tuple[Diagnostic, ...]
    ) -> messages.FoundEdit | None:
        if document := self.documents.get(uri):
            document.has_news = False
            self._has_edited |= bool(document.history.past.fresh)
        if not (self._has_edited and self.settings and self.settings.next_edit):
            return None
        if not (document := self._usable(uri)):
            return None
        location = self._share(document, document.offset_at(position))
        return await self._link.call(
            messages.NextEdit(location, document.history.past, diagnostics)
        )

    def _usable(self, uri: str) -> Document | None:
        self._notice_settings_file()
        document = self.documents.use(uri)
        if not document:
            return None
        if not self._enabled_for(document):
            self._report(document)
            if len(document.text) > MAX_DOCUMENT_CHARACTERS:  # for editors that show no status
                self._reporter.show_once(TOO_LONG, types.MessageType.Log)
            return None
        self._find_project(document)
        return document

    def _enabled_for(self, document: Document) -> bool:
        return bool(self.settings and self.settings.enabled) and not self._objection(document)

    def _objection(self, document: Document) -> DocumentStatus | None:
        disabled = self.settings.disabled_languages if self.settings else ()
        if names := tuple(name for name in disabled if covers(name, document.language_id)):
            where = self._origin("disabled_languages")
            message = f"Suggestions are off for {names[0]}: see disabled_languages in {where}."
            return DocumentStatus("off", message, names)
        if len(document.text) > MAX_DOCUMENT_CHARACTERS:
            return DocumentStatus("off", TOO_LONG)
        return None

    def _report(self, document: Document, result: Result | None = None, note: str = "") -> None:
        if result:
            document.refusal = result.reason
        status = DocumentStatus(
            "off" if document.refusal else "on", document.refusal or note or None
        )
        self._reporter.set_document_status(document, self._objection(document) or status)

    def _origin(self, setting: str) -> str:
        """Where the user would change a setting's value."""
        chosen, variable = self.editor_settings, variable_for(setting)
        if isinstance(chosen, dict) and chosen.get(setting) is not None:
            return "the editor's settings"
        if self._flags.get(setting) is not None:
            return "the flags of `rest-lsp serve`"
        return variable if os.environ.get(variable) else str(self._settings_file)

    def _find_project(self, document: Document) -> None:
        """An editor that names no folder gets the projects that its files are in."""
        path = document.buffer.path
        if path and not self.folders and path not in self._roots:
            self._roots[path] = find_root(path)
            self.apply_settings()

    def _share(self, document: Document, offset: int) -> Location:
        """Gives the service the texts that a suggestion here is made from."""
        cells = self.documents.earlier_cells(document)
        self._link.connect()
        self._link.sync((recent := self._recent(document)) + cells)
        changes = [
            (it.uri, change) for it in recent for change in it.history.past.changes[-EDITED:]
        ]
        changes.sort(key=lambda it: -it[1].serial)
        edited = (Edited(change.serial, uri, change.start) for uri, change in changes[:EDITED])
        return Location(document.uri, offset, tuple(cell.uri for cell in cells), tuple(edited))

    def _recent(self, *current: Document) -> list[Document]:
        others = [
            other
            for other in reversed(self.documents.files())
            if other not in current
            and len(other.text) <= MAX_OTHER_CHARACTERS
            and self._enabled_for(other)
        ]
        return [*current, *others[:OTHER_DOCUMENTS]]

    def _notice_settings_file(self) -> None:
        if self._settings_file_time() != self._settings_written:
            self.apply_settings()

    def _settings_file_time(self) -> int:
        with contextlib.suppress(OSError):
            return self._settings_file.stat().st_mtime_ns
        return 0
