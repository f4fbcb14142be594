"""Elementary functions without branches or library calls, so that loops over them vectorise.

Each takes a ``float32`` or ``float64`` scalar, computes in that type and is right to a few units in
the last place. NaN and infinity behave as in NumPy. They keep their accuracy inside a kernel that
has ``reorder=True``.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from briskfit._core.kernel import helper
from briskfit._core.simd import multiply_add, reinterpret, select

_LOG_2 = math.log(2)
_LOG_2_HEAD = 0.693145751953125  # 15 bits, so that a product with any exponent is exact
_LOG_2_TAIL = 1.4286068203094173e-06
_ROOT_2 = math.sqrt(2)


class _Format(NamedTuple):
    """The layout of a floating-point type, and series long enough for its precision."""

    word: Any  # an integer of the same width
    fraction_bits: int
    bias: int
    tiny: Any  # the least normal number
    exp_series: tuple[Any, ...]  # (exp(r) - 1) / r for |r| <= log(2) / 2, highest power first
    atanh_series: tuple[Any, ...]  # 2 atanh(s) / s in powers of s², for |s| <= 0.172


def _describe(real: Any, word: Any, exp_terms: int, atanh_terms: int) -> _Format:
    limits = np.finfo(real)
    return _Format(
        word(0),
        limits.nmant,
        limits.maxexp - 1,
        limits.tiny,
        tuple(real(1 / math.factorial(power)) for power in range(exp_terms, 0, -1)),
        tuple(real(2 / power) for power in range(2 * atanh_terms - 1, 0, -2)),
    )


_FORMATS = {32: _describe(np.float32, np.int32, 7, 5), 64: _describe(np.float64, np.int64, 13, 10)}


def _format_of(x: Any) -> _Format:
    raise TypeError("These functions are for kernels; from Python, use NumPy's.")


@overload(_format_of, jit_options={"forceinline": True})
def _choose_format(x: Any) -> Any:
    chosen = _FORMATS[x.bitwidth]

    def implement(x: Any) -> Any:
        return chosen

    return implement


@helper
def _polynomial(x: Any, coefficients: Any) -> Any:
    value = coefficients[0]
    for index in range(1, len(coefficients)):
        value = multiply_add(value, x, coefficients[index])
    return value


@helper
def _split_exp(x: Any) -> Any:
    """``(half, excess)`` with ``exp(x) = 2 * half * (1 + excess)``, and ``half`` a power of two.

    Halving keeps the largest power finite, and turns the smallest into exactly zero.
    """
    real, form = type(x), _format_of(x)
    word = type(form.word)
    low, high = real((1 - form.bias) * _LOG_2), real((form.bias + 1.4) * _LOG_2)
    x = select(x < low, low, x)
    x = select(x > high, high, x)
    # Adding this rounds to an integer and leaves the exponent of `half` in the lowest bits.
    rounder = real((3 << (form.fraction_bits - 1)) + form.bias - 1)
    rounded = multiply_add(x, real(1 / _LOG_2), rounder)
    power = rounded - rounder
    rest = multiply_add(power, real(-_LOG_2_TAIL), multiply_add(power, real(-_LOG_2_HEAD), x))
    half = reinterpret(word(reinterpret(rounded, word) << form.fraction_bits), real)
    return half, rest * _polynomial(rest, form.exp_series)


@helper
def exp(x: Any) -> Any:
    """Results within a factor of three of the least normal number, or below it, are zero."""
    two = type(x)(2)
    half, excess = _split_exp(x)
    return multiply_add(excess, two, two) * half


@helper
def sigmoid(x: Any) -> Any:
    one = type(x)(1)
    odds = exp(-abs(x))
    return select(x >= 0, one, odds) / (one + odds)


@helper
def tanh(x: Any) -> Any:
    one, two = type(x)(1), type(x)(2)
    half, excess = _split_exp(-two * abs(x))
    less_one = multiply_add(two * half, excess, two * half - one)
    return math.copysign(less_one / (less_one + two), x)


@helper
def _log_ratio(ratio: Any) -> Any:
    """``log((1 + ratio) / (1 - ratio))`` for a small ratio."""
    return ratio * _polynomial(ratio * ratio, _format_of(ratio).atanh_series)


@helper
def log1p_unit(x: Any) -> Any:
    """``log(1 + x)`` for ``x`` from 0 to 1."""
    real = type(x)
    halve = x > real(_ROOT_2 - 1)
    ratio = (x - select(halve, real(1), real(0))) / (x + select(halve, real(3), real(2)))
    return _log_ratio(ratio) + select(halve, real(_LOG_2), real(0))


@helper
def log(x: Any) -> Any:
    real, form = type(x), _format_of(x)
    word = type(form.word)
    subnormal = x < form.tiny
    bits = reinterpret(select(subnormal, x * real(2.0**60), x), word)
    # x = 2**power * mantissa, with the mantissa between sqrt(1/2) and sqrt(2)
    power = word(bits - reinterpret(real(1 / _ROOT_2), word)) >> form.fraction_bits
    mantissa = reinterpret(word(bits - (power << form.fraction_bits)), real)
    exponent = real(np.int32(power)) - select(subnormal, real(60), real(0))
    value = _log_ratio((mantissa - real(1)) / (mantissa + real(1)))
    value = select(x < real(np.inf), multiply_add(exponent, real(_LOG_2), value), x)
    return select(x > 0, value, select(x == 0, real(-np.inf), real(np.nan)))
