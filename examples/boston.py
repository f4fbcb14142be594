"""House values by the normal equations, SGD and ridge.

python examples/boston.py boston_housing.csv
"""

import sys

import numpy as np

from briskfit.linear_model import LinearRegression, Ridge, SGDRegressor
from briskfit.metrics import mean_squared_error
from briskfit.model_selection import train_test_split
from briskfit.pipeline import make_pipeline
from briskfit.preprocessing import StandardScaler


def errors(path, splits=30):
    """Each method's mean squared error on each held-out quarter."""
    table = np.loadtxt(path, delimiter=",", skiprows=1, quotechar='"')
    methods = {
        "normal equations": LinearRegression(),
        "SGD": SGDRegressor(random_state=0),
        "ridge": Ridge(),
    }
    found = {name: [] for name in methods}
    for seed in range(splits):
        X, X_test, y, y_test = train_test_split(table[:, :-1], table[:, -1], random_state=seed)
        for name, method in methods.items():
            model = make_pipeline(StandardScaler(), method).fit(X, y)
            found[name].append(mean_squared_error(y_test, model.predict(X_test)))
    return found


def main(path):
    for name, values in errors(path).items():
        print(f"{name:<18}{np.mean(values):.1f} ± {np.std(values):.1f}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1])
