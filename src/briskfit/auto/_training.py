"""Train on a table: hold rows out, choose a recipe on the rest, judge it once, and refit on all."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskfit._core.kernel import Array
from briskfit.auto._blend import Blend
from briskfit.auto._budget import Budget, count_cells
from briskfit.auto._comparison import Choice, choose
from briskfit.auto._findings import Findings, describe_columns, fingerprint
from briskfit.auto._judging import count_seen, doubts, hold_out, read_test
from briskfit.auto._labels import Rows
from briskfit.auto._material import encoding_cost
from briskfit.auto._metrics import find_metric, interval, score_all
from briskfit.auto._model import TableModel
from briskfit.auto._options import TrainOptions, rebuilding_code
from briskfit.auto._pooling import baseline_of
from briskfit.auto._problem import Problem, pose
from briskfit.auto._recipe import Recipe
from briskfit.auto._suspects import suspicious_columns
from briskfit.tables._reading import Table

# The shares of the time by which each step must end.
_COMPARED, _JUDGED, _REFITTED = 0.5, 0.6, 0.85
_CHEAP = 0.1  # of the effort: a fit that is not worth avoiding
_CUT_SHORT = "The time budget cut the work short, so another run may give another model."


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
    #: What was chosen, which can be fitted to other rows.
    recipe: Recipe
    #: What is left of the time budget.
    seconds_left: float
    #: How many rows ``judged`` learned from, if ``training`` is only a sample of them.
    judged_rows: int | None = None


def train(table: Table, options: TrainOptions, *, spent: float = 0.0) -> Training:
    """A tuned model of one column, with its score on rows that took no part in any choice.

    ``spent`` seconds of the time budget are taken to be gone already, as for reading the table.

    >>> import io
    >>> from briskfit.tables import load_table
    >>> rows = "".join(f"{n},{'tall' if n > 170 else 'short'}\\n" for n in range(140, 200))
    >>> table = load_table(io.StringIO("cm,size\\n" + rows))
    >>> model = train(table, TrainOptions(target="size")).model
    >>> model.annotate(model.read(io.StringIO("cm\\n190\\n"))).row(0)[:2]
    ('190', 'tall')
    """
    started = time.perf_counter() - spent
    problem = pose(table, options)
    held_out: Rows
    if options.test is None:
        held_out_table, (rest, held_out) = table, hold_out(problem, options.seed)
    else:
        rest, (held_out_table, held_out) = problem, read_test(table, problem, options)
    cells = count_cells(problem.X, problem.kinds)
    budget = Budget(cells, options.time, time.perf_counter() - started)
    with budget.running(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the score tells how good a fit is
        choice = choose(rest, options, budget, budget.effort, _COMPARED)
        if rest is problem:
            judged, rows = _fit_in_time(choice.recipe, rest, budget, _REFITTED, choice.fitted)
        else:
            judged, rows = _fit_to_judge(choice, rest, budget, _JUDGED)
        predictions = judged.predict(held_out.X)
        found = _findings(table, problem, rest, held_out, predictions, choice, options)
        final = judged
        if rest is not problem:
            final, rows = _fit_in_time(choice.recipe, problem, budget, _REFITTED, (judged, rows))
        if found.suspicious:
            found.scores_without = _scores_without(found, rest, held_out, options, budget)
    found.rows, found.seconds = rows, time.perf_counter() - started
    found.notes += held_out_table.notes * (held_out_table is not table)
    found.left_out |= {n: "it was not selected" for n in problem.kinds if n not in final.columns}
    found.warnings = doubts(found, problem, count_seen(problem, held_out) if rest is problem else 0)
    found.warnings += [_CUT_SHORT] * budget.cut_short
    types = {name: table.schema.types[name] for name in final.columns}
    schema = replace(table.schema, types=types, target=problem.target)
    model = TableModel(schema, table.schema.types[problem.target], final, problem.labels, found)
    refit, left = partial(_refit, choice.recipe, problem), budget.left
    return Training(
        model, judged, rest, held_out, held_out_table, predictions, refit, choice.recipe, left
    )


def _cost(recipe: Recipe, problem: Problem) -> float:
    return recipe.cost(len(problem)) + encoding_cost(problem)


def _fit_to_judge(choice: Choice, rest: Problem, budget: Budget, until: float) -> tuple[Blend, int]:
    """On a large table the comparison's own fit is judged, which saves making a third."""
    dear = _cost(choice.recipe, rest) > _CHEAP * budget.effort
    if dear and choice.fitted and choice.fitted[1] > 0.7 * len(rest) and rest.split_by != "latest":
        return choice.fitted
    return _fit_in_time(choice.recipe, rest, budget, until, choice.fitted)


def _fit_in_time(
    recipe: Recipe, problem: Problem, budget: Budget, until: float, old: tuple[Blend, int] | None
) -> tuple[Blend, int]:
    """A fit to all rows or as many as time allows, and their number; or ``old``, if it has more."""
    share = budget.allows(_cost(recipe, problem), until)
    if share < 1:
        recipe = replace(recipe, ingredients=[replace(e, copies=1) for e in recipe.ingredients])
        rows = int(len(problem) * budget.allows(_cost(recipe, problem), until))
        if old is not None and rows <= old[1]:
            return old
        rows = max(rows, *(each.size.rows for each in recipe.ingredients))
        problem = problem.take(np.random.default_rng(recipe.seed).permutation(len(problem))[:rows])
    with budget.measuring(_cost(recipe, problem)):
        return recipe.fit(problem), len(problem)


def _refit(recipe: Recipe, problem: Problem, rows: Rows) -> Blend:
    main = replace(recipe.ingredients[0], weight=1.0, copies=1)
    some = replace(problem, X=rows.X, y=rows.y, positions=rows.positions, units=rows.units)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return replace(recipe, ingredients=[main]).fit(some)


def _scores_without(
    found: Findings, rest: Problem, held_out: Rows, options: TrainOptions, budget: Budget
) -> dict[str, float]:
    """The scores of a lighter comparison without the suspicious columns, if there is time."""
    rest = replace(rest, X=rest.X[[n for n in rest.X.columns if n not in found.suspicious]])
    effort = budget.effort / 3
    if budget.allows(effort / 2, _REFITTED) < 1:
        return {}
    choice = choose(rest, options, budget, effort, _REFITTED)
    predictions = _fit_to_judge(choice, rest, budget, 1.0)[0].predict(held_out.X)
    return score_all(held_out.y, predictions, found.metric, rest.positive)


def _findings(
    table: Table,
    problem: Problem,
    rest: Problem,
    held_out: Rows,
    predictions: Array,
    choice: Choice,
    options: TrainOptions,
) -> Findings:
    labels, positive, y = problem.labels, problem.positive, held_out.y
    headline = options.metric and find_metric(options.metric, bool(labels)).name
    scores = score_all(y, predictions, headline, positive)
    usual = baseline_of(rest.y, problem.n_classes)
    names = [each.family.name for each in choice.recipe.ingredients]
    # Moments are no natural clusters, and there may be few of them.
    units = None if problem.split_by == "latest" else held_out.units
    return Findings(
        target=problem.target,
        task="classes" if labels else "numbers",
        learner=names[0]
        if len(names) == 1
        else f"blend of {', '.join(names[:-1])} and {names[-1]}",
        settings=choice.recipe.ingredients[0].settings,
        rows=len(problem),
        held_out_rows=len(y),
        scores=scores,
        interval=interval(next(iter(scores)), y, predictions, positive, units),
        baseline=score_all(y, np.broadcast_to(usual, predictions.shape), headline, positive),
        guess=labels[usual.argmax()] if labels else float(usual),
        held_out_by=problem.split_by if options.test is None else "test file",
        positive=None if labels is None or positive is None else labels[positive],
        chosen_by=choice.metric,
        comparison=choice.trials,
        columns=describe_columns(table),
        left_out=dict(problem.left_out),
        suspicious=suspicious_columns(rest),
        notes=table.notes + problem.notes,
        fingerprint=fingerprint(table),
        code=rebuilding_code(table, options),
    )
