"""A model that reads its own input: the file's types, the encoder and the learner in one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from briskfit._core.estimator import Storable, expect
from briskfit.tables._encoder import TableEncoder
from briskfit.tables._names import unique_names
from briskfit.tables._options import ReadOptions
from briskfit.tables._reading import Table, load_table
from briskfit.tables._source import Source
from briskfit.tables._types import Schema


@dataclass
class Findings(Storable):
    """What training found out, as plain data."""

    learner: str
    settings: dict[str, Any]
    rows: int
    held_out_rows: int
    #: By metric, on the held-out rows. The first is the headline.
    scores: dict[str, float]
    #: The same for always answering ``guess``: the commonest class, or the mean.
    baseline: dict[str, float]
    guess: str | float
    left_out: dict[str, str]
    notes: list[str]

    def _check_state(self) -> None:
        expect(self.scores.keys() == self.baseline.keys(), "the scores have no baseline")


@dataclass(eq=False, repr=False)
class TableModel(Storable):
    """What `train` gives and ``briskfit train`` saves."""

    schema: Schema
    encoder: TableEncoder
    learner: Any
    #: Each class as the training file spelled it; None where the target is a number.
    labels: list[str] | None
    findings: Findings

    def read(self, source: Source | pl.DataFrame, options: ReadOptions | None = None) -> Table:
        """Read new rows with the column types of training, matching columns by name."""
        return load_table(source, options, self.schema)

    def answer(self, values: pl.DataFrame) -> pl.DataFrame:
        """``prediction`` and, for classes, ``p_<label>``, for a table's values or any batch."""
        X = self.encoder.transform(values)
        if self.labels is None:
            return pl.DataFrame({"prediction": self.learner.predict(X)})
        shares = self.learner.predict_proba(X)
        names = unique_names(f"p_{label}" for label in self.labels)
        best = pl.Series("prediction", self.labels).gather(shares.argmax(axis=1))
        return pl.DataFrame(np.round(shares, 6), names, orient="row").insert_column(0, best)

    def annotate(self, table: Table) -> pl.DataFrame:
        """The table's cells as they were typed, followed by the answers."""
        cells, answers = table.cells.frame, self.answer(table.values)
        answers.columns = unique_names(cells.columns + answers.columns)[cells.width :]
        return cells.hstack(answers)

    def _check_state(self) -> None:
        parts = (self.schema, Schema), (self.encoder, TableEncoder), (self.findings, Findings)
        expect(all(isinstance(part, kind) for part, kind in parts), "a part has the wrong type")
        expect(self.schema.types.keys() == self.encoder.converters_.keys(), "the columns differ")
        features = len(self.encoder.get_feature_names_out())
        expect(self.learner.n_features_in_ == features, "the learner takes other features")
        if self.labels is not None:
            expect(all(isinstance(label, str) for label in self.labels), "a label is not text")
            expect(len(self.labels) == len(self.learner.classes_), "labels and classes differ")
