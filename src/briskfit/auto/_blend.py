"""Fitted learners whose answers are pooled, and the encoder that makes their features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from briskfit._core.estimator import Storable, expect, expect_array, expect_indices
from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, run
from briskfit.auto._pooling import opinion, pooled
from briskfit.tables._encoder import FORMS, TableEncoder

_ROWS_AT_ONCE = 32_000
_CELLS_AT_ONCE = 4_000_000  # rows times classes


@dataclass(eq=False, repr=False)
class Member(Storable):
    learner: Any
    #: The form of features that it takes.
    form: str
    weight: float
    doubt: float

    def _check_state(self) -> None:
        expect(self.form in FORMS and self.weight >= 0 and self.doubt > 0, "a member is unsound")


@dataclass(eq=False, repr=False)
class Blend(Storable):
    encoder: TableEncoder
    members: list[Member]
    #: The classes' shares of the training rows, or the target's mean.
    baseline: Array
    #: From 0 to 1, how far the classes are treated as if they were equally common.
    balance: float = 0.0
    #: Whether the target is a number that was never negative, so that no prediction is.
    never_negative: bool = False

    @property
    def n_classes(self) -> int:
        """0 where the target is a number."""
        return len(self.baseline) if self.baseline.ndim else 0

    @property
    def columns(self) -> list[str]:
        return list(self.encoder.converters_)

    def predict(self, values: pl.DataFrame) -> Array:
        """Numbers, or probabilities with a column for every class."""
        size = min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // max(self.n_classes, 1))
        predictions = np.empty((values.height, *self.baseline.shape))

        def fill(block: tuple[int, int]) -> None:
            predictions[slice(*block)] = self._predict(values[slice(*block)])

        run(fill, blocks(values.height, size) if values.height else [])
        return np.maximum(predictions, 0) if self.never_negative else predictions

    def _predict(self, values: pl.DataFrame) -> Array:
        features, total = self.encoder.extract(values), np.zeros(())
        forms = {member.form for member in self.members}
        shaped = {form: self.encoder.as_form(form).shape(features) for form in forms}
        for member in self.members:
            learner, X = member.learner, shaped[member.form]
            answers = learner.predict_proba(X) if self.n_classes else learner.predict(X)
            classes = learner.classes_ if self.n_classes else None
            total = total + member.weight * opinion(answers, classes, self.baseline, member.doubt)
        total = np.broadcast_to(total, (values.height, *self.baseline.shape))
        return pooled(total, self.baseline, self.balance)

    def _check_state(self) -> None:
        expect(isinstance(self.encoder, TableEncoder), "the encoder is absent")
        expect_array("the baseline", self.baseline, np.float64, *[None] * bool(self.baseline.ndim))
        for member in self.members:
            expect(isinstance(member, Member), "a member has the wrong type")
            features = len(self.encoder.as_form(member.form).categorical_)
            expect(member.learner.n_features_in_ == features, "a learner takes other features")
            if self.n_classes:
                expect_indices("classes_", member.learner.classes_, self.n_classes)
