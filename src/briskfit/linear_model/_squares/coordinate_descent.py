"""Coordinate descent on |r|² / 2 + l1 · |w|₁ + l2 · |w|² / 2, where r = y - X w.

Sweeps visit only the columns that are in the model or that want to enter it. Once they gain slowly,
as on correlated columns, each gets momentum from the last, and later a new order. The duality gap,
an upper bound on the distance to the optimum, decides the end.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import shuffle
from briskfit.linear_model._table.single_rows import add_row, dot, fetch, momentum_after
from briskfit.linear_model._table.tiles import inner

SAME_PENALTY = -1.0  # in place of a lead
_LEAST_COST = 0.05  # of a sweep, in passes
_IN_ORDER = 12  # sweeps; a fixed order is the faster, unless the columns are correlated
_SLOW = 0.5  # a sweep's squared move, as a share of the one before


class Columns(NamedTuple):
    """Column j is its stored values less ``offsets[j] * unit``: centred, but still sparse.

    Dense columns are stored whole and already centred, with no indices and an empty ``unit``.
    """

    stored: Compressed
    offsets: Array
    unit: Array
    squares: Array


class Terms(NamedTuple):
    l1: float
    l2: float
    positive: bool  # whether coefficients must stay at 0 or above


class State(NamedTuple):
    coef: Array
    residual: Array
    #: The same after the last sweep, before momentum carried them on.
    swept_coef: Array
    swept_residual: Array
    #: The same at the penalty before the last, on a path.
    earlier_coef: Array
    earlier_residual: Array
    pulls: Array  # Xᵀr
    active: Array


class Limits(NamedTuple):
    """Any one of these ends the descent."""

    passes: float  # a sweep over a share of the columns counts as that share of a pass
    gap: float = 0.0
    gap_share: float = 0.0  # of the first gap
    gain_share: float = 0.0  # what a sweep gains, as a share of all that has been gained


@helper(inline=False, reorder=True)
def add_multiple(target: Array, factor: float, source: Array) -> None:
    for index in range(len(source)):
        target[index] += factor * source[index]


@helper
def _correlate(columns: Columns, column: int, residual: Array) -> float:
    if len(columns.unit):
        return dot(columns.stored, column, residual)
    return inner(residual, columns.stored.data[column * len(residual) :], len(residual))


@helper
def _subtract(columns: Columns, column: int, factor: float, residual: Array) -> float:
    """Take a multiple of the stored values away. Returns the multiple of ``unit`` still owed."""
    if len(columns.unit):
        add_row(columns.stored, column, -factor, residual)
    else:
        start = column * len(residual)
        add_multiple(residual, -factor, columns.stored.data[start : start + len(residual)])
    return factor * columns.offsets[column]


@helper
def _sweep(columns: Columns, terms: Terms, state: State, count: int) -> tuple[float, float]:
    """Minimise over each active coefficient in turn. Returns how far they moved, and the value."""
    (l1, l2, positive), coef, residual = terms, state.coef, state.residual
    owed = moved = penalty = 0.0  # the true residual is residual + owed * unit
    for at in range(count):
        column = state.active[at]
        if len(columns.unit):
            fetch(columns.stored, state.active[min(at + 2, count - 1)])
        square, offset = columns.squares[column], columns.offsets[column]
        pull = _correlate(columns, column, residual) + owed * offset + square * coef[column]
        excess = max((pull if positive else abs(pull)) - l1, 0.0)
        best = np.copysign(excess, pull) / (square + l2) if excess > 0 and square > 0 else 0.0
        change, coef[column] = best - coef[column], best
        penalty += l1 * abs(best) + l2 * best * best / 2
        if change != 0:
            moved += (square + l2) * change * change
            owed += _subtract(columns, column, change, residual)
    add_multiple(residual, owed, columns.unit)
    return moved, penalty + inner(residual, residual, len(residual)) / 2


@helper(inline=False)
def _carry_on(columns: Columns, state: State, count: int, momentum: float) -> int:
    """Repeat a share of the last move, but take no coefficient past 0.

    Columns that have come to rest at 0 leave the active ones. Returns how many remain.
    """
    coef, residual, owed, kept = state.coef, state.residual, 0.0, 0
    for row in range(len(residual)):
        move, state.swept_residual[row] = residual[row] - state.swept_residual[row], residual[row]
        residual[row] += momentum * move
    for column in state.active[:count]:
        swept = coef[column]
        coef[column] += momentum * (swept - state.swept_coef[column])
        if coef[column] != 0 and np.sign(coef[column]) != np.sign(swept):
            owed += _subtract(columns, column, -coef[column], residual)
            coef[column] = 0.0
        state.swept_coef[column], state.active[kept] = swept, column
        kept += swept != 0
    add_multiple(residual, owed, columns.unit)
    return kept


@kernel
def duality_gap(pulls: Array, squares: Array, coef: Array, residual: Array, terms: Terms) -> float:
    """``pulls`` is Xᵀr. The smaller of two bounds: one that needs l1 > 0, and one for l2 > 0."""
    l1, l2, positive = terms
    strongest = size = agreement = by_l2 = 0.0
    for column in range(len(coef)):
        weight, pull = coef[column], pulls[column]
        slope = pull - l2 * weight
        strongest = max(strongest, slope if positive else abs(slope))
        size += abs(weight)
        agreement += weight * slope
        excess = max((pull if positive else abs(pull)) - l1, 0.0)
        if l2 > 0:
            by_l2 += weight * (0.5 * l2 * weight - pull) + l1 * abs(weight) + excess**2 / (2 * l2)
        elif squares[column] > 0:  # with no penalty at all, the size of the gradient stands in
            by_l2 += 1e4 * (pull if weight else excess) ** 2 / squares[column]
    if l1 == 0:
        return by_l2
    scale = l1 / max(strongest, l1)
    length = inner(residual, residual, len(residual)) + l2 * inner(coef, coef, len(coef))
    by_l1 = 0.5 * (1 - scale) ** 2 * length + l1 * size - scale * agreement
    return min(by_l1, by_l2) if l2 > 0 else by_l1


@helper
def _review(columns: Columns, terms: Terms, state: State) -> int:
    """Find every column's pull, and make those active that are in the model or want to be."""
    count = 0
    for column in range(len(state.coef)):
        pull = state.pulls[column] = _correlate(columns, column, state.residual)
        wanted = (pull if terms.positive else abs(pull)) > terms.l1
        state.active[count] = column
        count += wanted or state.coef[column] != 0 or state.swept_coef[column] != 0
    return count


@helper(inline=False)
def _copy(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@helper
def _lead_on(columns: Columns, state: State, lead: float) -> None:
    """Repeat a share of the move between the last two penalties: a path is piecewise straight."""
    _copy(state.earlier_coef, state.swept_coef)
    _copy(state.earlier_residual, state.swept_residual)
    if lead != SAME_PENALTY:
        _copy(state.coef, state.earlier_coef)
        _copy(state.residual, state.earlier_residual)
    for column in range(len(state.coef)):
        state.active[column] = column
    _carry_on(columns, state, len(state.coef), max(lead, 0.0))


@kernel
def descend(
    columns: Columns, terms: Terms, limits: Limits, state: State, lead: float
) -> tuple[float, float, float, bool]:
    """Update the state. Returns the passes, the gap, the goal for it, and whether all is done."""
    coef, residual, goal = state.coef, state.residual, limits.gap
    passes, sweeps, streak, first, best, stalled = 0.0, 0, 0, 0.0, np.inf, False
    slow, before = False, np.inf
    _lead_on(columns, state, lead)
    while True:
        count = _review(columns, terms, state)
        gap = duality_gap(state.pulls, columns.squares, coef, residual, terms)
        goal = goal if sweeps else max(goal, limits.gap_share * gap)
        if gap <= goal or stalled or passes >= limits.passes:
            return passes, gap, goal, gap <= goal or stalled
        length = inner(residual, residual, len(residual))
        enough = 0.01 * goal * min(goal / length, 1.0)  # the gap shrinks as the root of this
        for turn in range(20):
            passes += max(count / len(coef), _LEAST_COST) if turn else 1.0
            shuffle(state.active[: count * (sweeps >= _IN_ORDER)], sweeps)
            moved, value = _sweep(columns, terms, state, count)
            first, sweeps = first if sweeps else value + moved / 2, sweeps + 1
            if limits.gain_share and 0 <= best - value < limits.gain_share * (first - value):
                return passes, gap, goal, True
            stalled = turn == 0 and moved <= 1e-30 * length
            last = moved <= enough or stalled or passes >= limits.passes
            slow, before = slow or moved > _SLOW * before, moved
            momentum = momentum_after(streak) * (value < best and not last)
            streak, best = streak + 1 if slow and value < best else 0, value
            count = _carry_on(columns, state, count, momentum)
            if last or (turn - 6) * count >= len(coef):  # by now a review adds little to the cost
                break
