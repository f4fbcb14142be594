import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from briskfit._core import inputs
from briskfit._core.inputs import check_features, compressed

X = np.arange(6.0).reshape(3, 2)


def checked(X, **options):
    return check_features(BaseEstimator(), X, reset=True, **options)


@pytest.mark.parametrize(
    "given",
    [
        X.tolist(),
        X.astype(int),
        X.astype(">f8"),
        X.astype(object),
        pd.DataFrame(X),
        pl.DataFrame(X),
    ],
)
def test_anything_numeric_becomes_native_floats(given):
    found = checked(given)
    assert (type(found), found.dtype, found.tolist()) == (np.ndarray, np.float64, X.tolist())


def test_floats_are_not_copied():
    for given in (X, X.astype(np.float32), X.T, X[::2]):
        assert checked(given) is given


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (X[:0], "0 sample"),
        (X[:, :0], "0 feature"),
        (X[0], "Expected 2D"),
        (X[None], "dim 3"),
        (X * 1j, "Complex"),
        ([["a"]], "could not convert"),
        (sp.csr_array(X), "Sparse data"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        checked(given)


def test_columns_are_recorded_and_compared():
    model, frame = BaseEstimator(), pd.DataFrame(X, columns=["a", "b"])
    check_features(model, frame, reset=True)
    with pytest.raises(ValueError, match="same order"):
        check_features(model, frame[["b", "a"]], reset=False)
    with pytest.warns(UserWarning, match="feature names"):
        check_features(model, X, reset=False)
    check_features(model, X, reset=True)
    assert vars(model) == {"n_features_in_": 2}
    with pytest.raises(ValueError, match="has 3 features"):
        check_features(model, X.T, reset=False)


@pytest.mark.parametrize("cells_per_block", [2, 100])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sp.csr_array])
def test_nan_and_infinity(monkeypatch, cells_per_block, form):
    monkeypatch.setattr(inputs, "_CELLS_PER_BLOCK", cells_per_block)

    def check(value, finite):
        return checked(form(np.where(X == 5, value, X)), sparse="csr", finite=finite)

    check(1.7e308, True)
    check(np.nan, "allow-nan")
    check(np.inf, False)
    with pytest.raises(ValueError, match="NaN"):
        check(np.nan, True)
    with pytest.raises(ValueError, match="infinity"):
        check(-np.inf, "allow-nan")


def test_a_sparse_matrix_is_made_canonical_without_changing_the_callers():
    indices = np.array([1, 0, 1], np.int64)
    matrix = sp.csr_array(([1.0, 2.0, 3.0], indices, np.array([0, 3], np.int64)), shape=(1, 2))
    found = compressed(checked(matrix, sparse="csr"))
    assert (found.data.tolist(), found.indices.tolist()) == ([2, 4], [0, 1])
    assert (found.indices.dtype, found.indptr.dtype) == (np.int32, np.int64)
    assert matrix.indices.tolist() == [1, 0, 1]


@pytest.mark.parametrize("index", [-1, 7])
@pytest.mark.parametrize("wanted", ["csr", "csc"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "offsets"])
def test_indices_out_of_range_never_pass(form, wanted, index):
    matrix = sp.csr_array(X).asformat("csr" if form == "offsets" else form)
    if form == "lil":
        matrix.rows[1][0] = index
    else:
        getattr(matrix, {"coo": "col", "offsets": "indptr"}.get(form, "indices"))[-1] = index
    with pytest.raises(ValueError, match="outside its shape"):
        checked(matrix, sparse=wanted)


@pytest.mark.parametrize("form", ["csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_sparse_format_is_taken(form):
    found = checked(sp.csr_array(X).asformat(form), sparse="csr")
    assert (found.format, found.toarray().tolist()) == ("csr", X.tolist())
