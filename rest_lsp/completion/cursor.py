"""The text around the cursor."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from rest_lsp.completion.request import Request

REACH = 16_000  # characters that fitting can see on either side
_CLOSING_ONLY = re.compile(r"""[\s)\]}>"'`;:,]*""")


@dataclass(frozen=True)
class Insertion:
    """LF text to put at a cursor, after erasing some of the line before it."""

    text: str
    erase: int = 0
    reason: str = field(default="", compare=False)  # why it ends there, or is empty
    retyped: int = 0  # the length of its start that puts erased code back


@dataclass(frozen=True)
class Cursor:
    offset: int
    before: str
    after: str
    language: str

    @classmethod
    def of(cls, request: Request) -> "Cursor":
        buffer, offset = request.buffer, request.offset
        before = buffer.text[max(0, offset - REACH) : offset]
        return cls(offset, before, buffer.text[offset : offset + REACH], buffer.language)

    @cached_property
    def line_before(self) -> str:
        return self.before.rpartition("\n")[2]

    @cached_property
    def line_after(self) -> str:
        return self.after.partition("\n")[0]

    @cached_property
    def on_blank_line(self) -> bool:
        return not self.line_before.strip(" \t") and not self.line_after.strip()

    @cached_property
    def at_line_end(self) -> bool:
        """Whether all that follows on the line is punctuation such as editors add by themselves."""
        return _CLOSING_ONLY.fullmatch(self.line_after) is not None

    @property
    def in_empty_call(self) -> bool:
        return self.before.endswith("(") and self.after.startswith(")")


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_width(line: str) -> int:
    return len(indentation(line).expandtabs(4))
