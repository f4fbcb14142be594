"""The files that commands read and write."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument

File = Annotated[
    str,
    Argument(metavar="FILE", help="A table, a pattern of them in quotes, or - for standard input."),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file that train saved.")]

_PACKED = (".gz", ".bz2", ".xz", ".zip")


def shown(file: str) -> str:
    return "standard input" if file == "-" else file


def stem(file: str, default: str = "model") -> str:
    """The name, without folder or ending, after which an input's results are called."""
    path = Path(default if file == "-" else Path(file).absolute().name or default)
    name = (path.with_suffix("") if path.suffix.lower() in _PACKED else path).stem
    if Path(file).exists() or not (pattern := re.search(r"[*?[]", name)):
        return name
    return name[: pattern.start()].rstrip("-_. ") or default


def check_destination(out: Path, *inputs: str | Path) -> None:
    """Refuse before the work, not after it."""
    if not out.parent.is_dir():
        raise ValueError(f"There is no folder {out.parent} to write {out.name} in.")
    if out.is_dir():
        raise ValueError(f"{out} is a folder; --out takes a file's name.")
    from briskfit.tables._batches import find_files

    files = (file for each in inputs for file in find_files(str(each)))
    if out.is_file() and any(Path(file).exists() and out.samefile(file) for file in files):
        raise ValueError(f"{out} is an input of this command; choose another --out.")
