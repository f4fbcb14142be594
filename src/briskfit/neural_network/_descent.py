"""Training in epochs, by SGD or Adam: the schedule, the records of progress, and when to stop."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.kernel import Array
from briskfit._core.random import key_from
from briskfit.neural_network._forward import Layers
from briskfit.neural_network._network import FittedNetwork
from briskfit.neural_network._optimisers import ADAM, MOMENTUM, NESTEROV, Optimiser
from briskfit.neural_network._trainer import Trainer
from briskfit.neural_network._units import Units

_LEAST_RATE = 1e-6  # the adaptive schedule stops here


class Examples(NamedTuple):
    X: Any
    targets: Array
    weights: Array | None
    rows: Array  # those to train on
    held: Array | None  # those to validate on


class Descending(FittedNetwork):
    solver: str
    batch_size: Any
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    tol: float
    verbose: int
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: float
    dropout: float
    t_: int
    loss_curve_: list[float]
    best_loss_: Any
    validation_scores_: Any
    best_validation_score_: Any
    _optimiser_state: dict[str, Any]

    def _validation_score(self, targets: Array, outputs: Array, weights: Array | None) -> float:
        raise NotImplementedError

    def _descend(
        self, examples: Examples, matrices: list[Array], units: Units, random: Any, partial: bool
    ) -> list[Array]:
        X, targets, weights, rows, held = examples
        size = self._rows_per_batch(len(rows))
        trainer = self._trainer(X, targets, weights, matrices, units, size, float(self.dropout))
        optimiser = self._resume_optimiser(trainer, partial)
        self._open_records()
        key, order = key_from(random) if self.dropout else 0, rows.copy()
        # With a target that was scaled, so is the gain in loss that counts as progress.
        tol, best = self.tol * (units.target_scale**2 if held is None else 1), matrices
        held_X = None if held is None else X[held]
        self.n_iter_ = 0
        try:
            while True:
                if self.shuffle:
                    random.shuffle(order)
                loss, penalty, optimiser = trainer.epoch(order, optimiser, key)
                self._record_epoch(self._reported(loss, penalty, units, matrices[-1].shape[1]))
                self.t_ += len(order)
                if held is None:
                    self._record_progress(self.best_loss_ - self.loss_, tol)
                    self.best_loss_ = min(self.best_loss_, self.loss_)
                elif self._validate(held_X, examples, units.outward(trainer.matrices(), X.dtype)):
                    best = [matrix.copy() for matrix in trainer.matrices()]
                optimiser, stop = self._follow_schedule(optimiser)
                if not math.isfinite(loss):
                    message = f"The loss overflowed in epoch {self.n_iter_}."
                elif stop or partial:
                    break
                elif self.n_iter_ == self.max_iter:
                    message = f"Maximum iterations ({self.max_iter}) reached without converging."
                else:
                    continue
                warnings.warn(message, ConvergenceWarning, stacklevel=5)
                break
        except KeyboardInterrupt:
            warnings.warn("Training was interrupted; the weights so far are kept.", stacklevel=5)
        if np.isfinite(optimiser.velocities).all():
            self._store_optimiser(trainer, optimiser)
        return trainer.matrices() if held is None else best

    def _rows_per_batch(self, count: int) -> int:
        if self.batch_size == "auto":
            return min(200, count)
        if self.batch_size > count:
            message = f"batch_size={self.batch_size} is clipped to the {count} training rows."
            warnings.warn(message, stacklevel=6)
        return min(int(self.batch_size), count)

    def _resume_optimiser(self, trainer: Trainer, partial: bool) -> Optimiser:
        """A new optimiser or, for ``partial_fit``, the last one if it was of this kind."""
        adam, state = self.solver == "adam", getattr(self, "_optimiser_state", {})
        shapes = [matrix.shape for matrix in trainer.matrices()]
        usable = state.get("solver") == self.solver and shapes == [
            each.shape for each in state["velocities"]
        ]
        state = state if partial and usable else {}
        velocities = trainer.layout.pack(state.get("velocities"))
        return Optimiser(
            kind=ADAM if adam else NESTEROV if self.nesterovs_momentum else MOMENTUM,
            rate=float(state.get("rate", self.learning_rate_init)),
            momentum=float(self.beta_1 if adam else self.momentum),
            beta_2=float(self.beta_2),
            epsilon=float(self.epsilon),
            steps=int(state.get("steps", 0)),
            velocities=velocities,
            squares=trainer.layout.pack(state.get("squares")) if adam else velocities[:0],
        )

    def _store_optimiser(self, trainer: Trainer, optimiser: Optimiser) -> None:
        unpack = trainer.layout.unpack
        self._optimiser_state = {
            "solver": self.solver,
            "rate": optimiser.rate,
            "steps": optimiser.steps,
            "velocities": unpack(optimiser.velocities),
            "squares": unpack(optimiser.squares) if optimiser.kind == ADAM else None,
        }

    def _open_records(self) -> None:
        """Start the records of progress, unless a fit that is being continued has them."""
        continued = hasattr(self, "loss_curve_")
        if not continued:
            self.loss_curve_, self.t_ = [], getattr(self, "t_", 0)
        if not continued or (self.best_loss_ is None) != bool(self.early_stopping):
            self._no_improvement_count = 0
            records: Any = (None, [], -np.inf) if self.early_stopping else (np.inf, None, None)
            self.best_loss_, self.validation_scores_, self.best_validation_score_ = records

    def _record_epoch(self, loss: float) -> None:
        self.n_iter_, self.loss_ = self.n_iter_ + 1, loss
        self.loss_curve_.append(loss)
        if self.verbose:
            print(f"Iteration {self.n_iter_}, loss = {loss:.8f}")

    def _record_progress(self, gain: float, tol: float) -> None:
        self._no_improvement_count = self._no_improvement_count + 1 if gain < tol else 0

    def _validate(self, held_X: Any, examples: Examples, weights: Any) -> bool:
        """Score these (coefs, intercepts) on the held-out rows; are they the best yet?"""
        layers = Layers(weights[0], weights[1], self.activation, self.out_activation_)
        with np.errstate(all="ignore"):
            outputs = layers.output(held_X, self.n_jobs)
        row_weights = None if examples.weights is None else examples.weights[examples.held]
        score = self._validation_score(examples.targets[examples.held], outputs, row_weights)
        self.validation_scores_.append(score)
        if self.verbose:
            print(f"Validation score: {score:f}")
        gain = score - self.best_validation_score_
        self._record_progress(gain, self.tol)
        if gain > 0:
            self.best_validation_score_ = score
        return gain > 0

    def _follow_schedule(self, optimiser: Optimiser) -> tuple[Optimiser, bool]:
        """The optimiser for the next epoch, and whether to stop instead."""
        schedule = self.learning_rate if self.solver == "sgd" else "constant"
        if schedule == "invscaling":
            rate = self.learning_rate_init / (self.t_ + 1) ** self.power_t
            optimiser = optimiser._replace(rate=float(rate))
        if self._no_improvement_count <= self.n_iter_no_change:
            return optimiser, False
        if schedule != "adaptive" or optimiser.rate <= _LEAST_RATE:
            return optimiser, True
        self._no_improvement_count = 0
        return optimiser._replace(rate=optimiser.rate / 5), False
