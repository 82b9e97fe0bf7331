"""A whole draft chain as one compiled call, on the engine's tiles. It mirrors network.py."""

from typing import Any, NamedTuple

from numba import float32

from rest_lsp.engine.compiling import entry_point, kernel
from rest_lsp.engine.cpu import steps
from rest_lsp.engine.cpu.encodings import PANEL
from rest_lsp.engine.cpu.machine import exp
from rest_lsp.engine.cpu.tiles import multiply
from rest_lsp.engine.quantized import GROUP, Array
from rest_lsp.glide.stored import NORM_EPS

_OWN, _TARGET = range(2)
_RESIDUAL, _NORMED, _QUANTIZED, _PRODUCT, _ATTENDED, WORK_ROWS = range(6)


class ChainState(NamedTuple):
    embedding: Array
    projected: Array  # each token's unrotated queries, keys and values: [rows, heads, head_dim]
    norms: Array
    lag: Array  # this and the next two are empty without cross-attention
    value_mean: Array
    value_scale: Array
    head_bias: Array
    own_out: Array  # this and the next five are int8, as a `PackedMatrix.table`
    cross_query: Array
    cross_out: Array
    gate_up: Array
    down: Array
    head: Array
    slopes: Array  # [_OWN or _TARGET, heads]
    cos: Array
    sin: Array
    keys: Array  # [_OWN or _TARGET, kv_heads, length / PANEL, head_dim, PANEL]
    values: Array  # [_OWN or _TARGET, kv_heads, head_dim / PANEL, length, PANEL]
    work: Array  # [WORK_ROWS, width]; the rows that products read are zero past their end
    scratch: Array  # [2, heads sharing a KV head, width]
    multiply_float32: int


@kernel()
def _multiply(matrix: Any, work: Any, source: int, size: int, target: int, add: int) -> None:
    x, depth = work[_QUANTIZED].ctypes.data, size + -size % GROUP
    steps.quantize_row(work[source].ctypes.data, x, depth)
    for panel in range(len(matrix)):
        out, ahead = work[target, PANEL * panel :].ctypes.data, matrix[(panel + 1) % len(matrix), 0]
        multiply(matrix[panel, 1], 1, x, 0, matrix[panel, 0], depth, out, 0, add, ahead)


@kernel()
def _rms_norm(work: Any, weights: Any) -> None:
    source, target = work[_RESIDUAL].ctypes.data, work[_NORMED].ctypes.data
    steps.rms_norm(source, weights.ctypes.data, target, len(weights), NORM_EPS)


@kernel()
def _rotate(x: Any, cos: Any, sin: Any, out: Any) -> None:
    half = len(cos)
    for i in range(half):
        out[i] = x[i] * cos[i] - x[half + i] * sin[i]
        out[half + i] = x[half + i] * cos[i] + x[i] * sin[i]


@kernel()
def _cache(m: Any, whose: int, head: int, position: int, key: Any, value: Any) -> None:
    for d in range(len(value)):
        m.keys[whose, head, position // PANEL, d, position % PANEL] = key[d]
        m.values[whose, head, d // PANEL, position, d % PANEL] = value[d]


@kernel()
def _cache_own(m: Any, row: int, position: int) -> None:
    heads, kv_heads, key = m.slopes.shape[1], m.keys.shape[1], m.scratch[0, 0]
    for head in range(kv_heads):
        _rotate(m.projected[row, heads + head], m.cos[position], m.sin[position], key)
        _cache(m, _OWN, head, position, key, m.projected[row, heads + kv_heads + head])


@kernel(fastmath={"reassoc", "contract"})
def _softmax(scores: Any, scale: Any, slope: Any, favoured: int, zero_first: bool) -> Any:
    """Turns scores into weights, and gives their sum."""
    for i in range(len(scores)):
        scores[i] = scores[i] * scale - slope * abs(float32(i) - float32(favoured))
    if zero_first:
        scores[0] = 0
    peak, total = steps.maximum(scores, len(scores)), float32(0)
    for i in range(len(scores)):
        scores[i] = exp(scores[i] - peak)
        total += scores[i]
    if zero_first:
        scores[0] = 0
    return total


@kernel()
def _attend(m: Any, whose: int, queries: Any, position: int, first: int, end: int) -> None:
    """`queries` is flat. Reads the entries from `first`, which starts a panel, up to `end`."""
    size, group, pitch = m.keys.shape[3], m.scratch.shape[1], m.scratch.strides[1]
    rows, scores, seen = m.scratch[0], m.scratch[1], max(end - first, 1)
    rows_at, scores_at = rows.ctypes.data, scores.ctypes.data
    for head in range(m.keys.shape[1]):
        keys, values = m.keys[whose, head, first // PANEL :], m.values[whose, head]
        for i in range(group):
            _rotate(queries[(head * group + i) * size :], m.cos[position], m.sin[position], rows[i])
        for panel in range((seen + PANEL - 1) // PANEL):
            at, out = keys[panel].ctypes.data, scores[0, PANEL * panel :].ctypes.data
            ahead = keys[(panel + 1) % len(keys)].ctypes.data
            multiply(m.multiply_float32, group, rows_at, pitch, at, size, out, pitch, 0, ahead)
        for i in range(group):
            slope, cross = m.slopes[whose, head * group + i], whose == _TARGET
            favoured = seen - 1 if cross else seen - 2
            total = _softmax(scores[i, :seen], float32(size**-0.5), slope, favoured, cross)
            rows[i, -1] = 1 / total
        for panel in range(len(values)):
            at, out = values[panel, first].ctypes.data, rows[0, PANEL * panel :].ctypes.data
            multiply(m.multiply_float32, group, scores_at, pitch, at, seen, out, pitch, 0, at)
        for i in range(group):
            for d in range(size):
                m.work[_ATTENDED, (head * group + i) * size + d] = rows[i, d] * rows[i, -1]


@kernel()
def _predict(m: Any, row: int, position: int, first: int, verified: int) -> None:
    """Leaves the logits in the product row."""
    work, hidden, size = m.work, m.embedding.shape[1], m.keys.shape[3]
    x, product, width = work[_RESIDUAL], work[_PRODUCT], m.slopes.shape[1] * size
    for i in range(hidden):
        x[i] = m.embedding[row, i]
    for head in range(m.slopes.shape[1]):
        for d in range(size):
            product[head * size + d] = m.projected[row, head, d]
    _attend(m, _OWN, product, position, first, position + 1)
    _multiply(m.own_out, work, _ATTENDED, width, _RESIDUAL, 1)

    if len(m.lag):
        for i in range(hidden):
            x[i] += m.lag[min(position - verified, len(m.lag) - 1), i]
        _rms_norm(work, m.norms[1])
        _multiply(m.cross_query, work, _NORMED, hidden, _PRODUCT, 0)
        _attend(m, _TARGET, product, position, first, verified)
        _multiply(m.cross_out, work, _ATTENDED, width, _RESIDUAL, 1)

    _rms_norm(work, m.norms[2])
    _multiply(m.gate_up, work, _NORMED, hidden, _PRODUCT, 0)
    for i in range(hidden):
        work[_NORMED, i] = product[i] / (float32(1) + exp(-product[i])) * product[hidden + i]
    _multiply(m.down, work, _NORMED, hidden, _RESIDUAL, 1)

    _rms_norm(work, m.norms[3])
    _multiply(m.head, work, _NORMED, hidden, _PRODUCT, 0)
    for i in range(len(m.head_bias)):
        product[i] += m.head_bias[i]


@entry_point
def draft_chain(
    memory: Any, first: int, cached: int, rows: Any, keys: Any, values: Any,
    floor: float, top_rows: Any, top_probabilities: Any,
) -> int:  # fmt: skip
    """Caches new rows and target entries from `cached` on, drafts, and gives the steps taken."""
    m = ChainState(*memory)
    value = m.scratch[0, 0, : values.shape[2]]
    for head in range(len(m.value_mean)):
        mean, scale = m.value_mean[head, 0], m.value_scale[head, 0]
        for i in range(keys.shape[1]):
            for d in range(len(value)):
                value[d] = (values[head, i, d] - mean[d]) / scale[d]
            _cache(m, _TARGET, head, cached + i, keys[head, i], value)
    for i in range(len(rows) - 1):
        _cache_own(m, rows[i], cached + i)
    row, likelihood, step = rows[-1], 1.0, 0
    while step < len(top_rows) and likelihood >= floor:
        position = cached + len(rows) - 1 + step
        _cache_own(m, row, position)
        _predict(m, row, position, first, cached + keys.shape[1])
        top = top_rows[step].ctypes.data, top_probabilities[step].ctypes.data
        steps.top_k(m.work[_PRODUCT].ctypes.data, len(m.head_bias), *top)
        row, likelihood = top_rows[step, 0], likelihood * top_probabilities[step, 0]
        step += 1
    return step
