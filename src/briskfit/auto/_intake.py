"""Read all the rows of files that a recipe was chosen on a sample of, and pile their features.

The sample's held-out rows, and the rows that would give them away, come *late*: the model is scored
before it learns from them.
"""

import itertools
from collections.abc import Iterator

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit._core.spool import Spool
from briskfit._core.threads import blocks
from briskfit.auto._files import Files
from briskfit.auto._findings import Fingerprint
from briskfit.auto._labels import match_labels
from briskfit.auto._lateness import Lateness
from briskfit.auto._material import Material
from briskfit.auto._piles import Piles
from briskfit.auto._problem import Problem
from briskfit.auto._survey import Survey, columns_of, meets
from briskfit.auto._training import Training
from briskfit.tables._evidence import FOLDS
from briskfit.tables._relearning import Relearning

#: Rows that come late only so that the members of a blend can be weighed on them.
WATCHED_ROWS = 30_000
_ROOM_PER_FEATURE = 160  # of a batch, with its copies
_MOST_AT_ONCE = 100_000


class Intake:
    def __init__(
        self, trained: Training, found: Survey, files: Files, disks: tuple[Spool, Spool]
    ) -> None:
        assert isinstance(trained.training, Problem) and found.numbers is not None
        self.problem, self.table, self.files = trained.training, found.table, files
        self._trained, self._options, self._sampled = trained, found.options, found.numbers
        self.holds_out, recipe = found.options.test is None, trained.recipe
        forms = {each.family.form for each in recipe.ingredients}
        self.material = Material(self.problem, forms, recipe.n_selected, recipe.seed)
        self.encoder = self.material.encoder
        cells = max(self.material.size(form).cells for form in forms) + self.problem.n_classes
        #: How many rows to work on at a time.
        self.at_once = int(np.clip(files.room / _ROOM_PER_FEATURE / cells, 16, _MOST_AT_ONCE))
        late_share = self.holds_out * len(trained.held_out) / len(self._sampled)
        self.early, self.late = (
            Piles(disk, self.material.features, files.height * share, files.room, recipe.seed)
            for disk, share in zip(disks, (1, late_share), strict=True)
        )
        self._watched_share = 0.0
        if len(recipe.ingredients) > 1 and self.problem.split_by == "random":
            self._watched_share = min(WATCHED_ROWS / files.height, 0.1)
        self._codes = {label: code for code, label in enumerate(self.problem.labels or ())}
        self.lowest = float(self.problem.y.min())

    def read(self) -> None:
        """Pile the features of every row but the held-out ones."""
        relearning = self._relearn() if self.encoder.termed_ else None
        self.early.add(self.material.features, self.problem.y)
        for values, y, late in self._rows("Reading all rows"):
            self.lowest = min(self.lowest, y.min())
            self.add(self.late, values.filter(late), y[late])
            self.add(self.early, values.filter(~late), y[~late], relearning)

    def add(
        self, piles: Piles, values: pl.DataFrame, y: Array, relearning: Relearning | None = None
    ) -> None:
        for rows in itertools.starmap(slice, blocks(len(y), 4 * self.at_once) if len(y) else ()):
            features = self.encoder.extract(values[rows])
            if relearning:
                features = relearning.rescore(features, self._lateness.folds(values[rows], FOLDS))
            piles.add(features, y[rows])

    def _relearn(self) -> Relearning:
        """A pass in which the encoder learns about words and categories from all the early rows."""
        relearning = Relearning(self.encoder, self.problem.y, self.files.room // 4)
        for values, y, late in self._rows("Studying words and categories"):
            values = values.filter(~late)
            relearning.add(values, y[~late], self._lateness.folds(values, FOLDS))
        own = self.table.values[self.problem.positions]
        relearning.add(own, self.problem.y, folds := self._lateness.folds(own, FOLDS))
        relearning.finish()
        # The sample's numbers stay, as they were made without their own rows' targets.
        features = self.material.features._replace(terms=self.encoder.extract(own).terms)
        self.material.features = relearning.rescore(features, folds)
        return relearning

    def _rows(self, words: str) -> Iterator[tuple[pl.DataFrame, Array, Array]]:
        """The values and targets of the rows outside the sample, and which of them come late."""
        schema, where, first = self.table.schema, self._options.where, 0
        self._lateness = Lateness(self._trained, self.table, self._options, self._watched_share)
        #: The rows of classes that the sample lacks.
        self.strangers = 0
        self.notes, self.fingerprint = list[str](), Fingerprint(self.files.height)
        columns = {*self.problem.X.columns, self.problem.target, *self._lateness.columns}
        for table in self.files.tables(words, schema, columns | columns_of(where, schema)):
            self.fingerprint.add(table.cells.frame)
            self.notes += [note for note in table.notes if note not in self.table.notes]
            y, wanted = self._targets(table.values[self.problem.target])
            wanted &= meets(table, where)
            span = np.searchsorted(self._sampled, [first, first + len(y)])
            wanted[self._sampled[slice(*span)] - first] = False
            first += len(y)
            if self.problem.labels:
                self.strangers += int(np.count_nonzero(wanted & (y < 0)))
                wanted &= y >= 0
            if wanted.any():
                values = table.values.filter(wanted)
                yield values, y[wanted], self._lateness(values)

    def _targets(self, column: pl.Series) -> tuple[Array, Array]:
        """Numbers or class numbers, with -1 for a class that the sample lacks; and which exist."""
        known = column.is_finite() if column.dtype.is_float() else column.is_not_null()
        if (labels := self.problem.labels) is not None:
            column = column.cast(pl.String)
            present = column.drop_nulls().unique().to_list()
            for label in (label for label in present if label not in self._codes):
                self._codes[label] = match_labels([label], labels).get(label, -1)
            codes = {label: self._codes[label] for label in present}
            column = column.replace_strict(codes, default=-1, return_dtype=pl.Int32)
        return column.to_numpy(), known.fill_null(False).to_numpy(writable=True)
