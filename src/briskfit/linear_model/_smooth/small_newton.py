"""Newton's method in one kernel, for a small dense table and one output.

There a step takes microseconds, and Python between the steps would be most of the fit. Past a
few thousand rows, the Hessian comes from a sample that grows whenever it serves badly. Only the
plain case is handled: a Hessian near to singular, or a step cut very short, makes it give up.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.sums import sum_of
from briskfit.linear_model._smooth.passes import Targets, dense_pass, is_drawn
from briskfit.linear_model._table.tiles import TILE_ROWS, Table, add_gram, inner

_LEAST_PIVOT = 1e-9  # as a share of its diagonal entry
_SHORTEST_STEP = 1e-3


class Problem(NamedTuple):
    """The loss, plus l2 / 2 · (|slopes|² + (direction · params)²)."""

    table: Table
    targets: Targets
    no_columns: Array  # of shape (rows, 0)
    l2: float
    direction: Array
    free: int  # parameters: the intercept is the last, if there is one
    stride: int  # one tile of rows in this many stands for them all


class Limits(NamedTuple):
    """The end is a decrement below a share of the objective plus ``floor``."""

    share: float
    exact_share: float  # where the Hessian is from all rows
    floor: float
    iterations: int
    sample: float  # the rows for the first Hessian


class Scratch(NamedTuple):
    """Padded as `dense_pass` and `add_gram` need."""

    tile: Array
    scores: Array
    hessian: Array
    gradient: Array
    step: Array
    drawn: Array  # the rows that the Hessian is made from
    weights: Array  # theirs
    fixed_weights: Array  # the same, read-only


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
    table, gradient, stride = problem.table, scratch.gradient, problem.stride
    loss, rows, width = 0.0, len(table.rows), len(table.shift)
    for index in range(len(gradient)):
        gradient[index] = 0.0
    for first in range(0, rows, stride * TILE_ROWS):
        stop = min(first + TILE_ROWS, rows)
        loss += dense_pass(
            table, problem.targets, params, first, stop, scratch.tile, scratch.scores, gradient
        )
    along = inner(problem.direction, params, problem.free)
    for index in range(problem.free):
        pull = params[index] * (index < width) + along * problem.direction[index]
        gradient[index] = stride * gradient[index] + problem.l2 * pull
    return stride * loss + problem.l2 / 2 * (inner(params, params, width) + along**2)


@helper
def _draw(problem: Problem, sample: float, scratch: Scratch) -> int:
    """Choose about ``sample`` rows by their curvature, and return how many."""
    curvatures, count = problem.targets.curvatures, 0
    rate = sample / sum_of(curvatures) if sample < np.inf else np.inf
    for first in range(0, len(curvatures), problem.stride * TILE_ROWS):
        for row in range(np.uint64(first), np.uint64(min(first + TILE_ROWS, len(curvatures)))):
            scratch.drawn[np.uint64(count)] = problem.table.rows[row]
            scratch.weights[np.uint64(count)] = problem.stride * max(curvatures[row], 1 / rate)
            count += is_drawn(np.int64(row), rate * curvatures[row])
    return count


@helper
def _find_step(problem: Problem, sample: float, scratch: Scratch) -> bool:
    table, hessian, direction = problem.table, scratch.hessian, problem.direction
    for row in range(problem.free):
        scratch.step[row] = scratch.gradient[row]
        for column in range(row + 1):
            hessian[row, column] = problem.l2 * direction[row] * direction[column]
        hessian[row, row] += problem.l2 * (row < len(table.shift))
    count, first = _draw(problem, sample, scratch), np.int64(0)
    part = Table(table.cells, table.row_step, table.column_step, scratch.drawn[:count], table.shift)
    add_gram(part, problem.no_columns, scratch.fixed_weights, first, count, scratch.tile, hessian)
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
def descend(problem: Problem, limits: Limits, params: Array, scratch: Scratch) -> int:
    """Move ``params`` to the optimum. Returns the iterations taken, or 0 for giving up."""
    value, sample, previous = _evaluate(problem, params, scratch), limits.sample, np.inf
    for iteration in range(1, limits.iterations + 1):
        exact = 2 * sample * problem.stride >= len(problem.table.rows)
        if not _find_step(problem, np.inf if exact else sample, scratch):
            if exact:
                return 0
            sample = np.inf
            continue
        fall = inner(scratch.step, scratch.gradient, problem.free)
        goal = (limits.exact_share if exact else limits.share) * (value + limits.floor)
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
        if length < 1 or 0.05 * previous < fall < 0.01 * value:  # the sample may be to blame
            sample *= 2 / length
        previous = fall
    return 0
