"""What single trees and forests share: parameters, reading the input, and answering."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from briskfit._core import params as rule
from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.kernel import Array
from briskfit._core.sharing import Candidate, SharedFit, SharesWork
from briskfit._core.targets import check_target, check_weights
from briskfit.tree._categories import Categories, learn_features, read_features
from briskfit.tree._growth.columns import Columns, choose_mode
from briskfit.tree._growth.limits import UNLIMITED, Limits
from briskfit.tree._growth.targets import CRITERIA, Target
from briskfit.tree._monotonic import read_directions
from briskfit.tree._sharing import GrownOnce
from briskfit.tree._trees import Trees

# Squares of weighted sums must stay within float64.
LARGEST_TARGET, _LARGEST_WEIGHT = 1e100, 1e40
# Nodes that try a smaller share of the columns than one in this many sort their own rows.
_SORTS_PER_CELL = 12


@dataclass
class Training:
    """Checked training data. Only rows of positive weight take part in growing."""

    X: Any
    y: Array  # per row and output
    target: Target  # of the rows that take part
    weights: Array | None  # of the rows that take part
    kept: Array | None  # their numbers, unless they are all the rows

    @property
    def n_rows(self) -> int:
        return len(self.target.y)


class TreeLearner(MultiOutputMixin, SharesWork, Estimator):
    _rules = {
        "splitter": rule.one_of("best", "random"),
        "max_depth": rule.NONE | rule.integer(1),
        "min_samples_split": rule.integer(2) | rule.fraction("(]"),
        "min_samples_leaf": rule.integer(1) | rule.fraction("()"),
        "min_weight_fraction_leaf": rule.real(0, 0.5, "[]"),
        "max_features": rule.NONE | rule.integer(1) | rule.fraction() | rule.one_of("sqrt", "log2"),
        "max_leaf_nodes": rule.NONE | rule.integer(2),
        "min_impurity_decrease": rule.real(0),
        "ccp_alpha": rule.real(0),
        "monotonic_cst": rule.NONE | rule.ARRAY,
        "categorical_features": rule.NONE | rule.ARRAY | rule.one_of("from_dtype"),
        "random_state": rule.RANDOM_STATE,
        "n_jobs": rule.N_JOBS,
    }

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    categorical_features: Any
    random_state: Any
    n_jobs: int | None

    def _fitted_trees(self) -> Trees:
        raise NotImplementedError

    def _grow(self, training: Training, alpha: float = 0.0) -> Trees:
        """The trees, pruned by ``alpha``."""
        raise NotImplementedError

    def _adopt(self, trees: Trees, training: Training) -> None:
        """Become the model of these trees, grown on this data."""
        raise NotImplementedError

    def _learn_target(self, y: Array, weights: Array | None) -> tuple[Array, Array | None]:
        """Record what the outputs are. Returns them as the tree takes them, and rows' weights."""
        raise NotImplementedError

    def _class_counts(self) -> Array:
        return np.atleast_1d(np.asarray(getattr(self, "n_classes_", [1] * self.n_outputs_)))

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        self._check_params()
        chosen = "from_dtype" if self.categorical_features is None else self.categorical_features
        X, self._categories = learn_features(self, X, chosen)
        self.is_categorical_ = None if self._categories is None else self._categories.mask
        numeric = isinstance(self, RegressorMixin)
        y = check_target(self, y, X.shape[0], numeric=numeric, multi_output=True)
        self._notice_column_vector(y)
        y = y.reshape(len(y), -1)
        self.n_outputs_ = y.shape[1]
        y, weights = self._learn_target(y, check_weights(sample_weight, len(y)))
        kept = None
        if weights is not None:
            if not 1 / _LARGEST_WEIGHT <= weights.max() <= _LARGEST_WEIGHT:
                weights = weights / weights.max()
            if not weights.all():
                kept = np.flatnonzero(weights)
                weights = weights[kept]
        n_classes = int(self._class_counts().max())
        target = Target(y if kept is None else y[kept], CRITERIA[self.criterion], n_classes)
        return Training(X, y, target, weights, kept)

    def _notice_column_vector(self, y: Array) -> None:
        pass

    def _columns(self, training: Training, *, random: bool, exact: bool) -> Columns:
        X = training.X if training.kept is None else training.X[training.kept]
        counts = None if self._categories is None else self._categories.counts()
        mode = choose_mode(training.target, random=random, exact=exact)
        sorts = not exact or self._count_features() * _SORTS_PER_CELL > self.n_features_in_
        return Columns(X, counts, mode, self.n_jobs, training.weights, training.target, sorts)

    def _limits(self, n_rows: int, *, random: bool) -> Limits:
        min_rows = _count(self.min_samples_leaf, n_rows)
        return Limits(
            max_features=self._count_features(),
            directions=self._directions(),
            random=random,
            max_depth=min(int(self.max_depth or UNLIMITED), UNLIMITED),
            max_leaves=min(int(self.max_leaf_nodes or 0), UNLIMITED),
            min_split=max(_count(self.min_samples_split, n_rows), 2 * min_rows),
            min_rows=min_rows,
            min_weight_fraction=self.min_weight_fraction_leaf,
            min_impurity_decrease=self.min_impurity_decrease,
        )

    def _count_features(self) -> int:
        wanted, total = self.max_features, self.n_features_in_
        if wanted is None or isinstance(wanted, Integral):
            return total if wanted is None else min(int(wanted), 2**31)
        if isinstance(wanted, str):
            return max(1, int(math.sqrt(total) if wanted == "sqrt" else math.log2(total)))
        return max(1, int(wanted * total))

    def _directions(self) -> Array:
        given = self.monotonic_cst
        single_score = given is None or (self.n_outputs_ == 1 and self._class_counts()[0] <= 2)
        return read_directions(self, given, single_score=single_score)

    def _read(self, X: Any) -> Any:
        self._fitted_trees()
        return read_features(self, X, self._categories)

    def _mean_values(self, X: Any) -> Array:
        """The mean over the trees of each row's leaf value."""
        return self._walk(self._read(X))

    def _walk(self, X: Any) -> Array:
        """`_mean_values` of checked rows."""
        trees = self._fitted_trees()
        sums = np.zeros((X.shape[0], trees.value.shape[1]))
        trees.add_values(X, sums, n_jobs=self.n_jobs)
        return np.divide(sums, len(trees), out=sums)

    def _answer(self, values: Array, method: str) -> Any:
        """What ``predict`` or ``predict_proba`` makes of mean leaf values."""
        raise NotImplementedError

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in impurity."""
        falls = self._fitted_trees().importances()
        totals = falls.sum(axis=1, keepdims=True)
        shares = (falls / np.where(totals > 0, totals, 1)).sum(axis=0)
        return shares / shares.sum() if shares.any() else shares

    def _shared_params(self, params: Mapping[str, Any]) -> frozenset[str]:
        shared = {"ccp_alpha", "n_estimators"}
        if params["max_leaf_nodes"] is None:
            shared |= {"max_depth", "min_samples_split"}
        return frozenset(shared & params.keys())

    def _fit_shared(
        self, X: Any, y: Any, candidates: Sequence[Candidate], **fit_params: Any
    ) -> SharedFit:
        return GrownOnce(self, candidates, X, y, **fit_params)

    def _cut_for(self, candidate: Candidate, n_rows: int) -> tuple[int, int, float]:
        """The arguments of `cut` that a candidate's parameters come to."""
        given = vars(self) | dict(candidate)
        depth = min(given["max_depth"] or UNLIMITED, UNLIMITED)
        return depth, _count(given["min_samples_split"], n_rows), given["ccp_alpha"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _check_state(self) -> None:
        trees, counts = self._fitted_trees(), self._class_counts()
        expect(isinstance(trees, Trees), "the model holds no trees")
        expect(trees.n_features == self.n_features_in_, "the trees have other columns")
        expect_array("n_classes_", counts, np.integer, self.n_outputs_)
        expect(trees.value.shape[1] == len(counts) * counts.max(), "the trees have other outputs")
        if self._categories is not None:
            expect(isinstance(self._categories, Categories), "the categories are of another kind")
            expect(len(self._categories.mask) == trees.n_features, "categories of other columns")


def _count(limit: float, n_rows: int) -> int:
    return min(int(limit), 2**31) if isinstance(limit, Integral) else math.ceil(limit * n_rows)
