"""Find the best cut of one column, from the running sums of its histogram.

With gradient G and hessian H, a node's value is v = -G / (H + l2), held within its bounds, and it
lowers the loss in proportion to -G v. A cut's gain is that of the children less that of the node.
"""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit._core.simd import (
    convert,
    lane,
    load,
    maximum,
    minimum,
    reinterpret,
    select,
    splat,
    with_lane,
)
from briskfit.ensemble._histogram._layout import LANES

_ROUNDING = 1e-13  # a gain below this share of the node's own is noise
_SUPPORT = 10.0  # rows that a category needs to be ranked; also the hessian that damps its ratio


@helper
def count_of(mass: int, rules: Any) -> int:
    return mass & ((1 << rules.count_bits) - 1)


@helper
def value_of(node: Any, rules: Any) -> float:
    hessian = (node.mass >> rules.count_bits) + rules.l2 * rules.hessian_scale
    return min(max(-node.gradient / hessian if hessian else 0.0, node.lower), node.upper)


@helper(inline=False)
def _best_cut(
    gradients: Array, masses: Array, node: Any, rules: Any, trend: int, missing: tuple[int, int]
) -> tuple[int, int]:
    """The highest gain, as its bits, and its place. The ``missing`` pair joins every left side.

    Positive floats order as their bits do, so each gain carries its place in its lowest bits, and
    one integer maximum finds both. Among equals the first wins, or with ``missing`` the last.
    """
    bits, l2 = rules.count_bits, rules.l2 * rules.hessian_scale
    counts, least = (1 << bits) - 1, max(rules.least_hessian * rules.hessian_scale, 0.5)
    own = -node.gradient * node.value
    own += abs(own) * _ROUNDING
    tags = 255
    while tags < len(gradients):
        tags += tags + 1
    flip = 0 if missing[1] else tags
    places = best = nothing = splat(0, LANES)
    for place in range(LANES):
        places = with_lane(places, place, place)
    for start in range(0, len(gradients), LANES):
        gradient = load(gradients, start, LANES) + missing[0]
        left_mass = load(masses, start, LANES) + missing[1]
        right_mass = splat(node.mass, LANES) - left_mass
        left = convert(gradient, np.float64)
        right = convert(splat(node.gradient, LANES) - gradient, np.float64)
        left_hessian = convert(left_mass >> bits, np.float64)
        right_hessian = convert(right_mass >> bits, np.float64)
        valid = minimum(left_mass & counts, right_mass & counts) >= rules.min_rows
        valid &= minimum(left_hessian, right_hessian) >= least  # not so if `missing` counts twice
        left_hessian += l2
        right_hessian += l2
        if rules.bounded:
            left_fall = minimum(maximum(left / left_hessian, -node.upper), -node.lower)
            right_fall = minimum(maximum(right / right_hessian, -node.upper), -node.lower)
            valid &= (left_fall - right_fall) * float(trend) >= 0.0
            gain = left * left_fall + right * right_fall
        else:
            gain = left * left * right_hessian + right * right * left_hessian
            gain /= left_hessian * right_hessian
        tagged = reinterpret(gain - own, np.int64) & ~tags | (places + start) ^ flip
        best = maximum(best, select(valid, tagged, nothing))
    top = 0
    for place in range(LANES):
        top = max(top, lane(best, place))
    return top & ~tags, top & tags ^ flip


@helper
def _sort(keys: Array, spare: Array, count: int) -> None:
    """Sort distinct keys: short runs by counting the smaller, which vectorises, and then merge."""
    width = 64
    for start in range(0, count, width):
        some = keys[start : min(start + width, count)]
        for place in range(len(some)):
            rank = start
            for other in range(len(some)):
                rank += some[other] < some[place]
            spare[rank] = some[place]
    while True:
        for place in range(count):
            keys[place] = spare[place]
        if width >= count:
            return
        for start in range(0, count, 2 * width):
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            low, high = start, middle
            for place in range(start, stop):
                first, second = keys[np.uint64(low)], keys[np.uint64(high)]
                take_low = (high == stop) | (low < middle) & (first < second)
                spare[np.uint64(place)] = select(take_low, first, second)
                low, high = low + take_low, high + 1 - take_low
        width *= 2


@helper
def bucket_sum(running: Array, bucket: int) -> int:
    return running[bucket] - (running[bucket - 1] if bucket else 0)


@helper(inline=False)
def rank_categories(gradients: Array, masses: Array, node: Any, rules: Any, ranking: Array) -> int:
    """List in ``ranking[0]`` the categories with enough support, by gradient over hessian."""
    keys, bits, count = ranking[0], rules.count_bits, 0
    least = _SUPPORT * (node.mass >> bits) / count_of(node.mass, rules) * (1 - 1e-9)
    damping = _SUPPORT * rules.hessian_scale
    for code in range(len(gradients)):
        hessian = bucket_sum(masses, code) >> bits
        ratio = np.float32(bucket_sum(gradients, code) / (hessian + damping))
        key = np.int64(reinterpret(ratio, np.int32))
        keys[count] = (key ^ (key >> 31 & 0x7FFFFFFF)) << 32 | code  # ordered as the floats are
        count += (hessian >= least) & (hessian > 0)
    _sort(keys, ranking[1], count)
    for place in range(count):
        keys[place] &= 0xFFFFFFFF
    return count


@helper
def _line_up(gradients: Array, masses: Array, node: Any, count: int, ranking: Array) -> int:
    """Running sums over the ranked categories, with all the others as one in the middle.

    So the rare always stay with the longer side. Returns the length, padded for `_best_cut`.
    """
    ranked, lined_gradients, lined_masses = ranking[0], ranking[2], ranking[3]
    middle, length = (count + 1) // 2, (count + LANES) // LANES * LANES
    gradient = mass = 0
    for place in range(middle):
        gradient += bucket_sum(gradients, ranked[place])
        mass += bucket_sum(masses, ranked[place])
        lined_gradients[place], lined_masses[place] = gradient, mass
    gradient, mass = node.gradient, node.mass
    for place in range(length - 1, middle - 1, -1):
        if place < count:
            gradient -= bucket_sum(gradients, ranked[place])
            mass -= bucket_sum(masses, ranked[place])
        lined_gradients[place], lined_masses[place] = gradient, mass
    return length


@helper
def offer_cut(
    gradients: Array, masses: Array, column: Any, node: Any, rules: Any, extras: Any, part: int
) -> tuple[int, int]:
    """A column's best gain, as its bits, and twice its cut, plus 1 if the missing go left."""
    missing = 0, 0
    if extras is not None and column.categorical:
        ranking = extras.ranking[part]
        count = rank_categories(gradients, masses, node, rules, ranking)
        length = _line_up(gradients, masses, node, count, ranking) if count > 1 else 0
        gradients, masses = ranking[2][:length], ranking[3][:length]
    gain, cut = _best_cut(gradients, masses, node, rules, column.trend, missing)
    if column.has_missing and not column.categorical:
        missing = bucket_sum(gradients, column.size), bucket_sum(masses, column.size)
        if missing[1]:
            other_gain, other_cut = _best_cut(gradients, masses, node, rules, column.trend, missing)
            if other_gain > gain:
                return other_gain, 2 * other_cut + 1
    return gain, 2 * cut
