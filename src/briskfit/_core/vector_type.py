"""Teach Numba the type of `simd`'s vectors, and their operators."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

_I32 = ir.IntType(32)
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
#: LLVM's instruction for lanes of floats, of signed integers and of unsigned ones.
_ARITHMETIC = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.real = isinstance(dtype, types.Float)
        self.signed = getattr(dtype, "signed", False)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A ``value`` of this ``kind`` as the type ``vector``: a scalar goes into every lane."""
    if isinstance(kind, Vector):
        return value
    if not isinstance(vector, Vector):
        return context.cast(builder, value, kind, vector)
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), _I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_I32, vector.lanes)(None))


def go_together(left: Any, right: Any) -> bool:
    """Whether these types are a vector and either its like or a scalar."""
    return isinstance(left, Vector) and (right == left or not isinstance(right, Vector))


def compare(builder: Any, vector: Vector, symbol: str, left: Any, right: Any) -> Any:
    if vector.real:
        method = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
    else:
        method = builder.icmp_signed if vector.signed else builder.icmp_unsigned
    return method(symbol, left, right)


def _define(name: str, function: Callable[..., Any]) -> None:
    """An operator is emitted in place. As an overload, each would be compiled as a function."""

    def result(left: Any, right: Any) -> Any:
        if not go_together(left, right):
            return None
        return Vector(types.boolean, left.lanes) if name in _COMPARISONS else left

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, kind = signature.args
        left, right = args[0], spread(context, builder, args[1], kind, vector)
        if name in _COMPARISONS:
            return compare(builder, vector, _COMPARISONS[name], left, right)
        real, signed, unsigned = _ARITHMETIC[name]
        instruction = real if vector.real else signed if vector.signed else unsigned
        return getattr(builder, instruction)(left, right)

    type_callable(function)(lambda context: result)
    lower_builtin(function, Vector, types.Any)(emit)


for _name in *_COMPARISONS, *_ARITHMETIC:
    _define(_name, getattr(operator, f"__{_name}__"))
for _name in _ARITHMETIC:
    _define(_name, getattr(operator, f"__i{_name}__"))
