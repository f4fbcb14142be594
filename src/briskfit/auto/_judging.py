"""Set rows aside, score a model on them, and say why the score might mislead."""

import os
from dataclasses import replace

import numpy as np

from briskfit._core.kernel import Array
from briskfit.auto._findings import Findings
from briskfit.auto._labels import Rows, labelled_rows
from briskfit.auto._options import TrainOptions
from briskfit.auto._problem import FEWEST_ROWS, Problem
from briskfit.auto._rows import condition, meeting
from briskfit.auto._splits import splits
from briskfit.tables._encoder import first_of_equal_rows
from briskfit.tables._problems import TableError, counted, listed
from briskfit.tables._reading import Table, load_table

_ENOUGH_ROWS = 8_000  # to score on
_MOST_CELLS = 30_000_000  # of held-out probabilities
_FEW_ROWS = 30
_ROWS_TO_TELL_OVERLAP = 200_000


def hold_out(problem: Problem, seed: int) -> tuple[Problem, Problem]:
    """The rows to learn from, and a quarter to score on, or down to a tenth of a large table."""
    count = int(np.clip(len(problem) / _ENOUGH_ROWS, 4, 10))
    count = max(count, -(-len(problem) * problem.n_classes // _MOST_CELLS))
    training, test = splits(problem, count, seed)[0]
    return problem.take(np.sort(training)), problem.take(np.sort(test))


def read_test(table: Table, problem: Problem, options: TrainOptions) -> tuple[Table, Rows]:
    """The test file, read as the training file was."""
    assert options.test is not None
    names = {*problem.kinds, problem.target}
    if options.where is not None:
        names |= set(condition(options.where, table.values.columns)[1].values())
    types = {name: each for name, each in table.schema.types.items() if name in names}
    schema = replace(table.schema, types=types, target=problem.target)
    shown = os.fspath(options.test) if isinstance(options.test, str | os.PathLike) else "the test"
    try:
        test = load_table(options.test, replace(table.options, types={}), schema)
        among = meeting(test, options.where, test.notes)
        rows, notes = labelled_rows(test, problem.target, problem.labels, among)
    except TableError as error:
        raise TableError(f"In {shown}: {error}") from error
    test.notes = [f"In {shown}: {note}" for note in test.notes + notes if note not in table.notes]
    return test, replace(rows, X=rows.X[problem.X.columns])


def count_seen(problem: Problem, test: Rows) -> int:
    """How many test rows are copies of training rows, if rows don't repeat by nature."""
    if len(problem) + len(test) > _ROWS_TO_TELL_OVERLAP:
        test = test.take(np.arange(min(len(test), _ROWS_TO_TELL_OVERLAP)))
    firsts = first_of_equal_rows(problem.X.vstack(test.X))
    repeats = np.mean(firsts[: len(problem)] != np.arange(len(problem)))
    seen = firsts[len(problem) :] < len(problem)
    return int(seen.sum()) if seen.mean() > 0.05 + 3 * repeats else 0


def doubts(found: Findings, problem: Problem, seen: int) -> list[str]:
    """Sentences on each reason to doubt the score."""
    name, warnings = found.metric, []
    if found.suspicious:
        verb = "predicts" if len(found.suspicious) == 1 else "each predict"
        without = found.scores_without.get(name)
        warnings.append(
            f"Alone, {listed(found.suspicious)} {verb} the target suspiciously well. If that is "
            "known only after the outcome, --drop it."
            + ("" if without is None else f" Without it, {name} is {figure(name, without)}.")
        )
    if seen:
        warnings.append(
            f"The test file repeats {counted(seen, 'training row')}, which flatters the score."
        )
    if found.held_out_rows < _FEW_ROWS:
        warnings.append(f"The score is rough: it rests on {counted(found.held_out_rows, 'row')}.")
    if rare := _rare_classes(problem.labels or [], problem.y):
        warnings.append(f"Too rare to score, with under {FEWEST_ROWS} rows: {listed(rare)}.")
    return warnings


def _rare_classes(labels: list[str], y: Array) -> list[str]:
    return [labels[code] for code in np.flatnonzero(np.bincount(y) < FEWEST_ROWS)] if labels else []


def figure(metric: str, value: float) -> str:
    """A score as it is shown."""
    if metric not in ("RMSE", "MAE"):
        return f"{value:.3f}"
    return f"{value:,.0f}" if 1e4 <= value < 1e15 else f"{value:.4g}"
