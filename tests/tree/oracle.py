"""A slow, obvious splitter: try everything, and compute each side's impurity from scratch."""

from itertools import combinations

import numpy as np


def impurity(criterion, y, weights):
    """The mean over the outputs, which are the columns of ``y``."""
    return np.mean([_one_output(criterion, column, weights) for column in y.T])


def _one_output(criterion, y, weights):
    if criterion in ("gini", "entropy"):
        shares = np.array([weights[y == label].sum() for label in set(y)]) / weights.sum()
        return 1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares)
    if criterion == "absolute_error":
        return (abs(y[:, None] - y) @ weights).min() / weights.sum()
    mean = np.average(y, weights=weights)
    if criterion == "squared_error":
        return np.average((y - mean) ** 2, weights=weights)
    if mean == 0:
        return np.inf
    return np.average(y * np.log(np.where(y > 0, y / mean, 1)), weights=weights)


def every_split(column, categorical):
    missing = np.isnan(column)
    values = np.unique(column[~missing])
    if categorical:
        sizes = range(1, len(values) + 1)
        sides = [np.isin(column, some) for size in sizes for some in combinations(values, size)]
    else:
        sides = [column <= value for value in values]
    return sides + [side | missing for side in sides] if missing.any() else sides


def cost_of(criterion, y, weights, left):
    sides = (left, ~left)
    return sum(weights[side].sum() * impurity(criterion, y[side], weights[side]) for side in sides)


def least_cost(criterion, X, y, weights, min_rows=1, categorical=()):
    return min(
        (
            cost_of(criterion, y, weights, left)
            for feature, column in enumerate(X.T)
            for left in every_split(column, feature in categorical)
            if min_rows <= left.sum() <= len(y) - min_rows
        ),
        default=np.inf,
    )


def assert_greedy(model, X, y, weights, categorical=()):
    """Every node describes its rows, and every split is as good as any."""
    tree, y = model.tree_, y.reshape(len(y), -1)
    visits = model.decision_path(X).toarray().astype(bool).T
    X = X if isinstance(X, np.ndarray) else X.toarray()
    for node, rows in enumerate(visits):
        here = (y[rows], weights[rows])
        assert tree.n_node_samples[node] == rows.sum()
        np.testing.assert_allclose(tree.weighted_n_node_samples[node], weights[rows].sum())
        np.testing.assert_allclose(tree.impurity[node], impurity(model.criterion, *here), atol=1e-9)
        for output, value in zip(y.T, tree.value[node], strict=True):
            if model.criterion != "absolute_error":
                terms = output[:, None] == np.unique(output) if len(value) > 1 else output[:, None]
                mean = np.average(terms[rows], 0, weights[rows])
                np.testing.assert_allclose(value[: len(mean)], mean, atol=1e-9)
        best = least_cost(model.criterion, X[rows], *here, model.min_samples_leaf, categorical)
        if tree.children_left[node] >= 0:
            left = visits[tree.children_left[node]][rows]
            np.testing.assert_allclose(cost_of(model.criterion, *here, left), best, atol=1e-9)
        elif tree.compute_node_depths()[node] <= (model.max_depth or np.inf):
            assert tree.impurity[node] == 0 or best == np.inf
