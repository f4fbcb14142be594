import numpy as np
import pytest

from briskfit._core import simd
from briskfit._core.compiler import bounds_are_checked
from briskfit._core.kernel import kernel


@kernel
def arithmetic(left, right, out):
    a, b = simd.load(left, 0, 4), simd.load(right, 0, 4)
    simd.store(out, 0, (a + b) * a / b - 1)
    simd.store(out, 4, simd.minimum(a, b) + simd.maximum(a, 0))
    simd.store(out, 8, simd.select(a < b, a, simd.splat(9.0, 4)))
    simd.store(out, 12, simd.with_lane(simd.multiply_add(a, 2.0, b), 1, simd.lane(b, 3)))
    simd.store(out, 16, simd.convert((simd.convert(b, np.int32) << 2) | 1, np.float64))
    simd.prefetch(left, 10**9)
    return simd.total(a), simd.bitmask(a >= b), simd.reinterpret(left[0], np.int64)


@kernel
def count_bits(word):
    return simd.trailing_zeros(word), simd.leading_zeros(word), simd.count_ones(word)


@kernel
def sum_four(values, index):
    return simd.total(simd.load(values, index, 4))


@kernel
def element(values, index):
    return values[index]


@kernel
def compare_and_change(left, right, out):
    a, b = simd.load(left, 0, 4), simd.load(right, 0, 4)
    masks = a < b, a <= b, a > b, a >= b, a == b, a != b, (a < b) | (a == 7)
    for place in range(len(masks)):
        out[place] = simd.bitmask(masks[place])
    a -= b
    a *= 2
    simd.store(left, 0, simd.slide(a, b))
    return simd.smallest(b)


@pytest.mark.parametrize(
    ("dtype", "odd"), [(np.float64, np.nan), (np.int32, -9), (np.uint32, 2**31)]
)
def test_operators_follow_the_type_of_the_lanes(dtype, odd):
    a, b, out = (
        np.array([1, 7, odd, 4], dtype),
        np.array([3, 5, 2, 4], dtype),
        np.zeros(7, np.uint64),
    )
    masks = np.array([a < b, a <= b, a > b, a >= b, a == b, a != b, (a < b) | (a == 7)])
    changed = np.append(((a - b) * 2)[1:], b[0])
    assert compare_and_change(a, b, out) == 2
    np.testing.assert_array_equal(out, masks @ [1, 2, 4, 8])
    np.testing.assert_array_equal(a, changed)


def test_vectors_agree_with_numpy():
    a, b, out = np.array([1.0, -2, 7, 4]), np.array([3.0, 5, 2, 4]), np.zeros((5, 4))
    assert arithmetic(a, b, out) == (10, 0b1100, a[:1].view(np.int64)[0])
    expected = [
        (a + b) * a / b - 1,
        np.minimum(a, b) + np.maximum(a, 0),
        np.where(a < b, a, 9),
        [5, 4, 16, 12],
        b * 4 + 1,
    ]
    np.testing.assert_array_equal(out, expected)


def test_bit_counts():
    assert count_bits(0b101000) == (3, 58, 2)
    assert count_bits(0) == (64, 64, 0)


@pytest.mark.skipif(not bounds_are_checked(), reason="needs NUMBA_BOUNDSCHECK=1")
@pytest.mark.parametrize(("read", "index"), [(element, 6), (sum_four, 3), (sum_four, -1)])
def test_bounds_checks_are_really_on(read, index):
    with pytest.raises(IndexError):
        read(np.zeros(6), index)
