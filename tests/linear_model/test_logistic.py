import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn import config_context
from sklearn import linear_model as peer
from sklearn.callback import FitCallback
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from briskfit.linear_model import LogisticRegression, LogisticRegressionCV
from tests.linear_model.tables import SHAPES, labels, table

pytestmark = [
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
]


def scores_of(model, X):
    scores = model.decision_function(X).astype(float)
    return np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores


def objective(model, X, y, weights=1):
    scores, ratio, coef = scores_of(model, X), model.l1_ratio, model.coef_.astype(float)
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return (weights * losses).sum() + (
        ratio * np.abs(coef).sum() + (1 - ratio) * (coef**2).sum() / 2
    ) / model.C


@pytest.mark.parametrize("shape", [*SHAPES, (900, 150, None)])
@pytest.mark.parametrize("classes", [2, 3, 9])
@pytest.mark.parametrize("intercept", [True, False])
def test_l2_reaches_the_peers_tight_objective(shape, classes, intercept):
    X, score, weights = table(shape)
    y, options = labels(score, classes), {"C": 0.5, "fit_intercept": intercept}
    theirs = peer.LogisticRegression(solver="newton-cg", tol=1e-9, **options).fit(X, y, weights)
    default = LogisticRegression(**options).fit(X, y, weights)
    assert objective(default, X, y, weights) == pytest.approx(
        objective(theirs, X, y, weights), rel=1e-5
    )
    tight = LogisticRegression(tol=1e-9, **options).fit(X, y, weights)
    assert_allclose(tight.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(tight.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("ratio", [1, 0.5])
def test_l1_meets_the_conditions_for_an_optimum(shape, classes, ratio):
    X, score, weights = table(shape)
    y = labels(score, classes)
    model = LogisticRegression(l1_ratio=ratio, tol=1e-6, max_iter=1000).fit(X, y, weights)
    errors = (weights[:, None] * (np.eye(classes)[y] - model.predict_proba(X)))[:, classes == 2 :]
    pulls, used = (X.T @ errors).T - (1 - ratio) * model.coef_, model.coef_ != 0
    assert_allclose(errors.sum(axis=0), 0, atol=1e-3)
    assert_allclose(pulls[used], ratio * np.sign(model.coef_[used]), atol=1e-3)
    assert np.abs(pulls).max() <= ratio + 1e-3
    default = LogisticRegression(l1_ratio=ratio).fit(X, y, weights)
    assert objective(default, X, y, weights) == pytest.approx(
        objective(model, X, y, weights), rel=1e-5
    )


@pytest.mark.parametrize("ratio", [0, 1])
def test_liblinear_penalises_the_intercept(ratio):
    X, score, _ = table("tall")
    options = {
        "solver": "liblinear",
        "l1_ratio": ratio,
        "intercept_scaling": 0.5,
        "tol": 1e-8,
        "max_iter": 9999,
    }
    ours, theirs = (
        kind(**options).fit(X, score > 1) for kind in (LogisticRegression, peer.LogisticRegression)
    )
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_unscaled_columns_reach_the_optimum(dtype):
    X, y = np.array([[0, 1e9], [0, 2e9], [5, 1e9], [5, 3e9]], dtype), np.array([0, 0, 1, 1])
    model = LogisticRegression().fit(X, y)
    assert model.score(X, y) == 1
    assert objective(model, X, y) == pytest.approx(0.785, abs=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_many_rows_are_sampled_without_changing_the_answer(classes):
    X, score, _ = table((60_000, 20, None))
    X[:, 5] = np.arange(len(X)) % 9973 == 1  # a column that a sample is likely to miss
    y, scales = labels(score, classes), np.logspace(-3, 6, 20)
    best = peer.LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-9).fit(X, y)
    moved = X * scales + 1e3 * scales
    one, two = (LogisticRegression(C=np.inf, n_jobs=jobs).fit(moved, y) for jobs in (1, 2))
    assert objective(one, moved, y) == pytest.approx(objective(best, X, y), rel=1e-6)
    assert_array_equal(one.coef_, two.coef_)
    moved[59_999, 3] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        LogisticRegression().fit(moved, y)


def test_separable_classes_without_a_penalty_end_finite():
    X, y = load_iris(return_X_y=True)
    model = LogisticRegression(penalty=None).fit(X, y == 0)
    assert model.score(X, y == 0) == 1 and np.isfinite(model.predict_log_proba(100 * X)).all()


@pytest.mark.parametrize("solver", ["gd", "cg", "bfgs"])
def test_textbook_solvers_descend_to_the_same_optimum(solver):
    X, y = load_iris(return_X_y=True)
    model = LogisticRegression(solver=solver, tol=1e-6, max_iter=5000).fit(X, y)
    assert len(model.loss_curve_) == model.n_iter_[0] and (np.diff(model.loss_curve_) <= 0).all()
    assert model.loss_curve_[-1] * len(y) == pytest.approx(
        objective(LogisticRegression().fit(X, y), X, y)
    )
    with pytest.raises(ValueError, match="L1"):
        model.set_params(l1_ratio=1).fit(X, y)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1}, {"solver": "gd"}, {"solver": "bfgs"}])
def test_stopping_early_warns(options):
    with pytest.warns(ConvergenceWarning):
        model = LogisticRegression(max_iter=2, **options).fit(*load_iris(return_X_y=True))
    assert model.n_iter_ == [2]


def test_spellings_of_the_penalty_and_warm_start():
    X, y = load_iris(return_X_y=True)
    model = LogisticRegression(C=0.25, l1_ratio=1, warm_start=True).fit(X, y)
    with pytest.warns(FutureWarning, match="penalty"), pytest.warns(UserWarning, match="l1_ratio"):
        assert_allclose(LogisticRegression("l1", alpha=4).fit(X, y).coef_, model.coef_)
    assert model.fit(X, y).n_iter_ == [1]
    with pytest.raises(ValueError, match="only one of them"):
        model.set_params(alpha=2).fit(X, y)


class StopWhenAccurate(FitCallback):
    def __init__(self):
        self.scores = []

    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = setup

    def on_fit_task_end(self, estimator, context, *, X=None, y=None, fitted_estimator=None):
        if context.task_name == "iteration" and fitted_estimator is not None:
            self.scores.append(fitted_estimator.score(X, y))
            return self.scores[-1] > 0.95
        return False


def test_a_callback_sees_each_iteration_and_can_stop_the_fit():
    (X, y), callback = load_iris(return_X_y=True), StopWhenAccurate()
    model = LogisticRegression().set_callbacks(callback).fit(X, y, np.ones(len(y)))
    assert len(callback.scores) == model.n_iter_[0] < LogisticRegression().fit(X, y).n_iter_[0]
    assert callback.scores[-1] == model.score(X, y)


@pytest.mark.parametrize("routing", [False, True])
def test_a_callback_sees_the_final_fit_after_cross_validation(routing):
    (X, y), callback = load_iris(return_X_y=True), StopWhenAccurate()
    with config_context(enable_metadata_routing=routing):
        model = LogisticRegressionCV(Cs=[1.0], cv=2).set_callbacks(callback).fit(X, y)
        assert callback.scores[-1] == model.score(X, y)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize("refit", [True, False])
def test_cross_validation_matches_the_peer(classes, legacy, refit):
    X, score, weights = table("tall")
    options = {
        "Cs": [1.0, 0.01, 0.1],
        "l1_ratios": [0.0],
        "cv": 3,
        "scoring": "neg_log_loss",
        "tol": 1e-9,
    }
    options |= {"solver": "newton-cg", "use_legacy_attributes": legacy, "refit": refit}
    kinds = LogisticRegressionCV, peer.LogisticRegressionCV
    ours, theirs = (kind(**options).fit(X, labels(score, classes), weights) for kind in kinds)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for name in ("coef_", "intercept_", "C_", "Cs_", "scores_", "coefs_paths_"):
        found, wanted = getattr(ours, name), getattr(theirs, name)
        if isinstance(wanted, dict):
            found, wanted = [found[key] for key in wanted], list(wanted.values())
        assert np.shape(found) == np.shape(wanted)
        assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_summary_matches_statsmodels(classes):
    api = pytest.importorskip("statsmodels.api")
    X, score, _ = table("thin")
    y = labels(score, classes)
    ours = LogisticRegression(C=np.inf).fit(X, y).summary()
    theirs = api.MNLogit(y, api.add_constant(X)).fit(disp=0)
    assert_allclose(ours.coefficient, theirs.params.T.ravel(), rtol=1e-5)
    assert_allclose(ours.standard_error, theirs.bse.T.ravel(), rtol=1e-5)
    assert_allclose(ours.p_value, theirs.pvalues.T.ravel(), rtol=1e-4)
    assert_allclose(ours.upper, theirs.conf_int()[..., 1].ravel(), rtol=1e-5)
    with pytest.raises(ValueError, match="penalty"):
        LogisticRegression().fit(X, y).summary()


@pytest.mark.parametrize("classes", [2, 3])
def test_a_fold_may_lack_a_class(classes):
    y = np.array(list("abc"))[:classes].repeat(3)
    X, folds = np.arange(len(y))[:, None], [(np.arange(2, len(y)), np.arange(2))]
    model = LogisticRegressionCV(
        Cs=[1.0], cv=folds, scoring="neg_log_loss", use_legacy_attributes=False
    )
    alone = LogisticRegression().fit(X[2:], y[2:]).predict_log_proba(X[:2])[:, 0].mean()
    assert model.fit(X, y).scores_.item() == pytest.approx(alone)


def test_outliers_and_rare_classes_converge(data_folder):
    rows = np.loadtxt(data_folder / "shuttle.tst")
    X, y = rows[:, :-1], rows[:, -1].astype(int) - 1
    tight = LogisticRegression(tol=1e-7).fit(X, y)
    assert objective(LogisticRegression().fit(X, y), X, y) == pytest.approx(objective(tight, X, y))


def test_unsorted_and_repeated_cells_of_a_wide_matrix():
    X, score, _ = table((100, 3000, 0.01))
    y = labels(score, 3)
    backwards = np.concatenate([np.arange(*ends)[::-1] for ends in itertools.pairwise(X.indptr)])
    values, columns = X.data[backwards], X.indices[backwards]
    unsorted = sp.csr_array((values, columns, X.indptr), X.shape)
    halves = sp.csr_array((values.repeat(2) / 2, columns.repeat(2), 2 * X.indptr), X.shape)
    wanted = LogisticRegression(tol=1e-8).fit(X.toarray(), y).decision_function(X)
    for matrix in (unsorted, halves):
        before = matrix.indices.copy()
        found = LogisticRegression(tol=1e-8).fit(matrix, y).decision_function(matrix)
        assert_allclose(found, wanted, atol=1e-6)
        assert_array_equal(matrix.indices, before)


@pytest.mark.parametrize(
    ("shape", "classes", "options"),
    [
        ("wide", 2, {}),
        ("wide", 4, {}),
        ("wide", 2, {"fit_intercept": False}),
        ("wide", 2, {"solver": "liblinear", "intercept_scaling": 3}),
        ("sparse-wide", 2, {}),
    ],
)
def test_the_dual_start_leaves_newton_little_to_do(shape, classes, options):
    X, score, weights = table(shape)
    X, y = X if sp.issparse(X) else np.asfortranarray(X), labels(score, classes)
    model = LogisticRegression(**options).fit(X, y, weights)
    assert model.n_iter_ == [1]
    best = peer.LogisticRegression(**{"solver": "newton-cg", "tol": 1e-9} | options)
    assert_allclose(model.predict_proba(X), best.fit(X, y, weights).predict_proba(X), atol=1e-3)


def test_a_wide_table_with_one_huge_column():
    X, score, _ = table("wide")
    X[:, -1] = 1.7e9 + 1e7 * X[:, -1]
    model, y = LogisticRegression().fit(X, score > 0), (score > 0).astype(int)
    X2 = np.column_stack([X[:, :-1], (X[:, -1] - 1.7e9) / 1e4])  # its penalty is still negligible
    best = peer.LogisticRegression(C=1.0, solver="newton-cholesky", tol=1e-10).fit(X2, y)
    assert objective(model, X, y) == pytest.approx(objective(best, X2, y), rel=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_collinear_columns_of_unlike_sizes_reach_the_optimum(form):
    X, score, _ = table((1500, 300, 0.04 if form is sp.csr_array else None))
    X, y = X.toarray() if sp.issparse(X) else X, (score > 0).astype(int)
    X[:, -5:] = X[:, :5] + 8 * X[:, 5:10]
    best = peer.LogisticRegression(C=1.0, solver="newton-cholesky", tol=1e-10).fit(X, y)
    found = LogisticRegression().fit(form(X), y)
    assert objective(found, X, y) == pytest.approx(objective(best, X, y), rel=1e-5)
