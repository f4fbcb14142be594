"""The likelihoods of normally distributed steps, and the sums that their M-step needs.

With the covariance ``C = F Fᵀ``, a step's log-likelihood is ``peak - |F⁻¹ (x - mean)|² / 2``.
"""

from abc import abstractmethod

import numpy as np
from scipy.linalg import lapack

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, run
from briskfit.hmm._emission_kernels import add_moments, gaussian_logs, subtract_largest
from briskfit.hmm._inference import Emissions, pad
from briskfit.hmm._recursions import LANES

_RIDGE = 1e-7
_MANY_COLUMNS = 32  # from here on, a full covariance is applied sooner by matrix products
_CELLS_PER_BLOCK, _FEWEST_ROWS = 1 << 15, 256
_PANEL = 64  # rows of a triangular matrix in one product, which skips the zeros beyond them


def cholesky(matrices: Array) -> Array:
    """The lower factors. A state that has collapsed onto a plane gets a little thickness."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 3:
            return np.array([cholesky(matrix) for matrix in matrices])
        return np.linalg.cholesky(matrices + _RIDGE * np.diag(np.maximum(matrices.diagonal(), 1)))


def normals(X: Array, means: Array, covars: Array) -> Emissions:
    """``covars`` holds each state's variances, or each state's matrix, or one matrix for all."""
    if covars.ndim == 2:
        whiteners = np.maximum(covars, np.finfo(np.float64).tiny) ** -0.5
        return _ByStep(X, means, whiteners, whiteners)
    with serial_blas:
        factors = cholesky(covars)
        diagonals = np.broadcast_to(1 / factors.diagonal(axis1=1, axis2=2), means.shape)
        if X.shape[1] >= _MANY_COLUMNS:
            return _ByBlock(X, means, factors, diagonals)
        triangles = np.linalg.inv(factors)[:, np.tri(X.shape[1], dtype=bool)]
    return _ByStep(X, means, triangles.repeat(len(means) // len(factors), axis=0), diagonals)


class _Normals(Emissions):
    """``diagonals`` are those of each state's F⁻¹. The sums are those of `add_moments`."""

    def __init__(self, X: Array, diagonals: Array, n_products: int) -> None:
        self._X, self._n_products = X, n_products
        self._peaks = pad(np.log(diagonals / np.sqrt(2 * np.pi)).sum(axis=1), -np.inf)

    @abstractmethod
    def _fill_logs(self, X: Array, logs: Array) -> None: ...

    def frames(self, rows: slice, in_logs: bool) -> tuple[Array, Array, Array]:
        block = self._X[rows]
        frames, offsets = np.empty((len(block), len(self._peaks))), np.empty(len(block))
        self._fill_logs(block, frames)
        if not in_logs:
            subtract_largest(frames, offsets)
            np.exp(frames, out=frames)
        return frames, offsets, np.arange(len(block))

    def new_sums(self) -> Array:
        return np.zeros((1 + self._X.shape[1] + self._n_products, len(self._peaks)))


class _ByStep(_Normals):
    """Kernels take one step at a time, with a state in each lane."""

    def __init__(self, X: Array, means: Array, whiteners: Array, diagonals: Array) -> None:
        super().__init__(X, diagonals, whiteners.shape[1])
        self._means, self._whiteners = pad(means.T), pad(whiteners.T * np.sqrt(0.5))

    def _fill_logs(self, X: Array, logs: Array) -> None:
        gaussian_logs(X, self._means, self._whiteners, self._peaks, self._scratch(), logs)

    def add(self, rows: slice, posteriors: Array, sums: Array) -> None:
        add_moments(self._X[rows], self._means, posteriors, self._scratch(), sums)

    def _scratch(self) -> Array:
        return np.empty(LANES * len(self._means))


class _ByBlock(_Normals):
    """Matrix products take one state at a time, and a block of steps."""

    def __init__(self, X: Array, means: Array, factors: Array, diagonals: Array) -> None:
        super().__init__(X, diagonals, X.shape[1] * (X.shape[1] + 1) // 2)
        self._means, self._factors = means, factors
        pays = len(X) >= X.shape[1]  # otherwise, solving is quicker than inverting
        self._inverses = [lapack.dtrtri(factor.T)[0].T for factor in factors] if pays else []

    def _blocks(self, X: Array) -> list[slice]:
        size = max(_FEWEST_ROWS, _CELLS_PER_BLOCK // X.shape[1])
        return [slice(*block) for block in blocks(len(X), size)]

    def _whiten(self, gaps: Array, state: int) -> Array:
        """F⁻¹ times each row."""
        if not self._inverses:
            return lapack.dtrtrs(self._factors[state].T, gaps.T, trans=1)[0].T
        white, inverse = np.empty_like(gaps), self._inverses[state]
        for start, stop in blocks(len(inverse), _PANEL):
            np.matmul(gaps[:, :stop], inverse[start:stop, :stop].T, out=white[:, start:stop])
        return white

    def _distances(self, X: Array) -> list[Array]:
        """For each state, ``|F⁻¹ (x - mean)|²`` of each row."""
        if len(self._factors) == 1:  # so one product serves every state
            origin = self._means[0]
            shared, centres = self._whiten(X - origin, 0), self._whiten(self._means - origin, 0)
            whites = (shared - centre for centre in centres)
        else:
            whites = (self._whiten(X - mean, state) for state, mean in enumerate(self._means))
        return [np.einsum("ij,ij->i", white, white) for white in whites]

    def _fill_logs(self, X: Array, logs: Array) -> None:
        def fill(rows: slice) -> None:
            logs[rows, : len(self._means)] = np.transpose(self._distances(X[rows]))

        logs[:, len(self._means) :] = 0
        with serial_blas, np.errstate(all="ignore"):
            run(fill, self._blocks(X))
        np.fmax(self._peaks - logs / 2, -np.inf, out=logs)  # an overflow's NaN goes

    def add(self, rows: slice, posteriors: Array, sums: Array) -> None:
        X, width = self._X[rows], self._X.shape[1]

        def add_state(state: int) -> None:
            products = np.zeros((width, width))
            for block in self._blocks(X):
                roots = np.sqrt(posteriors[block, state])
                gaps = X[block] - self._means[state]
                gaps *= roots[:, None]
                sums[1 : 1 + width, state] += roots @ gaps
                products += gaps.T @ gaps
            sums[1 + width :, state] += products[np.tri(width, dtype=bool)]

        sums[0] += posteriors.sum(axis=0)
        with serial_blas, np.errstate(all="ignore"):
            run(add_state, range(len(self._means)))
