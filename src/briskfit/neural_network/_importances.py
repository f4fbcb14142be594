"""How strongly a network's scores respond to each column."""

import numpy as np

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit._core.losses import SQUARED
from briskfit.neural_network._activations import ACTIVATIONS
from briskfit.neural_network._forward import Layers
from briskfit.neural_network._trainer import Trainer
from briskfit.neural_network._units import Units


def importances(layers: Layers, moments: Array, n_jobs: int | None) -> Array:
    """The root mean square change in the raw scores per standard deviation of each column.

    No training row is kept, so the mean is over normal rows with the columns' ``moments``.
    """
    random, spread = np.random.default_rng(0), np.sqrt(moments[2])
    count = int(np.clip((1 << 22) // len(spread), 32, 1024))
    X = random.normal(moments[1], spread, (count, len(spread)))
    scores = layers._replace(out_activation="identity").output(X, n_jobs)
    # Under the squared loss, these targets send a random mixture of the scores back to the inputs.
    mixture = random.choice([-1.0, 1.0], scores.shape)
    if layers.out_activation == "softmax":
        mixture -= mixture.mean(axis=1, keepdims=True)  # raising every score changes nothing
    matrices = Units().inward(layers.coefs, layers.intercepts)
    trainer = Trainer(
        X,
        scores - mixture,
        None,
        matrices,
        Units().penalties(0.0, matrices),
        activation=ACTIVATIONS.index(layers.activation),
        loss=SQUARED,
        batch_size=count,
        stepping=False,
        n_jobs=n_jobs,
    )
    trainer.gradient(np.arange(count))
    with serial_blas:
        sizes = spread * np.linalg.norm(trainer.deltas()[0] @ layers.coefs[0].T, axis=0)
    return sizes / (sizes.sum() or 1)
