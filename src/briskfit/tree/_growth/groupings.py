"""Rank a node's categories for a target with several sums, which no one mean puts in order."""

from typing import Any

import numpy as np

from briskfit._core import simd
from briskfit._core.kernel import Array, helper
from briskfit.tree._growth import contract
from briskfit.tree._growth.contract import TIE
from briskfit.tree._growth.many_sums import (
    AXIS,
    LEFT,
    MEAN,
    TOTAL,
    ManySums,
    count_outputs,
    term,
    weight_of,
)

MOST_GROUPS_TO_ENUMERATE = 10


@contract.rank_groups.case(ManySums)
@helper(inline=False)
def _rank_groups(target: Any, rules: Any, node: Any, rows: Array, ends: Array, keys: Array) -> None:
    """No order is sure to hold the best subset, so a few groups are tried in every way."""
    if 2 < len(keys) <= MOST_GROUPS_TO_ENUMERATE:
        _try_every_subset(target, rules, node, rows, ends, keys)
    else:
        _project(target, node, rows, ends, keys)


@helper
def _try_every_subset(
    target: Any, rules: Any, node: Any, rows: Array, ends: Array, keys: Array
) -> None:
    """Walk a Gray code, so that each subset is the last with one group moved. Key 0 is left."""
    sums, width = target.bucket_sums, node.width
    for group in range(len(keys)):
        keys[group] = 0.0  # for now, the group's weight
        for place in range(ends[group], ends[group + 1]):
            keys[group] += weight_of(target, rows[place])
            for output in range(count_outputs(target)):
                own, amount = term(target, rows[place], output)
                sums[group * width + np.int64(own)] += amount
    left = contract.empty_side(target, node)
    subset, best_subset, best_gain = 0, 1, -np.inf
    for step in range(1, 1 << (len(keys) - 1)):
        group = simd.trailing_zeros(step)
        subset ^= 1 << group
        sign = 1.0 if subset >> group & 1 else -1.0
        for slot in range(width):
            target.per_slot[LEFT, slot] += sign * sums[group * width + slot]
        size = ends[group + 1] - ends[group]
        left = (left[0] + sign * size, left[1] + sign * keys[group], 0.0)
        gain = contract.rate_if_allowed(target, rules, node, left)[0]
        if gain > best_gain + TIE * node.cost:
            best_subset, best_gain = subset, gain
    for group in range(len(keys)):
        keys[group] = 1 - (best_subset >> group & 1)
    for at in range(len(keys) * width):
        sums[at] = 0.0


@helper
def _project(target: Any, node: Any, rows: Array, ends: Array, keys: Array) -> None:
    """Order the groups' means along their first principal axis (Coppersmith et al., 1999).

    A few steps of the power method find it, from an axis that treats no two slots alike.
    """
    per_slot, used, outputs = target.per_slot, target.slots[0], count_outputs(target)
    for own in range(used):
        per_slot[LEFT, own] = per_slot[TOTAL, own] / node.weight + np.sin(target.slots[own + 1])
    for _ in range(4):
        length = centre = 0.0
        for own in range(used):
            length += abs(per_slot[LEFT, own])
        for own in range(used):
            per_slot[AXIS, own] = per_slot[LEFT, own] / length if length else 0.0
            centre += per_slot[AXIS, own] * per_slot[MEAN, own]
            per_slot[LEFT, own] = 0.0
        for group in range(len(keys)):
            along = weight = 0.0
            for place in range(ends[group], ends[group + 1]):
                weight += weight_of(target, rows[place])
                for output in range(outputs):
                    slot, amount = term(target, rows[place], output)
                    along += amount * per_slot[AXIS, slot]
            keys[group] = along / weight - centre
            for place in range(ends[group], ends[group + 1]):
                for output in range(outputs):
                    slot, amount = term(target, rows[place], output)
                    per_slot[LEFT, slot] += amount * keys[group]
