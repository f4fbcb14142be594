import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from briskfit._core import losses, multinomial
from briskfit._core.kernel import kernel

PARAMETER, STEP = 0.3, 1e-6

# Each in terms of the target, the score, the error and the margin.
FORMULAS = {
    "SQUARED": lambda y, r, e, m: e**2 / 2,
    "ABSOLUTE": lambda y, r, e, m: abs(e),
    "HUBER": lambda y, r, e, m: np.where(abs(e) < 0.3, e**2 / 2, 0.3 * (abs(e) - 0.15)),
    "QUANTILE": lambda y, r, e, m: np.maximum(-0.3 * e, 0.7 * e),
    "EPSILON_INSENSITIVE": lambda y, r, e, m: np.maximum(0, abs(e) - 0.3),
    "SQUARED_EPSILON_INSENSITIVE": lambda y, r, e, m: np.maximum(0, abs(e) - 0.3) ** 2,
    "POISSON": lambda y, r, e, m: np.exp(r) - y * r,
    "GAMMA": lambda y, r, e, m: r + y * np.exp(-r),
    "LOG": lambda y, r, e, m: np.logaddexp(0, -m),
    "EXPONENTIAL": lambda y, r, e, m: np.exp(-m),
    "HINGE": lambda y, r, e, m: np.maximum(0, 1 - m),
    "PERCEPTRON": lambda y, r, e, m: np.maximum(0, -m),
    "SQUARED_HINGE": lambda y, r, e, m: np.maximum(0, 1 - m) ** 2,
    "MODIFIED_HUBER": lambda y, r, e, m: np.where(m < -1, -4 * m, np.maximum(0, 1 - m) ** 2),
}


def terms(loss, y, raw, weights):
    out = np.empty((3, len(raw)), raw.dtype)
    losses.evaluate_rows(loss, PARAMETER, y, raw, weights, *out)
    return out


@kernel
def one_row(loss, y, raw):
    return losses.evaluate(loss, PARAMETER, y, raw)


@pytest.mark.parametrize("name", FORMULAS)
def test_every_loss_has_its_formula_and_numerical_derivatives(name):
    rng, loss = np.random.default_rng(0), getattr(losses, name)
    y, raw, weights = rng.integers(2, size=99) * 1.0, rng.normal(0, 2, 99), rng.random(99)
    found = terms(loss, y, raw, weights)
    assert_allclose(found[0], weights * FORMULAS[name](y, raw, raw - y, (2 * y - 1) * raw), 1e-12)
    slopes = (terms(loss, y, raw + STEP, weights) - terms(loss, y, raw - STEP, weights)) / STEP / 2
    assert_allclose(found[1:], slopes[:2], 1e-6, 1e-8)
    assert_allclose(terms(loss, y, raw.astype(np.float32), weights), found, 1e-5, 1e-6)
    singly = [one_row(loss, *pair) for pair in zip(y, raw, strict=True)]
    assert_allclose(np.transpose(singly) * weights, found, 1e-12)


def test_log_loss_keeps_its_precision_far_from_the_boundary():
    y, raw = np.array([1.0, 0, 0, 1]), np.array([50.0, -50, 1e4, -1e4])
    value, gradient, _ = terms(losses.LOG, y, raw, np.ones(4))
    assert_allclose(value, [np.exp(-50), np.exp(-50), 1e4, 1e4], 1e-14)
    assert_allclose(gradient, [-np.exp(-50), np.exp(-50), 1, -1], 1e-14)


def test_a_row_of_weight_zero_adds_nothing_even_if_it_overflows():
    assert not terms(losses.POISSON, np.ones(1), np.array([1e4]), np.zeros(1)).any()


def class_terms(codes, raw, weights):
    raw = np.ascontiguousarray(raw.T)
    values, gradients, hessians = np.empty(len(codes)), np.empty_like(raw), np.empty_like(raw)
    scratch = multinomial.class_scratch(raw)
    for start, stop in (0, 7), (7, len(codes)):
        multinomial.evaluate_classes(
            codes, raw, weights, start, stop, scratch, values, gradients, hessians
        )
    return values, gradients.T, hessians.T


def test_multinomial_loss_in_both_layouts():
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(3, size=300), rng.random(300)
    raw = rng.normal(0, 2, (300, 3)) + 1000
    values, gradients, hessians = class_terms(codes, raw, weights)
    assert_allclose(values, weights * (logsumexp(raw, 1) - raw[range(300), codes]), atol=1e-12)
    for label, step in enumerate(STEP * np.eye(3)):
        above, below = (class_terms(codes, raw + side * step, weights) for side in (1, -1))
        assert_allclose(gradients[:, label], (above[0] - below[0]) / STEP / 2, atol=1e-6)
        assert_allclose(hessians[:, label], (above[1] - below[1])[:, label] / STEP / 2, atol=1e-6)

    scores = raw.copy()
    assert multinomial.softmax_gradient(codes, scores, weights) == pytest.approx(values.sum())
    assert_allclose(scores, gradients, atol=1e-14)
    scores = raw.copy()
    multinomial.softmax(scores)
    assert_allclose(scores, softmax(raw, 1), 1e-13)
