"""Inputs for the cases: generated tables, and the public sets in ``BRISKFIT_DATA``."""

import os
from pathlib import Path

import numpy as np


class MissingDataError(Exception):
    pass


def data_file(name: str) -> Path:
    default = Path(__file__).parents[2] / "shared" / "data"
    path = Path(os.environ.get("BRISKFIT_DATA", default), name)
    if not path.exists():
        raise MissingDataError(f"{name} is absent; set BRISKFIT_DATA to its folder")
    return path


def split(X, y, seed):
    """X_train, X_test, y_train, y_test, with a random quarter held out."""
    from sklearn.model_selection import train_test_split

    return train_test_split(X, y, test_size=0.25, random_state=seed)


def classes(rows, columns, seed, n_classes=2):
    from sklearn.datasets import make_classification

    return make_classification(
        rows, columns, n_informative=min(columns // 2, 20), n_classes=n_classes, random_state=seed
    )


def numbers(rows, columns, seed):
    from sklearn.datasets import make_friedman1

    return make_friedman1(rows, columns, noise=1.0, random_state=seed)


def _read(name, **options):
    import pandas as pd

    return pd.read_csv(data_file(name), **options)


def _coded(frame):
    """The frame as floats, with text columns as category numbers and medians for the missing."""
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].astype("category").cat.codes
    return np.ascontiguousarray(frame.fillna(frame.median()), float)


def adult():
    frame = _read("adult.data.gz", header=None, skipinitialspace=True)
    y = frame.pop(14).eq(">50K").to_numpy(int)
    return _coded(frame), y


def california():
    frame = _read("california_housing.csv.gz")
    y = frame.pop("median_house_value").to_numpy()
    return _coded(frame), y


def letters():
    frame = _read("letter-recognition.data", header=None)
    y = frame.pop(0).astype("category").cat.codes.to_numpy(int)
    return _coded(frame), y


def shuttle():
    frame = _read("shuttle.trn.gz", header=None, sep=" ")
    y = frame.pop(9).to_numpy() - 1
    return _coded(frame), y


def titanic():
    frame = _read("titanic.txt", skipinitialspace=True)
    return _coded(frame[["pclass", "age", "sex"]].copy()), frame["survived"].to_numpy()


def newsgroups(part):
    """The posts of "train" or "test", and their groups."""
    import pandas as pd

    frame = pd.read_json(data_file(f"20newsgroups-{part}.jsonl.gz"), lines=True)
    return frame["text"].tolist(), frame["label"].to_numpy(str)
