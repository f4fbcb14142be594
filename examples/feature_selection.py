"""Five ways to choose columns, on a table where we know which of them are noise."""

import numpy as np

from briskfit.ensemble import RandomForestRegressor
from briskfit.feature_selection import SelectFpr, SelectFromModel, VarianceThreshold, f_regression
from briskfit.linear_model import Lasso
from briskfit.neural_network import MLPRegressor

NAMES = np.array(["a", "b", "c", "noise 1", "noise 2", "noise 3", "flat 1", "flat 2"])


def chosen_columns(seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(1000, len(NAMES)))
    X[:, -2:] *= 0.01
    y = 2 * X[:, 0] - 2 * X[:, 1] + 3 * np.tanh(X[:, 2]) + random.normal(size=len(X))
    selectors = {
        "low variance": VarianceThreshold(0.01),  # never sees y, so it finds only the flat columns
        "correlation": SelectFpr(f_regression, alpha=0.001),
        "lasso": SelectFromModel(Lasso(alpha=0.2)),
        "forest": SelectFromModel(RandomForestRegressor(random_state=seed)),
        "network": SelectFromModel(MLPRegressor(max_iter=1000, tol=0.001, random_state=seed)),
    }
    return {name: NAMES[each.fit(X, y).get_support()].tolist() for name, each in selectors.items()}


def main():
    for method, names in chosen_columns().items():
        print(f"{method:<14}keeps {', '.join(names)}")


if __name__ == "__main__":
    main()
