"""A matrix product for blocks that are already in the cache.

At a mini-batch's size BLAS spends much of its time packing its operands, and it cannot be called
from a cached kernel. Here the matrices are padded instead, to whole tiles of 6 rows and whole
vectors of 64 bytes, and a tile of the result stays in registers.
"""

from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numba.extending import overload

from briskfit._core.kernel import Array, helper
from briskfit._core.simd import load, multiply_add, splat, store

TILE_ROWS = 6
VECTOR_BYTES = 64
WIDE_BYTES = 128 if get_host_cpu_features().get("avx512f") else 64  # two registers
_DEPTH = 256  # so many rows of a strip of the right operand stay in the first-level cache


def zeros_for(array: Any) -> Any:
    """Zero vectors of the array's type: one of `VECTOR_BYTES`, and one as wide as a tile."""
    raise TypeError("Only kernels have vectors.")


@overload(zeros_for, jit_options={"forceinline": True})
def _choose_zeros(array: Any) -> Any:
    real = array.dtype
    narrow, wide = 8 * VECTOR_BYTES // real.bitwidth, 8 * WIDE_BYTES // real.bitwidth

    def implement(array: Any) -> Any:
        return splat(real(0), narrow), splat(real(0), wide)

    return implement


def load_like(array: Any, index: Any, example: Any) -> Any:
    """A vector with as many lanes as ``example``."""
    raise TypeError("Only kernels have vectors.")


@overload(load_like, jit_options={"forceinline": True})
def _choose_load(array: Any, index: Any, example: Any) -> Any:
    lanes = example.lanes

    def implement(array: Any, index: Any, example: Any) -> Any:
        return load(array, index, lanes)

    return implement


@helper
def _tile(
    out: Array, left: Array, right: Array, steps: Any, depth: int, add: bool, zero: Any
) -> None:
    out_step, row_step, depth_step, right_step = steps
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = zero
    if add:
        sum0, sum1 = load_like(out, 0, zero), load_like(out, out_step, zero)
        sum2, sum3 = load_like(out, 2 * out_step, zero), load_like(out, 3 * out_step, zero)
        sum4, sum5 = load_like(out, 4 * out_step, zero), load_like(out, 5 * out_step, zero)
    for index in range(depth):
        strip, at = load_like(right, index * right_step, zero), index * depth_step
        sum0 = multiply_add(strip, left[np.uint64(at)], sum0)
        sum1 = multiply_add(strip, left[np.uint64(at + row_step)], sum1)
        sum2 = multiply_add(strip, left[np.uint64(at + 2 * row_step)], sum2)
        sum3 = multiply_add(strip, left[np.uint64(at + 3 * row_step)], sum3)
        sum4 = multiply_add(strip, left[np.uint64(at + 4 * row_step)], sum4)
        sum5 = multiply_add(strip, left[np.uint64(at + 5 * row_step)], sum5)
    store(out, 0, sum0)
    store(out, out_step, sum1)
    store(out, 2 * out_step, sum2)
    store(out, 3 * out_step, sum3)
    store(out, 4 * out_step, sum4)
    store(out, 5 * out_step, sum5)


@helper(inline=False)
def product(out: Array, left: Array, right: Array, steps: Any, shape: Any, add: bool) -> None:
    """``out = left @ right``, or ``+=``, on flat arrays.

    ``shape`` is (rows, depth, columns). ``steps`` are the distances between the rows of ``out``,
    the rows of ``left``, its columns, and the rows of ``right``; so ``left`` may be a transpose.
    Each cell is summed in order of depth, so the result does not depend on the tiles.
    """
    rows, depth, columns = shape
    out_step, row_step, depth_step, right_step = steps
    narrow, wide = zeros_for(out)
    for first in range(0, depth, _DEPTH):
        count, adding, column = min(_DEPTH, depth - first), add or first > 0, 0
        while column < columns:
            is_wide = (columns - column) * out.itemsize > WIDE_BYTES - VECTOR_BYTES
            strip = right[first * right_step + column :]
            for row in range(0, rows, TILE_ROWS):
                corner = out[row * out_step + column :]
                band = left[row * row_step + first * depth_step :]
                if is_wide:
                    _tile(corner, band, strip, steps, count, adding, wide)
                else:
                    _tile(corner, band, strip, steps, count, adding, narrow)
            column += (WIDE_BYTES if is_wide else VECTOR_BYTES) // out.itemsize
