"""The right answer or a clear error: no crash, silent NaN or change to the caller's data."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

from tests.everywhere.estimators import (
    CLASSIFIERS,
    EVERY,
    REGRESSORS,
    SPARSE,
    WEIGHTED,
    answers,
    assert_same,
    each,
    fit,
    make,
    named,
    table,
)

pytestmark = pytest.mark.filterwarnings("ignore")

SUPERVISED = CLASSIFIERS | REGRESSORS
ASKED = EVERY - named("Condensed", "Edited")  # the samplers take no rows after `fit`


def with_cell(array, value):
    changed = array.astype(float)
    changed.flat[8] = value
    return changed


def sound_answers(name, X, y, queries, sample_weight=None):
    """Finite answers, or None after a `ValueError` or a warning that is not NumPy's own."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            found = answers(fit(name, X, y, sample_weight), queries)
        except ValueError as error:
            assert not isinstance(error, np.linalg.LinAlgError), error
            assert not any(
                words in str(error) for words in ("broadcast", "zero-size", "reshape")
            ), error
            return None
    if not all(np.isfinite(values).all() for values in found.values()):
        assert any(each.category is UserWarning for each in caught), found
        return None
    if "predict_proba" in found:
        np.testing.assert_allclose(found["predict_proba"].sum(axis=1), 1, rtol=1e-6)
    return found


@each(EVERY)
@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X[:0],
        lambda X: X[:, :0],
        lambda X: X[:, :, None],
        lambda X: with_cell(X, np.inf),
        lambda X: X + 1j,
    ],
    ids=["no rows", "no columns", "three dimensions", "infinity", "complex"],
)
def test_unusable_rows_are_refused(name, spoil):
    X, y = table(name)
    spoilt = spoil(X)
    if name.startswith("HistGradient") and np.isinf(spoilt).any():
        assert sound_answers(name, spoilt, y, spoilt)  # as in scikit-learn, it is the largest value
        return
    with pytest.raises(ValueError, match=r"(?i)sample|feature|dim|inf|complex|column|integer"):
        fit(name, spoilt, y[: len(spoilt)])


@each(ASKED)
def test_unusable_queries_are_refused(name):
    X, y = table(name)
    with pytest.raises(NotFittedError):
        answers(make(name), X)
    model = fit(name, X, y)
    for queries in (np.hstack([X, X]), X[:, 1:], X[:, :, None]):
        with pytest.raises(ValueError, match=r"feature|column|dim"):
            answers(model, queries)


@each(SUPERVISED)
def test_unusable_targets_are_refused(name):
    X, y = table(name)
    for target in (y[:-1], with_cell(y, np.nan), with_cell(y, np.inf), y[:, None, None]):
        with pytest.raises(ValueError, match=r"inconsistent|NaN|inf|dim|shape|label type"):
            fit(name, X, target)


@each(WEIGHTED)
def test_unusable_weights_are_refused(name):
    X, y = table(name)
    ones = np.ones(len(X))
    for weights in (with_cell(ones, -1), with_cell(ones, np.nan), 0 * ones, ones[1:], 1e308 * ones):
        with pytest.raises(ValueError, match=r"weight|inconsistent"):
            fit(name, X, y, weights)


ODD = {
    "one row": lambda X, y: (X[:1], y[:1]),
    "one class": lambda X, y: (X, np.ones_like(y)),
    "equal rows": lambda X, y: (np.ones_like(X), y),
    "zeros": lambda X, y: (np.zeros_like(X), y),
    "one cell missing": lambda X, y: (with_cell(X, np.nan), y),
    "all cells missing": lambda X, y: (np.full(X.shape, np.nan), y),
    "huge": lambda X, y: (X * 3e307, y),
    "huge of both signs": lambda X, y: ((X - 2.5) * 6e307, y),
    "squares overflow": lambda X, y: (X * 1e160, y),
    "tiny": lambda X, y: (X * 1e-310, y),
    "squares vanish": lambda X, y: (X * 1e-170, y),
}


@each(EVERY)
@pytest.mark.parametrize("oddity", ODD)
def test_odd_tables_give_finite_answers_or_an_error(name, oddity):
    X, y = ODD[oddity](*table(name))
    found = sound_answers(name, X, y, X)
    if found and name in CLASSIFIERS:
        assert set(found["predict"]) <= set(y)
    if oddity == "one cell missing" and name in SUPERVISED:
        assert bool(found) == get_tags(make(name)).input_tags.allow_nan


@each(ASKED - named("RadiusNeighbors"))
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e160, 1.7e308])
def test_an_odd_query_gives_no_silent_nan(name, value):
    X, y = table(name)
    try:
        found = answers(fit(name, X, y), np.full((1, X.shape[1]), value))
    except ValueError:
        return
    assert not any(np.isnan(values).any() for values in found.values()), found


@each(REGRESSORS)
@pytest.mark.parametrize("unit", [1e-300, 1e160, 1e307])
def test_extreme_targets_give_finite_answers_or_an_error(name, unit):
    X, y = table(name)
    sound_answers(name, X, y * unit, X)


@each(WEIGHTED)
@pytest.mark.parametrize("weight", [1e-300, 1e300])
def test_extreme_weights_give_finite_answers_or_an_error(name, weight):
    X, y = table(name)
    sound_answers(name, X, y, X, np.full(len(X), weight))


@each(EVERY - named("CategoricalHMM"))
def test_a_constant_column_is_no_obstacle(name):
    X, y = table(name)
    X[:, 3] = 2
    assert sound_answers(name, X, y, X)


def mapped(array, folder):
    file = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(file, array)
    return np.load(file, mmap_mode="r")


def unaligned(array, folder):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "as it is": lambda array, folder: array.copy(),
    "by columns": lambda array, folder: np.array(array, order="F"),
    "strided backwards": lambda array, folder: array[::-1].repeat(2, axis=0)[::-2],
    "big-endian": lambda array, folder: array.astype(array.dtype.newbyteorder(">")),
    "mapped and read-only": mapped,
    "unaligned": unaligned,
}


@each(EVERY)
def test_memory_layout_changes_nothing_and_nothing_is_written(name, tmp_path):
    arrays = [*table(name), *([np.linspace(1, 2, 48)] if name in WEIGHTED else [])]
    expected = answers(fit(name, *[array.copy() for array in arrays]), arrays[0].copy())
    for arrange in LAYOUTS.values():
        given = [arrange(array, tmp_path) for array in arrays]
        writable = [array.flags.writeable for array in given]
        assert_same(answers(fit(name, *given), given[0]), expected, 1e-7)
        np.testing.assert_equal(given, arrays)
        assert [array.flags.writeable for array in given] == writable


def untidy(X):
    """Each cell is stored as two halves, in falling order, under 64-bit indices."""
    tidy = sp.csr_array(X[::-1])
    matrix = sp.csr_array(X)
    matrix.data = tidy.data[::-1].repeat(2) / 2
    matrix.indices = tidy.indices[::-1].repeat(2).astype(np.int64)
    matrix.indptr = 2 * matrix.indptr.astype(np.int64)
    return matrix


@each(SPARSE)
def test_untidy_sparse_rows_equal_tidy_ones_and_stay_as_they_are(name):
    X, y = table(name)
    matrix, tidy = untidy(X), sp.csr_array(X)
    assert_same(answers(fit(name, matrix, y), matrix), answers(fit(name, tidy, y), tidy), 1e-7)
    np.testing.assert_array_equal(matrix.indices, untidy(X).indices)
    np.testing.assert_array_equal(matrix.data, untidy(X).data)


@each(SPARSE)
@pytest.mark.parametrize("index", [-1, 4])
def test_sparse_indices_outside_the_matrix_are_refused(name, index):
    X, y = table(name)
    matrix = sp.csr_array(X)
    model = fit(name, matrix.copy(), y)
    matrix.indices[5] = index
    with pytest.raises(ValueError, match="outside"):
        fit(name, matrix, y)
    if name in ASKED:
        with pytest.raises(ValueError, match="outside"):
            answers(model, matrix)


@each(EVERY - SPARSE)
def test_sparse_rows_are_refused_where_they_are_not_supported(name):
    X, y = table(name)
    with pytest.raises((TypeError, ValueError), match=r"(?i)sparse"):
        fit(name, sp.csr_array(X), y)
