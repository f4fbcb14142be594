"""What a search saves around any learner, and the model file. Each learner times its own grid."""

import pickle
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.harness import Race, case


def _race(search, X, y):
    """``search(module, n_jobs)`` builds a search from the modules that ``module(name)`` gives."""

    def contender(library, n_jobs):
        return lambda: search(lambda name: import_module(f"{library}.{name}"), n_jobs).fit(X, y)

    contenders = {"briskfit": contender("briskfit", None), "scikit-learn": contender("sklearn", -1)}
    return Race(contenders, lambda fitted: fitted.best_score_, "best score")


@case("search-pipeline", "Scaler and k-NN, 30 candidates × 5 folds, 4,000 letters", target=20)
def pipeline(seed):
    def search(module, n_jobs):
        steps = module("preprocessing").StandardScaler(), module("neighbors").KNeighborsClassifier()
        grid = {
            "kneighborsclassifier__n_neighbors": range(1, 30, 2),
            "kneighborsclassifier__weights": ["uniform", "distance"],
        }
        model = module("pipeline").make_pipeline(*steps)
        return module("model_selection").GridSearchCV(model, grid, n_jobs=n_jobs)

    X, y = data.letters()
    rows = np.random.default_rng(seed).permutation(len(y))[:4000]
    return _race(search, X[rows], y[rows])


@case("search-metrics", "One tree, 36 candidates × 5 folds × 4 metrics, 2,000 × 10", target=20)
def metrics(seed):
    def search(module, n_jobs):
        return module("model_selection").GridSearchCV(
            module("tree").DecisionTreeClassifier(random_state=seed),
            {"max_depth": range(2, 14), "min_samples_split": [2, 10, 40]},
            scoring=["accuracy", "f1", "roc_auc", "neg_log_loss"],
            refit="accuracy",
            n_jobs=n_jobs,
        )

    return _race(search, *data.classes(2000, 10, seed))


@case("search-peer-learner", "scikit-learn's own PCA and ridge in both, 20 × 5, 5,000 × 100")
def peer_learner(seed):
    from sklearn.decomposition import PCA
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    def search(module, n_jobs):
        grid = {"pca__n_components": [50, 100], "ridge__alpha": np.logspace(-2, 3, 10)}
        model = make_pipeline(PCA(random_state=seed), Ridge())
        return module("model_selection").GridSearchCV(model, grid, n_jobs=-1)

    return _race(search, *data.numbers(5000, 100, seed))


@case("model-file", "Save and load a forest of 300 trees, 5,000 × 20; the peer pickles its own")
def model_file(seed):
    from sklearn.ensemble import RandomForestClassifier as Peer

    import briskfit
    from briskfit.ensemble import RandomForestClassifier

    X, y = data.classes(5000, 20, seed)
    ours, theirs = (
        kind(300, random_state=seed, n_jobs=-1).fit(X, y) for kind in (RandomForestClassifier, Peer)
    )
    folder = tempfile.TemporaryDirectory()

    def saved():
        briskfit.save(ours, path := Path(folder.name, "forest.brisk"))
        return briskfit.load(path)

    def pickled():
        with (path := Path(folder.name, "forest.pickle")).open("wb") as file:
            pickle.dump(theirs, file)
        with path.open("rb") as file:
            return pickle.load(file)

    contenders = {"briskfit": saved, "scikit-learn": pickled}
    return Race(contenders, lambda model: model.score(X, y), "accuracy")
