"""SGD's outer loop: shuffle, follow the schedule, and judge each epoch by its objective."""

from typing import Any

import numpy as np

from briskfit._core.fastmath import exp, log
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import derive, shuffle
from briskfit._core.simd import select
from briskfit.linear_model._sgd_lanes import get, put, zero_for
from briskfit.linear_model._sgd_state import (
    ADAPTIVE,
    INVSCALING,
    LOSS,
    OPTIMAL,
    PA1,
    SCORE,
    Data,
    Model,
    Plan,
)
from briskfit.linear_model._sgd_steps import SMALLEST_SCALE, settle, visit

_LEAST_RATE = 1e-6  # the adaptive schedule stops here


@helper
def _fill_rates(plan: Plan, eta: float, t: float, rates: Array) -> None:
    """The next steps' rates, in one loop that vectorises."""
    if plan.schedule == OPTIMAL:
        for step in range(len(rates)):
            rates[step] = plan.boost / (1 / eta + plan.alpha * (t + step - 1))
        for step in range(len(rates) if plan.ceiling < np.inf else 0):
            rates[step] = min(rates[step], plan.ceiling / np.sqrt(np.sqrt(t + step)))
    elif plan.schedule == INVSCALING:
        for step in range(len(rates)):
            rates[step] = plan.boost * eta * exp(-plan.power * log(t + step))
    else:
        for step in range(len(rates)):
            rates[step] = plan.boost * eta


@helper(reorder=True)
def _penalty(plan: Plan, model: Model, width: int, zero: Any) -> Any:
    sizes = squares = zero
    for column in range(width if plan.l1 or plan.l2 else 0):
        size = get(model.coef, column, zero) * (
            model.leverage[column] if len(model.leverage) else 1.0
        )
        sizes += select(size < 0, zero - size, size)
        squares += size * size
    return sizes * plan.l1 + squares * (plan.l2 / 2)


@helper
def judge(cost: float, plan: Plan, clock: Any, progress: Any) -> None:
    """Apply the stopping rule to a lane, after an epoch that ended at this cost."""
    stalled = plan.tol >= 0 and cost > progress["best"] - plan.tol
    progress["stale"] = progress["stale"] + 1 if stalled else 0
    progress["best"] = min(progress["best"], cost)
    if progress["stale"] >= plan.patience:
        if plan.schedule == ADAPTIVE and clock["eta"] > _LEAST_RATE:
            clock["eta"], progress["stale"] = clock["eta"] / 5, 0
        else:
            progress["epochs"] = clock["epochs"]


@helper
def _end_epoch(plan: Plan, tally: Array, clock: Any, lanes: Array, stride: int) -> bool:
    """Say whether a lane has converged or overflowed. Its ``SCORE`` holds its penalty now.

    The loss was gathered all through the epoch, so it is paired with the mean of the penalties at
    the two ends. With the last one alone, an epoch that happens to end on small coefficients sets a
    record that stops the fit.
    """
    clock["position"], clock["epochs"], news = 0, clock["epochs"] + 1, False
    for lane in range(len(lanes)):
        progress = lanes[lane]
        if not progress["epochs"]:
            penalty = tally[SCORE * stride + lane]
            earlier = progress["penalty"] if clock["epochs"] > 1 else penalty
            cost = tally[LOSS * stride + lane] + (earlier + penalty) / 2
            progress["penalty"], progress["objective"] = penalty, cost / progress["total_weight"]
            if not plan.validated:
                judge(progress["objective"], plan, clock, progress)
            news |= progress["epochs"] > 0 or not progress["objective"] < np.inf
    return news


@helper
def _coast(plan: Plan, rates: Array, clock: Any) -> bool:
    """Take these steps without reading a row, if it is known that they only shrink the scale."""
    scale = clock["scale"]
    for step in range(len(rates) if clock["least_scale"] < scale else 0):
        scale *= max(0.0, 1 - rates[step] * plan.l2)
    if scale > max(clock["least_scale"], SMALLEST_SCALE):
        clock["scale"], clock["t"] = scale, clock["t"] + len(rates)
        return True
    clock["least_scale"] = np.inf
    return False


@helper
def _is_worth_a_look(tally: Array, clock: Any, stride: int) -> bool:
    loss = 0.0
    for lane in range(stride):
        loss += tally[LOSS * stride + lane]
    return loss == 0 and clock["least_scale"] == np.inf and clock["epochs"] >= clock["next_look"]


@kernel
def descend(
    data: Data,
    labels: tuple[int, ...],
    order: Array,
    rates: Array,
    plan: Plan,
    model: Model,
    clocks: Array,
    lanes: Array,
    budget: int,
    last_epoch: int,
) -> bool:
    """Take about ``budget`` steps, or fewer if ``last_epoch`` ends or a lane converges first.

    ``labels`` has each lane's class to tell from the rest, or -1 for regression. ``lanes`` has a
    `PROGRESS` for those in use, ``clocks`` has one `CLOCK`, and ``rates`` is scratch.

    Returns whether an epoch without loss has just ended, so that the next ones may coast.
    """
    clock, zero, strongest = clocks[0], zero_for(labels), 0.0
    for column in range(len(model.leverage)):
        strongest = max(strongest, model.leverage[column])
    most_debt = 0.01 / (strongest * strongest)
    while budget > 0 and clock["epochs"] < last_epoch:
        if clock["position"] == 0 and plan.shuffle:
            shuffle(order, derive(clock["key"], np.int64(clock["t"])))
        rest = order[clock["position"] :]
        now = rates[: min(len(rates), len(rest))]
        _fill_rates(plan, clock["eta"], clock["t"], now)
        if not _coast(plan, now, clock):
            visit(data, labels, rest, now, plan, model, clock, most_debt)
        clock["position"] += len(now)
        budget -= len(now)
        if len(now) == len(rest):
            clock["least_scale"] /= clock["scale"]
            settle(model, clock, labels)
            steps = len(order) if plan.schedule < PA1 else 0
            put(model.tally, SCORE, _penalty(plan, model, data.X.width, zero) * steps)
            news = _end_epoch(plan, model.tally, clock, lanes, len(labels))
            look = _is_worth_a_look(model.tally, clock, len(labels))
            put(model.tally, LOSS, zero)
            if news or look:
                return look
    return False
