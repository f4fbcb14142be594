"""Grow a forest's trees, on threads or on other machines. A tree depends only on its seed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from briskfit._core.kernel import Array
from briskfit._core.spares import Spares
from briskfit._core.threads import blocks, count_threads, run
from briskfit._core.workers import connected, count_worker_threads, spread
from briskfit.ensemble._bootstrap import Bootstrap
from briskfit.tree._growth.columns import Columns
from briskfit.tree._growth.grower import Grower
from briskfit.tree._growth.limits import Limits
from briskfit.tree._growth.targets import Target
from briskfit.tree._prune import pruned
from briskfit.tree._trees import Joiner, Trees

_LOTS_PER_THREAD = 4
_LEAST_CELLS, _MOST_CELLS = 60_000, 300_000  # rows times drawn columns, over a batch of trees


class _Gatherer:
    """Join batches of trees in their order, whichever thread finishes first."""

    def __init__(self, batches: list[Array], verbose: bool) -> None:
        self._verbose, self._n_trees = verbose, sum(map(len, batches))
        self._n_batches, self._next, self._lock = len(batches), 0, threading.Lock()
        self._early: dict[int, Trees] = {}

    def put(self, index: int, trees: Trees) -> None:
        """A thread that finds another one joining leaves its batch, and goes back to growing."""
        if self._verbose:
            print(f"grew batch {index + 1} of {self._n_batches}: {len(trees)} trees\n", end="")
        self._early[index] = trees
        if self._n_batches > 1 and self._lock.acquire(blocking=False):
            try:
                self._join_ready()
            finally:
                self._lock.release()

    def _join_ready(self) -> None:
        while self._next in self._early:
            trees = self._early.pop(self._next)
            if self._next == 0:
                self._joiner = Joiner(trees, 1.5 * self._n_trees / len(trees) * len(trees.splits))
            self._joiner.add(trees)
            self._next += 1

    def finish(self) -> Trees:
        if self._n_batches == 1:
            return self._early[0]
        self._join_ready()
        return self._joiner.finish()


@dataclass
class Nursery:
    """All that it takes to turn a seed into a tree."""

    columns: Columns
    target: Target
    limits: Limits
    weights: Array  # of the rows, if there is no sampler
    sampler: Bootstrap | None
    reweigh: Callable[[Array], Array]  # from how often rows were drawn to their weights
    sparse: bool
    alpha: float  # by which to prune

    def _batches(self, seeds: Array, threads: int) -> list[Array]:
        """The seeds of each kernel call. They get fewer, so that the threads finish together."""
        cells = self.columns.n_rows * min(self.limits.max_features, self.columns.n_features)
        batches = []
        while len(seeds):
            share = min(len(seeds) // (3 * threads), _MOST_CELLS // cells)
            size = max(share, _LEAST_CELLS // cells, 1)
            batches.append(seeds[:size])
            seeds = seeds[size:]
        return batches

    def grow(self, seeds: Array, n_jobs: int | None = None, verbose: bool = False) -> Trees:
        batches = self._batches(seeds, count_threads(n_jobs))
        growers = Spares(lambda: Grower(self.columns, self.target, self.limits))
        gatherer = _Gatherer(batches, verbose)

        def grow_batch(index: int) -> None:
            some, sampler = batches[index], self.sampler
            drawn = self.weights if sampler is None else self.reweigh(sampler.counts(some))
            with growers.borrow() as grower:
                gatherer.put(index, pruned(grower.grow(some, drawn, self.sparse), self.alpha))

        run(grow_batch, range(len(batches)), n_jobs)
        return gatherer.finish()

    def grow_on(self, client: Any, seeds: Array, verbose: bool) -> Trees:
        with connected(client) as client:
            size = len(seeds) // (_LOTS_PER_THREAD * count_worker_threads(client))
            lots = [seeds[start:stop] for start, stop in blocks(len(seeds), size)]
            gatherer = _Gatherer(lots, verbose)
            spread(client, Nursery.grow, self, lots, gatherer.put)
        return gatherer.finish()
