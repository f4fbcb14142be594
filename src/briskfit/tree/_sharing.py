"""Serve a search's candidates by growing the largest of them and cutting."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.sharing import Candidate, SharedFit
from briskfit.tree._categories import read_features
from briskfit.tree._prune import compact, cut
from briskfit.tree._trees import Trees


class GrownOnce(SharedFit):
    def __init__(
        self,
        learner: Any,
        candidates: Sequence[Candidate],
        X: Any,
        y: Any,
        sample_weight: Any = None,
    ) -> None:
        super().__init__(candidates)
        self._learner = learner = copy.copy(learner)
        self._training = learner._read_training(X, y, sample_weight)
        self.classes_ = getattr(learner, "classes_", None)
        self._cuts = [learner._cut_for(each, self._training.n_rows) for each in candidates]
        own_size = getattr(learner, "n_estimators", 1)
        self._sizes = [each.get("n_estimators", own_size) for each in candidates]
        depths, min_splits, _ = zip(*self._cuts, strict=True)
        self._grown_to = (max(depths), min(min_splits), 0)
        largest = {"max_depth": max(depths), "min_samples_split": min(min_splits)}
        if hasattr(learner, "n_estimators"):
            largest["n_estimators"] = max(self._sizes)
        own = {name: getattr(learner, name) for name in largest}
        vars(learner).update(largest)
        self._trees = learner._grow(self._training)
        vars(learner).update(own)

    def _cut(self, limits: tuple[int, int, float], size: int) -> Trees:
        trees = self._trees.section(0, size)
        return trees if limits == self._grown_to else cut(trees, *limits)

    def model(self, index: int) -> Any:
        model = copy.copy(self._learner).set_params(**self.candidates[index])
        trees = self._cut(self._cuts[index], self._sizes[index])
        model._adopt(
            trees if self._cuts[index] == self._grown_to else compact(trees), self._training
        )
        return model

    def respond(self, X: Any, method: str) -> Iterable[Array]:
        """One walk down each way of cutting serves every number of trees."""
        learner = self._learner
        X = read_features(learner, X, learner._categories)
        alike = defaultdict(list)
        for index in np.argsort(self._sizes):
            alike[self._cuts[index]].append(index)
        answers = {}
        for limits, indices in alike.items():
            trees = self._cut(limits, self._sizes[indices[-1]])
            sums, walked = np.zeros((X.shape[0], trees.value.shape[1])), 0
            for index in indices:
                trees.add_values(X, sums, range(walked, self._sizes[index]), learner.n_jobs)
                walked = self._sizes[index]
                answers[index] = learner._answer(sums / walked, method)
        return [answers[index] for index in range(len(self.candidates))]
