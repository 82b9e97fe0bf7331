"""Drafts on a CPU: owns the packed weights and the caches that the compiled chain reads."""

from collections.abc import Sequence

import numpy as np

from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.cpu.encodings import ENCODINGS, PANEL
from rest_lsp.engine.cpu.packing import PackedMatrix, aligned_zeros, padded
from rest_lsp.engine.cpu.tiles import multiplier
from rest_lsp.engine.engine import Engine
from rest_lsp.engine.quantized import Weight
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.tree import Floats, Ids
from rest_lsp.glide.cpu_kernel import WORK_ROWS, ChainState, draft_chain
from rest_lsp.glide.stored import CROSS_SLOPES, DEPTH, NORM_EPS, OWN_SLOPES, WINDOW, Weights
from rest_lsp.sequences import shared_start

_MATRICES = ("own_out", "cross_query", "cross_out", "gate_up", "down", "head")


class CpuChain:
    """A step's time is the reading of its weights, so they are int8 whatever the target's are."""

    def __init__(self, shape: Shape, weights: Weights, engine: Engine) -> None:
        self._engine = engine
        self._vocabulary = weights["vocabulary"]
        self._row_of = np.full(shape.vocab, len(self._vocabulary), np.int32)
        self._row_of[self._vocabulary] = np.arange(len(self._vocabulary))
        self._tokens: list[int] = []  # the caches hold these, from position `_first` on
        self._first = 0

        w = {name: weight.astype(np.float32) for name, weight in weights.items()}
        embedding, length = w["embedding"], padded(engine.max_length)
        normed = embedding / np.sqrt(np.square(embedding).mean(1, keepdims=True) + NORM_EPS)
        projected = (normed * w["norms"][0]) @ w["qkv"].T
        absent = np.zeros((0, shape.hidden), np.float32)
        widest = max(len(self._vocabulary), 2 * shape.hidden, projected.shape[1])
        heads, value_panels = (2, shape.kv_heads), padded(shape.head_dim) // PANEL
        slopes = [np.resize(each, shape.heads) for each in (OWN_SLOPES, CROSS_SLOPES)]
        cos, sin = shape.rotary_tables(length)
        group = shape.heads // shape.kv_heads
        self._packed = {n: PackedMatrix(Weight("F32", w.get(n, absent)), "Q8_0") for n in _MATRICES}
        memory = ChainState(
            embedding=embedding,
            projected=projected.reshape(len(embedding), -1, shape.head_dim),
            norms=w["norms"],
            lag=w.get("lag", absent),
            value_mean=w.get("value_mean", absent[..., None]),
            value_scale=w.get("value_scale", absent[..., None]),
            head_bias=w["head_bias"],
            slopes=np.array(slopes, np.float32),
            cos=cos,
            sin=sin,
            keys=aligned_zeros((*heads, length // PANEL, shape.head_dim, PANEL)),
            values=aligned_zeros((*heads, value_panels, length, PANEL)),
            work=aligned_zeros((WORK_ROWS, padded(widest))),
            scratch=aligned_zeros((2, group, WINDOW + padded(shape.head_dim))),
            multiply_float32=multiplier(ENCODINGS["F32"]),
            **{name: matrix.table() for name, matrix in self._packed.items()},
        )
        self._memory = tuple(memory)  # numba takes as long as a step to find a named tuple's type

    def draft(
        self, tokens: Sequence[int], first: int, verified: int, depth: int, floor: float
    ) -> tuple[Ids, Floats]:
        # The compiled chain checks no bounds.
        end = len(tokens) + depth - 1
        if first % PANEL or end > min(first + WINDOW, self._engine.max_length) or depth > DEPTH:
            raise ValueError("the chain would run past the cache")
        # The same tokens give the same keys in any slot, so only what is new is copied.
        known = list(tokens[:verified])
        cached = shared_start(self._tokens, known)
        if first < self._first or cached < first:
            cached = first
        keys, values = self._engine.last_layer_cache(cached, verified)
        self._tokens, self._first = known, first

        new = self._row_of[tokens[cached:]], *map(np.ascontiguousarray, (keys, values))
        rows, probabilities = np.empty((depth, TOP_K), np.int32), np.empty((depth, TOP_K), "f4")
        steps = draft_chain(self._memory, first, cached, *new, floor, rows, probabilities)
        return self._vocabulary[rows[:steps]], probabilities[:steps]
