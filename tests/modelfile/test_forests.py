"""A learner with compiled loops, through the file."""

import contextlib
import zipfile

import numpy as np
import pandas as pd
import pytest

import briskfit
from briskfit.ensemble import RandomForestClassifier
from briskfit.model_selection import GridSearchCV
from tests.modelfile import peers
from tests.modelfile.editing import altered, read_members, write_members

X = pd.DataFrame(peers.HOLES, columns=list("abcd")).assign(e=pd.Categorical(list("xyz") * 8))
y = np.array(["no", "yes", "yes"] * 7 + ["no"] * 3, object)


def test_a_tuned_forest_of_many_trees_comes_back_the_same_from_few_members(reloaded, path):
    grid = {"max_depth": [2, None]}
    search = GridSearchCV(RandomForestClassifier(300, random_state=0), grid, cv=2).fit(X, y)
    expected = search.predict_proba(X)  # before saving, so that the forest has filled its caches
    found = reloaded(search)
    np.testing.assert_array_equal(found.predict_proba(X), expected)
    np.testing.assert_array_equal(found.predict(X), search.predict(X))
    assert len(zipfile.ZipFile(path).namelist()) < 20


@pytest.mark.filterwarnings("ignore")
def test_an_altered_forest_is_refused_or_predicts_within_bounds(path):
    briskfit.save(RandomForestClassifier(3, random_state=0).fit(X, y), path)
    members, random, used = read_members(path), np.random.default_rng(0), 0
    for _ in range(400):
        write_members(path, altered(members, random))
        # A kernel that leaves its arrays raises IndexError, when bounds are checked.
        with contextlib.suppress(ValueError, TypeError):
            assert len(briskfit.load(path).predict_proba(X)) == len(X)
            used += 1
    assert 0 < used < 400
