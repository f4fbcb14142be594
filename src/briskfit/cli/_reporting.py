"""Write a command's report, and say where it went."""

from pathlib import Path
from typing import Annotated

from typer import Option

from briskfit.cli._console import plain_errors, remark
from briskfit.cli._paths import check_destination

Report = Annotated[Path | None, Option(metavar="NAME.html", help="Where to write the report.")]


def check_report(path: Path) -> None:
    with plain_errors():
        if path.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"A report's name ends in .html, and {path} does not.")
        if not path.is_dir():
            check_destination(path)


def write_report(page: str, path: Path) -> None:
    from briskfit.report import save_page

    with plain_errors(path):
        written = save_page(page, path)
    kept = "" if written == path else f", as {path} is not briskfit's to replace"
    remark(f"Wrote the report to {written}{kept}.")
