import pytest
from numpy.testing import assert_array_equal
from sklearn.base import is_classifier

import briskfit
from briskfit import ensemble
from briskfit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.ensemble.tables import fine_table, labels


@pytest.mark.parametrize(
    "model",
    [
        ensemble.HistGradientBoostingClassifier(max_iter=3, categorical_features=[3]),
        ensemble.HistGradientBoostingRegressor("poisson", max_iter=3, early_stopping=True),
        ensemble.GradientBoostingClassifier(n_estimators=3, subsample=0.5),
        ensemble.GradientBoostingRegressor(n_estimators=3, init=DecisionTreeRegressor(max_depth=1)),
        ensemble.AdaBoostClassifier(n_estimators=3),
        ensemble.AdaBoostRegressor(n_estimators=3),
        ensemble.BaggingClassifier(n_estimators=3, max_features=3),
        ensemble.VotingClassifier([("tree", DecisionTreeClassifier()), ("none", "drop")]),
        ensemble.StackingRegressor([("tree", DecisionTreeRegressor())], DecisionTreeRegressor()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_saved_ensemble_predicts_the_same(model, tmp_path):
    (X, y), (others, _) = fine_table(200), fine_table(50, seed=3)
    expected = model.fit(X, labels(y, 3) if is_classifier(model) else y).predict(others)
    briskfit.save(model, tmp_path / "model.brisk")
    assert_array_equal(briskfit.load(tmp_path / "model.brisk").predict(others), expected)
