"""The weights' gradient in a ReLU layer, from only the rows in which each unit is active.

Half of the deltas or more are exactly 0. For one unit and a *band* of inputs, the sums stay in
registers while its active rows are added in order, so the result is that of the full product.
"""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit._core.simd import lane, load, multiply_add, select, splat, store, trailing_zeros
from briskfit.neural_network._product import WIDE_BYTES, load_like, zeros_for

BAND_BYTES = 4 * WIDE_BYTES
_ROWS = 64  # at once: the bits of a mask, and about what the first-level cache holds of a band


@helper
def _active_rows(deltas: Array, step: int, count: int) -> Any:
    """For 8 units, a bit for each of ``count`` rows."""
    masks = none = splat(np.uint64(0), 8)
    bit = splat(np.uint64(1), 8)
    for row in range(count):
        masks = masks | select(load(deltas, row * step, 8) != 0, bit, none)
        bit = bit + bit
    return masks


@helper
def _add_active(
    sums: Array, inputs: Array, deltas: Array, steps: Any, mask: Any, add: bool
) -> None:
    input_step, delta_step = steps
    first = second = third = fourth = zero = zeros_for(sums)[1]
    lanes = WIDE_BYTES // sums.itemsize
    if add:
        first, second = load_like(sums, 0, zero), load_like(sums, lanes, zero)
        third, fourth = load_like(sums, 2 * lanes, zero), load_like(sums, 3 * lanes, zero)
    while mask:
        row, mask = trailing_zeros(mask), mask & (mask - np.uint64(1))
        at, delta = row * input_step, deltas[np.uint64(row * delta_step)]
        first = multiply_add(load_like(inputs, at, zero), delta, first)
        second = multiply_add(load_like(inputs, at + lanes, zero), delta, second)
        third = multiply_add(load_like(inputs, at + 2 * lanes, zero), delta, third)
        fourth = multiply_add(load_like(inputs, at + 3 * lanes, zero), delta, fourth)
    store(sums, 0, first)
    store(sums, lanes, second)
    store(sums, 2 * lanes, third)
    store(sums, 3 * lanes, fourth)


@helper(inline=False)
def active_gradient(out: Array, inputs: Array, deltas: Array, layer: Any, count: int) -> None:
    """A band's gradient over ``count`` rows. ``out`` has as much room again, for scratch."""
    band, width, step = BAND_BYTES // out.itemsize, layer["fan_out"], layer["weight_step"]
    turned, steps = out[band * step :], (layer["input_step"], layer["output_step"])
    for start in range(0, count, _ROWS):
        own_inputs, own_deltas = inputs[start * steps[0] :], deltas[start * steps[1] :]
        for group in range(0, width, 8):
            masks = _active_rows(own_deltas[group:], steps[1], min(_ROWS, count - start))
            for unit in range(group, min(group + 8, width)):
                sums, mask = turned[unit * band :], lane(masks, unit - group)
                _add_active(sums, own_inputs, own_deltas[unit:], steps, mask, start > 0)
    for at in range(width * band, step * band):
        turned[at] = 0  # the padding
    for group in range(0, step, 8):
        for row in range(band):
            for unit in range(8):
                at = group + unit
                out[np.uint64(row * step + at)] = turned[np.uint64(at * band + row)]
