"""Walks a guide along the true text, as requests at many keys would see it."""

import random
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rest_lsp.bench.support.additions import Addition, words
from rest_lsp.bench.tuning.forcing import Forced
from rest_lsp.bench.tuning.training import Choice
from rest_lsp.bench.tuning.workbench import Workbench
from rest_lsp.completion.healing import Healer
from rest_lsp.guidance.guide import Guide
from rest_lsp.guidance.lexicon import Lexicon
from rest_lsp.guidance.odds import Odds

_IN_VIEW, _NEARBY = 1500, 8000  # characters
_FOLLOWED = 5  # tokens of each request


class Position(NamedTuple):
    guide: Guide
    output: list[int]
    odds: Odds
    truth: int


class Rehearsal:
    def __init__(
        self, bench: Workbench, healer: Healer, addition: Addition, forced: Forced
    ) -> None:
        self._bench, self._healer, self._addition, self._forced = bench, healer, addition, forced
        tokenizer = self._tokenizer = bench.model.tokenizer
        self._text = addition.before + addition.body + addition.beyond
        above = self._text[max(0, forced.start - _NEARBY - _IN_VIEW) : forced.start]
        self._above = tokenizer.encode(above)
        self._below = [np.array(tokenizer.encode(addition.after[:_NEARBY]), np.int32)]
        lengths = (len(tokenizer.pieces[token]) for token in forced.tokens)
        self._starts = list(accumulate(lengths, initial=forced.start))
        self._everything = np.arange(tokenizer.size, dtype=np.int32)
        self._odds: dict[int, Odds] = {}
        self.first = len(addition.before)
        self.last = min(self.first + len(addition.body), self._starts[-1] - 1)

    def positions(self, offset: int, end: int | None = None) -> Iterator[Position]:
        """From a key at `offset`, up to `end`. None if the true tokens are not what it heals to."""
        bench, tokenizer, tokens = self._bench, self._tokenizer, self._forced.tokens
        line = self._text[self._text.rfind("\n", 0, offset) + 1 : offset]
        stop = offset if line.strip() else offset - len(line)
        whole = sum(start <= stop for start in self._starts) - 1
        if whole < 0:
            return
        ids = tokens[:whole] + tokenizer.encode(self._text[self._starts[whole] : stop])
        ids, typed = self._healer.back_up(ids, keep=0)
        if len(ids) > whole:
            return
        buffer = bench.buffer(self._addition, self._text[self.first : offset])
        view = bench.context.surroundings(
            buffer.masked, offset, visible_from=max(0, offset - _IN_VIEW)
        )
        lexicon, store = Lexicon(*view, bench.context.holder()), bench.index.snapshot()
        store = store.without([self._addition.path])
        guide = Guide(tokenizer, lexicon, store, self._below, self._above + ids, typed)
        for position in range(len(ids), len(tokens)):
            if self._starts[position] > end if end else position >= whole + _FOLLOWED:
                return
            output = tokens[len(ids) : position]
            allowed = self._healer.allowed(typed, output)
            if allowed is None:
                if position not in self._odds:
                    self._odds[position] = Odds.among(self._everything, self._logits(position))
                yield Position(guide, output, self._odds[position], tokens[position])
            elif tokens[position] in allowed:
                odds = Odds.among(allowed, self._logits(position)[allowed])
                yield Position(guide, output, odds, tokens[position])
            else:
                return

    def choices(self) -> Iterator[Choice]:
        """Keys are taken at random, and more often in the first letters of a word new to view."""
        chance = random.Random(self._addition.body)
        rates = dict.fromkeys(range(self.first, self.last), 0.06)
        for word in words(self._addition.body):
            start = self._text.find(word, self.first)
            if len(word) > 4 and word not in self._text[max(0, start - _IN_VIEW) : start]:
                rates |= {start: 0.8, start + 1: 0.2, start + 2: 0.2, start + 3: 0.4}
        for offset in (
            it for it in sorted(rates) if it < self.last and chance.random() < rates[it]
        ):
            for guide, output, odds, truth in self.positions(offset):
                # Votes never decide whether the line ends, so they learn nothing where it did.
                if (way := guide.way_of(output, truth)) and (ballot := guide.ballot(output, odds)):
                    place = [*ballot.ways, way].index(way)
                    yield Choice(ballot.inputs, ballot.log_probabilities, place)

    def _logits(self, position: int) -> np.ndarray:
        return self._forced.logits(position)[: self._tokenizer.size]
