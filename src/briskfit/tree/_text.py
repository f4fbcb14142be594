"""A tree as indented rules."""

from typing import Any

from briskfit._core import params as rule
from briskfit.tree._outline import Node, Outline, printable

_RULES = {
    "feature_names": rule.NONE | rule.ARRAY,
    "class_names": rule.NONE | rule.ARRAY,
    "max_depth": rule.NONE | rule.integer(0),
    "spacing": rule.integer(1),
    "decimals": rule.integer(0),
    "show_weights": rule.BOOLEAN,
}


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Write a tree's rules, one branch or leaf to a line.

    Parameters
    ----------
    decision_tree : a fitted estimator with a ``tree_``
    feature_names, class_names : lists of names, default=None
        By default, the names that the tree was fitted with.
    max_depth : int or None, default=10
        Splits below this depth are summed up in one line.
    spacing : int, default=3
        The indentation of each level.
    decimals : int, default=2
        Digits after the point.
    show_weights : bool, default=False
        Whether a leaf also shows the weight of each class.

    Examples
    --------
    >>> from briskfit.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[10], [30]], ["child", "adult"])
    >>> print(export_text(tree, feature_names=["age"]))
    |--- age <= 20.00
    |   |--- class: child
    |--- age >  20.00
    |   |--- class: adult
    """
    rule.check_values("export_text", locals(), _RULES)
    outline = Outline(decision_tree, feature_names, f"{{:.{decimals}f}}".format)
    outline.expect_columns()
    if class_names is not None and outline.classes is not None:
        if len(class_names) != len(outline.classes):
            raise ValueError(
                f"class_names has {len(class_names)} names for {len(outline.classes)} classes."
            )
        outline.classes = list(class_names)

    def line(depth: int, words: str) -> str:
        words = words.replace("\n", "\\n")
        return f"{('|' + ' ' * spacing) * depth}|{'-' * spacing} {words}\n"

    lines = []
    for node in outline.nodes(max_depth):
        if node.parent is not None:
            lines.append(line(node.depth - 1, _branch(outline, node.parent.column, node)))
        if node.column is None:
            lines.append(line(node.depth, _leaf(outline, node.number, show_weights)))
        elif node.hidden:
            levels = outline.count_levels(node.number)
            lines.append(line(node.depth, f"truncated branch of depth {levels}"))
    return "".join(lines)


def _branch(outline: Outline, column: Any, node: Node) -> str:
    name = f"feature_{column}" if outline.columns is None else outline.columns[column]
    relation, operand = node.condition
    return f"{name} {'> ' if relation == '>' else relation} {operand}"


def _leaf(outline: Outline, number: int, show_weights: bool) -> str:
    def listed(numbers: Any) -> str:
        return f"[{', '.join(map(outline.spell, numbers))}]"

    value = outline.tree.value[number]
    if outline.classes is None:
        return f"value: {listed(value[:, 0])}"
    outputs = [outline.classes] if len(value) == 1 else outline.classes
    names = [printable(each[best]) for each, best in zip(outputs, value.argmax(1), strict=True)]
    verdict = f"class: {', '.join(names)}"
    if not show_weights:
        return verdict
    weights = value * outline.tree.weighted_n_node_samples[number]
    return f"weights: {', '.join(map(listed, weights))} {verdict}"
