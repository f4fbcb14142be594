"""Fit a pipeline's leading steps, once for all the tasks of a fold that agree on them."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sklearn.utils.metadata_routing import process_routing

from briskfit._core.routing import routes_metadata
from briskfit.model_selection._data import Params, Part, copied


class Stage(NamedTuple):
    """The state after some steps."""

    steps: list[tuple[str, Any]]
    X: Any  # what the next step is fitted to
    scored: list[Any]  # the rows to be scored, transformed; empty if a step refused them


class Slot:
    """Holds a stage for as long as a task that needs it holds the slot."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stage: Stage | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Slot, ()

    def get(self, compute: Callable[[], Stage]) -> Stage:
        """The stage, with data of the caller's own: the next step may work in place."""
        with self._lock:
            if self._stage is None:
                self._stage = compute()
        steps, X, scored = self._stage
        return Stage(steps, copied(X), [copied(each) for each in scored])


def fit_leading(
    pipeline: Any, train: Part, scored: list[Any], slots: Sequence[Slot | None]
) -> tuple[Stage, Params]:
    """The stage before the last step, and that step's fit parameters.

    There is a slot for each leading step whose output other tasks need too.
    """
    params = _params_by_step(pipeline, train.params)

    def after(count: int) -> Stage:
        if count == 0:
            return Stage([], train.X, scored)
        name, step = pipeline.steps[count - 1]

        def compute() -> Stage:
            return _advance(after(count - 1), name, step, train.y, params.get(name, {}))

        slot = slots[count - 1]
        return slot.get(compute) if slot else compute()

    return after(len(slots)), params.get(pipeline.steps[-1][0], {}).get("fit", {})


def _advance(stage: Stage, name: str, step: Any, y: Any, params: Params) -> Stage:
    steps = [*stage.steps, (name, step)]
    if step is None or step == "passthrough":
        return stage._replace(steps=steps)
    transform = step.transform
    if hasattr(step, "fit_transform"):
        X = step.fit_transform(stage.X, y, **params.get("fit_transform", {}))
    else:
        step.fit(stage.X, y, **params.get("fit", {}))
        X = transform(stage.X, **params.get("transform", {}))
    try:
        return Stage(steps, X, [transform(each) for each in stage.scored])
    except Exception:  # a failure to score, not to fit; the scorer will meet it again
        return Stage(steps, X, [])


def _params_by_step(pipeline: Any, params: Params) -> dict[str, Params]:
    """For each step's name, the keyword arguments of each of its methods."""
    if routes_metadata() and params:
        routed = process_routing(pipeline, "fit", **params)
        names = {name for step in routed.values() for method in step.values() for name in method}
        if names & set(pipeline.transform_input or ()):
            raise NotImplementedError("Only the pipeline itself transforms metadata.")
        return routed
    by_step: dict[str, Params] = {name: {} for name, _ in pipeline.steps}
    for name, value in params.items():
        step, param = name.split("__", 1)
        by_step[step][param] = value
    return {step: {"fit": each, "fit_transform": each} for step, each in by_step.items()}
