"""Lay out what a tree learns, with the scratch space that its criterion needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.kernel import Array
from briskfit.tree._growth.blocks import BLOCK
from briskfit.tree._growth.contract import ABSOLUTE, ENTROPY, GINI, POISSON, SQUARED
from briskfit.tree._growth.counts import MOST_CLASSES, MOST_WEIGHT, ManyCounts, TwoCounts
from briskfit.tree._growth.groupings import MOST_GROUPS_TO_ENUMERATE
from briskfit.tree._growth.histogram import COPIES, STRIDE
from briskfit.tree._growth.many_sums import LANES, ManySums
from briskfit.tree._growth.medians import SIDE, Medians
from briskfit.tree._growth.one_sum import OneSum
from briskfit.tree._growth.sorting import new_pairs
from briskfit.tree._growth.vectors import Vectors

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
    def _is_numbers(self) -> bool:
        """Whether each output is summed as one number, which two classes can be."""
        binary = self.n_classes == 2 and (self.criterion == GINI or self.y.shape[1] == 1)
        return binary or self.criterion not in (GINI, ENTROPY)

    @property
    def unit(self) -> float:
        """The impurity that a cost of 1 stands for, at a weight of 1."""
        if self.criterion == ENTROPY:
            return 1 / math.log(2) / self.y.shape[1]
        return (2 if self.criterion == GINI and self._is_numbers else 1) / self.y.shape[1]

    @cached_property
    def row_order(self) -> Array:
        """The order in which a root lists the rows."""
        if self._is_numbers:
            return np.arange(len(self.y), dtype=np.uint32)
        labels = self.y[:, 0].astype(np.min_scalar_type(self.n_classes))  # short keys sort by radix
        return np.argsort(labels, kind="stable").astype(np.uint32)

    def tables(self) -> Any:
        """The target as one thread's kernel takes it."""
        n_rows, n_outputs = self.y.shape
        if self.counted:
            return self._counts()
        if self.criterion == ABSOLUTE:
            return _medians(self._cells(n_outputs))
        if self._is_numbers and n_outputs == 1:
            staged = np.zeros(2 * (n_rows + BLOCK))
            return OneSum(self._cells(1), staged, aligned_zeros((_BUCKETS, 4)))
        tables = self._slot_tables(n_outputs if self._is_numbers else self.width, _BUCKETS)
        tables.update(bucket_rows=np.zeros(_BUCKETS, np.int64), bucket_weights=np.zeros(_BUCKETS))
        if self._is_numbers:
            tables["slots"] = np.append(n_outputs, np.arange(n_outputs))
            return Vectors(self._cells(_padded(n_outputs)), np.empty(n_rows, np.uint32), **tables)
        return ManySums(
            cells=np.empty(n_rows),
            row_slots=(self.y + np.arange(n_outputs) * self.n_classes).astype(np.uint32, order="C"),
            staged=np.empty(n_rows),
            staged_slots=np.empty(n_rows * n_outputs, np.uint32),
            own_slot=np.full(self.width, -1),
            **tables,
        )

    def _cells(self, width: int) -> Array:
        """Per row: room for its weight, and then its targets, filled up with zeros to ``width``."""
        cells = np.zeros((len(self.y), 1 + width))
        cells[:, 1 : 1 + self.y.shape[1]] = self.y
        return cells

    def _counts(self) -> TwoCounts | ManyCounts:
        cells, staged = self.y[:, 0].astype(np.uint32), np.empty(len(self.y) + BLOCK, np.int64)
        if self._is_numbers:
            return TwoCounts(cells, staged, np.zeros(_BUCKETS, np.int64))
        return ManyCounts(
            cells,
            staged,
            buckets=aligned_zeros(_BUCKETS * _padded(self.width), np.int64),
            reached=np.zeros(len(self.y) + BLOCK + 1, np.uint32),
            firsts=np.empty(self.width + 1, np.uint32),
            own_slot=np.full(self.width, -1),
            **self._slot_tables(self.width, MOST_GROUPS_TO_ENUMERATE),
        )

    def _slot_tables(self, n_slots: int, n_buckets: int) -> dict[str, Any]:
        return {
            "bucket_sums": aligned_zeros(n_buckets * _padded(n_slots)),
            "per_slot": aligned_zeros((6, _padded(n_slots))),
            "slots": np.zeros(n_slots + 1, np.int64),
            "several": self.y.shape[1:] if self.y.shape[1] > 1 else (),
        }


def _padded(n_slots: int) -> int:
    return (n_slots + LANES - 1) & -LANES


def _medians(cells: Array) -> Medians:
    n_rows, n_outputs = len(cells), cells.shape[1] - 1
    return Medians(
        cells,
        ranks=np.empty((n_outputs, n_rows), np.uint32),
        ordered=np.empty((n_outputs, n_rows + 1)),
        weights=np.empty((n_outputs, n_rows + 1)),
        on_left=np.empty((n_outputs, n_rows // 64 + 1), np.uint64),
        sides=np.zeros((n_outputs, 3), SIDE),
        shifts=np.empty(n_outputs),
        pairs=new_pairs(n_rows),
    )
