"""The fit that the classifier and the regressor share: first weights, units, and a solver."""

import math
import warnings
from itertools import pairwise
from typing import Any, Self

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
from briskfit._core.scaling import choose_scaling, is_large, measure
from briskfit.neural_network._descent import Descending, Examples
from briskfit.neural_network._units import Units

_DEFAULT_RATE = 0.001
_LARGEST_COLUMN = 16.0  # a larger root mean square counts as unscaled
_FULL_BATCH_ROWS = 432  # L-BFGS adds up its gradient over batches of this many


class Network(Descending):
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
    random_state: Any
    warm_start: bool
    validation_fraction: float
    max_fun: int
    standardize: Any

    def _starts_afresh(self, partial: bool) -> bool:
        """Check the parameters, and say whether this call begins with new weights."""
        self._check_params()
        if partial and self.early_stopping:
            raise ValueError("partial_fit holds out no rows, so it needs early_stopping=False.")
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
                raise ValueError(
                    "Early stopping holds out too few rows to score. Raise validation_fraction."
                )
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
