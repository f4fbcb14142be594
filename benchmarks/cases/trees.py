"""Single trees, forests, and searches over them."""

import functools
import importlib

import numpy as np
import scipy.sparse as sp

from benchmarks import data
from benchmarks.harness import Race, case

PACKAGES = {"briskfit": "briskfit", "scikit-learn": "sklearn", "Intel": "sklearnex"}
OURS_AND_THEIRS = ("briskfit", "scikit-learn")


def learner(contender, name, **params):
    forest = "Forest" in name or "Trees" in name
    module = importlib.import_module(f"{PACKAGES[contender]}.{'ensemble' if forest else 'tree'}")
    return getattr(module, name)(**params, **({"n_jobs": -1} if forest else {}))


def metric(name):
    return "accuracy" if name.endswith("Classifier") else "R²"


def fits(name, table, contenders, seed, **params):
    X, X_test, y, y_test = data.split(*table(seed), seed)
    models = {each: learner(each, name, random_state=seed, **params) for each in contenders}
    work = {each: functools.partial(model.fit, X, y) for each, model in models.items()}
    return Race(work, lambda model: model.score(X_test, y_test), metric(name))


def predictions(name, table, contenders, seed, rows=None, **params):
    X, X_test, y, _ = data.split(*table(seed), seed)
    models = {each: learner(each, name, random_state=seed, **params) for each in contenders}
    work = {
        each: functools.partial(model.fit(X, y).predict, X_test[:rows])
        for each, model in models.items()
    }
    return Race(work, calls=20 if rows else 1)


def sparse_words(seed):
    rng = np.random.default_rng(seed)
    words = (rng.zipf(1.2, (8000, 80)) - 1) % 30_000
    X = sp.csr_array((np.ones(words.size), words.ravel(), np.arange(0, words.size + 1, 80)))
    X.sum_duplicates()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    signal = X[:, :300] @ rng.normal(size=300)
    return X, signal > np.median(signal)


def several_numbers(seed):
    X, y = data.numbers(8000, 20, seed)
    return X, y[:, None] + X @ np.random.default_rng(seed).normal(size=(20, 12))


TABLES = {
    "classes": ("75,000 × 30, 2 classes", lambda seed: data.classes(100_000, 30, seed)),
    "wide": ("3,000 × 1,000, 10 classes", lambda seed: data.classes(4000, 1000, seed, 10)),
    "adult": ("adult", lambda seed: data.adult()),
    "letters": ("letters, 26 classes", lambda seed: data.letters()),
    "shuttle": ("shuttle", lambda seed: data.shuttle()),
    "small": ("300 × 10", lambda seed: data.classes(400, 10, seed)),
    "sparse": ("sparse 6,000 × 30,000", sparse_words),
    "numbers": ("30,000 × 20, numbers", lambda seed: data.numbers(40_000, 20, seed)),
    "outputs": ("6,000 × 20, 12 numbers", several_numbers),
    "california": ("California", lambda seed: data.california()),
}


def add(prefix, what, family, tables, build, contenders, target=None, **params):
    for table in tables.split():
        description, make = TABLES[table]
        numeric = table in ("numbers", "outputs", "california")
        name = family + ("Regressor" if numeric else "Classifier")
        race = functools.partial(build, name, make, contenders, **params)
        case(f"{prefix}-{table}", f"{what}, {description}", target=target)(race)


ALL, INTEL = tuple(PACKAGES), ("briskfit", "Intel")
FOREST, TREE = "RandomForest", "DecisionTree"
add("forest-fit", "100 trees", FOREST, "classes", fits, INTEL, 3)
add("forest-fit", "100 trees", FOREST, "adult letters shuttle", fits, ALL, 3)
add("forest-fit", "100 trees", FOREST, "numbers california", fits, INTEL, 2)
add("forest-fit", "100 trees", FOREST, "wide small", fits, ALL)
add("forest-fit", "100 trees", FOREST, "sparse", fits, OURS_AND_THEIRS)
add("extra-trees-fit", "100 trees", "ExtraTrees", "adult california", fits, ALL, 2)
add("extra-trees-fit", "100 trees", "ExtraTrees", "outputs", fits, OURS_AND_THEIRS)
add("forest-predict", "100 trees", FOREST, "sparse", predictions, OURS_AND_THEIRS)
add("forest-predict", "100 trees", FOREST, "classes letters california", predictions, INTEL, 2)
add("forest-one-row", "100 trees", FOREST, "adult", predictions, ALL, 3, rows=1)
add("tree-fit", "one tree", TREE, "classes numbers", fits, OURS_AND_THEIRS, 10)
add("tree-fit", "one tree", TREE, "california adult letters sparse", fits, OURS_AND_THEIRS, 10)
add("tree-fit", "one tree", TREE, "small outputs", fits, OURS_AND_THEIRS)
add("tree-sqrt", "one tree", TREE, "wide", fits, OURS_AND_THEIRS, max_features="sqrt")
add("tree-entropy", "one tree", TREE, "wide", fits, OURS_AND_THEIRS, criterion="entropy")
add(
    "tree-median",
    "one tree",
    TREE,
    "california",
    fits,
    OURS_AND_THEIRS,
    10,
    criterion="absolute_error",
)


def searches(name, table, grid, folds, contenders, seed):
    X, y = table

    def search(contender):
        package = "briskfit" if contender == "briskfit" else "sklearn"
        kind = importlib.import_module(f"{package}.model_selection").GridSearchCV
        model = learner(contender, name, random_state=seed)
        if contender == "Intel":  # it threads its own fits
            return kind(model, grid, cv=folds).fit
        if contender == "scikit-learn" and "n_jobs" in model.get_params():
            model.set_params(n_jobs=1)
        return kind(model, grid, cv=folds, n_jobs=-1).fit

    work = {each: functools.partial(search(each), X, y) for each in contenders}
    return Race(work, lambda found: found.best_score_, metric(name))


@case("forest-grid", "Titanic, 8 sizes × 5 depths × 2 folds", target=50, against="scikit-learn")
def forest_grid(seed):
    grid = {"n_estimators": [10, 20, 100, 120, 200, 300, 500, 800], "max_depth": [5, 8, 15, 20, 30]}
    X, _, y, _ = data.split(*data.titanic(), seed)
    return searches("RandomForestClassifier", (X, y), grid, 2, ALL, seed)


@case("tree-grid", "adult, 6 depths × 4 least splits × 5 folds", target=20)
def tree_grid(seed):
    grid = {"max_depth": [4, 6, 8, 12, 16, None], "min_samples_split": [2, 10, 40, 160]}
    return searches("DecisionTreeClassifier", data.adult(), grid, 5, OURS_AND_THEIRS, seed)
