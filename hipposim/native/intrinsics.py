"""The few machine operations that Numba does not offer. They work only inside compiled code."""

import platform
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# Numba hides the first parameter of an intrinsic from its callers, which its type hints miss.
intrinsic: Any = extending.intrinsic

KERNEL = types.void(types.int64, types.int64, types.int64, types.int64)

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FLUSH_DENORMALS = 0x8040
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _call(builder: Any, name: str, *arguments: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def pointer(_: Any, address: Any, dtype: Any) -> Any:
    """Index memory with no bounds, shape or reference count."""
    result = types.CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(types.int64, dtype), generate


@intrinsic(prefer_literal=True)
def scratch(_: Any, size: Any, dtype: Any) -> Any:
    """Numbers on the stack, which the compiler knows to overlap nothing else."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        kind = context.get_value_type(dtype.instance_type)
        return cgutils.alloca_once(builder, kind, size=size.literal_value)

    return types.CPointer(dtype.instance_type)(size, dtype), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to load memory that will soon be needed."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        place = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", place, _I32(0), _I32(3), _I32(1))

    return types.void(types.int64), generate


@intrinsic
def select(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice with no branch, so that loops stay vectorised."""
    return if_true(types.boolean, if_true, if_true), lambda _c, builder, _s, a: builder.select(*a)


def _in_32_bits(instruction: str) -> Any:
    """Numba widens integers to 64 bits, which halves a vector and has no fast product."""

    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        signature = types.uint32(types.uint32, types.uint32)
        return signature, lambda _c, builder, _s, given: getattr(builder, instruction)(*given)

    return operation


add32, multiply32, shift32, xor32 = map(_in_32_bits, ("add", "mul", "lshr", "xor"))


def _reinterpreted(given: Any, family: str) -> Any:
    result = getattr(types, f"{family}{given.bitwidth}")

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(given), generate


@intrinsic
def float_of_bits(_: Any, bits: Any) -> Any:
    return _reinterpreted(bits, "float")


@intrinsic
def bits_of_float(_: Any, value: Any) -> Any:
    return _reinterpreted(value, "int")


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.uint32(types.uint32), lambda _c, builder, _s, a: builder.cttz(
        a[0], ir.IntType(1)(1)
    )


@intrinsic
def call_kernel(_: Any, address: Any, table: Any, tile: Any, first_step: Any, steps: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [_I64] * 4).as_pointer()
        builder.call(builder.inttoptr(arguments[0], kind), arguments[1:])

    return types.void(*[types.int64] * 5), generate


def _word(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _I64.as_pointer())


@intrinsic
def atomic_load(_: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_word(builder, arguments[0]), "acquire", 8)

    return types.int64(types.int64), generate


@intrinsic
def atomic_add(_: Any, address: Any, amount: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", _word(builder, arguments[0]), arguments[1], "acq_rel")

    return types.int64(types.int64, types.int64), generate


@intrinsic
def atomic_replace(_: Any, address: Any, old: Any, new: Any) -> Any:
    """Store `new` if the word still holds `old`, and say whether it did."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        outcome = builder.cmpxchg(
            _word(builder, arguments[0]), *arguments[1:], "acq_rel", "acquire"
        )
        return builder.extract_value(outcome, 1)

    return types.boolean(types.int64, types.int64, types.int64), generate


@intrinsic
def pause(_: Any) -> Any:
    def generate(_context: Any, builder: Any, *_: Any) -> None:
        if _IS_X86:
            _call(builder, "llvm.x86.sse2.pause")

    return types.void(), generate


@intrinsic
def flush_denormals(_: Any, on: Any) -> Any:
    """Decaying variables pass through denormal numbers, which are very slow on many x86 chips."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        if _IS_X86:
            register = cgutils.alloca_once(builder, _I32)
            address = builder.bitcast(register, cgutils.voidptr_t)
            _call(builder, "llvm.x86.sse.stmxcsr", address)
            others = builder.and_(builder.load(register), _I32(~_FLUSH_DENORMALS))
            wanted = builder.select(arguments[0], _I32(_FLUSH_DENORMALS), _I32(0))
            builder.store(builder.or_(others, wanted), register)
            _call(builder, "llvm.x86.sse.ldmxcsr", address)

    return types.void(types.boolean), generate
