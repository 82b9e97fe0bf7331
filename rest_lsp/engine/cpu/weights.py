"""Loads a checkpoint into packed matrices, a tensor at a time."""

import math
from collections import Counter
from typing import Any

import numpy as np

from rest_lsp.engine.checkpoint import Checkpoint
from rest_lsp.engine.cpu.machine import BFLOAT16_DOT
from rest_lsp.engine.cpu.packing import PackedMatrix, aligned_zeros, padded
from rest_lsp.engine.cpu.records import LAYER
from rest_lsp.engine.cpu.screening import ScreenedHead, is_worthwhile
from rest_lsp.engine.quantized import FLOAT_TYPES, Array, Weight
from rest_lsp.engine.shape import Parts, Shape
from rest_lsp.progress import Progress

# Allocations this large get huge pages, which saves a page walk every 4 KB of the weight stream.
_BLOCK_BYTES = 64 << 20
_ROUNDED = {"int8": "Q8_0", "int4": "Q4_0"}


class PackedWeights:
    """Holds raw addresses, which are valid as long as this object lives."""

    def __init__(
        self, checkpoint: Checkpoint, shape: Shape, quantize: str, progress: Progress
    ) -> None:
        self._checkpoint = checkpoint
        self._blocks: list[Array] = []
        self._free = np.empty(0, np.uint8)
        self._layer_bytes = Counter[str]()
        self._rounded = _ROUNDED.get(quantize)

        # These go first, so that their unpacked copies do not come on top of the whole model.
        outer = shape.outer_weights()
        progress("Loading the model", 0, shape.layers + 1)
        head = self._head(shape, self._read(outer.get("head", outer["embedding"]))[0])
        self.embedding = head if shape.tied_head else self._table(*self._read(outer["embedding"]))
        self.screened = head if isinstance(head, ScreenedHead) else None
        self.screen = self.screened.record() if self.screened else 0
        packed = head.estimator if isinstance(head, ScreenedHead) else head
        self.head = self._matrix(packed.table(), packed.depth)
        final_norm = self._read(outer["final_norm"])[0].float32() * np.float32(shape.logit_scale)
        self.final_norm = self._vector([Weight("F32", final_norm)])

        self.layers = np.zeros(shape.layers, LAYER)
        for index, layer in enumerate(self.layers):
            progress("Loading the model", index + 1, shape.layers + 1)
            for name, parts in shape.layer_weights(index).items():
                layer[name] = self._layer_weight(name, self._read(parts))
        self.kind_name = self._layer_bytes.most_common(1)[0][0]
        progress("Loading the model", shape.layers + 1, shape.layers + 1)

    def _read(self, parts: Parts) -> list[Weight]:
        return [self._checkpoint.read(name, size) for name, size in parts.items()]

    def _rounds(self, weight: Weight) -> bool:
        return self._rounded is not None and weight.dtype in FLOAT_TYPES

    def _table(self, weight: Weight) -> PackedMatrix:
        """An embedding or a head, which loses too much with fewer than 8 bits."""
        return PackedMatrix(weight, "Q8_0" if self._rounds(weight) else None, self._allocate)

    def _head(self, shape: Shape, weight: Weight) -> PackedMatrix | ScreenedHead:
        if not is_worthwhile(shape, "Q8_0" if self._rounds(weight) else weight.dtype):
            return self._table(weight)
        return ScreenedHead(weight.as_q8() if self._rounds(weight) else weight, self._allocate)

    def _layer_weight(self, name: str, parts: list[Weight]) -> Any:
        """Each part starts a panel, since a file may give each its own type."""
        if parts[0].data.ndim == 1:
            return self._vector(parts)
        if name == "gate_up" and len(parts) == 1:
            parts = [parts[0][: len(parts[0]) // 2], parts[0][len(parts[0]) // 2 :]]
        packed = [self._packed(part) for part in parts]
        for part in packed:
            self._layer_bytes[part.encoding.name] += part.panels.nbytes
        # Gates and ups alternate, so that one task has both factors of its activations.
        join = np.hstack if name == "gate_up" else np.vstack
        return self._matrix(join([part.table() for part in packed]).reshape(-1, 3), packed[0].depth)

    def _packed(self, weight: Weight) -> PackedMatrix:
        if self._rounds(weight):
            return PackedMatrix(weight, self._rounded, self._allocate)
        return PackedMatrix(weight.as_published() if BFLOAT16_DOT else weight, None, self._allocate)

    def _matrix(self, table: Array, depth: int) -> tuple[int, ...]:
        # The last panel too has one to prefetch.
        self._blocks.append(np.vstack([table, table[-1:]]))
        return self._blocks[-1].ctypes.data, len(table), depth, np.bitwise_or.reduce(table[:, 2])

    def _vector(self, parts: list[Weight]) -> int:
        vectors = [
            np.pad(part.float32(), (0, padded(part.columns) - part.columns)) for part in parts
        ]
        self._blocks.append(np.concatenate(vectors))
        return self._blocks[-1].ctypes.data

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size > len(self._free):
            self._free = aligned_zeros((max(size, _BLOCK_BYTES),), np.uint8)
            self._blocks.append(self._free)
        memory, self._free = self._free[:size], self._free[size:]
        return memory.view(dtype).reshape(shape)
