"""Which rows outside a sample a model must not have seen when it is scored on the sample."""

import numpy as np
import polars as pl

from briskfit._core.kernel import Array
from briskfit.auto._options import TrainOptions
from briskfit.auto._training import Training
from briskfit.tables._names import find_column
from briskfit.tables._reading import Table

_BY_NATURE = 0.01  # if more training rows than this equal a held-out one, those are no copies


class Lateness:
    """Marks the held-out rows' copies, groups or period, and a random ``share`` of other rows."""

    def __init__(
        self, trained: Training, table: Table, options: TrainOptions, share: float
    ) -> None:
        self._share, self._random = share, np.random.default_rng(options.seed)
        self._in_time = options.time_order is not None
        choice = options.time_order if self._in_time else options.group
        names = trained.training.X.columns
        #: What it needs the values of.
        self.columns = names if choice is None else [find_column(choice, table.values.columns)]
        self._held: pl.Series | None = None
        if options.test is None:
            held, others = (
                self._keys(table.values[rows.positions])
                for rows in (trained.held_out, trained.training)
            )
            if choice is not None or others.is_in(held.implode()).sum() < _BY_NATURE * len(others):
                self._held = held.unique().sort()

    def _keys(self, values: pl.DataFrame) -> pl.Series:
        return values[self.columns[0]] if self._in_time else values[self.columns].hash_rows()

    def folds(self, values: pl.DataFrame, count: int) -> Array:
        """A fold for each row, which it shares with its copies, group or moment."""
        return (self._keys(values).hash(1) % count).to_numpy()

    def __call__(self, values: pl.DataFrame) -> Array:
        late = self._random.random(values.height) < self._share
        if self._held is None:
            return late
        keys = self._keys(values)
        telling = keys >= self._held[0] if self._in_time else keys.is_in(self._held.implode())
        return late | telling.fill_null(False).to_numpy()
