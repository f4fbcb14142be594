"""Grow one tree, always splitting the leaf that gains most."""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.board import next_step
from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import reinterpret
from briskfit.ensemble._histogram._allowed import choose_columns
from briskfit.ensemble._histogram._cuts import bucket_sum, count_of, rank_categories, value_of
from briskfit.ensemble._histogram._layout import Extras
from briskfit.ensemble._histogram._steps import (
    DIVIDE,
    MEASURE,
    ROUND,
    SCAN,
    UPDATE,
    Work,
    can_split,
    take_step,
)
from briskfit.ensemble._histogram._tally import TILE
from briskfit.tree._nodes import BY_SUBSET, MISSING_LEFT, write_subset

_STEPS_PER_CALL = 4096  # for a follower, which may be the thread that hears Ctrl-C
_MANY_ROWS = 2048  # per shard: from here on a node is tallied by shards, and below by columns
_COARSE_SHARE = 0.02  # of the rows: if packing leaves more with few digits, pairs are used


class Plans(NamedTuple):
    """What only the leader needs."""

    waiting: Array  # int64: the leaves that could be split, the best last
    owners: Array  # int64: the node whose histogram is in each slot, or -1


@helper
def _scale_for(bound: float, bits: int) -> float:
    """A power of two that takes ``bound`` to just under ``2**bits``."""
    exponent = (reinterpret(bound, np.int64) >> 52) - 1022
    return reinterpret((min(bits - exponent, 900) + 1023) << 52, np.float64)


@helper
def _choose_units(totals: Array, n_rows: int, rules: Any) -> bool:
    """Scale so that no sum can overflow. Say whether all gradients and hessians are finite."""
    gradient = hessian = 0
    for shard in range(len(totals)):
        gradient, hessian = max(gradient, totals[shard, 0]), max(hessian, totals[shard, 1])
    tiles = (n_rows + TILE - 1) // TILE
    gradient_bound = reinterpret(gradient, np.float64) * tiles
    hessian_bound = reinterpret(hessian, np.float64) * tiles
    rules.gradient_scale = _scale_for(gradient_bound, 62 - rules.packed * rules.count_bits)
    rules.hessian_scale = 1.0 if rules.packed else _scale_for(hessian_bound, 62 - rules.count_bits)
    return gradient_bound + hessian_bound < np.inf


@helper
def _open_node(nodes: Array, index: int, parent: int, gradient: int, mass: int, rules: Any) -> None:
    node = nodes[index]
    node.gradient, node.mass, node.parent = gradient, mass, parent
    node.left, node.slot, node.gain, node.feature, node.cut, node.flags = 0, -1, 0.0, 0, 0, 0
    node.depth, node.lower, node.upper = 0, -np.inf, np.inf
    if parent >= 0:
        above = nodes[parent]
        node.depth, node.lower, node.upper = above.depth + 1, above.lower, above.upper
    node.value = value_of(node, rules)


@helper
def _open_root(work: Work, extras: Any) -> bool:
    """Round the rows to integers, packed if that is fine enough. False if they are not finite."""
    rules, n_rows = work.rules[0], len(work.table.by_row)
    rules.packed = rules.unit_hessians
    while True:
        take_step(work, extras, MEASURE, 0, 0)
        if not _choose_units(work.totals, n_rows, rules):
            return False
        take_step(work, extras, ROUND, 0, 0)
        gradient = mass = 0
        for shard in range(len(work.totals)):
            gradient, mass = gradient + work.totals[shard, 0], mass + work.totals[shard, 1]
        if rules.packed:
            n_coarse, mass = mass, n_rows << rules.count_bits | n_rows  # as `pack` reports
            if n_coarse > _COARSE_SHARE * n_rows:
                rules.packed = 0
                continue
        _open_node(work.nodes, 0, -1, gradient, mass, rules)
        return True


@helper
def _give_slot(nodes: Array, owners: Array, index: int, spared: int) -> None:
    """Find room for a histogram; if there is none, drop the one that is cheapest to rebuild."""
    chosen = -1
    for slot in range(len(owners)):
        if owners[slot] < 0:
            chosen = slot
            break
        if owners[slot] != spared and (
            chosen < 0 or nodes[owners[slot]].mass < nodes[owners[chosen]].mass
        ):
            chosen = slot
    if owners[chosen] >= 0:
        nodes[owners[chosen]].slot = -1
    owners[chosen], nodes[index].slot = index, chosen


@helper
def _queue(nodes: Array, index: int, offers: Array, rules: Any, plans: Plans, count: int) -> int:
    """Take the node's best offer and put it among the waiting. Returns how many now wait."""
    node, waiting, best = nodes[index], plans.waiting, 0
    for feature in range(len(offers)):
        if offers[feature, 0] > best:
            best, node.feature, node.cut = offers[feature, 0], feature, offers[feature, 1]
    if best == 0:
        plans.owners[node.slot], node.slot = -1, -1
        return count
    node.gain, place = reinterpret(best, np.float64), count
    while rules.best_first and place and nodes[waiting[place - 1]].gain > node.gain:
        waiting[place] = waiting[place - 1]
        place -= 1
    waiting[place] = index
    return count + 1


@helper
def _mark_subset(
    node: Any, gradients: Array, masses: Array, rules: Any, extras: Extras, sides: Array
) -> None:
    """Send left the side of the cut that lacks the rare categories, and store it as a subset."""
    ranking, cut = extras.ranking[0], node.cut
    count, codes = rank_categories(gradients, masses, node, rules, ranking), ranking[0]
    low = cut < (count + 1) // 2
    for place in range(0 if low else cut, cut + 1 if low else count):
        sides[codes[place]] = 1
    count = 0
    for bucket in range(len(sides) - 1):
        codes[count] = bucket
        count += sides[bucket]
    node.cut, node.flags = rules.subsets_used, BY_SUBSET
    rules.subsets_used = write_subset(codes[:count], extras.subsets, node.cut)


@helper
def _mark_sides(
    node: Any, column: Any, sums: Array, rules: Any, extras: Any, sides: Array
) -> tuple[int, int]:
    """Settle which buckets go left, and return the sum of their pairs."""
    gradients, masses = sums[0][column.start : column.stop], sums[1][column.start : column.stop]
    cut, size = node.cut >> 1, column.size
    for bucket in range(size):
        sides[bucket] = bucket <= cut and not column.categorical
    sides[size], node.cut, node.above = node.cut & 1, cut, cut + 1
    while node.above < size and masses[node.above] == masses[cut]:
        node.above += 1
    if extras is not None and column.categorical:
        _mark_subset(node, gradients, masses, rules, extras, sides[: size + 1])
    gradient = mass = 0
    for bucket in range(size + 1):
        gradient += bucket_sum(gradients, bucket) * sides[bucket]
        mass += bucket_sum(masses, bucket) * sides[bucket]
    larger = 2 * count_of(mass, rules) > count_of(node.mass, rules)
    if sides[size] if column.has_missing else larger:
        node.flags |= MISSING_LEFT
    return gradient, mass


@helper
def _keep_trend(left: Any, right: Any, trend: int) -> None:
    """Bound all that grows below two siblings by the midpoint of their values."""
    middle = (left.value + right.value) / 2
    if trend > 0:
        left.upper = right.lower = middle
    elif trend < 0:
        left.lower = right.upper = middle


@helper
def _open_children(
    nodes: Array, parent: int, left: int, gradient: int, mass: int, column: Any, rules: Any
) -> tuple[int, int]:
    """From the left one's sums. Returns the child with fewer rows, and then the other."""
    node, right = nodes[parent], left + 1
    node.left = left
    _open_node(nodes, left, parent, gradient, mass, rules)
    _open_node(nodes, right, parent, node.gradient - gradient, node.mass - mass, rules)
    _keep_trend(nodes[left], nodes[right], column.trend)
    fewer = 2 * count_of(mass, rules) < count_of(node.mass, rules)
    return (left, right) if fewer else (right, left)


@helper
def _finish(nodes: Array, rules: Any) -> None:
    """Return to real units, give each node the gain of its subtree, and number them in preorder."""
    unit = rules.hessian_scale / rules.gradient_scale
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        step = node.value * unit * rules.learning_rate
        node.value = min(max(step, -rules.longest_step), rules.longest_step)
        node.gain *= unit / rules.gradient_scale if node.left else 0.0
        node.size, node.place = 1, 0
        if node.left:
            node.size += nodes[node.left].size + nodes[node.left + 1].size
            node.gain += nodes[node.left].gain + nodes[node.left + 1].gain
    for index in range(len(nodes)):
        left = nodes[index].left
        if left:
            nodes[left].place = nodes[index].place + 1
            nodes[left + 1].place = nodes[left].place + nodes[left].size


@kernel
def grow(work: Work, plans: Plans, extras: Any, score: int, key: int, member: int) -> int:
    """Grow a tree for one of the scores and return its size, or 0 if a gradient is not finite.

    That is for member 0. Any other follows the leader, and returns when there is a lull.
    """
    if member:
        step = 0
        for _ in range(_STEPS_PER_CALL):
            step = next_step(work.board, step)
            if step == 0:
                break
            take_step(work, extras, 0, member, step)
        return 0

    nodes, rules, agenda, sums = work.nodes, work.rules[0], work.agenda[0], work.histograms
    agenda.score, rules.subsets_used = score, 0
    if not _open_root(work, extras):
        return 0
    for slot in range(len(plans.owners)):
        plans.owners[slot] = -1

    # The root starts out like a leaf that has lost its histogram: it gets one, and waits again.
    n_nodes, n_waiting, plans.waiting[0] = 1, 1, 0
    while n_waiting and n_nodes < 2 * rules.max_leaves - 1:
        n_waiting -= 1
        index = plans.waiting[n_waiting]
        node, small, large, agenda.parent = nodes[index], index, -1, -1
        if node.slot >= 0:
            column = work.table.columns[node.feature]
            slot, sides = sums.slots[node.slot], work.rows.sides
            gradient, mass = _mark_sides(node, column, slot, rules, extras, sides)
            small, large = _open_children(nodes, index, n_nodes, gradient, mass, column, rules)
            agenda.parent, n_nodes = index, n_nodes + 2
            nodes[large].slot, plans.owners[node.slot] = node.slot, large
        goes_on = n_nodes < 2 * rules.max_leaves - 1
        goes_on &= can_split(nodes[small if large < 0 else large], rules)
        many = count_of(nodes[small].mass, rules) >= _MANY_ROWS * len(work.totals)
        agenda.small, agenda.large, agenda.by_rows = small, large, goes_on and many
        take_step(work, extras, DIVIDE, 0, 0)
        if not goes_on:
            if large >= 0:
                plans.owners[node.slot] = -1
            continue
        _give_slot(nodes, plans.owners, small, large)
        if extras is not None:
            for side in range(1 + (large >= 0)):
                child = large if side else small
                choose_columns(nodes, child, extras, rules.column_share, key, extras.allowed[side])
        take_step(work, extras, SCAN, 0, 0)
        for side in range(np.int64(large >= 0), -1, -1):
            child = large if side else small
            n_waiting = _queue(nodes, child, sums.offers[:, side], rules, plans, n_waiting)

    _finish(nodes[:n_nodes], rules)
    agenda.n_nodes = n_nodes
    take_step(work, extras, UPDATE, 0, 0)
    return n_nodes
