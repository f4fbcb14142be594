"""One output of classes, where every weight is a whole number, as a forest's draws are.

The trees are those of `one_sum` and `many_sums`, but rows are summed as *tallies*: three counts in
one integer. That is one addition for three, and adding to the same integer in memory again and
again is several times as quick as adding to the same float.

    bits    63 .. 42                          41 .. 21    20 .. 0
            two classes: the second's weight  weight      rows
            more: the node's own class number
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit._core.partial import gather
from briskfit.tree._growth import blocks, contract, groupings, many_sums, one_sum  # noqa: F401
from briskfit.tree._growth.blocks import BLOCK, count_blocks, lanes_inside, read_block
from briskfit.tree._growth.histogram import merge_copies, merge_single
from briskfit.tree._growth.many_sums import LANES, LEFT, TOTAL, ManySums, term, weight_of

_BITS = 21
MOST_WEIGHT = (1 << _BITS) - 1  # of a tree

_CLASS_BITS = 32 - _BITS  # a row's cell is its weight, then its class
MOST_CLASSES = 1 << _CLASS_BITS


class TwoCounts(NamedTuple):
    cells: Array  # per row
    staged: Array  # per row of the node: its tally
    buckets: Array  # per bucket: its tally


class ManyCounts(NamedTuple):
    """Rows must be sorted by class. The last five fields are as in `ManySums`."""

    cells: Array
    staged: Array
    buckets: Array  # flat, per bucket: the node's width in tallies
    reached: Array  # scratch, per row of the node and one more: the weight of those before it
    firsts: Array  # per class of the node: the place of its first row; then the end
    bucket_sums: Array  # only for `groupings`
    per_slot: Array
    own_slot: Array
    slots: Array
    several: tuple[()]


@helper
def _read(target: Any, row: Any) -> Any:
    """A row's weight and class."""
    cell = np.int64(target.cells[row])
    return cell >> _CLASS_BITS, cell & (MOST_CLASSES - 1)


@helper
def _read_block(target: Any, rows: Array, block: int) -> Any:
    """`_read`, with a weight of 0 past the last row."""
    cells, zeros = gather(target.cells, read_block(rows, block)), simd.splat(np.uint32(0), BLOCK)
    weights = simd.select(lanes_inside(rows, block), cells >> _CLASS_BITS, zeros)
    return weights, cells & (MOST_CLASSES - 1)


@helper
def _pack(weights: Any, thirds: Any) -> Any:
    """The tallies of a block of rows."""
    rows = simd.convert(weights != 0, np.int64)
    return (
        rows
        | simd.convert(weights, np.int64) << _BITS
        | simd.convert(thirds, np.int64) << 2 * _BITS
    )


@helper
def _unpack(tally: int) -> Any:
    return tally & MOST_WEIGHT, tally >> _BITS & MOST_WEIGHT, tally >> 2 * _BITS


@contract.set_weight.case(TwoCounts)
@contract.set_weight.case(ManyCounts)
@helper
def _set_weight(target: Any, row: Any, weight: float) -> None:
    target.cells[row] = np.int64(weight) << _CLASS_BITS | _read(target, row)[1]


@contract.summarise.case(TwoCounts)
@helper
def _summarise_two(target: TwoCounts, rules: Any, node: Any, rows: Array, value: Array) -> None:
    tallies = simd.splat(0, BLOCK)
    for block in range(count_blocks(rows)):
        weights, labels = _read_block(target, rows, block)
        own = _pack(weights, weights * labels)
        simd.store(target.staged, BLOCK * block, own)
        tallies += own
    _, weight, total = _unpack(simd.total(tallies))
    node.pure = (total == 0) | (total == weight)
    one_sum.describe(rules, node, value, float(weight), float(total), float(total), 0.0)


@contract.empty_side.case(TwoCounts)
@helper
def _empty_side(target: TwoCounts, node: Any) -> Any:
    return 0, 0, 0


@contract.add_row.case(TwoCounts)
@helper
def _add_row(target: TwoCounts, node: Any, left: Any, row: Any) -> Any:
    weight, label = _read(target, row)
    return left[0] + 1, left[1] + weight, left[2] + (weight & -label)


@contract.other_side.case(TwoCounts)
@helper
def _other_side(target: TwoCounts, node: Any, left: Any) -> Any:
    return node.stop - node.start - left[0], int(node.weight) - left[1], int(node.total) - left[2]


@contract.side_below.case(TwoCounts)
@helper
def _two_below(target: TwoCounts, node: Any, rows: Array, values: Array, threshold: float) -> Any:
    tallies = zeros = simd.splat(0, BLOCK)
    for block in range(count_blocks(rows)):
        below = simd.load(values, BLOCK * block, BLOCK) <= threshold
        tallies += simd.select(below, simd.load(target.staged, BLOCK * block, BLOCK), zeros)
    return _unpack(simd.total(tallies))


@contract.add_to_bucket.case(TwoCounts)
@helper
def _add_to_two(target: TwoCounts, width: Any, place: int, bucket: Any) -> None:
    target.buckets[bucket] += target.staged[np.uint64(place)]


@contract.count_rows.case(TwoCounts)
@helper
def _count_two(target: TwoCounts, node: Any, bucket: int) -> Any:
    return target.buckets[np.uint64(bucket)] & MOST_WEIGHT


@contract.merge_bucket.case(TwoCounts)
@helper
def _merge_two(target: TwoCounts, node: Any, bucket: int) -> None:
    merge_single(target.buckets, bucket)


@contract.add_bucket.case(TwoCounts)
@helper
def _add_bucket_of_two(target: TwoCounts, node: Any, left: Any, bucket: Any, erase: bool) -> Any:
    rows, weight, total = _unpack(target.buckets[np.uint64(bucket)])
    if erase:
        target.buckets[np.uint64(bucket)] = 0
    return left[0] + rows, left[1] + weight, left[2] + total


contract.share(TwoCounts, one_sum.OneSum, contract.promise, contract.rate, contract.rank_groups)


@weight_of.case(ManyCounts)
@helper
def _weight_of(target: ManyCounts, row: Any) -> float:
    return float(_read(target, row)[0])


@term.case(ManyCounts)
@helper
def _term(target: ManyCounts, row: Any, output: int) -> Any:
    weight, label = _read(target, row)
    return np.uint64(target.own_slot[label]), float(weight)


@helper
def _weigh_classes(target: ManyCounts, weights: Array) -> float:
    """Turn the running weights into each class's, and return their sum."""
    before = reached = 0
    for own in range(target.slots[0]):
        reached = target.reached[target.firsts[own + 1]]
        weights[own], before = reached - before, reached
    return float(reached)


@contract.summarise.case(ManyCounts)
@helper
def _summarise_many(target: ManyCounts, rules: Any, node: Any, rows: Array, value: Array) -> None:
    used, reached = 0, simd.splat(np.uint32(0), BLOCK)
    own = labels = reached - 1
    for block in range(count_blocks(rows)):
        previous = blocks.last_everywhere(labels)
        weights, labels = _read_block(target, rows, block)
        is_first = (labels != blocks.moved_up(labels, 1, previous)) & (weights != 0)
        own = blocks.running_sums(simd.convert(is_first, np.uint32), own)
        reached = blocks.running_sums(weights, reached)
        simd.store(target.staged, BLOCK * block, _pack(weights, own))
        simd.store(target.reached, BLOCK * block + 1, reached)
        places = blocks.places_of(block)
        used = blocks.append_marked(target.firsts, used, places, simd.bitmask(is_first))
    target.slots[0], target.firsts[used], node.pure = used, len(rows), used == 1
    for number in range(used):
        label = target.slots[number + 1] = _read(target, rows[target.firsts[number]])[1]
        target.own_slot[np.uint64(label)] = number
    node.weight = _weigh_classes(target, target.per_slot[TOTAL])
    many_sums.describe(target, rules, node, value, node.weight)


@contract.side_below.case(ManyCounts)
@helper
def _many_below(target: ManyCounts, node: Any, rows: Array, values: Array, threshold: float) -> Any:
    count = 0
    reached = zeros = simd.splat(np.uint32(0), BLOCK)
    for block in range(count_blocks(rows)):
        below = simd.load(values, BLOCK * block, BLOCK) <= threshold
        weights = simd.load(target.staged, BLOCK * block, BLOCK) >> _BITS & MOST_WEIGHT
        weights = simd.select(below, simd.convert(weights, np.uint32), zeros)
        reached = blocks.running_sums(weights, reached)
        simd.store(target.reached, BLOCK * block + 1, reached)
        count += simd.count_ones(simd.bitmask(below))
    contract.empty_side(target, node)
    return float(count), _weigh_classes(target, target.per_slot[LEFT]), 0.0


@contract.add_to_bucket.case(ManyCounts)
@helper
def _add_to_many(target: ManyCounts, width: Any, place: int, bucket: Any) -> None:
    tally = target.staged[np.uint64(place)]
    target.buckets[bucket * width + np.uint64(_unpack(tally)[2])] += tally


@contract.count_rows.case(ManyCounts)
@helper
def _count_many(target: ManyCounts, node: Any, bucket: int) -> Any:
    tallies = simd.splat(0, LANES)
    for at in range(0, node.width, LANES):
        tallies += simd.load(target.buckets, bucket * node.width + at, LANES)
    return simd.total(tallies) & MOST_WEIGHT


@contract.merge_bucket.case(ManyCounts)
@helper
def _merge_many(target: ManyCounts, node: Any, bucket: int) -> None:
    merge_copies(target.buckets, bucket, node.width)


@contract.add_bucket.case(ManyCounts)
@helper
def _add_bucket_of_many(target: ManyCounts, node: Any, left: Any, bucket: Any, erase: bool) -> Any:
    whole = zeros = simd.splat(0, LANES)
    for at in range(0, node.width, LANES):
        tallies = simd.load(target.buckets, bucket * node.width + at, LANES)
        weights = simd.convert(simd.convert(tallies >> _BITS & MOST_WEIGHT, np.int32), np.float64)
        simd.store(target.per_slot, at, simd.load(target.per_slot, at, LANES) + weights)
        whole += tallies
        if erase:
            simd.store(target.buckets, bucket * node.width + at, zeros)
    rows, weight, _ = _unpack(simd.total(whole))
    return left[0] + rows, left[1] + weight, 0.0


contract.share(ManyCounts, ManySums, contract.empty_side, contract.add_row, contract.other_side)
contract.share(ManyCounts, ManySums, contract.promise, contract.rate, contract.rank_groups)
