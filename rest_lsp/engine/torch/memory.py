"""Fits the weights and the KV caches into a device's free memory."""

from dataclasses import dataclass

from rest_lsp.engine.shape import Shape
from rest_lsp.errors import UserError

GIB = 2**30
# Activations of a prompt chunk, logits, graphs and cuBLAS's scratch space.
WORKSPACE_BYTES = 640 * 2**20
FOUR_BIT_BYTES = 0.5 + 4 / 64  # a float32 scale for every 64 weights
# Loading and multiplying 4-bit weights takes whole matrices in 16 bits, and torch's allocator keeps
# their blocks, for graphs and for plain passes apart. An H200 held just over four of the largest.
_UNPACKED_MATRICES = 5

_LEAST_LENGTH = 2048  # the default prompt and answer
_AMPLE_LENGTH = 4096
_MOST_LENGTH = 16384
_MOST_SLOTS = 4


@dataclass(frozen=True)
class MemoryPlan:
    slots: int
    max_length: int
    four_bit: bool = False
    grows: bool = False  # Caches take memory as they fill. Recorded graphs cannot allow that.


class TooLargeError(UserError):
    """The model does not fit this device."""


def layer_weights(shape: Shape) -> int:
    attention = 2 * (shape.heads + shape.kv_heads) * shape.head_dim
    return shape.layers * shape.hidden * (attention + 3 * shape.intermediate)


def weight_bytes(shape: Shape, item_bytes: int, four_bit: bool) -> int:
    """With the room to unpack them. The embedding and the output head are never quantized."""
    layers = layer_weights(shape) * (FOUR_BIT_BYTES if four_bit else item_bytes)
    if four_bit:
        layers += _UNPACKED_MATRICES * 2 * shape.intermediate * shape.hidden * item_bytes
    ends = shape.vocab * shape.hidden * (1 if shape.tied_head else 2)
    return int(layers) + ends * item_bytes


def token_bytes(shape: Shape, item_bytes: int) -> int:
    return 2 * shape.layers * shape.kv_heads * shape.head_dim * item_bytes


def plan_memory(shape: Shape, item_bytes: int, free: int, quantize: str) -> MemoryPlan:
    """Under `auto`, quantizes only when full weights leave no room for a useful context."""
    per_token = token_bytes(shape, item_bytes)
    for four_bit in {"none": [False], "int4": [True], "auto": [False, True]}[quantize]:
        weights = weight_bytes(shape, item_bytes, four_bit)
        if caches := plan_caches(free - weights, per_token, shape.max_positions):
            return MemoryPlan(caches.slots, caches.max_length, four_bit)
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
