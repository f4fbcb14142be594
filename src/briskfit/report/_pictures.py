"""The page's pictures: those of `briskfit.plot`, as inline SVG whose text the browser sets."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup, escape

from briskfit import plot
from briskfit.auto._cluster import Clustering
from briskfit.auto._diagnostics import Diagnostics

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "briskfit",
    "font.size": 9,
    "axes.edgecolor": "#888888",
    "axes.formatter.limits": (-4, 7),
    "path.simplify_threshold": 0.3,
}
_MARGINS = {"left": 0.2, "right": 0.96, "bottom": 0.15, "top": 0.94}
_MOST_DOTS, _MOST_SCORES = 1_000, 200_000


def model_pictures(found: Diagnostics) -> dict[str, Markup]:
    """By title. Large sets of rows are sampled."""
    order = np.random.default_rng(0).permutation(len(found.y))
    drawings: dict[str, Callable[[Any], Any]] = {}
    if found.labels is None:
        pair = found.y[order[:_MOST_DOTS]], found.predictions[order[:_MOST_DOTS]]
        drawings["Errors"] = lambda ax: plot.prediction_error(*pair, ax=ax)
        drawings["Residuals"] = lambda ax: plot.residuals(*pair, ax=ax)
    elif found.findings.task == "classes":
        drawings |= _curves(found, found.labels, order[: _MOST_SCORES // len(found.labels) + 100])
    if found.curve and len(found.curve.sizes) > 1:
        drawings["Learning curve"] = lambda ax: _learning_curve(found, ax)
    return {title: _svg(title, draw) for title, draw in drawings.items()}


def _curves(found: Diagnostics, labels: list[str], rows: Any) -> dict[str, Callable[[Any], Any]]:
    rows = rows[found.y[rows] >= 0]
    truth, shares = np.array(labels, object)[found.y[rows]], found.predictions[rows]
    if len(present := set(truth)) < 2:
        return {}
    positive, bins = found.findings.positive, int(np.clip(len(rows) // 100, 5, 10))
    about: Any = {"classes": labels, "positive": positive if positive in present else None}
    return {
        "ROC": lambda ax: plot.roc_curve(truth, shares, **about, ax=ax),
        "Precision and recall": lambda ax: plot.precision_recall_curve(
            truth, shares, **about, ax=ax
        ),
        "Calibration": lambda ax: plot.calibration_curve(truth, shares, **about, bins=bins, ax=ax),
    }


def _learning_curve(found: Diagnostics, ax: Any) -> None:
    curve: Any = found.curve
    places = np.log(curve.sizes)
    plot.learning_curve(places, curve.training, curve.held_out, metric=found.findings.metric, ax=ax)
    ax.set_xticks(places, [f"{size:,}" for size in curve.sizes])


def cluster_pictures(found: Clustering) -> dict[str, Markup]:
    def draw_map(ax: Any) -> None:
        plot.scatter_by_class(found.map_points, found.labels[found.map_rows], ax=ax)
        ax.set(xlabel="Direction of most spread", ylabel="Second direction", xticks=[], yticks=[])

    pictures = {"Map": _svg("Map", draw_map)}
    if len(found.choice.ks) > 1:
        pictures["Silhouette"] = _svg("Silhouette", lambda ax: plot.k_choice(found.choice, ax=ax))
        pictures["Elbow"] = _svg(
            "Elbow", lambda ax: plot.k_choice(found.choice, score="inertia", ax=ax)
        )
    return pictures


def _svg(title: str, draw: Callable[[Any], Any]) -> Markup:
    import matplotlib
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure

    file = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # a user's own style, such as TeX for text, is for their figures
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((3.7, 3.1))
        draw(figure.subplots(gridspec_kw=_MARGINS))
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        FigureCanvasSVG(figure).print_svg(file, metadata=blank)
    # Matplotlib has escaped the text. Its ids repeat between pictures, so each gets a prefix.
    prefix = re.sub(r"\W", "", title)
    svg = re.sub(r"<[^>]*>", lambda tag: _own_ids(tag[0], prefix), file.getvalue())
    return Markup(f'<svg role="img" aria-label="{escape(title)}"{svg.partition("<svg")[2]}')


def _own_ids(tag: str, prefix: str) -> str:
    return (
        re.sub(r'( id="|href="#|url\(#)', rf"\1{prefix}-", tag)
        if "#" in tag or "id=" in tag
        else tag
    )
