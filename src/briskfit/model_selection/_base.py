"""What the two searches have in common: everything but the choice of candidates."""

import copy
import math
import warnings
from functools import cached_property
from numbers import Integral
from time import perf_counter
from typing import Any

from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.metaestimators import available_if

from briskfit._core import params as rules
from briskfit._core.estimator import expect
from briskfit._core.parts import has_callbacks
from briskfit._core.routing import refuse_unrouted, routes_metadata
from briskfit._core.workers import CLIENT, TakesClient, connected
from briskfit.model_selection._arguments import RULES, calls
from briskfit.model_selection._data import Data, Params, Part
from briskfit.model_selection._evaluate import evaluate
from briskfit.model_selection._executors import Executor, choose_executor
from briskfit.model_selection._folds import list_folds
from briskfit.model_selection._plan import configure
from briskfit.model_selection._scoring import Scoring, by_name, is_multimetric
from briskfit.model_selection._tasks import Hooks, Problem

_FROM_BEST = ("best_index_", "best_score_", "best_params_", "best_estimator_", "refit_time_")


def _delegate(name: str) -> Any:
    def is_available(search: "Search") -> bool:
        search._require_refit(name)
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    def method(self: "Search", X: Any) -> Any:
        self._require("best_estimator_")
        return getattr(self.best_estimator_, name)(X)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"Call ``{name}`` on the best estimator."
    return available_if(is_available)(method)


class Search(MetaEstimatorMixin, CallbackSupportMixin, TakesClient):
    _rules = RULES | {
        "refit": rules.BOOLEAN | rules.instance(str) | rules.CALLABLE,
        "time_limit": rules.NONE | rules.real(0, ends="[]"),
        "client": CLIENT,
    }

    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: Any
    cv: Any
    verbose: int
    pre_dispatch: int | str
    error_score: float | str
    return_train_score: bool
    time_limit: float | None

    def _candidates(self) -> list[Params]:
        raise NotImplementedError

    @with_callbacks
    def fit(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Score every candidate on every fold, then fit the best to all rows.

        ``params`` go to the estimator's ``fit``, cut to each fold if they have an entry per row.
        ``groups`` goes to the splitter instead, and ``sample_weight`` to the scorer as well.
        """
        self._check_params()
        deadline = math.inf if self.time_limit is None else perf_counter() + self.time_limit
        scoring = Scoring(self.estimator, self.scoring, self.error_score)
        if is_multimetric(self.scoring):
            self._check_refit(scoring.wanted)
        X, y = indexable(X, y)
        fit_params, score_params, split_params, hooks = self._route(params, scoring)
        root = self._init_callback_context(max_subtasks=1 + (self.refit is not False))
        root.call_on_fit_task_begin(estimator=self, X=X, y=y, metadata=hooks.begin_metadata or None)

        folds, candidates = self._split(X, y, split_params), self._candidates()
        n_fits = len(candidates) * len(folds)
        if self.verbose:
            print(
                f"Fitting {len(folds)} folds for each of {len(candidates)} candidates, "
                f"totalling {n_fits} fits"
            )
        watched = has_callbacks(self)
        problem = Problem(
            self.estimator,
            Data(X, y, fit_params, score_params),
            scoring,
            self.return_train_score,
            hooks=hooks if watched else None,
        )
        limits, foreign = (self.n_jobs, self.pre_dispatch), watched or not scoring.is_named
        if watched and self.client is not None:
            raise ValueError("Callbacks cannot follow fits on other machines; drop them or client.")
        with connected(self.client) as client:
            executor = choose_executor(
                self.estimator, candidates, X, *limits, runs_user_code=foreign, client=client
            )
            context = root.subcontext("search", max_subtasks=n_fits, sequential_subtasks=False)
            context.call_on_fit_task_begin(estimator=self)
            results = evaluate(
                problem,
                candidates,
                folds,
                executor,
                verbose=self.verbose,
                deadline=deadline,
                context=context,
            )
        context.call_on_fit_task_end(estimator=self)

        self._choose(results)
        if self.refit:
            self._refit(Part(X, y, fit_params), executor, root, hooks)
        root.call_on_fit_task_end(estimator=self, X=X, y=y, metadata=hooks.end_metadata or None)
        return self

    def _route(self, params: Params, scoring: Scoring) -> tuple[Params, Params, Params, Hooks]:
        """Share out the arguments of ``fit`` among estimator, scorer, splitter and callbacks."""
        weights = params.get("sample_weight")
        weighted = {} if weights is None else {"sample_weight": weights}
        hooks = Hooks(self, weighted, weighted)
        if routes_metadata():
            routed = process_routing(self, "fit", **params)
            if (asked := routed.get("callback")) is not None:
                hooks = Hooks(self, asked.on_fit_task_begin, asked.on_fit_task_end)
            return {**routed.estimator.fit}, {**routed.scorer.score}, routed.splitter.split, hooks
        refusing = scoring.refusing_weights(self.estimator) if weighted else []
        for name in refusing:
            label = scoring.scorer if name is None else f"{name}={scoring.wanted[name]}"
            warnings.warn(
                f"The scoring {label} takes no sample_weight, so the fits are weighted and its "
                "scores are not.",
                stacklevel=4,
            )
        score_params = weighted if len(refusing) < len(scoring.wanted) else {}
        return params, score_params, {"groups": params.pop("groups", None)}, hooks

    def _split(self, X: Any, y: Any, params: Params) -> list[Any]:
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        expected, folds = cv.get_n_splits(X, y, **params), list_folds(cv, X, y, params)
        if len(folds) != expected:
            raise ValueError(
                f"cv made {len(folds)} splits, though its get_n_splits promised {expected}."
            )
        return folds

    def _check_refit(self, metrics: Any) -> None:
        if not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise ValueError(
                f"With several metrics, refit must name one of {list(metrics)}, or be a callable "
                f"or False; got {self.refit!r}."
            )

    def _choose(self, results: Any) -> None:
        if results.is_multimetric:
            self._check_refit(results.scores["test"])
        for name in (*_FROM_BEST, "feature_names_in_", "scorer_"):
            self.__dict__.pop(name, None)
        table = results.tabulate()
        if self.time_limit is not None:
            table["tried"] = results.tried
        self.cv_results_, self._scoring = table, self.scoring
        self.multimetric_, self.n_splits_ = results.is_multimetric, results.fit_time.shape[1]
        if callable(self.refit):
            self.best_index_ = self.refit(table)
            if not isinstance(self.best_index_, Integral):
                raise TypeError(
                    "The refit callable must return a candidate's number, as an integer."
                )
            if not 0 <= int(self.best_index_) < len(table["params"]):
                raise IndexError("The refit callable returned a number that no candidate has.")
        elif self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = table[f"rank_test_{metric}"].argmin()
            self.best_score_ = table[f"mean_test_{metric}"][self.best_index_]
        else:
            return
        self.best_params_ = table["params"][self.best_index_]

    def _refit(self, rows: Part, executor: Executor, root: Any, hooks: Hooks) -> None:
        best = configure(self.estimator, self.best_params_)
        context, told = root.subcontext("refit-with-best-params"), {"X": rows.X, "y": rows.y}
        with context.propagate_callback_context(best):
            context.call_on_fit_task_begin(
                estimator=self, metadata=hooks.begin_metadata or None, **told
            )
            start = perf_counter()
            executor.call(lambda: best.fit(*rows.args, **rows.params))
        self.best_estimator_, self.refit_time_ = best, perf_counter() - start
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_
        context.call_on_fit_task_end(estimator=self, metadata=hooks.end_metadata or None, **told)

    @cached_property
    def scorer_(self) -> Any:
        """The scorer, or a dictionary of them."""
        self._require("cv_results_")
        wanted = by_name(self._scoring)
        scorers = {name: check_scoring(self.estimator, each) for name, each in wanted.items()}
        return scorers.get(None, scorers)

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The best estimator's score, by the metric that chose it."""
        self._require_refit("score")
        self._require("best_estimator_")
        refuse_unrouted(self, "score", params)
        if routes_metadata():
            params = process_routing(self, "score", **params).scorer["score"]
        scorer = self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_
        found = scorer(self.best_estimator_, X, y, **params)
        return found[self.refit] if isinstance(found, dict) else found

    predict = _delegate("predict")
    predict_proba = _delegate("predict_proba")
    predict_log_proba = _delegate("predict_log_proba")
    decision_function = _delegate("decision_function")
    score_samples = _delegate("score_samples")
    transform = _delegate("transform")
    inverse_transform = _delegate("inverse_transform")

    @property
    def classes_(self) -> Any:
        self._require_refit("classes_")
        return self.best_estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        if not hasattr(self, "best_estimator_"):
            raise AttributeError(
                f"{type(self).__name__} gets n_features_in_ when it refits the best candidate."
            )
        return self.best_estimator_.n_features_in_

    def _require_refit(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{name} needs the best candidate refitted, but this {type(self).__name__} has "
                "refit=False."
            )

    def get_metadata_routing(self) -> Any:
        # From scikit-learn 1.10 on, the mixin gives a router that serves the callbacks.
        router = super().get_metadata_routing()
        if not isinstance(router, MetadataRouter):
            router = MetadataRouter(owner=self)
        router.add(estimator=self.estimator, method_mapping=calls("fit"))
        scorer = check_scoring(self.estimator, self.scoring)
        router.add(scorer=scorer, method_mapping=calls("score", "score", "fit"))
        return router.add(splitter=self.cv, method_mapping=calls("split"))

    @property
    def _repr_html_(self) -> Any:
        return super(Search, self._as_drawn())._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> Any:
        drawn = super(Search, self._as_drawn())._repr_mimebundle_(**options)
        return drawn | {"text/plain": repr(self)}

    def _as_drawn(self) -> "Search":
        """A notebook draws the estimators among the parameters, so list the best one there."""
        if not hasattr(self, "best_estimator_") or "get_params" in vars(self):
            return self
        drawn, params = copy.copy(self), self.get_params(deep=False)
        del params["estimator"]
        drawn.get_params = lambda deep=True: {"best_estimator_": self.best_estimator_, **params}
        return drawn

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = copy.deepcopy(inner.classifier_tags)
        tags.regressor_tags = copy.deepcopy(inner.regressor_tags)
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.input_tags.pairwise = inner.input_tags.pairwise
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags

    def __getstate__(self) -> Params:
        return {name: value for name, value in super().__getstate__().items() if name != "scorer_"}

    def _check_state(self) -> None:
        expect(isinstance(self.cv_results_["params"], list), "cv_results_ lists no candidates")
        if hasattr(self, "best_estimator_"):
            expect(hasattr(self.best_estimator_, "fit"), "best_estimator_ is not an estimator")
