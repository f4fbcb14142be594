"""Train on a table: hold rows out, tune on the rest, judge once, and refit on all."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskfit.auto._model import Findings, TableModel
from briskfit.auto._problem import Problem, TrainOptions, pose
from briskfit.auto._splits import splits
from briskfit.auto._tuning import FOREST, fit, tune
from briskfit.tables._reading import Table

_HELD_OUT = 4  # one row in this many


def train(table: Table, options: TrainOptions) -> TableModel:
    """A tuned model of one column, with its score on rows that took no part in any choice.

    >>> import io
    >>> from briskfit.tables import load_table
    >>> rows = "".join(f"{n},{'tall' if n > 170 else 'short'}\\n" for n in range(140, 200))
    >>> model = train(load_table(io.StringIO("cm,size\\n" + rows)), TrainOptions(target="size"))
    >>> model.annotate(model.read(io.StringIO("cm\\n190\\n"))).row(0)[:2]
    ('190', 'tall')
    """
    problem = pose(table, options)
    seed = options.seed
    rest, held_out = map(problem.take, splits(problem, _HELD_OUT, seed)[0])
    settings = tune(FOREST, rest, seed)
    encoder, learner = fit(FOREST, settings, rest, seed)
    scores = _scores(held_out, learner.predict(encoder.transform(held_out.X)))
    del learner  # two forests at once would double the peak of memory
    guess = rest.y.mean() if problem.labels is None else np.bincount(rest.y).argmax()
    findings = Findings(
        learner=FOREST.name,
        settings=settings,
        rows=len(problem.y),
        held_out_rows=len(held_out.y),
        scores=scores,
        baseline=_scores(held_out, np.full(len(held_out.y), guess)),
        guess=float(guess) if problem.labels is None else problem.labels[guess],
        left_out=problem.left_out,
        notes=table.notes + problem.notes,
    )
    types = {name: table.schema.types[name] for name in problem.kinds}
    schema = replace(table.schema, types=types, target=problem.target)
    return TableModel(schema, *fit(FOREST, settings, problem, seed), problem.labels, findings)


def _scores(problem: Problem, predictions: NDArray[Any]) -> dict[str, float]:
    if problem.labels is not None:
        return {"accuracy": float(np.mean(predictions == problem.y))}
    error, spread = float(np.mean((predictions - problem.y) ** 2)), float(np.var(problem.y))
    return {"RMSE": error**0.5} | ({"R2": 1 - error / spread} if spread else {})
