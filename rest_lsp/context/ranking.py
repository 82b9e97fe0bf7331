"""Estimates which of the repository's names the user will write next."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rest_lsp.context.catalog import INITIALS
from rest_lsp.context.similar import Place, Similar
from rest_lsp.context.surroundings import Surroundings
from rest_lsp.context.syntax import Definition

_MOST_PER_ORIGIN = 150
_WORD_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_BEFORE_A_TYPE = {":", "->", "[", "<", "|", '"', "new", "raise", "except", "extends", "implements"}
_IMPLICIT_THIS = ("cpp", "java", "csharp")  # where a statement may also start with a type
_NOWHERE = Place(0, 0, 0, "", 0)
_NO_NEW_NAME = 10.5  # the score of writing none of the candidates

# Each entry is a weight in log-odds and a value for every candidate. The weights were fitted by
# softmax regression; docs/context.md says on what.
Evidence = list[tuple[float, Sequence[float]]]


class Guess(NamedTuple):
    definition: Definition
    probability: float
    use: Place | None


def guess_names(cursor: Surroundings, similar: Similar, open_paths: list[str]) -> list[Guess]:
    """The likeliest names first."""
    of_receiver = {d.name: d for d in reversed(cursor.receiver_members()[:400])}
    of_enclosing = {d.name: d for d in reversed(cursor.own_members()[:_MOST_PER_ORIGIN])}
    in_signatures = {
        name
        for word in (cursor.callee, *cursor.nearest_words())
        for name in cursor.types_in_signature(word)
    }
    candidates = {
        d.name: d
        for paths in (sorted(cursor.modules), open_paths, [cursor.source.path])
        for d in cursor.reach.top_level(paths)[:_MOST_PER_ORIGIN]
    }
    candidates |= of_enclosing | of_receiver
    for name in {*similar.uses, *cursor.source.imported, *in_signatures, *_as_typed(cursor)}:
        if name not in candidates and (definition := cursor.resolve(name)):
            candidates[name] = definition
    definitions = [candidates[name] for name in sorted(candidates.keys() - cursor.used)]
    if not definitions:
        return []

    implicit_this = not cursor.receiver and cursor.source.family in _IMPLICIT_THIS
    evidence: Evidence = [
        (3.6, [d.name in of_receiver for d in definitions]),
        (1.9 * implicit_this, [d.name in of_enclosing for d in definitions]),
        (
            -0.4 * bool(cursor.receiver),
            [not (d.owner or d.name in of_receiver) for d in definitions],
        ),
        (0.6, [d.name in in_signatures for d in definitions]),
        (1.0, [d.path in open_paths for d in definitions]),
        *_from_other_uses(cursor, similar, definitions),
        *_from_position(cursor, definitions),
        *_from_spelling(cursor, definitions),
    ]
    weights, columns = zip(*evidence, strict=True)
    scores = np.array(weights) @ np.array(columns, dtype=np.float64)
    odds = np.exp(scores)
    probabilities = odds / (odds.sum() + math.exp(_NO_NEW_NAME))
    guesses = [
        Guess(definition, probability, similar.uses.get(definition.name))
        for definition, probability in zip(definitions, probabilities.tolist(), strict=True)
    ]
    return sorted(guesses, key=lambda guess: (-round(guess.probability, 9), guess.definition.name))


def _from_other_uses(
    cursor: Surroundings, similar: Similar, definitions: list[Definition]
) -> Evidence:
    uses = [similar.uses.get(d.name, _NOWHERE) for d in definitions]
    homes = {d.name: d.path for d in definitions}
    votes = dict.fromkeys(homes, 0.0)
    for other, likeness in similar.files:
        for name in homes.keys() & other.tokens.ids.keys():
            votes[name] += likeness**3 * (homes[name] != other.path)
    files = [cursor.catalog.files_with(d.name) or 1 for d in definitions]
    return [
        (7.8, [use.shared for use in uses]),
        (3.9, [use.echo for use in uses]),
        (1.3, [math.log1p(vote) for vote in votes.values()]),
        # A common name scores well above by chance, which this takes back.
        (-0.4, [math.log(count) for count in files]),
        (1.0 / len(cursor.catalog.entries), files),
    ]


def _from_position(cursor: Surroundings, definitions: list[Definition]) -> Evidence:
    source, last = cursor.source, "".join(cursor.tokens[-1:])
    unused_imports = source.imported - source.tokens.ids.keys()
    starts_statement = last == "\n" and source.family not in _IMPLICIT_THIS
    return [
        (2.9, [d.name in unused_imports for d in definitions]),
        (0.5, [not d.owner and d.path in cursor.modules for d in definitions]),
        (0.4, [d.path == source.path for d in definitions]),
        (-1.2 * (not cursor.receiver), [bool(d.owner) for d in definitions]),
        (-1.2, [d.kind == "value" for d in definitions]),
        (
            1.5 * (last in _BEFORE_A_TYPE) - starts_statement,
            [d.kind == "type" for d in definitions],
        ),
    ]


def _from_spelling(cursor: Surroundings, definitions: list[Definition]) -> Evidence:
    stems = [word_stems(d.name) for d in definitions]
    nearby, on_line = word_stems(cursor.prose), word_stems(" ".join(cursor.tokens[-8:]))
    as_typed = 15 if cursor.typed_is_new else 5 * (len(cursor.typed) >= INITIALS)
    return [
        (3.0, [len(own & nearby) / (len(own) + 1) for own in stems]),
        (3.7, [len(own & on_line) / (len(own) + 1) for own in stems]),
        (-0.5, [d.name[0] == "_" for d in definitions]),
        (as_typed, [d.name.startswith(cursor.typed) for d in definitions]),
    ]


def _as_typed(cursor: Surroundings) -> list[str]:
    names = cursor.catalog.by_initials.get(cursor.typed[:INITIALS], ())
    return sorted(name for name in names if name.startswith(cursor.typed))[:_MOST_PER_ORIGIN]


@lru_cache(maxsize=4096)
def word_stems(text: str) -> frozenset[str]:
    """Word stems: `decodeHeaders` and `header_decoder` have the same ones."""
    return frozenset(part.lower()[:5] for part in _WORD_PART.findall(text))
