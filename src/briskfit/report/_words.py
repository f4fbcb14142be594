"""Findings in plain sentences, for the page and for the terminal."""

import math
from typing import Any

from briskfit.auto._cluster import Clustering
from briskfit.auto._findings import ColumnReport, Findings
from briskfit.auto._metrics import METRICS
from briskfit.auto._probes import LearningCurve
from briskfit.tables._problems import counted, listed, quoted

_SCORED_ON = {
    "random": "{} that it had not seen",
    "groups": "{} from groups that it had not seen",
    "latest": "the latest {}, which it had not seen",
    "test file": "{} of a separate file",
    "training file": "{} that it was trained on",
}
_WEAK_SILHOUETTE, _CLEAR_SILHOUETTE = 0.25, 0.7  # an even spread with no groups reaches 0.6


def number(value: float) -> str:
    """About four digits, with no exponent in the everyday range.

    >>> [number(each) for each in (45965.2, 3.14159, 0.5, 2e-9)]
    ['45,965', '3.142', '0.5', '2e-09']
    """
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1_000 <= abs(value) < 1e15 else f"{value:z.4g}"


def score(value: float | None, metric: str = "") -> str:
    if value is None or math.isnan(value):
        return "–"
    if metric in ("RMSE", "MAE"):
        return number(value)
    return f"{value:.5f}" if 0.999 < value < 1 or 0 < value < 0.001 else f"{value:z.3f}"


def percent(share: float) -> str:
    """With enough digits that only a perfect share reads as 100%."""
    digits = 1 if not 0.999 < share < 1 else 1 - math.floor(math.log10(100 * (1 - share)))
    return f"{share:z.{digits}%}"


def scores(values: dict[str, float]) -> str:
    return ", ".join(f"{metric} {score(value, metric)}" for metric, value in values.items())


def settings(values: dict[str, Any]) -> str:
    spelled = {name: number(v) if isinstance(v, float) else v for name, v in values.items()}
    return ", ".join(f"{name}={value}" for name, value in spelled.items())


def guess(found: Findings) -> str:
    if found.task == "numbers":
        return f"always guessing the mean, {number(float(found.guess))},"
    return f"always guessing {quoted(found.guess)}"


def headline(found: Findings) -> str:
    """The result in one sentence."""
    metric, target = found.metric, quoted(found.target)
    ours, theirs = found.scores[metric], found.baseline[metric]
    rows = counted(found.held_out_rows, "word" if found.task == "tags" else "row")
    rows = _SCORED_ON.get(found.held_out_by, "{}").format(rows)
    if metric == "accuracy":
        return (
            f"The model gets {target} right for {percent(ours)} of {rows}; "
            f"{guess(found)} gets {percent(theirs)}."
        )
    if metric in ("RMSE", "MAE"):
        return (
            f"The model is typically off by {number(ours)} ({metric}) in {target}, on {rows}; "
            f"{guess(found)} is off by {number(theirs)}."
        )
    return (
        f"The model's {metric} for {target} is {score(ours)}, on {rows}; "
        f"{guess(found)} scores {score(theirs)}."
    )


def doubt(found: Findings) -> str:
    metric = found.metric
    if found.interval[0] == found.interval[1]:
        return "These rows are too few, or too alike, to give an interval."
    low, high = (percent(v) if metric == "accuracy" else score(v, metric) for v in found.interval)
    sign = METRICS[metric].sign
    clear = min(sign * end for end in found.interval) > sign * found.baseline[metric]
    return f"The 95% interval is {low} to {high}" + (
        "." if clear else ", so the model is not clearly better than guessing."
    )


def advice(curve: LearningCurve, found: Findings) -> list[str]:
    """What to try, given the learning curve."""
    tips = {
        "overfitted": [
            "Hold the model back: --models with a simpler learner, or --grid with stronger limits.",
            "Use fewer columns, with --drop or --select-features.",
        ],
        "underfitted": [
            "Add columns that say more about the target; these say little.",
            "Check under “How each column was read” that numbers and dates were recognised.",
            "Allow a longer search, with --time.",
        ],
        "fine": ["New columns are likelier to help than other settings."],
    }[curve.verdict]
    if curve.climbing:
        tips.insert(0, "Gather more rows: the held-out score was still improving.")
    if curve.verdict == "overfitted" and found.held_out_by != "random":
        tips.append("The held-out rows were no random sample, so they may also just differ.")
    return tips


def contents(column: ColumnReport, most: int = 6) -> str:
    """What a column held: its range, or its commonest values."""
    if column.kind != "category":
        return " to ".join(column.values)
    more = column.distinct - len(shown := column.values[:most])
    return listed(shown, most) + (f" and {more:,} more" if more else "")


def cluster_headline(found: Clustering) -> str:
    quality = (
        "stand well apart"
        if found.silhouette >= _CLEAR_SILHOUETTE
        else "lie close together"
        if found.silhouette >= _WEAK_SILHOUETTE
        else "overlap, so they are a way to slice the table rather than natural groups"
    )
    return (
        f"The {counted(sum(found.sizes), 'row')} fall into {counted(len(found.sizes), 'cluster')} "
        f"that {quality} (silhouette {found.silhouette:z.2f})."
    )


def verdict(found: Findings) -> list[str]:
    """The result in a few lines, for the terminal."""
    return [
        headline(found),
        doubt(found),
        f"Scores: {scores(found.scores)}",
        f"Guessing: {scores(found.baseline)}",
    ]
