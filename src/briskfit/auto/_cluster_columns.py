"""Each kind of column as features for clustering, and what it says about each cluster."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from briskfit._core.kernel import Array
from briskfit.tables._categories import category_codes
from briskfit.tables._converters import FEW_CATEGORIES, Text, one_hot
from briskfit.tables._problems import listed, quoted
from briskfit.tables._reading import Table

_TOPICS = 50  # directions that stand for a text column's words
_MOST_DEVIATIONS = 6.0  # a wild cell must not get a cluster to itself
_TRAITS, _WORDS = 4, 6
_NOTABLE = 0.3  # deviations from the whole table, for a trait to be told

#: Per cluster, how far it stands out in one column, and that in words.
_Traits = Iterator[tuple[float, str]]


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


def prepare(table: Table, name: str) -> Any:
    kinds: dict[str, Any] = {"category": _Categories, "text": _Texts}
    return kinds.get(table.schema.types[name].kind, _Numbers)(table.values[name])


def count_features(table: Table) -> int:
    """The most that clustering could make of a table's columns."""
    kinds = {name: each.kind for name, each in table.schema.types.items()}
    return sum(
        min(table.values[name].n_unique(), FEW_CATEGORIES)
        if kind == "category"
        else (_TOPICS if kind == "text" else 1)
        for name, kind in kinds.items()
    )


def most_marked(traits: Sequence[tuple[float, str]]) -> list[str]:
    ranked = sorted(traits, reverse=True)[:_TRAITS]
    return [words for mark, words in ranked if mark >= _NOTABLE] or ["close to the average"]
