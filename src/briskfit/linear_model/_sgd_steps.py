"""Stochastic gradient descent on one linear score or eight, a row at a time.

A step must cost no more than its row's stored cells, so whatever concerns all coefficients is lazy:

- The coefficients are ``scale * coef``, and the L2 penalty shrinks ``scale`` alone. Where columns
  have penalties of their own, shrinkage is noted as a debt and paid before it reaches one per cent.
- The L1 penalty is owed to every coefficient alike, and each pays when a row touches it (the
  cumulative penalty of Tsuruoka, Tsujii and Ananiadou).
- The sum of all iterates, for averaging, is ``sums + scale_sum * coef``.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.fastmath import exp, log
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.losses import HINGE, PERCEPTRON, evaluate
from briskfit._core.random import derive, shuffle
from briskfit._core.rows import Rows, column_of, span
from briskfit._core.simd import prefetch, select
from briskfit.linear_model._sgd_lanes import add, dot, get, is_nonzero, put, zero_for

SCHEDULES = ("constant", "adaptive", "optimal", "invscaling", "pa1", "pa2")
CONSTANT, ADAPTIVE, OPTIMAL, INVSCALING, PA1, PA2 = range(len(SCHEDULES))

_ROWS_AHEAD = 8
_CELLS_AHEAD = 256
_STEEPEST = 1e12
_LEAST_RATE = 1e-6  # the adaptive schedule stops here


class Plan(NamedTuple):
    """What stays the same through a fit."""

    loss: int
    epsilon: float
    miss: float  # the target of a row outside the class: 0, or -1 under a regression loss
    l1: float
    l2: float
    schedule: int
    alpha: float
    power: float
    boost: float  # multiplies every rate
    ceiling: float  # the optimal schedule stays below ceiling / t**0.25
    intercept_rate: float
    curvature: float  # if not 0, a step that would raise its own row's loss is shortened
    average_from: float
    shuffle: bool
    tol: float  # negative for none
    patience: int
    validated: bool  # whether the caller judges each epoch


class Data(NamedTuple):
    X: Rows
    targets: Array  # numbers, or class numbers
    weights: Array  # empty for none
    own_weights: Array  # if not empty, these hold instead in the score of a row's own class


class Model(NamedTuple):
    """Arrays have an entry per column, and an entry has a lane per score."""

    coef: Array
    sums: Array  # empty without averaging
    paid: Array  # the L1 penalty applied so far; empty without one
    leverage: Array  # one number per standardised column, 1 / its scale; or empty
    tally: Array  # the entries named below


LABEL, INTERCEPT, INTERCEPT_SUM, LOSS, SCORE, SIZE = range(6)

#: The scalars that change during a fit, and that its lanes share.
CLOCK = np.dtype(
    [(name, float) for name in ("t", "eta", "owed", "scale", "scale_sum", "debt")]
    + [(name, np.int64) for name in ("key", "position", "epochs")]
)
#: Each lane's progress. ``epochs`` is 0 until it has converged.
PROGRESS = np.dtype(
    [(name, float) for name in ("total_weight", "objective", "best")]
    + [(name, np.int64) for name in ("stale", "epochs")]
)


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


@helper
def _fetch(data: Data, columns: Any, order: Array, step: int) -> None:
    """Ask for the first lines of a coming row; the processor follows a longer one by itself."""
    X, last = data.X, len(order) - 1
    row = order[np.uint64(min(step + _ROWS_AHEAD, last))]
    start, stop = span(X.starts, X.width, row)
    stop = min(stop, start + _CELLS_AHEAD)
    for index in range(start, stop, 8):
        prefetch(X.cells, index)
    prefetch(X.cells, stop - 1)
    prefetch(data.targets, row)
    if len(data.weights):
        prefetch(data.weights, row)
    if columns is not None:
        prefetch(X.starts, order[np.uint64(min(step + 2 * _ROWS_AHEAD, last))])
        for index in range(start, stop, 16):
            prefetch(columns, index)


@helper(reorder=True)
def _squared_length(cells: Array) -> float:
    total = 0.0
    for index in range(len(cells)):
        total += np.float64(cells[index]) * cells[index]
    return total


@helper
def _pay_l1(columns: Any, start: int, count: int, model: Model, clock: Any, zero: Any) -> None:
    """Move each touched coefficient towards zero by what it owes, but not past zero."""
    owed, scale, scale_sum = clock["owed"], clock["scale"], clock["scale_sum"]
    unscale = 1 / scale
    for index in range(count):
        column = column_of(columns, start, index)
        due = owed * model.leverage[column] if len(model.leverage) else owed
        old, paid = get(model.coef, column, zero), get(model.paid, column, zero)
        lowered, raised = old - (paid + due) * unscale, old - (paid - due) * unscale
        lowered, raised = select(lowered > 0, lowered, zero), select(raised < 0, raised, zero)
        new = select(old > 0, lowered, select(old < 0, raised, old))
        put(model.coef, column, new)
        put(model.paid, column, paid + (new - old) * scale)
        if len(model.sums):
            put(model.sums, column, get(model.sums, column, zero) - (new - old) * scale_sum)


@helper(inline=False)
def _settle(model: Model, clock: Any, labels: Any) -> None:
    """Bring ``coef`` and ``sums`` up to date."""
    coef, scale, scale_sum, debt = model.coef, clock["scale"], clock["scale_sum"], clock["debt"]
    for index in range(len(model.sums)):
        model.sums[index] += scale_sum * coef[index]
    if debt:
        for column in range(len(model.leverage)):
            kept = exp(-debt * model.leverage[column] * model.leverage[column])
            put(coef, column, get(coef, column, zero_for(labels)) * kept)
    elif scale != 1:
        for index in range(len(coef)):
            coef[index] *= scale
    clock["scale"], clock["scale_sum"], clock["debt"] = 1.0, 0.0, 0.0


@helper
def _step_size(plan: Plan, rate: float, terms: Any, weight: float, cells: Array) -> float:
    """The multiple of the row to add to the coefficients."""
    value, gradient, hessian = terms
    step = rate * weight
    if plan.schedule >= PA1 or (plan.curvature > 0 and hessian > 0):
        length = _squared_length(cells)
        if plan.schedule == PA1:
            step = weight * min(rate, value / length) if length else 0.0
        elif plan.schedule == PA2:
            step = weight * value / (length + 0.5 / rate)
        elif step * hessian * (length + plan.intercept_rate) > 2:
            step = 1 / (hessian * (length + plan.intercept_rate))
        step = step if length < np.inf else np.nan  # an overflow must show, not stall the fit
    return -step * min(max(gradient, -_STEEPEST), _STEEPEST)


@helper
def _respond(
    data: Data,
    row: int,
    cells: Array,
    score: Any,
    rate: float,
    plan: Plan,
    tally: Array,
    labels: Any,
) -> Any:
    """(weighted loss, step size) of each lane."""
    target, zero = data.targets[row], zero_for(labels)
    weight = data.weights[row] if len(data.weights) else 1.0
    own_weight = data.own_weights[row] if len(data.own_weights) else weight
    if plan.loss in (HINGE, PERCEPTRON) and plan.schedule < PA1:  # the defaults: all lanes at once
        own = get(tally, LABEL, zero) == target
        sign, weights = (
            select(own, zero + 1.0, zero - 1.0),
            select(own, zero + own_weight, zero + weight),
        )
        gap = zero + np.float64(plan.loss == HINGE) - sign * score
        return select(gap < 0, zero, gap * weights), select(gap < 0, zero, sign * weights * rate)
    put(tally, SCORE, score)
    for lane in range(len(labels)):
        own, at = target == labels[lane], SCORE * len(labels) + lane
        y = target if labels[0] < 0 else select(own, 1.0, plan.miss)
        terms, lane_weight = (
            evaluate(plan.loss, plan.epsilon, y, tally[at]),
            select(own, own_weight, weight),
        )
        tally[at] = lane_weight * terms[0]
        tally[SIZE * len(labels) + lane] = _step_size(plan, rate, terms, lane_weight, cells)
    return get(tally, SCORE, zero), get(tally, SIZE, zero)


@helper
def _visit(
    data: Data,
    labels: Any,
    order: Array,
    rates: Array,
    plan: Plan,
    model: Model,
    clock: Any,
    most_debt: float,
) -> None:
    """One step for each of ``rates``, on the first rows of ``order``."""
    X, tally, zero = data.X, model.tally, zero_for(labels)
    intercept, loss, t = get(tally, INTERCEPT, zero), get(tally, LOSS, zero), clock["t"]
    for step in range(len(rates)):
        _fetch(data, X.columns, order, step)
        row, rate = order[step], rates[step]
        start, stop = span(X.starts, X.width, row)
        cells = X.cells[np.uint64(start) : np.uint64(stop)]
        score = dot(cells, X.columns, start, model.coef, zero) * clock["scale"] + intercept
        cost, size = _respond(data, np.uint64(row), cells, score, rate, plan, tally, labels)
        loss += cost

        if len(model.leverage):
            clock["debt"] += rate * plan.l2
        else:
            clock["scale"] *= max(0.0, 1 - rate * plan.l2)
        if clock["scale"] < 1e-4 or clock["debt"] > most_debt:
            _settle(model, clock, labels)
        if is_nonzero(size):
            intercept += size * plan.intercept_rate
            factor = size * (1 / clock["scale"])
            add(cells, X.columns, start, model.coef, factor)
            if clock["scale_sum"]:
                add(cells, X.columns, start, model.sums, factor * -clock["scale_sum"])
        if plan.l1:
            clock["owed"] += rate * plan.l1
            _pay_l1(X.columns, start, len(cells), model, clock, zero)
        if t + step >= plan.average_from:
            clock["scale_sum"] += clock["scale"]
            put(tally, INTERCEPT_SUM, get(tally, INTERCEPT_SUM, zero) + intercept)
    put(tally, INTERCEPT, intercept)
    put(tally, LOSS, loss)
    clock["t"] = t + len(rates)


@helper(reorder=True)
def _penalty(plan: Plan, model: Model, width: int, zero: Any) -> Any:
    sizes = squares = zero
    for column in range(width):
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
    """Say whether a lane has converged or overflowed."""
    clock["position"], clock["epochs"], news = 0, clock["epochs"] + 1, False
    for lane in range(len(lanes)):
        progress = lanes[lane]
        if not progress["epochs"]:
            progress["objective"] = tally[SCORE * stride + lane] / progress["total_weight"]
            if not plan.validated:
                judge(progress["objective"], plan, clock, progress)
            news |= progress["epochs"] > 0 or not progress["objective"] < np.inf
    return news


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
) -> None:
    """Take about ``budget`` steps, or fewer if ``last_epoch`` ends or a lane converges first.

    ``labels`` has each lane's class to tell from the rest, or -1 for regression. ``lanes`` has a
    `PROGRESS` for those in use, ``clocks`` has one `CLOCK`, and ``rates`` is scratch.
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
        _visit(data, labels, rest, now, plan, model, clock, most_debt)
        clock["position"] += len(now)
        budget -= len(now)
        if len(now) == len(rest):
            _settle(model, clock, labels)
            penalty = _penalty(plan, model, data.X.width, zero) * (
                len(order) if plan.schedule < PA1 else 0
            )
            put(model.tally, SCORE, get(model.tally, LOSS, zero) + penalty)
            put(model.tally, LOSS, zero)
            if _end_epoch(plan, model.tally, clock, lanes, len(labels)):
                return
