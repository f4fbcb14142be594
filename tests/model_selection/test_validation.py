import numpy as np
import pytest
import sklearn
from sklearn import model_selection as peer
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from briskfit import model_selection as ours
from tests.model_selection.toys import Classifier, FoldRegressor, Regressor, counts

X, y = make_regression(60, 4, noise=20, random_state=0)
Xc, yc = make_classification(60, 6, n_informative=4, n_classes=4, random_state=0)
WEIGHTS = {"sample_weight": np.arange(60) % 3}


def assert_same(name, *args, **options):
    found, expected = (getattr(each, name)(*args, **options) for each in (ours, peer))
    assert type(found) is type(expected)
    for left, right in zip(found, expected, strict=True):
        np.testing.assert_allclose(left, right, rtol=1e-9, atol=1e-12)


def test_cross_val_score():
    assert_same("cross_val_score", FoldRegressor(), X, y)
    assert counts()["folds"] == 1
    assert_same("cross_val_score", Regressor(), X, y, params=WEIGHTS, scoring="neg_max_error")
    assert_same("cross_val_score", Classifier(), Xc, yc, cv=peer.LeaveOneOut())
    assert_same("cross_val_score", Regressor(), X, y, cv=[(y > 0, y <= 0)])
    assert_same("cross_val_score", SVC(kernel="precomputed"), Xc @ Xc.T, yc)
    with pytest.raises(ValueError, match="square"):
        ours.cross_val_score(SVC(kernel="precomputed"), Xc, yc)
    with pytest.raises(ValueError, match="cross_val_score, 'scoring' must be"):
        ours.cross_val_score(Regressor(), X, y, scoring=["r2"])


def test_cross_validate():
    pipeline = make_pipeline(StandardScaler(), Classifier())
    options = dict.fromkeys(["return_train_score", "return_estimator", "return_indices"], True)
    found, expected = (
        each.cross_validate(pipeline, Xc, yc, scoring=("accuracy", "f1_macro"), **options)
        for each in (ours, peer)
    )
    assert list(found) == list(expected)
    for name in list(found)[4:]:
        np.testing.assert_allclose(found[name], expected[name])
    np.testing.assert_equal(found["indices"], expected["indices"])
    for left, right in zip(found["estimator"], expected["estimator"], strict=True):
        np.testing.assert_array_equal(left.predict_proba(Xc), right.predict_proba(Xc))


def test_a_search_can_be_cross_validated():
    scores = [
        each.cross_val_score(each.GridSearchCV(Classifier(), {"alpha": [1, 99]}, cv=2), Xc, yc)
        for each in (ours, peer)
    ]
    np.testing.assert_allclose(*scores)


@sklearn.config_context(enable_metadata_routing=True)
def test_metadata_routing():
    model = Regressor().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    params = WEIGHTS | {"groups": np.arange(60) % 5}
    for name in ("cross_val_score", "cross_val_predict", "learning_curve"):
        assert_same(name, model, X, y, params=params, cv=peer.GroupKFold(3))
    with pytest.raises(UnsetMetadataPassedError):
        ours.cross_validate(Regressor(), X, y, params=WEIGHTS)
    with pytest.raises(ValueError, match="put `groups` in `params`"):
        ours.cross_validate(model, X, y, groups=params["groups"])


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "decision_function"]
)
def test_cross_val_predict(method):
    shuffled = peer.KFold(3, shuffle=True, random_state=0)
    assert_same("cross_val_predict", LogisticRegression(), Xc, yc * 2, method=method, cv=shuffled)
    rare = np.r_[1, yc[1:] * 2]
    with pytest.warns(RuntimeWarning, match="only 4 of the 5 classes"):
        assert_same("cross_val_predict", LogisticRegression(), Xc, rare, method=method, cv=shuffled)
        ours.cross_val_predict(GaussianNB(), Xc, rare, method="predict_proba", cv=shuffled)


def test_cross_val_predict_with_several_outputs():
    outputs = np.c_[yc, yc % 2 + 5]
    assert_same("cross_val_predict", KNeighborsClassifier(), Xc, outputs, method="predict_proba")


def test_cross_val_predict_keeps_the_labels_that_class_weight_names():
    model = LogisticRegression(class_weight={1: 50, 2: 1})
    labels = yc % 2 + 1
    odds = ours.cross_val_predict(model, Xc, labels, method="predict_proba")
    np.testing.assert_array_equal(odds.argmax(1) + 1, ours.cross_val_predict(model, Xc, labels))


def test_cross_val_predict_needs_a_partition():
    with pytest.raises(ValueError, match="each row exactly once"):
        ours.cross_val_predict(Regressor(), X, y, cv=peer.ShuffleSplit(random_state=0))


def test_validation_curve_shares():
    assert_same("validation_curve", Regressor(), X, y, param_name="alpha", param_range=[1, 9, 99])
    assert counts()["shared"] == 5


@pytest.mark.parametrize("incremental", [False, True])
def test_learning_curve(incremental):
    options = {"shuffle": True, "random_state": 0, "exploit_incremental_learning": incremental}
    assert_same("learning_curve", GaussianNB(), Xc, yc, train_sizes=[0.6, 0.8, 1], **options)
    found = ours.learning_curve(GaussianNB(), Xc, yc, train_sizes=[30, 40], return_times=True)
    assert [each.shape for each in found] == [(2,), (2, 5), (2, 5), (2, 5), (2, 5)]
    with pytest.raises(ValueError, match=r"must be in \(0, 48\]"):
        ours.learning_curve(GaussianNB(), Xc, yc, train_sizes=[49])
