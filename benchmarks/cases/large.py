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
#: Runs the command, and prints its peak last.
_MEASURED = """
import atexit
from briskfit._core.memory import peak
from briskfit.cli import main
atexit.register(lambda: print(peak()))
main()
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


def _command(*arguments):
    """Peak megabytes."""
    command = [sys.executable, "-c", _MEASURED, *map(str, arguments)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return int(output.split()[-1]) / 1e6


@case("large-predict", "`briskfit predict --memory 500MB` on a 2 GB CSV file", heavy=True)
def large_predict(seed):
    file, out = sensor_file(2 * 10**9, seed), _folder() / "answers.csv"
    model, small = _folder() / "model.brisk", sensor_file(3_000_000, seed)
    _command("train", small, "--target", "state", "--out", model, "--models", "boosting")
    _command("predict", model, small, "--out", out)
    contenders = {
        "briskfit": lambda: _command("predict", model, file, "--out", out, "--memory", "500MB")
    }
    return Race(contenders, peak=float, warm=True)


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
