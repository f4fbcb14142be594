"""The ``evaluate`` command."""

from pathlib import Path
from typing import Any

from briskfit.cli._console import plain_errors, remark, result, working
from briskfit.cli._large import Memory, within
from briskfit.cli._loading import load_trained
from briskfit.cli._paths import File, Model, shown, stem
from briskfit.cli._reading import reads_a_table
from briskfit.cli._reporting import Report, check_report, write_report


@reads_a_table
def evaluate(
    model: Model, file: File, reading: Any, report: Report = None, memory: Memory = None
) -> None:
    """Score a model on a table that has the answers, and write a report."""
    from briskfit import auto
    from briskfit.report import _words, model_page

    if report is not None:
        check_report(report)
    trained = load_trained(model)
    with within(memory) as limit, plain_errors(shown(file)), working("Scoring") as steps:
        if isinstance(trained, auto.TaggerModel):
            evaluation = auto.evaluate(trained, file, reading)
        else:
            show = steps("Scoring")
            evaluation = auto.evaluate_files(trained, file, reading, memory=limit, progress=show)
        found = evaluation.findings
        for note in found.notes + found.warnings:
            remark(note)
        for line in _words.verdict(found):
            result(line)
        result(f"In training, on held-out rows: {_words.scores(trained.findings.scores)}")
        steps("Drawing")
        page = model_page(evaluation, f"{model.name} on {Path(shown(file)).name}")
    write_report(page, report or model.with_name(f"{model.stem}-on-{stem(file, 'input')}.html"))
