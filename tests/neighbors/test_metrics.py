import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric, pairwise_distances

from briskfit.neighbors import NearestNeighbors
from briskfit.neighbors._metrics import BALL_TREE_METRICS
from tests.neighbors import oracle

RANDOM = np.random.default_rng(1)
ROWS = RANDOM.normal(size=(220, 4))
BITS = RANDOM.random((220, 70)) < 0.3
GRID = RANDOM.integers(0, 4, (220, 4)) * 1.0


def check(model, queries, table):
    """Rounding the oracle's table makes its ties exact."""
    distances, rows = model.kneighbors(queries, 9)
    assert_array_equal(rows, oracle.nearest(table.round(10), 9)[1])
    assert_allclose(distances, oracle.nearest(table, 9)[0], atol=1e-11)
    inside = model.radius_neighbors(queries[:1], distances[0, -1], sort_results=True)[1][0]
    assert_array_equal(inside[:9], rows[0])


@pytest.mark.parametrize(
    ("metric", "options", "rows"),
    [
        *[(name, {}, ROWS) for name in ["sqeuclidean", "correlation", "canberra", "braycurtis"]],
        *[(name, {}, BITS) for name in ["jaccard", "dice", "russellrao", "sokalsneath", "yule"]],
        ("rogerstanimoto", {}, BITS),
        ("hamming", {}, GRID),
        ("cosine", {}, GRID - 1.5),
        ("minkowski", {"p": 3}, GRID),
        ("minkowski", {"p": 1.5}, ROWS),
        ("minkowski", {"p": 3, "w": [1, 0, 2, 0.3]}, ROWS),
        ("seuclidean", {"V": [0.3, 7, 1.1, 5]}, GRID + 1.7e9),
        ("mahalanobis", {"VI": np.linalg.inv(np.cov(ROWS[:9].T))}, GRID + 1.7e9),
    ],
)
def test_metrics_match_scipy_with_ties_by_row(metric, options, rows):
    X, queries = rows[20:], rows[:20]
    for algorithm in ["auto", "brute"] + ["ball_tree"] * (metric in BALL_TREE_METRICS):
        model = NearestNeighbors(algorithm=algorithm, metric=metric, metric_params=options, p=None)
        check(model.fit(X), queries, cdist(queries, X, metric, **options))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_spreads_default_to_the_training_rows_and_ignore_units(metric):
    spread = (
        {"V": ROWS.var(0, ddof=1)} if metric[0] == "s" else {"VI": np.linalg.inv(np.cov(ROWS.T))}
    )
    X = ROWS * [1e-9, 1, 1e9, 1]
    check(NearestNeighbors(metric=metric).fit(X), X[:9], cdist(ROWS[:9], ROWS, metric, **spread))


def test_haversine():
    X = ROWS[:, :2] * [0.4, 2]
    table = pairwise_distances(X[:9] + 0.01, X, metric="haversine")
    check(NearestNeighbors(metric="haversine").fit(X), X[:9] + 0.01, table)


def test_missing_cells_at_a_large_offset():
    X = np.where(ROWS > 1, np.nan, GRID)
    table = pairwise_distances(GRID[:9], X, metric="nan_euclidean")
    check(NearestNeighbors(metric="nan_euclidean").fit(X + 1.7e9), GRID[:9] + 1.7e9, table)


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("asked", [np.asarray, sp.csr_array])
def test_cosine_puts_a_row_of_zeros_at_distance_one(stored, asked):
    X = ROWS * (GRID == 0) * (GRID.sum(axis=1, keepdims=True) < 9)
    X[0] = 0
    table = pairwise_distances(X[:20].copy(), X, metric="cosine")
    check(NearestNeighbors(metric="cosine").fit(stored(X)), asked(X[:20]), table)


@pytest.mark.parametrize("algorithm", ["auto", "ball_tree"])
def test_a_function_as_the_metric(algorithm):
    def scaled(left, right, factor):
        return factor * np.abs(left - right).sum()

    table = cdist(GRID[:9], GRID, "cityblock")
    model = NearestNeighbors(algorithm=algorithm, metric=scaled, metric_params={"factor": 2})
    check(model.fit(GRID), GRID[:9], 2 * table)
    model = NearestNeighbors(algorithm=algorithm, metric=DistanceMetric.get_metric("manhattan"))
    check(model.fit(GRID), GRID[:9], table)


def test_precomputed():
    table = cdist(GRID, GRID)
    check(NearestNeighbors(metric="precomputed").fit(table), table[:9], table[:9])


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, lambda cells: np.array([*cells.values()], object).T]
)
def test_gower_on_mixed_columns_with_missing_cells(frame):
    X = frame({"age": [20, 60, None], "town": ["a", None, "b"], "zone": [1, 2, 9]})
    queries = frame({"age": [30, None, 500], "town": ["a", None, "new"], "zone": [2, None, 9]})
    model = NearestNeighbors(metric="gower", metric_params={"categorical": [2]}).fit(X)
    expected = [[1.25 / 3, 0.75 / 2, 1], [1, 1, 1], [1, 1, 0.5]]
    assert_allclose(model.kneighbors_graph(queries, 3, "distance").toarray(), expected)


def test_gower_takes_column_names():
    X = pd.DataFrame({"zone": [1, 2, 9]})
    model = NearestNeighbors(metric="gower", metric_params={"categorical": ["zone"]})
    assert model.fit(X).kneighbors(X[:1], 3)[0].tolist() == [[0, 1, 1]]
    with pytest.raises(ValueError, match="does not pick columns"):
        model.fit(X.rename(columns={"zone": "other"}))
