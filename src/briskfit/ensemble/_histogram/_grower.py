"""Run the histogram kernels round after round, and collect their trees."""

import queue
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.random import subkey
from briskfit._core.threads import run
from briskfit.ensemble._histogram._grow import Plans, grow
from briskfit.ensemble._histogram._layout import NODE, ORDER, RULES, STRIDE, Histograms, Rows, Table
from briskfit.ensemble._histogram._steps import Work
from briskfit.ensemble._histogram._table import Bucketed
from briskfit.ensemble._histogram._tally import TILE
from briskfit.ensemble._objective import Sample
from briskfit.ensemble._team import Team
from briskfit.tree._nodes import BY_SUBSET, SPLIT
from briskfit.tree._trees import Trees

_LEAST_HESSIAN = 1e-3  # in a leaf, if the rows weigh 1 or more on average
_HISTOGRAM_BYTES = 1 << 28  # beyond this, histograms are dropped and built again when needed
_CELLS_PER_THREAD = 20_000  # a smaller share of a table, counting its buckets, isn't worth a thread
_FEW_ROWS = 1 << 17  # below this, all but the trees of a round is quick enough on one thread


class Settings(NamedTuple):
    max_leaves: int | None
    max_depth: int | None
    min_rows: int
    l2: float
    column_share: float
    learning_rate: float
    trends: Array  # -1, 0 or 1 for each column
    groups: list[list[int]]  # of columns that may interact; empty if all may


class _Bench:
    """The memory, and the team, with which one tree at a time is grown."""

    def __init__(self, table: Table, sample: Sample, settings: Settings, shards: int) -> None:
        n_rows, n_columns = table.by_row.shape
        rules = _make_rules(settings, sample)
        n_leaves, columns = int(rules["max_leaves"][0]), table.columns
        longest, length = int((columns["stop"] - columns["start"]).max()), columns["stop"][-1]
        n_slots = min(n_leaves + 1, max(4, _HISTOGRAM_BYTES // (16 * length)), 256)
        spans = np.empty((shards, 2 * n_leaves + 16, 2), np.int64)
        edges = np.minimum(-(-np.arange(shards + 1) * n_rows // (shards * TILE)) * TILE, n_rows)
        spans[:, 0, 0], spans[:, 0, 1] = edges[:-1], edges[1:]
        order = np.empty(2 * n_rows, np.uint32)
        rows = Rows(_aligned(2 * n_rows), order, spans, np.empty(longest, np.uint8))
        histograms = Histograms(
            tallies=_aligned(shards, STRIDE * n_columns + 2 * longest),
            slots=_aligned(n_slots, 2, length),
            ranking=np.empty((shards, 4, longest + 16), np.int64),
            allowed=np.empty((2, n_columns), np.uint8),
            offers=np.empty((n_columns, 2, 2), np.int64),
            shares=_share_columns(columns, shards),
        )
        self.team = Team(shards)
        self.work = Work(
            table,
            rows,
            histograms,
            sample.gradients,
            sample.hessians,
            sample.raw,
            leaves=np.empty(n_rows if sample.objective.has_corner else 0, np.int32),
            nodes=np.empty(2 * n_leaves, NODE),
            rules=rules,
            order=np.zeros(1, ORDER),
            totals=np.empty((shards, 2), np.int64),
            board=self.team.board,
        )
        self.plans = Plans(
            waiting=np.empty(n_leaves + 1, np.int64),
            owners=np.empty(n_slots, np.int64),
            subsets=np.empty(n_leaves * (longest // 32 + 2), np.int32),
            group_starts=np.cumsum([0, *map(len, settings.groups)]),
            group_members=np.array([each for group in settings.groups for each in group], np.int64),
            on_path=np.zeros(n_columns, np.uint8),
        )

    def with_team(self, lead: Callable[[], Any]) -> Any:
        return self.team.gather(lead, lambda member: grow(self.work, self.plans, 0, 0, member))


def _aligned(*shape: int) -> Array:
    """Zeros that start at a cache line."""
    size = int(np.prod(shape))
    words = np.zeros(size + 8, np.int64)
    return words[-words.ctypes.data % 64 // 8 :][:size].reshape(shape)


def _share_columns(columns: Array, shards: int) -> Array:
    """Cut the columns into runs of about equal cost to scan."""
    costs = (columns["stop"] - columns["start"]) * (1 + 4 * columns["categorical"]) + 128
    middles = costs.cumsum() - costs / 2
    return np.searchsorted(middles, np.linspace(0, costs.sum(), shards + 1)).astype(np.int64)


def _make_rules(settings: Settings, sample: Sample) -> Array:
    n_rows, rules = len(sample.y), np.zeros(1, RULES)
    depth = min(settings.max_depth or n_rows, n_rows)
    possible = max(1, min(n_rows // settings.min_rows, 2 ** min(depth, 32)))
    rules["max_leaves"] = min(settings.max_leaves or possible, possible)
    rules["best_first"] = rules["max_leaves"] < possible
    rules["max_depth"], rules["min_rows"] = depth, min(settings.min_rows, n_rows)
    rules["bounded"], rules["count_bits"] = settings.trends.any(), n_rows.bit_length()
    rules["unit_hessians"] = sample.weights is None and sample.objective.fits_least_squares
    lightness = 1.0 if sample.weights is None else min(1.0, sample.weights.mean())
    rules["least_hessian"] = _LEAST_HESSIAN * lightness
    for name in ("l2", "column_share", "learning_rate"):
        rules[name] = getattr(settings, name)
    return rules


class HistogramGrower:
    """Threads share the rows of one tree or, when there are enough classes, take a tree each."""

    def __init__(self, bucketed: Bucketed, sample: Sample, settings: Settings, key: int) -> None:
        table = bucketed.table._replace(columns=bucketed.table.columns.copy())
        table.columns["trend"] = settings.trends
        self.sample, self.settings, self.key = sample, settings, key
        self.thresholds = bucketed.thresholds
        cells = table.by_row.size + 16 * int(table.columns["stop"][-1])
        n_scores, threads = len(sample.raw), sample.n_jobs
        shards = max(1, min(threads, cells // _CELLS_PER_THREAD))
        few_rows = len(sample.y) < _FEW_ROWS
        apart = n_scores >= (4 if few_rows else 8) * threads or n_scores % threads == 0
        self.n_benches = shards if apart else 1
        self.benches: queue.SimpleQueue[_Bench] = queue.SimpleQueue()
        for _ in range(self.n_benches):
            self.bench = _Bench(table, sample, settings, 1 if apart else shards)
            self.benches.put(self.bench)
        self.stay_gathered = few_rows
        self.grown: list[tuple[bytes, bytes]] = []  # each tree's nodes and subsets

    def during(self, rounds: Callable[[], None]) -> None:
        """Call ``rounds``, with the team at hand throughout if trees are too quick to wake it."""
        if self.stay_gathered:
            self.bench.with_team(rounds)
        else:
            rounds()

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
            size = grow(bench.work, bench.plans, number % len(sample.raw), key, 0)
            if size == 0:
                raise ValueError("The gradients overflowed. Lower learning_rate, or rescale y.")
            nodes, leaves = bench.work.nodes[:size], bench.work.leaves
            if len(leaves):
                steps = sample.best_steps(leaves, sample.weights, interpolate=True)
                steps *= self.settings.learning_rate
                nodes["value"] = steps  # the last node is always a leaf, so the lengths agree
                sample.raw[0] += steps[leaves]
            subsets = bench.plans.subsets[: bench.work.rules["subsets_used"][0]]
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
