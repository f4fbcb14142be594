import numpy as np
import pytest
from numpy.testing import assert_allclose

from briskfit.ensemble._quantiles import quantiles


@pytest.mark.parametrize("level", [0.01, 0.5, 0.75, 0.99])
@pytest.mark.parametrize("method", ["linear", "inverted_cdf"])
def test_quantiles_are_those_of_repeated_rows(method, level):
    rng = np.random.default_rng(0)
    values, weights = rng.integers(0, 40, 500) / 4, rng.integers(1, 4, 500)
    groups = rng.geometric(0.2, 500)
    found = quantiles(values, weights.astype(float), groups, level, interpolate=method == "linear")
    for group, quantile in enumerate(found):
        repeated = values[groups == group].repeat(weights[groups == group])
        expected = np.quantile(repeated, level, method=method) if len(repeated) else 0
        assert_allclose(quantile, expected)
