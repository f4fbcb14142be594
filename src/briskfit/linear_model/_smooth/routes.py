"""Which solver takes a smooth loss, and in what order it takes a path of penalties."""

import itertools
from collections.abc import Callable, Sequence

from briskfit._core.kernel import Array
from briskfit.linear_model._smooth.by_columns import ColumnNewton, suits_columns
from briskfit.linear_model._smooth.merged import MergedNewton, worth_merging
from briskfit.linear_model._smooth.newton import Newton
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.proximal import ProximalNewton
from briskfit.linear_model._smooth.solver import Result, Solver


def solver_for(
    objective: Objective, penalty: Penalty, tol: float, max_iter: int, start: Array | None = None
) -> Solver:
    kind: type[Solver]
    if penalty.l1:
        kind = ColumnNewton if suits_columns(objective) else ProximalNewton
    else:
        kind = MergedNewton if worth_merging(objective) else Newton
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
