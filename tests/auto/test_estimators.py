import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import briskfit
from briskfit.auto._sample import deliveries
from briskfit.model_selection import cross_val_score


@parametrize_with_checks(
    [briskfit.AutoClassifier(models=["linear"]), briskfit.AutoRegressor(models=["linear"])]
)
def test_the_estimator_contract(estimator, check):
    check(estimator)


def test_a_pandas_frame_of_every_type(tmp_path):
    X = pd.DataFrame(deliveries(400, 0).to_dict(as_series=False))
    y = X.pop("arrival").map({"late": 10, "on time": 2})
    X = X.astype({"vehicle": "category"}).assign(
        sent=pd.to_datetime(X["sent"], utc=True), count=pd.array([1, None, 3, 4] * 100, "Int64")
    )
    model = briskfit.AutoClassifier().fit(X, y)
    kinds = {name: each.kind for name, each in model.model_.schema.types.items()}
    assert list(kinds.values()) == ["date", "number", "category", "category", "number", "number"]
    assert model.classes_.tolist() == [2, 10]
    assert model.score(X, y) > 0.85 < model.findings_.scores["AUC"]
    briskfit.save(model, tmp_path / "m.brisk")
    loaded = briskfit.load(tmp_path / "m.brisk")
    np.testing.assert_array_equal(loaded.predict_proba(X.iloc[:, ::-1]), model.predict_proba(X))
    with pytest.raises(ValueError, match="'km'"):
        model.predict(X.drop(columns="km"))


def test_inside_a_cross_validation():
    X = np.random.default_rng(0).normal(size=(120, 3))
    assert cross_val_score(briskfit.AutoRegressor(), X, X[:, 0] - X[:, 1], cv=2).min() > 0.99
