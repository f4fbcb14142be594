"""Every estimator through a model file and through pickle."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import briskfit
from briskfit._switch import MIRRORS
from tests.everywhere.estimators import (
    CLASSIFIERS,
    FOUND,
    NUMERIC,
    SPARSE,
    answers,
    assert_same,
    each,
    fit,
    make,
    table,
)
from tests.everywhere.samples import sample, sample_answers

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def reloaded(tmp_path):
    def through_a_file(model):
        briskfit.save(model, tmp_path / "model.brisk")
        return briskfit.load(tmp_path / "model.brisk")

    return through_a_file


def test_the_finder_reaches_every_family():
    families = {kind.__module__.split(".")[1] for kind in FOUND.values()}
    mirrored = {name.split(".")[1] for name in MIRRORS.values()}
    assert families >= mirrored


@each(FOUND)
def test_a_fitted_model_comes_back_the_same(name, reloaded):
    model, queries = sample(name)
    before = reloaded(model)  # a model may fill caches when it is first asked
    expected = sample_answers(model, queries)
    for copy in before, reloaded(model), pickle.loads(pickle.dumps(model)):
        assert repr(copy) == repr(model)
        assert {key for key in dir(copy) if key[0] != "_"} == {
            key for key in dir(model) if key[0] != "_"
        }
        assert_same(sample_answers(copy, queries), expected)


@each(FOUND)
def test_an_unfitted_model_comes_back_the_same(name, reloaded):
    assert repr(reloaded(make(name))) == repr(make(name))


@each(NUMERIC)
def test_a_model_of_other_input_comes_back_the_same(name, reloaded):
    X, y = table(name)
    y = np.array(["a", "b", "猫"], object)[y] if name in CLASSIFIERS else y
    for rows in [pd.DataFrame(X).add_prefix("列"), *([sp.csr_array(X)] if name in SPARSE else [])]:
        model = fit(name, rows, y)
        assert_same(answers(reloaded(model), rows), answers(model, rows))


@each([name for name in NUMERIC if hasattr(make(name), "partial_fit")])
def test_a_loaded_model_learns_on_as_the_saved_one_does(name, reloaded):
    X, y = table(name)
    model = make(name)
    model.partial_fit(X[:24], y[:24], **({"classes": [0, 1, 2]} if name in CLASSIFIERS else {}))
    copy = reloaded(model)
    found, expected = (answers(one.partial_fit(X[24:], y[24:]), X) for one in (copy, model))
    assert_same(found, expected)
