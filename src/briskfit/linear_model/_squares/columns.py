"""Copies of a table's columns, in the form that coordinate descent sweeps."""

import numpy as np

from briskfit._core.inputs import Compressed, compressed
from briskfit._core.kernel import Array, readonly
from briskfit.linear_model._squares.coordinate_descent import (
    Columns,
)
from briskfit.linear_model._table.design import Design
from briskfit.linear_model._table.sparse import count_cells, scale_rows, transpose_some


def dense_columns(transposed: Array) -> Columns:
    """Columns from the rows of an array."""
    values = readonly(transposed)
    stored = Compressed(values.ravel(), readonly((), np.int32), readonly((), np.int64))
    squares = np.einsum("ij,ij->i", values, values)
    return Columns(stored, np.zeros(len(values)), np.empty(0), squares)


class ColumnStore:
    """Reads chosen columns of a design, centred and times the roots of the rows' weights."""

    def __init__(self, design: Design, centred: bool, often: bool = True) -> None:
        """A sparse table that will be read ``often`` is worth a copy in column order."""
        self.design, self.centred = design, centred
        if design.sparse:
            self._by_row, self._counts = compressed(design.X), np.zeros(design.width, np.uint32)
            count_cells(self._by_row.indices[: design.cells], self._counts)
            self._by_column = compressed(design.X.tocsc()) if often else None

    def gather(self, chosen: Array, weights: Array) -> tuple[Columns, Array]:
        """The columns, and the means that were taken from them."""
        design = self.design
        if design.sparse:
            return self._gather_sparse(chosen, weights)
        X = design.X[:, chosen]
        X = X if design.whole else X[design.rows]
        values = np.subtract(X.T, design.shift[chosen, None], order="C")
        means = values @ weights / weights.sum() * self.centred
        values -= means[:, None]
        values *= np.sqrt(weights)
        return dense_columns(values), means

    def _gather_sparse(self, chosen: Array, weights: Array) -> tuple[Columns, Array]:
        source, roots, length = self._by_column, np.sqrt(weights), np.sqrt(weights.sum())
        starts = np.append(0, self._counts[chosen].cumsum(dtype=np.int64))
        # With the spare cell that `transpose_some` needs, last.
        stored = Compressed(np.empty(starts[-1] + 1), np.empty(starts[-1] + 1, np.int32), starts)
        if source is None:
            slots = np.zeros(self.design.width, np.uint32)
            slots[chosen] = np.arange(1, len(chosen) + 1)
            transpose_some(self._by_row, slots, np.roll(starts, 1), stored)
            source, chosen = Compressed(*map(readonly, stored)), np.arange(len(chosen))
        sums, squares = np.empty((2, len(chosen)))
        scale_rows(source, chosen, roots, stored, sums, squares)
        offsets = sums / length * self.centred
        squares = np.where(squares * (1 - 1e-12) > offsets**2, squares - offsets**2, 0)
        stored = Compressed(*map(readonly, (stored.data[:-1], stored.indices[:-1], starts)))
        return Columns(stored, offsets, roots / length, squares), offsets / length


def subtract_fit(columns: Columns, coef: Array, target: Array) -> Array:
    """``target`` less the columns times ``coef``."""
    if not coef.any():
        return target.copy()
    if not len(columns.unit):
        return target - coef @ columns.stored.data.reshape(len(coef), -1)
    values, rows, starts = columns.stored
    fitted = np.bincount(rows, values * np.repeat(coef, np.diff(starts)), len(target))
    return target - fitted + (columns.offsets @ coef) * columns.unit


def most_wanted(excess: Array, count: int) -> Array:
    """Up to ``count`` of the columns whose excess is positive, the largest first."""
    wanted = np.flatnonzero(excess > 0)
    if len(wanted) > count:
        wanted = wanted[np.argpartition(-excess[wanted], count)[:count]]
    return wanted
