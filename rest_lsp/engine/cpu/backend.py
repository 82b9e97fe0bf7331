"""The Backend for Llama-shaped models on a CPU: the memory and threads of the compiled pass."""

import mmap
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from rest_lsp.engine.backend import FEW_TOKENS, MAX_ROWS, TOP_K, Verdict
from rest_lsp.engine.checkpoint import Checkpoint
from rest_lsp.engine.cpu.encodings import ENCODINGS, PANEL
from rest_lsp.engine.cpu.forward import COUNTER_BYTES, HEAD_PHASES, LAYER_PHASES, compact, forward
from rest_lsp.engine.cpu.machine import AVX512, HALF_FLOATS
from rest_lsp.engine.cpu.packing import aligned_zeros, padded
from rest_lsp.engine.cpu.records import BATCH, STATE
from rest_lsp.engine.cpu.tiles import TILE_ROWS, multiplier
from rest_lsp.engine.cpu.weights import PackedWeights
from rest_lsp.engine.quantized import FLOAT_TYPES, Array
from rest_lsp.engine.sampling import Sampling
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.tree import Floats, Tree
from rest_lsp.models.hardware import cores
from rest_lsp.progress import Progress
from rest_lsp.settings import Settings

_CACHE_BYTES = 2 << 30
_LEAST_SLOTS, _MOST_SLOTS = 4, 16  # that the memory is shared among
_MOST_THREADS = 8  # memory, not arithmetic, limits a pass beyond this


class CpuBackend:
    notice: str | None = None
    prefill_chunk = 96
    # The time of a pass jumps where its rows need one more tile.
    timed_rows: Sequence[int] = (
        *((1, 2, 4, 6, 8, 12, 13, 18) if AVX512 else (1, 2, 4, 5, 6, 8, 10, 15)),
        *(24, MAX_ROWS),
    )

    def __init__(self, path: Path, shape: Shape, settings: Settings, progress: Progress) -> None:
        self._shape = shape
        self._weights = PackedWeights(Checkpoint(path), shape, settings.quantize, progress)
        self._threads = min(settings.threads, cores()) or min(cores(), _MOST_THREADS)
        self.description = f"cpu, {self._weights.kind_name}, {self._threads} threads"

        self._value_panels = -(-shape.head_dim // PANEL)
        # Every pass reads the whole cache, which can weigh half as much as 4-bit weights do.
        self._cache_type = "F16" if HALF_FLOATS and self._weights.kind_name != "float32" else "F32"
        self._allocate_caches()
        self._allocate_buffers()
        progress("Preparing kernels for this CPU", 0, 0)
        self._queues: list[SimpleQueue[Any]] = []
        self.read(0, 0, [0])  # compiles before any worker could ask for the same
        self._queues = [SimpleQueue() for _ in range(1, self._threads)]
        self._workers = [
            threading.Thread(target=_work, args=(queue, number), name="rest-lsp-pass", daemon=True)
            for number, queue in enumerate(self._queues, 1)
        ]
        for worker in self._workers:
            worker.start()
        self.keep(0, 0, [0])
        if head := self._weights.screened:
            for count in (1, FEW_TOKENS + 1):
                head.logits_of(self._state, self._buffers["logits"], 0, np.zeros(count, np.int32))

    def read(self, slot: int, start: int, tokens: Sequence[int]) -> None:
        self._run(slot, start, Tree.chain(tokens), with_logits=False)

    def verify(
        self, slot: int, start: int, tree: Tree, sampling: Sampling, draws: Floats
    ) -> Verdict:
        self._run(slot, start, tree, with_logits=True)
        logits, buffers = self._buffers["logits"][:, : self._shape.vocab], self._buffers
        top = buffers["top_ids"][: len(tree)], buffers["top_probabilities"][: len(tree)]
        if (head := self._weights.screened) is None:
            return Verdict(*top, logits.__getitem__)
        some_logits = partial(head.logits_of, self._state, logits)
        return Verdict(*top, partial(head.logits, self._state), some_logits=some_logits)

    def keep(self, slot: int, start: int, rows: Sequence[int]) -> None:
        compact(self._state, self._caches[slot].ctypes.data, start, np.array(rows, np.int64))

    def copy(self, source: int, target: int, length: int) -> None:
        panels = -(-length // PANEL)
        (old_keys, old_values), (keys, values) = self._views(source), self._views(target)
        keys[:, :, :panels] = old_keys[:, :, :panels]
        values[:, :, :, :length] = old_values[:, :, :, :length]

    def last_layer_cache(self, slot: int, start: int, end: int) -> tuple[Floats, Floats]:
        keys, values = self._views(slot)
        entries, heads = np.arange(start, end), self._shape.kv_heads
        by_entry = values[-1, :, :, start:end].transpose(0, 2, 1, 3)
        by_entry = by_entry.reshape(heads, end - start, self._value_panels * PANEL)
        keys = keys[-1][:, entries // PANEL, :, entries % PANEL].transpose(1, 0, 2)
        return keys.astype(np.float32), by_entry[..., : self._shape.head_dim].astype(np.float32)

    def close(self) -> None:
        for queue, worker in zip(self._queues, self._workers, strict=True):
            queue.put(None)
            worker.join()
        self._queues, self._workers = [], []
        self._caches.clear()
        self._buffers.clear()
        vars(self).pop("_weights", None)

    def _run(self, slot: int, start: int, tree: Tree, *, with_logits: bool) -> None:
        rows, buffers = len(tree), self._buffers
        # The compiled pass checks no bounds.
        if not 0 < rows <= (MAX_ROWS if with_logits else self.prefill_chunk):
            raise ValueError(f"a pass cannot have {rows} rows")
        if not 0 <= start <= self.max_length - rows:
            raise ValueError("the pass would run past the cache")
        embedded = self._weights.embedding.rows(tree.tokens)
        np.multiply(
            embedded, self._shape.embedding_scale, buffers["residual"][:rows, : embedded.shape[1]]
        )
        buffers["parents"][:rows] = tree.parents
        buffers["depths"][:rows] = tree.depths()
        # A worker that wakes after its pass has ended must still find that pass's counters.
        batch = np.array([(rows, start, self._caches[slot].ctypes.data, with_logits)], BATCH)
        counters = np.zeros(self._counter_bytes, np.uint8)
        aligned = counters.ctypes.data + -counters.ctypes.data % 64
        work = self._state, self._weights.layers, batch, aligned
        for queue in self._queues:
            queue.put((work, counters))
        forward(*work, 0)

    def _views(self, slot: int) -> tuple[Array, Array]:
        """Keys and values, each [layers, kv_heads, panels, depth, PANEL]."""
        cache, shape, length = self._caches[slot], self._shape, padded(self.max_length)
        heads = (shape.layers, shape.kv_heads)
        keys = cache[:, 0, :, : length * shape.head_dim].reshape(*heads, -1, shape.head_dim, PANEL)
        return keys, cache[:, 1].reshape(*heads, -1, length, PANEL)

    def _allocate_caches(self) -> None:
        shape, width = self._shape, self._value_panels * PANEL
        dtype = np.dtype(FLOAT_TYPES[self._cache_type])
        entry_bytes = dtype.itemsize * 2 * shape.layers * shape.kv_heads * width
        entries = _CACHE_BYTES // entry_bytes
        self.max_length = min(shape.max_positions, 8192, max(2048, entries // _LEAST_SLOTS))
        self.slots = min(_MOST_SLOTS, max(1, entries // self.max_length))
        # Plain pages, so that only the part of a slot in use takes memory.
        size = entry_bytes * padded(self.max_length)
        regions = [mmap.mmap(-1, size, access=mmap.ACCESS_COPY) for _ in range(self.slots)]
        layout = (shape.layers, 2, shape.kv_heads, -1)
        self._caches = [np.frombuffer(region, dtype).reshape(layout) for region in regions]

    def _allocate_buffers(self) -> None:
        shape, rows, length = self._shape, self.prefill_chunk, padded(self.max_length)
        queries, keys = shape.heads * shape.head_dim, shape.kv_heads * shape.head_dim
        qkv = padded(queries) + 2 * padded(keys)
        # An odd number of cache lines, so that a tile's rows fall in different cache sets.
        stride = padded(max(shape.hidden, shape.intermediate, qkv)) + 16
        attention = TILE_ROWS * (length + 2 * self._value_panels * PANEL + 32)
        scratch = padded(max(attention, rows * 2 * PANEL, shape.vocab))
        names = ("residual", "normed", "qkv", "attended", "activated", "int8_rows", "bfloat16_rows")
        self._buffers = {name: aligned_zeros((rows, stride)) for name in names}
        self._buffers["cosines"], self._buffers["sines"] = shape.rotary_tables(length)
        self._buffers |= {
            "logits": aligned_zeros((MAX_ROWS, padded(shape.vocab) + 16)),
            "scratch": aligned_zeros((self._threads, scratch)),
            "top_ids": aligned_zeros((MAX_ROWS, TOP_K), np.int32),
            "top_probabilities": aligned_zeros((MAX_ROWS, TOP_K)),
            "parents": aligned_zeros((rows,), np.int32),
            "depths": aligned_zeros((rows,), np.int32),
        }
        values = vars(self._weights) | vars(shape)
        values |= {name: array.ctypes.data for name, array in self._buffers.items()}
        values |= {"length": length, "threads": self._threads, "stride": stride}
        values |= {"logits_stride": padded(shape.vocab) + 16, "scratch_bytes": 4 * scratch}
        values |= {"query_padding": padded(queries) - queries, "key_padding": padded(keys) - keys}
        values["multiply_cache"] = multiplier(ENCODINGS[self._cache_type])
        values["cache_item"] = self._caches[0].itemsize
        self._state = np.array([tuple(values[name] for name in STATE.names or ())], STATE)
        phases = shape.layers * LAYER_PHASES + HEAD_PHASES
        self._counter_bytes = (phases * (self._threads + 1) + 1) * COUNTER_BYTES


def _work(queue: SimpleQueue[Any], thread: int) -> None:
    while (item := queue.get()) is not None:
        forward(*item[0], thread)
