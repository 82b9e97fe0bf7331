"""Finds places in other code that read like the code before the cursor."""

from functools import cached_property
from itertools import accumulate, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rest_lsp.context.source import Source
from rest_lsp.context.surroundings import Surroundings

_FILES = 14
_MOST_CHARACTERS = 300_000  # of files compared token by token
_MOST_NAMES = 250
_WINDOWS = (12, 50)  # tokens before a place that are compared as a bag of words
_ECHO_TOKENS = 8
_WHOLE = 1 << 20  # the weight of all the cursor's words together
_GAP = np.zeros(max(_WINDOWS) + 1, dtype=np.intp)  # before each file: no window spans two


class Place(NamedTuple):
    score: float
    shared: float  # the share of the cursor's words that come shortly before it
    echo: float  # how well the tokens right before it repeat those before the cursor
    path: str
    line: int


class Similar:
    """Compares a few files with the cursor. Their tokens are laid end to end, for one pass."""

    def __init__(self, cursor: Surroundings, files: list[tuple[Source, float]]) -> None:
        self.files = files  # with likeness, up to 1
        self._cursor = cursor
        self._tokens = [source.tokens for source, _ in files]
        # Each file's numbers follow those of the file before it. 0 is the gap's.
        self._bases = [*accumulate((len(t.spellings) for t in self._tokens), initial=1)]
        ends = accumulate(len(_GAP) + len(t.sequence) for t in self._tokens)
        self._starts = [end - len(t.sequence) for end, t in zip(ends, self._tokens, strict=True)]
        self._sequence = np.concatenate(
            [
                part
                for tokens, base in zip(self._tokens, self._bases, strict=False)
                for part in (_GAP, tokens.sequence + base)
            ]
        )
        self._shared_so_far, self._echo = self._sum_shared_words(), self._find_echoes()

    @cached_property
    def uses(self) -> dict[str, Place]:
        """The best use of each defined name, for the names with the best."""
        pairs = zip(self._tokens, self._starts, strict=True)
        at = np.concatenate([tokens.uses + start for tokens, start in pairs])
        scores, numbers = self._scores(at), self._sequence[at]
        best = np.zeros(self._bases[-1], dtype=np.float32)  # of each word of each file
        np.maximum.at(best, numbers, scores)
        chosen = np.flatnonzero(scores == best[numbers])
        chosen = chosen[np.sort(np.unique(numbers[chosen], return_index=True)[1])]
        chosen = chosen[np.argsort(-scores[chosen], kind="stable")[: 4 * _MOST_NAMES]]

        spellings = [""]
        for tokens in self._tokens:
            spellings += tokens.spellings
        found: dict[str, int] = {}
        defined = self._cursor.catalog.definitions
        for number, place in zip(numbers[chosen].tolist(), at[chosen].tolist(), strict=True):
            if (name := spellings[number]) not in found and name in defined:
                found[name] = place
                if len(found) == _MOST_NAMES:
                    break
        return dict(zip(found, self._describe([*found.values()]), strict=True))

    @cached_property
    def places(self) -> list[Place]:
        """The best of each file, best first."""
        best = [
            start + int(self._scores(np.arange(start, start + len(tokens.sequence))).argmax())
            for tokens, start in zip(self._tokens, self._starts, strict=True)
            if len(tokens.sequence)
        ]
        return sorted((place for place in self._describe(best) if place.score >= 0), reverse=True)

    def _describe(self, places: list[int]) -> list[Place]:
        at = np.array(places, dtype=np.intp)
        files = (np.searchsorted(self._starts, at, side="right") - 1).tolist()
        paths = [self.files[file][0].path for file in files]
        lines = [
            self._tokens[file].lines.item(place - self._starts[file])
            for file, place in zip(files, places, strict=True)
        ]
        numbers = (self._scores(at), self._shared(at), self._echo[at])
        rows = zip(*(column.tolist() for column in numbers), paths, lines, strict=True)
        return [*map(tuple.__new__, repeat(Place), rows)]

    def _scores(self, at: NDArray[np.intp]) -> NDArray[np.float32]:
        scores = 2 * self._shared(at) + self._echo[at]
        cursor = self._cursor  # its file is the last, and the model reads these lines anyway
        in_view = [cursor.first_visible_line, cursor.line + 8]
        first, last = self._starts[-1] + self._tokens[-1].lines.searchsorted(in_view)
        scores[(at >= first) & (at < last)] = -1
        return scores

    def _shared(self, at: NDArray[np.intp]) -> NDArray[np.float32]:
        sums = self._shared_so_far
        within = len(_WINDOWS) * sums[at - 1]
        for width in _WINDOWS:
            within -= sums[at - (1 + width)]
        return within.astype(np.float32) / np.float32(len(_WINDOWS) * _WHOLE)

    def _sum_shared_words(self) -> NDArray[np.int64]:
        """Up to each token. In whole numbers, so that equal places score exactly alike."""
        nearby = self._cursor.nearby
        scale = _WHOLE / (sum(nearby.values()) or 1)
        weights = np.zeros(self._bases[-1], dtype=np.int64)
        for tokens, base in zip(self._tokens, self._bases, strict=False):
            for word in nearby.keys() & tokens.ids.keys():
                weights[base + tokens.ids[word]] = nearby[word] * scale
        found = weights.take(self._sequence)
        for tokens, start in zip(self._tokens, self._starts, strict=True):
            found[start : start + len(tokens.fresh)] *= tokens.fresh
        return found.cumsum(out=found)

    def _find_echoes(self) -> NDArray[np.float32]:
        echo = np.zeros(len(self._sequence), dtype=np.float32)
        places = np.arange(0)
        for distance, token in enumerate(reversed(self._cursor.tokens[-_ECHO_TOKENS:]), start=1):
            same = np.zeros(self._bases[-1], dtype=np.bool_)
            for tokens, base in zip(self._tokens, self._bases, strict=False):
                if token in tokens.ids:
                    same[base + tokens.ids[token]] = True
            if distance == 1:
                places = np.flatnonzero(same.take(self._sequence[:-1])) + 1
            else:
                places = places[same[self._sequence[places - distance]]]
            if not len(places):
                break
            echo[places] += (0.4 if token.isidentifier() else 0.2) / distance**0.5
        return echo


def find_similar(cursor: Surroundings, also: list[str]) -> Similar:
    """Picks a few files by their words, to compare every place in them."""
    # The half-typed word is no part of this, so one answer serves all of its letters.
    asked = (cursor.source, cursor.first_visible_line, cursor.line, cursor.tokens, [*also])
    last = cursor.reach.memo.get("similar")
    if not last or last[0] != asked:
        last = cursor.reach.memo["similar"] = asked, Similar(cursor, _pick_files(cursor, also))
    return last[1]


def _pick_files(cursor: Surroundings, also: list[str]) -> list[tuple[Source, float]]:
    catalog, here = cursor.catalog, cursor.source.path
    query = {word: 0.3 * catalog.rarity(word) for word in cursor.visible}
    query |= {word: query.get(word, 0) + weight for word, weight in cursor.nearby.items()}
    likeness = catalog.search(query, _FILES + 1)
    likeness.pop(here, None)
    best = max(likeness.values(), default=1)
    files, room = [], _MOST_CHARACTERS
    for path in dict.fromkeys([*also, *likeness]):
        source = cursor.load(path)
        if source and len(source.code) <= room and path != here:
            room -= len(source.code)
            files.append((source, likeness.get(path, 0) / best))
    return [*files, (cursor.source, 0)]
