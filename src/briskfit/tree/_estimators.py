"""Single decision trees (CART)."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, metadata_routing

from briskfit._core.estimator import expect
from briskfit._core.kernel import Array
from briskfit._core.random import key_from
from briskfit.tree._growth.branches import grow_tree
from briskfit.tree._holdout import prune_binary
from briskfit.tree._learner import Training, TreeLearner
from briskfit.tree._outputs import TreeClassifier, TreeRegressor
from briskfit.tree._parameters import documented
from briskfit.tree._prune import pruned, pruning_path
from briskfit.tree._tree import Tree
from briskfit.tree._trees import Trees

# ``check_input`` is accepted and input is checked anyway, since kernels trust what they are given.
_NOT_METADATA = {"check_input": metadata_routing.UNUSED}


class BaseDecisionTree(TreeLearner):
    __metadata_request__fit = _NOT_METADATA
    __metadata_request__predict = _NOT_METADATA
    splitter: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree, and prune it if ``ccp_alpha`` says so."""
        training = self._read_training(X, y, sample_weight)
        self._adopt(self._grow(training, self.ccp_alpha), training)
        return self

    def _grow(self, training: Training, alpha: float = 0.0) -> Trees:
        limits = self._limits(training.n_rows, random=self.splitter == "random")
        columns = self._columns(training, random=limits.random, exact=True)
        weights = np.ones(training.n_rows) if training.weights is None else training.weights
        seed = key_from(self.random_state)
        tree = grow_tree(columns, training.target, limits, seed, weights, self.n_jobs)
        return pruned(tree, alpha)

    def _adopt(self, trees: Trees, training: Training | None = None) -> None:
        self.max_features_ = self._count_features()
        self.tree_ = Tree(trees, self._class_counts())

    def _fitted_trees(self) -> Trees:
        self._require("tree_")
        return self.tree_.trees

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """The value, or the commonest class, of each row's leaf."""
        return self._answer(self._mean_values(X), "predict")

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """The number of each row's leaf."""
        return self._fitted_trees().apply(self._read(X), self.n_jobs)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix of rows by nodes, with a 1 where the row passes through the node."""
        X = self._read(X)
        return self.tree_.decision_path(X)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        self._require("tree_")
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        self._require("tree_")
        return self.tree_.n_leaves

    def prune(self, X: Any, y: Any, sample_weight: Any = None, *, when: str = "after") -> Self:
        """Remove, in place, the splits that don't lower the loss on these validation rows.

        The loss is the weight of wrong answers or, for numbers, the criterion. With
        ``when="after"`` a split is judged by its whole subtree, from the leaves up. With "before"
        it is judged by its own children, which gives the tree that would have stopped growing at
        each split that didn't help at once.
        """
        X = self._read(X)
        self._adopt(prune_binary(self, X, y, sample_weight, when))
        return self

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The ``ccp_alphas`` at which this data's tree shrinks, and its ``impurities`` then."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning_path(whole.tree_.trees)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def _check_state(self) -> None:
        expect(isinstance(self.tree_, Tree), "tree_ is not a tree")
        super()._check_state()


@documented
class DecisionTreeClassifier(BaseDecisionTree, TreeClassifier):
    """A classification tree that searches every threshold.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits lower. The last two are the same.
    splitter : {"best", "random"}, default="best"
        Whether each column offers its best threshold or a random one.
    class_weight : dict, list of dicts or "balanced", default=None
        Multiplies the rows' weights. Several outputs take a dictionary each.
    {parameters}

    Examples
    --------
    >>> tree = DecisionTreeClassifier().fit([[1700000001], [1700000002]], ["before", "after"])
    >>> tree.predict([[1700000000], [1700000005]]).tolist()
    ['before', 'after']
    """

    __metadata_request__predict_proba = _NOT_METADATA

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """The shares of the classes in each row's leaf; for several outputs, a list of them."""
        return super().predict_proba(X)


@documented
class DecisionTreeRegressor(BaseDecisionTree, TreeRegressor):
    """A regression tree that searches every threshold.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits lower. Leaves hold medians under the second, and means otherwise.
    splitter : {"best", "random"}, default="best"
        Whether each column offers its best threshold or a random one.
    {parameters}

    Examples
    --------
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [10, 12, 30, 34])
    >>> tree.predict([[0], [6]])
    array([11., 32.])
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())


class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that by default draws its columns and thresholds at random.

    Examples
    --------
    >>> ExtraTreeClassifier(random_state=0).fit([[0], [1]], [0, 1]).predict([[-1], [2]])
    array([0, 1])
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())


class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that by default draws its thresholds at random.

    Examples
    --------
    >>> ExtraTreeRegressor(random_state=0).fit([[0], [1]], [5, 7]).predict([[-1], [2]])
    array([5., 7.])
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())
