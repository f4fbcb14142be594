"""Fill in the templates. Everything but the pictures is escaped on its way in."""

from typing import Any

import jinja2

import briskfit
from briskfit.auto._cluster import Clustering
from briskfit.auto._diagnostics import diagnose
from briskfit.auto._evaluation import Evaluation
from briskfit.auto._findings import describe_columns
from briskfit.auto._training import Training
from briskfit.report import _words
from briskfit.report._pictures import cluster_pictures, model_pictures
from briskfit.tables._reading import Table
from briskfit.tree._outline import printable


def model_page(result: Training | Evaluation, title: str = "Report") -> str:
    """The HTML report on what `briskfit.auto.train` or `briskfit.auto.evaluate` returned."""
    shown = diagnose(result)
    found = shown.findings
    return _render(
        "model.html",
        title=title,
        shown=shown,
        found=found,
        pictures=model_pictures(shown),
        columns=found.columns,
        left_out=found.left_out,
        target=found.target,
    )


def cluster_page(found: Clustering, table: Table, title: str = "Clusters") -> str:
    """The HTML report on what `briskfit.auto.cluster` found in ``table``."""
    return _render(
        "clusters.html",
        title=title,
        found=found,
        table=table,
        pictures=cluster_pictures(found),
        columns=describe_columns(table),
        left_out=found.left_out,
        target=None,
    )


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("briskfit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "number": _words.number,
        "percent": _words.percent,
        "score": _words.score,
    }
    page = environment.get_template(template)
    return printable(page.render(values, words=_words, version=briskfit.__version__))
