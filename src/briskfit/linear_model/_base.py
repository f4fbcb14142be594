"""What every linear model does once it has ``coef_`` and ``intercept_``."""

import warnings
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit
from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin

from briskfit._core.blas import serial_blas
from briskfit._core.estimator import Estimator, expect
from briskfit._core.inputs import FLOATS, check_finite, check_sparse
from briskfit._core.kernel import Array
from briskfit._core.overflow import refuse_overflow
from briskfit._core.threads import blocks, run
from briskfit.linear_model._inputs import read_queries
from briskfit.linear_model._table.sparse import score_unchecked

_UNTHREADED_PRODUCT = 1 << 13  # multiplications for which no BLAS starts threads
_CELLS_PER_BLOCK = 1 << 20
_CSR = (sp.csr_matrix, sp.csr_array)


def warn_outdated(spelling: str, release: str, instead: str) -> None:
    """For a spelling that works here, but that scikit-learn is giving up."""
    message = (
        f"{spelling} was deprecated by scikit-learn {release}. It still works in briskfit, but "
        f"code that is to run on both should {instead}."
    )
    warnings.warn(message, FutureWarning, stacklevel=4)


def multiply(X: Any, right: Any, n_jobs: int | None = None) -> Array:
    """``X @ right`` as a dense array, rounded alike on any number of threads."""
    if not (isinstance(X, np.ndarray) and isinstance(right, np.ndarray)):
        product = X @ right
        return product.toarray() if sp.issparse(product) else product
    if len(X) * right.size < _UNTHREADED_PRODUCT:
        return X.dot(right)
    product = np.empty((len(X), *right.shape[1:]), np.result_type(X, right))

    def fill(block: tuple[int, int]) -> None:
        np.matmul(X[slice(*block)], right, out=product[slice(*block)])

    with serial_blas, np.errstate(invalid="ignore"):
        run(fill, blocks(len(X), max(64, _CELLS_PER_BLOCK // X.shape[1])), n_jobs)
    return product


def labels_from(scores: Array, classes: Array) -> Array:
    """The class of each row: by the sign of one score, or by the largest of several."""
    return classes.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))


def one_against_rest_probabilities(scores: Array) -> Array:
    """The sigmoid of each class's score, scaled so that every row sums to 1."""
    if scores.ndim == 1:
        probabilities = np.empty((len(scores), 2), scores.dtype)
        np.subtract(1, expit(scores, out=probabilities[:, 1]), out=probabilities[:, 0])
        return probabilities
    return softmax(-np.logaddexp(0, -scores))


def softmax(scores: Array) -> Array:
    exponentials = scores - scores.max(axis=1, keepdims=True)
    np.exp(exponentials, out=exponentials)
    exponentials /= exponentials.sum(axis=1, keepdims=True)
    return exponentials


class LinearModel(Estimator):
    """``coef_`` has shape (columns,) or (outputs, columns), and may be sparse."""

    coef_: Any
    intercept_: Any
    n_features_in_: int
    n_jobs: int | None

    def _scores(self, X: Any) -> Array:
        """``X @ coef_.T + intercept_``, for raw input."""
        self._require("coef_")
        if type(X) in _CSR and (scores := self._sparse_scores(X, self.coef_)) is not None:
            return scores
        coef = self.coef_ if sp.issparse(self.coef_) else np.asarray(self.coef_)
        X = read_queries(self, X)
        if X.shape[1] != coef.shape[-1]:
            raise ValueError(f"X has {X.shape[1]} features, but coef_ has {coef.shape[-1]}.")
        # A NaN or infinity shows in its row's scores, unless the product skips zero coefficients.
        # No BLAS does that in one dot product per row.
        shows = X.size > _UNTHREADED_PRODUCT and type(coef) is type(X)
        shows = shows and ((coef.size == X.shape[1] and X.flags.c_contiguous) or coef.all())
        if not shows:
            check_finite(self, X)
        scores = multiply(X, coef.T, self.n_jobs) + self.intercept_
        if np.count_nonzero(np.isfinite(scores)) < scores.size:
            check_finite(self, X)
            refuse_overflow(self, scores)
        return scores

    def _sparse_scores(self, X: Any, coef: Any) -> Array | None:
        """`_scores` by a short way, for one output and a sound CSR matrix. Otherwise None."""
        if not (type(coef) is np.ndarray and coef.ndim and X.ndim == 2):
            return None
        (rows, width), intercept, data = X.shape, np.asarray(self.intercept_), X.data
        alike = coef.size == coef.shape[-1] == width == getattr(self, "n_features_in_", None)
        plain = rows and intercept.size == 1 and not hasattr(self, "feature_names_in_")
        if not (alike and plain and coef.dtype == data.dtype and data.dtype in FLOATS):
            return None
        # Passing four arrays through `readonly` would take longer than scoring a row.
        scores, level = np.empty(rows, coef.dtype), float(intercept.item())
        if not score_unchecked(data, X.indices, X.indptr, coef.ravel(), level, scores):
            return None
        return scores if coef.ndim == 1 else scores[:, None]

    def _check_state(self) -> None:
        if not hasattr(self, "coef_"):
            return
        coef = check_sparse(self.coef_) if sp.issparse(self.coef_) else np.asarray(self.coef_)
        expect(coef.ndim in (1, 2) and coef.dtype.kind in "iuf", "coef_ is not a matrix of numbers")
        width = getattr(self, "n_features_in_", coef.shape[-1])
        expect(coef.shape[-1] == width, "coef_ has the wrong shape")
        intercept, outputs = np.asarray(self.intercept_), coef.shape[0] if coef.ndim == 2 else 1
        expect(intercept.dtype.kind in "iuf", "intercept_ does not hold numbers")
        expect(intercept.shape in ((), (1,), (outputs,)), "intercept_ has the wrong shape")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, LinearModel):
    def predict(self, X: Any) -> Array:
        """``X @ coef_.T + intercept_``."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1:] == (1,) and sp.issparse(self.coef_) else scores


class LinearClassifier(ClassifierMixin, LinearModel):
    """``coef_`` has one row for two classes, and otherwise one row per class."""

    classes_: Array

    def decision_function(self, X: Any) -> Array:
        """Each row's score per class. With two classes, one score: above 0 means the second."""
        scores = self._scores(X)
        return scores[:, 0] if scores.ndim == 2 and scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        scores = self.decision_function(X)
        return labels_from(scores, np.asarray(self.classes_))

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "coef_"):
            outputs = np.shape(self.coef_)[0] if np.ndim(self.coef_) == 2 else 1
            matching = (1, 2) if outputs == 1 else (outputs,)
            expect(np.ndim(self.classes_) == 1, "classes_ is not a list of labels")
            expect(len(self.classes_) in matching, "classes_ does not match coef_")


class SparseCoefficients(LinearModel):
    """For models whose penalty can leave most coefficients at zero."""

    def sparsify(self) -> Self:
        """Store ``coef_`` as a CSR matrix."""
        self._require("coef_")
        self.coef_ = sparse_rows(self.coef_)
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array again."""
        self._require("coef_")
        if sp.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self


def sparse_rows(coef: Any) -> Any:
    """``coef`` in CSR form, as the kind of sparse object that scikit-learn is set to give."""
    kind = sp.csr_array if get_config().get("sparse_interface") == "sparray" else sp.csr_matrix
    return kind(coef if sp.issparse(coef) else np.atleast_2d(coef))
