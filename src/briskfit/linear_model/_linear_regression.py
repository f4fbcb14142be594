"""Ordinary least squares."""

import copy
import math
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from briskfit._core.batches import as_batches
from briskfit._core.blas import serial_blas
from briskfit._core.estimator import expect_array
from briskfit._core.kernel import Array
from briskfit._core.params import BOOLEAN, N_JOBS, real
from briskfit.linear_model._base import LinearRegressor
from briskfit.linear_model._digest import digest_rows
from briskfit.linear_model._inputs import read_rows
from briskfit.linear_model._squares.least_squares import (
    Solution,
    solve,
    solve_narrow,
    solve_positive,
)
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._summary import Summary, summarise
from briskfit.linear_model._table.factors import Cholesky, Spectrum, row_lengths

_DEFAULT_TOL = 1e-6


def _singular_values(rows: Rows, factor: Cholesky | Spectrum) -> Array:
    """The Gram matrix's eigenvalues cost a third as much, but lose the digits of small ones."""
    units = factor.scales.max() / factor.scales.min()
    if factor.rank < rows.width or units * math.sqrt(factor.condition) > 1e4:
        return np.linalg.svdvals(factor.root())
    return np.sqrt(np.linalg.eigvalsh(rows.normal.gram)[::-1])


class LinearRegression(LinearRegressor):
    """Least squares: minimise Σ weight · (y - x·w - b)².

    The answer is as accurate as a QR factorisation's, whatever the columns' units and offsets.
    Where columns are collinear it is the shortest of the solutions. Large sparse input is solved
    by iteration: to about eight digits on up to 1,000 columns, and to ``tol`` on more.

    Parameters
    ----------
    fit_intercept : bool, default=True
    copy_X : bool, default=True
        X is never changed, whatever this says.
    tol : float, default=1e-6
        The relative residual at which the solver for large sparse input stops. Above its default,
        it also makes singular values of the standardised columns count as zero when they are below
        this share of the largest.
    n_jobs : int, default=None
        Threads. None is all of them.
    positive : bool, default=False
        Keep every coefficient at 0 or above. Dense input only.

    Attributes
    ----------
    coef_ : array of shape (columns,) or (targets, columns)
    intercept_ : float or array of shape (targets,)
    rank_ : int
    singular_ : array
        The rank and singular values of the centred X. Dense input only.

    Examples
    --------
    >>> model = LinearRegression().fit([[0, 0], [1e7, 0], [0, 1], [1e7, 1]], [0, 1, 1, 2])
    >>> model.coef_.round(9).tolist()
    [1e-07, 1.0]
    """

    _rules = {
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "tol": real(0),
        "n_jobs": N_JOBS,
        "positive": BOOLEAN,
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = _DEFAULT_TOL,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target or several."""
        self._check_params()
        if self.positive and sp.issparse(X):
            raise TypeError("positive=True needs dense data, and X is sparse: pass X.toarray().")
        batches = as_batches(X, y, sample_weight)
        rows = digest_rows(self, batches) if batches else read_rows(self, X, y, sample_weight)
        for name in ("rank_", "singular_", "_standard_errors", "_degrees_of_freedom", "_rows"):
            self.__dict__.pop(name, None)
        with serial_blas:
            if self.positive:
                solution = solve_positive(rows, 0.0)
            else:
                solution = solve(rows, 0.0, self.tol, cutoff=self.tol * (self.tol > _DEFAULT_TOL))
                if not sp.issparse(X):
                    self._record_spectrum(rows, solution)
            self.coef_, self.intercept_ = rows.attributes(solution.coef, flat=rows.flat)
            if solution.squares is not None:
                self._record_errors(rows, solution)
            elif rows.narrow and solution.steps is not None:
                # The standard errors would cost several such fits, and few users ask for them.
                self._rows = copy.deepcopy(rows)
        return self

    def _finish_errors(self) -> None:
        """Find the standard errors if ``fit`` has put that off, and let go of the rows."""
        if (rows := vars(self).get("_rows")) is not None:
            with serial_blas:
                self._record_errors(rows, solve_narrow(rows, 0.0))
            self.__dict__.pop("_rows", None)

    def __getstate__(self) -> dict[str, Any]:
        self._finish_errors()  # so that no training row is stored
        return super().__getstate__()

    def _record_spectrum(self, rows: Rows, solution: Solution) -> None:
        if "triangle" in vars(rows):
            values = np.linalg.svdvals(rows.triangle[:, : rows.width])
        elif solution.factor is not None:
            values = _singular_values(rows, solution.factor)
        elif solution.singular_values is not None:
            values = solution.singular_values
        else:
            squares = np.linalg.eigvalsh(rows.products[2])[self.fit_intercept :]
            values = np.sqrt(np.abs(squares[::-1]))
        count = min(len(rows.design), rows.width)
        self.singular_ = np.concatenate([values, np.zeros(count)])[:count].astype(rows.design.dtype)
        self.rank_ = solution.factor.rank if solution.factor else int(np.count_nonzero(values))

    def _record_errors(self, rows: Rows, solution: Any) -> None:
        """Var(w) = σ² (XᵀX)⁻¹, and the intercept is the mean of y less the means of X times w."""
        root, weight = solution.factor.inverse_root(), rows.weight
        means = rows.means[0] + rows.design.shift
        lengths = np.append(row_lengths(root), math.hypot(*means @ root, weight**-0.5))
        if isinstance(solution.factor, Spectrum):
            lengths[solution.factor.unidentified(means)] = np.nan
        self._degrees_of_freedom = float(weight - solution.factor.rank - self.fit_intercept)
        variances = np.maximum(solution.squares, 0) / max(self._degrees_of_freedom, 1e-9)
        self._standard_errors: Array = np.outer(np.sqrt(variances), lengths)

    def summary(self, level: float = 0.95) -> Summary:
        """Each coefficient by name, with its standard error, t test and confidence interval.

        These assume independent errors of one variance. A weight counts as that many rows.

        >>> model = LinearRegression().fit([[1], [2], [3], [4], [5]], [1.1, 1.9, 3.2, 3.8, 5.0])
        >>> model.summary().name, model.summary().standard_error.round(3).tolist()
        (['intercept', 'x0'], [0.183, 0.055])
        """
        self._require("coef_")
        self._finish_errors()
        if getattr(self, "_degrees_of_freedom", 0) < 1e-9:
            raise ValueError(
                "summary() needs more rows (or total weight) than coefficients, positive=False, "
                "and, for sparse input, at most 1,000 columns."
            )
        coef = np.atleast_2d(self.coef_)
        table = np.column_stack([coef, np.broadcast_to(self.intercept_, len(coef))])
        targets = [f"y{target}" for target in range(len(coef))]
        return summarise(
            self, table, self._standard_errors, targets, self._degrees_of_freedom, level
        )

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "_standard_errors"):
            targets, width = np.atleast_2d(self.coef_).shape
            expect_array(
                "the standard errors", self._standard_errors, np.floating, targets, width + 1
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.positive
        tags.target_tags.multi_output = True
        return tags
