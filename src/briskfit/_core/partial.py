"""Vectors at the end of an array, and at scattered places. Generic LLVM, like those of `simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from briskfit._core.simd import _FEATURES, Vector, _address, _call, _suffix, _with_constants

_I32 = ir.IntType(32)


def _window(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    """The address of ``args[0][args[1]]`` as a vector, and the mask of its lanes in the array."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    numbers = ir.VectorType(_I32, kind.count)
    left = builder.trunc(builder.sub(array.nitems, index), _I32)
    left = builder.insert_element(numbers(None), left, _I32(0))
    left = builder.shuffle_vector(left, left, numbers(None))
    inside = builder.icmp_signed("<", numbers(list(range(kind.count))), left)
    address = _address(context, builder, signature, args, 0)
    return builder.bitcast(address, kind.as_pointer()), _I32(1), inside


@_with_constants
def load_within(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`simd.load`, with zeros in the lanes past the end. The array has under 2³¹ elements."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        window = _window(context, builder, signature, args, kind)
        return _call(builder, f"llvm.masked.load.{_suffix(kind)}.p0", kind, *window, kind(None))

    return vector(array, index, lanes), emit


@intrinsic
def store_within(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """`simd.store`, without the lanes past the end."""
    if not (array.mutable and array.dtype == vector.dtype):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = args[2].type
        window = _window(context, builder, signature, args, kind)
        _call(builder, f"llvm.masked.store.{_suffix(kind)}.p0", ir.VoidType(), args[2], *window)

    return types.void(array, index, vector), emit


@intrinsic
def gather(typing: Any, array: Any, indices: Any) -> Any:
    """``array.flat[indices]``."""
    vector = Vector(array.dtype, indices.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found, lookup = context.get_value_type(vector)(None), types.void(array, indices.dtype)
        for lane in map(_I32, range(vector.lanes)):
            index = builder.extract_element(args[1], lane)
            element = builder.load(_address(context, builder, lookup, (args[0], index), 1))
            found = builder.insert_element(found, element, lane)
        return found

    return vector(array, indices), emit


@intrinsic
def permute(typing: Any, vector: Any, indices: Any) -> Any:
    """``vector[indices]``, for two vectors of 8 ``uint32``."""
    if not vector == indices == Vector(types.uint32, 8):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        found = args[0]
        if "+avx2" in _FEATURES:  # LLVM doesn't see that the loop below is one instruction
            return _call(builder, "llvm.x86.avx2.permd", found.type, *args)
        for lane in map(_I32, range(8)):
            element = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            found = builder.insert_element(found, element, lane)
        return found

    return vector(vector, indices), emit
