"""Read the monotonic and interaction constraints of histogram boosting."""

import itertools
from numbers import Integral
from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit.tree._monotonic import read_directions


def read_trends(estimator: Any) -> Array:
    """The direction of each column. Here ``monotonic_cst`` may also go by the columns' names."""
    given, single_score = estimator.monotonic_cst, estimator.n_trees_per_iteration_ == 1
    given = _by_name(estimator, given) if isinstance(given, dict) else given
    return read_directions(estimator, given, single_score=single_score).astype(np.int64)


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
            f"interaction_cst must be a list of groups of column numbers; got {given!r}."
        ) from None
    named = set().union(*groups)
    if not all(isinstance(column, Integral) and 0 <= int(column) < n_columns for column in named):
        raise ValueError(
            f"interaction_cst may hold only column numbers from 0 to {n_columns - 1}; got "
            f"{given!r}."
        )
    return [sorted(group) for group in (*groups, set(range(n_columns)) - named) if group]
