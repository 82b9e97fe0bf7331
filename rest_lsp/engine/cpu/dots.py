"""Sums of products of narrow numbers, as LLVM IR for each kind of processor.

Operands are vectors of 32-bit lanes. A lane holds four weights' codes, or four int8 inputs, and
every processor gives the same integers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir

from rest_lsp.engine.cpu.machine import ARM_DOT, AVX2, AVX512, I16, I32, VNNI, call

_I8 = ir.IntType(8)
_REGISTER_LANES = 16 if VNNI and AVX512 else 8 if AVX2 else 4


class DotProduct:
    """Adds up (code - zero) * input in each lane. `negated_sum` is minus the sum of the inputs."""

    def __init__(self, builder: Any, bits: int, zero: int, negated_sum: Any) -> None:
        self._b = builder
        # Arm's instruction takes signed codes. With neither that nor VNNI, products are added in
        # 16 bits first, where two of 8-bit codes fit only if signed.
        self._signed = bits == 8 and not VNNI
        self._room = 1 if bits == 8 else 32767 // (2 * 127 * (2**bits - 1))
        self._total = builder.mul(negated_sum, negated_sum.type(0 if self._signed else zero))
        self._pairs, self._pending = negated_sum.type(None), 0

    def add(self, codes: Any, inputs: Any) -> None:
        if self._signed:
            codes = self._b.xor(codes, codes.type(0x80808080 - 2**32))
        if VNNI or ARM_DOT:
            dot = _vnni if VNNI else _arm_dot
            self._total = _by_register(self._b, dot, self._total, codes, inputs)
            return
        add = partial(_avx2_pairs, signed=self._signed) if AVX2 else _portable_pairs
        self._pairs = _by_register(self._b, add, self._pairs, codes, inputs)
        self._pending += 1
        if self._pending == self._room:
            self.total()

    def total(self) -> Any:
        if self._pending:
            widen = _avx2_widen if AVX2 else _portable_widen
            self._total = _by_register(self._b, widen, self._total, self._pairs)
            self._pairs, self._pending = self._pairs.type(None), 0
        return self._total


def add_bfloat16_pairs(b: Any, total: Any, weights: Any, inputs: Any) -> Any:
    """For BFLOAT16_DOT. Each lane holds two bfloat16, and `total` is of floats."""

    def emit(b: Any, total: Any, *pairs: Any) -> Any:
        return call(b, "llvm.x86.avx512bf16.dpbf16ps.512", total.type, total, *pairs)

    return _by_register(b, emit, total, weights, inputs)


def _by_register(b: Any, emit: Callable[..., Any], *operands: Any) -> Any:
    def lanes(first: int, count: int) -> Any:
        return ir.VectorType(I32, count)(list(range(first, first + count)))

    parts = [
        emit(b, *(b.shuffle_vector(x, x, lanes(first, _REGISTER_LANES)) for x in operands))
        for first in range(0, operands[0].type.count, _REGISTER_LANES)
    ]
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [b.shuffle_vector(low, high, lanes(0, 2 * low.type.count)) for low, high in pairs]
    return parts[0]


def _as(b: Any, element: Any, vector: Any) -> Any:
    count = vector.type.count * vector.type.element.width // element.width
    return b.bitcast(vector, ir.VectorType(element, count))


def _vnni(b: Any, total: Any, codes: Any, inputs: Any) -> Any:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * _REGISTER_LANES}"
    return call(b, name, total.type, total, codes, inputs)


def _arm_dot(b: Any, total: Any, codes: Any, inputs: Any) -> Any:
    name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
    return call(b, name, total.type, total, _as(b, _I8, codes), _as(b, _I8, inputs))


def _avx2_pairs(b: Any, pairs: Any, codes: Any, inputs: Any, signed: bool) -> Any:
    pairs, codes, inputs = _as(b, I16, pairs), _as(b, _I8, codes), _as(b, _I8, inputs)
    if signed:  # The instruction takes unsigned weights, so their signs move to the inputs.
        inputs = call(b, "llvm.x86.avx2.psign.b", inputs.type, inputs, codes)
        codes = call(b, "llvm.abs.v32i8", codes.type, codes, ir.IntType(1)(0))
    pairs = b.add(pairs, call(b, "llvm.x86.avx2.pmadd.ub.sw", pairs.type, codes, inputs))
    return _as(b, I32, pairs if signed else _pinned(b, pairs))


def _avx2_widen(b: Any, total: Any, pairs: Any) -> Any:
    pairs = _as(b, I16, pairs)
    return _pinned(
        b, b.add(total, call(b, "llvm.x86.avx2.pmadd.wd", total.type, pairs, pairs.type(1)))
    )


def _pinned(b: Any, value: Any) -> Any:
    """Without this empty assembly, LLVM would put off the additions and run out of registers."""
    return b.asm(ir.FunctionType(value.type, [value.type]), "", "=x,0", [value], side_effect=True)


def _halves(b: Any, vector: Any) -> tuple[Any, Any]:
    """The signed low and high half of each element."""
    shift = vector.type(vector.type.element.width // 2)
    return b.ashr(b.shl(vector, shift), shift), b.ashr(vector, shift)


def _portable_pairs(b: Any, pairs: Any, codes: Any, inputs: Any) -> Any:
    pairs = _as(b, I16, pairs)
    for code, value in zip(*(_halves(b, _as(b, I16, x)) for x in (codes, inputs)), strict=True):
        pairs = b.add(pairs, b.mul(code, value))
    return _as(b, I32, pairs)


def _portable_widen(b: Any, total: Any, pairs: Any) -> Any:
    return b.add(total, b.add(*_halves(b, pairs)))
