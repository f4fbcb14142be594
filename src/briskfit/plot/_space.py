"""Rows as points in a plane, and the regions that a classifier makes of it."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from briskfit._core.kernel import Array
from briskfit.plot._canvas import COLOURS, axes, colour, legend, names

_MARKERS = "os^Dv"
_MOST_IN_LEGEND = 20


def scatter_by_class(X: Any, y: Any, *, columns: Sequence[Any] = (0, 1), ax: Any = None) -> Any:
    """Two ``columns`` of an array or a data frame, by position or name, with a colour per class.

    Examples
    --------
    >>> ax = scatter_by_class([[1, 2], [3, 4], [5, 7]], ["a", "b", "a"])
    >>> ax.lines[0].get_xydata().tolist()
    [[1.0, 2.0], [5.0, 7.0]]
    """
    points, labels = _plane(X, columns)
    y = column_or_1d(y)
    return _scatter(axes(ax, *labels), points, y, np.unique(y))


def decision_boundary(
    model: Any, X: Any, y: Any = None, *, resolution: int = 250, ax: Any = None
) -> Any:
    """Colour the plane around ``X`` by what a model fitted on its two columns predicts there.

    The rows are drawn on top, by their classes ``y`` or else by their predictions. A clustering
    with ``predict`` works too.
    """
    if (width := np.shape(X)[-1]) != 2:
        raise ValueError(f"A boundary is drawn over 2 columns, and X has {width}. Fit on two.")
    from matplotlib.colors import ListedColormap

    points, labels = _plane(X, (0, 1))
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, 0.08 * (high - low), 1.0)
    across, up = np.linspace(low - margin, high + margin, resolution).T
    grid: Any = np.reshape(np.meshgrid(across, up), (2, -1)).T
    if (frame := _frame(X)) is not None:
        cells = dict(zip(frame.columns, grid.T, strict=True))
        grid = nw.from_dict(cells, backend=frame.implementation).to_native()
    predicted = model.predict(grid)
    y = model.predict(X) if y is None else column_or_1d(y)
    classes = np.union1d(predicted, y)
    ax = axes(ax, *labels)
    ax.imshow(
        classes.searchsorted(predicted).reshape(resolution, resolution) % len(COLOURS),
        cmap=ListedColormap(COLOURS),
        vmin=-0.5,
        vmax=len(COLOURS) - 0.5,
        alpha=0.2,
        extent=(across[0], across[-1], up[0], up[-1]),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    return _scatter(ax, points, y, classes)


def _frame(X: Any) -> Any:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _plane(X: Any, columns: Sequence[Any]) -> tuple[Array, list[Any]]:
    """The two columns as floats, and their names."""
    frame = _frame(X)
    table = check_array(X, ensure_all_finite="allow-nan") if frame is None else frame
    known = [f"x[{n}]" for n in range(table.shape[1])] if frame is None else frame.columns
    places = [known.index(each) if each in known else each for each in columns]
    if len(places) != 2 or not all(each in range(-len(known), len(known)) for each in places):
        raise ValueError(f"columns must be two of {known[:20]}, or their positions; got {columns}.")
    points = np.column_stack([np.asarray(table[:, place], float) for place in places])
    return points, [known[place] for place in places]


def _scatter(ax: Any, points: Array, y: Array, classes: Array) -> Any:
    check_consistent_length(points, y)
    style = {"markersize": 5 if len(y) < 500 else 3, "markeredgewidth": 0, "alpha": 0.8}
    dots = []
    for number, label in enumerate(classes):
        marker = _MARKERS[number // len(COLOURS) % len(_MARKERS)]
        dots += ax.plot(*points[y == label].T, marker, color=colour(number), **style)
    if len(classes) <= _MOST_IN_LEGEND:
        legend(ax, dots, names(classes), loc="best", ncols=1 + len(classes) // 6)
    return ax
