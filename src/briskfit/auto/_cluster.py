"""Group a table's rows: put its columns on one scale, choose k, and describe each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.extmath import randomized_svd

from briskfit._core.kernel import Array
from briskfit.auto._cluster_columns import most_marked, prepare
from briskfit.cluster._choose_k import KChoice, choose_k
from briskfit.cluster._k_means import KMeans
from briskfit.tables._converters import one_hot
from briskfit.tables._names import find_column, unique_names
from briskfit.tables._problems import TableError, counted, quoted
from briskfit.tables._reading import Table
from briskfit.tables._usable import unusable_columns

MAX_CLUSTERS = 1_000
_MOST_CHOSEN = 10
_SAMPLE = 20_000  # rows to choose k on
_MAP_ROWS = 1_500


@dataclass
class Clustering:
    """What `cluster` found, as plain data. Clusters count from 1, the largest first."""

    #: Each row's cluster.
    labels: Array
    sizes: list[int]
    #: Per cluster, what sets it apart, the most marked first.
    traits: list[list[str]]
    #: Per cluster, the row that is nearest to its centre.
    typical: list[int]
    silhouette: float
    choice: KChoice
    #: A sample of rows, and their places along the two directions of most spread.
    map_rows: Array
    map_points: Array
    left_out: dict[str, str]

    def annotate(self, table: Table) -> pl.DataFrame:
        """The table's cells as they were typed, followed by ``cluster``."""
        return with_clusters(table.cells.frame, self.labels)


def with_clusters(cells: pl.DataFrame, labels: Array) -> pl.DataFrame:
    return cells.hstack([pl.Series(unique_names([*cells.columns, "cluster"])[-1], labels)])


def cluster(
    table: Table,
    k: int | None = None,
    *,
    use: Sequence[str | int] = (),
    drop: Sequence[str | int] = (),
    seed: int = 0,
) -> Clustering:
    """Group the rows by k-means. Without ``k``, take the best silhouette from 2 to 10 clusters.

    >>> import io
    >>> from briskfit.tables import load_table
    >>> found = cluster(load_table(io.StringIO("kg\\n3\\n4\\n5\\n70\\n80\\n")))
    >>> found.labels.tolist(), found.traits[1]
    ([1, 1, 1, 2, 2], ['kg is high: 75 on average, against 32.4'])
    """
    return Grouping(table, k, use, drop, seed).describe()


class Grouping:
    """A table's features, and k-means fitted to them."""

    def __init__(
        self, table: Table, k: int | None, use: Sequence[Any], drop: Sequence[Any], seed: int
    ) -> None:
        self._left_out, self._seed = _left_out(table, use, drop), seed
        self.names = [name for name in table.values.columns if name not in self._left_out]
        self._columns = [prepare(table, name) for name in self.names]
        self.X = X = np.hstack([column.features for column in self._columns])
        self._order = np.random.default_rng(seed).permutation(len(X))
        self._choice = _choose(X, self._order, k, seed)
        starts = 10 if len(X) <= _SAMPLE else 3
        self.model = KMeans(self._choice.k, n_init=starts, random_state=seed).fit(X)

    def encode(self, values: pl.DataFrame) -> Array:
        """The features of other rows."""
        return np.hstack([column.encode(values[column.name]) for column in self._columns])

    def adopt(self, centres: Array) -> None:
        """Move to these centres, less any that has no row here to describe it by."""
        model = self.model
        model.cluster_centers_ = centres.astype(np.float64)
        used, model.labels_ = np.unique(model.predict(self.X), return_inverse=True)
        model.cluster_centers_, model.n_clusters = model.cluster_centers_[used], len(used)

    @staticmethod
    def numbering(counts: Array) -> Array:
        """Each centre's place, the largest cluster first."""
        return np.argsort(-counts, kind="stable").argsort()

    def describe(self, counts: Array | None = None) -> Clustering:
        """``counts`` are the rows of each centre, if the table is only a sample."""
        X, model, choice, shown = self.X, self.model, self._choice, self._order[:_MAP_ROWS]
        counts = np.bincount(model.labels_) if counts is None else counts
        labels = self.numbering(counts)[model.labels_]
        sizes = sorted(filter(None, counts.tolist()), reverse=True)
        members = one_hot(labels, len(sizes)).T.tocsr()
        traits = zip(*(column.traits(members) for column in self._columns), strict=True)
        gaps = X - model.cluster_centers_[model.labels_]
        nearest_first = np.einsum("ij,ij->i", gaps, gaps).argsort(kind="stable")
        return Clustering(
            labels=labels + 1,
            sizes=sizes,
            traits=[most_marked(each) for each in traits],
            typical=nearest_first[np.unique(labels[nearest_first], return_index=True)[1]].tolist(),
            silhouette=float(choice.silhouette[choice.ks == choice.k][0]),
            choice=choice,
            map_rows=shown,
            map_points=_flatten(X[shown], self._seed),
            left_out=self._left_out,
        )


def _left_out(table: Table, use: Sequence[str | int], drop: Sequence[str | int]) -> dict[str, str]:
    names = table.values.columns
    used, dropped = ({find_column(choice, names) for choice in each} for each in (use, drop))
    reasons = unusable_columns(table.values.unique(maintain_order=True), table.schema.types)
    if used:
        reasons = {name: "it is not among --use" for name in names if name not in used}
    reasons |= dict.fromkeys(sorted(dropped), "it was dropped")
    if len(reasons) == len(names):
        why = "".join(f" Left out {quoted(n)}: {why}." for n, why in list(reasons.items())[:3])
        raise TableError(f"There is no column to cluster by.{why}")
    return reasons


def _choose(X: Array, order: Array, k: int | None, seed: int) -> KChoice:
    """Score each k on a sample, or on all rows if nearly all of them are the same."""
    for rows in (X[order[:_SAMPLE]], X):
        distinct = len(np.unique(pl.DataFrame(rows, orient="row").hash_rows()))
        if distinct >= (k or 2):
            break
    if distinct < 2:
        raise TableError("The rows are all alike, so there is nothing to cluster.")
    if k is not None and not 2 <= k <= min(distinct, MAX_CLUSTERS):
        raise TableError(
            f"--k must be from 2 to {min(distinct, MAX_CLUSTERS):,}, not {k}: the limit is "
            f"{MAX_CLUSTERS:,}, and the table has {counted(distinct, 'different row')}."
        )
    most = max(2, min(_MOST_CHOSEN, distinct, len(rows) // 2))
    return choose_k(rows, [k] if k else range(2, most + 1), random_state=seed)


def _flatten(X: Array, seed: int) -> Array:
    X = np.pad(X - X.mean(axis=0), [(0, 0), (0, 1)])  # so that one column has two directions
    directions, lengths, _ = randomized_svd(X, 2, random_state=seed)
    return directions * lengths
