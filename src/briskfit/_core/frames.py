"""Short ways into pandas and Polars objects that plainly hold numbers.

scikit-learn's checks take about a millisecond for any frame, far longer than predicting a row.
Whatever is unusual gets None here, and is left to them. Neither library is imported: an object of
theirs can only exist once it has been.
"""

import sys
from typing import Any

import numpy as np


def _is(value: Any, library: str, kind: str) -> bool:
    return type(value) is getattr(sys.modules.get(library), kind, None)


def column_names(X: Any) -> list[str] | None:
    """A frame's names if they are distinct strings, or an empty list if they are all integers."""
    if _is(X, "polars", "DataFrame"):
        return X.columns
    if not _is(X, "pandas", "DataFrame"):
        return None
    names = X.columns.tolist()
    kinds = set(map(type, names))
    if kinds not in ({str}, {int}) or len(set(names)) < len(names):
        return None
    return names if kinds == {str} else []


def common_type(X: Any) -> np.dtype[Any] | None:
    """The type that holds every column of a frame of plain numbers.

    In Polars that takes a ``float64`` column: without one, the type depends on the missing cells.
    """
    if _is(X, "polars", "DataFrame"):
        kinds: set[Any] = set(map(type, X.dtypes))  # hashing each instance is slow
        plain = all(kind.is_float() or kind.is_integer() for kind in kinds)
        return np.dtype(np.float64) if plain and sys.modules["polars"].Float64 in kinds else None
    if not _is(X, "pandas", "DataFrame"):
        return None
    kinds = set(X.dtypes.tolist())
    plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)
    return np.result_type(*kinds) if kinds and plain else None


def unwrapped(column: Any) -> Any:
    """The array of a series of plain numbers. Anything else is returned as it is."""
    if _is(column, "pandas", "Series"):
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    else:
        plain = _is(column, "polars", "Series") and (
            column.dtype.is_float() or column.dtype.is_integer()
        )
    return column.to_numpy() if plain and len(column) else column
