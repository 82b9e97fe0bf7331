"""What is asked and what is answered. Offsets count code points of the buffer's text."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from rest_lsp.context.buffer import Buffer, Edited, Masked, TextEdit

if TYPE_CHECKING:
    from rest_lsp.auto_import.importer import Importer
    from rest_lsp.context.repository import RepositoryContext


class Selected(TextEdit):
    """The item chosen in the editor's completion menu."""


@dataclass(frozen=True)
class Request:
    buffer: Buffer
    offset: int
    invoked: bool = False
    selected: Selected | None = None
    earlier_cells: tuple[str, ...] = ()  # masked
    open_buffers: tuple[Masked, ...] = ()
    edited: tuple[Edited, ...] = ()  # the latest first
    hurried: bool = False  # someone is typing, and would rather have a quick answer than the best
    teaches: bool = False  # what is typed next may grade the answer
    most_tokens: int = 0  # if fewer than the settings allow
    window: int = 0  # two on one file have a prompt each

    def after(self, edit: TextEdit) -> "Request":
        offset = edit.start + len(edit.text)
        return replace(self, buffer=self.buffer.edited(edit), offset=offset, selected=None)

    def with_selection_accepted(self) -> "Request":
        return self.after(self.selected) if self.selected else self

    def importer(self, context: "RepositoryContext") -> "Importer":
        from rest_lsp.auto_import.importer import Importer

        return Importer(context, self.buffer, self.offset, self.earlier_cells, self.open_buffers)

    def suggestion(self, text: str, erase: int) -> "Suggestion":
        """Text for the cursor of `with_selection_accepted`, as an edit to this buffer."""
        if (selected := self.selected) and erase > len(selected.text):  # it dedents
            return Suggestion(text, selected.start + len(selected.text) - erase, selected.end)
        if selected:
            return Suggestion(selected.text + text, selected.start, selected.end)
        return Suggestion(text, self.offset - erase, self.offset)


@dataclass(frozen=True)
class Suggestion:
    """Replaces [start, end), on the cursor's line, with `text`.

    What it replaces before the cursor is a prefix of `text`, unless that is indentation
    which the suggestion changes.
    """

    text: str
    start: int
    end: int


@dataclass
class Result:
    suggestions: list[Suggestion] = field(default_factory=list)
    prompt_token_ids: list[int] = field(default_factory=list)
    token_ids: list[int] = field(default_factory=list)  # all that the first candidate generated
    steps: int = 0  # model passes that emitted tokens
    prompt_tokens_read: int = 0
    prefill_ms: float = 0.0
    decode_ms: float = 0.0
    cached: bool = False  # served with no model pass
    reason: str = ""  # why the document gets no suggestions at all
    token_counts: tuple[int, int] = (0, 0)  # of the two lists, once those are left out

    def without_ids(self) -> "Result":
        counts = len(self.prompt_token_ids), len(self.token_ids)
        return replace(self, prompt_token_ids=[], token_ids=[], token_counts=counts)

    def count_pass(self, emitted: int, read: int, milliseconds: float) -> None:
        self.steps += bool(emitted)
        self.prompt_tokens_read += read
        if not emitted:
            self.prefill_ms += milliseconds
        else:
            self.decode_ms += milliseconds
