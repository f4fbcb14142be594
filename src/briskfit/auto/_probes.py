"""Question a model on bounded samples: which columns it leans on, and whether it overfits.

Both are measured in *skill*: the share of guessing's squared error that the model removes. For
numbers that is R², and for classes the same on their probabilities.
"""

import contextlib
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.auto._labels import Rows
from briskfit.auto._metrics import METRICS, chances_of_truth
from briskfit.auto._training import Training

Predict = Callable[[pl.DataFrame], Array]

_SAMPLE, _SMALLEST_SAMPLE = 1_500, 200  # rows to score on
_SHUFFLED_ROWS = 12_000  # over all columns
_SHUFFLED_CELLS = 4_000_000
_FEWEST_TO_FIT, _MOST_TO_FIT, _STEP = 12, 2_400, 3
_PATIENCE = 1.0  # seconds; with a slower model, a probe makes do with less
_WIDE_GAP, _LITTLE_SKILL, _CLIMB = 0.2, 0.2, 0.03


@dataclass
class Sample:
    """Some rows, with more than their share of rare classes, and weights that undo that."""

    rows: Rows
    weights: Array

    @classmethod
    def of(cls, rows: Rows, size: int, classes: bool) -> "Sample":
        order = np.random.default_rng(0).permutation(len(rows))
        if not classes or len(rows) <= size:
            return cls(rows.take(order[:size]), np.ones(min(size, len(rows))))
        kinds = rows.y[order] + 1
        counts, by_kind = np.bincount(kinds), kinds.argsort(kind="stable")
        ranks = by_kind.argsort() - (counts.cumsum() - counts)[kinds]
        chosen = (np.arange(len(rows)) < size) | (ranks < size // (8 * len(counts)))
        weights = counts[kinds[chosen]] / np.bincount(kinds[chosen])[kinds[chosen]]
        return cls(rows.take(order[chosen]), weights)

    def skill(self, predictions: Array) -> float:
        y, shares = self.rows.y, self.weights / self.weights.sum()
        if predictions.ndim == 1:
            errors, guessing = (predictions - y) ** 2, shares @ (y - shares @ y) ** 2
        else:
            errors = (predictions**2).sum(axis=1) - 2 * chances_of_truth(y, predictions) + 1
            guessing = 1 - (np.bincount(y + 1, shares) ** 2).sum()
        return float(1 - shares @ errors / guessing) if np.ptp(y) else np.nan


def patience(trained: Training) -> float:
    """The seconds that each probe may take, so that a time budget holds for the report too."""
    return min(_PATIENCE + trained.model.findings.seconds / 50, trained.seconds_left / 4)


def importances(
    predict: Predict, rows: Rows, columns: list[str], classes: bool, seconds: float = _PATIENCE
) -> dict[str, float]:
    """The skill that is lost when a column's cells are swapped for other rows', largest first."""
    trial, started = rows.X.head(_SMALLEST_SAMPLE), time.perf_counter()
    predict(trial)
    affordable = seconds / (time.perf_counter() - started) * _SMALLEST_SAMPLE
    budget = min(_SHUFFLED_ROWS, affordable, _SHUFFLED_CELLS / trial.width)
    size = int(np.clip(budget / (len(columns) + 1), _SMALLEST_SAMPLE, _SAMPLE))
    repeated = rows.take(np.arange(max(size, len(rows))) % len(rows))  # few rows, several swaps
    sample, rng = Sample.of(repeated, size, classes), np.random.default_rng(0)
    X = sample.rows.X
    swapped = [X.with_columns(rows.X[n].gather(rng.choice(len(rows), len(X)))) for n in columns]
    whole, *rest = map(sample.skill, np.split(predict(pl.concat([X, *swapped])), len(columns) + 1))
    lost = {name: whole - skill for name, skill in zip(columns, rest, strict=True)}
    return {} if np.isnan(whole) else dict(sorted(lost.items(), key=lambda pair: -pair[1]))


@dataclass
class LearningCurve:
    """The headline metric by rows learned from. The last point is the judged model itself."""

    sizes: list[int]
    training: list[float]
    held_out: list[float]
    #: At the last point, on training and on held-out rows.
    skills: tuple[float, float]
    #: Whether the last step still gained.
    climbing: bool

    @property
    def verdict(self) -> str:
        training, held_out = self.skills
        if training - held_out > _WIDE_GAP:
            return "overfitted"
        return "underfitted" if held_out < _LITTLE_SKILL else "fine"


def learning_curve(trained: Training) -> LearningCurve | None:
    """None if the held-out rows all have the same answer, so that no skill can be shown."""
    model, rows = trained.model, trained.training
    metric, classes = METRICS[model.findings.metric], model.labels is not None
    held_out = Sample.of(trained.held_out, _SAMPLE, classes)

    def point(predict: Predict, seen: Rows) -> list[float]:
        samples = Sample.of(seen, _SAMPLE, classes), held_out
        both = predict(pl.concat([each.rows.X.select(seen.X.columns) for each in samples]))
        pairs = list(zip(samples, np.split(both, [len(samples[0].rows)]), strict=True))
        scores = [metric.prepare(s.rows.y, p, model.positive)(s.weights) for s, p in pairs]
        return [len(seen), *scores, *(sample.skill(part) for sample, part in pairs)]

    last = point(trained.judged.predict, rows)
    last[0] = trained.judged_rows or len(rows)
    points: list[list[float]] = []
    if np.isnan(last[-1]):
        return None
    order, started = np.random.default_rng(0).permutation(len(rows)), time.perf_counter()
    largest = min(max(_MOST_TO_FIT, len(rows) // 20), len(rows) // 2)
    for size in largest // _STEP ** np.arange(3)[::-1]:
        if points and time.perf_counter() - started > patience(trained):
            break
        # A small sample may be too small for the settings, as for more neighbours than rows.
        with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
            if size >= _FEWEST_TO_FIT and np.ptp((part := rows.take(order[:size])).y):
                points.append(point(trained.refit(part).predict, part))
    sizes, training, scores, _, skills = np.transpose([*points, last]).tolist()
    # Per tripling of the rows, as the last step may be far longer.
    steps = np.log(sizes[-1] / sizes[-2]) / np.log(_STEP) if points else np.inf
    climbing = bool(np.ptp(skills[-2:]) / steps > _CLIMB and skills[-1] == max(skills))
    return LearningCurve(list(map(int, sizes)), training, scores, (last[3], last[4]), climbing)
