"""Least squares, the lasso, logistic regression, linear SVMs and their searches."""

import functools
import gzip
import json
from importlib import import_module

import numpy as np

from benchmarks import data
from benchmarks.cases.descent import scattered
from benchmarks.harness import Race, case

_PACKAGES = {"briskfit": "briskfit", "scikit-learn": "sklearn", "Intel": "sklearnex"}
_INTEL_HAS = {"LinearRegression", "Ridge", "LogisticRegression"}
# The peers' fastest logistic solvers, for few columns and for text.
_BY_CHOLESKY = {"scikit-learn": "newton-cholesky"}
_BY_CONJUGATE_GRADIENTS = {"scikit-learn": "newton-cg", "Intel": "newton-cg"}


def _learners(name):
    """Each contender's class of this name."""
    module = "svm" if "SV" in name else "linear_model"
    return {
        contender: getattr(import_module(f"{package}.{module}"), name)
        for contender, package in _PACKAGES.items()
        if contender != "Intel" or name in _INTEL_HAS
    }


def _solver(who, solvers):
    return {"solver": solvers[who]} if who in (solvers or ()) else {}


def _fits(name, X, y, seed, *, weights=None, calls=1, solvers=None, **options):
    """Fit on three quarters of the rows, and score on the rest. ``solvers`` are by contender."""
    X, X_test, y, y_test = data.split(X, y, seed)
    weights = np.random.default_rng(seed).random(len(y)) if weights else None

    def fit(who, kind):
        return kind(**options, **_solver(who, solvers)).fit(X, y, sample_weight=weights)

    contenders = {who: functools.partial(fit, who, kind) for who, kind in _learners(name).items()}
    metric = "accuracy" if y.dtype.kind in "ib" else "R²"
    return Race(contenders, lambda model: model.score(X_test, y_test), metric, calls)


def _regression(rows, columns, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1))
    return X, X[:, :20] @ random.normal(size=min(columns, 20)) + random.normal(size=rows)


@functools.cache
def _newsgroups():
    from sklearn.feature_extraction.text import TfidfVectorizer

    with gzip.open(data.data_file("20newsgroups-train.jsonl.gz"), "rt", encoding="utf-8") as file:
        posts = [json.loads(line) for line in file]
    y = np.unique([post["label"] for post in posts], return_inverse=True)[1]
    return TfidfVectorizer().fit_transform(post["text"] for post in posts), y


def _standardised(X, y):
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def _as_frame(X, y):
    import pandas as pd

    return pd.DataFrame(X.astype(np.float32)).add_prefix("x"), y


def _fit_case(name, description, learner, table, target=None, **options):
    case(name, description, target=target)(
        lambda seed: _fits(learner, *table(seed), seed, **options)
    )


def _tall(seed):
    return _regression(600_000, 50, seed)


def _two_classes(seed):
    return data.classes(400_000, 50, seed)


def _correlated(rows, columns, factors, n_classes=2):
    """Columns that share a few factors, as embeddings do, and a noisy linear rule on them all."""

    def table(seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(rows, factors)) @ random.normal(size=(factors, columns))
        X = X / factors**0.5 + random.normal(size=X.shape)
        scores = X @ random.normal(size=(columns, n_classes)) / columns**0.5
        return X, (scores + random.normal(size=scores.shape) / 2).argmax(axis=1)

    return table


def _narrow_sparse(rows, columns):
    def table(seed):
        import scipy.sparse as sp

        random = np.random.default_rng(seed)
        X = sp.csr_matrix(sp.random(rows, columns, 0.05, "csr", random_state=random))
        score = X @ random.normal(size=columns) + random.normal(size=rows) / 2
        return X, (score > np.median(score)).astype(int)

    return table


def _text(classes):
    return lambda seed: (_newsgroups()[0], _newsgroups()[1] * classes // 20)


_fit_case("linear-ols", "Least squares, 450,000 × 50", "LinearRegression", _tall, 1.2)
_fit_case("linear-ridge", "Ridge, 450,000 × 50", "Ridge", _tall, 1.2)
_fit_case(
    "linear-ridge-broad",
    "Ridge, 30,000 × 500",
    "Ridge",
    lambda seed: _regression(40_000, 500, seed),
    1.2,
)
_fit_case(
    "linear-ridge-frame",
    "Ridge, weighted float32 frame, 300,000 × 20",
    "Ridge",
    lambda seed: _as_frame(*_regression(400_000, 20, seed)),
    weights=True,
)
_fit_case(
    "linear-ols-sparse",
    "Least squares, sparse 6,000 × 900",
    "LinearRegression",
    scattered(8000, 900, 12, 0),
    calls=5,
)
_fit_case(
    "linear-ridge-loo-sparse",
    "Leave-one-out ridge, sparse 3,000 × 400",
    "RidgeCV",
    scattered(4000, 400, 20, 0),
)
_fit_case("linear-ridge-text", "Ridge, 20 newsgroups in 2 classes", "RidgeClassifier", _text(2))
_fit_case(
    "linear-ridge-loo",
    "Leave-one-out ridge, 75,000 × 50",
    "RidgeCV",
    lambda seed: _regression(100_000, 50, seed),
)
_fit_case(
    "lasso-tall",
    "Lasso, 150,000 × 100",
    "Lasso",
    lambda seed: _regression(200_000, 100, seed),
    3,
    alpha=0.01,
)
_fit_case(
    "lasso-wide",
    "Lasso, 750 × 10,000",
    "Lasso",
    lambda seed: _regression(1000, 10_000, seed),
    3,
    alpha=0.1,
)
_fit_case(
    "lasso-text",
    "Lasso, 20 newsgroups' TF-IDF",
    "Lasso",
    lambda seed: (_newsgroups()[0], (_newsgroups()[1] < 10) * 1.0),
    3,
    alpha=5e-5,
)
_fit_case(
    "lasso-cv",
    "Lasso, 100 penalties by 5 folds, 30,000 × 100",
    "LassoCV",
    lambda seed: _regression(40_000, 100, seed),
    3,
)
_fit_case(
    "logistic-dense",
    "Logistic, 300,000 × 50",
    "LogisticRegression",
    _two_classes,
    5,
    solvers=_BY_CHOLESKY,
)
_fit_case(
    "logistic-classes",
    "Logistic, 5 classes, 150,000 × 40",
    "LogisticRegression",
    lambda seed: data.classes(200_000, 40, seed, 5),
    5,
)
_fit_case(
    "logistic-adult",
    "Logistic, adult, unscaled",
    "LogisticRegression",
    lambda seed: data.adult(),
    5,
    solvers=_BY_CHOLESKY,
)
_fit_case(
    "logistic-letters",
    "Logistic, letters, standardised",
    "LogisticRegression",
    lambda seed: _standardised(*data.letters()),
    5,
)
_fit_case(
    "logistic-text",
    "Logistic, 20 newsgroups",
    "LogisticRegression",
    _text(20),
    3,
    solvers=_BY_CONJUGATE_GRADIENTS,
)
_fit_case(
    "logistic-text-binary",
    "Logistic, 20 newsgroups in 2 classes",
    "LogisticRegression",
    _text(2),
    3,
    solvers=_BY_CONJUGATE_GRADIENTS,
)
_fit_case(
    "logistic-text-l1",
    "L1 logistic, 20 newsgroups in 2 classes",
    "LogisticRegression",
    _text(2),
    3,
    l1_ratio=1,
    C=10,
    solver="liblinear",
)
_fit_case(
    "logistic-wide",
    "Logistic, 1,500 × 5,000",
    "LogisticRegression",
    lambda seed: data.classes(2000, 5000, seed),
)
_fit_case(
    "logistic-small",
    "Logistic, 300 × 10",
    "LogisticRegression",
    lambda seed: data.classes(400, 10, seed),
    calls=20,
)
_fit_case(
    "logistic-correlated",
    "Logistic, correlated columns, 3,000 × 500",
    "LogisticRegression",
    _correlated(4000, 500, 10),
)
_fit_case(
    "logistic-small-l1",
    "L1 logistic, 300 × 10",
    "LogisticRegression",
    lambda seed: data.classes(400, 10, seed),
    calls=20,
    l1_ratio=1,
    solver="liblinear",
)
_fit_case("svm-dense", "Linear SVM, 300,000 × 50", "LinearSVC", _two_classes, 10)
_fit_case(
    "svm-letters",
    "Linear SVM, letters, standardised",
    "LinearSVC",
    lambda seed: _standardised(*data.letters()),
    10,
)
_fit_case(
    "svm-hinge",
    "Hinge loss, 30,000 × 30",
    "LinearSVC",
    lambda seed: data.classes(40_000, 30, seed),
    10,
    loss="hinge",
)
_fit_case(
    "svm-regression",
    "Linear SVR, 30,000 × 30",
    "LinearSVR",
    lambda seed: _regression(40_000, 30, seed),
    10,
)
_fit_case(
    "svm-hinge-sparse",
    "Hinge loss, sparse, 15,000 × 100",
    "LinearSVC",
    _narrow_sparse(20_000, 100),
    loss="hinge",
)
_fit_case(
    "svm-regression-small-c",
    "Linear SVR, C = 0.001, 30,000 × 30",
    "LinearSVR",
    lambda seed: _regression(40_000, 30, seed),
    C=0.001,
)
_fit_case("svm-text", "Linear SVM, 20 newsgroups", "LinearSVC", _text(20))


@case("logistic-one-row", "Logistic, predict one row of 50 columns", target=3)
def one_row(seed):
    X, y = data.classes(2000, 50, seed)
    models = {who: kind().fit(X, y) for who, kind in _learners("LogisticRegression").items()}
    return Race(
        {who: functools.partial(model.predict, X[:1]) for who, model in models.items()}, calls=200
    )


def _grid(name, X, y, grid, solvers=None):
    """The peers' learners use every core themselves, so their search runs one fit at a time."""

    def search(who, kind):
        home = import_module(f"{'briskfit' if who == 'briskfit' else 'sklearn'}.model_selection")
        return home.GridSearchCV(kind(**_solver(who, solvers)), grid).fit(X, y)

    contenders = {
        who: functools.partial(search, who, kind) for who, kind in _learners(name).items()
    }
    return Race(contenders, lambda found: found.best_score_, "best score")


@case("linear-ridge-grid", "Ridge, 20 penalties by 5 folds, 100,000 × 50", target=5)
def ridge_grid(seed):
    return _grid("Ridge", *_regression(100_000, 50, seed), {"alpha": np.logspace(-3, 4, 20)})


@case("logistic-grid", "Logistic, 10 penalties by 5 folds, 50,000 × 50", target=5)
def logistic_grid(seed):
    return _grid(
        "LogisticRegression",
        *data.classes(50_000, 50, seed),
        {"C": np.logspace(-4, 3, 10)},
        _BY_CHOLESKY,
    )
