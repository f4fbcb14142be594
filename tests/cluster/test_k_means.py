import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster as peer
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import calinski_harabasz_score, silhouette_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.cluster import (
    KMeans,
    MiniBatchKMeans,
    _lloyd,
    _mini_batch,
    _rows,
    choose_k,
    k_means,
    kmeans_plusplus,
)
from tests.neighbors import oracle

X = make_blobs(3000, 5, centers=7, cluster_std=3, random_state=0)[0]
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X))
FORMS = [np.asarray, sp.csr_array]
SHUFFLED = "the check shuffles the rows, and starts are drawn by row"


@parametrize_with_checks(
    [KMeans(n_init=2), MiniBatchKMeans()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": SHUFFLED for form in ("dense", "sparse")
    },
)
def test_the_estimator_contract(estimator, check):
    check(estimator)


def plain_lloyd(X, centres, iterations):
    for _ in range(iterations):
        labels = oracle.distances(X, centres).argmin(axis=1)
        centres = np.array([X[labels == each].mean(axis=0) for each in range(len(centres))])
    return oracle.distances(X, centres).argmin(axis=1), centres


@pytest.mark.parametrize("form", FORMS)
@given(st.integers(0, 99), st.sampled_from([1, 2, 9, 40]), st.sampled_from([1, 3, 20, 35]))
def test_bounds_leave_the_labels_of_plain_lloyd(form, seed, width, k):
    X = make_blobs(900, width, centers=6, random_state=seed)[0]
    model = KMeans(k, init=X[:k], tol=0, max_iter=12).fit(form(X))
    labels, centres = plain_lloyd(X, X[:k], 12)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centres, atol=1e-11)


@pytest.mark.filterwarnings("ignore:Only .* clusters are distinct")
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=80)
@given(oracle.tables(), st.sampled_from([1, 2, 9, 49]))
def test_awkward_rows_end_at_a_fixed_point(form, rows, k):
    X = rows[0]
    model = KMeans(min(k, len(X)), tol=0, random_state=0).fit(form(X))
    table = oracle.distances(X, model.cluster_centers_)
    assert_array_equal(model.predict(form(X)), model.labels_)
    assert_allclose(table[np.arange(len(X)), model.labels_], table.min(axis=1), rtol=1e-6)
    assert_allclose(model.transform(form(X)), table, rtol=1e-6)
    assert_allclose([model.inertia_, -model.score(form(X))], (table.min(1) ** 2).sum(), rtol=1e-6)
    for label in np.unique(model.labels_):
        own = X[model.labels_ == label]
        error = np.abs(model.cluster_centers_[label] - own.mean(axis=0))
        assert (error <= 1e-11 * np.abs(own).max(axis=0)).all()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_a_large_offset_does_not_cancel(estimator, form):
    times = form(1.7e9 + np.array([[0], [1], [10], [11]]))
    model = estimator(2, random_state=0).fit(times)
    assert model.predict(times).tolist() == model.labels_.tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])


@pytest.mark.parametrize("values", [(1, 1, 5, 5), (0.1, 0.1, 0.1, 0.7, 0.7, 0.7)])
def test_more_clusters_than_distinct_rows(values):
    with pytest.warns(ConvergenceWarning, match="clusters are distinct"):
        model = KMeans(3, random_state=0).fit(np.array(values)[:, None])
    assert model.inertia_ == 0
    assert set(model.cluster_centers_.ravel().round(14)) == set(values)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("init", ["k-means++", "random", np.vstack([X[:8], np.full(5, 99)])])
@pytest.mark.parametrize("name", ["KMeans", "MiniBatchKMeans"])
def test_one_seed_gives_the_peers_clusters(name, init, form):
    ours = {"KMeans": KMeans, "MiniBatchKMeans": MiniBatchKMeans}[name]
    models = [
        each(9, init=init, random_state=1).fit(form(X)) for each in (ours, getattr(peer, name))
    ]
    assert_allclose(*(model.cluster_centers_ for model in models))
    assert_allclose(*([model.inertia_, model.n_iter_] for model in models))


@pytest.mark.parametrize("load", [load_iris, load_digits])
def test_inertia_is_no_worse_than_the_peers_over_seeds(load):
    X, y = load(return_X_y=True)
    ours, theirs = (
        np.mean([each(y.max() + 1, random_state=seed).fit(X).inertia_ for seed in range(10)])
        for each in (KMeans, peer.KMeans)
    )
    assert ours <= theirs * 1.002


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])
def test_a_weight_of_zero_is_deletion(estimator):
    kept = WEIGHTS > 0
    weighted = estimator(random_state=0).fit(X, sample_weight=WEIGHTS)
    deleted = estimator(random_state=0).fit(X[kept], sample_weight=WEIGHTS[kept])
    assert_array_equal(weighted.cluster_centers_, deleted.cluster_centers_)
    assert_array_equal(weighted.labels_, deleted.predict(X))


def test_a_weight_of_two_is_repetition():
    weighted = k_means(X, 8, sample_weight=WEIGHTS, random_state=0)
    repeated = k_means(X.repeat(WEIGHTS, axis=0), 8, random_state=0)
    assert_allclose(weighted[0], repeated[0])
    assert_allclose(weighted[2], repeated[2])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_threads_do_not_change_the_result(dtype):
    X = make_blobs(70_000, 12, centers=5, random_state=0)[0].astype(dtype)
    one, two = (KMeans(max_iter=9, random_state=0, n_jobs=n).fit(X) for n in (1, 2))
    assert_array_equal(one.cluster_centers_, two.cluster_centers_)
    assert_array_equal(two.labels_, one.predict(X))
    assert_array_equal(two.labels_[::9], oracle.distances(X[::9], one.cluster_centers_).argmin(1))
    assert one.inertia_ == two.inertia_


@pytest.mark.parametrize("trials", [None, 1, 20])
def test_seeding_matches_the_peer(trials):
    options = {"sample_weight": WEIGHTS, "random_state": 3, "n_local_trials": trials}
    centres, rows = kmeans_plusplus(X, 30, **options)
    assert_array_equal(rows, peer.kmeans_plusplus(X, 30, **options)[1])
    assert_array_equal(centres, X[rows])


def test_partial_fit_keeps_running_means():
    ours, theirs = (each(5, init=X[:5]) for each in (MiniBatchKMeans, peer.MiniBatchKMeans))
    for part in np.split(np.arange(len(X)), 6):
        for model in (ours, theirs):
            model.partial_fit(X[part], sample_weight=WEIGHTS[part])
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert_array_equal(ours.labels_, theirs.labels_)


def test_centres_set_by_hand_are_used_and_checked():
    model = KMeans(2).fit(X)
    model.cluster_centers_ = X[:3]
    assert model.predict(X[:3]).tolist() == [0, 1, 2]
    model.cluster_centers_ = X[:3, :2]
    with pytest.raises(ValueError, match="cluster_centers_ has shape"):
        model.predict(X)


@pytest.mark.parametrize("form", FORMS)
def test_choose_k_finds_planted_clusters_and_scores_them(form):
    X, y = make_blobs(400, 6, centers=4, random_state=1)
    choice = choose_k(form(X + 1e6), [1, 6, 4, 2], random_state=0)
    assert choice.k == 4
    assert_allclose(choice.silhouette[2], silhouette_score(X, y))
    assert_allclose(choice.calinski_harabasz[2], calinski_harabasz_score(X, y))
    assert_allclose(choice.inertia[0], X.var(axis=0).sum() * len(X))
    assert np.isnan([choice.silhouette[0], choice.calinski_harabasz[0]]).all()
    assert choose_k(form(X), range(2, 7), sample_size=50, random_state=0).k == 4
    with pytest.raises(ValueError, match="ks must"):
        choose_k(X, [401])


@pytest.mark.parametrize(("scale", "weight"), [(1e200, 1), (1e-200, 1), (1e100, 1e250)])
def test_squares_out_of_range_are_refused(scale, weight):
    with pytest.raises(ValueError, match="scale"):
        KMeans().fit(X * scale, sample_weight=np.full(len(X), weight, float))


def test_wide_centres_in_blocks_and_unsorted_rows(monkeypatch):
    monkeypatch.setattr(_rows, "_TURNED_CELLS", 24 * 150)
    monkeypatch.setattr(_lloyd, "_MOVED_CELLS", 2000)
    rows = sp.random_array((200, 400), density=0.1, format="csr", rng=0)[:, ::-1]
    columns, dense = rows.indices.copy(), rows.toarray()
    assert not rows.has_sorted_indices
    model = KMeans(19, init=dense[:19], tol=0, max_iter=4).fit(rows)
    labels, centres = plain_lloyd(dense, dense[:19], 4)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.transform(rows), oracle.distances(dense, centres), atol=1e-9)
    assert_array_equal(rows.indices, columns)


@pytest.mark.parametrize("form", FORMS)
def test_copied_batches_and_blocks_of_rows_change_nothing(monkeypatch, form):
    whole = MiniBatchKMeans(random_state=0).fit(form(X), sample_weight=WEIGHTS)
    monkeypatch.setattr(_mini_batch, "_CACHED_CELLS", 0)
    monkeypatch.setattr(_rows, "_MOST_BLOCK_ROWS", 700)
    parts = MiniBatchKMeans(random_state=0).fit(form(X), sample_weight=WEIGHTS)
    assert_array_equal(parts.cluster_centers_, whole.cluster_centers_)
    assert_array_equal(parts.labels_, whole.labels_)


def test_empty_columns_among_very_many_change_nothing():
    X = sp.csr_array(sp.random(200, 40, 0.2, "csr", random_state=0))
    wide = sp.csr_array((X.data, X.indices * 500, X.indptr), (200, 40 * 500))
    expected, found = (KMeans(5, random_state=0).fit(each) for each in (X, wide))
    assert_array_equal(found.labels_, expected.labels_)
    assert_allclose(found.cluster_centers_[:, ::500], expected.cluster_centers_)
    assert_allclose(found.transform(wide[:2]), expected.transform(X[:2]))
    assert found.score(wide[:2]) == pytest.approx(expected.score(X[:2]))
