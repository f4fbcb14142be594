"""Follow classic boosting's rounds: their losses, the printed table, and when to stop."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from briskfit._core import losses
from briskfit._core.kernel import Array
from briskfit.ensemble._boosting import Part
from briskfit.ensemble._exact_grower import ExactGrower
from briskfit.ensemble._objective import Objective, Sample


def _scale(objective: Objective) -> int:
    """Scores are given as the mean squared error and the binomial deviance: twice the loss."""
    return 2 if objective.loss in (losses.SQUARED, losses.LOG) else 1


def mean_loss(grower: ExactGrower, weights: Array) -> float:
    total = np.einsum("i,i", grower.row_losses, weights)
    return _scale(grower.sample.objective) * total / (weights.sum() or 1)


def watch(model: Any, grower: ExactGrower, held: Part) -> Callable[[int], bool]:
    """After each round, whether the held rows' loss beats that of any of the last good rounds."""
    objective, threads = grower.sample.objective, grower.sample.n_jobs
    sums = model._scores_of(held.X)
    sample = Sample(objective, held.y, held.weights, sums, threads)
    recent = np.full(model.n_iter_no_change, np.inf)

    def is_improving(number: int) -> bool:
        sample.raw.T[:] = grower.trees(-objective.n_scores).add_values(held.X, sums, None, threads)
        sample.parameter = grower.sample.parameter
        loss = _scale(objective) * sample.evaluate()
        improving = loss + model.tol < recent.max()
        recent[number % len(recent)] = loss
        return improving

    return is_improving


def report(model: Any, number: int, first: int, began: float) -> None:
    """Print the first ten rounds, then every tenth, and so on; or all, if ``verbose`` > 1."""
    done, cells = number + 1 - first, {"Train Loss": f"{model.train_score_[number]:.4f}"}
    if model.subsample < 1:
        cells["OOB Improve"] = f"{model.oob_improvement_[number]:.4f}"
    remaining = (time.perf_counter() - began) / done * (model.n_estimators - number - 1)
    cells["Remaining Time"] = f"{remaining:.2f}s"
    if done == 1:
        print(f"{'Iter':>10}", *(f"{title:>16}" for title in cells), "")
    if model.verbose > 1 or done % 10 ** (len(str(done)) - 1) == 0:
        print(f"{number + 1:>10}", *(f"{cell:>16}" for cell in cells.values()))
