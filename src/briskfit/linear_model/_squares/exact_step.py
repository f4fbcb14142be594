"""Solve for a lasso's nonzero coefficients at once, while their signs stay as they are.

With the signs fixed the objective is a quadratic, so no correlation between columns slows this
down. A column whose sign would change stops at 0 and leaves, and the rest go on without it.
"""

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit.linear_model._squares.coordinate_descent import Terms, add_multiple
from briskfit.linear_model._table.factors import Cholesky
from briskfit.linear_model._table.tiles import inner

_CELLS_PER_CALL = 1 << 29


def exact_step(X: Array, residual: Array, coef: Array, terms: Terms, most_drops: int) -> Array:
    """The new coefficients. ``X`` has a row for each of them, and none of them is 0."""
    (l1, l2, positive), gram, count = terms, X @ X.T, len(coef)
    gram.flat[:: count + 1] += l2
    slope = X @ residual - l1 * np.sign(coef) - l2 * coef
    # Where solutions tie, the step among them is rounding divided by the jitter.
    singular = count > len(residual) and not l2
    if singular or (factor := Cholesky.damped(gram)).condition > 1e12:
        factor = Cholesky.damped(gram, 1e-9)
    coef, turns = coef.copy(), 1 + min(most_drops, _CELLS_PER_CALL // count**2)
    root, signed = np.ascontiguousarray(factor.root()), bool(l1 or positive)
    _step_and_drop(root, slope, coef, np.arange(count), np.empty(count), signed, turns)
    return coef


@helper
def _solve(root: Array, size: int, vector: Array) -> None:
    """Divide by Rᵀ R in place, where R is the upper triangle of ``root[:size, :size]``."""
    for row in range(size):
        vector[row] /= root[row, row]
        add_multiple(vector[row + 1 :], -vector[row], root[row][row + 1 : size])
    for row in range(size - 1, -1, -1):
        later = inner(vector[row + 1 :], root[row][row + 1 :], size - row - 1)
        vector[row] = (vector[row] - later) / root[row, row]


@helper(inline=False)
def _close_up(values: Array) -> None:
    """Move each value one place towards the start, over the first."""
    for place in range(len(values) - 1):
        values[place] = values[place + 1]


@helper
def _drop(root: Array, size: int, column: int) -> None:
    """Delete a column of R, and make a triangle of the rest again by Givens rotations."""
    for row in range(size):
        _close_up(root[row][max(column, row - 1) : size])
    for row in range(column, size - 1):
        upper, lower = root[row][row : size - 1], root[row + 1][row : size - 1]
        length = np.hypot(upper[0], lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for place in range(len(upper)):
            above, below = upper[place], lower[place]
            upper[place], lower[place] = cos * above + sin * below, cos * below - sin * above


@kernel
def _step_and_drop(
    root: Array, slope: Array, coef: Array, free: Array, step: Array, signed: bool, turns: int
) -> None:
    """``free`` lists the coefficients that the columns of ``root`` stand for."""
    for size in range(len(coef), max(len(coef) - turns, 0), -1):
        for place in range(size):
            step[place] = slope[free[place]]
        _solve(root, size, step)
        length, leaver = 1.0, -1
        for place in range(size if signed else 0):
            value = coef[free[place]]
            if value * step[place] <= 0 and abs(value) < length * abs(step[place]):
                length, leaver = abs(value / step[place]), place
        for place in range(size):
            coef[free[place]] += length * step[place]
            slope[free[place]] *= 1 - length
        if leaver < 0:
            return
        coef[free[leaver]] = 0.0
        _drop(root, size, leaver)
        for place in range(leaver, size - 1):
            free[place] = free[place + 1]
