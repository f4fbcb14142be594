"""Newton's method on a sparse table, without the columns that it has no need to tell apart.

Most words occur in one document. Under an L2 penalty, the coefficients of all the columns that
only one row uses are in proportion to that row's values, so one column of their joint length
does the work of them all. A column that no row uses has the coefficient 0.
"""

import numpy as np
import scipy.sparse as sp

from briskfit._core.inputs import Compressed, compressed
from briskfit._core.kernel import Array
from briskfit.linear_model._smooth.dual_start import suits_dual
from briskfit.linear_model._smooth.newton import Newton
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.solver import Result, Solver, Watcher
from briskfit.linear_model._table.design import WIDEST_SORTED
from briskfit.linear_model._table.sparse import merge_lone_columns


def worth_merging(objective: Objective) -> bool:
    """Whether the parameters are so many that handling them rivals a pass over the rows."""
    design = objective.design
    many = design.width * objective.outputs > max(design.cells / 16, 1000)
    return (
        design.sparse
        and many
        and not design.shift.any()
        and not (objective.is_sample or suits_dual(objective))
    )


class MergedNewton(Solver):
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
