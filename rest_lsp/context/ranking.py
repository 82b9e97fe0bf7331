"""Estimates which of the repository's names the user will write next."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rest_lsp import fitted
from rest_lsp.context.catalog import INITIALS
from rest_lsp.context.similar import Place, Similar, find_similar
from rest_lsp.context.surroundings import Surroundings
from rest_lsp.syntax.definitions import Definition

_MOST_PER_ORIGIN = 150
_MOST_MEMBERS = 400
_WORD_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_BEFORE_A_TYPE = {":", "->", "[", "<", "|", '"', "new", "raise", "except", "extends", "implements"}
_BEFORE_A_VALUE = {"=", "return", "await", "if", "not", "!", "in", "with"}
_IMPLICIT_THIS = ("cpp", "java", "csharp")  # where a statement may also start with a type
_NOWHERE = Place(0, 0, 0, "", 0)
# Log-odds for a name that starts with the typed letters, and more if nothing in view does.
_AS_TYPED, _AS_NEWLY_TYPED = 5, 15
_IN_AN_OPEN_FILE = 1  # not fitted, as releases do not tell which files were open
_NO_MEMBER = -3  # after a known receiver's dot, where it can come later but not next

Columns = dict[str, Sequence[float]]


class Guess(NamedTuple):
    definition: Definition
    probability: float
    use: Place | None


class Evidence(NamedTuple):
    """`inputs` has a row for each definition, and a last one for writing none of them."""

    definitions: list[Definition]
    columns: tuple[str, ...]
    inputs: NDArray[np.float32]

    def column(self, name: str) -> NDArray[np.float32]:
        return self.inputs[:-1, self.columns.index(name)]

    def log_odds(self) -> NDArray[np.float32]:
        """Of each definition, against none."""
        scores = fitted.scorer("names", self.columns)(self.inputs)
        prior = _IN_AN_OPEN_FILE * self.column("in an open file")
        return np.asarray(scores[:-1] - scores[-1] + prior, np.float32)


def guess_names(cursor: Surroundings, similar: Similar, open_paths: list[str]) -> list[Guess]:
    """The likeliest names first."""
    evidence = gather(cursor, similar, open_paths)
    boost = _AS_NEWLY_TYPED if cursor.typed_is_new else _AS_TYPED * (len(cursor.typed) >= INITIALS)
    as_typed = np.array([d.name.startswith(cursor.typed) for d in evidence.definitions])
    is_member = np.maximum(evidence.column("a member"), evidence.column("member of the receiver"))
    bonus = boost * as_typed + _NO_MEMBER * evidence.column("receiver known") * (1 - is_member)
    probabilities = fitted.softmax(np.append(evidence.log_odds() + bonus, 0))
    guesses = [
        Guess(definition, probability, similar.uses.get(definition.name))
        for definition, probability in zip(
            evidence.definitions, probabilities[:-1].tolist(), strict=True
        )
    ]
    return sorted(guesses, key=lambda guess: (-round(guess.probability, 9), guess.definition.name))


def odds_of_names(cursor: Surroundings, open_paths: list[str]) -> dict[str, float]:
    """For the names that start with the typed letters: their odds before those were typed."""
    similar, typed = find_similar(cursor, open_paths), cursor.typed
    # Unless too many names begin alike, those ranked at a word's initials serve for all of it.
    are_few = len(cursor.catalog.by_initials.get(typed[:INITIALS], ())) <= _MOST_PER_ORIGIN
    asked = similar, cursor.prose, (start := typed[:INITIALS] if are_few else typed)
    last = cursor.reach.memo.get("odds")
    if not last or last[0] != asked:
        evidence = gather(cursor, similar, open_paths, start)
        odds = zip(evidence.definitions, np.exp(evidence.log_odds()).tolist(), strict=True)
        last = cursor.reach.memo["odds"] = asked, [*odds]
    return {it.name: value for it, value in last[1] if it.name.startswith(typed)}


def gather(
    cursor: Surroundings, similar: Similar, open_paths: list[str], start: str = ""
) -> Evidence:
    """The names that begin with `start` and are not yet in view, and what speaks for each."""

    def named(definitions: list[Definition], most: int) -> dict[str, Definition]:
        return {
            d.name: d for d in reversed([d for d in definitions if d.name.startswith(start)][:most])
        }

    of_receiver = named(cursor.receiver_members(), _MOST_MEMBERS)
    of_enclosing = named(cursor.own_members(), _MOST_PER_ORIGIN)
    in_signatures = {
        name
        for word in (cursor.callee, *cursor.nearest_words())
        for name in cursor.types_in_signature(word)
    }
    candidates: dict[str, Definition] = {}
    for paths in (sorted(cursor.modules), open_paths, [cursor.source.path]):
        candidates |= named(cursor.reach.top_level(paths), _MOST_PER_ORIGIN)
    candidates |= of_enclosing | of_receiver
    as_typed = _starting(cursor, start or cursor.typed)
    for name in {*similar.uses, *cursor.source.imported, *in_signatures, *as_typed}:
        if name.startswith(start) and name not in candidates and (found := cursor.resolve(name)):
            candidates[name] = found
    definitions = [candidates[name] for name in sorted(candidates.keys() - cursor.used)]

    columns: Columns = {
        "member of the receiver": [d.name in of_receiver for d in definitions],
        "member of the enclosing type": [d.name in of_enclosing for d in definitions],
        "in a signature nearby": [d.name in in_signatures for d in definitions],
        "in an open file": [d.path in open_paths for d in definitions],
        **_from_other_uses(cursor, similar, definitions),
        **_from_home(cursor, definitions),
        **_from_spelling(cursor, definitions),
    }
    position = _from_position(cursor)
    inputs = np.zeros((len(definitions) + 1, len(columns) + len(position) + 1), np.float32)
    inputs[:-1, : len(columns)] = np.array([*columns.values()], np.float32).T
    inputs[:, len(columns) : -1], inputs[-1, -1] = [*position.values()], 1
    return Evidence(definitions, (*columns, *position, "none of them"), inputs)


def _from_other_uses(
    cursor: Surroundings, similar: Similar, definitions: list[Definition]
) -> Columns:
    uses = [similar.uses.get(d.name, _NOWHERE) for d in definitions]
    homes = {d.name: d.path for d in definitions}
    votes = dict.fromkeys(homes, 0.0)
    for other, likeness in similar.files:
        for name in homes.keys() & other.tokens.ids.keys():
            votes[name] += likeness**3 * (homes[name] != other.path)
    files = np.array([cursor.catalog.files_with(name) or 1 for name in homes])
    return {
        "used after the same words": [use.shared for use in uses],
        "used after the same tokens": [use.echo for use in uses],
        "used in similar files": np.log1p([*votes.values()]).tolist(),
        # A common name scores well above by chance, which these take back.
        "files with it": np.log(files).tolist(),
        "share of files with it": (files / len(cursor.catalog.entries)).tolist(),
    }


def _from_home(cursor: Surroundings, definitions: list[Definition]) -> Columns:
    source, in_file = cursor.source, cursor.source.tokens.ids
    unused_imports = source.imported - in_file.keys()
    just_used = {d.path for word in cursor.nearest_words() if (d := cursor.resolve(word))}
    return {
        "imported and unused": [d.name in unused_imports for d in definitions],
        "elsewhere in this file": [d.name in in_file for d in definitions],
        "of an imported module": [d.path in cursor.modules for d in definitions],
        "defined in this file": [d.path == source.path for d in definitions],
        "defined beside a name nearby": [d.path in just_used for d in definitions],
        "of a type in this file": [d.owner in in_file for d in definitions],
        "a member": [bool(d.owner) for d in definitions],
        "a value": [d.kind == "value" for d in definitions],
        "a type": [d.kind == "type" for d in definitions],
    }


def _from_spelling(cursor: Surroundings, definitions: list[Definition]) -> Columns:
    stems, receiver = [word_stems(d.name) for d in definitions], word_stems(cursor.receiver)

    def shared_with(text: str) -> list[float]:
        words = word_stems(text)
        return [0 if own.isdisjoint(words) else len(own & words) / (len(own) + 1) for own in stems]

    return {
        "spelt like the text above": shared_with(cursor.prose),
        "spelt like the last lines": shared_with(" ".join(cursor.tokens[-24:])),
        "spelt like the last words": shared_with(" ".join(cursor.tokens[-6:])),
        "of a type spelt like the receiver": [
            not receiver.isdisjoint(word_stems(d.owner)) for d in definitions
        ],
        "parts": [len(own) / 4 for own in stems],
        "underscored": [d.name[0] == "_" for d in definitions],
    }


def _from_position(cursor: Surroundings) -> dict[str, float]:
    last = "".join(cursor.tokens[-1:])
    return {
        "after a dot": bool(cursor.receiver),
        "after self": cursor.receiver in ("self", "this"),
        "receiver known": bool(cursor.receiver_members()),
        "before a type": last in _BEFORE_A_TYPE and not cursor.receiver,  # C's `->` is a dot
        "before a value": last in _BEFORE_A_VALUE,
        "after a word": last.isidentifier(),
        "starts a statement": last == "\n",
        "implicit this": cursor.source.family in _IMPLICIT_THIS,
    }


def _starting(cursor: Surroundings, start: str) -> list[str]:
    names = cursor.catalog.by_initials.get(start[:INITIALS], ())
    return sorted(name for name in names if name.startswith(start))[:_MOST_PER_ORIGIN]


@lru_cache(maxsize=4096)
def word_stems(text: str) -> frozenset[str]:
    """Word stems: `decodeHeaders` and `header_decoder` have the same ones."""
    return frozenset(part.lower()[:5] for part in _WORD_PART.findall(text))
