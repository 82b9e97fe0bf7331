"""The editor's documents and notebooks, and positions in them.

pygls's own documents also end lines at form feeds and U+2028, which corrupts incremental edits.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from rest_lsp.context.buffer import Buffer, TextEdit
from rest_lsp.edits.history import History
from rest_lsp.errors import UserError
from rest_lsp.indexing.reading import read_source
from rest_lsp.languages import canonical, language_of
from rest_lsp.text import plain_text

# Far above what gets suggestions, so that a document survives a huge paste and its undo.
MAX_TRACKED_CHARACTERS = 32_000_000
MAX_EARLIER_CELLS_CHARACTERS = 200_000

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
LINE_END = re.compile(r"\r\n?|\n")
UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def split_lines(text: str) -> list[str]:
    """Lines with their ends. The last has none, and may be empty."""
    lines = LINE.findall(text)
    return lines if lines and lines[-1][-1] not in "\r\n" else [*lines, ""]


def path_of(uri: str) -> Path | None:
    try:
        path = to_fs_path(uri) if uri.startswith("file:") and "%00" not in uri else None
    except ValueError:
        return None
    return Path(path) if path else None


class Document:
    """Turns the editor's lines and positions into a buffer and offsets, and back."""

    def __init__(self, item: types.TextDocumentItem, path: Path | None, encoding: str) -> None:
        self.uri = item.uri
        self.language = canonical(item.language_id) or language_of(path or "")
        self.language_id = item.language_id or self.language
        self.version = item.version
        self.has_news = False  # changed since a next edit was last asked for
        self.refusal = ""  # why the service last refused it
        self.buffer = Buffer(self.uri, path, self.language, plain_text(item.text))
        self.history = History(self.text)
        self._saved_at = 0  # when its file was last seen to be written
        self._codec, self._unit_bytes = UNITS[encoding]
        self._lines = split_lines(item.text)
        self._landmark = (0, 0)  # a recent line and its offset, so that no key counts from the top
        self._taken = self._head = self._tail = len(self.text)

    @property
    def text(self) -> str:
        return self.buffer.text

    def apply(self, change: types.TextDocumentContentChangeEvent) -> None:
        span = types.Position(0, 0), types.Position(len(self._lines), 0)
        if isinstance(change, types.TextDocumentContentChangePartial):
            span = change.range.start, change.range.end
        (first, start), (last, end) = sorted(map(self._locate, span))
        # The line above is split again too: its CR may meet an inserted LF.
        above = max(first - 1, 0)
        head = "".join(self._lines[above:first]) + self._lines[first][:start]
        parts = "".join(self._lines[above : last + 1]), head + change.text + self._lines[last][end:]
        old, new = (plain_text(part, first_line=not above) for part in parts)
        offset, lines = self._start_of(above), split_lines(parts[1])
        self._lines[above : last + 1] = lines if last == len(self._lines) - 1 else lines[:-1]
        self._head = min(self._head, offset)
        self._tail = min(self._tail, len(self.text) - offset - len(old))
        self.buffer = self.buffer.edited(TextEdit(offset, offset + len(old), new))

    def end_changes(self, version: int) -> None:
        """Follows the changes of one notification."""
        self.version = version
        self.history.record(self.text, self._is_reloaded)

    def _is_reloaded(self) -> bool:
        """Whether the text is what was written to its file since the change before."""
        with contextlib.suppress(OSError, UserError):
            if (path := self.buffer.path) and (
                written := path.stat().st_mtime_ns
            ) != self._saved_at:
                self._saved_at = written
                return read_source(path) == self.text
        return False

    def take_edit(self) -> TextEdit | None:
        """One edit that covers every line changed since the last call."""
        length, edit = len(self.text), None
        if self._head + self._tail <= self._taken:
            changed = self.text[self._head : length - self._tail]
            edit = TextEdit(self._head, self._taken - self._tail, changed)
        self._taken = self._head = self._tail = length
        return edit

    def offset_at(self, position: types.Position) -> int:
        line, column = self._locate(position)
        before = plain_text(self._lines[line][:column], first_line=not line)
        return self._start_of(line) + len(before)

    def position_at(self, offset: int) -> types.Position:
        line, known = self._landmark
        line += self.text.count("\n", known, offset) - self.text.count("\n", offset, known)
        mark = not line and self._lines[0].startswith("\ufeff")
        before = self._lines[line][: offset - self._start_of(line) + mark]
        return types.Position(line, len(before.encode(self._codec)) // self._unit_bytes)

    def with_line_ends(self, text: str, offset: int) -> str:
        """LF text as it is to be inserted at an offset."""
        line = self._lines[self.position_at(offset).line]
        line_end = LINE_END.search(line) or LINE_END.search(self._lines[0])
        return text.replace("\n", line_end[0]) if line_end else text

    def _start_of(self, wanted: int) -> int:
        (line, offset), text = self._landmark, self.text
        for _ in range(line, wanted):
            offset = text.index("\n", offset) + 1
        for _ in range(wanted, line):
            offset = text.rfind("\n", 0, offset - 1) + 1
        self._landmark = wanted, offset
        return offset

    def _locate(self, position: types.Position) -> tuple[int, int]:
        """Line and column in code points, clamped to the line and the document as LSP asks."""
        if position.line >= len(self._lines):
            return len(self._lines) - 1, len(self._lines[-1])
        before = self._lines[position.line].rstrip("\r\n")[: position.character]
        units = before.encode(self._codec)[: position.character * self._unit_bytes]
        return position.line, len(units.decode(self._codec, errors="ignore"))


class Documents:
    """Open documents, the most recently used last."""

    def __init__(self) -> None:
        self.encoding = "utf-16"
        self._open: dict[str, Document] = {}
        self._cells: dict[str, list[types.NotebookCell]] = {}  # by notebook

    def __iter__(self) -> Iterator[Document]:
        return iter(self._open.values())

    def use(self, uri: str) -> Document | None:
        if document := self._open.pop(uri, None):
            self._open[uri] = document
        return document

    def get(self, uri: str) -> Document | None:
        return self._open.get(uri)

    def files(self) -> list[Document]:
        """Every document but notebook cells, which reach a prompt only through `earlier_cells`."""
        cells = {cell.document for cells in self._cells.values() for cell in cells}
        return [document for uri, document in self._open.items() if uri not in cells]

    def open(self, item: types.TextDocumentItem, notebook: str | None = None) -> None:
        self.close(item.uri)
        if len(item.text) <= MAX_TRACKED_CHARACTERS:
            self._open[item.uri] = Document(item, path_of(notebook or item.uri), self.encoding)

    def change(
        self,
        changed: types.VersionedTextDocumentIdentifier,
        changes: Iterable[types.TextDocumentContentChangeEvent],
    ) -> None:
        if document := self.use(changed.uri):
            for change in changes:
                if len(document.text) + len(change.text) > MAX_TRACKED_CHARACTERS:
                    return self.close(changed.uri)
                document.apply(change)
            document.end_changes(changed.version)
            document.has_news = True

    def close(self, uri: str) -> None:
        self._open.pop(uri, None)

    def open_notebook(self, params: types.DidOpenNotebookDocumentParams) -> None:
        notebook = params.notebook_document
        self._cells[notebook.uri] = list(notebook.cells)
        for item in params.cell_text_documents:
            self.open(item, notebook.uri)

    def change_notebook(self, params: types.DidChangeNotebookDocumentParams) -> None:
        uri, changes = params.notebook_document.uri, params.change.cells
        if changes is None or uri not in self._cells:
            return
        if structure := changes.structure:
            start = structure.array.start
            self._cells[uri][start : start + structure.array.delete_count] = (
                structure.array.cells or ()
            )
            for closed in structure.did_close or ():
                self.close(closed.uri)
            for item in structure.did_open or ():
                self.open(item, uri)
        updated = {cell.document: cell for cell in changes.data or ()}
        self._cells[uri] = [updated.get(cell.document, cell) for cell in self._cells[uri]]
        for content in changes.text_content or ():
            self.change(content.document, content.changes)

    def close_notebook(self, params: types.DidCloseNotebookDocumentParams) -> None:
        for cell in self._cells.pop(params.notebook_document.uri, ()):
            self.close(cell.document)

    def earlier_cells(self, document: Document) -> list[Document]:
        """The code cells above this one that are in its language, top first."""
        for cells in self._cells.values():
            uris = [cell.document for cell in cells]
            if document.uri not in uris:
                continue
            found, room = [], MAX_EARLIER_CELLS_CHARACTERS
            for cell in reversed(cells[: uris.index(document.uri)]):
                above = self._open.get(cell.document)
                is_code = cell.kind == types.NotebookCellKind.Code
                if (
                    is_code
                    and above
                    and above.language == document.language
                    and len(above.text) <= room
                ):
                    found.append(above)
                    room -= len(above.text)
            return found[::-1]
        return []
