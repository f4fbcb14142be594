"""Grow a multiway tree, many nodes of one level at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import checkpoint, run
from briskfit.tree._multiway.coding import Coded, threads_for
from briskfit.tree._multiway.divide import Division, divide, hand_down, weigh_classes
from briskfit.tree._multiway.gains import (
    KNOWN_OR_NOT,
    Batch,
    Column,
    make_scratch,
    score_column,
)
from briskfit.tree._multiway.tree import MultiwayTree

# Shared rows are copied into every branch, so a level can hold far more entries than there are
# rows. It is then grown in batches of about this many, depth first.
_ENTRIES_PER_BATCH = 1 << 20


@dataclass
class Method:
    """What tells ID3 from C4.5."""

    #: From gains and split information, both columns by nodes, to each node's column or -1.
    choose: Callable[[Array, Array], Array]
    n_bins: int | None = None  # None for thresholds
    shares_missing: bool = False
    min_leaf: float = 0.0


class _Level(NamedTuple):
    nodes: Array
    depth: int
    batch: Batch


@dataclass
class MultiwayGrower:
    table: Coded
    numeric: Array
    labels: Array  # uint32
    n_classes: int
    method: Method
    max_depth: float
    n_jobs: int | None

    def grow(self, weights: Array) -> MultiwayTree:
        size, totals = len(weights), np.bincount(self.labels, weights, self.n_classes)[None]
        # Per batch of siblings: their parent's number and split, then their own arrays.
        self.born: list[tuple[Any, ...]] = [([-1], [-1], [False], [np.nan], totals, [size])]
        self.n_nodes = 1

        def root() -> _Level:
            rows, starts = np.arange(size, dtype=np.uint32), np.array([0, size])
            batch = Batch(rows, self.labels, np.require(weights, None, ["C", "W"]), starts, totals)
            return _Level(np.array([0]), 0, batch)

        pending: list[Callable[[], _Level]] = [root] if self._may_split(totals)[0] else []
        while pending:
            checkpoint()
            pending += self._split(pending.pop()())
        parent, column, ranged, key, totals, count = map(
            np.concatenate, zip(*self.born, strict=True)
        )
        feature, by_range = np.full(self.n_nodes, -2), np.zeros(self.n_nodes, bool)
        feature[parent[1:]], by_range[parent[1:]] = column[1:], ranged[1:]
        return MultiwayTree(len(self.numeric), parent, feature, by_range, key, totals, count)

    def _may_split(self, totals: Array) -> Array:
        heavy = totals.sum(axis=1) >= 2 * self.method.min_leaf * (1 - 1e-9)
        return heavy & (np.count_nonzero(totals, axis=1) > 1)

    def _choose(self, batch: Batch) -> tuple[Array, Array]:
        """Each node's column, or -1, and its cut."""
        table, method = self.table, self.method
        scores = np.empty((len(self.numeric), 3, len(batch.totals)))
        largest = np.diff(batch.starts).max()

        def score(at: int) -> None:
            missing, by_threshold = int(table.missing[at]), self.numeric[at] and not method.n_bins
            column = Column(
                table.codes[at], missing, bool(by_threshold), method.shares_missing, method.min_leaf
            )
            scratch = make_scratch(missing + 1, largest, self.n_classes)
            score_column(batch, column, scratch, scores[at])

        run(score, range(len(scores)), threads_for(len(scores) * len(batch.rows), self.n_jobs))
        columns = method.choose(scores[:, 0], scores[:, 1])
        return columns, scores[columns, 2, np.arange(len(columns))].astype(np.int64)

    def _split(self, level: _Level) -> list[Callable[[], _Level]]:
        """Record the children of some nodes.

        Returns a call for each batch of them that may be split in its turn, the first last.
        """
        batch = level.batch
        columns, cuts = self._choose(batch)
        if columns.max() < 0:
            return []
        division = self._divide(batch, columns, cuts)
        order, parents, own, shared = division
        ranged = self.numeric[columns] | (cuts == KNOWN_OR_NOT)
        ends = batch.rows[order[own[:, 0]]], batch.rows[order[own[:, 1] - 1]]
        keys = self._keys(*ends, parents, columns[parents], ranged[parents])

        totals, lent = (np.zeros((len(spans), self.n_classes)) for spans in (own, shared))
        weigh_classes(batch, order, own, totals)
        weigh_classes(batch, order, shared, lent)
        shares = totals.sum(axis=1) / np.bincount(parents, totals.sum(axis=1))[parents]
        totals += shares[:, None] * lent[parents]
        sizes = (np.diff(own) + np.diff(shared)[parents]).ravel()
        splits = level.nodes[parents], columns[parents], ranged[parents]
        self.born.append((*splits, keys, totals, sizes))
        first, self.n_nodes = self.n_nodes, self.n_nodes + len(parents)
        depth = level.depth + 1
        going_on = np.flatnonzero(self._may_split(totals) & (depth < self.max_depth))

        def gather(children: Array) -> _Level:
            starts = np.append(0, sizes[children].cumsum())
            rows, labels = np.empty((2, starts[-1]), np.uint32)
            new = Batch(rows, labels, np.empty(starts[-1]), starts, totals[children])
            hand_down(batch, division, children, shares, new)
            return _Level(first + children, depth, new)

        breaks = np.flatnonzero(np.diff(sizes[going_on].cumsum() // _ENTRIES_PER_BATCH)) + 1
        return [partial(gather, part) for part in np.split(going_on, breaks)[::-1] if len(part)]

    def _divide(self, batch: Batch, columns: Array, cuts: Array) -> Division:
        table, size = self.table, len(batch.rows)
        order, parents = np.empty(size, np.uint32), np.empty(size, np.int64)
        own, shared = np.empty((size, 2), np.int64), np.empty((len(columns), 2), np.int64)
        scratch = make_scratch(table.missing.max() + 1, np.diff(batch.starts).max(), 0)
        given = table.codes, table.missing, self.method.shares_missing, columns, cuts
        count = divide(batch, *given, scratch, Division(order, parents, own, shared))
        return Division(order, parents[:count].copy(), own[:count].copy(), shared)

    def _keys(
        self, firsts: Array, lasts: Array, parents: Array, columns: Array, ranged: Array
    ) -> Array:
        """Each child's category or upper limit, from the rows of its lowest and highest code."""
        lowest = self.table.limits(firsts, columns)[0]
        highest = self.table.limits(lasts, columns)[1]
        following = np.append(np.where(np.diff(parents), np.nan, lowest[1:]), np.nan)
        halfway = highest / 2 + following / 2
        bounds = np.where((highest <= halfway) & (halfway < following), halfway, highest)
        bounds[np.isnan(following) & ~np.isnan(highest)] = np.inf
        return np.where(ranged, bounds, lowest)
