"""The parts of the smooth solvers, each against a plain formula or another route."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from briskfit._core import losses
from briskfit.linear_model import LogisticRegression
from briskfit.linear_model._smooth import by_columns, curvature, routes
from briskfit.linear_model._smooth.curvature import Whole
from briskfit.linear_model._smooth.objective import Objective
from briskfit.linear_model._table.common_factors import loadings
from briskfit.linear_model._table.design import Design
from briskfit.svm import LinearSVC
from tests.linear_model.tables import dense, labels, table

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def with_ones(design):
    return np.column_stack([dense(design.block(0, len(design))), np.ones(len(design))])


def correlated(rows, columns, factors):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, factors)) @ random.normal(size=(factors, columns))
    X += random.normal(size=X.shape)
    return X, X @ random.normal(size=columns) / columns**0.5 + random.normal(size=rows) > 0


@pytest.mark.parametrize("shape", [(3, 96, None), (77, 101, None), (42, 403, None)])
def test_long_rows_give_the_plain_sums(shape):
    X, score, weights = table(shape)
    design = Design(X + 1.7e9, weights + (len(X) < 9), True, 1)
    Z, y, weights = with_ones(design), score[design.kept] > 0, design.weights
    params = np.random.default_rng(0).normal(size=(Z.shape[1], 1)) / 10
    loss, gradient = Objective(design, y, losses.LOG, True).evaluate(params)
    scores = Z @ params[:, 0]
    assert design.has_long_rows
    assert loss == pytest.approx(weights @ (np.logaddexp(0, scores) - y * scores))
    assert_allclose(gradient[:, 0], Z.T @ (weights * (expit(scores) - y)), atol=1e-10)
    sums = [weights @ Z[:, :-1], weights @ Z[:, :-1] ** 2]
    assert_allclose(design.power_sums(weights), sums, atol=1e-10)


@pytest.mark.parametrize("shape", ["tall", "sparse-tall"])
def test_the_hessian_of_several_classes(shape):
    X, score, weights = table(shape)
    design = Design(X, weights + 1, True, 1)
    objective, Z = (
        Objective(design, labels(score, 4), losses.MULTINOMIAL, True, 4),
        with_ones(design),
    )
    params = np.random.default_rng(0).normal(size=objective.shape) / 3
    objective.evaluate(params)
    (whole := Whole(objective)).measure(np.inf)
    chances = softmax(Z @ params, axis=1)
    by_classes = chances[:, :, None] * (np.eye(4) - chances[:, None])
    plain = np.einsum("n,ni,nj,nab->iajb", weights + 1, Z, Z, by_classes, optimize=True)
    assert_allclose(whole.matrix(), plain.reshape(params.size, -1), atol=1e-9)


@pytest.mark.parametrize("factors", [0, 1, 6])
def test_common_factors_explain_the_correlations(factors):
    X = correlated(600, 200, factors)[0] * np.logspace(-3, 3, 200) + 1e6
    design = Design(X, None, True, 1)
    found = loadings(design, *design.spread(True))
    left = np.corrcoef(X.T) - found @ found.T
    assert np.count_nonzero(np.linalg.eigvalsh(found @ found.T) > 2) == factors
    assert np.abs(left - np.diag(left.diagonal())).max() < 0.25


def test_correlated_columns_take_few_passes(monkeypatch):
    (X, y), passes, evaluate = correlated(2000, 300, 8), [], Objective.evaluate
    monkeypatch.setattr(Objective, "evaluate", lambda *both: passes.append(1) or evaluate(*both))
    monkeypatch.setattr(Whole, "work", lambda *both: np.inf)
    found, few = LogisticRegression().fit(X, y).predict_proba(X), len(passes)
    monkeypatch.setattr(curvature, "loadings", lambda *arguments: np.empty((300, 0)))
    assert_allclose(found, LogisticRegression().fit(X, y).predict_proba(X), atol=0.01)
    assert few < (len(passes) - few) / 2


@pytest.mark.parametrize("shape", ["tall", (500, 300, None), (300, 200, 0.05)])
@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(l1_ratio=0.5, C=0.2),
        LogisticRegression(l1_ratio=1, solver="liblinear", C=0.2),
        LogisticRegression(l1_ratio=1, C=1e-6),
        LinearSVC(penalty="l1", C=0.03),
    ],
    ids=str,
)
def test_l1_by_columns_agrees_with_the_whole_hessian(model, offset, shape, monkeypatch):
    X, score, weights = table(shape)
    X, y = dense(X) + offset if offset else X, labels(score, 2)
    monkeypatch.setattr(routes, "suits_columns", lambda objective: True)
    found = model.fit(X, y, weights).decision_function(X)
    monkeypatch.setattr(routes, "suits_columns", lambda objective: False)
    assert_allclose(found, model.fit(X, y, weights).decision_function(X), atol=0.01)


@pytest.mark.parametrize("shape", [(500, 300, None), (3000, 400, 0.12)])
def test_the_hessian_can_take_over_from_the_columns(shape, monkeypatch):
    X, score, weights = table(shape)
    model, y = LogisticRegression(l1_ratio=1, C=0.1, tol=1e-6), labels(score, 2)
    alone = model.fit(X, y, weights).coef_
    monkeypatch.setattr(by_columns, "_PATIENCE", 1)
    assert_allclose(model.fit(X, y, weights).coef_, alone, atol=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("shape", [(300, 200, None), (500, 300, None)])
def test_l1_by_columns_refuses_what_is_not_finite(shape, bad):
    X, score, _ = table(shape)
    X[7, 150] = bad
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        LogisticRegression(l1_ratio=1).fit(X, score > 0)
