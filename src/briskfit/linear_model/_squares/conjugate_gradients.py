"""Least squares and ridge on sparse rows, by conjugate gradients on the normal equations.

A step reads the rows once, and the search starts from 0, so it ends at the shortest solution.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskfit._core.inputs import compressed
from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.threads import checkpoint, run
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.design import Design
from briskfit.linear_model._table.sparse import add_normal_product

_WORTH_THREADS = 1.5e5  # nanoseconds in a step


class Search(NamedTuple):
    """Each has an entry per column."""

    coef: Array
    descent: Array  # minus the gradient
    direction: Array
    inverse: Array  # of the preconditioner
    gauge: Array  # progress is judged by Σ gauge · descent²


class Outcome(NamedTuple):
    coef: Array  # (columns, targets)
    steps: Array
    converged: bool


def step_work(design: Design) -> float:
    """Nanoseconds for one step on one target, roughly."""
    return 0.6 * design.cells + 4 * len(design) + 2 * design.width + 5000


@kernel(reorder=True)
def _advance(search: Search, change: Array, alpha: float) -> float:
    """Take a step, given XᵀX times the direction as ``change``, and return the gauge's reading."""
    coef, descent, direction, inverse, gauge = search
    before = after = curvature = reading = 0.0
    for column in range(len(coef)):
        change[column] += alpha * direction[column]
        curvature += direction[column] * change[column]
        before += inverse[column] * descent[column] * descent[column]
    length = before / curvature
    for column in range(len(coef)):
        coef[column] += length * direction[column]
        descent[column] -= length * change[column]
        after += inverse[column] * descent[column] * descent[column]
        reading += gauge[column] * descent[column] * descent[column]
    kept = after / before
    for column in range(len(coef)):
        direction[column] = inverse[column] * descent[column] + kept * direction[column]
    return reading


def _preconditioner(design: Design, squares: Array, alpha: float) -> Array:
    if alpha:
        # All of the diagonal suits columns in different units, and none of it suits text.
        return alpha + 0.01 * squares
    # Preconditioning changes which solution is shortest, so it only evens out very unlike units.
    peaks = np.zeros(design.width)
    _find_peaks(*compressed(design.X)[:2], peaks)
    stored = peaks > 0
    if not stored.any():
        return np.ones(len(peaks))
    peaks[~stored] = peaks.max()
    return 1e8 ** np.trunc(np.log10(peaks / np.median(peaks[stored])) / 4)


@kernel
def _find_peaks(cells: Array, columns: Array, peaks: Array) -> None:
    for cell in range(len(cells)):
        column = np.uint32(columns[cell])
        peaks[column] = max(peaks[column], abs(cells[cell]))


def solve_to_tolerance(rows: Rows, alpha: float, tol: float, max_iter: int | None) -> Outcome:
    """For a table that is too wide for any other route."""
    inverse = 1 / _preconditioner(rows.design, rows.spread[1], alpha)
    limit = max_iter or 10 * min(rows.design.X.shape) + 100
    return _search(rows, alpha, tol, inverse, inverse, lambda step, _: step >= limit)


def solve_if_quick(rows: Rows, alpha: float, tol: float, most_steps: float) -> Outcome:
    """Gives up once the progress so far says that more than ``most_steps`` remain.

    Columns count alike in the test of convergence, whatever their units.
    """
    squares = rows.spread[1] + alpha
    with np.errstate(divide="ignore", over="ignore"):
        gauge = np.where(squares > 0, 1 / squares, 0.0)
    goal = 2 * np.log(max(tol, 1e-15))

    def is_slow(step: int, left: float) -> bool:
        return step >= 8 and step * goal < np.log(left) * (step + most_steps)

    return _search(rows, alpha, tol, gauge if alpha else np.ones(len(gauge)), gauge, is_slow)


def _search(
    rows: Rows,
    alpha: float,
    tol: float,
    inverse: Array,
    gauge: Array,
    gives_up: Callable[[int, float], bool],
) -> Outcome:
    """``gives_up`` is told the steps so far, and the share of the first reading that is left."""
    design, means = rows.design, rows.spread[0]
    matrix, weights = compressed(design.X), readonly(design.row_weights())
    transposed, work = design.X.T, step_work(design)

    def solve(target: Array) -> tuple[Array, int, bool]:
        descent = transposed @ (weights * target)
        search = Search(np.zeros(design.width), descent, inverse * descent, inverse, gauge)

        def times_gram(start: int, stop: int) -> Array:
            product, offset = np.zeros(design.width), means @ search.direction
            add_normal_product(matrix, weights, search.direction, offset, start, stop, product)
            return product

        first = reading = descent @ (gauge * descent)
        design.expect_finite(first)
        step = 0
        while not (converged := reading <= max(tol, 1e-15) ** 2 * first):
            if not np.isfinite(reading) or gives_up(step, reading / first):
                break
            checkpoint()
            if work < _WORTH_THREADS:
                change = times_gram(0, len(design))
            else:
                change = design.add_up(times_gram, 2 * work, design.width)
            reading, step = _advance(search, change, float(alpha)), step + 1
        return search.coef, step, converged

    targets = list((rows.Y - rows.means[1]).T)
    coefs, steps, converged = zip(*run(solve, targets, design.n_jobs), strict=True)
    return Outcome(np.column_stack(coefs), np.array(steps, np.int32), all(converged))
