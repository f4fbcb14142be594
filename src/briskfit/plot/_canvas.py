"""What all pictures share: axes, colours, and names that are shown as they are."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from briskfit._core.kernel import Array
from briskfit.tree._fonts import families_for
from briskfit.tree._outline import printable

#: Okabe and Ito's colours, which the colour-blind can tell apart, and three more.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#d8c800"),
    *("#444444", "#7b4fb8", "#8c564b"),
)
GUIDE = {"color": "#999999", "linestyle": "--", "linewidth": 1}

_LONGEST_NAME = 32
_MOST_WRITTEN, _MOST_TICKS = 20, 40  # cells along a side of a heat map


def axes(ax: Any, x_label: Any = "", y_label: Any = "") -> Any:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    labels = names([x_label, y_label])
    ax.set_xlabel(labels[0], **lettering(labels))
    ax.set_ylabel(labels[1], **lettering(labels))
    return ax


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def names(values: Iterable[Any]) -> list[str]:
    """Each on one short line. The end of a long name is kept, as names often differ only there."""
    texts = (printable(value).replace("\n", " ") for value in values)
    half = _LONGEST_NAME // 2
    return [each if len(each) <= 2 * half else f"{each[:half]}…{each[-half:]}" for each in texts]


def lettering(texts: list[str]) -> dict[str, Any]:
    """Text properties under which any script shows, and ``$5 to $9`` is no formula."""
    return {"fontfamily": families_for("".join(texts)), "parse_math": False, "usetex": False}


def legend(ax: Any, handles: list[Any], texts: list[str], **place: Any) -> None:
    # Matplotlib may skip a name that starts with an underscore, so the names go in afterwards.
    box = ax.legend(handles, ["-"] * len(texts), framealpha=0.8, edgecolor="none", **place)
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set(text=text, **lettering(texts))


def heat_map(
    ax: Any, values: Array, shades: Array, rows: Iterable[Any], columns: Iterable[Any], form: str
) -> None:
    """A grid of ``values``, the darker the nearer their ``shades`` are to 1."""
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for axis, texts in ((ax.yaxis, names(rows)), (ax.xaxis, names(columns))):
        step = -(-len(texts) // _MOST_TICKS)
        slanted = axis is ax.xaxis and len("".join(texts)) > _MOST_TICKS
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axis.set_ticks(range(0, len(texts), step), texts[::step], **lettering(texts), **slant)
    if max(values.shape) <= _MOST_WRITTEN:
        size = "medium" if max(values.shape) <= _MOST_WRITTEN // 2 else "x-small"
        for row, column in np.argwhere(np.isfinite(values)):
            ink = "white" if shades[row, column] > 0.6 else "black"
            text = format(values[row, column], form)
            ax.text(column, row, text, ha="center", va="center", color=ink, size=size)
