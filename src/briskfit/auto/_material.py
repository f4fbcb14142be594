"""Some rows' features, learned once and then shaped for each kind of learner."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import polars as pl
import scipy.sparse as sp

from briskfit.auto._budget import count_cells
from briskfit.auto._families import FAMILIES
from briskfit.auto._family import Lesson, Size, skewness
from briskfit.auto._problem import Problem
from briskfit.tables._encoder import SPARSE_FORMS, TREE_FORMS, TableEncoder
from briskfit.tables._forms import Features

_SECONDS_PER_CELL = 1.5e-7
_ROWS_TO_SELECT_BY = 20_000


def encoding_cost(problem: Problem) -> float:
    """The nominal seconds that it takes to make the features."""
    return count_cells(problem.X, problem.kinds) * _SECONDS_PER_CELL


class Material:
    """With ``n_selected``, only that many columns are used: those that a forest relies on most."""

    def __init__(
        self, problem: Problem, forms: Collection[str], n_selected: int | None, seed: int
    ) -> None:
        self.y, self.n_classes, self.seed = problem.y, problem.n_classes, seed
        X = problem.X
        if n_selected is not None and n_selected < X.width:
            X = _select(problem, n_selected, seed)
        form = "sparse" if set(forms) <= set(SPARSE_FORMS) else "codes"
        kinds = {
            name: "phrases" if kind == "text" else kind for name, kind in problem.kinds.items()
        }
        self.encoder = TableEncoder(form, kinds=kinds, classes=bool(self.n_classes))
        self.features = self.encoder.learn(X, problem.y, problem.units)

    def lesson(self, form: str, rows: int | None = None) -> Lesson:
        """The first ``rows``, or all."""
        rows = rows or len(self.y)
        return self.shaped(form, self.features.head(rows), self.y[:rows])

    def shaped(self, form: str, features: Features, y: np.ndarray) -> Lesson:
        encoder = self.encoder.as_form(form)
        categorical = encoder.categorical_ if form in TREE_FORMS else np.zeros(0, bool)
        return Lesson(encoder.shape(features), y, categorical, self.n_classes, self.seed)

    def size(self, form: str) -> Size:
        X = self.lesson(form, 100).X
        cells = X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]
        skew = 0.0 if self.n_classes else skewness(self.y)
        return Size(len(self.y), X.shape[1], cells, self.n_classes, skew)


def _select(problem: Problem, count: int, seed: int) -> pl.DataFrame:
    some = problem.take(np.random.default_rng(seed).permutation(len(problem))[:_ROWS_TO_SELECT_BY])
    material = Material(some, ["codes"], None, seed)
    # Large leaves, or a column of noise with many values would gather credit in the small ones.
    settings = {"n_estimators": 60, "max_features": 0.3, "min_samples_leaf": 1 + len(some) // 200}
    forest = FAMILIES["forest"].fit(material.lesson("codes"), settings)
    credit: Counter[str] = Counter(dict.fromkeys(problem.X.columns, 0))
    for (name, _), share in zip(
        material.encoder.sources(), forest.feature_importances_, strict=True
    ):
        credit[name] += share
    best = dict(credit.most_common(count))
    return problem.X[[name for name in problem.X.columns if name in best]]
