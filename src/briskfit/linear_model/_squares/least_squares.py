"""Minimise Σ weight · (y - x·w - b)² + alpha · |w|², by the cheapest route that is accurate.

With few columns, the normal equations are solved from the Gram matrix, scaled to a unit diagonal so
that no column's unit matters. Their error grows with the square of the condition number, so the
answer is kept as it is only when a QR factorisation could do little better. Otherwise it is refined
against the rows themselves, and past the reach of that, the rows are factorised by QR.

With more columns than rows the same is done with the matrix of products between rows, and a wide
sparse table goes to conjugate gradients. A narrow sparse one tries them first, if they may be done
before the Gram matrix would be.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import nnls
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.kernel import Array
from briskfit._core.used_columns import few_used
from briskfit.linear_model._squares import conjugate_gradients, single_precision
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.factors import Cholesky, Spectrum, square_root

_EPSILON = np.finfo(np.float64).eps
_REFINABLE = 1e11  # the largest condition number of a Gram matrix that refinement makes good
_UNDERFLOW = 1e-280  # a smaller sum of squares may have lost terms
# For conjugate gradients in place of a Gram matrix:
_LOOSEST_TOL, _FEWEST_STEPS = 1e-8, 25
_WORTH_TRYING = 5e5  # nanoseconds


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
    if (
        single_precision.suits(rows, alpha)
        and (quick := single_precision.solve(rows, alpha)) is not None
    ):
        return Solution(quick)
    if rows.narrow:
        found = None if cutoff else _sooner_than_gram(rows, alpha, tol)
        return found or solve_narrow(rows, alpha, cutoff)
    if not rows.design.sparse:
        return _through_rows(rows, alpha, cutoff)
    used = few_used(rows.design.X)
    few = rows if used is None else rows.of_used_columns(used)
    values, steps, converged = conjugate_gradients.solve_to_tolerance(few, alpha, tol, max_iter)
    coef = np.zeros((rows.width, values.shape[1]))
    coef[slice(None) if used is None else used.numbers] = values
    if not converged:
        message = "Conjugate gradients did not reach tol. Raise max_iter, tol or alpha."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return Solution(coef, steps=steps)


def solve_narrow(rows: Rows, alpha: float, cutoff: float = 0.0) -> Solution:
    """By a factorisation, which the solution includes."""
    found = _through_gram(rows, alpha, cutoff) if _squares_are_sound(rows) else None
    return found or _through_qr(rows, alpha, cutoff)


def _sooner_than_gram(rows: Rows, alpha: float, tol: float) -> Solution | None:
    """Conjugate gradients, for as long as they promise to beat a factorisation."""
    design, width = rows.design, rows.width
    if not design.sparse or rows.has_products:
        return None
    gram_work = design.gram_work() + 0.008 * width**3 + 5 * width**2
    steps = gram_work / conjugate_gradients.step_work(design) / rows.Y.shape[1]
    if steps < _FEWEST_STEPS or gram_work < _WORTH_TRYING:
        return None
    means, squares = rows.spread
    if means[squares < _UNDERFLOW].any():
        return None
    # Going below the rounding of the cells would make independent columns of collinear ones.
    tol = max(min(tol, _LOOSEST_TOL), 4 * float(np.finfo(design.dtype).eps))
    found = conjugate_gradients.solve_if_quick(rows, alpha, tol, steps)
    return Solution(found.coef, steps=found.steps) if found.converged else None


def _squares_are_sound(rows: Rows) -> bool:
    """False if a column varies, but so little that its squares underflow."""
    normal = rows.normal
    tiny = np.concatenate([normal.gram.diagonal(), normal.totals]) < _UNDERFLOW
    return not (tiny.any() and np.concatenate(normal.means)[tiny].any())


def _through_gram(rows: Rows, alpha: float, cutoff: float) -> Solution | None:
    width, (_, gram, right, totals) = rows.width, rows.normal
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
