"""A draft tree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int32]
Floats = NDArray[np.float32]

MAX_DRAFT_NODES = 64


@dataclass(frozen=True)
class Tree:
    """The rows of one model pass. Row 0 is the root, and a parent comes before its children."""

    tokens: Ids
    parents: Ids  # -1 for the root

    @staticmethod
    def of(tokens: Sequence[int], parents: Sequence[int]) -> "Tree":
        return Tree(np.array(tokens, np.int32), np.array(parents, np.int32))

    @staticmethod
    def chain(tokens: Sequence[int]) -> "Tree":
        return Tree.of(tokens, range(-1, len(tokens) - 1))

    def __len__(self) -> int:
        return len(self.tokens)

    def depths(self) -> Ids:
        depths = [0] * len(self)
        for row, parent in enumerate(self.parents.tolist()[1:], 1):
            depths[row] = depths[parent] + 1
        return np.array(depths, np.int32)

    def visibility(self) -> NDArray[np.bool_]:
        """[i, j] is whether row i attends to row j: itself and its ancestors."""
        visible = np.eye(len(self), dtype=np.bool_)
        for row, parent in enumerate(self.parents.tolist()[1:], 1):
            visible[row] |= visible[parent]
        return visible

    def below(self, chain: Sequence[int]) -> "Tree":
        """This tree hung from the end of a chain of tokens."""
        head = Tree.chain(chain)
        return Tree(
            np.concatenate([head.tokens, self.tokens]),
            np.concatenate([head.parents, self.parents + len(chain)]),
        )
