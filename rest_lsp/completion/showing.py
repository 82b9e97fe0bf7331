"""How much of the output to show: the end with the best expected saving, or nothing."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rest_lsp import fitted
from rest_lsp.completion.cursor import Insertion
from rest_lsp.completion.fitting import Ending, Fitter
from rest_lsp.sequences import shared_start

# What a wrong suggestion costs in keys, for each unit of `min_confidence`: a glance, and reading.
_GLANCE, _READING = 10, 2
_UNIT = re.compile(r"\w+|\S")
_SURE = 1 - 1e-9
_DOUBTED = "more is too unlikely to be worth showing"
INPUTS = ("log odds", "unknown names", "length", "one word", "below the cursor", "constant")


class Written(NamedTuple):
    """The output up to a place."""

    length: int
    confidence: float  # its probability


class End(NamedTuple):
    """A place in the output, after a word or a sign."""

    position: int
    keys: int  # characters up to here, but for white space
    inputs: tuple[float, ...]
    shift: float = 0  # of its log-odds, as learned from this user


def ends_in(
    text: str,
    written: Sequence[Written],
    typed: str,
    is_known: Callable[[str], bool],
    shift: float = 0,
) -> Iterator[End]:
    """`typed` is the start of the word that `text` continues."""
    keys = unknown = index = 0
    # A new name is one guess, however often it comes again. One that the user finished is none.
    met = set() if _is_word(text) else {typed.lower()}
    for unit in _UNIT.finditer(text):
        end, word = unit.end(), unit[0] if unit.start() else typed + unit[0]
        while written[index].length < end:
            index += 1
        confidence, is_word = min(written[index].confidence, _SURE), _is_word(unit[0])
        keys += len(unit[0])
        is_name = is_word and word.isidentifier() and len(word) > 2
        unknown += is_name and word.lower() not in met and not is_known(word)
        met.add(word.lower())
        odds = math.log(max(confidence, 1e-9) / (1 - confidence))
        alone = is_word and keys == len(unit[0])
        yield End(end, keys, (odds, unknown, math.log(keys), alone, "\n" in text[:end], 1), shift)


def chances_of(ends: Sequence[End]) -> list[float]:
    """That the user wants all of the text up to each end."""
    odds = np.exp([it + end.shift for it, end in zip(log_odds_of(ends), ends, strict=True)])
    return list(odds / (1 + odds))


def log_odds_of(ends: Sequence[End]) -> list[float]:
    """By the shipped prior."""
    return fitted.scorer("showing", INPUTS)([end.inputs for end in ends]).tolist() if ends else []


def least_chance(min_confidence: float) -> float:
    """Below this, no text is long enough to be worth showing."""
    reading = _READING * min_confidence
    return max(min_confidence, reading / (1 + reading))


def chance_needed(keys: int, min_confidence: float) -> float:
    """For a text to save more than it costs."""
    cost = _cost(keys, min_confidence)
    return max(min_confidence, cost / (keys + cost))


def _cost(keys: int, min_confidence: float) -> float:
    return min_confidence * (_GLANCE + _READING * keys)


def best_end(
    text: str, ends: Sequence[End], whole: Insertion, fitter: Fitter, min_confidence: float
) -> Insertion:
    """Of `whole`, which is all of `text` that fits, and the shorter suggestions in it."""
    best, most, cut = Insertion(""), 0.0, whole
    for end, chance in zip(ends[::-1], chances_of(ends)[::-1], strict=True):
        saving = chance * end.keys - (1 - chance) * _cost(end.keys, min_confidence)
        if saving <= most or chance < min_confidence:
            continue
        # The fitter is slow beside all this, so it is asked only about ends that would win.
        for lookahead in (1, 0):  # which tells it that a word is whole
            if keys_in(cut, text) > end.keys:
                cut = fitter.fit(text[: end.position + lookahead], Ending.LIMIT) or Insertion("")
        if keys_in(cut, text) == end.keys:
            best, most = cut, saving
    return best if best is whole else replace(best, reason=_DOUBTED)


def keys_in(cut: Insertion, text: str) -> int:
    """Fitting changes only white space, and what it adds after the model's text."""
    return shared_start("".join(cut.text[cut.retyped :].split()), "".join(text.split()))


def _is_word(text: str) -> bool:
    return text[:1].isalnum() or text[:1] == "_"
