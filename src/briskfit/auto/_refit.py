"""Put a model of all the rows in the place of a sample's, and score it on the same rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from briskfit._core.batches import join_rows
from briskfit._core.kernel import Array
from briskfit.auto._blend import Blend, Member
from briskfit.auto._budget import Budget, count_cells
from briskfit.auto._intake import WATCHED_ROWS, Intake
from briskfit.auto._metrics import interval, score_all
from briskfit.auto._passes import Course
from briskfit.auto._piles import Shaped
from briskfit.auto._pooling import Pool, opinion
from briskfit.auto._problem import FEWEST_ROWS
from briskfit.auto._recipe import Ingredient
from briskfit.auto._streaming import few_of
from briskfit.auto._training import Training
from briskfit.tables._forms import Features

_MOST_WATCHED_CHANCES = 400_000


def refit(trained: Training, intake: Intake) -> None:
    """``trained`` is left as it was until every learner has been fitted."""
    held_out, ingredients = trained.held_out, trained.recipe.ingredients
    watched = _watched(intake) if len(ingredients) > 1 else []
    if intake.holds_out:
        intake.add(intake.late, held_out.X, held_out.y)
    stages = [list(_course(each, trained, intake).learners()) for each in ingredients]
    judged, final = (_blend([each[at] for each in stages], trained, intake) for at in (0, -1))
    weights = np.array([each.weight for each in ingredients])
    # The sample's weights also made up for its overfitting, which more rows cure.
    weights /= weights.sum() ** (1 - len(intake.problem) / intake.early.n_rows)
    if sum(len(y) for _, y in watched) > len(held_out) / 2:
        weights = _weigh(judged, watched)
    for blend in (judged, final):
        pairs = zip(blend.members, weights.tolist(), strict=True)
        blend.members = [replace(member, weight=weight) for member, weight in pairs if weight]
    trained.judged, trained.judged_rows = judged, intake.early.n_rows
    trained.predictions = judged.predict(held_out.X)
    trained.model.predictor = final
    trained.model.schema.types = {name: intake.table.schema.types[name] for name in final.columns}
    _amend_findings(trained, intake, stages[0][-1].get_params())


def _watched(intake: Intake) -> list[tuple[Features, Array]]:
    """Some late rows that are not scored on."""
    most = min(WATCHED_ROWS, _MOST_WATCHED_CHANCES // max(1, intake.problem.n_classes))
    watched: list[tuple[Features, Array]] = []
    for read in intake.late.readers(intake.at_once):
        for batch in read():
            watched.append(batch)
            if sum(len(y) for _, y in watched) > most:
                return watched
    return watched


def _course(ingredient: Ingredient, trained: Training, intake: Intake) -> Course:
    form, held_out, problem = ingredient.family.form, trained.held_out, intake.problem
    sample, shape = intake.material.lesson(form), intake.encoder.as_form(form).shape
    if intake.holds_out and sample.n_classes:
        lone = np.flatnonzero(~np.isin(held_out.y, sample.y))  # of classes with no other rows
        if len(lone):
            more = shape(intake.encoder.extract(held_out.X[lone])), held_out.y[lone]
            X, y = join_rows([sample[:2], more])
            sample = sample._replace(X=X, y=y)
    if intake.lowest < 0 and ingredient.settings.get("loss") == "poisson":  # unlike the sample
        ingredient = replace(ingredient, settings=ingredient.settings | {"loss": "squared_error"})
    early, late = (
        Shaped(each.readers(intake.at_once), each.n_rows, shape)
        for each in (intake.early, intake.late)
    )
    cells = count_cells(problem.X, problem.kinds) * early.n_rows / len(problem)
    seconds = Budget(cells, None).effort * ingredient.weight
    return Course(ingredient, sample, early, late, intake.files.room, seconds, intake.files.begin)


def _blend(learners: list[Any], trained: Training, intake: Intake) -> Blend:
    blend = trained.recipe.assemble(intake.material, learners, trained.judged.baseline)
    blend.never_negative = trained.model.predictor.never_negative and bool(intake.lowest >= 0)
    return blend


def _weigh(blend: Blend, watched: list[tuple[Features, Array]]) -> Array:
    def ask(member: Member, features: Features) -> Array:
        X, learner = blend.encoder.as_form(member.form).shape(features), member.learner
        answers = learner.predict_proba(X) if blend.n_classes else learner.predict(X)
        classes = learner.classes_ if blend.n_classes else None
        return opinion(answers, classes, blend.baseline, member.doubt)

    opinions = [np.concatenate([ask(each, part) for part, _ in watched]) for each in blend.members]
    y = np.concatenate([y for _, y in watched])
    return Pool(opinions, y, blend.baseline).weigh(range(len(opinions)))[0]


def _amend_findings(trained: Training, intake: Intake, settings: dict[str, Any]) -> None:
    findings, held_out, positive = trained.model.findings, trained.held_out, intake.problem.positive
    y, predictions = held_out.y, trained.predictions
    units = None if intake.problem.split_by == "latest" else held_out.units
    findings.scores = score_all(y, predictions, findings.metric, positive)
    findings.interval = interval(findings.metric, y, predictions, positive, units)
    findings.rows = intake.early.n_rows + intake.late.n_rows
    findings.settings = {name: settings[name] for name in findings.settings}
    unused = (name for name in intake.problem.kinds if name not in trained.model.schema.types)
    findings.left_out = intake.problem.left_out | dict.fromkeys(unused, "it was not selected")
    findings.fingerprint = intake.fingerprint.text()
    findings.notes += few_of(intake.notes)
    rare = f"under {FEWEST_ROWS} rows"
    findings.warnings = [each.replace(rare, f"{rare} in the sample") for each in findings.warnings]
