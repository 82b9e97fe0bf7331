"""The steps of a Llama layer other than attention, each for one row or one panel."""

from typing import Any

from numba import float32, int32

from rest_lsp.engine.backend import TOP_K
from rest_lsp.engine.compiling import kernel
from rest_lsp.engine.cpu import encodings
from rest_lsp.engine.cpu.encodings import INPUT_GROUP_BYTES, PANEL
from rest_lsp.engine.cpu.machine import exp, floats, ints, larger, nearest, octets
from rest_lsp.engine.quantized import GROUP

_BLOCK = 128  # logits skipped at once when none of them can be among the likeliest


@kernel(fastmath={"reassoc", "contract"})
def _sum_of_squares(x: Any, size: int) -> Any:
    total = float32(0)
    for i in range(size):
        total += x[i] * x[i]
    return total


@kernel()
def rms_norm(source: int, weights: int, target: int, size: int, eps: float) -> None:
    x, weight, out = floats(source), floats(weights), floats(target)
    scale = float32((_sum_of_squares(x, size) / size + eps) ** -0.5)
    for i in range(size):
        out[i] = x[i] * scale * weight[i]


@kernel()
def quantize_row(source: int, target: int, size: int) -> None:
    """Rounds a row to int8 with its own scales, so other rows have no say in its result."""
    for group in range(size // GROUP):
        x, bits = floats(source + 4 * GROUP * group), ints(source + 4 * GROUP * group)
        address = target + INPUT_GROUP_BYTES * group
        # Magnitudes order as their bits do, and an integer maximum vectorises.
        peak_bits = int32(1 << 24)
        for i in range(GROUP):
            peak_bits = max(peak_bits, int32(bits[i] & 0x7FFFFFFF))
        ints(address + encodings.INPUT_SCALE)[0] = peak_bits
        scale = floats(address + encodings.INPUT_SCALE)[0] / float32(127)
        inverse, total, half, codes = float32(1) / scale, int32(0), int32(0), octets(address)
        for i in range(GROUP):
            code = nearest(x[i] * inverse)
            codes[i] = code
            total, half = int32(total + code), int32(half + code * int32(i < GROUP // 2))
        floats(address + encodings.INPUT_SCALE)[0] = scale
        floats(address + encodings.INPUT_SUM)[0] = scale * float32(total)
        ints(address + encodings.INPUT_NEGATED_SUM)[0] = -total
        ints(address + encodings.INPUT_NEGATED_HALF)[0] = -half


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
def top_k(logits: int, vocab: int, top_ids: int, top_probabilities: int) -> None:
    x, ids, best = floats(logits), ints(top_ids), floats(top_probabilities)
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
    peak = best[0]
    total = _sum_of_exponentials(x, vocab, peak)
    for rank in range(TOP_K):
        best[rank] = exp(best[rank] - peak) / total
