"""The kinds of learner that are compared: what each tries, and what that costs."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from briskfit.auto._family import Answer, Family, Grid, Lesson, Settings, Size, steps_up_to
from briskfit.auto._network import Network
from briskfit.ensemble._forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from briskfit.ensemble._hist_boosting import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from briskfit.linear_model._logistic import LogisticRegression
from briskfit.linear_model._ridge import Ridge
from briskfit.naive_bayes._counts import MultinomialNB
from briskfit.neighbors._k_nearest import KNeighborsClassifier, KNeighborsRegressor
from briskfit.tree._estimators import DecisionTreeClassifier, DecisionTreeRegressor

_NODE_BYTES = 45
_MOST_DRAWS = 16_000  # of rows for one tree of a forest, which bounds its size
_MOST_ROUNDS, _FEWEST_ROUNDS = 1_500, 40
_BYTES_FOR_COPIES = 3e6
_MOST_LEAVES = 100_000  # over all of boosting's trees


class Linear(Family):
    key, name, form, share = "linear", "linear model", "sparse", 0.06

    def build(self, lesson: Lesson) -> Any:
        return LogisticRegression(tol=1e-2) if lesson.n_classes else Ridge()

    def grid(self, size: Size, seconds: float) -> Grid:
        if not size.n_classes:
            return {"alpha": [10.0, 2.0, 0.5] if size.is_sparse else [1e3, 100, 10, 1, 0.1, 1e-3]}
        if size.is_sparse:
            affordable = seconds > 2 * self.cost(size, {})
            return {
                "C": [0.3, 1.5, 6.0, 30.0] if affordable else [1.0 if size.rows > 5e4 else 10.0]
            }
        return {"C": [0.01, 0.1, 1.0, 10.0, 100.0] if size.rows < 5_000 else [0.1, 10.0]}

    def cost(self, size: Size, settings: Settings) -> float:
        if size.is_sparse:
            return (size.rows * (size.cells + 10) + size.width * 5) * (size.outputs + 3) * 3e-8
        passes = 3e-8 if size.n_classes else 3e-9
        return size.rows * (size.width + 10) * (size.outputs * passes + size.width * 3e-11)


class NaiveBayes(Family):
    key, name, form, share = "bayes", "naive Bayes", "counts", 0.02
    doubt, takes_numbers = 1e-3, False

    def build(self, lesson: Lesson) -> Any:
        return MultinomialNB()

    def grid(self, size: Size, seconds: float) -> Grid:
        return {"alpha": [1.0, 0.2, 0.03]}

    def cost(self, size: Size, settings: Settings) -> float:
        return (
            size.rows * size.cells * (1e-7 + size.outputs * 1e-9) + size.width * size.outputs * 5e-8
        )


class Neighbours(Family):
    key, name, form, share = "knn", "nearest neighbours", "weighted", 0.03
    doubt = 0.01

    def build(self, lesson: Lesson) -> Any:
        return KNeighborsClassifier() if lesson.n_classes else KNeighborsRegressor()

    def grid(self, size: Size, seconds: float) -> Grid:
        counts = [k for k in (1, 3, 6, 12, 25, 50) if k == 1 or 3 * k <= size.rows]
        return {"n_neighbors": counts[-5:], "weights": ["distance"]}

    def cost(self, size: Size, settings: Settings) -> float:
        searched = min(size.rows, 30 * 1.7 ** min(size.width, 40))  # a tree spares the rest
        return size.rows * (3e-6 + size.width * 5e-8 + searched * (size.width + 20) * 1e-11)

    def stored(self, size: Size, settings: Settings) -> float:
        return 8 * size.rows * size.width


class Tree(Family):
    key, name, form, share = "tree", "decision tree", "codes", 0.01
    doubt = 0.02

    def build(self, lesson: Lesson) -> Any:
        tree = DecisionTreeClassifier if lesson.n_classes else DecisionTreeRegressor
        return tree(categorical_features=lesson.categorical, random_state=lesson.seed)

    def grid(self, size: Size, seconds: float) -> Grid:
        leaf = int(np.clip(size.rows / (50 * size.outputs), 1, 20))
        return {"max_depth": [2, 3, 4, 6, 9, 14], "min_samples_leaf": [leaf]}

    def cost(self, size: Size, settings: Settings) -> float:
        return size.rows * size.width * (1.5e-7 + size.outputs * 5e-9)


class Forest(Family):
    key, name, form, share = "forest", "random forest", "codes", 0.05
    doubt = 0.003

    def build(self, lesson: Lesson) -> Any:
        forest = RandomForestClassifier if lesson.n_classes else RandomForestRegressor
        return forest(**self._draws(lesson))

    @staticmethod
    def _draws(lesson: Lesson) -> Settings:
        return {
            "max_samples": _MOST_DRAWS if len(lesson.y) > _MOST_DRAWS else None,
            "categorical_features": lesson.categorical,
            "random_state": lesson.seed,
        }

    def grid(self, size: Size, seconds: float) -> Grid:
        least = 2 if size.n_classes > 2 or size.rows < 2_000 else 8
        return {
            "n_estimators": [100 if size.rows < 5_000 else 50],
            "max_features": ["sqrt" if size.n_classes else 0.4],
            "min_samples_split": [least, 4 * least, 12 * least],
        }

    def cost(self, size: Size, settings: Settings) -> float:
        drawn = math.sqrt(size.width) if size.n_classes else 0.4 * size.width
        rows = min(size.rows, _MOST_DRAWS) * settings["n_estimators"]
        return size.rows * (size.width * 2e-8 + 5e-7) + rows * (drawn + 3) * (
            4e-8 + size.outputs * 4e-10
        )

    def stored(self, size: Size, settings: Settings) -> float:
        rows = min(size.rows, _MOST_DRAWS) * settings["n_estimators"]
        return (
            rows * _NODE_BYTES / max(settings["min_samples_split"] / 2, 3 if size.n_classes else 1)
        )


class ExtraTrees(Forest):
    """Random thresholds give smoother answers, and so other mistakes than boosting's."""

    key, name = "extra-trees", "extra trees"

    def build(self, lesson: Lesson) -> Any:
        forest = ExtraTreesClassifier if lesson.n_classes else ExtraTreesRegressor
        return forest(bootstrap=len(lesson.y) > _MOST_DRAWS, **self._draws(lesson))

    def grid(self, size: Size, seconds: float) -> Grid:
        share = min(0.3, 2.5 / math.sqrt(size.width)) if size.n_classes else 0.7
        return super().grid(size, seconds) | {"max_features": [round(share, 3)]}

    def cost(self, size: Size, settings: Settings) -> float:
        return 1.5 * super().cost(size, settings)

    def stored(self, size: Size, settings: Settings) -> float:
        return 2 * super().stored(size, settings)


class Boosting(Family):
    key, name, form, share = "boosting", "gradient boosting", "codes", 0.24
    #: The skewness from which a target's logarithm is modelled.
    skewed = 2.0

    def leaves(self, size: Size) -> int:
        return int(np.clip(math.sqrt(size.rows / size.outputs**0.5) / 3, 12, 64))

    def build(self, lesson: Lesson) -> Any:
        kind = HistGradientBoostingClassifier if lesson.n_classes else HistGradientBoostingRegressor
        return kind(
            categorical_features=lesson.categorical,
            early_stopping=False,
            tol=0.0,
            random_state=lesson.seed,
        )

    def grid(self, size: Size, seconds: float) -> Grid:
        """As many rounds as there is time for, at the lowest rate that may then get there."""
        leaves = self.leaves(size)
        rounds = seconds / self.cost(size, {"max_leaf_nodes": leaves, "max_iter": 1})
        most = min(_MOST_ROUNDS, _MOST_LEAVES / leaves / size.outputs, 100 + size.rows / 2)
        rounds = int(max(min(rounds, most), _FEWEST_ROUNDS))
        reach = 25 if size.n_classes else 50
        grid: Grid = {
            "learning_rate": [round(min(max(reach / rounds, 0.04), 0.25), 2)],
            "max_iter": steps_up_to(rounds, 8, 1.3),
            "max_leaf_nodes": [leaves],
            "min_samples_leaf": [int(np.clip(size.rows / 40, 1, 20))],
            "l2_regularization": [1.0 if size.outputs == 1 else 0.1],
            "max_features": [0.4 if size.width > 5 else 0.7],
            "max_bins": [255 if size.rows > 2_000 and size.width < 300 else 63],
        }
        if size.skew > self.skewed:
            grid["loss"] = ["poisson"]
        return grid

    def cost(self, size: Size, settings: Settings) -> float:
        leaves = settings["max_leaf_nodes"] or 256
        levels = 1 + math.log2(leaves) / 2
        per_tree = size.rows * (8e-9 + levels * (2e-9 + size.width * 2e-10))
        per_tree += leaves * (2e-6 + size.width * 3e-7)
        return settings["max_iter"] * (6e-5 + size.outputs * per_tree)

    def for_more_rows(self, settings: Settings, factor: float) -> Settings:
        return settings | {"max_iter": round(settings["max_iter"] * min(factor**0.4, 2))}

    def stored(self, size: Size, settings: Settings) -> float:
        leaves = settings["max_iter"] * size.outputs * (settings["max_leaf_nodes"] or 256)
        return 2 * leaves * _NODE_BYTES

    def copies(self, size: Size, settings: Settings, seconds: float) -> int:
        room = _BYTES_FOR_COPIES / self.stored(size, settings)
        return int(np.clip(min(seconds / self.cost(size, settings), room), 1, 3))

    def search(
        self, lesson: Lesson, quiz: Lesson, candidates: Sequence[Settings], **fit_params: Any
    ) -> Iterator[Answer]:
        """Among many numbers of rounds, skip those that come long after the quiz's best."""
        known = np.isin(quiz.y, lesson.y) if lesson.n_classes else np.ones(len(quiz.y), bool)
        if len({each["max_iter"] for each in candidates}) > 4 and known.any():
            fit_params = {"X_val": quiz.X[known], "y_val": quiz.y[known]}
            candidates = [
                each
                | {
                    "early_stopping": True,
                    "n_iter_no_change": 10 + int(1.5 / each["learning_rate"]),
                }
                for each in candidates
            ]
        return super().search(lesson, quiz, candidates, **fit_params)


class ShallowBoosting(Boosting):
    """Small trees, which win where the columns' effects mostly add up."""

    key, name, share, skewed = "shallow-boosting", "shallow boosting", 0.12, 1.0

    def leaves(self, size: Size) -> int:
        return 4 if size.rows < 5_000 else 8

    def grid(self, size: Size, seconds: float) -> Grid:
        grid = super().grid(size, seconds)
        return grid | {"learning_rate": [min(2 * grid["learning_rate"][0], 0.3)]}


class FineBoosting(Boosting):
    """Tiny leaves, and splits on a wide column's very categories, for targets with little noise.

    On other targets it soon overfits and stops, so it costs little there.
    """

    key, name, form, share = "fine-boosting", "fine boosting", "all-codes", 0.18

    def grid(self, size: Size, seconds: float) -> Grid:
        grid = super().grid(size, seconds)
        return grid | {
            "learning_rate": [min(2 * grid["learning_rate"][0], 0.25)],
            "min_samples_leaf": [int(np.clip(size.rows / 40, 1, 3))],
            "max_features": [0.6],
        }


#: From the cheapest to the dearest.
FAMILIES: dict[str, Family] = {
    family.key: family
    for family in (
        Tree(),
        NaiveBayes(),
        Neighbours(),
        Forest(),
        ExtraTrees(),
        Linear(),
        ShallowBoosting(),
        Network(),
        FineBoosting(),
        Boosting(),
    )
}
