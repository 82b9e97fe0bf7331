"""The inner loop of every matrix product, written as LLVM IR for each weight type and row count.

A weight matrix is cut into panels of PANEL outputs, each stored in the order it is read. A tile
multiplies up to TILE_ROWS input rows by one panel with every sum in a register, so a small tree
costs one stream over the weights, as one token does. Each sum is taken in the same order whatever
the row count, which makes a row's result independent of the other rows, bit for bit.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from rest_lsp.engine.compiling import kernel
from rest_lsp.engine.cpu.machine import (
    AVX2,
    AVX512,
    F32,
    HALF_FLOATS,
    I32,
    I64,
    VNNI,
    call,
    operation,
)

# 24 of AVX-512's 32 registers hold sums, and 12 of AVX2's 16.
PANEL, TILE_ROWS = (32, 12) if AVX512 else (16, 6)

FLOAT32, FLOAT16, BFLOAT16, INT8 = range(4)

GROUP = 32
"""int8 values share a scale in groups of this many inputs."""
GROUP_BYTES = PANEL * (GROUP + 4)
"""A group in a panel: [GROUP / 4, PANEL, 4] weights plus 128, then PANEL float32 scales."""
INPUT_GROUP_BYTES = GROUP + 8
"""A group in an int8 input row: the values, their float32 scale, and -128 times their sum."""

INTEGER_INPUTS = AVX2
"""Whether int8 weights take int8 input rows. Other processors convert the weights to floats."""

# These need registers beside their sums: to split pairs of weights, and for integer sums.
_BFLOAT16_ROWS = TILE_ROWS if AVX512 else 5
_INT8_ROWS = 6 if VNNI else 4

_FLOATS, _INTS = ir.VectorType(F32, PANEL), ir.VectorType(I32, PANEL)
_LINE = 64


class _Tile:
    """Emits one loop: out[rows, PANEL] (+)= x[rows, depth] @ panel[depth, PANEL]."""

    def __init__(self, builder: Any, rows: int, x: Any, x_stride: Any) -> None:
        self.b = builder
        self.inputs = [builder.add(x, builder.mul(x_stride, I64(row))) for row in range(rows)]
        self.sums = [cgutils.alloca_once(builder, _FLOATS) for _ in range(rows)]
        for total in self.sums:
            builder.store(_FLOATS(None), total)

    def load(self, kind: Any, address: Any, offset: Any = 0) -> Any:
        offset = I64(offset) if isinstance(offset, int) else offset
        base = self.b.inttoptr(address, ir.IntType(8).as_pointer())
        return self.b.load(self.b.bitcast(self.b.gep(base, [offset]), kind.as_pointer()), align=1)

    def spread(self, value: Any) -> Any:
        vector = ir.VectorType(value.type, PANEL)(ir.Undefined)
        return self.b.shuffle_vector(
            self.b.insert_element(vector, value, I32(0)), vector, _INTS(None)
        )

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
        self.add_column(
            self.b.fpext(self.load(ir.VectorType(ir.HalfType(), PANEL), w), _FLOATS), step
        )

    def bfloat16_step(self, w: Any, step: Any) -> None:
        # A bfloat16 is the top half of a float32, so a lane holds two inputs' weights.
        b, pairs, column = self.b, self.load(_INTS, w), self.b.mul(step, I64(2))
        self.add_column(b.bitcast(b.shl(pairs, _INTS(16)), _FLOATS), column)
        self.add_column(b.bitcast(b.and_(pairs, _INTS(-65536)), _FLOATS), b.add(column, I64(1)))

    def int8_float_step(self, w: Any, step: Any) -> None:
        b, scales = self.b, self.load(_FLOATS, w, PANEL * GROUP)
        with cgutils.for_range(b, I64(GROUP // 4)) as quad:
            quads = self.load(_INTS, w, b.mul(quad.index, I64(4 * PANEL)))
            quads = b.xor(quads, _INTS(0x80808080 - 2**32))
            column = b.add(b.mul(step, I64(GROUP)), b.mul(quad.index, I64(4)))
            for byte in range(4):
                signed = b.ashr(b.shl(quads, _INTS(24 - 8 * byte)), _INTS(24))
                self.add_column(b.fmul(b.sitofp(signed, _FLOATS), scales), b.add(column, I64(byte)))

    def int8_integer_step(self, w: Any, step: Any) -> None:
        b = self.b
        groups = [b.add(address, b.mul(step, I64(INPUT_GROUP_BYTES))) for address in self.inputs]
        # VNNI wants unsigned weights; the start value takes their offset back out.
        starts = (self.load(I32, group, GROUP + 4) if VNNI else I32(0) for group in groups)
        dots = [self.spread(start) for start in starts]
        for quad in range(GROUP // 4):
            weights = self.load(_INTS, w, quad * 4 * PANEL)
            for row, group in enumerate(groups):
                dots[row] = self._dot(
                    dots[row], weights, self.spread(self.load(I32, group, 4 * quad))
                )
        scales = self.load(_FLOATS, w, PANEL * GROUP)
        for row, group in enumerate(groups):
            both = b.fmul(scales, self.spread(self.load(F32, group, GROUP)))
            self.add_product(row, b.sitofp(dots[row], _FLOATS), both)

    def _dot(self, *operands: Any) -> Any:
        """total + four products of bytes in each lane, a register at a time."""
        b, width, parts = self.b, 16 if VNNI else 8, []
        for first in range(0, PANEL, width):
            lanes = _lanes(first, width)
            registers = [b.shuffle_vector(operand, operand, lanes) for operand in operands]
            parts.append((_vnni_dot if VNNI else _avx2_dot)(b, *registers))
        while len(parts) > 1:
            width *= 2
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [b.shuffle_vector(*pair, _lanes(0, width)) for pair in pairs]
        return parts[0]

    def prefetch(self, address: Any, size: int) -> None:
        for offset in range(0, size, _LINE):
            pointer = self.b.inttoptr(self.b.add(address, I64(offset)), ir.IntType(8).as_pointer())
            call(self.b, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))

    def store(self, out: Any, out_stride: Any, add: Any) -> None:
        b = self.b
        for row, total in enumerate(self.sums):
            target = b.inttoptr(b.add(out, b.mul(out_stride, I64(row))), _FLOATS.as_pointer())
            with b.if_then(b.icmp_signed("!=", add, I64(0))):
                b.store(b.fadd(b.load(total), b.load(target, align=4)), total)
            b.store(b.load(total), target, align=4)


def _lanes(first: int, count: int) -> Any:
    return ir.VectorType(I32, count)(list(range(first, first + count)))


def _vnni_dot(b: Any, total: Any, weights: Any, inputs: Any) -> Any:
    return call(b, "llvm.x86.avx512.vpdpbusd.512", total.type, total, weights, inputs)


def _avx2_dot(b: Any, total: Any, weights: Any, inputs: Any) -> Any:
    """The same sums. A weight's sign moves to its input, so that two products fit 16 bits."""
    octets, shorts = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
    signed = b.xor(b.bitcast(weights, octets), octets(-128))
    sizes = call(b, "llvm.abs.v32i8", octets, signed, ir.IntType(1)(0))
    flipped = call(b, "llvm.x86.avx2.psign.b", octets, b.bitcast(inputs, octets), signed)
    pairs = call(b, "llvm.x86.avx2.pmadd.ub.sw", shorts, sizes, flipped)
    total = b.add(total, call(b, "llvm.x86.avx2.pmadd.wd", total.type, pairs, shorts(1)))
    # Empty assembly pins the sum here. LLVM would put off the additions, and run out of registers.
    return b.asm(ir.FunctionType(total.type, [total.type]), "", "=x,0", [total], side_effect=True)


def _tiles(step: Callable[..., None], inputs: int, size: int, most_rows: int = TILE_ROWS) -> Any:
    """A kernel whose loop takes `inputs` columns and `size` bytes of the panel at each step."""

    @operation(types.void(*[types.int64] * 10))
    def run(b: Any, *arguments: Any) -> None:
        rows, x, x_stride, panel, depth, out, out_stride, add, ahead, shares = arguments
        ahead_step = b.sdiv(I64(size), shares)
        for count in range(1, most_rows + 1):
            with b.if_then(b.icmp_signed("==", rows, I64(count))):
                tile = _Tile(b, count, x, x_stride)
                with cgutils.for_range(b, b.sdiv(depth, I64(inputs))) as loop:
                    tile.prefetch(b.add(ahead, b.mul(loop.index, ahead_step)), size)
                    step(tile, b.add(panel, b.mul(loop.index, I64(size))), loop.index)
                tile.store(out, out_stride, add)

    def multiply(
        rows: int, x: int, x_stride: int, panel: int, depth: int,
        out: int, out_stride: int, add: int, ahead: int,
    ) -> None:  # fmt: skip
        """Any number of rows by one panel. Prefetches a panel's worth from `ahead`."""
        tiles = (rows + most_rows - 1) // most_rows
        for tile in range(tiles):
            first = rows * tile // tiles
            count = rows * (tile + 1) // tiles - first
            share = ahead + depth // inputs * (size // tiles) * tile
            source, target = x + first * x_stride, out + first * out_stride
            run(count, source, x_stride, panel, depth, target, out_stride, add, share, tiles)

    multiply.__qualname__ = step.__name__  # numba names symbols by it
    return kernel()(multiply)


multiply_float32 = _tiles(_Tile.float32_step, 1, 4 * PANEL)
# Without the instruction, LLVM would abort over a missing function. `packing` widens the weights.
multiply_float16 = _tiles(_Tile.float16_step, 1, 2 * PANEL) if HALF_FLOATS else multiply_float32
multiply_bfloat16 = _tiles(_Tile.bfloat16_step, 2, 4 * PANEL, _BFLOAT16_ROWS)
multiply_int8 = (
    _tiles(_Tile.int8_integer_step, GROUP, GROUP_BYTES, _INT8_ROWS)
    if INTEGER_INPUTS
    else _tiles(_Tile.int8_float_step, GROUP, GROUP_BYTES)
)
