"""A suggestion's indentation, in the file's own style wherever style is all that it is."""

import re
from collections import Counter
from functools import cached_property
from itertools import pairwise

from rest_lsp.completion.cursor import Cursor, Insertion, indentation
from rest_lsp.completion.fitting.grammar import Kind
from rest_lsp.completion.fitting.joining import Site
from rest_lsp.completion.fitting.scanner import Line, Stack

_TAB_WIDTH = 4
_NEARBY = 40  # lines on either side that show the file's style
_CLAUSE = re.compile(r"(?:except|finally|elif|else)\b")
_HEADERS = {
    "except": ("try:", "except"),
    "finally": ("try:", "except", "else:"),
    "elif": ("if ", "elif "),
    "else": ("if ", "elif ", "for ", "async for ", "while ", "except"),
}
_MAKE_DIRECTIVE = re.compile(r"\s*(?:ifn?eq|ifn?def|else|endif|-?include|#|\S+\s*[:?+]?=\s)")


class Style:
    def __init__(self, cursor: Cursor, site: Site) -> None:
        self._cursor = cursor
        self._site = site

    def applied(self, text: str, stack: Stack, previous: Line | None) -> str:
        """Turns spaces into tabs, or tabs into spaces, where the model departs from the file."""
        indent = indentation(text)
        if not indent or _is_verbatim(stack):
            return text
        body = text[len(indent) :]
        if self._cursor.language == "makefile":
            return "\t" + body if indent[0] == " " and _is_recipe(text, previous) else text
        if self._characters == {"\t"} and indent[0] == " ":
            return indent.replace(" " * _TAB_WIDTH, "\t") + body
        return indent.expandtabs(self._step) + body if self._characters == {" "} else text

    def placed(self, text: str) -> Insertion:
        """On a blank line the model writes its own indentation, which replaces the cursor's."""
        typed = self._cursor.line_before
        if not text.strip():
            return Insertion("")
        if not (self._cursor.on_blank_line and typed):
            return self._under_its_header(text) or Insertion(text)
        verbatim = _is_verbatim(self._site.stack)
        if not verbatim:  # whoever has indented a line means to write on it
            text = re.sub(r"\A(?:[ \t]*\n)+", "", text)
        if text.startswith(typed):
            return Insertion(text[len(typed) :])
        return Insertion("") if verbatim else Insertion(text, erase=len(typed))

    def _under_its_header(self, text: str) -> Insertion | None:
        """Python's `except` or `else`, begun at the depth of the block that it ends."""
        typed = self._cursor.line_before
        line = (typed + text).lstrip().partition("\n")[0]
        clause = _CLAUSE.match(line) if typed.strip().isalpha() else None
        if not clause or self._cursor.language != "python" or self._site.stack[1:]:
            return None
        width = len(indentation(typed)) + 1
        for above in reversed(self._site.above):
            indent = indentation(above.text)
            if above.code and not above.before[1:] and len(indent) < width:
                if above.code.lstrip().startswith(_HEADERS[clause[0]]):
                    retyped = len(indent + typed.lstrip())
                    moved = Insertion(indent + line, erase=len(typed), retyped=retyped)
                    return None if indent == indentation(typed) else moved
                width = len(indent)
        return None

    @cached_property
    def _lines(self) -> list[Line]:
        site = self._site
        lines = (*site.above[-_NEARBY:], site.line, *site.below.lines[:_NEARBY])
        return [line for line in lines if line.code and not _is_verbatim(line.before)]

    @cached_property
    def _characters(self) -> set[str]:
        """Those that lines begin with. A file that mixes them has no style to follow."""
        texts = (self._cursor.line_before, *(line.text for line in self._lines))
        return {text[0] for text in texts if text.startswith(("\t", "  "))}

    @cached_property
    def _step(self) -> int:
        widths = [line.width for line in self._lines]
        steps = Counter(inner - outer for outer, inner in pairwise(widths) if inner > outer + 1)
        typed = len(indentation(self._cursor.line_before))
        return steps.most_common(1)[0][0] if steps else typed or _TAB_WIDTH


def _is_verbatim(stack: Stack) -> bool:
    top = stack[-1]
    is_prose = len(stack) == 1 and not top.mode.is_code
    return is_prose or top.kind is Kind.STRING or any(it.key in ("pre", "textarea") for it in stack)


def _is_recipe(text: str, previous: Line | None) -> bool:
    """Make knows a rule's commands by their tab, and takes no other line with one."""
    if not previous or previous.is_unfinished or _MAKE_DIRECTIVE.match(text):
        return False
    return previous.text.startswith("\t") or (previous.is_header and ":" in previous.code)
