"""Weights in GGUF's types, and their blocks as whole-number codes with a scale for each group."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rest_lsp.models.gguf_file import BLOCKS

Array = NDArray[Any]

GROUP = 32
"""Quantized weights and inputs are scaled in groups of this many."""
SLICE_VALUES = 1 << 18
"""Converted at a time, so that the copies stay in the processor's cache."""
FLOAT_TYPES = {"F32": np.float32, "F16": np.float16, "BF16": np.uint16}  # numpy has no bfloat16
_INEXACT = 0xFFFF  # not a number in bfloat16


@dataclass(frozen=True)
class Weight:
    """A vector or a matrix. A quantized one's rows are the bytes of their blocks."""

    dtype: str
    data: Array

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Any) -> "Weight":
        return Weight(self.dtype, self.data[rows])

    @property
    def columns(self) -> int:
        if self.dtype in FLOAT_TYPES:
            return self.data.shape[-1]
        values, size = BLOCKS[self.dtype]
        return self.data.shape[-1] // size * values

    def float32(self) -> NDArray[np.float32]:
        if self.dtype == "BF16":
            return (self.data.astype(np.uint32) << 16).view(np.float32)
        if self.dtype in FLOAT_TYPES:
            return self.data.astype(np.float32, copy=False)
        if self.dtype == "Q8_0":  # An embedding's rows, at every pass: this is quicker.
            blocks = self.data.reshape(len(self), -1, 2 + GROUP)
            scales = blocks[..., :2].view(np.float16).astype(np.float32)
            return (blocks[..., 2:].view(np.int8) * scales).reshape(len(self), -1)
        import gguf

        return gguf.dequantize(self.data, gguf.GGMLQuantizationType[self.dtype])

    def as_published(self) -> "Weight":
        """In bfloat16 if that changes no value, as in an F16 file made from such a model."""
        if self.dtype != "F16":
            return self
        every = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
        rest, halves = every.view(np.uint16).reshape(-1, 2).T
        converted = np.where(rest, _INEXACT, halves)[self.data.view(np.uint16)]
        return self if converted.max() == _INEXACT else Weight("BF16", converted)

    def as_q8(self) -> "Weight":
        blocks = np.empty((len(self), self.columns // GROUP, 2 + GROUP), np.uint8)
        step = SLICE_VALUES // self.columns + 1
        for rows in (slice(first, first + step) for first in range(0, len(self), step)):
            codes, scales = round_groups(self[rows].float32(), 8)
            blocks[rows, :, :2], blocks[rows, :, 2:] = scales.view(np.uint8), codes ^ 0x80
        return Weight("Q8_0", blocks.reshape(len(self), -1))


def round_groups(values: Array, bits: int) -> tuple[Array, Array]:
    """Floats as `split_blocks` would give their Q8_0 or Q4_0."""
    groups, zero = values.reshape(len(values), -1, GROUP), 1 << bits - 1
    peaks = np.take_along_axis(groups, np.abs(groups).argmax(-1, keepdims=True), -1)
    # There is one more code below zero than above, which is worth having with 4 bits.
    scales = (np.abs(peaks) / 127 if bits == 8 else peaks / -zero).astype(np.float16)
    codes = groups / np.where(scales == 0, 1, scales).astype(np.float32) + (zero + 0.5)
    return codes.clip(0, 2 * zero - 1, out=codes).astype(np.uint8), scales


def split_blocks(weight: Weight) -> tuple[Array, Array]:
    """Unsigned codes, [rows, groups, GROUP], and float16 factors, [rows, groups, 1 or 2].

    The factors are a group's scale; then its offset, or for Q6_K the scale of its second half.
    A K-quant's are the products of its two levels, rounded by 0.05% at most.
    """
    blocks = weight.data.reshape(-1, BLOCKS[weight.dtype][1])
    codes, factors = _SPLITTERS[weight.dtype](blocks)
    codes = codes.reshape(len(weight), -1, GROUP)
    return codes, factors.astype(np.float16).reshape(*codes.shape[:2], -1)


def _fields(packed: Array, run: int, bits: int) -> Array:
    """A run of bytes holds one run of codes in its lowest bits, the next above, and so on."""
    words = np.ascontiguousarray(packed).view(np.uint64).reshape(len(packed), -1, run // 8)
    mask = np.uint64(0x0101010101010101 * (2**bits - 1))
    fields = np.stack([words >> np.uint64(shift) & mask for shift in range(0, 8, bits)], axis=2)
    return fields.view(np.uint8).reshape(len(packed), -1)


def _q8(blocks: Array) -> tuple[Array, Array]:
    return blocks[:, 2:] ^ 0x80, blocks[:, :2].view(np.float16)


def _q4(blocks: Array) -> tuple[Array, Array]:
    return _fields(blocks[:, -16:], 16, 4), blocks[:, :-16].view(np.float16)


def _q5(blocks: Array) -> tuple[Array, Array]:
    high = np.unpackbits(blocks[:, -20:-16].ravel(), bitorder="little").reshape(-1, GROUP)
    return _fields(blocks[:, -16:], 16, 4) | high * 16, blocks[:, :-20].view(np.float16)


def _q4_k(blocks: Array) -> tuple[Array, Array]:
    from gguf.quants import Q4_K

    steps = np.stack(Q4_K.get_scale_min(blocks[:, 4:16]), axis=-1)
    units = blocks[:, None, :4].view(np.float16) * np.array([1, -1], np.float32)
    return _fields(blocks[:, -128:], 32, 4), steps * units


def _q5_k(blocks: Array) -> tuple[Array, Array]:
    low, factors = _q4_k(blocks)
    return low | _fields(blocks[:, 16:48], 32, 1) * 16, factors


def _q6_k(blocks: Array) -> tuple[Array, Array]:
    codes = _fields(blocks[:, :128], 64, 4) | _fields(blocks[:, 128:192], 32, 2) * 16
    unit = blocks[:, 208:].view(np.float16).astype(np.float32)
    return codes, blocks[:, 192:208].view(np.int8) * unit


_SPLITTERS = {"Q8_0": _q8, "Q4_0": _q4, "Q4_1": _q4, "Q5_0": _q5, "Q5_1": _q5}
_SPLITTERS |= {"Q4_K": _q4_k, "Q5_K": _q5_k, "Q6_K": _q6_k}
