"""The LSP methods that the server answers."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import attrs
from lsprotocol import types
from pygls.capabilities import ServerCapabilitiesBuilder
from pygls.exceptions import JsonRpcInvalidParams
from pygls.protocol import JsonRPCProtocol

from rest_lsp import __version__
from rest_lsp.errors import UserError
from rest_lsp.learning.usage import Usage
from rest_lsp.lsp import edits
from rest_lsp.lsp.documents import path_of
from rest_lsp.lsp.imports import Imports
from rest_lsp.lsp.items import ACCEPTED, inline_item, menu_item
from rest_lsp.lsp.reporter import Reporter
from rest_lsp.lsp.session import Session

CURSOR = "rest-lsp/cursor"
EXPLAIN = "rest-lsp/explain"
STATISTICS = "rest-lsp/statistics"
USAGE = "rest-lsp/usage"
REINDEX = "rest-lsp.reindex"
MENU_TRIGGERS = [".", "(", ":", ">"]


@attrs.define
class CursorNotification:
    params: types.TextDocumentPositionParams
    method: str = CURSOR
    jsonrpc: str = "2.0"


class Handlers:
    def __init__(self, protocol: JsonRPCProtocol, session: Session, reporter: Reporter) -> None:
        self.initialized = False
        self._protocol = protocol
        self._session = session
        self._reporter = reporter
        self._documents = session.documents
        self._imports = Imports(protocol, session)
        self._may_add_menu = False
        self._edits = edits.NextEdits(session)
        self._commands: dict[str, Callable[[object], None]] = {
            ACCEPTED.command: lambda _: session.count_accepted(),
            REINDEX: lambda _: session.reindex(),
            edits.ACCEPTED: self._edits.accept,
            edits.DISMISSED: self._edits.dismiss,
        }

    def by_method(self) -> dict[str, Any]:
        return {
            types.INITIALIZE: self.initialize,
            types.INITIALIZED: self.start,
            types.WORKSPACE_DID_CHANGE_CONFIGURATION: self.change_settings,
            types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: self.change_folders,
            types.WORKSPACE_EXECUTE_COMMAND: self.execute_command,
            types.TEXT_DOCUMENT_DID_OPEN: self.open,
            types.TEXT_DOCUMENT_DID_CHANGE: self.change,
            types.TEXT_DOCUMENT_DID_CLOSE: self.close,
            types.NOTEBOOK_DOCUMENT_DID_OPEN: self.open_notebook,
            types.NOTEBOOK_DOCUMENT_DID_CHANGE: self._documents.change_notebook,
            types.NOTEBOOK_DOCUMENT_DID_CLOSE: self.close_notebook,
            types.TEXT_DOCUMENT_INLINE_COMPLETION: self.complete_inline,
            types.TEXT_DOCUMENT_COMPLETION: self.complete_in_menu,
            CURSOR: lambda params: self._session.warm(params.text_document.uri, params.position),
            edits.INLINE_EDIT: self._edits.offer,
            edits.DID_SHOW: self._edits.did_show,
            STATISTICS: self.statistics,
            USAGE: lambda _: {"text": Usage().report()},
            EXPLAIN: self.explain,
        }

    def initialize(self, params: types.InitializeParams) -> types.InitializeResult:
        client, session = params.capabilities, self._session
        encoding = ServerCapabilitiesBuilder.choose_position_encoding(client)
        self._documents.encoding = types.PositionEncodingKind(encoding).value
        self._reporter.shows_progress = bool(client.window and client.window.work_done_progress)
        self._imports.client = client.workspace
        uris = [folder.uri for folder in params.workspace_folders or ()] or [params.root_uri or ""]
        session.folders = [path for path in map(path_of, uris) if path]
        session.editor_settings = params.initialization_options
        menu = False
        with contextlib.suppress(UserError):  # reported once the client is ready for messages
            menu = session.read_settings().completion_menu
        completion = client.text_document and client.text_document.completion
        self._may_add_menu = bool(not menu and completion and completion.dynamic_registration)
        self.initialized = True

        notebooks = types.NotebookDocumentFilterWithNotebook(notebook="*")
        folders = types.WorkspaceFoldersServerCapabilities(
            supported=True, change_notifications=True
        )
        capabilities = types.ServerCapabilities(
            position_encoding=encoding,
            text_document_sync=types.TextDocumentSyncOptions(
                open_close=True, change=types.TextDocumentSyncKind.Incremental
            ),
            notebook_document_sync=types.NotebookDocumentSyncOptions([notebooks]),
            inline_completion_provider=types.InlineCompletionOptions(),
            completion_provider=types.CompletionOptions(MENU_TRIGGERS) if menu else None,
            execute_command_provider=types.ExecuteCommandOptions(list(self._commands)),
            experimental={"inlineEditProvider": True},
            workspace=types.WorkspaceOptions(workspace_folders=folders),
        )
        return types.InitializeResult(capabilities, types.ServerInfo("rest-lsp", __version__))

    def start(self, _: object) -> None:
        self._reporter.log.write(f"rest-lsp {__version__}, run by {sys.executable}")
        self._session.apply_settings()
        self._session.watch_settings_file()

    def change_settings(self, params: types.DidChangeConfigurationParams) -> None:
        session = self._session
        if isinstance(params.settings, dict) and "rest-lsp" in params.settings:
            session.editor_settings = params.settings["rest-lsp"]
        session.apply_settings()
        if self._may_add_menu and session.settings and session.settings.completion_menu:
            self._may_add_menu = False
            options = {"documentSelector": None, "triggerCharacters": MENU_TRIGGERS}
            menu = types.Registration("menu", types.TEXT_DOCUMENT_COMPLETION, options)
            self._protocol.send_request(
                types.CLIENT_REGISTER_CAPABILITY, types.RegistrationParams([menu])
            )

    def change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        removed = {path_of(folder.uri) for folder in params.event.removed}
        kept = [folder for folder in self._session.folders if folder not in removed]
        added = [path_of(folder.uri) for folder in params.event.added]
        self._session.folders = kept + [path for path in added if path]
        self._session.apply_settings()

    async def execute_command(self, params: types.ExecuteCommandParams) -> None:
        if params.command not in self._commands:
            raise JsonRpcInvalidParams(f"Unknown command. Use one of {', '.join(self._commands)}.")
        self._commands[params.command](params.arguments)
        if params.command == ACCEPTED.command:
            await self._imports.accepted()

    def open(self, params: types.DidOpenTextDocumentParams) -> None:
        self._documents.open(params.text_document)
        self._session.warm(params.text_document.uri)

    def change(self, params: types.DidChangeTextDocumentParams) -> None:
        self._documents.change(params.text_document, params.content_changes)

    def close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._documents.close(params.text_document.uri)
        self._session.sync()

    def open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        self._documents.open_notebook(params)
        self._session.report_documents()

    def close_notebook(self, params: types.DidCloseNotebookDocumentParams) -> None:
        self._documents.close_notebook(params)
        self._session.sync()

    async def complete_inline(
        self, params: types.InlineCompletionParams
    ) -> types.InlineCompletionList:
        invoked = params.context.trigger_kind == types.InlineCompletionTriggerKind.Invoked
        selected = params.context.selected_completion_info
        found = await self._session.suggest("inline", params, invoked=invoked, selected=selected)
        document = self._documents.get(params.text_document.uri)
        self._imports.offered(document, found)
        return types.InlineCompletionList([inline_item(document, it) for it in found if document])

    async def complete_in_menu(self, params: types.CompletionParams) -> types.CompletionList:
        # Menus also say "invoked" for every letter typed, so this never asks for alternatives.
        settings = self._session.settings
        wanted = settings and settings.completion_menu
        found = await self._session.suggest("menu", params) if wanted else []
        document = self._documents.get(params.text_document.uri)
        self._imports.offered(document, found)
        items = [menu_item(document, it) for it in found if document]
        # Incomplete, so that the next key asks again.
        return types.CompletionList(is_incomplete=True, items=items)

    async def explain(self, params: object) -> dict[str, str]:
        uri = getattr(getattr(params, "textDocument", None), "uri", None)
        return {"text": await self._session.explain(uri if isinstance(uri, str) else "")}

    async def statistics(self, _: object) -> dict[str, Any]:
        return await self._session.statistics()
