"""Ridge's leave-one-out errors, for every penalty without fitting again.

Leaving out row i turns its residual e into e / (1 - h), where h is the row's leverage.
"""

from typing import Any

import numpy as np
from scipy import linalg

from briskfit._core.inputs import Compressed, compressed
from briskfit._core.kernel import Array, kernel
from briskfit._core.threads import run
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.design import Design
from briskfit.linear_model._table.factors import Cholesky, square_root

_FEW_ALPHAS = 4  # for which a Cholesky factor each costs less than one set of eigenvectors
_WELL_POSED = 1e7  # the largest condition number at which a Gram matrix is used as it is


def leave_one_out(rows: Rows, alphas: Array) -> Array:
    """y less its prediction by the other rows, with shape (rows, targets, alphas)."""
    if len(rows.design) < 2:
        raise ValueError("Leave-one-out needs at least 2 rows; got n_samples=1.")
    return (_by_columns if rows.width < len(rows.design) - 1 else _by_rows)(rows, alphas)


def _by_columns(rows: Rows, alphas: Array) -> Array:
    width, design = rows.width, rows.design
    # Multiplications, roughly: to turn the rows by a square matrix, and for each route.
    turning = (16 * design.cells if design.sparse else design.cells) * width
    by_inverses = len(alphas) * (width**3 + (0 if design.sparse else turning))
    errors = _by_inverses(rows, alphas) if by_inverses < 6 * width**3 + turning else None
    return _by_spectrum(rows, alphas) if errors is None else errors


def _errors(rows: Rows, part: slice, fitted: Array, leverage: Array) -> Array:
    """From some rows' centred predictions, and the leverages that their columns alone give."""
    weights = 1 if rows.design.weights is None else rows.design.weights[part, None]
    slack = 1 - weights * (leverage + rows.centred / rows.weight)
    return ((rows.Y[part] - rows.means[1])[:, :, None] - fitted) / slack[:, None]


def _by_inverses(rows: Rows, alphas: Array) -> Array | None:
    """A row's leverage is xᵀ (XᵀX + alpha)⁻¹ x. None if that would be inexact."""
    design, means, (_, gram, right, _) = rows.design, rows.means[0], rows.normal

    def errors_under(alpha: float) -> Array | None:
        factor = Cholesky(_raised(gram, alpha))
        if factor.condition > _WELL_POSED:
            return None
        coef, root = factor.solve(right), factor.inverse_root()
        centre, level = means @ root, means @ coef

        def of_dense(block: Array, part: slice) -> Array:
            turned = block @ root - centre
            leverage = np.einsum("ij,ij->i", turned, turned)
            return _errors(rows, part, (block @ coef - level)[:, :, None], leverage[:, None])

        if not design.sparse:
            return np.concatenate(design.map_blocks(of_dense))
        leverage = centre @ centre - 2 * (design.X @ (root @ centre))
        _add_quadratic_forms(compressed(design.X), root @ root.T, leverage)
        return _errors(rows, slice(None), (design.X @ coef - level)[:, :, None], leverage[:, None])

    found: list[Any] = run(errors_under, alphas, design.n_jobs if rows.width > 100 else 1)
    return None if any(each is None for each in found) else np.concatenate(found, axis=2)


@kernel(reorder=True)
def _add_quadratic_forms(X: Compressed, symmetric: Array, sums: Array) -> None:
    """Add xᵀ symmetric x for each row x."""
    for row in range(len(sums)):
        columns = X.indices[X.indptr[row] : X.indptr[row + 1]]
        values = X.data[X.indptr[row] : X.indptr[row + 1]]
        for cell in range(len(columns)):
            line, earlier = symmetric[columns[cell]], 0.0
            for other in range(cell):
                earlier += line[np.uint32(columns[other])] * values[other]
            sums[row] += values[cell] * (2 * earlier + line[columns[cell]] * values[cell])


def _raised(matrix: Array, alpha: float) -> Array:
    """A copy, with ``alpha`` added to its diagonal."""
    raised = matrix.copy()
    raised.flat[:: len(raised) + 1] += alpha
    return raised


def _spectrum(rows: Rows, least_alpha: float) -> tuple[Array, Array, Array]:
    """The eigenvalues of XᵀX, its eigenvectors as columns V, and Vᵀ XᵀY."""
    width, gram = rows.width, rows.normal.gram
    diagonal = gram.diagonal() + least_alpha
    if diagonal.max() < _WELL_POSED * diagonal.min():
        squares, vectors = np.linalg.eigh(gram)
        if squares[-1] < _WELL_POSED * (squares[0] + least_alpha):
            return squares, vectors, vectors.T @ rows.normal.right
    # The small eigenvalues matter, and only a square root of the matrix keeps their digits.
    solvable = Cholesky(_raised(gram, least_alpha)).condition < 1e9
    root = square_root(rows.moments.scatter) if solvable else rows.triangle
    left, values, right = linalg.svd(root[:, :width], len(root) < width, check_finite=False)
    pulls = np.zeros((width, rows.Y.shape[1]))
    pulls[: len(values)] = values[:, None] * (left.T @ root[:, width:])
    return np.pad(values, (0, width - len(values))) ** 2, right.T, pulls


def _by_spectrum(rows: Rows, alphas: Array) -> Array:
    """With X = U S Vᵀ, the fit is U diag(s² / (s² + alpha)) Uᵀ y."""
    squares, vectors, pulls = _spectrum(rows, alphas.min())
    shrink = 1 / (squares[:, None] + alphas)
    coordinates = (pulls[:, :, None] * shrink[:, None]).reshape(rows.width, -1)
    vectors, centre = np.ascontiguousarray(vectors), rows.means[0] @ vectors
    errors = np.empty((*rows.Y.shape, len(alphas)))

    def fill(block: Any, part: slice) -> None:
        turned = block @ vectors
        turned -= centre
        fitted = (turned @ coordinates).reshape(len(turned), -1, len(alphas))
        errors[part] = _errors(rows, part, fitted, np.square(turned, out=turned) @ shrink)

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
    factor = Cholesky(_raised(raised, alpha))
    if factor.condition > _WELL_POSED / 10:  # the intercept's part is then subtracted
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
