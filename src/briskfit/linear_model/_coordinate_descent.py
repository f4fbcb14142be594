"""Coordinate descent on |r|² / 2 + l1 · |w|₁ + l2 · |w|² / 2, where r = y - X w.

Sweeps visit only the columns that are in the model or that want to enter it. Every few sweeps,
Anderson's extrapolation guesses where the iterates are heading, which is what makes correlated
columns bearable. The duality gap, an upper bound on the distance to the optimum, decides the end.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit.linear_model._sparse import add_row, dot

#: The sweeps between extrapolations.
CYCLE = 5


class Columns(NamedTuple):
    """Column j is its stored values less ``offsets[j] * unit``: centred, but still sparse.

    Dense columns are stored whole and already centred, with no indices and an empty ``unit``.
    """

    stored: Compressed
    offsets: Array
    unit: Array
    squares: Array


class Scratch(NamedTuple):
    active: Array
    coefs: Array  # (CYCLE + 1, columns): the active coefficients after each sweep
    residuals: Array  # (CYCLE + 1, rows)
    system: Array  # (CYCLE, CYCLE + 1)


@helper(inline=False, reorder=True)
def _dot(left: Array, right: Array) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@helper(inline=False, reorder=True)
def _add(target: Array, factor: float, source: Array) -> None:
    for index in range(len(source)):
        target[index] += factor * source[index]


@helper(inline=False)
def _correlate(columns: Columns, column: int, residual: Array) -> float:
    if len(columns.unit):
        return dot(columns.stored, column, residual)
    return _dot(residual, columns.stored.data[column * len(residual) :])


@helper(inline=False)
def _sweep(
    columns: Columns,
    active: Array,
    residual: Array,
    coef: Array,
    l1: float,
    l2: float,
    positive: bool,
) -> float:
    """Minimise over each active coefficient in turn. Returns a measure of how far they moved."""
    owed, moved = 0.0, 0.0  # the true residual is residual + owed * unit
    for column in active:
        square, offset = columns.squares[column], columns.offsets[column]
        pull = _correlate(columns, column, residual) + owed * offset + square * coef[column]
        excess = max((pull if positive else abs(pull)) - l1, 0.0)
        best = np.copysign(excess, pull) / (square + l2) if excess > 0 and square > 0 else 0.0
        change, coef[column] = best - coef[column], best
        if change != 0:
            moved += (square + l2) * change * change
            owed += change * offset
            if len(columns.unit):
                add_row(columns.stored, column, -change, residual)
            else:
                start = column * len(residual)
                _add(residual, -change, columns.stored.data[start : start + len(residual)])
    _add(residual, owed, columns.unit)
    return moved


@helper(inline=False)
def _mixture(scratch: Scratch, count: int, weights: Array) -> None:
    """The weights, adding up to 1, under which the last steps come closest to cancelling."""
    past, system = scratch.coefs, scratch.system
    for row in range(CYCLE):
        for other in range(CYCLE):
            total = 0.0
            for at in range(count):
                total += (past[row + 1, at] - past[row, at]) * (
                    past[other + 1, at] - past[other, at]
                )
            system[row, other] = total * (1 + 1e-10 * (row == other))
        system[row, CYCLE] = 1.0
    for pivot in range(CYCLE):
        for row in range(CYCLE):
            if row != pivot:
                _add(system[row], -system[row, pivot] / system[pivot, pivot], system[pivot])
    total = 0.0
    for row in range(CYCLE):
        weights[row] = system[row, CYCLE] / system[row, row]
        total += weights[row]
    for row in range(CYCLE):
        weights[row] /= total


@helper(inline=False)
def _extrapolate(
    scratch: Scratch,
    active: Array,
    residual: Array,
    coef: Array,
    l1: float,
    l2: float,
    positive: bool,
) -> None:
    """Move towards the mixture of the last iterates, until a sign would change, if that helps."""
    weights = scratch.system[0]
    _mixture(scratch, len(active), weights)
    step, shift = scratch.coefs[0, : len(active)], scratch.residuals[0]
    for at in range(len(active)):
        step[at] = 0.0
        for sweep in range(CYCLE - 1):
            step[at] += weights[sweep] * (scratch.coefs[sweep + 1, at] - coef[active[at]])
    for at in range(len(residual)):
        shift[at] = 0.0
        for sweep in range(CYCLE - 1):
            shift[at] += weights[sweep] * (scratch.residuals[sweep + 1, at] - residual[at])
    slope, curvature, safe = _dot(residual, shift), _dot(shift, shift), 1.0
    for at in range(len(active)):
        if step[at] * coef[active[at]] < 0:
            safe = min(safe, -coef[active[at]] / step[at])
    for length in (1.0, safe):
        change = length * (slope + 0.5 * length * curvature)
        for at in range(len(active)):
            old, new = coef[active[at]], coef[active[at]] + length * step[at]
            change += l1 * (abs(new) - abs(old)) + 0.5 * l2 * (new - old) * (new + old)
            change += np.inf if positive and new < 0 else 0.0
        if change < 0:
            for at in range(len(active)):
                coef[active[at]] += length * step[at]
            _add(residual, length, shift)
            return


@kernel
def duality_gap(
    pulls: Array, squares: Array, coef: Array, residual: Array, l1: float, l2: float, positive: bool
) -> float:
    """``pulls`` is Xᵀr. The smaller of two bounds: one that needs l1 > 0, and one for l2 > 0."""
    strongest = size = agreement = by_l2 = 0.0
    for column in range(len(coef)):
        weight, pull = coef[column], pulls[column]
        slope = pull - l2 * weight
        strongest = max(strongest, slope if positive else abs(slope))
        size += abs(weight)
        agreement += weight * slope
        excess = max((pull if positive else abs(pull)) - l1, 0.0)
        if l2 > 0:
            by_l2 += weight * (0.5 * l2 * weight - pull) + l1 * abs(weight) + excess**2 / (2 * l2)
        elif squares[column] > 0:  # with no penalty at all, the size of the gradient stands in
            by_l2 += 1e4 * (pull if weight else excess) ** 2 / squares[column]
    if l1 == 0:
        return by_l2
    scale = l1 / max(strongest, l1)
    length = _dot(residual, residual) + l2 * _dot(coef, coef)
    by_l1 = 0.5 * (1 - scale) ** 2 * length + l1 * size - scale * agreement
    return min(by_l1, by_l2) if l2 > 0 else by_l1


@helper(inline=False)
def _cycle(
    columns: Columns,
    scratch: Scratch,
    active: Array,
    residual: Array,
    coef: Array,
    l1: float,
    l2: float,
    positive: bool,
    enough: float,
) -> bool:
    """A few sweeps and an extrapolation. False if a sweep moved no further than ``enough``."""
    for sweep in range(CYCLE + 1):
        if sweep and _sweep(columns, active, residual, coef, l1, l2, positive) <= enough:
            return False
        for at in range(len(active)):
            scratch.coefs[sweep, at] = coef[active[at]]
        for at in range(len(residual)):
            scratch.residuals[sweep, at] = residual[at]
    _extrapolate(scratch, active, residual, coef, l1, l2, positive)
    return True


@kernel
def descend(
    columns: Columns,
    scratch: Scratch,
    pulls: Array,
    residual: Array,
    coef: Array,
    l1: float,
    l2: float,
    positive: bool,
    goal: float,
    share: float,
    limit: int,
) -> tuple[int, float, float, bool]:
    """Update ``coef`` and ``residual`` for up to ``limit`` iterations.

    Stops when the gap is at most ``goal``, or ``share`` of what it was at first. Returns the
    iterations, the gap, the goal that applied, and whether the work is done.
    """
    iterations, stalled, active = 0, False, scratch.active
    while True:
        wanted = 0
        for column in range(len(coef)):
            pull = pulls[column] = _correlate(columns, column, residual)
            active[wanted] = column
            wanted += coef[column] != 0 or (pull if positive else abs(pull)) > l1
        gap = duality_gap(pulls, columns.squares, coef, residual, l1, l2, positive)
        goal = goal if iterations else max(goal, share * gap)
        if gap <= goal or stalled or iterations == limit:
            return iterations, gap, goal, gap <= goal or stalled
        iterations += 1
        length = _dot(residual, residual)
        stalled = (
            _sweep(columns, active[:wanted], residual, coef, l1, l2, positive) <= 1e-30 * length
        )
        count = 0
        for column in active[:wanted]:
            active[count] = column
            count += coef[column] != 0
        enough = 0.01 * goal * min(goal / length, 1.0)  # the gap shrinks as the root of this
        for _ in range(min(1 + len(coef) // (CYCLE * count + 1), 4)):
            if not _cycle(
                columns, scratch, active[:count], residual, coef, l1, l2, positive, enough
            ):
                break
