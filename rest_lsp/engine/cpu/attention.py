"""Rotary positions, the KV cache, and attention under a tree mask."""

from typing import Any

from llvmlite import ir
from numba import float32, types
from numba.core import cgutils

from rest_lsp.engine.compiling import kernel
from rest_lsp.engine.cpu.encodings import PANEL
from rest_lsp.engine.cpu.machine import (
    F32,
    I32,
    I64,
    LOG2_E,
    call,
    float16_bits,
    floats,
    ints,
    operation,
    power_of_two,
    shorts,
)
from rest_lsp.engine.cpu.steps import maximum, rms_norm
from rest_lsp.engine.cpu.tiles import TILE_ROWS, multiply, spread
from rest_lsp.engine.quantized import GROUP

_HIDDEN = -1e30
_UNIT_BITS = 30


@kernel()
def _value_panels(state: Any) -> int:
    return (state.head_dim + PANEL - 1) // PANEL


@kernel()
def _cache_of(state: Any, cache: int, layer: int, head: int) -> tuple[int, int]:
    """The addresses of one head's keys and values."""
    head_bytes = state.cache_item * state.length * _value_panels(state) * PANEL
    keys = cache + (2 * layer * state.kv_heads + head) * head_bytes
    return keys, keys + state.kv_heads * head_bytes


@kernel()
def _key_at(state: Any, keys: int, entry: int) -> int:
    """A key's dimensions are PANEL apart."""
    return keys + state.cache_item * (entry // PANEL * state.head_dim * PANEL + entry % PANEL)


@kernel()
def _value_at(state: Any, values: int, panel: int, entry: int) -> int:
    return values + state.cache_item * PANEL * (panel * state.length + entry)


@kernel()
def _store(state: Any, source: int, target: int, count: int, spacing: int) -> None:
    for i in range(count):
        if state.cache_item == 2:
            shorts(target)[i * spacing] = float16_bits(floats(source)[i])
        else:
            floats(target)[i * spacing] = floats(source)[i]


@kernel()
def _move(state: Any, source: int, target: int, count: int, spacing: int) -> None:
    for i in range(count):
        if state.cache_item == 2:
            shorts(target)[i * spacing] = shorts(source)[i * spacing]
        else:
            floats(target)[i * spacing] = floats(source)[i * spacing]


@kernel()
def _rotate(state: Any, address: int, position: int) -> None:
    half = state.head_dim // 2
    first, second = floats(address), floats(address + 4 * half)
    cos, sin = (
        floats(state.cosines + 4 * half * position),
        floats(state.sines + 4 * half * position),
    )
    for i in range(half):
        first[i], second[i] = (
            first[i] * cos[i] - second[i] * sin[i],
            second[i] * cos[i] + first[i] * sin[i],
        )


@kernel()
def _head_of(state: Any, weights: Any, row: int, head: int) -> int:
    """The address of one head of a row's [queries, keys, values], after any bias and norm."""
    size = state.head_dim
    is_query, is_value = head < state.heads, head >= state.heads + state.kv_heads
    offset = 4 * (head * size + (not is_query) * state.query_padding + is_value * state.key_padding)
    address = state.qkv + 4 * state.stride * row + offset
    if weights.qkv_bias:
        x, added = floats(address), floats(weights.qkv_bias + offset)
        for d in range(size):
            x[d] += added[d]
    if weights.qk_norm and not is_value:
        norm = weights.qk_norm + (0 if is_query else 4 * (size + -size % GROUP))
        rms_norm(address, norm, address, size, state.norm_eps)
    return address


@kernel()
def write_kv(
    state: Any, batch: Any, layer: int, weights: Any, head: int, first: int, last: int
) -> None:
    """Caches one KV head of some rows."""
    keys, values = _cache_of(state, batch.cache, layer, head)
    for row in range(first, last):
        entry = batch.start + row
        address = _head_of(state, weights, row, state.heads + head)
        _rotate(state, address, batch.start + ints(state.depths)[row])
        _store(state, address, _key_at(state, keys, entry), state.head_dim, PANEL)
        address = _head_of(state, weights, row, state.heads + state.kv_heads + head)
        for panel in range(_value_panels(state)):
            cached, done = _value_at(state, values, panel, entry), PANEL * panel
            _store(state, address + 4 * done, cached, min(PANEL, state.head_dim - done), 1)


@kernel()
def move_entry(state: Any, cache: int, source: int, target: int) -> None:
    for layer in range(state.layers):
        for head in range(state.kv_heads):
            keys, values = _cache_of(state, cache, layer, head)
            old, new = _key_at(state, keys, source), _key_at(state, keys, target)
            _move(state, old, new, state.head_dim, PANEL)
            for panel in range(_value_panels(state)):
                old = _value_at(state, values, panel, source)
                _move(state, old, _value_at(state, values, panel, target), PANEL, 1)


@operation(types.int64(types.int64, types.int64, types.float32))
def _weigh(b: Any, address: Any, panels: Any, peak: Any) -> Any:
    """Replaces each score by 2^(score - peak + _UNIT_BITS), and gives the sum of their whole parts.

    Integer addition is exact in any order, so it does not matter where in the tree the path lies.
    """
    wide, words = ir.VectorType(F32, PANEL), ir.VectorType(I32, PANEL)
    halves = [cgutils.alloca_once_value(b, words(None)) for _ in range(2)]  # so as not to overflow
    for half in halves:
        b.store(words(None), half)
    with cgutils.for_range(b, panels) as loop:
        at = b.inttoptr(b.add(address, b.mul(loop.index, I64(4 * PANEL))), wide.as_pointer())
        power = b.fsub(b.load(at, align=4), spread(b, peak))
        scaled = b.add(b.bitcast(power_of_two(b, power, words), words), words(_UNIT_BITS << 23))
        is_seen = b.fcmp_ordered(">", power, wide(-80))
        weights = b.select(is_seen, b.bitcast(scaled, wide), wide(None))
        b.store(weights, at, align=4)
        whole = b.fptosi(weights, words)
        parts = b.lshr(whole, words(16)), b.and_(whole, words(0xFFFF))
        for half, part in zip(halves, parts, strict=True):
            b.store(b.add(b.load(half), part), half)
    name = f"llvm.vector.reduce.add.v{PANEL}i32"
    high, low = (b.zext(call(b, name, I32, b.load(half)), I64) for half in halves)
    return b.add(b.shl(high, I64(16)), low)


@kernel()
def _softmax(state: Any, batch: Any, row: int, address: int, size: int) -> Any:
    """Turns a row's scores into weights, zero off its path, and gives 1 over their sum."""
    scores, parents, tail = floats(address), ints(state.parents), floats(address + 4 * batch.start)
    ancestor = row
    for entry in range(size - batch.start - 1, -1, -1):
        if entry == ancestor:
            ancestor = parents[entry]
        else:
            tail[entry] = _HIDDEN
    return float32(1 / _weigh(address, size // PANEL, maximum(scores, size)))


@kernel()
def attend(
    state: Any, batch: Any, layer: int, weights: Any, head: int, first: int, last: int, scratch: int
) -> None:
    """Up to TILE_ROWS of the queries that share a KV head, numbered row by row."""
    group, size, count = state.heads // state.kv_heads, state.head_dim, last - first
    width = 4 * PANEL * _value_panels(state)
    queries, mixed, shares = scratch, scratch + TILE_ROWS * width, scratch + 2 * TILE_ROWS * width
    scores, pitch = shares + 64, 4 * state.length + 64
    scale = float32(LOG2_E * size**-0.5)
    for i in range(count):
        row = (first + i) // group
        address = _head_of(state, weights, row, head * group + (first + i) % group)
        _rotate(state, address, batch.start + ints(state.depths)[row])
        query, scaled = floats(address), floats(queries + i * width)
        for d in range(size):
            scaled[d] = query[d] * scale

    keys, values = _cache_of(state, batch.cache, layer, head)
    seen = batch.start + (last - 1) // group + 1
    panels, key_bytes = (seen + PANEL - 1) // PANEL, state.cache_item * PANEL * size
    for panel in range(panels):
        at, out = keys + panel * key_bytes, scores + 4 * PANEL * panel
        ahead = at + key_bytes if panel + 1 < panels else values
        multiply(state.multiply_cache, count, queries, width, at, size, out, pitch, 0, ahead)
    for i in range(count):
        row = (first + i) // group
        floats(shares)[i] = _softmax(state, batch, row, scores + i * pitch, panels * PANEL)
    for panel in range(_value_panels(state)):
        at, out = _value_at(state, values, panel, 0), mixed + 4 * PANEL * panel
        multiply(
            state.multiply_cache, count, scores, pitch, at, seen, out, width, 0, at + key_bytes
        )

    for i in range(count):
        row, query_head = (first + i) // group, head * group + (first + i) % group
        result = floats(state.attended + 4 * (row * state.stride + query_head * size))
        total, share = floats(mixed + i * width), floats(shares)[i]
        for d in range(size):
            result[d] = total[d] * share
