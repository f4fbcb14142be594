import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from briskfit._core.batches import Batch, regrouped
from briskfit.ensemble import HistGradientBoostingRegressor
from briskfit.ensemble._piled_boosting import PiledBoosting


def rows(n_categories):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(6000, 2)), np.arange(6000) % n_categories])
    y = np.sin(2 * X[:, 0]) + X[:, 2] % 3
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y, [Batch(X[part], y[part]) for part in np.array_split(rng.permutation(6000), 7)]


def test_regrouping_keeps_the_rows_and_their_order():
    batches = [Batch(None, part) for part in np.split(np.arange(23), [1, 2, 12, 15])]
    groups = [each.y for each in regrouped(batches, 5)]
    assert list(map(len, groups)) == [5, 5, 5, 5, 3]
    assert_array_equal(np.concatenate(groups), np.arange(23))


@pytest.mark.parametrize("n_categories", [5, 300])
def test_one_pile_gives_the_model_of_memory_and_many_one_as_good(n_categories):
    X, y, batches = rows(n_categories)
    settings = {"max_iter": 40, "categorical_features": [2], "early_stopping": False}
    expected = HistGradientBoostingRegressor(**settings).fit(X, y)

    def piled(room, *rounds):
        grower = PiledBoosting(HistGradientBoostingRegressor(**settings), X, y, room)
        return [grower.learn(batches, len(y), each, lambda *told: None) for each in rounds][-1]

    # The second call scores the rows from their buckets alone.
    assert_allclose(piled(10**8, 25, 15).predict(X), expected.predict(X), atol=1e-6)
    if n_categories < 255:
        assert piled(150_000, 40).score(X, y) > expected.score(X, y) - 0.01
