"""The text vectorizers."""

import functools

from benchmarks import data
from benchmarks.harness import Race, case


def vectorizers(**options):
    from sklearn.feature_extraction import text as peer

    from briskfit.feature_extraction import text

    return {
        "briskfit": text.TfidfVectorizer(**options),
        "scikit-learn": peer.TfidfVectorizer(**options),
    }


def race(models, method, documents, calls=1):
    work = {name: functools.partial(getattr(m, method), documents) for name, m in models.items()}
    return Race(work, lambda matrix: matrix.sum(), "sum of weights", calls)


def fitted(documents, **options):
    return {name: model.fit(documents) for name, model in vectorizers(**options).items()}


@case("tfidf-fit", "TF-IDF of 11,314 newsgroup posts", target=5)
def fit(seed):
    return race(vectorizers(), "fit_transform", data.newsgroups("train")[0])


@case("tfidf-transform", "TF-IDF of 7,532 new posts", target=5)
def transform(seed):
    return race(fitted(data.newsgroups("train")[0]), "transform", data.newsgroups("test")[0])


@case("tfidf-bigrams", "Words and pairs of 3,766 posts, without stop words", target=5)
def bigrams(seed):
    models = vectorizers(ngram_range=(1, 2), stop_words="english")
    return race(models, "fit_transform", data.newsgroups("test")[0][::2])


@case("tfidf-characters", "2 to 4 characters within words, 942 posts", target=5)
def characters(seed):
    models = vectorizers(analyzer="char_wb", ngram_range=(2, 4), min_df=2)
    return race(models, "fit_transform", data.newsgroups("test")[0][::8])


@case("tfidf-short-cyrillic", "100,000 lines of posts, in Cyrillic letters", target=5)
def short(seed):
    letters = {code: code - ord("a") + ord("а") for code in range(ord("a"), ord("z") + 1)}
    lines = "\n".join(data.newsgroups("test")[0][:3000]).translate(letters).splitlines()
    return race(vectorizers(), "fit_transform", lines[:100_000])


@case("tfidf-pattern", "3,766 posts, with a token pattern of the user's", target=5)
def pattern(seed):
    models = vectorizers(token_pattern=r"[a-z]+")
    return race(models, "fit_transform", data.newsgroups("test")[0][::2])


@case("tfidf-any-pattern", "3,766 posts, with a pattern that only Python can match")
def any_pattern(seed):
    models = vectorizers(token_pattern=r"\w+(?:'\w+)?|[!?]")
    return race(models, "fit_transform", data.newsgroups("test")[0][::2])


@case("tfidf-one", "TF-IDF of one new post", target=3)
def one(seed):
    posts = data.newsgroups("test")[0]
    return race(fitted(posts[:1000]), "transform", posts[-1:], calls=100)
