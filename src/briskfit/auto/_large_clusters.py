"""Cluster files of any size: choose k on a sample, and settle the centres on all the rows."""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO, Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from briskfit._core.batches import Batch, Batches
from briskfit._core.kernel import Array
from briskfit._core.spool import spool
from briskfit._core.threads import blocks
from briskfit.auto._cluster import Clustering, Grouping, with_clusters
from briskfit.auto._cluster_columns import count_features
from briskfit.auto._files import MOST_SAMPLED, Files, Steps, opened
from briskfit.cluster._batched import settle_centres
from briskfit.cluster._k_means import KMeans
from briskfit.tables._options import ReadOptions
from briskfit.tables._reading import Table
from briskfit.tables._sampling import cell_bytes

# The memory that clustering takes: for each byte of the cells and of free text, and each feature.
_PER_CELL_BYTE, _PER_TEXT_BYTE, _PER_FEATURE = 4, 40, 48
_MOST_PASSES = 30
_THIN = 0.3  # features with a smaller share that are not 0 are stored sparse


def cluster_files(
    source: str,
    write: Callable[[Iterator[pl.DataFrame]], None],
    k: int | None = None,
    reading: ReadOptions | None = None,
    *,
    use: Sequence[str | int] = (),
    drop: Sequence[str | int] = (),
    seed: int = 0,
    memory: str | int | None = None,
    steps: Steps | None = None,
    tell: Callable[[str], None] | None = None,
) -> tuple[Clustering, Table]:
    """`cluster` for a file or a pattern. ``write`` gets all the rows, annotated, in batches.

    The table that is returned, and the ``labels``, may be a sample's. The last three
    parameters are as for `train_files`.
    """
    with opened(source, reading, memory, steps, tell) as files:
        drawn = files.draw(seed)
        table = files.typed(drawn)
        height, rows = table.values.height, _affordable_rows(table, files.room)
        if not (whole := drawn.share == 1 and rows >= height):
            del table
            share = drawn.share * min(1, min(rows, MOST_SAMPLED) / height)
            table = files.typed(drawn := drawn.thinned(share))
        files.begin("Clustering")
        grouping = Grouping(table, k, use, drop, seed)
        if whole:
            found = grouping.describe()
            write(iter([found.annotate(table)]))
            return found, table
        table.notes.append(
            f"The table is too large for {files.limit}, so the columns were scaled, k was chosen "
            f"and the clusters are described on a sample of {table.values.height:,} of its "
            f"{files.height:,} rows."
        )
        with tempfile.TemporaryFile() as labels:
            counts = _settle(grouping, table, files, labels)
            found = grouping.describe(counts)
            write(_labelled(table, files, labels, grouping.numbering(counts) + 1))
        files.budget.tidy()
        return found, table


def _affordable_rows(table: Table, room: int) -> int:
    texts = table.values[[name for name, each in table.schema.types.items() if each.kind == "text"]]
    size = _PER_CELL_BYTE * cell_bytes(table.cells.frame) + _PER_TEXT_BYTE * texts.estimated_size()
    return max(1, int(room / (size / table.values.height + _PER_FEATURE * count_features(table))))


def _settle(grouping: Grouping, table: Table, files: Files, labels: IO[bytes]) -> Array:
    """Move the centres. Writes each row's cluster to ``labels``, and returns their sizes."""
    model, passes = grouping.model, itertools.count(1)
    at_once = max(1, files.room // (2 * _PER_FEATURE * model.n_features_in_))
    thin = np.count_nonzero(grouping.X) < _THIN * grouping.X.size
    with spool() as pieces:
        numbers, done = itertools.count(), files.height
        for batch in files.tables("Reading all rows", table.schema, grouping.names):
            table.notes += [note for note in batch.notes if note not in table.notes]
            for start, stop in blocks(batch.values.height, at_once):
                X = grouping.encode(batch.values[start:stop]).astype(np.float32)
                pieces.add(next(numbers), Batch(sp.csr_array(X) if thin else X))
        tell: Any = None

        def load(part: Any) -> Batch:
            nonlocal done, tell
            if part is stored[0]:
                done, tell = 0, files.steps(f"Moving the centres, pass {next(passes)}")
            X = part()[0]
            done += X.shape[0]
            tell(done, done / files.height)
            return Batch(X.toarray() if thin else X)

        stored = pieces.batches().parts
        batches = Batches([partial(load, part) for part in stored])
        start = KMeans(model.n_clusters, init=model.cluster_centers_, max_iter=_MOST_PASSES)
        grouping.adopt(settle_centres(start, batches)[0])
        counts = np.zeros(len(model.cluster_centers_), int)
        for found in batches.map(lambda batch: model.predict(batch.X.astype(np.float64))):
            counts += np.bincount(found, minlength=len(counts))
            labels.write(found.astype(np.int16).tobytes())
    return counts


def _labelled(
    table: Table, files: Files, labels: IO[bytes], numbers: Array
) -> Iterator[pl.DataFrame]:
    labels.seek(0)
    for batch in files.tables("Writing", table.schema, ()):
        cells = batch.cells.frame
        yield with_clusters(cells, numbers[np.frombuffer(labels.read(2 * cells.height), np.int16)])
