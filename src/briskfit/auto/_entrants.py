"""One kind of learner in the comparison: its candidates, and how they have done so far."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from briskfit._core.kernel import Array
from briskfit._core.params import check_values
from briskfit.auto._families import FAMILIES
from briskfit.auto._family import Family, Grid, Lesson, Settings, Size
from briskfit.auto._material import Material
from briskfit.auto._pooling import opinion
from briskfit.model_selection._plan import group_candidates
from briskfit.tables._names import name_key
from briskfit.tables._problems import TableError, no_such, quoted

MAX_CANDIDATES = 1_000
_FEWEST_ROWS = 200  # worth trying a learner on, of a table that has more
_RESERVED = {"categorical_features", "early_stopping", "n_jobs", "random_state", "warm_start"}


@dataclass(eq=False)
class Entrant:
    family: Family
    #: The values that the user wants tried.
    given: Grid
    candidates: list[Settings] = field(default_factory=list)
    #: What it learns from in each fold, which may be a sample, and the nominal seconds for that.
    size: Size = field(default=Size(0, 0, 0, 0))
    cost: float = 0.0
    #: By fold, each candidate's opinion of the test rows.
    opinions: list[list[Array]] = field(default_factory=list)
    #: Each candidate as it was fitted in the last fold.
    models: list[Callable[[], Any]] = field(default_factory=list)
    best: int = 0
    #: The weight that suits the best candidate alone, and its score with that.
    weight: float = 1.0
    score: float | None = None
    seconds: float = 0.0
    #: Why it left the race, if it did.
    out: str = ""

    def plan(self, material: Material, seconds: float, needed: bool) -> None:
        """Choose candidates, and as many rows as they can be tried on in so many seconds."""
        size = whole = material.size(self.family.form)
        fewest = min(whole.rows, max(_FEWEST_ROWS, 5 * whole.n_classes))
        while True:
            grid = self.family.grid(size, seconds) | self.given
            self.size, self.candidates = size, list(ParameterGrid(grid))
            self.cost = self._count_fits() * max(self.family.cost(size, c) for c in self.candidates)
            if self.cost <= 1.3 * seconds or size.rows == fewest:
                break
            size = size._replace(rows=max(fewest, int(size.rows * 0.8)))
        if self.cost > 3 * seconds + 0.02 and not needed:
            self.out = "too slow for this table"

    def _count_fits(self) -> int:
        """A family's own candidates share one fit, and the user's may not."""
        if not self.given:
            return 1
        estimator = _probe(self.family, self.size.n_classes)
        if "max_iter" in self.candidates[0]:  # only the numbers of rounds or epochs share
            return len(ParameterGrid(self.given | {"max_iter": [0]}))
        return len(group_candidates(estimator, list(ParameterGrid(self.given)), apart=False))

    def sit(self, material: Material, quiz: Lesson, baseline: Array) -> None:
        """Fit the candidates to one fold's training rows, and note their opinions of the quiz."""
        lesson = material.lesson(self.family.form, self.size.rows)
        classes = np.unique(lesson.y) if lesson.n_classes else None
        if len(np.unique(lesson.y) if classes is None else classes) < 2:  # nothing to learn
            nothing = np.zeros((len(quiz.y), *baseline.shape))
            self.opinions.append([nothing] * len(self.candidates))
            self.models = []
            return
        found = {
            place: (opinion(answers, classes, baseline, self.family.doubt), model)
            for place, answers, model in self.family.search(lesson, quiz, self.candidates)
        }
        self.opinions.append([found[place][0] for place in sorted(found)])
        self.models = [found[place][1] for place in sorted(found)]

    def opinion(self, candidate: int, folds: int | None = None) -> Array:
        return np.concatenate([fold[candidate] for fold in self.opinions[:folds]])


def enter(
    models: Sequence[str], grid: Mapping[str, Sequence[Any]], n_classes: int
) -> list[Entrant]:
    """The families that the user names, or all that suit the target, with the user's values."""
    named = {_find_family(name) for name in models}
    entrants = []
    for family in FAMILIES.values():
        if family in named and not (n_classes or family.takes_numbers):
            raise TableError(
                f"The model {family.key} predicts classes, and the target is a number."
            )
        if family in named or (not named and (n_classes or family.takes_numbers)):
            entrants.append(Entrant(family, {}))
    for name, values in grid.items():
        _give(entrants, name, list(values), n_classes)
    if any(len(ParameterGrid(each.given)) > MAX_CANDIDATES for each in entrants):
        raise TableError(
            f"--grid has more than {MAX_CANDIDATES:,} combinations, which is the limit."
        )
    return entrants


def _find_family(name: str) -> Family:
    for family in FAMILIES.values():
        if name_key(name) in (name_key(family.key), name_key(family.name)):
            return family
    raise no_such("model", name, FAMILIES)


def _probe(family: Family, n_classes: int) -> Any:
    return family.build(Lesson(None, np.zeros(0), np.zeros(0, bool), n_classes, 0))


def _give(entrants: list[Entrant], name: str, values: list[Any], n_classes: int) -> None:
    """Hand values to the entrant in ``model.parameter``, or to all that have ``parameter``."""
    *model, parameter = re.split(r"\.|__", name, maxsplit=1)
    meant = [each for each in entrants if not model or each.family is _find_family(model[0])]
    if not meant:
        raise TableError(f"--grid names {quoted(model[0])}, which is not among the models.")
    if not values:
        raise TableError(f"--grid gives no value for {quoted(name)}.")
    known = set()
    for entrant in meant:
        estimator = _probe(entrant.family, n_classes)
        known |= (parameters := estimator.get_params().keys() - _RESERVED)
        if parameter in parameters:
            entrant.given[parameter] = values
            for value in values:
                check_values(f"the {entrant.family.name}", {parameter: value}, estimator._rules)
    if parameter not in known:
        raise no_such("parameter", parameter, sorted(known))
