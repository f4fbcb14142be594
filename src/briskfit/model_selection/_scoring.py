"""Score every candidate of a fit: all at once for a named metric, or else one model at a time."""

import contextlib
import inspect
import numbers
import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from briskfit._core.kernel import Array
from briskfit._core.sharing import SharedFit
from briskfit._core.threads import checkpoint
from briskfit.model_selection._data import Part
from briskfit.model_selection._metrics import METRICS, Truth, require
from briskfit.model_selection._plan import can_share

#: For each metric's name, a score per candidate. A lone metric's name is None.
Scores = dict[str | None, Array]

_CELLS_PER_BLOCK = 1 << 17


def is_multimetric(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def by_name(scoring: Any) -> dict[Any, Any]:
    if isinstance(scoring, dict):
        return scoring
    return {name: name for name in scoring} if is_multimetric(scoring) else {None: scoring}


class Scoring:
    """What a ``scoring`` and an ``error_score`` argument ask for."""

    def __init__(self, estimator: Any, scoring: Any, error_score: Any) -> None:
        self.raises = isinstance(error_score, str)
        self.error_score = np.nan if self.raises else error_score
        self.scorer = check_scoring(estimator, scoring, raise_exc=self.raises)
        self.wanted = by_name(scoring)

    @property
    def is_standard(self) -> bool:
        """Whether every scorer is scikit-learn's, and so asks a model only for its responses."""
        return not any(callable(each) and not _is_made(each) for each in self.wanted.values())

    @property
    def is_named(self) -> bool:
        return not any(map(callable, self.wanted.values()))

    def refusing_weights(self, estimator: Any) -> list[Any]:
        """The names of the metrics that take no ``sample_weight``."""
        return [name for name, each in self.wanted.items() if not _takes_weights(estimator, each)]

    def at_once(self, estimator: Any, fit: SharedFit, part: Part) -> Scores | None:
        """The scores, from the responses alone. None means that `one_by_one` is needed."""
        names: dict[Any, Any] = {
            name: each or _own_metric(estimator) for name, each in self.wanted.items()
        }
        if not all(isinstance(each, str) and each in METRICS for each in names.values()):
            return None
        try:
            require(part.y is not None and part.params.keys() <= {"sample_weight"})
            truth = Truth(part.y, part.params.get("sample_weight"), fit.classes_)
            by_method = defaultdict(list)
            for name, metric in names.items():
                method = next(each for each in METRICS[metric].methods if hasattr(estimator, each))
                by_method[method].append(name)
            pieces: dict[Any, list[Array]] = {name: [] for name in names}
            for method, users in by_method.items():
                for block in _blocks(fit.respond(part.X, method), truth):
                    for name in users:
                        pieces[name].append(METRICS[names[name]].compute(truth, block))
            scores = {name: np.concatenate(each) for name, each in pieces.items()}
            require(all(np.isfinite(each).all() for each in scores.values()))
        except Exception:  # the scorer will meet the same trouble, and report it per candidate
            return None
        return scores

    def one_by_one(self, model: Callable[[int], Any], count: int, part: Part) -> Scores:
        scores: Scores = defaultdict(lambda: np.full(count, self.error_score, np.float64))
        for index in range(count):
            checkpoint()
            for name, score in self._call_scorer(model(index), part).items():
                scores[name][index] = score
        return dict(scores)

    def _call_scorer(self, model: Any, part: Part) -> dict[Any, Any]:
        try:
            found = self.scorer(model, *part.args, **part.params)
        except Exception:
            if self.raises:
                raise
            self._warn(traceback.format_exc())
            return {}
        scores = {}
        for name, score in found.items() if isinstance(found, dict) else [(None, found)]:
            if isinstance(score, str) and None not in self.wanted:
                self._warn(score)  # a scorer of several metrics returns its tracebacks
            else:
                scores[name] = _as_number(score, name or self.scorer)
        return scores

    def _warn(self, details: str) -> None:
        warnings.warn(
            f"The scorer raised an error, so this fold scores {self.error_score}:\n{details}",
            stacklevel=1,
        )


def _as_number(score: Any, scorer: Any) -> Any:
    with contextlib.suppress(AttributeError, ValueError):
        score = score.item()
    if not isinstance(score, numbers.Number):
        raise ValueError(
            f"The scorer {scorer} gave {score!r}, a {type(score).__name__}, which is not a number."
        )
    return score


def _is_made(scorer: Any) -> bool:
    """Whether this came from ``make_scorer`` or its like."""
    return type(scorer).__module__.startswith("sklearn.metrics")


def _takes_weights(estimator: Any, wanted: Any) -> bool:
    scorer = estimator.score if wanted is None else check_scoring(estimator, wanted)
    if _is_made(scorer):
        requests = getattr(scorer.get_metadata_routing(), "score", None)
        return requests is None or "sample_weight" in requests.requests
    return "sample_weight" in inspect.signature(scorer).parameters


def _own_metric(estimator: Any) -> str | None:
    """The metric that the estimator's ``score`` computes, if that is known."""
    score = getattr(type(estimator), "score", None)
    is_usual = can_share(estimator) and not hasattr(estimator, "scoring")
    for mixin, metric in ((ClassifierMixin, "accuracy"), (RegressorMixin, "r2")):
        if isinstance(estimator, mixin) and (score is mixin.score or is_usual):
            return metric
    return None


def _blocks(responses: Iterable[Array], truth: Truth) -> Iterator[Array]:
    """The responses stacked, a few at a time, so that a block stays in the processor's cache."""
    n_classes = 0 if truth.classes is None else len(truth.classes)
    waiting: list[Array] = []
    for response in responses:
        require(isinstance(response, np.ndarray) and len(response) == len(truth.y))
        if (len(waiting) + 1) * (response.size + n_classes) < _CELLS_PER_BLOCK:
            waiting.append(response.copy())  # the fit may write its next answer in the same place
        else:
            yield np.array([*waiting, response]) if waiting else response[None]
            waiting = []
            checkpoint()
    if waiting:
        yield np.array(waiting)
