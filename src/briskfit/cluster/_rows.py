"""Dense and sparse rows behind one interface, so that each algorithm is written once."""

import copy
import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from briskfit._core.aligned import aligned_zeros
from briskfit._core.distance import middle
from briskfit._core.inputs import compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.simd import LANES
from briskfit._core.sketch import TILE, Sketch, panels, sketch
from briskfit._core.threads import blocks, checkpoint, count_threads, run
from briskfit._core.used_columns import few_used
from briskfit.cluster import _dense, _sparse
from briskfit.cluster._bounds import Assignment, unassigned

_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
_BLOCK_WORK = 1 << 25  # multiplications, roughly
_MOST_BLOCK_ROWS = 1 << 15
_TURNED_CELLS = 1 << 19
_FEW_ROWS = 8


def _turned_room(centres: Array, lanes: int = 8) -> Array:
    """Zeros with a column for each centre, padded to whole vectors."""
    return aligned_zeros((centres.shape[1], -(-len(centres) // lanes) * lanes), np.float64)


class Rows(ABC):
    """``picks`` are row numbers, and ``ready`` is what `prepare` made of some centres."""

    origin: Array

    def __init__(self, X: Any, weights: Array | None, n_jobs: int | None) -> None:
        self.X, self.count, self.n_jobs = X, X.shape[0], n_jobs
        self.weights = np.ones(self.count) if weights is None else weights.copy()
        self.cells_per_row = X.size / self.count
        if X.size + 20 * self.count > _MOST_BLOCK_ROWS:
            self.n_jobs = count_threads(n_jobs)

    def map(self, task: Callable[[int, int], Any], n_centres: int) -> list[Any]:
        """``task(start, stop)`` over blocks of rows, sized by the work for so many centres."""
        size = int(_BLOCK_WORK / (self.cells_per_row + 8) / (n_centres + 32))
        parts = blocks(self.count, min(max(size, 64), _MOST_BLOCK_ROWS))
        if len(parts) == 1:
            checkpoint()
            return [task(0, self.count)]
        return run(lambda part: task(*part), parts, self.n_jobs)

    def nearest(self, centres: Array) -> Array:
        ready, labels = self.prepare(centres), np.empty(self.count, np.int32)

        def label(start: int, stop: int) -> None:
            block = self if stop - start == self.count else self._block(start, stop)
            state = unassigned(stop - start)
            block.assign(ready, np.arange(stop - start), state)
            labels[start:stop] = state.labels

        self.map(label, len(centres))
        return labels

    def errors(self, centres: Array, labels: Array) -> Array:
        """Each row's squared distance to the centre with its label."""
        ready, errors = self._prepare_to_measure(centres), np.empty(self.count)

        def measure(start: int, stop: int) -> None:
            errors[start:stop] = self.measure(ready, np.arange(start, stop), labels[start:stop])

        self.map(measure, 0)
        return errors

    def all_squares(self, centres: Array) -> Array:
        """The squared distance from each centre to each row, for a small table."""
        labels, picks = np.divmod(np.arange(len(centres) * self.count), self.count)
        squares = self.measure(self._prepare_to_measure(centres), picks, labels.astype(np.int32))
        return squares.reshape(len(centres), -1)

    def _prepare_to_measure(self, centres: Array) -> Any:
        """As much of `prepare` as `measure` needs."""
        return self.prepare(centres)

    def inertia(self, centres: Array, labels: Array) -> float:
        return float(np.einsum("i,i", self.errors(centres, labels), self.weights))

    def take(self, picks: Array) -> Array:
        return np.asarray(self.X[picks], np.float64)

    def sum_by_label(self, picks: Array, labels: Array, weights: Array, sums: Array) -> None:
        """Add rows, from the origin and times their weights, to ``sums[labels]``."""
        work = len(picks) * (self.cells_per_row + 8)
        pieces = int(min(work / max(1 << 19, 8 * sums.size), 16))
        if pieces < 2:
            self._add(picks, labels, weights, sums)
            return

        def add(block: tuple[int, int]) -> Array:
            part, own = slice(*block), np.zeros(sums.shape)
            self._add(picks[part], labels[part], weights[part], own)
            return own

        for own in run(add, blocks(len(picks), -(-len(picks) // pieces)), self.n_jobs):
            sums += own

    def variance(self) -> float:
        """The mean of the columns' weighted variances."""
        shares, mean = self.weights / self.weights.sum(), np.zeros((1, len(self.origin)))
        labels = np.zeros(self.count, np.int32)
        self.sum_by_label(np.arange(self.count), labels, shares, mean)
        squares = np.einsum("i,i,i", self.lengths, self.lengths, shares)
        spread = squares - np.square(mean).sum()
        if spread < 1e-6 * squares:  # cancelled: the origin is far from the rows
            spread = self.inertia(mean + self.origin, labels) / self.weights.sum()
        return float(spread) / len(self.origin)

    @property
    @abstractmethod
    def lengths(self) -> Array:
        """Each row's distance from the origin."""

    @abstractmethod
    def prepare(self, centres: Array) -> Any: ...

    @abstractmethod
    def assign(self, ready: Any, picks: Array, state: Assignment) -> Array:
        """Label ``picks``, and return those that changed."""

    @abstractmethod
    def measure(self, ready: Any, picks: Array, labels: Array) -> Array:
        """The squared distance from each pick to the centre with its label."""

    @abstractmethod
    def try_centres(self, ready: Any, picks: Array, closest: Array, wins: Array) -> Array:
        """Bound the fall in inertia that each of up to 8 centres would bring, as (least, most).

        ``wins`` gets a bit for each centre that may be nearer to the row than ``closest``.
        """

    @abstractmethod
    def _add(self, picks: Array, labels: Array, weights: Array, sums: Array) -> None: ...

    @abstractmethod
    def _block(self, start: int, stop: int) -> "Rows":
        """A run of the rows, numbered from 0, that is good for `assign` alone."""


class DenseRows(Rows):
    def __init__(self, X: Array, weights: Array | None, n_jobs: int | None, near: Array) -> None:
        super().__init__(readonly(X), weights, n_jobs)
        self.origin = middle(near)
        self._sketches: Sketch | None = None
        self._sketching = threading.Lock()

    @property
    def sketches(self) -> Sketch:
        """Made on first use: a caller who reads each row once, a block at a time, needs none."""
        with self._sketching:
            if self._sketches is None:
                self._sketches = sketch(self.X, self.origin, self.n_jobs)
        return self._sketches

    @property
    def lengths(self) -> Array:
        return self.sketches.lengths

    def nearest(self, centres: Array) -> Array:
        if self.count > _FEW_ROWS:
            return super().nearest(centres)
        # Measuring every pair is quicker than sketching the centres.
        return self.all_squares(centres).argmin(axis=0).astype(np.int32)

    def _prepare_to_measure(self, centres: Array) -> Any:
        return [readonly(centres, np.float64)]

    def prepare(self, centres: Array) -> Any:
        centres = readonly(centres, np.float64)
        return centres, panels(centres, self.origin, 1)

    def assign(self, ready: Any, picks: Array, state: Assignment) -> Array:
        picks, scores = picks.copy(), np.empty((TILE, len(ready[1].bases)), np.float32)
        moved = _dense.assign(self.X, self.sketches, *ready, picks, state, scores, _LANE_NUMBERS)
        return picks[:moved]

    def measure(self, ready: Any, picks: Array, labels: Array) -> Array:
        squares = np.empty(len(picks))
        _dense.measure(self.X, ready[0], picks, labels, squares)
        return squares

    def try_centres(self, ready: Any, picks: Array, closest: Array, wins: Array) -> Array:
        gains, scores = np.empty((2, 8)), np.empty((TILE, LANES), np.float32)
        _dense.try_centres(
            self.sketches, ready[1], picks, closest, self.weights, gains, wins, scores
        )
        return gains

    def _add(self, picks: Array, labels: Array, weights: Array, sums: Array) -> None:
        _dense.add_rows(self.X, self.origin, picks, labels, weights, sums)

    def _block(self, start: int, stop: int) -> Rows:
        return DenseRows(self.X[start:stop], None, 1, self.origin[None])


class SparseRows(Rows):
    def __init__(self, X: Any, weights: Array | None, n_jobs: int | None) -> None:
        super().__init__(X, weights, n_jobs)
        self.origin, self._used = np.zeros(X.shape[1]), few_used(X)
        #: The cells, with the columns numbered as in `prepare`'s centres.
        self.cells = self._own_cells = compressed(X, np.float64)
        if self._used is not None:
            self.cells = self.cells._replace(indices=readonly(self._used.places))

    def take(self, picks: Array) -> Array:
        rows, places = (
            np.zeros((len(picks), len(self.origin))),
            np.arange(len(picks), dtype=np.int32),
        )
        self._add(picks.astype(np.int64), places, np.ones(len(picks)), rows)
        return rows

    @functools.cached_property
    def lengths(self) -> Array:
        return np.sqrt(self.errors(self.origin[None], np.zeros(self.count, np.int32)))

    def prepare(self, centres: Array) -> Any:
        centres, rest = readonly(centres, np.float64), []
        if self._used is not None:  # of the other columns, only the squares matter
            rest = [np.zeros((2, _turned_room(centres[:, :0]).shape[1]))]
            unused = np.ones(centres.shape[1], np.uint8)
            unused[self._used.numbers] = 0
            _sparse.square_the_rest(centres, unused, rest[0][0])
            centres = readonly(centres.take(self._used.numbers, axis=1))
        cells = _turned_room(centres)

        def turn(block: tuple[int, int]) -> Array:
            sums = np.zeros((2, cells.shape[1]))
            _sparse.turn(centres, block[0], cells[slice(*block)], sums)
            return sums

        parts = blocks(len(cells), _TURNED_CELLS // cells.shape[1])
        sums = run(turn, parts, self.n_jobs if len(parts) > 1 else None) + rest
        return _sparse.Turned(cells, *(each[: len(centres)] for each in _sparse.join_sums(sums)))

    def assign(self, ready: Any, picks: Array, state: Assignment) -> Array:
        picks, floors = picks.copy(), np.empty(len(ready.squares))
        return picks[: _sparse.assign(self.cells, ready, picks, state, floors)]

    def measure(self, ready: Any, picks: Array, labels: Array) -> Array:
        squares = np.empty(len(picks))
        _sparse.measure(self.cells, ready, picks, labels, squares)
        return squares

    def try_centres(self, ready: Any, picks: Array, closest: Array, wins: Array) -> Array:
        gains = np.empty((2, 8))
        _sparse.try_centres(self.cells, ready, picks, closest, self.weights, gains, wins)
        return gains

    def _add(self, picks: Array, labels: Array, weights: Array, sums: Array) -> None:
        _sparse.add_rows(self._own_cells, picks, labels, weights, sums)

    def _block(self, start: int, stop: int) -> Rows:
        block = copy.copy(self)
        block.cells = self.cells._replace(indptr=self.cells.indptr[start : stop + 1])
        return block


def as_rows(X: Any, weights: Array | None, n_jobs: int | None, near: Array | None = None) -> Rows:
    """Dense rows take an origin among themselves or, sooner, among a few points ``near`` them."""
    rows: Rows
    if isinstance(X, np.ndarray):
        rows = DenseRows(X, weights, n_jobs, X if near is None else near)
    else:
        rows = SparseRows(X, weights, n_jobs)
    if weights is not None and float(weights.sum()) * float(rows.lengths.max()) ** 2 > 1e300:
        raise ValueError("The weights times the squares of X overflow: scale either down.")
    return rows


def all_distances(X: Any, centres: Array, n_jobs: int | None) -> Array:
    """The distance from every row to every centre."""
    table = np.empty((X.shape[0], len(centres)))
    if isinstance(X, np.ndarray):
        turned = _turned_room(centres, LANES)
        turned[:, : len(centres)] = centres.T

        def fill(block: tuple[int, int]) -> None:
            part = slice(*block)
            rows = readonly(X[part], np.float64)
            _dense.measure_all(rows, turned, table[part], np.empty((4, turned.shape[1])))

        parts = blocks(len(X), _BLOCK_WORK // 4 // (turned.size + 16 * len(centres)))
        run(fill, parts, n_jobs if len(parts) > 1 else None)
    else:
        rows = SparseRows(X, None, n_jobs)
        ready = rows.prepare(centres)
        rows.map(
            lambda *block: _sparse.measure_all(rows.cells, ready, np.arange(*block), table),
            len(centres),
        )
    return table
