"""Read the columns of a data frame or an array as numbers or as categories."""

import itertools
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils import check_array

from briskfit._core.kernel import Array


def read_columns(X: Any) -> list[Array]:
    """Each column as floats with NaN for the missing, or as objects with None."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        if not min(frame.shape):
            raise ValueError(f"X has the shape {frame.shape}; it needs a row and a column.")
        return [_from_series(series) for series in frame.iter_columns()]
    if isinstance(X, list | tuple):
        X = np.array(X, object)
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if array.dtype.kind in "iuf":
        return list(array.T)
    return [_from_objects(cells.tolist(), number) for number, cells in enumerate(array.T)]


def _from_series(series: Any) -> Array:
    if series.dtype.is_numeric():
        exact = series.dtype.is_integer() and not series.null_count()
        return (series if exact else series.cast(nw.Float64)).to_numpy()
    cells = np.fromiter(series.to_list(), object, len(series))
    cells[series.is_null().to_numpy()] = None
    return _from_objects(cells.tolist(), series.name) if series.dtype == nw.Object else cells


def _from_objects(cells: list[Any], name: Any) -> Array:
    kinds = set(map(type, cells)) - {type(None)}
    if all(issubclass(kind, Real) and kind is not bool for kind in kinds):
        return np.array(cells, np.float64)
    _check_kinds(kinds, name)
    return np.array([None if cell != cell else cell for cell in cells], object)


def _check_kinds(kinds: set[type], name: Any) -> None:
    for kind in kinds:
        if not issubclass(kind, str | Real | np.bool_):
            raise TypeError(
                f"Column {name!r} holds a {kind.__name__}, but each argument must be a string or "
                "a number. Convert or drop the column."
            )


def as_numbers(column: Array, name: Any) -> Array:
    try:
        numbers = column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} must hold numbers: {error}") from None
    if np.isinf(numbers).any():
        raise ValueError(f"Column {name!r} contains infinity.")
    return numbers


def find_categories(column: Array, name: Any) -> list[Any]:
    if column.dtype != object:
        return np.unique(column[~np.isnan(column)]).tolist()
    _check_kinds(set(map(type, column)) - {type(None)}, name)
    found = [each.item() if isinstance(each, np.generic) else each for each in set(column) - {None}]
    return sorted(found, key=lambda each: (isinstance(each, str), each))


def as_codes(column: Array, categories: list[Any]) -> Array:
    """Each cell's place among the categories, or NaN."""
    places = dict(zip(categories, itertools.count(0.0)))
    return np.fromiter(map(places.get, column.tolist(), itertools.repeat(np.nan)), np.float64)
