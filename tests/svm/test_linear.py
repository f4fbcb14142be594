import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm as peer
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.svm import LinearSVC, LinearSVR, _routes
from tests.linear_model.tables import SHAPES, labels, table

TIGHT = {"tol": 1e-7, "max_iter": 100_000, "random_state": 0}
converges = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@parametrize_with_checks([LinearSVC(), LinearSVR(tol=1e-9)])
def test_estimator_checks(estimator, check):
    check(estimator)


def objective(model, X, y, weights):
    coef = np.append(model.coef_, model.intercept_ / model.intercept_scaling)
    penalty = np.abs(coef).sum() if getattr(model, "penalty", "") == "l1" else coef @ coef / 2
    if not hasattr(model, "classes_"):
        excess = np.abs(y - model.predict(X)) - model.epsilon
    elif (scores := model.decision_function(X)).ndim == 1:
        excess = 1 - (2 * y - 1) * scores
    elif model.multi_class == "ovr":
        excess = 1 - (2 * np.eye(y.max() + 1)[y] - 1) * scores
    else:
        excess = (scores + 1 - np.eye(y.max() + 1)[y]).max(axis=1) - scores[np.arange(len(y)), y]
    return (
        penalty
        + model.C * (weights @ np.maximum(excess, 0) ** (1 + ("squared" in model.loss))).sum()
    )


@converges
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"intercept_scaling": 3},
        {"fit_intercept": False},
        {"loss": "hinge"},
        {"penalty": "l1", "intercept_scaling": 2},
        {"loss": "hinge", "multi_class": "crammer_singer"},
    ],
)
def test_classifier_reaches_the_peers_tight_objective(shape, classes, options):
    X, score, weights = table(shape)
    y, weights = labels(score, classes), weights + 1
    theirs = peer.LinearSVC(C=0.1, **options, **TIGHT | {"tol": 1e-5}).fit(X, y, weights)
    ours = LinearSVC(C=0.1, **options, random_state=0).fit(X, y, weights)
    assert ours.coef_.shape == theirs.coef_.shape and np.shape(ours.intercept_) == np.shape(
        theirs.intercept_
    )
    slack = 2e-3 if "multi_class" in options else 2e-4
    assert objective(ours, X, y, weights) <= objective(theirs, X, y, weights) * (1 + slack)


@converges
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_regressor_reaches_the_peers_tight_objective(shape, loss, epsilon):
    X, y, weights = table(shape)
    options = {"C": 0.1, "loss": loss, "epsilon": epsilon}
    theirs = peer.LinearSVR(**options, **TIGHT).fit(X, y + 3, weights)
    ours = LinearSVR(**options, random_state=0).fit(X, y + 3, weights)
    assert objective(ours, X, y + 3, weights) <= objective(theirs, X, y + 3, weights) * (1 + 2e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_class_weights_are_the_peers(classes):
    X, score, _ = table("tall")
    options = {"class_weight": {0: 4, 1: 0.5}, **TIGHT}
    ours, theirs = (
        kind(**options).fit(X, labels(score, classes)) for kind in (LinearSVC, peer.LinearSVC)
    )
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)


@converges
@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"penalty": "l1"}])
def test_unscaled_columns(options):
    X, y = [[0, 1e9], [0, 2e9], [5, 1e9], [5, 3e9]], [0, 0, 1, 1]
    assert LinearSVC(**options).fit(X, y).score(X, y) == 1


@converges
def test_regression_on_unscaled_columns():
    X, _, _ = table("thin")
    X *= [1, 1e4, 1e8]
    assert_allclose(LinearSVR().fit(X, X @ [2, 3e-4, 4e-8]).coef_, [2, 3e-4, 4e-8], rtol=1e-5)


@pytest.mark.parametrize("shape", ["tall", "sparse-wide"])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_stopping_early_warns(shape, loss):
    X, score, _ = table(shape)
    with pytest.warns(ConvergenceWarning):
        assert LinearSVC(loss=loss, C=100, max_iter=1).fit(X, score > 0).n_iter_ == 1


@converges
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_a_larger_offset_does_not_change_the_objective(loss):
    """Far from the origin, the intercept's penalty forces one constraint on the slopes."""
    X, score, _ = table("tall")
    y, weights, moved = labels(score, 2), np.ones(len(X)), np.arange(X.shape[1]) < 3
    near, far = (
        objective(LinearSVC(loss=loss).fit(X + t * moved, y), X + t * moved, y, weights)
        for t in (1e5, 1.7e9)
    )
    assert far == pytest.approx(near, rel=1e-4)


@converges
@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LinearSVR(epsilon=0.1)], ids=str)
def test_the_dual_converges_on_many_rows_to_a_column(model, monkeypatch):
    X, y, weights = table((1500, 320, 0.05))
    y = labels(y, 2) if isinstance(model, LinearSVC) else y
    with monkeypatch.context() as patch:
        patch.delattr(_routes.Machines, "_primal")
        dual = objective(model.set_params(random_state=0).fit(X, y, weights), X, y, weights)
    monkeypatch.setattr(_routes.Machines, "_dual_passes", lambda *arguments: 0)
    assert dual == pytest.approx(objective(model.fit(X, y, weights), X, y, weights), rel=1e-4)


@converges
@pytest.mark.parametrize("shape", [(3000, 20, None), (3000, 60, 0.08)])
@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), LinearSVR()], ids=str)
def test_a_small_C_takes_the_dual_on_a_narrow_table(model, shape, monkeypatch):
    X, y, weights = table(shape)
    y = labels(y, 2) if isinstance(model, LinearSVC) else y
    with monkeypatch.context() as patch:
        patch.delattr(_routes.Machines, "_primal")
        dual = objective(
            model.set_params(C=0.001, random_state=0).fit(X, y, weights), X, y, weights
        )
    monkeypatch.setattr(_routes.Machines, "_dual_passes", lambda *arguments: 0)
    assert dual == pytest.approx(objective(model.fit(X, y, weights), X, y, weights), rel=1e-4)
