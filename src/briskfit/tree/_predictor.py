"""Cut rows into blocks for the threads, and send each down the trees by the quickest way."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from briskfit._core.estimator import expect
from briskfit._core.inputs import Compressed, compressed
from briskfit._core.kernel import Array, readonly
from briskfit._core.row_major import take_block
from briskfit._core.threads import blocks, count_threads, run
from briskfit.tree._sweep import LANES, MOST_NODES, Tests, list_tests, sweep
from briskfit.tree._walk import Detours, Paths, walk, walk_stored

_WALKS_PER_TASK = 50_000  # rows times trees: enough to be worth another thread
_WIDE, _FEW_ROWS = 512, 64  # a sparse matrix of fewer columns and more rows is made dense
_COLUMNS_PER_TREE = 64  # and if it has enough trees to repay that
_DENSE_CELLS = 1 << 17  # per tree, at a time
_MOST_ROWS = 16_384  # that walk one tree before the next


class Predictor:
    """The work behind `Trees.add_values` and `Trees.find_leaves`, on views of those arrays."""

    def __init__(self, trees: Any) -> None:
        self._n_features, self._n_trees = trees.n_features, len(trees)
        value, (slots, ends) = trees.value, np.empty((2, 0), np.int32)
        if sp.issparse(value):
            value, slots, ends = value.data[:, None], value.indices, value.indptr
        self._paths = Paths(
            *(readonly(trees.splits), readonly(trees.starts), readonly(value)),
            *(readonly(slots, np.int32), readonly(ends, np.int32)),
        )
        self._detours = Detours(*map(readonly, (trees.flags, trees.subsets, trees.subset_starts)))

    def add_values(self, X: Any, sums: Array, trees: range, n_jobs: int | None) -> None:
        # A large tree should see many rows while it is in the cache; small trees, the reverse.
        tile = min(max(256, 2 * len(self._paths.splits) // self._n_trees), _MOST_ROWS, len(sums))
        tests = self._tests_for(trees, len(sums))
        deep = tile >= 2048 and len(trees) >= max(32, self._n_features // 2)

        def walk_rows(detours: Any, rows: Array, part: Array) -> None:
            leaves = np.empty((1, tile), np.uint32)
            walk(self._paths, detours, trees.start, trees.stop, rows, leaves, part)

        def visit(detours: Any, rows: Any, span: slice) -> None:
            part = sums[span]
            if isinstance(rows, Compressed):
                self._walk_stored(detours, trees, rows, part)
            elif tests is not None:
                sweep(self._paths, tests, trees, rows, part)
            elif deep:  # rows that are neighbours in one tree take like paths in the others
                order = self._walk_to_leaves(detours, trees[:1], rows)[0].argsort()
                sorted_part = part.take(order, axis=0)
                walk_rows(detours, readonly(rows.take(order, axis=0)), sorted_part)
                part[order] = sorted_part
            else:
                walk_rows(detours, rows, part)

        least = 2048 if tests is not None else _MOST_ROWS if deep else tile
        self._each_block(X, trees, least, visit, n_jobs)

    def find_leaves(self, X: Any, trees: range, n_jobs: int | None) -> Array:
        found = np.empty((X.shape[0], len(trees)), np.intp)

        def visit(detours: Any, rows: Any, span: slice) -> None:
            find = self._walk_stored if isinstance(rows, Compressed) else self._walk_to_leaves
            found[span] = find(detours, trees, rows).T

        self._each_block(X, trees, 1024, visit, n_jobs)
        return found

    def _walk_to_leaves(self, detours: Any, trees: range, rows: Array) -> Array:
        leaves = np.empty((len(trees), len(rows)), np.uint32)
        walk(self._paths, detours, trees.start, trees.stop, rows, leaves, np.empty((0, 0)))
        return leaves

    def _walk_stored(self, detours: Any, trees: range, rows: Compressed, sums: Any = None) -> Array:
        leaves = np.empty((len(trees), len(rows.indptr) - 1), np.uint32)
        cells, sums = np.zeros(self._n_features), np.empty((0, 0)) if sums is None else sums
        walk_stored(self._paths, detours, trees.start, rows, cells, leaves, sums)
        return leaves

    def _tests_for(self, trees: range, n_rows: int) -> Tests | None:
        """What a sweep of these trees needs, if that would be quicker than a walk."""
        if n_rows < LANES or n_rows * len(trees) < _WALKS_PER_TASK or self._tests is None:
            return None
        n_tests = np.ptp(self._tests.starts[trees.start : trees.stop + 1])
        return self._tests if n_tests >= 2 * len(self._tests.inputs) else None

    @cached_property
    def _tests(self) -> Tests | None:
        splits, starts = self._paths.splits, self._paths.starts
        if np.diff(starts).max() > MOST_NODES:
            return None
        if 2 * np.count_nonzero(splits["jump"]) + self._n_trees != len(splits):
            return None  # `cut` has left nodes below the leaves
        flags, subsets, subset_starts = self._detours
        return list_tests(splits, flags, starts, subsets, subset_starts)

    def _each_block(
        self, X: Any, trees: range, least: int, visit: Callable[..., None], n_jobs: int | None
    ) -> None:
        """Call ``visit(detours, rows, span)`` on ``float64`` blocks of ``X``, dense or CSR."""
        n_rows, n_columns = X.shape
        expect(n_columns == self._n_features, f"X has {n_columns} features, not {self._n_features}")
        expect(0 <= trees.start <= trees.stop <= self._n_trees, "there are no such trees")
        worthwhile = _WALKS_PER_TASK // max(1, len(trees))
        size = max(worthwhile, 8)
        if n_rows > size:  # rows are independent, so their blocks may follow the threads
            threads = count_threads(n_jobs)
            turns = -(-n_rows // (threads * max(size, least)))
            size = max(size, -(-n_rows // (threads * turns)))

        def detours_for(cells: Array, n_walks: int) -> Detours | None:
            # With many columns and few trees, looking for NaN costs more than allowing for it.
            few_trees = cells.size > max(4096, 32 * n_walks)
            plain = not (len(self._detours.subsets) or few_trees or np.isnan(cells).any())
            return None if plain else self._detours

        def take_dense(block: tuple[int, int]) -> None:
            if isinstance(X, np.ndarray):
                rows = take_block(X, *block)
            else:
                rows = readonly(X[block[0] : block[1]].toarray(), np.float64)
            visit(detours_for(rows, len(trees) * len(rows)), rows, slice(*block))

        def take_stored(block: tuple[int, int]) -> None:
            rows = stored._replace(indptr=stored.indptr[block[0] : block[1] + 1])
            cells = stored.data[rows.indptr[0] : rows.indptr[-1]]
            visit(detours_for(cells, len(cells)), rows, slice(*block))

        if isinstance(X, np.ndarray):
            if n_rows <= size:
                take_dense((0, n_rows))
            else:
                run(take_dense, blocks(n_rows, size), n_jobs)
        elif n_columns < min(_WIDE, _COLUMNS_PER_TREE * len(trees)) and n_rows > _FEW_ROWS:
            X = X.tocsr()
            size = min(size, _DENSE_CELLS * min(len(trees), 16) // n_columns)
            run(take_dense, blocks(n_rows, size), n_jobs)
        else:
            stored = compressed(X.tocsr(), np.float64)
            run(take_stored, blocks(n_rows, worthwhile // 16), n_jobs)
