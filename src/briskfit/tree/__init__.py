"""Decision trees."""

from briskfit._core.passthrough import from_peer
from briskfit.tree._estimators import (
    BaseDecisionTree,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from briskfit.tree._graphviz import export_graphviz
from briskfit.tree._plot import plot_tree
from briskfit.tree._text import export_text

__all__ = [
    "BaseDecisionTree",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "export_graphviz",
    "export_text",
    "plot_tree",
]
__getattr__ = from_peer(__name__)
