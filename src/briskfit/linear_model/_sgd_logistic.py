"""The logistic loss for SGD, where each step waits for the last one's slope.

So the slope takes the fewest operations in a row, and the loss itself is left for afterwards.
"""

import math
from typing import Any

import numpy as np

from briskfit._core.kernel import helper
from briskfit._core.losses import log_loss
from briskfit._core.simd import multiply_add, reinterpret, select
from briskfit.linear_model._sgd_lanes import get, put
from briskfit.linear_model._sgd_state import SIZE, Model

_LOG_2 = math.log(2)
_WIDEST_MARGIN = 700.0
_ROUNDER = float((3 << 51) + 1023)  # added to n, it leaves the exponent of 2**n in the lowest bits


@helper
def _wrong_chance(margin: float) -> float:
    """1 / (1 + exp(margin)), to 14 digits.

    With margin = n log 2 + r, exp(r) is Padé's P(r) / P(-r), so one division serves for both.
    """
    margin = select(margin < -_WIDEST_MARGIN, -_WIDEST_MARGIN, margin)
    margin = select(margin > _WIDEST_MARGIN, _WIDEST_MARGIN, margin)
    rounded = multiply_add(margin, 1 / _LOG_2, _ROUNDER)
    power = reinterpret(reinterpret(rounded, np.int64) << 52, np.float64)
    rest = multiply_add(rounded - _ROUNDER, -_LOG_2, margin)
    square = rest * rest
    even = multiply_add(multiply_add(square, 1 / 1008, 1 / 9), square, 1.0)
    odd = multiply_add(multiply_add(square, 1 / 30240, 1 / 72), square, 0.5)
    below = multiply_add(odd, -rest, even)
    return below / multiply_add(multiply_add(odd, rest, even), power, below)


@helper
def note_margin(model: Model, step: int, margin: Any, weight: Any, lanes: int) -> Any:
    """Keep a step's margin and weight for `noted_loss`, and return minus the slope."""
    put(model.weights, step, weight)
    put(model.margins, step, margin)
    margins, chances = model.margins[step * lanes :], model.tally[SIZE * lanes :]
    for lane in range(lanes):
        chances[lane] = _wrong_chance(margins[lane])
    return get(model.tally, SIZE, margin)


@helper
def noted_loss(model: Model, steps: int, lanes: int, zero: Any) -> Any:
    """The weighted loss of the steps that were noted, by a loop that vectorises."""
    margins, weights, total = model.margins, model.weights, zero
    for at in range(steps * lanes):
        weights[at] *= log_loss(1.0, margins[at])[0]
    for step in range(steps):
        total += get(weights, step, zero)
    return total
