"""The ``cluster`` command."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from briskfit.cli._console import plain_errors, remark, remarking_once, result, working
from briskfit.cli._large import Memory, within
from briskfit.cli._paths import File, shown, stem
from briskfit.cli._predict import Out, Verbatim, check_out, write_row_batches
from briskfit.cli._reading import reads_a_table, split_list
from briskfit.cli._reporting import Report, check_report, write_report


@reads_a_table
def cluster(
    file: File,
    reading: Any,
    k: Annotated[
        int | None, Option("--k", "-k", metavar="N", min=2, help="By default, the best to 10.")
    ] = None,
    use: Annotated[list[str] | None, Option(metavar="A,B,...", help="The only columns.")] = None,
    drop: Annotated[
        list[str] | None, Option(metavar="A,B,...", help="Columns to leave out.")
    ] = None,
    out: Out = None,
    report: Report = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="For every draw.")] = 0,
    verbatim: Verbatim = False,
    memory: Memory = None,
) -> None:
    """Group similar rows, label each row and describe each group."""
    from briskfit import auto
    from briskfit.report import _words, cluster_page
    from briskfit.tables._problems import counted, quoted

    report = report or Path(out.parent if out else "", f"{stem(file, 'input')}-clusters.html")
    check_out(out, file)
    check_report(report)
    columns: Any = {"use": split_list(use), "drop": split_list(drop)}
    rows_on_screen = out is None and sys.stdout.isatty()
    note = remarking_once()
    with within(memory) as limit, working("Reading", shown=not rows_on_screen) as steps:
        write = partial(write_row_batches, file=file, out=out, verbatim=verbatim, limit=limit)
        with plain_errors(shown(file)):
            found, table = auto.cluster_files(
                file, write, k, reading, **columns, seed=seed, memory=limit, steps=steps, tell=note
            )
        steps("Drawing")
        page = cluster_page(found, table, f"Clusters in {Path(shown(file)).name}")
    for each in table.notes:
        note(each)
    for name, reason in {} if use else found.left_out.items():
        remark(f"Left out column {quoted(name)}: {reason}.")
    tell = remark if out is None else result  # standard output may be taken by the rows
    tell(_words.cluster_headline(found))
    for number, (size, traits) in enumerate(zip(found.sizes, found.traits, strict=True), 1):
        tell(f"Cluster {number}, {counted(size, 'row')}")
        for trait in traits:
            tell(f"  {trait}")
    write_report(page, report)
