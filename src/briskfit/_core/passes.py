"""The passes over `Batches` that several learners need: check, count, sample and shuffle."""

import contextlib
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from briskfit._core.batches import Batch, Batches
from briskfit._core.inputs import check_features
from briskfit._core.kernel import Array
from briskfit._core.online import encode_among
from briskfit._core.spool import spool
from briskfit._core.targets import check_target, check_weights, encode_labels, weigh_classes

_SAMPLE_CELLS, _SAMPLE_ROWS = 1 << 21, (2_000, 200_000)


def refuse(model: Any, **settings: Any) -> None:
    """Raise for the first setting that is true: it needs all the rows at once."""
    for name, is_set in settings.items():
        if is_set:
            shown = f"{name}={getattr(model, name)!r}" if hasattr(model, name) else name
            raise ValueError(
                f"{type(model).__name__} cannot use {shown} on rows that come in batches. Change "
                "it, or load the rows into memory, as X.compute() does for Dask."
            )


def checked(model: Any, batches: Batches, *, numeric: bool | None, **options: Any) -> Batches:
    """Batches of arrays, without weightless rows. Records the columns on ``model``.

    ``numeric`` is None if there is no target. ``options`` are those of `check_features`.
    """
    head = next(batches.each(_head), None)
    if head is None:
        raise ValueError("The batches hold no rows.")
    witness = clone(model)
    for each in model, witness:
        check_features(each, head, reset=True, **options)
    return batches.then(partial(_check, witness, numeric, options))


def _head(batch: Batch) -> Any:
    return batch.X[:1].copy()


def _check(model: Any, numeric: bool | None, options: Any, batch: Batch) -> Batch:
    X, y = check_features(model, batch.X, reset=False, **options), None
    if numeric is not None:
        y = check_target(model, batch.y, batch.n_rows, numeric=numeric, multi_output=numeric)
    batch = Batch(X, y, _weights(batch))
    whole = batch.weights is None or batch.weights.all()
    return batch if whole else batch.take(batch.weights > 0)


def _weights(batch: Batch) -> Array | None:
    """One batch may weigh nothing, though not all of them."""
    if batch.weights is not None and not np.asarray(batch.weights).any():
        return np.zeros(batch.n_rows)
    return check_weights(batch.weights, batch.n_rows)


def expect_rows(found: Any) -> None:
    if not found:
        raise ValueError("Every sample weight is zero; at least one must be positive.")


class Census(NamedTuple):
    classes: Array
    totals: Array  # the weight of each class

    def factors(self, class_weight: Any) -> Array | None:
        """What ``class_weight`` multiplies the weights of each class by."""
        if class_weight is None:
            return None
        totals = np.where(self.totals > 0, self.totals, 1.0)
        base = self.totals if isinstance(class_weight, str) else totals
        weighted: Any = weigh_classes(class_weight, self.classes, np.arange(len(totals)), base)
        return weighted / totals

    def encode(self, batches: Batches, class_weight: Any) -> Batches:
        """Checked batches with class numbers for labels, and the classes' weights applied."""
        return batches.then(partial(_encode, self.classes, self.factors(class_weight)))


def _encode(classes: Array, factors: Array | None, batch: Batch) -> Batch:
    codes = encode_among(batch.y, classes)
    if factors is None:
        return batch._replace(y=codes)
    weights = factors[codes] * (1.0 if batch.weights is None else batch.weights)
    batch = Batch(batch.X, codes, weights)
    return batch if weights.all() else batch.take(weights > 0)


def count_classes(model: Any, batches: Batches) -> Census:
    """One pass over the labels alone."""
    parts = list(batches.without_features().map(partial(_count_classes, clone(model))))
    classes, codes = encode_labels(np.concatenate([part.classes for part in parts]))
    totals = np.bincount(codes, np.concatenate([part.totals for part in parts]))
    expect_rows(totals.any())
    return Census(classes, totals)


def _count_classes(model: Any, batch: Batch) -> Census:
    classes, codes = encode_labels(check_target(model, batch.y, batch.n_rows, numeric=False))
    return Census(classes, np.bincount(codes, _weights(batch)))


def sample(batches: Batches, seed: int, least: int = 0) -> Batch:
    """Rows of checked batches, few enough for memory, weighted so that they stand for all."""
    sizes = list(batches.map(_size))
    expect_rows(sizes)
    n_rows, n_cells = np.sum(sizes, axis=0)
    wanted = max(least, np.clip(_SAMPLE_CELLS * n_rows / max(n_cells, 1), *_SAMPLE_ROWS))
    return Batch.join(batches.map(partial(_draw, min(1.0, wanted / n_rows), seed)))


def _size(batch: Batch) -> tuple[int, int]:
    return batch.n_rows, batch.X.size


def _draw(share: float, seed: int, batch: Batch) -> Batch:
    top = batch.X[:1]
    own = zlib.crc32((top if isinstance(top, np.ndarray) else top.data).tobytes())
    count = int(np.ceil(share * batch.n_rows))
    rows = np.random.default_rng([seed, own]).choice(batch.n_rows, count, replace=False)
    X, y, weights = batch.take(np.sort(rows))
    return Batch(X, y, (np.ones(count) if weights is None else weights) * (batch.n_rows / count))


@contextlib.contextmanager
def shuffled(batches: Batches, random: np.random.RandomState) -> Iterator[Batches]:
    """Checked batches dealt out afresh, on this machine's disk, so that each is a fair sample."""
    with spool() as piles:
        for batch in batches:
            piles.deal(batch, len(batches.parts), random)
        yield piles.batches()
