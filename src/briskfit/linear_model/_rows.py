"""The rows of a regression problem, and the views of them that the solvers work from."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.targets import check_target, check_weights
from briskfit._core.threads import blocks, run
from briskfit.linear_model._design import Design, read_features
from briskfit.linear_model._moments import Moments, gram_suits


class _cached:
    """``functools.cached_property``, without the lock that Python 3.11 shares between instances."""

    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self._method.__name__] = self._method(instance)
        return value


class Rows:
    """The rows of a regression problem, with what has been worked out about them so far."""

    def __init__(
        self,
        design: Design,
        Y: Array,
        centred: bool,
        origin: Array,
        flat: bool,
        moments: Moments | None = None,
    ) -> None:
        """``Y`` has shape (rows, targets), and ``origin`` has been taken from it. ``flat`` says
        that it came as a vector.
        """
        self.design, self.Y, self.centred, self.origin = design, Y, centred, origin
        self.width, self.flat = design.width, flat
        self.weight = design.total_weight()
        self.narrow = moments is not None or gram_suits(design)
        if moments is not None:
            vars(self)["moments"] = moments

    @classmethod
    def of(
        cls, X: Any, y: Array, weights: Array | None, centred: bool, n_jobs: int | None
    ) -> "Rows":
        design = Design(X, weights, centred, n_jobs)
        Y = y.reshape(len(y), -1)[design.kept]
        origin = np.sort(Y[:: -(-len(Y) // 9)], axis=0)
        origin = origin[len(origin) // 2] * centred
        return cls(design, Y - origin, centred, origin, y.ndim == 1)

    def take(self, positions: Array, moments: Moments | None = None) -> "Rows":
        part = self.design.take(positions)
        return Rows(part, self.Y[positions], self.centred, self.origin, self.flat, moments)

    def target(self, index: int) -> "Rows":
        """The same rows with one of their targets."""
        moments, chosen = None, [*range(self.width), self.width + index]
        if self.narrow:
            whole = self.moments
            moments = Moments(whole.weight, whole.means[chosen], whole.scatter[chosen][:, chosen])
        Y, origin = self.Y[:, [index]], self.origin[[index]]
        return Rows(self.design, Y, self.centred, origin, True, moments)

    @_cached
    def moments(self) -> Moments:
        return Moments.of(self.design, self.Y, self.centred)

    @_cached
    def spread(self) -> tuple[Array, Array]:
        return self.design.spread(self.centred)

    @_cached
    def means(self) -> tuple[Array, Array]:
        """Of the shifted X and Y."""
        if self.narrow:
            return self.moments.means[: self.width], self.moments.means[self.width :]
        return self.spread[0], np.average(self.Y, 0, self.design.weights) * self.centred

    def intercept(self, coef: Array) -> Array:
        """The best intercepts for coefficients of shape (columns, targets)."""
        return self.origin + self.means[1] - (self.means[0] + self.design.shift) @ coef

    def attributes(self, coef: Array, flat: bool) -> tuple[Array, Any]:
        """``coef_`` and ``intercept_``, in the type of X. ``flat`` drops the axis of targets."""
        coef = coef.astype(self.design.dtype)
        if not np.isfinite(coef).all():
            raise ValueError(f"A coefficient is beyond the range of {coef.dtype}; rescale X or y.")
        intercept: Any = self.intercept(coef).astype(coef.dtype)
        intercept = (intercept[0] if self.flat else intercept) if self.centred else 0.0
        return coef[:, 0] if flat else coef.T, intercept

    def whitened(self, start: int, stop: int) -> tuple[Array, Array]:
        """Dense rows of X and of Y, centred and times the roots of their weights."""
        X: Any = self.design.block(start, stop)
        Y: Any = self.Y[start:stop] - self.means[1]
        X = X.toarray() if self.design.sparse else X
        X -= self.means[0]
        if self.design.weights is not None:
            roots = np.sqrt(self.design.weights[start:stop, None])
            X *= roots
            Y = Y * roots
        return X, Y

    def residuals(self, coef: Array, Y: Array) -> tuple[Array, Array]:
        """XᵀR and the squared norms of R = Y - X @ coef, all centred and weighted."""
        weights, offset = self.design.row_weights(), self.means[0] @ coef

        def measure(block: Any, rows: slice) -> Array:
            errors = Y[rows] - block @ coef + offset
            weighted = errors * weights[rows, None]
            products = block.T @ weighted - np.outer(self.means[0], weighted.sum(axis=0))
            return np.vstack([products, np.einsum("ij,ij->j", errors, weighted)])

        sums: Any = sum(self.design.map_blocks(measure))
        return sums[:-1], sums[-1]

    @_cached
    def triangle(self) -> Array:
        """R of the QR factorisation of [X, Y], from that of each block of rows."""

        def factorise(rows: Array) -> Any:
            return np.linalg.qr(rows, "r")

        size = self.width + self.Y.shape[1]
        tasks = blocks(len(self.design), max(8 * size, (1 << 16) // size))
        parts = run(
            lambda task: factorise(np.hstack(self.whitened(*task))), tasks, self.design.n_jobs
        )
        while len(parts) > 1:
            groups = [parts[start:stop] for start, stop in blocks(len(parts), 8)]
            parts = run(lambda group: factorise(np.vstack(group)), groups, self.design.n_jobs)
        return parts[0]

    def rounding(self) -> Array:
        """How much of each column's spread may be no more than the rounding of its cells."""
        squares = self.moments.scatter.diagonal()[: self.width] / self.moments.weight
        with np.errstate(all="ignore"):
            sizes = np.hypot(1, (self.means[0] + self.design.shift) / np.sqrt(squares))
        return np.fmin(4 * np.finfo(self.design.dtype).eps * sizes, 0.01)

    @_cached
    def products(self) -> tuple[Array, Array, Array]:
        """The whitened X and Y, and X Xᵀ."""
        X, Y = self.whitened(0, len(self.design))
        cuts = blocks(self.width, max(2048, -(-self.width // 4)))
        pieces = [X[:, start:stop] for start, stop in cuts]
        products: Any = sum(run(lambda piece: piece @ piece.T, pieces, self.design.n_jobs))
        return X, Y, products

    def null_direction(self) -> Array:
        """The unit vector to which centring makes every whitened column orthogonal, or zeros."""
        return np.sqrt(self.design.row_weights() / self.weight) * self.centred


def read_rows(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Rows:
    """A regressor's training input."""
    X = read_features(estimator, X)
    y = check_target(estimator, y, X.shape[0], numeric=True, multi_output=True)
    weights = check_weights(sample_weight, len(y))
    return Rows.of(X, y, weights, estimator.fit_intercept, estimator.n_jobs)
