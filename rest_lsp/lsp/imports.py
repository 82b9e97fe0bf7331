"""Adds the imports that an accepted suggestion needs, through `workspace/applyEdit`."""

import asyncio
import contextlib
import re
from collections import deque
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import JsonRPCProtocol

from rest_lsp.completion import Suggestion
from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.lsp.documents import Document
from rest_lsp.lsp.session import Session

_WORD = re.compile(r"[\w$]+")
_OFFERS = 4  # an editor may ask again before it reports the accept
_ATTEMPTS = 5  # each is lost if a key comes between the question and the edit
_ANSWER_S, _CHANGE_S = 10, 1


class _Offer(NamedTuple):
    uri: str
    offset: int
    names: set[str]


class Imports:
    """The command does not say what was accepted, or how much of it.

    So it stands for the names in the last offers, of which those that the document now uses count.
    """

    def __init__(self, protocol: JsonRPCProtocol, session: Session) -> None:
        self.client: types.WorkspaceClientCapabilities | None = None
        self._protocol, self._session = protocol, session
        self._offers: deque[_Offer] = deque(maxlen=_OFFERS)
        self._one_at_a_time = asyncio.Lock()

    def offered(self, document: Document | None, suggestions: list[Suggestion]) -> None:
        if document and suggestions:
            start = suggestions[0].start
            before = document.text[max(0, start - 200) : start]
            typed = re.split(r"[^\w$.]", before)[-1]
            names = {name for it in suggestions for name in _WORD.findall(typed + it.text)}
            self._offers.append(_Offer(document.uri, start, names))

    async def accepted(self) -> None:
        settings = self._session.settings
        if not (self._offers and self.client and self.client.apply_edit):
            return
        if settings and settings.auto_import:
            offers = [it for it in self._offers if it.uri == self._offers[-1].uri]
            async with self._one_at_a_time:
                with contextlib.suppress(JsonRpcException, TimeoutError):
                    await self._add(offers)

    async def _add(self, offers: list[_Offer]) -> None:
        uri, offset, _ = offers[-1]
        for _ in range(_ATTEMPTS):
            if not (document := self._session.documents.get(uri)):
                return
            asked, names = document.buffer, {name for it in offers for name in it.names}
            if not (edit := await self._session.imports(document, offset, names)):
                return
            if document.buffer is not asked or self._session.documents.get(uri) is not document:
                continue
            is_applied = await asyncio.wait_for(self._apply(document, edit), _ANSWER_S)
            if is_applied:
                for offer in offers:  # so that an import which is undone stays away
                    offer.names.difference_update(_WORD.findall(edit.text))
            # The next edit must be worked out on a text that has this one, or what overtook it.
            await asyncio.wait_for(_changed(document, asked), _CHANGE_S)
            if is_applied:
                return

    async def _apply(self, document: Document, edit: TextEdit) -> bool:
        span = types.Range(document.position_at(edit.start), document.position_at(edit.end))
        edits = [types.TextEdit(span, document.with_line_ends(edit.text, edit.start))]
        if (
            self.client
            and self.client.workspace_edit
            and self.client.workspace_edit.document_changes
        ):
            target = types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version)
            change = types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(target, edits)])
        else:
            change = types.WorkspaceEdit(changes={document.uri: edits})
        params = types.ApplyWorkspaceEditParams(change, label="Add import")
        answer = await self._protocol.send_request_async(types.WORKSPACE_APPLY_EDIT, params)
        return bool(answer and answer.applied)


async def _changed(document: Document, since: Buffer) -> None:
    while document.buffer is since:
        await asyncio.sleep(0.005)
