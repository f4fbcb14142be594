"""Least squares with an L1 penalty: what coordinate descent is run on, and for how long.

A narrow table is replaced by a square root of its Gram matrix, which has the same solution and no
more rows than columns. Of a wide dense table, only the columns that come close to entering the
model are ever copied.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.inputs import Compressed, compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import checkpoint
from briskfit.linear_model._coordinate_descent import CYCLE, Columns, Scratch, descend, duality_gap
from briskfit.linear_model._design import Design
from briskfit.linear_model._factors import Cholesky, square_root
from briskfit.linear_model._rows import Rows
from briskfit.linear_model._sparse import scale_rows

_FEW_CELLS = 1 << 18
_CELLS_PER_CALL = 1 << 25
_ROUNDING = 1e-14
_PATIENCE = 4  # iterations before the first exact step


def dense_columns(transposed: Array) -> Columns:
    """Columns from the rows of an array."""
    values = readonly(transposed)
    stored = Compressed(values.ravel(), readonly((), np.int32), readonly((), np.int64))
    squares = np.einsum("ij,ij->i", values, values)
    return Columns(stored, np.zeros(len(values)), np.empty(0), squares)


class ColumnStore:
    """Reads chosen columns of a design, centred and times the roots of the rows' weights."""

    def __init__(self, design: Design, centred: bool) -> None:
        self.design, self.centred = design, centred
        self._by_column = design.X.tocsc() if design.sparse else None

    def gather(self, chosen: Any, weights: Array) -> tuple[Columns, Array]:
        """The columns, and the means that were taken from them."""
        design, roots, total = self.design, np.sqrt(weights), weights.sum()
        if self._by_column is None:
            X = design.X[:, chosen]
            X = X if len(X) == len(design) else X[design.rows]
            values = np.subtract(X.T, design.shift[chosen, None], order="C")
            means = values @ weights / total * self.centred
            values -= means[:, None]
            values *= roots
            return dense_columns(values), means
        X = self._by_column if isinstance(chosen, slice) else self._by_column[:, chosen]
        stored, values = compressed(X), np.empty(len(X.data))
        sums, squares = np.empty((2, X.shape[1]))
        scale_rows(stored, roots, values, sums, squares)
        offsets = sums / np.sqrt(total) * self.centred
        squares = np.where(squares * (1 - 1e-12) > offsets**2, squares - offsets**2, 0)
        columns = Columns(
            stored._replace(data=readonly(values)), offsets, roots / np.sqrt(total), squares
        )
        return columns, offsets / np.sqrt(total)


class Fit(NamedTuple):
    coef: Array
    gap: float
    iterations: int


def lasso_problem(rows: Rows) -> tuple[Columns | Rows, Array]:
    """The columns (or the rows, if they are to be read as needed) and the whitened targets."""
    if rows.narrow:
        root = square_root(rows.moments.scatter).T
        return dense_columns(root[: rows.width]), root[rows.width :]
    weights = rows.design.row_weights()
    targets = (rows.Y - rows.means[1]).T * np.sqrt(weights)
    if rows.design.sparse or rows.design.cells <= _FEW_CELLS:
        return ColumnStore(rows.design, rows.centred).gather(slice(None), weights)[0], targets
    return rows, targets


def subtract_fit(columns: Columns, coef: Array, target: Array) -> Array:
    """``target`` less the columns times ``coef``."""
    if not coef.any():
        return target.copy()
    if not len(columns.unit):
        return target - coef @ columns.stored.data.reshape(len(coef), -1)
    values, rows, starts = columns.stored
    fitted = np.bincount(rows, values * np.repeat(coef, np.diff(starts)), len(target))
    return target - fitted + (columns.offsets @ coef) * columns.unit


@dataclass
class Descent:
    """Coordinate descent until the duality gap is at most ``tol`` · |y|²."""

    tol: float
    max_iter: int
    positive: bool = False

    def path(
        self,
        source: Columns | Rows,
        target: Array,
        penalties: Sequence[tuple[float, float]],
        start: Array | None = None,
    ) -> list[Fit]:
        """A fit for each (l1, l2), started from the one before."""
        size = target @ target
        goal = self.tol * size
        fits: list[Fit] = []
        width = source.width if isinstance(source, Rows) else len(source.squares)
        coef = np.zeros(width) if start is None else np.array(start, np.float64)
        coef = np.maximum(coef, 0) if self.positive else coef
        state: _WorkingSet | Iterate
        if isinstance(source, Rows):
            state = _WorkingSet(source, coef, target, self.positive)
        else:
            state = Iterate(source, coef, subtract_fit(source, coef, target), self.positive)
        for l1, l2 in np.array(penalties, np.float64).tolist():
            iterations, gap, done = state.minimise(l1, l2, goal, self.max_iter)
            if fits and not iterations and gap > _ROUNDING * size:
                # The last fit would pass for this one, and the two penalties would score alike.
                iterations, gap, _ = state.minimise(l1, l2, gap / 10, _PATIENCE)
            if done and iterations and len(penalties) == 1 and isinstance(state, Iterate):
                gap = state.polish(l1, l2, goal, gap)
            if not done:
                warnings.warn(
                    f"Objective did not converge in {self.max_iter} iterations. Duality gap: "
                    f"{gap:.3e}, tolerance: {goal:.3e}. Raise max_iter, tol or alpha.",
                    ConvergenceWarning,
                    stacklevel=4,
                )
            fits.append(Fit(state.coef.copy(), gap, iterations))
        return fits


class Iterate:
    """Coefficients of some columns and their residual, both updated in place."""

    def __init__(
        self, columns: Columns, coef: Array, residual: Array, positive: bool = False
    ) -> None:
        self.columns, self.coef, self.residual, self.positive = (
            columns,
            coef,
            residual,
            bool(positive),
        )
        self._pulls = np.empty(len(coef))
        self._scratch = Scratch(
            np.empty(len(coef) + 1, np.int64),
            np.empty((CYCLE + 1, len(coef))),
            np.empty((CYCLE + 1, len(residual))),
            np.empty((CYCLE, CYCLE + 1)),
        )

    def minimise(
        self, l1: float, l2: float, goal: float, max_iter: int, share: float = 0.0
    ) -> tuple[int, float, bool]:
        """The iterations, the gap, and whether it fell to ``goal`` or to ``share`` of itself."""
        state = self.columns, self._scratch, self._pulls, self.residual, self.coef
        per_call, taken = 1 + _CELLS_PER_CALL // (1 + len(self.columns.stored.data)), 0
        while True:
            checkpoint()
            limit = int(min(per_call, max(_PATIENCE, taken), max_iter - taken))
            count, gap, goal, done = descend(*state, l1, l2, self.positive, goal, share, limit)
            taken, share = taken + count, 0.0
            if done or taken >= max_iter:
                return taken, gap, done
            self._jump(l1, l2, sweeps=10 * count)

    def polish(self, l1: float, l2: float, goal: float, gap: float) -> float:
        """Go from close to the optimum to the optimum itself, if that is cheap. Returns the gap."""
        if not self._jump(l1, l2, sweeps=10):
            return gap
        return self.minimise(l1, l2, goal, _PATIENCE)[1]

    def _jump(self, l1: float, l2: float, sweeps: int) -> bool:
        """Solve exactly for the present signs, dropping each column whose sign would change.

        No correlation between columns slows this down. It may cost as much as ``sweeps`` would.
        """
        active = np.flatnonzero(self.coef)
        if len(self.columns.unit) or not 0 < len(active) <= min(30 * sweeps, 2000):
            return False
        X = self.columns.stored.data.reshape(len(self.coef), -1)[active]
        gram, coef = X @ X.T + l2 * np.eye(len(X)), self.coef[active]
        slope = X @ self.residual - l1 * np.sign(coef) - l2 * coef
        for _ in range(1 + 100 * sweeps // len(active)):
            free = np.flatnonzero(coef)
            step = Cholesky.damped(gram[np.ix_(free, free)]).solve(slope[free])
            reach = np.divide(
                -coef[free], step, np.full(len(step), np.inf), where=step * coef[free] < 0
            )
            length = min(reach.min(), 1.0) if l1 or self.positive else 1.0
            coef[free] = np.where(reach == length, 0, coef[free] + length * step)
            slope[free] *= 1 - length
            if length == 1 or not coef.any():
                break
        self.residual -= (coef - self.coef[active]) @ X
        self.coef[active] = coef
        return True


def most_wanted(excess: Array, count: int) -> Array:
    """Up to ``count`` of the columns whose excess is positive, the largest first."""
    wanted = np.flatnonzero(excess > 0)
    if len(wanted) > count:
        wanted = wanted[np.argpartition(-excess[wanted], count)[:count]]
    return wanted


class _WorkingSet:
    """`Iterate` for a table of which only a growing set of columns is copied."""

    def __init__(self, rows: Rows, coef: Array, target: Array, positive: bool) -> None:
        self._rows, self._store = rows, ColumnStore(rows.design, rows.centred)
        self._weights, self._positive = rows.design.row_weights(), bool(positive)
        self.coef, self._chosen = coef, np.flatnonzero(coef)
        self._columns = self._store.gather(self._chosen, self._weights)[0]
        self._residual = subtract_fit(self._columns, coef[self._chosen], target)
        self._pulls = self._correlate()

    def _correlate(self) -> Array:
        weighted = self._residual * np.sqrt(self._weights)
        return self._rows.design.power_sums(weighted)[0] - self._rows.means[0] * weighted.sum()

    def _admit(self, l1: float) -> bool:
        """Add the columns that pull hardest. False if that leaves out some that want to enter."""
        squares = self._rows.spread[1]
        pulls = self._pulls if self._positive else np.abs(self._pulls)
        # Those a little short of the threshold come too: they are likely to be next.
        excess = np.divide(
            pulls - 0.9 * l1, np.sqrt(squares), np.zeros(len(pulls)), where=squares > 0
        )
        excess[self._chosen] = 0
        new = most_wanted(excess, max(128, int(np.count_nonzero(self.coef))))
        if len(new):
            added = self._store.gather(new, self._weights)[0]
            self._chosen = np.concatenate([self._chosen, new])
            values = np.concatenate([self._columns.stored.data, added.stored.data])
            self._columns = dense_columns(values.reshape(len(self._chosen), -1))
        return np.count_nonzero(excess > 0) == len(new)

    def minimise(self, l1: float, l2: float, goal: float, max_iter: int) -> tuple[int, float, bool]:
        taken, settled = 0, False
        while True:
            state = self._pulls, self._rows.spread[1], self.coef, self._residual
            gap = duality_gap(*state, l1, l2, self._positive)
            if gap <= goal or settled or taken >= max_iter:
                return taken, gap, gap <= goal or settled
            before, complete = len(self._chosen), self._admit(l1)
            part = Iterate(self._columns, self.coef[self._chosen], self._residual, self._positive)
            count, _, done = part.minimise(l1, l2, goal, max_iter - taken, 0.0 if complete else 0.1)
            self.coef[self._chosen], self._pulls = part.coef, self._correlate()
            taken += max(count, 1)
            settled = done and count <= 1 and len(self._chosen) == before  # at rounding's limit
