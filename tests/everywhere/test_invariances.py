"""Changes to the data that must not change the model, over every estimator they apply to."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.everywhere.estimators import (
    CLASSIFIERS,
    EVERY,
    SPARSE,
    WEIGHTED,
    answers,
    assert_same,
    each,
    fit,
    make,
    named,
    table,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TREES = named("Tree", "Forest", "Boost", "Bagging", "ID3", "C45", "Search")
#: These draw rows, visit them in a random order, or cut folds by position.
DRAWING = named(
    "Forest", "Bagging", "AdaBoostRegressor", "SGD", "Perceptron", "MLP", "KMeans", "Condensed"
)
FOLDED = named("Search", "Stacking", "LassoCV", "ElasticNetCV", "LogisticRegressionCV")
#: Their solvers stop at a tolerance, which the tests tighten.
ITERATIVE = named("Logistic", "LinearSV", "Lasso", "ElasticNet")


def over_seeds(test):
    few = settings(max_examples=4, phases=[Phase.generate])
    return few(given(seed=st.integers(0, 2**16))(test))


def said(name, X, y, queries, sample_weight=None, **changes):
    tight = {"tol": 1e-10, "max_iter": 10_000} if name in ITERATIVE else {}
    return answers(fit(name, X, y, sample_weight, **tight, **changes), queries)


def case(name, seed):
    """Training rows, their target, and other rows to ask about."""
    return *table(name, seed), table(name, seed + 1, 12)[0]


def assert_close(found, expected):
    assert_same(found, expected, 1e-4)


@each(
    EVERY
    - named(
        "Categorical",
        "MultinomialNB",
        "ComplementNB",
        "BernoulliNB",
        "Tfidf",
        "LinearSV",
        "SGD",
        "Perceptron",
        "MLP",
    )
)
@over_seeds
def test_shifting_a_column(name, seed):
    """Left out: models of counts, a penalised intercept, and descent, whose path has an origin."""
    X, y, queries = case(name, seed)
    shift = np.array([1.7e9, 0, -1e6, 0])
    assert_close(said(name, X + shift, y, queries + shift), said(name, X, y, queries))


@each(TREES | named("GaussianNB", "MixedNB", "LinearRegression", "VotingClassifier"))
@over_seeds
def test_rescaling_a_column(name, seed):
    X, y, queries = case(name, seed)
    units = 2.0 ** np.array([30, 0, -40, 7])
    assert_close(said(name, X * units, y, queries * units), said(name, X, y, queries))


@each(EVERY - DRAWING - FOLDED - named("HMM", "Edited", "NeighborsTransformer"))
@over_seeds
def test_reordering_rows(name, seed):
    X, y, queries = case(name, seed)
    order = np.random.default_rng(seed).permutation(len(X))
    assert_close(said(name, X[order], y[order], queries), said(name, X, y, queries))


@each(EVERY - TREES - named("Voting", "Stacking", "MLP", "CategoricalHMM", "Tfidf"))
@over_seeds
def test_reordering_columns(name, seed):
    """Left out: trees, which settle equal splits by column, and weights drawn by column."""
    X, y, queries = case(name, seed)
    assert_close(said(name, X[:, ::-1], y, queries[:, ::-1]), said(name, X, y, queries))


@each(CLASSIFIERS)
@over_seeds
def test_labels_of_another_type(name, seed):
    X, y, queries = case(name, seed)
    labels = np.array(["-1", "b", "猫"], object)
    expected = said(name, X, y, queries)
    expected["predict"] = labels[expected["predict"]]
    assert_same(said(name, X, labels[y], queries), expected)


@each(CLASSIFIERS - TREES - named("Voting", "Stacking", "MLP", "SGD", "Perceptron"))
@over_seeds
def test_labels_that_sort_another_way(name, seed):
    """Left out: votes that tie with no nearest neighbour to settle it, and draws made by class."""
    X, y, queries = case(name, seed)
    found, expected = said(name, X, 2 - y, queries), said(name, X, y, queries)
    for method in {"predict_proba", "decision_function"} & found.keys():
        np.testing.assert_allclose(found[method][:, ::-1], expected[method], atol=1e-4)
    if "Neighbors" in name:
        np.testing.assert_array_equal(2 - found["predict"], expected["predict"])


@each(WEIGHTED - FOLDED)
@over_seeds
def test_a_weight_of_zero_deletes_the_row(name, seed):
    X, y, queries = case(name, seed)
    weights = np.random.default_rng(seed).choice([0, 1, 1.5], len(X))
    kept = weights > 0
    X[~kept] *= 50
    expected = said(name, X[kept], y[kept], queries, weights[kept])
    assert_close(said(name, X, y, queries, weights), expected)


@each(WEIGHTED - DRAWING - FOLDED - named("RidgeCV", "RidgeClassifierCV"))
@over_seeds
def test_a_weight_of_two_repeats_the_row(name, seed):
    X, y, queries = case(name, seed)
    counts = np.random.default_rng(seed).integers(1, 4, len(X))
    expected = said(name, X.repeat(counts, axis=0), y.repeat(counts), queries)
    assert_close(said(name, X, y, queries, counts), expected)


@each(SPARSE - named("SGD", "Perceptron"))
@over_seeds
def test_sparse_equals_dense(name, seed):
    """Left out: SGD, which like scikit-learn's moves the intercept more slowly on sparse rows."""
    X, y, queries = case(name, seed)
    found = said(name, sp.csr_array(X), y, sp.csr_array(queries))
    assert_close(found, said(name, X, y, queries))


@each(EVERY)
@over_seeds
def test_a_data_frame_equals_an_array(name, seed):
    X, y, queries = case(name, seed)
    names, expected = list("abcd")[: X.shape[1]], said(name, X, y, queries)
    frames = [pd.DataFrame(rows, np.arange(len(rows))[::-1], names) for rows in (X, queries)]
    assert_same(said(name, frames[0], pd.Series(y, frames[0].index), frames[1]), expected, 1e-9)
    frames = [pl.DataFrame(rows, names, orient="row") for rows in (X, queries)]
    assert_same(said(name, frames[0], pl.Series(y), frames[1]), expected, 1e-9)


@each(EVERY)
def test_two_threads_equal_one(name):
    """The table is large enough for the work to be shared out."""
    n_rows = 600 if name in named("Condensed", "Radius", "Transformer") else 40_000
    X, y = table(name, n_rows=n_rows)
    quick = {"max_iter": 3, "n_iter": 2, "max_depth": 8}
    one, two = (answers(fit(name, X, y, n_jobs=n, **quick), X[:3000]) for n in (1, 2))
    assert_same(two, one)


@each(EVERY)
@pytest.mark.parametrize("kind", [np.int64, np.uint8])
def test_numpy_integers_as_parameters(name, kind):
    """They come from grids such as ``np.arange(2, 9)``."""
    (X, y), usual = table(name), make(name).get_params(deep=False)
    counts = {key: value for key, value in usual.items() if type(value) is int and 0 <= value < 256}
    counts |= {"max_depth": 31, "max_leaf_nodes": 5, "batch_size": 16, "means_weight": 3}
    found = fit(name, X, y, **{key: kind(value) for key, value in counts.items()})
    assert_same(answers(found, X), answers(fit(name, X, y, **counts), X), 1e-9)
