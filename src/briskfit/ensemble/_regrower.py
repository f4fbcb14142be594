"""Grow exact trees on one table round after round, by the quicker of two engines."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, count_threads
from briskfit.ensemble._histogram._exact import Ranked, RankedGrower, distinct_values, rank_table
from briskfit.tree._categories import Categories
from briskfit.tree._growth.columns import Columns, choose_mode
from briskfit.tree._growth.contract import GINI, SQUARED
from briskfit.tree._growth.grower import Grower
from briskfit.tree._growth.limits import Limits
from briskfit.tree._growth.targets import Target
from briskfit.tree._prune import pruned
from briskfit.tree._trees import Trees

_FEW_ROWS = 2000  # on fewer, a round is mostly overhead with either engine
_BUCKETS_PER_CELL = 1 / 3  # the most for which histograms are worth their memory
_SCANS_PER_CELL = 4  # and the most buckets, over all of a tree's splits, for which they are quicker
_SMALL_CELLS = 1 << 22  # a sparse matrix up to this size is made dense


class SortedOnce:
    """Checked rows, and the orderings of them that have been asked for."""

    def __init__(self, X: Any, categories: Categories | None, n_jobs: int | None) -> None:
        if not isinstance(X, np.ndarray) and X.shape[0] * X.shape[1] <= _SMALL_CELLS:
            X = X.toarray()
        self.X = np.ascontiguousarray(X) if isinstance(X, np.ndarray) else X.tocsr()
        self.counts, self.n_jobs = None if categories is None else categories.counts(), n_jobs
        self._columns: dict[int, Columns] = {}

    def columns(self, mode: int) -> Columns:
        if mode not in self._columns:
            self._columns[mode] = Columns(self.X, self.counts, mode, self.n_jobs)
        return self._columns[mode]

    @cached_property
    def distinct(self) -> list[Array] | None:
        """Each column's values, if the table is one for histograms."""
        X = self.X
        if not isinstance(X, np.ndarray) or self.counts is not None or len(X) < _FEW_ROWS:
            return None
        values: list[Array] = []
        for start, stop in blocks(X.shape[1], 2 * count_threads(self.n_jobs)):
            values += distinct_values(X[:, start:stop], self.n_jobs)
            missing = any(np.isnan(column[-1]) for column in values[start:])
            if missing or sum(map(len, values)) > _BUCKETS_PER_CELL * X.size:
                return None
        return values

    @cached_property
    def ranked(self) -> Ranked:
        return rank_table(self.X, self.distinct or [], self.n_jobs)

    def suits_histograms(self, target: Target, limits: Limits) -> bool:
        plain = (
            (target.criterion == SQUARED or (target.criterion, target.n_classes) == (GINI, 2))
            and limits.max_features >= self.X.shape[1]
            and not (limits.random or limits.directions.any())
            and not (limits.min_weight_fraction or limits.min_impurity_decrease)
        )
        n_splits = limits.most_splits
        if not plain or n_splits > 255 or self.distinct is None:
            return False
        return n_splits * sum(map(len, self.distinct)) <= _SCANS_PER_CELL * self.X.size


class Regrower:
    """One thread's means of growing trees that are like ``template``, a tree estimator."""

    def __init__(self, table: SortedOnce, template: Any, target: Target, threads: int) -> None:
        self.table, self.template, self.target, self.threads = table, template, target, threads
        self.limits = template._limits(len(target.y), random=template.splitter == "random")
        self._ranked = None
        if table.suits_histograms(target, self.limits):
            self._ranked = RankedGrower(table.ranked, self.limits, threads)
            self._y = target.y[:, 0].astype(np.float64)

    @cached_property
    def _general(self) -> Grower:
        mode = choose_mode(self.target, random=self.limits.random, exact=True)
        return Grower(self.table.columns(mode), self.target, self.limits)

    def during(self, rounds: Callable[[], None]) -> None:
        """Call ``rounds``, in which all the trees are grown."""
        if self._ranked is None:
            rounds()
        else:
            self._ranked.bench.during(rounds)

    def grow(self, seed: int, weights: Array, y: Array | None = None) -> tuple[Trees, Array]:
        """A pruned tree, for new targets if any are given, and the place of each row's leaf."""
        found = self._ranked and self._ranked.grow(self._y if y is None else y, weights)
        if found:
            tree, leaves = found
            if self.target.criterion == GINI:  # twice the squared error of 0 and 1
                shares = np.hstack([1 - tree.value, tree.value])
                tree = replace(tree, value=shares, impurity=2 * tree.impurity)
            if not self.template.ccp_alpha and tree.count[0] == len(weights):
                return tree, leaves.astype(np.intp)
        else:
            if y is not None:
                self._general.set_numbers(y)
            tree = self._general.grow(np.array([seed]), weights)
        tree = pruned(tree, self.template.ccp_alpha)
        if not found and tree.count[0] == len(weights):
            return tree, self._general.leaves_of(tree)
        return tree, tree.find_leaves(self.table.X, n_jobs=self.threads)[:, 0]
