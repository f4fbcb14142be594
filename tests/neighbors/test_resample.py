import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit.neighbors import (
    CondensedNearestNeighbour,
    EditedNearestNeighbours,
    KNeighborsClassifier,
    NearestNeighbors,
)
from tests.neighbors import oracle

X, Y = make_blobs([300, 60, 200], centers=[[0, 0], [4, 0], [0, 4]], random_state=0)


@parametrize_with_checks([EditedNearestNeighbours(), CondensedNearestNeighbour()])
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["all", "mode"])
@pytest.mark.parametrize("n_neighbors", [4, NearestNeighbors(n_neighbors=5)])
@pytest.mark.parametrize(
    ("strategy", "spared"),
    [("auto", [1]), ("all", []), ("majority", [1, 2]), ("not majority", [0]), ([2], [0, 1])],
)
def test_editing_matches_the_oracle(kind, n_neighbors, strategy, spared):
    labels = Y[oracle.nearest(oracle.distances(X, X), 5)[1][:, 1:]]
    if kind == "mode":
        labels = np.array([[oracle.vote(each, [1] * 4)] for each in labels])
    kept = (labels == Y[:, None]).all(axis=1) | np.isin(Y, spared)
    sampler = EditedNearestNeighbours(
        sampling_strategy=strategy, n_neighbors=n_neighbors, kind_sel=kind
    )
    assert_array_equal(sampler.fit_resample(X, Y)[0], X[kept])
    assert not kept.all()


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("strategy", ["auto", "all"])
def test_condensing_keeps_few_rows_that_get_the_rest_right(k, strategy):
    sampler = CondensedNearestNeighbour(sampling_strategy=strategy, n_neighbors=k, random_state=0)
    rows, labels = sampler.fit_resample(X, Y)
    dropped = np.delete(np.arange(len(X)), sampler.sample_indices_)
    assert KNeighborsClassifier(k).fit(rows, labels).score(X[dropped], Y[dropped]) == 1
    assert len(rows) < len(X) / 4
    assert (np.sum(labels == 1) == 60) == (strategy == "auto")


@pytest.mark.parametrize(
    ("table", "column"),
    [(pd.DataFrame, pd.Series), (pl.DataFrame, pl.Series), (sp.csr_array, np.ndarray.tolist)],
)
def test_containers_are_kept(table, column):
    rows, labels = EditedNearestNeighbours().fit_resample(table(X), column(Y))
    assert (type(rows), type(labels)) == (type(table(X)), type(column(Y)))
    assert list(labels) == list(EditedNearestNeighbours().fit_resample(X, Y)[1])
    assert rows.shape == (len(labels), 2)
