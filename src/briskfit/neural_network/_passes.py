"""Back-propagation over mini-batches.

Each batch has two phases, whose tasks a team of threads shares:

1. by blocks of rows: the forward pass, the loss, and each layer's deltas on the way back;
2. by blocks of weights: their gradient over the whole batch, and at once the optimiser's step.

No sum is split between tasks, so the result does not depend on who does which.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import losses
from briskfit._core.board import claim, meet
from briskfit._core.fastmath import log
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import derive
from briskfit._core.rows import Rows
from briskfit._core.simd import multiply_add, prefetch, store, total
from briskfit.neural_network._activations import activate, apply_slope, drop
from briskfit.neural_network._optimisers import NO_STEP, Optimiser, take_step
from briskfit.neural_network._product import VECTOR_BYTES, load_like, product, zeros_for


class Network(NamedTuple):
    layers: Array
    weights: Array
    transposes: Array  # of every layer's weights but the first, for the way back
    penalties: Array  # alpha for each row of weights
    activation: int
    loss: int
    keep: float  # the share of hidden units that dropout keeps


class Workspace(NamedTuple):
    units: Array
    deltas: Array  # laid out like the units
    gradient: Array  # of all weights if no step is taken, and otherwise a block for each thread
    scores: Array  # (rows, outputs), without padding
    codes: Array
    row_cuts: Array  # where each block of rows starts
    pieces: Array  # (layer, first row, last row + 1) for each block of weights
    costs: Array  # a cache line per task, starting with its share of the objective


@helper
def _gather(cells: Array, rows: Array, layer: Any, inputs: Array) -> None:
    width, step = layer["fan_in"], layer["input_step"]
    for index in range(len(rows)):
        coming = rows[min(index + 4, len(rows) - 1)] * width
        for column in range(0, min(width, 256) + 7, 8):
            prefetch(cells, coming + column)
        source, target = cells[rows[index] * width :], inputs[index * step :]
        for column in range(width):
            target[column] = source[column]
        target[width] = 1


@helper
def _add_scaled(target: Array, source: Array, factor: Any, width: int) -> None:
    zero = zeros_for(target)[0]
    for at in range(0, width, VECTOR_BYTES // target.itemsize):
        added = multiply_add(load_like(source, at, zero), factor, load_like(target, at, zero))
        store(target, at, added)


@helper
def _weigh_inputs(layer: Any, net: Network, units: Array, first: int, count: int) -> None:
    inputs = units[layer["input_at"] + first * layer["input_step"] :]
    outputs = units[layer["output_at"] + first * layer["output_step"] :]
    steps = layer["output_step"], layer["input_step"], 1, layer["weight_step"]
    shape = count, layer["fan_in"] + 1, layer["fan_out"]
    product(outputs, inputs, net.weights[layer["weight_at"] :], steps, shape, False)


@helper
def _first_layer(
    X: Rows, columns: Any, rows: Array, first: int, net: Network, units: Array
) -> None:
    layer = net.layers[0]
    if columns is None:
        _gather(X.cells, rows, layer, units[first * layer["input_step"] :])
        _weigh_inputs(layer, net, units, first, len(rows))
    else:
        _weigh_sparse(X.cells, columns, X.starts, rows, first, net, units)


@helper
def _weigh_sparse(
    cells: Array, columns: Any, starts: Any, rows: Array, first: int, net: Network, units: Array
) -> None:
    layer = net.layers[0]
    width, step = layer["fan_out"], layer["weight_step"]
    for index in range(len(rows)):
        output = units[layer["output_at"] + (first + index) * layer["output_step"] :]
        intercepts = net.weights[layer["fan_in"] * step :]
        for unit in range(step):
            output[unit] = intercepts[unit]
        for cell in range(starts[rows[index]], starts[rows[index] + 1]):
            _add_scaled(output, net.weights[columns[cell] * step :], cells[cell], width)


@helper
def _output_deltas(
    targets: Array, rows: Array, weights: Array, first: int, net: Network, work: Workspace
) -> float:
    """Set the last layer's deltas, and return the rows' weighted loss."""
    layer, real, cost = net.layers[-1], work.units.dtype.type, 0.0
    at, step = layer["output_at"] + first * layer["output_step"], layer["output_step"]
    scores, raw, deltas = work.scores[first : first + len(rows)], work.units[at:], work.deltas[at:]
    if net.loss == losses.MULTINOMIAL:
        for index in range(len(rows)):
            work.codes[first + index] = targets[rows[index], 0]
            for unit in range(scores.shape[1]):
                scores[index, unit] = raw[np.uint64(index * step + unit)]
        cost = losses.softmax_gradient(work.codes[first:], scores, weights)
        for index in range(len(rows)):
            for unit in range(scores.shape[1]):
                deltas[np.uint64(index * step + unit)] = scores[index, unit]
        return cost
    for index in range(len(rows)):
        for unit in range(scores.shape[1]):
            y, score = targets[rows[index], unit], raw[np.uint64(index * step + unit)]
            if net.loss == losses.LOG:
                value, gradient, _ = losses.log_loss(y, score)
            elif net.loss == losses.SQUARED:
                value, gradient, _ = losses.squared(y, score)
            else:
                value, gradient, _ = losses.poisson(y, score)
                value += y * log(y) - y if y > 0 else real(0)
            cost += weights[index] * value
            deltas[np.uint64(index * step + unit)] = real(weights[index]) * gradient
    return cost


@helper
def _propagate(
    X: Rows,
    targets: Array,
    rows: Array,
    weights: Array,
    first: int,
    net: Network,
    work: Workspace,
    key: int,
) -> float:
    """Forward and back, for the block of a batch that starts at its row ``first``."""
    count = len(rows)
    for row in rows:
        prefetch(targets, row * targets.shape[1])
    _first_layer(X, X.columns, rows, first, net, work.units)
    for depth in range(1, len(net.layers)):
        layer = net.layers[depth]
        at, step = layer["input_at"] + first * layer["input_step"], layer["input_step"]
        inputs = work.units[at : at + count * step]
        activate(net.activation, inputs)
        if net.keep < 1:
            drop(inputs, net.keep, key, at)
        for index in range(count):
            inputs[index * step + layer["fan_in"]] = 1
        _weigh_inputs(layer, net, work.units, first, count)
    cost = _output_deltas(targets, rows, weights, first, net, work)
    for depth in range(len(net.layers) - 1, 0, -1):
        layer = net.layers[depth]
        at, step = layer["input_at"] + first * layer["input_step"], layer["input_step"]
        later = work.deltas[layer["output_at"] + first * layer["output_step"] :]
        steps, shape = (
            (step, layer["output_step"], 1, step),
            (count, layer["fan_out"], layer["fan_in"]),
        )
        product(
            work.deltas[at:], later, net.transposes[layer["transpose_at"] :], steps, shape, False
        )
        deltas = work.deltas[at : at + count * step]
        apply_slope(net.activation, work.units[at:], net.keep, deltas)
        if net.keep < 1:
            drop(deltas, net.keep, key, at)
    return cost


@helper
def _sparse_gradient(
    cells: Array,
    columns: Any,
    starts: Any,
    rows: Array,
    piece: Array,
    layer: Any,
    deltas: Array,
    out: Array,
) -> None:
    """Add the gradient of a block of the first layer's weights, for sparse inputs."""
    if columns is None:
        return
    low, high, step, width = piece[1], piece[2], layer["weight_step"], layer["fan_out"]
    for index in range(len(rows)):
        delta = deltas[index * layer["output_step"] :]
        cell, above = starts[rows[index]], starts[rows[index] + 1]
        stop = above
        while cell < above:  # bisect for the row's first cell in this block
            middle = (cell + above) >> 1
            cell, above = (middle + 1, above) if columns[middle] < low else (cell, middle)
        while cell < stop and columns[cell] < high:
            _add_scaled(out[(columns[cell] - low) * step :], delta, cells[cell], width)
            cell += 1
        if high > layer["fan_in"]:
            _add_scaled(out[(layer["fan_in"] - low) * step :], delta, out.dtype.type(1), width)


@helper
def _is_sparse(columns: Any) -> bool:
    return columns is not None


@helper
def _penalise(gradient: Array, weights: Array, penalties: Array, layer: Any, share: Any) -> float:
    """``gradient = share * (gradient + penalty * weights)``. Returns the penalty itself."""
    zero, step = zeros_for(weights)[0], layer["weight_step"]
    squares = zero
    for row in range(len(penalties)):
        for unit in range(0, step, VECTOR_BYTES // weights.itemsize):
            at, slope = row * step + unit, zero
            if unit < layer["fan_out"]:
                weight = load_like(weights, at, zero)
                pull = weight * penalties[row]
                squares = multiply_add(pull, weight, squares)
                slope = (load_like(gradient, at, zero) + pull) * share
            store(gradient, at, slope)
    return total(squares) / 2


@helper
def _learn_piece(
    X: Rows,
    rows: Array,
    piece: Array,
    net: Network,
    work: Workspace,
    optimiser: Optimiser,
    scratch: Array,
    share: float,
    step_number: int,
) -> float:
    """Find a block of weights' gradient and take its step. Returns the block's penalty."""
    layer, low, high = net.layers[piece[0]], piece[1], piece[2]
    step, adding = layer["weight_step"], optimiser.kind == NO_STEP
    start, stop = layer["weight_at"] + low * step, layer["weight_at"] + high * step
    gradient, deltas = (
        work.gradient[start:] if adding else scratch,
        work.deltas[layer["output_at"] :],
    )
    if piece[0] == 0 and _is_sparse(X.columns):
        for at in range(0 if adding else stop - start):
            gradient[at] = 0
        _sparse_gradient(X.cells, X.columns, X.starts, rows, piece, layer, deltas, gradient)
    else:
        steps = step, 1, layer["input_step"], layer["output_step"]
        shape = high - low, len(rows), layer["fan_out"]
        product(gradient, work.units[layer["input_at"] + low :], deltas, steps, shape, adding)
    if adding:
        return 0.0
    weights = net.weights[start:stop]
    penalties = net.penalties[layer["penalty_at"] + low : layer["penalty_at"] + high]
    penalty = _penalise(gradient, weights, penalties, layer, weights.dtype.type(share))
    take_step(optimiser, step_number, weights, gradient, start)
    if piece[0]:
        for unit in range(layer["fan_out"]):
            column = net.transposes[layer["transpose_at"] + unit * layer["input_step"] + low :]
            for row in range(min(high, layer["fan_in"]) - low):
                column[row] = weights[np.uint64(row * step + unit)]
    return penalty


@helper(reorder=True)
def _sum(values: Array) -> float:
    result = 0.0
    for index in range(len(values)):
        result += values[index]
    return result


@kernel
def run_batches(
    X: Rows,
    targets: Array,
    order: Array,
    weights: Array,
    net: Network,
    work: Workspace,
    optimiser: Optimiser,
    key: int,
    board: Array,
    member: int,
    team: int,
) -> None:
    """One member's part in the batches of ``order``, whose rows have these ``weights``.

    Under `NO_STEP`, ``costs`` and ``gradient`` receive plain weighted sums. Otherwise ``costs``
    receives each batch's objective times its number of rows.
    """
    size, blocks, pieces = work.row_cuts[-1], len(work.row_cuts) - 1, len(work.pieces)
    scratch = work.gradient[len(work.gradient) // team * member :]
    for batch in range(-(-len(order) // size)):
        rows, row_weights = order[batch * size :][:size], weights[batch * size :][:size]
        share, step_number = 1 / _sum(row_weights), optimiser.steps + batch + 1
        factor = 1.0 if optimiser.kind == NO_STEP else share * len(rows)
        finished = 0
        for turn in range(blocks):
            task = (turn + member * blocks // team) % blocks
            if claim(board, task, 2 * batch + 1):
                first, last = work.row_cuts[task], work.row_cuts[task + 1]
                block = rows[first:last], row_weights[first:last]
                mask = derive(key, step_number)
                cost = _propagate(X, targets, block[0], block[1], first, net, work, mask)
                work.costs[task, 0] += factor * cost
                finished += 1
        meet(board, finished, batch * (blocks + pieces) + blocks)
        finished = 0
        for turn in range(pieces):
            task = (turn + member * pieces // team) % pieces
            if claim(board, blocks + task, 2 * batch + 2):
                piece = work.pieces[task]
                cost = _learn_piece(
                    X, rows, piece, net, work, optimiser, scratch, share, step_number
                )
                work.costs[blocks + task, 0] += factor * cost
                finished += 1
        meet(board, finished, (batch + 1) * (blocks + pieces))
