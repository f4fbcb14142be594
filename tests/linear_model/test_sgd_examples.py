import numpy as np
import pytest

from examples import boston, feature_selection


def test_boston(data_folder):
    errors = boston.errors(data_folder / "boston_housing.csv")
    exact, descent, ridge = (np.mean(errors[name]) for name in ("normal equations", "SGD", "ridge"))
    standard_error = 4.6 / np.sqrt(30)  # the reference figures come from other random splits
    assert [exact, descent, ridge] == pytest.approx([23.9, 24.0, 23.9], abs=standard_error)
    assert [descent, ridge] == pytest.approx([exact, exact], rel=0.01)


def test_planted_noise_columns_are_dropped():
    chosen = feature_selection.chosen_columns()
    assert chosen.pop("low variance") == ["a", "b", "c", "noise 1", "noise 2", "noise 3"]
    assert list(chosen.values()) == [["a", "b", "c"]] * 4
