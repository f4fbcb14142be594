"""The short ways in give what scikit-learn's checks give."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from briskfit._core.frames import unwrapped
from briskfit._core.inputs import FLOATS, check_features, plain_features

CELLS = np.arange(6.0).reshape(3, 2)
NAMED = pd.DataFrame(CELLS, columns=["a", "b"])
PLAIN = {
    "array": CELLS,
    "integers": CELLS.astype(int),
    "sparse": sp.csr_array(CELLS),
    "pandas": NAMED,
    "reordered": NAMED[["b", "a"]],
    "narrower": NAMED[["a"]],
    "numbered": pd.DataFrame(CELLS),
    "float32": NAMED.astype("f4"),
    "mixed": NAMED.astype({"a": bool, "b": int}),
    "polars": pl.DataFrame({"a": [1, None, 3], "b": [0.5, 1, 2]}),
}
UNUSUAL = {
    "no rows": NAMED[:0],
    "no columns": NAMED[[]],
    "nullable": NAMED.astype("Int64"),
    "text": NAMED.assign(a="x"),
    "half named": NAMED.set_axis(["a", 1], axis=1),
    "repeated": NAMED.set_axis(["a", "a"], axis=1),
    "complex": CELLS.astype(complex),
    "polars float32": pl.DataFrame({"a": [1, 2], "b": [3, 4]}).cast(pl.Float32),
}
TABLES = PLAIN | UNUSUAL


def ours(model, X, reset):
    return check_features(model, X, reset=reset, sparse="csr", finite=False)


def theirs(model, X, reset):
    options = {"dtype": list(FLOATS), "accept_sparse": "csr", "ensure_all_finite": False}
    return validate_data(model, X, reset=reset, **options)


def outcome(check, fitted_on, X, reset):
    model = BaseEstimator()
    check(model, fitted_on, True)
    with warnings.catch_warnings(action="error"):
        try:
            X = check(model, X, reset)
        except Exception as error:
            return type(error), str(error)
    return X.dtype, repr(X.toarray() if sp.issparse(X) else X), repr(sorted(vars(model).items()))


@pytest.mark.parametrize("reset", [True, False])
@pytest.mark.parametrize("fitted_on", ["array", "pandas"])
@pytest.mark.parametrize("name", TABLES)
def test_same_result_error_or_warning(name, fitted_on, reset):
    arguments = TABLES[fitted_on], TABLES[name], reset
    assert outcome(ours, *arguments) == outcome(theirs, *arguments)


@pytest.mark.parametrize("name", TABLES)
def test_only_plain_tables_take_the_short_way(name):
    found = plain_features(BaseEstimator(), TABLES[name], True, sparse="csr")
    assert (found is not None) == (name in PLAIN)


def test_only_series_of_plain_numbers_are_unwrapped():
    for series in pd.Series([1, 2]), pl.Series([1, 2]):
        assert unwrapped(series).tolist() == [1, 2]
    for other in pd.Series([1, None], dtype="Int64"), pd.Series(["a"]), pl.Series(["a"]), [1]:
        assert unwrapped(other) is other
