"""Read ``monotonic_cst``, for trees and for histogram boosting."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array


def read_directions(estimator: Any, given: Any, *, single_score: bool) -> Array:
    """For each column 1 if predictions must rise with it, -1 if they must fall, and else 0."""
    n_columns = estimator.n_features_in_
    if given is None:
        return np.zeros(n_columns, np.int8)
    if not single_score:
        raise ValueError("monotonic_cst needs a single output, of numbers or of two classes.")
    directions = np.asarray(given)
    if directions.shape != (n_columns,):
        raise ValueError(
            f"monotonic_cst needs an entry for each of {n_columns} columns; its shape is "
            f"{directions.shape}."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst may hold only -1, 0 or 1; got {given!r}.")
    if estimator.is_categorical_ is not None and directions[estimator.is_categorical_].any():
        raise ValueError("monotonic_cst must be 0 for a column of categories, which has no order.")
    return directions.astype(np.int8)
