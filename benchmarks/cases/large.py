"""Data larger than memory, and growth with the rows. These run only when named."""

import atexit
import functools
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Race, case

_COLUMNS, _ROWS_AT_ONCE = 18, 250_000
_LARGE, _LIMIT = 2 * 10**9, ("--memory", "500MB")
#: Around a program, so that it prints its peak last.
_MEASURED = """
import atexit, sys
from briskfit._core.memory import peak
atexit.register(lambda: print(peak()))
"""
_COMMAND = """
from briskfit.cli import main
main()
"""
#: The same training with all rows in memory. Typed as they are read, the cells take least.
_IN_MEMORY = """
import briskfit, polars
from briskfit.auto import TrainOptions, train
from briskfit.tables import load_table
file, out, *models = sys.argv[1:]
options = TrainOptions("state", models=models)
briskfit.save(train(load_table(polars.read_csv(file)), options).model, out)
"""


@functools.cache
def _folder():
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name)


@functools.cache
def sensor_file(size, seed):
    """A CSV file of about ``size`` bytes, whose target hangs on sums, products and categories."""
    import polars as pl

    rng, path = np.random.default_rng(seed), _folder() / f"sensors-{size}-{seed}.csv"
    effects, rows = np.random.default_rng(0).normal(size=40), min(_ROWS_AT_ONCE, size // 1000)
    with path.open("wb") as file:
        while file.tell() < size:
            x, site = rng.normal(size=(_COLUMNS, rows)), rng.integers(0, 40, rows)
            odds = (
                x[:6].sum(axis=0) / 2 + x[6] * x[7] + np.sin(2 * x[8]) + abs(x[9]) * effects[site]
            )
            frame = pl.DataFrame({f"x{n}": each.round(5) for n, each in enumerate(x)}).with_columns(
                site="site " + pl.Series(site).cast(pl.String),
                state=np.where(odds > rng.logistic(size=rows), "fault", "sound"),
            )
            frame.write_csv(file, include_header=not file.tell())
    return path


def _measure(program, *arguments):
    """Peak megabytes."""
    command = [sys.executable, "-c", _MEASURED + program, *map(str, arguments)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return int(output.split()[-1]) / 1e6


def _train(file, *models):
    """The model's file, and the peak."""
    out, chosen = file.with_suffix(f".{len(models)}.brisk"), [f"--models={each}" for each in models]
    return out, _measure(_COMMAND, "train", file, "--target=state", "--out", out, *chosen, *_LIMIT)


def _train_in_memory(file, *models):
    out = file.with_suffix(".whole.brisk")
    return out, _measure(_IN_MEMORY, file, out, *models)


def _training(size, models, compared, seed):
    """Both models are scored on another file, of 20 MB."""
    import briskfit
    from briskfit.auto import evaluate

    def score(result):
        found = evaluate(briskfit.load(result[0]), sensor_file(20_000_000, seed + 1))
        return found.findings.scores["log loss"]

    file = sensor_file(size, seed)
    _train(sensor_file(15_000_000, seed), *models)  # to compile
    contenders = {"briskfit": functools.partial(_train, file, *models)}
    if compared:
        contenders["in memory"] = functools.partial(_train_in_memory, file, *models)
    return Race(contenders, score, "log loss", warm=True, peak=lambda result: result[1])


# With every kind of model, the 2 GB file would need about 50 GB in memory; with boosting, 17.
for name, words, *settings in (
    ("large-train", "on a 2 GB CSV file", _LARGE, (), False),
    ("large-train-boosting", "--models boosting on 2 GB", _LARGE, ("boosting",), True),
    ("large-train-tenth", "on a 200 MB CSV file", _LARGE // 10, (), True),
):
    words = f"`briskfit train --memory 500MB` {words}"
    case(name, words, heavy=True)(functools.partial(_training, *settings))


@case("large-predict", "`briskfit predict --memory 500MB` on 2 GB, with its model", heavy=True)
def large_predict(seed):
    file, out = sensor_file(_LARGE, seed), _folder() / "answers.csv"
    if not (model := file.with_suffix(".0.brisk")).exists():  # as it does after large-train
        _train(file)

    def predict(file):
        return _measure(_COMMAND, "predict", model, file, "--out", out, *_LIMIT)

    predict(sensor_file(15_000_000, seed))  # to compile
    return Race({"briskfit": lambda: predict(file)}, peak=float, warm=True)


@case("large-check-ins", "k-NN on 29 million check-ins at 100,000 places; 1e6 queries", heavy=True)
def large_check_ins(seed):
    from scipy.stats import mode
    from sklearnex.neighbors import NearestNeighbors

    from briskfit.neighbors import KNeighborsClassifier

    rng, known = np.random.default_rng(seed), 29_000_000
    places = rng.integers(0, 100_000, known + 1_000_000)
    X = rng.normal(0, 0.01, (len(places), 2))
    X += rng.uniform(0, 10, (100_000, 2))[places]
    KNeighborsClassifier().fit(X[:200_000], places[:200_000]).predict(X[-50_000:])

    def peer():
        """Its search and a vote, which spares it a table of queries by places."""
        search = NearestNeighbors(n_neighbors=5, algorithm="kd_tree").fit(X[:known])
        return mode(places[search.kneighbors(X[known:], return_distance=False)], axis=1).mode

    def ours():
        return KNeighborsClassifier().fit(X[:known], places[:known]).predict(X[known:])

    contenders = {"briskfit": ours, "Intel": peer}
    return Race(contenders, lambda found: np.mean(found == places[known:]), "accuracy", warm=True)


#: By family: the module, the estimator, its settings, and the usual rows.
_FAMILIES = {
    "tree": ("tree", "DecisionTreeClassifier", {}, 50_000),
    "forest": ("ensemble", "RandomForestClassifier", {"n_estimators": 30}, 50_000),
    "boosting": ("ensemble", "HistGradientBoostingClassifier", {"early_stopping": False}, 100_000),
    "ridge": ("linear_model", "Ridge", {}, 200_000),
    "logistic": ("linear_model", "LogisticRegression", {}, 200_000),
    "svm": ("svm", "LinearSVC", {}, 200_000),
    "sgd": ("linear_model", "SGDClassifier", {"max_iter": 5, "tol": None}, 200_000),
    "network": ("neural_network", "MLPClassifier", {"max_iter": 3}, 50_000),
    "bayes": ("naive_bayes", "GaussianNB", {}, 200_000),
    "k-means": ("cluster", "KMeans", {"max_iter": 20, "tol": 0}, 100_000),
    "neighbours": ("neighbors", "KNeighborsClassifier", {"algorithm": "kd_tree"}, 100_000),
}


def _growth(module, name, settings, rows, seed):
    estimator = getattr(importlib.import_module(f"briskfit.{module}"), name)
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(10 * rows, 4 if module == "neighbors" else 20))
    y = (X[:, 0] + X[:, 1] * X[:, 2] > rng.logistic(size=len(X))).astype(int)

    def work(count):
        model = estimator(**settings).fit(X[:count], y[:count])
        return model.predict(X[: count // 10])

    return Race({"briskfit": lambda: work(10 * rows), "a tenth": lambda: work(rows)})


for family, (*described, usual) in _FAMILIES.items():
    words = f"{described[1]} on {10 * usual:,} rows, beside a tenth of them"
    case(f"growth-{family}", words, heavy=True)(functools.partial(_growth, *described, usual))
