"""The rows of a regression problem, and the views of them that the solvers work from."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg.blas import dger

from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, run
from briskfit._core.used_columns import Used
from briskfit.linear_model._table.design import Design

_WIDEST_SPARSE = 1000
_FEW_TARGETS = 32


def _gram_suits(design: Design) -> bool:
    """Whether a matrix of columns by columns is the small thing to work with."""
    return design.width <= (_WIDEST_SPARSE if design.sparse else max(len(design), 128))


@dataclass(frozen=True)
class Moments:
    """Of the columns of [X, Y]. Without an intercept the means are 0, and nothing is centred."""

    weight: float
    means: Array
    scatter: Array  # Σ weight · (row - means)ᵀ (row - means)

    @classmethod
    def of(cls, design: Design, Y: Array, centred: bool) -> Self:
        """One pass over the rows. ``Y`` has been shifted like the design."""
        gram, ones = design.gram(Y), design.width
        design.expect_finite(gram)
        sums, weight = np.concatenate([gram[ones, :ones], gram[ones, ones + 1 :]]), gram[ones, ones]
        # Close the gap that the column of ones leaves.
        gram[ones:-1], sums = gram[ones + 1 :], sums * centred
        gram[:, ones:-1] = gram[:, ones + 1 :]
        scatter = dger(-1.0, sums, sums / weight, a=gram[:-1, :-1].T).T
        return cls(weight, sums / weight, scatter)

    def __add__(self, other: Self) -> Self:
        """The moments of both sets of rows. Nothing is subtracted, so nothing cancels."""
        weight, gap = self.weight + other.weight, other.means - self.means
        between = np.outer(gap, gap * (self.weight / weight * other.weight))
        means = self.means + gap * (other.weight / weight)
        return type(self)(weight, means, self.scatter + other.scatter + between)


class Normal(NamedTuple):
    """What the normal equations need of the `Moments`."""

    means: tuple[Array, Array]  # of X and of Y
    gram: Array
    right: Array  # XᵀY
    totals: Array  # each target's sum of squares


def fold_moments(
    design: Design, Y: Array, centred: bool, trains: Sequence[Array]
) -> list[Moments] | None:
    """Each fold's moments from one pass, or None if the folds cut the rows into too many blocks.

    A block is the rows that belong to the same training sets, so k-fold has k of them.
    """
    if len(trains) > 62 or any(len(train) == 0 for train in trains):
        return None
    membership = np.zeros(len(design), np.int64)
    for fold, train in enumerate(trains):
        inside = np.zeros(len(design), bool)
        inside[train] = True
        if np.count_nonzero(inside) < len(train):  # a repeated row
            return None
        membership += inside * (1 << fold)
    patterns = (
        np.flatnonzero(np.bincount(membership)) if len(trains) < 16 else np.unique(membership)
    )
    if len(patterns) > 4 * len(trains):
        return None

    def measure(pattern: int) -> Moments:
        rows = np.flatnonzero(membership == pattern)
        return Moments.of(design.take(rows), Y[rows], centred)

    parts = dict(zip(patterns, run(measure, patterns, design.n_jobs), strict=True))
    shares = [[parts[each] for each in patterns if each >> fold & 1] for fold in range(len(trains))]
    return [sum(share[1:], share[0]) for share in shares]


def row_products(X: Array, n_jobs: int | None) -> Array:
    """X Xᵀ, as a sum over a few blocks of columns."""
    count = 1 if X.size * len(X) < 3e7 else 2 if X.shape[1] < 4096 else 4
    pieces = [X[:, start:stop] for start, stop in blocks(X.shape[1], -(-X.shape[1] // count))]
    parts = run(lambda piece: piece @ piece.T, pieces, n_jobs)
    return functools.reduce(operator.iadd, parts)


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
        self.narrow = moments is not None or _gram_suits(design)
        if moments is not None:
            vars(self)["moments"] = moments

    @classmethod
    def of(
        cls,
        X: Any,
        y: Array,
        weights: Array | None,
        centred: bool,
        n_jobs: int | None,
        *,
        keep_sparse: bool = False,
    ) -> "Rows":
        design = Design(X, weights, centred, n_jobs, keep_sparse=keep_sparse)
        Y = y.reshape(len(y), -1)[design.kept]
        origin = np.sort(Y[:: -(-len(Y) // 9)], axis=0)
        origin = origin[len(origin) // 2] * centred
        return cls(design, Y - origin, centred, origin, y.ndim == 1)

    def take(self, positions: Array, moments: Moments | None = None) -> "Rows":
        part = self.design.take(positions)
        return Rows(part, self.Y[positions], self.centred, self.origin, self.flat, moments)

    def of_used_columns(self, used: Used) -> "Rows":
        """The same sparse rows, as they have been shifted, without their empty columns."""
        whole = self.design
        design = Design(used.table(whole.X), whole.weights, False, whole.n_jobs, keep_sparse=True)
        few = Rows(design, self.Y, self.centred, self.origin, self.flat)
        few.narrow, means = False, np.zeros(self.width)
        means[used.numbers] = few.means[0]
        vars(self).setdefault("means", (means, few.means[1]))  # spares a pass over every column
        return few

    def target(self, index: int) -> "Rows":
        """The same rows with one of their targets."""
        moments, chosen = None, [*range(self.width), self.width + index]
        if self.narrow:
            whole = self.moments
            moments = Moments(whole.weight, whole.means[chosen], whole.scatter[chosen][:, chosen])
        Y, origin = self.Y[:, [index]], self.origin[[index]]
        return Rows(self.design, Y, self.centred, origin, True, moments)

    @property
    def has_products(self) -> bool:
        """Whether the dear part of a factorisation has been done already."""
        return not vars(self).keys().isdisjoint(("moments", "normal", "products"))

    @_cached
    def moments(self) -> Moments:
        return Moments.of(self.design, self.Y, self.centred)

    @_cached
    def normal(self) -> Normal:
        """With many targets, their products with each other would be most of the moments."""
        width = self.width
        if "moments" in vars(self) or self.Y.shape[1] <= max(_FEW_TARGETS, width // 4):
            means, scatter = self.moments.means, self.moments.scatter
            parts = scatter[:width, :width], scatter[:width, width:], scatter.diagonal()[width:]
            return Normal((means[:width], means[width:]), *parts)
        own, weights = (
            Moments.of(self.design, self.Y[:, :0], self.centred),
            self.design.row_weights(),
        )

        def multiply(block: Any, rows: slice) -> Array:
            Y, shares = self.Y[rows], weights[rows]
            weighted = Y if self.design.weights is None else Y * shares[:, None]
            return np.vstack([block.T @ weighted, shares @ Y, np.einsum("ij,ij->j", Y, weighted)])

        with np.errstate(all="ignore"):
            sums: Any = sum(self.design.map_blocks(multiply))
        self.design.expect_finite(sums)
        means = sums[-2] / own.weight * self.centred
        right, totals = sums[:-2] - np.outer(own.means, sums[-2]), sums[-1] - means * sums[-2]
        return Normal((own.means, means), own.scatter, right, totals)

    @_cached
    def spread(self) -> tuple[Array, Array]:
        return self.design.spread(self.centred)

    @_cached
    def means(self) -> tuple[Array, Array]:
        """Of the shifted X and Y."""
        if self.narrow and "spread" not in vars(self):
            return self.normal.means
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

    @_cached
    def rounding(self) -> Array:
        """How much of each column's spread may be no more than the rounding of its cells."""
        squares = self.normal.gram.diagonal() / self.weight
        with np.errstate(all="ignore"):
            sizes = np.hypot(1, (self.means[0] + self.design.shift) / np.sqrt(squares))
        return np.fmin(4 * np.finfo(self.design.dtype).eps * sizes, 0.01)

    @_cached
    def products(self) -> tuple[Array, Array, Array]:
        """The whitened X and Y, and X Xᵀ."""
        X, Y = self.whitened(0, len(self.design))
        return X, Y, row_products(X, self.design.n_jobs)

    def null_direction(self) -> Array:
        """The unit vector to which centring makes every whitened column orthogonal, or zeros."""
        return np.sqrt(self.design.row_weights() / self.weight) * self.centred
