"""Least squares with an L1 penalty: what coordinate descent is run on, and for how long.

A narrow table is replaced by a square root of its Gram matrix, which has the same solution and no
more rows than columns. Of a wide table, only the columns that come close to entering the
model are ever copied.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.kernel import Array
from briskfit._core.threads import checkpoint
from briskfit.linear_model._squares.columns import (
    ColumnStore,
    dense_columns,
    most_wanted,
    subtract_fit,
)
from briskfit.linear_model._squares.coordinate_descent import (
    Columns,
    Limits,
    State,
    Terms,
    descend,
    duality_gap,
)
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.factors import Cholesky, square_root

_FEW_CELLS = 1 << 18
_CELLS_PER_CALL = 1 << 28
_ROUNDING = 1e-14
_PATIENCE = 20  # passes before the first exact step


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
    if rows.design.cells <= _FEW_CELLS:
        columns, _ = ColumnStore(rows.design, rows.centred).gather(np.arange(rows.width), weights)
        return columns, targets
    return rows, targets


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
            state = _WorkingSet(source, coef, target, often=len(penalties) > 1)
        else:
            state = Iterate(source, coef, subtract_fit(source, coef, target))
        for l1, l2 in np.array(penalties, np.float64).tolist():
            terms = Terms(l1, l2, bool(self.positive))
            iterations, gap, done = state.minimise(terms, Limits(self.max_iter, goal))
            if fits and not iterations and gap > _ROUNDING * size:
                # The last fit would pass for this one, and the two penalties would score alike.
                closer = Limits(min(_PATIENCE, self.max_iter), gap / 10)
                iterations, gap, _ = state.minimise(terms, closer)
            if done and iterations and len(penalties) == 1 and isinstance(state, Iterate):
                gap = state.polish(terms, goal, gap)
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

    def __init__(self, columns: Columns, coef: Array, residual: Array) -> None:
        self.columns, self.coef, self.residual = columns, coef, residual
        self._scratch = np.empty(len(coef)), np.empty(len(coef) + 1, np.int64)

    def minimise(self, terms: Terms, limits: Limits) -> tuple[int, float, bool]:
        """The passes, the gap, and whether anything but the number of passes ended the descent."""
        per_call, taken = 1 + _CELLS_PER_CALL // (1 + len(self.columns.stored.data)), 0
        most, goal, gap_share, gain_share = map(float, limits)
        while True:
            checkpoint()
            coef, residual = self.coef, self.residual
            state = State(coef, residual, coef.copy(), residual.copy(), *self._scratch)
            patience = np.inf if len(self.columns.unit) else max(_PATIENCE, taken // 2)
            part = Limits(float(min(per_call, patience, most - taken)), goal, gap_share, gain_share)
            passes, gap, goal, done = descend(self.columns, terms, part, state)
            taken, gap_share = min(taken + math.ceil(passes), int(most)), 0.0
            if done or taken >= most:
                return taken, gap, done
            self._jump(terms, sweeps=3 * taken)

    def polish(self, terms: Terms, goal: float, gap: float) -> float:
        """Go from close to the optimum to the optimum itself, if that is cheap. Returns the gap."""
        if not self._jump(terms, sweeps=10):
            return gap
        return self.minimise(terms, Limits(_PATIENCE, goal))[1]

    def _jump(self, terms: Terms, sweeps: int) -> bool:
        """Solve exactly for the present signs, dropping each column whose sign would change.

        No correlation between columns slows this down. It may cost as much as ``sweeps`` would.
        """
        (l1, l2, positive), active = terms, np.flatnonzero(self.coef)
        if len(self.columns.unit) or not 0 < len(active) <= min(30 * sweeps, 2000):
            return False
        X = self.columns.stored.data.reshape(len(self.coef), -1)[active]
        gram, coef = X @ X.T + l2 * np.eye(len(X)), self.coef[active]
        slope = X @ self.residual - l1 * np.sign(coef) - l2 * coef
        # Where solutions tie, the step among them is rounding divided by the jitter.
        jitter = 1e-9 if Cholesky.damped(gram).condition > 1e12 else 1e-12
        for _ in range(1 + 100 * sweeps // len(active)):
            free = np.flatnonzero(coef)
            step = Cholesky.damped(gram[np.ix_(free, free)], jitter).solve(slope[free])
            reach = np.divide(
                -coef[free], step, np.full(len(step), np.inf), where=step * coef[free] < 0
            )
            length = min(reach.min(), 1.0) if l1 or positive else 1.0
            coef[free] = np.where(reach == length, 0, coef[free] + length * step)
            slope[free] *= 1 - length
            if length == 1 or not coef.any():
                break
        self.residual -= (coef - self.coef[active]) @ X
        self.coef[active] = coef
        return True


class _WorkingSet:
    """`Iterate` for a table of which only a growing set of columns is copied."""

    def __init__(self, rows: Rows, coef: Array, target: Array, often: bool) -> None:
        self._rows, self._store = rows, ColumnStore(rows.design, rows.centred, often)
        self._weights, self.coef = rows.design.row_weights(), coef
        self._chosen, self._columns = np.empty(0, np.intp), dense_columns(np.empty((0, 0)))
        self._add(np.flatnonzero(coef))
        self._residual = subtract_fit(self._columns, coef[self._chosen], target)
        self._pulls = self._correlate()

    def _correlate(self) -> Array:
        weighted = self._residual * np.sqrt(self._weights)
        design = self._rows.design
        pulls = design.X.T @ weighted if design.sparse else design.power_sums(weighted)[0]
        return pulls - self._rows.means[0] * weighted.sum()

    def _add(self, new: Array) -> None:
        if not len(new):
            return
        self._chosen, old = np.concatenate([self._chosen, new]), self._columns.stored.data
        if self._rows.design.sparse:
            del old, self._columns
            self._columns = self._store.gather(self._chosen, self._weights)[0]
        else:
            values = np.concatenate([old, self._store.gather(new, self._weights)[0].stored.data])
            self._columns = dense_columns(values.reshape(len(self._chosen), -1))

    def _admit(self, terms: Terms) -> bool:
        """Add the columns that pull hardest. False if that leaves out some that want to enter."""
        squares = self._rows.spread[1]
        pulls = self._pulls if terms.positive else np.abs(self._pulls)
        # Those a little short of the threshold come too: they are likely to be next.
        excess = np.divide(
            pulls - 0.9 * terms.l1, np.sqrt(squares), np.zeros(len(pulls)), where=squares > 0
        )
        excess[self._chosen] = 0
        least = 1024 if self._rows.design.sparse else 128
        new = most_wanted(excess, max(least, int(np.count_nonzero(self.coef))))
        self._add(new)
        return np.count_nonzero(excess > 0) == len(new)

    def minimise(self, terms: Terms, limits: Limits) -> tuple[int, float, bool]:
        taken, settled = 0, False
        while True:
            gap = duality_gap(self._pulls, self._rows.spread[1], self.coef, self._residual, terms)
            if gap <= limits.gap or settled or taken >= limits.passes:
                return taken, gap, gap <= limits.gap or settled
            before, complete = len(self._chosen), self._admit(terms)
            coef = self.coef[self._chosen]
            own = Limits(limits.passes - taken, limits.gap, 0.0 if complete else 0.1)
            count, _, done = Iterate(self._columns, coef, self._residual).minimise(terms, own)
            self.coef[self._chosen], self._pulls = coef, self._correlate()
            taken += max(count, 1)
            settled = done and count <= 1 and len(self._chosen) == before  # at rounding's limit
