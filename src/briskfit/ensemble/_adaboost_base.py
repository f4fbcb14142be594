"""The rounds of AdaBoost, for classes and for numbers alike."""

from collections.abc import Iterator
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score

from briskfit._core import params
from briskfit._core.estimator import expect, expect_array
from briskfit._core.kernel import Array
from briskfit._core.random import key_from, subkey
from briskfit._core.threads import checkpoint
from briskfit.ensemble._members import Copies
from briskfit.ensemble._reweighted import AnyLearner, OwnTree, check_cells, is_our_tree
from briskfit.ensemble._row_weights import as_shares, boost, mean_miss
from briskfit.tree._categories import read_features
from briskfit.tree._trees import Trees

_MOST_SAY = 1e290  # of a member, so that their sum is finite

#: For each ensemble of our trees: the members' trees, and the same laid end to end.
_joined: WeakKeyDictionary[Any, tuple[list[Any], Trees]] = WeakKeyDictionary()


class AdaBoost(Copies):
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
        chance, weights = self._begin(learner), as_shares(learner.weights)
        members: list[Any] = []
        says, errors = np.zeros(self.n_estimators), np.ones(self.n_estimators)
        for number in range(self.n_estimators):
            checkpoint()
            member, misses = self._fit_member(learner, subkey(key, number), weights)
            error = mean_miss(weights, misses)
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
            boost(weights, misses, say)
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
