"""The unit of a search's work: fit and score one group of candidates on one fold."""

import contextlib
import copy
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

from briskfit._core.routing import routes_metadata
from briskfit._core.sharing import SharedFit
from briskfit.model_selection._data import Data, Fold, Params, Part, copied, paired_columns
from briskfit.model_selection._executors import give_seeds
from briskfit.model_selection._plan import Group, can_share, configure
from briskfit.model_selection._progress import no_progress_bar
from briskfit.model_selection._scoring import Scores, Scoring
from briskfit.model_selection._stages import Slot, fit_leading


class Hooks(NamedTuple):
    """What a search hands to its ``sklearn.callback`` callbacks."""

    caller: Any
    begin_metadata: Params
    end_metadata: Params


class Problem(NamedTuple):
    """What all tasks have in common, so that it need travel to a worker only once."""

    estimator: Any
    data: Data
    scoring: Scoring
    score_train: bool = False
    keep_models: bool = False
    hooks: Hooks | None = None
    seed: int | None = None

    def model(self, params: Params, fold: int) -> Any:
        return give_seeds(configure(self.estimator, params), self.seed, fold)


@dataclass(eq=False)
class Task:
    group: Group
    number: int  # of the fold
    fold: Fold
    slots: list[Slot | None] = field(default_factory=list)
    prepared: Callable[[int], SharedFit] | None = None  # by work that served every fold
    contexts: Sequence[Any] = ()  # for callbacks, one per member


class Outcome(NamedTuple):
    """The result for some candidates on one fold. Times are for all of them together."""

    members: list[int]
    fit_time: float
    score_time: float = 0.0
    scores: Sequence[Scores] = ()  # on the test rows, then on the training rows if wanted
    model: Any = None
    error: str | None = None


class Alone(SharedFit):
    """An ordinary fitted estimator, as a fit with one candidate."""

    def __init__(self, model: Any) -> None:
        super().__init__([{}])
        self._model = model
        self.classes_ = getattr(model, "classes_", None)

    def model(self, index: int) -> Any:
        return self._model

    def respond(self, X: Any, method: str) -> list[Any]:
        """The rows may be needed again, and another library's estimator may work in place."""
        return [getattr(self._model, method)(X if can_share(self._model) else copied(X))]


def perform(problem: Problem, task: Task) -> list[Outcome]:
    group = task.group
    model = problem.model(group.params, task.number)
    with no_progress_bar(), _announced(problem, task, model):
        if len(group.members) == 1 and group.stages is None and not task.prepared:
            model = model.set_params(**group.varied[0]) if group.varied[0] else model
            return [_fit_whole(problem, task.fold, model, group.members)]
        try:
            return [_fit_together(problem, task, model)]
        except Exception:  # fitted one by one, only the faulty candidates fail, and say why
            pass
        finally:
            task.slots, task.prepared = [], None
        return [
            _fit_whole(problem, task.fold, problem.model(candidate, task.number), [member])
            for member, candidate in zip(group.members, group.candidates, strict=True)
        ]


def _fit_whole(problem: Problem, fold: Fold, model: Any, members: list[int]) -> Outcome:
    start = perf_counter()
    train = _training_part(problem.data, fold, model)
    try:
        model.fit(*train.args, **train.params)
    except Exception:
        if problem.scoring.raises:
            raise
        kept = model if problem.keep_models else None
        return Outcome(members, perf_counter() - start, model=kept, error=traceback.format_exc())
    fit_time = perf_counter() - start
    scores, times = [], []
    known = train if problem.score_train else None
    del train
    for part in _scored_parts(problem, fold, model, known):
        scores.append(score(problem.scoring, model, Alone(model), part))
        times.append(perf_counter() - start - fit_time)
    return Outcome(members, fit_time, times[0], scores, model if problem.keep_models else None)


def _fit_together(problem: Problem, task: Task, model: Any) -> Outcome:
    """Fit a group through the sharing protocol, or a pipeline step by step, or both."""
    start, group, scoring = perf_counter(), task.group, problem.scoring
    parts = list(_scored_parts(problem, task.fold, model))
    learner, leading, inputs = model, None, [part.X for part in parts]
    if task.prepared:
        fit = task.prepared(task.number)
    else:
        train = _training_part(problem.data, task.fold, model)
        if group.stages is not None:
            routed = problem.data.score_params and routes_metadata()
            scored = inputs if scoring.is_standard and not routed else []
            (leading, X, inputs), params = fit_leading(model, train, scored, task.slots)
            learner, train = model.steps[-1][1], Part(X, train.y, params)
        fit = _fit_learner(learner, group, train)

    def whole(index: int) -> Any:
        if leading is None:
            return fit.model(index)
        pipeline = copy.copy(model)
        pipeline.steps = [*leading, (model.steps[-1][0], fit.model(index))]
        return pipeline

    fit_time = perf_counter() - start
    scores, times = [], []
    for number, part in enumerate(parts if inputs else _scored_parts(problem, task.fold, model)):
        if inputs:
            scores.append(score(scoring, learner, fit, part._replace(X=inputs[number])))
        else:
            scores.append(scoring.one_by_one(whole, len(group.members), part))
        times.append(perf_counter() - start - fit_time)
    kept = whole(0) if problem.keep_models else None
    return Outcome(group.members, fit_time, times[0], scores, kept)


def _fit_learner(learner: Any, group: Group, train: Part) -> SharedFit:
    if len(group.members) > 1:
        return learner._fit_shared(train.X, train.y, group.varied, **train.params)
    if group.varied[0]:
        learner = configure(learner, group.varied[0])
    learner.fit(train.X, train.y, **train.params)
    return Alone(learner)


def score(scoring: Scoring, learner: Any, fit: SharedFit, part: Part) -> Scores:
    return scoring.at_once(learner, fit, part) or scoring.one_by_one(
        fit.model, len(fit.candidates), part
    )


def _training_part(data: Data, fold: Fold, model: Any) -> Part:
    train = fold[0]
    return data.part(train, data.fit_params, paired_columns(model, train))


def _scored_parts(
    problem: Problem, fold: Fold, model: Any, known: Part | None = None
) -> Iterator[Part]:
    """The test rows and, if wanted, the training rows, which may be ``known`` already."""
    (train, test), data = fold, problem.data
    columns = paired_columns(model, train)
    yield data.part(test, data.score_params, columns)
    if known:
        yield known._replace(params=data.cut(data.score_params, train))
    elif problem.score_train:
        yield data.part(train, data.score_params, columns)


@contextlib.contextmanager
def _announced(problem: Problem, task: Task, model: Any) -> Iterator[None]:
    """Tell the callbacks when the work on each member begins and ends."""
    if problem.hooks is None:
        yield
        return
    caller, begin_metadata, end_metadata = problem.hooks
    X, y, _ = _training_part(problem.data, task.fold, model)
    begin, end = (problem.data.cut(each, task.fold[0]) for each in (begin_metadata, end_metadata))
    try:
        with task.contexts[0].propagate_callback_context(model):
            for context in task.contexts:
                context.call_on_fit_task_begin(estimator=caller, X=X, y=y, metadata=begin or None)
            yield
    finally:
        for context in task.contexts:
            context.call_on_fit_task_end(estimator=caller, X=X, y=y, metadata=end or None)
