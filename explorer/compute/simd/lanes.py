"""One SIMD register as a Numba value, so that a kernel written for one problem solves several at once.

LLVM's auto-vectoriser neither keeps a tile in registers nor vectorises across problems; with this type the
kernels do so explicitly and still read as scalar code. ``+ - * /`` work between lanes and with plain numbers.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from explorer.arrays import Floats
from explorer.compute.jit import compile_kernel

# Inside kernels: a register of numbers, and a raw pointer to numbers or to registers.
Lanes = Any
Pointer = Any


def _get_target_features() -> set[str]:
    """The CPU features that Numba compiles for, which ``NUMBA_CPU_NAME`` and other settings can restrict.

    They are part of Numba's cache key, so a cached kernel always has the register width that is derived from them.
    """
    settings: Any = config
    if settings.CPU_FEATURES is not None:
        return {feature[1:] for feature in settings.CPU_FEATURES.split(",") if feature.startswith("+")}
    host_features = (name for name, is_present in binding.get_host_cpu_features().items() if is_present)
    return {name for name in host_features if settings.ENABLE_AVX or not name.startswith("avx")}


_features = _get_target_features()
REGISTER_BYTES = 64 if "avx512f" in _features else 32 if _features & {"avx", "avx2"} else 16
REGISTER_COUNT = 16 if binding.get_process_triple().startswith("x86_64") and REGISTER_BYTES < 64 else 32

kernel: Callable[..., Any] = compile_kernel(error_model="numpy")
_INTERNAL_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
subroutine: Callable[..., Any] = njit(**_INTERNAL_OPTIONS)
inlined: Callable[..., Any] = njit(forceinline=True, **_INTERNAL_OPTIONS)
intrinsic: Callable[..., Any] = extending.intrinsic


def lane_count(dtype: DTypeLike) -> int:
    """How many numbers of ``dtype`` a register holds."""
    return REGISTER_BYTES // np.dtype(dtype).itemsize


def workspace(registers: int, dtype: DTypeLike) -> Floats:
    """Allocate an uninitialised, aligned buffer of ``registers`` registers, as `get_register_pointer` requires."""
    raw = np.empty((registers + 1) * REGISTER_BYTES, np.uint8)
    start = -raw.ctypes.data % REGISTER_BYTES
    return raw[start : start + registers * REGISTER_BYTES].view(dtype)


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = REGISTER_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Lanes{dtype.bitwidth}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _shuffle(builder: Any, first: Any, second: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices))


def _convert_to_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: _LanesType) -> Any:
    if kind == lanes:
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), ir.IntType(32)(0))
    return _shuffle(builder, first, empty, [0] * lanes.count)


def _define_operator(function: Any, instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, _LanesType)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        operands = [_convert_to_lanes(context, builder, value, kind, signature.return_type) for value, kind in pairs]
        return getattr(builder, instruction)(*operands, flags=("contract",))

    type_callable(function)(lambda _: result_type)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, "i" + _name), _instruction)


@intrinsic
def get_data_pointer(_: Any, array: Any) -> Any:
    """A pointer to a C-contiguous array's numbers. Unlike the array it costs nothing to pass or index."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return (types.CPointer(array.dtype)(array), lower) if array.layout == "C" else None


@intrinsic
def get_register_pointer(_: Any, array: Any) -> Any:
    """A pointer to the registers of a `workspace`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(numbers, context.get_value_type(signature.return_type))

    return types.CPointer(_LanesType(array.dtype))(array), lower


@intrinsic
def count_lanes(_: Any, registers: Any) -> Any:
    """The number of lanes, as a compile-time constant."""
    return types.intp(registers), lambda context, *_: context.get_constant(types.intp, registers.dtype.count)


@intrinsic
def broadcast(_: Any, registers: Any, number: Any) -> Any:
    """``number`` in every lane of a register of the kind that ``registers`` points to."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _convert_to_lanes(context, builder, values[1], signature.args[1], registers.dtype)

    return registers.dtype(registers, number), lower


def _get_address(context: Any, builder: Any, pointer: Any, index: Any, lanes: _LanesType) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), context.get_value_type(lanes).as_pointer())


@intrinsic
def load(_: Any, numbers: Any, index: Any) -> Any:
    """The register that starts at ``numbers[index]``."""
    lanes = _LanesType(numbers.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_get_address(context, builder, values[0], values[1], lanes), align=1)

    return lanes(numbers, types.intp), lower


@intrinsic
def store(_: Any, numbers: Any, index: Any, lanes: Any) -> Any:
    """Write a register from ``numbers[index]`` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _get_address(context, builder, values[0], values[1], lanes), align=1)

    return (types.void(numbers, types.intp, lanes), lower) if lanes.dtype == numbers.dtype else None


@intrinsic
def extract_lane(_: Any, lanes: Any, index: Any) -> Any:
    """The number in one lane."""
    return lanes.dtype(lanes, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def insert_lane(_: Any, lanes: Any, index: Any, number: Any) -> Any:
    """A copy with one lane changed."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.insert_element(values[0], values[2], values[1])

    return lanes(lanes, types.intp, lanes.dtype), lower


@intrinsic
def sum_lanes(_: Any, lanes: Any) -> Any:
    """The sum over the lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, step = values[0], lanes.count
        while step := step // 2:
            total = builder.fadd(total, _shuffle(builder, total, total, [i ^ step for i in range(lanes.count)]))
        return builder.extract_element(total, ir.IntType(32)(0))

    return lanes.dtype(lanes), lower


@intrinsic
def transpose(_: Any, registers: Any, start: Any) -> Any:
    """Transpose, in place, the square of `count_lanes` registers from ``registers[start]`` on."""
    count = registers.dtype.count

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        slots = [builder.gep(values[0], [builder.add(values[1], values[1].type(row))]) for row in range(count)]
        rows, step = [builder.load(slot) for slot in slots], count
        while step := step // 2:
            low = [count + i - step if i & step else i for i in range(count)]
            high = [low_index + step for low_index in low]
            rows = [_shuffle(builder, rows[i & ~step], rows[i | step], high if i & step else low) for i in range(count)]
        for row, slot in zip(rows, slots, strict=True):
            builder.store(row, slot)

    return types.void(registers, types.intp), lower


@intrinsic
def sqrt(_: Any, lanes: Any) -> Any:
    """The square root of each lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        name = f"llvm.sqrt.v{lanes.count}f{lanes.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return lanes(lanes), lower


@intrinsic
def compute_binary_scale(_: Any, lanes: Any) -> Any:
    """For positive x, (2^-e, e) with x · 2^-e in [1, 2). An overflowed x gives a factor of zero or -infinity."""
    bits = lanes.dtype.bitwidth
    fraction_bits, bias = (52, 1023) if bits == 64 else (23, 127)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def broadcast_integer(number: int) -> Any:
            return ir.Constant(ir.VectorType(ir.IntType(bits), lanes.count), [number] * lanes.count)

        field = builder.and_(
            builder.bitcast(values[0], broadcast_integer(0).type), broadcast_integer((2 * bias + 1) << fraction_bits)
        )
        factor = builder.bitcast(builder.sub(broadcast_integer(2 * bias << fraction_bits), field), values[0].type)
        exponent = builder.sub(builder.lshr(field, broadcast_integer(fraction_bits)), broadcast_integer(bias))
        narrow = builder.trunc(exponent, ir.VectorType(ir.IntType(32), lanes.count)) if bits == 64 else exponent
        return context.make_tuple(builder, signature.return_type, [factor, builder.sitofp(narrow, values[0].type)])

    return types.UniTuple(lanes, 2)(lanes), lower


@inlined
def compute_scaled_log(mantissa: Lanes, exponent: Lanes) -> Lanes:
    """log(mantissa · 2^exponent) for a mantissa in [1, 2), by the series of atanh; the error is under 1e-16."""
    ratio = (mantissa - math.sqrt(2.0)) / (mantissa + math.sqrt(2.0))
    square = ratio * ratio
    series = square * (2.0 / 19.0) + 2.0 / 17.0
    for odd in range(15, 0, -2):
        series = series * square + 2.0 / odd
    return series * ratio + (exponent + 0.5) * math.log(2.0)


@inlined
def log(lanes: Lanes) -> Lanes:
    """The natural logarithm of each lane, which must be positive."""
    factor, exponent = compute_binary_scale(lanes)
    return compute_scaled_log(lanes * factor, exponent)


@subroutine
def interleave(
    work: Pointer, start: int, size: int, first: Pointer, first_starts: Pointer, second: Pointer, second_starts: Pointer
) -> None:
    """Put one problem in each lane: lane l of ``work[start + i]`` becomes the sum of the two numbers at
    ``first[first_starts[l] + i]`` and ``second[second_starts[l] + i]``, for i < ``size``."""
    full_length = size - size % count_lanes(work)
    for offset in range(0, full_length, count_lanes(work)):
        for each in range(count_lanes(work)):
            total = load(first, first_starts[each] + offset) + load(second, second_starts[each] + offset)
            work[start + offset + each] = total
        transpose(work, start + offset)
    for offset in range(full_length, size):
        total = broadcast(work, 0.0)
        for each in range(count_lanes(work)):
            number = first[first_starts[each] + offset] + second[second_starts[each] + offset]
            total = insert_lane(total, each, number)
        work[start + offset] = total


@subroutine
def deinterleave(work: Pointer, start: int, size: int, out: Pointer, out_starts: Pointer) -> None:
    """Copy lane l of ``work[start + i]`` to ``out[out_starts[l] + i]``, overwriting that part of ``work``."""
    full_length = size - size % count_lanes(work)
    for offset in range(0, full_length, count_lanes(work)):
        transpose(work, start + offset)
        for each in range(count_lanes(work)):
            store(out, out_starts[each] + offset, work[start + offset + each])
    for offset in range(full_length, size):
        for each in range(count_lanes(work)):
            out[out_starts[each] + offset] = extract_lane(work[start + offset], each)
