"""Find every public estimator, and give each a quick setting and data that it can take."""

import pkgutil
from importlib import import_module
from inspect import isclass, signature

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import briskfit
from briskfit._core.estimator import Estimator
from briskfit.linear_model import LogisticRegression, Ridge
from briskfit.naive_bayes import GaussianNB
from briskfit.tree import DecisionTreeClassifier, DecisionTreeRegressor


def _public_modules():
    names = [each.name for each in pkgutil.iter_modules(briskfit.__path__) if each.name[0] != "_"]
    return [import_module(f"briskfit.{name}") for name in [*names, "feature_extraction.text"]]


#: Every public estimator class, by name.
FOUND = {
    name: kind
    for module in _public_modules()
    for name in getattr(module, "__all__", [])
    if isclass(kind := getattr(module, name)) and issubclass(kind, Estimator)
    if not name.startswith("Base")
}

#: Those that take something other than a table of numbers.
TEXTUAL = {"CountVectorizer", "TfidfVectorizer", "HMMTagger"}
FROM_FILES = {
    name for name, kind in FOUND.items() if kind.__module__.split(".")[1] in ("tables", "auto")
}
NUMERIC = sorted(FOUND.keys() - TEXTUAL - FROM_FILES)

_QUICK = {"n_estimators": 4, "n_clusters": 3, "n_components": 2, "random_state": 0}


def _settings(name):
    tree = (DecisionTreeRegressor if "Regressor" in name else DecisionTreeClassifier)(
        random_state=0
    )
    pair = [("tree", tree), ("other", Ridge() if "Regressor" in name else GaussianNB())]
    by_start = {
        "Voting": {"estimators": pair},
        "Stacking": {"estimators": pair, "cv": 2},
        "OneVsRest": {"estimator": LogisticRegression()},
        "GridSearch": {"estimator": tree, "param_grid": {"max_depth": [1, 3]}, "cv": 2},
        "RandomizedSearch": {
            "estimator": tree,
            "param_distributions": {"max_depth": [1, 3]},
            "n_iter": 2,
            "cv": 2,
        },
        "HistGradient": {"max_iter": 4, "min_samples_leaf": 1},
        "MLP": {"hidden_layer_sizes": (5,), "max_iter": 10},
        "LogisticRegressionCV": {"Cs": 2, "cv": 2, "scoring": "neg_log_loss"},
        "LassoCV": {"alphas": 4, "cv": 2},
        "ElasticNetCV": {"alphas": 4, "cv": 2},
        "Auto": {"models": ["linear"]},
        "RadiusNeighbors": {"radius": 6.1},
    }
    return next((each for start, each in by_start.items() if name.startswith(start)), {})


def make(name, **changes):
    """A new, seeded estimator. A change to a parameter that it lacks is left out."""
    known = signature(FOUND[name]).parameters
    chosen = _QUICK | _settings(name) | changes
    return FOUND[name](**{key: value for key, value in chosen.items() if key in known})


def each(names):
    assert names
    return pytest.mark.parametrize("name", sorted(names))


def named(*parts):
    """The numeric estimators whose names contain one of ``parts``."""
    found = [{name for name in NUMERIC if part in name} for part in parts]
    assert all(found)
    return set().union(*found)


EVERY = set(NUMERIC)
CLASSIFIERS = {name for name in NUMERIC if is_classifier(make(name))}
REGRESSORS = {name for name in NUMERIC if is_regressor(make(name))}
WEIGHTED = {name for name in NUMERIC if has_fit_parameter(FOUND[name], "sample_weight")}
WEIGHTED |= named("Voting", "Stacking")
SPARSE = {name for name in NUMERIC if get_tags(make(name)).input_tags.sparse}


def table(name, seed=0, n_rows=48):
    """Rows, a fifth of whose cells are 0, and a target that depends on them.

    Cells are multiples of 2**-16, so shifting one by a whole number loses nothing.
    """
    random = np.random.default_rng(seed)
    codes = np.arange(n_rows) % 3
    X = random.uniform(0.5, 3, (n_rows, 4)) + np.outer(codes, [1, 0, 0.5, 0])
    X = np.round(X * 2**16) / 2**16 * (random.random(X.shape) > 0.2)
    y = X @ [2, -1, 0.5, 0] + random.normal(size=n_rows) if name in REGRESSORS else codes
    if name.startswith("Categorical"):
        X = X.astype(int)[:, :1] if "HMM" in name else np.floor(X)
    return X, y


def fit(name, X, y, sample_weight=None, **changes):
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    model = make(name, **changes)
    return model.fit(X) if name.endswith("HMM") else model.fit(X, y, **weights)


def answers(model, X):
    """All that a fitted model says about some rows, as dense arrays by method."""
    if hasattr(model, "fit_resample"):
        return {"kept": model.sample_indices_}
    methods = ["predict", "predict_proba", "decision_function", "transform", "kneighbors"]
    found = {method: getattr(model, method)(X) for method in methods if hasattr(model, method)}
    assert found
    if "kneighbors" in found:
        found["kneighbors"] = found["kneighbors"][0]
    return {
        key: each.toarray() if sp.issparse(each) else np.asarray(each)
        for key, each in found.items()
    }


def assert_same(found, expected, tolerance=0.0):
    assert found.keys() == expected.keys()
    for method, values in expected.items():
        if tolerance and values.dtype.kind == "f":
            np.testing.assert_allclose(found[method], values, tolerance, tolerance, err_msg=method)
        else:
            np.testing.assert_array_equal(found[method], values, err_msg=method)
