"""A classifier's training input."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, check_weights, encode_labels
from briskfit.linear_model._design import read_features


def read_labelled(
    estimator: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[Any, Array, Array | None]:
    """X, each row's class number and its weight. Sets ``classes_``."""
    X = read_features(estimator, X)
    y = check_target(estimator, y, X.shape[0], numeric=False)
    classes, codes = encode_labels(y)
    if len(classes) < 2:
        raise ValueError(
            f"{type(estimator).__name__} needs samples of at least 2 classes in the data, but the "
            f"data contains only one class: {classes[0]}"
        )
    weights = check_weights(sample_weight, len(y))
    estimator.classes_ = classes
    return X, codes, weights


def with_constant(X: Any, value: float) -> Any:
    """X and a last column of ``value``, whose coefficient is a penalised intercept."""
    constant = np.full((X.shape[0], 1), value, X.dtype)
    return (
        sp.hstack([X, sp.csr_array(constant)], "csr")
        if sp.issparse(X)
        else np.hstack([X, constant])
    )
