"""Sweeps of dual coordinate descent, in which w is a weighted sum of the rows.

``coef`` ends with the coefficient of a constant column, whose value is ``Machine.constant``. Each
sweep adds up its rows' shares of the duality gap as it meets them.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import shuffle
from briskfit._core.simd import prefetch
from briskfit.linear_model._small_newton import inner
from briskfit.linear_model._sparse import add_row, dot


class Machine(NamedTuple):
    matrix: Compressed  # with no indices if every cell is stored
    constant: float
    squares: Array  # of each row, with the constant
    y: Array
    costs: Array  # C times the row's weight


@helper
def _fetch(matrix: Compressed, row: int) -> None:
    start = matrix.indptr[row]
    for offset in range(0, min(matrix.indptr[row + 1] - start, 96, len(matrix.indices)), 8):
        prefetch(matrix.data, start + offset)
        prefetch(matrix.indices, start + offset)


@helper
def _score(machine: Machine, row: int, coef: Array) -> float:
    matrix, level = machine.matrix, machine.constant * coef[-1]
    if len(matrix.indices):
        return level + dot(matrix, row, coef)
    cells = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
    return level + inner(cells, coef, len(cells))


@helper
def _add_row(machine: Machine, row: int, factor: float, coef: Array) -> None:
    coef[-1] += factor * machine.constant
    matrix = machine.matrix
    if len(matrix.indices):
        add_row(matrix, row, factor, coef)
        return
    cells = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
    for column in range(len(cells)):
        coef[column] += factor * cells[column]


@helper
def _sweep(
    machine: Machine,
    squared: bool,
    one_sided: bool,
    epsilon: float,
    active: Array,
    patience: float,
    key: int,
    duals: Array,
    coef: Array,
) -> tuple[int, float, float]:
    """Minimise |w|² / 2 + Σ (ridge · d² / 2 + epsilon · |d| - y · d) over each active dual d.

    A classifier is ``one_sided``: y is ±1 and d has its sign. A row that is held at a bound by more
    than ``patience`` leaves ``active``. Returns how many remain, the gap, and the worst violation.
    """
    shuffle(active, key)
    kept, gap, worst = 0, 0.0, 0.0
    for at in range(len(active)):
        _fetch(machine.matrix, active[min(at + 2, len(active) - 1)])
        row = active[at]
        dual, cost, y = duals[row], machine.costs[row], machine.y[row]
        ridge, limit = (0.5 / cost, np.inf) if squared else (0.0, cost)
        low = 0.0 if one_sided and y > 0 else -limit
        high = 0.0 if one_sided and y < 0 else limit
        error = y - _score(machine, row, coef)
        excess = (y * error if one_sided else abs(error)) - epsilon
        loss = cost * max(excess, 0.0) * (excess if squared else 1.0)
        gap += loss + dual * (0.5 * ridge * dual - error) + epsilon * abs(dual)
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


@kernel
def converge(
    machine: Machine,
    loss: tuple[bool, bool, float],
    tol: float,
    key: int,
    most: int,
    rows: Array,
    active: Array,
    progress: tuple[int, float, float],
    duals: Array,
    coef: Array,
) -> tuple[int, bool, tuple[int, float, float]]:
    """Sweep until the gap is small. Returns the sweeps, whether it is, and the progress.

    ``progress`` is the number of active rows, the patience, and the gap at which all come back.
    """
    (squared, one_sided, epsilon), (count, patience, review) = loss, progress
    for sweeps in range(1, most + 1):
        whole = count == len(rows)
        count, gap, patience = _sweep(
            machine,
            squared,
            one_sided,
            epsilon,
            active[:count],
            patience,
            key + sweeps,
            duals,
            coef,
        )
        if whole:
            goal = tol * _dual_value(machine.y, epsilon, duals, coef) * (0.05 if squared else 0.2)
            if gap <= goal or patience == 0:
                return sweeps, True, progress
            review = max(goal / 2, 1e-3 * gap)
        if gap <= review or not count:
            count = len(rows)
            for at in range(count):
                active[at] = rows[at]
    return most, False, (count, patience, review)


@helper(inline=False, reorder=True)
def _dual_value(y: Array, epsilon: float, duals: Array, coef: Array) -> float:
    """The dual objective, but for the squared loss's term: at most half of it."""
    value = 0.0
    for row in range(len(y)):
        value += y[row] * duals[row] - epsilon * abs(duals[row])
    for column in range(len(coef)):
        value -= coef[column] ** 2 / 2
    return value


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
