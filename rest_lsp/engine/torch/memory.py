"""Fits the weights and the KV caches into a device's free memory."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch.packed import Form
from rest_lsp.errors import UserError

GIB = 2**30
# Activations of a prompt chunk, logits, graphs and cuBLAS's scratch space.
WORKSPACE_BYTES = 640 * 2**20
# Packing takes a matrix at a time in 16 bits, and torch's allocator may keep such blocks.
_PACKING_BYTES = 256 * 2**20

_LEAST_LENGTH = 2048  # the default prompt and answer
_AMPLE_LENGTH = 4096
_MOST_LENGTH = 16384
_MOST_SLOTS = 4


@dataclass(frozen=True)
class MemoryPlan:
    slots: int
    max_length: int
    four_bit: bool = False  # Matrices that come as floats are rounded.
    kept: frozenset[Form] = frozenset()  # A file's other forms come as floats.
    grows: bool = False  # Caches take memory as they fill. Recorded graphs cannot allow that.


class Precision(NamedTuple):
    """One way to hold the layers."""

    bytes_each: float  # of a weight, on average
    four_bit: bool = False
    kept: frozenset[Form] = frozenset()


class TooLargeError(UserError):
    """The model does not fit this device."""


def layer_weights(shape: Shape) -> int:
    attention = 2 * (shape.heads + shape.kv_heads) * shape.head_dim
    return shape.layers * shape.hidden * (attention + 3 * shape.intermediate)


def weight_bytes(shape: Shape, item_bytes: int, bytes_each: float) -> int:
    """The embedding and the output head are never quantized."""
    layers = layer_weights(shape) * bytes_each + _PACKING_BYTES * (bytes_each < item_bytes)
    ends = shape.vocab * shape.hidden * (1 if shape.tied_head else 2)
    return int(layers) + ends * item_bytes


def token_bytes(shape: Shape, item_bytes: int) -> int:
    return 2 * shape.layers * shape.kv_heads * shape.head_dim * item_bytes


def plan_memory(
    shape: Shape, item_bytes: int, free: int, precisions: Iterable[Precision]
) -> MemoryPlan:
    """With the first precision that leaves room for a useful context."""
    per_token = token_bytes(shape, item_bytes)
    for bytes_each, four_bit, kept in precisions:
        weights = weight_bytes(shape, item_bytes, bytes_each)
        if caches := plan_caches(free - weights, per_token, shape.max_positions):
            return replace(caches, four_bit=four_bit, kept=kept)
    needed = weights + WORKSPACE_BYTES + per_token * min(_LEAST_LENGTH, shape.max_positions)
    raise TooLargeError(
        f"The model needs {needed / GIB:.1f} GiB, and the device has {free / GIB:.1f} GiB free. "
        "Close other programs, or choose a smaller model"
        + ("." if four_bit else ", or on CUDA set quantize to int4.")
    )


def plan_caches(free: int, per_token: int, max_positions: int) -> MemoryPlan | None:
    """First one ample slot, then more slots, and only then longer ones."""
    tokens = (free - WORKSPACE_BYTES) // per_token
    if tokens < min(_LEAST_LENGTH, max_positions):
        return None
    slots = max(1, min(tokens // min(_AMPLE_LENGTH, max_positions), _MOST_SLOTS))
    share = tokens // slots
    # Prompts that long are rare, so they may claim only a quarter of what other programs could use.
    length = min(share, max(_AMPLE_LENGTH, share // 4), _MOST_LENGTH, max_positions)
    return MemoryPlan(slots, length)
