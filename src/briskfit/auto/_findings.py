"""What training found out, as plain data that is saved with the model."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from briskfit._core.estimator import Storable, expect
from briskfit.tables._reading import Table


@dataclass
class Trial(Storable):
    """One kind of learner in the comparison."""

    name: str
    settings: dict[str, Any]
    #: By ``Findings.chosen_by``, cross-validated on the training rows. None if it did not run.
    score: float | None
    seconds: float
    #: Its share in the model: 1 for a sole winner, and 0 if it is not used.
    weight: float = 0.0
    #: Why it did not go through every fold, if it did not.
    remark: str = ""

    def _check_state(self) -> None:
        expect(isinstance(self.name, str) and isinstance(self.settings, dict), "a trial is unsound")


@dataclass
class ColumnReport(Storable):
    """How one column of the file was read."""

    name: str
    #: "number", "category", "text", "date" or "unix".
    kind: str
    missing: int
    distinct: int
    #: The commonest values of a category, or else the lowest and the highest of numbers or dates.
    values: list[str]

    def _check_state(self) -> None:
        expect(all(isinstance(each, str) for each in self.values), "a column's value is not text")


@dataclass
class Findings(Storable):
    target: str
    #: "classes", "numbers" or "tags".
    task: str
    #: The model in a few words, and the settings of its main learner.
    learner: str
    settings: dict[str, Any]
    #: How many rows the saved model learned from, and how many it was scored on.
    rows: int
    held_out_rows: int
    #: By metric, on the held-out rows. The first is the headline.
    scores: dict[str, float]
    #: The headline's 95% interval.
    interval: tuple[float, float]
    #: The same scores for always answering ``guess``: the commonest class, or the mean.
    baseline: dict[str, float]
    guess: str | float
    #: Which rows were held out: "random", "groups", "latest" or "test file".
    held_out_by: str = "random"
    #: Of two classes, the one that precision, recall and F1 are about.
    positive: str | None = None
    #: The metric of the comparison, whose best comes first.
    chosen_by: str = ""
    comparison: list[Trial] = field(default_factory=list)
    #: Every column of the file, and why each unused one is unused.
    columns: list[ColumnReport] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    #: Columns that alone predict the target suspiciously well, and the scores without them.
    suspicious: list[str] = field(default_factory=list)
    scores_without: dict[str, float] = field(default_factory=dict)
    #: Sentences on what was skipped or assumed, and on reasons to doubt the score.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: Of the training file; see `fingerprint`.
    fingerprint: str = ""
    #: Lines of Python that rebuild the model.
    code: str = ""
    seconds: float = 0.0

    @property
    def metric(self) -> str:
        """The headline's name."""
        return next(iter(self.scores))

    def to_json(self) -> str:
        """One line of strict JSON, in which a score that is undefined is null."""
        plain = json.loads(json.dumps(asdict(self), default=str), parse_constant=lambda name: None)
        return json.dumps(plain)

    def _check_state(self) -> None:
        expect(self.scores and self.baseline.keys() == self.scores.keys(), "a score is absent")
        expect(all(isinstance(each, Trial) for each in self.comparison), "a trial is unsound")
        expect(all(isinstance(each, ColumnReport) for each in self.columns), "a column is unsound")


_MOST_VALUES = 64
_FINGERPRINTED_ROWS = 2_000


def describe_columns(table: Table) -> list[ColumnReport]:
    return [_describe(column, table.schema.types[column.name].kind) for column in table.values]


def _describe(column: pl.Series, kind: str) -> ColumnReport:
    known = column.drop_nulls().alias("value")
    values = []
    if kind == "category":
        counts = known.value_counts().sort("count", "value", descending=[True, False])
        values = counts["value"].head(_MOST_VALUES).to_list()
    elif kind != "text" and len(known):
        values = [str(each).removesuffix(".0") for each in (known.min(), known.max())]
        values = [each.removesuffix(" 00:00:00") for each in values]
    return ColumnReport(column.name, kind, column.null_count(), known.n_unique(), values)


def fingerprint(table: Table) -> str:
    """What the same cells have in common, whatever the file's name, packing or separator."""
    whole = Fingerprint(table.cells.frame.height)
    whole.add(table.cells.frame)
    return whole.text()


class Fingerprint:
    """The same, from batches that have ``height`` rows in all."""

    def __init__(self, height: int) -> None:
        self._height, self._digest, self._done = height, hashlib.sha256(), 0

    def add(self, frame: pl.DataFrame) -> None:
        step = 1 + self._height // _FINGERPRINTED_ROWS
        sample = frame.gather_every(step, -self._done % step).cast(pl.String)
        self._digest.update(sample.write_csv(include_header=False).encode())
        self._done += frame.height

    def text(self) -> str:
        return f"{self._height}:{self._digest.hexdigest()}"
