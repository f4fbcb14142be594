"""The elastic-net path for several targets that share their chosen columns.

The penalty is on the length of each column's coefficients, so the problem is solved by proximal
gradient steps with momentum, on columns scaled to one length.
"""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.linalg import norm
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.kernel import Array
from briskfit.linear_model._squares.lasso import Descent, Fit
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.factors import square_root

_STEPS_PER_ITERATION = 20


class _Problem:
    def __init__(self, rows: Rows) -> None:
        self.X: Any
        if rows.narrow:
            self.X, self.Y = np.hsplit(square_root(rows.moments.scatter), [rows.width])
        else:
            roots = np.sqrt(rows.design.row_weights())[:, None]
            self.X, self.Y = rows.design.block(0, len(rows.design)) * roots, rows.Y * roots
        self.squares = (self.X * self.X).sum(axis=0)
        self.stiffness = 1.0  # the step for a column is 1 / (stiffness · its square)

    def step(self, coef: Array, l1: float, l2: float) -> Array:
        pulls = self.X.T @ (self.Y - self.X @ coef)
        while True:
            curvature = self.stiffness * self.squares[:, None]
            pushed = curvature * coef + pulls
            lengths = norm(pushed, axis=1, keepdims=True)
            shrunk = np.divide(
                lengths - l1, lengths * (curvature + l2), np.zeros_like(lengths), where=lengths > l1
            )
            change = pushed * shrunk - coef
            if not np.square(self.X @ change).sum() > (curvature * change**2).sum() * (1 + 1e-9):
                return pushed * shrunk
            self.stiffness *= 2

    def gap(self, coef: Array, l1: float, l2: float) -> float:
        """That of a plain lasso on the table extended by √l2 · I, with lengths for sizes."""
        residual = self.Y - self.X @ coef
        slopes = self.X.T @ residual - l2 * coef
        scale = l1 / max(norm(slopes, axis=1).max(), l1) if l1 else 0.0
        if not l1:
            return float(np.square(slopes).sum() / (2 * l2 or 1))
        length = np.square(residual).sum() + l2 * np.square(coef).sum()
        return (
            (1 - scale) ** 2 * length / 2
            + l1 * norm(coef, axis=1).sum()
            - scale * np.vdot(coef, slopes)
        )


def multitask_path(
    rows: Rows, limits: Descent, penalties: Iterable[tuple[float, float]], start: Any
) -> list[Fit]:
    """A fit of shape (targets, columns) for each (l1, l2). There is no intercept."""
    problem, fits = _Problem(rows), []
    goal = limits.tol * np.square(problem.Y).sum()
    coef = np.zeros((rows.width, rows.Y.shape[1])) if start is None else np.array(start, float).T
    for l1, l2 in penalties:
        ahead, streak, iterations = coef, 0, 0
        while (gap := problem.gap(coef, l1, l2)) > goal and iterations < limits.max_iter:
            iterations += 1
            for _ in range(_STEPS_PER_ITERATION):
                previous, coef = coef, problem.step(ahead, l1, l2)
                overshot = np.vdot((ahead - coef) * problem.squares[:, None], coef - previous) > 0
                streak = 0 if overshot else streak + 1
                ahead = coef + streak / (streak + 3) * (coef - previous)
        if gap > goal:
            message = f"Objective did not converge. Duality gap: {gap:.3e}, tolerance: {goal:.3e}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        fits.append(Fit(coef.T, gap, iterations))
    return fits
