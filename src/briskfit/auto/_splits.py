"""Shuffled, stratified folds that cope with rare classes and with copied rows."""

import math
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from briskfit.auto._problem import Problem
from briskfit.tables._encoder import first_of_equal_rows

Split = tuple[NDArray[np.intp], NDArray[np.intp]]

_ROOM = 20  # possible rows per real one, above which equal rows are copies and not chance


def splits(problem: Problem, count: int, seed: int) -> list[Split]:
    """Up to ``count`` pairs of training and test rows. The test rows make up one partition."""
    originals = _originals(problem)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.unique(originals))
    if problem.labels is not None:
        rows = rows[np.argsort(problem.y[rows], kind="stable")]
    folds = np.empty(len(originals), np.intp)
    folds[rows] = np.arange(len(rows)) % count
    folds = folds[originals]
    return [
        (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in range(min(count, len(rows)))
    ]


def _originals(problem: Problem) -> NDArray[Any]:
    """For each row, the row of which it is a copy, or itself. Copies stay on one side.

    With a few columns of few values, rows repeat by nature, and new rows will repeat them too.
    """
    X = problem.X
    room = sum(math.log(column.n_unique()) for column in X)
    if room < math.log(_ROOM * X.height):
        return np.arange(X.height)
    return first_of_equal_rows(X.with_columns(pl.Series(problem.target, problem.y)))
