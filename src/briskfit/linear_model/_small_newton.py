"""Newton's method in one kernel, for a small dense table and one output.

There a step takes microseconds, and Python between the steps would be most of the fit. Only the
plain case is handled: a Hessian near to singular, or a step cut very short, makes it give up.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit.linear_model._passes import Targets, dense_pass
from briskfit.linear_model._tiles import Table, add_gram

_LEAST_PIVOT = 1e-9  # as a share of its diagonal entry
_SHORTEST_STEP = 1e-3


class Problem(NamedTuple):
    """The loss, plus l2 / 2 · (|slopes|² + (direction · params)²)."""

    table: Table
    targets: Targets
    curvatures: Array  # those of ``targets``, read-only
    no_columns: Array  # of shape (rows, 0)
    l2: float
    direction: Array
    free: int  # parameters: the intercept is the last, if there is one


class Scratch(NamedTuple):
    """Padded as `dense_pass` and `add_gram` need."""

    tile: Array
    scores: Array
    hessian: Array
    gradient: Array
    step: Array


@helper(inline=False, reorder=True)
def inner(left: Array, right: Array, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += left[index] * right[index]
    return total


@kernel
def factorise(matrix: Array, size: int) -> bool:
    """Turn the lower triangle into its Cholesky factor, or return False if it is near singular."""
    for row in range(size):
        own = matrix[row]
        for column in range(row):
            other = matrix[column]
            own[column] = (own[column] - inner(own, other, column)) / other[column]
        pivot = own[row] - inner(own, own, row)
        if not pivot > _LEAST_PIVOT * own[row]:
            return False
        own[row] = np.sqrt(pivot)
    return True


@kernel
def substitute(lower: Array, size: int, vector: Array) -> None:
    """Solve L Lᵀ x = ``vector``, in place."""
    for row in range(size):
        vector[row] = (vector[row] - inner(lower[row], vector, row)) / lower[row, row]
    for row in range(size - 1, -1, -1):
        vector[row] /= lower[row, row]
        for column in range(row):
            vector[column] -= vector[row] * lower[row, column]


@helper(inline=False)
def _evaluate(problem: Problem, params: Array, scratch: Scratch) -> float:
    table, gradient, width = problem.table, scratch.gradient, len(problem.table.shift)
    for index in range(len(gradient)):
        gradient[index] = 0.0
    rows, first = len(table.rows), np.int64(0)
    loss = dense_pass(
        table, problem.targets, params, first, rows, scratch.tile, scratch.scores, gradient
    )
    along = inner(problem.direction, params, problem.free)
    for index in range(problem.free):
        pull = params[index] * (index < width) + along * problem.direction[index]
        gradient[index] += problem.l2 * pull
    return loss + problem.l2 / 2 * (inner(params, params, width) + along**2)


@helper
def _find_step(problem: Problem, scratch: Scratch) -> bool:
    table, hessian, direction = problem.table, scratch.hessian, problem.direction
    for row in range(problem.free):
        scratch.step[row] = scratch.gradient[row]
        for column in range(row + 1):
            hessian[row, column] = problem.l2 * direction[row] * direction[column]
        hessian[row, row] += problem.l2 * (row < len(table.shift))
    rows, first = len(table.rows), np.int64(0)
    add_gram(table, problem.no_columns, problem.curvatures, first, rows, scratch.tile, hessian)
    for row in range(len(scratch.tile)):
        scratch.tile[row, len(table.shift)] = 1.0  # the weights had scaled the intercept's column
    if not factorise(hessian, problem.free):
        return False
    substitute(hessian, problem.free, scratch.step)
    return True


@helper
def _move(params: Array, length: float, step: Array) -> None:
    for index in range(len(params)):
        params[index] -= length * step[index]


@kernel
def descend(
    problem: Problem, share: float, floor: float, most: int, params: Array, scratch: Scratch
) -> int:
    """Move ``params`` until the decrement is below ``share`` of the objective plus ``floor``.

    Returns the iterations taken, or 0 for giving up.
    """
    value = _evaluate(problem, params, scratch)
    for iteration in range(1, most + 1):
        if not _find_step(problem, scratch):
            return 0
        fall, goal = inner(scratch.step, scratch.gradient, problem.free), share * (value + floor)
        if not goal < value < np.inf:
            return 0
        _move(params, 1.0, scratch.step)
        if fall <= goal:
            return iteration
        before, length = value, 1.0
        while True:
            value = _evaluate(problem, params, scratch)
            if value <= before - 1e-4 * length * fall:
                break
            length /= 2
            if length < _SHORTEST_STEP:
                return 0
            _move(params, -length, scratch.step)
    return 0
