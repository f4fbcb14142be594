"""The measures of impurity by which trees choose their splits, for working examples by hand."""

from typing import Any

import numpy as np
from scipy.special import entr

from briskfit._core.kernel import Array
from briskfit._core.targets import check_weights
from briskfit.tree._categories import code_cells


def entropy(y: Any, sample_weight: Any = None) -> float:
    """H(y) = −Σ pₖ log₂ pₖ, in bits, where pₖ is the share of label k.

    Examples
    --------
    >>> round(entropy(["yes"] * 9 + ["no"] * 6), 3)
    0.971
    """
    return float(entropy_of(np.bincount(*_read_labels(y, sample_weight))))


def gini(y: Any, sample_weight: Any = None) -> float:
    """1 − Σ pₖ²: the chance that two labels drawn at random differ.

    Examples
    --------
    >>> gini(["a", "a", "a", "b"])
    0.375
    """
    totals = np.bincount(*_read_labels(y, sample_weight))
    return float(1 - np.square(totals / totals.sum()).sum())


def information_gain(x: Any, y: Any, sample_weight: Any = None) -> Any:
    """H(y) − H(y | x), in bits, with one branch for each distinct value of ``x``.

    ``x`` is a column, or a table, which gives an array with an entry per column. As in C4.5, the
    gain is that on the rows where ``x`` is known, times their share of the weight.

    Examples
    --------
    >>> information_gain(["sun", "sun", "rain", "rain"], ["out", "out", "in", "in"])
    1.0
    """
    return _measure(x, y, sample_weight, ratio=False)


def gain_ratio(x: Any, y: Any, sample_weight: Any = None) -> Any:
    """`information_gain` over H(x), in which missing cells count as one value. 0 if H(x) is.

    Examples
    --------
    >>> gain_ratio([1, 2, 3, 4], ["out", "out", "in", "in"])
    0.5
    """
    return _measure(x, y, sample_weight, ratio=True)


def entropy_of(totals: Array) -> Array:
    """The entropy, in bits, of the weights along the last axis."""
    return abs(entr(totals / totals.sum(axis=-1, keepdims=True)).sum(axis=-1)) / np.log(2)


def _read_labels(y: Any, sample_weight: Any) -> tuple[Array, Array]:
    columns, _ = code_cells(y)
    if len(columns) != 1 or not len(columns[0]):
        raise ValueError("y must be one column of labels, with at least one row.")
    if (labels := columns[0]).min() < 0:
        raise ValueError(f"y has no label in row {labels.argmin()}.")
    weights = check_weights(sample_weight, len(labels))
    return labels, np.ones(len(labels)) if weights is None else weights


def _measure(x: Any, y: Any, sample_weight: Any, *, ratio: bool) -> Any:
    labels, weights = _read_labels(y, sample_weight)

    def measure(codes: Array) -> float:
        if len(codes) != len(labels):
            raise ValueError(f"x has {len(codes)} rows, and y has {len(labels)}.")
        known = (codes >= 0) & (weights > 0)
        if not known.any():
            return 0.0
        pairs = np.unique(codes * (labels.max() + 1) + labels, return_inverse=True)[1]
        of_x, of_y, of_both = (
            entropy_of(np.bincount(each[known], weights[known])) for each in (codes, labels, pairs)
        )
        gain = max(0.0, of_x + of_y - of_both) * weights[known].sum() / weights.sum()
        information = entropy_of(np.bincount(codes + 1, weights)) if ratio else 1
        return float(gain / information) if information else 0.0

    columns, is_table = code_cells(x)
    return np.array([measure(codes) for codes in columns]) if is_table else measure(columns[0])
