"""The inner loop of every matrix product, written as LLVM IR for each weight type and row count.

A weight matrix is cut into panels of PANEL outputs, each stored in the order it is read. A tile
multiplies up to TILE_ROWS input rows by one panel with every sum in a register, so a small tree
costs one stream over the weights, as one token does. Each sum is taken in the same order whatever
the row count, which makes a row's result independent of the other rows, bit for bit.
"""

from functools import cache, partial
from typing import Any

from llvmlite import ir
from numba import cfunc, types
from numba.core import cgutils
from numba.extending import intrinsic

from rest_lsp.engine.compiling import cached
from rest_lsp.engine.cpu import encodings
from rest_lsp.engine.cpu.dots import DotProduct, add_bfloat16_pairs
from rest_lsp.engine.cpu.encodings import ENCODINGS, INPUT_GROUP_BYTES, PANEL, Encoding
from rest_lsp.engine.cpu.machine import (
    AVX512,
    F32,
    HALF_FLOATS,
    I32,
    I64,
    VNNI,
    call,
    emit_prefetch,
    operation,
)
from rest_lsp.engine.quantized import GROUP

TILE_ROWS = 12 if AVX512 else 6  # 24 of AVX-512's 32 registers hold sums, and 12 of AVX2's 16
# These need registers beside their sums: to split pairs of weights, and for integer sums.
_BFLOAT16_ROWS = TILE_ROWS if AVX512 else 5
_INTEGER_ROWS = 6 if VNNI and AVX512 else 4

_ENCODINGS = tuple(dict.fromkeys(ENCODINGS.values()))
_FLOATS, _INTS = ir.VectorType(F32, PANEL), ir.VectorType(I32, PANEL)
_LINE = 64
# Several tiles have time to fetch the whole next panel. A lone one waits for memory, which is
# quickest as a single stream, so it prefetches only this many bytes ahead.
_LEAD = 5120


def load(b: Any, kind: Any, address: Any, offset: Any = 0) -> Any:
    offset = I64(offset) if isinstance(offset, int) else offset
    base = b.inttoptr(address, ir.IntType(8).as_pointer())
    return b.load(b.bitcast(b.gep(base, [offset]), kind.as_pointer()), align=1)


def load_float16(b: Any, count: int, address: Any, offset: int = 0) -> Any:
    floats, ints = ir.VectorType(F32, count), ir.VectorType(I32, count)
    if HALF_FLOATS:
        return b.fpext(load(b, ir.VectorType(ir.HalfType(), count), address, offset), floats)
    # Without the instruction, the bits move into place and a product corrects the exponent.
    bits = b.sext(load(b, ir.VectorType(ir.IntType(16), count), address, offset), ints)
    moved = b.and_(b.shl(bits, ints(13)), ints(0x8FFFFFFF - 2**32))
    return b.fmul(b.bitcast(moved, floats), floats(2.0**112))


def spread(b: Any, value: Any, count: int = PANEL) -> Any:
    vector, firsts = ir.VectorType(value.type, count)(ir.Undefined), ir.VectorType(I32, count)(None)
    return b.shuffle_vector(b.insert_element(vector, value, I32(0)), vector, firsts)


class _Tile:
    """Emits one loop: out[rows, PANEL] (+)= x[rows, depth] @ panel[depth, PANEL]."""

    def __init__(self, builder: Any, encoding: Encoding, rows: int, x: Any, x_stride: Any) -> None:
        self.b, self.encoding = builder, encoding
        self.load, self.spread = partial(load, builder), partial(spread, builder)
        self.load_float16 = partial(load_float16, builder, PANEL)
        self.inputs = [builder.add(x, builder.mul(x_stride, I64(row))) for row in range(rows)]
        self.sums = [cgutils.alloca_once(builder, _FLOATS) for _ in range(rows)]
        for total in self.sums:
            builder.store(_FLOATS(None), total)

    def add_product(self, row: int, first: Any, second: Any) -> None:
        total = self.b.load(self.sums[row])
        total = call(self.b, f"llvm.fmuladd.v{PANEL}f32", _FLOATS, first, second, total)
        self.b.store(total, self.sums[row])

    def add_column(self, weights: Any, column: Any) -> None:
        offset = self.b.mul(column, I64(4))
        for row, address in enumerate(self.inputs):
            self.add_product(row, self.spread(self.load(F32, address, offset)), weights)

    def float32_step(self, w: Any, step: Any) -> None:
        self.add_column(self.load(_FLOATS, w), step)

    def float16_step(self, w: Any, step: Any) -> None:
        self.add_column(self.load_float16(w), step)

    def bfloat16_step(self, w: Any, step: Any) -> None:
        b, pairs, column = self.b, self.load(_INTS, w), self.b.mul(step, I64(2))
        if self.encoding.takes == encodings.BFLOAT16_ROWS:
            for address, total in zip(self.inputs, self.sums, strict=True):
                inputs = self.spread(self.load(I32, address, b.mul(step, I64(4))))
                b.store(add_bfloat16_pairs(b, b.load(total), pairs, inputs), total)
            return
        # A bfloat16 is the top half of a float32, so a lane holds two inputs' weights.
        self.add_column(b.bitcast(b.shl(pairs, _INTS(16)), _FLOATS), column)
        self.add_column(b.bitcast(b.and_(pairs, _INTS(-65536)), _FLOATS), b.add(column, I64(1)))

    def integer_step(self, w: Any, step: Any) -> None:
        b, encoding = self.b, self.encoding
        groups = [b.add(address, b.mul(step, I64(INPUT_GROUP_BYTES))) for address in self.inputs]
        factors, quads = 4 * PANEL * encoding.bits, GROUP // 4 // encoding.scales
        for part in range(encoding.scales):
            sums = (self.spread(self.negated_sum(group, part)) for group in groups)
            dots = [DotProduct(b, encoding.bits, encoding.zero, each) for each in sums]
            for quad in range(part * quads, (part + 1) * quads):
                codes = self.load_codes(w, quad)
                for dot, group in zip(dots, groups, strict=True):
                    dot.add(codes, self.spread(self.load(I32, group, 4 * quad)))
            scales = self.load_float16(w, factors + 2 * PANEL * part)
            for row, group in enumerate(groups):
                both = b.fmul(scales, self.spread(self.load(F32, group, encodings.INPUT_SCALE)))
                self.add_product(row, b.sitofp(dots[row].total(), _FLOATS), both)
        if encoding.has_offset:
            offsets = self.load_float16(w, factors + 2 * PANEL)
            for row, group in enumerate(groups):
                total = self.load(F32, group, encodings.INPUT_SUM)
                self.add_product(row, offsets, self.spread(total))

    def negated_sum(self, group: Any, part: int) -> Any:
        """Of the inputs that meet one of the group's scales."""
        whole = self.load(I32, group, encodings.INPUT_NEGATED_SUM)
        half = self.load(I32, group, encodings.INPUT_NEGATED_HALF)
        return whole if self.encoding.scales == 1 else self.b.sub(whole, half) if part else half

    def load_codes(self, w: Any, quad: int) -> Any:
        b, codes = self.b, _INTS(None)
        for word, shift, width, place in self.encoding.fields(quad):
            field = self.load(_INTS, w, 4 * PANEL * word)
            field = (b.lshr if shift > place else b.shl)(field, _INTS(abs(shift - place)))
            mask = -1 if width == 8 else 0x01010101 * (2**width - 1) << place
            codes = b.or_(codes, b.and_(field, _INTS(mask)))
        return codes

    def prefetch(self, address: Any, size: int) -> None:
        for offset in range(0, size, _LINE):
            emit_prefetch(self.b, self.b.add(address, I64(offset)))

    def store(self, out: Any, out_stride: Any, add: Any) -> None:
        b = self.b
        for row, total in enumerate(self.sums):
            target = b.inttoptr(b.add(out, b.mul(out_stride, I64(row))), _FLOATS.as_pointer())
            with b.if_then(b.icmp_signed("!=", add, I64(0))):
                b.store(b.fadd(b.load(total), b.load(target, align=4)), total)
            b.store(b.load(total), target, align=4)


def _most_rows(encoding: Encoding) -> int:
    if encoding.scales:
        return _INTEGER_ROWS
    return _BFLOAT16_ROWS if encoding.name == "bfloat16" else TILE_ROWS


def _emit_tiles(b: Any, encoding: Encoding, *arguments: Any) -> None:
    """One tile for each row count. It prefetches one of `shares` parts of a panel from `ahead`."""
    rows, x, x_stride, panel, steps, out, out_stride, add, ahead, shares = arguments
    size = encoding.step.itemsize
    ahead_step = b.sdiv(I64(size), shares)
    for count in range(1, _most_rows(encoding) + 1):
        with b.if_then(b.icmp_signed("==", rows, I64(count))):
            tile = _Tile(b, encoding, count, x, x_stride)
            step = getattr(tile, "integer_step" if encoding.scales else f"{encoding.name}_step")
            with cgutils.for_range(b, steps) as loop:
                tile.prefetch(b.add(ahead, b.mul(loop.index, ahead_step)), size)
                step(b.add(panel, b.mul(loop.index, I64(size))), loop.index)
            tile.store(out, out_stride, add)


@intrinsic(prefer_literal=True)
def _run_tile(typing_context: Any, number: Any, arguments: Any) -> Any:
    """The encoding is a constant, not a closure's, because numba's cache is keyed by closures."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        encoding = _ENCODINGS[number.literal_value]
        _emit_tiles(builder, encoding, *cgutils.unpack_tuple(builder, values[1]))
        return context.get_dummy_value()

    return types.void(number, arguments), generate


@cache
def _compiled(encoding: Encoding) -> Any:
    number, most_rows = _ENCODINGS.index(encoding), _most_rows(encoding)
    inputs, size = encoding.inputs, encoding.step.itemsize

    def multiply(
        rows: int, x: int, x_stride: int, panel: int, depth: int,
        out: int, out_stride: int, add: int, ahead: int,
    ) -> None:  # fmt: skip
        tiles, steps = (rows + most_rows - 1) // most_rows, depth // inputs
        for tile in range(tiles):
            first = rows * tile // tiles
            count = rows * (tile + 1) // tiles - first
            share = ahead + steps * (size // tiles) * tile
            if tiles == 1:
                share = panel + _LEAD
            source, target = x + first * x_stride, out + first * out_stride
            both = (count, source, x_stride, panel, steps, target, out_stride, add, share, tiles)
            _run_tile(number, both)

    multiply.__qualname__ = f"multiply_{number}"  # numba names symbols and files by it
    signature = types.void(*[types.int64] * 9)
    return cached(partial(cfunc, signature, error_model="numpy", _nrt=False), multiply)


def multiplier(encoding: Encoding) -> int:
    """The `function` of `multiply`. Only the encodings that a model has are ever compiled."""
    return _compiled(encoding).address


@operation(types.void(*[types.int64] * 10))
def multiply(builder: Any, function: Any, *arguments: Any) -> None:
    """(function, rows, x, x_stride, panel, depth, out, out_stride, add, ahead).

    Any number of rows by one panel. Strides are in bytes. `ahead` is the panel to be read next.
    """
    kind = ir.FunctionType(cgutils.voidptr_t, [I64] * len(arguments))
    builder.call(builder.inttoptr(function, kind.as_pointer()), arguments)
