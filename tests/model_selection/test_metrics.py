import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from briskfit._core.sharing import SharedFit
from briskfit.model_selection import _scoring
from briskfit.model_selection._data import Part
from briskfit.model_selection._metrics import METRICS

FOR_NUMBERS = [name for name in METRICS if "error" in name or name in ("r2", "explained_variance")]
ROWS = 24


class Numbers(RegressorMixin, BaseEstimator):
    def __init__(self, answers):
        self.answers = answers

    def predict(self, X):
        return self.answers


class Labels(ClassifierMixin, BaseEstimator):
    def __init__(self, classes, odds):
        self.classes_, self.odds = classes, odds

    def predict(self, X):
        return self.classes_[self.odds.argmax(axis=1)]

    def predict_proba(self, X):
        return self.odds / self.odds.sum(axis=1, keepdims=True)


class Given(SharedFit):
    def __init__(self, models):
        super().__init__(models)
        self.classes_ = getattr(models[0], "classes_", None)

    def model(self, index):
        return self.candidates[index]


def agrees(name, models, y, weights):
    """Whether the metric took the case. If so, its scores and warnings are scikit-learn's."""
    params = {} if weights is None else {"sample_weight": weights}
    scoring = _scoring.Scoring(None, name, "raise")
    with warnings.catch_warnings(record=True, action="always") as ours:
        found = scoring.at_once(models[0], Given(models), Part(None, y, params))
    if found is None:
        return False
    with warnings.catch_warnings(record=True, action="always") as theirs:
        expected = [get_scorer(name)(model, None, y, **params) for model in models]
    np.testing.assert_allclose(found[None], expected, rtol=1e-12, atol=1e-14)
    assert {each.category for each in ours} == {each.category for each in theirs}
    return True


@pytest.fixture(autouse=True)
def _several_blocks(monkeypatch):
    monkeypatch.setattr(_scoring, "_CELLS_PER_BLOCK", 2 * ROWS)


@pytest.mark.parametrize("name", FOR_NUMBERS)
def test_metrics_for_numbers(name):
    random = np.random.default_rng(0)
    for shape in [(ROWS,), (ROWS, 1), (ROWS, 3)]:
        y = random.normal(size=shape) + 1e6
        models = [Numbers(y + random.normal(size=shape)) for _ in range(3)]
        assert agrees(name, models, y, None)
        assert agrees(name, models, y, random.integers(0, 3, ROWS)) or "median" in name
        agrees(name, models, np.zeros(shape), None)
        models[1].answers[0] = np.nan
        assert not agrees(name, models, y, None)


@pytest.mark.parametrize("name", sorted(METRICS.keys() - set(FOR_NUMBERS)))
def test_metrics_for_classes(name):
    random = np.random.default_rng(0)
    taken = []
    for labels in ([0, 1], [False, True], [1, 2], [-1.0, 1.0], ["a", "b"], [3, 5, 7], range(20)):
        classes = np.array(labels)
        for weights in (None, random.integers(0, 3, ROWS)):
            odds = random.integers(0, 4, (3, ROWS, len(classes))) * 1.0
            odds[:, :, 0] += 1
            odds[2, :, 0] = 9  # a candidate that gives one class to every row
            models = [Labels(classes, each) for each in odds]
            taken.append(agrees(name, models, random.choice(classes, ROWS), weights))
        agrees(name, models, np.full(ROWS, classes[0]), None)
    assert taken[0] and taken[1]


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "f1_macro", "recall_weighted"])
def test_labels_that_the_fit_never_saw(name):
    models = [Labels(np.array(["b", "d"], object), np.eye(2)[np.arange(ROWS) % 2])]
    assert agrees(name, models, np.array(list("abc") * 8, object), None)
    assert not agrees(name, models, np.arange(ROWS), None)
