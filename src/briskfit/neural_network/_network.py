"""What the classifier and the regressor share once they are fitted."""

import functools
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from briskfit._core import losses
from briskfit._core.blas import serial_blas
from briskfit._core.estimator import Estimator, expect, expect_array
from briskfit._core.inputs import FLOATS, check_features, check_finite
from briskfit._core.kernel import Array
from briskfit._core.overflow import refuse_overflow
from briskfit.neural_network._activations import ACTIVATIONS
from briskfit.neural_network._forward import Layers
from briskfit.neural_network._importances import importances
from briskfit.neural_network._trainer import Trainer
from briskfit.neural_network._units import Units

#: Each output activation goes with the loss whose derivative is prediction minus target.
LOSSES = {
    "identity": losses.SQUARED,
    "exp": losses.POISSON,
    "logistic": losses.LOG,
    "softmax": losses.MULTINOMIAL,
}


class LayerGradient(NamedTuple):
    """The objective's derivatives at one layer."""

    coef: Array
    intercept: Array
    delta: Array  #: by each row's outputs, before the activation


class FittedNetwork(Estimator):
    activation: str
    alpha: float
    n_jobs: int | None
    coefs_: list[Array]
    intercepts_: list[Array]
    out_activation_: str
    n_features_in_: int
    _moments: Array  # of the training columns

    def _encode_known(self, y: Any, n_rows: int, sample_weight: Any) -> tuple[Array, Any]:
        """A fitted network's targets, as `Trainer` takes them, and the rows' weights."""
        raise NotImplementedError

    def _layers(self) -> Layers:
        """The weights, which a user may have set by hand, as float arrays that fit together."""
        self._require("coefs_")
        coefs = [_as_floats(coef) for coef in self.coefs_]
        intercepts = [_as_floats(intercept) for intercept in self.intercepts_]
        sound = (
            0 < len(coefs) == len(intercepts)
            and all(coef.ndim == 2 and coef.size for coef in coefs)
            and all(
                coef.shape[1:] == each.shape for coef, each in zip(coefs, intercepts, strict=True)
            )
            and all(coef.shape[1] == len(later) for coef, later in pairwise(coefs))
        )
        if not sound:
            raise ValueError(
                f"coefs_ of shapes {[coef.shape for coef in coefs]} and intercepts_ of shapes "
                f"{[each.shape for each in intercepts]} do not form a network."
            )
        return Layers(coefs, intercepts, self.activation, self.out_activation_)

    def _features(self, X: Any, layers: Layers, finite: bool = True) -> Any:
        X = check_features(self, X, reset=False, sparse="csr", finite=finite)
        if X.shape[1] != len(layers.coefs[0]):
            raise ValueError(f"X has {X.shape[1]} features, but coefs_ has {len(layers.coefs[0])}.")
        return X

    def _check_ends(self, layers: Layers, X: Any, targets: Array) -> None:
        """Raise unless the first layer takes ``X`` and the last one gives ``targets``."""
        inputs, outputs = len(layers.coefs[0]), len(layers.intercepts[-1])
        numbered = layers.out_activation == "softmax"
        fits = targets.max() < outputs if numbered else targets.shape[1] == outputs
        if not fits or inputs != X.shape[1] or (numbered and targets.shape[1] > 1):
            raise ValueError(
                f"The network has {inputs} inputs and {outputs} outputs, unlike X and y."
            )

    def _output(self, X: Any) -> Array:
        layers = self._layers()
        X = self._features(X, layers, finite=False)
        check = functools.partial(check_finite, self, X)
        # NaN and infinity show in the first layer's sums, unless the product skips zero weights.
        if X.size < 8 * len(layers.coefs[0]) or not layers.coefs[0][:, 0].all():
            check()
        return refuse_overflow(self, layers.output(X, self.n_jobs, check))

    def activations(self, X: Any) -> list[Array]:
        """The forward pass: ``X``, then each layer's output, one row per row of ``X``."""
        layers = self._layers()
        X = self._features(X, layers)
        with serial_blas:
            return [X, *layers.each_output(X)]

    def gradients(self, X: Any, y: Any, sample_weight: Any = None) -> list[LayerGradient]:
        """The backward pass: for each layer, derivatives of the objective on these rows.

        The objective is the mean loss plus the penalty, without dropout. Each entry has ``coef``
        and ``intercept``, shaped like that layer's, and ``delta``, shaped like its output.
        """
        layers = self._layers()
        X = self._features(X, layers)
        targets, weights = self._encode_known(y, X.shape[0], sample_weight)
        self._check_ends(layers, X, targets)
        matrices = Units().inward(layers.coefs, layers.intercepts)
        trainer = self._trainer(X, targets, weights, matrices, Units(), X.shape[0])
        gradients = trainer.gradient(np.arange(X.shape[0]))[2]
        total = X.shape[0] if weights is None else weights.sum()
        pairs = zip(gradients, trainer.deltas(), strict=True)
        return [LayerGradient(each[:-1], each[-1], delta / total) for each, delta in pairs]

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the network's sensitivity; they add up to 1."""
        return importances(self._layers(), self._moments, self.n_jobs)

    def _trainer(
        self,
        X: Any,
        targets: Array,
        weights: Array | None,
        matrices: list[Array],
        units: Units,
        batch_size: int,
        dropout: float | None = None,
    ) -> Trainer:
        """With ``dropout`` given, even as 0, it takes steps; otherwise it only finds gradients."""
        return Trainer(
            units.features(X),
            units.targets(targets),
            weights,
            matrices,
            units.penalties(self.alpha, matrices),
            activation=ACTIVATIONS.index(self.activation),
            loss=LOSSES[self.out_activation_],
            batch_size=batch_size,
            dropout=dropout or 0.0,
            stepping=dropout is not None,
            n_jobs=self.n_jobs,
        )

    def _reported(self, loss: float, penalty: float, units: Units, outputs: int) -> float:
        """The objective in the user's units, with squared errors averaged over the outputs."""
        loss /= outputs if self.out_activation_ == "identity" else 1
        return float((loss + penalty) * units.target_scale**2)

    def _check_state(self) -> None:
        if not hasattr(self, "coefs_"):
            return
        layers = self._layers()
        expect(self.out_activation_ in LOSSES, "out_activation_ is unknown")
        expect(self.activation in ACTIVATIONS, "activation is unknown")
        expect_array("coefs_[0]", layers.coefs[0], np.floating, self.n_features_in_, None)
        if hasattr(self, "_moments"):
            expect_array("_moments", self._moments, np.float64, 3, self.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _as_floats(values: Any) -> Array:
    values = np.asarray(values)
    return values if values.dtype in FLOATS else values.astype(float)
