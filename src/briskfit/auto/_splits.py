"""Shuffled, stratified folds that cope with rare classes, groups, copied rows and time."""

import numpy as np

from briskfit._core.kernel import Array
from briskfit.auto._problem import Problem

Split = tuple[Array, Array]


def splits(problem: Problem, count: int, seed: int) -> list[Split]:
    """Up to ``count`` pairs of training and test rows, with about one row in ``count`` to test.

    Rows of one unit stay on one side. Both sides are shuffled, so their first rows are a sample.
    """
    rng = np.random.default_rng(seed)
    _, first, units, sizes = np.unique(
        problem.units, return_index=True, return_inverse=True, return_counts=True
    )
    order = rng.permutation(len(units))
    if problem.split_by == "latest":
        ages = _ages(sizes, count)[units[order]]
        return [(order[ages > age], order[ages == age]) for age in _testable(ages, count)]
    dealt = rng.permutation(len(first))
    if problem.split_by == "groups":
        dealt = dealt[np.argsort(-sizes[dealt], kind="stable")]
    if problem.labels is not None:
        dealt = dealt[np.argsort(problem.y[first[dealt]], kind="stable")]
    folds = np.empty(len(first), np.intp)
    folds[dealt] = (np.arange(len(dealt)) + rng.integers(count)) % min(count, len(dealt))
    folds = folds[units[order]]
    return [(order[folds != fold], order[folds == fold]) for fold in range(min(count, len(dealt)))]


def _ages(sizes: Array, count: int) -> Array:
    """For each moment, how many shares of the rows come after it. The first is the oldest alone."""
    later = sizes.sum() - sizes.cumsum()
    ages = later * count // sizes.sum()
    ages[0] = count
    return ages


def _testable(ages: Array, count: int) -> Array:
    """The latest periods, each of which is tested after training on all that came before."""
    present = np.unique(ages)[:-1]
    return present[: max(1, min(count, len(present)) * 3 // 5)]
