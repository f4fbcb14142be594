"""Lay out what a tree learns, with the scratch space that its criterion needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array
from briskfit.tree._growth.cells import BLOCK
from briskfit.tree._growth.contract import ABSOLUTE, ENTROPY, GINI, POISSON, SQUARED
from briskfit.tree._growth.counts import MOST_CLASSES, MOST_WEIGHT, ManyCounts, TwoCounts
from briskfit.tree._growth.groupings import MOST_GROUPS_TO_ENUMERATE
from briskfit.tree._growth.histogram import COPIES, STRIDE
from briskfit.tree._growth.many_sums import LANES, ManySums
from briskfit.tree._growth.medians import Medians
from briskfit.tree._growth.one_sum import OneSum

_BUCKETS = COPIES * STRIDE

CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "squared_error": SQUARED,
    "friedman_mse": SQUARED,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE,
}


@dataclass(frozen=True)
class Target:
    y: Array  # per row and output: a number, or a class's number
    criterion: int
    n_classes: int = 1  # the most that any output has; 1 for numbers
    counted: bool = False  # see `with_whole_weights`

    def with_whole_weights(self, total: float) -> "Target":
        """The same, for trees whose weights are whole numbers that add up to ``total``."""
        classes = self.criterion in (GINI, ENTROPY) and self.y.shape[1] == 1
        fits = total <= MOST_WEIGHT and self.n_classes <= MOST_CLASSES
        return replace(self, counted=classes and fits)

    def with_weights(self, weights: Array) -> "Target":
        """The same, for trees that all have these weights."""
        whole = self.n_classes > 1 and np.array_equal(weights, np.rint(weights))
        return self.with_whole_weights(weights.sum()) if whole else self

    @property
    def width(self) -> int:
        """The length of a node's value."""
        return self.y.shape[1] * self.n_classes

    @property
    def _has_one_sum(self) -> bool:
        classes = self.criterion in (GINI, ENTROPY)
        return self.y.shape[1] == 1 and self.n_classes == (2 if classes else 1)

    @property
    def unit(self) -> float:
        """The impurity that a cost of 1 stands for, at a weight of 1."""
        if self.criterion == ENTROPY:
            return 1 / math.log(2) / self.y.shape[1]
        return 2.0 if self.criterion == GINI and self._has_one_sum else 1 / self.y.shape[1]

    @cached_property
    def row_order(self) -> Array:
        """The order in which a root lists the rows."""
        if self.n_classes == 1 or self._has_one_sum:
            return np.arange(len(self.y), dtype=np.uint32)
        labels = self.y[:, 0].astype(np.min_scalar_type(self.n_classes))  # short keys sort by radix
        return np.argsort(labels, kind="stable").astype(np.uint32)

    def tables(self) -> Any:
        """The target as one thread's kernel takes it."""
        n_rows, n_outputs = self.y.shape
        if self.counted:
            return self._counts()
        if self.criterion == ABSOLUTE or self._has_one_sum:
            cells = np.empty((n_rows, 1 + n_outputs))
            cells[:, 1:] = self.y
            if self.criterion == ABSOLUTE:
                return _medians(cells)
            return OneSum(cells, np.zeros(2 * (n_rows + BLOCK)), aligned_zeros((_BUCKETS, 4)))
        cells = np.empty((n_rows, 1 + 2 * n_outputs))
        first_slots = np.arange(n_outputs) * self.n_classes
        if self.criterion in (GINI, ENTROPY):
            cells[:, 1::2], cells[:, 2::2] = first_slots + self.y, 1
        else:
            cells[:, 1::2], cells[:, 2::2] = first_slots, self.y
        return ManySums(
            cells,
            staged=np.empty((n_outputs + 1, n_rows)),
            staged_slots=np.empty((n_outputs, n_rows), np.uint32),
            bucket_rows=np.zeros(_BUCKETS, np.int64),
            bucket_weights=np.zeros(_BUCKETS),
            **self._slot_tables(_BUCKETS),
        )

    def _counts(self) -> TwoCounts | ManyCounts:
        cells, staged = self.y[:, 0].astype(np.uint32), np.empty(len(self.y) + BLOCK, np.int64)
        if self._has_one_sum:
            return TwoCounts(cells, staged, np.zeros(_BUCKETS, np.int64))
        return ManyCounts(
            cells,
            staged,
            buckets=aligned_zeros(_BUCKETS * self._padded_width, np.int64),
            through=np.empty(self.width, np.int64),
            **self._slot_tables(MOST_GROUPS_TO_ENUMERATE),
        )

    @property
    def _padded_width(self) -> int:
        return (self.width + LANES - 1) & -LANES

    def _slot_tables(self, n_buckets: int) -> dict[str, Any]:
        return {
            "bucket_sums": aligned_zeros(n_buckets * self._padded_width),
            "per_slot": aligned_zeros((6, self._padded_width)),
            "own_slot": np.full(self.width, -1),
            "slots": np.zeros(self.width + 1, np.int64),
            "several": (1,) if self.y.shape[1] > 1 else (),
        }


def _medians(cells: Array) -> Medians:
    n_rows, n_outputs = len(cells), cells.shape[1] - 1
    return Medians(
        cells,
        ranks=np.empty((n_outputs, n_rows), np.uint32),
        ordered=np.empty((n_outputs, n_rows + 1)),
        whole=np.empty((n_outputs, n_rows + 1, 2)),
        left=np.empty((n_outputs, n_rows + 1, 2)),
        shifts=np.empty(n_outputs),
        items=np.empty(n_rows, np.uint32),
        keys=np.empty(n_rows),
    )
