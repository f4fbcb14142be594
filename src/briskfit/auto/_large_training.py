"""Train on files of any size: choose a recipe on a sample, and fit it to all the rows from disk."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.spool import spool
from briskfit._core.threads import run
from briskfit.auto._entrants import enter
from briskfit.auto._evaluation import Evaluation
from briskfit.auto._families import FAMILIES
from briskfit.auto._files import Files, Steps, opened
from briskfit.auto._intake import Intake
from briskfit.auto._options import TrainOptions, rebuilding_code_for_files
from briskfit.auto._passes import takes_passes
from briskfit.auto._problem import pose
from briskfit.auto._refit import refit
from briskfit.auto._survey import Survey, survey
from briskfit.auto._tagger_training import train_tagger
from briskfit.auto._tagging import is_corpus
from briskfit.auto._training import Training, train
from briskfit.tables._batches import Progress, find_files
from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import TableError, counted, listed

_ROOM_FOR_THREADS = 500_000_000  # with less, learners are compared one at a time


def train_files(
    source: str,
    options: TrainOptions,
    reading: ReadOptions | None = None,
    *,
    memory: str | int | None = None,
    steps: Steps | None = None,
    tell: Callable[[str], None] | None = None,
    spent: float = 0.0,
) -> Training | Evaluation:
    """`train` on a file or a pattern of them or, for CoNLL-U, `train_tagger`.

    ``memory`` limits the whole process, as in "500MB". By default it is most of what is free.
    ``steps(words)`` is called as each step begins, and returns a function that is then told the
    rows so far and their share. ``tell`` gets the notes on a whole table as soon as it is read.
    """
    started = time.perf_counter() - spent
    with opened(source, reading, memory, steps, tell) as files:
        found = survey(files, options)
        if is_corpus(found.table):
            return train_tagger(found.table, options)
        files.begin("Training")
        if found.numbers is None or options.time is not None:
            spent = time.perf_counter() - started
        chosen = found.options if found.numbers is None else _with_passes(found, files)
        threads = 1 if files.room < _ROOM_FOR_THREADS else None
        (trained,) = run(partial(train, found.table, spent=spent), [chosen], threads)
        findings = trained.model.findings
        if found.notes:  # the table's own note on --where is of rows that were chosen already
            own = [note for note in findings.notes if not note.startswith("Kept the ")]
            findings.notes = own + found.notes
        if found.numbers is not None:
            deadline = np.inf if options.time is None else started + options.time
            _learn_from_all(trained, found, files, deadline, options.min_class_rows > 1)
        if found.numbers is not None or len(find_files(source)) > 1 or found.notes:
            limit = files.budget.limit
            findings.code = rebuilding_code_for_files(source, files.reading, options, limit)
        findings.seconds = time.perf_counter() - started
        files.budget.tidy()
    return trained


def _with_passes(found: Survey, files: Files) -> TrainOptions:
    """The options, with only the learners that need not hold all the rows."""
    options, n_classes = found.options, pose(found.table, found.options).n_classes
    families = [each.family for each in enter(options.models, options.grid, n_classes)]
    if options.models and (unfit := [each.key for each in families if not takes_passes(each)]):
        able = ", ".join(key for key, each in FAMILIES.items() if takes_passes(each))
        raise TableError(
            f"The table is too large for {files.limit}, and {listed(unfit)} must hold all its "
            f"rows. Raise --memory, keep fewer rows with --where, or choose among {able}."
        )
    return replace(options, models=[each.key for each in families if takes_passes(each)])


class _OutOfTimeError(Exception):
    pass


def _in_time(steps: Steps, deadline: float) -> Steps:
    """Steps that give up once it is clear that one will end too late."""

    def begin(words: str) -> Progress:
        began, tell = time.perf_counter(), steps(words)

        def check(rows: int, share: float | None) -> None:
            now = time.perf_counter()
            end = began + (now - began) / share if share and share > 0.2 else now
            if end > deadline:
                raise _OutOfTimeError
            tell(rows, share)

        return check

    return begin


def _learn_from_all(
    trained: Training, found: Survey, files: Files, deadline: float, rare_are_left: bool
) -> None:
    findings, sampled = trained.model.findings, found.table.values.height
    findings.notes.append(
        f"The table is too large for {files.limit}, so the columns were studied and the models "
        f"compared on a sample of {sampled:,} of its {files.height:,} rows."
    )
    timed = replace(files, steps=_in_time(files.steps, deadline))
    try:
        with (
            spool() as early,
            spool() as late,
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            intake = Intake(trained, found, timed, (early, late))
            intake.read()
            refit(trained, intake)
    except _OutOfTimeError:
        findings.warnings.append("--time is too short for all the rows, so only the sample counts.")
        return
    if intake.strangers and not rare_are_left:
        findings.warnings.append(
            f"Left out {counted(intake.strangers, 'row')} of classes that the sample lacks, which "
            "the model never predicts. More --memory makes the sample larger."
        )
