"""The columns of one output that are in use or want to be, under an L1 penalty."""

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, readonly
from briskfit.linear_model._smooth.column_kernels import Model
from briskfit.linear_model._squares.columns import ColumnStore, most_wanted
from briskfit.linear_model._squares.coordinate_descent import Columns, State
from briskfit.linear_model._table.design import Design


def choose_columns(design: Design, coef: Array, gradient: Array, l1: float) -> tuple[Array, bool]:
    """Those in use, and about as many again, by their pull. And if that leaves none out.

    Those a little short of the threshold come too: they are likely to be next.
    """
    used, excess = np.flatnonzero(coef), np.abs(gradient) - 0.9 * l1
    excess[used] = 0
    new = most_wanted(excess, max(1000 if design.sparse else 150, len(used)))
    return np.append(used, new), int(np.count_nonzero(excess > 0.1 * l1)) <= len(new)


def copy_columns(store: ColumnStore, chosen: Array) -> Columns:
    """As they are: ``store`` must not centre them."""
    columns = store.gather(chosen, np.ones(len(store.design)))[0]
    store.design.expect_finite(columns.squares)
    return columns


def blank_model(raw: Columns, coef: Array, rows: int, centred: bool) -> Model:
    """Space for a model on these columns, whose coefficients start as ``coef``."""
    cells, indices, starts = raw.stored
    scaled = Compressed(np.empty(len(cells)), np.empty(len(indices), np.int32), starts)
    offsets, squares, means, swept_coef, pulls = np.zeros((5, len(coef)))
    weights, roots, change, residual, swept_residual, unit = np.zeros((6, rows))
    stored = Compressed(readonly(scaled.data), readonly(scaled.indices), starts)
    columns = Columns(stored, offsets, unit[: len(raw.unit)], squares)
    active, numbers = np.empty(len(coef) + 1, np.int64), np.arange(len(coef))
    swept = swept_coef, swept_residual  # with no path, they also serve as the earlier ones
    state = State(coef.copy(), residual, *swept, *swept, pulls, active)
    return Model(columns, scaled, numbers, means, bool(centred), weights, roots, change, state)
