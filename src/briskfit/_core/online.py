"""What learners that go through their rows in epochs have in common."""

from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

from briskfit._core.kernel import Array
from briskfit._core.targets import encode_labels


def declared_classes(known: Array | None, classes: Any) -> Array:
    """The classes for a call of ``partial_fit``, given those of earlier calls."""
    if classes is None:
        if known is None:
            raise ValueError(
                "The first partial_fit needs classes: every label that any batch will hold."
            )
        return known
    classes = encode_labels(np.asarray(classes).ravel())[0]
    if known is not None and not np.array_equal(known, classes):
        raise ValueError(
            f"partial_fit began with the classes {known}, which cannot change to {classes}."
        )
    return classes


def encode_among(y: Array, classes: Array) -> Array:
    """Each label's number among ``classes``, which may hold more labels than ``y`` does."""
    present, codes = encode_labels(y)
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    if unknown := [label for label in present.tolist() if label not in numbers]:
        raise ValueError(f"y has labels {unknown} that are not among the classes, {classes}.")
    return np.array([numbers[label] for label in present.tolist()], np.int32)[codes]


def weighty_rows(count: int, weights: Array | None) -> Array:
    """The rows that take part in a fit."""
    return np.arange(count) if weights is None else np.flatnonzero(weights)


def hold_out(
    rows: Array, strata: Array | None, fraction: float, random_state: Any
) -> tuple[Array, Array]:
    """(training rows, validation rows) for early stopping. ``strata`` covers all rows."""
    stratify = None if strata is None else strata[rows]
    return train_test_split(rows, test_size=fraction, random_state=random_state, stratify=stratify)


def accuracy(y: Array, predicted: Array, weights: Array | None) -> float:
    """Of rows with several labels, only those with every label right count."""
    return float(np.average((y == predicted).reshape(len(y), -1).all(axis=1), weights=weights))


def r_squared(y: Array, predicted: Array, weights: Array | None) -> float:
    """The mean over outputs, or NaN if a prediction is not finite."""
    if not np.isfinite(predicted).all():
        return np.nan
    with np.errstate(all="ignore"):
        left = np.average((y - predicted) ** 2, 0, weights)
        whole = np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)
        return float(np.mean(np.where(whole > 0, 1 - left / whole, left == 0)))
