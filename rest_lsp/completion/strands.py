"""From the odds of tokens to the odds of text, a word or a sign at a time.

One text has many spellings: `()` and then a line break, or a single token for both. A strand is
one spelling of the output so far, and of a little more. The next unit is the one that most of
their weight agrees on, so that the choice does not depend on where a tokenizer cuts.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rest_lsp.models.model import Model

Tokens = tuple[int, ...]
Likeliest = Sequence[tuple[int, float]]  # next tokens with their probabilities, best first

# No UTF-8 text holds these two bytes.
END = b"\xff"  # the model's end marker
_UNLISTED = b"\xfe"  # something that ends a word
_LETTER = re.compile(rb"[\w\x80-\xfd]")
_UNIT = re.compile(rb"[ \t\r]*(?:[\w\x80-\xfd]+(?=[^\w\x80-\xfd])|[^\w\x80-\xfd \t\r])")
_TINY = 1e-30
_WORTH_A_PASS = 0.15  # of the strands' weight


class Unit(NamedTuple):
    """A word, a sign, a line break or the end, with the spaces before it."""

    text: bytes
    chance: float  # given the units before it
    is_whole: bool = True  # if not, it was too doubtful or too long to be finished


class Strands:
    def __init__(
        self,
        model: Model,
        typed: bytes,
        max_tokens: int,
        likeliest: Callable[[Tokens], Likeliest | None],
    ) -> None:
        """Every spelling starts with `typed`. `likeliest` is None until the model was asked."""
        self._model, self._max_tokens, self._likeliest = model, max_tokens, likeliest
        self._chosen = len(typed)  # bytes that all strands share, or have yet to spell
        self._weights = {b"": 1.0}  # by text; what is missing from 1 went to unlisted tokens
        self._tokens: dict[bytes, Tokens] = {b"": ()}
        self._lead = b""  # where greedy decoding would be

    @property
    def tokens(self) -> Tokens:
        """The likeliest spelling."""
        return self._tokens[self._heaviest()]

    def next_unit(self, least: float, avoid: bytes = b"") -> Unit | Tokens:
        """The likeliest unit but `avoid`, or the tokens whose sequel is needed to tell.

        No pass is spent on a unit whose chance cannot reach `least`.
        """
        unwanted = _event(avoid)
        while True:
            units = {text: self._unit_of(text) for text in self._weights}
            units = {text: it for text, it in units.items() if not it or _event(it) != unwanted}
            events: defaultdict[bytes, float] = defaultdict(float)
            for text, unit in units.items():
                if unit and not unit.endswith(_UNLISTED):
                    events[_event(unit)] += self._weights[text]
            unfinished = [text for text, unit in units.items() if not unit]
            wanted = self._worth_reading(unfinished, events, least)
            if wanted is None:
                return self._choose(units, events, unfinished)
            if (likeliest := self._likeliest(self._tokens[wanted])) is None:
                return self._tokens[wanted]
            self._extend(wanted, likeliest)

    def _worth_reading(
        self, unfinished: list[bytes], events: dict[bytes, float], least: float
    ) -> bytes | None:
        weights, best = self._weights, max(events.values(), default=0.0)
        # Had a strand gone on as another does, it would mostly have been spelt as that one. But
        # closers are grouped by what follows them, and a line ends by a break or by the end marker.
        closers = (chance for event, chance in events.items() if event in (b")", b"]", b"}"))
        ending = events.get(b"\n", 0.0)
        joinable = max([ending if ending < best else 0.0, *closers])
        enough = _WORTH_A_PASS * (sum(events.values()) + sum(weights[it] for it in unfinished))
        # Going on from the last pass is the cheapest, for the drafts may have covered it.
        for text in sorted(unfinished, key=lambda it: (it != self._lead, -weights[it])):
            weight = weights[text]
            potential = weight + (0 if text[self._chosen :].strip() else joinable)
            is_heavy = weight >= enough or not events or (text == self._lead and weight > best)
            if self._is_full(text):
                if weight > best:
                    return None
            elif is_heavy and potential > best and potential >= least:
                return text
        return None

    def _extend(self, text: bytes, likeliest: Likeliest) -> None:
        weight, tokens, model = self._weights.pop(text), self._tokens[text], self._model
        listed = ending = 0.0
        for rank, (token, probability) in enumerate(likeliest):
            # Control tokens, and the padding rows of some models' output heads, have no text.
            piece = (token not in model.stop_ids and model.tokenizer.to_bytes([token])) or END
            # The first always leaves a strand, even from a model whose numbers overflowed.
            self._add(
                text + piece, (*tokens, token), max(0.0 if rank else _TINY, weight * probability)
            )
            listed += probability
            ending += probability * (not _LETTER.match(piece))
            if not rank:
                self._lead = text + piece
        # Tokens that are not listed end a word as often as those that are.
        if ending and listed < 1 and len(text) > self._chosen and _LETTER.match(text[-1:]):
            self._add(text + _UNLISTED, tokens, weight * (1 - listed) * ending / listed)

    def _add(self, text: bytes, tokens: Tokens, weight: float) -> None:
        if weight > (other := self._weights.get(text, 0.0)):
            self._tokens[text] = tokens
        if weight:
            self._weights[text] = other + weight

    def _choose(
        self, units: dict[bytes, bytes], events: dict[bytes, float], unfinished: list[bytes]
    ) -> Unit:
        weights, best = self._weights, max(events, key=events.__getitem__, default=None)
        heaviest = max(unfinished, key=weights.__getitem__, default=b"")
        if best is None or (weights.get(heaviest, 0.0) > events[best] and self._is_full(heaviest)):
            return Unit(heaviest[self._chosen :], weights.get(heaviest, 0.0), is_whole=False)
        spellings: defaultdict[bytes, float] = defaultdict(float)
        for text, unit in units.items():
            if unit and _event(unit) == best:
                spellings[unit] += weights[text]
        unit = max(spellings, key=spellings.__getitem__)
        total = spellings[unit]
        self._weights = {text: weights[text] / total for text in units if units[text] == unit}
        self._chosen += len(unit)
        self._lead = self._lead if self._lead in self._weights else self._heaviest()
        return Unit(unit, min(1.0, total))

    def _is_full(self, text: bytes) -> bool:
        return len(self._tokens[text]) >= self._max_tokens

    def _unit_of(self, text: bytes) -> bytes:
        return found[0] if (found := _UNIT.match(text, self._chosen)) else b""

    def _heaviest(self) -> bytes:
        return max(self._weights, key=lambda it: (not it.endswith(_UNLISTED), self._weights[it]))


def _event(unit: bytes) -> bytes:
    """That the line ends is one event, whether or not the model has more to say below."""
    return b"\n" if unit.endswith((b"\n", END)) else unit
