"""Polynomials of rising degree underfit, then overfit. A ridge penalty holds them back."""

import numpy as np

from briskfit.linear_model import LinearRegression, Ridge
from briskfit.metrics import mean_squared_error
from briskfit.pipeline import make_pipeline
from briskfit.preprocessing import PolynomialFeatures, StandardScaler

DEGREES = range(1, 16)


def noisy_wave(rows, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, rows)
    return x[:, None], np.sin(3 * x) + random.normal(scale=0.2, size=rows)


def errors(learner):
    """For each degree, the mean squared error on the training rows and on new ones."""
    training, validation = noisy_wave(25, seed=0), noisy_wave(500, seed=1)
    table = []
    for degree in DEGREES:
        powers = PolynomialFeatures(degree, include_bias=False)
        model = make_pipeline(powers, StandardScaler(), learner).fit(*training)
        table.append([mean_squared_error(y, model.predict(X)) for X, y in (training, validation)])
    return np.array(table)


def main():
    print(f"{'degree':>6}{'training':>12}{'validation':>12}{'with ridge':>12}")
    plain, ridge = errors(LinearRegression()), errors(Ridge(alpha=0.1))
    for degree, (training, validation), (_, held_back) in zip(DEGREES, plain, ridge, strict=True):
        print(f"{degree:>6}{training:>12.3f}{validation:>12.3f}{held_back:>12.3f}")


if __name__ == "__main__":
    main()
