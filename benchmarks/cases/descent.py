"""Stochastic gradient descent and the neural network.

Linear cases run to convergence under default settings. Networks run a fixed number of epochs, from
the same first weights and on the same batches.
"""

from functools import cache, partial
from importlib import import_module

import numpy as np
import scipy.sparse as sp

from benchmarks import data
from benchmarks.harness import Race, case

PACKAGES = {"briskfit": "briskfit", "scikit-learn": "sklearn"}


def models(path, seed, options):
    module, _, name = path.partition(".")
    if name in ("SGDClassifier", "Perceptron"):
        options = {"n_jobs": -1, **options}
    return {
        contender: getattr(import_module(f"{package}.{module}"), name)(random_state=seed, **options)
        for contender, package in PACKAGES.items()
    }


def fit_race(path, load, options, calls, seed):
    X, X_test, y, y_test = data.split(*load(seed), seed)
    fits = {name: partial(model.fit, X, y) for name, model in models(path, seed, options).items()}
    metric = "R²" if path.endswith("Regressor") else "accuracy"
    return Race(fits, lambda model: model.score(X_test, y_test), metric, calls)


def fit_case(name, description, path, load, *, target=None, calls=1, **options):
    case(name, description, target=target)(partial(fit_race, path, load, options, calls))


def standardised(X, y, dtype=np.float64):
    return ((X - X.mean(axis=0)) / X.std(axis=0)).astype(dtype), y


def classes(rows, columns, n_classes=2, dtype=np.float64):
    return lambda seed: standardised(*data.classes(rows, columns, seed, n_classes), dtype)


def numbers(rows, columns):
    return lambda seed: standardised(*data.numbers(rows, columns, seed))


@cache
def news(columns=None):
    from sklearn.feature_extraction.text import TfidfVectorizer

    posts, groups = data.newsgroups("train")
    return TfidfVectorizer(max_features=columns).fit_transform(posts), groups


def science_or_not(seed):
    X, groups = news()
    return X, np.char.startswith(groups, "sci")


def scattered(rows, columns, per_row, n_classes=2):
    """A sparse table with cells in random places. With no classes, the target is a number."""

    def load(seed):
        random, count = np.random.default_rng(seed), rows * per_row
        places = random.integers(rows, size=count), random.integers(columns, size=count)
        X = sp.csr_matrix((random.random(count), np.array(places, np.int32)), (rows, columns))
        y = X @ random.normal(size=columns) + random.normal(size=rows) / 2
        return X, y.argsort().argsort() * n_classes // rows if n_classes else y

    return load


def letters(seed):
    return standardised(*data.letters())


SGD, SGD_NUMBERS = "linear_model.SGDClassifier", "linear_model.SGDRegressor"
sgd = partial(fit_case, target=4)
sgd("sgd-hinge", "SVM, 75,000 × 50", SGD, classes(100_000, 50))
sgd("sgd-log", "Logistic, 150,000 × 20", SGD, classes(200_000, 20), loss="log_loss")
sgd("sgd-numbers", "Least squares, 225,000 × 30", SGD_NUMBERS, numbers(300_000, 30))
sgd("sgd-wide", "SVM, 7,500 × 500, float32", SGD, classes(10_000, 500, dtype=np.float32))
sgd("sgd-l1", "Elastic net, 30,000 × 50", SGD, classes(40_000, 50), penalty="elasticnet")
sgd("sgd-letters", "SVM, letters, 26 classes", SGD, letters)
sgd("sgd-news", "SVM, TF-IDF of 20 newsgroups", SGD, lambda seed: news())
fit_case("sgd-news-two", "SVM, TF-IDF, two classes", SGD, science_or_not)
fit_case("sgd-adult", "SVM, adult, unscaled", SGD, lambda seed: data.adult())
sgd("sgd-perceptron", "Perceptron, 150,000 × 40", "linear_model.Perceptron", classes(200_000, 40))
fit_case(
    "sgd-perceptron-sparse",
    "Perceptron, sparse 3,000 × 400",
    "linear_model.Perceptron",
    scattered(4000, 400, 20),
    calls=5,
)
fit_case("sgd-separable", "SVM, sparse 600 × 30,000", SGD, scattered(800, 30_000, 1500))
fit_case("sgd-hashed", "SVM, sparse 3,000 × 2²⁰, 5 classes", SGD, scattered(4000, 2**20, 30, 5))
fit_case("sgd-small", "SVM, 300 × 10", SGD, classes(400, 10), calls=20)

MLP, MLP_NUMBERS = "neural_network.MLPClassifier", "neural_network.MLPRegressor"
net = partial(fit_case, target=3, max_iter=10)
net("network-classes", "100 units, 30,000 × 50", MLP, classes(40_000, 50))
net("network-numbers", "100 units, 30,000 × 20", MLP_NUMBERS, numbers(40_000, 20))
net("network-letters", "128 and 64 units, letters", MLP, letters, hidden_layer_sizes=(128, 64))
net("network-wide", "100 units, 6,000 × 784, 10 classes", MLP, classes(8000, 784, 10))
net(
    "network-deep",
    "3 layers of 256 units, 6,000 × 100, float32",
    MLP,
    classes(8000, 100, 5, np.float32),
    hidden_layer_sizes=(256, 256, 256),
)
net(
    "network-tanh",
    "100 tanh units, momentum, 15,000 × 30",
    MLP,
    classes(20_000, 30),
    activation="tanh",
    solver="sgd",
)
net("network-lbfgs", "L-BFGS, 7,500 × 30", MLP, classes(10_000, 30), solver="lbfgs", max_iter=50)
net("network-news", "100 units, TF-IDF of 10,000 words", MLP, lambda _: news(10_000), max_iter=2)
net("network-california", "100 units, unscaled", MLP_NUMBERS, lambda _: data.california())
fit_case("network-small", "100 units, 300 × 10", MLP, classes(400, 10))


def predict_race(path, rows, calls, seed):
    X, y = data.classes(max(rows, 1000), 50, seed)
    fitted = models(path, seed, {"max_iter": 5})
    work = {
        name: partial(model.fit(X[:1000], y[:1000]).predict, X[:rows])
        for name, model in fitted.items()
    }
    return Race(work, calls=calls)


case("network-predict", "100 units, 100,000 rows")(partial(predict_race, MLP, 100_000, 1))
case("network-one-row", "Predict one row", target=3)(partial(predict_race, MLP, 1, 200))
case("sgd-one-row", "Predict one row", target=3)(partial(predict_race, SGD, 1, 200))


def stream_race(path, seed):
    X, y = classes(10_000, 50)(seed)

    def feed(name):
        model = models(path, seed, {})[name]
        for start in range(0, len(X), 100):
            model.partial_fit(X[start : start + 100], y[start : start + 100], classes=[0, 1])
        return model

    work = {name: partial(feed, name) for name in PACKAGES}
    return Race(work, lambda model: model.score(X, y), "accuracy")


case("sgd-stream", "partial_fit, 100 batches of 100 × 50")(partial(stream_race, SGD))
case("network-stream", "partial_fit, 100 batches of 100 × 50")(partial(stream_race, MLP))
