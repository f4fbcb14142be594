"""Prepare a matrix once for growing any number of trees on it."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.inputs import Compressed, compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import blocks, run
from briskfit.tree._buckets import N_BUCKETS, bucket_columns
from briskfit.tree._growth.blocks import BLOCK
from briskfit.tree._growth.bucketed import Bucketed
from briskfit.tree._growth.cells import Cells, read_columns
from briskfit.tree._growth.contract import ABSOLUTE
from briskfit.tree._growth.drawn import Drawn
from briskfit.tree._growth.ends import DOUBT_WIDTH
from briskfit.tree._growth.exact import Exact
from briskfit.tree._growth.few_values import bucket_few_values
from briskfit.tree._growth.limits import Limits
from briskfit.tree._growth.ordered import ROW, Ordered, list_items
from briskfit.tree._growth.refined import Refined
from briskfit.tree._growth.sorting import new_pairs
from briskfit.tree._growth.sparse import CHAINING_COST, LINK, Sparse, sort_columns
from briskfit.tree._growth.subsets import Subsets
from briskfit.tree._growth.targets import Target
from briskfit.tree._growth.waves import varies_within_buckets

#: How columns are searched: by buckets alone; at every threshold; at every threshold without
#: buckets, for a target that cannot be summed; or at one random threshold.
BUCKETED, EXACT, ORDERED, DRAWN = range(4)

_TINY_CELLS, _SMALL_CELLS = 1 << 14, 1 << 22
_CELLS_PER_TASK = 1 << 15
_FEW_ROWS = 256  # below this, sorting is quicker than finding out whether buckets would do


def choose_mode(target: Target, *, random: bool, exact: bool) -> int:
    if random:
        return DRAWN
    return ORDERED if target.criterion == ABSOLUTE else EXACT if exact else BUCKETED


class Columns:
    """A checked matrix, bucketed or sorted.

    ``n_categories`` is -1 for a column of numbers. ``weights`` only shape the buckets, and
    ``target`` only shows where they may hide something. Without ``sorts``, a column that is
    searched at every threshold is left for each node to sort.
    """

    def __init__(
        self,
        X: Any,
        n_categories: Array | None,
        mode: int,
        n_jobs: int | None,
        weights: Array | None = None,
        target: Target | None = None,
        sorts: bool = True,
    ) -> None:
        self.n_rows, self.n_features = X.shape
        if self.n_rows > ROW:
            raise ValueError(f"A tree takes at most {ROW:,} rows; got {self.n_rows:,}.")
        self._mode, self._weights, self._target, self._sorts = mode, weights, target, sorts
        self._by_value: Compressed | None = None
        self._category_codes: Array | None = None
        self._is_category = np.zeros(self.n_features, bool)
        if n_categories is not None:
            self._code_categories(X, n_categories)
        if n_categories is None and _is_thin(X, mode):
            self._cells = _cells_of(sp.csr_array(X))
            self._by_value = _sort_by_value(sp.csc_array(X, dtype=np.float64, copy=True), n_jobs)
        else:
            if mode == DRAWN and sp.issparse(X) and self.n_rows * self.n_features <= _SMALL_CELLS:
                X = X.toarray()  # each search reads cells, and a sparse one takes a bisection
            self._cells = _cells_of(X)
            if mode != DRAWN and not sorts:
                self._make_room(0)
                self._list_of = np.arange(self.n_features)
            elif mode != DRAWN:
                self._make_room(self.n_features)
                self._prepare_dense(X.tocsc() if sp.issparse(X) else None, n_jobs)

    def _code_categories(self, X: Array, n_categories: Array) -> None:
        self._is_category = n_categories >= 0
        self._sizes = n_categories[self._is_category]
        codes = X.T[self._is_category]
        codes = np.where(np.isnan(codes), self._sizes[:, None], codes)
        self._category_codes = codes.astype(np.uint32, order="C")

    def _make_room(self, n_features: int) -> None:
        """Memory that a column turns out not to need is never touched, so it costs nothing."""
        self._codes = np.empty((n_features, self.n_rows), np.uint8)
        self._limits = np.empty((n_features, 2 * N_BUCKETS))
        self._items = np.empty((n_features * (self._mode != BUCKETED), self.n_rows), np.uint32)
        self._n_buckets = np.zeros(n_features, np.int64)
        self._mixed = np.zeros((n_features, N_BUCKETS // 8), np.uint8)
        self._wavy = np.zeros(n_features, bool)

    def _prepare_dense(self, csc: Any, n_jobs: int | None) -> None:
        self._list_of = np.full(self.n_features, -1)
        lists = iter(range(self.n_features))

        def prepare(block: tuple[int, int]) -> None:
            if csc is None:
                columns = np.empty((block[1] - block[0], self.n_rows))
                read_columns(self._cells, block[0], columns)
            else:
                columns = csc[:, block[0] : block[1]].T.toarray(order="C").astype(float, copy=False)
            features = np.arange(*block)
            if not (numeric := ~self._is_category[features]).all():
                features, columns = features[numeric], columns[numeric]
            if self._mode == EXACT and self.n_rows >= _FEW_ROWS:
                features, columns = self._bucket_where_exact(features, columns)
            if self._mode == BUCKETED:
                self._bucket(features, columns)
            elif len(features):
                self._list_of[features] = own = np.fromiter(lists, int, len(features))
                np.copyto(columns, np.inf, where=np.isnan(columns))  # NaN slows the sort tenfold
                list_items(columns, np.argsort(columns), own, self._items)

        width = max(_CELLS_PER_TASK // self.n_rows, min(8, self.n_features // 16))
        run(prepare, blocks(self.n_features, width), n_jobs)
        self._items = self._items[: self._list_of.max() + 1]

    def _bucket_where_exact(self, features: Array, columns: Array) -> tuple[Array, Array]:
        """Returns the features and columns that have too many values."""
        codes, limits, sizes = bucket_few_values(columns)
        if not (few := sizes >= 0).any():
            return features, columns
        own = features[few]
        self._codes[own], self._limits[own] = codes[few], limits[few]
        self._n_buckets[own] = sizes[few]
        return features[~few], columns[~few]

    def _bucket(self, features: Array, columns: Array) -> None:
        codes, limits = bucket_columns(columns, self._weights)
        low, high = limits[:, :N_BUCKETS], limits[:, N_BUCKETS:]
        self._codes[features], self._limits[features] = codes, limits
        self._n_buckets[features] = sizes = np.count_nonzero(low < np.inf, axis=1)
        self._mixed[features] = mixed = np.packbits(low < high, axis=1, bitorder="little")
        if self._target is not None:
            for at in np.flatnonzero(mixed.any(axis=1)):
                wavy = varies_within_buckets(columns[at], codes[at], sizes[at], self._target)
                self._wavy[features[at]] = wavy

    def searcher(self, limits: Limits, *, once: bool) -> Any:
        """The columns as one thread's kernel takes them. If ``once``, a tree may use them up."""
        n_rows, flags = self.n_rows, np.zeros(self.n_rows, np.uint8)
        if self._by_value is not None:
            links = np.empty(min(len(self._by_value.data) // CHAINING_COST, 2**31) + 1, LINK)
            last_links = np.zeros(self.n_features + 1, np.uint32)
            return Sparse(self._cells, self._by_value, flags, links, last_links, new_pairs(n_rows))
        if self._mode == DRAWN:
            return Drawn(self._cells, np.empty((2, n_rows + BLOCK)))
        bucketed = Bucketed(self._codes, self._limits, self._n_buckets)
        if self._mode == BUCKETED:
            doubts = np.zeros((self._wavy.sum() + 1, DOUBT_WIDTH), np.int64)
            return Refined(
                bucketed,
                self._cells,
                mixed=self._mixed.view("<u8"),
                wavy=self._wavy,
                doubts=doubts if self._wavy.any() else None,
                fresh_codes=np.empty(n_rows, np.uint8),
                fresh_limits=np.empty(2 * N_BUCKETS),
                values=np.empty(n_rows),
                ends=np.empty(n_rows, np.uint32),
                items=np.empty(n_rows, np.uint32),
            )
        whole, divided = self._items, self._items[:0]
        if once:
            whole, divided = divided, whole
        elif not self._picking_pays(limits):
            divided = np.empty_like(whole)
        pairs = None if self._sorts else new_pairs(n_rows)
        spare = np.empty(n_rows, np.uint32) if pairs is None else pairs.items
        ordered = Ordered(self._cells, self._list_of, whole, divided, flags, spare, pairs)
        return ordered if self._mode == ORDERED else Exact(bucketed, ordered)

    def _picking_pays(self, limits: Limits) -> bool:
        """Whether nodes had better pick their rows out of whole lists than divide a copy.

        A large copy is spared even at the price of twice the passes.
        """
        picks = (limits.most_splits - 1) * min(limits.max_features / self.n_features, 1)
        divisions = min(limits.max_depth, self.n_rows.bit_length())
        return picks <= divisions * (2 if self._items.size > _SMALL_CELLS else 1)

    def subsets(self) -> Subsets | None:
        if self._category_codes is None:
            return None
        size = self._sizes.max() + 2
        tally, groups, ends, ranking, chosen = np.zeros((5, size), np.uint32)
        return Subsets(
            place_of=np.where(self._is_category, self._is_category.cumsum() - 1, -1),
            codes=self._category_codes,
            sizes=self._sizes,
            tally=tally,
            zeros=np.zeros(size),
            groups=groups,
            ends=ends.astype(np.int64),
            keys=np.empty(size),
            ranking=ranking,
            grouped=np.empty(self.n_rows, np.uint32),
            chosen=chosen,
        )


def _is_thin(X: Any, mode: int) -> bool:
    """Whether to search stored cells only.

    The data decides and not its container, since buckets would change a forest's thresholds.
    """
    cells = X.shape[0] * X.shape[1]
    wide = X.shape[1] > 8 * X.shape[0]  # a forest would use each column's buckets too seldom
    most = cells // {BUCKETED: 8 if wide else 64, DRAWN: 8}.get(mode, 4)
    if cells <= (_SMALL_CELLS if mode == BUCKETED else _TINY_CELLS):
        return False
    if sp.issparse(X):
        return np.count_nonzero(X.data) < most
    if mode != BUCKETED or np.count_nonzero(X[: len(X) // 16]) >= most:
        return False
    return bool(np.count_nonzero(X) < most and not np.isnan(X).any())


def _cells_of(X: Any) -> Cells:
    if sp.issparse(X):
        values, indices, indptr = compressed(X.tocsr())
        steps = (0, 0)
    else:
        X = X if X.flags.forc else np.ascontiguousarray(X)
        steps = (X.shape[1], 1) if X.flags.c_contiguous else (1, X.shape[0])
        values = readonly(X.ravel("K"))
        indices, indptr = readonly((), np.int32), readonly((), np.int64)
    doubles = values if values.dtype == np.float64 else readonly((), np.float64)
    singles = values if values.dtype == np.float32 else readonly((), np.float32)
    return Cells(doubles, singles, *steps, indices, indptr)


def _sort_by_value(csc: Any, n_jobs: int | None) -> Compressed:
    """``csc`` is used up."""
    csc.eliminate_zeros()
    rows, starts = csc.indices.astype(np.int32, copy=False), csc.indptr.astype(np.int64)

    def sort(block: tuple[int, int]) -> None:
        sort_columns(csc.data, rows, starts[block[0] : block[1] + 1], new_pairs(csc.shape[0]))

    run(sort, blocks(csc.shape[1], 4 * _CELLS_PER_TASK * csc.shape[1] // max(1, csc.nnz)), n_jobs)
    return Compressed(readonly(csc.data), readonly(rows), readonly(starts))
