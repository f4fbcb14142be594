"""Fit a stochastic learner to `Batches`: each epoch is a ``partial_fit`` on every batch."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskfit._core import passes
from briskfit._core.batches import Batch, Batches

_STREAM_STATE = ("_moments", "_target_moments", "_iterate")


def fit_in_epochs(
    model: Any, batches: Batches, loss_after: Callable[[Any, Batch], float]
) -> list[float]:
    """Returns each epoch's mean of ``loss_after(learner, the batch that it has just seen)``."""
    model._check_params()
    adaptive = model.learning_rate == "adaptive"
    passes.refuse(
        model,
        early_stopping=model.early_stopping,
        warm_start=model.warm_start,
        learning_rate=adaptive,
    )
    random, columns, options = check_random_state(model.random_state), clone(model), {}
    learner = clone(model)
    vars(learner).update(random_state=random, verbose=0)
    rows = passes.checked(columns, batches, numeric=not is_classifier(model), sparse="csr")
    if is_classifier(model):
        census = passes.count_classes(model, batches)
        options["classes"] = census.classes
        if (factors := census.factors(model.class_weight)) is not None:
            learner.class_weight = dict(zip(census.classes.tolist(), factors, strict=True))
    if model.shuffle:
        learner._batches_are_fair = True

    def run_epoch(rows: Batches) -> float:
        losses, sizes = [], []
        for batch in rows.pick(random.permutation(len(rows.parts))) if model.shuffle else rows:
            learner.partial_fit(batch.X, batch.y, sample_weight=batch.weights, **options)
            losses.append(loss_after(learner, batch))
            sizes.append(batch.n_rows)
        passes.expect_rows(sizes)
        return float(np.average(losses, weights=sizes))

    with passes.shuffled(rows, random) if model.shuffle else contextlib.nullcontext(rows) as rows:
        curve = _until_level(model, lambda: run_epoch(rows))
    vars(learner).pop("_batches_are_fair", None)
    settings = model.get_params(deep=False)
    for name in [name for name in vars(model) if name.endswith("_") or name in _STREAM_STATE]:
        delattr(model, name)
    vars(model).update(vars(learner) | vars(columns) | settings, n_iter_=len(curve))
    return curve


def _until_level(model: Any, run_epoch: Callable[[], float]) -> list[float]:
    curve: list[float] = []
    stalled = 0
    while len(curve) < model.max_iter:
        best, loss = min(curve, default=np.inf), run_epoch()
        curve.append(loss)
        if model.verbose:
            print(f"Epoch {len(curve)}, loss = {loss:.8f}")
        stalled = stalled + 1 if model.tol is not None and loss > best - model.tol else 0
        if stalled >= model.n_iter_no_change:
            return curve
    if model.tol is not None:
        message = f"Maximum iterations ({model.max_iter}) reached without converging."
        warnings.warn(message, ConvergenceWarning, stacklevel=5)
    return curve
