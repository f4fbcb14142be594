"""The common named metrics, for many candidates at once.

A metric takes the `Truth` and a block of responses with one candidate per row, and returns one
score per candidate. It covers the ordinary case only: on anything else it raises `UnusualError`,
and scikit-learn's scorer gives the answer, the warning or the error. Sums run along each row,
never through BLAS, so that candidates with equal responses tie exactly.
"""

import warnings
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from briskfit._core.kernel import Array


class UnusualError(Exception):
    """The input is outside the ordinary case."""


def require(condition: Any) -> None:
    if not condition:
        raise UnusualError


class Truth:
    """The right answers for some rows, and what the metrics derive from them once."""

    def __init__(self, y: Any, weights: Any, classes: Any) -> None:
        self.y, self.classes = np.asarray(y), classes
        require(self.y.ndim in (1, 2) and len(self.y) > 1)
        self.weights = None if weights is None else np.asarray(weights, np.float64)
        if self.weights is not None:
            require(self.weights.shape == (len(self.y),) and self.weights.min() >= 0)
            require(0 < self.weights.sum() < np.inf)

    def mean(self, values: Array) -> Array:
        """The weighted mean over the last axis."""
        if self.weights is None:
            return values.sum(axis=-1, dtype=np.float64) / len(self.y)
        return (values * self.weights).sum(axis=-1) / self.weights.sum()

    @cached_property
    def numbers(self) -> Array:
        """``y`` as (outputs, rows)."""
        require(self.y.dtype.kind in "iuf" and np.isfinite(self.y).all())
        return np.ascontiguousarray(self.y.reshape(len(self.y), -1).T, np.float64)

    @cached_property
    def labels(self) -> Array:
        """``y``, if it is one column of the same kind of label as the classes."""
        require(self.y.ndim == 1 and isinstance(self.classes, np.ndarray))
        require(_label_kind(self.y) == _label_kind(self.classes))
        return self.y

    @cached_property
    def all_labels(self) -> Array:
        return np.union1d(self.labels, self.classes)

    @cached_property
    def codes(self) -> Array:
        return np.searchsorted(self.all_labels, self.labels)

    @cached_property
    def columns(self) -> Array:
        """Each row's column among the probabilities, if every class has some weight."""
        require(np.array_equal(self.all_labels, self.classes) and len(self.classes) > 1)
        require(np.bincount(self.codes, self.weights, len(self.classes)).all())
        return self.codes


def _label_kind(labels: Array) -> type:
    kind = labels.dtype.kind
    if kind == "U" or (kind == "O" and set(map(type, labels.tolist())) == {str}):
        return str
    require(kind in "biu" or (kind == "f" and np.isfinite(labels).all() and not (labels % 1).any()))
    return int


def _errors(truth: Truth, block: Array) -> Array:
    """Prediction minus truth, as (candidates, outputs, rows)."""
    require(block.dtype.kind in "iuf" and block.ndim <= 3 and block[0].size == truth.y.size)
    predicted = block.reshape(len(block), len(truth.y), -1).transpose(0, 2, 1)
    return np.subtract(predicted, truth.numbers, order="C")


def _explained(truth: Truth, block: Array, *, centred: bool) -> Array:
    errors = _errors(truth, block)
    if centred:
        errors -= truth.mean(errors)[..., None]
    variance = truth.mean((truth.numbers - truth.mean(truth.numbers)[:, None]) ** 2)
    require(variance.all())
    return (1 - truth.mean(np.square(errors, out=errors)) / variance).mean(axis=1)


def _squared_error(truth: Truth, block: Array, *, power: float) -> Array:
    return -(truth.mean(_errors(truth, block) ** 2) ** power).mean(axis=1)


def _absolute_error(truth: Truth, block: Array) -> Array:
    return -truth.mean(np.abs(_errors(truth, block))).mean(axis=1)


def _percentage_error(truth: Truth, block: Array) -> Array:
    require(truth.numbers.all())
    return -truth.mean(np.abs(_errors(truth, block) / truth.numbers)).mean(axis=1)


def _median_error(truth: Truth, block: Array) -> Array:
    errors = np.abs(_errors(truth, block))
    require(truth.weights is None and np.isfinite(errors).all())
    return -np.median(errors, axis=2).mean(axis=1)


def _hits(truth: Truth, block: Array) -> Array:
    require(block.shape[1:] == truth.labels.shape)
    if block.dtype != truth.classes.dtype or block.dtype.kind == "f":
        require(_label_kind(block.ravel()) == _label_kind(truth.classes))
    return block == truth.labels


def _accuracy(truth: Truth, block: Array) -> Array:
    return truth.mean(_hits(truth, block))


class _Counts(NamedTuple):
    """Weights by (candidate, label)."""

    right: Array
    predicted: Array
    actual: Array
    seen: Array  # whether any row, even of weight 0, has the label or is given it


def _count(truth: Truth, block: Array) -> _Counts:
    hits, labels = _hits(truth, block), truth.all_labels
    codes = np.searchsorted(labels, block)
    require(codes.max() < len(labels) and (labels[codes] == block).all())
    cells = (codes + len(labels) * np.arange(len(block))[:, None]).ravel()

    def tally(weights: Array | None) -> Array:
        flat = None if weights is None else np.broadcast_to(weights, block.shape).ravel()
        return np.bincount(cells, flat, len(block) * len(labels)).reshape(len(block), -1)

    predicted = tally(truth.weights)
    seen = (predicted if truth.weights is None else tally(None)) > 0
    seen[:, truth.codes] = True
    actual = np.bincount(truth.codes, truth.weights, len(labels))
    right = tally(hits if truth.weights is None else hits * truth.weights)
    return _Counts(right, predicted, np.broadcast_to(actual, right.shape), seen)


def _balanced_accuracy(truth: Truth, block: Array) -> Array:
    counts = _count(truth, block)
    present = counts.actual[0] > 0
    require(present.sum() > 1)
    if counts.seen[:, ~present].any():
        warnings.warn("A predicted class does not occur among the test rows.", stacklevel=1)
    return (counts.right[:, present] / counts.actual[:, present]).mean(axis=1)


#: Each is the weight of the right predictions, divided by this.
_DENOMINATORS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "precision": lambda right, predicted, actual: predicted,
    "recall": lambda right, predicted, actual: actual,
    "f1": lambda right, predicted, actual: (predicted + actual) / 2,
    "jaccard": lambda right, predicted, actual: predicted + actual - right,
}


def _ratio(truth: Truth, block: Array, *, name: str, average: str) -> Array:
    counts = _count(truth, block)
    if average == "binary":
        require(len(truth.all_labels) == 2 and truth.all_labels[1] == 1)
        counts = _Counts(*(each[:, 1:] for each in counts))
    elif average == "micro":
        counts = _Counts(*(each.sum(axis=1, keepdims=True) for each in counts))
    counted = counts.seen if average in ("macro", "weighted") else np.ones_like(counts.seen, bool)
    denominator = _DENOMINATORS[name](counts.right, counts.predicted, counts.actual)
    if (counted & (denominator == 0)).any():
        message = f"{name.capitalize()} is ill-defined for a label with no samples, and set to 0."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=1)
    ratios = counts.right / np.where(denominator == 0, 1, denominator)
    shares = counts.actual if average == "weighted" else counted
    return (ratios * shares).sum(axis=1) / shares.sum(axis=1)


def _probabilities(truth: Truth, block: Array) -> Array:
    require(block.shape[1:] == (len(truth.columns), len(truth.classes)))
    require(block.dtype.kind == "f" and block.min() >= 0 and block.max() <= 1)
    require(np.abs(np.einsum("crk->cr", block) - 1).max() < np.finfo(block.dtype).eps ** 0.5)
    return block


def _log_loss(truth: Truth, block: Array) -> Array:
    given = _probabilities(truth, block)[:, np.arange(len(truth.y)), truth.columns]
    tiny = np.finfo(block.dtype).eps
    return truth.mean(np.log(given.clip(tiny, 1 - tiny), dtype=np.float64, order="C"))


def _brier(truth: Truth, block: Array) -> Array:
    require(np.array_equal(truth.classes, [0, 1]))
    return -truth.mean((_probabilities(truth, block)[:, :, 1] - truth.columns) ** 2)


def _curve(truth: Truth, block: Array) -> tuple[Array, Array]:
    """The weight of positive and of negative rows above each threshold, from the highest down.

    Both start at 0. Within a run of equal scores they stand still, and move at its end.
    """
    scores = block[:, :, 1] if block.ndim == 3 else block
    require(len(truth.classes) == 2 and scores.ndim == 2 and np.isfinite(scores).all())
    order = np.argsort(scores, axis=1)[:, ::-1]
    ranked = np.take_along_axis(scores, order, axis=1)
    tied = ranked[:, :-1] == ranked[:, 1:]

    def above(members: Array) -> Array:
        totals = np.zeros((len(block), len(members) + 1))
        weights = members if truth.weights is None else members * truth.weights
        np.cumsum(weights[order], axis=1, out=totals[:, 1:])
        totals[:, 1:-1] *= ~tied
        return np.maximum.accumulate(totals, axis=1)

    return above(truth.columns), above(1 - truth.columns)


def _roc_auc(truth: Truth, block: Array) -> Array:
    positive, negative = _curve(truth, block)
    area = (np.diff(negative) * (positive[:, 1:] + positive[:, :-1])).sum(axis=1) / 2
    return area / positive[:, -1] / negative[:, -1]


def _average_precision(truth: Truth, block: Array) -> Array:
    positive, negative = _curve(truth, block)
    require(truth.classes[1] == 1)
    flagged = positive + negative
    precision = positive / np.where(flagged == 0, 1, flagged)
    return (np.diff(positive) * precision[:, 1:]).sum(axis=1) / positive[:, -1]


class Metric(NamedTuple):
    compute: Callable[[Truth, Array], Array]
    methods: tuple[str, ...] = ("predict",)  # the first that the estimator has is used


_RANKING = ("decision_function", "predict_proba")

METRICS = {
    "r2": Metric(partial(_explained, centred=False)),
    "explained_variance": Metric(partial(_explained, centred=True)),
    "neg_mean_squared_error": Metric(partial(_squared_error, power=1)),
    "neg_root_mean_squared_error": Metric(partial(_squared_error, power=0.5)),
    "neg_mean_absolute_error": Metric(_absolute_error),
    "neg_mean_absolute_percentage_error": Metric(_percentage_error),
    "neg_median_absolute_error": Metric(_median_error),
    "accuracy": Metric(_accuracy),
    "balanced_accuracy": Metric(_balanced_accuracy),
    "neg_log_loss": Metric(_log_loss, ("predict_proba",)),
    "neg_brier_score": Metric(_brier, ("predict_proba",)),
    "roc_auc": Metric(_roc_auc, _RANKING),
    "average_precision": Metric(_average_precision, _RANKING),
} | {
    f"{name}_{average}".removesuffix("_binary"): Metric(partial(_ratio, name=name, average=average))
    for name in _DENOMINATORS
    for average in ("binary", "micro", "macro", "weighted")
}
