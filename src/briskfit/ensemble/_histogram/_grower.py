"""Run the histogram kernels round after round, and collect their trees."""

import queue
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.random import subkey
from briskfit._core.threads import run
from briskfit.ensemble._histogram._bench import FEW_ROWS, Bench, count_shards, make_rules
from briskfit.ensemble._histogram._layout import NODE
from briskfit.ensemble._histogram._table import Bucketed
from briskfit.ensemble._objective import Sample
from briskfit.tree._nodes import BY_SUBSET, SPLIT
from briskfit.tree._trees import Trees

_LEAST_HESSIAN = 1e-3  # in a leaf, if the rows weigh 1 or more on average


class Settings(NamedTuple):
    max_leaves: int | None
    max_depth: int | None
    min_rows: int
    l2: float
    column_share: float
    learning_rate: float
    trends: Array  # -1, 0 or 1 for each column
    groups: list[list[int]]  # of columns that may interact; empty if all may


def _make_rules(settings: Settings, sample: Sample) -> Array:
    lightness = 1.0 if sample.weights is None else min(1.0, sample.weights.mean())
    return make_rules(
        len(sample.y),
        settings.max_leaves,
        settings.max_depth,
        settings.min_rows,
        l2=settings.l2,
        column_share=settings.column_share,
        learning_rate=settings.learning_rate,
        bounded=settings.trends.any(),
        least_hessian=_LEAST_HESSIAN * lightness,
        longest_step=sample.objective.longest_step,
        unit_hessians=sample.weights is None and sample.objective.fits_least_squares,
    )


class HistogramGrower:
    """Threads share the rows of one tree or, when there are enough classes, take a tree each."""

    def __init__(self, bucketed: Bucketed, sample: Sample, settings: Settings, key: int) -> None:
        table = bucketed.table._replace(columns=bucketed.table.columns.copy())
        table.columns["trend"] = settings.trends
        self.sample, self.settings, self.key = sample, settings, key
        self.thresholds = bucketed.thresholds
        n_scores, threads = len(sample.raw), sample.n_jobs
        shards, trees_each = count_shards(table, threads), 4 if len(sample.y) < FEW_ROWS else 8
        # Threads work apart if the last trees of a round leave none of them idle for long.
        apart = n_scores >= trees_each * threads or n_scores % threads == 0
        self.n_benches = shards if apart else 1
        self.benches: queue.SimpleQueue[Bench] = queue.SimpleQueue()
        raw = None if sample.objective.has_corner else sample.raw
        derivatives, rules = (sample.gradients, sample.hessians), _make_rules(settings, sample)
        team = 1 if apart else shards
        for _ in range(self.n_benches):
            self.bench = Bench(table, bucketed.wide, derivatives, raw, rules, settings.groups, team)
            self.benches.put(self.bench)
        self.grown: list[tuple[bytes, bytes]] = []  # each tree's nodes and subsets

    def during(self, rounds: Callable[[], None]) -> None:
        self.bench.during(rounds)

    def grow(self, number: int) -> None:
        """Grow the trees of one round from the sample's derivatives, and add them to its scores."""
        n_scores = len(self.sample.raw)
        numbers = range(number * n_scores, (number + 1) * n_scores)
        if self.n_benches > 1:
            self.grown += run(self._grow_tree, numbers, self.n_benches)
        else:
            self.grown += self.bench.with_team(lambda: [self._grow_tree(each) for each in numbers])

    def _grow_tree(self, number: int) -> tuple[bytes, bytes]:
        bench, sample = self.benches.get(), self.sample
        try:
            key = subkey(self.key, number) if self.settings.column_share < 1 else 0
            nodes, leaves = bench.grow(number % len(sample.raw), key), bench.work.leaves
            if len(leaves):
                steps = sample.best_steps(leaves, sample.weights, interpolate=True)
                steps *= self.settings.learning_rate
                nodes["value"] = steps[nodes["place"]]
                sample.raw[0] += steps[leaves]
            subsets = bench.extras.subsets[: bench.work.rules["subsets_used"][0]]
            return nodes.tobytes(), subsets.tobytes()
        finally:
            self.benches.put(bench)

    def trees(self, first: int = 0) -> Trees:
        """The trees grown so far, from the ``first`` on."""
        nodes, subsets = zip(*self.grown[first:], strict=True)
        sizes = np.array([0, *map(len, nodes)]) // NODE.itemsize
        starts, grown = sizes.cumsum(), np.frombuffer(b"".join(nodes), NODE)
        roots = np.repeat(starts[:-1], sizes[1:])
        order = np.empty(len(grown), np.intp)
        order[roots + grown["place"]] = np.arange(len(grown))
        ordered = grown.take(order)
        inner, feature, cut = ordered["left"] > 0, ordered["feature"], ordered["cut"]
        by_number = inner & (ordered["flags"] & BY_SUBSET == 0)
        splits = np.empty(len(grown), SPLIT)
        splits["threshold"] = np.where(inner, cut, np.nan)
        splits["threshold"][by_number] = self.thresholds[feature[by_number], cut[by_number]]
        splits["feature"] = feature * inner
        splits["jump"] = (grown["size"][roots + ordered["left"]] + 1) * inner
        count = ordered["mass"] & ((1 << len(self.sample.y).bit_length()) - 1)
        return Trees(
            len(self.thresholds),
            splits,
            flags=ordered["flags"].astype(np.uint8),
            value=ordered["value"].reshape(-1, 1).copy(),
            impurity=ordered["gain"] / count,  # so a split's fall in impurity is its gain
            weight=count.astype(np.float64),
            count=count.astype(np.int32),
            subsets=np.frombuffer(b"".join(subsets), np.int32).copy(),
            starts=starts,
            subset_starts=np.cumsum([0, *map(len, subsets)]) // 4,
        )
