import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

from briskfit.model_selection._folds import list_folds


def outcome(split):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            folds = [(train.tolist(), test.tolist()) for train, test in split()]
        except ValueError as error:
            return str(error)
    return folds, any("least populated" in str(each.message) for each in caught)


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("labels", [np.arange(6), np.array(list("zebras")), np.arange(6) / 2])
@given(codes=st.lists(st.integers(0, 5), min_size=8, max_size=60), count=st.integers(2, 5))
def test_stratified_folds_are_scikit_learns(labels, seed, codes, count):
    cv, y = StratifiedKFold(count, shuffle=seed is not None, random_state=seed), labels[codes]
    assert outcome(lambda: list_folds(cv, y, y, {})) == outcome(lambda: cv.split(y, y))


def test_a_hundred_thousand_classes(monkeypatch):
    monkeypatch.setattr(StratifiedKFold, "split", None)
    y = np.random.default_rng(0).permutation(200_000) // 2 + 10**9
    for train, test in list_folds(StratifiedKFold(2), y, y, {}):
        assert len(set(y[train])) == len(set(y[test])) == 100_000


@pytest.mark.parametrize(
    "cv",
    [
        LeaveOneOut(),
        KFold(40, shuffle=True, random_state=0),
        StratifiedKFold(40),
        ShuffleSplit(test_size=1, random_state=0),
        TimeSeriesSplit(60, gap=1),
    ],
)
def test_many_folds_are_the_splitters(cv):
    y = np.arange(100) % 2
    assert outcome(lambda: list_folds(cv, y, y, {})) == outcome(lambda: cv.split(y, y))


def test_leaving_one_out_takes_memory_by_the_row():
    y = np.zeros(2000)
    tracemalloc.start()
    folds = list_folds(LeaveOneOut(), y, y, {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * len(folds)
