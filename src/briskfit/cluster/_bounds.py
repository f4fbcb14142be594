"""Bounds that prove, without a distance, that a row keeps its centre.

As in Hamerly's method, a row has an upper bound on the distance to its own centre and one lower
bound for all the others, and both loosen as centres move. Here only the centres *near* a cluster
loosen its lower bounds. The far ones are held off by the triangle inequality instead.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel

_UP, _DOWN = 1 + 1e-12, 1 - 1e-12  # more than any rounding


class Assignment(NamedTuple):
    labels: Array  # int32; -1 at first
    uppers: Array
    lowers: Array


def unassigned(n_rows: int) -> Assignment:
    return Assignment(np.full(n_rows, -1, np.int32), np.empty(n_rows), np.empty(n_rows))


@helper
def record(
    state: Assignment, row: int, label: int, near: float, far: float, moved: Array, count: int
) -> int:
    """Store a label and its two squared bounds. If it changed, list the row as ``moved[count]``."""
    moved[np.uint64(count)] = row
    count += state.labels[row] != label
    state.labels[row] = label
    state.uppers[row], state.lowers[row] = math.sqrt(near) * _UP, math.sqrt(max(far, 0.0)) * _DOWN
    return count


@kernel
def plan_loosening(state: Assignment, shifts: Array, gaps: Array, plan: Array) -> None:
    """For each cluster: its shift, the largest among near centres, the gap to the nearest far
    centre, and the gap to the nearest centre of all.

    Near is within twice the cluster's radius, judged from a sample: any choice would be sound.
    ``plan`` starts as zeros. With empty ``gaps``, every centre is near.
    """
    for row in range(0, len(state.labels), max(1, len(state.labels) // (64 * len(shifts)))):
        label = state.labels[row]
        plan[label, 0] = max(plan[label, 0], state.uppers[row])
    for own in range(len(shifts)):
        drift, beyond, nearest = 0.0, np.inf, np.inf
        for other in range(len(shifts)):
            gap = gaps[own, other] if len(gaps) else 0.0
            if other != own:
                nearest = min(nearest, gap)
                if gap <= 2 * plan[own, 0]:
                    drift = max(drift, shifts[other])
                else:
                    beyond = min(beyond, gap)
        plan[own, 0], plan[own, 1] = shifts[own] * _UP, drift * _UP
        plan[own, 2], plan[own, 3] = beyond * _DOWN, nearest * _DOWN


@kernel
def loosen(state: Assignment, plan: Array, first: int, stale: Array) -> Any:
    """Update the bounds of ``len(stale)`` rows. List and count those whose bounds now cross."""
    count = np.uint64(0)
    for place in range(len(stale)):
        row = np.uint64(first + place)
        label = np.uint32(state.labels[row])
        upper = state.uppers[row] + plan[label, 0]
        lower = min(state.lowers[row] - plan[label, 1], plan[label, 2] - upper)
        lower = max(lower, plan[label, 3] - upper)
        state.uppers[row], state.lowers[row] = upper, lower
        stale[count] = row
        count += np.uint64(not upper < lower)
    return np.int64(count)
