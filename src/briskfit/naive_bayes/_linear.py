"""The two products behind the models of counts: classes × X to fit, and X × a table to predict."""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskfit._core.blas import serial_blas
from briskfit._core.inputs import compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import run
from briskfit.naive_bayes import _kernels
from briskfit.naive_bayes._base import Labels, slices, tally_dense


def class_sums(X: Any, labels: Labels, threshold: float, n_jobs: int | None) -> tuple[Array, int]:
    """Each class's weighted sum of each column, and flags for the odd values met."""
    shape = labels.n_classes, X.shape[1]
    if isinstance(X, np.ndarray):

        def add(block: Array, codes: Array, weights: Array, sums: Array) -> int:
            return _kernels.count_dense(block, codes, weights, threshold, sums)

        parts, met = tally_dense(X, labels, shape, add, n_jobs)
        return sum(parts[1:], parts[0]), met

    # Each task takes whole classes, so that no two write to the same sums.
    matrix = compressed(X, None if X.dtype == np.int64 else np.float64)
    sums = np.zeros(shape)

    def count(classes: slice) -> int:
        rows = np.flatnonzero((labels.codes >= classes.start) & (labels.codes < classes.stop))
        return _kernels.count_sparse(matrix, rows, labels.codes, labels.weights, threshold, sums)

    flags = run(count, slices(labels.n_classes, X.nnz // labels.n_classes), n_jobs)
    return sums, int(np.bitwise_or.reduce(flags))


def by_columns(
    shape: tuple[int, ...], compute: Callable[[slice], Array], n_jobs: int | None
) -> Array:
    """A table of classes × features, made block by block, with a feature's entries side by side."""
    table = np.empty(shape[::-1])

    def fill(columns: slice) -> None:
        _kernels.transpose(readonly(compute(columns)), table[columns])

    run(fill, slices(shape[1], 4 * shape[0]), n_jobs)
    return table.T


def multiply(X: Any, rows: slice, threshold: float, table: Array) -> tuple[Array, int]:
    """Some rows of X, as amounts, times a table of features × classes; and the flags met."""
    if not isinstance(X, np.ndarray):
        indptr = readonly(X.indptr[rows.start : rows.stop + 1], np.int64)
        entries = slice(indptr[0], indptr[-1])
        values, met = _amounts(X.data[entries], threshold)
        scores = np.empty((len(indptr) - 1, table.shape[1]))
        _kernels.multiply_sparse(
            values, readonly(X.indices[entries], np.int32), indptr, table, scores
        )
        return scores, met
    block = X[rows].astype(np.float64, copy=False)
    with serial_blas, np.errstate(invalid="ignore"):
        if threshold == _kernels.AS_IS and np.isfinite(scores := block @ table).all():
            return scores, 0
        values, met = _amounts(block, threshold)
        return values @ table, met


def _amounts(values: Array, threshold: float) -> tuple[Array, int]:
    out = np.empty(values.shape)
    return out, _kernels.amounts(readonly(values, np.float64).ravel(), threshold, out.ravel())
