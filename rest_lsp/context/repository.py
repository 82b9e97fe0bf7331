"""Repository context for one project, kept up to date."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import astuple
from functools import lru_cache, partial

from rest_lsp.context.buffer import Edited, Masked
from rest_lsp.context.catalog import Outline
from rest_lsp.context.environments import Hints
from rest_lsp.context.files import Files, Overlay, family_of_path, language_of_path
from rest_lsp.context.packing import Packer
from rest_lsp.context.ranking import guess_names
from rest_lsp.context.selection import Selection
from rest_lsp.context.similar import find_similar
from rest_lsp.context.source import LONGEST_TEXT
from rest_lsp.context.surroundings import Surroundings
from rest_lsp.context.view import ProjectView
from rest_lsp.indexing.selection import is_private
from rest_lsp.indexing.skips import content_skip_reason
from rest_lsp.indexing.workspace import WorkspaceIndex
from rest_lsp.languages import Language, language_for
from rest_lsp.models.tokenizer import Tokenizer

_MOST_BUFFERS = 16
_AFTER_CURSOR = 600  # characters
_WINDOW_STEP = 20_000


class RepositoryContext:
    """Any thread may call any method."""

    def __init__(self, index: WorkspaceIndex | None, tokenizer: Tokenizer) -> None:
        self.root = index.root if index else None
        self._index = index
        self._count_tokens = lru_cache(maxsize=8192)(lambda text: len(tokenizer.encode(text)))
        self._files = Files(index)
        self.lock = threading.RLock()
        self._reading = threading.Lock()  # so that an older reading cannot replace a newer one
        self._closed = False
        self._refreshes = 0
        self._current = ""  # the path of the last request
        self._changes: Counter[str] = Counter()  # by path
        self._family_changes: Counter[str] = Counter()
        self._return_to_view: Callable[[], object] = lambda: None
        self._unsubscribe = index.subscribe(self._changed) if index else None

    def refresh(self) -> None:
        """Reads the indexed files that it lacks. `select` meanwhile answers from those read."""
        paths = set(self._index.paths()) if self._index else set()
        with self.lock:
            known = set(self._files.saved)
        self._read(sorted(paths ^ known))
        self._refreshes += paths != known

    def close(self) -> None:
        with self.lock:
            if self._unsubscribe and not self._closed:
                self._unsubscribe()
            self._closed = True
            self._files = Files(None)
            self._return_to_view = lambda: None

    def changes_outside(self, buffer: Masked) -> int:
        """Grows whenever the index takes in a change to another file of this language family."""
        path = self._relative(buffer)
        with self.lock:
            return self._family_changes[_language(buffer).family] - self._changes[path]

    def use(self, hints: Hints) -> None:
        with self.lock:
            self._files.use(hints)

    def view(self, buffer: Masked, open_buffers: Sequence[Masked] = ()) -> ProjectView:
        path, family = self._relative(buffer), _language(buffer).family
        with self.lock:
            unsaved = self._unsaved(buffer, open_buffers) | {
                path: Overlay(buffer.text, _language(buffer))
            }
            return ProjectView(self._files, self.lock, path, buffer.path, family, unsaved)

    def select(
        self,
        buffer: Masked,
        offset: int,
        *,
        open_buffers: Sequence[Masked] = (),
        earlier_cells: Sequence[str] = (),
        edited: Sequence[Edited] = (),
        budget_tokens: int,
        visible_from: int = 0,
        current: Selection | None = None,
    ) -> Selection:
        """What to put before the file: `current` while it serves. The budget includes headers."""
        with self.lock:
            cursor, open_paths = self.surroundings(
                buffer,
                offset,
                open_buffers=open_buffers,
                earlier_cells=earlier_cells,
                visible_from=visible_from,
            )
            in_view = range(cursor.first_visible_line, cursor.line + 20)
            edits = self._lately_edited(
                edited, [*open_buffers, buffer], cursor.source.path, in_view
            )
            packed_from = ([*edits], self._refreshes)
            typed = cursor.typed if cursor.typed_is_new else ""
            state = (self._files.version, in_view, cursor.tokens, typed)

            kept = current if current and current.packed_from == packed_from else None
            if not kept or kept.judged_at != state:
                similar = find_similar(cursor, open_paths)
                guesses = guess_names(cursor, similar, open_paths)
                if not kept or not kept.serves(cursor, guesses):
                    cell_lines = cursor.line - buffer.text.count("\n", 0, offset)
                    packer = Packer(cursor, self._count_tokens, budget_tokens)
                    kept = packer.pack(guesses, similar, [*edits.values()], max(0, cell_lines))
                kept.packed_from, kept.judged_at = packed_from, state
            return kept

    def surroundings(
        self,
        buffer: Masked,
        offset: int,
        *,
        open_buffers: Sequence[Masked] = (),
        earlier_cells: Sequence[str] = (),
        visible_from: int = 0,
    ) -> tuple[Surroundings, list[str]]:
        """A position, and the paths of the other open files. Hold `lock` to use them."""
        cells = "".join(f"{cell}\n" for cell in earlier_cells)
        text, offset = cells + buffer.text, len(cells) + offset
        start = _window_start(text, offset)
        before, after = text[start:offset], text[offset : offset + _AFTER_CURSOR]
        line_start, line_end = before.rfind("\n") + 1, text.find("\n", offset)
        below = text[line_end : line_end + LONGEST_TEXT] if line_end >= 0 else "\n"
        path, language = self._relative(buffer), _language(buffer)
        with self.lock:
            self._return_to_view = partial(
                self.surroundings,
                buffer,
                offset - len(cells),
                open_buffers=open_buffers,
                earlier_cells=earlier_cells,
            )
            texts = self._unsaved(buffer, open_buffers)
            line = before[line_start:] + text[offset : line_end if line_end >= 0 else None]
            own = Overlay(before[:line_start] + below, language, (line_start, line))
            self._files.overlay(texts | {path: own})
            self._current = path
            visible_from = max(0, len(cells) + visible_from - start)
            cursor = self._files.surroundings(path, buffer.path, before, after, visible_from)
            return cursor, sorted(p for p in texts if p in cursor.catalog.entries)

    def holder(self) -> Callable[[], AbstractContextManager[None]]:
        """Takes the lock for the latest position, and brings its files back if another's came."""
        own = self._return_to_view

        @contextmanager
        def hold() -> Iterator[None]:
            with self.lock:
                if self._return_to_view is not own and not self._closed:
                    own()
                    self._return_to_view = own
                yield

        return hold

    def _unsaved(self, buffer: Masked, open_buffers: Sequence[Masked]) -> dict[str, Overlay]:
        others = {self._relative(b): b for b in open_buffers if self._may_read(b, buffer)}
        others.pop(self._relative(buffer), None)
        return {p: Overlay(b.text, _language(b)) for p, b in list(others.items())[:_MOST_BUFFERS]}

    def _lately_edited(
        self, edited: Sequence[Edited], buffers: Sequence[Masked], path: str, in_view: range
    ) -> dict[int, tuple[str, int]]:
        """The last two paths and lines that are apart and out of view, by their serials."""
        by_uri, found = {it.uri: it for it in buffers}, dict[int, tuple[str, int]]()
        for serial, uri, offset in (astuple(it) for it in edited if it.uri in by_uri):
            there, line = self._relative(by_uri[uri]), by_uri[uri].text.count("\n", 0, offset)
            seen = [(path, in_view), *((p, range(at - 6, at + 7)) for p, at in found.values())]
            if there in self._files.overlays and not any(
                there == p and line in near for p, near in seen
            ):
                found[serial] = there, line
        return dict(list(found.items())[:2])

    def _changed(self, changed: list[str], removed: list[str]) -> None:
        self._read(paths := [*removed, *changed])
        with self.lock:
            self._changes.update(paths)
            self._family_changes.update(map(family_of_path, paths))

    def _read(self, paths: list[str]) -> None:
        for path in paths:
            if self._closed:
                return
            with self._reading:
                # Parsed outside the main lock, so that `select` never waits for more than a file.
                source = self._files.read(path)
                entry = Outline.of(source) if source else None
                with self.lock:
                    self._files.save(path, entry)

    def _relative(self, buffer: Masked) -> str:
        if buffer.path is None:
            return buffer.uri
        return (self._index and self._index.selector.relative(buffer.path)) or buffer.path.name

    def _may_read(self, other: Masked, current: Masked) -> bool:
        """An open buffer counts only if it is of this project and the index would accept it."""
        if other.path is None or other.uri == current.uri:
            return False
        if not self._index:
            path = other.path.name
            beside = current.path is not None and other.path.parent == current.path.parent
            if not beside or is_private(other.path):
                return False
        else:
            path = self._index.selector.relative(other.path) or ""
            if path not in self._files.saved and self._index.selector.exclusion(other.path):
                return False
        held = self._files.overlays.get(path)
        checked = held is not None and held.text == other.text and path != self._current
        return checked or content_skip_reason(other.text) is None


def _window_start(text: str, offset: int) -> int:
    """Where a very long buffer is cut. It moves in steps, for each move means a new reading."""
    excess = min(offset - LONGEST_TEXT // 2, len(text) - LONGEST_TEXT)
    if excess <= 0:
        return 0
    return text.rfind("\n", 0, (excess // _WINDOW_STEP + 1) * _WINDOW_STEP) + 1


def _language(buffer: Masked) -> Language:
    by_name = language_of_path(buffer.path.name if buffer.path else "")
    # The name decides where it can, so that a buffer joins the files that it is saved among.
    return by_name if by_name.name not in ("", ".ipynb") else language_for(None, buffer.language)
