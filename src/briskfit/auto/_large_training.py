"""Train on files of any size: choose a recipe on a sample, and fit it to all the rows from disk.

The sample's held-out rows, and the rows that would give them away, come *late*: the model is scored
before it learns from them.
"""

import contextlib
import itertools
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.batches import join_rows, spool
from briskfit._core.kernel import Array
from briskfit._core.threads import blocks
from briskfit.auto._blend import Blend, Member
from briskfit.auto._budget import Budget, count_cells
from briskfit.auto._entrants import enter
from briskfit.auto._evaluation import Evaluation
from briskfit.auto._families import FAMILIES
from briskfit.auto._files import Files, Steps, opened
from briskfit.auto._findings import Fingerprint
from briskfit.auto._labels import match_labels
from briskfit.auto._lateness import Lateness
from briskfit.auto._material import Material
from briskfit.auto._metrics import interval, score_all
from briskfit.auto._options import TrainOptions, rebuilding_code_for_files
from briskfit.auto._passes import Course, takes_passes
from briskfit.auto._piles import Piles, Shaped
from briskfit.auto._pooling import Pool, opinion
from briskfit.auto._problem import Problem, pose
from briskfit.auto._streaming import few_of
from briskfit.auto._survey import Survey, columns_of, meets, survey
from briskfit.auto._tagger_training import train_tagger
from briskfit.auto._tagging import is_corpus
from briskfit.auto._training import Training, train
from briskfit.tables._batches import Progress, find_files
from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import TableError, counted, listed

_ROOM_PER_FEATURE = 80  # of a batch, with its copies
_MOST_AT_ONCE = 100_000
_ROWS_TO_WEIGH_BY, _CHANCES_TO_WEIGH_BY = 30_000, 400_000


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
        trained = train(found.table, chosen, spent=spent)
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
        with contextlib.ExitStack() as stack:
            stack.enter_context(
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
            )
            job = _Job(trained, found, timed, stack)
            job.read()
            job.fit()
    except _OutOfTimeError:
        findings.warnings.append("--time is too short for all the rows, so only the sample counts.")
        return
    if job.strangers and not rare_are_left:
        findings.warnings.append(
            f"Left out {counted(job.strangers, 'row')} of classes that the sample lacks, which the "
            "model never predicts. More --memory makes the sample larger."
        )


class _Job:
    """Puts a model of all the rows in the place of the sample's."""

    def __init__(
        self, trained: Training, found: Survey, files: Files, stack: contextlib.ExitStack
    ) -> None:
        assert isinstance(trained.training, Problem) and found.numbers is not None
        self.trained, self.problem, self.recipe = trained, trained.training, trained.recipe
        self.options, self.table, self.files = found.options, found.table, files
        self.sampled = found.numbers
        forms = {each.family.form for each in self.recipe.ingredients}
        self.material = Material(self.problem, forms, self.recipe.n_selected, self.recipe.seed)
        self.encoder, self.holds_out = self.material.encoder, self.options.test is None
        cells = max(self.material.size(form).cells for form in forms) + self.problem.n_classes
        self.at_once = int(np.clip(files.room / _ROOM_PER_FEATURE / cells, 16, _MOST_AT_ONCE))
        late_share = self.holds_out * len(trained.held_out) / len(self.sampled)
        self.early, self.late = (
            Piles(stack.enter_context(spool()), self.material.features, rows, files.room, seed)
            for seed, rows in enumerate([files.height, files.height * late_share], self.recipe.seed)
        )
        self._watched_share = 0.0
        if len(self.recipe.ingredients) > 1 and self.problem.split_by == "random":
            self._watched_share = min(_ROWS_TO_WEIGH_BY / files.height, 0.1)
        self.strangers, self.lowest = 0, np.inf
        self.notes, self.fingerprint = list[str](), Fingerprint(files.height)
        self._codes = {label: code for code, label in enumerate(self.problem.labels or ())}

    def read(self) -> None:
        """Deal out the features of every row."""
        # The sample's own were made without their rows' targets, which the encoder has seen.
        self.early.add(self.material.features, self.problem.y)
        for values, y, late in self._rows():
            self.lowest = min(self.lowest, y.min())
            for piles, chosen in ((self.early, ~late), (self.late, late)):
                if chosen.any():
                    self._add(piles, values.filter(chosen), y[chosen])

    def _add(self, piles: Piles, values: pl.DataFrame, y: Array) -> None:
        for rows in itertools.starmap(slice, blocks(len(y), 4 * self.at_once)):
            piles.add(self.encoder.extract(values[rows]), y[rows])

    def _rows(self) -> Iterator[tuple[pl.DataFrame, Array, Array]]:
        """The values and targets of the rows outside the sample, and which of them come late."""
        schema, where, first = self.table.schema, self.options.where, 0
        is_late = Lateness(self.trained, self.table, self.options, self._watched_share)
        columns = {*self.problem.X.columns, self.problem.target, *columns_of(where, schema)}
        for table in self.files.tables("Reading all rows", schema, columns | {*is_late.columns}):
            self.fingerprint.add(table.cells.frame)
            self.notes += [note for note in table.notes if note not in self.table.notes]
            y, wanted = self._targets(table.values[self.problem.target])
            wanted &= meets(table, where)
            span = np.searchsorted(self.sampled, [first, first + len(y)])
            wanted[self.sampled[slice(*span)] - first] = False
            first += len(y)
            if self.problem.labels:
                self.strangers += int(np.count_nonzero(wanted & (y < 0)))
                wanted &= y >= 0
            if wanted.any():
                values = table.values.filter(wanted)
                yield values, y[wanted], is_late(values)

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

    def fit(self) -> None:
        trained, held_out = self.trained, self.trained.held_out
        watched = self._watched()
        if self.holds_out:
            self._add(self.late, held_out.X, held_out.y)
        courses = [list(self._course(each).learners()) for each in self.recipe.ingredients]
        weights = self._weights([learners[0] for learners in courses], watched)
        judged, final = (self._blend([each[at] for each in courses], weights) for at in (0, -1))
        findings, positive = trained.model.findings, self.problem.positive
        trained.judged, trained.judged_rows = judged, self.early.n_rows
        trained.predictions = predictions = judged.predict(held_out.X)
        findings.scores = score_all(held_out.y, predictions, findings.metric, positive)
        units = None if self.problem.split_by == "latest" else held_out.units
        findings.interval = interval(findings.metric, held_out.y, predictions, positive, units)
        findings.rows = self.early.n_rows + self.late.n_rows
        used = courses[0][-1].get_params()
        findings.settings = {name: used[name] for name in findings.settings}
        findings.fingerprint = self.fingerprint.text()
        findings.notes += few_of(self.notes)
        trained.model.predictor = final
        trained.model.schema.types = {name: self.table.schema.types[name] for name in final.columns}

    def _watched(self) -> list[tuple[Any, Array]]:
        """Some late rows that are not scored on, by which the members of a blend are weighed."""
        most = min(_ROWS_TO_WEIGH_BY, _CHANCES_TO_WEIGH_BY // max(1, self.problem.n_classes))
        readers = self.late.readers(self.at_once) if len(self.recipe.ingredients) > 1 else []
        watched: list[tuple[Any, Array]] = []
        for batch in itertools.chain.from_iterable(read() for read in readers):
            watched.append(batch)
            if sum(len(y) for _, y in watched) > most:
                break
        return watched

    def _course(self, ingredient: Any) -> Course:
        form, held_out = ingredient.family.form, self.trained.held_out
        sample, shape = self.material.lesson(form), self.encoder.as_form(form).shape
        if self.holds_out and sample.n_classes:
            lone = np.flatnonzero(~np.isin(held_out.y, sample.y))  # classes with no other rows
            if len(lone):
                more = shape(self.encoder.extract(held_out.X[lone])), held_out.y[lone]
                X, y = join_rows([sample[:2], more])
                sample = sample._replace(X=X, y=y)
        early, late = (
            Shaped(each.readers(self.at_once), each.n_rows, shape)
            for each in (self.early, self.late)
        )
        cells = count_cells(self.problem.X, self.problem.kinds) * early.n_rows / len(self.problem)
        seconds = Budget(cells, None).effort * ingredient.weight
        return Course(ingredient, sample, early, late, self.files.room, seconds, self.files.begin)

    def _weights(self, learners: list[Any], watched: list[tuple[Any, Array]]) -> Array:
        """The sample's weights made up for its overfitting, so new ones are sought."""
        ingredients, baseline = self.recipe.ingredients, self.trained.judged.baseline
        weights = np.array([each.weight for each in ingredients])
        if sum(len(y) for _, y in watched) < len(self.trained.held_out) / 2:
            return weights / weights.sum() ** (1 - len(self.problem) / self.early.n_rows)

        def ask(learner: Any, each: Any, features: Any) -> Array:
            X, classes = self.encoder.as_form(each.family.form).shape(features), None
            if self.problem.labels:
                classes = learner.classes_
            answers = learner.predict(X) if classes is None else learner.predict_proba(X)
            return opinion(answers, classes, baseline, each.family.doubt)

        opinions = [
            np.concatenate([ask(learner, each, features) for features, _ in watched])
            for learner, each in zip(learners, ingredients, strict=True)
        ]
        y = np.concatenate([y for _, y in watched])
        return Pool(opinions, y, baseline).weigh(range(len(opinions)))[0]

    def _blend(self, learners: list[Any], weights: Array) -> Blend:
        old = self.trained.model.predictor
        members = [
            Member(learner, each.family.form, float(weight), each.family.doubt)
            for learner, each, weight in zip(
                learners, self.recipe.ingredients, weights, strict=True
            )
            if weight
        ]
        never_negative = old.never_negative and bool(self.lowest >= 0)
        baseline = self.trained.judged.baseline
        return replace(
            old,
            encoder=self.encoder,
            members=members,
            baseline=baseline,
            never_negative=never_negative,
        )
