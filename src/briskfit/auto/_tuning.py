"""Choose a learner's settings by cross-validation, with features made inside each fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from briskfit.auto._problem import Problem
from briskfit.auto._splits import Split, splits
from briskfit.ensemble import RandomForestClassifier, RandomForestRegressor
from briskfit.model_selection._search import GridSearchCV
from briskfit.tables._encoder import TableEncoder

_MOST_ROWS = 40_000  # to tune on
_TEST_ROWS = 5_000  # enough to rank settings, so that further folds are skipped
_FOLDS = 5
_SMALL_TABLE = 5_000  # rows, below which no model is large
_NEARLY = 0.02  # the share of the least loss that a smaller model may add


@dataclass(frozen=True)
class Family:
    """A kind of learner: the features that it needs, how to make one, and what to try."""

    name: str
    form: str
    #: From the fitted encoder, the number of rows and a seed.
    build: Callable[[TableEncoder, int, int], Any]
    grid: dict[str, list[Any]]
    #: Settings that make a fit cheaper, used only while tuning.
    draft: dict[str, Any]
    #: Ranks settings by the size of the model that they give.
    size: Callable[[dict[str, Any]], float]


def _forest(encoder: TableEncoder, n_rows: int, seed: int) -> Any:
    trees = 200 if n_rows <= _SMALL_TABLE else 100 if n_rows <= _MOST_ROWS else 50
    forest = RandomForestClassifier if encoder.classes else RandomForestRegressor
    return forest(n_estimators=trees, categorical_features=encoder.categorical_, random_state=seed)


FOREST = Family(
    "random forest",
    "codes",
    _forest,
    grid={"max_features": ["sqrt", 0.6], "min_samples_split": [2, 5, 12, 30, 80]},
    draft={"n_estimators": 50},
    size=lambda settings: 1 / settings["min_samples_split"],
)


def fit(
    family: Family, settings: dict[str, Any], problem: Problem, seed: int
) -> tuple[TableEncoder, Any]:
    """The encoder and the learner, fitted to all of the problem's rows."""
    encoder = _encoder(family, problem)
    X = encoder.fit_transform(problem.X, problem.y)
    return encoder, family.build(encoder, len(X), seed).set_params(**settings).fit(X, problem.y)


def tune(family: Family, problem: Problem, seed: int) -> dict[str, Any]:
    """The settings with the best mean score over the folds, or nearly that and a smaller model."""
    if len(problem.y) > _MOST_ROWS:
        problem = problem.take(np.random.default_rng(seed).permutation(len(problem.y))[:_MOST_ROWS])
    folds = splits(problem, _FOLDS, seed)[: -(-_TEST_ROWS * _FOLDS // len(problem.y))]
    scoring = _scoring(problem, folds)
    results = [_search_fold(family, problem, fold, scoring, seed) for fold in folds]
    scores = np.mean([result["mean_test_score"] for result in results], axis=0)
    candidates = results[0]["params"]
    if len(problem.y) <= _SMALL_TABLE:
        return candidates[scores.argmax()]
    losses = (scoring == "accuracy") - scores
    near = [n for n in losses.argsort(kind="stable") if losses[n] <= losses.min() * (1 + _NEARLY)]
    return min((candidates[n] for n in near), key=family.size)


def _encoder(family: Family, problem: Problem) -> TableEncoder:
    return TableEncoder(family.form, kinds=problem.kinds, classes=problem.labels is not None)


def _scoring(problem: Problem, folds: list[Split]) -> str:
    """Probabilities rank settings more steadily than votes, but need every class on each side."""
    if problem.labels is None:
        return "neg_mean_squared_error"
    sides = (len(np.unique(problem.y[rows])) for fold in folds for rows in fold)
    return "neg_brier_score" if min(sides) == len(problem.labels) else "accuracy"


def _search_fold(family: Family, problem: Problem, fold: Split, scoring: str, seed: int) -> Any:
    train, test = map(problem.take, fold)
    encoder = _encoder(family, problem)
    X = np.concatenate([encoder.fit_transform(train.X, train.y), encoder.transform(test.X)])
    split = np.split(np.arange(len(X)), [len(train.y)])
    learner = family.build(encoder, len(X), seed).set_params(**family.draft)
    search = GridSearchCV(
        learner, family.grid, scoring=scoring, cv=[split], refit=False, error_score="raise"
    )
    return search.fit(X, np.concatenate([train.y, test.y])).cv_results_
