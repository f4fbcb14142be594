"""Evaluate every candidate on every fold: lay out the tasks, hand them over, gather the scores."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from briskfit._core.sharing import SharedFit, SharesWork
from briskfit.model_selection._data import Fold, Params, paired_columns
from briskfit.model_selection._executors import Executor
from briskfit.model_selection._folds import MANY_FOLDS
from briskfit.model_selection._plan import Group, group_candidates
from briskfit.model_selection._progress import progress_bar
from briskfit.model_selection._results import Results
from briskfit.model_selection._stages import Slot
from briskfit.model_selection._tasks import Outcome, Problem, Task, perform

_MOST_LISTED_ROWS = 1 << 22  # work that serves every fold holds all their training rows at once


def evaluate(
    problem: Problem,
    candidates: Sequence[Params],
    folds: Sequence[Fold],
    executor: Executor,
    *,
    verbose: int = 0,
    deadline: float = math.inf,
    context: Any = None,
) -> Results:
    """``deadline`` is a reading of ``perf_counter``; ``context`` is the callbacks' parent task."""
    if not candidates or not folds:
        raise ValueError("There is nothing to fit: cv gave no splits, or there are no candidates.")
    problem = problem._replace(seed=executor.seed)
    # Callbacks that reach into the estimator must see each candidate's own fit.
    apart = problem.hooks is not None and hasattr(problem.estimator, "set_callbacks")
    groups = group_candidates(problem.estimator, candidates, apart=apart)
    results = Results(problem.scoring, candidates, len(folds), problem.score_train)
    gate = _Gate(deadline, len(folds))
    wanted = verbose < 2 and problem.hooks is None

    with progress_bar(len(candidates) * len(folds), wanted=wanted) as advance:

        def run(tasks: list[Task]) -> None:
            batches = _arrange(tasks, executor, hurried=deadline < math.inf)

            def done(index: int, outcomes: list[list[Outcome]]) -> None:
                for task, each in zip(batches[index], outcomes, strict=True):
                    gate.note(task.group, each)
                    results.add(task.number, each, verbose)
                    advance(len(task.group.members))

            executor.run(_perform_all, problem, batches, lambda at: gate.admit(batches[at]), done)

        waiting = []
        for group in groups:
            tasks = [Task(group, number, fold) for number, fold in enumerate(folds)]
            if problem.hooks is not None:
                _attach_contexts(tasks, context)
            start = perf_counter()
            may_prepare = executor.shares_memory and gate.is_open()
            if may_prepare and (prepared := _prepare(problem, group, folds, executor)):
                results.fit_time[group.members] += (
                    (perf_counter() - start) / len(folds) / len(group.members)
                )
                for task in tasks:
                    task.prepared = prepared
                run(tasks)
            else:
                waiting += tasks
        if waiting:
            run(waiting)
    results.finish()
    return results


def _perform_all(problem: Problem, batch: list[Task]) -> list[list[Outcome]]:
    return [perform(problem, task) for task in batch]


def _attach_contexts(tasks: list[Task], parent: Any) -> None:
    for task in tasks:
        task.contexts = [
            parent.subcontext("candidate-split-evaluation", member * len(tasks) + task.number)
            for member in task.group.members
        ]


def _prepare(
    problem: Problem, group: Group, folds: Sequence[Fold], executor: Executor
) -> Callable[[int], SharedFit] | None:
    """Let the estimator do the work that serves every fold, if it has any."""
    offer = getattr(type(problem.estimator), "_share_folds", SharesWork._share_folds)
    if not group.shares or offer is SharesWork._share_folds:
        return None
    if len(folds) > MANY_FOLDS and len(folds) * len(folds[0][0]) > _MOST_LISTED_ROWS:
        return None
    model = problem.model(group.params, 0)
    if paired_columns(model, folds[0][0]) is not None:
        return None
    X, y, params, _ = problem.data
    try:
        return executor.call(partial(model._share_folds, X, y, folds, group.varied, **params))
    except Exception:  # each fold will meet the fault, if it is in its rows, and report it
        return None


def _arrange(tasks: list[Task], executor: Executor, *, hurried: bool) -> list[list[Task]]:
    """Order the tasks, and batch those that must be in one process to share a pipeline's steps."""
    # In a hurry the folds of a group stay together: a candidate counts only when all are done.
    if not _give_slots(tasks) or hurried:
        return [[task] for task in tasks]
    places: dict[Hashable, int] = {}

    def path(task: Task) -> list[int]:
        return [places.setdefault(stage, len(places)) for stage in task.group.stages or ()]

    # Tasks that use a stage come together, so that it is soon freed. One fold per worker is under
    # way, so that none waits for a stage that another is fitting.
    if executor.shares_memory:
        tasks = sorted(tasks, key=lambda task: (task.number // executor.workers, path(task)))
        return [[task] for task in tasks]
    families = defaultdict(list)
    for task in sorted(tasks, key=path):
        families[next(filter(None, task.slots), task)].append(task)
    pieces = -(-executor.workers // len(families))
    return [
        family[at::pieces] for family in families.values() for at in range(pieces)[: len(family)]
    ]


def _give_slots(tasks: list[Task]) -> bool:
    """Give each task a slot for each stage at which it parts ways with another task."""
    keys = [[(task.number, stage) for stage in task.group.stages or ()] for task in tasks]
    users = Counter(itertools.chain.from_iterable(keys))
    slots: dict[Hashable, Slot] = defaultdict(Slot)
    for task, own in zip(tasks, keys, strict=True):
        counts = [*(users[key] for key in own), 1]
        task.slots = [
            slots[key] if counts[at] > counts[at + 1] else None for at, key in enumerate(own)
        ]
    return bool(slots)


class _Gate:
    """Stops work at the deadline, as soon as there is a candidate to show for it."""

    def __init__(self, deadline: float, n_folds: int) -> None:
        self._deadline, self._n_folds = deadline, n_folds
        self._started: Counter[Group] = Counter()
        self._failed: set[Group] = set()
        self._promising: set[Group] = set()  # every fold has started, and none has failed

    def is_open(self) -> bool:
        return not self._promising or perf_counter() < self._deadline

    def admit(self, batch: list[Task]) -> bool:
        group = batch[0].group
        if not self.is_open():
            return False
        self._started[group] += 1
        if self._started[group] == self._n_folds and group not in self._failed:
            self._promising.add(group)
        return True

    def note(self, group: Group, outcomes: list[Outcome]) -> None:
        if all(outcome.error for outcome in outcomes):
            self._failed.add(group)
            self._promising.discard(group)
