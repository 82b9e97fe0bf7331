"""Walks the model's output a line at a time, keeping the last place where it could end."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from rest_lsp.completion.cursor import Cursor, Insertion
from rest_lsp.completion.fitting import loops
from rest_lsp.completion.fitting.duplicates import Duplicates
from rest_lsp.completion.fitting.grammars import UNKNOWN
from rest_lsp.completion.fitting.indenting import Style
from rest_lsp.completion.fitting.joining import Damage, Site, damage_in
from rest_lsp.completion.fitting.reasons import Reason
from rest_lsp.completion.fitting.scanner import Event, Line, Stack, Step, scan
from rest_lsp.languages import language_of, line_comment

_MOST_BLANK_LINES = 2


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
    if_last: str | None = None  # a better one, should the model close its list next
    statement: str | None = None  # the suggestion, unless the model soon ends its text
    reason: Reason | None = None  # why it is no longer
    is_final: bool = False

    def stop(self, reason: Reason, kept: str | None = None) -> "Progress":
        return replace(self, kept=self.kept if kept is None else kept, reason=reason, is_final=True)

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
    def __init__(self, cursor: Cursor, site: Site, accepted_lines: int, sees_suffix: bool) -> None:
        self.cursor = cursor
        self.sees_suffix = sees_suffix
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
        reason = progress.reason or Reason.MODEL
        if ending is Ending.LIMIT and not progress.is_final:
            reason = Reason.CUT_SHORT
        kept = progress.kept
        is_all = ending is Ending.MODEL and kept.split() == output.split()
        if progress.statement is not None and not is_all:
            kept, reason = progress.statement, Reason.STATEMENT
        return replace(self._style.placed(kept), reason=reason)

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
        if loops.stutters(added):
            return progress.stop(Reason.LOOP)
        if not stem and self._is_prompt_header(line, ending):
            return progress.stop(Reason.HEADER)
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
            may_grow = event.step is Step.STRAY or line.text[-1].isalnum()
            if may_grow and event.end == len(line.text) and ending in (Ending.OPEN, Ending.LIMIT):
                break  # `end` may yet be `endpoint`, and `}` may be `}}`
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
