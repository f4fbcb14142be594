"""A weighted mean of learners, each with the encoder that makes its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from briskfit._core.estimator import Storable, expect
from briskfit._core.kernel import Array
from briskfit.tables._encoder import TableEncoder


@dataclass(eq=False, repr=False)
class Blend(Storable):
    encoder: TableEncoder
    learner: Any
    #: 0 where the target is a number.
    n_classes: int

    def predict(self, values: pl.DataFrame) -> Array:
        """Numbers, or probabilities with a column for every class."""
        X = self.encoder.transform(values)
        if not self.n_classes:
            return self.learner.predict(X)
        shares = np.zeros((len(X), self.n_classes))
        shares[:, self.learner.classes_] = self.learner.predict_proba(X)
        return shares

    def _check_state(self) -> None:
        features = len(self.encoder.get_feature_names_out())
        expect(self.learner.n_features_in_ == features, "the learner takes other features")
