"""The ``predict`` command."""

import io
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from briskfit.cli._console import (
    explaining_compilation,
    plain_errors,
    remark,
    result,
    result_bytes,
    working,
)
from briskfit.cli._large import Memory, within
from briskfit.cli._loading import load_trained
from briskfit.cli._paths import Model, check_destination, shown
from briskfit.cli._reading import reads_a_table

Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="A .csv, .tsv, .xlsx, .parquet, .json or .jsonl file."),
]
Verbatim = Annotated[
    bool, Option("--verbatim", help="Don't escape cells that a spreadsheet would run.")
]


@reads_a_table
def predict(
    model: Model,
    reading: Any,
    file: Annotated[
        str | None,
        Argument(metavar="FILE", help="A table, a tagger's sentences, or - for standard input."),
    ] = None,
    out: Out = None,
    ask: Annotated[bool, Option("--ask", help="Type in one row, in place of FILE.")] = False,
    threshold: Annotated[
        float | None,
        Option(metavar="P", min=0, max=1, help="The least probability for the positive class."),
    ] = None,
    verbatim: Verbatim = False,
    memory: Memory = None,
) -> None:
    """Write a table's rows with predictions, by default as CSV to standard output."""
    if ask == (file is not None):
        raise BadParameter("Give either FILE or --ask.")
    predict_file(model, file, reading, out, verbatim, threshold, memory)


def predict_file(
    model_file: Path,
    file: str | None,
    reading: Any,
    out: Path | None,
    verbatim: bool,
    threshold: float | None = None,
    memory: str | None = None,
) -> None:
    """With no ``file``, ask for the input."""
    from briskfit.auto import TaggerModel, predict_files
    from briskfit.cli._asking import ask_row, tell_answer

    check_out(out, file or "-", model_file)
    model = load_trained(model_file)
    with plain_errors():
        _explain_threshold(model, threshold)
    if isinstance(model, TaggerModel):
        _tag(model, file, reading.encoding, out, verbatim)
        return
    if file is not None:
        rows_on_screen = out is None and sys.stdout.isatty()
        with within(memory) as limit, working("", shown=not rows_on_screen) as steps:
            show = steps("Predicting")
            batches = predict_files(
                model, file, reading, memory=limit, threshold=threshold, tell=remark, progress=show
            )
            write_row_batches(batches, file, out, verbatim, limit)
        return
    with plain_errors(), explaining_compilation():
        table = model.read(ask_row(model, reading), reading)
        for note in table.notes:
            remark(note)
        rows = model.annotate(table, threshold)
    tell_answer(model, rows.row(0)[table.cells.frame.width :])
    if out is not None:
        write_rows(rows, out, verbatim)


def _explain_threshold(model: Any, threshold: float | None) -> None:
    from briskfit.tables._problems import quoted

    if threshold is None:
        return
    if model.findings.positive is None:
        raise ValueError("--threshold is for a model of exactly two classes, and this is not one.")
    remark(f"Predicting {quoted(model.findings.positive)} from a probability of {threshold:g} up.")


def _tag(
    model: Any, file: str | None, encoding: str | None, out: Path | None, verbatim: bool
) -> None:
    from briskfit.auto import tag_text
    from briskfit.cli._asking import prompt

    with plain_errors():
        source = io.StringIO(prompt("Sentence")) if file is None else file
    with plain_errors(file and shown(file)), working("Tagging"):
        words = tag_text(model, source, "utf-8" if file is None else encoding)
    if out is not None:
        write_rows(words, out, verbatim)
        return
    tagged = words.with_columns(word=words["word"] + "/" + words["tag"])
    for line in tagged.group_by("sentence", maintain_order=True).agg("word")["word"].list.join(" "):
        result(line)


def check_out(out: Path | None, *inputs: str | Path) -> None:
    from briskfit.tables._writing import output_format

    if out is not None:
        with plain_errors():
            output_format(out)
            check_destination(out, *inputs)


def write_rows(rows: Any, out: Path | None, verbatim: bool) -> None:
    write_row_batches([rows], "-", out, verbatim, sys.maxsize)


def write_row_batches(
    batches: Iterable[Any], file: str, out: Path | None, verbatim: bool, limit: int
) -> None:
    """Faults in making the batches are put down to ``file``, and those in writing to ``out``."""
    from briskfit._core.memory import in_use
    from briskfit.tables._batch_writing import csv_pieces, write_batches
    from briskfit.tables._problems import counted

    written = 0

    def made() -> Iterator[Any]:
        nonlocal written
        with plain_errors(shown(file)):
            for rows in batches:
                written += rows.height
                yield rows

    with plain_errors(out):
        if out is None:
            for piece in csv_pieces(made(), verbatim):
                result_bytes(piece)
        else:
            write_batches(made(), out, limit - in_use(), verbatim=verbatim)
            remark(f"Wrote {counted(written, 'row')} to {out}.")
