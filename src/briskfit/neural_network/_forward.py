"""The forward pass for prediction: BLAS, on blocks of rows that stay in the cache."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._core.aligned import aligned_zeros
from briskfit._core.blas import serial_blas
from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.multinomial import softmax
from briskfit._core.threads import paired_blocks, run
from briskfit.neural_network._activations import ACTIVATIONS, activate

_UNTHREADED_PRODUCT = 1 << 13  # multiplications for which no BLAS starts threads
_CELLS_PER_BLOCK = 1 << 16
# Work is counted in multiplications.
_WORK_PER_BLOCK = 1 << 24
_WORK_PER_UNIT = 24


@kernel
def _add_to_rows(matrix: Array, addend: Array) -> bool:
    """Returns whether every sum is finite."""
    finite = True
    for row in range(len(matrix)):
        for column in range(len(addend)):
            matrix[row, column] += addend[column]
            finite &= abs(matrix[row, column]) < np.inf
    return finite


@kernel
def _weigh_sparse(X: Compressed, coef: Array, band: int, cursors: Array, out: Array) -> None:
    """Add ``X @ coef``, for sorted rows. All rows use a band of ``coef`` while it is cached."""
    for top in range(band, len(coef) + band, band):
        for row in range(len(out)):
            cell, sums = cursors[row], out[row]
            while cell < X.indptr[row + 1] and X.indices[cell] < top:
                weights, value = coef[X.indices[cell]], X.data[cell]
                for unit in range(len(sums)):
                    sums[unit] += value * weights[unit]
                cell += 1
            cursors[row] = cell


def _weigh(X: Any, rows: slice, coef: Array) -> Array:
    """``X[rows] @ coef``, for an array or a CSR matrix in canonical form."""
    if isinstance(X, np.ndarray):
        with np.errstate(invalid="ignore"):
            return np.ascontiguousarray(X[rows] @ coef)
    if X.dtype != coef.dtype:
        return X[rows] @ coef
    start, stop, _ = rows.indices(X.shape[0])
    own, starts = (
        slice(X.indptr[start], X.indptr[stop]),
        X.indptr[start : stop + 1] - X.indptr[start],
    )
    block = Compressed(
        readonly(X.data[own]), readonly(X.indices[own], np.int32), readonly(starts, np.int64)
    )
    out = aligned_zeros((stop - start, coef.shape[1]), X.dtype)
    # A band is worth a visit to each row only if the row has several cells in it.
    band = max(_CELLS_PER_BLOCK // coef.shape[1], 8 * len(coef) * X.shape[0] // (X.nnz + 1), 1)
    _weigh_sparse(block, readonly(coef), int(band), block.indptr[:-1].copy(), out)
    return out


class Layers(NamedTuple):
    coefs: Sequence[Array]
    intercepts: Sequence[Array]
    activation: str
    out_activation: str

    def each_output(
        self, X: Any, rows: slice = slice(None), suspect: Callable[[], Any] | None = None
    ) -> Iterator[Array]:
        """``suspect`` is called if the first layer's sums are not all finite."""
        for depth, (coef, intercept) in enumerate(zip(self.coefs, self.intercepts, strict=True)):
            X = np.ascontiguousarray(X @ coef) if depth else _weigh(X, rows, coef)
            if not _add_to_rows(X, readonly(intercept, X.dtype)) and suspect and not depth:
                suspect()
            name = self.activation if depth < len(self.coefs) - 1 else self.out_activation
            if name == "softmax":
                softmax(X)
            else:
                activate(ACTIVATIONS.index(name), X.ravel())
            yield X

    def output(self, X: Any, n_jobs: int | None, suspect: Callable[[], Any] | None = None) -> Array:
        def last(rows: slice = slice(None)) -> Array:
            return list(self.each_output(X, rows, suspect))[-1]

        if X.shape[0] * max(coef.size for coef in self.coefs) < _UNTHREADED_PRODUCT:
            return last()
        first_width = self.coefs[0].shape[1]
        row_work = X.size / X.shape[0] * first_width * (4 if sp.issparse(X) else 1)
        row_work += sum(coef.size + _WORK_PER_UNIT * len(coef) for coef in self.coefs[1:])
        cached = max(256, _CELLS_PER_BLOCK // max(coef.shape[1] for coef in self.coefs))
        size = min(
            cached, max(512 if sp.issparse(X) else 128, int(_WORK_PER_BLOCK / (row_work + 1)))
        )
        with serial_blas:
            if X.shape[0] <= size or X.shape[0] * row_work < _WORK_PER_BLOCK / 2:
                return last()
            parts = run(lambda block: last(slice(*block)), paired_blocks(X.shape[0], size), n_jobs)
        return np.concatenate(parts)
