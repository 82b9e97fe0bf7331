"""The suggestion for a cursor at the end of its line: a statement, or the body of a block."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from rest_lsp.completion.cursor import Cursor, indent_width
from rest_lsp.completion.fitting.grammar import FLUSH, TEXT, Kind
from rest_lsp.completion.fitting.joining import Damage, Site, damage_in
from rest_lsp.completion.fitting.offside import Offside
from rest_lsp.completion.fitting.reasons import Reason
from rest_lsp.completion.fitting.scanner import Event, Line, scan
from rest_lsp.completion.fitting.separators import lacks_comma, lacks_semicolon
from rest_lsp.completion.fitting.units import unit_ends
from rest_lsp.completion.fitting.walk import Block, Ending, Progress, Walk

_CLAUSES = {"else", "elif", "elsif", "elseif", "except", "finally", "catch"}
_CLAUSES |= {"rescue", "ensure", "when", "then", "do"}
_RETRACED = 4  # lines that show a copy of the code below; entries of one kind often share fewer
_READ_ON = 4  # lines past a statement, in which an infilling model may still end its text
_SURELY_WHOLE = re.compile(r"[\s)\]},;]+|.*</[\w.:-]*>")


class WalkToLineEnd(Walk):
    def __init__(
        self, cursor: Cursor, site: Site, accepted_lines: int, sees_suffix: bool, tail: str = ""
    ) -> None:
        super().__init__(cursor, site, accepted_lines, sees_suffix)
        self._tail = tail  # the line break and indentation for a closer that is pushed down
        self._next = site.below.next_code
        self._next_width = site.below.next_width

    def take(self, progress: Progress, line: Line, start: int, ending: Ending | None) -> Progress:
        whole = ending in (None, Ending.MODEL)
        if progress.statement and progress.written - progress.statement.count("\n") > _READ_ON:
            return progress.stop(Reason.STATEMENT)
        if not line.text[start:].strip():
            if ending is None and (not self.may_break_line or self.too_many_blanks(progress)):
                return progress.stop(Reason.SCOPE if self.may_break_line else Reason.ONE_LINE)
            added = line.text[start:] if line.after[-1].kind is Kind.STRING else ""
            return progress.past(line, added) if ending is None else progress
        if not start and not self._in_scope(progress, line, whole=whole):
            return progress.stop(Reason.SCOPE)
        if closer := self._first_unwanted(progress, line, start, ending):
            # A line may close something and open its like again, as in `a).then(`.
            may_reopen = closer != line.leading_closer and not self._tail
            if may_reopen and ending is Ending.OPEN:
                return progress
            if not (may_reopen and whole and self._reopens(progress, line)):
                return self._cut(progress, line, start, closer)
        if whole or (ending is Ending.LIMIT and self._is_surely_whole(line)):
            meant = ending is Ending.MODEL and self.sees_suffix
            taken = self._take_line(progress, line, start, leads_below=meant)
            return taken if taken.kept or taken.is_final else self._phrase(taken, line, start)
        if ending is Ending.LIMIT and not progress.text:
            return self._phrase(progress, line, start)
        return progress

    def _is_surely_whole(self, line: Line) -> bool:
        if line.text.endswith(";"):
            return self.cursor.language != "shellscript"  # where `then` or another may follow
        return _SURELY_WHOLE.fullmatch(line.text) is not None

    def _first_unwanted(
        self, progress: Progress, line: Line, start: int, ending: Ending | None
    ) -> Event | None:
        closer, leading = self.first_supplied(line, start, ending), line.leading_closer
        if start or not leading or self.site.opened_since(line.before):
            return closer
        if closer is None:  # it is missing, but not from here if the block's body goes on
            heads_body = line.opens or leading.frame.construct.flush
            is_early = self._next_width > line.width and not heads_body
            return leading if is_early and ending is not Ending.OPEN else None
        # `} else {` adds a clause to a block whose own closer is next.
        is_last = self._next and self._next.code.strip() == "}" and not self._tail
        if closer == leading and is_last and not progress.written and not line.faults:
            clause = re.match(r"\s*\} ?(?:\Z|[a-z])", line.text)
            if clause and (ending is Ending.OPEN or len(line.after) == len(line.before)):
                return None
        return closer

    def _reopens(self, progress: Progress, line: Line) -> bool:
        site = self.site
        kinds = [[frame.kind for frame in it.after] for it in (line, site.line)]
        is_level = kinds[0] == kinds[1] or site.mends(line.text, line.before)
        return (
            is_level and not line.faults and site.is_sound(line.text, line.before, progress.damage)
        )

    def _cut(self, progress: Progress, line: Line, start: int, closer: Event) -> Progress:
        text = line.text[: closer.start].rstrip()
        if not text[start:].strip():
            return progress.stop(Reason.CLOSER, progress.if_last)
        if not start and not progress.written and self.duplicates.is_next_line(line):
            return progress.stop(Reason.DUPLICATE)
        last = scan(text, line.before)
        if lacks_comma(last, self.previous(progress), self._next):
            last = scan(_with_comma(last), line.before)
        taken = self._take_line(progress, last, start).stop(Reason.CLOSER)
        if self._tail and self.site.stem.strip() and taken.kept.endswith(text[start:] + self._tail):
            return taken.stop(Reason.CLOSER, progress.text + line.text[start : closer.start])
        return taken

    def _take_line(
        self, progress: Progress, line: Line, start: int, *, leads_below: bool = False
    ) -> Progress:
        """`leads_below` if a model that has seen the lines below says that they come next."""
        site, added = self.site, line.text[start:]
        if self._is_caught_up(progress, line, start):
            # So the line above, finished or not, leads into the buffer's own.
            joins = progress.written and self._is_sound(progress, len(progress.lines) - 1)
            return progress.stop(
                Reason.DUPLICATE, progress.text.rstrip() + self._tail if joins else None
            )
        # Punctuation that finishes the user's own words repeats nothing.
        has_words = not start or re.search(r"\w", added) is not None
        if has_words and self.goes_round(progress, line):
            return progress.stop(Reason.LOOP)
        taken = replace(progress.past(line, added), if_last=None)
        neighbours = self.previous(progress), self._next
        retraced = self.duplicates.retraced(taken.lines)
        if retraced >= _RETRACED:
            return progress.stop(Reason.DUPLICATE, "")
        if any(site.opened_since((*it.stack, it.frame)) for it in line.faults):
            return self._phrase(progress, line, start).stop(Reason.UNCLOSED)
        block = progress.block or self._empty_block(progress, line, start)
        objection: Reason | None = Reason.DUPLICATE if retraced else Reason.UNCLOSED
        if not retraced and self._is_sound(taken, len(taken.lines) - 1):
            if has_words and (item := self.duplicates.first_in(taken.lines)):
                is_later = (
                    item.row == len(taken.lines) - 1 and line.text[start : item.start].strip()
                )
                before = progress.text + line.text[start : item.start].rstrip() + self._tail
                return progress.stop(
                    Reason.DUPLICATE, before if is_later else None if item.row else ""
                )
            objection = self._objection(progress, taken.lines, leads_below)
            if block and progress.text and site.leaves_own_block_open(line):
                objection = Reason.UNCLOSED
            if not objection and not leads_below and lacks_comma(line, *neighbours):
                objection = Reason.UNFINISHED
                taken = replace(taken, if_last=progress.text + _with_comma(line)[start:])
            if not objection:
                taken = replace(taken, kept=progress.text + self._as_last(line, start))
        taken = replace(taken, reason=objection)
        if not taken.kept and not progress.text:
            taken = replace(taken, kept=self._phrase(progress, line, start).kept)
        if not self.may_break_line:
            return taken.stop(Reason.ONE_LINE)
        if block and (line.indent > block.indent or line.opens or len(line.after) > block.depth):
            return replace(taken, block=block)
        if taken.if_last or lacks_semicolon(line, *neighbours):
            return taken
        must_go_on = site.opened_since(line.after) or line.is_unfinished or line.first_word == "@"
        is_kept = taken.kept.rstrip() == taken.text.rstrip()
        if must_go_on and not is_kept:
            return taken
        if is_kept and not leads_below and self._may_end_soon(line, must_go_on):
            return replace(taken, statement=progress.statement or taken.kept)
        return taken.stop(objection or Reason.STATEMENT)

    def _may_end_soon(self, line: Line, is_open: bool) -> bool:
        """A model that sees the lines below, and breaks the line, may have a gap to close."""
        lacks_opener = self._next_width > line.indent and not line.opens
        return self.sees_suffix and (
            is_open or lacks_opener or any(self.site.damage_with(line.text, line.before))
        )

    def _as_last(self, line: Line, start: int) -> str:
        top, added = line.after[-1], line.text[start:]
        keeps_space = top.kind in TEXT or self.cursor.language == "markdown"
        # A pushed closer follows one that lines up with it, as in `end)`.
        is_flush = line.leading_closer and line.width <= self.site.line.width
        tail = (
            "" if is_flush and line.code[-1:] != self.cursor.line_after.strip()[:1] else self._tail
        )
        return (added if keeps_space else added.rstrip()) + tail

    def _is_caught_up(self, progress: Progress, line: Line, start: int) -> bool:
        if self.site.opened_since(line.before):
            # The lines below may be the rest of what the suggestion has opened.
            is_next = any(
                it.text.rstrip() == line.text.rstrip() for it in self.site.below.lines[:1]
            )
            return is_next and self._is_sound(progress, len(progress.lines) - 1)
        # A bare `{` or `<tr>`, or a line that the user began, may start another of the same kind.
        is_start = start or not re.search(r"\w(?:\W+\w|\()", line.code)
        is_another = is_start and line.after[-1] not in line.before
        return not is_another and self.duplicates.is_next_line(line)

    def _is_sound(self, progress: Progress, last: int) -> bool:
        line = progress.lines[last]
        earlier = Damage()
        for other in progress.lines[:last]:
            earlier = earlier.plus(damage_in(other)) if other.faults else earlier
        return self.site.is_sound(line.text, line.before, earlier)

    def _objection(
        self, progress: Progress, lines: tuple[Line, ...], leads_below: bool
    ) -> Reason | None:
        """None if the statement in the last line is finished, or finished by the lines below."""
        line = lines[-1]
        has_body = self._next_width > (
            self._indent(progress, line) if line.is_header else line.indent
        )
        # A header alone is a start on a block, but more than that must finish it.
        bare_header = line.is_header and not has_body
        if bare_header and progress.written:
            return Reason.UNFINISHED
        if line.is_unfinished and not (line.is_header or has_body or self._is_in_macro(line)):
            previous = self.previous(progress)
            is_continuation = line.after[-1].kind is Kind.BRACKET and line.after[-1].indent >= 0
            is_continuation = is_continuation or bool(previous and previous.is_unfinished)
            is_continuation = is_continuation or leads_below
            follows = (
                self._next and self._next_width == line.width and not self._next.leading_closer
            )
            if not (is_continuation and follows) or re.fullmatch(r"\s*\w+", line.code):
                return Reason.UNFINISHED
        # Before a closer it may be a block's value, or a list's last entry.
        runs_on = self._next and not self._next.leading_closer and not leads_below
        around = self.previous(progress), self._next
        if runs_on and lacks_semicolon(line, *around) and not lacks_comma(line, *around):
            return Reason.UNFINISHED
        if self._offside and self._offside.faults_added(lines) > bare_header:
            return Reason.INDENTATION
        return None

    def _is_in_macro(self, line: Line) -> bool:
        """In a block whose first line ends with a backslash, so must each up to its closer."""
        top = line.after[-1]
        opener = next((it for it in self.site.above if top in it.after[1:]), None)
        return opener is not None and all(it.text.endswith("\\") for it in (opener, line))

    def _phrase(self, progress: Progress, line: Line, start: int) -> Progress:
        """Keeps the start of the cursor's line, up to its last whole unit."""
        if progress.text or self._tail:
            return progress
        for end in unit_ends(line, start, len(line.text), self.site):
            part = scan(line.text[:end], line.before)
            if self.duplicates.first_in([part], partial=True) or self.duplicates.is_next_line(part):
                break
            if not start and self._offside and self._offside.faults_added([part]) > part.is_header:
                break
            if self.site.is_sound(part.text, part.before, progress.damage):
                return replace(progress, kept=part.text[start:])
        return progress

    def _empty_block(self, progress: Progress, line: Line, start: int) -> Block | None:
        """A block is suggested only where it is still empty; elsewhere, one statement."""
        previous = self.previous(progress)
        begins_body = previous and not progress.written and not line.text[:start].strip()
        if previous and begins_body and previous.opens and self._next_width <= previous.indent:
            # A block that is still to be closed need not indent its body.
            top = previous.after[-1]
            is_flush = top.kind in FLUSH and top in self.site.damage.unclosed
            if line.width > previous.indent or is_flush:
                return Block(previous.indent, _depth_around(previous))
        if line.opens and self._next_width <= (indent := self._indent(progress, line)):
            return Block(indent, _depth_around(line))
        return None

    def _indent(self, progress: Progress, line: Line) -> int:
        """That of the statement's first line, if operators or backslashes carry it on to here."""
        above = (it for it in reversed((*self.site.above[-20:], *progress.lines)) if it.code)
        begun = takewhile(lambda it: it.is_unfinished and not it.opens, above)
        return min(it.indent for it in (line, *begun))

    def _in_scope(self, progress: Progress, line: Line, *, whole: bool) -> bool:
        top, block = line.before[-1], progress.block
        if self.site.opened_since(line.before) or top.kind in TEXT or progress.statement:
            return True
        if not whole and re.fullmatch(r"\s*(?:\w*|</?[\w.:-]*|#\w*|\{%.*)", line.text):
            return True  # too little to tell
        if block is None:
            # A dedent straight away is an `else` or a closer. After a gap it is another scope.
            is_after_gap = progress.text.endswith("\n\n") or (
                self.cursor.on_blank_line and progress.text == "\n"
            )
            is_inside = line.width >= indent_width(self.cursor.line_before)
            return is_inside or not is_after_gap or line.leading_closer is not None
        if line.width != block.indent:
            return line.width > block.indent
        is_flush = len(line.before) > block.depth and top.kind is Kind.BLOCK
        return is_flush or line.leading_closer is not None or line.first_word in _CLAUSES

    @cached_property
    def _offside(self) -> Offside | None:
        return Offside(self.site) if self.site.stack[0].mode.offside else None


def _with_comma(line: Line) -> str:
    return f"{line.text[: len(line.code)]},{line.text[len(line.code) :]}".rstrip()


def _depth_around(header: Line) -> int:
    return min(map(len, (header.before, *(event.stack for event in header.events))))
