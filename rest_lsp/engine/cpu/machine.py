"""Machine operations that numba lacks: raw pointers, atomics, and arithmetic that vectorises."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

_, _NAME, _LISTED = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = set(_LISTED.split(","))
X86 = "+sse2" in _FEATURES
AVX2 = "+avx2" in _FEATURES
AVX512 = "+avx512f" in _FEATURES
VNNI = ("+avx512vnni" if AVX512 else "+avxvnni") in _FEATURES
ARM_DOT = "+dotprod" in _FEATURES or _NAME.startswith("apple-m")  # macOS may list no features
# AMD's instruction does twice the work of a float32 one. Intel's takes longer than two of those.
BFLOAT16_DOT = {"+avx512bf16", "+sse4a"} <= _FEATURES
HALF_FLOATS = not X86 or "+f16c" in _FEATURES

I16, I32, I64, F32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
LOG2_E = 1.4426950408889634


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *arguments)`, which writes LLVM IR, callable from kernels."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            given = cgutils.unpack_tuple(builder, packed[0])
            pairs = zip(given, _.args[0], signature.args, strict=True)
            result = emit(builder, *(context.cast(builder, *pair) for pair in pairs))
            return context.get_dummy_value() if signature.return_type == types.void else result

        def typed(typing_context: Any, *arguments: Any) -> Any:
            return signature.return_type(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typed)

    return decorate


def _pointer_to(element: Any, llvm_type: Any) -> Any:
    signature = types.CPointer(element)(types.int64)
    return operation(signature)(lambda b, address: b.inttoptr(address, llvm_type.as_pointer()))


floats = _pointer_to(types.float32, F32)
shorts = _pointer_to(types.int16, I16)
ints = _pointer_to(types.int32, I32)
longs = _pointer_to(types.int64, I64)


@operation(types.int64(types.int64, types.int64))
def fetch_add(builder: Any, address: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", builder.inttoptr(address, I64.as_pointer()), amount, "acq_rel")


@operation(types.int64(types.int64))
def atomic_load(builder: Any, address: Any) -> Any:
    return builder.load_atomic(builder.inttoptr(address, I64.as_pointer()), "acquire", 8)


def emit_prefetch(builder: Any, address: Any) -> None:
    pointer = builder.inttoptr(address, ir.IntType(8).as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))


prefetch = operation(types.void(types.int64))(emit_prefetch)


@operation(types.void())
def pause(builder: Any) -> None:
    if X86:
        call(builder, "llvm.x86.sse2.pause", ir.VoidType())


@operation(types.void())
def yield_core(builder: Any) -> None:
    call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", I32)


@operation(types.float32(types.float32, types.float32))
def larger(builder: Any, first: Any, second: Any) -> Any:
    result = call(builder, "llvm.maxnum.f32", F32, first, second)
    result.fastmath.update(("nnan", "nsz"))
    return result


def _clamped(builder: Any, value: Any, most: float) -> Any:
    for comparison, limit in ((">", F32(-most)), ("<", F32(most))):
        value = builder.select(builder.fcmp_ordered(comparison, value, limit), value, limit)
    return value


@operation(types.int16(types.float32))
def float16_bits(builder: Any, value: Any) -> Any:
    """Of the nearest finite float16. Only for a processor with HALF_FLOATS."""
    value = _clamped(builder, value, 65504)
    return builder.bitcast(builder.fptrunc(value, ir.HalfType()), I16) if HALF_FLOATS else I16(0)


@operation(types.int16(types.float32))
def bfloat16_bits(builder: Any, value: Any) -> Any:
    rounded = builder.add(builder.bitcast(value, I32), I32(0x8000))
    return builder.trunc(builder.lshr(rounded, I32(16)), I16)


# 2^f on [-0.5, 0.5], highest power first: a Chebyshev fit, good to float32's last bit or two.
_EXP2 = (1.5461445e-4, 1.3400428e-3, 9.6180567e-3, 5.5503272e-2, 0.24022651, 0.69314721, 1.0)


def power_of_two(b: Any, power: Any, whole_numbers: Any) -> Any:
    """For a float or a vector of them, within 100 of zero. `whole_numbers` is its type as int32."""
    kind = power.type
    # This sum has no bits left for a fraction, and has the nearest whole number in its lowest.
    rounded = b.fadd(power, kind(1.5 * 2**23))
    fraction = b.fsub(power, b.fsub(rounded, kind(1.5 * 2**23)))
    name, value = "llvm.fmuladd." + ("f32" if kind == F32 else f"v{kind.count}f32"), kind(_EXP2[0])
    for coefficient in _EXP2[1:]:
        value = call(b, name, kind, value, fraction, kind(coefficient))
    exponent = b.shl(b.bitcast(rounded, whole_numbers), whole_numbers(23))
    return b.bitcast(b.add(b.bitcast(value, whole_numbers), exponent), kind)


@operation(types.float32(types.float32))
def exp(builder: Any, x: Any) -> Any:
    """e^x, held between 2^-80 and 2^80 so that no later product is a slow denormal."""
    return power_of_two(builder, _clamped(builder, builder.fmul(x, F32(LOG2_E)), 80), I32)
