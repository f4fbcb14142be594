"""Predict and evaluate on files of any size, a batch of rows at a time."""

import contextlib
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from briskfit._core.batches import Batch, Batches
from briskfit._core.memory import Budget
from briskfit._core.spool import spool
from briskfit._core.threads import blocks
from briskfit.auto._evaluation import SEEN, Evaluation, evaluate
from briskfit.auto._findings import Fingerprint
from briskfit.auto._labels import Rows, labelled_rows, rows_with_target
from briskfit.auto._model import TableModel
from briskfit.auto._tally import Tally
from briskfit.tables._batches import (
    MOST_NOTES,
    Progress,
    batch_bytes,
    cell_batches,
    typed_batches,
)
from briskfit.tables._encoder import SPARSE_FORMS
from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import TableError, TableWarning
from briskfit.tables._reading import Table
from briskfit.tables._sampling import Sample

_BYTES_PER_NUMBER = 128  # of room for each feature or probability, with their copies and slack
_MOST_SAMPLE_CELLS = 2_000_000  # of probabilities


def rows_at_once(model: TableModel, room: int) -> int:
    dense = (each for each in model.predictor.members if each.form not in SPARSE_FORMS)
    width = sum(each.learner.n_features_in_ for each in dense) + 4 * len(model.labels or ())
    return max(100, room // (_BYTES_PER_NUMBER * max(width, 1)))


def _warn(note: str) -> None:
    warnings.warn(note, TableWarning, stacklevel=3)


def predict_files(
    model: TableModel,
    source: str,
    options: ReadOptions | None = None,
    *,
    memory: str | int | None = None,
    threshold: float | None = None,
    tell: Callable[[str], None] = _warn,
    progress: Progress | None = None,
) -> Iterator[pl.DataFrame]:
    """Batches of a file's or a pattern's rows, as `TableModel.annotate` gives them.

    ``memory`` limits the whole process, as in "500MB". ``tell`` gets the notes on the files.
    """
    options, room = options or ReadOptions(), Budget.of(memory).room()
    batches = cell_batches(source, options, model.schema, room, progress)
    for table in typed_batches(batches, options, model.schema):
        for note in table.notes:
            tell(note)
        for rows in itertools.starmap(
            slice, blocks(table.values.height, rows_at_once(model, room))
        ):
            cells = replace(table.cells, frame=table.cells.frame[rows])
            yield model.annotate(replace(table, cells=cells, values=table.values[rows]), threshold)


def labelled_batch(
    table: Table, target: str, labels: list[str] | None, notes: list[str]
) -> Rows | None:
    """Unlike a whole table, one batch may have no answers, or none that the model knows."""
    with contextlib.suppress(TableError):
        rows, more = labelled_rows(table, target, labels)
        notes += more
        return rows
    positions = rows_with_target(table, target, notes)
    if not len(positions):
        return None
    return Rows(table.values[positions], np.full(len(positions), -1), positions, positions)


def evaluate_files(
    model: TableModel,
    source: str,
    options: ReadOptions | None = None,
    *,
    memory: str | int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """`evaluate` for a file or a pattern. Of many rows, all are scored and a sample is kept."""
    options, trained = options or ReadOptions(), model.findings
    room = Budget.of(memory).room() // 3  # the rest is for the sample and the report
    schema = replace(model.schema, types=model.schema.types | {trained.target: model.target_type})
    n_classes, size = len(model.labels or ()), rows_at_once(model, room)
    batches = cell_batches(source, options, schema, room, progress)
    first = list(itertools.islice(batches, 2))
    if len(first) == 1 and first[0].frame.height <= size:
        return evaluate(model, first[0], options)

    sample = Sample(batch_bytes(room), most_rows=min(size, _MOST_SAMPLE_CELLS // (n_classes or 1)))
    tally, notes = Tally(trained.scores, n_classes, model.positive), list[str]()
    with spool() as truths:
        tables = typed_batches(itertools.chain(first, batches), options, schema)
        for number, table in enumerate(tables):
            sample.add(table.cells)
            notes += table.notes
            if rows := labelled_batch(table, trained.target, model.labels, notes):
                for part in itertools.starmap(np.arange, blocks(len(rows), size)):
                    tally.add(rows.y[part], model.predict(rows.X[part[0] : part[-1] + 1]))
                truths.add(number, Batch(None, rows.y))
        found = evaluate(model, sample.take().cells, options)
        guess, baseline = _baseline(model, tally, truths.batches(), size)

    scores, metric = tally.scores(), trained.metric
    kept = [n for n in scores if n == metric or not math.isnan(scores[n] + baseline[n])]
    # An interval narrows with the root of the number of rows.
    reach = np.subtract(found.findings.interval, found.findings.scores[metric])
    low, high = (scores[metric] + reach * math.sqrt(len(found.rows) / tally.rows)).tolist()
    seen = source != "-" and _is_training_file(model, source, options, room, sample.seen)
    found.findings = replace(
        found.findings,
        held_out_rows=tally.rows,
        held_out_by="training file" if seen else "test file",
        scores={name: scores[name] for name in kept},
        baseline={name: baseline[name] for name in kept},
        interval=(low, high),
        guess=guess,
        notes=few_of(notes) + _on_the_sample(len(found.rows), tally.rows),
        warnings=[SEEN] * seen,
    )
    return found


def few_of(notes: Iterable[str]) -> list[str]:
    notes = list(dict.fromkeys(notes))
    more = len(notes) - MOST_NOTES
    return notes[:MOST_NOTES] + [f"Left out {more:,} more notes like these."] * (more > 0)


def _on_the_sample(sampled: int, scored: int) -> list[str]:
    note = (
        f"The scores are of all {scored:,} rows. Their interval is worked out from a sample of "
        f"{sampled:,}, which the report's pictures and tables show."
    )
    return [note] * (sampled < scored)


def _baseline(
    model: TableModel, tally: Tally, truths: Batches, size: int
) -> tuple[str | float, dict[str, float]]:
    """The commonest class or the mean, and the scores for always answering that."""
    labels = model.labels or []
    usual = tally.class_counts()[1:] / tally.rows if labels else np.array(tally.mean)
    guesses = Tally(model.findings.scores, len(labels), model.positive)
    for batch in truths:
        for y in np.array_split(batch.y, -(-len(batch.y) // size)):
            guesses.add(y, np.broadcast_to(usual, (len(y), *usual.shape)))
    return labels[usual.argmax()] if labels else float(usual), guesses.scores()


def _is_training_file(
    model: TableModel, source: str, options: ReadOptions, room: int, height: int
) -> bool:
    """Reads the files again, but only if they have as many rows as that had."""
    if not model.findings.fingerprint.startswith(f"{height}:"):
        return False
    fingerprint = Fingerprint(height)
    for cells in cell_batches(source, options, model.schema, room):
        fingerprint.add(cells.frame)
    return fingerprint.text() == model.findings.fingerprint
