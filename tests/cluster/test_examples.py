import pytest

from examples import k_means_digits


def test_irises_and_digits():
    (irises, iris_agreement), (digits, digit_agreement) = k_means_digits.main()
    assert irises.inertia_ == pytest.approx(78.851, abs=1e-3)
    assert iris_agreement == pytest.approx(0.73, abs=0.01)
    assert digits.inertia_ < 1.166e6
    assert digit_agreement > 0.65
