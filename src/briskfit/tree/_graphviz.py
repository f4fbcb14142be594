"""A tree in Graphviz's DOT language."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from briskfit._core.files import replacing
from briskfit.tree._boxes import Boxes, Markup
from briskfit.tree._outline import Node


class _Quoted(Markup):
    line_break, enclosed = "\\n", '"{}"'

    def escape(self, text: str) -> str:
        text = re.sub(r"&(?=#?\w*;)", "&amp;", text)  # Graphviz reads entities here too
        return re.sub(r'(["\\])', r"\\\1", text).replace("\n", self.line_break)


class _Html(Markup):
    line_break, enclosed = "<br/>", "<{}>"
    at_most, number_sign, subscript = "&le;", "&#35;", "<SUB>{}</SUB>"

    def escape(self, text: str) -> str:
        text = html.escape(text, quote=False).replace("\\", "\\\\")  # or \N is the node's name
        return text.replace("\n", self.line_break)


def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
    fill_colors: Any = None,
) -> str | None:
    """Describe a tree for Graphviz to draw, as in ``dot -Tsvg tree.dot -o tree.svg``.

    The parameters not listed here are those of `plot_tree`.

    Parameters
    ----------
    out_file : path, open text file or None, default=None
        Where to write. With None, the text is returned.
    leaves_parallel : bool, default=False
        Whether all leaves lie on the last level.
    rotate : bool, default=False
        Whether the tree grows from left to right.
    special_characters : bool, default=False
        Whether labels are HTML, with "≤" and subscripts.
    fontname : str, default="helvetica"

    Examples
    --------
    >>> from briskfit.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[1], [3]], [10, 20])
    >>> export_graphviz(tree, impurity=False).splitlines()[3]
    '0 [label="x[0] <= 2.0\\\\nsamples = 2\\\\nvalue = 15.0"] ;'
    """
    boxes = Boxes("export_graphviz", locals(), _Html() if special_characters else _Quoted())
    if feature_names is not None and not all(isinstance(name, str) for name in feature_names):
        raise ValueError("feature_names holds something that is not a string.")
    boxes.outline.expect_columns()
    nodes = boxes.outline.nodes(max_depth)
    statements = [*_settings(boxes), *(line for node in nodes for line in _draw(boxes, node))]
    if leaves_parallel:
        statements += _ranks(nodes)
    text = "digraph Tree {\n" + "".join(f"{each} ;\n" for each in statements) + "}"
    if out_file is None:
        return text
    if hasattr(out_file, "write"):
        out_file.write(text)
    else:
        with replacing(out_file) as file:
            file.write(text.encode())
    return None


def _settings(boxes: Boxes) -> Iterator[str]:
    options = boxes.options
    font = f'fontname="{_Quoted().escape(options["fontname"])}"'
    styles = ", ".join(style for style in ("filled", "rounded") if options[style])
    style = f'style="{styles}", color="black", ' if styles else ""
    yield f"node [shape=box, {style}{font}]"
    if options["leaves_parallel"]:
        yield "graph [ranksep=equally, splines=polyline]"
    yield f"edge [{font}]"
    if options["rotate"]:
        yield "rankdir=LR"


def _draw(boxes: Boxes, node: Node) -> Iterator[str]:
    """A node's box, and the arrow to it."""
    markup: Any = boxes.markup
    label = '"(...)"' if node.hidden else markup.enclosed.format(boxes.words(node))
    if boxes.options["filled"]:
        label += f', fillcolor="{"#C0C0C0" if node.hidden else boxes.colour(node)}"'
    yield f"{node.number} [label={label}]"
    if node.parent is None:
        return
    arrow = f"{node.parent.number} -> {node.number}"
    if boxes.outline.multiway:
        arrow += f" [label={markup.enclosed.format(boxes.arrow(node))}]"
    elif node.depth == 1 and not node.hidden:
        holds = node is node.parent.children[0]
        angle = -45 if holds == boxes.options["rotate"] else 45
        arrow += f' [labeldistance=2.5, labelangle={angle}, headlabel="{holds}"]'
    yield arrow


def _ranks(nodes: list[Node]) -> list[str]:
    ranks = defaultdict(list)
    for node in nodes:
        ranks[str(node.depth) if node.children else "leaves"].append(str(node.number))
    return [f"{{rank=same ; {'; '.join(ranks[rank])}}}" for rank in sorted(ranks)]
