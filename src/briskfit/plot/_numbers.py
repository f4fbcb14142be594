"""How far predicted numbers are from the true ones."""

from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d

from briskfit._core.kernel import Array
from briskfit.plot._canvas import GUIDE, axes, colour


def prediction_error(y_true: Any, y_pred: Any, *, ax: Any = None) -> Any:
    """True against predicted values. A perfect model's rows lie on the diagonal."""
    truth, predicted = _pair(y_true, y_pred)
    ax = _dots(axes(ax, "Predicted", "True"), predicted, truth)
    ends = min(truth.min(), predicted.min()), max(truth.max(), predicted.max())
    ax.plot(ends, ends, **GUIDE)
    return ax


def residuals(y_true: Any, y_pred: Any, *, ax: Any = None) -> Any:
    """Errors against predicted values. A bend or a funnel is a pattern that the model missed.

    Examples
    --------
    >>> residuals([1, 5], [2, 3]).lines[0].get_xydata().tolist()
    [[2.0, -1.0], [3.0, 2.0]]
    """
    truth, predicted = _pair(y_true, y_pred)
    ax = _dots(axes(ax, "Predicted", "True minus predicted"), predicted, truth - predicted)
    ax.axhline(0, **GUIDE)
    return ax


def _pair(y_true: Any, y_pred: Any) -> tuple[Array, Array]:
    check_consistent_length(y_true, y_pred)
    return column_or_1d(y_true, dtype=np.float64), column_or_1d(y_pred, dtype=np.float64)


def _dots(ax: Any, x: Array, y: Array) -> Any:
    opacity = np.clip(300 / max(len(x), 1), 0.3, 0.8)
    ax.plot(x, y, "o", color=colour(0), markersize=4, markeredgewidth=0, alpha=opacity)
    ax.locator_params(nbins=5)
    return ax
