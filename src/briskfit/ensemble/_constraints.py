"""Read the monotonic and interaction constraints of histogram boosting."""

import itertools
from numbers import Integral
from typing import Any

import numpy as np

from briskfit._core.kernel import Array


def read_trends(estimator: Any) -> Array:
    """For each column 1 if predictions must rise with it, -1 if they must fall, and else 0."""
    given, n_columns = estimator.monotonic_cst, estimator.n_features_in_
    if given is None:
        return np.zeros(n_columns, np.int64)
    if estimator.n_trees_per_iteration_ > 1:
        raise ValueError("monotonic constraints are not supported for multiclass classification.")
    trends = np.asarray(_by_name(estimator, given) if isinstance(given, dict) else given)
    if not np.isin(trends, (-1, 0, 1)).all():
        raise ValueError(f"monotonic_cst must be an array-like of -1, 0 or 1; got {given!r}.")
    if trends.shape != (n_columns,):
        raise ValueError(
            f"monotonic_cst has shape {trends.shape} but the input data X has {n_columns} features."
        )
    if estimator.is_categorical_ is not None and trends[estimator.is_categorical_].any():
        raise ValueError("Categorical features cannot have monotonic constraints.")
    return trends.astype(np.int64)


def _by_name(estimator: Any, given: dict[str, int]) -> list[int]:
    if not hasattr(estimator, "feature_names_in_"):
        raise ValueError("monotonic_cst can name columns only if X has feature names.")
    if unknown := sorted(given.keys() - set(estimator.feature_names_in_), key=str):
        raise ValueError(f"monotonic_cst names {unknown}, which are not columns of X.")
    return [given.get(name, 0) for name in estimator.feature_names_in_]


def read_groups(given: Any, n_columns: int) -> list[list[int]]:
    """The groups of columns that may share a path. Those in no group form one more."""
    if given is None:
        return []
    if isinstance(given, str):
        given = itertools.combinations(range(n_columns), 2 if given == "pairwise" else 1)
    try:
        groups = [set(group) for group in given]
    except TypeError:
        raise ValueError(
            f"Interaction constraints must be a sequence of tuples or lists; got {given!r}."
        ) from None
    named = set().union(*groups)
    if not all(isinstance(column, Integral) and 0 <= int(column) < n_columns for column in named):
        raise ValueError(
            "Interaction constraints must consist of integer indices in "
            f"[0, {n_columns - 1}]; got {given!r}."
        )
    return [sorted(group) for group in (*groups, set(range(n_columns)) - named) if group]
