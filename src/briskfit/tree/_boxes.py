"""The words and the colour of each box in a picture of a tree."""

import colorsys
import re
import textwrap
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from briskfit._core import params as rule
from briskfit._core.kernel import Array
from briskfit.tree._outline import Condition, Node, Outline, printable

_LINE_WIDTH = 40  # for lists of categories
_SURELY_ONE_LINE = 40  # characters of a list of values

_SWITCHES = "filled impurity node_ids proportion rounded leaves_parallel rotate special_characters"
_RULES = {
    "out_file": rule.NONE | rule.instance(str) | rule.having("write") | rule.having("__fspath__"),
    "max_depth": rule.NONE | rule.integer(0),
    "feature_names": rule.NONE | rule.ARRAY,
    "class_names": rule.NONE | rule.ARRAY | rule.BOOLEAN,
    "label": rule.one_of("all", "root", "none"),
    "precision": rule.integer(0),
    "fontsize": rule.NONE | rule.real(0),
    "fontname": rule.instance(str),
    "fill_colors": rule.NONE | rule.ARRAY,
    **dict.fromkeys(_SWITCHES.split(), rule.BOOLEAN),
}


class Markup:
    """How a picture's language writes things. This one is plain text."""

    line_break, at_most, number_sign, subscript = "\n", "<=", "#", "[{}]"

    def escape(self, text: str) -> str:
        return text


class Boxes:
    """``options`` are the arguments of `export_graphviz` or `plot_tree`, whichever ``owner`` is."""

    def __init__(self, owner: str, options: Mapping[str, Any], markup: Markup) -> None:
        rule.check_values(owner, options, _RULES)
        self.options, self.markup = dict(options), markup
        self.outline = Outline(options["decision_tree"], options["feature_names"], self._rounded)
        self.tree = self.outline.tree
        named = self.outline.columns is not None and options["feature_names"] is None
        self.goes_further = named or self.outline.multiway  # than scikit-learn's picture
        self.class_names = self._choose_class_names(options["class_names"])

    def _choose_class_names(self, given: Any) -> list[str] | None:
        count, outline = self.tree.n_classes[0], self.outline
        if count == 1 or self.tree.n_outputs > 1:
            return None
        if isinstance(given, bool | np.bool_):
            return [self._symbol("y", number) for number in range(count)] if given else None
        if given is None:
            if not self.goes_further:
                return None
            given = outline.classes
        if len(given) < count:
            raise IndexError(f"class_names has {len(given)} items for {count} classes.")
        return [self.markup.escape(printable(name)) for name in given]

    def _rounded(self, number: float) -> str:
        return str(round(number, self.options["precision"]))

    def _symbol(self, letter: str, index: int) -> str:
        return letter + self.markup.subscript.format(index)

    def condition(self, condition: Condition) -> str:
        relation, operand = condition
        if relation.endswith("in"):
            operand = textwrap.fill(operand, _LINE_WIDTH, break_on_hyphens=False)
        if relation == "<=":
            return f"{self.markup.at_most} {operand}"
        return self.markup.escape(f"{relation} {operand}")

    def arrow(self, node: Node) -> str:
        """The label of the arrow to a node of a multiway tree."""
        relation, operand = node.condition
        bare = relation in ("=", "is", "in")
        return self.markup.escape(operand) if bare else self.condition(node.condition)

    def words(self, node: Node) -> str:
        tree, options, number = self.tree, self.options, node.number
        labelled = options["label"] == "all" or (options["label"] == "root" and number == 0)
        lines = []

        def add(label: str, text: str) -> None:
            lines.append(label + text if labelled else text)

        if options["node_ids"]:
            add("node ", f"{self.markup.number_sign}{number}")
        if node.column is not None:
            lines.append(self._question(node, node.column))
        if options["impurity"]:
            add(f"{self.outline.criterion} = ", self._rounded(tree.impurity[number]))
        rows = tree.n_node_samples[number]
        share = f"{round(100.0 * rows / tree.n_node_samples[0], 1)}%"
        add("samples = ", share if options["proportion"] else str(rows))
        add("value = ", self._value(number))
        if self.class_names is not None:
            add("class = ", self.class_names[tree.value[number].argmax()])
        return self.markup.line_break.join(lines)

    def _question(self, node: Node, column: int) -> str:
        names = self.outline.columns
        name = self._symbol("x", column) if names is None else self.markup.escape(names[column])
        if self.outline.multiway:
            return name
        return f"{name} {self.condition(node.children[0].condition)}"

    def _value(self, number: int) -> str:
        value = self.tree.value[number]
        counted = self.tree.n_classes[0] > 1 and not self.options["proportion"]
        if counted:
            value = value * self.tree.weighted_n_node_samples[number]
            value = value.round(6 + self.options["precision"]) if self.goes_further else value
        whole = counted and not (value % 1).any()
        value = value.astype(int) if whole else value.round(self.options["precision"])
        if value.size == 1:
            return str(value[0, 0])
        if len(value) == 1 and len(line := ", ".join(map(str, value[0]))) <= _SURELY_ONE_LINE:
            return f"[{line}]"
        # NumPy breaks the lines, where it would for an array of bytes.
        printed = str((value[0] if len(value) == 1 else value).astype(bytes))
        bare = re.sub("b?'", "", printed.replace("' b'", ", "))
        return bare.replace("\n ", self.markup.line_break)

    def colour(self, node: Node) -> str:
        """The hue is the commonest class. It pales as that class's lead, or the value, falls."""
        if self._shades is not None:
            hue, strength = self._palette[0], self._shades[node.number]
        else:
            shares = self.tree.value[node.number, 0]
            second, first = np.sort(shares)[-2:]
            hue, strength = self._palette[shares.argmax()], (first - second) / (1 - second)
        channels = (round(strength * channel + (1 - strength) * 255) for channel in hue)
        return f"#{bytes(channels).hex()}"

    @cached_property
    def _shades(self) -> Array | None:
        """From 0 to 1: each node's value or, for several outputs, purity. None for classes."""
        if self.tree.n_outputs == 1 and self.tree.n_classes[0] > 1:
            return None
        levels = self.tree.value.ravel() if self.tree.n_outputs == 1 else -self.tree.impurity
        return (levels - levels.min()) / (np.ptp(levels) or 1)

    @cached_property
    def _palette(self) -> list[list[int]]:
        count, chosen = self.tree.n_classes[0], self.options["fill_colors"]
        if chosen is None:
            degrees = np.arange(25, 385, 360 / count).astype(int)
            colours = [colorsys.hsv_to_rgb(degree % 360 / 360, 0.75, 0.9) for degree in degrees]
        elif len(chosen) != count:
            raise ValueError(f"fill_colors has {len(chosen)} elements but tree has {count} classes")
        else:
            from matplotlib.colors import to_rgb

            colours = list(map(to_rgb, chosen))
        return [[int(255 * channel) for channel in colour] for colour in colours]
