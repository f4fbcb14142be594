"""Ridge on a large ``float32`` table, with its products in ``float32`` too.

The factor of those products is inexact, so the answer is refined against the rows. It is kept only
if the corrections die away, and otherwise the caller starts again in ``float64``.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from briskfit._core.kernel import Array
from briskfit.linear_model._squares.rows import Rows, row_products

_SHORTEST_SIDE = 200
_SETTLED = 1e-4  # of the solution: a smaller correction leaves only rounding behind


def suits(rows: Rows, alpha: float) -> bool:
    design, sides = rows.design, (len(rows.design), rows.width)
    plain = not design.sparse and design.X.dtype == np.float32 and design.whole
    # Refining many targets would cost more than it saves.
    large = min(sides) >= max(_SHORTEST_SIDE, 40 * rows.Y.shape[1])
    return bool(alpha and plain and large and not rows.has_products)


def solve(rows: Rows, alpha: float) -> Array | None:
    """Coefficients of shape (columns, targets), or None if ``float32`` is not enough."""
    design = rows.design
    means = rows.spread[0] + design.shift
    rounded = means.astype(np.float32)
    if (np.square(means - rounded) * rows.weight > 1e-10 * (rows.spread[1] + alpha)).any():
        return None  # an offset so large that the centred column would not be centred
    with np.errstate(all="ignore"):
        X, Y = design.X - rounded, (rows.Y - rows.means[1]).astype(np.float32)
        if design.weights is not None:
            roots = np.sqrt(design.weights[:, None]).astype(np.float32)
            X *= roots
            Y *= roots
        coef = _refine(X, Y, np.float32(alpha), design.n_jobs)
    return None if coef is None else coef.astype(np.float64)


def _refine(X: Array, Y: Array, alpha: Any, n_jobs: int | None) -> Array | None:
    """Solves (XᵀX + alpha) w = XᵀY or, for wide X, (XXᵀ + alpha) d = Y with w = Xᵀd."""
    wide = X.shape[1] > len(X)
    products = row_products(X if wide else X.T, n_jobs)
    scales = np.sqrt(products.diagonal()[:, None] + alpha)
    products.flat[:: len(products) + 1] += alpha
    lower, failed = lapack.spotrf(products.T, lower=True, overwrite_a=True, clean=False)
    if failed or not (lower.diagonal() > 0.03 * scales[:, 0]).all():
        return None

    def correct(residuals: Array) -> Array:
        return lapack.spotrs(lower, residuals, lower=True)[0]

    found = correct(Y if wide else X.T @ Y)
    coef = X.T @ found if wide else found
    for _ in range(3):
        errors = Y - X @ coef
        step = correct((errors if wide else X.T @ errors) - alpha * found)
        change = X.T @ step if wide else step
        found, coef = found + step, coef + change
        size, whole = (abs(each if wide else each * scales).max(axis=0) for each in (change, coef))
        if ((size <= _SETTLED * whole) & (whole > 1e-30) & (whole < np.inf)).all():
            return coef
    return None
