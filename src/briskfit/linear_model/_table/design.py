"""The design matrix: some rows of X, with their weights, shifted to lie near the origin.

Taking a typical value from each column before any product is what keeps a large offset, such as a
timestamp's, from cancelling the digits that matter. Only the intercept notices the shift. Dense
input is never copied: kernels shift it as they read.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import assert_all_finite

from briskfit._core.blas import serial_blas
from briskfit._core.inputs import check_finite, compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import blocks, checkpoint, run
from briskfit.linear_model._table import long_rows, single_rows, sparse, tiles
from briskfit.linear_model._table.tiles import TILE_ROWS, Table, padded_zeros

_ROW = np.uint32
SMALL = 1 << 15  # cells
_WIDEST_TILE = 200  # past this many columns BLAS multiplies faster
WIDEST_SORTED = 2500  # only a Gram matrix needs sorted indices, which text seldom has
_NO_WEIGHTS = readonly(np.empty(0))


def with_constant(X: Any, value: float) -> Any:
    """X and a last column of ``value``, whose coefficient is a penalised intercept."""
    constant = np.full((X.shape[0], 1), value, X.dtype)
    return (
        sp.hstack([X, sp.csr_array(constant)], "csr")
        if sp.issparse(X)
        else np.hstack([X, constant])
    )


def gram_work(rows: int, cells: int, sparse: bool) -> float:
    """Nanoseconds for `Design.gram`, roughly."""
    per_row = cells / rows + 8
    return rows * per_row * (0.5 * per_row if sparse else 0.4 + 0.015 * per_row)


class Design:
    """``X[rows] - shift``. Rows of weight 0 are left out; ``kept`` indexes those that stay."""

    def __init__(
        self,
        X: Any,
        weights: Array | None,
        shifted: bool,
        n_jobs: int | None,
        *,
        keep_sparse: bool = False,
    ) -> None:
        if X.shape[0] > np.iinfo(_ROW).max:
            raise ValueError(f"X has {X.shape[0]} rows; linear models take fewer than 2**32.")
        self.n_jobs, self.dtype, self.width = n_jobs, X.dtype, X.shape[1]
        self.came_sparse, self.n_given = sp.issparse(X), X.shape[0]
        if (
            self.came_sparse
            and not keep_sparse
            and X.shape[0] * self.width <= max(SMALL, 2 * X.nnz)
        ):
            X = X.toarray()
        self.sparse = sp.issparse(X)
        self.X = sp.csr_array(X, dtype=np.float64) if self.sparse else X
        if not self.sparse and not (X.flags.forc and X.flags.aligned):
            self.X = X.copy()
        self.rows, self.weights = np.arange(X.shape[0], dtype=_ROW), weights
        self.kept: Any = slice(None)
        self.whole = True  # whether the rows are all of X's, in their order
        if weights is not None and not weights.all():
            check_finite(self, X)
            self.kept = np.flatnonzero(weights)
            self._keep(self.kept, weights[self.kept])
        self.shift = np.zeros(self.width)
        if shifted:
            self._choose_shift()

    def _keep(self, positions: Array, weights: Array | None) -> None:
        self.weights = weights
        if self.sparse:
            self.X, self.rows = self.X[positions], np.arange(len(positions), dtype=_ROW)
        else:
            self.rows, self.whole = self.rows[positions], False

    def _choose_shift(self) -> None:
        if not self.sparse:
            sample = self.X[self.rows[:: -(-len(self) // 9)]]
            self.shift = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
            return
        # Only a column without zeros can have an offset much larger than its spread.
        X, ends = self.X, self.X.indptr
        first = slice(ends[1])
        columns, values = X.indices[first], X.data[first]
        for row in self.rows[:: -len(self) // 5]:
            cells = slice(ends[row], ends[row + 1])
            columns, ours, theirs = np.intersect1d(columns, X.indices[cells], True, True)
            alike = np.abs(X.data[cells][theirs] - values[ours]) < 0.1 * np.abs(values[ours])
            columns, values = columns[alike], values[ours][alike]
            if not len(columns):
                return
        self.shift[columns] = values
        self.shift[np.bincount(X.indices, minlength=self.width) < len(self)] = 0
        self.X = sp.csr_array((X.data - self.shift[X.indices], X.indices, ends), X.shape)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def cells(self) -> int:
        return self.X.nnz if self.sparse else len(self) * self.width

    @property
    def has_long_rows(self) -> bool:
        return not self.sparse and self.width >= long_rows.SHORTEST and self.X.flags.c_contiguous

    def order_by_rows(self) -> None:
        """Copy a table in Fortran order, if that gives it long rows."""
        if not self.sparse and self.width >= long_rows.SHORTEST:
            self.X = np.ascontiguousarray(self.X)

    def take(self, positions: Array, weights: Array | None = None) -> Self:
        """Some of the rows, with the same shift. By default they keep their weights."""
        part = copy.copy(self)
        if weights is None and self.weights is not None:
            weights = self.weights[positions]
        part._keep(positions, weights)
        return part

    def reweighed(self, weights: Array) -> Self:
        """The same rows with other weights."""
        other = copy.copy(self)
        other.weights = weights
        return other

    def shifted_by(self, offsets: Array) -> Self:
        """The same dense rows, less ``offsets``."""
        other = copy.copy(self)
        other.shift = self.shift + offsets
        return other

    def positions(self, subsets: Sequence[Any]) -> list[Array]:
        """Each set of the caller's row numbers as positions among the rows that were kept."""
        if len(self) == self.n_given:
            return [self.rows[subset].astype(np.intp) for subset in subsets]
        position = np.full(self.n_given, -1)
        position[self.kept] = np.arange(len(self))
        return [found[found >= 0] for found in (position[subset] for subset in subsets)]

    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    def table(self) -> Table:
        row_step, column_step = (self.width, 1) if self.X.flags.c_contiguous else (1, len(self.X))
        return Table(readonly(self.X.ravel("K")), row_step, column_step, self.rows, self.shift)

    def single_rows(self, offsets: Array) -> tuple[Any, Array]:
        """The rows less ``offsets``, as `single_rows` reads them, and their squared lengths.

        In a sparse design, only a column without zeros may have an offset.
        """
        source: Any
        if self.sparse:
            source = compressed(self.X)
            if offsets.any():
                source = source._replace(data=readonly(source.data - offsets[source.indices]))
        else:
            shift = self.shift + offsets
            shift = shift if shift.any() else np.empty(0)
            source = single_rows.Dense(readonly(self.X).ravel(), self.width, self.rows, shift)
        squares = np.empty(len(self))
        single_rows.find_squares(source, squares)
        self.expect_finite(squares)
        return source, squares

    def block(self, start: int, stop: int) -> Any:
        """Some consecutive rows in ``float64``: a new array, or a sparse matrix."""
        if self.sparse:
            return self.X if stop - start == len(self) else self.X[start:stop]
        rows = slice(start, stop) if self.whole else self.rows[start:stop]
        return self.X[rows] - self.shift

    def map_blocks(self, function: Callable[[Any, slice], Any]) -> list[Any]:
        """``function(block, its rows)`` for each block of rows."""
        size = max(TILE_ROWS, (len(self) << 17) // max(1, self.cells))
        with serial_blas:
            tasks = blocks(len(self), size)
            return run(lambda task: function(self.block(*task), slice(*task)), tasks, self.n_jobs)

    def add_up(self, function: Callable[[int, int], Any], work: float, size: int) -> Any:
        """The sum of ``function(start, stop)`` over blocks of rows.

        ``work`` is the nanoseconds that it all takes, roughly, and ``size`` the numbers in one
        result. There are as many blocks as are worth the cost of a task and of a result.
        """
        if work < 3e5:
            checkpoint()
            return function(0, len(self))
        worthwhile = min(work / (1.5e5 + 6 * size), 2**23 / size, max(16, work / 5e6))
        if work < 1e8:  # beside so little work the table is small, and results would outweigh it
            worthwhile = min(worthwhile, max(2, 2**18 / size))
        count = 1 << int(np.log2(max(1 + (work > 1e7), worthwhile)))
        parts = run(
            lambda task: function(*task), blocks(len(self), -(-len(self) // count)), self.n_jobs
        )
        with np.errstate(all="ignore"):
            return functools.reduce(lambda total, part: np.add(total, part, out=total), parts)

    def gram_work(self) -> float:
        return gram_work(len(self), self.cells, self.sparse)

    def gram(self, extra: Array | None = None) -> Array:
        """Zᵀ diag(weights) Z, for Z = [X, 1, extra]."""
        extra = np.empty((len(self), 0)) if extra is None else extra
        size = self.width + 1 + extra.shape[1]
        weights = _NO_WEIGHTS if self.weights is None else readonly(self.weights)
        if self.sparse:
            method, extra = self._sparse_gram, np.column_stack([np.ones(len(self)), extra])
        else:
            method = self._tiled_gram if size <= _WIDEST_TILE else self._wide_gram
        part = functools.partial(method, readonly(extra), weights, size)
        lower = self.add_up(part, self.gram_work(), size * size)[:size, :size]
        if not self.sparse:
            numbers = np.arange(size)
            return np.where(numbers[:, None] >= numbers, lower, lower.T)
        gram = lower + lower.T
        np.fill_diagonal(gram, lower.diagonal())
        return gram

    def _sparse_gram(self, extra: Array, weights: Array, size: int, start: int, stop: int) -> Array:
        gram = np.zeros((size, size))
        sparse.add_gram(compressed(self.X), extra, weights, start, stop, gram)
        return gram

    def _tiled_gram(self, extra: Array, weights: Array, size: int, start: int, stop: int) -> Array:
        # An odd number of vectors per row spreads a column over all sets of the cache.
        tile = padded_zeros(TILE_ROWS, tiles.padded(size) | tiles.LANES)
        gram = padded_zeros(tiles.padded(size), size)
        tiles.add_gram(self.table(), extra, weights, start, stop, tile, gram)
        return gram

    def _wide_gram(self, extra: Array, weights: Array, size: int, start: int, stop: int) -> Array:
        tile, gram = padded_zeros(min(stop - start, max(512, size)), size), 0.0
        with serial_blas, np.errstate(all="ignore"):
            for first in range(start, stop, len(tile)):
                checkpoint()
                count = min(len(tile), stop - first)
                tiles.pack_weighted(self.table(), extra, weights, first, count, tile)
                gram += tile[:count].T @ tile[:count]
        return np.asarray(gram)

    def power_sums(self, weights: Array) -> Array:
        """Σ weight · x and Σ weight · x², for each column."""
        weights = readonly(weights)

        def add_dense(start: int, stop: int) -> Array:
            sums = padded_zeros(2, self.width)
            if self.has_long_rows:
                long_rows.add_powers(self.table(), weights, start, stop, sums)
            else:
                tile = padded_zeros(32 if self.X.flags.c_contiguous else 16, self.width)
                tiles.add_powers(self.table(), weights, start, stop, tile, sums)
            return sums[:, : self.width]

        if self.sparse:
            sums = np.zeros((self.width, 2)).T
            sparse.add_powers(compressed(self.X), weights, sums.T)
        else:
            sums = self.add_up(add_dense, 0.3 * self.cells, 2 * self.width)
        self.expect_finite(sums)
        return sums

    def spread(self, centred: bool) -> tuple[Array, Array]:
        """Each column's weighted mean (or 0), and its weighted sum of squares about that."""
        sums, squares = self.power_sums(self.row_weights())
        means = sums / self.total_weight() * centred
        return means, np.maximum(squares - means * sums, 0)

    def expect_finite(self, result: Any) -> None:
        """Raise, naming the cause, unless a sum over all the cells is finite."""
        if not np.isfinite(result).all():
            self._refuse()

    def _refuse(self) -> NoReturn:
        assert_all_finite(self.X, input_name="X")
        raise ValueError(
            "X, y or the weights hold values whose squares overflow float64. Rescale them."
        )
