import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import linear_model as peer
from sklearn.exceptions import ConvergenceWarning

from briskfit.linear_model import ElasticNet, ElasticNetCV, Lasso, LassoCV, enet_path, lasso_path
from briskfit.linear_model._squares.coordinate_descent import Terms
from briskfit.linear_model._squares.exact_step import exact_step
from tests.linear_model.tables import SHAPES, table

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
TIGHT = {"tol": 1e-10, "max_iter": 100_000}


def objective(model, X, y, weights):
    penalty = (
        model.l1_ratio * np.abs(model.coef_).sum()
        + (1 - model.l1_ratio) * model.coef_ @ model.coef_ / 2
    )
    return np.average((y - model.predict(X)) ** 2, weights=weights) / 2 + model.alpha * penalty


@pytest.mark.parametrize("shape", [*SHAPES, (100, 3000, None)])
@pytest.mark.parametrize("options", [{"l1_ratio": 1}, {"fit_intercept": False}, {"positive": True}])
def test_the_objective_is_the_peers_at_a_tight_tolerance(shape, options):
    X, y, weights = table(shape)
    y = -y if shape in ("thin", "wide") else y  # so that some column is wanted with a plus sign
    alpha = 0.003 if "sparse" in shape else 0.1
    best = objective(peer.ElasticNet(alpha, **options, **TIGHT).fit(X, y, weights), X, y, weights)
    tight = ElasticNet(alpha, **options, **TIGHT).fit(X, y, weights)
    assert objective(tight, X, y, weights) == pytest.approx(best, rel=1e-8)
    default = ElasticNet(alpha, **options).fit(X, y, weights)
    assert objective(default, X, y, weights) - best <= default.dual_gap_ + 1e-12 <= 2e-4
    assert 0 < np.count_nonzero(default.coef_) == default.sparse_coef_.nnz


def test_unscaled_correlated_columns_converge():
    X, y, _ = table("tall")
    X = (X + 30 * X[:, :1]) * np.logspace(-2, 8, 11) + 1.7e9
    ours = Lasso(0.01).fit(X, y)
    pulls = (X - X.mean(axis=0)).T @ (y - ours.predict(X)) / len(y)
    assert ours.dual_gap_ <= 1e-4 * y.var()
    assert (np.abs(pulls[ours.coef_ == 0]) <= 0.0101).all()


def test_warm_start_several_targets_and_the_warning():
    X, y, _ = table("wide")
    Y = np.column_stack([y, -2 * y])
    model = Lasso(0.02, warm_start=True).fit(X, Y)
    assert min(model.n_iter_) > 1 and model.fit(X, Y).n_iter_ == [0, 0]
    assert_allclose(model.coef_[0], Lasso(0.02).fit(X, y).coef_, atol=1e-9)
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(X[:, :5], Y)
    with pytest.warns(ConvergenceWarning):
        Lasso(0.001, max_iter=1).fit(X, y)


@pytest.mark.parametrize("shape", ["tall", "sparse-wide"])
@pytest.mark.parametrize("targets", [1, 2])
def test_paths_match_the_peer(shape, targets):
    X, y, _ = table(shape)
    y = y if targets == 1 else np.column_stack([y, y**2])
    for ours, theirs in [(lasso_path, peer.lasso_path), (enet_path, peer.enet_path)]:
        found, wanted = (path(X, y, alphas=4, eps=0.2, **TIGHT) for path in (ours, theirs))
        assert_allclose(found[0], wanted[0])
        assert_allclose(found[1], wanted[1], atol=1e-5)


@pytest.mark.parametrize("shape", ["tall", "wide", "sparse-tall"])
def test_cross_validation_matches_the_peer(shape):
    X, y, weights = table(shape)
    options = {"alphas": 5, "eps": 0.05, "cv": 3, **TIGHT}
    for ours, theirs, more in [
        (LassoCV, peer.LassoCV, {}),
        (ElasticNetCV, peer.ElasticNetCV, {"l1_ratio": [0.5, 1]}),
    ]:
        found, wanted = (kind(**options, **more).fit(X, y, weights) for kind in (ours, theirs))
        for name in ("alphas_", "alpha_", "mse_path_", "coef_", "intercept_"):
            assert_allclose(getattr(found, name), getattr(wanted, name), atol=1e-4)


def test_small_penalties_on_a_path_do_not_repeat_the_last_fit():
    X = np.random.default_rng(0).normal(size=(50, 10))
    model = LassoCV(alphas=[1, 0.1, 0.01, 0.002, 0.001]).fit(X, X @ np.arange(10))
    assert (np.diff(model.mse_path_.mean(axis=1)) < 0).all()
    assert model.alpha_ == 0.001


def test_a_given_gram_matrix_is_checked():
    X, y, weights = table("tall")
    with pytest.warns(UserWarning, match="set aside"):
        Lasso(0.1, precompute=X.T @ X).fit(X, y)
    X -= np.average(X, 0, weights)
    gram = X.T * weights @ X / weights.mean()
    wanted = Lasso(0.1).fit(X, y, weights).coef_
    assert_allclose(Lasso(0.1, precompute=gram).fit(X, y, weights).coef_, wanted)
    with pytest.raises(ValueError, match="diagonal"):
        Lasso(0.1, precompute=3 * gram).fit(X, y, weights)


def test_the_older_spelling_of_a_count_of_penalties():
    X, y, _ = table("thin")
    with pytest.warns(FutureWarning, match="n_alphas"):
        assert len(lasso_path(X, y, n_alphas=3)[0]) == 3
    with pytest.raises(TypeError, match=r"alphas\[1\]"):
        lasso_path(X, y, alphas=[1, "2"])


@pytest.mark.parametrize("alphas", [[0.0005], [0.002, 0.0005]])
def test_a_large_sparse_table_is_read_by_columns_as_needed(alphas):
    X, y, weights = table((1500, 2500, 0.08))
    _, coefs, _ = lasso_path(X, y, alphas=alphas, sample_weight=weights, tol=1e-9)
    coef = coefs[:, -1]
    pulls = X.T @ (weights * (y - X @ coef)) / weights.sum() / alphas[-1]
    assert coef.any() and np.abs(pulls).max() <= 1.001
    assert_allclose(pulls[coef != 0], np.sign(coef[coef != 0]), atol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_rows_are_checked_while_they_are_scored(dtype):
    X, y, _ = table("sparse-tall")
    X = X.astype(dtype)
    model = Lasso(0.01).fit(X, y)
    assert model.predict(X).dtype == dtype
    assert_allclose(model.predict(X), model.predict(X.toarray()), atol=1e-5)
    for part, value, cause in [
        ("indices", 40, "outside"),
        ("indices", -1, "outside"),
        ("indptr", 10**6, "outside"),
        ("data", np.nan, "NaN"),
    ]:
        damaged = X.copy()
        getattr(damaged, part)[5] = value
        with pytest.raises(ValueError, match=cause):
            model.predict(damaged)


def test_a_fold_may_draw_as_many_rows_as_there_are():
    X, y, _ = table("wide")
    train, test = np.random.default_rng(0).integers(0, 50, len(y)), np.arange(50, len(y))
    found = LassoCV(alphas=[0.1], cv=[(train, test)], **TIGHT).fit(X, y).mse_path_
    alone = Lasso(0.1, **TIGHT).fit(X[train], y[train])
    assert found == pytest.approx(np.mean((alone.predict(X[test]) - y[test]) ** 2))


@pytest.mark.parametrize("shape", [(60, 12), (15, 40)])
@pytest.mark.parametrize("l2", [0.0, 0.5])
def test_an_exact_step_solves_for_the_columns_that_keep_their_signs(shape, l2):
    random = np.random.default_rng(0)
    X, y = (
        random.normal(size=shape) + random.normal(size=(shape[0], 1)),
        random.normal(size=shape[0]),
    )
    start = random.normal(size=shape[1]) / 10
    coef = exact_step(X.T.copy(), y - X @ start, start, Terms(0.3, l2, False), most_drops=100)
    kept = coef != 0
    assert 0 < kept.sum() < len(coef) - 1
    assert (np.sign(coef) == np.sign(start))[kept].all()
    slope = X.T @ (y - X @ coef) - 0.3 * np.sign(coef) - l2 * coef
    assert_allclose(slope[kept], 0, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("positive", [False, True])
def test_each_fit_of_a_path_is_within_its_tolerance_of_the_optimum(form, positive):
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 90)) * (random.random((120, 90)) < 0.05)
    y = X @ random.normal(size=90) + random.normal(size=120)
    alphas, coefs, _ = lasso_path(form(X), y, alphas=60, positive=positive)
    best = peer.lasso_path(X, y, alphas=alphas, positive=positive, tol=1e-12, max_iter=10**5)[1]

    def objective(coefs):
        return ((y[:, None] - X @ coefs) ** 2).sum(axis=0) / 2 + 120 * alphas * abs(coefs).sum(
            axis=0
        )

    assert (objective(coefs) - objective(best)).max() <= 1e-4 * (y @ y)
    assert not positive or coefs.min() >= 0
