"""A recipe says which learners to fit and how to pool them. Fitting it makes no further choice."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit._core.threads import run
from briskfit.auto._blend import Blend, Member
from briskfit.auto._families import FAMILIES
from briskfit.auto._family import Family, Settings, Size
from briskfit.auto._material import Material
from briskfit.auto._pooling import baseline_of
from briskfit.auto._problem import Problem


@dataclass
class Ingredient:
    key: str
    settings: Settings
    weight: float
    #: What the settings were chosen on, and the names of those that the user gave.
    size: Size
    given: frozenset[str] = frozenset()
    #: How many fits with different seeds are averaged.
    copies: int = 1

    @property
    def family(self) -> Family:
        return FAMILIES[self.key]

    def settings_for(self, rows: int) -> Settings:
        grown = self.family.for_more_rows(self.settings, rows / self.size.rows)
        return grown | {name: self.settings[name] for name in self.given}

    def cost(self, rows: int) -> float:
        size = self.size._replace(rows=rows)
        return self.copies * self.family.cost(size, self.settings_for(rows))


@dataclass
class Recipe:
    #: The weightiest first.
    ingredients: list[Ingredient]
    seed: int
    #: How many columns to keep, if not all.
    n_selected: int | None = None
    balance: float = 0.0

    def cost(self, rows: int) -> float:
        """Nominal seconds, without those for making the features."""
        return sum(each.cost(rows) for each in self.ingredients)

    def fit(self, problem: Problem) -> Blend:
        material = Material(problem, self._forms(), self.n_selected, self.seed)
        learns = len(np.unique(problem.y)) > 1
        tasks = [(each, copy) for each in self.ingredients * learns for copy in range(each.copies)]
        tasks.sort(key=lambda task: -task[0].cost(len(problem)) / task[0].copies)

        def fit_one(task: tuple[Ingredient, int]) -> Member:
            each, copy = task
            lesson = material.lesson(each.family.form)._replace(seed=(self.seed + copy) % 2**32)
            learner = each.family.fit(lesson, each.settings_for(len(problem)))
            return Member(learner, each.family.form, each.weight / each.copies, each.family.doubt)

        return self._blend(material, run(fit_one, tasks), baseline_of(problem.y, problem.n_classes))

    def assemble(self, material: Material, learners: Iterable[Any], baseline: Array) -> Blend:
        """The blend of learners that are fitted already, one for each ingredient."""
        members = [
            Member(learner, each.family.form, each.weight, each.family.doubt)
            for each, learner in zip(self.ingredients, learners, strict=True)
        ]
        return self._blend(material, members, baseline)

    def _blend(self, material: Material, members: list[Member], baseline: Array) -> Blend:
        never_negative = not material.n_classes and bool(material.y.min() >= 0)
        return Blend(material.encoder, members, baseline, self.balance, never_negative)

    def _forms(self) -> set[str]:
        return {each.family.form for each in self.ingredients}
