"""Finds places in other code that read like the code before the cursor."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rest_lsp.context.source import Source
from rest_lsp.context.surroundings import Surroundings

_FILES = 14
_MOST_CHARACTERS = 300_000  # of files compared token by token
_NAMES_PER_FILE = 40
_WINDOWS = (12, 50)  # tokens before a place that are compared as a bag of words
_ECHO_TOKENS = 8


class Place(NamedTuple):
    score: float
    shared: float  # the share of the cursor's words that come shortly before it
    echo: float  # how well the tokens right before it repeat those before the cursor
    path: str
    line: int


@dataclass
class Similar:
    places: list[Place] = field(default_factory=list)  # the best of each file, best first
    uses: dict[str, Place] = field(default_factory=dict)  # the best use of each defined name
    files: list[tuple[Source, float]] = field(default_factory=list)  # with likeness, up to 1


def find_similar(cursor: Surroundings, also: list[str]) -> Similar:
    """Picks a few files by their words, then compares every place in them."""
    catalog, here = cursor.catalog, cursor.source.path
    query = {word: 0.3 * catalog.rarity(word) for word in sorted(cursor.visible)}
    query |= {word: query.get(word, 0) + weight for word, weight in cursor.nearby.items()}
    likeness = catalog.search(query, _FILES + 1)
    likeness.pop(here, None)
    best = max(likeness.values(), default=1)
    similar, room = Similar(), _MOST_CHARACTERS
    for path in dict.fromkeys([*also, *likeness, here]):
        source = cursor.load(path)
        if source and (len(source.code) <= room or path == here):
            room -= len(source.code)
            similar.files.append((source, likeness.get(path, 0) / best))
            _compare(cursor, source, similar)
    similar.places.sort(reverse=True)
    return similar


def _compare(cursor: Surroundings, source: Source, similar: Similar) -> None:
    tokens = source.tokens
    if not len(tokens.sequence):
        return
    shared, echo = _shared_words(cursor, source), _echo(cursor, source)
    scores = 2 * shared + echo
    if source is cursor.source:  # the model reads these lines anyway
        first, last = np.searchsorted(tokens.lines, [cursor.first_visible_line, cursor.line + 8])
        scores[first:last] = -1

    def place(at: int) -> Place:
        line = int(tokens.lines[at])
        return Place(float(scores[at]), float(shared[at]), float(echo[at]), source.path, line)

    similar.places.append(place(int(scores.argmax())))
    uses = tokens.uses[np.argsort(-scores[tokens.uses], kind="stable")[: 8 * _NAMES_PER_FILE]]
    seen: set[str] = set()
    for at, number, score in zip(
        uses.tolist(), tokens.sequence[uses].tolist(), scores[uses].tolist(), strict=True
    ):
        name = tokens.spellings[number]
        if name in seen or name not in cursor.catalog.definitions or score < 0:
            continue
        if name not in similar.uses or score > similar.uses[name].score:
            similar.uses[name] = place(at)
        seen.add(name)
        if len(seen) == _NAMES_PER_FILE:
            break


def _shared_words(cursor: Surroundings, source: Source) -> NDArray[np.float64]:
    tokens = source.tokens
    weights = np.zeros(len(tokens.ids))
    for word in cursor.nearby.keys() & tokens.ids.keys():
        weights[tokens.ids[word]] = cursor.nearby[word]
    found = weights[tokens.sequence] * tokens.fresh
    before = np.cumsum(found) - found
    shared = before * len(_WINDOWS)
    for width in _WINDOWS:
        shared[width:] -= before[:-width]
    result: NDArray[np.float64] = shared / (len(_WINDOWS) * (sum(cursor.nearby.values()) or 1))
    return result


def _echo(cursor: Surroundings, source: Source) -> NDArray[np.float64]:
    tokens = source.tokens
    echo = np.zeros(len(tokens.sequence))
    places = np.arange(0)
    for distance, token in enumerate(reversed(cursor.tokens[-_ECHO_TOKENS:]), start=1):
        number = tokens.ids.get(token, -1)
        if distance == 1:
            places = np.flatnonzero(tokens.sequence[:-1] == number) + 1
        else:
            places = places[tokens.sequence.take(places - distance, mode="clip") == number]
        if not len(places):
            break
        echo[places] += (0.4 if token.isidentifier() else 0.2) / distance**0.5
    return echo
