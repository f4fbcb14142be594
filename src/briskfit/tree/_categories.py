"""Find a table's category columns, and turn them into codes."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from briskfit._core.estimator import Storable, expect, expect_array
from briskfit._core.inputs import check_columns, check_features, check_finite
from briskfit._core.kernel import Array


class Categories(Storable):
    """The values of each category column, sorted. A value's code is its place among them."""

    def __init__(self, mask: Array, values: list[Array]) -> None:
        self.mask, self.values = mask, values

    def of(self, column: int) -> Array:
        return self.values[np.count_nonzero(self.mask[:column])]

    def counts(self) -> Array:
        """For every column its number of categories, or -1 if it holds numbers."""
        counts = np.full(len(self.mask), -1)
        counts[self.mask] = [len(values) for values in self.values]
        return counts

    def _check_state(self) -> None:
        expect_array("the category mask", self.mask, np.bool_, None)
        expect(len(self.values) == self.mask.sum(), "categories don't match their columns")
        for values in self.values:
            expect_array("categories", values, np.generic, None)


def learn_features(
    estimator: Any, X: Any, chosen: Any, finite: bool = True
) -> tuple[Any, Categories | None]:
    """Check ``X`` for ``fit``, and code the columns that ``chosen`` names as categories.

    ``chosen`` is None, "from_dtype", a mask, column numbers or column names. Unless ``finite``,
    infinities are ordinary values.
    """
    mask = _find_mask(X, chosen)
    if mask is None:
        return _check_numbers(estimator, X, finite, reset=True), None
    table = _as_table(estimator, X, reset=True)
    found = [_factorise(table, column) for column in np.flatnonzero(mask)]
    values = [_sorted(distinct[np.unique(codes[codes >= 0])]) for distinct, codes in found]
    categories = Categories(mask, values)
    return _assemble(estimator, table, categories, found, finite), categories


def read_features(
    estimator: Any, X: Any, categories: Categories | None, finite: bool = True
) -> Any:
    """Check ``X`` for a fitted estimator. An unknown category counts as missing."""
    if categories is None:
        return _check_numbers(estimator, X, finite, reset=False)
    table = _as_table(estimator, X, reset=False)
    found = [_factorise(table, column) for column in np.flatnonzero(categories.mask)]
    return _assemble(estimator, table, categories, found, finite)


def find_labels(X: Any, chosen: Any) -> Array | None:
    """A mask of the columns of text, truth values or category type, and of those ``chosen``."""
    if (frame := _as_frame(X)) is not None:
        kinds = nw.String, nw.Boolean, nw.Categorical, nw.Enum
        found = [
            each.dtype in kinds or (not each.dtype.is_numeric() and _holds_labels(each.to_numpy()))
            for each in frame.iter_columns()
        ]
    elif (cells := _as_cells(X)).ndim == 2:
        found = list(map(_holds_labels, cells.T))
    else:
        return None
    named = _find_mask(X, chosen)
    if not any(found):
        return named
    return np.array(found) if named is None else named | found


def code_cells(x: Any) -> tuple[list[Array], bool]:
    """For a column, or each of a table's, its cells' codes or -1; and whether it is a table."""
    series = nw.from_native(x, series_only=True, pass_through=True)
    is_series = isinstance(series, nw.Series)
    table = series.to_frame() if is_series else _as_frame(x)
    if table is None:
        cells = _as_cells(x)
        if cells.ndim not in (1, 2):
            raise ValueError(f"Expected a column or a table; got {cells.ndim} dimensions.")
        table, is_series = (cells[:, None], True) if cells.ndim == 1 else (cells, False)
    codes = [_factorise(table, column)[1].astype(np.int64) for column in range(table.shape[1])]
    return codes, not is_series


def _as_cells(X: Any) -> Array:
    """An array in which numbers beside text are still numbers."""
    return np.asarray(X, object if isinstance(X, list | tuple) else None)


def _holds_labels(cells: Array) -> bool:
    kinds = set(map(type, cells)) if cells.dtype == object else {cells.dtype.type}
    return any(issubclass(kind, str | bytes | bool | np.bool_) for kind in kinds)


def _check_numbers(estimator: Any, X: Any, finite: bool, *, reset: bool) -> Any:
    rule = finite and (sp.issparse(X) or "allow-nan")
    return check_features(estimator, X, reset=reset, sparse=("csr", "csc"), finite=rule)


def _as_frame(X: Any) -> Any:
    frame = None if type(X) is np.ndarray else nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def _find_mask(X: Any, chosen: Any) -> Array | None:
    if chosen is None:
        return None
    frame = _as_frame(X)
    if isinstance(chosen, str):
        if frame is None:
            return None
        mask = np.array([kind in (nw.Categorical, nw.Enum) for kind in frame.schema.dtypes()])
        return mask if mask.any() else None
    picks = np.asarray(chosen)
    if picks.size == 0:
        return None
    width = np.shape(X)[-1]
    if picks.dtype.kind in "UO":
        picks = _positions(frame, picks.tolist())
    if picks.dtype.kind == "b":
        if picks.shape != (width,):
            raise ValueError(
                f"As a mask, categorical_features needs an entry for each of {width} columns; its "
                f"shape is {picks.shape}."
            )
        return picks.copy() if picks.any() else None
    if picks.dtype.kind not in "iu":
        raise ValueError(
            "categorical_features must be a mask, column numbers or column names; got "
            f"{picks.dtype}."
        )
    if picks.min() < 0 or picks.max() >= width:
        raise ValueError(
            f"categorical_features may hold only column numbers from 0 to {width - 1}; got "
            f"{picks.tolist()}."
        )
    return np.isin(np.arange(width), picks)


def _positions(frame: Any, names: list[Any]) -> Array:
    if frame is None:
        raise ValueError("categorical_features can name columns only if X is a data frame.")
    for name in names:
        if name not in frame.columns:
            raise ValueError(f"categorical_features names {name!r}, which is not a column of X.")
    return np.array([frame.columns.index(name) for name in names])


def _as_table(estimator: Any, X: Any, *, reset: bool) -> Any:
    if sp.issparse(X):
        raise NotImplementedError("categorical_features needs a dense table, and X is sparse.")
    table = _as_frame(X)
    if table is None:
        cells = X if hasattr(X, "dtype") else np.array(X, object)
        table = X = check_array(cells, dtype=None, ensure_all_finite=False)
    elif len(table) == 0:
        raise ValueError("The table has no rows.")
    check_columns(estimator, X, reset=reset)
    return table


def _factorise(table: Any, column: Any) -> tuple[Array, Array]:
    """A column's distinct values in any order, and each cell's place among them or -1."""
    if isinstance(table, np.ndarray):
        cells = table[:, column]
    else:
        series = table[:, int(column)]
        if (coded := _stored_codes(series)) is not None:
            return coded
        cells = series.to_numpy()
        if series.null_count() and cells.dtype == object:
            cells = np.where(series.is_null().to_numpy(), np.array(None), cells)
    if cells.dtype != object:
        distinct, codes = np.unique(cells, return_inverse=True)
        return distinct, np.where(cells == cells, codes, -1)
    listed = cells.tolist()
    present = [cell for cell in set(listed) if cell is not None and cell == cell]
    places = {cell: place for place, cell in enumerate(present)}
    return np.array(present, object), np.array([places.get(cell, -1) for cell in listed])


def _stored_codes(series: Any) -> tuple[Array, Array] | None:
    """The codes that a column of category type already has, or that its library finds for text."""
    if series.dtype == nw.String and series.implementation.is_pandas():
        codes, distinct = series.to_native().factorize()
        return distinct.to_numpy(object), codes
    if series.dtype == nw.String:
        series = series.cast(nw.Categorical)
    if series.dtype not in (nw.Categorical, nw.Enum):
        return None
    native = series.to_native()
    if series.implementation.is_pandas() and hasattr(native, "cat"):
        return native.cat.categories.to_numpy(), native.cat.codes.to_numpy()
    if not series.implementation.is_polars():
        return None
    distinct = native.drop_nulls().unique()
    stored, codes = distinct.to_physical().to_numpy(), native.to_physical().cast(int).fill_null(-1)
    places = np.full(int(stored.max(initial=0)) + 2, -1)
    places[stored] = np.arange(len(stored))
    return distinct.to_numpy(), places[codes.to_numpy()]


def _sorted(values: Array) -> Array:
    if values.dtype != object:
        return np.sort(values)
    try:
        return np.array(sorted(values), object)
    except TypeError:  # numbers beside text
        return np.array(sorted(values, key=repr), object)


def _assemble(
    estimator: Any,
    table: Any,
    categories: Categories,
    found: list[tuple[Array, Array]],
    finite: bool,
) -> Array:
    X = np.empty(table.shape, order="F")
    if numeric := np.flatnonzero(~categories.mask).tolist():
        part = table[:, numeric] if isinstance(table, np.ndarray) else table[:, numeric].to_native()
        X[:, numeric] = check_array(part, dtype=np.float64, ensure_all_finite=False)
    columns = np.flatnonzero(categories.mask)
    for column, known, (distinct, codes) in zip(columns, categories.values, found, strict=True):
        places = {value: place for place, value in enumerate(known.tolist())}
        recoded = [places.get(value, np.nan) for value in distinct.tolist()]
        X[:, column] = np.array([*recoded, np.nan])[codes]
    if finite:
        check_finite(estimator, X, allow_nan=True)
    return X
