"""Distances for tables with missing cells, above all Gower's, which also takes categories."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from briskfit._core.kernel import Array, readonly
from briskfit.neighbors._tables import fill_means

#: For each column, the sorted names of its categories, or None if it holds numbers.
Categories = list[list[str] | None]


def _columns(X: Any) -> list[tuple[Array, bool]]:
    """Each column, with None or NaN for a missing cell, and whether its type says "category"."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        X = X if isinstance(X, np.ndarray) else np.array(X, object)
        if X.ndim != 2:
            raise ValueError(f"Expected a 2D array, got {X.ndim}D. Reshape your data.")
        return [(column, False) for column in X.T]
    return [
        (column.cast(nw.Float64).to_numpy(), False)
        if column.dtype.is_numeric()
        else (
            np.where(column.is_null().to_numpy(), np.array(None), column.to_numpy()),
            column.dtype in (nw.Categorical, nw.Enum),
        )
        for column in frame.iter_columns()
    ]


def _present(column: Array) -> list[Any]:
    return [cell for cell in column.tolist() if cell is not None and cell == cell]


def _name(cell: Any) -> str:
    """1 and 1.0 are one category: a missing cell turns a column of integers into floats."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def find_categories(X: Any) -> Categories:
    def names(column: Array, declared: bool) -> list[str] | None:
        cells = [] if column.dtype.kind in "biuf" else _present(column)
        if declared or not all(isinstance(cell, Real | np.bool_) for cell in cells):
            return sorted(set(map(_name, cells)))
        return None

    return [names(*column) for column in _columns(X)]


def encode(X: Any, categories: Categories) -> Array:
    """The table as floats: NaN for a missing cell, and -1 for a category not seen in training."""
    encoded = []
    for (column, _), names in zip(_columns(X), categories, strict=True):
        if names is None:
            encoded.append(column.astype(np.float64))
            continue
        numbers = {name: number for number, name in enumerate(names)}
        codes = {cell: numbers.get(_name(cell), -1) for cell in set(_present(column))}
        encoded.append(np.array([codes.get(cell, np.nan) for cell in column.tolist()], np.float64))
    return np.column_stack(encoded)


def categorical_mask(chosen: Any, categories: Categories, names: Any) -> Array:
    """The columns of text, and those ``chosen`` by number, by name or by a mask."""
    mask = np.array([each is not None for each in categories])
    chosen = [] if chosen is None else list(chosen)
    known = [] if names is None else list(names)
    try:
        mask[[known.index(each) if isinstance(each, str) else each for each in chosen]] = True
    except (IndexError, ValueError) as error:
        raise ValueError(f"categorical={chosen} does not pick columns of X: {error}") from None
    return mask


def _means(queries: Array, columns: Array, ranges: Array) -> Array:
    table = np.empty((len(queries), columns.shape[1]))
    fill_means(readonly(queries, np.float64), columns, ranges, table, np.empty(columns.shape[1]))
    return table


def gower_table(X: Array, categorical: Array) -> Callable[[Array, Array], Array]:
    """A function that measures queries against all of ``X``. With no column in common, it is 1."""
    columns = readonly(X.T, np.float64)
    spans = np.nan_to_num(np.fmax.reduce(columns, axis=1) - np.fmin.reduce(columns, axis=1))
    ranges = np.where(categorical, 0.0, spans)
    return lambda queries, _: np.fmin(_means(queries, columns, ranges), 1)


def nan_euclidean_table(X: Array) -> Callable[[Array, Array], Array]:
    """Likewise for Euclidean distance, scaled up for the columns that either row lacks."""
    columns = readonly(X.T, np.float64)
    return lambda queries, _: np.sqrt(_means(queries, columns, np.empty(0)) * len(columns))
