"""Dual coordinate ascent for the logistic loss with an L2 penalty.

Each row keeps a chance p for each class, and w = Σ cost · (indicator of its class - p) · row. At
the optimum those are the chances that w itself predicts. A step moves chance between two classes of
one row until the two agree there.
"""

from typing import Any, NamedTuple

from briskfit._core.fastmath import sigmoid
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import shuffle
from briskfit.linear_model._table.single_rows import add_then_dot, dot, fetch


class Duals(NamedTuple):
    costs: Array  # each row's weight, over the penalty
    squares: Array  # of each row, without the intercept's column
    constant: float  # the square of that column's value
    chances: Array  # (rows, classes)
    coef: Array  # (outputs, columns + 1): with two classes, only the second has a score
    totals: Array  # by output: Σ cost · (indicator - p), which a free intercept makes 0
    scores: Array  # scratch, by class
    moves: Array  # likewise


@helper
def _settle(odds: float, share: float, stiffness: float) -> float:
    """The sigmoid of the z for which z = odds - stiffness · (sigmoid(z) - share).

    Newton's method cannot overshoot on one side of 0, and the sign of z is known beforehand.
    """
    sign = 1.0 if odds + stiffness * (share - 0.5) > 0 else -1.0
    z, chance = odds, 0.5
    for _ in range(60):
        z = sign * max(sign * z, 0.0)
        chance = sigmoid(z)
        slope = chance * (1 - chance)
        step = (z - odds + stiffness * (chance - share)) / (1 + stiffness * slope)
        z -= step
        if abs(step) < 0.03:
            return chance - slope * step
    return chance


@helper
def _balance(duals: Duals, row: int, negligible: float) -> float:
    """Settle each class against the likeliest. Returns the row's share of the gap."""
    chances, scores, moves, cost = duals.chances[row], duals.scores, duals.moves, duals.costs[row]
    square, pivot, gap = duals.squares[row] + duals.constant, 0, 0.0
    for label in range(len(chances)):
        moves[label] = 0.0
        pivot = label if chances[label] > chances[pivot] else pivot
    for label in range(len(chances)):
        if label == pivot:
            continue
        mass, odds = chances[label] + chances[pivot], scores[label] - scores[pivot]
        share, predicted = chances[label] / mass, sigmoid(odds)
        spread = (share + predicted) * (2 - share - predicted) / 2
        divergence = cost * mass * (share - predicted) ** 2 / (spread + 1e-300)
        gap += divergence
        if divergence > negligible:
            stiffness = cost * mass * square * min(len(duals.coef), 2)
            moved = mass * _settle(odds, share, stiffness) - chances[label]
            chances[label] += moved
            chances[pivot] -= moved
            moves[label] -= cost * moved
            moves[pivot] += cost * moved
            scores[pivot] += cost * moved * square
    return gap


@kernel
def sweep(source: Any, duals: Duals, order: Array, key: int, negligible: float) -> float:
    """Visit each row, and return the duality gap as they were met.

    Two classes of a row are left as they are if their share of it is ``negligible``.
    """
    shuffle(order, key)
    coef, first = duals.coef, len(duals.scores) - len(duals.coef)
    gap, scores = 0.0, duals.scores
    for output in range(len(coef)):
        scores[first + output] = dot(source, order[0], coef[output]) + coef[output, -1]
    for at in range(len(order)):
        rows = order[at], order[min(at + 1, len(order) - 1)], order[min(at + 2, len(order) - 1)]
        scores[0] = 0.0 if first else scores[0]
        gap += _balance(duals, rows[0], negligible)
        for output in range(len(coef)):
            move, own = duals.moves[first + output], coef[output]
            own[-1] += move * duals.constant
            duals.totals[output] += move
            if move == 0:
                fetch(source, rows[2])
                scores[first + output] = dot(source, rows[1], own) + own[-1]
            else:
                scores[first + output] = add_then_dot(source, rows, move, own) + own[-1]
    return gap
