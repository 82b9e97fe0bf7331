"""Loads a checkpoint into packed matrices, a tensor at a time."""

from pathlib import Path

import numpy as np

from rest_lsp.engine.checkpoint import Checkpoint, as_float32
from rest_lsp.engine.cpu import packing
from rest_lsp.engine.cpu.packing import Array
from rest_lsp.engine.cpu.records import LAYER
from rest_lsp.engine.cpu.tiles import INT8, PANEL
from rest_lsp.engine.shape import Parts, Shape
from rest_lsp.progress import Progress

# Allocations this large get huge pages, which saves a page walk every 4 KB of the weight stream.
_BLOCK_BYTES = 64 << 20


class PackedWeights:
    """Holds raw addresses, which are valid as long as this object lives."""

    def __init__(self, folder: Path, shape: Shape, *, int8: bool, progress: Progress) -> None:
        self._checkpoint = Checkpoint(folder)
        self._int8 = int8
        self._blocks: list[Array] = []
        self._free = np.empty(0, np.uint8)

        outer = shape.outer_weights()
        (self.embeddings,) = self._read(outer["embedding"])
        self.layers = np.zeros(shape.layers, LAYER)
        for index, layer in enumerate(self.layers):
            progress("Loading the model", index, shape.layers + 1)
            for name, parts in shape.layer_weights(index).items():
                join = packing.interleave if name == "gate_up" else np.concatenate
                weight = join(self._read(parts))
                layer[name] = self._matrix(weight) if weight.ndim == 2 else self._vector(weight)
        self.final_norm = self._vector(*self._read(outer["final_norm"]))
        self.head = self._matrix(*self._read(outer.get("head", outer["embedding"])))
        self.kind_name = packing.KIND_NAMES[int(self.layers[0]["qkv"]["kind"])]
        progress("Loading the model", shape.layers + 1, shape.layers + 1)

    def _read(self, parts: Parts) -> list[Array]:
        return [self._checkpoint.read(name, size) for name, size in parts.items()]

    def _matrix(self, weight: Array) -> tuple[int, ...]:
        kind = INT8 if self._int8 else packing.exact_kind(weight)
        outputs, inputs = weight.shape
        memory = self._allocate(packing.packed_bytes(kind, outputs, inputs))
        packing.pack(weight, kind, memory)
        panels, panel_bytes = packing.padded(outputs) // PANEL, packing.panel_bytes(kind, inputs)
        return memory.ctypes.data, kind, panels, panel_bytes, packing.padded(inputs)

    def _vector(self, values: Array) -> int:
        self._blocks.append(as_float32(values))
        return self._blocks[-1].ctypes.data

    def _allocate(self, size: int) -> Array:
        if size > len(self._free):
            self._free = packing.aligned_zeros((max(size, _BLOCK_BYTES),), np.uint8)
            self._blocks.append(self._free)
        memory, self._free = self._free[:size], self._free[size:]
        return memory
