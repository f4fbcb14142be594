"""Word of a logistic fit's progress: printed lines, the loss curve and scikit-learn's callbacks."""

from typing import Any

from sklearn.utils.metadata_routing import process_routing

from briskfit._core.kernel import Array
from briskfit._core.routing import routes_metadata
from briskfit.linear_model._logistic_base import TEXTBOOK
from briskfit.linear_model._smooth.objective import Objective, Penalty
from briskfit.linear_model._smooth.solver import Result, Solver


def _metadata(model: Any, sample_weight: Any) -> tuple[Any, Any]:
    """What callbacks are given at the beginning of a task, and at its end."""
    if routes_metadata() and hasattr(model, "_add_callback_routing"):
        asked = process_routing(model, "fit", sample_weight=sample_weight).callback
        return asked.on_fit_task_begin, asked.on_fit_task_end
    metadata = None if sample_weight is None else {"sample_weight": sample_weight}
    return metadata, metadata


class Progress:
    """Tells the user, and scikit-learn's callbacks, how a fit is going."""

    def __init__(
        self, model: Any, X: Any, y: Any, sample_weight: Any, objective: Objective
    ) -> None:
        self.curve: list[float] = []
        self._model, self._objective = model, objective
        self._weight = objective.design.total_weight()
        self._context: Any = None
        if hasattr(model, "_skl_callbacks") or hasattr(model, "_parent_callback_ctx"):
            self._begin, self._end = (
                {"estimator": model, "X": X, "y": y, "metadata": metadata}
                for metadata in _metadata(model, sample_weight)
            )
            self._context = model._init_callback_context(max_subtasks=max(model.max_iter, 1) + 1)
            self._context.call_on_fit_task_begin(**self._begin)
            self._open(None)

    def _open(self, fitted: Any) -> None:
        self._task = self._context.subcontext(task_name="iteration")
        self._task.call_on_fit_task_begin(**self._begin, reconstruction_attributes=fitted)

    def follow(self, solver: Solver, penalty: Penalty) -> Result:
        """Run the solver. Callbacks see the model at least once, even under ``max_iter=0``."""
        listening = self._context or self._model.verbose or self._model.solver in TEXTBOOK
        result = solver.minimise(penalty, self._after_iteration if listening else None)
        if not result.iterations:
            self._show(result.params)
        return result

    def _after_iteration(self, params: Array, value: float) -> bool:
        self.curve.append(float(value / self._weight))
        if self._model.verbose:
            print(f"Iteration {len(self.curve)}, objective {self.curve[-1]:.8g}")
        return self._show(params)

    def _show(self, params: Array) -> bool:
        """True if a callback asks to stop."""
        if self._context is None:
            return False
        fitted = self._model._attributes(self._objective, params)
        stop = self._task.call_on_fit_task_end(**self._end, reconstruction_attributes=fitted)
        self._open(fitted)  # the solver does not say whether another iteration follows
        return stop

    def finish(self) -> None:
        if self._context is not None:
            self._task.call_on_fit_task_end(estimator=self._model)
            self._context.call_on_fit_task_end(**self._end, reconstruction_attributes={})
