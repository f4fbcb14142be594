"""Classic gradient boosting, AdaBoost and bagging, with default trees."""

from benchmarks import data
from benchmarks.harness import Race, case


def fit_race(family, table, seed, **settings):
    from sklearn import ensemble as peer

    from briskfit import ensemble as ours

    X, X_test, y, y_test = data.split(*table, seed)
    name = family + ("Classifier" if y.dtype.kind == "i" else "Regressor")
    models = {
        "briskfit": getattr(ours, name)(random_state=seed, **settings),
        "scikit-learn": getattr(peer, name)(random_state=seed, **settings),
    }
    return Race(
        {name: lambda m=model: m.fit(X, y) for name, model in models.items()},
        lambda model: model.score(X_test, y_test),
        "accuracy" if y.dtype.kind == "i" else "R²",
    )


TABLES = {
    "classes": ("15,000 × 20, two classes", lambda seed: data.classes(20_000, 20, seed)),
    "numbers": ("30,000 × 10, numbers", lambda seed: data.numbers(40_000, 10, seed)),
    "adult": ("adult census", lambda seed: data.adult()),
    "california": ("California housing", lambda seed: data.california()),
    "letters": ("letters, 26 classes", lambda seed: data.letters()),
    "small": ("300 × 10, two classes", lambda seed: data.classes(400, 10, seed)),
}


def add_fits(prefix, family, target, tables=TABLES, **settings):
    for name in tables:
        description, make = TABLES[name]
        rounds = {"n_estimators": 10} if (prefix, name) == ("classic", "letters") else {}
        wanted = 1 if name == "small" else target
        register = case(f"ensemble-{prefix}-{name}", f"{family}, {description}", target=wanted)
        register(
            lambda seed, make=make, rounds=rounds: fit_race(
                family, make(seed), seed, **settings, **rounds
            )
        )


add_fits("classic", "GradientBoosting", 20)
add_fits("adaboost", "AdaBoost", 20)
add_fits("bagging", "Bagging", 2, ["classes", "california"], n_jobs=-1)
