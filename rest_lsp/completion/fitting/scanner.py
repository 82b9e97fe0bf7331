"""Reads one line, given what is open before it. The state is a value, so lines are cached."""

import re
from bisect import bisect_right
from enum import Enum, auto
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from rest_lsp.completion.cursor import indent_width
from rest_lsp.completion.fitting.grammar import KEY, Construct, Kind, Mode
from rest_lsp.completion.fitting.grammars import mode_named

LONGEST_LINE = 4000  # characters that are read; the rest of a longer line is taken as plain text
_DEEPEST = 64  # frames; a file that nests deeper has been misread
_LOOK_BACK = 160  # characters in which the end of a text is matched
_MIRROR = str.maketrans("([{<", ")]}>")
_FIRST_WORD = re.compile(r"\A\s*(@|\w+)")
_STRING_START = re.compile(r"[\w$<{#-]")
_STATEMENT_START = re.compile(r"\s*[\w})]")


class Frame(NamedTuple):
    """A construct that is open."""

    construct: Construct
    key: str
    mode: Mode
    indent: int  # of the statement that opened it
    column: int

    @property
    def kind(self) -> Kind:
        return self.construct.kind


Stack = tuple[Frame, ...]  # innermost last; the first stands for the file, and never closes


class Step(Enum):
    OPEN = auto()
    CLOSE = auto()
    ABANDON = auto()  # a frame ends without its closer
    STRAY = auto()  # a closer that no frame awaits


class Event(NamedTuple):
    step: Step
    start: int
    end: int
    frame: Frame  # for a stray closer, the frame that it stands in
    stack: Stack  # afterwards


class Line(NamedTuple):
    text: str
    code: str  # the text with its comments blanked out, and no space at its end
    width: int  # of its indentation
    indent: int  # the same, or less if it ends a statement that began above
    before: Stack
    events: tuple[Event, ...]
    after: Stack
    faults: tuple[Event, ...]

    def stack_at(self, column: int) -> Stack:
        """What is open between two characters. The line's end has not yet closed anything."""
        past = bisect_right(self.events, column, key=attrgetter("end"))
        return self.events[past - 1].stack if past else self.before

    @property
    def leading_closer(self) -> Event | None:
        first = next((it for it in self.events if it.step is not Step.ABANDON), None)
        if first and first.step is not Step.OPEN and not self.text[: first.start].strip():
            return first if first.end <= len(self.text) else None
        return None

    @property
    def first_word(self) -> str:
        """A decorator's is its @."""
        return "".join(_FIRST_WORD.findall(self.code))

    @property
    def is_unfinished(self) -> bool:
        """Whether it ends in an operator or the like, so that its statement goes on below."""
        return self._ends_with(self.after[-1].mode.unfinished)

    @property
    def is_header(self) -> bool:
        """Whether a body belongs below it, as after `else` or Python's colon."""
        return self._ends_with(self.after[-1].mode.header)

    @property
    def opens(self) -> bool:
        return self.after[-1] not in self.before or self.is_header

    def _ends_with(self, pattern: str) -> bool:
        return bool(pattern) and _ends_with(pattern, self.code, len(self.code))


@lru_cache(maxsize=64)
def file_stack(language: str) -> Stack:
    return (Frame(Construct(Kind.BLOCK, "", "(?!)"), "", mode_named(language), -1, -1),)


@lru_cache(maxsize=4096)
def scan(text: str, stack: Stack) -> Line:
    return _Scan(text, stack).run()


class _Scan:
    def __init__(self, text: str, stack: Stack) -> None:
        self.text = text
        self.before = self.stack = stack
        self.width = self.indent = indent_width(text)
        self.events: list[Event] = []
        self.waiting: list[Frame] = []  # here-documents

    def run(self) -> Line:
        text, position = self.text, 0
        while text.strip() and self._has_outrun(self.stack[-1]):
            self._pop(Step.ABANDON, 0, 0)
        while match := self._pattern().search(text, position, LONGEST_LINE):
            position = max(self._take(match), match.start() + 1)
        self._end_line()
        faults = tuple(it for it in self.events if it.step in (Step.ABANDON, Step.STRAY))
        code, events = self._code(), tuple(self.events)
        return Line(text, code, self.width, self.indent, self.before, events, self.stack, faults)

    def _pattern(self) -> re.Pattern[str]:
        top = self.stack[-1]
        return _pattern(top.mode, _closer(top.construct, top.key).pattern)

    def _take(self, match: re.Match[str]) -> int:
        """Acts on a match, and tells where to go on."""
        start, end = match.span()
        if match.lastgroup == "closer" and self._opens_another(match):
            self._pop(Step.ABANDON, start, start)
            again = self._pattern().search(self.text, max(0, start - 2), LONGEST_LINE)
            return self._take(again) if again else end
        if match.lastgroup in ("closer", "other"):
            self._close(start, end)
        elif match.lastgroup != "skip":
            construct = self.stack[-1].mode.constructs[int(str(match.lastgroup)[1:])]
            if construct.after and not _ends_with(construct.after, self.text, start):
                return start
            opener = _compile(construct.opener).match(self.text, start)
            key = (opener[1] or "") if opener and opener.re.groups else ""
            frame = self._frame(construct, key, self.indent, start)
            if construct.next_line:
                self.waiting.append(frame)
            elif len(self.stack) < _DEEPEST:
                self._push(frame, start, end)
        return end

    def _opens_another(self, quote: re.Match[str]) -> bool:
        """Whether a string from a line above was never closed, and this quote starts the next."""
        is_from_above = self.stack[-1].kind is Kind.STRING and self.stack[-1] is self.before[-1]
        if not is_from_above or quote[0][0] not in "\"'`" or self.stack[-1].construct.next_line:
            return False
        leads_in = _ends_with(r"[=(] ?", self.text, quote.start())
        return leads_in or _STRING_START.match(self.text, quote.end()) is not None

    def _frame(self, construct: Construct, key: str, indent: int, column: int) -> Frame:
        inside = construct.inside or self.stack[-1].mode
        mode = mode_named(inside) if isinstance(inside, str) else inside
        return Frame(construct, key, mode, indent, column)

    def _close(self, start: int, end: int) -> None:
        depth = self._depth_closed(start)
        if depth is None:
            self.events.append(Event(Step.STRAY, start, end, self.stack[-1], self.stack))
            return
        while len(self.stack) > depth + 1:
            self._pop(Step.ABANDON, start, end)
        frame = self._pop(Step.CLOSE, start, end)
        self.indent = min(self.indent, frame.indent)  # as in the last line of a wrapped condition
        if (content := frame.construct.content) and self.text[start] != "/":
            self._push(self._frame(content, frame.key, frame.indent, frame.column), start, end)

    def _depth_closed(self, start: int) -> int | None:
        """Which frame a closer belongs to: the innermost, unless it lines up with another."""
        stack, fitting = self.stack, []
        for depth in range(len(stack) - 1, 0, -1):
            frame = stack[depth]
            if _closer(frame.construct, frame.key).match(self.text, start):
                fitting.append(depth)
            if frame.mode is not stack[depth - 1].mode:
                break
        if not fitting:
            return None
        if stack[fitting[0]].indent > self.width and not self.text[:start].strip():
            return next((it for it in fitting if stack[it].indent == self.width), fitting[0])
        return fitting[0]

    def _has_outrun(self, frame: Frame) -> bool:
        """Whether the start of this line shows that the frame was never closed."""
        if frame.kind is Kind.COMMENT:  # another one starts
            return _compile(frame.construct.opener).match(self.text.lstrip()) is not None
        if frame.construct.next_line:
            opener = _compile(frame.construct.opener).search(self.text, 0, LONGEST_LINE)
            return opener is not None and opener[1] == frame.key
        if frame.kind is Kind.TAG:
            return self.text.lstrip().startswith("<")
        if frame.kind is Kind.BRACKET and self.width < frame.indent:
            return self.text.lstrip().startswith("</")
        if not frame.construct.indented or self.width > frame.indent:
            return False
        return _STATEMENT_START.match(self.text) is not None

    def _end_line(self) -> None:
        end = len(self.text) + 1  # the line break does all this
        continued = self.text.endswith("\\")
        for depth, frame in enumerate(self.stack):
            is_comment = frame.kind is Kind.COMMENT
            if frame.construct.one_line and (is_comment or not continued):
                while len(self.stack) > depth:
                    self._pop(Step.CLOSE if is_comment else Step.ABANDON, end - 1, end)
                break
        for frame in reversed(self.waiting[: _DEEPEST - len(self.stack)]):
            self._push(frame, end - 1, end)

    def _push(self, frame: Frame, start: int, end: int) -> None:
        self.stack = (*self.stack, frame)
        self.events.append(Event(Step.OPEN, start, end, frame, self.stack))

    def _pop(self, step: Step, start: int, end: int) -> Frame:
        frame, self.stack = self.stack[-1], self.stack[:-1]
        self.events.append(Event(step, start, end, frame, self.stack))
        return frame

    def _code(self) -> str:
        code, start = self.text, 0
        for event in self.events:
            if event.frame.kind is Kind.COMMENT and event.step is Step.OPEN:
                start = event.start
            elif event.frame.kind is Kind.COMMENT:
                code = code[:start].ljust(event.end) + code[event.end :]
        return (code[:start] if self.stack[-1].kind is Kind.COMMENT else code).rstrip()


_compile = lru_cache(maxsize=1024)(re.compile)


def _ends_with(pattern: str, text: str, end: int) -> bool:
    return _compile(f"(?:{pattern})\\Z").search(text, max(0, end - _LOOK_BACK), end) is not None


@lru_cache(maxsize=1024)
def _closer(construct: Construct, key: str) -> re.Pattern[str]:
    return re.compile(construct.closer.replace(KEY, re.escape(key.translate(_MIRROR))))


@lru_cache(maxsize=1024)
def _pattern(mode: Mode, closer: str) -> re.Pattern[str]:
    """Finds the next thing that counts in `mode`, within a frame that `closer` ends."""
    groups = {"closer": closer}
    groups |= {f"_{number}": it.opener for number, it in enumerate(mode.constructs)}
    groups["skip"] = mode.skip or "(?!)"
    # The closers of outer frames. What has a mode of its own is innermost, or not open.
    nesting = [it.content for it in mode.constructs if it.content]
    nesting += [it for it in mode.constructs if it.inside is None or it.kind is Kind.BLOCK]
    nesting += [it for it in mode.constructs if it.kind is Kind.COMMENT and KEY not in it.closer]
    others = dict.fromkeys(it.closer.replace(KEY, r"[\w.:*-]*") for it in nesting)
    groups["other"] = "|".join(others) or "(?!)"
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in groups.items()))
