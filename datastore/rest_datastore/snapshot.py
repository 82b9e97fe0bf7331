"""A store as of one commit. Snapshots take no lock and outlive later commits and merges."""

import mmap
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rest_datastore.segment import Document, Segment


class Matches(NamedTuple):
    continuations: NDArray[np.int32]  # [rows, depth], padded with -1 where a document ends.
    lengths: NDArray[np.int32]  # The length of the suffix that each row matched, longest first.
    total: int  # Matches that the rows were sampled from; an estimate if some were deleted.


class Searchable(Protocol):
    def lookup(
        self,
        context: NDArray[np.int32],
        *,
        max_suffix: int = 16,
        min_suffix: int = 1,
        limit: int = 64,
        depth: int = 10,
        enough: int = 1,
    ) -> Matches: ...


class Part:
    """A segment and its tombstones: bit n of `dead` is set if document n is deleted."""

    def __init__(self, segment: Segment, dead: int = 0) -> None:
        self.segment, self.dead = segment, dead

    @cached_property
    def alive(self) -> NDArray[np.bool_]:
        count = self.segment.document_count
        bits = np.frombuffer(self.dead.to_bytes(count // 8 + 1, "little"), np.uint8)
        return np.logical_not(np.unpackbits(bits, count=count, bitorder="little"))

    @cached_property
    def document_count(self) -> int:
        return self.segment.document_count - self.dead.bit_count()

    @cached_property
    def token_count(self) -> int:
        if not self.dead:
            return len(self.segment.tokens) - len(self.segment.starts)
        return int(self.segment.lengths()[self.alive].sum())

    @cached_property
    def addresses(self) -> list[int]:
        """This part's row in the table that `search` reads."""
        arrays = self.segment.tokens, self.segment.rows, self.segment.starts
        row = [value for array in arrays for value in (array.ctypes.data, len(array))]
        return [*row, self.alive.ctypes.data if self.dead else 0]

    def find(self, key: str) -> int | None:
        number = self.segment.numbers.get(key)
        return None if number is None or self.dead >> number & 1 else number

    def without(self, keys: Iterable[str]) -> "Part":
        dead = sum(1 << number for number in set(map(self.find, keys)) if number is not None)
        return Part(self.segment, self.dead | dead) if dead else self

    def deleted(self) -> list[tuple[str, str]]:
        """The key and note of each deleted document."""
        return [self.segment.labels[number] for number in np.flatnonzero(~self.alive).tolist()]

    def numbers(self) -> list[int]:
        return list(np.flatnonzero(self.alive).tolist())

    def documents(self) -> Iterator[Document]:
        return map(self.segment.document, self.numbers())


class Snapshot:
    def __init__(
        self,
        parts: Sequence[Part] = (),
        *,
        info: dict[str, Any] | None = None,
        damage: Sequence[str] = (),
        budget_ms: float = 0,
    ) -> None:
        self.parts, self.info = tuple(parts), info or {}
        self.damage = list(damage)  # Why segments are left out of lookups; empty if none is.
        self._budget_ns = int(budget_ms * 1e6)
        self._reach = 1 if budget_ms else len(parts)
        self._vocab_size = parts[0].segment.vocab_size if parts else 0
        self._search_in(self.parts)

    @classmethod
    def join(cls, snapshots: Iterable["Snapshot"], *, budget_ms: float = 0) -> "Snapshot":
        """Searches several snapshots of one tokenizer as one, optionally against the clock.

        A lookup that runs out of time stops, and the next tries half as many segments; each
        quick one adds to them again. So on a cold disk the first segments warm up and serve,
        instead of every segment staying too slow. A disk read in progress is not interrupted.
        """
        joined = list(snapshots)
        parts = [part for snapshot in joined for part in snapshot.parts]
        if len({part.segment.vocab_size for part in parts}) > 1:
            raise ValueError("the snapshots have different vocabularies")
        damage = [reason for snapshot in joined for reason in snapshot.damage]
        return cls(parts, damage=damage, budget_ms=budget_ms)

    @property
    def token_count(self) -> int:
        return sum(part.token_count for part in self.parts)

    @property
    def document_count(self) -> int:
        return sum(part.document_count for part in self.parts)

    @property
    def size(self) -> int:
        """Bytes on disk."""
        return sum(part.segment.size for part in self.parts)

    def get(self, key: str) -> Document | None:
        for part in self.parts:
            if (number := part.find(key)) is not None:
                return part.segment.document(number)
        return None

    def notes(self) -> dict[str, str]:
        """Every document's note by its key, without reading tokens."""
        labels = (part.segment.labels[number] for part in self.parts for number in part.numbers())
        return dict(labels)

    def minus(self, other: "Snapshot") -> "Snapshot":
        """The documents written here and not in `other`, a snapshot of the same `Store` object."""
        theirs = {part.segment: part.dead for part in other.parts}
        parts = [part for part in self.parts if part.segment not in theirs]
        for part in self.parts:
            if only_ours := theirs.get(part.segment, 0) & ~part.dead:
                parts.append(Part(part.segment, (1 << part.segment.document_count) - 1 - only_ours))
        return Snapshot(parts)

    def without(self, keys: Collection[str]) -> "Snapshot":
        """As if these documents were deleted. Nothing is written."""
        if not keys:
            return self
        parts = [part.without(keys) for part in self.parts]
        return Snapshot(parts, info=self.info, damage=self.damage)

    def documents(self) -> Iterator[Document]:
        for part in self.parts:
            yield from part.documents()

    def lookup(
        self,
        context: NDArray[np.int32],
        *,
        max_suffix: int = 16,
        min_suffix: int = 1,
        limit: int = 64,
        depth: int = 10,
        enough: int = 1,
    ) -> Matches:
        """What followed the longest suffix of `context` that anything followed.

        Over `limit` matches are sampled evenly. While fewer than `enough` have matched, the
        matches of the next shorter suffix are added. One place gives at most one row.
        """
        table, maps, size = self._searched
        if sum(map(mmap.mmap.size, maps)) != size:
            table = self._leave_out_truncated()
        continuations, lengths, total, spent_ns = _kernel()(
            table[: self._reach],
            self._vocab_size,
            np.ascontiguousarray(context[-max_suffix:], np.int32),
            min_suffix,
            max_suffix,
            limit,
            depth,
            enough,
            self._budget_ns,
        )
        if spent_ns > self._budget_ns:
            self._reach = max(self._reach // 2, 1)
        elif 2 * spent_ns < self._budget_ns and self._reach < len(table):
            self._reach += self._reach // 2 + 1
        return Matches(continuations, lengths, total)

    def _search_in(self, parts: Sequence[Part]) -> None:
        table = np.array([part.addresses for part in parts], np.int64).reshape(-1, 7)
        maps = [part.segment.map for part in parts]
        self._searched = table, maps, sum(part.segment.size for part in parts)

    def _leave_out_truncated(self) -> NDArray[np.int64]:
        whole = [part for part in self.parts if part.segment.is_whole()]
        lost = (f"{part.segment.path} was cut short" for part in self.parts if part not in whole)
        self.damage = list(dict.fromkeys([*self.damage, *lost]))
        self._search_in(whole)
        return self._searched[0]


@cache
def _kernel() -> Callable[..., tuple[NDArray[np.int32], NDArray[np.int32], int, int]]:
    # Importing numba takes longer than updating an index, and writers never search.
    from rest_datastore.search import search

    return search
