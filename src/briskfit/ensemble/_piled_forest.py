"""A forest on more rows than memory holds.

The rows come in random order, and are cut into piles. Each pile in turn is bucketed, a byte a cell,
and grows its share of the trees, which refine their splits from its raw values. A tree that draws
from a random pile draws as it would from all the rows.
"""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from briskfit._core.batches import Batch, regrouped
from briskfit._core.kernel import Array

# The memory that growing takes: for each cell, and for each row, on a few threads.
_CELL_BYTES, _ROW_BYTES = 32, 400
_MOST_ROWS = 500_000  # of a pile


class PiledForest:
    """Adds trees to ``model``, whose classes and categories are those of ``X, y``.

    Its ``max_samples`` must be a count.
    """

    def __init__(self, model: Any, X: Array, y: Array, room: int) -> None:
        self._model, self._draws, self._n_trees = model, model.max_samples, 0
        columns = [*X.T[model.categorical_features], *[y] * is_classifier(model)]
        firsts = [np.unique(column, return_index=True)[1] for column in columns]
        rows = np.unique(np.concatenate([np.zeros(1, int), *firsts]))
        #: Rows that show every pile all the classes and categories, and take no other part.
        self._witnesses = Batch(X[rows], y[rows], np.zeros(len(rows)))
        row_bytes = _CELL_BYTES * X.shape[1] + _ROW_BYTES
        self._capacity = min(max(1, room // row_bytes), _MOST_ROWS)

    def learn(
        self, batches: Iterable[Batch], n_rows: int, trees: int, tell: Callable[[int, float], None]
    ) -> Any:
        """The model with so many more trees. Rows beyond a pile for each tree are not drawn."""
        count = math.ceil(n_rows / self._capacity)
        size = math.ceil(n_rows / count)
        ends = self._n_trees + np.linspace(0, trees, min(count, trees) + 1).astype(int)[1:]
        piles = zip(ends.tolist(), regrouped(batches, size), strict=False)
        for number, (self._n_trees, pile) in enumerate(piles, 1):
            draws = min(self._draws, pile.n_rows)
            pile = Batch.join([pile._replace(weights=np.ones(pile.n_rows)), self._witnesses])
            self._model.set_params(n_estimators=self._n_trees, max_samples=draws, warm_start=True)
            self._model.fit(*pile)
            tell(min(n_rows, number * size), number / len(ends))
        model = copy.copy(self._model).set_params(max_samples=self._draws, warm_start=False)
        model._kept_rows = model._row_weights = None  # of the last pile, which nobody has
        return model
