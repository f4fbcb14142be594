"""Factorisations of a Gram matrix, always scaled to a unit diagonal first."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from briskfit._core.kernel import Array

_ARITHMETIC = 1e-13  # what factorising leaves of a zero singular value, as a share of the largest


def _unit_diagonal(gram: Array, overwrite: bool = False) -> tuple[Array, Array]:
    scales = np.sqrt(np.maximum(gram.diagonal(), 0))
    scales[scales == 0] = 1
    scaled = np.multiply(gram, inverses := 1 / scales, out=gram if overwrite else None)
    scaled *= inverses[:, None]
    return scaled, scales


def row_lengths(matrix: Array) -> Array:
    """Right even where the squares overflow or underflow."""
    if matrix.size > 1000:
        squares = np.einsum("ij,ij->i", matrix, matrix)
        if ((squares > 1e-280) & (squares < np.inf)).all():
            return np.sqrt(squares)
    return np.hypot.reduce(matrix, axis=1, initial=0.0)


def _invert(lower: Array) -> Array:
    """By halves, which is up to three times as fast as OpenBLAS's own routine."""
    if len(lower) <= 64:
        return lapack.dtrtri(lower, lower=True)[0]
    half, inverse = len(lower) // 2, np.zeros(lower.shape, order="F")
    inverse[:half, :half] = first = _invert(lower[:half, :half])
    inverse[half:, half:] = second = _invert(lower[half:, half:])
    corner = blas.dtrmm(1.0, first, lower[half:, :half], side=1, lower=True)
    inverse[half:, :half] = blas.dtrmm(-1.0, second, corner, lower=True, overwrite_b=True)
    return inverse


def factor_work(size: int) -> float:
    """Nanoseconds for a `Cholesky`, roughly."""
    return size**2 * (6 + 0.005 * size)


class Cholesky:
    """``gram = S L Lᵀ S``, for the diagonal S of ``scales``. ``jitter`` is added to L Lᵀ."""

    def __init__(self, gram: Array, jitter: float = 0.0, *, overwrite: bool = False) -> None:
        scaled, self.scales = _unit_diagonal(gram, overwrite)
        scaled.flat[:: len(gram) + 1] = 1 + jitter
        self._norm = lapack.dlange("1", scaled.T)
        self._lower, self.failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True)
        self.rank, self._condition = len(gram), 0.0

    @classmethod
    def damped(cls, gram: Array, jitter: float = 1e-12) -> Self:
        """With the least jitter, from this one up, that makes a singular matrix safe to solve."""
        while (factor := cls(gram, jitter)).failed and jitter < len(gram):
            jitter *= 100
        return factor

    @property
    def condition(self) -> float:
        if not self._condition:
            inverse = 0.0 if self.failed else lapack.dpocon(self._lower, self._norm, "L")[0]
            self._condition = 1 / inverse if inverse > 1e-300 else np.inf
        return self._condition

    def solve(self, right: Array) -> Array:
        if right.ndim == 1:  # LAPACK would repack the whole factor, as for many columns
            half = blas.dtrsv(self._lower, right / self.scales, lower=True, overwrite_x=True)
            return (
                blas.dtrsv(self._lower, half, lower=True, trans=1, overwrite_x=True) / self.scales
            )
        scales = self.scales[:, None]
        return lapack.dpotrs(self._lower, right / scales, lower=True)[0] / scales

    def root(self) -> Array:
        """The upper triangle R for which Rᵀ R is the matrix."""
        return self._lower.T * self.scales

    def inverse_root(self) -> Array:
        """A matrix M for which M Mᵀ is the inverse."""
        return _invert(self._lower).T * (1 / self.scales[:, None])


def plus_outer(solve: Callable[[Array], Array], vector: Array) -> Callable[[Array], Array]:
    """From a solver for A, one for A + v vᵀ (Sherman and Morrison), however long v is."""
    response = solve(vector)
    stiffness = 1 + np.vdot(vector, response)

    def apply(right: Array) -> Array:
        solution = solve(right)
        along = np.vdot(vector, solution) / stiffness  # also v · the answer
        solution -= along * response
        # That subtraction cancels, and a long v would magnify what it leaves.
        return solution + (along - np.vdot(vector, solution)) / stiffness * response

    return apply


def solver_with_outer(matrix: Array, vector: Array) -> Callable[[Array], Array]:
    """A solver for A + v vᵀ, which adds them only if that would not round A away."""
    if (vector[:-1] ** 2 <= 1e4 * matrix.diagonal()[:-1]).all():
        return Cholesky.damped(matrix + np.outer(vector, vector)).solve
    return plus_outer(Cholesky.damped(matrix).solve, vector)


class Spectrum:
    """The singular values and right vectors of the scaled columns, split at their rank."""

    #: Entries of the null space below this are noise: their columns are no part of a dependence.
    blur = 1e-11

    def __init__(self, values: Array, vectors: Array, scales: Array, kept: Array) -> None:
        self.values = values[kept]
        self.vectors = vectors[:, kept]
        self.null_space = vectors[:, ~kept]
        self.scales, self.rank = scales, len(self.values)
        self.largest = values.max()
        self.condition = (self.largest / self.values.min()) ** 2 if self.rank else 1.0

    @classmethod
    def of_gram(cls, gram: Array, reach: float) -> Self:
        scaled, scales = _unit_diagonal(gram)
        squares, vectors = np.linalg.eigh(scaled)
        return cls(np.sqrt(np.abs(squares)), vectors, scales, squares * reach > squares[-1])

    @classmethod
    def of_table(cls, X: Array, Y: Array, rounding: Array, cutoff: float) -> tuple[Self, Array]:
        """The spectrum of X, and the coordinates of Y along its left singular vectors."""
        scales = np.hypot.reduce(X, axis=0)
        rounding = rounding * (scales > 0)
        scales[scales == 0] = 1
        left, values, right = linalg.svd(X / scales, len(X) < X.shape[1], check_finite=False)
        values = np.pad(values, (0, len(right) - len(values)))
        floor = np.maximum(max(cutoff, _ARITHMETIC) * values[0], row_lengths(right * rounding))
        kept = values > floor
        spectrum = cls(values, right.T, scales, kept)
        spectrum.blur = max(cls.blur, 10 * rounding.max())
        return spectrum, left[:, kept[: left.shape[1]]].T @ Y

    def regress(self, targets: Array, alpha: float) -> Array:
        """The shortest w that minimises |X w - Y|² + alpha · |w|², from the coordinates of Y."""
        if not alpha:
            return self._shortest(self.vectors @ (targets / self.values[:, None]))
        # The solution is orthogonal to the null space, which a tiny alpha cannot enforce itself.
        constraints = np.linalg.qr(self._null_directions())[0].T / self.scales
        constraints /= np.hypot.reduce(constraints, axis=1, keepdims=True)
        fit, penalty = self.values[:, None] * self.vectors.T, np.diag(np.sqrt(alpha) / self.scales)
        left, triangle = np.linalg.qr(np.vstack([fit, constraints, penalty]))
        scaled = linalg.solve_triangular(triangle, left[: self.rank].T @ targets)
        return scaled / self.scales[:, None]

    def noise(self, directions: Array, rounding: Array) -> Array:
        """How long the table can seem along each direction, when in truth it has no length."""
        return np.maximum(_ARITHMETIC * self.largest, row_lengths(directions.T * rounding))

    def dependent(self) -> Array:
        """Which columns are combinations of others."""
        return row_lengths(self.null_space) > min(self.blur, 1e-4)

    def unidentified(self, means: Array) -> Array:
        """Which coefficients, and last the intercept, can change without changing the fit."""
        pulls = means / self.scales * (dependent := self.dependent())
        moves = math.hypot(*pulls @ self.null_space) > 1e-6 * math.hypot(*pulls)
        return np.append(dependent, moves)

    def _null_directions(self) -> Array:
        """The null space in the columns' own units."""
        return self.null_space * (self.dependent() / self.scales)[:, None]

    def _shortest(self, scaled: Array) -> Array:
        """Undo the scaling, and move along the null space to the shortest equivalent solution."""
        coef = scaled / self.scales[:, None]
        if self.null_space.size:
            directions = self._null_directions()
            _, shares, singular = lapack.dgels(directions, coef)
            coef -= 0 if singular else directions @ shares[: directions.shape[1]]
        return coef

    def solve(self, right: Array) -> Array:
        coordinates = self.vectors.T @ (right / self.scales[:, None]) / self.values[:, None] ** 2
        return self._shortest(self.vectors @ coordinates)

    def root(self) -> Array:
        return self.values[:, None] * self.vectors.T * self.scales

    def inverse_root(self) -> Array:
        return self.vectors / self.values / self.scales[:, None]


def square_root(gram: Array) -> Array:
    """A matrix R, with no more rows than the rank, for which Rᵀ R = ``gram``."""
    scaled, scales = _unit_diagonal(gram)
    upper, order, rank, _ = lapack.dpstrf(scaled.T, overwrite_a=True)
    root = np.zeros((max(rank, 1), len(gram)))
    root[:rank, order - 1] = np.triu(upper[:rank])
    return root * scales
