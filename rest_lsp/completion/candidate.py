"""One suggestion as it is decoded: its tokens, their text, and when to stop."""

import codecs
import re
from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

from rest_lsp.completion.cursor import Insertion
from rest_lsp.completion.fitting import Ending, Fitter
from rest_lsp.completion.showing import End, Written, best_end, ends_in, least_chance
from rest_lsp.models.model import Model

# Broken UTF-8, a byte order mark and control characters other than tab and line feed.
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff\ufffd]")
_CERTAIN = 0.98  # any other choice of such a token is noise
_FOR_A_BODY = 0.25  # of `min_confidence`


class Ranking(NamedTuple):
    """The choice of one token."""

    likeliest: Sequence[tuple[int, float]]  # tokens with their probabilities, the chosen first
    unguided: int  # what the model would have chosen alone


class Cause(Enum):
    """Why decoding stopped."""

    MODEL = "the model ended its text"
    FITTING = "no more would fit at the cursor"
    DOUBT = "more would be too unlikely to show"
    NOT_TEXT = "the model wrote a control character"
    LIMIT = "it ran out of tokens or time"


_ENDINGS = {None: Ending.OPEN, Cause.MODEL: Ending.MODEL}


class Candidate:
    """Takes tokens one at a time, so that where it stops does not depend on the drafts.

    Once decided, it holds each stage: the `text` that was written, the part of it that is
    `fitting`, and the `insertion`, which is the part of that worth showing.
    """

    def __init__(
        self,
        model: Model,
        fitter: Fitter,
        typed: bytes,
        min_confidence: float,
        is_known: Callable[[str], bool],
    ) -> None:
        self._model = model
        self.fitter = fitter
        self._asked_confidence = min_confidence
        self._is_known = bool if fitter.in_markup else is_known  # its words are not the project's
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.typed = typed  # the healed bytes that the tokens start with, which the buffer has
        self._untyped = len(typed)  # those still to come
        self._confidence = 1.0  # the probability of the text so far
        self._written: list[Written] = []
        self._first_line_tokens = 0
        self.tokens: list[int] = []
        self.rankings: list[Ranking] = []
        self.text = ""
        self.cause = Cause.LIMIT
        self.fitting = Insertion("")
        self.ends: list[End] = []  # where it might have been cut, unless everything is shown
        self.insertion: Insertion | None = None  # set once the suggestion is decided

    def take(self, ranking: Ranking) -> None:
        self.tokens.append(ranking.likeliest[0][0])
        self.rankings.append(ranking)
        cause = self._write(ranking.likeliest)
        fitting = self.fitter.fit(self.text, _ENDINGS.get(cause, Ending.LIMIT))
        if fitting or cause:
            self.cause = cause or Cause.FITTING
            self._decide(fitting)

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

    def branch_points(self) -> list[int]:
        """The positions of the first line's tokens, those that were doubted most first.

        Alternatives that part on a later line look the same in the editor.
        """
        rankings = self.rankings[: self._first_line_tokens or None]
        first_line = [ranking.likeliest[0][1] for ranking in rankings]
        doubted = (position for position, chance in enumerate(first_line) if chance < _CERTAIN)
        return sorted(doubted, key=first_line.__getitem__)

    def _decide(self, fitting: Insertion | None) -> Insertion:
        shown = self.fitting = fitting or Insertion("")
        if self._min_confidence and shown.text.strip():
            typed = re.split(r"\W", self.fitter.cursor.line_before)[-1]
            self.ends = list(ends_in(self.text, self._written, typed, self._is_known))
            shown = best_end(self.text, self.ends, shown, self.fitter, self._min_confidence)
        self.insertion = shown
        return shown

    def _write(self, ranking: Sequence[tuple[int, float]]) -> Cause | None:
        tokenizer, (token, probability) = self._model.tokenizer, ranking[0]
        pieces = [tokenizer.to_bytes([rival])[self._untyped :] for rival, _ in ranking]
        texts = (piece.decode(errors="ignore").replace("\r", "") for piece in pieces)
        rivals = [(text, chance) for text, (_, chance) in zip(texts, ranking, strict=True)]
        # Control tokens, and the padding rows of some models' output heads, have no text.
        length = 0 if token in self._model.stop_ids else len(tokenizer.to_bytes([token]))
        added = self._decoder.decode(pieces[0] if length else b"").replace("\r", "")
        rivals[0] = added, probability  # with any character that it finishes
        self._written.append(Written(len(self.text), self._confidence, rivals))
        if not length:
            return Cause.MODEL
        self._untyped = max(0, self._untyped - length)
        self._confidence *= probability
        bad = _NOT_TEXT.search(added)
        self.text += added[: bad.start()] if bad else added
        if not self._first_line_tokens and self.has_whole_line:
            self._first_line_tokens = len(self.tokens)
        if bad:
            return Cause.NOT_TEXT
        return Cause.DOUBT if self._confidence < least_chance(self._min_confidence) else None
