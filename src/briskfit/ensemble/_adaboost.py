"""AdaBoost: each member is fitted with more weight on the rows that the last one got wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score

from briskfit._core import params
from briskfit._core.estimator import expect, expect_array
from briskfit._core.kernel import Array
from briskfit._core.random import key_from, subkey
from briskfit._core.threads import blocks, checkpoint, run
from briskfit.ensemble._bootstrap import Bootstrap
from briskfit.ensemble._members import Copies, one_hot
from briskfit.ensemble._reweighted import AnyLearner, OwnTree, check_cells, is_our_tree
from briskfit.tree._categories import read_features
from briskfit.tree._estimators import DecisionTreeClassifier, DecisionTreeRegressor
from briskfit.tree._trees import Trees

_LEAST_WEIGHT = np.finfo(np.float64).eps  # of a row, as a share of all
_MOST_SAY = 1e290  # of a member, so that their sum is finite
_CELLS_PER_TASK = 1 << 16

#: For each ensemble of our trees: the members' trees, and the same laid end to end.
_joined: WeakKeyDictionary[Any, tuple[list[Any], Trees]] = WeakKeyDictionary()


class _AdaBoost(Copies):
    _rules = Copies._rules | {"learning_rate": params.real(0, ends="()")}
    learning_rate: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add ``n_estimators`` members; fewer if one is perfect, or no better than a guess."""
        self._check_params()
        self.estimator_ = self._base
        if is_our_tree(self._base) and is_classifier(self._base) == is_classifier(self):
            tree = OwnTree(self, X, y, sample_weight)
            tree.grower.during(lambda: self._boost(tree))
        else:
            self._boost(AnyLearner(self, X, y, sample_weight))
        return self

    def _boost(self, learner: AnyLearner | OwnTree) -> None:
        key = key_from(self.random_state)
        chance, weights = self._begin(learner), learner.weights / learner.weights.max()
        members: list[Any] = []
        says, errors = np.zeros(self.n_estimators), np.ones(self.n_estimators)
        for number in range(self.n_estimators):
            checkpoint()
            weights = np.maximum(weights / weights.sum(), _LEAST_WEIGHT)
            member, misses = self._fit_member(learner, subkey(key, number), weights)
            error = float(np.einsum("i,i", weights, misses) / weights.sum())
            if error > 0 and error >= chance:
                members = members or self._settle_for(member)
                break
            members.append(member)
            if error == 0:
                says[number], errors[number] = 1.0, 0.0
                break
            odds = (1 - error) / error * chance / (1 - chance)
            say = min(float(self.learning_rate) * float(np.log(odds)), _MOST_SAY)
            says[number], errors[number] = say, error
            weights *= np.exp(say * (misses - misses.max()))  # never above 1, so never infinite
        self.estimators_, self.estimator_weights_, self.estimator_errors_ = members, says, errors

    def _begin(self, learner: Any) -> float:
        """Take note of the target, and return the error of a guess."""
        raise NotImplementedError

    def _fit_member(self, learner: Any, key: int, weights: Array) -> tuple[Any, Array]:
        """A member, and how far it misses each row, from 0 to 1."""
        raise NotImplementedError

    def _settle_for(self, member: Any) -> list[Any]:
        """The members, if even the first is no better than a guess."""
        return [member]

    def _keep_members(self, count: int) -> None:
        super()._keep_members(count)
        self.estimator_weights_ = self.estimator_weights_[:count]
        self.estimator_errors_ = self.estimator_errors_[:count]

    def _says(self) -> Array:
        says = self.estimator_weights_[: len(self)]
        return says if says.any() else np.ones(len(says))

    def _read(self, X: Any) -> tuple[Any, Trees | None]:
        """Checked rows and, if the members are our trees, all of them in one."""
        self._require("estimators_")
        first = self.estimators_[0]
        if not (is_our_tree(first) and hasattr(first, "_column_names")):
            return check_cells(self, X, reset=False), None
        trees = [member.tree_ for member in self.estimators_]
        if self not in _joined or _joined[self][0] != trees:
            expect(len({tree.trees.shape for tree in trees}) == 1, "The members differ in shape.")
            _joined[self] = trees, Trees.join([tree.trees for tree in trees])
        return read_features(self, X, first._categories), _joined[self][1]

    def _final(self, X: Any, method: str) -> Array:
        return next(self._stages(X, method, [len(self)]))

    def predict(self, X: Any) -> Array:
        """The weighted vote, or the weighted median, of the members' predictions."""
        return self._final(X, "predict")

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return self._stages(X, "predict", range(1, len(self) + 1))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """``score`` after each round."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return (metric(y, each, sample_weight=sample_weight) for each in self.staged_predict(X))

    @property
    def feature_importances_(self) -> Array:
        """The weighted mean of the members' importances."""
        self._require("estimators_")
        importances = [member.feature_importances_ for member in self.estimators_]
        return np.average(importances, axis=0, weights=self._says())

    def _check_state(self) -> None:
        super()._check_state()
        expect_array("estimator_weights_", self.estimator_weights_, np.float64, None)
        expect(len(self.estimator_weights_) >= len(self), "a member has no weight")


class AdaBoostClassifier(ClassifierMixin, _AdaBoost):
    """AdaBoost for any number of classes (SAMME; Zhu et al., 2009).

    Parameters
    ----------
    estimator : classifier that takes ``sample_weight``, optional
        By default a tree of depth 1.
    n_estimators : int
        The most members.
    learning_rate : float
        The factor on each member's weight.
    random_state : int, RandomState or None
        Seeds the members.
    n_jobs : int or None
        Threads; None is all.

    Attributes
    ----------
    estimators_ : list
    estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
        0 and 1 for the rounds that were not reached.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 1, 0, 0]
    >>> AdaBoostClassifier().fit(X, y).predict(X)
    array([0, 0, 1, 0, 0])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator, self.n_estimators = estimator, n_estimators
        self.learning_rate, self.random_state, self.n_jobs = learning_rate, random_state, n_jobs

    def _default(self) -> Any:
        return DecisionTreeClassifier(max_depth=1)

    def _begin(self, learner: Any) -> float:
        self.classes_, self.n_classes_ = learner.classes, len(learner.classes)
        return 1 - 1 / int(np.count_nonzero(np.bincount(learner.y)))

    def _fit_member(self, learner: Any, key: int, weights: Array) -> tuple[Any, Array]:
        member, answers = learner.fit(key, weights)
        return member, (answers != learner.y).astype(float)

    def _settle_for(self, member: Any) -> list[Any]:
        raise ValueError(
            f"The first {type(member).__name__} is worse than random or no better, so there is "
            "nothing to boost. Use a stronger estimator."
        )

    def _stages(self, X: Any, method: str, stops: Sequence[int]) -> Iterator[Array]:
        (X, trees), says, count = self._read(X), self._says(), len(self.classes_)
        votes, done = np.zeros((X.shape[0], count)), 0
        if trees is not None:
            ballots = one_hot(trees.value.argmax(axis=1), count)
            trees = replace(trees, value=ballots * says.repeat(np.diff(trees.starts))[:, None])
        for stop in stops:
            if trees is not None:
                trees.add_values(X, votes, range(done, stop), self.n_jobs)
            for number in range(done, stop) if trees is None else ():
                codes = np.searchsorted(self.classes_, self.estimators_[number].predict(X))
                votes += says[number] * one_hot(codes, count)
            done = stop
            yield self._respond(votes / says[:stop].sum(), method)

    def _respond(self, shares: Array, method: str) -> Array:
        """A vote counts 1 for its class, and -1 shared among the others."""
        if method == "predict":
            return self.classes_[shares.argmax(axis=1)]
        others = len(self.classes_) - 1
        scores = shares - (1 - shares) / others if others else np.zeros_like(shares)
        if method == "predict_proba":
            return softmax(scores / max(others, 1), axis=1)
        return scores[:, 1] - scores[:, 0] if others == 1 else scores

    def decision_function(self, X: Any) -> Array:
        """Each class's score; for two classes, the second's less the first's."""
        return self._final(X, "decision_function")

    def predict_proba(self, X: Any) -> Array:
        """The softmax of the scores. It ranks well, but is far from calibrated."""
        return self._final(X, "predict_proba")

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """`decision_function` after each round."""
        return self._stages(X, "decision_function", range(1, len(self) + 1))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return self._stages(X, "predict_proba", range(1, len(self) + 1))


class AdaBoostRegressor(RegressorMixin, _AdaBoost):
    """AdaBoost for numbers (AdaBoost.R2; Drucker, 1997). Each member sees a weighted draw of rows.

    See `AdaBoostClassifier` for the other parameters and attributes.

    Parameters
    ----------
    estimator : regressor, optional
        By default a tree of depth 3.
    loss : {"linear", "square", "exponential"}
        How a row's error, as a share of the largest, counts.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]] * 5, [0, 0, 4, 4] * 5
    >>> AdaBoostRegressor(random_state=0).fit(X, y).predict([[3]])
    array([4.])
    """

    _rules = _AdaBoost._rules | {"loss": params.one_of("linear", "square", "exponential")}

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        loss: str = "linear",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator, self.n_estimators, self.loss = estimator, n_estimators, loss
        self.learning_rate, self.random_state, self.n_jobs = learning_rate, random_state, n_jobs

    def _default(self) -> Any:
        return DecisionTreeRegressor(max_depth=3)

    def _begin(self, learner: Any) -> float:
        return 0.5

    def _fit_member(self, learner: Any, key: int, weights: Array) -> tuple[Any, Array]:
        counts = Bootstrap(len(weights), len(weights), weights).counts(np.array([key]))[0]
        member, answers = learner.fit_draws(key, counts)
        misses = abs(answers - learner.y)
        misses /= misses.max() or 1
        if self.loss == "exponential":
            return member, -np.expm1(-misses)
        return member, misses**2 if self.loss == "square" else misses

    def _stages(self, X: Any, method: str, stops: Sequence[int]) -> Iterator[Array]:
        (X, trees), says = self._read(X), self._says()
        if trees is None:
            answers = np.column_stack([member.predict(X) for member in self.estimators_])
        else:
            answers = trees.value[:, 0][trees.find_leaves(X, n_jobs=self.n_jobs)]
        for stop in stops:
            parts = [answers[a:b, :stop] for a, b in blocks(len(answers), _CELLS_PER_TASK // stop)]
            yield np.concatenate(
                run(lambda part: _weighted_medians(part, says), parts, self.n_jobs)
            )


def _weighted_medians(answers: Array, says: Array) -> Array:
    order, rows = answers.argsort(axis=1), np.arange(len(answers))
    reached = says[order].cumsum(axis=1)
    return answers[rows, order[rows, (reached >= reached[:, -1:] / 2).argmax(axis=1)]]
