"""The memory, and the team of threads, with which one tree at a time is grown."""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array
from briskfit.ensemble._histogram._grow import Plans, grow
from briskfit.ensemble._histogram._layout import (
    AGENDA,
    NODE,
    RULES,
    STRIDE,
    Extras,
    Histograms,
    Rows,
    Table,
)
from briskfit.ensemble._histogram._steps import Work
from briskfit.ensemble._histogram._tally import TILE
from briskfit.ensemble._team import Team

FEW_ROWS = 1 << 17  # below this, all but the trees of a round is quick enough on one thread

_CELLS_PER_THREAD = 20_000  # a smaller share of a table, counting its buckets, isn't worth a thread
_HISTOGRAM_BYTES = 1 << 28  # beyond this, histograms are dropped and built again when needed


def count_shards(table: Table, threads: int) -> int:
    cells = table.by_row.size + 16 * int(table.columns["stop"][-1])
    return max(1, min(threads, cells // _CELLS_PER_THREAD))


def make_rules(
    n_rows: int, max_leaves: int | None, max_depth: int | None, min_rows: int, **others: Any
) -> Array:
    """One `RULES`. The limits may be NumPy's narrow integers, whose arithmetic would overflow."""
    rules, depth = np.zeros(1, RULES), min(int(max_depth or n_rows), n_rows)
    min_rows = int(min_rows)
    possible = max(1, min(n_rows // min_rows, 2 ** min(depth, 32)))
    rules["max_leaves"] = min(int(max_leaves or possible), possible)
    rules["best_first"] = rules["max_leaves"] < possible
    rules["max_depth"], rules["min_rows"] = depth, min(min_rows, n_rows)
    rules["min_split"], rules["count_bits"] = 2 * rules["min_rows"], n_rows.bit_length()
    rules["column_share"] = rules["learning_rate"] = 1.0
    for name, value in others.items():
        rules[name] = value
    return rules


class Bench:
    """A tree is added to ``raw`` or, if that is None, leaves each row's leaf in ``work.leaves``."""

    def __init__(
        self,
        table: Table,
        wide: Array,
        derivatives: tuple[Array, Array],
        raw: Array | None,
        rules: Array,
        groups: list[list[int]],
        shards: int,
    ) -> None:
        n_rows, n_columns = table.by_row.shape
        n_leaves, columns = int(rules["max_leaves"][0]), table.columns
        longest, length = int((columns["stop"] - columns["start"]).max()), columns["stop"][-1]
        n_slots = min(n_leaves + 1, max(4, _HISTOGRAM_BYTES // (16 * length)), 256)
        spans = np.empty((shards, 2 * n_leaves + 16, 2), np.int64)
        edges = np.minimum(-(-np.arange(shards + 1) * n_rows // (shards * TILE)) * TILE, n_rows)
        spans[:, 0, 0], spans[:, 0, 1] = edges[:-1], edges[1:]
        order = np.empty(2 * n_rows, np.uint32)
        rows = Rows(
            aligned_zeros((2 * n_rows,), np.int64), order, spans, np.empty(longest, np.uint8)
        )
        histograms = Histograms(
            tallies=aligned_zeros((shards, STRIDE * n_columns + 2 * longest), np.int64),
            slots=aligned_zeros((n_slots, 2, length), np.int64),
            offers=np.empty((n_columns, 2, 2), np.int64),
            shares=_share_columns(columns, shards),
        )
        self.team = Team(shards)
        self.work = Work(
            table,
            rows,
            histograms,
            *derivatives,
            raw=np.empty((1, 0)) if raw is None else raw,
            leaves=np.empty(n_rows if raw is None else 0, np.int32),
            nodes=np.empty(2 * n_leaves, NODE),
            rules=rules.copy(),
            agenda=np.zeros(1, AGENDA),
            totals=np.empty((shards, 2), np.int64),
            board=self.team.board,
        )
        plans = Plans(np.empty(n_leaves + 1, np.int64), np.empty(n_slots, np.int64))
        self.extras = Extras(
            wide,
            ranking=np.empty((shards, 4, longest + 16), np.int64),
            allowed=np.empty((2, n_columns), np.uint8),
            subsets=np.empty(n_leaves * (longest // 32 + 2), np.int32),
            group_starts=np.cumsum([0, *map(len, groups)]),
            group_members=np.array([each for group in groups for each in group], np.int64),
            on_path=np.zeros(n_columns, np.uint8),
        )
        limited = groups or rules["column_share"][0] < 1
        plain = not (limited or len(wide) or columns["categorical"].any())
        self._arguments = self.work, plans, None if plain else self.extras

    def with_team(self, lead: Callable[[], Any]) -> Any:
        return self.team.gather(lead, lambda member: grow(*self._arguments, 0, 0, member))

    def during(self, rounds: Callable[[], None]) -> None:
        """Call ``rounds``, with the team at hand throughout if trees are too quick to wake it."""
        if len(self.work.table.by_row) < FEW_ROWS:
            self.with_team(rounds)
        else:
            rounds()

    def grow(self, score: int, key: int) -> Array:
        """The nodes of a tree for one of the scores. The next call overwrites them."""
        size = grow(*self._arguments, score, key, 0)
        if size == 0:
            raise ValueError("The gradients overflowed. Lower learning_rate, or rescale y.")
        return self.work.nodes[:size]


def _share_columns(columns: Array, shards: int) -> Array:
    """Cut the columns into runs of about equal cost to scan."""
    costs = (columns["stop"] - columns["start"]) * (1 + 4 * columns["categorical"]) + 128
    middles = costs.cumsum() - costs / 2
    return np.searchsorted(middles, np.linspace(0, costs.sum(), shards + 1)).astype(np.int64)
