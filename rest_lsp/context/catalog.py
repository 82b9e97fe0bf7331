"""Which files of one language family hold each word, and where each name is defined.

Changing a file costs that file alone, and a word that no file holds any more is forgotten.
"""

import math
import sys
from array import array
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Mapping
from itertools import accumulate, islice
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from rest_lsp.context.packages import is_library
from rest_lsp.context.source import Source
from rest_lsp.syntax.definitions import Definition

INITIALS = 3  # how much of a name must be typed before it is looked up
_MOST_POSTINGS = 40_000  # a search reads the rarest words first, and stops here


class Outline(NamedTuple):
    """All that is kept of a file."""

    words: tuple[str, ...]
    definitions: tuple[Definition, ...]
    runs: tuple[str, ...] = ()  # the modules that importing it may import

    @classmethod
    def of(cls, source: Source) -> "Outline":
        words, runs = (tuple(map(sys.intern, it)) for it in (source.words, source.runs))
        return cls(words, tuple(source.definitions), runs)


_NOTHING = Outline((), ())


class Catalog:
    def __init__(self) -> None:
        self.entries: dict[str, Outline] = {}
        self.definitions: dict[str, dict[str, Definition]] = {}  # by name, then by path
        self.by_owner: dict[str, set[str]] = {}  # a type's name -> files that define its members
        self.by_module: dict[str, set[str]] = {}  # a word in an import -> files it may mean
        self.by_initials: dict[str, set[str]] = {}  # first letters -> defined names
        self._postings: dict[str, array[int]] = {}
        self._sorted_words: dict[str, list[str]] = {}  # by their first two letters
        self._grouped: dict[str, dict[str, list[Definition]]] = {}  # by path, then by owner
        self._slots: dict[str, int] = {}
        self._paths: list[str] = []
        self._free_slots: list[int] = []

    def put(self, path: str, entry: Outline | None) -> None:
        """Adds or replaces a file; None removes it."""
        old, new = self.entries.pop(path, _NOTHING), entry or _NOTHING
        self._post(self._slot(path), set(old.words), set(new.words))
        self._grouped.pop(path, None)
        named = {definition.name: definition for definition in reversed(new.definitions)}
        for name in {definition.name for definition in old.definitions} - named.keys():
            del self.definitions[name][path]
            if not self.definitions[name]:
                del self.definitions[name]
                _unlink(self.by_initials, name[:INITIALS], name)
        for name, definition in named.items():
            if name not in self.definitions:
                self.definitions[name] = {}
                self.by_initials.setdefault(name[:INITIALS], set()).add(name)
            self.definitions[name][path] = definition
        for owner in {definition.owner for definition in old.definitions}:
            _unlink(self.by_owner, owner, path)
        for owner in {definition.owner for definition in new.definitions} - {""}:
            self.by_owner.setdefault(owner, set()).add(path)
        if entry is None:
            self._free_slots.append(self._slots.pop(path))
            _unlink(self.by_module, _module_name(path), path)
        else:
            self.entries[path] = entry
            if not is_library(path):  # those are found by their imports, not by a likeness of names
                self.by_module.setdefault(_module_name(path), set()).add(path)

    def files_with(self, word: str) -> int:
        return len(self._postings.get(word, ()))

    def paths_with(self, word: str) -> list[str]:
        return [self._paths[slot] for slot in self._postings.get(word, ())]

    def words_starting(self, start: str) -> list[str]:
        """Sorted. `start` has at least two letters."""
        words = self._sorted_words.get(start[:2], [])
        return words[bisect_left(words, start) : bisect_left(words, start + "\U0010ffff")]

    def names_starting(self, start: str, most: int) -> list[str]:
        """The first of the defined names. `start` has at least two letters."""
        return [*islice(filter(self.definitions.__contains__, self.words_starting(start)), most)]

    def has_word_starting(self, start: str) -> bool:
        words = self._sorted_words.get(start[:2], [])
        place = bisect_left(words, start)
        return place < len(words) and words[place].startswith(start)

    def rarity(self, word: str) -> float:
        """From near 0 for a word in every file to 1 for a word in a single one."""
        return 1 - math.log(len(self._postings.get(word, ())) or 1, len(self.entries) + 2)

    def search(self, query: Mapping[str, float], count: int) -> dict[str, float]:
        """The files that share most of the query's weight, best first."""
        postings = self._postings
        known = sorted((len(postings[word]), word) for word in query if word in postings)
        sizes = [size for size, _ in known]
        words = [word for _, word in known[: bisect_right([*accumulate(sizes)], _MOST_POSTINGS)]]
        slots = np.frombuffer(b"".join([postings[word] for word in words]), dtype=np.intc)
        if not len(slots):
            return {}
        weights = np.repeat([query[word] for word in words], sizes[: len(words)])
        scores = np.bincount(slots, weights)
        found = np.flatnonzero(scores)
        if len(found) > 4 * count:
            found = found[np.argpartition(-scores[found], 4 * count)[: 4 * count]]
        # A big file shares words with everything, so size counts against it.
        paths = {self._paths[slot]: float(scores[slot]) for slot in found}
        paths = {path: score for path, score in paths.items() if not is_library(path)}
        paths = {p: score / (len(self.entries[p].words) + 30) ** 0.3 for p, score in paths.items()}
        return dict(sorted(paths.items(), key=lambda item: (-item[1], item[0]))[:count])

    def defined_in(self, paths: Iterable[str], owner: str) -> list[Definition]:
        found: list[Definition] = []
        for path in filter(self.entries.__contains__, paths):  # a caller may outlive a file
            if path not in self._grouped:
                groups = self._grouped[path] = {}
                for definition in self.entries[path].definitions:
                    groups.setdefault(definition.owner, []).append(definition)
            found += self._grouped[path].get(owner, ())
        return found

    def _slot(self, path: str) -> int:
        if path not in self._slots:
            if not self._free_slots:
                self._free_slots.append(len(self._paths))
                self._paths.append("")
            self._slots[path] = self._free_slots.pop()
            self._paths[self._slots[path]] = path
        return self._slots[path]

    def _post(self, slot: int, old: set[str], new: set[str]) -> None:
        for word in old - new:
            self._postings[word].remove(slot)
            if not self._postings[word]:
                del self._postings[word]
                words = self._sorted_words[word[:2]]
                del words[bisect_left(words, word)]
        for word in new - old:
            if word not in self._postings:
                self._postings[word] = array("i")
                insort(self._sorted_words.setdefault(word[:2], []), word)
            self._postings[word].append(slot)


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    is_package = file.stem in ("__init__", "index", "mod", "lib") or file.suffix == ".go"
    return file.parent.name if is_package else file.stem


def _unlink(table: dict[str, set[str]], key: str, value: str) -> None:
    if key in table:
        table[key].discard(value)
        if not table[key]:
            del table[key]
