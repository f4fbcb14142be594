import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.class_weight import compute_sample_weight

from briskfit._core.targets import check_target, check_weights, encode_labels, weigh_classes


def test_targets():
    assert check_target(None, pd.Series([1, 2]), 2, numeric=True).dtype == np.float64
    assert check_target(None, ["a", "b"], 2, numeric=False).tolist() == ["a", "b"]
    assert check_target(None, [[1, 2]], 1, numeric=True, multi_output=True).shape == (1, 2)
    with pytest.warns(DataConversionWarning):
        assert check_target(None, [[1], [2]], 2, numeric=True).shape == (2,)


@pytest.mark.parametrize("numeric", [True, False])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        (np.ones(3), r"inconsistent numbers of samples: \[2, 3\]"),
        (np.array([1, np.nan]), "NaN"),
        (np.array([1, np.inf]), "infinity"),
        (np.ones((2, 2)), "1d array"),
    ],
)
def test_bad_targets(y, message, numeric):
    with pytest.raises(ValueError, match=message):
        check_target(None, y, 2, numeric=numeric)


@pytest.mark.parametrize(
    "y",
    [
        np.array([127, 0, 127], np.int8),
        np.array([5, 2, 5], np.uint64),
        np.array([-1, 10**10, -1]),
        np.array([True, False, True]),
        np.array([2.0, -1.0, 2.0]),
        np.array(["b", "好", "b"]),
        np.array(["b", "a", "b"], object),
    ],
)
def test_labels_are_coded_as_numpy_would(y):
    classes, codes = encode_labels(y)
    assert (classes.dtype, codes.dtype) == (y.dtype, np.int32)
    assert classes.tolist() == np.unique(y).tolist()
    assert classes[codes].tolist() == y.tolist()


@pytest.mark.parametrize("y", [np.array([0.5, 1]), np.array(["a", None]), np.array([1, 2], object)])
def test_what_is_not_a_label(y):
    with pytest.raises(ValueError, match="Unknown label type"):
        encode_labels(y)


def test_weights():
    assert check_weights(None, 2) is None
    assert check_weights(3, 2).tolist() == [3, 3]
    assert check_weights(pd.Series([0, 2]), 2).dtype == np.float64


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "shape"),
        ([[1, 1]], "shape"),
        ([1, -2], "row 1 has -2"),
        ([0, 0], "zero"),
        ([1, np.nan], "NaN"),
        ([1e308, 1e308], "too large"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        check_weights(weights, 2)


def test_class_weights():
    y = np.array(list("aaabc"))
    classes, codes = encode_labels(y)
    for choice in ("balanced", {"b": 3}):
        expected = compute_sample_weight(choice, y)
        np.testing.assert_allclose(weigh_classes(choice, classes, codes, None), expected)
    weighted = weigh_classes("balanced", classes, codes, np.array([1.0, 1, 4, 2, 0]))
    np.testing.assert_allclose(np.bincount(codes, weighted), [4, 4, 0])
    for choice in ({"a": -1}, dict.fromkeys("abc", 0)):
        with pytest.raises(ValueError, match="class_weight"):
            weigh_classes(choice, classes, codes, None)
