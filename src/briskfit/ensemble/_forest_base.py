"""How a forest is grown and kept. All its trees lie in one set of arrays."""

import copy
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import column_or_1d

from briskfit._core import params as rule
from briskfit._core.estimator import expect, expect_array, expect_indices
from briskfit._core.kernel import Array
from briskfit._core.random import key_from, subkey
from briskfit._core.workers import CLIENT, TakesClient
from briskfit.ensemble._bootstrap import Bootstrap
from briskfit.ensemble._draws import MOST_DRAWS_PER_ROW, count_draws
from briskfit.ensemble._members import check_warm_start
from briskfit.ensemble._nursery import Nursery
from briskfit.tree._estimators import BaseDecisionTree
from briskfit.tree._growth.targets import Target
from briskfit.tree._learner import Training, TreeLearner
from briskfit.tree._trees import Trees

_FEW_CLASSES, _FEW_ROWS = 4, 1000

FOREST_RULES = {
    "n_estimators": rule.integer(1),
    "bootstrap": rule.BOOLEAN,
    "oob_score": rule.BOOLEAN | rule.CALLABLE,
    "verbose": rule.VERBOSE,
    "warm_start": rule.BOOLEAN,
    "max_samples": rule.NONE | rule.integer(1) | rule.real(0, ends="()"),
    "client": CLIENT,
}


class BaseForest(TakesClient, TreeLearner):
    _tree_class: type[BaseDecisionTree]
    n_estimators: int
    bootstrap: bool
    oob_score: Any
    verbose: int
    warm_start: bool
    max_samples: float | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. With ``bootstrap``, a row's weight is its chance of being drawn."""
        if self.warm_start and "_trees" in vars(self):
            return self._fit_more(X, y, sample_weight)
        training = self._read_training(X, y, sample_weight)
        self._adopt(self._grow(training, self.ccp_alpha), training)
        return self

    def _fit_more(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Add trees. The forest is left as it was if the new data doesn't suit the old trees."""
        old, grown = self._fitted_trees(), copy.copy(self)
        training = grown._read_training(X, y, sample_weight)
        check_warm_start(self.n_estimators, len(old))
        suits = grown._meaning() == self._meaning()
        if self.n_estimators == len(old):
            if not suits:
                return self
            trees = old
        elif suits:
            trees = Trees.join([old, grown._grow(training, self.ccp_alpha, self._seeds)])
        else:
            raise ValueError(
                "warm_start needs the columns, categories and classes of the last fit."
            )
        grown._adopt(trees, training)
        self.__dict__ = grown.__dict__
        return self

    def _meaning(self) -> list[Any]:
        """What the trees' inputs and outputs stand for, in a form that can be compared."""
        arrays = [self._class_counts(), getattr(self, "feature_names_in_", ())]
        arrays += [np.hstack(getattr(self, "classes_", [0]))]
        if self._categories is not None:
            arrays += [self._categories.mask, *self._categories.values]
        return [self.n_features_in_, *(np.asarray(each).tolist() for each in arrays)]

    def _notice_column_vector(self, y: Array) -> None:
        if y.shape[1:] == (1,):
            column_or_1d(y, warn=True)

    def _grow(self, training: Training, alpha: float = 0.0, earlier_seeds: Any = ()) -> Trees:
        self._plan_draws(training)
        limits = self._limits(training.n_rows, random=self._tree_class().splitter == "random")
        columns = self._columns(training, random=limits.random, exact=False)
        sampler = self._sampler()
        key, first = key_from(self.random_state), len(earlier_seeds)
        seeds = np.array([subkey(key, tree) % 2**31 for tree in range(first, self.n_estimators)])
        self._seeds = np.concatenate([earlier_seeds, seeds]).astype(np.int64)
        weights = np.ones(training.n_rows) if training.weights is None else training.weights
        # A deep node holds few of many classes, so the shares are stored without their zeros.
        sparse = training.target.n_classes > _FEW_CLASSES and training.n_rows > _FEW_ROWS
        reweigh = partial(self._reweigh, training=replace(training, X=None))
        target = training.target
        target = target.with_weights(weights) if sampler is None else self._for_draws(target)
        nursery = Nursery(columns, target, limits, weights, sampler, reweigh, sparse, alpha)
        if self.client is None:
            return nursery.grow(seeds, self.n_jobs, bool(self.verbose))
        return nursery.grow_on(self.client, seeds, bool(self.verbose))

    def _for_draws(self, target: Target) -> Target:
        """The target as it suits the weights that `_reweigh` gives."""
        return target.with_whole_weights(self._n_draws or 0)

    def _reweigh(self, counts: Array, training: Training) -> Array:
        """The rows' weights in each tree, given how often they were drawn."""
        return counts

    def _plan_draws(self, training: Training) -> None:
        """Record what it takes to repeat any tree's draw of rows."""
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("max_samples needs bootstrap=True; without it no rows are drawn.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("oob_score needs bootstrap=True, which leaves rows out of each bag.")
        self._n_rows, self._kept_rows = training.n_rows, training.kept
        self._row_weights = training.weights if self.bootstrap else None
        self._n_draws = self._count_draws(training) if self.bootstrap else None

    def _count_draws(self, training: Training) -> int:
        total = training.n_rows if training.weights is None else training.weights.sum()
        draws = count_draws(self.max_samples, training.n_rows, total)
        if draws > MOST_DRAWS_PER_ROW * training.n_rows:
            raise ValueError(
                f"max_samples={self.max_samples} means {draws:,} draws per tree, over the limit of "
                f"{MOST_DRAWS_PER_ROW:,} per row; give a smaller count."
            )
        return draws

    def _sampler(self) -> Bootstrap | None:
        if self._n_draws is None:
            return None
        return Bootstrap(self._n_rows, self._n_draws, self._row_weights)

    def _adopt(self, trees: Trees, training: Training) -> None:
        for stale in ("_members", "oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(stale, None)
        self._trees, self._seeds = trees, self._seeds[: len(trees)]
        self.estimator_ = self._tree_class()
        shared = vars(self.estimator_).keys() & vars(self).keys()
        private = {"class_weight", "random_state", "n_jobs"}
        self.estimator_.__dict__.update({name: getattr(self, name) for name in shared - private})
        if self.oob_score:
            self._judge_out_of_bag(training)

    def _judge_out_of_bag(self, training: Training) -> None:
        """Predict each row by the trees that didn't draw it, and score the rows that have any."""
        X = training.X.tocsr() if sp.issparse(training.X) else training.X
        sampler = Bootstrap(self._n_rows, self._n_draws or 0, self._row_weights)
        kept = slice(None) if self._kept_rows is None else self._kept_rows
        if self._n_rows != training.n_rows or (self._kept_rows is None) != (training.kept is None):
            raise ValueError("Out-of-bag scores need the rows that the trees were grown on.")
        sums, votes = np.zeros((X.shape[0], self._trees.value.shape[1])), np.zeros(X.shape[0])
        for tree in range(len(self._trees)):
            left_out = np.ones(X.shape[0], bool)
            left_out[kept] = sampler.counts(self._seeds[tree : tree + 1])[0] == 0
            if len(rows := np.flatnonzero(left_out)):
                one = range(tree, tree + 1)
                sums[rows] = self._trees.add_values(X[rows], sums[rows], one, self.n_jobs)
                votes += left_out
        if not votes.all():
            message = (
                "Every tree drew some of the rows, so they have no out-of-bag score. Raise "
                "n_estimators."
            )
            warnings.warn(message, stacklevel=4)
        scored = np.arange(len(votes))[kept]
        means = sums / np.maximum(votes, 1)[:, None]
        self._keep_out_of_bag(means, training.y, scored[votes[scored] > 0])

    def _keep_out_of_bag(self, means: Array, y: Array, scored: Array) -> None:
        raise NotImplementedError

    @property
    def estimator(self) -> BaseDecisionTree:
        """An unfitted tree of the kind that the forest grows."""
        return self._tree_class()

    @property
    def estimators_(self) -> list[Any]:
        """The trees, made on first use. If the list is changed, the forest follows it."""
        self._require("_trees")
        if "_members" not in vars(self):
            self._trees = self._trees.dense()  # the members are views of it
            members = [self._member(tree) for tree in range(len(self._trees))]
            self._members, self._member_trees = members, [each.tree_ for each in members]
        return self._members

    @estimators_.setter
    def estimators_(self, members: Any) -> None:
        self._members, self._member_trees = members, []

    def _member(self, tree: int) -> Any:
        member = copy.copy(self.estimator_)
        member.random_state = int(self._seeds[tree])
        for name in ("n_features_in_", "n_outputs_", "is_categorical_", "_categories"):
            setattr(member, name, getattr(self, name))
        if hasattr(self, "classes_"):  # as in scikit-learn, a member knows classes by number
            numbers = [np.arange(float(count)) for count in self._class_counts()]
            member.classes_ = numbers[0] if self.n_outputs_ == 1 else numbers
            member.n_classes_, member._class_names = self.n_classes_, self.classes_
        member._column_names = getattr(self, "feature_names_in_", None)
        member._adopt(self._trees.section(tree, tree + 1))
        return member

    def _fitted_trees(self) -> Trees:
        self._require("_trees")
        if "_members" in vars(self):
            current = [member.tree_ for member in self._members]
            if current != self._member_trees:
                parts, shape = [tree.trees for tree in current], self._trees.shape
                if {part.shape for part in parts} != {shape}:
                    raise ValueError(
                        "estimators_ must hold trees of the forest's inputs and outputs."
                    )
                self._trees, self._member_trees = Trees.join(parts), current
                self._seeds = np.array([key_from(each.random_state) for each in self._members])
        return self._trees

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each tree drew, in ascending order."""
        self._fitted_trees()
        rows = np.arange(self._n_rows) if self._kept_rows is None else self._kept_rows
        rows, sampler = rows.astype(np.int32), self._sampler()
        if sampler is None:
            return [rows.copy() for _ in self._seeds]
        return [rows.repeat(sampler.counts(seed)[0].astype(int)) for seed in self._seeds[:, None]]

    def apply(self, X: Any) -> Array:
        """The number of each row's leaf in each tree."""
        return self._fitted_trees().apply(self._read(X), self.n_jobs)

    def decision_path(self, X: Any) -> tuple[Any, Array]:
        """A sparse matrix of rows by all nodes, 1 on each row's paths, and each tree's start."""
        X = self._read(X)
        paths = [member.tree_.decision_path(X) for member in self.estimators_]
        return sp.hstack(paths, format="csr"), self._trees.starts.copy()

    def __len__(self) -> int:
        return len(self._fitted_trees())

    def __bool__(self) -> bool:
        return True  # or an unfitted forest would be asked for its length

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Any:
        return iter(self.estimators_)

    def __getstate__(self) -> dict[str, Any]:
        if "_trees" in vars(self):
            self._fitted_trees()
        state = super().__getstate__()
        return {name: state[name] for name in state if name not in ("_members", "_member_trees")}

    def _check_state(self) -> None:
        super()._check_state()
        expect(type(self.estimator_) is self._tree_class, "estimator_ is not a tree")
        expect_array("seeds", self._seeds, np.int64, len(self._trees))
        expect(type(self._n_rows) is int and 0 < self._n_rows < 2**30, "the row count is wrong")
        if self._n_draws is not None:
            expect(0 < self._n_draws <= MOST_DRAWS_PER_ROW * self._n_rows, "too many draws")
        if self._kept_rows is not None:
            expect_array("the kept rows", self._kept_rows, np.integer, self._n_rows)
            expect_indices("the kept rows", self._kept_rows, 2**31)
        if self._row_weights is not None:
            expect_array("row weights", self._row_weights, np.float64, self._n_rows)
            expect((self._row_weights > 0).all(), "a row's weight is not positive")
            expect(np.isfinite(self._row_weights.sum()), "a row's weight is not finite")
