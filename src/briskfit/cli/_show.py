"""The ``show`` command."""

from collections.abc import Iterator
from typing import Any

import briskfit
from briskfit.cli._console import plain_errors, result
from briskfit.cli._paths import Model


def show(model: Model) -> None:
    """Say what a model is, what it expects and how it scored."""
    from briskfit.auto import TableModel, TaggerModel

    with plain_errors(model):
        loaded = briskfit.load(model)
    trained = isinstance(loaded, TableModel | TaggerModel)
    for line in _trained(loaded) if trained else _saved_from_python(loaded):
        result(line)


def _trained(model: Any) -> Iterator[str]:
    from briskfit.report import _words
    from briskfit.tables._problems import counted, listed, quoted

    found, tagger = model.findings, model.findings.task == "tags"
    answers = "a number" if model.labels is None else f"one of {listed(model.labels, 20)}"
    settings = f" ({_words.settings(found.settings)})" if found.settings else ""
    yield f"Predicts {quoted(found.target)}: {answers}"
    yield f"Model: {found.learner}{settings}"
    yield f"Trained on {counted(found.rows, 'word' if tagger else 'row')}"
    yield ""
    if tagger:
        yield "Expects a sentence on each line, or CoNLL-U"
    else:
        yield f"Expects {counted(len(model.schema.types), 'column')}:"
        for column in found.columns:
            if column.name in model.schema.types:
                yield f"  {column.name}: {column.kind}, {_words.contents(column)}".rstrip(", ")
        for name, reason in found.left_out.items():
            yield f"Left out {quoted(name)}: {reason}"
    yield ""
    yield from _words.verdict(found)
    yield from (f"Warning: {warning}" for warning in found.warnings)


def _saved_from_python(model: Any) -> Iterator[str]:
    from briskfit.tables._problems import counted, listed

    yield from f"Model: {model!r}".splitlines()
    if hasattr(model, "classes_"):
        yield f"Predicts one of {listed(list(model.classes_), 20)}"
    if hasattr(model, "n_features_in_"):
        names = listed(list(getattr(model, "feature_names_in_", ())), 100)
        yield f"Expects {counted(model.n_features_in_, 'column')}: {names}".rstrip(": ")
    yield "It was saved from Python, so it carries no scores."
