"""Bad input and invariances, for the estimators that take text."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from tests.everywhere.estimators import TEXTUAL, answers, assert_same, each, make

TAGGER = "HMMTagger"
VECTORIZERS = TEXTUAL - {TAGGER}
WORDS = ["the", "red", "fox", "Owl", "ran", "déjà", "这碗面", "好吃", "42", "x"]


def over_seeds(test):
    return settings(max_examples=4)(given(seed=st.integers(0, 2**16))(test))


def case(name, seed=0, count=30):
    """Texts, or for the tagger lists of words; and a tag for each word."""
    random = np.random.default_rng(seed)
    codes = [random.integers(len(WORDS), size=random.integers(1, 9)) for _ in range(count)]
    sentences = [[WORDS[code] for code in row] for row in codes]
    tags = [["ABC"[(code + (random.random() < 0.2)) % 3] for code in row] for row in codes]
    return (sentences, tags) if name == TAGGER else (list(map(" ".join, sentences)), None)


def answered(model, queries):
    if hasattr(model, "tag"):
        return {"tags": np.array([" ".join(map(str, tags)) for tags in model.predict(queries)])}
    return answers(model, queries)


def said(name, X, y, queries, **changes):
    return answered(make(name, **changes).fit(X, y), queries)


@each(TEXTUAL)
@pytest.mark.parametrize("X", [[], [""], [[3]], "a bare text", np.ones((3, 2))], ids=str)
def test_unusable_texts_are_refused(name, X):
    with pytest.raises((ValueError, TypeError), match=r"(?i)document|text|sentence|word|tag|vocab"):
        make(name).fit(X)


@each(TEXTUAL)
def test_unusable_queries_are_refused(name):
    X, y = case(name)
    with pytest.raises(NotFittedError):
        answered(make(name), X)
    model = make(name).fit(X, y)
    for queries in [[3]], "a bare text":
        with pytest.raises((ValueError, TypeError), match=r"(?i)document|text|sentence|word"):
            answered(model, queries)


@each(TEXTUAL)
@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_text_is_refused(name, gap):
    X, y = case(name)
    model = make(name).fit(X, y)
    with pytest.raises((ValueError, TypeError)):
        answered(model, [*X, gap])
    with pytest.raises((ValueError, TypeError)):
        model.fit([*X, gap], y and [*y, ["A"]])


def test_tags_that_do_not_match_the_words_are_refused():
    X, y = case(TAGGER)
    for tags in y[1:], [[*y[0], "A"], *y[1:]]:
        with pytest.raises(ValueError, match=r"(?i)sentence"):
            make(TAGGER).fit(X, tags)


@each(TEXTUAL)
def test_odd_texts_are_learned_and_answered(name):
    odd = ["", " ", "\0", "a\0b", "\ud83d", "\u0301", "👩‍👩‍👧", "İß", "long" * 20_000]
    X, y = case(name)
    queries = [[], *([word] for word in odd)] if name == TAGGER else odd
    for more in [], queries:
        tags = y and y + [["A"] * len(words) for words in more]
        (found,) = said(name, X + more, tags, queries).values()
        assert len(found) == len(queries)
        assert set(found[1:]) <= set("ABC") if name == TAGGER else np.isfinite(found).all()


@each(TEXTUAL)
def test_the_container_changes_nothing_and_is_not_changed(name):
    X, y = case(name)
    expected, before = said(name, X, y, X), copy.deepcopy((X, y))
    backwards = np.arange(len(X))[::-1]
    holders = [tuple, iter, lambda X: np.array(X, object), lambda X: pd.Series(X, backwards)]
    holders += [pl.Series, *([np.array] if name in VECTORIZERS else [])]
    for hold in holders:
        assert_same(said(name, hold(X), y and hold(y), hold(X)), expected)
    assert (X, y) == before


@each(TEXTUAL)
@over_seeds
def test_reordering_texts(name, seed):
    (X, y), (queries, _) = case(name, seed), case(name, seed + 1)
    found = said(name, X[::-1], y and y[::-1], queries[::-1])
    assert_same({key: rows[::-1] for key, rows in found.items()}, said(name, X, y, queries), 1e-12)


@each(VECTORIZERS)
@over_seeds
def test_fitting_and_transforming_at_once_or_apart(name, seed):
    X, _ = case(name, seed)
    np.testing.assert_allclose(
        make(name).fit_transform(X).toarray(), *said(name, X, None, X).values()
    )


@over_seeds
def test_tags_of_another_type(seed):
    (X, y), (queries, _) = case(TAGGER, seed), case(TAGGER, seed + 1)

    def numbered(tags):
        return [list(map(ord, each)) for each in tags]

    expected = numbered(make(TAGGER).fit(X, y).predict(queries))
    assert make(TAGGER).fit(X, numbered(y)).predict(queries) == expected


@each(TEXTUAL)
def test_two_threads_equal_one(name):
    """There is enough text for the work to be shared out."""
    X, y = case(name, count=200)
    X, y = X * 300, y and y * 300
    assert_same(said(name, X, y, X, n_jobs=2), said(name, X, y, X, n_jobs=1))
