"""The steps of a Llama layer other than attention, each for one row or one panel."""

from typing import Any

from llvmlite import ir
from numba import float32, types

from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.compiling import kernel
from rest_lsp.engine.cpu import encodings
from rest_lsp.engine.cpu.encodings import INPUT_GROUP_BYTES, PANEL
from rest_lsp.engine.cpu.machine import (
    F32,
    I32,
    I64,
    bfloat16_bits,
    call,
    exp,
    floats,
    ints,
    larger,
    operation,
    shorts,
)
from rest_lsp.engine.cpu.tiles import load, spread
from rest_lsp.engine.quantized import GROUP

_BLOCK = 128  # logits skipped at once when none of them can be among the likeliest


@kernel(fastmath={"reassoc", "contract"})
def sum_of_squares(x: Any, size: int) -> Any:
    total = float32(0)
    for i in range(size):
        total += x[i] * x[i]
    return total


@kernel()
def rms_norm(source: int, weights: int, target: int, size: int, eps: float) -> None:
    x, weight, out = floats(source), floats(weights), floats(target)
    scale = float32((sum_of_squares(x, size) / size + eps) ** -0.5)
    for i in range(size):
        out[i] = x[i] * scale * weight[i]


@operation(types.void(types.int64, types.int64))
def _quantize_group(b: Any, source: Any, target: Any) -> None:
    """As IR, because LLVM unrolls a loop this short instead of vectorising it."""
    words = ir.VectorType(I32, GROUP)

    def reduce(name: str, vector: Any) -> Any:
        return call(b, f"llvm.vector.reduce.{name}.v{GROUP}i32", I32, vector)

    def store(offset: int, value: Any) -> None:
        b.store(value, b.inttoptr(b.add(target, I64(offset)), value.type.as_pointer()), align=1)

    x = load(b, ir.VectorType(F32, GROUP), source)
    # Magnitudes order as their bits do. The floor keeps a group of zeros from a scale of 0.
    peak = reduce("smax", b.and_(b.bitcast(x, words), words(0x7FFFFFFF)))
    peak = call(b, "llvm.smax.i32", I32, peak, I32(1 << 24))
    scale = b.fdiv(b.bitcast(peak, F32), F32(127))
    scaled = b.fmul(x, spread(b, b.fdiv(F32(1), scale), GROUP))
    codes = b.fptosi(call(b, f"llvm.rint.v{GROUP}f32", x.type, scaled), words)
    total = reduce("add", codes)
    half = reduce("add", b.and_(codes, words([-(i < GROUP // 2) for i in range(GROUP)])))
    store(0, b.trunc(codes, ir.VectorType(ir.IntType(8), GROUP)))
    store(encodings.INPUT_SCALE, scale)
    store(encodings.INPUT_SUM, b.fmul(scale, b.sitofp(total, F32)))
    store(encodings.INPUT_NEGATED_SUM, b.neg(total))
    store(encodings.INPUT_NEGATED_HALF, b.neg(half))


@kernel()
def quantize_row(source: int, target: int, size: int) -> None:
    """Rounds a row to int8 with its own scales, so other rows have no say in its result."""
    for group in range(size // GROUP):
        _quantize_group(source + 4 * GROUP * group, target + INPUT_GROUP_BYTES * group)


@kernel()
def halve_row(source: int, target: int, size: int) -> None:
    x, out = floats(source), shorts(target)
    for i in range(size):
        out[i] = bfloat16_bits(x[i])


@kernel()
def swiglu(gates_and_ups: int, rows: int, target: int, stride: int) -> None:
    """SiLU(gate) * up, from [rows, 2, PANEL]."""
    for row in range(rows):
        both, out = floats(gates_and_ups + 8 * PANEL * row), floats(target + stride * row)
        for i in range(PANEL):
            out[i] = both[i] / (float32(1) + exp(-both[i])) * both[PANEL + i]


@kernel()
def maximum(x: Any, size: int) -> Any:
    peak = float32(-3e38)
    for i in range(size):
        peak = larger(peak, x[i])
    return peak


@kernel(fastmath={"reassoc"})
def _sum_of_exponentials(x: Any, size: int, peak: Any) -> Any:
    total = float32(0)
    for i in range(size):
        total += exp(x[i] - peak)
    return total


@kernel()
def largest(logits: int, vocab: int, top_ids: int, top_logits: int) -> None:
    x, ids, best = floats(logits), ints(top_ids), floats(top_logits)
    for rank in range(TOP_K):
        ids[rank], best[rank] = 0, -3e38
    for first in range(0, vocab, _BLOCK):
        block = floats(logits + 4 * first)
        if first + _BLOCK <= vocab and maximum(block, _BLOCK) <= best[TOP_K - 1]:
            continue
        for token in range(first, min(first + _BLOCK, vocab)):
            rank = TOP_K
            while rank > 0 and x[token] > best[rank - 1]:
                rank -= 1
                if rank + 1 < TOP_K:
                    ids[rank + 1], best[rank + 1] = ids[rank], best[rank]
            if rank < TOP_K:
                ids[rank], best[rank] = token, x[token]


@kernel()
def top_k(logits: int, vocab: int, top_ids: int, top_probabilities: int) -> None:
    largest(logits, vocab, top_ids, top_probabilities)
    best = floats(top_probabilities)
    peak = best[0]
    total = _sum_of_exponentials(floats(logits), vocab, peak)
    for rank in range(TOP_K):
        best[rank] = exp(best[rank] - peak) / total
