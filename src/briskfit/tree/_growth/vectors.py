"""Several outputs that are each a number, or each two classes as 0 and 1 under Gini impurity.

Every row adds to every output's sum, so rows are summed as vectors. An output is a slot of
`many_sums`, whose steps serve for all that doesn't read rows.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract, groupings, many_sums  # noqa: F401
from briskfit.tree._growth.blocks import copy_rows
from briskfit.tree._growth.contract import GINI, POISSON, SQUARED, surprise
from briskfit.tree._growth.many_sums import LANES, SHIFT, TOTAL, ManySums, term, weight_of


class Vectors(NamedTuple):
    """All but the first two are as in `ManySums`."""

    cells: Array  # per row: weight, then the targets, and zeros up to a multiple of the lanes
    staged: Array  # the node's rows
    bucket_rows: Array
    bucket_weights: Array
    bucket_sums: Array
    per_slot: Array
    slots: Array
    several: tuple[int]


@weight_of.case(Vectors)
@helper
def _weight_of(target: Vectors, row: Any) -> float:
    return target.cells[row, 0]


@term.case(Vectors)
@helper
def _term(target: Vectors, row: Any, output: int) -> Any:
    y = target.cells[row, output + 1]
    return np.uint64(output), target.cells[row, 0] * (y - target.per_slot[SHIFT, output])


@helper
def _shifted(target: Vectors, row: Any, at: int) -> Any:
    shifts = simd.load(target.per_slot[SHIFT], at, LANES)
    return simd.load(target.cells[row], 1 + at, LANES) - shifts


@helper
def _add_to(sums: Array, start: int, target: Vectors, row: Any) -> None:
    weight = target.cells[row, 0]
    for block in range(target.per_slot.shape[1] // LANES):
        at = LANES * block
        amounts = _shifted(target, row, at) * weight
        simd.store(sums, start + at, simd.load(sums, start + at, LANES) + amounts)


@contract.summarise.case(Vectors)
@helper
def _summarise(target: Vectors, rules: Any, node: Any, rows: Array, value: Array) -> None:
    cells, n_outputs, zeros = target.cells, target.several[0], simd.splat(0.0, LANES)
    copy_rows(rows, target.staged[: len(rows)])
    weight, squares, varies = 0.0, zeros, np.uint64(0)
    for at in range(0, n_outputs, LANES):
        first = simd.load(cells[rows[0]], 1 + at, LANES)
        shifts = first if rules.criterion == SQUARED else zeros  # so that a mean doesn't cancel
        weight, totals = 0.0, zeros
        for row in rows:
            y = simd.load(cells[row], 1 + at, LANES)
            amounts = (y - shifts) * cells[row, 0]
            weight, totals = weight + cells[row, 0], totals + amounts
            squares += amounts * (y - shifts)
            varies |= simd.bitmask(y != first)
        simd.store(target.per_slot[SHIFT], at, shifts)
        simd.store(target.per_slot[TOTAL], at, totals)
    node.weight, node.pure = weight, not varies
    many_sums.describe(target, rules, node, value, simd.total(squares))
    if rules.criterion == GINI:
        for output in range(n_outputs - 1, -1, -1):
            others = (weight - target.per_slot[TOTAL, output]) / weight
            value[2 * output], value[2 * output + 1] = others, value[output]
    if rules.criterion == POISSON:
        for row in rows:
            for output in range(n_outputs):
                node.cost += cells[row, 0] * surprise(cells[row, output + 1], 1.0)


@contract.add_row.case(Vectors)
@helper
def _add_row(target: Vectors, node: Any, left: Any, row: Any) -> Any:
    _add_to(target.per_slot, 0, target, row)
    return left[0] + 1, left[1] + target.cells[row, 0], 0.0


@contract.add_to_bucket.case(Vectors)
@helper
def _add_to_bucket(target: Vectors, width: Any, place: int, bucket: Any) -> None:
    row = target.staged[np.uint64(place)]
    target.bucket_rows[bucket] += 1
    target.bucket_weights[bucket] += target.cells[row, 0]
    _add_to(target.bucket_sums, np.int64(bucket * width), target, row)


contract.share(Vectors, ManySums, contract.empty_side, contract.other_side, contract.count_rows)
contract.share(Vectors, ManySums, contract.merge_bucket, contract.add_bucket)
contract.share(Vectors, ManySums, contract.promise, contract.rate, contract.rank_groups)
