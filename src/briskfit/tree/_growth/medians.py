"""The absolute error around weighted medians.

For each output, a Fenwick tree over the node's rows in order of their targets holds running sums
of weight and of weight * target. One descent finds a side's median and the sums below it, and so
its error. The right side's tree is the node's minus the left's.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract


class Medians(NamedTuple):
    cells: Array  # per row: weight, then the targets
    ranks: Array  # per output and row: its place in the node's order, from 1
    ordered: Array  # per output and rank: the target minus ``shifts``
    whole: Array  # per output and rank: the node's Fenwick tree; rank 0 holds the totals
    left: Array  # the same for the left side
    shifts: Array  # per output
    items: Array  # scratch for sorting
    keys: Array


@helper
def _insert(tree: Array, size: int, rank: int, weight: float, y: float) -> None:
    tree[0, 0] += weight
    tree[0, 1] += weight * y
    while rank <= size:
        tree[rank, 0] += weight
        tree[rank, 1] += weight * y
        rank += rank & -rank


@helper
def _descend(target: Medians, output: int, size: int, right: float, share: float) -> Any:
    """The lowest target at which a side has ``share`` of its weight, and its error around that."""
    whole, left, sign = target.whole[output], target.left[output], 1 - 2 * right
    weight = right * whole[0, 0] + sign * left[0, 0]
    total = right * whole[0, 1] + sign * left[0, 1]
    rank, weight_below, total_below = 0, 0.0, 0.0
    step = 1 << (63 - simd.leading_zeros(size))
    while step:
        if rank + step < size:
            at = np.uint64(rank + step)
            reached = weight_below + right * whole[at, 0] + sign * left[at, 0]
            summed = total_below + right * whole[at, 1] + sign * left[at, 1]
            short = reached < share * weight
            rank += step * short
            weight_below = simd.select(short, reached, weight_below)
            total_below = simd.select(short, summed, total_below)
        step >>= 1
    median = target.ordered[output, rank + 1]
    return median, total - 2 * total_below + median * (2 * weight_below - weight)


@helper(inline=False)
def _median(target: Medians, output: int, size: int, right: float) -> float:
    """Where a stretch of values all halve the weight, the middle of it."""
    lower = _descend(target, output, size, right, 0.5 - 1e-12)[0]
    upper = _descend(target, output, size, right, 0.5 + 1e-12)[0]
    return target.shifts[output] + (lower + upper) / 2


@contract.summarise.case(Medians)
@helper
def _summarise(target: Medians, rules: Any, node: Any, rows: Array, value: Array) -> None:
    size, items = len(rows), target.items[: len(rows)]
    _empty_side(target, node)
    node.cost, node.pure = 0.0, True
    for output in range(len(value)):
        for place in range(size):
            items[place], target.keys[place] = place, target.cells[rows[place], output + 1]
        contract.sort_by(items, target.keys)
        target.shifts[output] = target.keys[items[size // 2]]
        for rank in range(size + 1):
            target.whole[output, rank, 0] = target.whole[output, rank, 1] = 0.0
        for rank in range(1, size + 1):
            row, y = rows[items[rank - 1]], target.keys[items[rank - 1]] - target.shifts[output]
            target.ranks[output, row], target.ordered[output, rank] = rank, y
            _insert(target.whole[output], size, rank, target.cells[row, 0], y)
        node.pure &= target.ordered[output, 1] == target.ordered[output, size]
        node.cost += _descend(target, output, size, 1.0, 0.5)[1]
        level = _median(target, output, size, 1.0)
        value[output] = node.low if level < node.low else node.high if level > node.high else level
    node.weight = target.whole[0, 0, 0]


@contract.empty_side.case(Medians)
@helper
def _empty_side(target: Medians, node: Any) -> Any:
    for output in range(len(target.left)):
        for rank in range(node.stop - node.start + 1):
            target.left[output, rank, 0] = target.left[output, rank, 1] = 0.0
    return 0.0, 0.0, 0.0


@contract.add_row.case(Medians)
@helper
def _add_row(target: Medians, node: Any, left: Any, row: Any) -> Any:
    weight = target.cells[row, 0]
    for output in range(len(target.left)):
        rank = np.int64(target.ranks[output, row])
        y = target.ordered[output, rank]
        _insert(target.left[output], node.stop - node.start, rank, weight, y)
    return left[0] + 1, left[1] + weight, 0.0


@contract.other_side.case(Medians)
@helper
def _other_side(target: Medians, node: Any, left: Any) -> Any:
    for output in range(len(target.left)):
        whole, part = target.whole[output], target.left[output]
        for rank in range(node.stop - node.start + 1):
            part[rank, 0] = whole[rank, 0] - part[rank, 0]
            part[rank, 1] = whole[rank, 1] - part[rank, 1]
    return node.stop - node.start - left[0], node.weight - left[1], 0.0


@contract.promise.case(Medians)
@helper
def _promise(target: Medians, node: Any, left: Any) -> Any:
    return np.inf


@contract.rate.case(Medians)
@helper(inline=False)
def _rate(target: Medians, rules: Any, node: Any, left: Any, right_weight: float) -> Any:
    size, gain = node.stop - node.start, node.cost
    for output in range(len(target.left)):
        gain -= _descend(target, output, size, 0.0, 0.5)[1]
        gain -= _descend(target, output, size, 1.0, 0.5)[1]
    if node.direction:
        return gain, _median(target, 0, size, 0.0), _median(target, 0, size, 1.0)
    return gain, 0.0, 0.0


@contract.rank_groups.case(Medians)
@helper
def _rank_groups(
    target: Medians, rules: Any, node: Any, rows: Array, ends: Array, keys: Array
) -> None:
    """By the weighted share of their targets that lie above the node's middle, and then by mean."""
    for group in range(len(keys)):
        above = total = weight = 0.0
        for place in range(ends[group], ends[group + 1]):
            row_weight = target.cells[rows[place], 0]
            y = target.ordered[0, target.ranks[0, rows[place]]]
            above += row_weight * ((y > 0) - (y < 0) + 0.0)
            total += row_weight * y
            weight += row_weight
        keys[group] = above / weight + total / weight / (node.cost / node.weight)
