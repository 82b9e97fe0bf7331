"""Next edits, in the messages of Copilot's language server, which several clients already speak."""

import itertools
from dataclasses import dataclass
from typing import Any

import attrs
from lsprotocol import types

from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.history import History
from rest_lsp.lsp.session import Session

INLINE_EDIT = "textDocument/copilotInlineEdit"
DID_SHOW = "textDocument/didShowInlineEdit"
ACCEPTED = "rest-lsp.editAccepted"
DISMISSED = "rest-lsp.editDismissed"

_OFFERS = 16  # that a client may still refer to


@attrs.define
class InlineEditParams:
    text_document: types.OptionalVersionedTextDocumentIdentifier
    position: types.Position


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
        found = await self._session.next_edit(uri, params.position)
        is_current = documents.get(uri) is document and document.buffer is buffer
        if not (found and is_current and document.version == version):
            return {"edits": []}
        edit, number = found.edit, next(self._numbers)
        self._offers[number] = _Offer(uri, edit, document.history.text_hash)
        self._offers.pop(number - _OFFERS, None)
        item = {
            "text": document.with_line_ends(edit.text, edit.start),
            "textDocument": {"uri": uri, "version": version},
            "range": types.Range(*map(document.position_at, (edit.start, edit.end))),
            "command": types.Command("Accept the edit", ACCEPTED, arguments=[number]),
            "keepCursor": found.is_import,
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

    def dismiss(self, arguments: object) -> None:
        if found := self._find(arguments):
            history, offer = found
            history.dismiss(offer.edit, offer.text_hash)

    def _find(self, arguments: object) -> tuple[History, _Offer] | None:
        match arguments:
            case [int(number)] if offer := self._offers.get(number):
                document = self._session.documents.get(offer.uri)
                return (document.history, offer) if document else None
        return None
