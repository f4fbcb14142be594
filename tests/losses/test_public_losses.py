import numpy as np
import pytest
from numpy.testing import assert_allclose

from briskfit import losses

# The value for a target of 1 and a score of -2.
VALUES = {
    "absolute_error": 3,
    "epsilon_insensitive": 2.9,
    "exponential": np.exp(2),
    "gamma": np.exp(2) - 2,
    "hinge": 3,
    "huber": 2.5,
    "log_loss": np.log1p(np.exp(2)),
    "modified_huber": 8,
    "perceptron": 2,
    "poisson": np.exp(-2) + 2,
    "quantile": 1.5,
    "squared_epsilon_insensitive": 2.9**2,
    "squared_error": 4.5,
    "squared_hinge": 9,
    "zero_one": 1,
}


@pytest.mark.parametrize("name", sorted(set(losses.__all__) - {"multinomial"}))
def test_value_and_derivatives(name):
    loss, y, score = getattr(losses, name), [[0], [1]], np.linspace(-3.03, 3, 20)
    assert loss(1, -2) == pytest.approx(VALUES[name])
    assert np.isnan(loss(1, np.nan))
    for order in 0, 1:
        above, below = (loss(y, score + step, derivative=order) for step in (1e-6, -1e-6))
        assert_allclose(loss(y, score, derivative=order + 1), (above - below) / 2e-6, atol=1e-6)


def test_multinomial_with_two_classes_is_the_log_loss():
    y, scores = [0, 1, 1], np.array([[0, 2.0], [0, 0.5], [0, -1]])
    assert_allclose(losses.multinomial(y, scores), losses.log_loss([-1, 1, 1], scores[:, 1]))
    for order in 1, 2:
        expected = losses.log_loss(y, scores[:, 1], derivative=order)
        assert_allclose(losses.multinomial(y, scores, derivative=order)[:, 1], expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: losses.hinge([1, 2], 0), "0 and 1"),
        (lambda: losses.hinge(1, 0, derivative=3), "derivative"),
        (lambda: losses.quantile(1, 0, 2), "level"),
        (lambda: losses.multinomial([2], [[0, 0]]), "class numbers"),
        (lambda: losses.multinomial([0, 1], [[0, 0]]), "shape"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
