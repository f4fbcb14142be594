import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors as peer

from briskfit import neighbors
from briskfit.neighbors import BallTree, KDTree, NearestNeighbors
from tests.neighbors import oracle

ALGORITHMS = ["auto", "brute", "kd_tree", "ball_tree"]
RANDOM = np.random.default_rng(0)
X, QUERIES = RANDOM.normal(size=(300, 3)), RANDOM.normal(size=(20, 3))


def searchers(X, power):
    yield from (NearestNeighbors(algorithm=each, p=power).fit(X) for each in ALGORITHMS)
    if power in (1, 2):
        yield NearestNeighbors(p=power).fit(sp.csr_array(X))


@settings(max_examples=150)
@given(
    oracle.tables(),
    st.sampled_from([2, 2, 1, np.inf]),
    st.sampled_from([1, 5, 8, 40, 80, 81, 10**6]),
)
def test_every_algorithm_gives_the_oracles_neighbours(rows, power, k):
    X, queries = rows
    k, table = min(k, len(X)), oracle.distances(queries, X, power)
    results = [model.kneighbors(queries, k) for model in searchers(X, power)]
    for distances, found in results:
        assert_array_equal(found, results[0][1])
        assert_array_equal(distances, oracle.nearest(table, k)[0])
        assert_array_equal(distances, np.take_along_axis(table, found, axis=1))
    if (X % 1 == 0).all() and np.ptp(X) < 10:
        assert_array_equal(found, oracle.nearest(table, k)[1])


@settings(max_examples=60)
@given(oracle.tables(), st.sampled_from([2, 1]))
def test_a_radius_includes_its_edge(rows, power):
    X, queries = rows
    table = oracle.distances(queries, X, power)
    radius = np.sort(table[0])[len(X) // 3]
    for model in searchers(X, power):
        for line, distances, found in zip(
            table, *model.radius_neighbors(queries, radius), strict=True
        ):
            assert_array_equal(found, np.flatnonzero(line <= radius))
            assert_array_equal(distances, line[found])
        distances, found = model.radius_neighbors(queries[:1], radius, sort_results=True)
        assert_array_equal(distances[0], np.sort(table[0, found[0]]))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_large_offset_does_not_cancel(algorithm):
    model = NearestNeighbors(algorithm=algorithm).fit([[1.7e9], [1.7e9 + 4]])
    assert_array_equal(model.kneighbors([[1.7e9 + 3]], 1), [[[1]], [[1]]])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("repeats", [31, 2000])
def test_equidistant_rows_come_lowest_first(algorithm, repeats):
    model = NearestNeighbors(algorithm=algorithm).fit([[1], [-1]] * repeats)
    assert model.kneighbors([[0]], 3)[1].tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_tree_built_in_pieces_on_any_threads(dtype):
    X = RANDOM.integers(0, 300, (80_000, 2)).astype(dtype)
    queries = RANDOM.integers(0, 300, (5000, 2))
    one, two = (NearestNeighbors(n_jobs=n).fit(X).kneighbors(queries) for n in (1, 2))
    assert_array_equal(one, two)
    assert_array_equal(two[1][::250], oracle.nearest(oracle.distances(queries[::250], X), 5)[1])


@pytest.mark.parametrize("k", [5, 129, 700])
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("values", [2, 1000])
def test_many_neighbours_of_wide_rows(k, power, values):
    X = np.random.default_rng(0).integers(values, size=(1500, 141)).astype(float)
    table = oracle.distances(X[:6] + 1, X, power)
    radius = np.sort(table[0])[k]
    for model in searchers(X, power):
        assert_array_equal(model.kneighbors(X[:6] + 1, k), oracle.nearest(table, k))
        found = model.radius_neighbors(X[:6] + 1, radius, sort_results=True)[1]
        for line, rows in zip(table, found, strict=True):
            assert_array_equal(rows, line.argsort(kind="stable")[: (line <= radius).sum()])


def test_wide_sparse_rows_keep_their_digits_beside_a_large_offset():
    X = sp.random(200, 300, 0.05, random_state=0).toarray()
    X[::2, 0] = 1.7e9
    distances, rows = NearestNeighbors().fit(sp.csr_array(X)).kneighbors(X[:20])
    expected = oracle.nearest(oracle.distances(X[:20], X), 5)
    assert_allclose(distances, expected[0], rtol=1e-12)
    assert_array_equal(rows, expected[1])


@pytest.mark.parametrize("latent", [2, 20])
def test_auto_on_middling_widths(latent):
    X = RANDOM.normal(size=(4000, latent)) @ RANDOM.normal(size=(latent, 20))
    expected = oracle.nearest(oracle.distances(X[:9], X), 5)
    assert_array_equal(NearestNeighbors().fit(X).kneighbors(X[:9]), expected)


def test_a_row_is_not_its_own_neighbour_even_among_duplicates():
    model = NearestNeighbors(n_neighbors=2, radius=0).fit([[0]] * 4 + [[7]])
    assert model.kneighbors()[1].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert [each.tolist() for each in model.radius_neighbors()[1][3:]] == [[0, 1, 2], []]


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("include_self", [True, False, "auto"])
@pytest.mark.parametrize("name", ["kneighbors_graph", "radius_neighbors_graph"])
def test_graphs_match_the_peer(name, mode, include_self):
    ours, theirs = (
        getattr(each, name)(X, 2, mode=mode, include_self=include_self)
        for each in (neighbors, peer)
    )
    assert type(ours) is type(theirs)
    assert_allclose(ours.toarray(), theirs.toarray())


def test_a_transformer_feeds_a_precomputed_search():
    links = neighbors.KNeighborsTransformer().fit(X)
    model = NearestNeighbors(metric="precomputed").fit(links.transform(X))
    expected = NearestNeighbors().fit(X).kneighbors(QUERIES)
    assert_array_equal(model.kneighbors(links.transform(QUERIES)), expected)
    with pytest.raises(ValueError, match="has only 6"):
        model.kneighbors(links.transform(QUERIES), 7)


@pytest.mark.parametrize("tree", [KDTree, BallTree])
def test_tree_objects_match_the_peer(tree):
    ours, theirs = tree(X, p=3), getattr(peer, tree.__name__)(X, p=3)
    assert_allclose(ours.query(QUERIES, 4), theirs.query(QUERIES, 4))
    radii = np.linspace(0.2, 1, len(QUERIES))
    options = {"return_distance": True, "sort_results": True}
    found, expected = (each.query_radius(QUERIES, radii, **options) for each in (ours, theirs))
    assert_allclose(np.concatenate(np.ravel(found)), np.concatenate(np.ravel(expected)))
    assert_array_equal(ours.query_radius(QUERIES, radii, count_only=True), [*map(len, found[0])])
    assert_array_equal(*(each.two_point_correlation(QUERIES, radii) for each in (ours, theirs)))


@pytest.mark.parametrize(
    "kernel", ["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"]
)
def test_kernel_density_matches_the_peer(kernel):
    weights = np.linspace(0.5, 2, len(X))
    ours, theirs = (each.KDTree(X, sample_weight=weights) for each in (neighbors, peer))
    expected = theirs.kernel_density(QUERIES, 0.7, kernel)
    assert_allclose(ours.kernel_density(QUERIES, 0.7, kernel), expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (X * 1e200, {}, "rescale"),
        (X * 1e-200, {}, "rescale"),
        (X * 1e30, {"p": 50}, "overflow"),
        (X * np.nan, {}, "NaN"),
        (X[:4], {}, "n_neighbors=5 is too many"),
        (X, {"metric": "haversine"}, "2 dimensions"),
        (X, {"metric": "cosine", "algorithm": "kd_tree"}, "cannot use the metric"),
        (X, {"metric": "seuclidean", "metric_params": {"V": [1, 0, 1]}}, "column 1"),
        (X, {"metric": "mahalanobis", "metric_params": {"VI": np.diag([1, -1, 1])}}, "negative"),
        (X**2, {"metric": "precomputed"}, "square"),
        (sp.csr_array(X), {"metric": "hamming"}, "sparse"),
    ],
)
def test_bad_input_names_its_cause(rows, options, message):
    with pytest.raises(ValueError, match=message):
        NearestNeighbors(**options).fit(rows).kneighbors(rows)


def test_a_radius_transformer_lists_the_nearest_first():
    graph = neighbors.RadiusNeighborsTransformer().fit(X).transform(np.zeros((1, 3)))
    lengths = np.linalg.norm(X, axis=1)
    assert_allclose(graph.data, np.sort(lengths[lengths <= 1]))


def test_an_indefinite_matrix_serves_while_distances_are_real():
    rows, options = X[:, [0, 0, 1]] + [0, 1, 0], {"VI": np.diag([2, -1, 1])}
    model = NearestNeighbors(metric="mahalanobis", metric_params=options).fit(rows)
    table = cdist(rows[:9], rows, "mahalanobis", **options)
    assert_allclose(model.kneighbors(rows[:9])[0], np.sort(table)[:, :5])


@pytest.mark.parametrize(
    ("name", "metric"),
    [("KDTree", "l2"), ("KDTree", "l1"), ("BallTree", "l1"), ("BallTree", "canberra")],
)
@pytest.mark.parametrize("leaf_size", [1, 20, 500])
def test_the_arrays_of_a_tree_are_scikit_learns(name, metric, leaf_size):
    trees = (getattr(each, name)(X, leaf_size, metric) for each in (neighbors, peer))
    (data, order, nodes, bounds), (_, wanted_order, wanted, wanted_bounds) = (
        tree.get_arrays() for tree in trees
    )
    assert_array_equal(data, X)
    assert_allclose(bounds, wanted_bounds, atol=1e-12)
    for field in wanted.dtype.names:
        assert_allclose(nodes[field], wanted[field], atol=1e-12)
    for start, stop, *_ in nodes.tolist():
        assert set(order[start:stop]) == set(wanted_order[start:stop])


@pytest.mark.parametrize("metric", ["euclidean", "canberra", "braycurtis"])
def test_a_tree_counts_its_work(metric):
    tree = BallTree(X, metric=metric)
    tree.query(QUERIES, k=len(X))
    trims, leaves, _ = tree.get_tree_stats()
    assert (trims, leaves % len(QUERIES)) == (0, 0)
    assert len(X) <= tree.get_n_calls() / len(QUERIES) < 1.1 * len(X)
    tree.reset_n_calls()
    assert tree.get_n_calls() == 0
    tree.query(QUERIES)
    assert sum(tree.get_tree_stats()[:2]) == leaves
    assert (tree.get_n_calls() < len(X) * len(QUERIES) / 2) == (metric == "euclidean")


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("k", [1, 40, 290])
def test_sparse_rows_alone_are_those_that_come_with_distances(metric, offset, k):
    rows = sp.csr_array(np.vstack([X[:200], X[200:].round()]) + offset)
    model = NearestNeighbors(n_neighbors=k, metric=metric).fit(rows)
    assert_array_equal(model.kneighbors(rows, return_distance=False), model.kneighbors(rows)[1])


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
def test_many_radius_votes_at_once_break_ties_as_a_few_do(algorithm):
    y, queries = np.column_stack([np.arange(300) % 3, X[:, 0] > 0]), X + 0.1
    options = {"radius": 0.9, "algorithm": algorithm}
    voter = neighbors.RadiusNeighborsClassifier(**options).fit(X, y)
    halves = queries[:150], queries[150:]
    assert_array_equal(voter.predict(queries), np.vstack([*map(voter.predict, halves)]))
    assert_array_equal(voter.predict_proba(queries)[0][:150], voter.predict_proba(halves[0])[0])
    averager = neighbors.RadiusNeighborsRegressor(**options).fit(X, X[:, 1])
    assert_allclose(averager.predict(queries), np.concatenate([*map(averager.predict, halves)]))
