"""Grow a multiway tree, many nodes of one level at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import checkpoint, run
from briskfit.tree._multiway.coding import Coded, threads_for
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


class _Entries(NamedTuple):
    """Rows with their weights, sorted by the node that they belong to."""

    owners: Array
    rows: Array
    weights: Array

    def where(self, chosen: Array) -> "_Entries":
        return _Entries(*(array[chosen] for array in self))

    def of(self, owners: Array) -> tuple[Array, Array]:
        """The entries of each of ``owners`` in turn, and for each its owner's place among those."""
        starts = np.searchsorted(self.owners, owners)
        sizes = np.searchsorted(self.owners, owners, "right") - starts
        places = np.repeat(np.arange(len(owners)), sizes)
        return np.arange(len(places)) + (starts - sizes.cumsum() + sizes)[places], places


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
        rows = np.arange(len(weights), dtype=np.uint32)
        totals = np.bincount(self.labels, weights, self.n_classes)[None]
        # Per batch of siblings: their parent's number and split, then their own arrays.
        self.born: list[tuple[Any, ...]] = [([-1], [-1], [False], [np.nan], totals, [len(rows)])]
        self.n_nodes = 1
        root = Batch(rows, self.labels, np.array(weights), np.array([0, len(rows)]), totals)
        pending = self._split(_Level(np.array([0]), 0, root)) if self._may_split(totals)[0] else []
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
        owners = np.repeat(np.arange(len(columns)), np.diff(batch.starts))
        entries = _Entries(owners, batch.rows, batch.weights).where(columns[owners] >= 0)
        if not len(entries.rows):
            return []
        column = columns[entries.owners]
        codes = self.table.codes[column, entries.rows].astype(np.int64)
        sharing = self.method.shares_missing & (cuts != KNOWN_OR_NOT)
        is_shared = (codes == self.table.missing[column]) & sharing[entries.owners]
        shared, entries, codes = (
            entries.where(is_shared),
            entries.where(~is_shared),
            codes[~is_shared],
        )
        ranged = self.numeric[columns] | (cuts == KNOWN_OR_NOT)
        entries, parents, keys = self._branch(entries, codes, columns, cuts, ranged)

        totals = self._class_weights(entries, len(parents))
        shares = totals.sum(axis=1) / np.bincount(parents, totals.sum(axis=1))[parents]
        totals += shares[:, None] * self._class_weights(shared, len(columns))[parents]
        sizes = np.bincount(entries.owners) + np.bincount(shared.owners, None, len(cuts))[parents]
        splits = level.nodes[parents], columns[parents], ranged[parents]
        self.born.append((*splits, keys, totals, sizes))
        first, self.n_nodes = self.n_nodes, self.n_nodes + len(parents)
        depth = level.depth + 1
        going_on = np.flatnonzero(self._may_split(totals) & (depth < self.max_depth))

        def gather(children: Array) -> _Level:
            own, own_places = entries.of(children)
            lent, lent_places = shared.of(parents[children])
            parts = np.maximum(shared.weights[lent] * shares[children][lent_places], 1e-300)
            order = np.argsort(np.concatenate([own_places, lent_places]), stable=True)
            rows = np.concatenate([entries.rows[own], shared.rows[lent]])[order]
            weights = np.concatenate([entries.weights[own], parts])[order]
            starts = np.append(0, sizes[children].cumsum())
            batch = Batch(rows, self.labels[rows], weights, starts, totals[children])
            return _Level(first + children, depth, batch)

        breaks = np.flatnonzero(np.diff(sizes[going_on].cumsum() // _ENTRIES_PER_BATCH)) + 1
        return [partial(gather, part) for part in np.split(going_on, breaks)[::-1] if len(part)]

    def _branch(
        self, entries: _Entries, codes: Array, columns: Array, cuts: Array, ranged: Array
    ) -> tuple[_Entries, Array, Array]:
        """The entries as those of the children, and each child's parent and key."""
        table = self.table
        order = np.argsort(entries.owners << 32 | codes, stable=True)
        (owners, rows, weights), codes = entries.where(order), codes[order]
        cut = np.where(cuts == KNOWN_OR_NOT, table.missing[columns] - 1, cuts)[owners]
        opens = np.diff(owners << 32 | np.where(cut < 0, codes, codes > cut), prepend=-1) != 0
        firsts = np.flatnonzero(opens)
        parents = owners[firsts]
        lowest = table.limits(rows[firsts], columns[parents])[0]
        highest = table.limits(rows[np.append(firsts[1:], len(rows)) - 1], columns[parents])[1]
        following = np.append(np.where(np.diff(parents), np.nan, lowest[1:]), np.nan)
        halfway = highest / 2 + following / 2
        bounds = np.where((highest <= halfway) & (halfway < following), halfway, highest)
        bounds[np.isnan(following) & ~np.isnan(highest)] = np.inf
        keys = np.where(ranged[parents], bounds, lowest)
        return _Entries(opens.cumsum() - 1, rows, weights), parents, keys

    def _class_weights(self, entries: _Entries, n_owners: int) -> Array:
        cells = entries.owners * self.n_classes + self.labels[entries.rows]
        sums = np.bincount(cells, entries.weights, n_owners * self.n_classes)
        return sums.reshape(n_owners, self.n_classes)
