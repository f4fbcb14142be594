"""The door for ``y`` and for weights."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from briskfit._core.frames import unwrapped
from briskfit._core.kernel import Array


def check_target(
    estimator: Any, y: Any, n_rows: int, *, numeric: bool, multi_output: bool = False
) -> Array:
    """``y`` as a dense array, one entry per row: finite ``float64`` if ``numeric``, or labels."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if sp.issparse(y) and multi_output:
        y = y.toarray()
    y, kinds = unwrapped(y), "biuf" if numeric else "biufU"
    plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in kinds
    if not (plain and (y.dtype.kind != "f" or np.isfinite(y).all())):
        y = check_array(y, ensure_2d=False, dtype=np.float64 if numeric else None, input_name="y")
        if not multi_output:
            y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        check_consistent_length(range(n_rows), y)
    return np.asarray(y, np.float64 if numeric else None)


def encode_labels(y: Array) -> tuple[Array, Array]:
    """The sorted classes of a column of labels, and each row's class number as ``int32``."""
    if y.dtype.kind in "iu" and len(y) and y.min() >= 0 and y.max() < max(len(y), 256):
        present = np.bincount(y.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(present).astype(y.dtype), (present.cumsum(dtype=np.int32) - 1)[y]
    if y.dtype.kind == "O":
        return _encode_objects(y)
    parts = np.array_split(y, 1 + (len(y) >> 21))  # Ctrl-C cannot enter one long NumPy call
    classes = np.unique(y if len(parts) == 1 else np.concatenate([*map(np.unique, parts)]))
    if y.dtype.kind not in "biuU" and (y.dtype.kind != "f" or (classes % 1).any()):
        check_classification_targets(y)
    return classes, np.concatenate([classes.searchsorted(each).astype(np.int32) for each in parts])


def _encode_objects(y: Array) -> tuple[Array, Array]:
    labels = y.tolist()
    distinct = set(labels)
    if not all(isinstance(label, str) for label in distinct):
        kinds = ", ".join(sorted({type(label).__name__ for label in distinct}))
        raise ValueError(
            f"Unknown label type: y is an object array holding {kinds}. Labels must be all "
            "strings, with none missing, or an array of integers."
        )
    numbers = {label: number for number, label in enumerate(sorted(distinct))}
    return np.array(list(numbers), object), np.fromiter(map(numbers.get, labels), np.int32, len(y))


def check_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Row weights: finite ``float64``, not negative, not all zero. May be the caller's array."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = unwrapped(sample_weight)
    plain = type(weights) is np.ndarray and weights.dtype == np.float64 and weights.size
    if not (plain and weights.flags.c_contiguous and np.isfinite(weights).all()):
        weights = check_array(
            weights, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
        )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one number for each of {n_rows} rows; its shape is "
            f"{weights.shape}."
        )
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"Negative values in sample_weight: row {row} has {weights[row]}.")
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == np.inf:
        raise ValueError("The sample weights are too large to add up; scale them down.")
    if total == 0:
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    return weights


def weigh_classes(
    class_weight: Any, classes: Array, codes: Array, weights: Array | None
) -> Array | None:
    """Row weights times the weight of each row's class.

    "balanced" gives each class that has any weight the same total, and keeps the grand total.
    """
    if class_weight is None:
        return weights
    if isinstance(class_weight, str):
        totals = np.bincount(codes, weights, len(classes))
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    else:
        factors = compute_class_weight(class_weight, classes=classes, y=classes)
        if not (np.isfinite(factors).all() and factors.min() >= 0):
            raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
    weighted = factors[codes] if weights is None else factors[codes] * weights
    if not weighted.any():
        raise ValueError("class_weight gives every row a weight of zero.")
    return weighted
