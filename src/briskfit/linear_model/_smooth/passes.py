"""One pass over the rows gives a smooth loss and its gradient.

Parameters have shape (columns + 1, outputs), with the intercepts last. Dense rows are scored and
then added to the gradient while their tile is still in the cache.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import losses, multinomial
from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import load, multiply_add, prefetch, splat, store, total
from briskfit._core.sums import sum_of
from briskfit.linear_model._table.long_rows import add_and_score
from briskfit.linear_model._table.sparse import add_row, dot
from briskfit.linear_model._table.tiles import (
    LANES,
    TILE_ROWS,
    Table,
    add_to,
    fetch,
    multiply_block,
    pack,
)

#: Sparse kernels move this many outputs at once, and so may touch a few numbers past a row's end.
_NARROW = 4
_AHEAD = 12


class Targets(NamedTuple):
    loss: int
    epsilon: float
    y: Array
    weights: Array  # one per row or, if they are all 1, enough for a tile
    #: Each pass leaves the rows' weighted derivatives here: for several outputs the first, with
    #: shape (outputs, rows), and for one output the second.
    slopes: Array
    curvatures: Array


class ClassTile(NamedTuple):
    """Scratch for a tile of rows, in the layout of `multinomial.evaluate_classes`."""

    slopes: Array
    scratch: Array
    values: Array


def class_tile(classes: int) -> ClassTile:
    slopes = np.empty((classes, TILE_ROWS))
    return ClassTile(slopes, multinomial.class_scratch(slopes), np.empty(TILE_ROWS))


@helper
def _weights_from(targets: Targets, start: int) -> int:
    return start if len(targets.weights) == len(targets.y) else 0


@kernel(reorder=True)
def differentiate(targets: Targets, start: int, scores: Array) -> float:
    """Replace the scores of the rows from ``start`` by their slopes, and return their loss."""
    y, weights, curvatures = (
        targets.y[start:],
        targets.weights[_weights_from(targets, start) :],
        targets.curvatures[start:],
    )
    loss = 0.0
    if targets.loss == losses.LOG:
        for row in range(len(scores)):
            loss += _note(losses.log_loss(y[row], scores[row]), weights, row, scores, curvatures)
    elif targets.loss == losses.SQUARED_HINGE:
        for row in range(len(scores)):
            terms = losses.squared_hinge(y[row], scores[row])
            loss += _note(terms, weights, row, scores, curvatures)
    else:
        for row in range(len(scores)):
            terms = losses.squared_epsilon_insensitive(y[row], scores[row], targets.epsilon)
            loss += _note(terms, weights, row, scores, curvatures)
    return loss


@helper
def _note(
    terms: tuple[float, ...], weights: Array, row: int, slopes: Array, curvatures: Array
) -> float:
    weight = weights[row]
    slopes[row], curvatures[row] = weight * terms[1], weight * terms[2]
    return weight * terms[0]


@kernel
def differentiate_classes(
    targets: Targets, start: int, count: int, scores: Array, by_class: ClassTile
) -> float:
    """`differentiate` for several classes, where ``scores`` has a row for each row of the table."""
    slopes, scratch, values = by_class
    for label in range(len(slopes)):
        for row in range(count):
            slopes[label, row] = scores[row, label]
    y, weights = targets.y[start:], targets.weights[_weights_from(targets, start) :]
    multinomial.evaluate_classes(
        y, slopes, weights, np.int64(0), count, scratch, values, slopes, None
    )
    for label in range(len(slopes)):
        kept = targets.slopes[label][start:]
        for row in range(count):
            kept[row] = slopes[label, row]
        for row in range(count):
            scores[row, label] = slopes[label, row]
    return sum_of(values[:count])


@kernel
def dense_pass(
    table: Table,
    targets: Targets,
    params: Array,
    start: int,
    stop: int,
    tile: Array,
    scores: Array,
    gradient: Array,
) -> float:
    """For one output. ``params`` and ``gradient`` are padded like the tile."""
    loss, height, width = 0.0, len(tile), tile.shape[1]
    for first in range(start, stop, height):
        count = min(height, stop - first)
        pack(table, first, count, tile)
        for row in range(0, count, 4):
            for ahead in range(first + height + row, first + height + row + 4):
                fetch(table, ahead)
            sum0 = sum1 = sum2 = sum3 = splat(0.0, LANES)
            for column in range(0, width, LANES):
                at, factors = row * width + column, load(params, column, LANES)
                sum0 = multiply_add(load(tile, at, LANES), factors, sum0)
                sum1 = multiply_add(load(tile, at + width, LANES), factors, sum1)
                sum2 = multiply_add(load(tile, at + 2 * width, LANES), factors, sum2)
                sum3 = multiply_add(load(tile, at + 3 * width, LANES), factors, sum3)
            scores[row], scores[row + 1] = total(sum0), total(sum1)
            scores[row + 2], scores[row + 3] = total(sum2), total(sum3)
        loss += differentiate(targets, first, scores[:count])
        for row in range(count, height):
            scores[row] = 0.0
        for column in range(0, width, LANES):
            sum0 = sum1 = sum2 = sum3 = splat(0.0, LANES)
            for row in range(0, height, 4):
                at = row * width + column
                sum0 = multiply_add(load(tile, at, LANES), scores[row], sum0)
                sum1 = multiply_add(load(tile, at + width, LANES), scores[row + 1], sum1)
                sum2 = multiply_add(load(tile, at + 2 * width, LANES), scores[row + 2], sum2)
                sum3 = multiply_add(load(tile, at + 3 * width, LANES), scores[row + 3], sum3)
            add_to(gradient, column, (sum0 + sum1) + (sum2 + sum3))
    return loss


@kernel
def long_rows_pass(
    table: Table,
    targets: Targets,
    params: Array,
    start: int,
    stop: int,
    scores: Array,
    gradient: Array,
) -> float:
    """`dense_pass` without a tile. ``scores`` starts as zeros, a multiple of 4 of them."""
    loss, height = 0.0, len(scores)
    for first in range(start, stop + height, height):
        count = min(height, max(stop - first, 0))
        for row in range(0, height, 4):
            before = max(first - height, start) + row
            add_and_score(table, before, first + row, stop, params, scores[row:], gradient)
        loss += differentiate(targets, first, scores[:count])
        for row in range(count, height):
            scores[row] = 0.0
    return loss


@kernel
def dense_classes_pass(
    table: Table,
    targets: Targets,
    params: Array,
    start: int,
    stop: int,
    tile: Array,
    scores: Array,
    gradient: Array,
    by_class: ClassTile,
) -> float:
    """For several classes. ``params``, ``gradient`` and ``scores`` are padded to whole vectors."""
    loss, (height, width), depth = 0.0, tile.shape, len(table.shift) + 1
    for first in range(start, stop, height):
        count = min(height, stop - first)
        pack(table, first, count, tile)
        for at in range(0, scores.size, LANES):
            store(scores, at, splat(0.0, LANES))
        for row in range(0, count, LANES):
            for ahead in range(row, row + LANES):
                fetch(table, first + height + ahead)
            for label in range(0, scores.shape[1], LANES):
                multiply_block(tile, width, 1, params, depth, scores, row, label)
        loss += differentiate_classes(targets, first, count, scores, by_class)
        for column in range(0, depth, LANES):
            for label in range(0, scores.shape[1], LANES):
                multiply_block(tile, 1, width, scores, count, gradient, column, label)
    return loss


@kernel
def sparse_pass(
    matrix: Compressed,
    targets: Targets,
    params: Array,
    start: int,
    stop: int,
    scores: Array,
    gradient: Array,
) -> float:
    loss = 0.0
    for first in range(start, stop, len(scores)):
        count = min(len(scores), stop - first)
        for row in range(count):
            scores[row] = params[-1] + dot(matrix, first + row, params)
        loss += differentiate(targets, first, scores[:count])
        for row in range(count):
            if scores[row] != 0:
                gradient[-1] += scores[row]
                add_row(matrix, first + row, scores[row], gradient)
    return loss


@helper
def _add_multiple(
    target: Array, at: int, factor: float, source: Array, origin: int, count: int
) -> None:
    for lane in range(0, count, _NARROW):
        addend = load(target, at + lane, _NARROW)
        store(target, at + lane, multiply_add(load(source, origin + lane, _NARROW), factor, addend))


@helper
def _fetch_outputs(matrix: Compressed, cell: int, array: Array) -> None:
    first = matrix.indices[min(cell + _AHEAD, len(matrix.indices) - 1)] * array.shape[1]
    for lane in range(0, array.shape[1] + LANES - 1, LANES):
        prefetch(array, first + lane)


@kernel
def sparse_classes_pass(
    matrix: Compressed,
    targets: Targets,
    params: Array,
    start: int,
    stop: int,
    scores: Array,
    gradient: Array,
    by_class: ClassTile,
) -> float:
    """``scores`` is padded, and there are at least three classes."""
    loss, classes, (height, width) = 0.0, params.shape[1], scores.shape
    for first in range(start, stop, height):
        starts = matrix.indptr[first : min(first + height, stop) + 1]
        for row in range(len(starts) - 1):
            for label in range(classes):
                scores[row, label] = params[-1, label]
            for cell in range(starts[row], starts[row + 1]):
                _fetch_outputs(matrix, cell, params)
                origin = matrix.indices[cell] * classes
                _add_multiple(scores, row * width, matrix.data[cell], params, origin, classes)
        loss += differentiate_classes(targets, first, len(starts) - 1, scores, by_class)
        for row in range(len(starts) - 1):
            for label in range(classes, width):
                scores[row, label] = 0.0
            for label in range(classes):
                gradient[-1, label] += scores[row, label]
            for cell in range(starts[row], starts[row + 1]):
                _fetch_outputs(matrix, cell, gradient)
                at = matrix.indices[cell] * classes
                _add_multiple(gradient, at, matrix.data[cell], scores, row * width, classes)
    return loss


@helper
def is_drawn(row: int, chance: float) -> Any:
    """The draws are multiples of the golden ratio: evenly spread, in step with no period in the
    data, and the same every time.
    """
    draw = np.int64((np.uint64(row + 1) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(11))
    return draw * 2.0**-53 < chance


@kernel
def draw_rows(importance: Array, rate: float, chosen: Array) -> int:
    """Take each row with the chance ``rate * importance``, and return how many that is."""
    count = 0
    for row in range(len(importance)):
        chosen[count] = row
        count += is_drawn(row, rate * importance[row])
    return count


@kernel(reorder=True)
def scale_centred(gradient: Array, means: Array, scales: Array, step: Array) -> None:
    """Move to centred columns, multiply each row of the gradient by its scale, and move back."""
    level, intercepts = gradient[-1], step[-1]
    for output in range(len(level)):
        intercepts[output] = level[output] * scales[-1]
    if len(level) == 1:
        flat_gradient, flat_step, total = gradient.flat, step.flat, 0.0
        for column in range(len(means)):
            value = (flat_gradient[column] - means[column] * level[0]) * scales[column]
            flat_step[column] = value
            total += means[column] * value
        intercepts[0] -= total
        return
    for column in range(len(means)):
        mean, scale, source, target = means[column], scales[column], gradient[column], step[column]
        for output in range(len(level)):
            value = (source[output] - mean * level[output]) * scale
            target[output] = value
            intercepts[output] -= mean * value
