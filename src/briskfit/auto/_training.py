"""Train on a table: hold rows out, tune on the rest, judge once, and refit on all."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from briskfit._core.kernel import Array
from briskfit.auto._blend import Blend
from briskfit.auto._findings import Findings, Trial, describe_columns, fingerprint
from briskfit.auto._labels import Rows
from briskfit.auto._metrics import interval, score_all
from briskfit.auto._model import TableModel
from briskfit.auto._problem import TrainOptions, pose
from briskfit.auto._splits import splits
from briskfit.auto._tuning import FOREST, fit, tune
from briskfit.tables._reading import Table

_HELD_OUT = 4  # one row in this many


@dataclass(eq=False, repr=False)
class Training:
    """A model, and what a report needs beside it, which is not saved."""

    model: TableModel
    #: The model as it was scored, before it learned from the held-out rows.
    judged: Blend
    training: Rows
    held_out: Rows
    #: The table that ``held_out.positions`` point into: the training table, or the test file.
    held_out_table: Table
    #: What ``judged`` predicts for the held-out rows.
    predictions: Array
    #: Fits the main learner alone, once and with no search, to some of the ``training`` rows.
    refit: Callable[[Rows], Blend]


def train(table: Table, options: TrainOptions) -> Training:
    """A tuned model of one column, with its score on rows that took no part in any choice.

    >>> import io
    >>> from briskfit.tables import load_table
    >>> rows = "".join(f"{n},{'tall' if n > 170 else 'short'}\\n" for n in range(140, 200))
    >>> table = load_table(io.StringIO("cm,size\\n" + rows))
    >>> model = train(table, TrainOptions(target="size")).model
    >>> model.annotate(model.read(io.StringIO("cm\\n190\\n"))).row(0)[:2]
    ('190', 'tall')
    """
    started = time.perf_counter()
    problem = pose(table, options)
    seed, labels = options.seed, problem.labels
    rest, held_out = map(problem.take, splits(problem, _HELD_OUT, seed)[0])
    settings = tune(FOREST, rest, seed)

    def refit(rows: Rows) -> Blend:
        fitted = fit(FOREST, settings, replace(problem, X=rows.X, y=rows.y), seed)
        return Blend(*fitted, len(labels or ()))

    judged = refit(rest)
    predictions = judged.predict(held_out.X)
    positive = 1 if labels and len(labels) == 2 else None
    scores = score_all(held_out.y, predictions, None, positive)
    usual = np.bincount(rest.y, minlength=len(labels)) / len(rest) if labels else rest.y.mean()
    guesses = np.broadcast_to(usual, predictions.shape)
    findings = Findings(
        target=problem.target,
        task="classes" if labels else "numbers",
        learner=FOREST.name,
        settings=settings,
        rows=len(problem),
        held_out_rows=len(held_out),
        scores=scores,
        interval=interval(next(iter(scores)), held_out.y, predictions, positive),
        baseline=score_all(held_out.y, guesses, None, positive),
        guess=labels[usual.argmax()] if labels else float(usual),
        positive=labels[positive] if labels and positive else None,
        comparison=[Trial(FOREST.name, settings, None, time.perf_counter() - started, 1.0)],
        columns=describe_columns(table),
        left_out=problem.left_out,
        notes=table.notes + problem.notes,
        fingerprint=fingerprint(table),
        seconds=time.perf_counter() - started,
    )
    types = {name: table.schema.types[name] for name in problem.kinds}
    schema = replace(table.schema, types=types, target=problem.target)
    model = TableModel(schema, table.schema.types[problem.target], refit(problem), labels, findings)
    return Training(model, judged, rest, held_out, table, predictions, refit)
