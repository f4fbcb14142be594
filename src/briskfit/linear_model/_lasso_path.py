"""Lasso and elastic-net coefficients along a falling sequence of penalties."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array, check_scalar

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit._core.params import ARRAY, BOOLEAN, NONE, check_values, integer, one_of, real
from briskfit.linear_model._base import LinearModel, warn_outdated
from briskfit.linear_model._inputs import read_rows
from briskfit.linear_model._squares.lasso import Descent, lasso_problem
from briskfit.linear_model._squares.multitask import multitask_path
from briskfit.linear_model._squares.rows import Rows

_RULES = {
    "l1_ratio": real(0, 1, "[]"),
    "eps": real(0, ends="()"),
    "alphas": integer(1) | ARRAY,
    "precompute": one_of("auto") | BOOLEAN | ARRAY,
    "coef_init": NONE | ARRAY,
    "positive": BOOLEAN,
    "tol": real(0),
    "max_iter": integer(1),
    "selection": one_of("cyclic", "random"),
}
_OPTIONS = {
    "tol",
    "max_iter",
    "sample_weight",
    "n_jobs",
    "random_state",
    "selection",
    "do_screening",
    "check_input",
}


def penalties(rows: Rows, alpha: float, l1_ratio: float) -> tuple[float, float]:
    """The solver's (l1, l2), which weigh against a sum over the rows and not a mean."""
    strength = alpha * rows.weight
    return strength * l1_ratio, strength * (1 - l1_ratio)


def _is_thin(X: Any) -> bool:
    """Whether to sweep the stored cells, each at the cost of 8 of the Gram matrix's root."""
    return sp.issparse(X) and 8 * X.nnz < X.shape[-1] ** 2


def prefer_columns(rows: Rows, fits: int) -> None:
    """Do without the Gram matrix, if it would cost more than a few fits to the columns."""
    widest = min(max(len(rows.design) / 2, 64), 300) * np.sqrt(fits)
    if "moments" not in vars(rows) and (rows.width > widest or _is_thin(rows.design.X)):
        rows.narrow = False


def check_gram(gram: Any, rows: Rows) -> None:
    """The caller's Gram matrix is not needed, but one of other columns is a mistake."""
    if np.ndim(gram) == 0 or rows.design.came_sparse:
        return
    gram = np.asarray(gram)
    if gram.shape != (rows.width,) * 2:
        raise ValueError(f"The Gram matrix has shape {gram.shape}, but X has {rows.width} columns.")
    (means, squares), design = rows.spread, rows.design
    if not np.allclose(means + design.shift, 0, atol=1e-6 * np.sqrt(squares.max() / rows.weight)):
        message = "The Gram matrix in precompute is set aside: the intercept needs a centred X's."
        warnings.warn(message, stacklevel=4)
        return
    # Weights may have been scaled to add up to the number of rows.
    scales = (1, design.n_given / rows.weight)
    if not any(np.allclose(gram.diagonal(), each * squares, 1e-3, 1e-5) for each in scales):
        raise ValueError(
            "The Gram matrix in precompute is not X.T @ X: its diagonal is not the columns' sums "
            "of squares. Leave precompute unset, and it is worked out."
        )


def count_alphas(alphas: Any) -> int:
    return int(alphas) if isinstance(alphas, Integral) else np.size(alphas)


def alpha_grid(rows: Rows, alphas: Any, l1_ratio: float, eps: float, positive: bool) -> Array:
    """The given penalties, falling, or a number of them from the least that fits nothing."""
    if not isinstance(alphas, Integral):
        if np.ndim(alphas) != 1:
            raise ValueError(f"alphas must be a count or a list of numbers; got {alphas}.")
        for index, alpha in enumerate(alphas):
            check_scalar(alpha, f"alphas[{index}]", Real, min_val=0.0)
        given = check_array(alphas, ensure_2d=False, dtype=np.float64, input_name="alphas")
        return np.sort(given)[::-1]
    if l1_ratio == 0:
        raise ValueError(
            "With l1_ratio=0 no alpha makes every coefficient 0, so a grid has no start: give "
            "the alphas."
        )
    if rows.narrow:
        pulls = rows.moments.scatter[: rows.width, rows.width :]
    else:
        pulls = rows.residuals(np.zeros((rows.width, rows.Y.shape[1])), rows.Y - rows.means[1])[0]
    strongest = pulls.max() if positive else np.linalg.norm(pulls, axis=1).max()
    highest, floor = strongest / (rows.weight * l1_ratio), np.finfo(float).resolution
    count = int(alphas)
    return np.geomspace(highest, highest * eps, count) if highest > floor else np.full(count, floor)


class _Path(LinearModel):
    """Stands in for an estimator while the input is checked."""

    def __init__(self, n_jobs: int | None) -> None:
        self.fit_intercept, self.n_jobs = False, n_jobs


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: Any = 100,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """`ElasticNet` without an intercept at each of several penalties, each started from the last.

    Parameters
    ----------
    y : array of shape (rows,) or (rows, targets)
        Several targets share one set of chosen columns: the L1 norm is then the sum of the lengths
        of each column's coefficients.
    alphas : int or array, default=100
        The penalties, or how many: from the least that leaves every coefficient at 0, down to
        ``eps`` times that. ``n_alphas`` is a deprecated spelling of that number.
    coef_init : array, default=None
        Where to start.
    **params
        ``tol``, ``max_iter``, ``sample_weight`` and ``n_jobs``. See `ElasticNet` for the others.

    Returns
    -------
    alphas : array, falling
    coefs : array of shape (columns, alphas) or (targets, columns, alphas)
    dual_gaps : array
    n_iters : list, if ``return_n_iter``
    """
    if n_alphas is not None or alphas is None:
        spelling = "'alphas=None'" if n_alphas is None else "'n_alphas'"
        warn_outdated(spelling, "1.9", "give the number of penalties as alphas")
        if alphas is None or (isinstance(alphas, Integral) and alphas == 100):
            alphas = 100 if n_alphas is None else n_alphas
    check_values("enet_path", locals() | params, _RULES)
    if unknown := sorted(params.keys() - _OPTIONS):
        raise ValueError(f"A path takes no parameters named {unknown}.")
    reader, weights = _Path(params.get("n_jobs")), params.get("sample_weight")
    rows = read_rows(reader, X, y, weights, keep_sparse=_is_thin(X))
    check_gram(precompute, rows)
    shape = (rows.width,) if rows.flat else (rows.Y.shape[1], rows.width)
    if coef_init is not None and (np.shape(coef_init) != shape or not np.isfinite(coef_init).all()):
        raise ValueError(f"coef_init must be finite, with shape {shape}.")
    if positive and not rows.flat:
        raise ValueError("positive=True takes a single column as y.")
    descent = Descent(params.get("tol", 1e-4), params.get("max_iter", 1000), positive)
    with serial_blas:
        prefer_columns(rows, count_alphas(alphas))
        alphas = alpha_grid(rows, alphas, l1_ratio, eps, positive)
        steps = [penalties(rows, alpha, l1_ratio) for alpha in alphas]
        if rows.flat:
            source, targets = lasso_problem(rows)
            fits = descent.path(source, targets[0], steps, coef_init)
        else:
            fits = multitask_path(rows, descent, steps, coef_init)
    coefs, gaps, iterations = zip(*fits, strict=True)
    found = (
        alphas,
        np.stack(coefs, -1, dtype=rows.design.dtype),
        np.array(gaps) / rows.weight,
    )
    return (*found, list(iterations)) if return_n_iter else found


def lasso_path(X: Any, y: Any, **options: Any) -> tuple[Any, ...]:
    """`enet_path` with ``l1_ratio=1``.

    Examples
    --------
    >>> alphas, coefs, _ = lasso_path([[1, 0], [0, 1]], [4, 1], alphas=[1.0, 0.25])
    >>> coefs.round(6).tolist()
    [[2.0, 3.5], [0.0, 0.5]]
    """
    return enet_path(X, y, l1_ratio=1.0, **options)
