"""Stochastic gradient descent on one linear score, a row at a time.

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
from briskfit._core.losses import evaluate
from briskfit._core.random import derive, shuffle
from briskfit._core.rows import Rows, column_of, span
from briskfit._core.simd import prefetch, select

SCHEDULES = ("constant", "adaptive", "optimal", "invscaling", "pa1", "pa2")
CONSTANT, ADAPTIVE, OPTIMAL, INVSCALING, PA1, PA2 = range(len(SCHEDULES))

_ROWS_AHEAD = 8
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
    intercept_rate: float
    guarded: bool  # whether a step that would raise its own row's loss is shortened
    average_from: float
    shuffle: bool
    total_weight: float
    tol: float  # negative for none
    patience: int
    validated: bool  # whether the caller judges each epoch


class Model(NamedTuple):
    coef: Array
    sums: Array  # empty without averaging
    paid: Array  # the L1 penalty applied so far; empty without one
    leverage: Array  # 1 / scale of each standardised column; empty if none is


#: The scalars that change as one score is fitted, as a record.
PROGRESS = np.dtype(
    [(name, float) for name in ("t", "eta", "intercept", "intercept_sum", "owed", "loss", "best")]
    + [(name, float) for name in ("scale", "scale_sum", "debt", "objective")]
    + [(name, np.int64) for name in ("key", "position", "epochs", "stale", "converged")]
)


@helper
def _fill_rates(plan: Plan, eta: float, t: float, rates: Array) -> None:
    """The next steps' rates, in one loop that vectorises."""
    if plan.schedule == OPTIMAL:
        for step in range(len(rates)):
            rates[step] = plan.boost / (1 / eta + plan.alpha * (t + step - 1))
    elif plan.schedule == INVSCALING:
        for step in range(len(rates)):
            rates[step] = plan.boost * eta * exp(-plan.power * log(t + step))
    else:
        for step in range(len(rates)):
            rates[step] = plan.boost * eta


@helper
def _fetch_start(starts: Any, row: int) -> None:
    if starts is not None:
        prefetch(starts, row)


@helper
def _fetch(cells: Array, columns: Any, start: int, stop: int) -> None:
    """Ask for a row's first lines; the processor follows a longer row by itself."""
    stop = min(stop, start + 256)
    for index in range(start, stop + 7, 8):
        prefetch(cells, min(index, stop - 1))
    if columns is not None:
        for index in range(start, stop + 15, 16):
            prefetch(columns, min(index, stop - 1))


@helper(reorder=True)
def _dot(cells: Array, columns: Any, start: int, coef: Array) -> float:
    total = 0.0
    for index in range(len(cells)):
        total += cells[index] * coef[column_of(columns, start, index)]
    return total


@helper(reorder=True)
def _squared_length(cells: Array) -> float:
    total = 0.0
    for index in range(len(cells)):
        total += np.float64(cells[index]) * cells[index]
    return total


@helper
def _add(cells: Array, columns: Any, start: int, factor: float, coef: Array) -> None:
    for index in range(len(cells)):
        coef[column_of(columns, start, index)] += factor * cells[index]


@helper
def _pay_l1(columns: Any, start: int, count: int, model: Model, state: Any) -> None:
    """Move each touched coefficient towards zero by what it owes, but not past zero."""
    owed, scale, scale_sum = state["owed"], state["scale"], state["scale_sum"]
    unscale = 1 / scale
    for index in range(count):
        column = column_of(columns, start, index)
        due = owed * model.leverage[column] if len(model.leverage) else owed
        old, paid = model.coef[column], model.paid[column]
        lowered = max(0.0, old - (due + paid) * unscale)
        raised = min(0.0, old + (due - paid) * unscale)
        new = select(old > 0, lowered, select(old < 0, raised, old))
        model.coef[column], model.paid[column] = new, paid + scale * (new - old)
        if len(model.sums):
            model.sums[column] -= scale_sum * (new - old)


@helper(inline=False)
def _settle(model: Model, state: Any) -> None:
    """Bring ``coef`` and ``sums`` up to date."""
    coef, scale, scale_sum, debt = model.coef, state["scale"], state["scale_sum"], state["debt"]
    for column in range(len(model.sums)):
        model.sums[column] += scale_sum * coef[column]
    if debt:
        for column in range(len(coef)):
            coef[column] *= exp(-debt * model.leverage[column] * model.leverage[column])
    elif scale != 1:
        for column in range(len(coef)):
            coef[column] *= scale
    state["scale"], state["scale_sum"], state["debt"] = 1.0, 0.0, 0.0


@helper
def _step_size(plan: Plan, rate: float, terms: Any, weight: float, cells: Array) -> float:
    """The multiple of the row to add to the coefficients."""
    value, gradient, hessian = terms
    step = rate * weight
    if plan.schedule >= PA1 or (plan.guarded and hessian > 0):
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
def _visit(
    X: Rows,
    targets: Array,
    label: int,
    weights: Array,
    order: Array,
    rates: Array,
    plan: Plan,
    model: Model,
    state: Any,
    most_debt: float,
) -> None:
    """One step for each of ``rates``, on the first rows of ``order``."""
    intercept, loss, t = state["intercept"], state["loss"], state["t"]
    for step in range(len(rates)):
        coming = order[min(step + _ROWS_AHEAD, len(order) - 1)]
        _fetch_start(X.starts, order[min(step + 2 * _ROWS_AHEAD, len(order) - 1)])
        start, stop = span(X.starts, X.width, coming)
        _fetch(X.cells, X.columns, start, stop)
        prefetch(targets, coming)
        prefetch(weights, coming)

        row, rate = order[step], rates[step]
        start, stop = span(X.starts, X.width, row)
        cells, weight = X.cells[start:stop], weights[row] if len(weights) else 1.0
        target = targets[row] if label < 0 else select(targets[row] == label, 1.0, plan.miss)
        score = state["scale"] * _dot(cells, X.columns, start, model.coef) + intercept
        terms = evaluate(plan.loss, plan.epsilon, target, score)
        loss += weight * terms[0]
        size = _step_size(plan, rate, terms, weight, cells)

        if len(model.leverage):
            state["debt"] += rate * plan.l2
        else:
            state["scale"] *= max(0.0, 1 - rate * plan.l2)
        if state["scale"] < 1e-4 or state["debt"] > most_debt:
            _settle(model, state)
        if size != 0:
            intercept += size * plan.intercept_rate
            factor = size * (1 / state["scale"])
            _add(cells, X.columns, start, factor, model.coef)
            if state["scale_sum"]:
                _add(cells, X.columns, start, -factor * state["scale_sum"], model.sums)
        if plan.l1:
            state["owed"] += rate * plan.l1
            _pay_l1(X.columns, start, len(cells), model, state)
        if t + step >= plan.average_from:
            state["scale_sum"] += state["scale"]
            state["intercept_sum"] += intercept
    state["intercept"], state["loss"], state["t"] = intercept, loss, t + len(rates)


@helper(reorder=True)
def _penalty(plan: Plan, model: Model) -> float:
    sizes = squares = 0.0
    for column in range(len(model.coef)):
        size = abs(model.coef[column]) * (model.leverage[column] if len(model.leverage) else 1.0)
        sizes += size
        squares += size * size
    return plan.l1 * sizes + plan.l2 * squares / 2


@helper
def judge(cost: float, plan: Plan, state: Any) -> None:
    """Apply the stopping rule after an epoch that ended at this cost."""
    stalled = plan.tol >= 0 and cost > state["best"] - plan.tol
    state["stale"] = state["stale"] + 1 if stalled else 0
    state["best"] = min(state["best"], cost)
    if state["stale"] >= plan.patience:
        if plan.schedule == ADAPTIVE and state["eta"] > _LEAST_RATE:
            state["eta"], state["stale"] = state["eta"] / 5, 0
        else:
            state["converged"] = 1


@kernel
def descend(
    X: Rows,
    targets: Array,
    label: int,
    weights: Array,
    order: Array,
    rates: Array,
    plan: Plan,
    model: Model,
    progress: Array,
    budget: int,
    last_epoch: int,
) -> None:
    """Take about ``budget`` steps, or fewer if the fit or ``last_epoch`` ends first.

    ``label`` is the class to tell from the rest, or -1 for regression. ``rates`` is scratch.
    """
    state, strongest = progress[0], 0.0
    for column in range(len(model.leverage)):
        strongest = max(strongest, model.leverage[column])
    most_debt = 0.01 / (strongest * strongest)
    while budget > 0 and state["epochs"] < last_epoch and not state["converged"]:
        if state["position"] == 0 and plan.shuffle:
            shuffle(order, derive(state["key"], np.int64(state["t"])))
        rest = order[state["position"] :]
        now = rates[: min(len(rates), len(rest))]
        _fill_rates(plan, state["eta"], state["t"], now)
        _visit(X, targets, label, weights, rest, now, plan, model, state, most_debt)
        state["position"] += len(now)
        budget -= len(now)
        if len(now) == len(rest):
            _settle(model, state)
            penalty = _penalty(plan, model) * (len(order) if plan.schedule < PA1 else 0)
            state["objective"] = (state["loss"] + penalty) / plan.total_weight
            state["position"], state["loss"], state["epochs"] = 0, 0.0, state["epochs"] + 1
            if not state["objective"] < np.inf:
                return
            if not plan.validated:
                judge(state["objective"], plan, state)
