"""Kernels over clusters and weights, which never read a row."""

import math

import numpy as np

from briskfit._core.kernel import Array, kernel

#: The rows that share an entry of a running total, for drawing.
CHUNK = 256


@kernel
def tally(picks: Array, labels: Array, weights: Array, lengths: Array, tallies: Array) -> None:
    """Add up each cluster's rows, weight, and weighted length. A negative weight takes a row out.

    The last two columns hold the highest weight and length that the cluster has had.
    """
    for place in range(len(picks)):
        own, weight = tallies[np.uint32(labels[place])], weights[place]
        own[0] += 1.0 if weight > 0 else -1.0
        own[1] += weight
        own[2] += weight * lengths[np.uint64(picks[place])]
    for own in tallies:
        own[3], own[4] = max(own[3], own[1]), max(own[4], own[2])


@kernel(reorder=True)
def move_centres(
    sums: Array, tallies: Array, origin: Array, single: bool, centres: Array, shifts: Array
) -> float:
    """Move each centre that has rows to their mean, and return the sum of squared shifts.

    With ``single``, the means are rounded to ``float32``.
    """
    total = 0.0
    for cluster in range(len(centres)):
        square, mass = 0.0, tallies[cluster, 1]
        for column in range(len(origin) if tallies[cluster, 0] else 0):
            mean = origin[column] + sums[cluster, column] / mass
            mean = np.float64(np.float32(mean)) if single else mean
            square += (mean - centres[cluster, column]) ** 2
            centres[cluster, column] = mean
        shifts[cluster] = math.sqrt(square)
        total += square
    return total


@kernel
def blend_centres(
    sums: Array, masses: Array, origin: Array, counts: Array, centres: Array
) -> float:
    """Take a batch into the running means, and return the sum of squared shifts."""
    square = 0.0
    for cluster in range(len(centres)):
        counts[cluster] += masses[cluster]
        for column in range(len(origin) if masses[cluster] else 0):
            pull = sums[cluster, column] - masses[cluster] * (
                centres[cluster, column] - origin[column]
            )
            centres[cluster, column] += pull / counts[cluster]
            square += (pull / counts[cluster]) ** 2
    return square


@kernel(reorder=True)
def total_chunks(values: Array, weights: Array, totals: Array) -> None:
    for chunk in range(len(totals)):
        start, total = chunk * CHUNK, 0.0
        own_values, own_weights = values[start : start + CHUNK], weights[start : start + CHUNK]
        for place in range(len(own_values)):
            total += own_values[place] * own_weights[place]
        totals[chunk] = total


@kernel
def draw_rows(values: Array, weights: Array, totals: Array, draws: Array, rows: Array) -> None:
    """Turn draws from [0, 1) into rows, with odds of value times weight; row 0 if all are 0."""
    whole = 0.0
    for total in totals:
        whole += total
    for each in range(len(draws)):
        left, chunk, rows[each] = draws[each] * whole, 0, 0
        while chunk < len(totals) - 1 and left >= totals[chunk]:
            left -= totals[chunk]
            chunk += 1
        for row in range(chunk * CHUNK, min((chunk + 1) * CHUNK, len(values))):
            if left >= 0 and values[row] * weights[row] > 0:
                rows[each] = row
            left -= values[row] * weights[row]
