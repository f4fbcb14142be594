import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as peer
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.linear_model import Perceptron, SGDClassifier, SGDRegressor, _sgd_descent, _sgd_fit

rng = np.random.default_rng(0)
X = rng.normal(0, 0.3, (300, 12)) * (rng.random((300, 12)) < 0.6)
NUMBERS = X @ rng.normal(size=12) + rng.normal(1, 0.1, 300)
CLASSES = (X[:, :3] + rng.normal(0, 0.1, (300, 3))).argmax(axis=1)
MANY_CLASSES = X[:, :11].argmax(axis=1)
WEIGHTS = rng.uniform(0.5, 2, 300)
FORMS = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
IN_ORDER = {"shuffle": False, "tol": None, "max_iter": 3, "alpha": 0.01, "standardize": False}


def counts_rows(estimator):
    reason = "a repeated row takes two steps, and a weighted row one longer step"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [SGDClassifier(), SGDRegressor(), Perceptron()], expected_failed_checks=counts_rows
)
def test_estimator_contract(estimator, check):
    check(estimator)


def assert_retraces_peer(model, features, y):
    options = model.get_params()
    del options["standardize"], options["n_jobs"]
    theirs = getattr(peer, type(model).__name__)(**options).fit(features, y, sample_weight=WEIGHTS)
    model.fit(features, y, sample_weight=WEIGHTS)
    assert_allclose(model.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(model.intercept_, theirs.intercept_, atol=1e-9)
    assert (model.t_, model.n_iter_) == (theirs.t_, theirs.n_iter_)
    if hasattr(theirs, "predict_proba"):
        assert_allclose(model.predict_proba(features), theirs.predict_proba(features), atol=1e-9)


@FORMS
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", None])
@pytest.mark.parametrize("loss", [*_sgd_fit.MARGIN_LOSSES, *_sgd_fit.REGRESSION_LOSSES])
def test_every_loss_and_penalty_retraces_the_peer(form, penalty, loss):
    options = {"penalty": penalty, "learning_rate": "constant", **IN_ORDER}
    for y in MANY_CLASSES, CLASSES, CLASSES == 1:
        assert_retraces_peer(SGDClassifier(loss, class_weight={1: 2}, **options), form(X), y)
    if loss in _sgd_fit.REGRESSION_LOSSES:
        assert_retraces_peer(SGDRegressor(loss, **options), form(X), NUMBERS)


@FORMS
@pytest.mark.parametrize("average", [False, True, 400])
@pytest.mark.parametrize("schedule", ["optimal", "invscaling", "adaptive", "pa1", "pa2"])
def test_every_schedule_and_average_retraces_the_peer(form, schedule, average):
    options = {"learning_rate": schedule, "average": average, **IN_ORDER}
    assert_retraces_peer(SGDClassifier(**options), form(X), MANY_CLASSES)
    assert_retraces_peer(SGDRegressor("epsilon_insensitive", **options), form(X), NUMBERS)


def test_perceptron_retraces_the_peer():
    assert_retraces_peer(Perceptron(**IN_ORDER), X, CLASSES)


@FORMS
def test_the_average_is_the_mean_of_the_iterates_under_an_l1_penalty(form):
    plain = SGDRegressor(penalty="l1", learning_rate="constant", **IN_ORDER).set_params(max_iter=1)
    iterates = [clone(plain).fit(form(X[:n]), NUMBERS[:n]).coef_ for n in range(1, 41)]
    averaged = plain.set_params(average=True).fit(form(X[:40]), NUMBERS[:40])
    assert_allclose(averaged.coef_, np.mean(iterates, axis=0), atol=1e-14)


@pytest.mark.parametrize("average", [False, 400])
@pytest.mark.parametrize("standardize", [False, True])
def test_partial_fit_continues_where_it_stopped(average, standardize):
    whole = SGDClassifier("log_loss", average=average, **IN_ORDER)
    pieces = clone(whole.set_params(standardize=standardize))
    for _ in range(3):
        pieces.partial_fit(X * 5 + 1, CLASSES, classes=[0, 1, 2])
    assert_allclose(pieces.coef_, whole.fit(X * 5 + 1, CLASSES).coef_, atol=1e-9)
    assert_allclose(pieces.intercept_, whole.intercept_, atol=1e-9)
    pieces._check_state()


def test_four_unscaled_rows():
    x = np.array([[100], [200], [300], [400]])
    model = SGDRegressor(random_state=0).fit(x, 2 * x[:, 0])
    assert_allclose(model.predict([[250], [400]]), [500, 800], atol=1)


@FORMS
def test_defaults_converge_on_unscaled_columns(form):
    plain = np.random.default_rng(1).normal(size=(2000, 4))
    raw, y = form(plain * [1, 1e3, 1e6, 50] + [0, 1.7e9, 0, 300]), plain.sum(axis=1)
    for loss in _sgd_fit.REGRESSION_LOSSES:
        model = SGDRegressor(loss, alpha=1e-9, random_state=0).fit(raw, 1e4 * y + 2e5)
        assert model.score(raw, 1e4 * y + 2e5) > 0.99, loss
    for loss in _sgd_fit.MARGIN_LOSSES:
        assert SGDClassifier(loss, random_state=0).fit(raw, y > 0).score(raw, y > 0) > 0.95, loss
    assert Perceptron().fit(raw, y > 0).score(raw, y > 0) > 0.95
    stream = SGDRegressor(random_state=0)
    for start in range(0, 2000, 10):
        stream.partial_fit(raw[start : start + 10], y[start : start + 10])
    assert stream.score(raw, y) > 0.95


@FORMS
@pytest.mark.parametrize("loss", _sgd_fit.REGRESSION_LOSSES)
def test_defaults_converge_on_an_unscaled_target(form, loss):
    y = 1e3 * NUMBERS + 1e5
    model = SGDRegressor(loss, penalty=None, random_state=0).fit(form(X * 3), y)
    assert model.score(X * 3, y) > 0.97


@pytest.mark.parametrize("loss", ["squared_hinge", "squared_error"])
def test_squared_losses_settle_under_the_optimal_schedule(loss):
    plain = np.random.default_rng(1).normal(size=(2000, 21))
    features, y = plain[:, 1:], plain[:, 0] + plain[:, 1] > 0
    best = peer.LogisticRegression().fit(features, y).score(features, y)
    assert SGDClassifier(loss, random_state=0).fit(features, y).score(features, y) > best - 0.03


def test_defaults_converge_on_small_columns_and_on_many():
    plain = np.random.default_rng(1).normal(size=(1000, 600))
    small, y = plain[:, :3] * 1e-4, plain[:, :3].sum(axis=1)
    assert SGDRegressor(penalty=None, random_state=0).fit(small, y).score(small, y) > 0.99
    assert SGDRegressor(random_state=0).fit(plain * 3, y).score(plain * 3, y) > 0.99


@FORMS
@pytest.mark.parametrize("ratio", [0.0, 0.5, 1.0])
def test_standardising_keeps_the_objective(form, ratio):
    raw = X * np.geomspace(1, 300, 12)
    exact = peer.ElasticNet(0.05, l1_ratio=max(ratio, 1e-9), tol=1e-10, max_iter=10**5)
    ours = SGDRegressor(penalty="elasticnet", alpha=0.05, l1_ratio=ratio, tol=None, random_state=0)

    def objective(model):
        penalty = ratio * abs(model.coef_).sum() + (1 - ratio) * (model.coef_**2).sum() / 2
        return np.mean((model.predict(raw) - NUMBERS) ** 2) / 2 + 0.05 * penalty

    best = objective(exact.fit(raw, NUMBERS))
    assert objective(ours.fit(form(raw), NUMBERS)) == pytest.approx(best, rel=5e-3)


@FORMS
@pytest.mark.parametrize("scale", [1, 1000])
def test_rows_of_weight_zero_are_as_if_deleted(form, scale):
    kept, model = np.arange(300) % 3 > 0, SGDClassifier(early_stopping=True, random_state=0)
    weighted = clone(model).fit(form(X * scale), CLASSES, sample_weight=kept * 1.0)
    assert_array_equal(weighted.coef_, model.fit(form(X[kept] * scale), CLASSES[kept]).coef_)


def test_the_result_depends_on_neither_threads_nor_pauses(monkeypatch):
    big, y = np.tile(X, (5, 1)), np.tile(MANY_CLASSES, 5)
    expected = SGDClassifier(random_state=0, n_jobs=1).fit(big, y).coef_
    monkeypatch.setattr(_sgd_descent, "_CELLS_PER_CALL", 1)
    assert_array_equal(SGDClassifier(random_state=0, n_jobs=3).fit(big, y).coef_, expected)


@pytest.mark.parametrize("options", [{}, {"average": True}, {"loss": "log_loss", "penalty": "l1"}])
def test_classes_side_by_side_stop_and_end_as_they_would_alone(options):
    model = SGDClassifier(alpha=0.01, random_state=0, **options)
    alone = [clone(model).fit(X * 100, label == MANY_CLASSES) for label in range(11)]
    assert len({each.n_iter_ for each in alone}) > 1
    model.fit(X * 100, MANY_CLASSES)
    assert model.n_iter_ == max(each.n_iter_ for each in alone)
    assert_allclose(model.coef_, np.vstack([each.coef_ for each in alone]), atol=1e-9)


@pytest.mark.parametrize("copies", [1, 2])
def test_sparse_cells_may_be_unsorted_or_repeated(copies):
    columns = np.tile(np.arange(12)[::-1], copies)
    parts = (
        X[:, columns].ravel() * 100 / copies,
        np.tile(columns, 300),
        np.arange(301) * 12 * copies,
    )
    messy, model = sp.csr_array(parts), SGDRegressor(penalty="l1", random_state=0)
    assert_allclose(clone(model).fit(messy, NUMBERS).coef_, model.fit(X * 100, NUMBERS).coef_)
    assert_array_equal(messy.indices, np.tile(columns, 300))


def test_stopping_rules():
    def epochs(**options):
        return SGDRegressor(random_state=0, **options).fit(X, NUMBERS).n_iter_

    assert epochs(tol=1e9) == epochs(tol=1e9, early_stopping=True) == 6
    assert epochs(tol=1e9, learning_rate="adaptive") == 1 + 5 * 7  # 0.01 / 5**6 is under 1e-6
    assert epochs(tol=0.01) < epochs(tol=1e-4) < epochs(tol=None) == 1000
    with pytest.warns(ConvergenceWarning):
        epochs(max_iter=2)


def test_a_warm_start_begins_at_the_last_fit_and_leaves_it_alone():
    model = SGDRegressor(warm_start=True, **IN_ORDER).fit(X, NUMBERS)
    coef, intercept, saved = model.coef_, model.intercept_, model.coef_.copy()
    expected = clone(model).fit(X, NUMBERS, coef, intercept).coef_
    assert_array_equal(model.fit(X, NUMBERS).coef_, expected)
    assert_array_equal(coef, saved)
    assert not np.allclose(expected, saved)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SGDClassifier().partial_fit(X, CLASSES), "needs classes"),
        (lambda: SGDClassifier().partial_fit(X, CLASSES, [0, 1]), r"labels \[2\]"),
        (lambda: SGDClassifier().fit(X, CLASSES, np.zeros(12)), "coef_init"),
        (lambda: SGDClassifier(alpha=0).fit(X, CLASSES), "alpha must be > 0"),
        (lambda: SGDClassifier("log_loss", learning_rate="pa1").fit(X, CLASSES), "needs loss"),
        (lambda: SGDRegressor().fit(X * 1e300, NUMBERS), "too large"),
        (lambda: SGDRegressor(eta0=0.02).fit(X * 1e300, NUMBERS), "overflow"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_epoch_that_ends_on_small_coefficients_does_not_stop_the_fit():
    rows, signs, weights = np.array([[1, 1], [1, 0], [-1, 0]]), np.array([-1, -1, 1]), [1, 1, 0.001]
    options = {"alpha": 0.15, "fit_intercept": False}
    fits = [SGDClassifier(random_state=seed, **options) for seed in range(100)]
    strays = [abs(each.fit(rows, signs, sample_weight=weights).coef_[0, 1]) for each in fits]
    assert np.mean(strays) < 0.17  # the optimum is (-1, 0)


def test_groups_of_classes_that_take_turns(monkeypatch):
    monkeypatch.setattr(_sgd_descent, "_CELLS_PER_CALL", 1 << 14)
    monkeypatch.setattr(_sgd_descent, "_CELLS_WORTH_THREADS", 0)
    y = np.arange(len(X)) % 20
    one, two = (SGDClassifier(random_state=0, n_jobs=count).fit(X, y) for count in (1, 2))
    assert_array_equal(one.coef_, two.coef_)
    assert one.n_iter_ == two.n_iter_


def test_a_wide_score_is_fitted_in_place_without_touching_the_start():
    wide = sp.hstack([sp.csr_array(X), sp.csr_array((len(X), 9000))], "csr")
    start = np.zeros(wide.shape[1])
    model = SGDRegressor(**IN_ORDER).fit(wide, NUMBERS, coef_init=start)
    assert_allclose(model.coef_[:12], SGDRegressor(**IN_ORDER).fit(wide[:, :12], NUMBERS).coef_)
    assert not start.any()


def hashed(table):
    """The table's columns, spread among very many empty ones."""
    cells = sp.csr_array(table)
    return sp.csr_array((cells.data, cells.indices * 1001, cells.indptr), (len(table), 20_000))


@pytest.mark.parametrize("options", [{}, {"average": True}, {"penalty": "elasticnet"}])
@pytest.mark.parametrize("standardize", [False, True])
def test_leaving_out_empty_columns_changes_no_fit_or_stream(options, standardize, monkeypatch):
    def learn():
        model = SGDClassifier(alpha=0.01, standardize=standardize, random_state=0, **options)
        model.fit(hashed(X * 9), MANY_CLASSES)
        for absent in 0, 5:  # a column that a batch lacks still shrinks
            model.partial_fit(hashed(X[:50] * (np.arange(12) != absent)), MANY_CLASSES[:50])
        return model

    quick = learn()
    monkeypatch.setattr(_sgd_fit, "used_columns", lambda *_: None)
    plain = learn()
    assert quick.t_ == plain.t_
    assert_allclose(quick.coef_, plain.coef_, atol=1e-9)
    assert_allclose(quick.intercept_, plain.intercept_, atol=1e-9)


def test_a_fit_to_hashed_rows_leaves_the_given_start_alone():
    for level in 0.0, 1.0:
        start = np.full(20_000, level)
        model = SGDRegressor(**IN_ORDER).fit(hashed(X), NUMBERS, start)
        assert (start == level).all()
        assert (0 < model.coef_[1] < 1) if level else model.coef_[1] == 0


@FORMS
@pytest.mark.parametrize("loss", ["hinge", "perceptron"])
@pytest.mark.parametrize("classes", [2, 5])
def test_coasting_while_rows_clear_the_margin_changes_no_bit(form, loss, classes, monkeypatch):
    wide, y = form(np.random.default_rng(0).normal(size=(20, 100))), np.arange(20) % classes
    model = SGDClassifier(loss, alpha=0.003, tol=None, max_iter=300, random_state=0)
    expected, found = clone(model).fit(wide, y), []
    look = _sgd_descent.Descent._least_scale
    monkeypatch.setattr(_sgd_descent, "_CELLS_WORTH_A_LOOK", 0)
    monkeypatch.setattr(
        _sgd_descent.Descent, "_least_scale", lambda *args: found.append(look(*args)) or found[-1]
    )
    assert_array_equal(model.fit(wide, y).coef_, expected.coef_)
    assert min(found) < 1
