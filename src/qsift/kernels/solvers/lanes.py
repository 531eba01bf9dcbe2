"""Sixteen float32 values as one Numba value.

LLVM does not vectorise a search for the largest element, and what it does vectorise it sums in an order
that depends on the processor. Written with these lanes, the solver is vectorised everywhere, in a fixed
order, and compiles quickly; LLVM maps the lanes onto AVX-512, AVX2 or NEON registers.

The names below exist inside compiled functions only. Wherever lanes are expected, a number stands for
sixteen copies of itself. Nothing is bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # Its type hints count the typing context as an argument.

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("float32x16")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned(size: int) -> np.ndarray:
    """Return an unset float32 array that starts on a cache line."""
    spare = np.empty(size + WIDTH, np.float32)
    skip = -spare.ctypes.data % (4 * WIDTH) // 4
    return spare[skip : skip + size]


def padded(rows: int) -> int:
    """Round up to whole lanes."""
    return -(-rows // WIDTH) * WIDTH


def _permute(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INDICES, order))


def _widen(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    vectors = []
    for kind, value in zip(kinds, values, strict=True):
        if kind != _lanes:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(ir.Constant(_VECTOR, None), number, ir.IntType(32)(0))
            value = _permute(builder, first, [0] * WIDTH)
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any], result: Any = _lanes) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_widen(context, builder, signature.args, values))

    return lambda *kinds: (result(*kinds), generate)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32"), vectors)


def _choose(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _largest(builder: Any, vector: Any) -> Any:
    for distance in (8, 4, 2, 1):
        other = _permute(builder, vector, [lane ^ distance for lane in range(WIDTH)])
        vector = _choose(builder, vector, other, vector, other)
    return builder.extract_element(vector, ir.IntType(32)(0))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """``array[start : start + 16]`` of a contiguous float32 array, counted as if it were flat."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4, typ=_VECTOR)

    return (_lanes(array, types.intp), generate) if array.dtype == types.float32 else None


@intrinsic
def spread(_: Any, array: Any, position: Any) -> Any:
    """Sixteen copies of ``array[position]``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return _widen(context, builder, [array.dtype], [builder.load(builder.gep(data, [values[1]]))])[0]

    return _lanes(array, types.intp), generate


@intrinsic
def gather(_: Any, array: Any, start: Any, stride: Any) -> Any:
    """``array[start::stride][:16]``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        vector = ir.Constant(_VECTOR, None)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, builder.load(pointer), ir.IntType(32)(lane))
            pointer = builder.gep(pointer, [values[2]])
        return vector

    return (_lanes(array, types.intp, types.intp), generate) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    """``array[start : start + 16] = value``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (vector,) = _widen(context, builder, [value], values[2:])
        builder.store(vector, _address(context, builder, array, *values[:2]), align=4)
        return context.get_dummy_value()

    return (types.none(array, types.intp, value), generate) if array.dtype == types.float32 else None


@intrinsic
def fill(_: Any, number: Any) -> Any:
    """Sixteen copies of a number."""
    return _lanewise(lambda builder, vector: vector)(number)


@intrinsic
def count(_: Any) -> Any:
    """0, 1, ..., 15."""
    return _lanewise(lambda builder: ir.Constant(_VECTOR, [float(lane) for lane in range(WIDTH)]))()


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``."""
    return _lanewise(lambda builder, *vectors: _call(builder, "fmuladd", *vectors))(a, b, c)


@intrinsic
def fnma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """``c - a * b``."""
    return _lanewise(lambda builder, x, *others: _call(builder, "fmuladd", builder.fneg(x), *others))(a, b, c)


@intrinsic
def nearest(_: Any, a: Any) -> Any:
    """The nearest whole number."""
    return _lanewise(lambda builder, vector: _call(builder, "rint", vector))(a)


@intrinsic
def if_above(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then if a > b else otherwise``, lane by lane."""
    return _lanewise(_choose)(a, b, then, otherwise)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """The larger of the two, lane by lane."""
    return _lanewise(lambda builder, x, y: _choose(builder, x, y, x, y))(a, b)


@intrinsic
def largest(_: Any, a: Any) -> Any:
    """The largest lane, as a number."""
    return _lanewise(_largest, types.float32)(a)


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
    generate = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b))()[1]
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(operation, *kinds)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
