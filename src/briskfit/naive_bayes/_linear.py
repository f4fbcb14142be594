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

_FEW_CLASSES = 8


def class_sums(X: Any, labels: Labels, threshold: float, n_jobs: int | None) -> tuple[Array, int]:
    """Each class's weighted sum of each column, and flags for the odd values met."""
    shape = labels.n_classes, X.shape[1]
    if isinstance(X, np.ndarray):

        def add(block: Array, codes: Array, weights: Array, sums: Array) -> int:
            return _kernels.count_dense(block, codes, weights, threshold, sums)

        parts, met = tally_dense(X, labels, shape, add, n_jobs)
        return sum(parts[1:], parts[0]), met

    # Each task takes whole classes, so that no two write to the same sums.
    matrix = compressed(X, _kernel_type(X))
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


def multiplier(X: Any, threshold: float, table: Array) -> Callable[[slice], tuple[Array, int]]:
    """A function that multiplies some rows of X, as amounts, by a table of features × classes.

    It also returns flags for the odd values met.
    """
    width, dtype = table.shape[1], _kernel_type(X)
    if not isinstance(X, np.ndarray):
        matrix, by_feature = compressed(X, dtype), readonly(table)

        def sparse(rows: slice) -> tuple[Array, int]:
            part = matrix._replace(indptr=matrix.indptr[rows.start : rows.stop + 1])
            scores = np.zeros((rows.stop - rows.start, width))
            return scores, _kernels.multiply_sparse(part, threshold, by_feature, scores)

        return sparse

    by_class = readonly(table.T) if width <= _FEW_CLASSES and X.flags.c_contiguous else None

    def dense(rows: slice) -> tuple[Array, int]:
        if by_class is None:
            return _multiply_by_blas(X[rows].astype(np.float64, copy=False), threshold, table)
        scores = np.empty((rows.stop - rows.start, width))
        block = readonly(X[rows], dtype)
        return scores, _kernels.multiply_dense(block, threshold, by_class, scores)

    return dense


def _multiply_by_blas(block: Array, threshold: float, table: Array) -> tuple[Array, int]:
    with serial_blas, np.errstate(invalid="ignore"):
        if threshold == _kernels.AS_IS and np.isfinite(scores := block @ table).all():
            return scores, 0
        amounts = np.empty(block.shape)
        met = _kernels.amounts(readonly(block).ravel(), threshold, amounts.ravel())
        return amounts @ table, met


def _kernel_type(X: Any) -> Any:
    """Kernels are compiled for the two types that the vectorizers give."""
    return np.int64 if X.dtype == np.int64 else np.float64
