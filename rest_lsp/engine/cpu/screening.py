"""A large output head, read at 4 bits. Only the tokens that could come first get their real logit.

An estimate's error is a sum of hundreds of roundings, whose variance the scales bound. A token is
left out only if it is more than _DEVIATIONS of that short of the TOP_K likeliest. A row's result
depends on that row alone.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, int64, types
from numba.core import cgutils

from rest_lsp.engine.backend import FEW_TOKENS, TOP_K
from rest_lsp.engine.compiling import entry_point, kernel
from rest_lsp.engine.cpu import steps
from rest_lsp.engine.cpu.machine import (
    F32,
    I32,
    I64,
    call,
    floats,
    ints,
    larger,
    operation,
    prefetch,
)
from rest_lsp.engine.cpu.packing import Allocate, PackedMatrix
from rest_lsp.engine.cpu.tiles import load, load_float16, spread
from rest_lsp.engine.quantized import GROUP, Array, Weight
from rest_lsp.engine.shape import Shape
from rest_lsp.engine.tree import Floats, Ids

_TYPES = ("Q8_0", "F16", "BF16")
_DEVIATIONS = 5
_LEAST_VOCAB, _LEAST_SHARE = 16_384, 0.1  # of all weights; a smaller head is not worth a copy
_BLOCK = 128  # estimates passed over at once
_AHEAD = 6  # rows of the head that are fetched before their turn


def is_worthwhile(shape: Shape, dtype: str) -> bool:
    layer = sum(math.prod(s) for parts in shape.layer_weights(0).values() for s in parts.values())
    head = shape.vocab * shape.hidden
    is_large = shape.vocab >= _LEAST_VOCAB and head >= _LEAST_SHARE * (head + shape.layers * layer)
    return is_large and dtype in _TYPES and shape.hidden % GROUP == 0


class ScreenedHead:
    def __init__(self, weight: Weight, allocate: Allocate) -> None:
        self._weight = weight
        self.estimator = PackedMatrix(weight, "Q4_0", allocate)
        # No step between codes is above its token's factor times its group's.
        sizes = np.abs(self.estimator.panels["factors"][:, :, 0], dtype=np.float32)
        self._group_steps = sizes.mean((0, 2)) + np.float32(1e-20)
        sizes /= self._group_steps[:, None]
        self._token_steps = sizes.max(1).ravel()
        self._tokens = np.arange(len(weight), dtype=np.int32)

    def record(self) -> tuple[int, ...]:
        """As `records.SCREEN`."""
        arrays = self._weight.data, self._tokens, self._token_steps, self._group_steps
        layout = _TYPES.index(self._weight.dtype), self._weight.data.strides[0]
        return *(array.ctypes.data for array in arrays), *layout

    def rows(self, indices: Ids) -> Floats:
        return self._weight[indices].float32()

    def logits(self, state: Array, row: int) -> Floats:
        logits = np.empty(len(self._tokens), np.float32)
        _compute(state, row, self._tokens, logits)
        return logits

    def logits_of(self, state: Array, estimates: Array, row: int, ids: Ids) -> Floats:
        tokens, logits = self._tokens.take(ids), estimates[row].take(ids)
        if len(ids) <= FEW_TOKENS:
            _compute(state, row, tokens, logits)
        else:
            scratch = np.empty(max(len(ids), 2 * TOP_K), np.int32)
            _refine_among(state, row, tokens, logits, self._token_steps.take(ids), scratch)
        return logits


def _load_group(b: Any, dtype: str, row: Any, group: Any) -> Any:
    wide = ir.VectorType(F32, GROUP)
    at = b.add(row, b.mul(group, I64(2 + GROUP if dtype == "Q8_0" else 2 * GROUP)))
    if dtype == "F16":
        return load_float16(b, GROUP, at)
    if dtype == "BF16":
        words = ir.VectorType(I32, GROUP)
        bits = b.zext(load(b, ir.VectorType(ir.IntType(16), GROUP), at), words)
        return b.bitcast(b.shl(bits, words(16)), wide)
    scale = spread(b, b.extract_element(load_float16(b, 1, at), I32(0)), GROUP)
    return b.fmul(b.sitofp(load(b, ir.VectorType(ir.IntType(8), GROUP), at, 2), wide), scale)


@operation(types.float32(*[types.int64] * 4))
def _dot(b: Any, kind: Any, row: Any, x: Any, groups: Any) -> Any:
    """Of floats and one row of weights, as the file has it."""
    wide = ir.VectorType(F32, GROUP)
    total = cgutils.alloca_once(b, wide)
    b.store(wide(None), total)
    for number, dtype in enumerate(_TYPES):
        with b.if_then(b.icmp_signed("==", kind, I64(number))), cgutils.for_range(b, groups) as at:
            inputs = load(b, wide, x, b.mul(at.index, I64(4 * GROUP)))
            factors = inputs, _load_group(b, dtype, row, at.index)
            b.store(call(b, f"llvm.fmuladd.v{GROUP}f32", wide, *factors, b.load(total)), total)
    result = call(b, f"llvm.vector.reduce.fadd.v{GROUP}f32", F32, F32(0), b.load(total))
    result.fastmath.add("reassoc")
    return result


@kernel()
def _weights_of(state: Any, token: int) -> int:
    return state.screen.weights + state.screen.row_bytes * token


@kernel()
def _logit(state: Any, row: int, token: int) -> Any:
    x = state.normed + 4 * state.stride * row
    return _dot(state.screen.kind, _weights_of(state, token), x, state.hidden // GROUP)


@kernel()
def _reach(state: Any, row: int) -> Any:
    """How far off an estimate may be, for a token whose factor is 1."""
    variance = float32(0)
    for group in range(state.hidden // GROUP):
        x = floats(state.normed + 4 * (state.stride * row + GROUP * group))
        step = floats(state.screen.group_steps)[group]
        variance += steps.sum_of_squares(x, GROUP) * step * step
    return float32(_DEVIATIONS * (variance / 12) ** 0.5)


@kernel()
def refine(
    state: Any, row: int, tokens: int, logits: int, factors: int, count: int, scratch: int
) -> None:
    """Replaces each estimate in `logits` that could be among the TOP_K largest."""
    steps.largest(logits, count, scratch, scratch + 4 * TOP_K)
    floor, reach = float32(3e38), _reach(state, row)
    for rank in range(TOP_K):
        floor = min(floor, _logit(state, row, ints(tokens)[ints(scratch)[rank]]))
    chosen, found = ints(scratch), 0
    for first in range(0, count, _BLOCK):
        values, scales = floats(logits + 4 * first), floats(factors + 4 * first)
        size, best = min(_BLOCK, count - first), float32(-3e38)
        for i in range(size):
            best = larger(best, values[i] + reach * scales[i])
        for i in range(size if best >= floor else 0):
            chosen[found] = first + i
            found += values[i] + reach * scales[i] >= floor
    # The rows lie far apart, and each would wait for memory in turn.
    for i in range(-_AHEAD, found):
        if i + _AHEAD < found:
            weights = _weights_of(state, ints(tokens)[chosen[i + _AHEAD]])
            for offset in range(0, state.screen.row_bytes + 63, 64):
                prefetch(weights + offset)
        if i >= 0:
            floats(logits)[chosen[i]] = _logit(state, row, ints(tokens)[chosen[i]])


@entry_point
def _refine_among(
    states: Any, row: int, tokens: Any, logits: Any, factors: Any, scratch: Any
) -> None:
    at = int64(tokens.ctypes.data), int64(logits.ctypes.data), int64(factors.ctypes.data)
    refine(states[0], row, *at, len(tokens), int64(scratch.ctypes.data))


@entry_point
def _compute(states: Any, row: int, tokens: Any, logits: Any) -> None:
    for i in range(len(tokens)):
        logits[i] = _logit(states[0], row, tokens[i])
