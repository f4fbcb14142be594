"""The estimators that both libraries have, and the settings at which they are compared."""

import importlib.util
import pkgutil
from dataclasses import dataclass

from sklearn.base import BaseEstimator

import briskfit

#: Defaults, but for these: a tenth of the rounds, trees or epochs keeps the sweep short.
_SETTINGS = {"random_state": 0, "n_estimators": 10}
_OWN_SETTINGS = {
    "HistGradientBoosting": {"max_iter": 10},
    "MLP": {"max_iter": 10},
    "RadiusNeighborsClassifier": {"outlier_label": "most_frequent"},
}
#: A search varies the first of these that the estimator has.
_GRIDS = {
    "max_depth": [2, 4, 8],
    "n_estimators": [2, 5, 10],
    "n_neighbors": [1, 5, 15],
    "C": [0.1, 1.0, 10.0],
    "alpha": [0.01, 0.1, 1.0],
    "n_clusters": [2, 4, 8],
}
#: Other settings that take another route through the code.
_VARIANTS = {
    "KNeighborsClassifier": {"k100": {"n_neighbors": 100}},
    "LinearSVC": {"hinge": {"loss": "hinge"}},
    "LogisticRegression": {"l1": {"l1_ratio": 1.0, "solver": "saga"}},
}


@dataclass
class Twin:
    module: str
    kind: str
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.variant}" if self.variant else self.kind

    def make(self, library: str):
        """The estimator of "briskfit" or "sklearn", with members from the same library."""
        kind = find(library, self.module, self.kind)
        model = kind(*_members(library, self.kind))
        known = model.get_params(deep=False)
        model.set_params(**{name: value for name, value in _SETTINGS.items() if name in known})
        for prefix, settings in _OWN_SETTINGS.items():
            if self.kind.startswith(prefix):
                model.set_params(**settings)
        return model.set_params(**_VARIANTS[self.kind][self.variant] if self.variant else {})

    def search(self, library: str):
        """A grid search over the estimator, or None if it has nothing usual to tune."""
        model = self.make(library)
        tuned = next((name for name in _GRIDS if name in model.get_params(deep=False)), None)
        if tuned is None or not hasattr(model, "score") or self.variant:
            return None
        search = find(library, "model_selection", "GridSearchCV")
        return search(model, {tuned: _GRIDS[tuned]}, cv=3)


def find(library: str, module: str, name: str):
    return getattr(importlib.import_module(f"{library}.{module}"), name, None)


def _members(library: str, kind: str) -> list:
    if not kind.startswith(("Voting", "Stacking", "OneVsRest")):
        return []
    role = "Classifier" if kind.endswith("Classifier") else "Regressor"
    linear = find(
        library, "linear_model", "LogisticRegression" if role == "Classifier" else "Ridge"
    )
    tree = find(library, "tree", f"DecisionTree{role}")(max_depth=4, random_state=0)
    return [linear() if kind.startswith("OneVsRest") else [("linear", linear()), ("tree", tree)]]


def find_twins() -> list[Twin]:
    packages = [each.name for each in pkgutil.iter_modules(briskfit.__path__) if each.ispkg]
    twins = []
    for module in [*packages, "feature_extraction.text"]:
        if module[0] == "_" or module == "model_selection":  # searches are an interface here
            continue
        if not importlib.util.find_spec(f"sklearn.{module}"):
            continue
        for name in getattr(importlib.import_module(f"briskfit.{module}"), "__all__", []):
            peer = find("sklearn", module, name)
            if isinstance(peer, type) and issubclass(peer, BaseEstimator) and name[:4] != "Base":
                twins += [Twin(module, name, each) for each in ["", *_VARIANTS.get(name, {})]]
    return twins
