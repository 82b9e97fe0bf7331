"""What the decode loop needs from a way of running the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rest_lsp.engine.sampling import Sampling
from rest_lsp.engine.tree import MAX_DRAFT_NODES, Floats, Ids, Tree

MAX_ROWS = MAX_DRAFT_NODES + 1
TOP_K = 8
FEW_TOKENS = 512


@dataclass(frozen=True)
class Verdict:
    """The model's answer for each row of a tree. It is valid until the backend's next pass."""

    top_ids: Ids  # [rows, TOP_K], likeliest first, and the lower id first in a tie
    top_probabilities: Floats  # [rows, TOP_K], at temperature 1
    logits: Callable[[int], Floats]  # one row's, on the host; `logits_of` can be far quicker
    sampled: tuple[Ids, Floats] | None = None
    """Each row's `sampling.choose`, from a backend that can do that on its device."""
    some_logits: Callable[[int, Ids], Floats] | None = None

    def logits_of(self, row: int, ids: Ids) -> Floats:
        """Of more than FEW_TOKENS, all but the TOP_K likeliest may be estimates."""
        return self.some_logits(row, ids) if self.some_logits else self.logits(row).take(ids)

    def after(self, rows: int) -> "Verdict":
        """The verdict without its first rows."""
        return Verdict(
            self.top_ids[rows:],
            self.top_probabilities[rows:],
            lambda row: self.logits(row + rows),
            self.sampled and (self.sampled[0][rows:], self.sampled[1][rows:]),
            lambda row, ids: self.logits_of(row + rows, ids),
        )


class Backend(Protocol):
    """Holds the weights and a few KV caches, called slots. The engine knows what each holds.

    Entries of a slot from `start` on are stale, and a pass overwrites them. The engine keeps
    `start + rows <= max_length`. Running out of memory raises MemoryError.
    """

    description: str
    notice: str | None  # a fallback that the user should know of
    max_length: int
    slots: int
    prefill_chunk: int  # the most tokens that `read` is given
    timed_rows: Sequence[int]
    """Row counts from 1 to MAX_ROWS whose passes the engine times; it interpolates the rest."""

    def read(self, slot: int, start: int, tokens: Sequence[int]) -> None:
        """Caches `tokens` at positions from `start`, computing no logits."""

    def verify(
        self, slot: int, start: int, tree: Tree, sampling: Sampling, draws: Floats
    ) -> Verdict:
        """Runs up to MAX_ROWS rows. Row i has position `start + depth`, is cached at `start + i`,
        and samples with the uniform number `draws[i]`."""

    def keep(self, slot: int, start: int, rows: Sequence[int]) -> None:
        """Moves the cache entry at `start + rows[i]` to `start + i`. `rows` ascends."""

    def copy(self, source: int, target: int, length: int) -> None:
        """Copies the first `length` entries of one slot to another."""

    def last_layer_cache(self, slot: int, start: int, end: int) -> tuple[Any, Any]:
        """The last layer's rotated keys and its values, each [kv_heads, end - start, head_dim]."""

    def close(self) -> None:
        """Frees memory and threads."""
