import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from briskfit._core import params
from briskfit._core.estimator import Estimator, expect_array, expect_indices


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (params.integer(1, 3), [1, 3, np.uint8(2)], [0, 4, 2.0, "2", None]),
        (params.real(0), [0, 1e308, np.float32(2)], [-1e-300, np.inf, np.nan, "1"]),
        (params.real(0, np.inf, "(]"), [np.inf], [0, np.nan]),
        (params.fraction(), [1.0, np.float32(0.5)], [1, 0.0, 1.1]),
        (params.one_of("a", "b"), ["a", np.str_("b")], ["A", None, np.array(["a"])]),
        (params.having("fit"), [type("Fits", (), {"fit": print})], [object()]),
        (params.BOOLEAN, [True, np.False_], [1, "True", None]),
        (params.ARRAY, [[1], (1,), np.ones(2)], ["ab", {}, 1, np.float64(1)]),
        (params.RANDOM_STATE, [None, 2**32 - 1, np.random.RandomState(0)], [-1, 2**32, 0.5]),
        (params.N_JOBS, [None, -2, 8], [0, 1.0]),
    ],
)
def test_rules(rule, good, bad):
    assert all(rule.accepts(value) for value in good)
    assert not any(rule.accepts(value) for value in bad)


class Model(Estimator):
    _rules = {"depth": params.NONE | params.integer(1), "absent": params.NONE}

    def __init__(self, depth=None):
        self.depth = depth

    def fit(self, X, y):
        return self


@pytest.mark.parametrize("kind", [ValueError, TypeError])
def test_an_error_names_the_parameter_its_value_and_what_would_work(kind):
    Model(3)._check_params()
    with pytest.raises(kind) as caught:
        Model(0)._check_params()
    assert str(caught.value) == ("In Model, 'depth' must be None or an integer in [1, inf), not 0.")


def test_an_unfitted_estimator_says_so():
    with pytest.raises(NotFittedError, match="Model instance is not fitted"):
        Model()._require("coef_")


def test_checks_of_stored_arrays():
    sound = np.zeros((2, 3))
    expect_array("coef", sound, np.floating, None, 3)
    swapped = sound.astype(sound.dtype.newbyteorder())
    for wrong in (sound.tolist(), sound.astype(int), swapped, sound[0], sound.T):
        with pytest.raises(ValueError, match="coef"):
            expect_array("coef", wrong, np.floating, None, 3)
    expect_indices("rows", np.array([0, 2]), 3)
    expect_indices("rows", np.array([], int), 0)
    for wrong in (-1, 3):
        with pytest.raises(ValueError, match="out of range"):
            expect_indices("rows", np.array([0, wrong]), 3)
