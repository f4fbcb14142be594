"""Score a saved model on labelled rows."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.auto._findings import Findings, describe_columns, fingerprint
from briskfit.auto._labels import Rows, labelled_rows
from briskfit.auto._metrics import interval, score_all
from briskfit.auto._model import TableModel
from briskfit.auto._tagging import TaggerModel, sentences
from briskfit.tables._cells import Cells
from briskfit.tables._options import ReadOptions
from briskfit.tables._reading import Table, load_table
from briskfit.tables._source import Source

SEEN = (
    "This is the file that the model was trained on, so these scores flatter it. "
    "For new rows, expect those that it got in training, on held-out rows."
)


@dataclass(eq=False, repr=False)
class Evaluation:
    model: TableModel | TaggerModel
    #: As after training, but about these rows.
    findings: Findings
    table: Table
    rows: Rows
    #: Numbers, or a column for each class: probabilities, or a mark on a tagger's choice.
    predictions: Array


def evaluate(
    model: TableModel | TaggerModel,
    source: Source | pl.DataFrame | Cells,
    options: ReadOptions | None = None,
) -> Evaluation:
    """Score a model from `train` on a file that has the target."""
    trained, positive = model.findings, None
    if isinstance(model, TaggerModel):
        table = load_table(source, options)
        rows, predictions = tag_rows(model, table)
        usual, guess = np.array(model.labels) == trained.guess, trained.guess
    else:
        table, rows = model.read_labelled(source, options)
        predictions, positive = model.predict(rows.X), model.positive
        usual = model.predictor.baseline
        guess = model.labels[usual.argmax()] if model.labels else float(usual)
    scores, baseline = (
        score_all(rows.y, each, trained.metric, positive)
        for each in (predictions, np.broadcast_to(usual, predictions.shape))
    )
    shared = [name for name in scores if name in trained.scores and name in baseline]
    seen = fingerprint(table) == trained.fingerprint
    findings = replace(
        trained,
        held_out_rows=len(rows),
        held_out_by="training file" if seen else "test file",
        scores={name: scores[name] for name in shared},
        interval=interval(trained.metric, rows.y, predictions, positive, rows.units),
        baseline={name: baseline[name] for name in shared},
        guess=guess,
        comparison=[],
        columns=describe_columns(table),
        scores_without={},
        notes=table.notes,
        warnings=[SEEN] * seen,
    )
    return Evaluation(model, findings, table, rows, predictions)


def tag_rows(model: TaggerModel, table: Table) -> tuple[Rows, Array]:
    tags = itertools.chain.from_iterable(model.tagger.predict(sentences(table, "form")))
    places = {tag: place for place, tag in enumerate(model.labels)}
    rows, notes = labelled_rows(table, model.findings.target, model.labels)
    table.notes += notes
    marks = np.eye(len(places), dtype=bool)[[places[tag] for tag in tags]]
    return replace(rows, units=rows.X["sentence"].to_numpy()), marks[rows.positions]
