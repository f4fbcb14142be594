"""The sweep's inputs: a few sizes, in each form that users hold them."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.metrics import pairwise_distances
from sklearn.utils import get_tags

from benchmarks import data

#: Rows, columns and classes.
SIZES = {
    "tiny": (200, 8, 3),
    "usual": (3000, 20, 2),
    "wide": (600, 1500, 2),
    "large": (100_000, 40, 4),
}
_FORMS = {
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": pl.DataFrame,
    "float32-fortran": lambda X: np.asfortranarray(X, np.float32),
}
INTERFACES = ["array", "pandas", "polars", "sparse", "float32-fortran", "pipeline", "search"]
_COUNTING = ("MultinomialNB", "ComplementNB", "CategoricalNB", "TfidfTransformer")


@functools.cache
def _dense(size: str, seed: int):
    rows, columns, classes = SIZES[size]
    X, labels = data.classes(rows, columns, seed, classes)
    random = np.random.default_rng(seed)
    target = X @ random.normal(size=columns) + X[:, 0] * X[:, 1] + random.normal(size=rows)
    return np.ascontiguousarray(X), labels, target


@functools.cache
def _sparse(size: str, seed: int):
    """Twenty times the columns, with as many stored cells."""
    rows, columns, classes = SIZES[size]
    random = np.random.default_rng(seed)
    X = sp.csr_matrix(sp.random(rows, 20 * columns, 0.05, "csr", random_state=random))
    target = X @ random.normal(size=X.shape[1]) + random.normal(size=rows) / 2
    return X, target.argsort().argsort() * classes // rows, target


@functools.cache
def _texts(size: str, seed: int) -> list[str]:
    rows, columns, _ = SIZES[size]
    words = np.random.default_rng(seed).zipf(1.3, (rows, columns)) % 50_000
    return [" ".join(f"w{word:x}" for word in row) for row in words.tolist()]


def table_for(model, size: str, interface: str, seed: int):
    """X and y that suit the model, or None if it does not take this interface."""
    kind, tags = type(model).__name__, get_tags(model).input_tags
    if tags.string:
        return (_texts(size, seed), None) if interface == "array" else None
    if interface == "sparse" and not tags.sparse:
        return None
    X, labels, target = (_sparse if interface == "sparse" else _dense)(size, seed)
    if kind in _COUNTING and interface != "sparse":
        X = np.abs(X).round().clip(0, 3)
    if kind.startswith("Radius"):  # so that the default radius of 1 holds a few rows
        X = X / np.quantile(pairwise_distances(X[:200]), 0.02)
    y = labels if is_classifier(model) else target
    if interface in ("pandas", "polars"):
        y = (pd if interface == "pandas" else pl).Series(y)
    return _FORMS.get(interface, lambda X: X)(X), y
