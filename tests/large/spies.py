"""Objects that leave a trace of what happens to them on a worker."""

import os
import time
from pathlib import Path

from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin


def _arrive(folder, rows):
    with (Path(folder) / str(os.getpid())).open("a") as log:
        log.write("x")
    return Stamped(folder, rows)


class Stamped(list):
    """Rows that make a mark, in a file named after the process, whenever they are unpickled."""

    def __init__(self, folder, rows):
        super().__init__(rows)
        self.folder = folder

    def __reduce__(self):
        return _arrive, (self.folder, list(self))


class Guess(RegressorMixin, BaseEstimator):
    """Predicts ``value``. With a ``gate``, a fit says that it has begun and waits for leave."""

    def __init__(self, value=0, gate=None):
        self.value, self.gate = value, gate

    def fit(self, X, y):
        if self.gate:
            (Path(self.gate) / f"{os.getpid()}.waiting").touch()
            while not (Path(self.gate) / "open").exists():
                time.sleep(0.02)
        self.value_ = self.value + 100 * get_config()["assume_finite"]
        return self

    def predict(self, X):
        return [self.value_] * len(X)
