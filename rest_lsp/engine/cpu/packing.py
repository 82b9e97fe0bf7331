"""Lays weight matrices out in the order that the tiles read them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rest_lsp.engine.checkpoint import as_float32
from rest_lsp.engine.cpu.machine import HALF_FLOATS
from rest_lsp.engine.cpu.tiles import BFLOAT16, FLOAT16, FLOAT32, GROUP, GROUP_BYTES, INT8, PANEL

Array = NDArray[Any]

KIND_NAMES = {FLOAT32: "float32", FLOAT16: "float16", BFLOAT16: "bfloat16", INT8: "int8"}
_KIND_OF_TYPE = {"uint16": BFLOAT16, "float16": FLOAT16 if HALF_FLOATS else FLOAT32}
_SLICE_ROWS = 4096  # bounds the float32 copy made while packing


def padded(size: int) -> int:
    """Whole panels, and whole int8 groups."""
    return -(-size // GROUP) * GROUP


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> Array:
    """Starts on a cache line, as vector loads that straddle two take twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def exact_kind(weight: Array) -> int:
    """The smallest kind that holds a checkpoint's tensor without rounding."""
    return _KIND_OF_TYPE.get(weight.dtype.name, FLOAT32)


def panel_bytes(kind: int, inputs: int) -> int:
    if kind == INT8:
        return padded(inputs) // GROUP * GROUP_BYTES
    return padded(inputs) * PANEL * (4 if kind == FLOAT32 else 2)


def packed_bytes(kind: int, outputs: int, inputs: int) -> int:
    return padded(outputs) // PANEL * panel_bytes(kind, inputs)


def pad_rows(weight: Array) -> Array:
    missing = padded(len(weight)) - len(weight)
    return np.pad(weight, ((0, missing), (0, 0))) if missing else weight


def interleave(gate_and_up: list[Array]) -> Array:
    """Alternates panels, so that one task has both factors of its activations."""
    panels = [pad_rows(weight).reshape(-1, PANEL, weight.shape[1]) for weight in gate_and_up]
    return np.stack(panels, axis=1).reshape(-1, gate_and_up[0].shape[1])


def pack(weight: Array, kind: int, into: Array) -> None:
    """Writes [outputs, inputs] into `packed_bytes` bytes."""
    inputs = weight.shape[1]
    panels = into.reshape(-1, panel_bytes(kind, inputs))
    for first in range(0, len(weight), _SLICE_ROWS):
        rows = pad_rows(weight[first : first + _SLICE_ROWS])
        if inputs != padded(inputs):
            rows = np.pad(rows, ((0, 0), (0, padded(inputs) - inputs)))
        target = panels[first // PANEL :][: len(rows) // PANEL]
        if kind == INT8:
            _pack_int8(as_float32(rows), target)
            continue
        lanes = as_float32(rows) if kind == FLOAT32 else rows
        lanes = lanes.view(np.uint32) if kind == BFLOAT16 else lanes
        by_input = lanes.reshape(len(target), PANEL, -1).transpose(0, 2, 1)
        target.view(lanes.dtype).reshape(by_input.shape)[...] = by_input


def _pack_int8(rows: Array, target: Array) -> None:
    groups = rows.reshape(len(target), PANEL, -1, GROUP).transpose(0, 2, 1, 3)
    scales = np.ascontiguousarray(np.abs(groups).max(axis=-1) / 127)
    codes = (np.rint(groups / np.maximum(scales, 1e-30)[..., None]) + 128).astype(np.uint8, "C")
    quads = np.ascontiguousarray(codes.view(np.uint32).transpose(0, 1, 3, 2))
    blocks = target.reshape(len(target), -1, GROUP_BYTES)
    blocks[..., : PANEL * GROUP] = quads.view(np.uint8).reshape(*blocks.shape[:2], -1)
    blocks[..., PANEL * GROUP :] = scales.view(np.uint8)
