"""Fit one ingredient of a recipe to rows on disk.

Each method is a generator that yields twice: the learner of the *early* rows, which can be scored
on the others, and then the learner that has had the *late* ones too.
"""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from briskfit._core.blas import serial_blas
from briskfit._core.kernel import Array
from briskfit.auto._families import Boosting, Forest, Linear, NaiveBayes
from briskfit.auto._family import Family, Lesson, Settings
from briskfit.auto._files import Steps
from briskfit.auto._network import Network, RunningMean
from briskfit.auto._piles import Shaped
from briskfit.auto._recipe import Ingredient
from briskfit.ensemble._piled_boosting import PiledBoosting
from briskfit.ensemble._piled_forest import PiledForest
from briskfit.linear_model._digest import MOST_COLUMNS
from briskfit.model_selection._plan import configure

_ROOM_PER_MODEL = 5  # times its size: it is copied as it grows and as it is saved
_ROOM_PER_SQUARE = 80  # bytes for each pair of columns, in least squares
_MOST_STEPS = 25  # of conjugate gradients
#: Boosting's rounds are fewer and longer where rows times trees would pass this...
_MOST_WALKS = 1e10
#: ...but within these bounds.
_ROUNDS, _HIGHEST_RATE = (300, 1_500), 0.3
_MOST_GROWTH = 3.0  # of the rounds or epochs, from a sample to all the rows


@dataclass(eq=False, repr=False)
class Course:
    ingredient: Ingredient
    #: The sample, with all its classes and categories.
    sample: Lesson
    early: Shaped
    late: Shaped
    room: int
    #: The nominal seconds that a learner would be given, were all the rows in memory.
    seconds: float
    steps: Steps

    @property
    def family(self) -> Family:
        return self.ingredient.family

    @property
    def n_rows(self) -> int:
        return self.early.n_rows + self.late.n_rows

    @property
    def growth(self) -> float:
        return min((self.n_rows / self.ingredient.size.rows) ** 0.4, _MOST_GROWTH)

    def learners(self) -> Iterator[Any]:
        method = next(each for kind, each in _METHODS.items() if isinstance(self.family, kind))
        return method(self)

    def settings(self, *suited: str) -> Settings:
        """Those that were chosen, but with the ``suited`` ones set anew for so many rows."""
        ingredient = self.ingredient
        grid = self.family.grid(ingredient.size._replace(rows=self.n_rows), self.seconds)
        anew = (name for name in suited if name in grid and name not in ingredient.given)
        return ingredient.settings | {name: grid[name][-1] for name in anew}

    def build(self, settings: Settings) -> Any:
        return configure(self.family.build(self.sample), settings)

    def stages(self) -> Iterator[Shaped]:
        """The early rows, and then all."""
        yield self.early
        if self.late.n_rows:
            yield self.early + self.late

    def begin(self, words: str = "") -> Callable[[int, float | None], None]:
        return self.steps(f"Fitting the {self.family.name}{words}")

    def counted(self, rows: Shaped) -> Shaped:
        """The rows, with each pass over them shown as a step."""
        passes, done, tell = 0, rows.n_rows, self.begin()

        def count(more: int) -> None:
            nonlocal passes, done, tell
            if done >= rows.n_rows:
                passes, done, tell = passes + 1, 0, self.begin(f", pass {passes + 1}")
            done += more
            tell(done, done / rows.n_rows)

        rows = copy.copy(rows)
        rows.tell = count
        return rows

    def in_turn(self, grower: PiledBoosting | PiledForest, count: int) -> Iterator[Any]:
        """Grow ``count`` rounds or trees, shared out by the numbers of early and late rows."""
        for rows in (self.early, self.late):
            if rows.n_rows:
                share = max(1, round(count * rows.n_rows / self.n_rows))
                yield grower.learn(rows, rows.n_rows, share, self.begin())


def takes_passes(family: Family) -> bool:
    return isinstance(family, tuple(_METHODS))


def _sums(course: Course) -> Iterator[Any]:
    """Learners that take batches as they are, and give the answer that they would in memory."""
    model, (X, y, _, n_classes, _) = course.build(course.ingredient.settings), course.sample
    wide = X.shape[1] > min(MOST_COLUMNS, math.sqrt(course.room / _ROOM_PER_SQUARE))
    if wide and not n_classes:
        model.fit(X, y)
    for rows in map(course.counted, course.stages()):
        model = copy.deepcopy(model)
        yield _refine_ridge(model, rows) if wide and not n_classes else model.fit(rows, None)
        if hasattr(model, "warm_start"):
            model.warm_start = len(model.classes_) == n_classes


def _refine_ridge(model: Any, rows: Shaped) -> Any:
    """With too many columns to square, solve by conjugate gradients, a pass for each step."""
    width, start = model.n_features_in_, np.append(model.coef_, model.intercept_)
    penalty = np.append(np.full(width, float(model.alpha)), 0.0)

    def pull(weights: Array, with_target: bool = False) -> Array:
        total = penalty * weights
        for X, y, _ in rows:
            errors = X @ weights[:-1] + weights[-1] - with_target * y
            total += np.append(X.T @ errors, errors.sum())
        return total

    squares = penalty + np.append(sum((X * X).sum(axis=0) for X, _, _ in rows), rows.n_rows)
    shape, squares = (width + 1, width + 1), np.where(squares > 0, squares, 1.0)
    scaling = LinearOperator(shape, lambda each: each / squares, dtype=float)
    with serial_blas:
        curvature, gradient = LinearOperator(shape, pull, dtype=float), pull(start, True)
        step, _ = cg(curvature, gradient, rtol=1e-4, maxiter=_MOST_STEPS, M=scaling)
    model.coef_, model.intercept_ = (start - step)[:-1], (start - step)[-1]
    return model


def _boosting(course: Course) -> Iterator[Any]:
    settings, given = course.settings("max_leaf_nodes", "max_bins"), course.ingredient.given
    size, rate = course.ingredient.size, settings["learning_rate"]
    rounds = settings["max_iter"]
    if "max_iter" not in given:
        wanted = rounds * course.growth
        round_bytes = course.family.stored(size, settings | {"max_iter": 1})
        quick = np.clip(_MOST_WALKS / course.n_rows / size.outputs, *_ROUNDS)
        rounds = math.ceil(min(wanted, quick, course.room / _ROOM_PER_MODEL / round_bytes))
        if "learning_rate" not in given:
            settings["learning_rate"] = max(
                rate, round(min(rate * wanted / rounds, _HIGHEST_RATE), 3)
            )
    model = course.build(settings | {"early_stopping": False})
    grower = PiledBoosting(model, course.sample.X, course.sample.y, int(0.6 * course.room))
    return course.in_turn(grower, rounds)


def _forest(course: Course) -> Iterator[Any]:
    X, y, *_ = course.sample
    # How many rows a tree draws depends on how many there are.
    as_many = course.sample._replace(y=np.broadcast_to(y[:1], course.n_rows))
    model = configure(course.family.build(as_many), course.ingredient.settings)
    draws = model.max_samples or 1.0
    draws = draws if isinstance(draws, int) else math.ceil(draws * course.n_rows)
    few = course.ingredient.size._replace(rows=100)
    draw_bytes = course.family.stored(few, course.ingredient.settings) / few.rows
    model.max_samples = max(2, min(draws, int(course.room / _ROOM_PER_MODEL / draw_bytes)))
    model.bootstrap, model.oob_score = True, False
    return course.in_turn(PiledForest(model, X, y, course.room // 3), model.n_estimators)


def _network(course: Course) -> Iterator[Any]:
    settings = course.settings("batch_size", "alpha")
    epochs = settings["max_iter"]
    if "max_iter" not in course.ingredient.given:
        size = course.ingredient.size._replace(rows=course.n_rows)
        affordable = course.seconds / course.family.cost(size, settings | {"max_iter": 1})
        as_long = epochs * course.growth * course.ingredient.size.rows / course.n_rows
        epochs = max(1, round(min(epochs, max(affordable, as_long))))
    mean = RunningMean(course.build(settings | {"max_iter": epochs}), course.sample)
    random = np.random.default_rng(course.sample.seed)
    stages = [(course.early, epochs)]
    if course.late.n_rows and epochs > 1:
        stages = [(course.early, epochs - 1), (course.early + course.late, 1)]
    elif course.late.n_rows:
        stages.append((course.late, 1))
    for rows, count in stages:
        tell, done = course.begin(), 0
        for _ in range(count):
            for X, y, _ in rows.pick(random.permutation(len(rows.parts))):
                mean.learn(X, y)
                done += len(y)
                tell(done, done / (count * rows.n_rows))
        yield mean.model()


_METHODS: dict[type[Family], Callable[[Course], Iterator[Any]]] = {
    Linear: _sums,
    NaiveBayes: _sums,
    Boosting: _boosting,
    Forest: _forest,
    Network: _network,
}
