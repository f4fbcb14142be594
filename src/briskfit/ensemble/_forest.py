"""Random forests and extremely randomised trees."""

import warnings
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from briskfit._core import params as rule
from briskfit._core.kernel import Array
from briskfit.ensemble._forest_base import FOREST_RULES, BaseForest
from briskfit.tree._estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from briskfit.tree._growth.targets import Target
from briskfit.tree._learner import Training
from briskfit.tree._outputs import TreeClassifier, TreeRegressor
from briskfit.tree._parameters import documented


class ForestClassifier(BaseForest, TreeClassifier):
    _rules = {
        **TreeClassifier._rules,
        **FOREST_RULES,
        "class_weight": TreeClassifier._rules["class_weight"] | rule.one_of("balanced_subsample"),
    }

    def _class_weight(self) -> Any:
        if self.warm_start and isinstance(self.class_weight, str):
            message = "Balanced class weights follow each warm_start's own rows; give fixed ones."
            warnings.warn(message, stacklevel=5)
        if self.class_weight == "balanced_subsample":
            return None if self.bootstrap else "balanced"
        return self.class_weight

    def _for_draws(self, target: Target) -> Target:
        return target if self.class_weight == "balanced_subsample" else super()._for_draws(target)

    def _reweigh(self, counts: Array, training: Training) -> Array:
        if self.class_weight != "balanced_subsample":
            return counts
        return np.array([self._weigh("balanced", training.target.y, each) for each in counts])

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        training = super()._read_training(X, y, sample_weight)
        if self.oob_score and self.n_outputs_ > 1 and training.target.n_classes > 2:
            raise ValueError("With several outputs, oob_score needs each to have two classes.")
        return training

    def _keep_out_of_bag(self, means: Array, y: Array, scored: Array) -> None:
        shares = means.reshape(len(y), self.n_outputs_, -1).transpose(0, 2, 1)
        if self.n_outputs_ == 1:
            shares, y = shares[:, :, 0], y[:, 0]
        self.oob_decision_function_ = shares
        score = self.oob_score if callable(self.oob_score) else accuracy_score
        self.oob_score_ = score(y[scored], shares[scored].argmax(1)) if len(scored) else np.nan


class ForestRegressor(BaseForest, TreeRegressor):
    _rules = {**TreeRegressor._rules, **FOREST_RULES}

    def _keep_out_of_bag(self, means: Array, y: Array, scored: Array) -> None:
        self.oob_prediction_, y = self._answer(means, "predict"), self._answer(y, "predict")
        score = self.oob_score if callable(self.oob_score) else r2_score
        self.oob_score_ = score(y[scored], self.oob_prediction_[scored]) if len(scored) else np.nan


@documented
class RandomForestClassifier(ForestClassifier):
    """The mean of classification trees, each grown on its own draw of the rows.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower.
    bootstrap : bool, default=True
        Whether each tree draws rows with replacement, or takes them all.
    max_samples : int or float, default=None
        Draws per tree: a count, or a share of the total weight. None means one per row.
    oob_score : bool or callable, default=False
        Whether to score each row by the trees that didn't draw it; or ``score(y, predicted)``.
    class_weight : dict, list of dicts, "balanced" or "balanced_subsample", default=None
        Multiplies the rows' weights. The last balances each tree's own draw.
    warm_start : bool, default=False
        Whether ``fit`` keeps the trees that it has and adds to them.
    verbose : int, default=0
        Whether to print progress.
    client : distributed.Client or str, default=None
        A Dask client, or a scheduler's address. Its workers grow the trees, which are the same.
    {parameters}

    Examples
    --------
    >>> from briskfit.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> RandomForestClassifier(oob_score=True, random_state=0).fit(X, y).oob_score_ > 0.93
    True
    """

    _tree_class = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        client: Any = None,
    ) -> None:
        self._keep_params(locals())


class RandomForestRegressor(ForestRegressor):
    """The mean of regression trees, each grown on its own draw of the rows.

    The parameters are those of `RandomForestClassifier` without ``class_weight``. ``criterion`` is
    "squared_error", "absolute_error" or "poisson", and by default a node tries every column.

    Examples
    --------
    >>> X, y = [[row] for row in range(100)], [2.0 * row for row in range(100)]
    >>> RandomForestRegressor(random_state=0).fit(X, y).predict([[50.5]]).round(-1)
    array([100.])
    """

    _tree_class = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        client: Any = None,
    ) -> None:
        self._keep_params(locals())


class ExtraTreesClassifier(ForestClassifier):
    """The mean of classification trees whose thresholds are drawn at random.

    The parameters are those of `RandomForestClassifier`, but by default each tree takes all rows.

    Examples
    --------
    >>> ExtraTreesClassifier(random_state=0).fit([[0], [10]], ["a", "b"]).predict([[1]]).tolist()
    ['a']
    """

    _tree_class = ExtraTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        client: Any = None,
    ) -> None:
        self._keep_params(locals())


class ExtraTreesRegressor(ForestRegressor):
    """The mean of regression trees whose thresholds are drawn at random.

    The parameters are those of `RandomForestRegressor`, but by default each tree takes all rows.

    Examples
    --------
    >>> ExtraTreesRegressor(1000, random_state=0).fit([[0], [10]], [0, 10]).predict([[3]]).round()
    array([3.])
    """

    _tree_class = ExtraTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        client: Any = None,
    ) -> None:
        self._keep_params(locals())
