"""A target with one sum of weights per *slot*, which is a class of an output.

The formulas are those of `one_sum`, added over the slots. A node numbers afresh the slots that its
rows touch, so a deep node with two classes left pays for two.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, generic, helper
from briskfit.tree._growth import contract
from briskfit.tree._growth.contract import ENTROPY, POISSON, TIE, surprise
from briskfit.tree._growth.histogram import merge_copies, merge_single

#: Slots are summed in vectors of this many, and a node's width is a multiple of it.
LANES = 8
_UNIT_VECTORS = np.eye(LANES)

# The rows of ``per_slot``.
LEFT, TOTAL, MEAN, SCALE, SHIFT, AXIS = range(6)


class ManySums(NamedTuple):
    cells: Array  # per row: weight
    row_slots: Array  # per row and output
    staged: Array  # per row of the node: weight
    staged_slots: Array  # flat, per row of the node and output: the node's number for the slot
    bucket_rows: Array
    bucket_weights: Array  # only for several outputs; one output's sums add up to the weight
    bucket_sums: Array  # flat, per bucket: the node's width in sums
    per_slot: Array  # by the node's own numbering
    own_slot: Array  # per slot: the node's number for it, or -1
    slots: Array  # the count of the node's slots, then each one's real number
    several: tuple[int, ...]  # the number of outputs; empty for one, which the compiler then knows


@helper
def count_outputs(target: Any) -> int:
    return (target.several + (1,))[0]  # noqa: RUF005


@generic
def weight_of(target: Any, row: Any) -> Any:
    """A row's weight."""


@generic
def term(target: Any, row: Any, output: int) -> Any:
    """The node's number for the slot that a row touches, and what the row adds to it."""


@weight_of.case(ManySums)
@helper
def _weight_of(target: ManySums, row: Any) -> float:
    return target.cells[row]


@term.case(ManySums)
@helper
def _term(target: ManySums, row: Any, output: int) -> Any:
    own = target.own_slot[target.row_slots[row, output]]
    return np.uint64(own), target.cells[row]


@contract.set_weight.case(ManySums)
@helper
def _set_weight(target: ManySums, row: Any, weight: float) -> None:
    target.cells[row] = weight


@contract.summarise.case(ManySums)
@helper
def _summarise(target: ManySums, rules: Any, node: Any, rows: Array, value: Array) -> None:
    """Sum run by run of one slot. Rows start out sorted by class, so the runs are long."""
    own_slot, totals = target.own_slot, target.per_slot[TOTAL]
    for last in range(target.slots[0]):
        own_slot[target.slots[last + 1]], totals[last] = -1, 0.0
    used, weight = 0, 0.0
    for output in range(count_outputs(target)):
        slot, own, total, weight = -1, np.uint32(0), totals[0], 0.0
        for place in range(len(rows)):
            row = rows[place]
            if target.row_slots[row, output] != slot:
                slot, totals[own] = target.row_slots[row, output], total
                if own_slot[slot] < 0:
                    own_slot[slot], target.slots[used + 1] = used, slot
                    used += 1
                own = np.uint32(own_slot[slot])
                total = totals[own]
            row_weight = target.staged[place] = target.cells[row]
            target.staged_slots[np.uint64(place * count_outputs(target) + output)] = own
            total += row_weight
            weight += row_weight
        totals[own] = total
    target.slots[0], node.weight, node.pure = used, weight, used == count_outputs(target)
    describe(target, rules, node, value, weight * count_outputs(target))


@helper
def describe(target: Any, rules: Any, node: Any, value: Array, squares: float) -> None:
    """Finish a summary from the slots' totals and the weighted sum of the rows' squares."""
    per_slot, used, logarithmic = target.per_slot, target.slots[0], rules.criterion >= ENTROPY
    node.width = (used + LANES - 1) & -LANES
    for row in (MEAN, SCALE):
        simd.store(per_slot[row], node.width - LANES, simd.splat(0.0, LANES))
    for slot in range(len(value)):
        value[slot] = 0.0
    cost = squares if not logarithmic else 0.0
    for own in range(used):
        total = per_slot[TOTAL, own]
        mean = total / node.weight
        per_slot[MEAN, own] = mean
        per_slot[SCALE, own] = 1 / mean if logarithmic and mean > 0 else 1.0
        value[target.slots[own + 1]] = per_slot[SHIFT, own] + mean
        cost -= surprise(total, node.weight) if logarithmic else total * mean
    node.cost = cost


@contract.empty_side.case(ManySums)
@helper
def _empty_side(target: ManySums, node: Any) -> Any:
    for at in range(0, node.width, LANES):
        simd.store(target.per_slot, at, simd.splat(0.0, LANES))
    return 0.0, 0.0, 0.0


@contract.add_row.case(ManySums)
@helper
def _add_row(target: ManySums, node: Any, left: Any, row: Any) -> Any:
    for output in range(count_outputs(target)):
        own, amount = term(target, row, output)
        if len(target.several):
            target.per_slot[LEFT, own] += amount
        else:  # a whole vector is stored, because `_promise` is about to load one
            at = np.int64(own) & -LANES
            unit = simd.load(_UNIT_VECTORS, LANES * (np.int64(own) - at), LANES)
            simd.store(target.per_slot, at, simd.load(target.per_slot, at, LANES) + unit * amount)
    return left[0] + 1, left[1] + weight_of(target, row), 0.0


@contract.other_side.case(ManySums)
@helper
def _other_side(target: ManySums, node: Any, left: Any) -> Any:
    for own in range(node.width):
        target.per_slot[LEFT, own] = target.per_slot[TOTAL, own] - target.per_slot[LEFT, own]
    return node.stop - node.start - left[0], node.weight - left[1], 0.0


@contract.add_to_bucket.case(ManySums)
@helper
def _add_to_bucket(target: ManySums, width: Any, place: int, bucket: Any) -> None:
    weight = target.staged[np.uint64(place)]
    target.bucket_rows[bucket] += 1
    if len(target.several):
        target.bucket_weights[bucket] += weight
    for output in range(count_outputs(target)):
        own = target.staged_slots[np.uint64(place * count_outputs(target) + output)]
        target.bucket_sums[bucket * width + own] += weight


@contract.count_rows.case(ManySums)
@helper
def _count_rows(target: ManySums, node: Any, bucket: int) -> Any:
    return target.bucket_rows[bucket]


@contract.merge_bucket.case(ManySums)
@helper
def _merge_bucket(target: ManySums, node: Any, bucket: int) -> None:
    merge_single(target.bucket_rows, bucket)
    merge_single(target.bucket_weights, bucket)
    merge_copies(target.bucket_sums, bucket, node.width)


@contract.add_bucket.case(ManySums)
@helper
def _add_bucket(target: ManySums, node: Any, left: Any, bucket: Any, erase: bool) -> Any:
    whole = simd.splat(0.0, LANES)
    for at in range(0, node.width, LANES):
        sums = simd.load(target.bucket_sums, bucket * node.width + at, LANES)
        simd.store(target.per_slot, at, simd.load(target.per_slot, at, LANES) + sums)
        whole += sums
        if erase:
            simd.store(target.bucket_sums, bucket * node.width + at, simd.splat(0.0, LANES))
    rows = target.bucket_rows[bucket]
    weight = target.bucket_weights[bucket] if len(target.several) else simd.total(whole)
    if erase:
        target.bucket_rows[bucket], target.bucket_weights[bucket] = 0, 0.0
    return left[0] + rows, left[1] + weight, 0.0


@contract.promise.case(ManySums)
@helper
def _promise(target: ManySums, node: Any, left: Any) -> Any:
    per_slot, stride, squares = target.per_slot, target.per_slot.shape[1], simd.splat(0.0, LANES)
    for at in range(0, node.width, LANES):
        share = simd.load(per_slot, MEAN * stride + at, LANES) * left[1]
        excess = simd.load(per_slot, at, LANES) - share
        squares += excess * excess * simd.load(per_slot, SCALE * stride + at, LANES)
    return simd.total(squares)


@contract.rate.case(ManySums)
@helper
def _rate(target: ManySums, rules: Any, node: Any, left: Any, right_weight: float) -> Any:
    if rules.criterion < ENTROPY:
        return _promise(target, node, left) / left[1] / right_weight * node.weight, 0.0, 0.0
    gain = 0.0
    for own in range(target.slots[0]):
        part, total = target.per_slot[LEFT, own], target.per_slot[TOTAL, own]
        mean = target.per_slot[MEAN, own]
        gain += surprise(part, left[1] * mean) + surprise(total - part, right_weight * mean)
        if rules.criterion == POISSON and (part <= TIE * total) | (total - part <= TIE * total):
            gain = -np.inf
    return gain, 0.0, 0.0
