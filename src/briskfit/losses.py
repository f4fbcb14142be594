"""Every loss that briskfit's learners minimise, as plain functions of targets and raw scores.

Each returns one value per row. With ``derivative=1`` or ``2`` it returns that derivative by the
score instead. Two classes are coded 0 and 1, or -1 and 1, and the *margin* is the score for class 1
and its negative for the other. These run the very code that the learners run.

>>> from briskfit import losses
>>> losses.hinge(1, [-1, 0.5, 2])
array([2. , 0.5, 0. ])
>>> losses.log_loss([0, 1], [0, 0], derivative=1)
array([ 0.5, -0.5])
"""

from typing import Any

import numpy as np

from briskfit._core import losses
from briskfit._core.kernel import Array, readonly
from briskfit._core.multinomial import class_scratch, evaluate_classes
from briskfit._core.params import check_values, integer, real

__all__ = [
    "absolute_error",
    "epsilon_insensitive",
    "exponential",
    "gamma",
    "hinge",
    "huber",
    "log_loss",
    "modified_huber",
    "multinomial",
    "perceptron",
    "poisson",
    "quantile",
    "squared_epsilon_insensitive",
    "squared_error",
    "squared_hinge",
    "zero_one",
]

_RULES = {
    "derivative": integer(0, 2),
    "delta": real(0),
    "epsilon": real(0),
    "level": real(0, 1, "[]"),
}


def _evaluate(loss: int, y: Any, score: Any, derivative: int, **setting: float) -> Array:
    check_values("the loss", {"derivative": derivative, **setting}, _RULES)
    y, score = np.broadcast_arrays(np.asarray(y, float), np.asarray(score, float))
    terms, parameter = np.empty((3, score.size)), float(next(iter(setting.values()), 0))
    losses.evaluate_rows(
        loss, parameter, readonly(y.ravel()), readonly(score.ravel()), None, *terms
    )
    return np.where(np.isnan(y) | np.isnan(score), np.nan, terms[derivative].reshape(y.shape))[()]


def _two_classes(y: Any) -> Array:
    y = np.asarray(y)
    if not np.isin(y, (-1, 0, 1)).all():
        raise ValueError(f"y must hold 0 and 1, or -1 and 1; got {np.unique(y)[:5]}.")
    return y > 0


def squared_error(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """(score - y)² / 2"""
    return _evaluate(losses.SQUARED, y, score, derivative)


def absolute_error(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """|score - y|"""
    return _evaluate(losses.ABSOLUTE, y, score, derivative)


def huber(y: Any, score: Any, delta: float = 1.0, *, derivative: int = 0) -> Array:
    """`squared_error` within ``delta`` of the target, and its tangent beyond."""
    return _evaluate(losses.HUBER, y, score, derivative, delta=delta)


def quantile(y: Any, score: Any, level: float = 0.5, *, derivative: int = 0) -> Array:
    """level · (y - score) below the target, and (1 - level) · (score - y) above it."""
    return _evaluate(losses.QUANTILE, y, score, derivative, level=level)


def epsilon_insensitive(y: Any, score: Any, epsilon: float = 0.1, *, derivative: int = 0) -> Array:
    """max(0, |score - y| - epsilon)"""
    return _evaluate(losses.EPSILON_INSENSITIVE, y, score, derivative, epsilon=epsilon)


def squared_epsilon_insensitive(
    y: Any, score: Any, epsilon: float = 0.1, *, derivative: int = 0
) -> Array:
    """max(0, |score - y| - epsilon)²"""
    return _evaluate(losses.SQUARED_EPSILON_INSENSITIVE, y, score, derivative, epsilon=epsilon)


def poisson(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """exp(score) - y · score, where the score is the logarithm of the mean."""
    return _evaluate(losses.POISSON, y, score, derivative)


def gamma(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """score + y · exp(-score), where the score is the logarithm of the mean."""
    return _evaluate(losses.GAMMA, y, score, derivative)


def log_loss(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """log(1 + exp(-margin))"""
    return _evaluate(losses.LOG, _two_classes(y), score, derivative)


def exponential(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """exp(-margin)"""
    return _evaluate(losses.EXPONENTIAL, _two_classes(y), score, derivative)


def hinge(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """max(0, 1 - margin)"""
    return _evaluate(losses.HINGE, _two_classes(y), score, derivative)


def perceptron(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """max(0, -margin)"""
    return _evaluate(losses.PERCEPTRON, _two_classes(y), score, derivative)


def squared_hinge(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """max(0, 1 - margin)²"""
    return _evaluate(losses.SQUARED_HINGE, _two_classes(y), score, derivative)


def modified_huber(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """`squared_hinge` down to a margin of -1, and -4 · margin below."""
    return _evaluate(losses.MODIFIED_HUBER, _two_classes(y), score, derivative)


def zero_one(y: Any, score: Any, *, derivative: int = 0) -> Array:
    """1 unless the margin is positive. It is flat, which is why learners minimise the others."""
    wrong = abs(perceptron(y, score, derivative=1))
    return perceptron(y, score, derivative=derivative) * 0 if derivative else wrong


def multinomial(y: Any, scores: Any, *, derivative: int = 0) -> Array:
    """log(sum(exp(scores))) - scores[y], for class numbers and scores of shape (rows, classes).

    The derivatives are shaped like ``scores``; the second is the hessian's diagonal.
    """
    check_values("the loss", {"derivative": derivative}, _RULES)
    y, scores = np.asarray(y), np.asarray(scores, float)
    if scores.ndim != 2 or y.shape != scores.shape[:1]:
        raise ValueError(f"y of shape {y.shape} needs one row of scores each; got {scores.shape}.")
    if not np.isin(y, range(scores.shape[1])).all():
        raise ValueError(f"y must hold class numbers from 0 to {scores.shape[1] - 1}.")
    raw = readonly(scores.T)
    terms = np.empty(len(y)), np.empty(raw.shape), np.empty(raw.shape)
    scratch = class_scratch(raw)
    evaluate_classes(readonly(y, np.int32), raw, None, 0, len(y), scratch, *terms)
    return terms[derivative].T
