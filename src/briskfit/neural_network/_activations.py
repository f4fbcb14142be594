"""The activation functions, each beside its derivative."""

from typing import Any

from briskfit._core.fastmath import exp, sigmoid, tanh
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import uniform
from briskfit._core.simd import select

ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "leaky_relu", "exp")
IDENTITY, LOGISTIC, TANH, RELU, LEAKY_RELU, EXP = range(len(ACTIVATIONS))
LEAK = 0.01


@kernel
def activate(kind: int, cells: Array) -> None:
    """Apply an activation in place. NaN stays NaN."""
    real, indices = cells.dtype.type, range(len(cells))
    if kind == LOGISTIC:
        for index in indices:
            cells[index] = sigmoid(cells[index])
    elif kind == TANH:
        for index in indices:
            cells[index] = tanh(cells[index])
    elif kind == EXP:
        for index in indices:
            cells[index] = exp(cells[index])
    elif kind != IDENTITY:
        leak = real(LEAK if kind == LEAKY_RELU else 0)
        for index in indices:
            cells[index] = select(cells[index] < 0, leak * cells[index] + real(0), cells[index])


@helper(inline=False)
def apply_slope(kind: int, outputs: Array, keep: Any, deltas: Array) -> None:
    """Multiply ``deltas`` by the activation's derivative, which its output determines.

    Dropout has divided the outputs that it kept by ``keep``.
    """
    real, indices = deltas.dtype.type, range(len(deltas))
    if kind == LOGISTIC:
        for index in indices:
            output = outputs[index] * real(keep)
            deltas[index] *= output * (real(1) - output)
    elif kind == TANH:
        for index in indices:
            output = outputs[index] * real(keep)
            deltas[index] *= real(1) - output * output
    elif kind != IDENTITY:
        leak = real(LEAK if kind == LEAKY_RELU else 0)
        for index in indices:
            deltas[index] *= select(outputs[index] > 0, real(1), leak)


@helper(inline=False)
def drop(cells: Array, keep: float, key: int, first: int) -> None:
    """Keep each cell with probability ``keep``, scaled up. The same call takes deltas back."""
    real = cells.dtype.type
    for index in range(len(cells)):
        cells[index] *= select(uniform(key, first + index) < keep, real(1 / keep), real(0))
