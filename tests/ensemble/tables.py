"""Small tables for the tests of boosting and of the other ensembles."""

import numpy as np


def table(rows=600, columns=5, seed=0, missing=0.0):
    """Few distinct values, so that bucketing loses nothing."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 30, (rows, columns)).astype(float)
    y = np.sin(X[:, 0] / 4) + X[:, 1] * X[:, 2] / 300 + X[:, 3] % 3 + rng.normal(0, 0.3, rows) + 3
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def fine_table(rows=600, seed=0):
    """Mostly distinct values, which ``float32`` holds exactly."""
    X, y = table(rows, seed=seed)
    X[:, :3] += np.random.default_rng(seed + 1).integers(0, 1024, (rows, 3)) / 1024
    return X, y


def labels(y, count):
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)
