"""Replace every cell of a table by its bucket."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, run
from briskfit.ensemble._histogram._layout import COLUMN, LANES, Table
from briskfit.tree._buckets import MISSING, N_BUCKETS, assign_buckets, bucket_column

_CELLS_PER_TASK = 1 << 16


class Bucketed(NamedTuple):
    table: Table
    wide: Array
    thresholds: Array  # (columns, buckets): what parts each bucket from the next


def bucket_table(
    X: Array,
    rows: Array | None,
    weights: Array | None,
    n_categories: Array,
    max_bins: int,
    n_jobs: int,
) -> Bucketed:
    """Bucket some ``rows`` of ``X``. A category is a bucket; numbers have ``n_categories`` -1."""
    low, high = np.zeros((2, X.shape[1], N_BUCKETS))

    def bucket(feature: int, codes: Array) -> Any:
        cells = X[:, feature] if rows is None else X[:, feature][rows]
        cells = np.array(cells, np.float64, copy=True if rows is None else None)
        if (size := n_categories[feature]) >= 0:
            codes[:] = np.where(cells == cells, cells, size)
            return size
        bucket_column(cells, codes, low[feature], high[feature], max_bins, weights)
        size = np.count_nonzero(low[feature, :MISSING] <= high[feature, :MISSING])
        np.minimum(codes, np.uint8(size), out=codes)
        return size

    table, wide = make_table(
        len(X if rows is None else rows), n_categories > MISSING, bucket, n_jobs
    )
    table.columns["categorical"] = n_categories >= 0
    return Bucketed(table, wide, _thresholds(low, high, table.columns))


def bucket_like(X: Array, columns: Array, thresholds: Array, n_jobs: int) -> Array:
    """The buckets of more rows, by column. They are bytes, unless a column has too many."""
    by_column = np.empty(X.shape[::-1], np.min_scalar_type(columns["size"].max()))

    def fill(block: tuple[int, int]) -> None:
        codes = np.empty(len(X), np.uint8)
        for feature in range(*block):
            cells, size = np.array(X[:, feature]), columns["size"][feature]
            if columns["categorical"][feature]:
                by_column[feature] = np.where(cells == cells, cells, size)
            else:
                assign_buckets(cells, thresholds[feature], codes, *np.empty((2, N_BUCKETS)))
                by_column[feature] = np.minimum(codes, np.uint8(size))

    run(fill, blocks(len(columns), _CELLS_PER_TASK // len(X)), n_jobs)
    return by_column


def stand_ins(columns: Array, thresholds: Array) -> Array:
    """A value for each bucket, laid out as a histogram is, that trees send where they send it."""
    values = np.full(columns["stop"][-1], np.nan)
    for column, tops in zip(columns, thresholds, strict=True):
        start, size = column["start"], column["size"]
        values[start : start + size] = np.arange(size) if column["categorical"] else tops[:size]
    return values


def make_table(
    n_rows: int, is_wide: Array, bucket: Callable[[int, Array], int], n_jobs: int | None
) -> tuple[Table, Array]:
    """The table, and the codes of its wide columns.

    ``bucket(column, codes)`` fills in a column's codes, and returns the code of the missing.
    """
    n_columns = len(is_wide)
    columns = np.zeros(n_columns, COLUMN)
    columns["wide"] = np.where(is_wide, is_wide.cumsum() - 1, -1)
    by_column = np.zeros((n_columns, n_rows), np.uint8)
    wide = np.empty((np.count_nonzero(is_wide), n_rows), np.uint32)

    def fill(block: tuple[int, int]) -> None:
        for feature in range(*block):
            column = columns[feature]
            codes = wide[column["wide"]] if is_wide[feature] else by_column[feature]
            column["size"] = bucket(feature, codes)
            column["has_missing"] = codes.max() == column["size"]

    run(fill, blocks(n_columns, _CELLS_PER_TASK // n_rows), n_jobs)
    lengths = (columns["size"] + LANES) // LANES * LANES
    columns["stop"] = lengths.cumsum()
    columns["start"] = columns["stop"] - lengths
    by_row = np.empty((n_rows, n_columns), np.uint8)
    tiles = [slice(*block) for block in blocks(n_rows, 16 * _CELLS_PER_TASK // n_columns)]
    run(lambda rows: np.copyto(by_row[rows], by_column[:, rows].T), tiles, n_jobs)
    return Table(by_row, by_column, columns), wide


def _thresholds(low: Array, high: Array, columns: Array) -> Array:
    """Midway to the next bucket. After the last, all numbers go left and only the missing right."""
    under, over = high, np.roll(low, -1, axis=1)
    with np.errstate(invalid="ignore"):
        middle = under / 2 + over / 2
    thresholds = np.where((under <= middle) & (middle < over), middle, under)
    thresholds[np.arange(N_BUCKETS) >= columns["size"][:, None] - 1] = np.inf
    return thresholds
