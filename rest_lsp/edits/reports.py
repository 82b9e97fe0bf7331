"""What the editor's other language servers report, and where in another file an edit waits."""

from dataclasses import dataclass
from pathlib import Path

from rest_lsp.context.buffer import TextEdit


@dataclass(frozen=True)
class Elsewhere:
    file: Path  # with its links resolved
    line: int


@dataclass(frozen=True)
class Diagnostic:
    """An error: at these offsets of the document at hand, unless it is elsewhere."""

    message: str
    start: int = 0
    end: int = 0
    fixes: tuple[TextEdit, ...] = ()  # its quick fixes
    elsewhere: Elsewhere | None = None
