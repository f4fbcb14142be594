"""The losses behind linear models, boosting and the network.

A loss of one score is a helper that maps a target ``y`` and a raw score, both of one float type, to
(value, gradient, hessian), with derivatives by the score. The compiler drops whatever a caller
leaves unused, and a loop that calls one such helper vectorises. Two classes are always coded 0 and
1; the *margin* is the raw score for class 1 and its negative for class 0. The hessian is the true
one, so it is zero wherever a loss is linear.

`evaluate` chooses a loss by its number, and `evaluate_rows` does that for a block of rows. The
loss with one score per class is in `multinomial`.
"""

from typing import Any

from briskfit._core.fastmath import exp, log1p_unit
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import select

SQUARED = 0
ABSOLUTE = 1
HUBER = 2  # the parameter is the residual at which it turns linear
QUANTILE = 3  # the parameter is the quantile
EPSILON_INSENSITIVE = 4  # the parameter is epsilon
SQUARED_EPSILON_INSENSITIVE = 5  # likewise
POISSON = 6
GAMMA = 7
LOG = 8
EXPONENTIAL = 9
HINGE = 10
PERCEPTRON = 11
SQUARED_HINGE = 12
MODIFIED_HUBER = 13
MULTINOMIAL = 14  # not for `evaluate`: see `multinomial`


@helper
def squared(y: Any, raw: Any) -> Any:
    """(raw - y)² / 2"""
    real, error = type(raw), raw - y
    return real(0.5) * error * error, error, real(1)


@helper
def absolute(y: Any, raw: Any) -> Any:
    """|raw - y|"""
    real = type(raw)
    return abs(raw - y), select(raw > y, real(1), real(-1)), real(0)


@helper
def huber(y: Any, raw: Any, delta: Any) -> Any:
    """`squared` within ``delta`` of the target, and its tangent beyond."""
    real, error = type(raw), raw - y
    slope = select(error > delta, delta, select(error < -delta, -delta, error))
    return slope * (error - real(0.5) * slope), slope, real(abs(error) <= delta)


@helper
def quantile(y: Any, raw: Any, level: Any) -> Any:
    """level · (y - raw) for a score below the target, and (1 - level) · (raw - y) above it."""
    real = type(raw)
    slope = select(raw > y, real(1) - level, -level)
    return slope * (raw - y), slope, real(0)


@helper
def epsilon_insensitive(y: Any, raw: Any, epsilon: Any) -> Any:
    """max(0, |raw - y| - epsilon)"""
    real, error = type(raw), raw - y
    slope = real(error > epsilon) - real(error < -epsilon)
    return slope * error - abs(slope) * epsilon, slope, real(0)


@helper
def squared_epsilon_insensitive(y: Any, raw: Any, epsilon: Any) -> Any:
    """max(0, |raw - y| - epsilon)²"""
    two = type(raw)(2)
    excess, slope, _ = epsilon_insensitive(y, raw, epsilon)
    return excess * excess, two * excess * slope, two * abs(slope)


@helper
def poisson(y: Any, raw: Any) -> Any:
    """exp(raw) - y · raw: half the deviance, but for a term in y alone."""
    mean = exp(raw)
    return mean - y * raw, mean - y, mean


@helper
def gamma(y: Any, raw: Any) -> Any:
    """raw + y · exp(-raw): half the deviance, but for a term in y alone."""
    ratio = y * exp(-raw)
    return raw + ratio, type(raw)(1) - ratio, ratio


@helper
def log_loss(y: Any, raw: Any) -> Any:
    """log(1 + exp(raw)) - y · raw. Here ``y`` may also be a probability."""
    one = type(raw)(1)
    odds = exp(-abs(raw))
    likelier = one / (one + odds)
    rarer = odds * likelier
    limit = select(raw >= 0, one - y, -y)  # the slope far out on this side
    gradient = limit + select(raw >= 0, -rarer, rarer)
    return log1p_unit(odds) + limit * raw, gradient, rarer * likelier


@helper
def _sign(y: Any) -> Any:
    return y + y - type(y)(1)


@helper
def exponential(y: Any, raw: Any) -> Any:
    """exp(-margin)"""
    value = exp(-_sign(y) * raw)
    return value, -_sign(y) * value, value


@helper
def hinge(y: Any, raw: Any, threshold: Any) -> Any:
    """max(0, threshold - margin): the SVM's at 1, and the perceptron's at 0."""
    zero, gap = type(raw)(0), threshold - _sign(y) * raw
    return select(gap < 0, zero, gap), select(gap < 0, zero, -_sign(y)), zero


@helper
def squared_hinge(y: Any, raw: Any) -> Any:
    """max(0, 1 - margin)²"""
    real = type(raw)
    gap, slope, _ = hinge(y, raw, real(1))
    return gap * gap, real(2) * gap * slope, select(gap > 0, real(2), real(0))


@helper
def modified_huber(y: Any, raw: Any) -> Any:
    """`squared_hinge` down to a margin of -1, and -4 · margin below."""
    real = type(raw)
    slope = real(-4) * _sign(y)
    if _sign(y) * raw < real(-1):
        return slope * raw, slope, real(0)
    return squared_hinge(y, raw)


@helper
def _piecewise(loss: int, parameter: Any, y: Any, raw: Any) -> Any:
    """`evaluate`, for the losses that have a corner."""
    if loss in (HINGE, PERCEPTRON):
        return hinge(y, raw, type(raw)(loss == HINGE))
    if loss == SQUARED_HINGE:
        return squared_hinge(y, raw)
    if loss == MODIFIED_HUBER:
        return modified_huber(y, raw)
    if loss == ABSOLUTE:
        return absolute(y, raw)
    if loss == HUBER:
        return huber(y, raw, parameter)
    if loss == QUANTILE:
        return quantile(y, raw, parameter)
    if loss == EPSILON_INSENSITIVE:
        return epsilon_insensitive(y, raw, parameter)
    return squared_epsilon_insensitive(y, raw, parameter)


@helper
def evaluate(loss: int, parameter: Any, y: Any, raw: Any) -> Any:
    """(value, gradient, hessian) of the loss with this number, in the type of ``raw``."""
    real = type(raw)
    if loss == SQUARED:
        return squared(real(y), raw)
    if loss == LOG:
        return log_loss(real(y), raw)
    if loss == POISSON:
        return poisson(real(y), raw)
    if loss == GAMMA:
        return gamma(real(y), raw)
    if loss == EXPONENTIAL:
        return exponential(real(y), raw)
    return _piecewise(loss, real(parameter), real(y), raw)


@helper
def weigh(term: Any, weights: Any, row: int) -> Any:
    """A term times its row's weight, if there are weights."""
    if weights is None:
        return term
    real = type(term)
    return select(weights[row] == 0, real(0), real(weights[row]) * term)  # even if term is inf


@helper
def _record(terms: Any, row: int, weights: Any, values: Any, gradients: Any, hessians: Any) -> None:
    if values is not None:
        values[row] = weigh(terms[0], weights, row)
    if gradients is not None:
        gradients[row] = weigh(terms[1], weights, row)
    if hessians is not None:
        hessians[row] = weigh(terms[2], weights, row)


@kernel
def evaluate_rows(
    loss: int,
    parameter: float | None,
    y: Array,
    raw: Array,
    weights: Array | None,
    values: Array | None,
    gradients: Array | None,
    hessians: Array | None,
) -> None:
    """Write each row's weighted value, gradient and hessian. An output that is None is skipped.

    Arithmetic is in the type of ``raw``; the other arrays may have any. The loops are written out
    because one that chose its loss row by row would not vectorise. For `SQUARED` and `LOG`,
    a ``parameter`` of None spares the time to compile the other losses.
    """
    real, rows = raw.dtype.type, range(len(raw))
    if loss == SQUARED:
        for row in rows:
            _record(squared(real(y[row]), raw[row]), row, weights, values, gradients, hessians)
    elif loss == LOG:
        for row in rows:
            _record(log_loss(real(y[row]), raw[row]), row, weights, values, gradients, hessians)
    elif parameter is None:
        return
    elif loss == POISSON:
        for row in rows:
            _record(poisson(real(y[row]), raw[row]), row, weights, values, gradients, hessians)
    elif loss == GAMMA:
        for row in rows:
            _record(gamma(real(y[row]), raw[row]), row, weights, values, gradients, hessians)
    elif loss == EXPONENTIAL:
        for row in rows:
            _record(exponential(real(y[row]), raw[row]), row, weights, values, gradients, hessians)
    else:
        for row in rows:
            terms = _piecewise(loss, real(parameter), real(y[row]), raw[row])
            _record(terms, row, weights, values, gradients, hessians)
