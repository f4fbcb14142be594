"""What each command does: read, call the library, write and print."""

import contextlib
import os
import tempfile
from pathlib import Path

import briskfit
from briskfit.auto import TableModel, TrainOptions, train
from briskfit.auto._sample import deliveries
from briskfit.cli._console import (
    explaining_compilation,
    plain_errors,
    remark,
    result,
)
from briskfit.cli._paths import check_destination, shown, stem
from briskfit.cli._predict import predict_file
from briskfit.cli._reporting import write_report
from briskfit.report import model_page
from briskfit.tables import ReadOptions, load_table, write_table
from briskfit.tables._problems import counted, quoted


def train_file(
    file: str,
    reading: ReadOptions,
    options: TrainOptions,
    out: Path | None,
    report: Path | None = None,
) -> None:
    out = out or Path(f"{stem(file)}.brisk")
    with plain_errors():
        if out.suffix.lower() != ".brisk":  # which also keeps a slip from replacing a table
            raise ValueError(f"A model's name ends in .brisk, and {out} does not.")
        check_destination(out, file)
    with plain_errors(shown(file)), explaining_compilation():
        table = load_table(file, reading)
        for note in table.notes:
            remark(note)
        trained = train(table, options)
        model = trained.model
    for note in model.findings.notes[len(table.notes) :]:
        remark(note)
    for name, reason in model.findings.left_out.items():
        remark(f"Left out column {quoted(name)}: {reason}.")
    with plain_errors(out):
        briskfit.save(model, out)
    for line in _summary(model):
        result(line)
    remark(f"Saved {out}, trained on all {model.findings.rows:,} rows.")
    write_report(
        model_page(trained, f"{out.name}, from {Path(shown(file)).name}"),
        report or out.with_suffix(".html"),
    )


def run_demo() -> None:
    report = Path(
        Path.cwd() if os.access(".", os.W_OK) else tempfile.gettempdir(), "briskfit-demo.html"
    )
    with plain_errors(), tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        past, new, model = "past.csv", "new.csv", Path("past.brisk")
        write_table(deliveries(4_000, seed=1), past)
        write_table(deliveries(5, seed=2).drop("arrival"), new)
        remark("Made up a table of 4,000 deliveries, and five new ones. Which will be late?")
        remark("$ briskfit train past.csv --target arrival")
        train_file(past, ReadOptions(), TrainOptions("arrival"), model, report)
        remark("$ briskfit predict past.brisk new.csv")
        predict_file(model, new, ReadOptions(), None, verbatim=False)


def _summary(model: TableModel) -> list[str]:
    found = model.findings
    task = "a number" if model.labels is None else f"{len(model.labels):,} classes"
    guess = quoted(found.guess) if isinstance(found.guess, str) else f"the mean, {found.guess:.6g}"
    settings = ", ".join(f"{name}={value}" for name, value in found.settings.items())
    columns = counted(len(model.schema.types), "column")
    return [
        f"Target: {quoted(model.schema.target)} ({task}), from {columns}",
        f"Model: {found.learner} ({settings})",
        f"On {counted(found.held_out_rows, 'held-out row')}: {_figures(found.scores)}",
        f"Always guessing {guess}: {_figures(found.baseline)}",
    ]


def _figures(scores: dict[str, float]) -> str:
    return ", ".join(
        f"{name} {value:.5g}" if name == "RMSE" else f"{name} {value:.3f}"
        for name, value in scores.items()
    )
