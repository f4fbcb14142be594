"""A fitted tree in words, whatever grew it: what the text, Graphviz and Matplotlib all show."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from briskfit._core.kernel import Array

_MOST_LISTED = 8  # categories in one condition
_LONGEST_CATEGORY = 60  # characters
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

#: What a row's cell must satisfy to take a branch, as a relation and its operand: ("<=", "2.45").
Condition = tuple[str, str]


@dataclass(eq=False)
class Node:
    number: int
    depth: int = 0
    parent: "Node | None" = None
    condition: Condition = ("", "")  # on the parent's column
    column: int | None = None  # None at a leaf
    hidden: bool = False  # just below the depth shown, and standing for its whole subtree
    children: list["Node"] = field(default_factory=list)


class Outline:
    """Reads any estimator with a ``tree_``: binary, ours or scikit-learn's, or multiway."""

    def __init__(self, model: Any, feature_names: Any, spell: Callable[[float], str]) -> None:
        """``spell`` writes a threshold."""
        check_is_fitted(model)
        if not hasattr(model, "tree_"):
            raise TypeError(
                f"{type(model).__name__} is not a single tree. For an ensemble, pass one of its "
                "estimators_; for a search, its best_estimator_; for a pipeline, its last step."
            )
        self.tree, self.spell = model.tree_, spell
        self.criterion = getattr(model, "criterion", "impurity")
        self.multiway = hasattr(self.tree, "branches")
        self.categories: Any = getattr(model, "_categories", None)
        self.classes = class_labels(model) if is_classifier(model) else None
        if feature_names is None:
            unnamed = getattr(model, "_column_names", None)
            feature_names = getattr(model, "feature_names_in_", unnamed)
        self.columns = None if feature_names is None else list(map(printable, feature_names))

    def expect_columns(self, *, spare: bool = False) -> None:
        """Raise unless every column has a name. With ``spare``, there may be more names."""
        wanted = self.tree.n_features
        given = wanted if self.columns is None else len(self.columns)
        if given < wanted or (given > wanted and not spare):
            raise ValueError(f"feature_names has {given} names for {wanted} columns.")

    def nodes(self, max_depth: int | None) -> list[Node]:
        """The nodes in preorder, down to those that are hidden."""
        found = []
        pending: list[tuple[Node, dict[int, Array]]] = [(Node(0), {})]
        while pending:
            node, possible = pending.pop()  # per column, the categories that can get this far
            found.append(node)
            node.hidden = max_depth is not None and node.depth > max_depth
            if not (children := self._children(node.number)):
                continue
            node.column = column = int(self.tree.feature[node.number])
            if node.hidden:
                continue
            narrowed = [possible] * len(children)
            if self.multiway:
                conditions = self._branch_conditions(node.number, column)
            elif np.isnan(threshold := self.tree.threshold[node.number]):
                sides = self._sides(node.number, column, possible)
                conditions = self._subset_conditions(node.number, column, sides)
                narrowed = [possible | {column: side} for side in sides]
            else:
                conditions = [("<=", self.spell(threshold)), (">", self.spell(threshold))]
            for child, condition in zip(children, conditions, strict=True):
                node.children.append(Node(child, node.depth + 1, node, condition))
            pending += zip(node.children[::-1], narrowed[::-1], strict=True)
        return found

    def count_levels(self, number: int) -> int:
        """The levels of the subtree at a node, counting its own."""
        level, count = [number], 0
        while level:
            level, count = [child for each in level for child in self._children(each)], count + 1
        return count

    def _children(self, number: int) -> list[int]:
        if self.multiway:
            return list(self.tree.branches(number))
        left = int(self.tree.children_left[number])
        return [] if left < 0 else [left, int(self.tree.children_right[number])]

    def _branch_conditions(self, number: int, column: int) -> list[Condition]:
        keys = self.tree.key[self.tree.branches(number)]
        missing, keys = [("is", "missing")] * int(np.isnan(keys[-1])), keys[~np.isnan(keys)]
        if not self.tree.by_range[number]:
            return [("=", name) for name in self._names(column, keys.astype(int))] + missing
        if not (cuts := list(map(self.spell, keys[:-1]))):
            return [("is", "not missing"), *missing]
        between = [("in", f"({cuts[at]}, {cuts[at + 1]}]") for at in range(len(cuts) - 1)]
        return [("<=", cuts[0]), *between, (">", cuts[-1]), *missing]

    def _sides(self, number: int, column: int, possible: dict[int, Array]) -> list[Array]:
        codes = possible.get(column, np.arange(len(self.categories.of(column))))
        goes_left = np.isin(codes, self.tree.left_categories(number))
        return [codes[goes_left], codes[~goes_left]]

    def _subset_conditions(self, number: int, column: int, sides: list[Array]) -> list[Condition]:
        """List the side that missing cells don't take, unless only the other fits in full."""
        with_missing = 0 if self.tree.missing_go_to_left[number] else 1
        listed, extra = 1 - with_missing, []
        if not len(sides[listed]):
            conditions = [("is", "missing"), ("is", "not missing")]
            listed = with_missing
        else:
            if len(sides[with_missing]) < _MOST_LISTED < len(sides[listed]):
                listed, extra = with_missing, ["(missing)"]
            names = self._names(column, sides[listed][:_MOST_LISTED]) + extra
            if (more := len(sides[listed]) - _MOST_LISTED) > 0:
                names.append(f"... {more:,} more")
            if len(names) == 1:
                conditions = [("=", names[0]), ("!=", names[0])]
            else:
                conditions = [(word, f"{{{', '.join(names)}}}") for word in ("in", "not in")]
        return conditions[::-1] if listed else conditions

    def _names(self, column: int, codes: Array) -> list[str]:
        return [_category_name(value) for value in self.categories.of(column)[codes]]


def class_labels(model: Any) -> Any:
    """A classifier's real labels. A forest's member has numbers in ``classes_``."""
    return getattr(model, "_class_names", model.classes_)


def printable(name: Any) -> str:
    """A name with its control characters spelled out, other than line breaks."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(name))


def _category_name(value: Any) -> str:
    name = str(value).removesuffix(".0") if isinstance(value, float) else printable(value)
    if len(name) > _LONGEST_CATEGORY:
        name = f"{name[: _LONGEST_CATEGORY // 2]}...{name[-_LONGEST_CATEGORY // 3 :]}"
    return f'"{name}"' if not name or ", " in name or name != name.strip() else name
