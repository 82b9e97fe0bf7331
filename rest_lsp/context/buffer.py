"""A document's text as the editor holds it, an edit to it, and the masked form that a model sees.

The two forms are unrelated types. Whatever makes an edit takes a `Buffer`, whatever feeds a prompt,
a draft or a vote takes a `Masked`, and no way leads from the second back to the first.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rest_lsp.indexing.credentials import mask, mask_around
from rest_lsp.indexing.leaks import would_leak
from rest_lsp.languages import language_for

if TYPE_CHECKING:
    from rest_lsp.syntax.reading import Reading


@dataclass(frozen=True)
class TextEdit:
    """Replaces [start, end). Offsets count code points."""

    start: int
    end: int
    text: str

    def applied_to(self, text: str) -> str:
        return f"{text[: self.start]}{self.text}{text[self.end :]}"


@dataclass(frozen=True)
class Edited:
    """Where the user has lately made a change."""

    serial: int  # the change's
    uri: str
    offset: int


@dataclass(frozen=True)
class Masked:
    """A buffer with its credentials hidden. Every offset means the same in both."""

    uri: str
    path: Path | None
    language: str
    text: str


@dataclass(frozen=True)
class Buffer:
    uri: str
    path: Path | None  # None for a document that has no file
    language: str  # canonical
    text: str  # with LF line ends and no byte order mark

    @cached_property
    def masked(self) -> Masked:
        """Where there is nothing to hide, its text is the very same object."""
        return Masked(self.uri, self.path, self.language, mask(self.text))

    @cached_property
    def reading(self) -> "Reading":
        from rest_lsp.syntax.reading import Reading

        return Reading(self.text, language_for(self.path, self.language))

    def edited(self, edit: TextEdit) -> "Buffer":
        after = replace(self, text=edit.applied_to(self.text))
        if earlier := vars(self).get("reading"):
            vars(after)["reading"] = type(earlier)(after.text, earlier.language, like=earlier)
        if known := vars(self).get("masked"):  # so that a key masks only the lines around it
            end = edit.start + len(edit.text)
            (first, last), lines = mask_around(after.text, edit.start, end)
            text = after.text
            if known.text is not self.text or not text.startswith(lines, first):
                text = TextEdit(first, last - end + edit.end, lines).applied_to(known.text)
            vars(after)["masked"] = replace(known, text=text)
        return after

    def takes(self, edit: TextEdit) -> bool:
        """Whether an edit may be offered: made to a copy, it adds no syntax error."""
        after = self.reading.edited(edit.start, edit.end, edit.text)
        return len(after.errors) <= len(self.reading.errors) and not self.would_leak(edit)

    def would_leak(self, edit: TextEdit) -> bool:
        """Whether an offer has to be withheld. The daemon asks this of every kind."""
        return would_leak(self.text, edit.start, edit.end, edit.text)
