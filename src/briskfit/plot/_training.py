"""How a score depends on the rows, the steps, the settings and the columns."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from briskfit.plot._canvas import GUIDE, axes, colour, heat_map, legend, lettering, names


def learning_curve(
    sizes: Any, train_scores: Any, test_scores: Any, *, metric: str = "Score", ax: Any = None
) -> Any:
    """Draw what `briskfit.model_selection.learning_curve` returns.

    Scores have a row per size. With a column per fold, a band shows one standard deviation.
    """
    return _two_curves(axes(ax, "Training rows", metric), sizes, train_scores, test_scores)


def validation_curve(
    values: Any,
    train_scores: Any,
    test_scores: Any,
    *,
    parameter: str = "",
    metric: str = "Score",
    ax: Any = None,
) -> Any:
    """Draw what `briskfit.model_selection.validation_curve` returns for a parameter's values."""
    ax, places = axes(ax, parameter, metric), list(values)
    if not all(isinstance(value, Real) for value in places):
        ax.set_xticks(places := list(range(len(places))), names(values), **lettering(names(values)))
    elif min(places) > 0 and max(places) >= 100 * min(places):
        ax.set_xscale("log")
    return _two_curves(ax, places, train_scores, test_scores)


def _two_curves(ax: Any, places: Any, *both: Any) -> Any:
    lines = []
    for number, scores in enumerate(both):
        if len(scores) != len(places):
            raise ValueError(f"There are {len(places)} points but {len(scores)} rows of scores.")
        folds = np.reshape(scores, (len(places), -1))
        mean, spread, ink = folds.mean(axis=1), folds.std(axis=1), colour(1 - number)
        lines += ax.plot(places, mean, "o-", color=ink, markersize=4)
        if spread.any():
            ax.fill_between(places, mean - spread, mean + spread, color=ink, alpha=0.15, lw=0)
    legend(ax, lines, ["Training rows", "Held-out rows"], loc="best")
    return ax


def loss_curve(models: Any, *, ax: Any = None) -> Any:
    """The training loss after each step, of one model or of a dictionary of them by name.

    A model needs ``loss_curve_`` or boosting's ``train_score_``. A list of losses will do too.

    Examples
    --------
    >>> len(loss_curve({"slow": [9, 8, 7], "fast": [9, 3, 1]}).lines)
    2
    """
    named = models if isinstance(models, Mapping) else {"": models}
    curves = [_losses(model) for model in named.values()]
    ax = axes(ax, "Step", "Loss")
    lines = [ax.plot(np.arange(len(c)) + 1, c, color=colour(n))[0] for n, c in enumerate(curves)]
    if named is models:
        legend(ax, lines, names(named), loc="upper right")
    return ax


def _losses(model: Any) -> Any:
    if not hasattr(model, "fit"):
        return model
    model = model[-1] if hasattr(model, "steps") else model
    if len(getattr(model, "loss_curve_", ())):
        return model.loss_curve_
    if len(getattr(model, "train_score_", ())):
        # Histogram boosting keeps scores, which rise, and classic boosting keeps losses.
        return -model.train_score_ if hasattr(model, "validation_score_") else model.train_score_
    raise ValueError(
        f"This {type(model).__name__} has recorded no losses. Fit it first; histogram boosting "
        "records them only with early_stopping=True."
    )


def search_heat_map(
    search: Any,
    x: str | None = None,
    y: str | None = None,
    *,
    metric: str = "score",
    ax: Any = None,
) -> Any:
    """A fitted search's mean test score over two parameters, the best over any others.

    ``x`` and ``y`` are by default those with the most values. Where the search had several
    metrics, ``metric`` names one.
    """
    results = search.cv_results_
    if f"mean_test_{metric}" not in results:
        known = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
        raise ValueError(f"metric must be one of {known}; got {metric!r}.")
    tried: dict[Any, dict[str, int]] = {}  # per parameter, each value's place
    for candidate in results["params"]:
        for name in candidate:
            if name not in tried:
                tried[name] = _places([each.get(name, "") for each in results["params"]])
    if unknown := {x, y} - {None, *tried}:
        raise ValueError(f"The search tried {list(tried)}, not {unknown.pop()!r}.")
    spare = iter(sorted((n for n in tried if n not in (x, y)), key=lambda n: -len(tried[n])))
    x, y = x or next(spare, ""), y or next(spare, "")
    rows, columns = (tried.get(name, {"": 0}) for name in (y, x))
    best = np.full((len(rows), len(columns)), np.nan)
    for candidate, score in zip(results["params"], results[f"mean_test_{metric}"], strict=True):
        cell = rows[str(candidate.get(y, ""))], columns[str(candidate.get(x, ""))]
        best[cell] = np.fmax(best[cell], score)
    shades = (best - np.nanmin(best)) / (np.nanmax(best) - np.nanmin(best) or 1)
    ax = axes(ax, x, y)
    heat_map(ax, best, shades, rows, columns, ".3g")
    return ax


def _places(values: list[Any]) -> dict[str, int]:
    """Numbers in order, then the other values as they came."""
    ordered = sorted(values, key=lambda value: value if isinstance(value, Real) else np.inf)
    return {text: place for place, text in enumerate(dict.fromkeys(map(str, ordered)))}


def bars(labels: Any, values: Any, *, title: str = "", most: int = 20, ax: Any = None) -> Any:
    """The ``most`` largest in size of some named values: importances, coefficients or scores.

    Examples
    --------
    >>> ax = bars(["age", "sex", "fare"], [0.3, 0.6, 0.1], most=2)
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['sex', 'age']
    """
    labels, values = list(labels), np.ravel(values)
    if len(labels) != len(values):
        raise ValueError(f"There are {len(labels)} labels for {len(values)} values.")
    order = np.argsort(-abs(values), kind="stable")[:most]
    ax, texts = axes(ax, title), names(labels[place] for place in order)
    ax.barh(range(len(order)), values[order], color=colour(0))
    ax.set_yticks(range(len(order)), texts, **lettering(texts))
    ax.yaxis.set_inverted(True)
    return ax


def k_choice(choice: Any, *, score: str = "silhouette", ax: Any = None) -> Any:
    """One score of `briskfit.cluster.choose_k` by k. ``score="inertia"`` draws the elbow."""
    if score not in choice._fields[2:]:
        raise ValueError(f"score must be one of {choice._fields[2:]}; got {score!r}.")
    ax = axes(ax, "Clusters", score.replace("_", " ").capitalize())
    ax.plot(choice.ks, getattr(choice, score), "o-", color=colour(0), markersize=4)
    ax.axvline(choice.k, **GUIDE)
    ax.locator_params("x", integer=True)
    return ax
