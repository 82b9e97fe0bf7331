"""Tries a text in the buffer, and finds what is then left open or closed twice.

The buffer as it stands may have faults too, because it is half typed or has been misread. So a
suggestion is judged only by whether it adds any.
"""

import re
from typing import NamedTuple

from rest_lsp.completion.cursor import REACH, Cursor, indentation
from rest_lsp.completion.fitting.grammar import FLUSH, TEXT, Kind
from rest_lsp.completion.fitting.scanner import Event, Frame, Line, Stack, Step, file_stack, scan

_LINES_BELOW = 200
_LINE_REACH = 600  # characters of the cursor's own line, on either side
# The start of a definition, which is hardly ever within a string or a comment.
_LANDMARK = re.compile(
    r"\n\n(?=[ \t]*(?:@|(?:async|class|def|export|fn|func|function|impl|local|private|pub|public"
    r"|static|sub|type|void)\b.*[:{(),]\n))"
)


class Damage(NamedTuple):
    faults: int = 0
    unclosed: frozenset[Frame] = frozenset()

    def plus(self, other: "Damage") -> "Damage":
        return Damage(self.faults + other.faults, self.unclosed | other.unclosed)


def damage_in(line: Line) -> Damage:
    abandoned = frozenset(it.frame for it in line.faults if it.step is Step.ABANDON)
    return Damage(len(line.faults), abandoned)


class Below(NamedTuple):
    lines: list[Line]  # those that are not blank
    damage: Damage

    @property
    def next_code(self) -> Line | None:
        return next((line for line in self.lines if line.code), None)

    @property
    def next_width(self) -> int:
        """The indentation with which the code goes on. An `#ifdef` says nothing of that."""
        lines = (it for it in self.lines if it.code)
        return next((it.width for it in lines if not _opens_flush(it)), 0)


def _opens_flush(line: Line) -> bool:
    return line.after[-1].construct.flush and line.after[-1] not in line.before


class Site:
    """The buffer around a cursor, read once."""

    def __init__(self, cursor: Cursor, *, rest_below: str | None = None) -> None:
        """With `rest_below`, the text after the cursor moves to a line so indented."""
        # On a blank line the model writes the indentation too.
        self.stem = "" if cursor.on_blank_line else cursor.line_before
        self.rest = cursor.line_after[:_LINE_REACH].rstrip()
        self.above = _read(_lines_above(cursor), file_stack(cursor.language))
        self.stack = self.above[-1].after if self.above else file_stack(cursor.language)
        if (spare := len(self.stem) - _LINE_REACH) > _LINE_REACH // 4:
            # The start of a long line is read once, as if it stood on a line above.
            split = self.stem.rfind(" ", 0, spare) + 1 or spare
            self.stack = scan(self.stem[:split], self.stack).stack_at(split)
            self.stem = indentation(self.stem)[:_LINE_REACH] + self.stem[split:][-2 * _LINE_REACH :]
        if len(cursor.line_after) > _LINE_REACH:
            # What opens just before the cut would seem never to close.
            seen = scan(self.stem + self.rest, self.stack).stack_at(len(self.stem + self.rest))
            opened = (it.column - len(self.stem) for it in seen if it not in self.stack)
            self.rest = self.rest[: next((at for at in opened if at > 0), None)].rstrip()
        self._texts_below, self.sees_end = _lines_below(cursor)
        if rest_below is not None:
            self._texts_below.insert(0, rest_below + self.rest.lstrip())
            self.rest = ""
        self._belows: dict[Stack, Below] = {}
        self.line = scan(self.stem + self.rest, self.stack)
        self.at_cursor = scan(self.stem, self.stack).stack_at(len(self.stem))
        self.below = self.below_with(self.line.after)
        self.damage = damage_in(self.line).plus(self.below.damage)
        self._unclosed = _places(self.damage.unclosed)
        self._closes_after_cursor = any(
            it.step is Step.CLOSE and len(self.stem) <= it.start < len(self.line.text)
            for it in self.line.events
        )

    @property
    def next_closer(self) -> Event | None:
        """The closer that comes straight after the cursor, if one does."""
        column = len(self.line.text) - len(self.rest.lstrip())
        closers = (it for it in self.line.events if it.step is Step.CLOSE)
        return next((it for it in closers if it.start == column), None) if self.rest else None

    @property
    def is_paired(self) -> bool:
        """Whether every opener up to the end of the cursor's line has its closer, and no more."""
        return not (self.line.faults or self.damage.unclosed)

    def opened_since(self, stack: Stack) -> bool:
        """Whether a suggestion has opened any of these frames."""
        return stack != self.at_cursor[: len(stack)]

    def leaves_own_block_open(self, line: Line) -> bool:
        """Whether a block or fence that the cursor's line began lacks its end after `line`."""
        begun = (it for it in line.after if it.kind in FLUSH and it not in self.stack)
        return any(it in self.below_with(line.after).damage.unclosed for it in begun)

    def below_with(self, stack: Stack) -> Below:
        """The lines below, as they read after a line that leaves `stack` open."""
        if stack not in self._belows:
            self._belows[stack] = self._read_below(stack)
        return self._belows[stack]

    def damage_with(self, text: str, stack: Stack) -> Damage:
        """If `text` is the last line of a suggestion, and `stack` is open at its start."""
        line = scan(text + self.rest, stack)
        return damage_in(line).plus(self.below_with(line.after).damage)

    def is_sound(self, text: str, stack: Stack, earlier: Damage) -> bool:
        """Whether a suggestion that ends with the line `text` closes, or finds closed, all it
        opens, and leaves no closer astray. `earlier` is the damage in its other lines."""
        if not self._may_find_closed(scan(text + self.rest, stack).after):
            return False
        damage = earlier.plus(self.damage_with(text, stack))
        return damage.faults <= self.damage.faults and _places(damage.unclosed) <= self._unclosed

    def mends(self, text: str, stack: Stack) -> bool:
        """Whether the buffer has fewer faults with this line than without."""
        return self.damage_with(text, stack).faults < self.damage.faults

    def supplies(self, line: Line, closer: Event) -> bool:
        """Whether the buffer has this closer already, or has no use for it."""
        following = self.next_closer
        if following and following.frame == closer.frame and closer.frame.kind is Kind.STRING:
            return True
        without = self.damage_with(line.text[: closer.start], line.before)
        if closer.frame in without.unclosed:
            return False
        # In `f(g(x‸)` the buffer's closer is taken for `g`'s, and yet one is missing.
        if self._closes_after_cursor and without.unclosed <= set(self.stack):
            return True
        added = self.damage_with(line.text[: closer.end], line.before).faults - without.faults
        return added > 0 or (added == 0 and (bool(self.rest) or closer.frame.kind not in TEXT))

    def _may_find_closed(self, stack: Stack) -> bool:
        """Spares reading the lines below for a frame that nothing there could close."""
        known = self.line.after
        if len(stack) <= len(known) or _places(frozenset(stack)) <= self._unclosed | _places(
            frozenset(known)
        ):
            return True
        return stack[-1].construct.next_line or self.below.next_width >= stack[-1].indent

    def _read_below(self, stack: Stack) -> Below:
        lines = _read(self._texts_below, stack)
        faults, unclosed, depth = 0, set(), len(stack)
        for line in lines:
            for event in line.events:
                faults += event.step in (Step.ABANDON, Step.STRAY)
                if len(event.stack) < depth:
                    depth = len(event.stack)
                    if event.step is Step.ABANDON:
                        unclosed.add(event.frame)
        left = (lines[-1].after if lines else stack)[1:]
        if not self.sees_end:
            # Out of sight, a frame is taken to be closed if all that follows it is indented.
            least = min((line.width for line in lines if line.code), default=0)
            texts = tuple(it for it in left[depth - 1 :] if it.kind is Kind.STRING)
            left = tuple(it for it in stack[1:depth] if it.indent >= least) + texts
        unclosed.update(set(left) & set(stack[1:depth]))
        return Below(lines, Damage(faults + len(left), frozenset(unclosed)))


def _places(frames: frozenset[Frame]) -> set[tuple[int, int]]:
    """A frame is the same if it starts at the same place: `<di` is still open as `<div>`."""
    return {(frame.indent, frame.column) for frame in frames}


def _read(texts: list[str], stack: Stack) -> list[Line]:
    lines = []
    for text in texts:
        if text and not text.isspace():
            lines.append(line := scan(text, stack))
            stack = line.after
    return lines


def _lines_above(cursor: Cursor) -> list[str]:
    text = cursor.before
    if cursor.offset > len(text):
        landmark = _LANDMARK.search(text)
        text = text[landmark.end() if landmark else text.find("\n") + 1 :]
    return text.split("\n")[:-1]


def _lines_below(cursor: Cursor) -> tuple[list[str], bool]:
    """Also tells whether they reach the end of the file."""
    lines = cursor.after.split("\n", _LINES_BELOW + 1)[1:]
    if len(lines) <= _LINES_BELOW and len(cursor.after) < REACH:
        return lines, True
    text = "\n".join(lines[:-1])
    ends = [landmark.start() for landmark in _LANDMARK.finditer(text, len(text) // 2)]
    return text[: ends[-1] if ends else None].split("\n"), False
