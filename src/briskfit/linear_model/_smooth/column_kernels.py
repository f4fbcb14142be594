"""Newton's method under an L1 penalty, on copies of a few columns: reweighted least squares.

For one output, the quadratic model of the loss is Σ (slope · change + weight · change² / 2) over
the rows' scores. With the columns times the roots of the weights, that is a lasso problem.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core import losses
from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.sums import sum_of
from briskfit.linear_model._smooth.passes import Targets, differentiate
from briskfit.linear_model._squares.coordinate_descent import (
    SAME_PENALTY,
    Columns,
    Limits,
    State,
    Terms,
    add_multiple,
    descend,
)
from briskfit.linear_model._table.sparse import add_row, scale_rows
from briskfit.linear_model._table.tiles import TILE_ROWS, inner

ROUGH_STEP = Limits(40.0, 0.0, 0.01, 0.03)
_SHORTEST_STEP = 1e-12
_ROUNDING = 1e-14  # of the objective, as a share of it


class Model(NamedTuple):
    columns: Columns  # centred, and times the roots
    scaled: Compressed  # their cells, to write to
    numbers: Array  # of the columns: 0, 1, 2...
    means: Array
    centred: bool  # whether there is an intercept
    weights: Array
    roots: Array
    change: Array  # in each row's score
    state: State


class Fit(NamedTuple):
    raw: Compressed  # the columns
    targets: Targets
    row_weights: Array
    params: Array  # their coefficients, and the intercept
    scores: Array  # scratch, by row
    slopes: Array  # likewise


class Ends(NamedTuple):
    """The first two are shares of the objective plus ``floor``."""

    fall: float  # that a step promises
    gap: float  # of its lasso problem, which shows if descent has only stalled
    floor: float
    enough: float  # a fall, as a share of the first, at which to stop short
    iterations: int
    passes: float


@helper(inline=False, reorder=True)
def _weigh_dense(raw: Compressed, model: Model, total: float) -> None:
    rows = len(model.roots)
    for column in range(len(model.means)):
        source, target = raw.data[column * rows :], model.scaled.data[column * rows :]
        mean = model.means[column] = inner(source, model.weights, rows) / total * model.centred
        for row in range(rows):
            target[row] = (source[row] - mean) * model.roots[row]
        model.columns.squares[column] = inner(target, target, rows)


@kernel
def set_up(
    raw: Compressed,
    loss: int,
    slopes: Array,
    curvatures: Array,
    row_weights: Array,
    damping: float,
    model: Model,
) -> None:
    """Make the model at a point where the rows have these derivatives."""
    (_, offsets, unit, squares), weights = model.columns, model.weights
    # Far on the wrong side the log loss has no curvature, and would ask for a huge step.
    least = 0.0 if loss == losses.SQUARED_HINGE else 0.25
    for row in range(len(weights)):
        weight = curvatures[row] + (damping + 1e-10) * row_weights[row]
        weights[row], model.change[row] = max(weight, least * abs(slopes[row])), 0.0
        model.roots[row] = np.sqrt(weights[row])
    total = sum_of(weights)
    if not len(unit):
        _weigh_dense(raw, model, total)
        return
    scale_rows(raw, model.numbers, model.roots, model.scaled, offsets, squares)
    scale = 1 / np.sqrt(total)
    for row in range(len(unit)):
        unit[row] = model.roots[row] * scale
    for column in range(len(offsets)):
        offset = offsets[column] = offsets[column] * scale * model.centred
        rest = squares[column] - offset**2
        squares[column] = rest if rest > 1e-12 * squares[column] else 0.0
        model.means[column] = offset * scale


@kernel(reorder=True)
def improve(
    model: Model, slopes: Array, terms: Terms, limits: Limits
) -> tuple[float, float, float, float]:
    """Descend further on the model, which has these slopes where the change is 0.

    Returns the move in the intercept, how far the scores went, the passes, and a duality gap.
    """
    weights, roots, change, state = model.weights, model.roots, model.change, model.state
    pull = sum_of(slopes) + inner(weights, change, len(change))
    level = -pull / sum_of(weights) * model.centred
    for row in range(len(change)):
        slope = slopes[row] + weights[row] * (change[row] + level)
        state.residual[row] = -slope / roots[row]
    level += inner(model.means, state.coef, len(state.coef))
    passes, gap, _, _ = descend(model.columns, terms, limits, state, SAME_PENALTY)
    moved = 0.0
    for row in range(len(change)):
        new = -(state.residual[row] * roots[row] + slopes[row]) / weights[row]
        moved, change[row] = moved + weights[row] * (new - change[row]) ** 2, new
    return level - inner(model.means, state.coef, len(state.coef)), moved, passes, gap


@helper
def _find_scores(fit: Fit) -> None:
    scores, params = fit.scores, fit.params
    for row in range(len(scores)):
        scores[row] = params[-1]
    for column in range(len(params) - 1):
        if len(fit.raw.indptr):
            add_row(fit.raw, column, params[column], scores)
        else:
            start = column * len(scores)
            add_multiple(scores, params[column], fit.raw.data[start : start + len(scores)])


@helper(inline=False)
def _value_at(fit: Fit, model: Model, terms: Terms, length: float) -> float:
    """The objective this far along the model's step. Leaves the rows' derivatives there."""
    slopes, value = fit.slopes, 0.0
    for row in range(len(slopes)):
        slopes[row] = fit.scores[row] + length * model.change[row]
    for first in range(0, len(slopes), TILE_ROWS):
        value += differentiate(fit.targets, first, slopes[first : first + TILE_ROWS])
    for column in range(len(model.means)):
        coef = fit.params[column] + length * (model.state.coef[column] - fit.params[column])
        value += terms.l1 * abs(coef) + terms.l2 / 2 * coef**2
    return value


@helper
def _promised_fall(fit: Fit, model: Model, terms: Terms) -> float:
    fall = -inner(fit.slopes, model.change, len(fit.slopes))
    for column in range(len(model.means)):
        old, new = fit.params[column], model.state.coef[column]
        fall += terms.l1 * (abs(old) - abs(new)) + terms.l2 * old * (old - new)
    return fall


@helper
def _move(fit: Fit, model: Model, level: float, length: float) -> float:
    """Take this much of the step. Returns the whole step's weighted square."""
    params, coef, size = fit.params, model.state.coef, 0.0
    for column in range(len(coef)):
        coef[column] = params[column] = params[column] + length * (coef[column] - params[column])
    params[-1] += length * level
    for row in range(len(fit.scores)):
        fit.scores[row] += length * model.change[row]
        size += fit.row_weights[row] * model.change[row] ** 2
    return size


@kernel
def iterate(fit: Fit, model: Model, terms: Terms, ends: Ends) -> tuple[int, float, float, bool]:
    """Take Newton steps. Returns their number, the passes, the objective, and if that is least.

    A step that is cut short damps the next ones, as in `Solver`.
    """
    targets, limits = fit.targets, ROUGH_STEP
    _find_scores(fit)
    value = _value_at(fit, model, terms, 0.0)
    passes, first, damping, undamped_at = 0.0, 0.0, 0.0, np.inf
    for iteration in range(1, ends.iterations + 1):
        derivatives = fit.slopes, targets.curvatures
        set_up(fit.raw, targets.loss, *derivatives, fit.row_weights, damping, model)
        level, _, taken, gap = improve(model, fit.slopes, terms, limits)
        fall, size, length = _promised_fall(fit, model, terms), value + ends.floor, 1.0
        passes, first, before = passes + taken + 3, first or fall, value
        while length > _SHORTEST_STEP:
            value = _value_at(fit, model, terms, length)
            if value <= before * (1 + _ROUNDING) - 1e-4 * length * fall:
                break
            length /= 2
        else:
            return iteration, passes, before if fall == fall else fall, fall <= ends.fall * size
        square = _move(fit, model, level, length)
        if fall > ends.fall * size:
            damping *= 0.2 if length == 1 else 1.0
            damping += min(fall * (1 / length - 1) / square, 1.0) if length < 0.3 else 0.0
        elif damping and value < undamped_at - ends.fall * size:
            damping, undamped_at = 0.0, value
        elif gap > ends.gap * size:
            limits = Limits(max(ends.passes - passes, 1.0), ends.gap * size / 2, 0.0, 0.0)
        else:
            return iteration, passes, value, True
        if passes >= ends.passes or fall < ends.enough * first:
            return iteration, passes, value, False
    return ends.iterations, passes, value, False
