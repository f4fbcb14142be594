"""A tree that is small enough to read, grown on features that a reader would recognise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from briskfit.auto._labels import Rows
from briskfit.tables._converters import FEW_CATEGORIES, Text, one_hot
from briskfit.tables._problems import quoted
from briskfit.tree._estimators import DecisionTreeClassifier, DecisionTreeRegressor
from briskfit.tree._outline import Node, Outline

_MOST_ROWS, _MOST_TEXTS, _FEWEST_ROWS, _MOST_CELLS = 8_000, 1_500, 500, 500_000
_DEPTH, _LEAVES, _SAME_PURITY = 3, 8, 0.1
_WORDS, _LETTERS = 30, 2_000  # per text column, and read of each text


@dataclass
class Branch:
    condition: str
    #: Of the rows that the tree was grown on.
    share: float
    #: The commonest class and its share here, or the mean and None.
    answer: str | float
    purity: float | None
    branches: list["Branch"]


def _say_the_same(branches: list[Branch]) -> bool:
    """Whether these are leaves of one class, about as sure as each other."""
    if not branches or any(each.branches for each in branches):
        return False
    left, right = branches
    gap = abs((left.purity or 0) - (right.purity or 0))
    return left.answer == right.answer and gap < _SAME_PURITY


class Readable:
    """A sample of rows, with dates as their parts and texts as a few telling words."""

    def __init__(self, rows: Rows, kinds: dict[str, str], labels: list[str] | None) -> None:
        most = _MOST_TEXTS if "text" in kinds.values() else _MOST_ROWS
        size = np.clip(_MOST_CELLS // len(kinds), _FEWEST_ROWS, most)
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:size])
        self.y, self.labels = rows.y, labels
        parts = [
            (name, title, values)
            for name, kind in kinds.items()
            for title, values in self._features(rows.X[name], kind).items()
        ]
        self.sources, self.titles, columns = zip(*parts, strict=True)
        self.X = pl.DataFrame({str(place): column for place, column in enumerate(columns)})

    def _features(self, column: pl.Series, kind: str) -> dict[str, pl.Series]:
        name = column.name
        if kind == "number":
            return {name: column.cast(pl.Float64).replace([np.inf, -np.inf], None)}
        if kind == "category":
            counts = column.drop_nulls().alias("value").value_counts()
            ranked = counts.sort("count", "value", descending=[True, False])["value"]
            common = column.is_in(ranked[:FEW_CATEGORIES].implode()).fill_null(True)
            return {name: column.set(~common, "(other)").cast(pl.Categorical)}
        if kind == "text":
            return {f"{name} (length)": column.str.len_chars(), **self._words(column)}
        parts = ("year", "month", "day", "weekday", "hour")
        return {f"{name} ({part})": getattr(column.dt, part)() for part in parts}

    def _words(self, column: pl.Series) -> dict[str, pl.Series]:
        """Flags for the words whose presence explains most of the target's variance."""
        converter = Text()
        if (terms := converter.fit(column.str.head(_LETTERS)).terms) is None:
            return {}
        flags, words = (terms > 0).astype(float).tocsc(), converter.labels()
        targets = one_hot(self.y, len(self.labels)).toarray() if self.labels else self.y[:, None]
        counts = flags.sum(axis=0)
        shifts = ((flags.T @ (targets - targets.mean(axis=0))) ** 2).sum(axis=1)
        best = np.argsort(-shifts / np.maximum(counts * (len(column) - counts), 1))[:_WORDS]
        return {
            f"{column.name} has {quoted(words[word])}": pl.Series(each > 0)
            for word, each in zip(best, flags[:, best].toarray().T, strict=True)
        }

    def _grow(self, **settings: Any) -> Any:
        kind = DecisionTreeClassifier if self.labels else DecisionTreeRegressor
        model = kind(categorical_features="from_dtype", random_state=0, **settings)
        return model.fit(self.X.cast({pl.Boolean: pl.Float64}), self.y)

    def promising_columns(self, count: int) -> list[str]:
        """The columns that a deep tree gains most from."""
        gains = self._grow(min_samples_leaf=3).feature_importances_
        ranked = (self.sources[place] for place in np.argsort(-gains, kind="stable"))
        return list(dict.fromkeys(ranked))[:count]

    def tree(self) -> Branch:
        least = max(1, len(self.y) // 100)
        model = self._grow(max_depth=_DEPTH, max_leaf_nodes=_LEAVES, min_samples_leaf=least)
        return self._branch(model, Outline(model, None, "{:.10g}".format).nodes(None)[0])

    def _branch(self, model: Any, node: Node) -> Branch:
        value = model.tree_.value[node.number, 0]
        branches = [self._branch(model, child) for child in node.children]
        return Branch(
            self._condition(model.tree_, node),
            float(model.tree_.n_node_samples[node.number] / len(self.y)),
            self.labels[model.classes_[value.argmax()]] if self.labels else float(value[0]),
            float(value.max()) if self.labels else None,
            [] if self.labels and _say_the_same(branches) else branches,
        )

    def _condition(self, tree: Any, node: Node) -> str:
        if node.parent is None or node.parent.column is None:
            return "all rows"
        title, cells = self.titles[node.parent.column], self.X[:, node.parent.column]
        (relation, operand), left = node.condition, node is node.parent.children[0]
        if cells.dtype == pl.Boolean:
            name = self.sources[node.parent.column]
            return title.replace(f"{name} has", f"{name} lacks", 1) if left else title
        if not cells.dtype.is_numeric():
            return f"{title} {relation.replace('!=', '≠')} {operand}"
        if not (cells > float(operand)).any():
            return f"{title} is {'known' if left else 'missing'}"
        gaps = cells.has_nulls() and left == bool(tree.missing_go_to_left[node.parent.number])
        return f"{title} {'≤' if left else '>'} {operand}{' or missing' * gaps}"
