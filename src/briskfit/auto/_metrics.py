"""Score predictions: class probabilities with a column per class, or numbers.

Classes are numbered from 0, and -1 is a class that the model does not know, which it always gets
wrong. A metric first does what is common to all resamples, and returns a function of row weights.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit.tables._names import name_key
from briskfit.tables._problems import TableError, no_such

Weighted = Callable[[Array], float]

LEAST_CHANCE = 1e-7  # so that one sure mistake has a finite log loss
_RESAMPLES = 300
_MOST_BLOCKS = 1_000
_Z = 1.96


class Metric(NamedTuple):
    name: str
    for_classes: bool
    #: 1 if more is better, and -1 if less is.
    sign: int
    #: From the truth, the predictions and the positive class, if there are just two.
    prepare: Callable[[Array, Array, int | None], Weighted]

    def __call__(self, y: Array, predictions: Array, positive: int | None = None) -> float:
        return self.prepare(y, predictions, positive)(np.ones(len(y)))


def _mean(values: Array) -> Weighted:
    return lambda weights: float((values * weights).sum() / weights.sum())


def _accuracy(y: Array, shares: Array, positive: int | None) -> Weighted:
    return _mean(shares.argmax(axis=1) == y)


def chances_of_truth(y: Array, shares: Array) -> Array:
    return np.where(y < 0, 0.0, shares[np.arange(len(y)), y])


def _log_loss(y: Array, shares: Array, positive: int | None) -> Weighted:
    return _mean(-np.log(np.maximum(chances_of_truth(y, shares), LEAST_CHANCE)))


def _per_class(of_truth: float, of_answers: float, *, all_classes: bool = False) -> Callable:
    """Hits over a mix of a class's true and answered rows: of the positive class, or averaged."""

    def prepare(y: Array, shares: Array, positive: int | None) -> Weighted:
        answers, width = shares.argmax(axis=1), shares.shape[1] + 1

        def score(weights: Array) -> float:
            hits = np.bincount(y + 1, weights * (answers == y), width)
            true, answered = (np.bincount(each + 1, weights, width) for each in (y, answers))
            ratios = hits / np.maximum(of_truth * true + of_answers * answered, 1e-300)
            whole = positive is None or all_classes
            return float(ratios[true > 0].mean() if whole else ratios[(positive or 0) + 1])

        return score

    return prepare


def _auc(y: Array, shares: Array, positive: int | None) -> Weighted:
    """The chance that a class's row outranks another row; of several classes, the mean."""
    classes = np.unique(y[y >= 0]) if positive is None else [positive]
    ranked = [(y == each, np.unique(shares[:, each], return_inverse=True)[1]) for each in classes]

    def score(weights: Array) -> float:
        areas = []
        for inside, ranks in ranked:
            ours, others = (np.bincount(ranks, weights * side) for side in (inside, ~inside))
            if pairs := ours.sum() * others.sum():
                areas.append((ours * (others.cumsum() - others / 2)).sum() / pairs)
        return float(np.mean(areas)) if areas else math.nan

    return score


def _rmse(y: Array, predictions: Array, positive: int | None) -> Weighted:
    squared = _mean((predictions - y) ** 2)
    return lambda weights: math.sqrt(squared(weights))


def _mae(y: Array, predictions: Array, positive: int | None) -> Weighted:
    return _mean(np.abs(predictions - y))


def _r2(y: Array, predictions: Array, positive: int | None) -> Weighted:
    centred = y - y.mean()
    error, first, second = _mean((predictions - y) ** 2), _mean(centred), _mean(centred**2)

    def score(weights: Array) -> float:
        spread = second(weights) - first(weights) ** 2
        return 1 - error(weights) / spread if spread > 1e-12 * second(weights) else math.nan

    return score


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", True, 1, _accuracy),
        Metric("balanced accuracy", True, 1, _per_class(1, 0, all_classes=True)),
        Metric("precision", True, 1, _per_class(0, 1)),
        Metric("recall", True, 1, _per_class(1, 0)),
        Metric("F1", True, 1, _per_class(0.5, 0.5)),
        Metric("AUC", True, 1, _auc),
        Metric("log loss", True, -1, _log_loss),
        Metric("RMSE", False, -1, _rmse),
        Metric("MAE", False, -1, _mae),
        Metric("R2", False, 1, _r2),
    )
}


def find_metric(name: str, classes: bool) -> Metric:
    """A metric by its name, however that is spelled: ``log-loss``, ``roc_auc``."""
    known = {name_key(each): metric for each, metric in METRICS.items()}
    metric = known.get(name_key(name).removeprefix("roc"))
    if metric is None:
        raise no_such("metric", name, (n for n in METRICS if METRICS[n].for_classes == classes))
    if metric.for_classes != classes:
        wanted, found = ("numbers", "classes") if classes else ("classes", "numbers")
        raise TableError(f"{metric.name} scores {wanted}, but the target holds {found}.")
    return metric


def score_all(
    y: Array, predictions: Array, headline: str | None = None, positive: int | None = None
) -> dict[str, float]:
    """The headline, and then the usual metrics as far as these rows define them."""
    if predictions.ndim == 1:
        names = ["RMSE", "MAE", "R2"]
    else:
        names = ["accuracy", "F1", *["AUC"] * (predictions.shape[1] == 2), "log loss"]
    names = list(dict.fromkeys([headline or names[0], *names]))
    scores = {name: METRICS[name](y, predictions, positive) for name in names}
    return {name: each for name, each in scores.items() if name == names[0] or not math.isnan(each)}


def interval(
    metric: str,
    y: Array,
    predictions: Array,
    positive: int | None = None,
    units: Array | None = None,
) -> tuple[float, float]:
    """A 95% bootstrap interval. Rows with the same number in ``units`` are drawn together."""
    score = METRICS[metric].prepare(y, predictions, positive)
    units = np.arange(len(y)) if units is None else np.unique(units, return_inverse=True)[1]
    rng = np.random.default_rng(0)
    n_units = int(units.max()) + 1
    n_blocks = min(n_units, _MOST_BLOCKS)
    blocks = rng.permutation(n_units)[units] % n_blocks
    draws = rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), _RESAMPLES).astype(float)
    whole = score(np.ones(len(y)))
    scores = [each for draw in draws if not math.isnan(each := score(draw[blocks]))]
    low, high = np.quantile(scores or [whole], [0.025, 0.975]).tolist()
    if metric == "accuracy" and (n_units == len(y) or low == high):
        return _wilson(whole, n_units)  # resampling sees no doubt in a few rows, all right
    return min(low, whole), max(high, whole)


def _wilson(share: float, count: int) -> tuple[float, float]:
    centre = share * count + _Z**2 / 2
    reach = _Z * math.sqrt(share * (1 - share) * count + _Z**2 / 4)
    return max(0.0, (centre - reach) / (count + _Z**2)), min(
        1.0, (centre + reach) / (count + _Z**2)
    )
