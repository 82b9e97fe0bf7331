"""Small models repeat themselves. These rules notice it before the user has to."""

import re
from collections.abc import Sequence
from itertools import takewhile

from rest_lsp.completion.fitting.scanner import Line

_LONGEST_CYCLE = 8  # lines
# One character repeated is a ruler or padding, so a unit needs two different ones.
_STUTTER = re.compile(r"((.)(?!\2).{1,39}?)\1{3,}")
_STUTTER_LENGTH = 32
_LOOK_BACK = 200  # characters; enough for four of the longest unit
_SUBSTANCE = re.compile(r"\w\W*\w")
_COMMON_LINE = re.compile(r"\W*(?:end\w*|fi|done|else|try|pass|break|continue|return|</\w+)\W*")


def stutters(text: str) -> bool:
    """Whether a piece of one line says the same thing over and over."""
    return len(text) >= _STUTTER_LENGTH and any(
        len(match.group()) >= _STUTTER_LENGTH for match in _STUTTER.finditer(text[-_LOOK_BACK:])
    )


def goes_round(line: Line, above: Sequence[Line], suggested: int) -> bool:
    """Whether `line` says something again. The model wrote the last `suggested` lines above."""
    if line.leading_closer:
        return False
    texts = [it.text.rstrip() for it in (*above[-2 * _LONGEST_CYCLE :], line)]
    if not _SUBSTANCE.search(line.text):
        return texts[-2:-1] == texts[-1:] and not line.opens
    if suggested and not (
        line.opens or line.first_word == "@" or _COMMON_LINE.fullmatch(texts[-1])
    ):
        block = takewhile(lambda it: it.width >= line.width, reversed(above[-suggested:]))
        if any(it.text.rstrip() == texts[-1] for it in block):
            return True
    # A cycle that the user wrote, and the model only finishes, is no loop.
    periods = range(1, min(suggested + 1, _LONGEST_CYCLE) + 1)
    return any(texts[-period:] == texts[-2 * period : -period] for period in periods)
