"""What each source says about the token after a context, as weighted votes.

A context is the last CONTEXT tokens, newest first, padded with -1. A vote is a token, its share of
the source's matches, and a bucket (source, match length, support) whose worth is learned online.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import njit

from rest_lsp.engine.compiling import cached

BUFFER, REPOSITORY, CORPUS, HISTORY, RECYCLE, GLIDE = range(6)
SOURCES, LENGTHS, SUPPORTS = 6, 8, 4
CONTEXT = 32
TEXT_HEADS = 1 << 12
RECYCLE_ORDERS = 3

MAX_VOTES = 96
VOTE = np.dtype([("token", np.int32), ("bucket", np.int32), ("share", np.float32)])
TALLY = np.dtype([("token", np.int32), ("length", np.int32), ("count", np.int32), ("weight", "f4")])
MAX_TALLIES = 64
_VOTES_A_SOURCE = 8

_LENGTH_BUCKET = np.searchsorted([1, 2, 3, 4, 6, 10, 20], np.arange(CONTEXT + 1))
# A longer match outvotes several shorter ones.
_MATCH_WEIGHT = (np.arange(CONTEXT + 1) ** 2).astype(np.float32)
_NEAR = 30  # a match this many tokens before the newest one weighs half as much

compiled = njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def entry_point(function: Any) -> Any:
    return cached(partial(njit, error_model="numpy"), function)


@compiled
def _bucket(source: int, length: int, support: int) -> int:
    return (source * LENGTHS + length) * SUPPORTS + support


@compiled
def _tally(tallies: Any, used: int, token: int, length: int, closeness: float) -> int:
    """Counts one match. `count` is how many matches reach the token's longest."""
    index = 0
    while index < used and tallies[index].token != token:
        index += 1
    if index == MAX_TALLIES:
        index -= 1
        if tallies[index].length >= length:
            return used
        used -= 1
    entry = tallies[index]
    if index == used:
        entry.token, entry.length, entry.weight = token, 0, 0
        used += 1
    if length > entry.length:
        entry.length, entry.count = length, 0
    entry.count += length == entry.length
    entry.weight += _MATCH_WEIGHT[length] * closeness
    return used


@compiled
def _cast(tallies: Any, used: int, source: int, votes: Any, count: int) -> int:
    total = 0.0
    for index in range(used):
        total += tallies[index].weight
    for _ in range(min(used, _VOTES_A_SOURCE)):
        best = tallies[0]
        for index in range(1, used):
            if tallies[index].weight > best.weight:
                best = tallies[index]
        support = (best.count > 1) + (best.count > 3) + (best.count > 11)
        vote = votes[count]
        vote.token, vote.share = best.token, best.weight / total
        vote.bucket = _bucket(source, _LENGTH_BUCKET[best.length], support)
        best.weight = 0
        count += 1
    return count


@entry_point
def link(text: Any, start: int, end: int) -> None:
    """Chains each new position of a text to the previous one whose token has the same hash."""
    tokens, previous, heads = text[0], text[1], text[2]
    for position in range(start, end):
        head = tokens[position] % TEXT_HEADS
        previous[position], heads[head] = heads[head], position


@compiled
def vote_text(text: Any, context: Any, source: int, tallies: Any, votes: Any, count: int) -> int:
    tokens, previous, used = text[0], text[1], 0
    position = newest = text[2, context[0] % TEXT_HEADS]
    while position >= 0:
        length = 0
        while length < CONTEXT and 0 <= context[length] == tokens[position - length]:
            length += 1  # a text starts with -1, so this stays inside it
        if length and tokens[position + 1] >= 0:
            closeness = 1 / (_NEAR + newest - position)
            used = _tally(tallies, used, tokens[position + 1], length, closeness)
        position = previous[position]
    return _cast(tallies, used, source, votes, count)


@compiled
def vote_matches(
    matches: Any, alive: Any, depth: int, source: int, tallies: Any, votes: Any, count: int
) -> int:
    """`matches` rows are [match length, *continuation]; `alive` marks those on this path."""
    used = 0
    if depth + 1 < matches.shape[1]:
        for row in range(len(matches)):
            if alive[row] and matches[row, depth + 1] >= 0:
                length = min(matches[row, 0] + depth, CONTEXT)
                used = _tally(tallies, used, matches[row, depth + 1], length, 1.0)
    return _cast(tallies, used, source, votes, count)


@compiled
def vote_model(
    ids: Any, probabilities: Any, source: int, length: int, votes: Any, count: int
) -> int:
    """Votes from a model's own probabilities, which stand in for support too."""
    for rank in range(min(len(ids), _VOTES_A_SOURCE)):
        vote, share = votes[count + rank], probabilities[rank]
        vote.token, vote.share = ids[rank], share
        vote.bucket = _bucket(source, length, (share > 0.2) + (share > 0.6) + (share > 0.9))
    return count + min(len(ids), _VOTES_A_SOURCE)


@compiled
def context_key(context: Any, order: int) -> int:
    key = order
    for index in range(order):
        key = (key * 1_000_003 + context[index] + 1) * 0x2545F491 % (1 << 61)
    return key ^ (key >> 29)
