"""The absolute error around weighted medians.

For each output, a node ranks its rows by their targets. Each side keeps a *pivot* among the ranks,
with the weight and the sum of its own rows below it, which give its error around the pivot at once.
A row that changes sides only updates the sums. To rate a split, each pivot steps to its side's
median, which is seldom far. Most splits are turned down before that, since the error is convex.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract
from briskfit.tree._growth.sorting import Pairs, sort_pairs

SIDE = contract.record("pivot", "weight total weight_below total_below")
_LEFT, _RIGHT, _WHOLE = range(3)


class Medians(NamedTuple):
    cells: Array  # per row: weight, then the targets
    ranks: Array  # per output and row: its place in the node's order
    ordered: Array  # per output and rank: the target minus ``shifts``; the last comes twice
    weights: Array  # per output and rank
    on_left: Array  # per output: a bit for each rank
    sides: Array  # per output: a SIDE for the left, the right and the whole node
    shifts: Array  # per output
    pairs: Pairs


@helper
def _members(on_left: Array, which: int, word: int) -> Any:
    return on_left[np.uint64(word)] ^ np.uint64(-which)


@helper
def _next_member(on_left: Array, which: int, rank: int, size: int) -> int:
    """The side's lowest rank from ``rank`` up, or ``size``."""
    word = rank >> 6
    bits = _members(on_left, which, word) & np.uint64(-1 << (rank & 63))
    while not bits and word < size >> 6:
        word += 1
        bits = _members(on_left, which, word)
    found = 64 * word + simd.trailing_zeros(bits)
    return found if found < size else size


@helper
def _previous_member(on_left: Array, which: int, rank: int) -> int:
    """The side's highest rank below ``rank``, or -1."""
    word = rank >> 6
    bits = _members(on_left, which, word) & ~np.uint64(-1 << (rank & 63))
    while not bits and word:
        word -= 1
        bits = _members(on_left, which, word)
    return 64 * word + 63 - simd.leading_zeros(bits)


@helper
def _settle(target: Medians, output: int, which: int, size: int, share: float) -> float:
    """Move a pivot to the lowest rank at which its side has ``share`` of its weight.

    Returns the side's error around that.
    """
    side, on_left = target.sides[output, which], target.on_left[output]
    ordered, weights, wanted = target.ordered[output], target.weights[output], share * side.weight
    pivot, weight, total = side.pivot, side.weight_below, side.total_below
    while weight >= wanted:
        rank = _previous_member(on_left, which, pivot)
        if rank < 0:
            break
        pivot, moved = rank, weights[np.uint64(rank)]
        weight, total = weight - moved, total - moved * ordered[np.uint64(rank)]
    while True:
        pivot = _next_member(on_left, which, pivot, size)
        moved = weights[np.uint64(pivot)]
        if pivot == size or weight + moved >= wanted:
            break
        weight, total = weight + moved, total + moved * ordered[np.uint64(pivot)]
        pivot += 1
    side.pivot, side.weight_below, side.total_below = pivot, weight, total
    return _error(side, ordered)


@helper
def _error(side: Any, ordered: Array) -> float:
    slope = 2 * side.weight_below - side.weight
    return side.total - 2 * side.total_below + ordered[np.uint64(side.pivot)] * slope


@helper(inline=False)
def _median(target: Medians, output: int, which: int, size: int) -> float:
    """Where a stretch of values all halve the weight, the middle of it."""
    both = 0.0
    for end in range(2):
        _settle(target, output, which, size, 0.5 - 1e-12 if end else 0.5 + 1e-12)
        both += target.ordered[output, target.sides[output, which].pivot]
    return target.shifts[output] + both / 2


@contract.summarise.case(Medians)
@helper
def _summarise(target: Medians, rules: Any, node: Any, rows: Array, value: Array) -> None:
    size, values, items = len(rows), target.pairs.values, target.pairs.items
    node.cost, node.pure = 0.0, True
    _empty_side(target, node)
    for output in range(len(value)):
        for place in range(size):
            items[place], values[place] = rows[place], target.cells[rows[place], output + 1]
        sort_pairs(target.pairs, size)
        ordered, side = target.ordered[output], target.sides[output, _RIGHT]
        shift = target.shifts[output] = values[size >> 1]
        weight = total = 0.0
        for rank in range(size):
            row, y = items[rank], values[rank] - shift
            target.ranks[output, row], ordered[rank] = rank, y
            target.weights[output, rank] = target.cells[row, 0]
            weight, total = weight + target.cells[row, 0], total + target.cells[row, 0] * y
        ordered[size] = ordered[size - 1]
        side.weight, side.total = weight, total
        side.pivot, side.weight_below, side.total_below = 0, 0.0, 0.0
        level = _median(target, output, _RIGHT, size)
        value[output] = node.low if level < node.low else node.high if level > node.high else level
        target.sides[output, _WHOLE] = side
        node.weight = weight
        node.cost += _error(side, ordered)
        node.pure &= values[0] == values[size - 1]


@contract.empty_side.case(Medians)
@helper
def _empty_side(target: Medians, node: Any) -> Any:
    for output in range(len(target.sides)):
        for word in range(((node.stop - node.start) >> 6) + 1):
            target.on_left[output, word] = 0
        left, whole = target.sides[output, _LEFT], target.sides[output, _WHOLE]
        target.sides[output, _RIGHT], left.pivot = whole, whole.pivot
        left.weight = left.total = left.weight_below = left.total_below = 0.0
    return 0.0, 0.0, 0.0


@helper
def _add(side: Any, rank: int, weight: float, y: float) -> None:
    below = weight * (rank < side.pivot)
    side.weight, side.total = side.weight + weight, side.total + weight * y
    side.weight_below, side.total_below = side.weight_below + below, side.total_below + below * y


@contract.add_row.case(Medians)
@helper
def _add_row(target: Medians, node: Any, left: Any, row: Any) -> Any:
    weight = target.cells[row, 0]
    for output in range(len(target.sides)):
        rank = target.ranks[output, row]
        target.on_left[output, rank >> np.uint32(6)] |= np.uint64(1 << (rank & 63))
        _add(target.sides[output, _LEFT], rank, weight, target.ordered[output, rank])
        _add(target.sides[output, _RIGHT], rank, -weight, target.ordered[output, rank])
    return left[0] + 1, left[1] + weight, 0.0


@contract.other_side.case(Medians)
@helper
def _other_side(target: Medians, node: Any, left: Any) -> Any:
    for output in range(len(target.sides)):
        for word in range(((node.stop - node.start) >> 6) + 1):
            target.on_left[output, word] = ~target.on_left[output, word]
        one, other = target.sides[output, _LEFT], target.sides[output, _RIGHT]
        one.pivot, other.pivot = other.pivot, one.pivot
        one.weight, other.weight = other.weight, one.weight
        one.total, other.total = other.total, one.total
        one.weight_below, other.weight_below = other.weight_below, one.weight_below
        one.total_below, other.total_below = other.total_below, one.total_below
    return node.stop - node.start - left[0], node.weight - left[1], 0.0


@helper
def _least_error(side: Any, ordered: Array, size: int) -> float:
    """The error cannot fall below its tangent at the pivot, and the median is within the node."""
    end = ordered[simd.select(2 * side.weight_below < side.weight, np.uint64(size), np.uint64(0))]
    return side.total - 2 * side.total_below + end * (2 * side.weight_below - side.weight)


@contract.promise.case(Medians)
@helper
def _promise(target: Medians, node: Any, left: Any) -> Any:
    size, gain = node.stop - node.start, node.cost
    for output in range(len(target.sides)):
        gain -= _least_error(target.sides[output, _LEFT], target.ordered[output], size)
        gain -= _least_error(target.sides[output, _RIGHT], target.ordered[output], size)
    return gain * left[1] * (node.weight - left[1]) / node.weight


@contract.rate.case(Medians)
@helper
def _rate(target: Medians, rules: Any, node: Any, left: Any, right_weight: float) -> Any:
    size, gain = node.stop - node.start, node.cost
    for output in range(len(target.sides)):
        gain -= _settle(target, output, _LEFT, size, 0.5)
        gain -= _settle(target, output, _RIGHT, size, 0.5)
    if node.direction:
        return gain, _median(target, 0, _LEFT, size), _median(target, 0, _RIGHT, size)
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
