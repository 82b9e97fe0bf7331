"""What two strings or lists have in common at their ends."""

from collections.abc import Sequence
from typing import Any


def shared_start(one: Sequence[Any], other: Sequence[Any]) -> int:
    low, high = 0, min(len(one), len(other))
    while low < high:  # slices compare in C, which beats a loop over the items
        middle = (low + high + 1) // 2
        is_same = one[low:middle] == other[low:middle]
        low, high = (middle, high) if is_same else (low, middle - 1)
    return low


def shared_ends(one: Sequence[Any], other: Sequence[Any]) -> tuple[int, int]:
    """How many items at the start, and after those at the end."""
    head = shared_start(one, other)
    return head, shared_start(one[head:][::-1], other[head:][::-1])
