"""How well classes are told apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import unique_labels

from briskfit._core.kernel import Array
from briskfit.plot._canvas import GUIDE, axes, colour, heat_map, legend, names

_MOST_CURVES = 6
_UNIT = (-0.02, 1.02)


def confusion_matrix(y_true: Any, y_pred: Any, *, ax: Any = None) -> Any:
    """Count each pair of true and predicted class, shaded by its share of the true class.

    Examples
    --------
    >>> ax = confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> [cell.get_text() for cell in ax.texts]
    ['1', '1', '0', '1']
    """
    classes, counts = unique_labels(y_true, y_pred), metrics.confusion_matrix(y_true, y_pred)
    ax = axes(ax, "Predicted", "True")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    heat_map(ax, counts, shares, classes, classes, ",")
    return ax


def roc_curve(
    y_true: Any, y_score: Any, *, classes: Any = None, positive: Any = None, ax: Any = None
) -> Any:
    """The share of a class that is found against the share of false alarms, over all thresholds.

    Parameters
    ----------
    y_true : array of labels
    y_score : array
        From ``predict_proba`` or ``decision_function``: a column per class or, for two classes,
        the second's alone.
    classes : array of labels, default=None
        The model's ``classes_``. By default, the sorted labels of ``y_true``.
    positive : label, default=None
        The one class to draw. By default the second of two, each of up to six against the rest,
        or more than six pooled in one curve.
    ax : Axes, default=None

    Examples
    --------
    >>> roc_curve([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).get_legend().texts[0].get_text()
    '1 (AUC 0.750)'
    """
    curves = {}
    for name, hits, scores in _against_the_rest(y_true, y_score, classes, positive):
        alarms, found, _ = metrics.roc_curve(hits, scores)
        curves[name, f"AUC {metrics.auc(alarms, found):.3f}"] = alarms, found
    ax = _draw(axes(ax, "False positive rate", "True positive rate"), curves, "lower right")
    ax.plot([0, 1], [0, 1], **GUIDE)
    return ax


def precision_recall_curve(
    y_true: Any, y_score: Any, *, classes: Any = None, positive: Any = None, ax: Any = None
) -> Any:
    """Precision against recall, with average precision. The arguments are as for `roc_curve`."""
    curves = {}
    for name, hits, scores in _against_the_rest(y_true, y_score, classes, positive):
        precision, recall, _ = metrics.precision_recall_curve(hits, scores)
        curves[name, f"AP {-np.diff(recall) @ precision[:-1]:.3f}"] = recall, precision
    ax = _draw(axes(ax, "Recall", "Precision"), curves, "lower left", drawstyle="steps-post")
    if len(curves) == 1:
        ax.axhline(hits.mean(), **GUIDE)
    return ax


def calibration_curve(
    y_true: Any,
    y_score: Any,
    *,
    classes: Any = None,
    positive: Any = None,
    bins: int = 10,
    ax: Any = None,
) -> Any:
    """How often a class came true against the probability that it was given, in even bins.

    The arguments are as for `roc_curve`, but the scores must be probabilities. Of more than six
    classes, the curve is about each row's likeliest one.
    """
    curves = {}
    for name, hits, scores in _against_the_rest(y_true, y_score, classes, positive):
        if scores.min() < 0 or scores.max() > 1 + 1e-6:
            raise ValueError("A calibration curve takes probabilities, from predict_proba.")
        if len(hits) > len(y_true):  # pooled, where near-zeros would hide every gap
            best = np.arange(len(y_true)), scores.reshape(len(y_true), -1).argmax(axis=1)
            name = "likeliest class"
            hits, scores = (each.reshape(len(y_true), -1)[best] for each in (hits, scores))
        places = np.minimum(scores * bins, bins - 1).astype(int)
        rows, said, seen = (np.bincount(places, each) for each in (None, scores, hits))
        gap = f"mean gap {abs(said - seen).sum() / len(hits):.3f}"
        curves[name, gap] = said[rows > 0] / rows[rows > 0], seen[rows > 0] / rows[rows > 0]
    ax = axes(ax, "Predicted probability", "Share that came true")
    ax.plot([0, 1], [0, 1], **GUIDE)
    return _draw(ax, curves, "upper left", marker="o", markersize=4)


def _draw(ax: Any, curves: dict[tuple[Any, str], Any], corner: str, **style: Any) -> Any:
    lines = [ax.plot(*xy, color=colour(n), **style)[0] for n, xy in enumerate(curves.values())]
    legend(ax, lines, [f"{names([name])[0]} ({figure})" for name, figure in curves], loc=corner)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    return ax


def _against_the_rest(
    y_true: Any, y_score: Any, classes: Any, positive: Any
) -> Iterator[tuple[Any, Array, Array]]:
    """For each curve, its name, which rows are of its class, and their scores for it."""
    truth, scores = column_or_1d(y_true), np.asarray(y_score, float)
    check_consistent_length(truth, scores)
    present = np.unique(truth).tolist()
    known = present if classes is None else np.asarray(classes).tolist()
    if scores.ndim == 1:
        scores = np.column_stack([1 - scores, scores])
    if len(present) < 2:
        raise ValueError("A curve takes rows of at least two classes.")
    if scores.shape[1] != len(known) or set(present).isdisjoint(known):
        raise ValueError(
            f"There are scores for {scores.shape[1]} classes, which do not match the labels "
            f"{known[:10]}. Pass predict_proba's result, and classes=model.classes_."
        )
    if positive is not None and not (positive in known and positive in present):
        raise ValueError(f"positive={positive!r} is not among the classes of y_true.")
    if positive is None and len(known) > _MOST_CURVES:
        yield "all classes", (truth[:, None] == np.asarray(known)).ravel(), scores.ravel()
        return
    drawn = [label for label in known if label in present]
    for label in [positive] if positive is not None else drawn[-1:] if len(known) == 2 else drawn:
        yield label, truth == label, scores[:, known.index(label)]
