"""A tree on Matplotlib axes."""

import re
from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit.tree._boxes import Boxes, Markup
from briskfit.tree._fonts import families_for
from briskfit.tree._outline import Node

# The share of its cell's width and height that a box may fill when arrows carry labels, and that
# such a label may. Halfway along, neighbouring arrows are half a cell apart.
_BOX_ROOM, _LABEL_ROOM = (0.92, 0.55), (0.5, 0.3)


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
    fill_colors: Any = None,
) -> list[Any]:
    """Draw a tree, and return the annotations that make it up.

    Parameters
    ----------
    decision_tree : a fitted estimator with a ``tree_``
    max_depth : int, default=None
        Deeper nodes are shown as "(...)".
    feature_names : list of str, default=None
        By default, the columns' names if the tree was fitted on a data frame.
    class_names : list of str or bool, default=None
        Names for each box's commonest class; True numbers the classes and False leaves them out.
        By default the labels are shown when the columns' names come from the tree too.
    label : {"all", "root", "none"}, default="all"
        Which boxes say what their numbers are.
    filled : bool, default=False
        Whether to colour boxes by class, or by value.
    impurity, node_ids : bool
        Whether boxes show their impurity, and their number.
    proportion : bool, default=False
        Whether to show shares in place of counts.
    rounded : bool, default=False
        Whether boxes have round corners.
    precision : int, default=3
        Digits after the point.
    ax : Axes, default=None
        Cleared and drawn on. By default, the current axes.
    fontsize : float, default=None
        By default, the largest at which the boxes fit.
    fill_colors : list of Matplotlib colours, default=None
        One for each class, or one in all for numbers.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from briskfit.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor().fit([[1], [3]], [10, 20])
    >>> print(plot_tree(tree, impurity=False, ax=Figure().subplots())[0].get_text())
    x[0] <= 2.0
    samples = 2
    value = 15.0
    """
    boxes = Boxes("plot_tree", locals(), Markup())
    boxes.outline.expect_columns(spare=True)
    nodes, multiway = boxes.outline.nodes(max_depth), boxes.outline.multiway
    words = {node: "\n  (...)  \n" if node.hidden else boxes.words(node) for node in nodes}
    arrows = {node: boxes.arrow(node) for node in nodes[1:] if multiway}
    fills = {node: boxes.colour(node) for node in nodes if filled}

    import matplotlib.pyplot as plt

    ax = plt.gca() if ax is None else ax
    ax.clear()
    ax.set_axis_off()
    cells = np.column_stack([spread_out(nodes), [node.depth for node in nodes]])
    grid = cells.max(axis=0) + 1
    spots = dict(zip(nodes, map(tuple, abs([0, 1] - (cells + 0.5) / grid)), strict=True))
    families = families_for("".join([*words.values(), *arrows.values()]))
    font = {"fontsize": fontsize, "fontfamily": families, "parse_math": False, "usetex": False}
    shape = {"boxstyle": "round"} if rounded else {}
    arrow = {"arrowstyle": "<-", "edgecolor": plt.rcParams["text.color"]}
    rooms: dict[Any, Any] = {}  # per annotation, the share of a cell that it may fill

    def write(node: Node, text: str, *points: Any, room: Any = None, **style: Any) -> None:
        style = {"zorder": 100 - 10 * node.depth, "xycoords": "axes fraction", **font, **style}
        rooms[ax.annotate(text, *points, **style)] = room

    for node in nodes:
        here, above = spots[node], spots[node.parent or node]
        fill = "grey" if node.hidden else fills.get(node, ax.get_facecolor())
        box = {"ha": "center", "va": "center", "bbox": {**shape, "fc": fill}}
        room = _BOX_ROOM if multiway else (1, 1)
        write(node, words[node], above, here, room=room, arrowprops=arrow, **box)
        if node.parent is None:
            continue
        halfway = tuple(np.mean([here, above], axis=0))
        if multiway:
            box["bbox"] = {"boxstyle": "square,pad=0.1", "fc": ax.get_facecolor(), "ec": "none"}
            write(node.parent, arrows[node], halfway, room=_LABEL_ROOM, **box)
        elif node.depth == 1 and not node.hidden:
            holds = node is node.parent.children[0]
            write(node, "True  " if holds else "  False", halfway, ha="right" if holds else "left")
    if fontsize is None:
        _fit_font(ax, rooms, grid)
    return list(rooms)


def spread_out(nodes: list[Node]) -> Array:
    """The horizontal place, from 0, of each node of a tree in preorder.

    As in Reingold and Tilford's tidy trees, each subtree is pushed against those to its left until
    they are 1 apart on some level, and a parent stands midway over its children.
    """
    edges: dict[Node, tuple[Array, Array]] = {}  # a subtree's extremes per level, from its root
    places = {nodes[0]: 0.0}  # at first, from the parent
    for node in reversed(nodes):
        left = right = np.empty(0)
        shifts = []
        for child in node.children:
            its_left, its_right = edges.pop(child)
            shared = min(len(right), len(its_left))
            shifts.append((right[:shared] - its_left[:shared] + 1).max(initial=0))
            left = np.concatenate([left, its_left[shared:] + shifts[-1]])
            right = np.concatenate([its_right + shifts[-1], right[shared:]])
        middle = max(shifts, default=0) / 2
        places.update(zip(node.children, np.subtract(shifts, middle), strict=True))
        edges[node] = np.append(0, left - middle), np.append(0, right - middle)
    for node in nodes:
        for child in node.children:
            places[child] += places[node]
    return np.array([places[node] for node in nodes]) - edges[nodes[0]][0].min()


def _fit_font(ax: Any, rooms: dict[Any, Any], grid: Array) -> None:
    """Give all annotations the largest font at which each stays within its room."""
    from matplotlib.backends.backend_agg import RendererAgg

    ruler, cell = RendererAgg(1, 1, ax.figure.dpi), ax.get_window_extent().size / grid
    sizes = []
    measured: set[Any] = set()
    for annotation, room in rooms.items():
        # Measuring is slow, and digits are equally wide: so most boxes have nothing new to tell.
        lines = re.sub("[0-9]", "0", annotation.get_text()).split("\n")
        shapes = {(room, each) for each in [*lines, len(lines)]}
        if room is not None and not shapes <= measured:
            measured |= shapes
            annotation.update_bbox_position_size(ruler)
            extent = annotation.get_bbox_patch().get_window_extent().size
            sizes.append(annotation.get_fontsize() * (cell * room / extent).min())
    size = min(sizes)
    for annotation in rooms:
        annotation.set_fontsize(size)
