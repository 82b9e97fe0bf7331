"""One suggestion as it is decoded: its text, and when to stop."""

import codecs
import re
from collections.abc import Callable
from enum import Enum

from rest_lsp.completion.cursor import Insertion
from rest_lsp.completion.fitting import Ending, Fitter
from rest_lsp.completion.showing import End, Written, best_end, ends_in, least_chance
from rest_lsp.completion.strands import END, Strands, Tokens, Unit

# Broken UTF-8, a byte order mark and control characters other than tab and line feed.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff\ufffd]")
_CERTAIN = 0.98  # any other choice of such a unit is noise
_FOR_A_BODY = 0.25  # of `min_confidence`


class Cause(Enum):
    """Why decoding stopped."""

    MODEL = "the model ended its text"
    FITTING = "no more would fit at the cursor"
    DOUBT = "more would be too unlikely to show"
    NOT_TEXT = "the model wrote a control character"
    LIMIT = "it ran out of tokens or time"


_ENDINGS = {None: Ending.OPEN, Cause.MODEL: Ending.MODEL}


class Candidate:
    """Takes a word or a sign at a time, so that where it stops does not depend on the drafts.

    Once decided, it holds each stage: the `text` that was written, the part of it that is
    `fitting`, and the `insertion`, which is the part of that worth showing.
    """

    def __init__(
        self,
        strands: Strands,
        fitter: Fitter,
        min_confidence: float,
        is_known: Callable[[str], bool],
        avoid: dict[int, bytes] | None = None,
        shift: float = 0,
    ) -> None:
        """`avoid` makes it an alternative: it has the units that it may not take, by number."""
        self.strands = strands
        self.fitter = fitter
        self._asked_confidence = min_confidence
        self._is_known = bool if fitter.in_markup else is_known  # its words are not the project's
        self._avoid, self._shift = avoid or {}, shift
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._confidence = 1.0  # the probability of the text so far
        self._written: list[Written] = []
        self._first_line: list[Unit] = []
        self.text = ""
        self.cause = Cause.LIMIT
        self.fitting = Insertion("")
        self.ends: list[End] = []  # where it might have been cut, unless everything is shown
        self.insertion: Insertion | None = None  # set once the suggestion is decided

    def advance(self) -> Tokens | None:
        """Writes until it is decided, or needs to know what follows the tokens that it returns."""
        while not self.insertion:
            least = least_chance(self._min_confidence)
            unit = self.strands.next_unit(
                least and least / self._confidence, self._avoid.get(len(self._written), b"")
            )
            if not isinstance(unit, Unit):
                return unit
            cause = self._write(unit)
            fitting = self.fitter.fit(self.text, _ENDINGS.get(cause, Ending.LIMIT))
            if fitting or cause:
                self.cause = cause or Cause.FITTING
                self._decide(fitting)
        return None

    def finish(self) -> Insertion:
        return self.insertion or self._decide(self.fitter.fit(self.text, Ending.LIMIT))

    @property
    def has_whole_line(self) -> bool:
        return "\n" in self.text.lstrip()

    @property
    def _min_confidence(self) -> float:
        """Like an empty call, a block that was just opened has to be filled with something."""
        is_body = "\n" in self.text and self.fitter.heads_empty_block
        return self._asked_confidence * (_FOR_A_BODY if is_body else 1)

    def branch_points(self) -> list[dict[int, bytes]]:
        """What alternatives should avoid: units of the first line, the most doubted first.

        Alternatives that part on a later line look the same in the editor.
        """
        doubted = sorted(enumerate(self._first_line), key=lambda it: it[1].chance)
        return [{number: unit.text} for number, unit in doubted if unit.chance < _CERTAIN]

    def _decide(self, fitting: Insertion | None) -> Insertion:
        shown = self.fitting = fitting or Insertion("")
        if self._min_confidence and shown.text.strip():
            typed = re.split(r"\W", self.fitter.cursor.line_before)[-1]
            self.ends = list(ends_in(self.text, self._written, typed, self._is_known, self._shift))
            shown = best_end(self.text, self.ends, shown, self.fitter, self._min_confidence)
        self.insertion = shown
        return shown

    def _write(self, unit: Unit) -> Cause | None:
        if not self.has_whole_line:
            self._first_line.append(unit)
        self._confidence *= unit.chance
        added = self._decoder.decode(unit.text.removesuffix(END)).replace("\r", "")
        bad = _NOT_TEXT.search(added)
        self.text += added[: bad.start()] if bad else added
        self._written.append(Written(len(self.text), self._confidence))
        if bad:
            return Cause.NOT_TEXT
        if unit.text.endswith(END):
            return Cause.MODEL
        if self._confidence < least_chance(self._min_confidence):
            return Cause.DOUBT
        return None if unit.is_whole else Cause.LIMIT
