"""Which files of one language family hold each word, and where each name is defined.

Changing a file costs that file alone, and a word that no file holds any more is forgotten.
"""

import math
import sys
from array import array
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from rest_lsp.context.source import Source
from rest_lsp.context.syntax import WORD, Definition

INITIALS = 3  # how much of a name must be typed before it is looked up
_MOST_POSTINGS = 40_000  # a search reads the rarest words first, and stops here


class Outline(NamedTuple):
    """All that is kept of a file."""

    words: tuple[str, ...]
    definitions: tuple[Definition, ...]

    @classmethod
    def of(cls, source: Source) -> "Outline":
        words = tuple(map(sys.intern, set(WORD.findall(source.code))))
        return cls(words, tuple(source.definitions))


_NOTHING = Outline((), ())


class Catalog:
    def __init__(self) -> None:
        self.entries: dict[str, Outline] = {}
        self.definitions: dict[str, dict[str, Definition]] = {}  # by name, then by path
        self.by_owner: dict[str, set[str]] = {}  # a type's name -> files that define its members
        self.by_module: dict[str, set[str]] = {}  # a word in an import -> files it may mean
        self.by_initials: dict[str, set[str]] = {}  # first letters -> defined names
        self._postings: dict[str, array[int]] = {}
        self._slots: dict[str, int] = {}
        self._paths: list[str] = []
        self._free_slots: list[int] = []

    def put(self, path: str, entry: Outline | None) -> None:
        """Adds or replaces a file; None removes it."""
        old, new = self.entries.pop(path, _NOTHING), entry or _NOTHING
        self._post(self._slot(path), set(old.words), set(new.words))
        for definition in old.definitions:
            _unlink(self.by_owner, definition.owner, path)
            places = self.definitions.get(definition.name, {})
            if places.pop(path, None) and not places:
                del self.definitions[definition.name]
                _unlink(self.by_initials, definition.name[:INITIALS], definition.name)
        for definition in new.definitions:
            self.definitions.setdefault(definition.name, {}).setdefault(path, definition)
            self.by_initials.setdefault(definition.name[:INITIALS], set()).add(definition.name)
            if definition.owner:
                self.by_owner.setdefault(definition.owner, set()).add(path)
        if entry is None:
            self._free_slots.append(self._slots.pop(path))
            _unlink(self.by_module, _module_name(path), path)
        else:
            self.entries[path] = entry
            self.by_module.setdefault(_module_name(path), set()).add(path)

    def files_with(self, word: str) -> int:
        return len(self._postings.get(word, ()))

    def rarity(self, word: str) -> float:
        """From near 0 for a word in every file to 1 for a word in a single one."""
        files = len(self.entries) + 1
        return math.log((files + 1) / max(self.files_with(word), 1)) / math.log(files + 1)

    def search(self, query: Mapping[str, float], count: int) -> dict[str, float]:
        """The files that share most of the query's weight, best first."""
        words, total = [], 0
        for word in sorted(query.keys() & self._postings.keys(), key=self._rarest_first):
            total += self.files_with(word)
            if total > _MOST_POSTINGS:
                break
            words.append(word)
        slots = np.frombuffer(b"".join(self._postings[word] for word in words), dtype=np.intc)
        if not len(slots):
            return {}
        weights = np.repeat([query[word] for word in words], [*map(self.files_with, words)])
        scores = np.bincount(slots, weights)
        found = np.flatnonzero(scores)
        if len(found) > 4 * count:
            found = found[np.argpartition(-scores[found], 4 * count)[: 4 * count]]
        # A big file shares words with everything, so size counts against it.
        paths = {self._paths[slot]: float(scores[slot]) for slot in found}
        paths = {p: score / (len(self.entries[p].words) + 30) ** 0.3 for p, score in paths.items()}
        return dict(sorted(paths.items(), key=lambda item: (-item[1], item[0]))[:count])

    def defined_in(self, paths: Iterable[str], owner: str) -> list[Definition]:
        return [d for path in paths for d in self.entries[path].definitions if d.owner == owner]

    def _rarest_first(self, word: str) -> tuple[int, str]:
        return self.files_with(word), word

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
        for word in new - old:
            if word not in self._postings:
                self._postings[word] = array("i")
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
