"""Rows that come in batches, from files or from Dask, and never lie in memory all at once."""

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from briskfit._core import threads

_PARTS_PER_GRAPH = 64  # Dask works on this many at once, and their results are held together


class Batch(NamedTuple):
    X: Any
    y: Any = None
    weights: Any = None

    @property
    def n_rows(self) -> int:
        return np.shape(self.y if self.X is None else self.X)[0]

    def take(self, rows: Any) -> "Batch":
        return Batch(*take_rows(self, rows))

    @staticmethod
    def join(batches: Iterable["Batch"]) -> "Batch":
        return Batch(*join_rows(batches))


def take_rows(arrays: Iterable[Any], rows: Any) -> list[Any]:
    """The same rows of several arrays, which may be sparse or None."""
    return [None if each is None else each[rows] for each in arrays]


def join_rows(pieces: Iterable[Sequence[Any]]) -> list[Any]:
    """The reverse: each array with the rows of every piece."""

    def stack(parts: tuple[Any, ...]) -> Any:
        if any(map(sp.issparse, parts)):
            return sp.vstack([sp.csr_array(part) for part in parts], "csr")
        return None if parts[0] is None else np.concatenate(parts)

    return list(map(stack, zip(*pieces, strict=True)))


def regrouped(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """The same rows, ``size`` at a time, and then the rest."""
    waiting: list[Batch] = []
    count = 0
    for batch in batches:
        while count + batch.n_rows >= size:
            waiting.append(batch.take(slice(size - count)))
            batch, count = batch.take(slice(size - count, None)), 0
            yield _emptied(waiting)
        waiting.append(batch)
        count += batch.n_rows
    if count:
        yield _emptied(waiting)


def _emptied(pieces: list[Batch]) -> Batch:
    whole = Batch.join(pieces)
    pieces.clear()
    return whole


class Batches:
    """Each part is a function that loads a `Batch`, the same one on every pass."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = parts
        self._steps: tuple[Callable[[Batch], Batch], ...] = ()

    def then(self, step: Callable[[Batch], Batch]) -> Self:
        """The same batches, each changed by ``step`` as it is loaded."""
        changed = copy.copy(self)
        changed._steps = (*self._steps, step)
        return changed

    def pick(self, numbers: Iterable[int]) -> Self:
        picked = copy.copy(self)
        picked.parts = [self.parts[number] for number in numbers]
        return picked

    def without_features(self) -> Self:
        """For work on the targets and weights alone, which may be cheaper to load."""
        return self

    def map(self, function: Callable[[Batch], Any]) -> Iterator[Any]:
        """One pass: ``function`` of each batch that has rows, run where the batch is, in order."""
        for results in self._compute(partial(_apply, self._steps, function)):
            yield from results

    def each(self, function: Callable[[Batch], Any]) -> Iterator[Any]:
        """`map`, one batch at a time: for large results, or if the first may be enough."""
        for number in range(len(self.parts)):
            yield from self.pick([number]).map(function)

    def __iter__(self) -> Iterator[Batch]:
        return self.each(Batch._make)

    def fold(self, step: Callable[[Any, Batch], Any], state: Any) -> Any:
        """One pass, in which the state visits each batch in turn."""
        for number in range(len(self.parts)):
            state = next(self.pick([number]).map(partial(step, state)), state)
        return state

    def _compute(self, work: Callable[[Any], list[Any]]) -> Iterator[list[Any]]:
        for load in self.parts:
            threads.checkpoint()
            yield work(load())


def _apply(steps: Sequence[Any], function: Any, arrays: Sequence[Any]) -> list[Any]:
    batch = Batch(*arrays)
    if len(lengths := {np.shape(each)[0] for each in batch if each is not None}) > 1:
        raise ValueError(
            f"In one batch, X, y and the weights have {sorted(lengths)} rows. They must be cut at "
            "the same rows."
        )
    for step in steps:
        batch = step(batch) if batch.n_rows else batch
    return [function(batch)] if batch.n_rows else []


class _DaskBatches(Batches):
    """Each part is a `Batch` of delayed blocks."""

    def without_features(self) -> Self:
        if self._steps or self.parts[0].y is None:
            return self
        return type(self)([part._replace(X=None) for part in self.parts])

    def _compute(self, work: Callable[[Any], list[Any]]) -> Iterator[list[Any]]:
        import dask

        for start in range(0, len(self.parts), _PARTS_PER_GRAPH):
            parts = self.parts[start : start + _PARTS_PER_GRAPH]
            task = dask.delayed(partial(_on_one_thread, work), pure=False)
            yield from dask.compute(*(task(*part) for part in parts))


def _on_one_thread(work: Callable[[Any], list[Any]], *arrays: Any) -> list[Any]:
    return threads.run(work, [arrays], 1)[0]


def as_batches(X: Any, y: Any = None, weights: Any = None) -> Batches | None:
    """None for input that is in memory."""
    if isinstance(X, Batches):
        return X
    if not _is_lazy(X):
        return None
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got a Dask collection of shape {X.shape}.")
    blocks = _blocks(X)
    others = [
        [None] * len(blocks) if each is None else _blocks(_cut_like(X, each))
        for each in (y, weights)
    ]
    return _DaskBatches(list(map(Batch, blocks, *others)))


def _is_lazy(values: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(values), "to_delayed")


def _blocks(values: Any) -> list[Any]:
    if hasattr(values, "rechunk") and values.ndim == 2:
        values = values.rechunk({1: -1})
    # Optimising would give X and y graphs of their own, which may cut or order rows differently.
    return list(np.ravel(np.array(values.to_delayed(optimize_graph=False), object)))


def _known_lengths(values: Any) -> tuple[int, ...] | None:
    lengths: Any = values.chunks[0] if hasattr(type(values), "rechunk") else (np.nan,)
    return None if np.isnan(lengths).any() else lengths


def _lengths(values: Any) -> tuple[int, ...]:
    import dask

    return _known_lengths(values) or dask.compute(*map(dask.delayed(len), _blocks(values)))


def _cut_like(X: Any, values: Any) -> Any:
    """Targets or weights, as a Dask collection with the blocks of rows that ``X`` has."""
    import dask.array as da

    if not _is_lazy(values):
        values = np.asarray(values)
        values = da.from_array(values if values.ndim else np.full(sum(_lengths(X)), values), -1)
    elif not _known_lengths(values):
        if not _known_lengths(X) and len(_blocks(X)) == len(_blocks(values)):
            return values
        values = values.to_dask_array() if hasattr(type(values), "to_dask_array") else values.copy()
        values = values.compute_chunk_sizes()
    lengths = _lengths(X)
    if sum(lengths) != len(values):
        raise ValueError(f"X has {sum(lengths)} rows, but y or the weights have {len(values)}.")
    return values.rechunk({0: lengths})
