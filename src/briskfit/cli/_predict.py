"""The ``predict`` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import briskfit
from briskfit.cli._console import explaining_compilation, plain_errors, remark, result_bytes
from briskfit.cli._paths import File, Model, check_destination, shown
from briskfit.cli._reading import reads_a_table


@reads_a_table
def predict(
    model: Model,
    file: File,
    reading: Any,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .csv, .tsv, .xlsx, .parquet, .json or .jsonl file."),
    ] = None,
    verbatim: Annotated[
        bool, Option("--verbatim", help="Don't escape cells that a spreadsheet would run.")
    ] = False,
) -> None:
    """Write a table's rows with predictions, by default as CSV to standard output."""
    predict_file(model, file, reading, out, verbatim)


def predict_file(
    model_file: Path, file: str, reading: Any, out: Path | None, verbatim: bool
) -> None:
    from briskfit.auto import TableModel
    from briskfit.tables._problems import counted
    from briskfit.tables._writing import csv_bytes, output_format, write_table

    if out is not None:
        with plain_errors():
            output_format(out)
            check_destination(out, file, model_file)
    with plain_errors(model_file):
        model = briskfit.load(model_file)
        if not isinstance(model, TableModel):
            raise ValueError(
                f"It holds a {type(model).__name__}, and predict needs a model from briskfit train."
            )
    with plain_errors(shown(file)), explaining_compilation():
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
