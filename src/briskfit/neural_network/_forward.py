"""The forward pass for prediction: BLAS, on blocks of rows that stay in the cache."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array, kernel, readonly
from briskfit._core.losses import softmax
from briskfit._core.threads import blocks, run
from briskfit.neural_network._activations import ACTIVATIONS, activate

_UNTHREADED_PRODUCT = 1 << 13  # multiplications for which no BLAS starts threads
_CELLS_PER_BLOCK = 1 << 16
# Work is counted in multiplications.
_WORK_PER_BLOCK = 1 << 24
_WORK_PER_UNIT = 24


@kernel
def _add_to_rows(matrix: Array, addend: Array) -> None:
    for row in range(len(matrix)):
        for column in range(len(addend)):
            matrix[row, column] += addend[column]


class Layers(NamedTuple):
    coefs: Sequence[Array]
    intercepts: Sequence[Array]
    activation: str
    out_activation: str

    def each_output(self, X: Any) -> Iterator[Array]:
        for depth, (coef, intercept) in enumerate(zip(self.coefs, self.intercepts, strict=True)):
            X = np.ascontiguousarray(X @ coef)
            _add_to_rows(X, readonly(intercept, X.dtype))
            name = self.activation if depth < len(self.coefs) - 1 else self.out_activation
            if name == "softmax":
                softmax(X)
            else:
                activate(ACTIVATIONS.index(name), X.ravel())
            yield X

    def output(self, X: Any, n_jobs: int | None) -> Array:
        def last(rows: Any) -> Array:
            return list(self.each_output(rows))[-1]

        if X.shape[0] * max(coef.size for coef in self.coefs) < _UNTHREADED_PRODUCT:
            return last(X)
        first_width = self.coefs[0].shape[1]
        row_work = X.size / X.shape[0] * first_width * (4 if sp.issparse(X) else 1)
        row_work += sum(coef.size + _WORK_PER_UNIT * len(coef) for coef in self.coefs[1:])
        cached = max(256, _CELLS_PER_BLOCK // max(coef.shape[1] for coef in self.coefs))
        size = min(cached, max(128, int(_WORK_PER_BLOCK / (row_work + 1))))
        with serial_blas:
            if X.shape[0] <= size or X.shape[0] * row_work < _WORK_PER_BLOCK / 2:
                return last(X)
            parts = run(lambda block: last(X[slice(*block)]), blocks(X.shape[0], size), n_jobs)
        return np.concatenate(parts)
