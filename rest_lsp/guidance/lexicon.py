"""The names that could be written at a position, in lists that can be searched by their starts."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from itertools import accumulate

from rest_lsp.context.ranking import odds_of_names
from rest_lsp.context.source import Source
from rest_lsp.context.surroundings import Surroundings
from rest_lsp.syntax.words import WORD

ORIGINS = ("ranked", "member", "buffer", "project")
_LAST = "\U0010ffff"
_MOST_LISTED = 300  # of the project's words; a start that more of them share tells little
_RANKED_SCALE = 1000  # makes the ranker's odds about as large as the other lists' counts
_FAR_IN_FILE = 0.2  # the weight of a word that is in the file, against one use near the cursor


class Weighted:
    """Names with weights."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.weights = weights
        self._sorted = sorted(weights)
        self._totals = [0.0, *accumulate(map(weights.__getitem__, self._sorted))]

    def starting(self, start: str) -> float:
        """The weight of the names that start so."""
        first = bisect_left(self._sorted, start)
        return self._totals[bisect_left(self._sorted, start + _LAST, first)] - self._totals[first]

    def best(self, start: str, count: int) -> list[str]:
        """The heaviest names that go on from `start`."""
        first = bisect_left(self._sorted, start + "\0")
        names = self._sorted[first : bisect_left(self._sorted, start + _LAST, first)]
        # Faster than heapq.nlargest, up to a few hundred names.
        return sorted(names, key=self.weights.__getitem__, reverse=True)[:count]


_NO_NAMES = Weighted({})


class Lexicon:
    """For one request. `hold` keeps the project still, and as this request saw it."""

    def __init__(
        self,
        cursor: Surroundings,
        open_paths: list[str],
        hold: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._cursor, self._open_paths, self._hold = cursor, open_paths, hold
        self._members: dict[str, Weighted] = {}
        self._project: dict[str, Weighted] = {}
        self.typed = cursor.typed  # the half-typed word

    def lists(self, since: str, start: str) -> tuple[Weighted, ...]:
        """ORIGINS' names for a word that has reached `start`, after `since` from the cursor's."""
        # Ranking takes too long to repeat for each word of a suggestion.
        ranked = _NO_NAMES if since.strip(" \t") else self.ranked
        return ranked, self._members_after(since), self._in_buffer, self._in_project(start)

    def files_with(self, word: str) -> int:
        with self._hold():
            return self._cursor.catalog.files_with(word)

    def is_begun(self, start: str) -> bool:
        """Whether any word of the project starts so."""
        with self._hold():
            return len(start) < 2 or self._cursor.catalog.has_word_starting(start)

    def knows(self, word: str) -> bool:
        catalog = self._cursor.catalog
        with self._hold():
            in_project = catalog.files_with(word) or word in catalog.definitions
        return bool(in_project) or word in self._in_buffer.weights or word in self._cursor.visible

    @cached_property
    def ranked(self) -> Weighted:
        with self._hold():
            odds = odds_of_names(self._cursor, self._open_paths)
        return Weighted({name: _RANKED_SCALE * value for name, value in odds.items()})

    @cached_property
    def _in_buffer(self) -> Weighted:
        return Weighted(
            _far_in_file(self._cursor.source) | Counter(WORD.findall(self._cursor.prose))
        )

    def _members_after(self, since: str) -> Weighted:
        if since and not since.endswith((".", "->", "::")):
            return _NO_NAMES
        if since not in self._members:
            with self._hold():
                members = self._cursor.members_after(since)
            self._members[since] = Weighted({member.name: 1 for member in members})
        return self._members[since]

    def _in_project(self, start: str) -> Weighted:
        if len(start) < 2:
            return _NO_NAMES
        if start not in self._project:
            with self._hold():
                words = (catalog := self._cursor.catalog).words_starting(start)
                listed = words if len(words) <= _MOST_LISTED else ()
                self._project[start] = Weighted({it: catalog.files_with(it) or 1 for it in listed})
        return self._project[start]


@lru_cache(maxsize=1)  # the keys of one line ask for the same
def _far_in_file(source: Source) -> dict[str, float]:
    """In order already, which leaves `Weighted` little to sort."""
    return dict.fromkeys(sorted(source.imported | source.tokens.ids.keys()), _FAR_IN_FILE)
