"""Ridge's leave-one-out errors, for every penalty without fitting again.

Leaving out row i turns its residual e into e / (1 - h), where h is the row's leverage.
"""

from typing import Any

import numpy as np
from scipy import linalg

from briskfit._core.kernel import Array
from briskfit._core.threads import run
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.design import Design
from briskfit.linear_model._table.factors import Cholesky, square_root

_FEW_ALPHAS = 4  # for which a Cholesky factor each costs less than one set of eigenvectors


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
    columns = Design(X.T.tocsr(), None, False, rows.design.n_jobs, keep_sparse=True)
    products = columns.gram()[:-1, :-1] - overlap - overlap[:, None] + means @ means
    return products * roots * roots.T, (rows.Y - target_means) * roots


def _by_factor(raised: Array, Y: Array, null: Array, size: float, alpha: float) -> Any:
    """(A y) / diag(A), or None if it would be inexact. ``raised`` is X Xᵀ + size · null nullᵀ."""
    factor = Cholesky(raised + alpha * np.eye(len(Y)))
    if factor.condition > 1e6:
        return None
    root = factor.inverse_root()
    whole = np.einsum("ij,ij->i", root, root)
    diagonal = whole - null**2 / (size + alpha)  # the intercept's direction is no part of A
    return factor.solve(Y) / diagonal[:, None] if (diagonal > 1e-3 * whole).all() else None


def _by_rows(rows: Rows, alphas: Array) -> Array:
    """With A = (X Xᵀ + alpha)⁻¹, the error is (A y) / diag(A)."""
    products, Y = _row_products(rows)
    null, size = rows.null_direction(), products.trace() / len(Y) or 1.0
    roots = np.sqrt(rows.design.row_weights())[:, None]
    if len(alphas) <= _FEW_ALPHAS:
        raised = products + np.outer(null, null * size)
        found = run(
            lambda each: _by_factor(raised, Y, null, size, each), alphas, rows.design.n_jobs
        )
        if all(errors is not None for errors in found):
            return np.stack([errors / roots for errors in found], axis=2)
    # The intercept is a direction without a penalty. Made the lowest, it is easy to drop.
    sunk = products - np.outer(null, null * size)
    squares, vectors = linalg.eigh(sunk, overwrite_a=True, check_finite=False, driver="evd")
    squares, vectors = squares[int(rows.centred) :], vectors[:, int(rows.centred) :]
    shrink = 1 / (np.maximum(squares, 0)[:, None] + alphas)
    scaled = ((vectors.T @ Y)[:, :, None] * shrink[:, None]).reshape(len(squares), -1)
    duals = (vectors @ scaled).reshape(*Y.shape, -1)
    diagonal = vectors**2 @ shrink * roots
    return duals / diagonal[:, None]
