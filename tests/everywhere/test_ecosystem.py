"""Our estimators inside scikit-learn's own tools."""

from importlib import import_module

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, model_selection
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import (
    DecisionBoundaryDisplay,
    PartialDependenceDisplay,
    partial_dependence,
    permutation_importance,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from briskfit.feature_extraction.text import TfidfVectorizer
from briskfit.model_selection import GridSearchCV
from tests.everywhere.estimators import (
    CLASSIFIERS,
    REGRESSORS,
    WEIGHTED,
    each,
    fit,
    make,
    named,
    table,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SUPERVISED = CLASSIFIERS | REGRESSORS
RANKING = {
    name
    for name in SUPERVISED
    if name
    in named("Tree", "Forest", "AdaBoost", "Linear", "Logistic", "Ridge", "Lasso", "Elastic", "SGD")
    or name.startswith("GradientBoosting")
}


def frame(X):
    return pd.DataFrame(X, columns=list("abcd"))


def test_a_pipeline_over_mixed_columns_equals_the_peer_s():
    X, y = table("LogisticRegression")
    rows = frame(X).assign(
        kind=list("pq") * 24, note=["red fox", "grey owl", "red owl", "fox"] * 12
    )

    def probabilities(library):
        text = import_module(f"{library}.feature_extraction.text").TfidfVectorizer()
        parts = [("text", text, "note"), ("kind", OneHotEncoder(), ["kind"])]
        model = import_module(f"{library}.linear_model").LogisticRegression(tol=1e-9)
        pipeline = make_pipeline(ColumnTransformer(parts, remainder=StandardScaler()), model)
        return pipeline.fit(rows, y).predict_proba(rows), pipeline[0].get_feature_names_out()

    ours, theirs = probabilities("briskfit"), probabilities("sklearn")
    assert_allclose(ours[0], theirs[0], atol=1e-5)
    assert_array_equal(ours[1], theirs[1])
    assert make_pipeline(TfidfVectorizer()).fit_transform(rows["note"]).shape == (48, 4)


@each(REGRESSORS)
def test_transformed_target(name):
    X, y = table(name)
    wrapped = TransformedTargetRegressor(make(name), func=np.arcsinh, inverse_func=np.sinh)
    assert_allclose(wrapped.fit(X, y).predict(X), np.sinh(fit(name, X, np.arcsinh(y)).predict(X)))


@each(CLASSIFIERS - {"VotingClassifier"})  # a hard vote has no scores to calibrate
def test_calibration(name):
    X, y = table(name)
    model = CalibratedClassifierCV(make(name), cv=2, ensemble=False).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert_array_equal(
        model.calibrated_classifiers_[0].estimator.predict(X), fit(name, X, y).predict(X)
    )


@each(RANKING)
def test_feature_selection_keeps_the_column_that_decides(name):
    X, _ = table(name, n_rows=200)
    X = StandardScaler().fit_transform(X)
    y = X[:, 1] if name in REGRESSORS else X[:, 1] > 0
    model = make(name, **({"alpha": 0.01} if name in ("Lasso", "ElasticNet") else {}))
    for selector in SelectFromModel(model, max_features=1), RFE(model, n_features_to_select=1):
        assert selector.fit(frame(X), y).get_feature_names_out().tolist() == ["b"]


@each(SUPERVISED)
def test_inspection(name):
    X, y = table(name)
    y = y if name in REGRESSORS else y % 2
    model = fit(name, X, y)
    found = permutation_importance(model, X, y, n_repeats=1, random_state=0)
    assert np.isfinite(found.importances_mean).all()
    method = next(
        each for each in ("predict_proba", "decision_function", "predict") if hasattr(model, each)
    )
    if name in REGRESSORS or method != "predict":
        average = partial_dependence(model, X, [0], custom_values={0: [1.0]})["average"]
        X[:, 0] = 1
        assert_allclose(average[0, 0], getattr(model, method)(X).reshape(len(X), -1)[:, -1].mean())


@each({"RandomForestClassifier", "HistGradientBoostingClassifier", "LogisticRegression"})
def test_displays(name):
    X, y = table(name)
    X, y = X[:, :2], y > 0
    model = fit(name, X, y)
    curve = metrics.RocCurveDisplay.from_estimator(model, X, y)
    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(y, model.predict_proba(X)[:, 1]))
    counts = metrics.ConfusionMatrixDisplay.from_estimator(model, X, y).confusion_matrix
    assert counts.trace() == (model.predict(X) == y).sum()
    drawn = [
        metrics.PrecisionRecallDisplay.from_estimator(model, X, y),
        CalibrationDisplay.from_estimator(model, X, y),
        DecisionBoundaryDisplay.from_estimator(model, X, grid_resolution=5),
        PartialDependenceDisplay.from_estimator(model, X, [0], grid_resolution=3),
        model_selection.LearningCurveDisplay.from_estimator(
            model, X, y, train_sizes=[0.8, 1], cv=2
        ),
    ]
    assert all(any(axes.has_data() for axes in display.figure_.axes) for display in drawn)
    plt.close("all")


def test_the_peer_s_search_in_other_processes_equals_ours():
    X, y = table("Ridge")
    model = make_pipeline(make("Ridge"))
    grid = {
        "ridge": [make(name) for name in ("Ridge", "RandomForestRegressor", "KNeighborsRegressor")]
    }
    ours = GridSearchCV(model, grid, cv=2).fit(X, y)
    theirs = model_selection.GridSearchCV(model, grid, cv=2, n_jobs=2).fit(X, y)
    assert_allclose(theirs.cv_results_["mean_test_score"], ours.cv_results_["mean_test_score"])


@each(WEIGHTED & SUPERVISED - named("Voting", "Stacking", "Bagging", "AdaBoost", "CV"))
def test_routed_weights_arrive(name):
    (X, y), weights = table(name), np.linspace(0.1, 3, 48)
    expected = fit(name, X, y, weights).predict(X)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(make(name).set_fit_request(sample_weight="trust"))
        assert_array_equal(clone(pipeline).fit(X, y, trust=weights).predict(X), expected)


@each(named("KMeans", "Voting", "Stacking"))
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(name, library):
    X, y = table(name)
    model = make(name).set_output(transform=library).fit(frame(X), y)
    found = model.transform(frame(X))
    assert type(found) is import_module(library).DataFrame
    assert list(found.columns) == list(model.get_feature_names_out())
    assert_allclose(found.to_numpy(), fit(name, X, y).transform(X))


@each(SUPERVISED)
def test_joblib_maps_a_model_read_only(name, tmp_path):
    X, y = table(name)
    model = fit(name, X, y)
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model", mmap_mode="r").predict(X), model.predict(X))


@each(SUPERVISED)
def test_a_notebook_can_show_it(name):
    assert name in fit(name, *table(name))._repr_html_()
