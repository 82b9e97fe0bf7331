"""Cuts text out of a file, and puts it back by accepting what a model that knows it suggests.

Cuts follow indentation and an editor's pairing of brackets, never the fitter's own reading.
"""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from rest_lsp.completion.cursor import REACH, Cursor, Insertion, indent_width
from rest_lsp.completion.fitting import Ending, Fitter

Hole = tuple[int, int]

_MOST_LINES = 20  # of one cut
_READ_ON = 2000  # characters that a left-to-right model says past the cut
_SHOWN = 300  # characters on either side of the cursor, in a report
_TOKEN = re.compile(r" ?[^\W_]{1,6}|\n|[ \t]+|.")  # about as long as a code model's
_PLACE = re.compile(r"\w+|[^\w\s]")
_CLOSING_LINE = re.compile(r"\s*(?:[)\]}]|</|/?>|(?:end\w*|fi|done|esac|else|elif|elseif)\b)")
_UNPAIRED = re.compile(r"(?<=[\w&<])'")  # an apostrophe or a lifetime
_PAIRS = {"(": ")", "[": "]", "{": "}", '"': '"', "'": "'", "`": "`"}


@dataclass
class Outcome:
    result: str = "rebuilt"  # or "stuck", when nothing is offered, or "wrong"
    before: str = ""  # these five describe the last request
    wanted: str = ""
    after: str = ""
    got: str = ""
    reason: str = ""
    tokens: int = 0
    fitting_ms: float = 0
    reading_ms: list[float] = field(default_factory=list)  # of the buffer, for each request


def line_end(text: str, place: int, random: Random) -> list[Hole]:
    """The rest of the line."""
    return [(place, text.index("\n", place))]


def block(text: str, place: int, random: Random) -> list[Hole]:
    """The rest of the line or none of it, and the block that it heads, with its closer."""
    start, first_end = text.rfind("\n", 0, place) + 1, text.index("\n", place)
    width, end = indent_width(text[start:first_end]), first_end
    for line in re.compile(r"\n+(.+)").finditer(text, end):
        is_closer = end > first_end and _CLOSING_LINE.match(line[1])
        if indent_width(line[1]) < width + (not is_closer):
            break
        end = line.end()
    is_short = 0 < text.count("\n", place, end) < _MOST_LINES
    return [(random.choice([place, first_end]), end)] if is_short else []


def mid_line(text: str, place: int, random: Random) -> list[Hole]:
    """From one word or sign up to another of the same line."""
    ends = [it.start() for it in _PLACE.finditer(text, place, text.index("\n", place))]
    return [(place, random.choice(ends[1:]))] if len(ends) > 1 else []


def auto_closed(text: str, place: int, random: Random) -> list[Hole]:
    """The rest of the statement, but for the closers of what the line has opened so far."""
    awaited: list[str] = []
    holes, start, depth = [], place, 0
    for at in range(text.rfind("\n", 0, place) + 1, min(len(text), place + _READ_ON)):
        if at == place and not (depth := len(awaited)):
            break
        sign, in_string = text[at], awaited[-1:] in (['"'], ["'"], ["`"])
        if in_string and (sign == "\n" or (text.startswith("$(", at) and awaited[-1] == '"')):
            break  # it is an apostrophe, or holds strings of its own, and so would pair wrongly
        if text[at - 1 : at] == "\\":
            continue
        if awaited[-1:] == [sign]:
            awaited.pop()
            if len(awaited) < depth:
                holes.append((start, at))
                start, depth = at + 1, depth - 1
                if not depth:
                    is_short = text.count("\n", place, at) < _MOST_LINES
                    return [*holes, (start, text.index("\n", at))] if is_short else []
        elif sign in _PAIRS and not in_string and not _UNPAIRED.match(text, at):
            awaited.append(_PAIRS[sign])
    return []


CUTS: dict[str, Callable[[str, int, Random], list[Hole]]] = {
    "line end": line_end,
    "block": block,
    "mid-line": mid_line,
    "auto-closed": auto_closed,
}


def cut(text: str, kind: str, random: Random) -> list[Hole]:
    """Holes at a random word or sign of `text`, which ends a line. None if that place has none."""
    anywhere = random.randrange(len(text))
    start = text.rfind("\n", 0, anywhere) + 1
    places = [it.start() for it in _PLACE.finditer(text, start, text.index("\n", anywhere))]
    return CUTS[kind](text, random.choice(places), random) if places else []


def rebuild(text: str, holes: list[Hole], language: str, *, infills: bool) -> Outcome:
    """Accepts until nothing is offered, and only then steps over a closer to the next hole."""
    outcome, before = Outcome(), text[: holes[0][0]]
    for number, (_, end) in enumerate(holes):
        kept = [
            text[a[1] : b[0]] for a, b in zip(holes[number:], holes[number + 1 :], strict=False)
        ]
        after = "".join(kept) + text[holes[-1][1] :]
        accepted = 0
        while True:
            cursor = Cursor(len(before), before[-REACH:], after[:REACH], language)
            start = len(before) - len(cursor.line_before) * cursor.on_blank_line
            says = text[start : end if infills else end + _READ_ON]
            began = time.thread_time()
            fitter = Fitter(cursor, sees_suffix=infills, accepted_lines=accepted)
            ready = time.thread_time()
            got, tokens = _suggest(fitter, says)
            outcome.fitting_ms += 1000 * (time.thread_time() - ready)
            outcome.reading_ms.append(1000 * (ready - began))
            outcome.tokens += tokens
            outcome.before, outcome.wanted = before[-_SHOWN:], text[len(before) : end]
            outcome.after, outcome.got = after[:_SHOWN], got.text
            outcome.reason = got.reason
            if not got.text:
                break
            before = before[: len(before) - got.erase] + got.text
            accepted += got.text.strip().count("\n") + 1
            if before + after == text and len(before) > end:
                return outcome  # it differs from the cut, and yet gives the same file
            if not text.startswith(before) or len(before) > end:
                outcome.result = "wrong"
                return outcome
        if text[len(before) : end].strip(" "):
            outcome.result = "stuck"
            return outcome
        before = text[: holes[number + 1][0]] if kept else before
    return outcome


def _suggest(fitter: Fitter, says: str) -> tuple[Insertion, int]:
    """Also tells how many tokens it took."""
    count = 0
    for count, token in enumerate(_TOKEN.finditer(says), 1):
        if insertion := fitter.fit(says[: token.end()], Ending.OPEN):
            return insertion, count
    return fitter.fit(says, Ending.MODEL) or Insertion(""), count + 1
