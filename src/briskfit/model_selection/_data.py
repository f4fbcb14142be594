"""Cut a data set, and the metadata that goes with its rows, into folds."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing, get_tags, indexable  # all three are documented API

from briskfit._core.kernel import Array

Params = dict[str, Any]

#: The training rows and the test rows: a pair of arrays, or what unpacks as one.
Fold = Any


class Part(NamedTuple):
    """Some rows, with the keyword arguments of the fit or the scorer that they are for."""

    X: Any
    y: Any
    params: Params

    @property
    def args(self) -> tuple[Any, ...]:
        return (self.X,) if self.y is None else (self.X, self.y)


class Data(NamedTuple):
    X: Any
    y: Any
    fit_params: Params
    score_params: Params

    def part(self, rows: Array, params: Params, columns: Array | None = None) -> Part:
        """``columns`` are the training rows if ``X`` holds a value for each pair of rows."""
        if columns is None:
            X = _take(self.X, rows)
        elif not hasattr(self.X, "shape"):
            raise ValueError("Precomputed kernels or distances must be arrays or sparse matrices.")
        elif self.X.shape[0] != self.X.shape[1]:
            raise ValueError(
                "The estimator takes a value for each pair of rows, so X must be square; its "
                f"shape is {self.X.shape}."
            )
        else:
            X = _safe_indexing(_take(self.X, rows), columns, axis=1)
        return Part(X, None if self.y is None else _take(self.y, rows), self.cut(params, rows))

    def cut(self, params: Params, rows: Array) -> Params:
        """``params``, with those that have an entry per row cut down to ``rows``."""
        return {
            name: _take(indexable(value)[0], rows) if length(value) == length(self.X) else value
            for name, value in params.items()
        }


def paired_columns(estimator: Any, train: Array) -> Array | None:
    return train if get_tags(estimator).input_tags.pairwise else None


def length(value: Any) -> int | None:
    """The number of rows, or None for something that has no rows."""
    if isinstance(value, str | bytes | Mapping):
        return None
    if hasattr(value, "shape"):
        return value.shape[0] if len(value.shape) else None
    if hasattr(value, "__len__"):
        return len(value)
    return length(np.asarray(value)) if hasattr(value, "__array__") else None


def copied(X: Any) -> Any:
    return X.copy() if hasattr(X, "shape") and hasattr(X, "copy") else copy.deepcopy(X)


def _take(values: Any, rows: Array) -> Any:
    if type(values) is np.ndarray:
        return values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]
    return _safe_indexing(values, rows)
