"""The loss with one score per class, and the softmax, for each layout of the scores."""

from typing import Any

import numpy as np

from briskfit._core.fastmath import exp, log
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.losses import weigh
from briskfit._core.simd import select


def class_scratch(raw: Array) -> Array:
    """Working space for `evaluate_classes`, one for each thread."""
    return np.empty((len(raw) + 2, 256), raw.dtype)


@helper
def _softmax_tile(raw: Array, first: int, count: int, scratch: Array) -> None:
    """Fill ``scratch`` with exp(raw - peak) by class, then each row's peak and 1 / its sum."""
    peaks, sums = scratch[len(raw)], scratch[len(raw) + 1]
    for row in range(count):
        peaks[row], sums[row] = -np.inf, 0
    for label in range(len(raw)):
        scores = raw[label][first:]
        for row in range(count):
            peaks[row] = select(scores[row] > peaks[row], scores[row], peaks[row])
    for label in range(len(raw)):
        scores, odds = raw[label][first:], scratch[label]
        for row in range(count):
            odds[row] = exp(scores[row] - peaks[row])
            sums[row] += odds[row]
    for row in range(count):
        sums[row] = raw.dtype.type(1) / sums[row]


@kernel
def evaluate_classes(
    codes: Array,
    raw: Array,
    weights: Array | None,
    start: int,
    stop: int,
    scratch: Array,
    values: Array | None,
    gradients: Array | None,
    hessians: Array | None,
) -> None:
    """The multinomial loss, log(sum(exp(raw))) - raw[code], for the rows from start to stop.

    ``raw``, ``gradients`` and ``hessians`` (the diagonal) have shape (classes, rows), the layout
    that vectorises for any number of classes. ``gradients`` may be ``raw`` itself. Outputs are
    weighted, and one that is None is skipped.
    """
    real, peaks, scales = raw.dtype.type, scratch[len(raw)], scratch[len(raw) + 1]
    for first in range(start, stop, scratch.shape[1]):
        count, at = min(scratch.shape[1], stop - first), np.uint64(first)
        _softmax_tile(raw, first, count, scratch)
        if values is not None:
            for row in range(count):
                peaks[row] -= raw[np.int64(codes[first + row]), first + row]
            for row in range(count):
                index = at + np.uint64(row)
                values[index] = weigh(peaks[row] - log(scales[row]), weights, index)
        for label in range(len(raw)):
            odds = scratch[label]
            for row in range(count):
                index, chance = at + np.uint64(row), odds[row] * scales[row]
                if gradients is not None:
                    error = chance - real(codes[index] == label)
                    gradients[label, index] = weigh(error, weights, index)
                if hessians is not None:
                    hessians[label, index] = weigh(chance * (real(1) - chance), weights, index)


@helper
def _subtract_peaks(raw: Array) -> None:
    for row in range(len(raw)):
        scores, peak = raw[row], raw[row, 0]
        for label in range(len(scores)):
            peak = select(scores[label] > peak, scores[label], peak)
        for label in range(len(scores)):
            scores[label] -= peak


@helper
def _exponentiate(raw: Array) -> None:
    cells = raw.flat  # one long loop vectorises however few the classes are
    for index in range(raw.size):
        cells[index] = exp(cells[index])


@helper(reorder=True)
def _normalise(odds: Array, target: Any) -> Any:
    """Scale ``odds`` to add up to ``target``, and return what they added up to."""
    total = odds.dtype.type(0)
    for label in range(len(odds)):
        total += odds[label]
    scale = target / total
    for label in range(len(odds)):
        odds[label] *= scale
    return total


@kernel
def softmax(raw: Array) -> None:
    """Turn scores of shape (rows, classes), in C order, into probabilities, in place."""
    _subtract_peaks(raw)
    _exponentiate(raw)
    for row in range(len(raw)):
        _normalise(raw[row], raw.dtype.type(1))


@kernel
def softmax_gradient(codes: Array, raw: Array, weights: Array | None) -> float:
    """The multinomial loss for scores of shape (rows, classes), in C order.

    Overwrites the scores with their weighted gradients, and returns the weighted sum of losses.
    """
    total = 0.0
    _subtract_peaks(raw)
    for row in range(len(raw)):
        total -= weigh(raw[row, np.int64(codes[row])], weights, row)
    _exponentiate(raw)
    for row in range(len(raw)):
        weight = weigh(raw.dtype.type(1), weights, row)
        total += weight * log(_normalise(raw[row], weight))
        raw[row, np.int64(codes[row])] -= weight
    return total
