"""A model that reads its own input: the file's types, the encoders and the learners in one."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from briskfit._core.estimator import Storable, expect
from briskfit._core.kernel import Array
from briskfit.auto._blend import Blend
from briskfit.auto._findings import Findings
from briskfit.auto._labels import Rows, labelled_rows
from briskfit.tables._cells import Cells
from briskfit.tables._names import unique_names
from briskfit.tables._options import ReadOptions
from briskfit.tables._reading import Table, load_table
from briskfit.tables._source import Source
from briskfit.tables._types import ColumnType, Schema


@dataclass(eq=False, repr=False)
class TableModel(Storable):
    """What ``briskfit train`` saves."""

    #: Its ``types`` are the columns that the model uses.
    schema: Schema
    target_type: ColumnType
    predictor: Blend
    #: Each class as the training file spelled it; None where the target is a number.
    labels: list[str] | None
    findings: Findings

    @property
    def positive(self) -> int | None:
        """The place of the positive class, if there are just two."""
        label = self.findings.positive
        return None if label is None or self.labels is None else self.labels.index(label)

    def read(self, source: Source | pl.DataFrame, options: ReadOptions | None = None) -> Table:
        """Read new rows with the column types of training, matching columns by name."""
        return load_table(source, options, self.schema)

    def read_labelled(
        self, source: Source | pl.DataFrame | Cells, options: ReadOptions | None = None
    ) -> tuple[Table, Rows]:
        """Read rows that have the target too. The table's notes say how labels were matched."""
        target = self.findings.target
        types = self.schema.types | {target: self.target_type}
        table = load_table(source, options, replace(self.schema, types=types))
        rows, notes = labelled_rows(table, target, self.labels)
        table.notes += notes
        return table, rows

    def predict(self, values: pl.DataFrame) -> Array:
        """Numbers, or probabilities with a column for each of ``labels``."""
        return self.predictor.predict(values)

    def answer(self, values: pl.DataFrame, threshold: float | None = None) -> pl.DataFrame:
        """``prediction`` and, for classes, ``p_<label>``, for a table's values or any batch.

        Of two classes, the positive one is predicted from a probability of ``threshold`` up.
        """
        positive = self.positive
        if threshold is not None:
            expect(positive is not None, "A threshold needs a model of exactly two classes.")
            expect(0 <= threshold <= 1, f"A threshold is from 0 to 1, not {threshold}.")
        predictions = self.predict(values)
        if self.labels is None:
            return pl.DataFrame({"prediction": predictions})
        names = unique_names(f"p_{label}" for label in self.labels)
        shares, chosen = np.round(predictions, 6), predictions.argmax(axis=1)
        if threshold is not None and positive is not None:
            chosen = np.where(shares[:, positive] >= threshold, positive, 1 - positive)
        best = pl.Series("prediction", self.labels).gather(chosen)
        return pl.DataFrame(shares, names, orient="row").insert_column(0, best)

    def annotate(self, table: Table, threshold: float | None = None) -> pl.DataFrame:
        """The table's cells as they were typed, followed by the answers."""
        cells, answers = table.cells.frame, self.answer(table.values, threshold)
        answers.columns = unique_names(cells.columns + answers.columns)[cells.width :]
        return cells.hstack(answers)

    def _check_state(self) -> None:
        parts = self.schema, self.target_type, self.predictor, self.findings
        kinds = Schema, ColumnType, Blend, Findings
        expect(all(map(isinstance, parts, kinds)), "a part has the wrong type")
        labels = self.labels or []
        expect(all(isinstance(label, str) for label in labels), "a label is not text")
        expect(len(labels) == self.predictor.n_classes, "labels and classes differ")
        expect(self.findings.positive in (None, *labels), "the positive class is no label")
