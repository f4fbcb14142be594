import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neural_network as peer
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit import neural_network
from briskfit.neural_network import MLPClassifier, MLPRegressor, _trainer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(130, 15)) * (rng.random((130, 15)) < 0.7)
WEIGHTS = rng.uniform(0.5, 2, 130)
TARGETS = {
    "two classes": ("MLPClassifier", np.where(X[:, 0] > X[:, 1], "yes", "no"), {}),
    "three classes": ("MLPClassifier", X[:, :3].argmax(axis=1) + 5, {}),
    "labels": ("MLPClassifier", (X[:, :3] > 0).astype(int), {}),
    "number": ("MLPRegressor", X[:, 0] * X[:, 1], {}),
    "numbers": ("MLPRegressor", np.sin(X[:, :2]), {}),
    "counts": ("MLPRegressor", rng.poisson(np.exp(X[:, 0])), {"loss": "poisson"}),
}


def assert_same_weights(first, second, tolerance=1e-9):
    pairs = zip(first.coefs_ + first.intercepts_, second.coefs_ + second.intercepts_, strict=True)
    for found, expected in pairs:
        assert_allclose(found, expected, atol=tolerance)


@parametrize_with_checks([MLPClassifier([20], max_iter=150), MLPRegressor(max_iter=100)])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"activation": "tanh", "solver": "sgd", "learning_rate": "invscaling", "shuffle": False},
        {"activation": "logistic", "solver": "sgd", "nesterovs_momentum": False},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 1, "n_iter_no_change": 1},
        {"activation": "identity", "early_stopping": True, "n_iter_no_change": 2},
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_training_retraces_the_peer(target, options, form):
    name, y, loss = TARGETS[target]
    options = {"hidden_layer_sizes": (19, 64), "alpha": 0.1, "batch_size": 70, **options, **loss}
    ours, theirs = (
        getattr(module, name)(**options, max_iter=8, random_state=0).fit(form(X), y, WEIGHTS)
        for module in (neural_network, peer)
    )
    assert_same_weights(ours, theirs)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert ours.validation_scores_ == pytest.approx(theirs.validation_scores_)
    method = "predict" if name == "MLPRegressor" else "predict_proba"
    assert_allclose(getattr(ours, method)(form(X)), getattr(theirs, method)(X), atol=1e-9)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_partial_fit_retraces_the_peer_across_a_pickle():
    y = TARGETS["three classes"][1]
    ours, theirs = MLPClassifier(random_state=0), peer.MLPClassifier(random_state=0)
    for rows in np.array_split(np.argsort(y), 4):
        ours = pickle.loads(pickle.dumps(ours.partial_fit(X[rows], y[rows], classes=[5, 6, 7])))
        theirs.partial_fit(X[rows], y[rows], classes=[5, 6, 7])
    assert_same_weights(ours, theirs)
    with pytest.raises(ValueError, match=r"labels \[9\]"):
        ours.partial_fit(X[:1], [9])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu", "leaky_relu"])
def test_gradients_match_numerical_ones(target, activation):
    name, y, loss = TARGETS[target]
    model = getattr(neural_network, name)(**loss, hidden_layer_sizes=(4, 3), activation=activation)
    model.set_params(alpha=0.5, max_iter=1, random_state=0).fit(X, y)

    def objective():
        output = model.activations(X)[-1]
        if target == "three classes":
            losses = -np.log(output[range(130), y - 5])[:, None]
        elif name == "MLPClassifier":
            hit = (y == "yes")[:, None] if y.ndim == 1 else y
            losses = -np.log(np.where(hit, output, 1 - output))
        else:
            wanted = y.reshape(output.shape)
            losses = output - wanted * np.log(output) if loss else (output - wanted) ** 2 / 2
        penalty = 0.25 * sum((coef**2).sum() for coef in model.coefs_)
        return (WEIGHTS @ losses.sum(axis=1) + penalty) / WEIGHTS.sum()

    layers = model.gradients(X, y, WEIGHTS)
    found = [layer.coef for layer in layers] + [layer.intercept for layer in layers]
    for values, gradient in zip(model.coefs_ + model.intercepts_, found, strict=True):
        for index in np.ndindex(values.shape):
            values[index] += 1e-7
            above = objective()
            values[index] -= 2e-7
            slope = (above - objective()) / 2e-7
            values[index] += 1e-7
            assert gradient[index] == pytest.approx(slope, abs=1e-6)
    for layer in layers:
        assert_allclose(layer.delta.sum(axis=0), layer.intercept, atol=1e-12)


@pytest.mark.parametrize("activation", ["tanh", "logistic", "relu"])
def test_a_step_under_dropout_follows_the_gradient_of_its_own_loss(activation):
    y = TARGETS["number"][1]
    start = MLPRegressor(hidden_layer_sizes=(9, 9), activation=activation, solver="sgd")
    start.set_params(dropout=0.4, momentum=0, random_state=0, max_iter=1, warm_start=True).fit(X, y)

    def step(nudge):
        model = pickle.loads(pickle.dumps(start))
        model.coefs_[0][2, 3] += nudge
        return model.fit(X, y)

    slope = (step(1e-6).loss_ - step(-1e-6).loss_) / 2e-6
    moved = start.coefs_[0][2, 3] - step(0).coefs_[0][2, 3]
    assert moved == pytest.approx(0.001 * slope, rel=1e-4)
    assert abs(slope - start.gradients(X, y)[0].coef[2, 3]) > 1e-5


def test_dropout_keeps_the_mean_output_and_adds_its_known_variance():
    model = MLPRegressor(hidden_layer_sizes=1, activation="identity", alpha=0, dropout=0.2)
    ones = np.ones((20_000, 1))
    model.set_params(learning_rate_init=1e-12).partial_fit(ones, ones[:, 0])
    model.coefs_, model.intercepts_ = [[[1.0]], [[1.0]]], [[0.0], [0.0]]
    assert model.partial_fit(ones, ones[:, 0]).loss_ == pytest.approx(0.2 / 0.8 / 2, rel=0.05)
    assert_allclose(model.predict(ones[:5]), 1)


@pytest.mark.parametrize("standardize", [False, True])
def test_lbfgs_reaches_the_peers_objective(standardize):
    wide, y = np.tile(X * 3 + 1, (4, 1)), np.tile(3 * X[:, 0] + 2 + X[:, 1] ** 2, 4)
    options = {"hidden_layer_sizes": 2, "activation": "identity", "solver": "lbfgs", "alpha": 30}
    options |= {"tol": 1e-9, "max_iter": 2000, "random_state": 0}
    ours = MLPRegressor(**options, standardize=standardize).fit(wide, y)
    assert ours.loss_ == pytest.approx(peer.MLPRegressor(**options).fit(wide, y).loss_, rel=1e-5)


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_unscaled_columns_and_targets_are_learned(solver, form):
    plain = np.random.default_rng(0).normal(size=(1000, 3))
    raw, y = form(plain * [1, 1e3, 1e6] + [0, 1.7e9, 0]), 2e5 + 1e4 * plain.sum(axis=1)
    assert MLPRegressor(solver=solver, random_state=0).fit(raw, y).score(raw, y) > 0.98
    classifier = MLPClassifier(solver=solver, random_state=0).fit(raw, y > 2e5)
    assert classifier.score(raw, y > 2e5) > 0.95


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_result_does_not_depend_on_threads(form):
    big = form(np.tile(X, (4, 30)))
    y = np.tile(TARGETS["three classes"][1], 4)
    model = MLPClassifier((300, 20), max_iter=2, dropout=0.1, random_state=0)
    one, three = (clone(model).set_params(n_jobs=count).fit(big, y) for count in (1, 3))
    assert_same_weights(one, three, 0)
    assert one.loss_curve_ == three.loss_curve_
    assert_array_equal(one.predict_proba(big), three.predict_proba(big))


def test_layers_deeper_than_one_block_retrace_the_peer():
    wide, y = np.tile(X, 20), TARGETS["number"][1]
    options = {"hidden_layer_sizes": (128, 270), "max_iter": 2, "random_state": 0}
    theirs = peer.MLPRegressor(**options).fit(wide, y)
    assert_same_weights(MLPRegressor(**options).fit(wide, y), theirs)
    single = MLPRegressor(**options).fit(wide.astype(np.float32), y)
    assert single.coefs_[0].dtype == np.float32
    assert_allclose(single.predict(wide), theirs.predict(wide), atol=1e-2)


def test_weights_of_rows_and_classes():
    y, model = TARGETS["three classes"][1], MLPClassifier(max_iter=5, batch_size=16, random_state=0)
    kept = np.arange(130) % 3 > 0
    assert_same_weights(clone(model).fit(X, y, kept * 1.0), clone(model).fit(X[kept], y[kept]), 0)
    by_class = clone(model).set_params(class_weight={5: 3.0}).fit(X, y)
    assert_same_weights(by_class, clone(model).fit(X, y, np.where(y == 5, 3.0, 1.0)), 0)


def test_importances_find_the_columns_that_matter_whatever_their_unit():
    plain = np.random.default_rng(0).normal(size=(1000, 8))
    y, raw = plain[:, 0] * plain[:, 1] + plain[:, 2] > 0, plain * [1, 1e3, 1, 1e3, 1, 1, 1, 1]
    selector = SelectFromModel(MLPClassifier([30], max_iter=150, random_state=0)).fit(raw, y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]
    assert selector.estimator_.feature_importances_.sum() == pytest.approx(1)


def test_running_out_of_epochs_warns():
    for solver in "adam", "lbfgs":
        with pytest.warns(ConvergenceWarning):
            MLPRegressor(solver=solver, max_iter=2).fit(X, X[:, 0])


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (MLPRegressor(hidden_layer_sizes=(3, 0)), X[:, 0], "hidden_layer_sizes"),
        (MLPRegressor(solver="lbfgs", dropout=0.5), X[:, 0], "dropout"),
        (MLPRegressor(loss="poisson"), X[:, 0], "y >= 0"),
        (MLPRegressor(solver="sgd", learning_rate_init=1e9), X[:, 0], "non-finite"),
        (MLPClassifier(), X[:, :2].astype(int), "only 0 and 1"),
        (MLPClassifier(class_weight="balanced"), X[:, :2] > 0, "class_weight"),
    ],
)
def test_errors_name_their_cause(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_weights_set_by_hand_are_checked():
    model = MLPRegressor(max_iter=1).fit(X, X[:, 0])
    model._check_state()
    with pytest.raises(ValueError, match="1 outputs"):
        model.partial_fit(X, X[:, :2])
    model.coefs_[1] = model.coefs_[1][:7]
    for call in model._check_state, lambda: model.predict(X), lambda: model.partial_fit(X, X[:, 0]):
        with pytest.raises(ValueError, match="do not form a network"):
            call()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_wide_sparse_rows_are_predicted_as_dense_ones_and_checked_alike():
    rows = sp.csr_array(sp.random(1100, 1500, 0.05, "csr", random_state=0))
    model = MLPRegressor(max_iter=1, random_state=0).fit(rows[:20], np.arange(20.0) / 20)
    assert_allclose(model.predict(rows), model.predict(rows.toarray()), atol=1e-12)
    for bad, name in (np.nan, "NaN"), (-np.inf, "infinity"):
        rows.data[-1] = bad
        for form in rows, rows.toarray():
            with pytest.raises(ValueError, match=name):
                model.predict(form)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_skipping_inactive_units_changes_no_bit(dtype, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(270, 256)).astype(dtype)
    model = MLPRegressor(hidden_layer_sizes=(259, 20), max_iter=2, random_state=0)
    banded = model.fit(rows, rows[:, 0]).coefs_
    monkeypatch.setattr(_trainer, "_ROWS_WORTH_BANDS", 10**9)
    for found, expected in zip(banded, model.fit(rows, rows[:, 0]).coefs_, strict=True):
        assert_array_equal(found, expected)
