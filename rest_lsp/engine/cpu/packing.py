"""Lays weight matrices out in the order that the tiles read them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from rest_lsp.engine.cpu.encodings import ENCODINGS, PANEL
from rest_lsp.engine.cpu.tiles import multiplier
from rest_lsp.engine.quantized import (
    FLOAT_TYPES,
    GROUP,
    SLICE_VALUES,
    Array,
    Weight,
    round_groups,
    split_blocks,
)
from rest_lsp.engine.tree import Floats, Ids

Allocate = Callable[[tuple[int, ...], Any], Array]

_QUADS = range(GROUP // 4)


def padded(size: int) -> int:
    """Whole panels, and whole groups."""
    return -(-size // GROUP) * GROUP


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> Array:
    """Starts on a cache line, as vector loads that straddle two take twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class PackedMatrix:
    """[outputs, inputs] as [panels, steps]. `rounded` is a type to quantize it to."""

    def __init__(
        self, weight: Weight, rounded: str | None = None, allocate: Allocate = aligned_zeros
    ) -> None:
        self.dtype = rounded or weight.dtype
        self.encoding = ENCODINGS[self.dtype]
        self.depth = padded(weight.columns)
        shape = (padded(len(weight)) // PANEL, self.depth // self.encoding.inputs)
        self.panels = allocate(shape, self.encoding.step)
        rows = padded(SLICE_VALUES // self.depth + 1)
        for first in range(0, len(weight), rows):
            self._pack(weight[first : first + rows], self.panels[first // PANEL :][: rows // PANEL])

    def table(self) -> Array:
        """For each panel: its address, its `multiply`, and the form of rows that that takes."""
        table = np.empty((len(self.panels), 3), np.int64)
        table[:, 0] = self.panels.ctypes.data + self.panels.strides[0] * np.arange(len(table))
        table[:, 1:] = multiplier(self.encoding), self.encoding.takes
        return table

    def rows(self, indices: Ids) -> Floats:
        """[len(indices), depth]. An embedding that is also the head is held only once this way."""
        encoding, (panel, lane) = self.encoding, np.divmod(indices, PANEL)
        words = np.ascontiguousarray(self.panels["words"][panel, ..., lane])
        if not encoding.scales:
            return Weight(self.dtype, words.view(FLOAT_TYPES[self.dtype])).float32()
        quads = np.zeros((*words.shape[:2], len(_QUADS)), np.uint32)
        for word, shift, width, place in self._fields:
            quads |= (words[..., word] >> shift & 0x01010101 * ((1 << width) - 1)) << place
        codes = quads.view(np.uint8).reshape(*words.shape[:2], encoding.scales, -1)
        factors = self.panels["factors"][panel, ..., lane].astype(np.float32)[..., None]
        values = (codes - np.float32(encoding.zero)) * factors[:, :, : encoding.scales]
        if encoding.has_offset:
            values += factors[:, :, 1:]
        return values.reshape(len(indices), -1)

    @cached_property
    def _fields(self) -> Array:
        """[fields of a code, 4, quads]."""
        return np.array([self.encoding.fields(q) for q in _QUADS], np.uint32).transpose(1, 2, 0)

    def _pack(self, weight: Weight, into: Array) -> None:
        missing = (0, len(into) * PANEL - len(weight)), (0, self.depth - weight.columns)
        if missing != ((0, 0), (0, 0)):
            weight = Weight(weight.dtype, np.pad(weight.data, missing))

        def by_lane(values: Array) -> Array:
            return np.moveaxis(values.reshape(len(into), PANEL, *values.shape[1:]), 1, -1)

        if not self.encoding.scales:
            into["words"] = by_lane(weight.data.view(into["words"].dtype))
            return
        if weight.dtype != self.dtype:
            codes, factors = round_groups(weight.float32(), self.encoding.bits)
        else:
            codes, factors = split_blocks(weight)
        quads = np.ascontiguousarray(np.moveaxis(by_lane(codes.view(np.uint32)), 2, 0))
        words = np.zeros((self.encoding.bits, *quads.shape[1:]), np.uint32)
        for quad in _QUADS:
            for word, shift, width, place in self.encoding.fields(quad):
                words[word] |= (quads[quad] >> place & 0x01010101 * (2**width - 1)) << shift
        into["words"], into["factors"] = np.moveaxis(words, 0, 2), by_lane(factors)
