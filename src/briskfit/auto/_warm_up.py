"""Run every learner on made-up rows of each usual sort, so that its kernels are compiled."""

import functools
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from briskfit import losses
from briskfit._core.estimator import Estimator
from briskfit.auto._rehearsals import rehearsals
from briskfit.hmm._tagger import HMMTagger
from briskfit.model_selection._search import GridSearchCV
from briskfit.tables._problems import no_such
from briskfit.tree._estimators import DecisionTreeClassifier, DecisionTreeRegressor

_MODULES = (
    *("linear_model", "svm", "naive_bayes", "neighbors", "tree", "ensemble", "neural_network"),
    *("cluster", "multiclass", "feature_extraction.text", "hmm"),
)
#: Several learners choose their method by the table's shape.
_SHAPES = (120, 4), (5_000, 4), (5_000, 40), (150, 300)
_LARGE_SHAPES = (30_000, 40), (150_000, 4), (300, 1_000)
_BRIEF = {"n_estimators": 3, "max_iter": 4, "n_iter": 2, "n_components": 2, "cv": 2, "Cs": 2}
#: Settings that lead to other kernels, by a part of the learners' names.
_VARIANTS: dict[str, list[dict[str, Any]]] = {
    "DecisionTree": [{"max_leaf_nodes": 8}, {"ccp_alpha": 0.01}],
    "DecisionTreeRegressor": [{"criterion": "absolute_error"}],
    "RandomForest": [{"oob_score": True}],
    "BoostingRegressor": [{"loss": "absolute_error"}],
    "HistGradient": [{"early_stopping": True}],
    "LogisticRegressionCV": [{"l1_ratios": [1.0], "solver": "saga"}],
    "SGD": [{"penalty": "elasticnet"}, {"average": True}],
    "LinearSVC": [{"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}],
    "MixedNB": [{"distributions": "kde"}],
    "KNeighbors": [{"p": 1}, {"metric": "cosine"}, {"n_neighbors": 100}],
    "MLP": [{"solver": "lbfgs"}, {"solver": "sgd"}],
    "GaussianHMM": [{"covariance_type": "full"}],
    "Vectorizer": [
        *({"analyzer": "char"}, {"analyzer": "char_wb"}),
        *({"ngram_range": (1, 2)}, {"token_pattern": r"\w+"}),
    ],
}
#: Grids that share work.
_GRIDS = {"max_depth": [2, 4], "n_neighbors": [2, 4], "alpha": [0.1, 1.0], "C": [0.1, 1.0]}
_METHODS = (
    "predict",
    "predict_proba",
    "decision_function",
    "transform",
    "kneighbors",
    "decision_path",
)


def exercises(names: Sequence[str]) -> dict[str, Callable[[], None]]:
    """What to run for these learners, modules or ``"commands"``; with no names, for all."""
    learners = dict(_learners())
    others = {"losses": _losses, "commands": _commands}
    known = [*_MODULES, *(kind.__name__ for kind in learners), *others]
    for name in names:
        if name not in known:
            raise no_such("learner", name, known)
    chosen: dict[str, Callable[[], None]] = {
        kind.__name__: functools.partial(_exercise, kind, module)
        for kind, module in learners.items()
        if not names or module in names or kind.__name__ in names
    }
    return chosen | {name: run for name, run in others.items() if not names or name in names}


def _learners() -> Iterator[tuple[type, str]]:
    for name in _MODULES:
        module = import_module(f"briskfit.{name}")
        for kind in (getattr(module, each) for each in module.__all__):
            ours = isinstance(kind, type) and issubclass(kind, Estimator)
            if ours and not kind.__name__.startswith("Base"):
                yield kind, name


def _exercise(kind: type, module: str) -> None:
    model = _brief(kind)
    run = {"hmm": _on_sequences, "feature_extraction.text": _on_text}.get(module, _on_tables)
    with warnings.catch_warnings(action="ignore"):  # nothing converges in so few steps
        run(model, True)
        for part, variants in _VARIANTS.items():
            for variant in variants if part in kind.__name__ else ():
                run(clone(model).set_params(**variant), False)


def _brief(kind: type) -> Any:
    """The learner with few steps. One that is made of others gets a tree."""
    name = kind.__name__
    member = DecisionTreeClassifier() if name.endswith("Classifier") else DecisionTreeRegressor()
    if name.startswith(("Stacking", "Voting")):
        model = kind([("tree", member)])
    else:
        model = kind(member) if name.startswith("OneVs") else kind()
    defaults = model.get_params(deep=False)
    return model.set_params(**{key: _BRIEF[key] for key in _BRIEF if defaults.get(key)})


def _on_tables(model: BaseEstimator, thorough: bool) -> None:
    rng = np.random.default_rng(0)
    for shape in _SHAPES if thorough else _SHAPES[:2]:
        X = rng.random(shape)
        for y in _targets(model, X):
            for rows, settings in _forms(model, X):
                _use(clone(model).set_params(**settings).fit(rows, y), rows)
            if has_fit_parameter(model, "sample_weight"):
                clone(model).fit(X, y, sample_weight=1 + X[:, 2])
    if thorough and not hasattr(model, "fit_resample"):
        _on_large_tables(model, rng)
        _other_uses(model, rng.random(_SHAPES[0]))


def _on_large_tables(model: BaseEstimator, rng: np.random.Generator) -> None:
    for shape, dtype in itertools.product(_LARGE_SHAPES, (np.float64, np.float32)):
        X = rng.random(shape).astype(dtype)
        fitted = clone(model).fit(X, _targets(model, X)[0])
        if hasattr(model, "predict") and not hasattr(model, "radius"):
            fitted.predict(X[:3_000])
            fitted.predict(np.asfortranarray(X[:10]))  # as from a data frame
    if get_tags(model).input_tags.sparse:
        for dtype, y in itertools.product((int, float), _targets(model, rng.random((400, 3)))[:2]):
            rows = _word_counts(rng, dtype)
            _use(clone(model).fit(rows, y), rows)


def _other_uses(model: Any, X: Any) -> None:
    """Pruning, several outputs, other distances, and searches."""
    y = _targets(model, X)[0]
    if hasattr(model, "prune"):
        clone(model).fit(X, y).prune(X, y)
    if get_tags(model).target_tags.multi_output:
        _use(clone(model).fit(X, np.column_stack([y, y[::-1]])), X)
    if hasattr(model, "kneighbors_graph") and hasattr(model, "predict"):
        for metric in "gower", "jaccard", "canberra":
            clone(model).set_params(metric=metric).fit(X, y).predict(X)
        graph = clone(model).fit(X, y).kneighbors_graph(X, 10, mode="distance")
        clone(model).set_params(metric="precomputed").fit(graph, y).predict(graph)
    if is_classifier(model) or is_regressor(model):
        for name in _GRIDS.keys() & model.get_params(deep=False).keys():
            if not (name == "alpha" and hasattr(model, "subsample")):  # there, a quantile
                search = GridSearchCV(model, {name: _GRIDS[name]}, cv=2)
                search.fit(X, y)


def _targets(model: BaseEstimator, X: Any) -> list[Any]:
    """A number for a regressor, and for a classifier two, a few and many classes."""
    signal = X[:, :3] @ [1.0, 1.0, 0.3]
    classes = [signal.argsort().argsort() * count // len(X) for count in (2, 3, 12)]
    return classes if is_classifier(model) else [signal] if is_regressor(model) else classes[:1]


def _word_counts(rng: np.random.Generator, dtype: type) -> Any:
    """As from a vectorizer: wide, thin, and with each row's columns in no order."""
    columns = np.concatenate([rng.choice(3_000, 10, replace=False) for _ in range(400)])
    counts: Any = rng.integers(1, 4, 4_000).astype(dtype)
    cells = counts, columns.astype(np.int32), np.arange(401, dtype=np.int32) * 10
    return sp.csr_array(cells, shape=(400, 3_000))


def _forms(model: BaseEstimator, X: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The rows in each form that the learner takes, with the settings that the form needs."""
    takes, few_values = get_tags(model).input_tags, np.floor(X * 5)
    yield from (
        (rows, {}) for rows in (X, X.astype(np.float32), few_values, few_values.astype(int))
    )
    if takes.sparse:
        thin = sp.csr_array(np.where(X > 0.7, X, 0))
        yield from ((rows, {}) for rows in (thin, thin.astype(np.float32)))
    if takes.allow_nan:
        yield np.where(X < 0.05, np.nan, X), {}
    if hasattr(model, "categorical_features"):
        yield np.column_stack([few_values[:, 0], X[:, 1:]]), {"categorical_features": [0]}


def _use(model: Any, X: Any) -> None:
    methods = [name for name in _METHODS if hasattr(model, name)]
    for name, rows in itertools.product(methods, (X[:1], X[:600])):
        if hasattr(model, "radius"):
            # `predict` would refuse a row with no neighbour.
            model.radius_neighbors(rows, sort_results=True)
        else:
            getattr(model, name)(rows)
    getattr(model, "feature_importances_", None)


def _on_text(model: Any, thorough: bool) -> None:
    texts: Any = ["Plain words, plain words", "Déjà vu: 这碗面很好吃"] * 3
    counts = sp.csr_array(np.eye(3, dtype=int))
    for documents in (texts, texts[::2]) if hasattr(model, "analyzer") else (counts,):
        model.fit_transform(documents)
        model.transform(documents)


def _on_sequences(model: Any, thorough: bool) -> None:
    if hasattr(model, "tag"):
        model.fit([[("dogs", "NOUN"), ("bark", "VERB")]]).tag(["cats", "bark"])
        return
    rng = np.random.default_rng(0)
    X = rng.random((200, 2)) if hasattr(model, "covariance_type") else rng.integers(0, 3, (200, 1))
    model.fit(X, [120, 80])
    for method in (model.score, model.predict, model.predict_proba):
        method(X)
    model.sample(5)
    if hasattr(model, "emissionprob_"):  # rows that no path explains take the recursions into logs
        model.emissionprob_, model.transmat_ = np.eye(2, 3), np.eye(2)
        model.predict_proba(X % 2)


def _losses() -> None:
    losses.log_loss(1, np.linspace(-1, 1, 5))


def _commands() -> None:
    for exercise in rehearsals("train") + rehearsals("cluster"):
        exercise()
    _on_sequences(HMMTagger(), True)
