"""How linear models read their input, sparing the checks that a first pass makes anyway."""

from typing import Any

import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from briskfit._core.inputs import (
    FLOATS,
    check_features,
    check_finite,
    check_sparse,
    plain_features,
)
from briskfit._core.kernel import Array
from briskfit._core.rows import repeats_a_cell
from briskfit._core.targets import check_target, check_weights, encode_labels
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.design import SMALL, WIDEST_SORTED


def _read_unsorted(estimator: Any, X: Any, *, reset: bool) -> Any:
    """A CSR matrix, checked but for NaN, and spared the cost of sorting its indices."""
    if plain_features(estimator, check_sparse(X), reset, sparse="csr") is not None:
        return X
    options = {"accept_sparse": "csr", "dtype": list(FLOATS), "ensure_all_finite": False}
    return validate_data(estimator, X, reset=reset, **options)


def read_queries(estimator: Any, X: Any) -> Any:
    """The rows to predict for, checked but for NaN."""
    if sp.issparse(X) and X.format == "csr":
        return _read_unsorted(estimator, X, reset=False)
    return check_features(estimator, X, reset=False, sparse=("csr", "csc"), finite=False)


def read_features(estimator: Any, X: Any) -> Any:
    """Training input. A large array's NaN and infinity are found later, by the first pass."""
    if sp.issparse(X) and X.format == "csr" and X.shape[-1] > WIDEST_SORTED:
        X = _read_unsorted(estimator, X, reset=True)
        if repeats_a_cell(X):
            X = X.copy()
            X.sum_duplicates()
    else:
        X = check_features(estimator, X, reset=True, sparse="csr", finite=False)
    if sp.issparse(X) or X.size <= SMALL:
        check_finite(estimator, X)
    return X


def read_rows(
    estimator: Any, X: Any, y: Any, sample_weight: Any, *, keep_sparse: bool = False
) -> Rows:
    """A regressor's training input."""
    X = read_features(estimator, X)
    y = check_target(estimator, y, X.shape[0], numeric=True, multi_output=True)
    weights = check_weights(sample_weight, len(y))
    return Rows.of(
        X, y, weights, estimator.fit_intercept, estimator.n_jobs, keep_sparse=keep_sparse
    )


def read_labelled(
    estimator: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[Any, Array, Array | None]:
    """X, each row's class number and its weight. Sets ``classes_``."""
    X = read_features(estimator, X)
    y = check_target(estimator, y, X.shape[0], numeric=False)
    classes, codes = encode_labels(y)
    if len(classes) < 2:
        raise ValueError(
            f"{type(estimator).__name__} needs two classes or more, but y holds just one class: "
            f"{classes[0]}."
        )
    weights = check_weights(sample_weight, len(y))
    estimator.classes_ = classes
    return X, codes, weights
