"""Score histogram boosting round by round, and say when it has stopped improving."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from briskfit._core.kernel import Array
from briskfit._core.random import subkey
from briskfit.ensemble._boosting import Grower
from briskfit.ensemble._objective import Sample
from briskfit.ensemble._part import Part

_SCORED_ROWS = 10_000  # of the training rows, when a scorer is called on them


class Watch:
    def __init__(
        self, model: Any, grower: Grower, sample: Sample, train: Part, held: Part | None
    ) -> None:
        self.model, self.grower, self.sample, self.held = model, grower, sample, held
        resumed = hasattr(model, "_trees")
        self.train_scores = model.train_score_.tolist() if resumed else []
        self.held_scores = model.validation_score_.tolist() if resumed else []
        self.n_seen = 0
        if held is not None:
            self.held_X = np.ascontiguousarray(held.X, np.float64)
            raw = model._scores_of(self.held_X)
            self.held_sample = Sample(sample.objective, held.y, held.weights, raw, sample.n_jobs)
        self.scorer = None if model.scoring == "loss" else check_scoring(model, model.scoring)
        if self.scorer is not None:
            self.scored = np.arange(len(train.y))
            if len(train.y) > _SCORED_ROWS:
                key, stratify = subkey(model._key, -2), is_classifier(model)
                self.scored = np.flatnonzero(train.draw(_SCORED_ROWS, key, stratify=stratify))
            self.train = train.take(self.scored).gathered()

    def follow_round(self) -> None:
        """Add the newest trees to the scores of the held rows."""
        if self.held is not None:
            raw = self.held_sample.raw
            sums = np.ascontiguousarray(raw.T)
            self.grower.trees(self.n_seen).add_values(self.held_X, sums, n_jobs=self.sample.n_jobs)
            raw.T[:] = sums
        self.n_seen += len(self.sample.raw)

    def record(self, train_loss: float) -> None:
        if self.scorer is None:
            self.train_scores.append(-train_loss)
        else:
            self.train_scores.append(self._score(self.train, self.sample.raw[:, self.scored]))
        if self.held is not None and self.scorer is None:
            self.held_scores.append(-self.held_sample.evaluate())
        elif self.held is not None:
            self.held_scores.append(self._score(self.held, self.held_sample.raw))

    def is_improving(self) -> bool:
        scores = self.train_scores if self.held is None else self.held_scores
        patience = self.model.n_iter_no_change
        if len(scores) <= patience:
            return True
        return any(score > scores[-patience - 1] + self.model.tol for score in scores[-patience:])

    def _score(self, part: Part, raw: Array) -> float:
        """Call the scorer on a stand-in for the model, which knows these rows' scores already."""
        stand_in = copy.copy(self.model)

        def raw_scores(X: Any) -> Array:
            if X is part.X:
                return raw.T.copy()
            X = self.model._read(X) if hasattr(X, "columns") else np.asarray(X, np.float64)
            sums = self.model._scores_of(X)
            return self.grower.trees().add_values(X, sums) if self.n_seen else sums

        stand_in._raw_scores, stand_in.__sklearn_is_fitted__ = raw_scores, lambda: True
        y = self.model.classes_[part.y] if is_classifier(self.model) else part.y
        weighting = {} if part.weights is None else {"sample_weight": part.weights}
        return self.scorer(stand_in, part.X, y, **weighting)  # type: ignore[misc]
