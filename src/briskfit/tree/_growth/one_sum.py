"""A target that one running sum describes: a single number, or two classes as 0 and 1.

With W, W_L, W_R the weights of a node and its sides, and e the amount by which the left sum
exceeds its share, a split lowers the squared error by e² W / (W_L W_R). Gini impurity is twice the
squared error of 0 and 1. For entropy and Poisson deviance, the same expression over the variance
is Pearson's χ², which bounds the gain, so most splits are turned down without a logarithm.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract
from briskfit.tree._growth.blocks import BLOCK, count_blocks
from briskfit.tree._growth.contract import ENTROPY, POISSON, SQUARED, TIE, surprise
from briskfit.tree._growth.histogram import merge_copies


class OneSum(NamedTuple):
    cells: Array  # per row: weight, target
    staged: Array  # flat, per row of the node: weight, weight * (target - shift)
    buckets: Array  # per bucket: weight, sum, rows, unused


@contract.set_weight.case(OneSum)
@helper
def _set_weight(target: OneSum, row: Any, weight: float) -> None:
    target.cells[row, 0] = weight


@contract.summarise.case(OneSum)
@helper
def _summarise(target: OneSum, rules: Any, node: Any, rows: Array, value: Array) -> None:
    cells, first = target.cells, target.cells[rows[0], 1]
    shift = first if rules.criterion == SQUARED else 0.0  # so that a large mean doesn't cancel
    weight = total = squares = 0.0
    varies = False
    for place in range(len(rows)):
        row_weight, y = cells[rows[place], 0], cells[rows[place], 1]
        amount = row_weight * (y - shift)
        target.staged[2 * place], target.staged[2 * place + 1] = row_weight, amount
        weight += row_weight
        total += amount
        squares += amount * (y - shift)
        varies |= y != first
    node.pure = not varies
    describe(rules, node, value, weight, total, squares, shift)
    if rules.criterion == POISSON:
        node.cost, node.scale = 0.0, 1 / node.mean
        for place in range(len(rows)):
            node.cost += cells[rows[place], 0] * surprise(cells[rows[place], 1], node.mean)


@helper
def describe(
    rules: Any, node: Any, value: Array, weight: float, total: float, squares: float, shift: float
) -> None:
    """Finish a summary from weighted sums: of 1, the target less ``shift``, and its square."""
    mean = total / weight
    node.weight, node.total, node.mean, node.shift = weight, total, mean, shift
    node.cost, node.scale = squares - total * mean, 1.0
    if rules.criterion == ENTROPY:
        node.cost = -surprise(total, weight) - surprise(weight - total, weight)
        node.scale = 1 / (mean * (1 - mean))
    level = shift + mean
    level = node.low if level < node.low else node.high if level > node.high else level
    value[0] = 1 - level if level != mean else (weight - total) / weight  # of class 0, if any
    value[len(value) - 1] = level


@contract.empty_side.case(OneSum)
@helper
def _empty_side(target: OneSum, node: Any) -> Any:
    return 0.0, 0.0, 0.0


@contract.add_row.case(OneSum)
@helper
def _add_row(target: OneSum, node: Any, left: Any, row: Any) -> Any:
    weight = target.cells[row, 0]
    return left[0] + 1, left[1] + weight, left[2] + weight * (target.cells[row, 1] - node.shift)


@contract.other_side.case(OneSum)
@helper
def _other_side(target: OneSum, node: Any, left: Any) -> Any:
    return node.stop - node.start - left[0], node.weight - left[1], node.total - left[2]


@contract.side_below.case(OneSum)
@helper
def _side_below(target: OneSum, node: Any, rows: Array, values: Array, threshold: float) -> Any:
    count = 0
    weights = totals = zeros = simd.splat(0.0, BLOCK)
    for block in range(count_blocks(rows)):
        below = simd.load(values, BLOCK * block, BLOCK) <= threshold
        pairs = simd.load(target.staged, 2 * BLOCK * block, 16)
        weight = amount = zeros
        for lane in range(BLOCK):
            weight = simd.with_lane(weight, lane, simd.lane(pairs, 2 * lane))
            amount = simd.with_lane(amount, lane, simd.lane(pairs, 2 * lane + 1))
        count += simd.count_ones(simd.bitmask(below))
        weights += simd.select(below, weight, zeros)
        totals += simd.select(below, amount, zeros)
    return float(count), simd.total(weights), simd.total(totals)


@contract.count_rows.case(OneSum)
@helper
def _count_rows(target: OneSum, node: Any, bucket: int) -> Any:
    return target.buckets[bucket, 2]


@contract.add_to_bucket.case(OneSum)
@helper
def _add_to_bucket(target: OneSum, width: Any, place: int, bucket: Any) -> None:
    at, row = np.uint64(4) * bucket, simd.with_lane(simd.load(target.staged, 2 * place, 4), 2, 1.0)
    simd.store(target.buckets, at, simd.load(target.buckets, at, 4) + row)


@contract.merge_bucket.case(OneSum)
@helper
def _merge_bucket(target: OneSum, node: Any, bucket: int) -> None:
    merge_copies(target.buckets, bucket, 4)


@contract.add_bucket.case(OneSum)
@helper
def _add_bucket(target: OneSum, node: Any, left: Any, bucket: Any, erase: bool) -> Any:
    sums = simd.load(target.buckets, 4 * bucket, 4)
    if erase:
        simd.store(target.buckets, 4 * bucket, simd.splat(0.0, 4))
    return left[0] + simd.lane(sums, 2), left[1] + simd.lane(sums, 0), left[2] + simd.lane(sums, 1)


@contract.promise.case(OneSum)
@helper
def _promise(target: OneSum, node: Any, left: Any) -> Any:
    excess = left[2] - left[1] * node.mean
    return excess * excess * node.scale


@contract.rate.case(OneSum)
@helper
def _rate(target: OneSum, rules: Any, node: Any, left: Any, right_weight: float) -> Any:
    _, weight, total = left
    rest, mean = node.total - total, node.mean
    if rules.criterion < ENTROPY:
        excess = total - weight * mean
        gain = excess / weight * excess / right_weight * node.weight
    else:
        gain = surprise(total, weight * mean) + surprise(rest, right_weight * mean)
        if rules.criterion == ENTROPY:
            gain += surprise(weight - total, weight * (1 - mean))
            gain += surprise(right_weight - rest, right_weight * (1 - mean))
        elif (total <= TIE * node.total) | (rest <= TIE * node.total):
            gain = -np.inf  # a Poisson mean must be positive
    return gain, node.shift + total / weight, node.shift + rest / right_weight


@contract.rank_groups.case(OneSum)
@helper
def _rank_groups(
    target: OneSum, rules: Any, node: Any, rows: Array, ends: Array, keys: Array
) -> None:
    """By their means, which is known to put the best subset first (Fisher, 1958)."""
    for group in range(len(keys)):
        side = contract.empty_side(target, node)
        for place in range(ends[group], ends[group + 1]):
            side = contract.add_row(target, node, side, rows[place])
        keys[group] = side[2] / side[1]
