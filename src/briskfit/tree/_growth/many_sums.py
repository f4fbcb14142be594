"""A target with one sum per *slot*: a class of an output, or an output that is a number.

The formulas are those of `one_sum`, added over the slots. A node numbers afresh the slots that its
rows touch, so a deep node with two classes left pays for two.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract
from briskfit.tree._growth.contract import ENTROPY, POISSON, SQUARED, TIE, surprise
from briskfit.tree._growth.histogram import merge_copies

_UNIT_VECTORS = np.eye(4)
_MOST_GROUPS_TO_ENUMERATE = 10

# The rows of ``per_slot``.
_LEFT, _TOTAL, _MEAN, _SCALE, _SHIFT, _AXIS = range(6)


class ManySums(NamedTuple):
    cells: Array  # per row: weight, then (slot, amount) for each output; a class's amount is 1
    staged: Array  # per output and row of the node: weighted amount, weight
    staged_slots: Array  # per output and row of the node: the node's number for the slot
    buckets: Array  # per bucket: unused, weight, rows, unused
    bucket_sums: Array  # flat, per bucket: the node's width in sums
    per_slot: Array  # by the node's own numbering
    own_slot: Array  # per slot: the node's number for it, or -1
    slots: Array  # the count of the node's slots, then each one's real number
    several: tuple[int, ...]  # empty if there is one output, which the compiler then knows


@helper
def _outputs(target: ManySums) -> int:
    return len(target.staged) if len(target.several) else 1


@contract.summarise.case(ManySums)
@helper
def _summarise(target: ManySums, rules: Any, node: Any, rows: Array, value: Array) -> None:
    """Sum run by run of one slot. Rows start out sorted by class, so the runs are long."""
    cells, own_slot, totals = target.cells, target.own_slot, target.per_slot[_TOTAL]
    for last in range(target.slots[0]):
        own_slot[target.slots[last + 1]], totals[last] = -1, 0.0
    used, weight, squares, varies = 0, 0.0, 0.0, False
    for output in range(_outputs(target)):
        staged, first = target.staged[output], cells[rows[0], 2 * output + 2]
        shift, weight = first if rules.criterion == SQUARED else 0.0, 0.0
        target.per_slot[_SHIFT, used] = shift  # for classes they all stay 0
        slot, own, total = -1.0, np.uint32(0), totals[0]
        for place in range(len(rows)):
            cell = cells[rows[place]]
            if cell[2 * output + 1] != slot:
                slot, totals[own] = cell[2 * output + 1], total
                if own_slot[np.uint32(slot)] < 0:
                    own_slot[np.uint32(slot)], target.slots[used + 1] = used, slot
                    used += 1
                own = np.uint32(own_slot[np.uint32(slot)])
                total = totals[own]
            row_weight, y = cell[0], cell[2 * output + 2]
            amount = row_weight * (y - shift)
            simd.store(staged, 2 * place, simd.with_lane(simd.splat(amount, 2), 1, row_weight))
            target.staged_slots[output, place] = own
            total += amount
            weight += row_weight
            squares += amount * (y - shift)
            varies |= y != first
        totals[own] = total
    target.slots[0], node.width, node.weight = used, (used + 3) & ~3, weight
    node.pure = not varies and used == _outputs(target)
    _describe(target, rules, node, rows, value, squares)


@helper
def _describe(
    target: ManySums, rules: Any, node: Any, rows: Array, value: Array, squares: float
) -> None:
    per_slot, used, logarithmic = target.per_slot, target.slots[0], rules.criterion >= ENTROPY
    for slot in range(len(value)):
        value[slot] = 0.0
    cost = squares if not logarithmic else 0.0
    for own in range(used):
        total = per_slot[_TOTAL, own]
        mean = total / node.weight
        per_slot[_MEAN, own] = mean
        per_slot[_SCALE, own] = 1 / mean if logarithmic and mean > 0 else 1.0
        value[target.slots[own + 1]] = per_slot[_SHIFT, own] + mean
        cost -= surprise(total, node.weight) if logarithmic else total * mean
    for padding in range(used, node.width):
        per_slot[_SCALE, padding] = per_slot[_MEAN, padding] = 0.0
    if rules.criterion == POISSON:
        for place in range(len(rows)):
            for output in range(used):
                y = target.cells[rows[place], 2 * output + 2]
                cost += target.cells[rows[place], 0] * surprise(y, 1.0)
    node.cost = cost


@contract.empty_side.case(ManySums)
@helper
def _empty_side(target: ManySums, node: Any) -> Any:
    for at in range(0, node.width, 4):
        simd.store(target.per_slot, at, simd.splat(0.0, 4))
    return 0.0, 0.0, 0.0


@helper
def _term(target: ManySums, row: Any, output: int) -> Any:
    """The node's number for the slot that a row touches, and what the row adds to it."""
    own = np.uint64(target.own_slot[np.uint32(target.cells[row, 2 * output + 1])])
    y = target.cells[row, 2 * output + 2]
    return own, target.cells[row, 0] * (y - target.per_slot[_SHIFT, own])


@contract.add_row.case(ManySums)
@helper
def _add_row(target: ManySums, node: Any, left: Any, row: Any) -> Any:
    for output in range(_outputs(target)):
        own, amount = _term(target, row, output)
        # A whole vector is stored because `_promise` is about to load one.
        at, unit = np.int64(own) & ~3, simd.load(_UNIT_VECTORS, 4 * (np.int64(own) & 3), 4)
        simd.store(target.per_slot, at, simd.load(target.per_slot, at, 4) + unit * amount)
    return left[0] + 1, left[1] + target.cells[row, 0], 0.0


@contract.other_side.case(ManySums)
@helper
def _other_side(target: ManySums, node: Any, left: Any) -> Any:
    for own in range(node.width):
        target.per_slot[_LEFT, own] = target.per_slot[_TOTAL, own] - target.per_slot[_LEFT, own]
    return node.stop - node.start - left[0], node.weight - left[1], 0.0


@contract.add_to_bucket.case(ManySums)
@helper
def _add_to_bucket(target: ManySums, width: Any, place: int, bucket: Any) -> None:
    at, row = np.uint64(4) * bucket, simd.with_lane(simd.load(target.staged, 2 * place, 4), 2, 1.0)
    simd.store(target.buckets, at, simd.load(target.buckets, at, 4) + row)
    own = target.staged_slots[0, np.uint64(place)]
    target.bucket_sums[bucket * width + own] += simd.lane(row, 0)
    for output in range(1, _outputs(target)):
        own = target.staged_slots[output, place]
        target.bucket_sums[bucket * width + own] += target.staged[output, 2 * place]


@contract.merge_bucket.case(ManySums)
@helper
def _merge_bucket(target: ManySums, node: Any, bucket: int) -> None:
    merge_copies(target.buckets, bucket, 4)
    merge_copies(target.bucket_sums, bucket, node.width)


@contract.add_bucket.case(ManySums)
@helper
def _add_bucket(target: ManySums, node: Any, left: Any, bucket: Any, erase: bool) -> Any:
    width, zeros = node.width, simd.splat(0.0, 4)
    for quad in range(width >> 2):
        sums = simd.load(target.bucket_sums, bucket * width + 4 * quad, 4)
        simd.store(target.per_slot, 4 * quad, simd.load(target.per_slot, 4 * quad, 4) + sums)
        if erase:
            simd.store(target.bucket_sums, bucket * width + 4 * quad, zeros)
    tally = simd.load(target.buckets, 4 * bucket, 4)
    if erase:
        simd.store(target.buckets, 4 * bucket, zeros)
    return left[0] + simd.lane(tally, 2), left[1] + simd.lane(tally, 1), 0.0


@contract.promise.case(ManySums)
@helper
def _promise(target: ManySums, node: Any, left: Any) -> Any:
    per_slot, stride, squares = target.per_slot, target.per_slot.shape[1], simd.splat(0.0, 4)
    for quad in range(node.width >> 2):
        share = simd.load(per_slot, _MEAN * stride + 4 * quad, 4) * left[1]
        excess = simd.load(per_slot, 4 * quad, 4) - share
        squares += excess * excess * simd.load(per_slot, _SCALE * stride + 4 * quad, 4)
    return simd.total(squares)


@contract.rate.case(ManySums)
@helper
def _rate(target: ManySums, rules: Any, node: Any, left: Any, right_weight: float) -> Any:
    if rules.criterion < ENTROPY:
        return _promise(target, node, left) / left[1] / right_weight * node.weight, 0.0, 0.0
    gain = 0.0
    for own in range(target.slots[0]):
        part, total = target.per_slot[_LEFT, own], target.per_slot[_TOTAL, own]
        mean = target.per_slot[_MEAN, own]
        gain += surprise(part, left[1] * mean) + surprise(total - part, right_weight * mean)
        if rules.criterion == POISSON and (part <= TIE * total) | (total - part <= TIE * total):
            gain = -np.inf
    return gain, 0.0, 0.0


@contract.rank_groups.case(ManySums)
@helper(inline=False)
def _rank_groups(
    target: ManySums, rules: Any, node: Any, rows: Array, ends: Array, keys: Array
) -> None:
    """No order is sure to hold the best subset, so a few groups are tried in every way."""
    if 2 < len(keys) <= _MOST_GROUPS_TO_ENUMERATE:
        _try_every_subset(target, rules, node, rows, ends, keys)
    else:
        _project(target, node, rows, ends, keys)


@helper
def _try_every_subset(
    target: ManySums, rules: Any, node: Any, rows: Array, ends: Array, keys: Array
) -> None:
    """Walk a Gray code, so that each subset is the last with one group moved. Key 0 is left."""
    sums, width = target.bucket_sums, node.width
    for group in range(len(keys)):
        keys[group] = 0.0  # for now, the group's weight
        for place in range(ends[group], ends[group + 1]):
            keys[group] += target.cells[rows[place], 0]
            for output in range(_outputs(target)):
                own, amount = _term(target, rows[place], output)
                sums[group * width + np.int64(own)] += amount
    left = _empty_side(target, node)
    subset, best_subset, best_gain = 0, 1, -np.inf
    for step in range(1, 1 << (len(keys) - 1)):
        group = simd.trailing_zeros(step)
        subset ^= 1 << group
        sign = 1.0 if subset >> group & 1 else -1.0
        for slot in range(width):
            target.per_slot[_LEFT, slot] += sign * sums[group * width + slot]
        size = ends[group + 1] - ends[group]
        left = (left[0] + sign * size, left[1] + sign * keys[group], 0.0)
        gain = contract.rate_if_allowed(target, rules, node, left)[0]
        if gain > best_gain + TIE * node.cost:
            best_subset, best_gain = subset, gain
    for group in range(len(keys)):
        keys[group] = 1 - (best_subset >> group & 1)
    for at in range(len(keys) * width):
        sums[at] = 0.0


@helper
def _project(target: ManySums, node: Any, rows: Array, ends: Array, keys: Array) -> None:
    """Order the groups' means along their first principal axis (Coppersmith et al., 1999).

    A few steps of the power method find it, from an axis that treats no two slots alike.
    """
    per_slot, used, outputs = target.per_slot, target.slots[0], _outputs(target)
    for own in range(used):
        per_slot[_LEFT, own] = per_slot[_TOTAL, own] / node.weight + np.sin(target.slots[own + 1])
    for _ in range(4):
        length = centre = 0.0
        for own in range(used):
            length += abs(per_slot[_LEFT, own])
        for own in range(used):
            per_slot[_AXIS, own] = per_slot[_LEFT, own] / length if length else 0.0
            centre += per_slot[_AXIS, own] * per_slot[_MEAN, own]
            per_slot[_LEFT, own] = 0.0
        for group in range(len(keys)):
            along = weight = 0.0
            for place in range(ends[group], ends[group + 1]):
                weight += target.cells[rows[place], 0]
                for output in range(outputs):
                    slot, amount = _term(target, rows[place], output)
                    along += amount * per_slot[_AXIS, slot]
            keys[group] = along / weight - centre
            for place in range(ends[group], ends[group + 1]):
                for output in range(outputs):
                    slot, amount = _term(target, rows[place], output)
                    per_slot[_LEFT, slot] += amount * keys[group]
