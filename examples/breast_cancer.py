"""Benign or malignant.

python examples/breast_cancer.py breast-cancer-wisconsin.data
"""

import sys

import numpy as np

from briskfit.linear_model import LogisticRegression
from briskfit.metrics import classification_report
from briskfit.model_selection import ShuffleSplit, cross_val_score, train_test_split
from briskfit.pipeline import make_pipeline
from briskfit.preprocessing import StandardScaler


def load(path):
    """The first column is an id, and the 16 rows that have a "?" are left out."""
    rows = np.genfromtxt(path, delimiter=",")
    rows = rows[~np.isnan(rows).any(axis=1)]
    return rows[:, 1:-1], np.where(rows[:, -1] == 4, "malignant", "benign")


def model():
    return make_pipeline(StandardScaler(), LogisticRegression())


def accuracies(X, y):
    return cross_val_score(model(), X, y, cv=ShuffleSplit(30, test_size=0.25, random_state=0))


def main(path):
    X, y = load(path)
    scores = accuracies(X, y)
    print(f"Accuracy over 30 splits: {scores.mean():.3f} ± {scores.std():.3f}\n")
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    print(classification_report(y_test, model().fit(X_train, y_train).predict(X_test), digits=3))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1])
