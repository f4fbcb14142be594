"""Group a table's rows: put its columns on one scale, choose k, and describe each group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from briskfit._core.kernel import Array
from briskfit.cluster._choose_k import KChoice, choose_k
from briskfit.cluster._k_means import KMeans
from briskfit.tables._categories import category_codes
from briskfit.tables._converters import FEW_CATEGORIES, Text, one_hot
from briskfit.tables._names import find_column, unique_names
from briskfit.tables._problems import TableError, counted, listed, quoted
from briskfit.tables._reading import Table
from briskfit.tables._usable import unusable_columns

MAX_CLUSTERS = 1_000
_MOST_CHOSEN = 10
_SAMPLE = 20_000  # rows to choose k on
_MAP_ROWS = 1_500
_TOPICS = 50  # directions that stand for a text column's words
_MOST_DEVIATIONS = 6.0  # a wild cell must not get a cluster to itself
_TRAITS, _WORDS = 4, 6
_NOTABLE = 0.3  # deviations from the whole table, for a trait to be told

#: Per cluster, how far it stands out in one column, and that in words.
_Traits = Iterator[tuple[float, str]]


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
        self._columns = [
            _PREPARED.get(table.schema.types[name].kind, _Numbers)(table.values[name])
            for name in self.names
        ]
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
            traits=[_most_marked(each) for each in traits],
            typical=nearest_first[np.unique(labels[nearest_first], return_index=True)[1]].tolist(),
            silhouette=float(choice.silhouette[choice.ks == choice.k][0]),
            choice=choice,
            map_rows=shown,
            map_points=_flatten(X[shown], self._seed),
            left_out=self._left_out,
        )


def count_features(table: Table) -> int:
    """The most that clustering could make of a table's columns."""
    kinds = {name: each.kind for name, each in table.schema.types.items()}
    return sum(
        min(table.values[name].n_unique(), FEW_CATEGORIES)
        if kind == "category"
        else (_TOPICS if kind == "text" else 1)
        for name, kind in kinds.items()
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


def _most_marked(traits: Sequence[tuple[float, str]]) -> list[str]:
    ranked = sorted(traits, reverse=True)[:_TRAITS]
    return [words for mark, words in ranked if mark >= _NOTABLE] or ["close to the average"]


def _flatten(X: Array, seed: int) -> Array:
    X = np.pad(X - X.mean(axis=0), [(0, 0), (0, 1)])  # so that one column has two directions
    directions, lengths, _ = randomized_svd(X, 2, random_state=seed)
    return directions * lengths


class _Numbers:
    """Numbers or dates, standardised. A missing cell counts as the mean."""

    def __init__(self, column: pl.Series) -> None:
        self.name, self.dated = column.name, column.dtype.is_temporal()
        values = self._floats(column)
        self.known = np.isfinite(values)
        finite = values[self.known] if self.known.any() else np.zeros(1)
        self.mean, self.spread = finite.mean(), finite.std() or 1.0
        self.scores, self.features = self._scores(values), self.encode(column)

    def _floats(self, column: pl.Series) -> Array:
        return (column.dt.epoch("s") if self.dated else column).cast(pl.Float64).to_numpy()

    def _scores(self, values: Array) -> Array:
        return np.where(np.isfinite(values), (values - self.mean) / self.spread, 0)

    def encode(self, column: pl.Series) -> Array:
        scores = self._scores(self._floats(column))
        return np.clip(scores, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)[:, None]

    def traits(self, members: Any) -> _Traits:
        for shift in members @ self.scores / np.maximum(members @ self.known, 1):
            side = (("low", "high"), ("early", "late"))[self.dated][int(shift > 0)]
            here, overall = self._spell(self.mean + shift * self.spread), self._spell(self.mean)
            yield abs(shift), f"{self.name} is {side}: {here} on average, against {overall}"

    def _spell(self, value: float) -> str:
        if self.dated:
            return str(
                np.datetime64(int(value), "s").astype("M8[D]" if self.spread > 3e5 else "M8[m]")
            )
        decimals = max(0, 2 - int(np.floor(np.log10(self.spread))))
        text = f"{value:z,.{decimals}f}"
        return text.rstrip("0").rstrip(".") if decimals else text


class _Categories:
    """A feature for each of the commonest categories."""

    def __init__(self, column: pl.Series) -> None:
        counts = column.drop_nulls().alias("value").value_counts()
        common = counts.sort("count", "value", descending=[True, False])["value"][:FEW_CATEGORIES]
        self.name, self.categories = column.name, common.to_list() or [""]
        codes = column.replace_strict(common, range(len(common)), default=-1, return_dtype=pl.Int64)
        self.features = one_hot(codes.to_numpy(), len(self.categories)).toarray()

    def encode(self, column: pl.Series) -> Array:
        """Unlike the table's own rows, others have not had their spellings made alike."""
        codes = category_codes(column, self.categories).fill_null(-1).to_numpy()
        return one_hot(codes, len(self.categories)).toarray()

    def traits(self, members: Any) -> _Traits:
        overall = self.features.mean(axis=0)
        for shares in members @ self.features / members.sum(axis=1)[:, None]:
            best = (shares - overall).argmax()
            here, usual = shares[best], overall[best]
            words = f"{self.name} is {quoted(self.categories[best])} in {here:.0%} of rows"
            yield 2 * (here - usual), f"{words}, against {usual:.0%}"  # 1/2 is a flag's deviation


class _Texts:
    """The main directions of the words' TF-IDF weights, as in latent semantic analysis."""

    def __init__(self, column: pl.Series) -> None:
        self._converter = converter = Text()
        self.name, self.terms = column.name, converter.fit(column).terms
        self.words, self.features = converter.labels(), np.zeros((len(column), 1))
        if self.terms is not None:
            topics = min(_TOPICS, *self.terms.shape)
            self._directions = randomized_svd(self.terms, topics, n_iter=3, random_state=0)[2].T
            self.features = normalize(self.terms @ self._directions)

    def encode(self, column: pl.Series) -> Array:
        if self.terms is None:
            return np.zeros((len(column), 1))
        return normalize(self._converter.convert(column).terms @ self._directions)

    def traits(self, members: Any) -> _Traits:
        if self.terms is None:
            yield from [(0.0, "")] * members.shape[0]
            return
        overall = self.terms.mean(axis=0)
        for rows in np.split(members.indices, members.indptr[1:-1]):
            here = self.terms[rows].mean(axis=0)
            surprise = here * np.log((here + 1e-12) / (overall + 1e-12))
            best = [self.words[n] for n in np.argsort(-surprise)[: 2 * _WORDS] if surprise[n] > 0]
            words = [word for word in best if sum(word in other for other in best) == 1][:_WORDS]
            shift = self.features[rows].mean(axis=0) - self.features.mean(axis=0)
            mark = max(_NOTABLE, float(np.linalg.norm(shift))) if words else 0.0
            yield mark, f"{self.name} often has {listed(words)}"


_PREPARED: dict[str, Any] = {"category": _Categories, "text": _Texts}
