import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid

from briskfit import ensemble
from tests.ensemble.tables import fine_table, labels

HIST_GRID = {"max_iter": [30, 2, 7], "learning_rate": [0.2, 0.9], "max_leaf_nodes": [3, 8]}
CLASSIC_GRID = {"n_estimators": [5, 2], "max_depth": [1, 3], "subsample": [0.5, 1.0]}


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (
            ensemble.HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=2),
            HIST_GRID,
        ),
        (ensemble.HistGradientBoostingRegressor(max_features=0.5), HIST_GRID),
        (ensemble.GradientBoostingClassifier(), CLASSIC_GRID),
        (ensemble.GradientBoostingRegressor(loss="huber", n_iter_no_change=1), CLASSIC_GRID),
        (ensemble.AdaBoostClassifier(), {"n_estimators": [6, 1, 3]}),
        (ensemble.AdaBoostRegressor(), {"n_estimators": [6, 1, 3]}),
        (ensemble.BaggingClassifier(), {"n_estimators": [4, 1, 2]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_one_fit_serves_every_candidate_exactly(model, grid):
    (X, y), (others, _) = fine_table(300), fine_table(50, seed=3)
    y, method = (labels(y, 3), "predict_proba") if is_classifier(model) else (y, "predict")
    model, candidates = clone(model).set_params(random_state=0), list(ParameterGrid(grid))
    assert grid.keys() <= model._shared_params(model.get_params())
    shared = model._fit_shared(X, y, candidates)
    for index, answer in enumerate(shared.respond(others, method)):
        alone, cut = clone(model).set_params(**candidates[index]).fit(X, y), shared.model(index)
        assert_array_equal(answer, getattr(alone, method)(others))
        assert_array_equal(answer, getattr(cut, method)(others))
        assert cut.get_params() == alone.get_params()
        for name in ("train_score_", "validation_score_", "oob_score_", "estimator_weights_"):
            assert_array_equal(getattr(cut, name, None), getattr(alone, name, None))
