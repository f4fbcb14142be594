"""Ridge regression on a large sparse table, by preconditioned conjugate gradients."""

import numpy as np
from scipy.linalg.blas import daxpy

from briskfit._core.inputs import compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint, run
from briskfit.linear_model._design import Design
from briskfit.linear_model._sparse import add_normal_product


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
    matrix, (means, squares), weights = compressed(design.X), spread, readonly(weights)
    inverse = 1 / _preconditioner(design, squares, alpha)
    limit = max_iter or 10 * min(design.X.shape) + 100

    def times_hessian(vector: Array) -> Array:
        offset = means @ vector

        def add(start: int, stop: int) -> Array:
            product = np.zeros(design.width) if start else alpha * vector
            add_normal_product(matrix, weights, vector, offset, start, stop, product)
            return product

        return design.add_up(add, 1.5 * design.cells, design.width)

    def solve(target: Array) -> tuple[Array, int]:
        coef, descent = np.zeros(design.width), design.X.T @ (weights * target)
        direction = inverse * descent
        size = descent @ direction
        design.expect_finite(size)
        goal = max(tol, 1e-15) ** 2 * size
        for step in range(limit):
            if size <= goal:
                return coef, step
            checkpoint()
            change = times_hessian(direction)
            length = size / (direction @ change)
            coef, descent = daxpy(direction, coef, a=length), daxpy(change, descent, a=-length)
            scaled = inverse * descent
            previous, size = size, descent @ scaled
            direction = daxpy(direction, scaled, a=size / previous)
        return coef, limit

    coefs, steps = zip(*run(solve, list(Y.T), design.n_jobs), strict=True)
    return np.column_stack(coefs), np.array(steps, np.int32), max(steps) < limit
