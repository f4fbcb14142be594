"""The steps of stochastic gradient descent and Adam."""

import math
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper
from briskfit._core.simd import select

NO_STEP, MOMENTUM, NESTEROV, ADAM = range(4)


class Optimiser(NamedTuple):
    kind: int
    rate: float
    momentum: float  # Adam's beta_1
    beta_2: float
    epsilon: float
    steps: int  # taken so far
    velocities: Array  # Adam's mean gradients; laid out like the weights
    squares: Array  # Adam's mean squared gradients


@helper
def _flush(value: Any, tiny: Any) -> Any:
    """What belongs to a dead unit decays for ever, and subnormal numbers are slow."""
    return select(abs(value) < tiny, type(value)(0), value)


@helper(inline=False)
def take_step(optimiser: Optimiser, number: int, weights: Array, gradient: Array, at: int) -> None:
    """Move the block of weights that starts at index ``at``. Steps are numbered from 1."""
    real, tiny = weights.dtype.type, np.finfo(weights.dtype).tiny
    velocities, momentum, rate = optimiser.velocities[at:], real(optimiser.momentum), optimiser.rate
    if optimiser.kind == ADAM:
        squares, beta_2, epsilon = optimiser.squares[at:], optimiser.beta_2, real(optimiser.epsilon)
        rate *= math.sqrt(1 - beta_2 ** float(number)) / (1 - optimiser.momentum ** float(number))
        fresh, fresh_square = real(1 - optimiser.momentum), real(1 - beta_2)
        for index in range(len(weights)):
            slope = gradient[index]
            mean = _flush(momentum * velocities[index] + fresh * slope, tiny)
            square = _flush(real(beta_2) * squares[index] + fresh_square * slope * slope, tiny)
            velocities[index], squares[index] = mean, square
            move = real(rate) * mean / (np.sqrt(square) + epsilon)
            weights[index] = _flush(weights[index] - move, tiny)
    else:
        for index in range(len(weights)):
            push = real(rate) * gradient[index]
            velocity = velocities[index] = _flush(momentum * velocities[index] - push, tiny)
            weights[index] += momentum * velocity - push if optimiser.kind == NESTEROV else velocity
