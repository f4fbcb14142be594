"""A start for logistic regression on a table with about as many columns as rows, or more.

There the classes nearly separate, and the rows' curvatures change so much on the way to the optimum
that Newton's method needs many passes. Rows that are nearly orthogonal can be fitted one at a time
instead. Newton's method then checks the result, and finishes whatever is left.
"""

import numpy as np

from briskfit._core import losses
from briskfit._core.kernel import Array
from briskfit._core.threads import checkpoint
from briskfit.linear_model._smooth.dual_sweeps import Duals, sweep
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.small_sparse import MOST_WORK

_PATIENCE = 15  # sweeps in which the gap must halve


def suits_dual(objective: Objective) -> bool:
    design = objective.design
    if objective.loss not in (losses.LOG, losses.MULTINOMIAL) or objective.is_sample:
        return False
    if design.sparse:
        small = objective.work() < MOST_WORK  # then Newton's method runs in one kernel
        return design.width >= len(design) * (2 if small else 0.5) and objective.outputs == 1
    return design.width >= 1.25 * len(design)


def slows_dual(loadings: Array, objective: Objective) -> bool:
    """Whether common factors make the rows too alike. Newton's method allows for them."""
    width, rows = objective.design.width, len(objective.design)
    return bool(np.vdot(loadings, loadings) / width > width / (width + 3 * rows))


def dual_start(
    objective: Objective, penalty: Penalty, share: float, floor: float
) -> tuple[Array | None, bool]:
    """Parameters within ``share`` of the objective plus ``floor``, or as near as comes quickly.

    They are None if they may well be worse than zeros. The second result says if they are near.
    """
    design, (size, outputs), rows = objective.design, objective.shape, len(objective.y)
    (means, spreads), classes = objective.spread(), max(outputs, 2)
    scaling = penalty.intercept_scaling if objective.intercept else None
    # Centring helps the sweeps to converge, but it is not worth its cost near the origin.
    distance = np.square(means + design.shift).sum() * design.total_weight()
    near_origin = distance * min(200, rows / 3) < spreads.sum()
    offsets = -design.shift if scaling or near_origin else means * (not design.sparse)
    source, squares = design.single_rows(offsets)
    # A free intercept is a penalised one whose anchor moves after each sweep (the method of
    # multipliers). Its column must outweigh what the others can do in its place.
    rival = squares.mean() / rows + np.square(means - offsets).sum()
    duals = Duals(
        costs=design.row_weights() / penalty.l2,
        squares=squares,
        constant=float(scaling**2 if scaling else 2 * rival * objective.intercept),
        chances=(objective.y[:, None] == np.arange(classes)).astype(np.float64),
        coef=np.zeros((outputs, size)),
        totals=np.zeros(outputs),
        scores=np.empty(classes),
        moves=np.empty(classes),
    )
    order, gaps, near = np.arange(rows), [0.0], False
    own = order * classes + objective.y.astype(np.intp)
    while not near and (len(gaps) < _PATIENCE + 2 or gaps[-1] < gaps[-1 - _PATIENCE] / 2):
        checkpoint()
        gaps.append(sweep(source, duals, order, len(gaps), 0.1 * gaps[-1] / (rows * classes)))
        if scaling is None:
            duals.coef[:, -1] += (
                0.75 * duals.constant * duals.totals
            )  # a whole move would overshoot
        least_loss = duals.costs @ (1 - duals.chances.take(own))
        value = least_loss + np.square(duals.coef[:, :-1]).sum() / 2
        near = bool(gaps[-1] <= share * (value + floor / penalty.l2))
    if not near and not gaps[-1] < 0.3 * duals.costs.sum():
        return None, False
    params = duals.coef.T.copy()
    params[-1] -= offsets @ params[:-1]
    return params, near
