"""What the estimators that tune themselves have in common: a splitter, a scorer and routing."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from briskfit._core.kernel import Array
from briskfit._core.params import CALLABLE, NONE, Rule, having, integer
from briskfit._core.routing import refuse_unrouted, routes_metadata

CV = (
    NONE
    | integer(2)
    | having("split", "get_n_splits")
    | Rule("an iterable of splits", lambda cv: isinstance(cv, Iterable) and not isinstance(cv, str))
)
SCORING = (
    NONE
    | CALLABLE
    | Rule("a scorer's name", lambda name: isinstance(name, str) and name in get_scorer_names())
)


def rows_of_params(params: Mapping[str, Any], rows: Array, n_rows: int) -> dict[str, Any]:
    """Some rows of each parameter that has a value per row."""
    arrays = {name: np.asarray(value) for name, value in params.items()}
    per_row = {name: each for name, each in arrays.items() if each.shape[:1] == (n_rows,)}
    return {**params, **{name: each[rows] for name, each in per_row.items()}}


def weighted_scorer(name: str) -> Any:
    """A named scorer that takes ``sample_weight``, whether or not metadata is being routed."""
    scorer, routing = get_scorer(name), routes_metadata()
    return scorer.set_score_request(sample_weight=True) if routing else scorer


class CrossValidated:
    cv: Any
    scoring: Any

    def _scorer(self) -> Any:
        if self.scoring is not None:
            return get_scorer(self.scoring)
        return weighted_scorer("accuracy" if is_classifier(self) else "r2")

    def _route(
        self, sample_weight: Any, params: dict[str, Any], method: str = "fit"
    ) -> tuple[Any, Any]:
        """The metadata for the splitter, and for the scorer."""
        given = {} if sample_weight is None else {"sample_weight": sample_weight}
        if routes_metadata():
            routed = process_routing(self, method, **given, **params)
            return routed["splitter"].get("split", {}), routed.get("scorer", {}).get("score", {})
        refuse_unrouted(self, method, params)
        return {}, {} if np.isscalar(sample_weight) else given

    def get_metadata_routing(self) -> Any:
        """Where ``fit`` sends its metadata: to the splitter and the scorer."""
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(
            splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
        )
        if hasattr(self, "scoring"):
            router.add(scorer=self._scorer(), method_mapping=self._scoring_methods())
        return router

    def _scoring_methods(self) -> Any:
        return MethodMapping().add(caller="fit", callee="score")
