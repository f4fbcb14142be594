"""Least squares with an L1 penalty: what coordinate descent is run on, and for how long.

A narrow table is replaced by a square root of its Gram matrix, which has the same solution and no
more rows than columns. Of a wide table, only the columns that come close to entering the
model are ever copied.
"""

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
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
    SAME_PENALTY,
    Columns,
    Limits,
    State,
    Terms,
    descend,
    duality_gap,
)
from briskfit.linear_model._squares.exact_step import exact_step
from briskfit.linear_model._squares.rows import Rows
from briskfit.linear_model._table.factors import square_root

_FEW_CELLS = 1 << 18
_CELLS_PER_CALL = 1 << 28
_ROUNDING = 1e-14
_TIGHT = 1e-6  # a tol that asks for precision before speed
_PATIENCE = 20  # passes before the first exact step
_FEW_COLUMNS, _MOST_COLUMNS = 64, 2000  # in an exact step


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
        steps = np.array(penalties, np.float64)
        for (l1, l2), lead in zip(steps.tolist(), _leads(steps.sum(axis=1).tolist()), strict=True):
            terms = Terms(l1, l2, bool(self.positive))
            iterations, gap, done = state.minimise(terms, Limits(self.max_iter, goal), lead)
            moved = iterations or (lead and isinstance(state, Iterate))
            if fits and not moved and gap > _ROUNDING * size:
                # The last fit would pass for this one, and the two penalties would score alike.
                closer = Limits(min(_PATIENCE, self.max_iter), gap / 10)
                iterations, gap, _ = state.minimise(terms, closer)
            if done and iterations and len(penalties) == 1 and isinstance(state, Iterate):
                budget = iterations / 2 if self.tol > _TIGHT else np.inf
                gap = state.polish(terms, goal, gap, budget)
            if not done:
                warnings.warn(
                    f"Objective did not converge in {self.max_iter} iterations. Duality gap: "
                    f"{gap:.3e}, tolerance: {goal:.3e}. Raise max_iter, tol or alpha.",
                    ConvergenceWarning,
                    stacklevel=4,
                )
            fits.append(Fit(state.coef.copy(), gap, iterations))
        return fits


def _leads(strengths: list[float]) -> Iterator[float]:
    """Each fall of the penalty as a share of the fall before it, or 0 if they don't compare."""
    last = 0.0
    for before, after in itertools.pairwise([strengths[0], *strengths]):
        fall = before - after
        yield fall / last if 0 < fall < 2 * last else 0.0
        last = fall


class Iterate:
    """Coefficients of some columns and their residual, both updated in place."""

    def __init__(self, columns: Columns, coef: Array, residual: Array) -> None:
        self.columns, self.coef, self.residual = columns, coef, residual
        swept, earlier = (coef.copy(), residual.copy()), (coef.copy(), residual.copy())
        scratch = np.empty(len(coef)), np.empty(len(coef) + 1, np.int64)
        self._state = State(coef, residual, *swept, *earlier, *scratch)
        self._passes_per_call = 1 + _CELLS_PER_CALL // (1 + len(columns.stored.data))

    def minimise(
        self, terms: Terms, limits: Limits, lead: float = SAME_PENALTY
    ) -> tuple[int, float, bool]:
        """The passes, the gap, and whether anything but the number of passes ended the descent."""
        most, goal, gap_share, gain_share = map(float, limits)
        taken, patience = 0, np.inf if len(self.columns.unit) else self._price()
        while True:
            checkpoint()
            passes = float(min(self._passes_per_call, patience, most - taken))
            part = Limits(passes, goal, gap_share, gain_share)
            passes, gap, goal, done = descend(self.columns, terms, part, self._state, lead)
            lead = SAME_PENALTY
            taken, gap_share = min(taken + math.ceil(passes), int(most)), 0.0
            if done or taken >= most:
                return taken, gap, done
            if taken >= (price := self._price()) or taken >= most / 2:
                self._jump(terms, most_drops=10 * taken)
            patience = max(patience, price, taken // 2)

    def polish(self, terms: Terms, goal: float, gap: float, budget: float) -> float:
        """Go from near the optimum to the optimum, within a budget of passes. Returns the gap."""
        cheap = np.count_nonzero(self.coef) <= _FEW_COLUMNS or self._price() <= budget
        if not (cheap and self._jump(terms, most_drops=_PATIENCE)):
            return gap
        return self.minimise(terms, Limits(_PATIENCE, goal))[1]

    def _price(self) -> int:
        """About how many passes cost as much as an exact step."""
        return _PATIENCE + int(np.count_nonzero(self.coef)) // 8

    def _jump(self, terms: Terms, most_drops: int) -> bool:
        """Take an exact step, if the columns are dense and not too many."""
        active = np.flatnonzero(self.coef)
        if len(self.columns.unit) or not 0 < len(active) <= _MOST_COLUMNS:
            return False
        X, before = self.columns.stored.data.reshape(len(self.coef), -1)[active], self.coef[active]
        self.coef[active] = after = exact_step(X, self.residual, before, terms, most_drops)
        self.residual -= (after - before) @ X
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

    def minimise(
        self, terms: Terms, limits: Limits, lead: float = SAME_PENALTY
    ) -> tuple[int, float, bool]:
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
