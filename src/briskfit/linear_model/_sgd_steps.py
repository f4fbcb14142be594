"""Stochastic gradient descent on one linear score or eight, a row at a time.

A step must cost no more than its row's stored cells, so whatever concerns all coefficients is lazy:

- The coefficients are ``scale * coef``, and the L2 penalty shrinks ``scale`` alone. Where columns
  have penalties of their own, shrinkage is noted as a debt and paid before it reaches one per cent.
- The L1 penalty is owed to every coefficient alike, and each pays when a row touches it (the
  cumulative penalty of Tsuruoka, Tsujii and Ananiadou).
- The sum of all iterates, for averaging, is ``sums + scale_sum * coef``.
"""

from typing import Any

import numpy as np

from briskfit._core.fastmath import exp
from briskfit._core.kernel import Array, helper
from briskfit._core.losses import HINGE, LOG, PERCEPTRON, evaluate
from briskfit._core.rows import column_of, span
from briskfit._core.simd import prefetch, select
from briskfit.linear_model._sgd_lanes import get, is_nonzero, put, zero_for
from briskfit.linear_model._sgd_logistic import note_margin, noted_loss
from briskfit.linear_model._sgd_rows import add, advance, dot
from briskfit.linear_model._sgd_state import (
    INTERCEPT,
    INTERCEPT_SUM,
    LABEL,
    LOSS,
    PA1,
    PA2,
    SCORE,
    SIZE,
    Data,
    Model,
    Plan,
)

SMALLEST_SCALE = 1e-4

_ROWS_AHEAD = 12
_CELLS_AHEAD = 256
_CACHED_CELLS = 1 << 13
_STEEPEST = 1e12


@helper
def _fetch(data: Data, columns: Any, order: Array, step: int) -> None:
    """Ask for the first lines of a coming row; the processor follows a longer one by itself."""
    X, last = data.X, len(order) - 1
    row = order[np.uint64(min(step + _ROWS_AHEAD, last))]
    start, stop = span(X.starts, X.width, row)
    stop = min(stop, start + _CELLS_AHEAD)
    prefetch(data.targets, row)
    if len(data.weights):
        prefetch(data.weights, row)
    prefetch(X.cells, stop - 1)
    if columns is None:
        for index in range(start, stop, 8):
            prefetch(X.cells, index)
    else:
        prefetch(X.starts, order[np.uint64(min(step + 2 * _ROWS_AHEAD, last))])
        prefetch(columns, stop - 1)
        while start < stop:  # in long strides, so that their number is easy to guess
            for line in range(4):
                prefetch(X.cells, start + 8 * line)
            prefetch(columns, start)
            prefetch(columns, start + 16)
            start = advance(start, 32, stop)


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
def settle(model: Model, clock: Any, labels: Any) -> None:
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
def _sides(data: Data, row: int, tally: Array, zero: Any) -> Any:
    """For each lane: 1 if the row is of its class and otherwise -1, and the row's weight there."""
    weight = data.weights[row] if len(data.weights) else 1.0
    own_weight = data.own_weights[row] if len(data.own_weights) else weight
    own = get(tally, LABEL, zero) == data.targets[row]
    return select(own, zero + 1.0, zero - 1.0), select(own, zero + own_weight, zero + weight)


@helper
def _respond_to_hinge(gap: Any, sign: Any, weight: Any, rate: float, zero: Any) -> Any:
    """Most rows clear the margin, and the sooner that is known, the less a wrong guess costs."""
    if not is_nonzero(select(gap < 0, zero, zero + 1.0)):
        return zero, zero
    return select(gap < 0, zero, gap * weight), select(gap < 0, zero, sign * weight * rate)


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
    """(weighted loss, step size) of each lane, under any loss and schedule."""
    target, zero = data.targets[row], zero_for(labels)
    put(tally, SIZE, _sides(data, row, tally, zero)[1])
    put(tally, SCORE, score)
    for lane in range(len(labels)):
        y = target if labels[0] < 0 else select(target == labels[lane], 1.0, plan.miss)
        cost, size = SCORE * len(labels) + lane, SIZE * len(labels) + lane
        terms, weight = evaluate(plan.loss, plan.epsilon, y, tally[cost]), tally[size]
        tally[cost], tally[size] = weight * terms[0], _step_size(plan, rate, terms, weight, cells)
    return get(tally, SCORE, zero), get(tally, SIZE, zero)


@helper
def visit(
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
        if len(X.cells) > _CACHED_CELLS:
            _fetch(data, X.columns, order, step)
        row, rate = order[step], rates[step]
        start, stop = span(X.starts, X.width, row)
        cells = X.cells[np.uint64(start) : np.uint64(stop)]
        score = dot(cells, X.columns, start, model.coef, zero) * clock["scale"] + intercept
        if plan.loss in (HINGE, PERCEPTRON) and plan.schedule < PA1:
            sign, weight = _sides(data, np.uint64(row), tally, zero)
            gap = zero + np.float64(plan.loss == HINGE) - sign * score
            cost, size = _respond_to_hinge(gap, sign, weight, rate, zero)
        elif plan.loss == LOG:
            sign, weight = _sides(data, np.uint64(row), tally, zero)
            chance = note_margin(model, step, sign * score, weight, len(labels))
            cost, size = zero, chance * (sign * weight * rate)
        else:
            cost, size = _respond(data, np.uint64(row), cells, score, rate, plan, tally, labels)
        loss += cost

        if len(model.leverage):
            clock["debt"] += rate * plan.l2
        else:
            clock["scale"] *= max(0.0, 1 - rate * plan.l2)
        if clock["scale"] < SMALLEST_SCALE or clock["debt"] > most_debt:
            settle(model, clock, labels)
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
    if plan.loss == LOG:
        loss += noted_loss(model, len(rates), len(labels), zero)
    put(tally, INTERCEPT, intercept)
    put(tally, LOSS, loss)
    clock["t"] = t + len(rates)
