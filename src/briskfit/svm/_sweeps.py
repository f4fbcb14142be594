"""Sweeps of dual coordinate descent, in which w is a weighted sum of the rows.

``coef`` ends with the coefficient of a constant column, whose value is ``Machine.constant``. Each
sweep adds up its rows' shares of the duality gap as it meets them.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import shuffle
from briskfit.linear_model._table.single_rows import add_row, dot, fetch, momentum_after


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
def _score(machine: Machine, row: int, coef: Array) -> float:
    return machine.constant * coef[-1] + dot(machine.source, row, coef)


@helper
def _add_row(machine: Machine, row: int, factor: float, coef: Array) -> None:
    coef[-1] += factor * machine.constant
    add_row(machine.source, row, factor, coef)


@helper
def _sweep(
    machine: Machine, loss: Loss, active: Array, patience: float, key: int, point: Point
) -> tuple[int, float, float]:
    """Minimise |w|² / 2 + Σ (ridge · d² / 2 + epsilon · |d| - y · d) over each active dual d.

    A row that is held at a bound by more than ``patience`` leaves ``active``. Returns how many
    remain, the gap, and the worst violation.
    """
    (squared, one_sided, epsilon), (duals, coef) = loss, point
    shuffle(active, key)
    kept, gap, worst = 0, 0.0, 0.0
    for at in range(len(active)):
        fetch(machine.source, active[min(at + 2, len(active) - 1)])
        row = active[at]
        dual, cost, y = duals[row], machine.costs[row], machine.y[row]
        ridge, limit = (0.5 / cost, np.inf) if squared else (0.0, cost)
        low = 0.0 if one_sided and y > 0 else -limit
        high = 0.0 if one_sided and y < 0 else limit
        error = y - _score(machine, row, coef)
        excess = (y * error if one_sided else abs(error)) - epsilon
        gap += cost * max(excess, 0.0) * (excess if squared else 1.0)
        gap += dual * (0.5 * ridge * dual - error) + epsilon * abs(dual)
        held = (
            -excess if dual == 0 else np.sign(dual) * error - epsilon if abs(dual) == limit else 0.0
        )
        if held > patience:
            continue
        active[kept] = row
        kept += 1
        stiffness = max(machine.squares[row] + ridge, 1e-300)
        pull = error + machine.squares[row] * dual
        duals[row] = min(
            max(np.copysign(max(abs(pull) - epsilon, 0.0), pull) / stiffness, low), high
        )
        change = duals[row] - dual
        if change != 0:
            worst = max(worst, abs(change) * stiffness)
            _add_row(machine, row, change, coef)
    return kept, gap, worst


@helper(inline=False, reorder=True)
def _dual_value(machine: Machine, loss: Loss, point: Point) -> float:
    value, (duals, coef) = 0.0, point
    for row in range(len(duals)):
        value += machine.y[row] * duals[row] - loss.epsilon * abs(duals[row])
    for row in range(len(duals) * loss.squared):
        value -= duals[row] ** 2 / (4 * machine.costs[row] + 1e-300)
    for column in range(len(coef)):
        value -= coef[column] ** 2 / 2
    return value


@helper
def _carry_on(machine: Machine, loss: Loss, momentum: float, point: Point, before: Point) -> None:
    """Repeat a share of the move since ``before``, but take no dual past 0 or its limit."""
    duals, coef = point
    for column in range(len(coef)):
        move, before.coef[column] = coef[column] - before.coef[column], coef[column]
        coef[column] += momentum * move
    for row in range(len(duals)):
        dual = duals[row]
        if dual != before.duals[row]:
            wanted, sign = dual + momentum * (dual - before.duals[row]), np.sign(dual)
            limit = np.inf if loss.squared else machine.costs[row]
            before.duals[row], duals[row] = dual, sign * min(max(sign * wanted, 0.0), limit)
            if duals[row] != wanted:
                _add_row(machine, row, duals[row] - wanted, coef)


@kernel
def converge(
    machine: Machine,
    loss: Loss,
    tol: float,
    key: int,
    most: int,
    rows: Array,
    active: Array,
    progress: Progress,
    point: Point,
    before: Point,
) -> tuple[int, bool, Progress]:
    """Sweep until the gap is small. Returns the sweeps, whether it is, and the progress.

    Unless ``before`` is empty, momentum builds up for as long as each sweep gains (Nesterov's).
    """
    (count, patience, review), streak, best = progress, 0, -np.inf
    for sweeps in range(1, most + 1):
        whole = count == len(rows)
        count, gap, patience = _sweep(machine, loss, active[:count], patience, key + sweeps, point)
        value = _dual_value(machine, loss, point) if whole or len(before.coef) else 0.0
        if whole:
            goal = tol * value * (0.1 if loss.squared else 0.2)
            if gap <= goal or patience == 0:
                return sweeps, True, progress
            review = max(goal / 2, 1e-3 * gap)
        if len(before.coef):
            momentum = momentum_after(streak) if value > best else 0.0
            streak, best = streak + 1 if value > best else 0, value
            _carry_on(machine, loss, momentum, point, before)
        if gap <= review or not count:
            count = len(rows)
            for at in range(count):
                active[at] = rows[at]
    return most, False, Progress(count, patience, review)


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
) -> float:
    """Crammer and Singer's dual: a row has one variable per class, and they add up to 0.

    ``duals`` has shape (rows, classes) and ``coef`` (classes, columns + 1). Returns the gap.
    """
    shuffle(order, key)
    gap = 0.0
    for row in order:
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
                duals[row, label] = best
                _add_row(machine, row, change, coef[label])
    return gap
