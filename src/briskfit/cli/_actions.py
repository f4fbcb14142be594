"""What each command does: read, call the library, write and print."""

import contextlib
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
    result_bytes,
)
from briskfit.tables import ReadOptions, load_table, write_table
from briskfit.tables._problems import counted, quoted
from briskfit.tables._writing import csv_bytes, output_format

_PACKED = (".gz", ".bz2", ".xz", ".zip")


def train_file(file: str, reading: ReadOptions, options: TrainOptions, out: Path | None) -> None:
    out = out or _model_name(file)
    with plain_errors():
        if out.suffix.lower() != ".brisk":  # which also keeps a slip from replacing a table
            raise ValueError(f"A model's name ends in .brisk, and {out} does not.")
        _check_destination(out, file)
    with plain_errors(_shown(file)), explaining_compilation():
        table = load_table(file, reading)
        for note in table.notes:
            remark(note)
        model = train(table, options)
    for note in model.findings.notes[len(table.notes) :]:
        remark(note)
    for name, reason in model.findings.left_out.items():
        remark(f"Left out column {quoted(name)}: {reason}.")
    with plain_errors(out):
        briskfit.save(model, out)
    for line in _summary(model):
        result(line)
    remark(f"Saved {out}, trained on all {model.findings.rows:,} rows.")


def predict_file(
    model_file: Path, file: str, reading: ReadOptions, out: Path | None, verbatim: bool
) -> None:
    if out is not None:
        with plain_errors():
            output_format(out)
            _check_destination(out, file, model_file)
    with plain_errors(model_file):
        model = briskfit.load(model_file)
        if not isinstance(model, TableModel):
            raise ValueError(
                f"It holds a {type(model).__name__}, and predict needs a model from briskfit train."
            )
    with plain_errors(_shown(file)), explaining_compilation():
        table = model.read(file, reading)
        for note in table.notes:
            remark(note)
        rows = model.annotate(table)
    with plain_errors(out):
        if out is None:
            result_bytes(csv_bytes(rows, verbatim=verbatim))
        else:
            write_table(rows, out, verbatim=verbatim)
            remark(f"Wrote {counted(rows.height, 'row')} to {out}.")


def run_demo() -> None:
    with plain_errors(), tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        past, new, model = "past.csv", "new.csv", Path("past.brisk")
        write_table(deliveries(4_000, seed=1), past)
        write_table(deliveries(5, seed=2).drop("arrival"), new)
        remark("Made up a table of 4,000 deliveries, and five new ones. Which will be late?")
        remark("$ briskfit train past.csv --target arrival")
        train_file(past, ReadOptions(), TrainOptions("arrival"), model)
        remark("$ briskfit predict past.brisk new.csv")
        predict_file(model, new, ReadOptions(), None, verbatim=False)


def _shown(file: str) -> str:
    return "standard input" if file == "-" else file


def _model_name(file: str) -> Path:
    path = Path("model" if file == "-" else Path(file).absolute().name or "model")
    path = path.with_suffix("") if path.suffix.lower() in _PACKED else path
    return Path(f"{path.stem}.brisk")


def _check_destination(out: Path, *inputs: str | Path) -> None:
    """Refuse before the work, not after it."""
    if not out.parent.is_dir():
        raise ValueError(f"There is no folder {out.parent} to write {out.name} in.")
    if out.is_dir():
        raise ValueError(f"{out} is a folder; --out takes a file's name.")
    if out.is_file() and any(Path(each).exists() and out.samefile(each) for each in inputs):
        raise ValueError(f"{out} is an input of this command; choose another --out.")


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
