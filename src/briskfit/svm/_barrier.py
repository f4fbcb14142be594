"""The interior-point method's work on each row. `briskfit.svm._interior` names the variables.

A *state*, or a step in it, has shape (4, sides, rows): dual, rest, room and excess. ``rest`` is
1 - dual, kept apart for its small values.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit.linear_model._smooth.small_newton import factorise, substitute
from briskfit.linear_model._table.tiles import inner


class Sides(NamedTuple):
    signs: Array  # (sides, rows)
    costs: Array
    state: Array
    step: Array
    give: Array  # (sides, rows): the change in a dual per unit of score
    goals: Array  # (2, sides, rows): where room and excess would go if the duals stood still


class Limits(NamedTuple):
    share: float  # of the objective, for the gap; and of the first imbalance
    rounding: float


@kernel
def begin_step(sides: Sides, weights: Array) -> None:
    """Aim at a gap of 0, and find the rows' weights in the Gram matrix."""
    state, give = sides.state, sides.give
    for row in range(len(weights)):
        weights[row] = 0.0
    for side in range(len(give)):
        dual, rest, room, excess = state[0, side], state[1, side], state[2, side], state[3, side]
        for row in range(len(weights)):
            give[side, row] = 1 / (excess[row] / rest[row] + room[row] / dual[row])
            weights[row] += give[side, row] * sides.costs[row]
        for row in range(len(weights)):
            sides.goals[0, side, row] = sides.goals[1, side, row] = 0.0


@helper
def _push(sides: Sides, side: int, row: int) -> float:
    state, goals = sides.state, sides.goals
    return (goals[0, side, row] - state[2, side, row]) - (goals[1, side, row] - state[3, side, row])


@kernel
def find_pulls(sides: Sides, pulls: Array) -> None:
    """Each row's factor in the right-hand side of the Newton equations."""
    for row in range(len(pulls)):
        pulls[row] = 0.0
    for side in range(len(sides.give)):
        for row in range(len(pulls)):
            dual = sides.state[0, side, row] + sides.give[side, row] * _push(sides, side, row)
            pulls[row] += sides.signs[side, row] * dual * sides.costs[row]


@kernel
def complete_step(sides: Sides, scores: Array) -> float:
    """Fill the step from its change in the scores. Returns how far the state stays positive."""
    state, step, goals, fastest = sides.state, sides.step, sides.goals, 0.0
    for side in range(len(sides.give)):
        for row in range(len(scores)):
            push = _push(sides, side, row) - sides.signs[side, row] * scores[row]
            change = sides.give[side, row] * push
            of_dual, of_rest = change / state[0, side, row], -change / state[1, side, row]
            room, excess = state[2, side, row], state[3, side, row]
            by_room = goals[0, side, row] - room * (1 + of_dual)
            by_excess = goals[1, side, row] - excess * (1 + of_rest)
            step[0, side, row], step[1, side, row] = change, -change
            step[2, side, row], step[3, side, row] = by_room, by_excess
            fastest = min(
                fastest, min(min(of_dual, of_rest), min(by_room / room, by_excess / excess))
            )
    return -1 / fastest if fastest < 0 else np.inf


@helper(inline=False, reorder=True)
def _gap_at(sides: Sides, length: float) -> float:
    state, step, gap = sides.state, sides.step, 0.0
    for side in range(len(sides.give)):
        for pair in range(2):
            first, second = state[pair, side], state[pair + 2, side]
            by_first, by_second = step[pair, side], step[pair + 2, side]
            for row in range(len(first)):
                moved = first[row] + length * by_first[row]
                gap += moved * (second[row] + length * by_second[row]) * sides.costs[row]
    return gap


@kernel
def correct_goals(sides: Sides, reach: float) -> None:
    """Mehrotra's corrector: the less the trial step gained, the nearer the centre we aim."""
    state, step, total = sides.state, sides.step, 0.0
    for cost in sides.costs:
        total += cost
    gap = _gap_at(sides, 0.0)
    centre = (_gap_at(sides, min(reach, 1.0)) / gap) ** 3 * gap / (2 * len(sides.give) * total)
    for side in range(len(sides.give)):
        for pair in range(2):
            for row in range(len(sides.costs)):
                product = step[pair, side, row] * step[pair + 2, side, row]
                sides.goals[pair, side, row] = (centre - product) / state[pair, side, row]


@kernel
def take_step(sides: Sides, reach: float, params: Array, change: Array) -> float:
    """Move the state and the parameters, short of any bound. Returns the share of the step."""
    length, state, step = min(0.995 * reach, 1.0), sides.state.flat, sides.step.flat
    for index in range(sides.state.size):
        state[index] += length * step[index]
    for index in range(len(params)):
        params[index] += length * change[index]
    return length


@kernel
def has_converged(
    sides: Sides, params: Array, direction: Array, imbalance: float, limits: Limits
) -> bool:
    value = (
        inner(params, params, len(params) - 1) + inner(direction, params, len(params)) ** 2
    ) / 2
    for side in range(len(sides.give)):
        value += inner(sides.state[3, side], sides.costs, len(sides.costs))
    close = _gap_at(sides, 0.0) <= limits.share * value + limits.rounding
    return close and imbalance <= limits.share


@helper
def _factorise_gram(
    columns: Array, direction: Array, weights: Array, weighted: Array, matrix: Array
) -> bool:
    for first in range(len(columns)):
        for row in range(len(weights)):
            weighted[row] = weights[row] * columns[first, row]
        for second in range(first + 1):
            matrix[first, second] = inner(weighted, columns[second], len(weights))
            matrix[first, second] += direction[first] * direction[second]
        matrix[first, first] += first < len(direction) - 1
    return factorise(matrix, len(columns))


@helper(inline=False)
def _newton(
    sides: Sides, columns: Array, direction: Array, params: Array, matrix: Array, per_row: Array
) -> float:
    """Leaves the change in the parameters in the last row of ``matrix``."""
    change, along = matrix[-1], inner(direction, params, len(params))
    find_pulls(sides, per_row)
    for at in range(len(columns)):
        held = params[at] * (at < len(params) - 1) + along * direction[at]
        change[at] = inner(columns[at], per_row, len(per_row)) - held
    substitute(matrix, len(columns), change)
    for row in range(len(per_row)):
        per_row[row] = 0.0
    for at in range(len(columns)):
        for row in range(len(per_row)):
            per_row[row] += change[at] * columns[at, row]
    return complete_step(sides, per_row)


@kernel
def iterate_small(
    sides: Sides,
    columns: Array,
    direction: Array,
    limits: Limits,
    most: int,
    params: Array,
    matrix: Array,
    per_row: Array,
) -> tuple[int, float]:
    """Take whole iterations until the end, or until the Gram matrix is near to singular.

    ``columns`` holds the table's, and ones if there is an intercept. ``matrix`` has one row to
    spare, and ``per_row`` two rows. Returns the iterations and the imbalance that is left.
    """
    imbalance = 1.0
    for iteration in range(most):
        begin_step(sides, per_row[0])
        if not _factorise_gram(columns, direction, per_row[0], per_row[1], matrix):
            return iteration, imbalance
        correct_goals(sides, _newton(sides, columns, direction, params, matrix, per_row[0]))
        reach = _newton(sides, columns, direction, params, matrix, per_row[0])
        imbalance *= 1 - take_step(sides, reach, params, matrix[-1])
        if has_converged(sides, params, direction, imbalance, limits):
            return iteration + 1, imbalance
    return most, imbalance
