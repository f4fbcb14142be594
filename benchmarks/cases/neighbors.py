"""Nearest neighbours. Unless a case says otherwise, it times a fit and one batch of predictions."""

import os
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks import data
from benchmarks.cases.descent import news
from benchmarks.harness import Race, case


def _import_faiss():
    """Its wheel brings an old OpenBLAS that is far slower on processors that it does not know, so
    it is told to use the kernels that NumPy's chose.
    """
    chosen = [each["architecture"] for each in threadpool_info() if each.get("architecture")]
    with mock.patch.dict(os.environ, {"OPENBLAS_CORETYPE": chosen[0]} if chosen else {}):
        import faiss
    return faiss


def _classifiers(**options):
    from sklearn import neighbors as peer
    from sklearnex import neighbors as intel

    from briskfit import neighbors

    return {
        "briskfit": neighbors.KNeighborsClassifier(**options),
        "scikit-learn": peer.KNeighborsClassifier(n_jobs=-1, **options),
        "Intel": intel.KNeighborsClassifier(**options),
    }


def _classify(X, queries, y, truth, *, with_faiss=False, **options):
    contenders = {
        name: lambda model=model: model.fit(X, y).predict(queries)
        for name, model in _classifiers(**options).items()
    }
    if with_faiss:
        faiss = _import_faiss()
        # faiss is handed the float32 that it works in, and a vote that costs next to nothing.
        single, single_queries = X.astype(np.float32), queries.astype(np.float32)

        def search():
            index = faiss.IndexFlatL2(X.shape[1])
            index.add(single)
            votes = y[index.search(single_queries, options.get("n_neighbors", 5))[1]]
            agreeing = (votes[:, :, None] == votes[:, None]).sum(axis=2)
            return votes[np.arange(len(votes)), agreeing.argmax(axis=1)]

        contenders["faiss"] = search
    return Race(contenders, lambda predicted: np.mean(predicted == truth), "accuracy")


def _generated(rows, columns, queries, seed):
    X = np.random.default_rng(seed).normal(size=(rows + queries, columns))
    y = (X[:, 0] > 0) + 2 * (X[:, 1] > 0)
    return X[:rows], X[rows:], y[:rows], y[rows:]


@case("knn-3-columns", "k-NN, 200,000 × 3, 50,000 queries", target=2)
def three_columns(seed):
    return _classify(*_generated(200_000, 3, 50_000, seed))


@case("knn-8-columns", "k-NN, 100,000 × 8, 10,000 queries, k = 15", target=2)
def eight_columns(seed):
    return _classify(*_generated(100_000, 8, 10_000, seed), n_neighbors=15)


@case("knn-shuttle", "k-NN on shuttle, 32,625 × 9", target=2)
def shuttle(seed):
    return _classify(*data.split(*data.shuttle(), seed))


@case("knn-letters", "k-NN on letters, 15,000 × 16", target=2)
def letters(seed):
    return _classify(*data.split(*data.letters(), seed), with_faiss=True)


@case("knn-64-columns", "k-NN, 50,000 × 64, 3,000 queries", target=1.3, against="faiss")
def many_columns(seed):
    return _classify(*_generated(50_000, 64, 3000, seed), with_faiss=True)


@case("knn-784-columns", "k-NN, 20,000 × 784, 2,000 queries", target=1.3, against="faiss")
def image_columns(seed):
    return _classify(*_generated(20_000, 784, 2000, seed), with_faiss=True)


@case("knn-100-wide", "k-NN, 600 × 1,500, 600 queries, k = 100")
def many_neighbours_of_wide_rows(seed):
    return _classify(*_generated(600, 1500, 600, seed), n_neighbors=100)


@case("knn-1000", "k-NN, 20,000 × 4, 1,000 queries, k = 1,000")
def very_many_neighbours(seed):
    return _classify(*_generated(20_000, 4, 1000, seed), n_neighbors=1000)


@case("knn-manhattan", "Manhattan k-NN, 20,000 × 40, 1,000 queries", target=2)
def manhattan(seed):
    return _classify(*_generated(20_000, 40, 1000, seed), p=1)


@case("knn-text", "Cosine k-NN on TF-IDF, 8,485 posts, 2,829 queries")
def text(seed):
    race = _classify(*data.split(*news(), seed), metric="cosine")
    del race.contenders["Intel"]  # it hands sparse rows to scikit-learn
    return race


@case("knn-radius", "Radius search, 100,000 × 2, 10,000 queries, about 100 neighbours each")
def radius(seed):
    from sklearn import neighbors as peer

    from briskfit import neighbors

    X, queries, _, _ = _generated(100_000, 2, 10_000, seed)

    def search(module):
        return module.NearestNeighbors(radius=0.063, n_jobs=-1).fit(X).radius_neighbors(queries)

    contenders = {"briskfit": lambda: search(neighbors), "scikit-learn": lambda: search(peer)}
    return Race(contenders, lambda found: np.mean([*map(len, found[1])]), "neighbours")


@case("knn-small", "k-NN, 300 × 10, 100 queries")
def small(seed):
    return _classify(*_generated(300, 10, 100, seed))


@case("knn-one-row", "k-NN, predict one row from 10,000 × 4", target=3)
def one_row(seed):
    X, queries, y, _ = _generated(10_000, 4, 1, seed)
    models = {name: model.fit(X, y) for name, model in _classifiers().items()}
    models["scikit-learn"].n_jobs = None  # its pool costs more than one row does
    return Race({n: lambda m=m: m.predict(queries) for n, m in models.items()}, calls=100)


def _grid(seed, peer):
    from sklearn import model_selection as peer_selection

    from briskfit import model_selection

    X, _, y, _ = data.split(*data.letters(), seed)
    grid = {"n_neighbors": [1, 3, 5, 7, 9, 11, 15, 21], "weights": ["uniform", "distance"]}
    models = _classifiers()
    searches = {
        "briskfit": model_selection.GridSearchCV(models["briskfit"], grid),
        peer: peer_selection.GridSearchCV(models[peer], grid),
    }
    contenders = {name: lambda each=each: each.fit(X, y) for name, each in searches.items()}
    return Race(contenders, lambda search: search.best_score_, "accuracy")


@case("grid-knn", "k-NN grid on letters, 16 candidates × 5 folds", target=5, against="Intel")
def grid_against_intel(seed):
    return _grid(seed, "Intel")


@case("grid-knn-plain", "The same k-NN grid", target=20, against="scikit-learn")
def grid_against_scikit_learn(seed):
    return _grid(seed, "scikit-learn")
