"""The lasso and the elastic net."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import metadata_routing

from briskfit._core.blas import serial_blas
from briskfit._core.params import ARRAY, BOOLEAN, N_JOBS, NONE, RANDOM_STATE, integer, one_of, real
from briskfit._core.threads import run
from briskfit.linear_model._base import LinearRegressor, sparse_rows
from briskfit.linear_model._inputs import read_rows
from briskfit.linear_model._lasso_path import check_gram, enet_path, penalties, prefer_columns
from briskfit.linear_model._shared import SharesRows
from briskfit.linear_model._squares.lasso import Descent, Fit, lasso_problem
from briskfit.linear_model._squares.rows import Rows


class ElasticNet(SharesRows, LinearRegressor):
    """Least squares with L1 and L2 penalties, which leaves many coefficients at exactly 0.

    Minimises mean((y - x·w - b)²) / 2 + alpha · (l1_ratio · |w|₁ + (1 - l1_ratio) · |w|² / 2).

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        Passes over the columns. A sweep over only those in the model counts as its share of one.
    tol : float, default=1e-4
        Stop when the objective is provably within ``tol`` · var(y) of its minimum.
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    positive : bool, default=False
        Keep every coefficient at 0 or above.
    precompute, copy_X, random_state, selection
        These choose among routes to one answer. The route is chosen by the data; X is not changed.
    n_jobs : int, default=None
        Threads. None is all of them.

    Attributes
    ----------
    coef_ : array of shape (columns,) or (targets, columns)
    intercept_, dual_gap_, n_iter_ : one value, or one per target

    Examples
    --------
    >>> ElasticNet(alpha=0.5).fit([[0, 1], [2, 0], [4, 1]], [0, 2, 4]).coef_.round(2)
    array([0.83, 0.  ])
    """

    __metadata_request__fit = {"check_input": metadata_routing.UNUSED}
    _rules = {
        "alpha": real(0),
        "l1_ratio": real(0, 1, "[]"),
        "fit_intercept": BOOLEAN,
        "precompute": BOOLEAN | ARRAY,
        "max_iter": NONE | integer(1),
        "copy_X": BOOLEAN,
        "tol": real(0),
        "warm_start": BOOLEAN,
        "positive": BOOLEAN,
        "random_state": RANDOM_STATE,
        "selection": one_of("cyclic", "random"),
        "n_jobs": N_JOBS,
    }
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit each target separately. Input is checked whatever ``check_input`` says."""
        self._check_params()
        if self.alpha == 0:
            warnings.warn(
                "With alpha=0 this is least squares; LinearRegression solves it exactly.",
                stacklevel=2,
            )
        rows = self._read(X, y, sample_weight)
        with serial_blas:
            self._fit_each(rows, [self])
        return self

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a CSR matrix."""
        return sparse_rows(self.coef_)

    def _read(self, X: Any, y: Any, sample_weight: Any = None) -> Rows:
        rows = read_rows(self, X, y, sample_weight)
        check_gram(self.precompute, rows)
        return rows

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        return frozenset({"alpha", "l1_ratio"})

    def _fit_each(self, rows: Rows, models: Sequence[Any]) -> None:
        models = sorted(models, key=lambda model: (model.l1_ratio, -model.alpha))
        prefer_columns(rows, len(models))
        source, targets = lasso_problem(rows)
        descent = Descent(self.tol, self.max_iter or 1000, self.positive)
        starts = self._starts(rows)
        steps = [penalties(rows, model.alpha, model.l1_ratio) for model in models]
        paths = run(
            lambda index: descent.path(source, targets[index], steps, starts[index]),
            range(len(targets)),
            self.n_jobs,
        )
        for model, *fits in zip(models, *paths, strict=True):
            model._keep(rows, fits)

    def _starts(self, rows: Rows) -> Any:
        shape = (rows.Y.shape[1], rows.width)
        if not (self.warm_start and hasattr(self, "coef_")):
            return [None] * shape[0]
        starts = np.atleast_2d(self.coef_)
        if starts.shape != shape or not np.isfinite(starts).all():
            raise ValueError(
                f"warm_start needs a finite coef_ of shape {shape}; it has {starts.shape}."
            )
        return starts

    def _keep(self, rows: Rows, fits: Sequence[Fit]) -> None:
        coefs, gaps, iterations = zip(*fits, strict=True)
        single = len(fits) == 1
        self.coef_, self.intercept_ = rows.attributes(np.column_stack(coefs), flat=single)
        scaled = np.array(gaps, rows.design.dtype) / rows.weight
        self.dual_gap_ = scaled[0] if single else scaled
        self.n_iter_ = iterations[0] if single else list(iterations)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Lasso(ElasticNet):
    """`ElasticNet` with the L1 penalty alone: mean((y - x·w - b)²) / 2 + alpha · |w|₁.

    Examples
    --------
    >>> Lasso(alpha=0.5).fit([[0, 1], [2, 0], [4, 1]], [0, 2, 4]).coef_.round(2)
    array([0.81, 0.  ])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())
        self.l1_ratio = 1.0
