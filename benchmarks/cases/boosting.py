"""Histogram boosting: 100 rounds of 31 leaves, with the same settings for every peer."""

import numpy as np

from benchmarks import data
from benchmarks.harness import Race, case


def boosters(classify, rounds=100, l2=0.0):
    import lightgbm
    import xgboost
    from sklearn import ensemble as peer

    from briskfit import ensemble as ours

    kind = "Classifier" if classify else "Regressor"
    settings = {"max_iter": rounds, "early_stopping": False, "l2_regularization": l2}
    return {
        "briskfit": getattr(ours, f"HistGradientBoosting{kind}")(**settings),
        "scikit-learn": getattr(peer, f"HistGradientBoosting{kind}")(**settings),
        "LightGBM": getattr(lightgbm, f"LGBM{kind}")(
            n_estimators=rounds, reg_lambda=l2, n_jobs=-1, verbose=-1
        ),
        "XGBoost": getattr(xgboost, f"XGB{kind}")(
            n_estimators=rounds,
            learning_rate=0.1,
            grow_policy="lossguide",
            max_leaves=31,
            max_depth=0,
            max_bin=255,
            reg_lambda=l2 or 1.0,  # it has no limit on a leaf's rows, so it keeps its default
            enable_categorical=True,
        ),
    }


def fit_race(table, seed, without=(), **settings):
    X, X_test, y, y_test = data.split(*table, seed)
    classify = y.dtype.kind == "i"
    models = boosters(classify, **settings)
    return Race(
        {
            name: lambda m=model: m.fit(X, y)
            for name, model in models.items()
            if name not in without
        },
        lambda model: model.score(X_test, y_test),
        "accuracy" if classify else "R²",
    )


def categories(rows, levels, seed):
    """Five columns of numbers, and a category column for each of ``levels``."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    X, y = data.numbers(rows, 5, seed)
    frame = pd.DataFrame(X).add_prefix("number")
    for column, count in enumerate(levels):
        codes = (rng.random(rows) ** 2 * count).astype(int)
        frame[f"category{column}"] = pd.Categorical(codes)
        y += rng.normal(0, 2, count)[codes]
    return frame, y


def add_fit(name, description, make, target=1, **settings):
    register = case(f"boosting-fit-{name}", f"Histogram boosting, {description}", target=target)
    register(lambda seed: fit_race(make(seed), seed, **settings))


add_fit("tall", "375,000 × 28, two classes", lambda seed: data.classes(500_000, 28, seed), 2)
add_fit("numbers", "750,000 × 10, numbers", lambda seed: data.numbers(1_000_000, 10, seed), 2)
add_fit("small", "750 × 20, two classes", lambda seed: data.classes(1000, 20, seed))
add_fit("wide", "4,500 × 500, 30 rounds", lambda seed: data.classes(6000, 500, seed), rounds=30)
add_fit(
    "categories",
    "150,000 × 13, 8 of them categories",
    lambda seed: categories(200_000, (3, 7, 12, 24, 40, 60, 120, 250), seed),
)
add_fit(
    "many-categories",
    "150,000 × 7, with 1,000 and 5,000 categories",
    lambda seed: categories(200_000, (1000, 5000), seed),
    without=["scikit-learn"],
)
add_fit("adult", "adult census", lambda seed: data.adult())
add_fit("california", "California housing", lambda seed: data.california())
add_fit("letters", "letters, 26 classes, 30 rounds", lambda seed: data.letters(), rounds=30)
# Without a penalty the peers diverge on the classes of a few rows.
add_fit("shuttle", "shuttle, 7 classes", lambda seed: data.shuttle(), l2=1.0)


def predict_race(rows, seed, calls=1):
    X, y = data.classes(220_000, 28, seed)
    models = {name: model.fit(X[-20_000:], y[-20_000:]) for name, model in boosters(True).items()}
    return Race(
        {name: lambda m=model: m.predict_proba(X[:rows]) for name, model in models.items()},
        lambda chances: np.mean(chances.argmax(axis=1) == y[:rows]),
        "accuracy",
        calls,
    )


@case("boosting-predict", "100 trees on 200,000 × 28", target=2, against="XGBoost")
def predict(seed):
    return predict_race(200_000, seed)


@case("boosting-predict-one", "100 trees on one row", target=3)
def predict_one(seed):
    return predict_race(1, seed, calls=100)


@case("boosting-grid", "36 candidates of histogram boosting, 3 folds, California housing", target=5)
def grid(seed):
    from sklearn import model_selection as peer

    from briskfit import model_selection as ours

    X, X_test, y, y_test = data.split(*data.california(), seed)
    models = boosters(False)

    def search(module, name, rounds, leaves, **options):
        values = {rounds: [25, 50, 75, 100, 150, 200], leaves: [7, 15, 31]}
        values["learning_rate"] = [0.05, 0.2]
        return lambda: module.GridSearchCV(models[name], values, cv=3, **options).fit(X, y)

    return Race(
        {
            "briskfit": search(ours, "briskfit", "max_iter", "max_leaf_nodes"),
            "scikit-learn": search(peer, "scikit-learn", "max_iter", "max_leaf_nodes", n_jobs=-1),
            "LightGBM": search(peer, "LightGBM", "n_estimators", "num_leaves"),
        },
        lambda found: found.score(X_test, y_test),
        "R²",
    )


@case("boosting-defaults", "Default settings, which stop early, on 150,000 × 40 float32, weighted")
def defaults(seed):
    from sklearn import ensemble as peer

    from briskfit import ensemble as ours

    X, X_test, y, y_test = data.split(*data.classes(200_000, 40, seed), seed)
    X, weights = X.astype(np.float32), np.random.default_rng(seed).uniform(0.5, 2, len(y))
    return Race(
        {
            name: lambda m=module: m.HistGradientBoostingClassifier().fit(X, y, weights)
            for name, module in {"briskfit": ours, "scikit-learn": peer}.items()
        },
        lambda model: model.score(X_test, y_test),
        "accuracy",
    )
