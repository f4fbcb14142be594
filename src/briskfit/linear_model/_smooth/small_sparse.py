"""L-BFGS in one kernel, for a small sparse table and one output.

As in `small_newton`, Python between the steps would be most of the fit, and only the plain case is
handled. Here even a small table has too many columns for a Hessian at each step.
"""

from typing import NamedTuple

import numpy as np

from briskfit._core.inputs import Compressed
from briskfit._core.kernel import Array, helper, kernel
from briskfit.linear_model._smooth.passes import Targets, sparse_pass
from briskfit.linear_model._smooth.recent_steps import half_recursion
from briskfit.linear_model._smooth.small_newton import Limits
from briskfit.linear_model._table.tiles import inner

MOST_WORK = 1.5e5  # nanoseconds for a pass
DOUBT = 60  # how many times the goal the decrement may be at the very worst
_REMEMBERED = 10  # steps
_SHORTEST_STEP = 1e-3


class Problem(NamedTuple):
    """The loss, plus Σ ridge · params² / 2. ``means`` and ``scales`` are as in `Diagonal`."""

    matrix: Compressed
    targets: Targets
    ridges: Array
    means: Array
    scales: Array


class Scratch(NamedTuple):
    vectors: Array  # the gradient, the step, and one more of their size
    scores: Array
    steps: Array  # the recent ones, and the rest as in `RecentSteps`
    changes: Array
    agreements: Array
    shares: Array
    orders: Array  # of those steps' rows: from the newest, and from the oldest


def scratch_for(size: int) -> Scratch:
    steps, changes = np.empty((2, _REMEMBERED, size))
    agreements, shares = np.empty((2, _REMEMBERED))
    orders = np.empty((2, _REMEMBERED), np.int64)
    return Scratch(np.empty((3, size)), np.empty(32), steps, changes, agreements, shares, orders)


@helper(inline=False, reorder=True)
def _evaluate(problem: Problem, params: Array, scratch: Scratch) -> float:
    gradient, rows = scratch.vectors[0], len(problem.targets.y)
    for index in range(len(params)):
        gradient[index] = problem.ridges[index] * params[index]
    penalty, source = inner(gradient, params, len(params)) / 2, (problem.matrix, problem.targets)
    loss = sparse_pass(*source, params, np.int64(0), rows, scratch.scores, gradient)
    gradient[-1] *= problem.scales[-1] > 0  # whether there is an intercept
    return loss + penalty


@helper(inline=False)
def _precondition(problem: Problem, factor: float, vector: Array, out: Array) -> None:
    """`scale_centred`, for a flat vector."""
    means, scales, level = problem.means, problem.scales, vector[-1]
    for column in range(len(means)):
        out[column] = factor * scales[column] * (vector[column] - means[column] * level)
    out[-1] = factor * scales[-1] * level - inner(means, out, len(means))


@helper
def _find_step(problem: Problem, taken: int, factor: float, scratch: Scratch) -> None:
    (vectors, _, steps, changes, agreements, shares, orders) = scratch
    count, step = min(taken, _REMEMBERED), vectors[1]
    for age in range(count):
        slot = (taken - 1 - age) % _REMEMBERED
        orders[0, age], orders[1, count - 1 - age], shares[slot] = slot, slot, 0.0
    for index in range(len(step)):
        step[index] = vectors[0, index]
    half_recursion(steps, changes, agreements, orders[0][:count], shares, step)
    _precondition(problem, factor, step, step)
    half_recursion(changes, steps, agreements, orders[1][:count], shares, step)


@kernel
def descend(problem: Problem, limits: Limits, params: Array, scratch: Scratch) -> tuple[int, bool]:
    """Move ``params`` towards the optimum. Returns the steps, and whether it was reached."""
    gradient, step, spare = scratch.vectors[0], scratch.vectors[1], scratch.vectors[2]
    value, factor, size = _evaluate(problem, params, scratch), 1.0, len(params)
    for taken in range(limits.iterations):
        _find_step(problem, taken, factor, scratch)
        fall, goal = inner(step, gradient, size), limits.share * (value + limits.floor)
        if not (0 < fall < np.inf and goal < value):
            return taken, False
        # A direction in which only the penalty curves could hide this much from the decrement.
        done = max(fall, inner(gradient, gradient, size) / (DOUBT * problem.ridges[0])) <= goal
        if fall < 1e-4 * goal and not done:
            return taken, False
        slot, before, length = taken % _REMEMBERED, value, 1.0
        moved, change = scratch.steps[slot], scratch.changes[slot]
        for index in range(size):
            spare[index], change[index] = params[index], -gradient[index]
        while True:
            for index in range(size):
                moved[index] = -length * step[index]
                params[index] = spare[index] + moved[index]
            if done or length == 0:
                return taken + 1, length > 0
            value = _evaluate(problem, params, scratch)
            if value <= before - 1e-4 * length * fall:
                break
            length = length / 3 if length > _SHORTEST_STEP else 0.0
        for index in range(size):
            change[index] += gradient[index]
        _precondition(problem, 1.0, change, spare)
        scratch.agreements[slot] = inner(moved, change, size)
        factor = scratch.agreements[slot] / inner(change, spare, size)
    return limits.iterations, False
