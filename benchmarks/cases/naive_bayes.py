"""Naive Bayes."""

import functools

import numpy as np

from benchmarks import data
from benchmarks.harness import Race, case


def models(name):
    from sklearn import naive_bayes as peer

    from briskfit import naive_bayes

    return {"briskfit": getattr(naive_bayes, name)(), "scikit-learn": getattr(peer, name)()}


def measurements(seed):
    return data.split(*data.classes(200_000, 50, seed, n_classes=5), seed)


def letters(seed):
    return data.split(*data.letters(), seed)


def small(seed):
    return data.split(*data.classes(400, 10, seed), seed)


def dense_counts(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=60_000)
    return data.split(rng.poisson(rng.uniform(0.8, 1, (4, 200))[y]), y, seed)


def categories(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=200_000)
    return data.split(rng.binomial(7, rng.uniform(0.4, 0.6, (4, 20))[y]), y, seed)


@functools.cache
def posts(seed):
    from sklearn.feature_extraction.text import TfidfVectorizer

    (train, y_train), (test, y_test) = data.newsgroups("train"), data.newsgroups("test")
    vectorizer = TfidfVectorizer()
    return vectorizer.fit_transform(train), vectorizer.transform(test), y_train, y_test


def short_texts(seed):
    import scipy.sparse as sp

    rng, rows = np.random.default_rng(seed), 400_000
    y = rng.integers(2, size=rows)
    words = (rng.zipf(1.2, (rows, 20)) + y[:, None]) % 50_000
    X = sp.csr_matrix((np.ones(words.size), words.ravel(), np.arange(rows + 1) * 20))
    X.sum_duplicates()
    return data.split(X, y, seed)


def register(label, name, inputs, description, target=None, calls=1):
    @case(f"bayes-{label}-fit", f"{name}.fit, {description}", target=target)
    def fit(seed):
        X, X_test, y, y_test = inputs(seed)
        work = {who: functools.partial(model.fit, X, y) for who, model in models(name).items()}
        return Race(work, lambda model: model.score(X_test, y_test), "accuracy", calls)

    @case(f"bayes-{label}-predict", f"{name}.predict, {description}", target=target)
    def predict(seed):
        X, X_test, y, y_test = inputs(seed)
        work = {
            who: functools.partial(m.fit(X, y).predict, X_test) for who, m in models(name).items()
        }
        return Race(work, lambda found: np.mean(found == y_test), "accuracy", calls)


register("gaussian", "GaussianNB", measurements, "200,000 × 50, 5 classes", 4)
register("gaussian-letters", "GaussianNB", letters, "letters")
register("gaussian-small", "GaussianNB", small, "400 × 10", calls=20)
register("multinomial", "MultinomialNB", posts, "20 newsgroups", 2)
register("complement", "ComplementNB", posts, "20 newsgroups", 2)
register("bernoulli", "BernoulliNB", posts, "20 newsgroups", 2)
register("multinomial-short", "MultinomialNB", short_texts, "400,000 short texts, 2 classes", 2)
register("multinomial-dense", "MultinomialNB", dense_counts, "60,000 × 200 counts", 2)
register("categorical", "CategoricalNB", categories, "200,000 × 20, 8 categories each", 2)
