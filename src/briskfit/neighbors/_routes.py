"""The ways to search a block of queries. All of them find the same neighbours."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.distance import middle
from briskfit._core.inputs import compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.sketch import panels, sketch
from briskfit._core.threads import blocks, checkpoint, run
from briskfit.neighbors._found import Found, nearest, within
from briskfit.neighbors._inverted import row_sizes, search_inverted
from briskfit.neighbors._screen import Waiting, score_room, screen
from briskfit.neighbors._tables import pick_from_graph, pick_from_table
from briskfit.neighbors._tree_build import find_homes, lay_out, split_rows
from briskfit.neighbors._tree_search import SCRATCH, SQUARES, Norm, search_tree, sweep

_CACHE_BYTES = 1 << 20
_TABLE_CELLS = 1 << 18
_PROBES = 16


@dataclass
class Effort:
    """Running totals of what searches have done."""

    trims: int = 0  # nodes that their bounds ruled out
    leaves: int = 0  # leaves whose rows were measured
    splits: int = 0  # nodes whose children were bounded
    distances: int = 0

    def add(self, trims: int, leaves: int, splits: int, distances: int) -> None:
        self.trims += trims
        self.leaves += leaves
        self.splits += splits
        self.distances += distances


class Route(ABC):
    #: Roughly the nanoseconds that a query takes, and that each neighbour adds.
    cost: float
    cost_per_neighbour = 60.0
    #: If given, the routes that a search tree can take keep it up to date.
    effort: Effort | None = None

    @abstractmethod
    def search(self, queries: Any, found: Found) -> None: ...

    def arrange(self, queries: Any, n_jobs: int | None) -> Array | None:
        """A better order in which to take the queries, if there is one."""
        return None


def _doubles(queries: Array) -> Array:
    return readonly(queries, np.float64)


def _ceilings(found: Found) -> Found:
    """An empty collection like ``found``, for upper bounds."""
    return nearest(len(found.limits), found.k) if found.k else within(found.limits, 0)


class TreeRoute(Route):
    """A k-d tree. A ``flat`` one has a single leaf, and so measures every row."""

    def __init__(self, X: Array, norm: Norm, k: int, n_jobs: int | None, flat: bool) -> None:
        X = readonly(X)
        self.norm, self.flat = norm, flat
        self.splits = split_rows(X, n_jobs, flat=flat)
        self.tree = lay_out(X, self.splits, n_jobs)
        vectors = len(X) / 8
        if not flat and len(X) > 64 * _PROBES:
            probes = _doubles(X[:: len(X) // _PROBES])
            found = nearest(len(probes), min(k + 1, len(X)))
            groups, leaves, rows = search_tree(self.tree, norm, probes, found, np.empty(SCRATCH))
            vectors = (2 * groups + leaves / 2 + rows / 8) / len(probes)
        self.cost = vectors * (3 + 0.4 * X.shape[1])
        #: Whether pruning saves more than the cache and the branches cost.
        self.prunes = vectors < len(X) / 8 / 3 or len(X) <= 64 * _PROBES

    def search(self, queries: Any, found: Found) -> None:
        kernel = sweep if self.flat else search_tree
        counts = kernel(self.tree, self.norm, _doubles(queries), found, np.empty(SCRATCH))
        if self.effort and counts:
            groups, leaves, rows = counts
            tops = len(queries)  # a top group holds the 1, 2 or 4 nodes of its level
            top_nodes = 1 << (len(self.tree.edges) - 2).bit_length() % 3
            bounded = tops * top_nodes + 8 * (groups - tops)
            self.effort.add(bounded - leaves - (groups - tops), leaves, groups - tops, rows)

    def arrange(self, queries: Any, n_jobs: int | None) -> Array | None:
        """Leaf by leaf, so that each query finds in the cache what the last one read."""
        if self.tree.points.nbytes < _CACHE_BYTES or queries.shape[0] < 1024:
            return None
        homes = np.zeros(queries.shape[0], np.uint16)
        _, _, columns, values = self.splits
        parts = [slice(*block) for block in blocks(len(homes), 8192)]
        run(lambda at: find_homes(_doubles(queries[at]), columns, values, homes[at]), parts, n_jobs)
        return np.argsort(homes, kind="stable")


class ScreenRoute(Route):
    """Euclidean brute force."""

    def __init__(self, X: Array, norm: Norm, n_jobs: int | None) -> None:
        self.X, self.grain, self.origin = readonly(X), norm.grain, middle(X)
        self.panels = panels(self.X, self.origin, n_jobs)
        self.cost, self.cost_per_neighbour = self.estimate(X), 60 + 0.2 * X.shape[1]

    @staticmethod
    def estimate(X: Array) -> float:
        return len(X) * (0.04 + 0.005 * X.shape[1])

    def search(self, queries: Any, found: Found) -> None:
        queries = _doubles(queries)
        sketches, count = sketch(queries, self.origin, 1), len(queries)
        room = 10 * found.k or min(int(np.diff(found.starts).max()), 1024)
        shape = count, 32 + min(room, len(self.X)) // 8 * 8
        rows, counts = np.empty(shape, np.int64), np.zeros(count, np.int64)
        waiting = Waiting(rows, np.empty(shape), counts, _ceilings(found))
        scratch = np.arange(count), score_room(sketches.codes.shape[1])
        screen(self.X, self.panels, self.grain, queries, sketches, found, waiting, *scratch)


class InvertedRoute(Route):
    """Sparse training rows."""

    def __init__(self, X: Any, norm: Norm) -> None:
        self.squared, self.grain = norm.kind == SQUARES, norm.grain
        self.rows, self.columns = compressed(X, np.float64), compressed(X.tocsc(), np.float64)
        self.sizes = self._sizes(self.rows)
        self.cost = 2.0 * X.shape[0] + np.square(np.diff(self.columns.indptr)).sum() / X.shape[0]

    def _sizes(self, rows: Any) -> Array:
        sizes = np.empty(len(rows.indptr) - 1)
        row_sizes(rows, self.squared, sizes)
        return sizes

    def search(self, queries: Any, found: Found) -> None:
        queries = compressed(queries if sp.issparse(queries) else sp.csr_array(queries), np.float64)
        index = self.rows, self.columns, self.sizes, self.squared, self.grain
        scratch = _ceilings(found), np.empty(len(self.sizes))
        search_inverted(*index, queries, self._sizes(queries), found, *scratch)


class TableRoute(Route):
    """Brute force over ``measure(queries, X)``, a table with a line for each query."""

    def __init__(self, X: Any, measure: Callable[[Any, Any], Array]) -> None:
        self.X, self.measure = X, measure
        self.cost = X.shape[0] * (2.0 + min(X.shape[1], 100))

    def search(self, queries: Any, found: Found) -> None:
        rows = np.arange(self.X.shape[0])
        for start, stop in blocks(queries.shape[0], _TABLE_CELLS // len(rows)):
            checkpoint()
            table = readonly(self.measure(queries[start:stop], self.X), np.float64)
            pick_from_table(table, np.arange(start, stop), rows, found)
            if self.effort:
                self.effort.add(0, len(table), 0, table.size)


class GivenRoute(TableRoute):
    """Queries that are their own distances: a full table, or a sparse graph."""

    def __init__(self, X: Any) -> None:
        super().__init__(X, lambda table, _: table)

    def search(self, queries: Any, found: Found) -> None:
        if not sp.issparse(queries):
            super().search(queries, found)
            return
        if (fewest := np.diff(queries.indptr).min()) < found.k:
            raise ValueError(
                f"A row of the precomputed graph has only {fewest} of the {found.k} neighbours "
                "needed. Ask for fewer, or compute the graph with more."
            )
        pick_from_graph(compressed(queries, np.float64), found)
