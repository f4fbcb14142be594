"""Trees, forests and boosting in the dictionary form that SHAP's ``TreeExplainer`` takes."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from briskfit._core.kernel import Array
from briskfit.tree._learner import TreeLearner
from briskfit.tree._nodes import MISSING_LEFT
from briskfit.tree._trees import Trees


def export_shap(model: Any) -> dict[str, Any]:
    """A fitted CART tree, forest or gradient boosting model, for ``shap.TreeExplainer``.

    What SHAP then explains is ``predict_proba`` for classification trees and forests,
    ``decision_function`` for boosted classifiers, and ``predict`` for regressors (its logarithm,
    for boosting under the Poisson and gamma losses). The form has no splits on categories.

    Examples
    --------
    >>> from briskfit.tree import DecisionTreeRegressor
    >>> form = export_shap(DecisionTreeRegressor().fit([[1], [3]], [10, 20]))
    >>> form["trees"][0]["values"].ravel()
    array([15., 10., 20.])
    """
    check_is_fitted(model)
    if isinstance(model, TreeLearner):
        trees, values, meaning = _averaged(model)
    elif hasattr(model, "_objective") and hasattr(model, "_trees"):
        trees, values, meaning = _boosted(model)
    else:
        raise TypeError(
            "SHAP's form holds briskfit's binary trees, forests and gradient boosting, not "
            f"{type(model).__name__}. Give shap.Explainer the model's predict or predict_proba."
        )
    if model._categories is not None:
        columns = np.flatnonzero(model._categories.mask)
        names = model.feature_names_in_[columns] if hasattr(model, "feature_names_in_") else columns
        raise ValueError(
            f"SHAP's form has no splits on categories, and the columns {names.tolist()} hold some. "
            "Encode them as numbers before fitting, or give shap.Explainer the model's predict."
        )
    parts = np.split(values, trees.starts[1:-1])
    return {
        "trees": [_one_tree(trees.section(at, at + 1), part) for at, part in enumerate(parts)],
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
        **meaning,
    }


def _averaged(model: Any) -> tuple[Trees, Array, dict[str, Any]]:
    trees, classifies = model._fitted_trees(), is_classifier(model)
    if classifies and model.n_outputs_ > 1:
        raise ValueError("SHAP's form cannot hold classes of several outputs; fit one model each.")
    meaning = {"tree_output": "probability" if classifies else "raw_value"}
    if model.criterion == "squared_error":
        meaning["objective"] = "squared_error"
    return trees, trees.value / len(trees), meaning


def _boosted(model: Any) -> tuple[Trees, Array, dict[str, Any]]:
    """Each tree adds to one score. SHAP wants all scores in every tree, so the others get 0."""
    if getattr(model, "_starter", None) is not None:
        raise ValueError(f"SHAP's form starts from a constant, not from init={model.init!r}.")
    trees, width = model._trees, model.n_trees_per_iteration_
    scores = np.repeat(np.arange(len(trees)) % width, np.diff(trees.starts))
    values = trees.value * (scores[:, None] == np.arange(width))
    offset = model._start(np.zeros((1, trees.n_features)))[0]
    meaning = {"base_offset": offset, "tree_output": "raw_value"}
    if model._loss == "log_loss" and width == 1:
        meaning |= {"tree_output": "log_odds", "objective": "binary_crossentropy"}
    elif model._loss == "squared_error":
        meaning["objective"] = "squared_error"
    return trees, values, meaning


def _one_tree(tree: Trees, values: Array) -> dict[str, Array]:
    nodes, jump = np.arange(len(values)), tree.splits["jump"]
    left, right = np.where(jump, nodes + 1, -1), np.where(jump, nodes + jump, -1)
    return {
        "children_left": left,
        "children_right": right,
        "children_default": np.where(tree.flags & MISSING_LEFT, left, right),
        "features": np.where(jump, tree.splits["feature"].astype(np.int64), -2),
        "thresholds": np.where(jump, tree.splits["threshold"], -2.0),
        "values": values,
        "node_sample_weight": tree.weight.copy(),
    }
