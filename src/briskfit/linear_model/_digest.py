"""Least squares on rows in batches: one pass boils them down to a few that have the same answer.

A set of rows [X, Y] matters only through its total weight W, its means m, and a root R of its
scatter matrix. The 2k rows m ± √(k / W) · R[i], each of weight W / 2k, have all three, so the
ordinary solvers take it from there. Roots are merged by QR, which squares no condition number.
"""

import functools
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from briskfit._core import passes
from briskfit._core.batches import Batch, Batches
from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.factors import Cholesky, square_root

MOST_COLUMNS = 5000
_WELL_POSED = 1e5  # the condition number up to which a scatter matrix gives a good root


class _Digest(NamedTuple):
    weight: float
    means: Array
    root: Array
    dtype: Any  # of X
    flat: bool  # whether y is a vector


def _digest(centred: bool, batch: Batch) -> _Digest:
    rows = Rows.of(*batch, centred, None)
    with serial_blas:
        scatter = rows.moments.scatter
        sound = scatter.diagonal().min() > 1e-280 and Cholesky(scatter).condition < _WELL_POSED
        root = square_root(scatter) if sound else rows.triangle
    means = np.concatenate(rows.means) + np.concatenate([rows.design.shift, rows.origin])
    return _Digest(rows.weight, means, root, rows.design.dtype, rows.flat)


def _merge(one: _Digest, other: _Digest) -> _Digest:
    weight, gap = one.weight + other.weight, other.means - one.means
    between = gap * np.sqrt(one.weight / weight * other.weight)
    with serial_blas:
        root: Any = np.linalg.qr(np.vstack([one.root, other.root, between]), "r")
    return one._replace(weight=weight, means=one.means + gap * (other.weight / weight), root=root)


def _signs(n_classes: int, batch: Batch) -> Batch:
    chosen = batch.y[:, None] == (np.arange(n_classes) if n_classes > 2 else 1)
    return batch._replace(y=2.0 * chosen - 1)


def digest_rows(model: Any, batches: Batches) -> Rows:
    """Rows that stand in for all the batches. A classifier's targets are +1 and -1."""
    rows = passes.checked(model, batches, numeric=not is_classifier(model), sparse="csr")
    if (width := model.n_features_in_) > MOST_COLUMNS:
        raise ValueError(
            f"Least squares in batches takes at most {MOST_COLUMNS:,} columns; got {width:,}. "
            "SGDRegressor and SGDClassifier take any number."
        )
    if is_classifier(model):
        census = passes.count_classes(model, batches)
        rows = census.encode(rows, model.class_weight).then(partial(_signs, len(census.classes)))
        model.classes_, model._multilabel = census.classes, False
    parts = rows.map(partial(_digest, model.fit_intercept))
    passes.expect_rows(first := next(parts, None))
    assert first is not None
    whole = functools.reduce(_merge, parts, first)
    steps = whole.root * np.sqrt(len(whole.root) / whole.weight)
    X, Y = np.hsplit(whole.means + np.vstack([steps, -steps]), [width])
    weights = np.full(len(X), whole.weight / len(X))
    few = Rows.of(X, Y[:, 0] if whole.flat else Y, weights, model.fit_intercept, model.n_jobs)
    few.design.dtype = whole.dtype  # the cells' rounding decides what counts as collinear
    return few
