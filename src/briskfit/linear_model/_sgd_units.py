"""When SGD takes its steps on standardised columns, and how far it scales each."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._core.kernel import Array
from briskfit._core.scaling import Scaling, choose_scaling, is_large, measure

_SMALL_VARIANCE = 0.01
_LARGEST_TARGET = 16.0  # root mean square


class Units(NamedTuple):
    scaling: Scaling | None = None
    moments: Array | None = None  # of the columns, over every batch so far
    intercept: float = 0.0  # where a new fit starts
    boost: float = 1.0  # a factor for every rate


def choose_units(
    model: Any, X: Any, y: Array | None, rows: Array, weights: Array | None, partial: bool
) -> Units:
    """``y`` is None for a classifier. A stream that has once been standardised stays so."""
    chosen_rate = model.learning_rate != "optimal" and model.eta0 != model._default_eta0
    literal = chosen_rate or model.learning_rate in ("pa1", "pa2")
    if not model.standardize or (model.standardize == "auto" and literal):
        return Units()
    earlier = getattr(model, "_moments", None) if partial else None
    needed = model.standardize != "auto" or earlier is not None

    intercept, boost = 0.0, 1.0
    if y is not None:
        target = measure(y[:, None], rows, weights)
        # Where the loss's slope is bounded, a step does not grow with the target by itself.
        slope = {"huber": model.epsilon, "epsilon_insensitive": 1.0}.get(model.loss)
        intercept, boost = target[1, 0], max(1.0, target[2, 0] ** 0.5 / slope) if slope else 1.0
        needed |= bool(slope or sp.issparse(X)) and is_large(target, _LARGEST_TARGET)
    if not needed and sp.issparse(X) and _peak(X.data) <= model._largest_column:
        return Units()

    moments, floor = measure(X, rows, weights, earlier), np.ones(1)
    # A regressor's rate is also too short for small columns. A stream is not stretched, since its
    # first few rows may understate the spread, unless they were drawn from all.
    fair = not partial or hasattr(model, "_batches_are_fair")
    if y is not None and fair and not sp.issparse(X):
        measurements = _are_measurements(moments)
        needed |= (moments[2, measurements] < _SMALL_VARIANCE).any()
        # Below this, the penalty curves the objective more than the column does.
        floor = np.where(measurements, min(1.0, model.alpha**0.5) if model.penalty else 0.0, 1.0)
    if not (needed or is_large(moments, model._largest_column)):
        return Units()
    scaling = choose_scaling(X, rows, moments, centre=model.fit_intercept, floor=floor)
    return Units(scaling, moments, intercept if model.fit_intercept else 0.0, boost)


def _peak(values: Array) -> float:
    return max(values.max(initial=0), -values.min(initial=0))


def _are_measurements(moments: Array) -> Array:
    """Which columns are neither constant nor made of zeros and ones."""
    _, mean, variance = moments
    return (variance > 0) & (abs(variance - mean * (1 - mean)) > 1e-9 * variance)
