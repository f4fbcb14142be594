"""The first phase of a batch: a block of rows goes forward, and its deltas come back."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core import losses, multinomial
from briskfit._core.fastmath import log
from briskfit._core.kernel import Array, helper
from briskfit._core.rows import Rows
from briskfit._core.simd import multiply_add, prefetch, store
from briskfit.neural_network._activations import activate, apply_slope, drop
from briskfit.neural_network._product import VECTOR_BYTES, load_like, product, zeros_for

_BYTES_AHEAD = 4096


class Net(NamedTuple):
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
    pieces: Array  # for each block of weights: layer, first row, last row + 1, whether a band
    costs: Array  # a cache line per task, starting with its share of the objective


@helper
def _gather(cells: Array, rows: Array, layer: Any, inputs: Array) -> None:
    width, step = layer["fan_in"], layer["input_step"]
    zero, lanes = zeros_for(inputs)[0], VECTOR_BYTES // inputs.itemsize
    ahead, whole = min(4, 1 + _BYTES_AHEAD // (width * inputs.itemsize)), width // lanes * lanes
    for index in range(len(rows)):
        coming = rows[min(index + ahead, len(rows) - 1)] * width
        source, target = cells[rows[index] * width :], inputs[index * step :]
        for column in range(0, whole, lanes):
            prefetch(cells, coming + column)
            store(target, column, load_like(source, column, zero))
        prefetch(cells, coming + whole)
        prefetch(cells, coming + width - 1)
        for column in range(whole, width):
            target[np.uint64(column)] = source[np.uint64(column)]
        target[width] = 1


@helper
def add_scaled(target: Array, source: Array, factor: Any, width: int) -> None:
    zero = zeros_for(target)[0]
    for at in range(0, width, VECTOR_BYTES // target.itemsize):
        added = multiply_add(load_like(source, at, zero), factor, load_like(target, at, zero))
        store(target, at, added)


@helper
def _weigh_inputs(layer: Any, net: Net, units: Array, first: int, count: int) -> None:
    inputs = units[layer["input_at"] + first * layer["input_step"] :]
    outputs = units[layer["output_at"] + first * layer["output_step"] :]
    steps = layer["output_step"], layer["input_step"], 1, layer["weight_step"]
    shape = count, layer["fan_in"] + 1, layer["fan_out"]
    product(outputs, inputs, net.weights[layer["weight_at"] :], steps, shape, False)


@helper
def _first_layer(X: Rows, columns: Any, rows: Array, first: int, net: Net, units: Array) -> None:
    layer = net.layers[0]
    if columns is None:
        _gather(X.cells, rows, layer, units[first * layer["input_step"] :])
        _weigh_inputs(layer, net, units, first, len(rows))
    else:
        _weigh_sparse(X.cells, columns, X.starts, rows, first, net, units)


@helper
def _weigh_sparse(
    cells: Array, columns: Any, starts: Any, rows: Array, first: int, net: Net, units: Array
) -> None:
    layer = net.layers[0]
    width, step = layer["fan_out"], layer["weight_step"]
    for index in range(len(rows)):
        output = units[layer["output_at"] + (first + index) * layer["output_step"] :]
        intercepts = net.weights[layer["fan_in"] * step :]
        for unit in range(step):
            output[unit] = intercepts[unit]
        for cell in range(starts[rows[index]], starts[rows[index] + 1]):
            add_scaled(output, net.weights[columns[cell] * step :], cells[cell], width)


@helper
def _output_deltas(
    targets: Array, rows: Array, weights: Array, first: int, net: Net, work: Workspace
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
        cost = multinomial.softmax_gradient(work.codes[first:], scores, weights)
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
def propagate(
    X: Rows,
    targets: Array,
    rows: Array,
    weights: Array,
    first: int,
    net: Net,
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
