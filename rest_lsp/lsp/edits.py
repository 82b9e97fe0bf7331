"""Next edits, in the messages of Copilot's language server, which several clients already speak."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import attrs
from lsprotocol import types

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.history import History
from rest_lsp.edits.reports import Diagnostic, Elsewhere
from rest_lsp.lsp.documents import Document, path_of
from rest_lsp.lsp.session import Session
from rest_lsp.text import plain_text

INLINE_EDIT = "textDocument/copilotInlineEdit"
DID_SHOW = "textDocument/didShowInlineEdit"
ACCEPTED = "rest-lsp.editAccepted"
DISMISSED = "rest-lsp.editDismissed"

_OFFERS = 16  # that a client may still refer to
_DIAGNOSTICS = 200
_NO_EDIT = TextEdit(-1, -1, "")  # stands for the way to another file, in a history


@attrs.define
class Reported:
    """An error of another language server."""

    uri: str
    range: types.Range
    message: str
    fixes: list[list[types.TextEdit]] = attrs.Factory(list)


@attrs.define
class InlineEditParams:
    text_document: types.OptionalVersionedTextDocumentIdentifier
    position: types.Position
    diagnostics: list[Reported] = attrs.Factory(list)


@attrs.define
class InlineEditRequest:
    id: int | str
    params: InlineEditParams
    method: str = INLINE_EDIT
    jsonrpc: str = "2.0"


@attrs.define
class ShownItem:
    command: dict[str, Any]


@attrs.define
class DidShowParams:
    item: ShownItem


@attrs.define
class DidShowNotification:
    params: DidShowParams
    method: str = DID_SHOW
    jsonrpc: str = "2.0"


@dataclass(frozen=True)
class _Offer:
    uri: str
    edit: TextEdit
    text_hash: int


class NextEdits:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._numbers = itertools.count(1)
        self._offers: dict[int, _Offer] = {}

    async def offer(self, params: InlineEditParams) -> dict[str, Any]:
        """An edit is only ever for the version that was asked about, while that is the latest."""
        uri, documents = params.text_document.uri, self._session.documents
        document = documents.get(uri)
        if not document or params.text_document.version not in (None, document.version):
            return {"edits": []}
        version, buffer = document.version, document.buffer
        reported = params.diagnostics[:_DIAGNOSTICS]
        diagnostics = tuple(filter(None, (_diagnostic(it, document) for it in reported)))
        found = await self._session.next_edit(uri, params.position, diagnostics)
        is_current = documents.get(uri) is document and document.buffer is buffer
        if not (found and is_current and document.version == version):
            return {"edits": []}
        if not (found.edit or found.elsewhere):
            return {"edits": []}
        edit, number = found.edit or _NO_EDIT, next(self._numbers)
        self._offers[number] = _Offer(uri, edit, document.history.text_hash)
        document.history.offer(edit, found.kind)
        self._offers.pop(number - _OFFERS, None)
        command = types.Command("Accept the edit", ACCEPTED, arguments=[number])
        if there := found.elsewhere:
            target = {"uri": self._session.uri_of(there.file), "line": there.line}
            return {"edits": [], "elsewhere": target | {"command": command}}
        item = {
            "text": document.with_line_ends(edit.text, edit.start),
            "textDocument": {"uri": uri, "version": version},
            "range": types.Range(*map(document.position_at, (edit.start, edit.end))),
            "command": command,
            "keepCursor": found.kind == "import",
        }
        return {"edits": [item]}

    def did_show(self, params: DidShowParams) -> None:
        if found := self._find(params.item.command.get("arguments")):
            history, offer = found
            history.show(offer.edit, offer.text_hash)

    def accept(self, arguments: object) -> None:
        if found := self._find(arguments):
            history, offer = found
            history.accept(offer.edit, offer.text_hash)
            self._session.answer_edit(is_taken=True)

    def dismiss(self, arguments: object) -> None:
        if found := self._find(arguments):
            history, offer = found
            history.dismiss(offer.edit, offer.text_hash)
            self._session.answer_edit(is_taken=False)
            self._session.end_edits()

    def _find(self, arguments: object) -> tuple[History, _Offer] | None:
        match arguments:
            case [int(number)] if offer := self._offers.get(number):
                document = self._session.documents.get(offer.uri)
                return (document.history, offer) if document else None
        return None


def _diagnostic(reported: Reported, document: Document) -> Diagnostic | None:
    span, message = reported.range, reported.message[:1000]
    if reported.uri != document.uri:
        if not (file := path_of(reported.uri)):
            return None
        there = Elsewhere(Path(os.path.realpath(file)), span.start.line)
        return Diagnostic(message, elsewhere=there)
    fixes = tuple(_as_one(fix, document) for fix in reported.fixes if fix)
    return Diagnostic(message, document.offset_at(span.start), document.offset_at(span.end), fixes)


def _as_one(edits: list[types.TextEdit], document: Document) -> TextEdit:
    offset = document.offset_at
    parts = [(offset(it.range.start), offset(it.range.end), it.new_text) for it in edits]
    parts.sort(key=lambda it: it[0])
    text, done = "", parts[0][0]
    for start, end, new in parts:
        text, done = text + document.text[done:start] + plain_text(new), end
    return TextEdit(parts[0][0], done, text)
