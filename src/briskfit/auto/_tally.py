"""Scores over rows that come in batches, in memory that does not grow with them."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.special import logit

from briskfit._core.kernel import Array
from briskfit.auto._metrics import METRICS

_MEANS = ("log loss", "MAE")
_MOST_LOGIT = 37.0  # beyond it, a probability rounds to 1
_MOST_BINS, _ALL_BINS = 1 << 17, 1 << 20


class Tally:
    """Every score is exact, but that AUC counts nearly equal probabilities as a tie."""

    def __init__(self, names: Iterable[str], n_classes: int, positive: int | None) -> None:
        self._names, self._n_classes, self._positive = list(names), n_classes, positive
        self._sums = dict.fromkeys((name for name in _MEANS if name in self._names), 0.0)
        self._pairs: Counter[tuple[int, int]] = Counter()  # rows, by truth and answer
        self._squared_errors = self._scatter = 0.0
        self._ranked = list(range(n_classes)) if positive is None else [positive]
        self._ranked *= "AUC" in self._names
        bins = min(_MOST_BINS, _ALL_BINS // max(1, len(self._ranked)))
        self._ranks = np.zeros((len(self._ranked), 2, bins))  # rows outside each class, and in it
        self.rows, self.mean = 0, 0.0

    def add(self, y: Array, predictions: Array) -> None:
        for name in self._sums:
            self._sums[name] += len(y) * METRICS[name](y, predictions, self._positive)
        self.rows += len(y)
        if not self._n_classes:
            gap, share = y.mean() - self.mean, len(y) / self.rows
            self._scatter += len(y) * (y.var() + gap**2 * (1 - share))
            self.mean += gap * share
            self._squared_errors += np.square(predictions - y).sum()
            return
        codes, counts = np.unique(y * self._n_classes + predictions.argmax(1), return_counts=True)
        pairs = (divmod(code, self._n_classes) for code in codes.tolist())
        self._pairs.update(dict(zip(pairs, counts.tolist(), strict=True)))
        for label, ranks in zip(self._ranked, self._ranks, strict=True):
            places = (np.clip(logit(predictions[:, label]) / _MOST_LOGIT, -1, 1) + 1) / 2
            bins = np.rint(places * (ranks.shape[1] - 1)).astype(np.intp)
            np.add.at(ranks, ((y == label).astype(np.intp), bins), 1)

    def class_counts(self) -> Array:
        """Rows of a class that the model does not know, and then of each that it does."""
        truths = np.array(list(self._pairs))[:, 0]
        return np.bincount(truths + 1, list(self._pairs.values()), self._n_classes + 1)

    def scores(self) -> dict[str, float]:
        return {name: float(self._score(name)) for name in self._names}

    def _score(self, name: str) -> float:
        if name in self._sums:
            return self._sums[name] / self.rows
        if name == "RMSE":
            return math.sqrt(self._squared_errors / self.rows)
        if name == "R2":
            return 1 - self._squared_errors / self._scatter if self._scatter else math.nan
        if name == "AUC":
            areas = [_area(ranks) for ranks in self._ranks if ranks.any(axis=1).all()]
            return float(np.mean(areas)) if areas else math.nan
        y, answers = np.array(list(self._pairs)).T
        marks = answers[:, None] == np.arange(self._n_classes)
        weights = np.fromiter(self._pairs.values(), float)
        return METRICS[name].prepare(y, marks, self._positive)(weights)


def _area(ranks: Array) -> float:
    inside, bins = np.nonzero(ranks)
    return METRICS["AUC"].prepare(inside, bins[:, None].repeat(2, 1), 1)(ranks[inside, bins])
