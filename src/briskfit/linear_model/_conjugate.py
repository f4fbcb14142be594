"""Ridge regression on a large sparse table, by preconditioned conjugate gradients."""

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import checkpoint, run
from briskfit.linear_model._design import Design


def _preconditioner(design: Design, squares: Array, alpha: float) -> Array:
    if alpha:
        # All of the diagonal suits columns in different units, and none of it suits text.
        return alpha + 0.01 * squares
    # Preconditioning changes which solution is shortest, so it only evens out very unlike units.
    peaks = abs(design.X).max(axis=0).toarray().ravel()
    stored = peaks > 0
    if not stored.any():
        return np.ones(len(peaks))
    peaks[~stored] = peaks.max()
    return 1e8 ** np.trunc(np.log10(peaks / np.median(peaks[stored])) / 4)


def conjugate_gradients(
    design: Design,
    Y: Array,
    weights: Array,
    spread: tuple[Array, Array],
    alpha: float,
    tol: float,
    max_iter: int | None,
) -> tuple[Array, Array, bool]:
    """Coefficients for centred targets, the steps each took, and whether all reached ``tol``."""
    X, transposed, (means, squares) = design.X, design.X.T, spread
    inverse = 1 / _preconditioner(design, squares, alpha)
    limit = max_iter or 10 * min(X.shape) + 100

    def correlate(values: Array) -> Array:
        return transposed @ (weights * values) - means * (weights @ values)

    def solve(target: Array) -> tuple[Array, int]:
        coef, descent = np.zeros(design.width), correlate(target)
        direction = inverse * descent
        size = descent @ direction
        design.expect_finite(size)
        goal = max(tol, 1e-15) ** 2 * size
        for step in range(limit):
            if size <= goal:
                return coef, step
            checkpoint()
            change = X @ direction - means @ direction
            length = size / (weights @ change**2 + alpha * (direction @ direction))
            coef += length * direction
            descent -= length * (correlate(change) + alpha * direction)
            scaled = inverse * descent
            previous, size = size, descent @ scaled
            direction = scaled + size / previous * direction
        return coef, limit

    coefs, steps = zip(*run(solve, list(Y.T), design.n_jobs), strict=True)
    return np.column_stack(coefs), np.array(steps, np.int32), max(steps) < limit
