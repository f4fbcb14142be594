"""The second phase of a batch: a block of weights gets its gradient, and takes its step."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit._core.rows import Rows
from briskfit._core.simd import multiply_add, store, total
from briskfit.neural_network._active import active_gradient
from briskfit.neural_network._optimisers import NO_STEP, Optimiser, take_step
from briskfit.neural_network._product import VECTOR_BYTES, load_like, product, zeros_for
from briskfit.neural_network._propagation import Net, Workspace, add_scaled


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
            add_scaled(out[(columns[cell] - low) * step :], delta, cells[cell], width)
            cell += 1
        if high > layer["fan_in"]:
            add_scaled(out[(layer["fan_in"] - low) * step :], delta, out.dtype.type(1), width)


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
def learn_piece(
    X: Rows,
    rows: Array,
    piece: Array,
    net: Net,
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
    elif piece[3]:
        active_gradient(gradient, work.units[layer["input_at"] + low :], deltas, layer, len(rows))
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
