"""Minimise Σ weight · (y - x·w - b)² + alpha · |w|², by the cheapest route that is accurate.

With few columns, the normal equations are solved from the Gram matrix, scaled to a unit diagonal so
that no column's unit matters. Their error grows with the square of the condition number, so the
answer is kept as it is only when a QR factorisation could do little better. Otherwise it is refined
against the rows themselves, and past the reach of that, the rows are factorised by QR.

With more columns than rows the same is done with the matrix of products between rows, and a large
sparse table goes to conjugate gradients.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg.blas import daxpy
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.inputs import compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint, run
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.design import Design
from briskfit.linear_model._table.factors import Cholesky, Spectrum, square_root
from briskfit.linear_model._table.sparse import add_normal_product

_EPSILON = np.finfo(np.float64).eps
_REFINABLE = 1e11  # the largest condition number of a Gram matrix that refinement makes good


class Solution(NamedTuple):
    """The coefficients, and whatever the route to them revealed."""

    coef: Array  # (columns, targets)
    factor: Cholesky | Spectrum | None = None
    squares: Array | None = None  # of each target's residuals
    steps: Array | None = None
    singular_values: Array | None = None


def solve(
    rows: Rows, alpha: float, tol: float = 1e-6, max_iter: int | None = None, cutoff: float = 0.0
) -> Solution:
    """Singular values of the scaled columns below ``cutoff`` times the largest count as zero."""
    if rows.narrow:
        found = _through_gram(rows, alpha, cutoff) if _squares_are_sound(rows) else None
        return found or _through_qr(rows, alpha, cutoff)
    if not rows.design.sparse:
        return _through_rows(rows, alpha, cutoff)
    weights = rows.design.row_weights()
    Y = rows.Y - rows.means[1]
    coef, steps, done = _conjugate_gradients(
        rows.design, Y, weights, rows.spread, alpha, tol, max_iter
    )
    if not done:
        message = "Conjugate gradients did not reach tol. Raise max_iter, tol or alpha."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return Solution(coef, steps=steps)


def _squares_are_sound(rows: Rows) -> bool:
    """False if a column varies, but so little that its squares underflow."""
    tiny = rows.moments.scatter.diagonal() < 1e-280
    return not (tiny.any() and rows.moments.means[tiny].any())


def _through_gram(rows: Rows, alpha: float, cutoff: float) -> Solution | None:
    width, scatter = rows.width, rows.moments.scatter
    gram, right = scatter[:width, :width], scatter[:width, width:]
    if alpha:
        gram = gram.copy()
        gram.flat[:: width + 1] += alpha
    rounding = 0.0 if alpha else max(rows.rounding.max(), cutoff * np.sqrt(width))
    reach = 1 / max(1 / _REFINABLE, 4 * rounding**2)
    factor: Cholesky | Spectrum = Cholesky(gram)
    if factor.condition > reach or not (alpha or gram.diagonal().all()):
        found = None if alpha or cutoff else _without_null_space(rows, gram, reach)
        if found is None:
            return None
        factor = found
    coef = factor.solve(right)
    totals = scatter.diagonal()[width:]
    squares = totals - np.einsum("ij,ij->j", coef, right + alpha * coef)
    # Relative errors, in units of epsilon: κ² here, and κ + κ² · |residual| / |X| |w| by QR.
    sizes = np.maximum(np.square(coef.T * factor.scales).sum(axis=1), totals)
    unexplained = np.sqrt(np.maximum(squares, 0) / np.where(sizes > 0, sizes, 1)).min()
    rival = factor.condition**-0.5 + unexplained
    if rival >= 0.02 and factor.condition < 1e9 and (alpha or unexplained > 1e-4):
        return Solution(coef, factor, squares)
    for _ in range(5):
        products, squares = rows.residuals(coef, rows.Y - rows.means[1])
        correction = factor.solve(products - alpha * coef)
        coef = coef + correction
        size, whole = (np.abs(each.T * factor.scales).max(axis=1) for each in (correction, coef))
        if (size * factor.condition <= whole * np.sqrt(factor.condition)).all():
            return Solution(coef, factor, squares)
    return None


def _without_null_space(rows: Rows, gram: Array, reach: float) -> Spectrum | None:
    """The Gram matrix's spectrum, if the rows confirm that its weak directions are empty."""
    spectrum = Spectrum.of_gram(gram, reach)
    weak = spectrum.null_space
    if spectrum.condition > 1e6:
        return None
    varied = weak[:, np.abs(weak[gram.diagonal() > 0]).max(axis=0, initial=0) > 0]
    if varied.size:
        nothing = np.broadcast_to(0.0, (len(rows.design), varied.shape[1]))
        lengths = np.sqrt(rows.residuals(varied / spectrum.scales[:, None], nothing)[1])
        if (lengths > spectrum.noise(varied, rows.rounding)).any():
            return None
    spectrum.blur = max(1e-11, 10 * rows.rounding[gram.diagonal() > 0].max(initial=0))
    return spectrum


def _through_qr(rows: Rows, alpha: float, cutoff: float) -> Solution:
    X, Y = np.hsplit(rows.triangle, [rows.width])
    spectrum, targets = Spectrum.of_table(X, Y, rows.rounding * (alpha == 0), cutoff)
    coef = spectrum.regress(targets, alpha)
    return Solution(coef, spectrum, np.square(Y - X @ coef).sum(axis=0))


def _through_rows(rows: Rows, alpha: float, cutoff: float) -> Solution:
    """w = Xᵀ (X Xᵀ + alpha)⁻¹ y."""
    X, Y, products = rows.products
    filler = rows.null_direction() * np.sqrt(products.trace() / len(X))
    raised = products + np.outer(filler, filler)
    raised.flat[:: len(X) + 1] += alpha
    factor = Cholesky(raised)
    if factor.condition < 1e9 and not cutoff and (alpha or products.diagonal().all()):
        coef = X.T @ (dual := factor.solve(Y))
        if factor.condition > 1e4:
            coef += X.T @ factor.solve(Y - X @ coef - alpha * dual)
        return Solution(coef)
    left, values, right = linalg.svd(X, full_matrices=False, check_finite=False)
    kept = values > values[0] * max(cutoff, 50 * _EPSILON)
    left, values, right = left[:, kept], values[kept], right[kept]
    coef = right.T @ (left.T @ Y / (values + alpha / values)[:, None])
    return Solution(coef, singular_values=values)


def solve_positive(rows: Rows, alpha: float) -> Solution:
    """With no coefficient below 0, by the active-set method, for a narrow or dense table."""
    width = rows.width
    if rows.narrow:
        well_posed = Cholesky(rows.moments.scatter[:width, :width]).condition < 1e6
        both = square_root(rows.moments.scatter) if well_posed else rows.triangle
    else:
        both = np.hstack(rows.whitened(0, len(rows.design)))
    if alpha:
        both = np.vstack([both, np.sqrt(alpha) * np.eye(width, both.shape[1])])
    scales = linalg.norm(both[:, :width], axis=0)
    scales[scales == 0] = 1
    X = both[:, :width] / scales
    columns = [nnls(X, target, maxiter=30 * width)[0] / scales for target in both[:, width:].T]
    return Solution(np.column_stack(columns))


def _preconditioner(design: Design, squares: Array, alpha: float) -> Array:
    if alpha:
        # All of the diagonal suits columns in different units, and none of it suits text.
        return alpha + 0.01 * squares
    # Preconditioning changes which solution is shortest, so it only evens out very unlike units.
    peaks = np.zeros(design.width)
    np.maximum.at(peaks, design.X.indices, np.abs(design.X.data))
    stored = peaks > 0
    if not stored.any():
        return np.ones(len(peaks))
    peaks[~stored] = peaks.max()
    return 1e8 ** np.trunc(np.log10(peaks / np.median(peaks[stored])) / 4)


def _conjugate_gradients(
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
