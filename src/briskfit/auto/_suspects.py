"""Find columns that alone predict the target suspiciously well."""

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.auto._problem import Problem

_MOST_CELLS, _MOST_ROWS, _FEWEST_ROWS = 2_000_000, 10_000, 30
_MOST_SUSPECTS = 3
# The share of the target's variation that a suspect leaves unexplained, at most...
_OF_CLASSES, _OF_NUMBERS = 0.2, 0.05
# ...and that as a share of what the best innocent column leaves.
_OF_THE_NEXT = 0.65
# The same for merely being filled in, as a lifeboat's number is for those who were saved.
_BY_PRESENCE = 0.8


def suspicious_columns(problem: Problem) -> list[str]:
    """Columns that explain nearly all of the target, or much of it by being filled in at all."""
    rows = np.unique(problem.units, return_index=True)[1]  # copies would vouch for each other
    rows = rows if problem.split_by == "random" else np.arange(len(problem))
    most = min(_MOST_ROWS, max(_MOST_CELLS // problem.X.width, 500))
    some = problem.take(np.random.default_rng(0).permutation(rows)[:most])
    if len(some) < _FEWEST_ROWS or len(np.unique(some.y)) < 2:
        return []
    telling = [
        column.name
        for column in some.X
        if problem.labels
        and column.null_count()
        and _unexplained(column.is_null().to_numpy().astype(int), some.y, True) < _BY_PRESENCE
    ]
    names = list(dict.fromkeys(_outstanding(some) + telling))
    return names if len(names) < problem.X.width else []


def _outstanding(problem: Problem) -> list[str]:
    """Up to three columns that explain far more than any other does."""
    left = {
        column.name: _unexplained(_bins(column), problem.y, bool(problem.labels))
        for column in problem.X
        if problem.kinds[column.name] != "text"
    }
    names = sorted(left, key=left.__getitem__)
    shares = [left[name] for name in names] + [1.0] * (len(names) < problem.X.width)
    limit = _OF_CLASSES if problem.labels else _OF_NUMBERS
    for count in range(min(_MOST_SUSPECTS, len(shares) - 1), 0, -1):
        if shares[count - 1] < min(limit, _OF_THE_NEXT * shares[count]):
            return names[:count]
    return []


def _bins(column: pl.Series) -> Array:
    """A number for each category, or for each of some quantiles, and one for the missing."""
    if column.dtype == pl.String:
        codes = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
        return np.where(np.bincount(codes)[codes] > 1, codes + 1, 0)  # the unique ones share a bin
    ranks = (column.rank("min") - 1).fill_null(len(column)).to_numpy().astype(np.int64)
    return ranks * min(len(column) // 6, 64) // len(column)


def _unexplained(bins: Array, y: Array, classes: bool) -> float:
    """How much two rows of one bin differ in the target, over how much any two do."""
    overall = _spread(np.zeros(len(y), np.intp), y, classes)[0]
    counts = np.bincount(bins)
    spreads = np.where(counts > 1, _spread(bins, y, classes), overall)
    return float((spreads * counts).sum() / (overall * len(y)))


def _spread(bins: Array, y: Array, classes: bool) -> Array:
    """For each bin, an unbiased estimate of the Gini impurity or the variance."""
    counts = np.bincount(bins).astype(float)
    if classes:
        width = y.max() + 1
        pairs, alike = np.unique(bins.astype(np.int64) * width + y, return_counts=True)
        differing = counts**2 - np.bincount(pairs // width, alike**2.0)
    else:
        y = (y - y.mean()) / y.std()
        differing = counts * np.bincount(bins, y**2) - np.bincount(bins, y) ** 2
    return differing / np.maximum(counts * (counts - 1), 1)
