"""Which solver takes a smooth loss, and in what order it takes a path of penalties."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from briskfit._core.inputs import Compressed, compressed
from briskfit._core.kernel import Array
from briskfit.linear_model._smooth.by_columns import ColumnNewton, suits_columns
from briskfit.linear_model._smooth.dual_start import suits_dual
from briskfit.linear_model._smooth.newton import Newton, Result, Solver, Watcher
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.proximal import ProximalNewton
from briskfit.linear_model._table.design import WIDEST_SORTED
from briskfit.linear_model._table.sparse import merge_lone_columns


def solver_for(
    objective: Objective, penalty: Penalty, tol: float, max_iter: int, start: Array | None = None
) -> Solver:
    kind: type[Solver]
    if penalty.l1:
        kind = ColumnNewton if suits_columns(objective) else ProximalNewton
    else:
        kind = _MergedNewton if _worth_merging(objective) else Newton
    return kind(objective, tol, max_iter, start)


def follow_path(penalties: Sequence[Penalty], solver: Callable[[Penalty], Solver]) -> list[Result]:
    """A result for each penalty. Those of one mixture are solved from strong to weak."""

    def mixture(index: int) -> float:
        l1, l2 = penalties[index].l1, penalties[index].l2
        return round(l1 / (l1 + l2), 9) if l1 else 0.0

    order = sorted(
        range(len(penalties)), key=lambda n: (mixture(n), -penalties[n].l1 - penalties[n].l2)
    )
    results = {}
    for _, group in itertools.groupby(order, mixture):
        indices = list(group)
        follower = solver(penalties[indices[0]])
        results.update({index: follower.minimise(penalties[index]) for index in indices})
    return [results[index] for index in range(len(penalties))]


def _worth_merging(objective: Objective) -> bool:
    """Whether the parameters are so many that handling them rivals a pass over the rows."""
    design = objective.design
    many = design.width * objective.outputs > max(design.cells / 16, 1000)
    return (
        design.sparse
        and many
        and not design.shift.any()
        and not (objective.is_sample or suits_dual(objective))
    )


class _MergedNewton(Solver):
    """Newton's method on a sparse table, without the columns that it has no need to tell apart.

    Most words occur in one document. Under an L2 penalty, the coefficients of all the columns that
    only one row uses are in proportion to that row's values, so one column of their joint length
    does the work of them all. A column that no row uses has the coefficient 0.
    """

    def __init__(
        self, objective: Objective, tol: float, max_iter: int, start: Array | None = None
    ) -> None:
        X, (rows, width) = objective.design.X, objective.design.X.shape
        merged = Compressed(
            np.empty(X.nnz), np.empty(X.nnz, np.int32), np.zeros(rows + 1, np.int64)
        )
        owners, shares = np.full(width, -1, np.int32), np.zeros(width)
        count = max(
            1, merge_lone_columns(compressed(X), np.zeros(width, np.uint8), owners, shares, merged)
        )
        cells = merged.indptr[-1]
        starts = merged.indptr.astype(X.indptr.dtype)
        small = sp.csr_array((merged.data[:cells], merged.indices[:cells], starts), (rows, count))
        if count <= WIDEST_SORTED:
            small.sort_indices()
        # Orthonormal columns that map the merged parameters to the others, the intercept included.
        layout = np.append(shares, 1), np.append(np.maximum(owners, 0), count), np.arange(width + 2)
        self._basis = sp.csr_array(layout, (width + 1, count + 1))
        start = None if start is None else self._basis.T @ start
        self._newton = Newton(objective.on_columns(small), tol, max_iter, start)

    def minimise(self, penalty: Penalty, watch: Watcher | None = None) -> Result:
        def relay(params: Array, value: float) -> bool:
            return watch is not None and watch(self._basis @ params, value)

        result = self._newton.minimise(penalty, relay if watch else None)
        return result._replace(params=self._basis @ result.params)
