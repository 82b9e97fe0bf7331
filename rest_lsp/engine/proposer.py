"""What the decode loop needs from whatever drafts its trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rest_lsp.engine.backend import Verdict
from rest_lsp.engine.tree import Floats, Tree


@dataclass(frozen=True)
class TreeBudget:
    """What a proposer may spend. Nodes and depth do not count the root."""

    nodes: int
    depth: int
    pass_ms: Floats | None = None
    """The time of a pass with 0, 1, ... `nodes` nodes. None asks for a full tree at any cost."""


class Proposer(Protocol):
    def propose(self, tokens: Sequence[int], budget: TreeBudget) -> Tree:
        """A tree rooted at `tokens[-1]`, where `tokens` is the prompt and the output so far."""

    def observe(self, tree: Tree, verdict: Verdict, path: list[int], emitted: list[int]) -> None:
        """Learns from a pass: at row `path[i]` of `tree`, the model chose `emitted[i]`."""
