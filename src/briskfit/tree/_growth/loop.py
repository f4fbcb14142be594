"""The loop that grows trees, node by node.

A node's random draws come from a key that depends only on the tree's seed and the path to the node,
and no result depends on the order of the nodes. So a tree grown to a smaller depth is the top of
the deeper one, which is what lets a search grow once and cut.

Depth-first growth writes nodes in preorder. Best-first growth writes both children of a split
together, and leaves the reordering to Python.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.random import below, derive
from briskfit._core.simd import select
from briskfit.tree._growth import contract, kinds  # noqa: F401  (it supplies the bodies)
from briskfit.tree._growth.blocks import partition
from briskfit.tree._growth.subsets import apply_subset, search_subsets
from briskfit.tree._nodes import BY_SUBSET, subset_room

PROGRESS = contract.record("trees nodes subsets pending leaves buds")
BUD_RANGE = 24  # from the largest bud to the smallest; smaller nodes are grown at once
FINISHED, PAUSED, OUT_OF_ROOM = range(3)
_MANY_FEATURES = 256
_MULTIPLIER = np.uint64(0xD1342543DE82EF95)  # of a congruential generator (Steele and Vigna, 2022)


class Job(NamedTuple):
    rules: Array  # one RULES
    directions: Array  # per feature: its monotonic constraint
    seeds: Array  # per tree
    weights: Array  # per tree and row, or one row for all trees
    effort: int  # about how many cells to visit before pausing


class Work(NamedTuple):
    progress: Array  # one PROGRESS
    row_order: Array
    rows: Array
    spare: Array
    marks: Array
    features: Array  # in order between uses
    swaps: Array
    stack: Array  # NODE: those waiting to be searched
    frontier: Array  # NODE: the buds or, in best-first growth, searched nodes by their place
    tournament: Array  # the frontier's gains, under a binary tree of their maxima


class Output(NamedTuple):
    splits: Array
    flags: Array
    value: Array
    impurity: Array
    weight: Array
    count_: Array
    subsets: Array
    starts: Array
    subset_starts: Array


@intrinsic
def _keep_loops_rolled(typing: Any) -> Any:
    """Most loops here are short, so unrolling or vectorising them only costs time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noimplicitfloat")

    return types.void(), emit


@kernel
def grow(columns: Any, subsets: Any, target: Any, job: Job, work: Work, out: Output) -> int:
    """Grow a tree for each seed. Call it again after a pause, or with more room, to go on."""
    _keep_loops_rolled()
    rules, progress, effort = job.rules[0], work.progress[0], 0
    while effort < job.effort:
        if not progress.pending and not (rules.max_leaves and _expand_best(job, work)):
            out.starts[progress.trees] = progress.nodes
            out.subset_starts[progress.trees] = progress.subsets
            if progress.trees == len(job.seeds):
                return FINISHED
            weights = job.weights[progress.trees % len(job.weights)]
            contract.start_tree(columns, weights)
            _plant(target, weights, job, work)
        if progress.nodes == len(out.splits) or progress.pending == len(work.stack):
            return OUT_OF_ROOM
        if subsets is not None and (
            progress.subsets + subset_room(len(subsets.chosen)) > len(out.subsets)
        ):
            return OUT_OF_ROOM
        progress.pending -= 1
        node = work.stack[progress.pending]
        node.index = progress.nodes
        progress.nodes += 1
        rows = work.rows[node.start : node.stop]
        contract.summarise(target, rules, node, rows, out.value[node.index])
        _record(rules, node, out)
        if node.pure or node.depth >= rules.max_depth or len(rows) < rules.min_split:
            continue
        if len(rows) <= rules.branch_rows < BUD_RANGE * len(rows):
            work.frontier[progress.buds] = node
            progress.buds += 1
            continue
        effort += (len(rows) + 8) * (4 + _search(columns, subsets, target, job, work, node))
        if node.feature >= 0 and node.gain + contract.TIE * node.cost >= rules.min_decrease:
            _split(columns, subsets, job, work, out, node)
    return PAUSED


@helper
def _plant(target: Any, weights: Array, job: Job, work: Work) -> None:
    """Put the next tree's root on the stack."""
    progress, rules, root = work.progress[0], job.rules[0], work.stack[0]
    count, total = np.uint64(0), 0.0
    for row in work.row_order:
        weight, work.rows[count] = weights[row], row
        contract.set_weight(target, row, weight)
        count += np.uint64(weight > 0)
        total += weight
    root.start, root.stop, root.depth, root.parent, root.constant = 0, count, 0, -1, 0
    root.key, root.low, root.high = derive(job.seeds[progress.trees], 0), -np.inf, np.inf
    root.min_weight = rules.min_weight_fraction * total
    rules.min_decrease = rules.min_impurity_decrease * total / rules.unit
    for place in range(len(work.tournament)):
        work.tournament[place] = -np.inf
    progress.trees += 1
    progress.pending = progress.leaves = 1


@helper
def _record(rules: Any, node: Any, out: Output) -> None:
    """Write the node as a leaf, and link it to its parent."""
    index = np.uint64(node.index)
    split = out.splits[index]
    split.threshold, split.feature, split.jump = np.nan, 0, 0
    node.cost = 0.0 if node.pure or node.cost < 0 else node.cost
    out.impurity[index] = node.cost * rules.unit / node.weight
    out.flags[index], out.weight[index], out.count_[index] = 0, node.weight, node.stop - node.start
    if node.parent >= 0:
        out.splits[node.parent].jump = node.index - node.parent


@helper
def _search(columns: Any, subsets: Any, target: Any, job: Job, work: Work, node: Any) -> int:
    """Try features in random order: ``max_features`` of them, and more until one varies."""
    rules, rows, features = job.rules[0], work.rows[node.start : node.stop], work.features
    node.feature, node.gain, node.bar = -1, -np.inf, -1.0
    contract.open_node(columns, rules, node, rows)
    tried, varies, perfect = 0, False, node.cost * (1 - contract.TIE)
    feature, stride = _draw_stride(rules, node.key, len(features))
    state = np.uint64(node.key)
    while tried < len(features) and (tried < rules.max_features or not varies):
        if stride:
            feature += stride - select(feature + stride < len(features), 0, len(features))
        else:
            state = state * _MULTIPLIER + np.uint64(1)
            feature = _swap_to_front(work, np.uint64(tried), state)
        tried += 1
        bit = 1 << feature if feature < 63 else 0
        if node.constant & bit:
            continue
        node.trying, node.direction = feature, job.directions[np.uint64(feature)]
        if subsets is not None and subsets.place_of[feature] >= 0:
            found = search_subsets(subsets, target, rules, node, rows)
        else:
            found = contract.search(columns, target, rules, node, rows)
        varies |= found
        node.constant |= 0 if found else bit
        if node.gain >= perfect:
            break
    for place in range(0 if stride else tried):
        features[place], features[work.swaps[place]] = place, work.swaps[place]
    contract.close_node(columns, target, rules, node, rows)
    return tried


@helper
def _swap_to_front(work: Work, place: Any, bits: Any) -> Any:
    """One step of a shuffle: the upper half of ``bits`` picks a feature from ``place`` on."""
    features, half = work.features, np.uint64(32)
    pick = work.swaps[place] = place + ((bits >> half) * (np.uint64(len(features)) - place) >> half)
    features[pick], features[place] = features[place], features[pick]
    return np.int64(features[place])


@helper
def _draw_stride(rules: Any, key: int, n_features: int) -> Any:
    """A start and a stride that go through all the features, or a stride of 0 for a shuffle.

    Where all are tried, their order only breaks ties, and a shuffle of many can cost more than
    their search. Of any two, each is as likely to come first.
    """
    if n_features < _MANY_FEATURES or rules.max_features < n_features:
        return 0, 0
    attempt = stride = 0
    while math.gcd(stride, n_features) != 1:
        attempt += 1
        stride = below(key, attempt, n_features)
    return below(key, 0, n_features), stride


@helper
def _split(columns: Any, subsets: Any, job: Job, work: Work, out: Output, node: Any) -> None:
    rules, progress, rows = job.rules[0], work.progress[0], work.rows[node.start : node.stop]
    flags = 0
    if subsets is not None and subsets.place_of[node.feature] >= 0:
        node.threshold, flags = progress.subsets - out.subset_starts[progress.trees - 1], BY_SUBSET
        progress.subsets = apply_subset(
            subsets, node, rows, work.marks, out.subsets, progress.subsets
        )
    else:
        contract.mark_left(columns, node, rows, work.marks)
    split = out.splits[node.index]
    split.threshold, split.feature = node.threshold, node.feature
    out.flags[node.index] = flags | node.missing_left
    node.left_rows = partition(rows, work.marks, work.spare)
    if node.depth + 1 < rules.max_depth and len(rows) > 2:  # a child may be searched
        contract.divide(columns, node, rows)
    if rules.max_leaves:
        place = node.index - out.starts[progress.trees - 1]
        work.frontier[place] = node
        _enter(work.tournament, place, node.gain)
    else:
        _push_children(job, work)


@helper
def _push_children(job: Job, work: Work) -> None:
    """Replace the split node that lies just above the stack by its children, left on top."""
    progress = work.progress[0]
    right, left = work.stack[progress.pending], work.stack[progress.pending + 1]
    progress.pending += 2
    right.depth += 1
    left.depth, left.min_weight, left.constant = right.depth, right.min_weight, right.constant
    left.parent, right.parent = -1, right.index
    left.key, right.key = derive(right.key, -1), derive(right.key, -2)
    left.start, left.low, left.high = right.start, right.low, right.high
    left.stop = right.start = right.start + right.left_rows
    direction = job.directions[right.feature]
    if direction > 0:
        left.high = right.low = right.middle
    elif direction < 0:
        left.low = right.high = right.middle


@helper
def _enter(tournament: Array, place: int, gain: float) -> None:
    place += len(tournament) >> 1
    tournament[place] = gain
    while place > 1:
        place >>= 1
        first, second = tournament[2 * place], tournament[2 * place + 1]
        tournament[place] = first if first > second else second


@helper
def _expand_best(job: Job, work: Work) -> bool:
    """Carry out the frontier's best split, the earliest among ties, if the tree may still grow."""
    progress, tournament = work.progress[0], work.tournament
    if not 0 < progress.leaves < job.rules[0].max_leaves or tournament[1] == -np.inf:
        return False
    place, enough = 1, tournament[1] - abs(tournament[1]) * 1e-10
    while 2 * place < len(tournament):
        place = 2 * place + (tournament[2 * place] < enough)
    place -= len(tournament) >> 1
    _enter(tournament, place, -np.inf)
    work.stack[0] = work.frontier[place]
    _push_children(job, work)
    progress.leaves += 1
    return True
