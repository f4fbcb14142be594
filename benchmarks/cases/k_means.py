"""k-means. Random starts change the number of iterations, so most cases fix the start for all."""

import numpy as np

from benchmarks import data
from benchmarks.cases.descent import news
from benchmarks.harness import Race, case


def _race(X, k, seed, *, fixed=True, **options):
    from sklearn import cluster as peer
    from sklearnex import cluster as intel

    from briskfit import cluster

    if fixed:
        options["init"] = peer.kmeans_plusplus(X[:20_000], k, random_state=seed)[0]
    models = {
        "briskfit": cluster.KMeans(k, random_state=seed, **options),
        "scikit-learn": peer.KMeans(k, random_state=seed, **options),
        "scikit-learn, elkan": peer.KMeans(k, random_state=seed, algorithm="elkan", **options),
        "Intel": intel.KMeans(k, random_state=seed, **options),
    }
    return _fits(models, X)


def _fits(models, X):
    contenders = {name: lambda model=model: model.fit(X) for name, model in models.items()}
    return Race(contenders, lambda model: model.inertia_ / X.shape[0], "mean inertia")


def _blobs(rows, columns, centres, seed):
    from sklearn.datasets import make_blobs

    return make_blobs(rows, columns, centers=centres, cluster_std=5, random_state=seed)[0]


@case("kmeans-blobs", "k-means, 200,000 × 32, k = 50", target=2)
def blobs(seed):
    return _race(_blobs(200_000, 32, 40, seed), 50, seed)


@case("kmeans-seeded", "k-means with its own k-means++ start, 200,000 × 32, k = 50", target=2)
def seeded(seed):
    return _race(_blobs(200_000, 32, 40, seed), 50, seed, fixed=False)


@case("kmeans-colours", "k-means, 500,000 × 3, k = 16", target=2)
def colours(seed):
    return _race(_blobs(500_000, 3, 10, seed), 16, seed, max_iter=50)


@case("kmeans-noise", "k-means on rows with no clusters, 100,000 × 50, k = 10", target=2)
def noise(seed):
    return _race(np.random.default_rng(seed).normal(size=(100_000, 50)), 10, seed, max_iter=50)


@case("kmeans-wide", "k-means, 30,000 × 300 in float32, k = 100", target=2)
def wide(seed):
    return _race(_blobs(30_000, 300, 60, seed).astype(np.float32), 100, seed)


@case("kmeans-letters", "k-means on letters, 20,000 × 16, k = 26, 10 starts", target=2)
def letters(seed):
    return _race(data.letters()[0], 26, seed, fixed=False, n_init=10)


@case("kmeans-text", "k-means on TF-IDF, 11,314 posts, k = 20", target=2)
def text(seed):
    race = _race(news()[0], 20, seed, max_iter=20)
    del race.contenders["Intel"]  # it takes a hundred times the memory on these rows
    return race


@case("kmeans-small", "k-means, 300 × 4, k = 3")
def small(seed):
    return _race(_blobs(300, 4, 3, seed), 3, seed, fixed=False)


@case("kmeans-batches", "Mini-batch k-means, 200,000 × 32, k = 50")
def batches(seed):
    from sklearn import cluster as peer

    from briskfit import cluster

    modules = {"briskfit": cluster, "scikit-learn": peer}
    models = {name: each.MiniBatchKMeans(50, random_state=seed) for name, each in modules.items()}
    return _fits(models, _blobs(200_000, 32, 40, seed))
