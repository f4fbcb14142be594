"""The fit that the classifier and the regressor share."""

import math
import warnings
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskfit._core import passes
from briskfit._core.batches import Batch, Batches
from briskfit._core.blas import serial_blas
from briskfit._core.epochs import fit_in_epochs
from briskfit._core.kernel import Array, readonly
from briskfit._core.online import hold_out, weighty_rows
from briskfit._core.params import (
    ARRAY,
    BOOLEAN,
    N_JOBS,
    RANDOM_STATE,
    VERBOSE,
    integer,
    one_of,
    real,
)
from briskfit._core.random import key_from
from briskfit._core.scaling import choose_scaling, is_large, measure
from briskfit.neural_network._forward import Layers
from briskfit.neural_network._network import FittedNetwork
from briskfit.neural_network._optimisers import ADAM, MOMENTUM, NESTEROV, Optimiser
from briskfit.neural_network._trainer import Trainer
from briskfit.neural_network._units import Units

_DEFAULT_RATE = 0.001
_LEAST_RATE = 1e-6  # the adaptive schedule stops here
_LARGEST_COLUMN = 16.0  # a larger root mean square counts as unscaled
_FULL_BATCH_ROWS = 432  # L-BFGS adds up its gradient over batches of this many


class Examples(NamedTuple):
    X: Any
    targets: Array
    weights: Array | None
    rows: Array  # those to train on
    held: Array | None  # those to validate on


class Network(FittedNetwork):
    _rules = {
        "hidden_layer_sizes": ARRAY | integer(1),
        "activation": one_of("identity", "logistic", "tanh", "relu", "leaky_relu"),
        "solver": one_of("lbfgs", "sgd", "adam"),
        "alpha": real(0),
        "batch_size": one_of("auto") | integer(1),
        "learning_rate": one_of("constant", "invscaling", "adaptive"),
        "learning_rate_init": real(0, ends="()"),
        "power_t": real(0),
        "max_iter": integer(1),
        "shuffle": BOOLEAN,
        "random_state": RANDOM_STATE,
        "tol": real(0),
        "verbose": VERBOSE,
        "warm_start": BOOLEAN,
        "momentum": real(0, 1, "[]"),
        "nesterovs_momentum": BOOLEAN,
        "early_stopping": BOOLEAN,
        "validation_fraction": real(0, 1),
        "beta_1": real(0, 1),
        "beta_2": real(0, 1),
        "epsilon": real(0, ends="()"),
        "n_iter_no_change": integer(1) | real(math.inf, math.inf, "[]"),
        "max_fun": integer(1),
        "dropout": real(0, 1),
        "standardize": one_of("auto") | BOOLEAN,
        "n_jobs": N_JOBS,
    }

    hidden_layer_sizes: Any
    solver: str
    batch_size: Any
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    random_state: Any
    tol: float
    verbose: int
    warm_start: bool
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    validation_fraction: float
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: float
    max_fun: int
    dropout: float
    standardize: Any
    t_: int
    loss_curve_: list[float]
    best_loss_: Any
    validation_scores_: Any
    best_validation_score_: Any
    _optimiser_state: dict[str, Any]

    def _validation_score(self, targets: Array, outputs: Array, weights: Array | None) -> float:
        raise NotImplementedError

    def _starts_afresh(self, partial: bool) -> bool:
        """Check the parameters, and say whether this call begins with new weights."""
        self._check_params()
        if partial and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        if self.dropout and self.solver == "lbfgs":
            raise ValueError(
                "dropout needs solver='adam' or 'sgd'; L-BFGS needs a fixed objective."
            )
        return not (hasattr(self, "coefs_") and (partial or self.warm_start))

    def _fit_batches(self, batches: Batches) -> Self:
        passes.refuse(self, solver=self.solver == "lbfgs")

        def last_loss(learner: Network, _: Batch) -> float:
            if not learner.n_iter_:  # the interruption was caught, and ended only this batch
                raise KeyboardInterrupt
            return learner.loss_

        self.loss_curve_ = curve = fit_in_epochs(self, batches, last_loss)
        self.loss_, self.best_loss_, self._no_improvement_count = curve[-1], min(curve), 0
        return self

    def _train(
        self, X: Any, targets: Array, weights: Any, outputs: int, fresh: bool, partial: bool
    ) -> None:
        random, rows = check_random_state(self.random_state), weighty_rows(len(targets), weights)
        X = readonly(X) if isinstance(X, np.ndarray) else X
        if fresh:
            matrices = self._initialise(X.shape[1], outputs, random)
        else:
            self._check_ends(self._layers(), X, targets)
        held = None
        if self.early_stopping and self.solver != "lbfgs":
            strata = targets[:, 0] if (self.out_activation_, outputs) == ("logistic", 1) else None
            rows, held = hold_out(rows, strata, self.validation_fraction, random)
            if len(held) < 2:
                raise ValueError("The validation set is too small. Raise validation_fraction.")
        examples = Examples(X, targets, weights, rows, held)
        units = self._choose_units(examples, partial)
        if not fresh:
            matrices = units.inward(*self._layers()[:2])
        if self.solver == "lbfgs":
            matrices = self._minimise(examples, matrices, units)
        else:
            matrices = self._descend(examples, matrices, units, random, partial)
        if not all(np.isfinite(matrix).all() for matrix in matrices):
            raise ValueError(
                "The solver produced non-finite weights. Lower learning_rate_init, or rescale X "
                "and y."
            )
        self.coefs_, self.intercepts_ = units.outward(matrices, X.dtype)
        self.n_layers_, self.n_outputs_ = len(matrices) + 1, outputs

    def _initialise(self, inputs: int, outputs: int, random: Any) -> list[Array]:
        """Forget any earlier fit, and draw weights as Glorot and Bengio advise."""
        sizes = np.ravel(self.hidden_layer_sizes)
        if sizes.size and (sizes.dtype.kind not in "iu" or sizes.min() < 1):
            raise ValueError(f"hidden_layer_sizes must be integers > 0, got {sizes.tolist()}.")
        for name in "_optimiser_state", "_moments", "_target_moments", "loss_curve_", "coefs_":
            self.__dict__.pop(name, None)
        self.t_, matrices = 0, []
        for fan_in, fan_out in pairwise([inputs, *sizes.tolist(), outputs]):
            bound = math.sqrt((2 if self.activation == "logistic" else 6) / (fan_in + fan_out))
            matrices.append(random.uniform(-bound, bound, (fan_in + 1, fan_out)))
        return matrices

    def _choose_units(self, examples: Examples, partial: bool) -> Units:
        X, targets, weights, rows, _ = examples

        def track(name: str, values: Any) -> Array:
            earlier = getattr(self, name, None) if partial else None
            setattr(self, name, measure(values, rows, weights, earlier))
            return getattr(self, name)

        def wanted(moments: Array) -> bool:
            if self.standardize != "auto":
                return self.standardize
            chosen_rate = self.solver == "sgd" and self.learning_rate_init != _DEFAULT_RATE
            return not chosen_rate and is_large(moments, _LARGEST_COLUMN)

        units = Units()
        if wanted(moments := track("_moments", X)):
            units = Units(choose_scaling(X, rows, moments))
        if self.out_activation_ == "identity" and wanted(
            moments := track("_target_moments", targets)
        ):
            offset, scale = choose_scaling(targets, rows, moments)
            units = Units(units.columns, offset, math.sqrt(np.mean(scale**2)))
        return units

    def _reported(self, loss: float, penalty: float, units: Units, outputs: int) -> float:
        """The objective in the user's units, with squared errors averaged over the outputs."""
        loss /= outputs if self.out_activation_ == "identity" else 1
        return float((loss + penalty) * units.target_scale**2)

    def _minimise(self, examples: Examples, matrices: list[Array], units: Units) -> list[Array]:
        X, targets, weights, rows, _ = examples
        size = min(len(rows), _FULL_BATCH_ROWS)
        trainer = self._trainer(X, targets, weights, matrices, units, size)
        cuts = np.cumsum([0, *(matrix.size for matrix in matrices)]).tolist()
        spans = list(zip(pairwise(cuts), matrices, strict=True))

        def unflatten(flat: Array) -> list[Array]:
            return [flat[start:stop].reshape(matrix.shape) for (start, stop), matrix in spans]

        def objective(flat: Array) -> tuple[float, Array]:
            trainer.load(unflatten(flat))
            loss, penalty, gradients = trainer.gradient(rows)
            return loss + penalty, np.concatenate(gradients, None)

        options = {"maxiter": self.max_iter, "maxfun": self.max_fun, "gtol": self.tol}
        with serial_blas, np.errstate(all="ignore"):
            start = np.concatenate(matrices, None)
            result = minimize(objective, start, method="L-BFGS-B", jac=True, options=options)
            trainer.load(unflatten(result.x))
            self.loss_ = self._reported(*trainer.gradient(rows)[:2], units, matrices[-1].shape[1])
        self.n_iter_ = min(int(result.nit), self.max_iter)
        if self.verbose:
            print(f"L-BFGS took {self.n_iter_} iterations, loss = {self.loss_:.8f}")
        if result.status:
            message = f"lbfgs failed to converge after {self.n_iter_} iterations: {result.message}."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
        return trainer.matrices()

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
            warnings.warn("Training interrupted by user.", stacklevel=5)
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
