"""A document's text as the editor holds it, saved or not, and an edit to it."""

from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class TextEdit:
    """Replaces [start, end). Offsets count code points."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Buffer:
    uri: str
    path: Path | None  # None for a document that has no file
    language: str  # canonical
    text: str  # with LF line ends and no byte order mark

    def edited(self, edit: TextEdit) -> "Buffer":
        return replace(self, text=f"{self.text[: edit.start]}{edit.text}{self.text[edit.end :]}")
