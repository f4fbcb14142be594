"""The loops of naive Bayes. NaN is a missing cell, and a row of weight 0 is not there."""

from typing import Any

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import load, multiply_add, prefetch, select, store

#: Thresholds for `_amount` that mean: count the value itself, and count the missing cells.
AS_IS, MISSING = -1.0, -2.0
_LOOK_AHEAD = 24


@helper
def _amount(value: Any, threshold: float) -> Any:
    """What a cell adds to a count: 1 if it is above a threshold of 0 or more."""
    value = np.float64(value)
    if threshold >= 0:
        return np.float64(value > threshold)
    if threshold == MISSING:
        return np.float64(value != value)
    return select(value == value, value, 0.0)


@helper
def _flags(value: Any) -> Any:
    return np.int64(value < 0) | np.int64(value != value) << 1 | np.int64(abs(value) == np.inf) << 2


#: What the counting kernels report having met.
NEGATIVE, NAN, INFINITE = 1, 2, 4


@kernel
def count_dense(X: Array, codes: Array, weights: Array, threshold: float, counts: Array) -> int:
    met = 0
    for row in range(len(X)):
        values, sums, weight = X[row], counts[codes[row]], weights[row]
        for column in range(len(values)):
            sums[column] += weight * _amount(values[column], threshold)
            met |= _flags(values[column])
    return met


@kernel
def count_sparse(
    X: Compressed, rows: Array, codes: Array, weights: Array, threshold: float, counts: Array
) -> int:
    met = 0
    for row in rows:
        values = X.data[X.indptr[row] : X.indptr[row + 1]]
        columns = X.indices[X.indptr[row] : X.indptr[row + 1]]
        sums, weight = counts[codes[row]], weights[row]
        for at in range(len(values)):
            met |= _flags(values[at])
        for at in range(len(values)):
            sums[np.uint32(columns[at])] += weight * _amount(values[at], threshold)
    return met


@kernel
def amounts(values: Array, threshold: float, out: Array) -> int:
    met = 0
    for at in range(len(values)):
        out[at] = _amount(values[at], threshold)
        met |= _flags(values[at])
    return met


@kernel
def transpose(source: Array, out: Array) -> None:
    for column in range(len(out)):
        for row in range(len(source)):
            out[column, row] = source[row, column]


@helper
def _add_quads(X: Compressed, row: int, threshold: float, table: Array, out: Array) -> None:
    """Four classes at a time. The table is large, so its rows are fetched ahead of their use."""
    width = table.shape[1]
    for at in range(X.indptr[row], X.indptr[row + 1]):
        amount = _amount(X.data[np.uint64(at)], threshold)
        entry = X.indices[np.uint64(at)] * width
        coming = X.indices[np.uint64(min(at + _LOOK_AHEAD, len(X.indices) - 1))] * width
        prefetch(table, coming + width - 1)
        for quad in range(width // 4):
            prefetch(table, coming + 4 * quad)
            sums = load(out, row * width + 4 * quad, 4)
            sums = multiply_add(load(table, entry + 4 * quad, 4), amount, sums)
            store(out, row * width + 4 * quad, sums)


@helper
def _add_rest(X: Compressed, row: int, threshold: float, table: Array, out: Array) -> None:
    """The last one, two or three classes, in registers. With fewer than three, sums repeat."""
    last = np.uint64(table.shape[1] - 1)
    first = last & ~np.uint64(3)
    middle = min(first + np.uint64(1), last)
    of_first = of_middle = of_last = 0.0
    for at in range(X.indptr[row], X.indptr[row + 1]):
        amount = _amount(X.data[np.uint64(at)], threshold)
        feature = np.uint32(X.indices[np.uint64(at)])
        of_first += amount * table[feature, first]
        of_middle += amount * table[feature, middle]
        of_last += amount * table[feature, last]
    out[row, first], out[row, middle], out[row, last] = of_first, of_middle, of_last


@kernel
def multiply_sparse(X: Compressed, threshold: float, table: Array, out: Array) -> int:
    """CSR rows times ``table``, into zeros."""
    values, met = X.data[X.indptr[0] : X.indptr[-1]], 0
    for at in range(len(values)):
        met |= _flags(values[at])
    for row in range(len(out)):
        if table.shape[1] >= 4:
            _add_quads(X, row, threshold, table, out)
        if table.shape[1] % 4:
            _add_rest(X, row, threshold, table, out)
    return met


@kernel(reorder=True)
def multiply_dense(X: Array, threshold: float, table: Array, out: Array) -> int:
    """Rows times a ``table`` of a few classes × features, for which BLAS is slow.

    Four classes share each reading of a row. With fewer, sums repeat.
    """
    met, last = 0, len(table) - 1
    for row in range(len(X)):
        values = X[row]
        for ahead in range(0, min(len(values), 256), 8):
            prefetch(X, (row + 2) * len(values) + ahead)
        for first in range(0, len(table), 4):
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            of_first = of_second = of_third = of_fourth = 0.0
            for column in range(len(values)):
                amount = _amount(values[column], threshold)
                met |= _flags(values[column])
                of_first += amount * table[first, column]
                of_second += amount * table[second, column]
                of_third += amount * table[third, column]
                of_fourth += amount * table[fourth, column]
            out[row, first], out[row, second] = of_first, of_second
            out[row, third], out[row, fourth] = of_third, of_fourth
    return met


@kernel
def add_moments(X: Array, codes: Array, weights: Array, sums: Array) -> None:
    """For each class and column: the weight, an origin, the sums of gaps and of squared gaps from
    it, and the least and greatest gap.

    The origin is the first value met, so an offset in the column costs no digits.
    """
    for row in range(len(X)):
        values, weight, code = X[row], weights[row], codes[row]
        seen, origins, gaps, squares = sums[0, code], sums[1, code], sums[2, code], sums[3, code]
        for column in range(len(values) if weight else 0):
            value, present = values[column], values[column] == values[column]
            origin = select(present & (seen[column] == 0), value, origins[column])
            gap = select(present, value - origin, 0.0)
            origins[column] = origin
            seen[column] += weight * present
            gaps[column] += weight * gap
            squares[column] += weight * gap * gap
        lows, highs = sums[4, code], sums[5, code]
        for column in range(len(values) if weight else 0):
            gap = values[column] - origins[column]
            lows[column] = select(gap < lows[column], gap, lows[column])
            highs[column] = select(gap > highs[column], gap, highs[column])


@kernel(reorder=True)
def gaussian_scores(X: Array, means: Array, scales: Array, peaks: Array, out: Array) -> None:
    """The sum over columns of ``peak - ((x - mean) × scale)²``."""
    for row in range(len(X)):
        for code in range(len(means)):
            total = 0.0
            for column in range(X.shape[1]):
                value = X[row, column]
                gap = (value - means[code, column]) * scales[code, column]
                total += select(value == value, peaks[code, column] - gap * gap, 0.0)
            out[row, code] = total


@kernel
def find_largest(X: Array, weights: Array, largest: Array) -> int:
    met = 0
    for row in range(len(X)):
        for column in range(len(largest)):
            value = X[row, column]
            larger = (value > largest[column]) & (weights[row] > 0)
            largest[column] = select(larger, value, largest[column])
            met |= _flags(value)
    return met


@kernel
def count_categories(X: Array, codes: Array, weights: Array, edges: Array, counts: Array) -> None:
    """A column's categories lie between two ``edges`` of a class's row of ``counts``."""
    for row in range(len(X)):
        sums = counts[codes[row]]
        for column in range(X.shape[1]):
            if 0 <= X[row, column] < edges[column + 1] - edges[column]:
                sums[np.uint64(edges[column] + np.int64(X[row, column]))] += weights[row]


@kernel
def category_scores(X: Array, edges: Array, table: Array, out: Array) -> int:
    met = 0
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value = X[row, column]
            if 0 <= value < edges[column + 1] - edges[column]:
                entry = np.uint64(edges[column] + np.int64(value))
                for code in range(table.shape[1]):
                    out[row, code] += table[entry, code]
            else:
                met |= _flags(value)
    return met


@kernel
def log_mixture(points: Array, nearest: Array, centres: Array, shares: Array, out: Array) -> None:
    """``log Σ share × exp(-(point - centre)² / 2)``, outwards from the nearest sorted centre."""
    for at in range(len(points)):
        least, total = (points[at] - centres[nearest[at]]) ** 2, 0.0
        for step in range(-1, 2, 2):
            centre = nearest[at] + max(step, 0)
            while 0 <= centre < len(centres):
                excess = (points[at] - centres[centre]) ** 2 - least
                if not excess < 60:
                    break
                total += shares[centre] * np.exp(-excess / 2)
                centre += step
        out[at] = np.log(total) - least / 2


@kernel
def best_classes(scores: Array, log_prior: Array, out: Array) -> None:
    for row in range(len(scores)):
        best, top = 0, -np.inf
        for code in range(len(log_prior)):
            joint = scores[row, code] + log_prior[code]
            best, top = select(joint > top, code, best), select(joint > top, joint, top)
        out[row] = best


@kernel
def odds_to_best(scores: Array, log_prior: Array) -> None:
    """Each class's log odds against the best, in place. Best scores that are infinite tie."""
    for row in range(len(scores)):
        values, top = scores[row], -np.inf
        for code in range(len(values)):
            values[code] = values[code] + log_prior[code] if log_prior[code] > -np.inf else -np.inf
        for code in range(len(values)):
            top = max(top, values[code])
        for code in range(len(values)):
            values[code] = 0.0 if values[code] == top else values[code] - top
