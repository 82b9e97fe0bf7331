"""Walks the model's output a line at a time, keeping the last place where it could end."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from rest_lsp.completion.cursor import Cursor, Insertion, indent_width, indentation
from rest_lsp.completion.fitting import loops
from rest_lsp.completion.fitting.duplicates import Duplicates
from rest_lsp.completion.fitting.grammar import Kind
from rest_lsp.completion.fitting.grammars import UNKNOWN
from rest_lsp.completion.fitting.indenting import Style
from rest_lsp.completion.fitting.joining import Damage, Site, damage_in
from rest_lsp.completion.fitting.offside import Offside
from rest_lsp.completion.fitting.rejoining import Rejoining
from rest_lsp.completion.fitting.scanner import Event, Line, Stack, Step, scan
from rest_lsp.completion.fitting.units import unit_ends
from rest_lsp.languages import language_of, line_comment

_MOST_BLANK_LINES = 2
_CLAUSES = {"else", "elif", "elsif", "elseif", "except", "finally", "catch"}
_CLAUSES |= {"rescue", "ensure", "when", "then", "do"}
_SURELY_WHOLE = re.compile(r".*;|[\s)\]},;]+|.*</[\w.:-]*>")


class Ending(Enum):
    OPEN = auto()  # more output can be had
    MODEL = auto()  # the model ended its text
    LIMIT = auto()  # it was cut short, perhaps in the middle of a line


class Block(NamedTuple):
    """An empty block that the suggestion fills."""

    indent: int  # of its header
    depth: int  # frames that are open around it


@dataclass(frozen=True)
class Progress:
    """What is known after some lines of output."""

    stack: Stack
    text: str = ""  # those lines, each with its line break
    lines: tuple[Line, ...] = ()  # those that are not blank; the first holds what was typed
    damage: Damage = field(default_factory=Damage)
    written: int = 0  # lines to which the suggestion has added text
    block: Block | None = None
    kept: str = ""  # the best suggestion so far
    is_final: bool = False

    def stop(self, kept: str | None = None) -> "Progress":
        return replace(self, kept=self.kept if kept is None else kept, is_final=True)

    def past(self, line: Line, added: str) -> "Progress":
        return replace(
            self,
            stack=line.after,
            text=f"{self.text}{added}\n",
            lines=(*self.lines, line) if line.text.strip() else self.lines,
            damage=self.damage.plus(damage_in(line)),
            written=self.written + bool(added.strip()),
        )


class Walk(ABC):
    def __init__(self, cursor: Cursor, site: Site, accepted_lines: int) -> None:
        self.cursor = cursor
        self.site = site
        self.duplicates = Duplicates(site)
        self.may_break_line = site.stack[0].mode is not UNKNOWN
        self._accepted_lines = accepted_lines
        self._style = Style(cursor, site)
        self._comment = line_comment(cursor.language) + " "
        self._after: dict[str, Progress] = {"": Progress(site.stack)}

    def fit(self, output: str, ending: Ending) -> Insertion | None:
        whole_lines = output[: output.rfind("\n") + 1]
        progress = self._progress(whole_lines)
        if not progress.is_final:
            progress = self._step(progress, output[len(whole_lines) :], ending)
        if ending is Ending.OPEN and not progress.is_final:
            return None
        return self._style.placed(progress.kept)

    def _progress(self, whole_lines: str) -> Progress:
        if whole_lines not in self._after:
            progress, done = self._after[""], ""
            for added in whole_lines.split("\n")[:-1]:
                done += added + "\n"
                if done not in self._after:
                    final = progress.is_final
                    self._after[done] = progress if final else self._step(progress, added, None)
                progress = self._after[done]
        return self._after[whole_lines]

    def _step(self, progress: Progress, added: str, ending: Ending | None) -> Progress:
        """`ending` is None for a line that a line break ends."""
        stem = "" if progress.text else self.site.stem
        if not stem:
            added = self._style.applied(added, progress.stack, self.previous(progress))
        line = scan(stem + added, progress.stack)
        if loops.stutters(added) or (not stem and self._is_prompt_header(line, ending)):
            return progress.stop()
        return self.take(progress, line, len(stem), ending)

    @abstractmethod
    def take(self, progress: Progress, line: Line, start: int, ending: Ending | None) -> Progress:
        """The model wrote `line` from the column `start`."""

    def previous(self, progress: Progress) -> Line | None:
        lines = (*self.site.above[-20:], *progress.lines)
        return next((line for line in reversed(lines) if line.code), None)

    def goes_round(self, progress: Progress, line: Line) -> bool:
        above = [*self.site.above[-50:], *progress.lines]
        return loops.goes_round(line, above, progress.written + self._accepted_lines)

    def too_many_blanks(self, progress: Progress) -> bool:
        return progress.text[len(progress.text.rstrip()) :].count("\n") > _MOST_BLANK_LINES

    def first_supplied(self, line: Line, start: int, ending: Ending | None) -> Event | None:
        """The first closer that is not the suggestion's to write."""
        for event in line.events:
            if event.end <= start or event.end > len(line.text) or event.step is Step.OPEN:
                continue
            is_word = event.end == len(line.text) and line.text[-1].isalnum()
            if is_word and ending in (Ending.OPEN, Ending.LIMIT):
                break  # `end` may yet be `endpoint`
            if event.step is Step.STRAY:
                return event
            is_own = self.site.opened_since((*event.stack, event.frame))
            if event.step is Step.CLOSE and not is_own and self.site.supplies(line, event):
                return event
        return None

    def _is_prompt_header(self, line: Line, ending: Ending | None) -> bool:
        """Other files stand in the prompt under their paths, and a model may start one more."""
        if ending is Ending.OPEN or not line.text.startswith(self._comment):
            return False
        name = line.text[len(self._comment) :].rstrip()
        is_path = re.fullmatch(r"[^\s:]*(?:\w\.[a-z]\w{0,5}|\w/[\w.-]+)|\S+/[^.]*\.\w+", name)
        return bool(is_path) or (" " not in name and bool(language_of(name)))


class WalkBeforeText(Walk):
    """For a cursor with text after it on its line: the suggestion leads up to that."""

    def __init__(self, cursor: Cursor, site: Site, accepted_lines: int, sees_suffix: bool) -> None:
        super().__init__(cursor, site, accepted_lines)
        self._sees_suffix = sees_suffix
        self._rejoining = Rejoining(site)

    def take(self, progress: Progress, line: Line, start: int, ending: Ending | None) -> Progress:
        closer = self.first_supplied(line, start, ending)
        # Closers that the editor added are no guide to where the model's line ends.
        settled = closer is not None and self.cursor.at_line_end
        if ending is Ending.OPEN and not settled:
            return progress
        rejoining, whole = self._rejoining, ending in (None, Ending.MODEL)
        limit = max(start, closer.start) if closer else len(line.text)

        def is_sound(end: int) -> bool:
            return self.site.is_sound(line.text[:end], line.before, progress.damage)

        cut = rejoining.exact(line, start, is_sound) if whole and not settled else None
        if cut is None and ending is Ending.MODEL and self._sees_suffix and not settled:
            end = len(line.text)  # a model that infills has said that this is where the gap ends
            cut = end if rejoining.leads_in(line, start, end) and is_sound(end) else None
        if cut is None and settled and line.text[limit] == self.site.rest.lstrip()[0]:
            cut = limit if is_sound(limit) else None
        if cut is None and not (ending is None and not closer and self._goes_on(progress, line)):
            cut = rejoining.partial(line, start, limit, is_sound)
        if cut is not None:
            return self._end(progress, line, start, self._up_to(line, start, cut))
        if whole and line.text.strip() and progress.text and self.goes_round(progress, line):
            return progress.stop()
        if (text := rejoining.unjoined(line, start, limit, is_sound, whole=whole)) is not None:
            progress = replace(progress, kept=self._end(progress, line, start, text).kept)
        if ending is None and not closer and self._goes_on(progress, line):
            return progress.past(line, line.text[start:])
        return progress.stop()

    def _goes_on(self, progress: Progress, line: Line) -> bool:
        """The text after the cursor may be pushed down only from within something."""
        if not self.may_break_line or line.faults or self.too_many_blanks(progress):
            return False
        if self.site.opened_since(line.after):
            return True
        top = line.after[-1]
        if top in self.site.line.after or top.construct.one_line:
            return False
        return not top.mode.is_code or line.is_unfinished or line.code[-1:] in ",(["

    def _up_to(self, line: Line, start: int, cut: int) -> str:
        text, rest = line.text[start:cut], self.site.rest
        spare = len(text) - len(text.rstrip(" \t"))
        return text[: len(text) - min(spare, len(indentation(rest)))]

    def _end(self, progress: Progress, line: Line, start: int, text: str) -> Progress:
        last = scan(line.text[:start] + text + self.site.rest, line.before)
        lines = (*progress.lines, last)
        repeats = self.duplicates.first_in(lines) or (
            self.duplicates.is_next_line(last) and not progress.text
        )
        return progress.stop("" if repeats else progress.text + text)


class WalkToLineEnd(Walk):
    """For a cursor at the end of its line: the suggestion is a statement, or fills a block."""

    def __init__(self, cursor: Cursor, site: Site, accepted_lines: int, tail: str = "") -> None:
        super().__init__(cursor, site, accepted_lines)
        self._tail = tail  # the line break and indentation for a closer that is pushed down
        self._next = site.below.next_code
        self._next_width = self._next.width if self._next else 0

    def take(self, progress: Progress, line: Line, start: int, ending: Ending | None) -> Progress:
        whole = ending in (None, Ending.MODEL)
        if not line.text[start:].strip():
            if ending is None and (not self.may_break_line or self.too_many_blanks(progress)):
                return progress.stop()
            added = line.text[start:] if line.after[-1].kind is Kind.STRING else ""
            return progress.past(line, added) if ending is None else progress
        if not start and not self._in_scope(progress, line, whole=whole):
            return progress.stop()
        if closer := self._first_unwanted(progress, line, start, ending):
            return self._cut(progress, line, start, closer)
        if whole or (ending is Ending.LIMIT and _SURELY_WHOLE.fullmatch(line.text)):
            taken = self._take_line(progress, line, start)
            return taken if taken.kept or taken.is_final else self._phrase(taken, line, start)
        if ending is Ending.LIMIT and not progress.text:
            return self._phrase(progress, line, start)
        return progress

    def _first_unwanted(
        self, progress: Progress, line: Line, start: int, ending: Ending | None
    ) -> Event | None:
        closer, leading = self.first_supplied(line, start, ending), line.leading_closer
        if start or not leading or self.site.opened_since(line.before):
            return closer
        if closer is None:  # it is missing, but not from here if the block's body goes on
            is_whole = leading.end < len(line.text) or ending in (None, Ending.MODEL)
            return leading if is_whole and self._next_width > line.width else None
        # `} else {` adds a clause to a block whose own closer is next.
        is_last = self._next and self._next.code.strip() == "}" and not self._tail
        if closer == leading and is_last and not progress.written and not line.faults:
            clause = re.match(r"\s*\} ?(?:\Z|[a-z])", line.text)
            if clause and (ending is Ending.OPEN or len(line.after) == len(line.before)):
                return None
        return closer

    def _cut(self, progress: Progress, line: Line, start: int, closer: Event) -> Progress:
        text = line.text[: closer.start].rstrip()
        if not text[start:].strip():
            return progress.stop()
        last = scan(text, line.before)
        if self._next and self._next.code.endswith(",") and re.search(r"[\w)\]}\"']\Z", text):
            # The model took this for the last entry, but more follow.
            is_entry = re.match(r"\s*[\w\"'{\[]", self._next.code) and not self._next.leading_closer
            last = (
                scan(text + ",", line.before) if is_entry and last.after[-1].mode.is_code else last
            )
        taken = self._take_line(progress, last, start).stop()
        if self._tail and self.site.stem.strip() and taken.kept.endswith(text[start:] + self._tail):
            return taken.stop(progress.text + line.text[start : closer.start])
        return taken

    def _take_line(self, progress: Progress, line: Line, start: int) -> Progress:
        site, added = self.site, line.text[start:]
        if self._is_caught_up(progress, line):
            # So the line above, finished or not, leads into the buffer's own.
            joins = progress.written and self._is_sound(progress, len(progress.lines) - 1)
            return progress.stop(progress.text.rstrip() + self._tail if joins else None)
        if self.goes_round(progress, line):
            return progress.stop()
        taken = progress.past(line, added)
        if any(site.opened_since((*it.stack, it.frame)) for it in line.faults):
            return self._phrase(progress, line, start).stop()
        if self._is_sound(taken, len(taken.lines) - 1):
            if item := self.duplicates.first_in(taken.lines):
                is_later = (
                    item.row == len(taken.lines) - 1 and line.text[start : item.start].strip()
                )
                before = progress.text + line.text[start : item.start].rstrip() + self._tail
                return progress.stop(before if is_later else None if item.row else "")
            if self._may_end(progress, taken.lines):
                meant = not line.after[-1].mode.is_code and line.after[-1].kind is not Kind.BLOCK
                added = added if meant or self.cursor.language == "markdown" else added.rstrip()
                taken = replace(taken, kept=progress.text + added + self._tail)
        if not taken.kept and not progress.text:
            taken = replace(taken, kept=self._phrase(progress, line, start).kept)
        block = progress.block or self._empty_block(progress, line, start)
        if not self.may_break_line:
            return taken.stop()
        if block and (line.indent > block.indent or line.opens or len(line.after) > block.depth):
            return replace(taken, block=block)
        must_go_on = site.opened_since(line.after) or line.is_unfinished or line.first_word == "@"
        is_kept = taken.kept.rstrip() == taken.text.rstrip()
        return taken if must_go_on and not is_kept else taken.stop()

    def _is_caught_up(self, progress: Progress, line: Line) -> bool:
        closer = line.leading_closer
        if self.site.opened_since(line.before) or (closer and closer.step is Step.CLOSE):
            return False
        # A bare `{` or `<tr>` may well start another entry of the same kind.
        is_bare = line.after[-1] not in line.before and not re.search(r"\w\W+\w", line.code)
        return not is_bare and self.duplicates.is_next_line(line)

    def _is_sound(self, progress: Progress, last: int) -> bool:
        line = progress.lines[last]
        earlier = Damage()
        for other in progress.lines[:last]:
            earlier = earlier.plus(damage_in(other)) if other.faults else earlier
        return self.site.is_sound(line.text, line.before, earlier)

    def _may_end(self, progress: Progress, lines: tuple[Line, ...]) -> bool:
        """Whether the statement in the last line is finished, or finished by the lines below."""
        line = lines[-1]
        has_body = self._next_width > line.indent
        # A header alone is a start on a block, but more than that must finish it.
        bare_header = line.is_header and not has_body
        if bare_header and progress.written:
            return False
        if line.is_unfinished and not line.is_header and not has_body:
            previous = self.previous(progress)
            is_continuation = line.after[-1].kind is Kind.BRACKET and line.after[-1].indent >= 0
            is_continuation = is_continuation or bool(previous and previous.is_unfinished)
            follows = (
                self._next and self._next_width == line.width and not self._next.leading_closer
            )
            if not (is_continuation and follows) or re.fullmatch(r"\s*\w+", line.code):
                return False
        return not self._offside or self._offside.faults_added(lines) <= bare_header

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
            # Make's conditionals and C's need not indent their bodies.
            top = previous.after[-1]
            is_flush = top.kind is Kind.BLOCK and top in self.site.damage.unclosed
            if line.width > previous.indent or is_flush:
                return Block(previous.indent, _depth_around(previous))
        if line.opens and self._next_width <= line.indent:
            return Block(line.indent, _depth_around(line))
        return None

    def _in_scope(self, progress: Progress, line: Line, *, whole: bool) -> bool:
        top, block = line.before[-1], progress.block
        if self.site.opened_since(line.before) or top.kind in (Kind.STRING, Kind.COMMENT):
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


def _depth_around(header: Line) -> int:
    return min(map(len, (header.before, *(event.stack for event in header.events))))
