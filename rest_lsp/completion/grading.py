"""Grades each suggestion that was worked out, shown or not, by what the user then writes there."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rest_lsp.completion.decoding import Ranking
from rest_lsp.completion.showing import End, log_odds_of
from rest_lsp.completion.strands import Tokens
from rest_lsp.guidance.odds import sharpened
from rest_lsp.learning.learner import KNOBS, Evidence, evidence_of_a_shift
from rest_lsp.models.tokenizer import Tokenizer
from rest_lsp.sequences import shared_start

_MOST_WAITING = 200
_SETTLED = 12  # characters past a place, after which a slip would have been mended
_COMPARED = 100  # characters before a suggestion
_KEY = re.compile(r"\s*\w*.{0,3}\s*")  # a few quick keys, Enter, or a word from a menu
_LONGEST_BACKSPACE = 3
_LEAST = 1e-4  # No single token may decide, for people write what nobody expects.


class Attempt(NamedTuple):
    start: int  # where the output goes
    before: str
    typed: bytes  # that the first tokens repeat
    text: str
    rankings: Mapping[Tokens, Ranking]
    ends: Sequence[End]


class Trail:
    """One run of typing in a document. A jump, a paste or an undo ends it."""

    def __init__(self) -> None:
        self.shown = ""
        self._text, self._offset = "", 0
        self._open: deque[Attempt] = deque(maxlen=_MOST_WAITING)
        self._settled: deque[tuple[Attempt, str]] = deque(maxlen=_MOST_WAITING)

    def follow(self, text: str, offset: int) -> None:
        """For each key, so it only compares a few lengths."""
        moved, grown = offset - self._offset, len(text) - len(self._text)
        written = text[self._offset : offset]
        rest = written[shared_start(written, self.shown) :]
        is_typed = _KEY.fullmatch(rest) and grown >= moved - _LONGEST_BACKSPACE
        if not (is_typed if moved >= 0 else grown == moved >= -_LONGEST_BACKSPACE):
            self._settle()
            self._open.clear()
        self._text, self._offset = text, offset

    def add(self, attempt: Attempt) -> None:
        self._open.append(attempt._replace(before=attempt.before[-_COMPARED:]))

    def grades(self, tokenizer: Tokenizer) -> Iterator[dict[str, Evidence]]:
        self._settle()
        while self._settled:
            if found := grade(*self._settled.popleft(), tokenizer):
                yield found

    def _settle(self) -> None:
        attempts, self._open = self._open, deque(maxlen=_MOST_WAITING)
        for attempt in attempts:
            written = self._text[attempt.start : self._offset]
            beyond = written[shared_start(written, attempt.text) :]
            if len(beyond) < _SETTLED and "\n" not in beyond[1:]:
                self._open.append(attempt)
            elif self._text.endswith(attempt.before, 0, attempt.start):
                self._settled.append((attempt, written))


def grade(attempt: Attempt, written: str, tokenizer: Tokenizer) -> dict[str, Evidence]:
    """How likely `written` was under each value of each knob, for as far as the model wrote it."""
    found: dict[str, list[Evidence]] = {"sharpness": [], "guidance": []}
    wanted = attempt.typed + written.encode(errors="replace")
    for output, ranking in attempt.rankings.items():
        lead = tokenizer.to_bytes(output)
        if wanted.startswith(lead) and len(rest := wanted[len(lead) :]) > 1:

            def fits(tokens: Sequence[int], rest: bytes = rest) -> bool:
                pieces = (tokenizer.to_bytes([token]) for token in tokens)
                return any(piece and rest.startswith(piece) for piece in pieces)

            ids, probabilities = ranking.raw
            hits = [fits([token]) for token in ids.tolist()]
            factors = np.exp(KNOBS["sharpness"].grid)
            tops = np.array([sharpened(probabilities, it) for it in factors])
            chances = tops[:, hits].sum(1) if any(hits) else 1 - tops.sum(1)
            found["sharpness"].append(np.log(np.maximum(chances, _LEAST)))
            if (vote := ranking.vote) and not rest.lstrip(b" ").startswith(b"\n"):
                hits = [fits(tokens) for tokens in vote.ways]
                odds = np.exp(
                    vote.log_probabilities + np.outer(KNOBS["guidance"].grid, vote.scores)
                )
                chances = odds[:, [*hits, not any(hits)]].sum(1) / odds.sum(1)
                found["guidance"].append(np.log(np.maximum(chances, _LEAST)))
    grades = {name: np.sum(parts, axis=0) for name, parts in found.items() if parts}
    if attempt.ends:
        rights = (_is_right(attempt.text[: end.position], written) for end in attempt.ends)
        pairs = zip(log_odds_of(attempt.ends), rights, strict=True)
        grades["chance"] = np.mean([evidence_of_a_shift("chance", *it) for it in pairs], axis=0)
    return grades


def _is_right(text: str, written: str) -> bool:
    return written.startswith(text) and not re.fullmatch(r"\w\w", written[len(text) - 1 :][:2])
