"""Ridge's leave-one-out errors, for every penalty from one factorisation.

Leaving out row i turns its residual e into e / (1 - h), where h is the row's leverage.
"""

from typing import Any

import numpy as np
from scipy import linalg

from briskfit._core.kernel import Array
from briskfit.linear_model._factors import Cholesky, square_root
from briskfit.linear_model._rows import Rows


def leave_one_out(rows: Rows, alphas: Array) -> Array:
    """y less its prediction by the other rows, with shape (rows, targets, alphas)."""
    if len(rows.design) < 2:
        raise ValueError("Leave-one-out needs at least 2 rows; got n_samples=1.")
    return (_by_columns if rows.width < len(rows.design) - 1 else _by_rows)(rows, alphas)


def _by_columns(rows: Rows, alphas: Array) -> Array:
    """With X = U S Vᵀ, the fit is U diag(s² / (s² + alpha)) Uᵀ y."""
    width, scatter = rows.width, rows.moments.scatter
    condition = Cholesky(scatter[:width, :width] + alphas.min() * np.eye(width)).condition
    root = square_root(scatter) if condition < 1e9 else rows.triangle
    left, values, right = linalg.svd(root[:, :width], len(root) < width, check_finite=False)
    pulls = np.zeros((width, rows.Y.shape[1]))
    pulls[: len(values)] = values[:, None] * (left.T @ root[:, width:])
    shrink = 1 / (np.pad(values, (0, width - len(values)))[:, None] ** 2 + alphas)
    coordinates = (pulls[:, :, None] * shrink[:, None]).reshape(width, -1)
    centre, weights = right @ rows.means[0], rows.design.row_weights()
    errors = np.empty((*rows.Y.shape, len(alphas)))

    def fill(block: Any, part: slice) -> None:
        rotated = block @ right.T - centre
        fitted = (rotated @ coordinates).reshape(len(rotated), -1, len(alphas))
        leverage = np.square(rotated, out=rotated) @ shrink + rows.centred / rows.moments.weight
        slack = 1 - weights[part, None] * leverage
        errors[part] = ((rows.Y[part] - rows.means[1])[:, :, None] - fitted) / slack[:, None]

    rows.design.map_blocks(fill)
    return errors


def _row_products(rows: Rows) -> tuple[Array, Array]:
    """X Xᵀ and Y, both centred and weighted."""
    if not rows.design.sparse:
        return rows.products[2], rows.products[1]
    X, (means, target_means) = rows.design.X, rows.means
    overlap, roots = X @ means, np.sqrt(rows.design.row_weights())[:, None]
    products = (X @ X.T).toarray() - overlap - overlap[:, None] + means @ means
    return products * roots * roots.T, (rows.Y - target_means) * roots


def _by_rows(rows: Rows, alphas: Array) -> Array:
    """With A = (X Xᵀ + alpha)⁻¹, the error is (A y) / diag(A)."""
    products, Y = _row_products(rows)
    # The intercept is a direction without a penalty. Made the lowest, it is easy to drop.
    null = rows.null_direction()
    sunk = products - np.outer(null, null * (products.trace() / len(Y) or 1.0))
    squares, vectors = linalg.eigh(sunk, overwrite_a=True, check_finite=False, driver="evd")
    squares, vectors = squares[int(rows.centred) :], vectors[:, int(rows.centred) :]
    shrink = 1 / (np.maximum(squares, 0)[:, None] + alphas)
    scaled = ((vectors.T @ Y)[:, :, None] * shrink[:, None]).reshape(len(squares), -1)
    duals = (vectors @ scaled).reshape(*Y.shape, -1)
    diagonal = vectors**2 @ shrink * np.sqrt(rows.design.row_weights())[:, None]
    return duals / diagonal[:, None]
