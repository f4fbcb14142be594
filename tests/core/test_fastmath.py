import numpy as np
import pytest
from scipy.special import expit

from briskfit._core.fastmath import exp, log, log1p_unit, sigmoid, tanh
from briskfit._core.kernel import kernel


@kernel(reorder=True)
def apply_all(x, out):
    for index in range(len(x)):
        out[0, index], out[1, index] = exp(x[index]), log(x[index])
        out[2, index], out[3, index] = sigmoid(x[index]), tanh(x[index])
        out[4, index] = log1p_unit(x[index])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_match_numpy_over_the_whole_range(dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    sizes = 2.0 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, 5000)
    edges = [0, 1, np.inf, -np.inf, np.nan, limits.max, np.log(limits.max) - 1e-3]
    x = np.r_[sizes, -sizes, rng.uniform(-800, 800, 5000), rng.normal(size=5000), edges]
    x = x.astype(dtype)
    found = np.empty((5, len(x)), dtype)
    apply_all(x, found)
    with np.errstate(all="ignore"):
        expected = np.array([f(x.astype(float)) for f in (np.exp, np.log, expit, np.tanh)], dtype)
    close = {"rtol": 4 * limits.eps, "atol": 3 * limits.tiny}
    np.testing.assert_allclose(found[:4], expected, **close)
    unit = (x >= 0) & (x <= 1)
    np.testing.assert_allclose(found[4, unit], np.log1p(x[unit].astype(float)), **close)
