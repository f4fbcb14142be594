"""Sweeps of dual coordinate descent, in which w is a weighted sum of the rows.

``coef`` ends with the coefficient of a constant column, whose value is ``Machine.constant``. Each
sweep adds up its rows' shares of the duality gap as it meets them.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import shuffle
from briskfit._core.simd import select
from briskfit.linear_model._table.single_rows import add_row, dot, fetch, momentum_after
from briskfit.linear_model._table.tiles import inner

REVIEW_PASSES = 4  # after which the rows that were set aside come back


class Machine(NamedTuple):
    source: Any  # the rows
    constant: float
    squares: Array  # of each row, with the constant
    y: Array
    costs: Array  # C times the row's weight


class Loss(NamedTuple):
    squared: bool
    one_sided: bool  # a classifier's: y is ±1, and a dual has its sign
    epsilon: float


class Point(NamedTuple):
    duals: Array
    coef: Array


class Progress(NamedTuple):
    active: int  # rows
    patience: float  # see `_sweep`
    review: float  # the gap at which all rows come back


@helper
def share_of_pass(swept: int, rows: int) -> float:
    return max(swept / rows, 0.01)


@helper
def _sign(value: float) -> float:
    return np.float64(value > 0) - np.float64(value < 0)


@helper
def _score(machine: Machine, row: int, coef: Array) -> float:
    return machine.constant * coef[-1] + dot(machine.source, row, coef)


@helper
def _add_row(machine: Machine, row: int, factor: float, coef: Array) -> None:
    coef[-1] += factor * machine.constant
    add_row(machine.source, row, factor, coef)


@helper
def _own_value(machine: Machine, loss: Loss, row: int, dual: float) -> float:
    """The row's term in the dual objective, which is their sum less |w|² / 2."""
    ridge = 0.5 / machine.costs[row] if loss.squared else 0.0
    return dual * (machine.y[row] - 0.5 * ridge * dual) - loss.epsilon * abs(dual)


@helper
def _sweep(
    machine: Machine, loss: Loss, active: Array, patience: float, key: int, point: Point
) -> tuple[int, float, float, float]:
    """Maximise the dual objective over each active dual in turn.

    A row that is held at a bound by more than ``patience`` goes to the end of ``active``. Returns
    how many come before those, the gap, the worst violation, and the gain in the rows' own terms.
    """
    (squared, one_sided, epsilon), (duals, coef) = loss, point
    shuffle(active, key)
    kept, gap, worst, gain = 0, 0.0, 0.0, 0.0
    for at in range(len(active)):
        fetch(machine.source, active[min(at + 2, len(active) - 1)])
        row = active[at]
        dual, cost, y = duals[row], machine.costs[row], machine.y[row]
        ridge, limit = (0.5 / cost, np.inf) if squared else (0.0, cost)
        low = select(one_sided & (y > 0), 0.0, -limit)
        high = select(one_sided & (y < 0), 0.0, limit)
        error = y - _score(machine, row, coef)
        excess = (y * error if one_sided else abs(error)) - epsilon
        gap += cost * max(excess, 0.0) * (excess if squared else 1.0)
        gap += dual * (0.5 * ridge * dual - error) + epsilon * abs(dual)
        pressed = np.copysign(1.0, dual) * error - epsilon
        held = select(dual == 0, -excess, select(abs(dual) == limit, pressed, 0.0))
        if held > patience:
            continue
        active[at], active[kept] = active[kept], row
        kept += 1
        stiffness = max(machine.squares[row] + ridge, 1e-300)
        pull = error + machine.squares[row] * dual
        best = min(max(np.copysign(max(abs(pull) - epsilon, 0.0), pull) / stiffness, low), high)
        if best != dual:
            worst, duals[row] = max(worst, abs(best - dual) * stiffness), best
            gain += _own_value(machine, loss, row, best) - _own_value(machine, loss, row, dual)
            _add_row(machine, row, best - dual, coef)
    return kept, gap, worst, gain


@helper
def _carry_on(
    machine: Machine, loss: Loss, swept: Array, momentum: float, point: Point, before: Point
) -> float:
    """Repeat a share of the move since ``before``, but take no dual past 0 or its limit.

    Returns the gain in the rows' own terms.
    """
    (duals, coef), gain = point, 0.0
    for column in range(len(coef)):
        move, before.coef[column] = coef[column] - before.coef[column], coef[column]
        coef[column] += momentum * move
    for row in swept:
        dual = duals[row]
        if dual != before.duals[row]:
            wanted, sign = dual + momentum * (dual - before.duals[row]), _sign(dual)
            limit = np.inf if loss.squared else machine.costs[row]
            best = sign * min(max(sign * wanted, 0.0), limit)
            before.duals[row], duals[row] = dual, best
            gain += _own_value(machine, loss, row, best) - _own_value(machine, loss, row, dual)
            if best != wanted:
                _add_row(machine, row, best - wanted, coef)
    return gain


@kernel
def converge(
    machine: Machine,
    loss: Loss,
    tol: float,
    key: int,
    most: float,
    rows: Array,
    progress: Progress,
    point: Point,
    before: Point,
) -> tuple[float, bool, Progress]:
    """Sweep until the gap is small. Returns the passes, whether it is, and the progress.

    The active ``rows`` are kept first. Unless ``before`` is empty, momentum builds up for as long
    as each sweep gains (Nesterov's).
    """
    (count, patience, review), streak, best = progress, 0, -np.inf
    passes, reviewed, terms = 0.0, 0.0, 0.0
    for row in rows:
        terms += _own_value(machine, loss, row, point.duals[row])
    while passes < most:
        swept, key = rows[:count], key + 1
        count, gap, worst, gain = _sweep(machine, loss, swept, patience, key, point)
        passes += share_of_pass(len(swept), len(rows))
        terms, patience = terms + gain, 0.15 * worst
        value = terms - inner(point.coef, point.coef, len(point.coef)) / 2
        if len(swept) == len(rows):
            goal = tol * value * (0.1 if loss.squared else 0.2)
            if gap <= goal or worst == 0:
                return passes, True, progress
            review, reviewed = max(goal / 2, 0.01 * gap), passes
        if len(before.coef):
            momentum = momentum_after(streak) if value > best else 0.0
            streak, best = streak + 1 if value > best else 0, value
            terms += _carry_on(machine, loss, swept, momentum, point, before)
        if gap <= review or passes > reviewed + REVIEW_PASSES or not count:
            count = len(rows)
    return passes, False, Progress(count, patience, review)


@helper
def _water_level(heights: Array, volume: float) -> float:
    """The level above which the heights add up to ``volume``."""
    level, before = -np.inf, -1
    while True:
        total, count = 0.0, 0
        for height in heights:
            if height > level:
                total += height
                count += 1
        if count == 0 or 0 <= before <= count:
            return level
        level, before = (total - volume) / count, count


@kernel
def joint_sweep(
    machine: Machine, order: Array, key: int, heights: Array, duals: Array, coef: Array
) -> tuple[int, float]:
    """Crammer and Singer's dual: a row has one variable per class, and they add up to 0.

    ``duals`` has shape (rows, classes) and ``coef`` (classes, columns + 1). Rows that do not move
    go to the end of ``order``. Returns how many come before those, and the gap.
    """
    shuffle(order, key)
    kept, gap = 0, 0.0
    for at in range(len(order)):
        row, moved = order[at], False
        own, cost, square = int(machine.y[row]), machine.costs[row], machine.squares[row]
        if square == 0:
            continue
        highest = -np.inf
        for label in range(len(coef)):
            slope = _score(machine, row, coef[label]) + (label != own)
            highest = max(highest, slope)
            room = cost * (label == own) - duals[row, label]
            gap -= room * slope
            heights[label] = slope + square * room
        gap += cost * highest
        level = _water_level(heights, square * cost)
        for label in range(len(coef)):
            best = cost * (label == own) - max(heights[label] - level, 0.0) / square
            change = best - duals[row, label]
            if abs(change) > 1e-14 * cost:
                duals[row, label], moved = best, True
                _add_row(machine, row, change, coef[label])
        order[at], order[kept] = order[kept], row
        kept += moved
    return kept, gap
