"""Score one column at many nodes.

With f(x) = x log₂ x, a set of weight W and class weights wₖ *costs* W·H = f(W) − Σ f(wₖ) bits. A
split's gain is its fall in cost over the node's weight. A node's rows are grouped by their code in
the column, so a pass over the groups serves a branch per value and a threshold alike.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel

#: In place of the last code that goes left: a branch per code, or known against missing.
EVERY_CODE, KNOWN_OR_NOT = -1, -2
#: Gains, in bits, that differ by less are equal.
TIE = 1e-10


class Batch(NamedTuple):
    """The rows of several nodes, end to end. A shared row is in several, each time in part."""

    rows: Array
    labels: Array
    weights: Array
    starts: Array
    totals: Array  # per node and class


class Column(NamedTuple):
    codes: Array  # per row, the rank of its value
    missing: int  # the code of a missing cell, which is the highest
    by_threshold: bool
    shares_missing: bool  # or else they get a branch
    min_leaf: float


class Scratch(NamedTuple):
    ends: Array  # per code, where its group ends in ``order``; all 0 between nodes
    present: Array  # the node's codes, ascending
    order: Array
    group: Array  # per class; all 0 between groups
    seen: Array  # the classes in ``group``
    sides: Array  # per class, its weight on the left and on the right, and f of each


def make_scratch(n_codes: int, n_entries: int, n_classes: int) -> Scratch:
    ends, present = np.zeros(n_codes, np.uint32), np.empty(n_codes + 1, np.uint32)
    order, seen = np.empty(n_entries, np.uint32), np.empty(n_classes + 1, np.uint32)
    return Scratch(ends, present, order, np.zeros(n_classes), seen, np.empty((n_classes, 4)))


@helper
def _f(weight: float) -> float:
    return weight * np.log2(weight) if weight > 0 else 0.0


@helper
def _shell_sort(codes: Array) -> None:
    gap = len(codes)
    while gap > 1:
        gap = 1 if gap < 12 else gap // 3 | 1
        for start in range(gap, len(codes)):
            code, place = codes[start], start
            while place >= gap and codes[place - gap] > code:
                codes[place] = codes[place - gap]
                place -= gap
            codes[place] = code


@helper(inline=False)
def group_by_code(codes: Array, rows: Array, scratch: Scratch) -> int:
    """A counting sort that visits only the codes present. Returns their number."""
    ends, present, count = scratch.ends, scratch.present, 0
    for entry in range(len(rows)):
        code = codes[rows[entry]]
        present[count] = code
        count += ends[code] == 0
        ends[code] += 1
    if count * 40 < len(ends):
        _shell_sort(present[:count])
    else:
        count = 0
        for code in range(len(ends)):
            present[count] = code
            count += ends[code] > 0
    start = 0
    for code in present[:count]:
        ends[code], start = start, start + ends[code]
    for entry in range(len(rows)):
        code = codes[rows[entry]]
        scratch.order[ends[code]] = entry
        ends[code] += 1
    return count


@helper
def _tally(labels: Array, weights: Array, scratch: Scratch, place: int) -> int:
    """Add up the group at ``place`` in ``group``, list its classes in ``seen``, and count them."""
    start = scratch.ends[scratch.present[place - 1]] if place else np.uint32(0)
    count = 0
    for entry in scratch.order[start : scratch.ends[scratch.present[place]]]:
        label = labels[entry]
        scratch.seen[count] = label
        count += scratch.group[label] == 0
        scratch.group[label] += weights[entry]
    return count


@helper(inline=False)
def _take_out(labels: Array, weights: Array, scratch: Scratch, place: int) -> Any:
    """Take a group out of the right side. Returns its weight and its cost."""
    weight = parts = 0.0
    for label in scratch.seen[: _tally(labels, weights, scratch, place)]:
        weight += scratch.group[label]
        parts += _f(scratch.group[label])
        scratch.sides[label, 1] -= scratch.group[label]
        scratch.group[label] = 0
    return weight, _f(weight) - parts


@helper(inline=False)
def _cost_of_right(sides: Array) -> Any:
    weight = parts = 0.0
    for label in range(len(sides)):
        sides[label, 3] = _f(sides[label, 1])
        weight += sides[label, 1]
        parts += sides[label, 3]
    return weight, _f(weight) - parts


@helper
def _every_code(labels: Array, weights: Array, scratch: Scratch, count: int, least: float) -> Any:
    """The branches' cost, infinite unless two are heavy enough, and Σ f(branch's weight)."""
    cost, sizes, heavy = 0.0, 0.0, 0
    for place in range(count):
        weight, its_cost = _take_out(labels, weights, scratch, place)
        cost, sizes, heavy = cost + its_cost, sizes + _f(weight), heavy + (weight >= least)
    return cost if heavy > 1 else np.inf, sizes


@helper
def _best_threshold(
    labels: Array, weights: Array, scratch: Scratch, count: int, least: float, known: float
) -> Any:
    """As `_every_code`, and the last code on the left.

    The cost includes the bits that it takes to name one of the thresholds (Quinlan, 1996).
    """
    sides, best, sizes, cut, tried = scratch.sides, np.inf, 0.0, 0, 0
    left = parts = 0.0
    for label in range(len(sides)):
        sides[label, 0] = sides[label, 2] = 0
        parts += sides[label, 3]
    for place in range(count - 1):
        for label in scratch.seen[: _tally(labels, weights, scratch, place)]:
            side, moved = sides[label], scratch.group[label]
            scratch.group[label] = 0
            side[0], side[1], left = side[0] + moved, side[1] - moved, left + moved
            parts -= side[2] + side[3]
            side[2], side[3] = _f(side[0]), _f(side[1])
            parts += side[2] + side[3]
        if min(left, known - left) >= least:
            tried += 1
            its_sizes = _f(left) + _f(known - left)
            if its_sizes - parts < best - TIE * known:
                best, sizes, cut = its_sizes - parts, its_sizes, int(scratch.present[place])
    return best + np.log2(max(tried, 1)), sizes, cut


@helper
def _score_node(labels: Array, weights: Array, column: Column, scratch: Scratch, count: int) -> Any:
    total, before = _cost_of_right(scratch.sides)
    known, known_cost, lost, lost_cost = total, before, 0.0, 0.0
    if column.shares_missing and scratch.present[count - 1] == column.missing:
        count -= 1
        lost, lost_cost = _take_out(labels, weights, scratch, count)
        known, known_cost = _cost_of_right(scratch.sides)
    least, cut = column.min_leaf * (1 - TIE), EVERY_CODE
    if column.by_threshold:
        floor = max(least, min(25.0, 0.1 * known / len(scratch.sides)) * (1 - TIE))
        cost, sizes, cut = _best_threshold(labels, weights, scratch, count, floor, known)
    else:
        cost, sizes = _every_code(labels, weights, scratch, count, least)
    fall, by_absence = known_cost - cost, before - known_cost - lost_cost
    if lost > 0 and min(known, lost) >= least and by_absence > max(fall, 0.0) + TIE * total:
        fall, sizes, cut = by_absence, _f(known), KNOWN_OR_NOT
    return fall / total, (_f(total) - sizes - _f(lost)) / total, cut


@kernel
def score_column(batch: Batch, column: Column, scratch: Scratch, scores: Array) -> None:
    """Fill in each node's gain (-inf if it has no split), split information and cut."""
    for node in range(len(batch.totals)):
        start, stop = batch.starts[node], batch.starts[node + 1]
        count = group_by_code(column.codes, batch.rows[start:stop], scratch)
        gain, information, cut = -np.inf, 0.0, EVERY_CODE
        if count > 1:
            for label in range(len(scratch.sides)):
                scratch.sides[label, 1] = batch.totals[node, label]
            labels, weights = batch.labels[start:stop], batch.weights[start:stop]
            gain, information, cut = _score_node(labels, weights, column, scratch, count)
        scores[0, node], scores[1, node], scores[2, node] = gain, information, cut
        for code in scratch.present[:count]:
            scratch.ends[code] = 0
