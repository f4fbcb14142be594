"""Short vectors for kernels, as generic LLVM types: they compile for any x86 or Arm processor.

``load(array, index, 8)`` gives a vector of 8 lanes; the count must be a constant. Vectors of one
type take ``+ - * / & | ^ << >>`` and comparisons, which give masks for `select` and `bitmask`; the
right operand may be a scalar. Memory is addressed by flat index into a C-ordered array, and those
indices are checked whenever Numba's own bounds checks are on.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic

from briskfit._core.compiler import bounds_are_checked
from briskfit._core.vector_type import Vector, compare, go_together, spread

_FEATURES = config.CPU_FEATURES  # of the processor that Numba compiles for
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()

#: The 32-bit lanes of one register. It decides speed and the layout of caches, never a result.
LANES = 16 if "+avx512bw" in _FEATURES else 8

_I1, _I16, _I32, _I64 = map(ir.IntType, (1, 16, 32, 64))
_with_constants: Any = intrinsic(prefer_literal=True)


def _suffix(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return kind.intrinsic_name


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    function = builder.module.globals.get(name)
    if function is None:
        function = ir.Function(
            builder.module, ir.FunctionType(result, [a.type for a in args]), name
        )
    return builder.call(function, args)


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    """The address of element ``args[1]`` of the array ``args[0]``, checked for ``lanes`` lanes."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = context.cast(builder, args[1], signature.args[1], types.int64)
    if lanes and bounds_are_checked():
        past = builder.icmp_signed(">", builder.add(index, _I64(lanes)), array.nitems)
        with builder.if_then(builder.or_(past, builder.icmp_signed("<", index, _I64(0)))):
            context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
    return builder.gep(array.data, [index])


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@_with_constants
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """``array.flat[index : index + lanes]``."""
    if not (_is_flat(array) and isinstance(lanes, types.IntegerLiteral)):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, vector.lanes)
        pointer = builder.bitcast(address, context.get_value_type(vector).as_pointer())
        return builder.load(pointer, align=1)

    return vector(array, index, lanes), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """``array.flat[index : index + lanes] = vector``."""
    if not (_is_flat(array) and array.mutable and array.dtype == vector.dtype):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, vector.lanes)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(array, index, vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for ``array.flat[index]`` to be cached. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, 0)
        pointer = builder.bitcast(address, ir.IntType(8).as_pointer())
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(3), _I32(1))

    return types.void(array, index), emit


@_with_constants
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A vector with ``value`` in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return spread(context, builder, args[0], value, vector)

    return vector(value, lanes), emit


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    return vector.dtype(vector, index), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def with_lane(typing: Any, vector: Any, index: Any, value: Any) -> Any:
    """A copy of the vector with one lane replaced."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[2], value, vector.dtype)
        return builder.insert_element(args[0], scalar, args[1])

    return vector(vector, index, value), emit


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Each lane cast to ``dtype``, such as ``np.float64``."""
    result = Vector(dtype.dtype, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wider = result.dtype.bitwidth > getattr(vector.dtype, "bitwidth", 1)
        if vector.real and result.real:
            name = "fpext" if wider else "fptrunc"
        elif vector.real or result.real:
            name = "fptosi" if vector.real else "sitofp" if vector.signed else "uitofp"
        else:
            name = "trunc" if not wider else "sext" if vector.signed else "zext"
        return getattr(builder, name)(args[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def reinterpret(typing: Any, value: Any, dtype: Any) -> Any:
    """The bits of a scalar, or of each lane, read as another type of the same width."""
    result = Vector(dtype.dtype, value.lanes) if isinstance(value, Vector) else dtype.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(value, dtype), emit


@intrinsic
def select(typing: Any, mask: Any, if_set: Any, if_clear: Any) -> Any:
    """Choose without a branch: lane by lane under a mask, or between scalars by a boolean."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        chosen = builder.select(*args)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return if_set(mask, if_set, if_set), emit


@intrinsic
def bitmask(typing: Any, mask: Any) -> Any:
    """A mask as a ``uint64``, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), _I64)

    return types.uint64(mask), emit


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """``left * right + addend``, fused where possible. ``right``, or all three, may be scalars."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factor, kind = spread(context, builder, args[1], right, left), args[0].type
        return _call(builder, f"llvm.fmuladd.{_suffix(kind)}", kind, args[0], factor, args[2])

    return left(left, right, addend), emit


def _extreme(symbol: str) -> Any:
    def choose(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pair = args[0], spread(context, builder, args[1], right, left)
            return builder.select(compare(builder, left, symbol, *pair), *pair)

        return (left(left, right), emit) if go_together(left, right) else None

    return intrinsic(choose)


#: Lane by lane. Where either lane is NaN, the right one is returned.
minimum, maximum = _extreme("<"), _extreme(">")


def _pick(builder: Any, vector: Any, lanes: range) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(list(lanes)))


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine a vector's two halves until one lane is left. Their count is a power of two."""
    while half := value.type.count // 2:
        value = combine(*(_pick(builder, value, range(at, at + half)) for at in (0, half)))
    return builder.extract_element(value, _I32(0))


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, added in halves. Their count must be a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fold(builder, args[0], builder.fadd if vector.real else builder.add)

    return vector.dtype(vector), emit


@intrinsic
def smallest(typing: Any, vector: Any) -> Any:
    """The least lane, where none is NaN. Their count must be a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def lesser(*pair: Any) -> Any:
            return builder.select(compare(builder, vector, "<", *pair), *pair)

        return _fold(builder, args[0], lesser)

    return vector.dtype(vector), emit


@intrinsic
def pair_products(typing: Any, left: Any, right: Any) -> Any:
    """Read each ``int32`` lane as two ``int16``, and give the dot product of each pair of pairs.

    One instruction on x86, with twice the multiplications of a ``float32`` one.
    """
    if left != right or left.dtype != types.int32:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = 2 * left.lanes
        halves = [builder.bitcast(each, ir.VectorType(_I16, count)) for each in args]
        products = builder.mul(*(builder.sext(each, ir.VectorType(_I32, count)) for each in halves))
        return builder.add(*(_pick(builder, products, range(at, count, 2)) for at in (0, 1)))

    return left(left, right), emit


@intrinsic
def slide(typing: Any, vector: Any, following: Any) -> Any:
    """The vector without its first lane, and with the first lane of ``following`` at its end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.VectorType(_I32, vector.lanes)(list(range(1, vector.lanes + 1)))
        return builder.shuffle_vector(*args, lanes)

    return vector(vector, vector), emit


def _bit_counter(name: str, *flags: Any) -> Any:
    def count(typing: Any, word: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _call(builder, f"llvm.{name}.i64", _I64, args[0], *flags)

        return types.int64(types.uint64), emit

    return intrinsic(count)


trailing_zeros = _bit_counter("cttz", _I1(0))
leading_zeros = _bit_counter("ctlz", _I1(0))
count_ones = _bit_counter("ctpop")
