"""The arguments that searches and cross-validation functions have in common."""

from collections.abc import Iterable
from typing import Any

from sklearn.base import is_classifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from briskfit._core import params as rules
from briskfit._core.params import Rule
from briskfit._core.routing import routes_metadata
from briskfit.model_selection._data import Data, Fold, Params
from briskfit.model_selection._folds import list_folds

ONE_METRIC = rules.NONE | rules.instance(str) | rules.CALLABLE
_SPLITS = Rule(
    "an iterable of splits", lambda value: isinstance(value, Iterable) and type(value) is not str
)

RULES = {
    "estimator": rules.having("fit"),
    "X": rules.ARRAY | Rule("a matrix", lambda value: hasattr(value, "shape")),
    "groups": rules.NONE | rules.ARRAY,
    "scoring": ONE_METRIC | rules.instance(list) | rules.instance(tuple) | rules.instance(dict),
    "cv": rules.NONE | rules.integer(2) | rules.having("split") | _SPLITS,
    "n_jobs": rules.N_JOBS,
    "verbose": rules.VERBOSE,
    "params": rules.NONE | rules.instance(dict),
    "pre_dispatch": rules.NONE | rules.integer() | rules.instance(str),
    "error_score": rules.one_of("raise")
    | rules.real(ends="[]")
    | Rule("NaN", lambda value: isinstance(value, float)),
    "random_state": rules.RANDOM_STATE,
} | dict.fromkeys(
    ("return_train_score", "return_estimator", "return_indices", "return_times", "shuffle"),
    rules.BOOLEAN,
)


def calls(callee: str, *callers: str) -> Any:
    mapping = MethodMapping()
    for caller in callers or ("fit",):
        mapping.add(caller=caller, callee=callee)
    return mapping


def split_data(
    owner: str, arguments: Params, scorer: Any = None, fit_method: str = "fit"
) -> tuple[Data, list[Fold]]:
    """The data and the folds that a cross-validation function's ``arguments`` describe."""
    estimator, groups, params = arguments["estimator"], arguments["groups"], arguments["params"]
    X, y = indexable(arguments["X"], arguments["y"])
    cv = check_cv(arguments["cv"], y, classifier=is_classifier(estimator))
    if not routes_metadata():
        return Data(X, y, params or {}, {}), list_folds(cv, X, y, {"groups": groups})
    if groups is not None:
        raise ValueError("With metadata routing on, put `groups` in `params`.")
    router = MetadataRouter(owner=owner)
    router.add(splitter=cv, method_mapping=calls("split"))
    router.add(estimator=estimator, method_mapping=calls(fit_method))
    router.add(scorer=scorer, method_mapping=calls("score"))
    try:
        routed = process_routing(router, "fit", **(params or {}))
    except UnsetMetadataPassedError as error:
        error.args = (str(error).replace(f"{owner}.fit", owner),)
        raise
    data = Data(X, y, dict(routed.estimator[fit_method]), dict(routed.scorer.score))
    return data, list_folds(cv, X, y, routed.splitter.split)
