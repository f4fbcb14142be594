"""Histogram boosting on more rows than memory holds.

The rows are bucketed, a byte a cell, and kept on disk in piles, each beside its rows' scores. The
piles take turns in memory: one's scores are brought up to date with the trees that it has missed,
and the next few trees are grown on it. As each pile is a random share of the rows, that is
stochastic gradient boosting (Friedman, 2002). With one pile it is the ordinary kind.
"""

import copy
import math
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from briskfit._core.batches import Batch, regrouped
from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, checkpoint, count_threads, run
from briskfit.ensemble._histogram._grower import HistogramGrower
from briskfit.ensemble._histogram._table import Bucketed, bucket_like, make_table, stand_ins
from briskfit.ensemble._objective import Objective, Sample
from briskfit.tree._trees import Trees

_ROW_BYTES, _CELL_BYTES, _SCORE_BYTES = 40, 4, 64  # that growing on a pile takes, with slack
_MOST_ROWS = 500_000  # of a pile; more make a tree slower, and hardly better
_ROWS_PER_ROUND = 20_000  # of a visit: longer on one pile, the trees would learn its noise
_CELLS_AT_ONCE = 1 << 17


class _Pile:
    """Rows on disk. Their saved scores hold the trees of the first ``n_visits_known`` visits."""

    def __init__(self, path: Path, rows: Batch) -> None:
        self.n_rows, self.n_visits_known = rows.n_rows, 0
        self._path = path
        self.save(codes=np.ascontiguousarray(rows.X.T), y=rows.y)

    def save(self, **arrays: Array) -> None:
        for name, array in arrays.items():
            np.save(self._path.with_suffix(f".{name}.npy"), array)

    def load(self, name: str) -> Array:
        return np.load(self._path.with_suffix(f".{name}.npy"))


class PiledBoosting:
    """Adds rounds to ``model``, whose classes, categories and buckets are those of ``X, y``.

    Labels must be numbered from 0.
    """

    def __init__(self, model: Any, X: Array, y: Array, room: int) -> None:
        self._model, self._threads = model, count_threads(model.n_jobs)
        train, _, bucketed = model._prepare(X, y)
        self._columns, self._thresholds = bucketed.table.columns, bucketed.thresholds
        self._values = stand_ins(self._columns, self._thresholds)
        width, level = model.n_trees_per_iteration_, getattr(model, "quantile", None)
        self._objective = Objective.named(model.loss, width, level or 0.5)
        model._loss, model._baseline = model.loss, self._objective.best_constant(train.y, None)
        model.train_score_ = model.validation_score_ = np.array([])
        row_bytes = _ROW_BYTES + _CELL_BYTES * X.shape[1] + _SCORE_BYTES * width
        self._capacity = min(max(1, room // row_bytes), _MOST_ROWS)
        self._grown: list[Trees] = []  # by visit
        self._n_rounds = self._largest = 0

    def learn(
        self, batches: Iterable[Batch], n_rows: int, rounds: int, tell: Callable[[int, float], None]
    ) -> Any:
        """The model after about so many more rounds, on ``n_rows`` that come in random order."""
        with tempfile.TemporaryDirectory(prefix="briskfit-") as folder:
            size = math.ceil(n_rows / math.ceil(n_rows / self._capacity))
            groups = regrouped(map(self._bucketed, batches), size)
            piles = [_Pile(Path(folder, str(n)), rows) for n, rows in enumerate(groups)]
            self._largest = max(self._largest, size)
            cycles = math.ceil(rounds / len(piles) / max(1, size // _ROWS_PER_ROUND))
            visits = piles * (cycles if len(piles) > 1 else 1)
            ends = np.linspace(0, max(rounds, len(visits)), len(visits) + 1).astype(int)
            for number, (pile, count) in enumerate(zip(visits, np.diff(ends), strict=True), 1):
                self._visit(pile, int(count))
                tell(min(n_rows, number * size), number / len(visits))
        model = copy.copy(self._model)
        model._trees, model.max_iter = Trees.join(self._grown), self._n_rounds
        return model

    def _bucketed(self, batch: Batch) -> Batch:
        X = self._model._read(batch.X)
        return batch._replace(X=bucket_like(X, self._columns, self._thresholds, self._threads).T)

    def _visit(self, pile: _Pile, rounds: int) -> None:
        codes = pile.load("codes")
        raw, bucketed = self._scores(pile, codes), self._laid_out(codes)
        sample = Sample(self._objective, pile.load("y"), None, raw, self._threads)
        del codes, raw
        # A pile that is smaller than those before it has less to say.
        rate = self._model.learning_rate * min(1, 2 * pile.n_rows / self._largest)
        settings = self._model._settings()._replace(learning_rate=rate)
        grower = HistogramGrower(bucketed, sample, settings, self._model._key)

        def grow() -> None:
            for number in range(self._n_rounds, self._n_rounds + rounds):
                checkpoint()
                sample.evaluate()
                grower.grow(number)

        grower.during(grow)
        self._grown.append(grower.trees())
        self._n_rounds += rounds
        pile.save(scores=sample.raw)
        pile.n_visits_known = len(self._grown)

    def _laid_out(self, stored: Array) -> Bucketed:
        columns = self._columns

        def copy_column(feature: int, codes: Array) -> Any:
            codes[:] = stored[feature]
            return columns["size"][feature]

        table, wide = make_table(stored.shape[1], columns["wide"] >= 0, copy_column, self._threads)
        table.columns["categorical"] = columns["categorical"]
        return Bucketed(table, wide, self._thresholds)

    def _scores(self, pile: _Pile, codes: Array) -> Array:
        """The rows' raw scores under all the trees so far."""
        known = pile.n_visits_known
        raw = np.ascontiguousarray(pile.load("scores").T) if known else self._model._start(codes.T)
        if known == len(self._grown):
            return raw
        trees, starts = Trees.join(self._grown[known:]), self._columns["start"]

        def add(block: tuple[int, int]) -> None:
            rows = slice(*block)
            places = np.add(codes[:, rows].T, starts, order="C")
            trees.add_values(self._values.take(places), raw[rows], n_jobs=1)

        run(add, blocks(len(raw), _CELLS_AT_ONCE // len(codes)), self._threads)
        return raw
