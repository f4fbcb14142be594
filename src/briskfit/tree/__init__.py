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
from briskfit.tree._measures import entropy, gain_ratio, gini, information_gain
from briskfit.tree._plot import plot_tree
from briskfit.tree._shap import export_shap
from briskfit.tree._text import export_text
from briskfit.tree._textbook import C45Classifier, ID3Classifier

__all__ = [
    "BaseDecisionTree",
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ID3Classifier",
    "entropy",
    "export_graphviz",
    "export_shap",
    "export_text",
    "gain_ratio",
    "gini",
    "information_gain",
    "plot_tree",
]
__getattr__ = from_peer(__name__)
