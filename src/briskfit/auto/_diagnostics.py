"""What a report shows about a model, as plain data."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit.auto._evaluation import Evaluation
from briskfit.auto._findings import Findings
from briskfit.auto._labels import Rows
from briskfit.auto._metrics import chances_of_truth
from briskfit.auto._model import TableModel
from briskfit.auto._probes import LearningCurve, importances, learning_curve, patience
from briskfit.auto._small_tree import Branch, Readable
from briskfit.auto._training import Training
from briskfit.tables._names import match_names
from briskfit.tables._reading import Table

UNKNOWN = "(not in training)"
_MOST_COLUMNS = 20  # whose importance is measured
_MOST_IN_MATRIX = 30
_MISTAKES, _CELLS_SHOWN = 10, 5


class ClassScore(NamedTuple):
    label: str
    rows: int
    #: NaN where the class was never predicted, or never true.
    precision: float
    recall: float
    f1: float


class Confusion(NamedTuple):
    """Rows by true and by predicted class. Of many classes, the rarer ones are put together."""

    labels: list[str]
    counts: Array


class Mistake(NamedTuple):
    place: str
    truth: str | float
    answer: str | float
    #: The probability that the answer was given, if the model gives any.
    certainty: float | None
    #: As typed, of the columns that matter most.
    cells: dict[str, str | None]


@dataclass(eq=False)
class Diagnostics:
    findings: Findings
    labels: list[str] | None
    #: For the scored rows; see `Evaluation`.
    y: Array
    predictions: Array
    mistakes: list[Mistake]
    #: The commonest first.
    classes: list[ClassScore] = field(default_factory=list)
    confusion: Confusion | None = None
    importances: dict[str, float] = field(default_factory=dict)
    curve: LearningCurve | None = None
    tree: Branch | None = None


def diagnose(result: Training | Evaluation) -> Diagnostics:
    """Look into what `train` or `evaluate` returned. Only training has a curve and a tree."""
    model, predictions = result.model, result.predictions
    if isinstance(result, Training):
        findings, table, rows = model.findings, result.held_out_table, result.held_out
    else:
        findings, table, rows = result.findings, result.table, result.rows
    found = Diagnostics(findings, model.labels, rows.y, predictions, [])
    if isinstance(model, TableModel):
        _probe(found, result, model, rows)
        shown = list(found.importances or model.schema.types)[:_CELLS_SHOWN]
    else:
        shown = ["form"]
    found.mistakes = _mistakes(found, table, rows.positions, shown)
    if model.labels is not None:
        labels = [*model.labels, UNKNOWN]
        truth, answers = rows.y % len(labels), predictions.argmax(axis=1)
        found.classes = _class_scores(labels, truth, answers)
        found.confusion = _confusion(labels, truth, answers)
    return found


def _probe(
    found: Diagnostics, result: Training | Evaluation, model: TableModel, rows: Rows
) -> None:
    kinds = {name: each.kind for name, each in model.schema.types.items()}
    columns, predict, readable, limit = list(kinds), model.predict, None, {}
    if isinstance(result, Training):
        predict, readable = result.judged.predict, Readable(result.training, kinds, model.labels)
        found.curve, found.tree = learning_curve(result), readable.tree()
        limit = {"seconds": patience(result)}
    if len(columns) > _MOST_COLUMNS:
        known = rows.take(np.flatnonzero(rows.y >= 0)) if model.labels else rows
        readable = readable or Readable(known, kinds, model.labels)
        columns = readable.promising_columns(_MOST_COLUMNS)
    if len(columns) > 1:
        found.importances = importances(predict, rows, columns, model.labels is not None, **limit)


def _class_scores(labels: list[str], truth: Array, answers: Array) -> list[ClassScore]:
    true, answered, hits = (
        np.bincount(each, minlength=len(labels))
        for each in (truth, answers, truth[truth == answers])
    )
    with np.errstate(invalid="ignore"):
        ratios = np.column_stack([hits / answered, hits / true, 2 * hits / (true + answered)])
    return [
        ClassScore(labels[n], int(true[n]), *ratios[n].tolist())
        for n in np.argsort(-true, kind="stable")
        if true[n] or answered[n]
    ]


def _confusion(labels: list[str], truth: Array, answers: Array) -> Confusion:
    sizes = np.bincount(np.concatenate([truth, answers]))
    present = int(np.count_nonzero(sizes))
    kept = np.sort(np.argsort(-sizes, kind="stable")[: min(present, _MOST_IN_MATRIX)])
    names = [labels[n] for n in kept] + ["(others)"] * (present > len(kept))
    places = np.full(len(labels), len(kept))
    places[kept] = np.arange(len(kept))
    counts = np.bincount(places[truth] * len(names) + places[answers], minlength=len(names) ** 2)
    return Confusion(names, counts.reshape(len(names), -1))


def _mistakes(
    found: Diagnostics, table: Table, positions: Array, columns: list[str]
) -> list[Mistake]:
    """The largest errors, or the wrong answers that left the least chance to the truth."""
    y, predictions, frame = found.y, found.predictions, table.cells.frame
    if found.labels is None:
        badness = abs(predictions - y)
    else:
        badness = (predictions.argmax(axis=1) != y) * (2 - chances_of_truth(y, predictions))
    worst = np.argsort(-badness, kind="stable")[: min(_MISTAKES, np.count_nonzero(badness))]
    spelled, labels = match_names(columns, frame.columns), [*(found.labels or ()), UNKNOWN]
    mistakes = []
    for row in worst:
        at, said = int(positions[row]), predictions[row]
        typed = {name: frame[spelled[name]][at] for name in columns}
        cells = {name: None if cell is None else str(cell) for name, cell in typed.items()}
        place = table.cells.locate(at)
        if found.labels is None:
            mistakes.append(Mistake(place, float(y[row]), float(said), None, cells))
        else:
            certainty = None if found.findings.task == "tags" else float(said.max())
            mistakes.append(Mistake(place, labels[y[row]], labels[said.argmax()], certainty, cells))
    return mistakes
