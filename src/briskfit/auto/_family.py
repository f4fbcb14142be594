"""What the comparison needs to know about a kind of learner."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from briskfit._core.kernel import Array
from briskfit.model_selection._plan import configure, group_candidates

Settings = dict[str, Any]
Grid = dict[str, Sequence[Any]]
#: A candidate's place, its answers to the quiz, and a function that gives it as a fitted model.
Answer = tuple[int, Any, Callable[[], Any]]


class Size(NamedTuple):
    """What settings and costs depend on."""

    rows: int
    #: The features in the family's form, and how many of them a row has that are not 0.
    width: int
    cells: float
    #: 0 where the target is a number.
    n_classes: int
    #: The target's skewness, if it is a number that is never negative.
    skew: float = 0.0

    @property
    def outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def is_sparse(self) -> bool:
        return self.cells < self.width


class Lesson(NamedTuple):
    """Rows in a family's form."""

    X: Any
    y: Array
    categorical: Array
    n_classes: int
    seed: int


class Family:
    #: What ``--models`` calls it, and what a person would.
    key: str
    name: str
    #: The form of features that it takes; see `TableEncoder`.
    form: str
    #: Its part of the effort.
    share: float
    #: The part of its probabilities that is given to the classes' shares, so that none is 0.
    doubt = 1e-5
    takes_numbers = True

    def build(self, lesson: Lesson) -> Any:
        """The estimator, before any settings."""
        raise NotImplementedError

    def grid(self, size: Size, seconds: float) -> Grid:
        """The values to try, given so many nominal seconds for one fold."""
        raise NotImplementedError

    def cost(self, size: Size, settings: Settings) -> float:
        """The nominal seconds to fit, and to predict a quarter as many rows."""
        raise NotImplementedError

    def stored(self, size: Size, settings: Settings) -> float:
        """About how many bytes the fitted model takes; by default, a weight or two a feature."""
        return 16 * size.width * size.outputs

    def for_more_rows(self, settings: Settings, factor: float) -> Settings:
        """The settings for ``factor`` times as many rows as they were chosen on."""
        return settings

    def copies(self, size: Size, settings: Settings, seconds: float) -> int:
        """How many fits with different seeds are worth averaging."""
        return 1

    def fit(self, lesson: Lesson, settings: Settings) -> Any:
        return configure(self.build(lesson), settings).fit(lesson.X, lesson.y)

    def search(
        self, lesson: Lesson, quiz: Lesson, candidates: Sequence[Settings], **fit_params: Any
    ) -> Iterator[Answer]:
        """Fit the candidates, sharing what they can, and put the quiz to each."""
        base = self.build(lesson)
        method = "predict_proba" if lesson.n_classes else "predict"
        for group in group_candidates(base, candidates, apart=False):
            model = configure(base, group.params)
            if not group.shares:
                model.fit(lesson.X, lesson.y, **fit_params)
                yield group.members[0], getattr(model, method)(quiz.X), partial(copy, model)
                continue
            shared = model._fit_shared(lesson.X, lesson.y, group.varied, **fit_params)
            for index, answers in enumerate(shared.respond(quiz.X, method)):
                yield group.members[index], answers, partial(shared.model, index)


def steps_up_to(most: int, least: int, ratio: float) -> list[int]:
    """Whole numbers that rise by about ``ratio`` to ``most``."""
    count = 1 + max(0, int(np.log(most / least) / np.log(ratio)))
    return sorted({round(most / ratio**step) for step in range(count)})


def skewness(y: Array) -> float:
    return float(np.mean(((y - y.mean()) / y.std()) ** 3)) if y.min() >= 0 and y.std() else 0.0
