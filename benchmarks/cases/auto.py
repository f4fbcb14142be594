"""From a file to predictions, as whole processes, beside AutoGluon.

``AUTOGLUON_PYTHON`` names the Python of an environment that has
``autogluon.tabular[lightgbm,catboost,xgboost]``. Without it, briskfit runs alone. AutoGluon is told
the metric that it will be scored by, and has its default preset and a 60-second limit.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.data import data_file
from benchmarks.harness import Race, case

_PEER = Path(__file__).parents[1] / "autogluon_process.py"


def _public(name, target, classes):
    import polars as pl

    import briskfit

    frame = briskfit.read_table(data_file(name)).rename({target: "target"})
    return (
        frame.with_columns(target="class " + pl.col("target").cast(pl.String)) if classes else frame
    )


def _generated(name, rows, seed):
    from benchmarks import generated

    return getattr(generated, name)(rows, seed)


TABLES = {
    "adult": ("adult", lambda seed: _public("adult.data.gz", "column_15", False)),
    "california": (
        "California",
        lambda seed: _public("california_housing.csv.gz", "median_house_value", False),
    ),
    "letters": ("letters", lambda seed: _public("letter-recognition.data", "column_1", False)),
    "titanic": ("Titanic", lambda seed: _public("titanic.txt", "survived", True)),
    "reviews": ("Chinese reviews", lambda seed: _public("waimai_10k.csv", "label", True)),
    "sales": (
        "250,000 sales with dates and wide categories",
        lambda seed: _generated("sales", 250_000, seed),
    ),
    "churn": (
        "60,000 customers with dates, text and wide categories",
        lambda seed: _generated("churn", 60_000, seed),
    ),
    "tickets": ("8,000 tickets in five classes", lambda seed: _generated("tickets", 8_000, seed)),
}


def held_out_loss(truth, answers):
    """RMSE, 1 − AUC or log loss, from a frame of what `predict` writes."""
    from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

    if truth.dtype.is_numeric():
        return root_mean_squared_error(truth, answers["prediction"])
    labels = sorted(name[2:] for name in answers.columns if name.startswith("p_"))
    shares = answers[[f"p_{label}" for label in labels]].to_numpy()
    if len(labels) == 2:
        return 1 - roc_auc_score(truth == labels[1], shares[:, 1])
    return log_loss(truth, shares / shares.sum(axis=1, keepdims=True), labels=labels)


def quarters(frame, seed):
    """Three random quarters of the rows, and the fourth."""
    order = np.random.default_rng(seed).permutation(frame.height)
    return frame[order[frame.height // 4 :]], frame[order[: frame.height // 4]]


def _race(frame, seed):
    import polars as pl

    folder = tempfile.TemporaryDirectory()
    past, new = quarters(frame, seed)
    past.write_csv(Path(folder.name, "past.csv"), datetime_format="%F %T")
    new.drop("target").write_csv(Path(folder.name, "new.csv"), datetime_format="%F %T")

    def contender(program, *commands):
        def work():
            for command in commands:
                arguments = [*program, *command.split()]
                subprocess.run(arguments, cwd=folder.name, check=True, capture_output=True)
            return Path(folder.name, "answers.csv")

        return work

    contenders = {
        "briskfit": contender(
            [sys.executable, "-m", "briskfit"],
            "train past.csv --target target",
            "predict past.brisk new.csv --out answers.csv",
        )
    }
    if python := os.environ.get("AUTOGLUON_PYTHON"):
        commands = "train past.csv peer", "predict peer new.csv answers.csv"
        contenders["AutoGluon"] = contender([python, _PEER], *commands)
    truth = new["target"]
    metric = "1 − AUC" if truth.n_unique() == 2 else "log loss"
    return Race(
        contenders,
        lambda path: held_out_loss(truth, pl.read_csv(path, infer_schema_length=None)),
        "RMSE" if truth.dtype.is_numeric() else metric,
    )


def _register(name, words, make):
    @case(f"auto-{name}", f"`train` and `predict`, as processes, on {words}", target=5)
    def build(seed):
        return _race(make(seed), seed)


for _name, (_words, _make) in TABLES.items():
    _register(_name, _words, _make)
