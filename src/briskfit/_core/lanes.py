"""More vector tools, for the distance kernels. Like those of `simd`, they are generic LLVM."""

from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic

_FEATURES = config.CPU_FEATURES  # of the processor that Numba compiles for
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()

#: The 32-bit lanes of one register. It decides speed and the layout of caches, never a result.
LANES = 16 if "+avx512bw" in _FEATURES else 8

_I16, _I32 = ir.IntType(16), ir.IntType(32)


def _pick(builder: Any, vector: Any, lanes: range) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(list(lanes)))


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
def smallest(typing: Any, vector: Any) -> Any:
    """The least lane of a vector of floats, none of them NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while half := value.type.count // 2:
            low, high = (_pick(builder, value, range(at, at + half)) for at in (0, half))
            value = builder.select(builder.fcmp_ordered("<", low, high), low, high)
        return builder.extract_element(value, _I32(0))

    return vector.dtype(vector), emit


@intrinsic
def slide(typing: Any, vector: Any, following: Any) -> Any:
    """The vector without its first lane, and with the first lane of ``following`` at its end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = ir.VectorType(_I32, vector.lanes)(list(range(1, vector.lanes + 1)))
        return builder.shuffle_vector(*args, lanes)

    return vector(vector, vector), emit
