"""Bad input and invariances, for the estimators that take frames of mixed columns."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError

from briskfit.tables._encoder import FORMS
from tests.everywhere.estimators import FROM_FILES, answers, assert_same, each, make
from tests.everywhere.test_bad_input import LAYOUTS, ODD

pytestmark = pytest.mark.filterwarnings("ignore")

AUTO = FROM_FILES - {"TableEncoder"}


def over_seeds(test):
    few = settings(max_examples=2, phases=[Phase.generate])
    return few(given(seed=st.integers(0, 2**16))(test))


def case(name, seed=0, n_rows=48):
    """Two numbers, one with gaps, a category and a date; and a target that depends on them."""
    random = np.random.default_rng(seed)
    size, weight = np.round(random.uniform(0, 4, (2, n_rows)) * 2**16) / 2**16
    town = random.choice(["Oslo", "Lima", "北京"], n_rows)
    days = [datetime(2024, 1, 1) + timedelta(int(day)) for day in random.integers(0, 300, n_rows)]
    signal = size + (town == "Oslo") + random.normal(0, 0.5, n_rows)
    weight = pl.Series(np.where(weight < 0.5, np.nan, weight), nan_to_null=True)
    X = pl.DataFrame({"size": size, "weight": weight, "town": town, "day": days})
    return X, signal if name == "AutoRegressor" else (signal > np.median(signal)).astype(int)


def fitted(name, X, y, **changes):
    return make(name, **{"form": "scaled"} | changes).fit(X, y)


def said(name, X, y, queries, **changes):
    return answers(fitted(name, X, y, **changes), queries)


@each(FROM_FILES)
def test_unusable_rows_and_targets_are_refused(name):
    X, y = case(name)
    for rows, target in [(X[:0], y[:0]), (X.select(), y), (X, y[:-1]), (sp.eye_array(48), y)]:
        with pytest.raises(
            (ValueError, TypeError), match=r"(?i)row|sample|column|class|sparse|frame"
        ):
            fitted(name, rows, target)
    for value in np.nan, np.inf:
        with pytest.raises(ValueError, match=r"NaN|inf"):
            fitted(name, X, np.append(y[1:], value))


@each(FROM_FILES)
def test_unusable_queries_are_refused(name):
    X, y = case(name)
    with pytest.raises(NotFittedError):
        answers(make(name), X)
    model = fitted(name, X, y)
    for queries in X.drop("size"), X.with_columns(size=pl.lit("large")):
        with pytest.raises(ValueError, match="'size'"):
            answers(model, queries)


@each(FROM_FILES)
@pytest.mark.parametrize("oddity", [*ODD, "infinity"])
def test_odd_tables_give_finite_answers_or_an_error(name, oddity):
    X, y = case(name)
    spoil = ODD.get(oddity, lambda X, y: (np.where(X > 3.5, np.inf, X), y))
    cells, y = spoil(X["size", "weight"].fill_null(0).to_numpy(), y)
    X = pl.DataFrame(cells, ["size", "weight"], orient="row")
    filled = [form for form in FORMS if "codes" not in form]  # trees' forms keep NaN for missing
    for form in [""] if name in AUTO else filled:
        try:
            found = said(name, X, y, X, form=form)
        except ValueError as error:
            assert any(word in str(error) for word in ("sample", "class", "olumn")), error
        else:
            assert all(np.isfinite(values).all() for values in found.values()), form


@each(FROM_FILES)
def test_odd_queries_give_finite_answers(name):
    X, y = case(name)
    queries = X[:5].with_columns(
        size=pl.Series([None, np.nan, np.inf, 1e160, -1.7e308]),
        town=pl.Series([None, "", "Quito", "oslo", "Oslo"]),
        day=pl.Series([None, datetime.min, datetime.max, None, None]),
    )
    found = said(name, X, y, queries)
    assert all(len(values) == 5 and np.isfinite(values).all() for values in found.values())


@each(AUTO)
def test_memory_layout_changes_nothing_and_nothing_is_written(name, tmp_path):
    X, y = case(name)
    arrays = [X["size", "weight"].to_numpy(), y]
    expected = said(name, *arrays, arrays[0])
    for arrange in LAYOUTS.values():
        given = [arrange(array, tmp_path) for array in arrays]
        assert_same(said(name, *given, given[0]), expected, 1e-7)
        np.testing.assert_equal(given, arrays)


@each(AUTO)
def test_pandas_equals_polars_and_neither_is_changed(name):
    X, y = case(name)
    frame = X.to_pandas().set_index(np.arange(48)[::-1])
    assert_same(said(name, frame, pd.Series(y, frame.index), frame), said(name, X, y, X), 1e-7)
    assert_frame_equal(X, case(name)[0])
    assert_frame_equal(pl.from_pandas(frame), X)


@each(FROM_FILES)
@over_seeds
def test_shifting_and_rescaling_a_column(name, seed):
    (X, y), (queries, _) = case(name, seed), case(name, seed + 1, 12)
    moved = pl.col("size") + 1.7e9, pl.col("weight") * 2.0**-40
    found = said(name, X.with_columns(moved), y, queries.with_columns(moved))
    assert_same(found, said(name, X, y, queries), 1e-3)


@each(FROM_FILES)
@over_seeds
def test_queries_are_matched_by_name_and_answered_one_by_one(name, seed):
    (X, y), (queries, _) = case(name, seed), case(name, seed + 1, 12)
    model = fitted(name, X, y)
    expected = answers(model, queries)
    assert_same(answers(model, queries[:, ::-1].with_columns(spare=1)), expected)
    assert_same(
        answers(model, queries[3]), {key: rows[3:4] for key, rows in expected.items()}, 1e-6
    )


@over_seeds
def test_reordering_the_encoder_s_rows(seed):
    X, y = case("TableEncoder", seed)
    order = np.random.default_rng(seed).permutation(len(X))
    for form in FORMS:
        found = said("TableEncoder", X[order], y[order], X, form=form)
        assert_same(found, said("TableEncoder", X, y, X, form=form), 1e-6)


@over_seeds
def test_labels_of_another_type(seed):
    X, y = case("AutoClassifier", seed)
    labels = np.array(["NA", "猫"], object)
    expected = said("AutoClassifier", X, y, X)
    expected["predict"] = labels[expected["predict"]]
    assert_same(said("AutoClassifier", X, labels[y], X), expected)


@each(AUTO)
def test_two_threads_equal_one(name):
    X, y = case(name, n_rows=8_000)
    assert_same(said(name, X, y, X, n_jobs=2), said(name, X, y, X, n_jobs=1))
