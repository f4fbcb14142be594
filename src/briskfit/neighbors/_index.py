"""Training rows made ready for search: choose a route, and run it on blocks of queries."""

import functools
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._core.distance import check_scale
from briskfit._core.kernel import Array
from briskfit._core.threads import paired_blocks, run
from briskfit.neighbors._balls import BallRoute
from briskfit.neighbors._found import (
    NO_ROW,
    Found,
    filled,
    nearest,
    put_in_order,
    put_in_row_order,
    ranked,
    some_of,
    within,
)
from briskfit.neighbors._metrics import resolve
from briskfit.neighbors._routes import (
    GivenRoute,
    InvertedRoute,
    Route,
    ScreenRoute,
    TableRoute,
    TreeRoute,
)
from briskfit.neighbors._tree_search import POWERS, SQUARES

_TASK_NANOSECONDS = 1e6
_TREE_ALWAYS_WINS, _TREE_MAY_WIN = 5, 32  # columns
_FEW_ROWS = 2000
_COST_WORTH_LISTING = 40  # nanoseconds of search for each neighbour found
_KEPT_ENTRIES = 1 << 18  # for a block of queries
# Metrics without a norm that obey the triangle inequality, and are slow enough to be worth pruning.
_BALL_METRICS = ("canberra", "pyfunc")


class Neighbours(NamedTuple):
    """Query q's neighbours are at ``starts[q]:starts[q + 1]``."""

    distances: Array
    rows: Array
    starts: Array

    def owners(self) -> Array:
        """The query that each entry belongs to."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def split(self, values: Array) -> Array:
        """An array of arrays, one for each query."""
        edges = self.starts.tolist()
        pieces = (values[start:stop] for start, stop in pairwise(edges))
        return np.fromiter(pieces, object, len(edges) - 1)

    def keep(self, mask: Array) -> "Neighbours":
        starts = np.concatenate([[0], mask.cumsum()])[self.starts]
        return Neighbours(self.distances[mask], self.rows[mask], starts)


class Index:
    """``X`` and all queries must have been checked. ``k`` is only a hint for the route."""

    def __init__(
        self, X: Any, metric: Any, params: dict[str, Any], algorithm: str, k: int, n_jobs: Any
    ) -> None:
        if X.shape[0] >= NO_ROW:
            raise ValueError(f"A search takes fewer than {NO_ROW} rows; got {X.shape[0]}.")
        self.metric, self.sparse = resolve(metric, params, X), sp.issparse(X)
        self.foreign = not isinstance(metric, str) or metric == "pyfunc"  # may not be thread-safe
        self.takes_sparse = self.sparse or metric == "precomputed"
        self._n_rows, self._last_radius = X.shape[0], (np.nan, np.nan)
        self._choices = X, metric, algorithm, k, n_jobs
        self._route: Route | None = None

    def build(self) -> Route:
        """Threads that race here make equal routes."""
        self._route = self._choose_route(*self._choices)
        return self._route

    @property
    def route(self) -> Route:
        return self._route or self.build()

    def _choose_route(self, X: Any, metric: Any, algorithm: str, k: int, n_jobs: Any) -> Route:
        X = self._embed(X, is_query=False)
        if self.metric.norm is not None:
            return self._route_for_norm(X, algorithm, k, n_jobs)
        if self.metric.table is None:
            return GivenRoute(X)
        if self._suits_balls(X, metric, algorithm):
            return BallRoute(X, self.metric.table)
        return TableRoute(X, self.metric.table)

    def _suits_balls(self, X: Any, metric: Any, algorithm: str) -> bool:
        """A user's function is trusted to be a true metric only if they ask for the ball tree."""
        if self.sparse or not (self.foreign or metric in _BALL_METRICS):
            return False
        suits = not self.foreign and X.shape[0] > _FEW_ROWS and X.shape[1] <= 8
        return algorithm == "ball_tree" or (algorithm == "auto" and suits)

    def _route_for_norm(self, X: Any, algorithm: str, k: int, n_jobs: int | None) -> Route:
        norm = self.metric.norm
        assert norm is not None
        if self.sparse:
            return InvertedRoute(X, norm)
        screenable = norm.kind == SQUARES
        if algorithm.endswith("tree") or (algorithm == "auto" and X.shape[1] <= _TREE_ALWAYS_WINS):
            return TreeRoute(X, norm, k, n_jobs, flat=False)
        may_win = X.shape[1] <= _TREE_MAY_WIN and len(X) > _FEW_ROWS
        if algorithm == "auto" and (may_win or not screenable):
            # It depends on how many directions the rows really spread in, so try it.
            tree = TreeRoute(X, norm, k, n_jobs, flat=False)
            if tree.cost < ScreenRoute.estimate(X) if screenable else tree.prunes:
                return tree
            del tree
        # The screen saves on measuring, but ranks its candidates twice.
        if screenable and (algorithm == "brute" or X.size > 400 * k * (1 + math.log1p(len(X) / k))):
            return ScreenRoute(X, norm, n_jobs)
        return TreeRoute(X, norm, k, n_jobs, flat=True)

    def _embed(self, X: Any, *, is_query: bool) -> Any:
        if not (isinstance(X, np.ndarray) or self.takes_sparse):
            X = X.toarray()
        embedded = self.metric.embed(X, is_query)
        if embedded is not X and self.metric.norm is not None:
            check_scale(self, embedded, reference=not is_query)
        return embedded

    def _map(self, task: Callable[[Any], Any], queries: Any, k: int, n_jobs: Any) -> list[Any]:
        """Run ``task`` on slices of the queries that are long enough to be worth a thread."""
        count, cost = queries.shape[0], self.route.cost + self.route.cost_per_neighbour * k
        if count == 1:
            return [task(slice(None))]
        size = max(int(_TASK_NANOSECONDS / cost), min(128, int(150 * _TASK_NANOSECONDS / cost)))
        parts = [slice(*block) for block in paired_blocks(count, min(size, 4096))]
        return run(task, parts, 1 if self.foreign else n_jobs)

    def nearest(
        self, X: Any, k: int, n_jobs: int | None, *, rows_only: bool = False
    ) -> tuple[Array, Array]:
        """Distances and row numbers, each (queries, k). ``rows_only`` leaves the first unset."""
        queries = self._embed(X, is_query=True)
        order = self.route.arrange(queries, n_jobs)
        distances = np.empty((queries.shape[0], k))
        rows = np.empty(distances.shape, np.int64)

        def search(part: Any) -> None:
            part = part if order is None else order[part]
            block = queries[part] if order is None else queries.take(part, axis=0)
            found = nearest(block.shape[0], k)
            self.route.search(block, found)
            reduced, rows[part] = ranked(found)
            self._check_overflow(found)
            if not rows_only:
                distances[part] = self.metric.finish(np.ascontiguousarray(reduced))

        self._map(search, queries, k, n_jobs)
        return distances, rows

    def _check_overflow(self, found: Found) -> None:
        norm = self.metric.norm
        if norm is not None and norm.kind == POWERS and np.isinf(found.limits).any():
            raise ValueError(f"Distances overflow with p={norm.power:g}: rescale X, or lower p.")

    def count(self, X: Any, radius: Any, n_jobs: int | None) -> Array:
        """How many rows lie within a radius, which may be one for each query."""
        queries = self._embed(X, is_query=True)
        limits = self._limits(radius, queries.shape[0])
        count = functools.partial(self._count, queries, limits)
        return np.concatenate(
            self._map(count, queries, 16 + self._typical(queries, limits) // 8, n_jobs)
        )

    def _count(self, queries: Any, limits: Array, part: slice) -> Array:
        found = within(limits[part], 0, exact=False)
        self.route.search(queries[part], found)
        return found.counts

    def _typical(self, queries: Any, limits: Array) -> int:
        """About how many neighbours a query has, or 0 if there are too few queries to sample."""
        if len(limits) <= 256:
            return 0
        return int(self._count(queries, limits, slice(None, None, len(limits) // 8)).mean())

    def within(
        self, X: Any, radius: Any, n_jobs: int | None, by: str | None, *, exact: bool = True
    ) -> Neighbours:
        """The rows within a radius, in order ``by`` "distance" or "row", or in no order.

        They are counted first, so that memory is taken just once. Where searching costs far more
        than listing, that first search keeps what it finds. Unless ``exact``, the distances are not
        to be read.
        """
        queries = self._embed(X, is_query=True)
        limits = self._limits(radius, queries.shape[0])
        typical, kept = self._typical(queries, limits), {}
        lists = self.route.cost > _COST_WORTH_LISTING * max(typical, 16)

        def count(part: slice) -> Array:
            if not lists:
                return self._count(queries, limits, part)
            room = min(self._n_rows, _KEPT_ENTRIES // len(limits[part]))
            found = within(limits[part], room, exact=exact)
            self.route.search(queries[part], found)
            if found.counts.max() <= room:
                kept[part.start] = filled(found)
            return found.counts

        counts = np.concatenate(self._map(count, queries, typical, n_jobs))
        whole = within(limits, counts, exact=exact)

        def fill(part: slice) -> None:
            found = some_of(whole, part)
            if part.start in kept:
                found.distances[:], found.rows[:] = kept.pop(part.start)
                found.counts[:] = counts[part]
            else:
                self.route.search(queries[part], found)
            if not np.array_equal(found.counts, counts[part]):
                raise ValueError("The metric gave two different distances for one pair of rows.")
            if by == "distance":
                put_in_order(found)
            elif by == "row":
                put_in_row_order(found)
            if exact:
                found.distances[:] = self.metric.finish(found.distances)

        self._map(fill, queries, typical, n_jobs)
        return Neighbours(whole.distances, whole.rows, whole.starts)

    def _limits(self, radius: Any, count: int) -> Array:
        """The largest reduced distances that are reported as ``radius`` or less.

        Found by bisection over the bits, so that a row exactly on the boundary is always inside.
        """
        radii = np.asarray(radius, np.float64).ravel()
        if len(radii) not in (1, count) or np.isnan(radii).any():
            raise ValueError(f"The radius must be a number, or one for each of the {count} rows.")
        known, limit = self._last_radius
        if len(radii) == 1 and radii[0] == known:
            return np.full(count, limit)
        bits = np.zeros(len(radii), np.int64)
        with np.errstate(all="ignore"):
            for shift in range(62, -1, -1):
                trial = bits | (1 << shift)
                bits = np.where(self.metric.finish(trial.view(np.float64)) <= radii, trial, bits)
        limits = np.where(radii < 0, -1.0, bits.view(np.float64))
        self._last_radius = radii[0], limits[0]
        return np.broadcast_to(limits, count)
