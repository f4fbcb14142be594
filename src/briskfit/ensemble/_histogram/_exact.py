"""Exact trees from histograms, where every distinct value has a bucket of its own.

That beats a search of sorted rows when values repeat a lot and the trees are small.
"""

from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array, helper, kernel, readonly
from briskfit._core.threads import run
from briskfit.ensemble._histogram._bench import Bench, count_shards, make_rules
from briskfit.ensemble._histogram._cuts import count_of
from briskfit.ensemble._histogram._layout import Table
from briskfit.ensemble._histogram._table import make_table
from briskfit.tree._buckets import MISSING, N_BUCKETS, bucket_column
from briskfit.tree._growth.contract import between
from briskfit.tree._growth.limits import Limits
from briskfit.tree._nodes import MISSING_LEFT, SPLIT
from briskfit.tree._trees import Trees

_WEIGHT, _MEAN, _SQUARES = range(3)


class Ranked(NamedTuple):
    table: Table
    wide: Array
    values: Array  # of every bucket, laid out as a histogram is


def distinct_values(X: Array, n_jobs: int | None) -> list[Array]:
    def find(column: Array) -> Array:
        ordered = np.sort(column)
        return ordered[np.append(True, ordered[1:] != ordered[:-1])]

    return run(find, X.T, n_jobs)


def rank_table(X: Array, distinct: list[Array], n_jobs: int | None) -> Ranked:
    def rank(feature: int, codes: Array) -> int:
        column, size = np.array(X[:, feature], np.float64), len(distinct[feature])
        if size > MISSING:
            codes[:] = np.unique(column, return_inverse=True)[1]
        else:
            bucket_column(column, codes, *np.empty((2, N_BUCKETS)))
        return size

    is_wide = np.array([len(each) > MISSING for each in distinct])
    table, wide = make_table(len(X), is_wide, rank, n_jobs)
    values = np.empty(table.columns["stop"][-1])
    for start, each in zip(table.columns["start"], distinct, strict=True):
        values[start : start + len(each)] = each
    return Ranked(table, wide, values)


class RankedGrower:
    """Least-squares trees on a table without categories or missing cells."""

    def __init__(self, ranked: Ranked, limits: Limits, threads: int) -> None:
        table, n_rows = ranked.table, len(ranked.table.by_row)
        sizes = limits.max_leaves, limits.max_depth, limits.min_rows
        rules = make_rules(n_rows, *sizes, min_split=limits.min_split, skip_weightless=True)
        shards = count_shards(table, threads)
        derivatives = np.empty((1, n_rows)), np.empty((1, n_rows))
        self.bench = Bench(table, ranked.wide, derivatives, None, rules, [], shards)
        self.values, self.best_first = ranked.values, limits.max_leaves > 0

    def grow(self, y: Array, weights: Array) -> tuple[Trees, Array] | None:
        """A tree, and the leaf of each row of positive weight until the next call.

        None if a leaf has only splits that gain nothing: those are still made, but not by this.
        """
        work, y, weights = self.bench.work, readonly(y, np.float64), readonly(weights)
        _centre(y, weights, work.gradients[0], work.hessians[0])
        nodes = self.bench.with_team(lambda: self.bench.grow(0, 0))
        size, rows = len(nodes), work.rows
        splits, moments = np.empty(size, SPLIT), np.empty((3, size))
        flags, count = np.empty(size, np.uint8), np.empty(size, np.int32)
        stuck = _sum_up(nodes, work.rules, rows.order, rows.spans, y, weights, moments, count)
        if stuck and size < 2 * work.rules["max_leaves"][0] - 1:
            return None
        _lay_out(nodes, work.table.columns, self.values, moments, splits, flags)
        weight, mean, squares = moments
        tree = Trees(
            len(work.table.columns),
            *(splits, flags, mean[:, None].copy(), squares / weight, weight, count),
            subsets=np.empty(0, np.int32),
            starts=np.array([0, size]),
            subset_starts=np.zeros(2, np.int64),
            labels=nodes["place"].argsort().astype(np.int32) if self.best_first else None,
        )
        return tree, work.leaves


@kernel(reorder=True)
def _centre(y: Array, weights: Array, gradients: Array, hessians: Array) -> None:
    """Take out the mean, which would cost the sums their digits."""
    total = weight = 0.0
    for row in range(len(y)):
        total += weights[row] * y[row]
        weight += weights[row]
    mean = total / weight
    for row in range(len(y)):
        gradients[row], hessians[row] = weights[row] * (y[row] - mean), weights[row]


@helper
def _leaf_moments(order: Array, spans: Array, y: Array, weights: Array) -> Any:
    """Weight, mean and squared error, summed in the order of the rows whatever the shards."""
    shift, weight, total, squares = np.nan, 0.0, 0.0, 0.0
    for shard in range(len(spans)):
        rows = order[spans[shard, 0] : spans[shard, 1]]
        for place in range(len(rows)):
            row = rows[place]
            if shift != shift:
                if weights[row] == 0:
                    continue
                shift = y[row]
            amount = weights[row] * (y[row] - shift)
            weight, total = weight + weights[row], total + amount
            squares += amount * (y[row] - shift)
    return weight, shift + total / weight, max(squares - total / weight * total, 0.0)


@kernel
def _sum_up(
    nodes: Array,
    settings: Array,
    order: Array,
    spans: Array,
    y: Array,
    weights: Array,
    moments: Array,
    count: Array,
) -> bool:
    """Find each node's moments. Say whether an impure leaf is within the limits for a split."""
    rules, stuck = settings[0], False
    weight, mean, squares = moments[_WEIGHT], moments[_MEAN], moments[_SQUARES]
    for index in range(len(nodes) - 1, -1, -1):
        node, at = nodes[index], nodes[index].place
        count[at] = count_of(node.mass, rules)
        if node.left:
            left, right = at + 1, nodes[node.left + 1].place
            weight[at], gap = weight[left] + weight[right], mean[right] - mean[left]
            share = weight[right] / weight[at]
            mean[at] = mean[left] + share * gap
            squares[at] = squares[left] + squares[right] + weight[left] * share * gap * gap
        else:
            weight[at], mean[at], squares[at] = _leaf_moments(order, spans[:, index], y, weights)
            may_split = count[at] >= rules.min_split and node.depth < rules.max_depth
            stuck |= may_split and squares[at] > 0
    return stuck


@kernel
def _lay_out(
    nodes: Array, columns: Array, values: Array, moments: Array, splits: Array, flags: Array
) -> None:
    for index in range(len(nodes)):
        node, at = nodes[index], nodes[index].place
        split, flags[at] = splits[at], 0
        split.threshold, split.feature, split.jump = np.nan, 0, 0
        if node.left:
            own, right = values[columns[node.feature].start :], nodes[node.left + 1].place
            split.threshold = between(own[node.cut], own[node.above])
            split.feature, split.jump = node.feature, right - at
            flags[at] = MISSING_LEFT * (moments[_WEIGHT, at + 1] > moments[_WEIGHT, right])
