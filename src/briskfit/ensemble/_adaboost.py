"""AdaBoost: each member is fitted with more weight on the rows that the last one got wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from briskfit._core import params
from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, run
from briskfit.ensemble._adaboost_base import AdaBoost
from briskfit.ensemble._bootstrap import Bootstrap
from briskfit.ensemble._members import one_hot
from briskfit.tree._estimators import DecisionTreeClassifier, DecisionTreeRegressor

_CELLS_PER_TASK = 1 << 16


class AdaBoostClassifier(ClassifierMixin, AdaBoost):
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
        self._keep_params(locals())

    def _default(self) -> Any:
        return DecisionTreeClassifier(max_depth=1)

    def _begin(self, learner: Any) -> float:
        self.classes_, self.n_classes_ = learner.classes, len(learner.classes)
        return 1 - 1 / int(np.count_nonzero(np.bincount(learner.y)))

    def _fit_member(self, learner: Any, key: int, weights: Array) -> tuple[Any, Array]:
        member, answers = learner.fit(key, weights)
        return member, answers != learner.y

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


class AdaBoostRegressor(RegressorMixin, AdaBoost):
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

    _rules = AdaBoost._rules | {"loss": params.one_of("linear", "square", "exponential")}
    loss: str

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
        self._keep_params(locals())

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
