"""Fits the model's output to a cursor.

It runs on the output so far after every word or sign, so decoding stops as soon as it decides. A
suggestion only ever inserts: where the model reaches text that the buffer already has, such as a
closing bracket, it is cut there. That shows rightly in every editor.
"""

from functools import cached_property

from rest_lsp.completion.cursor import Cursor, Insertion, indent_width, indentation
from rest_lsp.completion.fitting.before_text import WalkBeforeText
from rest_lsp.completion.fitting.grammar import Kind
from rest_lsp.completion.fitting.joining import Site
from rest_lsp.completion.fitting.to_line_end import WalkToLineEnd
from rest_lsp.completion.fitting.walk import Ending, Walk

__all__ = ["Ending", "Fitter"]


class Fitter:
    """Fits output that continues the cursor, or the line's start if the line is blank."""

    def __init__(self, cursor: Cursor, *, sees_suffix: bool, accepted_lines: int = 0) -> None:
        self.cursor = cursor
        self._sees_suffix = sees_suffix
        self._accepted_lines = accepted_lines  # the lines just above came from suggestions
        self._site = Site(cursor)

    def fit(self, output: str, ending: Ending) -> Insertion | None:
        """The suggestion, which may be empty, or None if it takes more output to tell.

        With `Ending.LIMIT` it is the longest start of the output that ends on a whole unit.
        What was read of earlier outputs is kept, so a call costs about as much as its last line.
        """
        breaks_line = output.lstrip(" \t").startswith("\n")
        return (self._walk_after_break if breaks_line else self._walk).fit(output, ending)

    @property
    def in_markup(self) -> bool:
        """Whether the cursor is in a tag, or among an element's children."""
        *outer, top = self._site.at_cursor
        return bool(outer) and top.kind in (Kind.TAG, Kind.BLOCK) and not top.mode.is_code

    @cached_property
    def heads_empty_block(self) -> bool:
        """Whether the cursor ends a line that opens a block of keywords or tags, with no body."""
        line, below = self._site.line, self._site.below
        opens = any(it.kind is Kind.BLOCK and it not in line.before for it in line.after)
        return opens and not self._site.rest and below.next_width <= line.indent

    @cached_property
    def _walk(self) -> Walk:
        site, typed = self._site, self.cursor.line_before
        if not site.rest:
            return WalkToLineEnd(self.cursor, site, self._accepted_lines, self._sees_suffix)
        closer = site.next_closer
        if closer and not typed.strip() and closer.frame.indent == indent_width(site.line.text):
            return self._pushing(indentation(site.line.text)) or self._walk_before_text()
        return self._walk_before_text()

    @cached_property
    def _walk_after_break(self) -> Walk:
        site = self._site
        if site.next_closer and site.next_closer.frame not in site.stack:
            return self._pushing(indentation(site.line.text)) or self._walk
        return self._walk

    def _pushing(self, indent: str) -> Walk | None:
        """The closer after the cursor keeps a line to itself, or gets one, below the suggestion."""
        closer = self._site.next_closer
        if not closer or closer.frame.kind in (Kind.STRING, Kind.COMMENT):
            return None
        site = Site(self.cursor, rest_below=indent)
        space = indentation(self._site.rest)  # which the closer brings along
        tail = "\n" + indent[: max(0, len(indent) - len(space))]
        return WalkToLineEnd(self.cursor, site, self._accepted_lines, self._sees_suffix, tail)

    def _walk_before_text(self) -> Walk:
        return WalkBeforeText(self.cursor, self._site, self._accepted_lines, self._sees_suffix)
