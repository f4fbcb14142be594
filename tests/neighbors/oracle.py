"""Nearest neighbours the slow, obvious way, and awkward tables to try them on."""

import numpy as np
from hypothesis import strategies as st


def distances(queries, X, power=2):
    gaps = np.abs(queries[:, None].astype(float) - X[None])
    if power == np.inf:
        return gaps.max(axis=2)
    sums = (gaps**power).cumsum(axis=2)[:, :, -1]
    return np.sqrt(sums) if power == 2 else sums ** (1 / power)


def nearest(table, k):
    rows = np.argsort(table, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(table, rows, axis=1), rows


def vote(labels, weights):
    """``max`` keeps the first of equals, which is the class of the nearest neighbour."""
    totals = {}
    for label, weight in zip(labels, weights, strict=True):
        totals[label] = totals.get(label, 0) + weight
    return max(totals, key=totals.get)


@st.composite
def tables(draw):
    """Training rows and queries: with ties, duplicates, offsets, outliers or unequal scales."""
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    shape = (
        draw(st.sampled_from([1, 2, 9, 49, 130, 700])) + 11,
        draw(st.sampled_from([1, 2, 7, 40])),
    )
    kind = draw(st.sampled_from(["grid", "normal", "scales", "outlier", "two offsets", "tiny"]))
    X = random.integers(-2, 3, shape) * 1.0 if kind == "grid" else random.normal(size=shape)
    if kind == "scales":
        X *= 10.0 ** random.integers(-6, 7, shape[1])
    elif kind == "outlier":
        X[random.integers(len(X))] *= 1e60
    elif kind == "two offsets":
        X[::2] += 1e12
    X = X * 1e-100 if kind == "tiny" else X + draw(st.sampled_from([0, 1.7e9]))
    return X[11:], X[:11]
