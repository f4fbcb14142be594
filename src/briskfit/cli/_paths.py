"""The files that commands read and write."""

from pathlib import Path
from typing import Annotated

from typer import Argument

File = Annotated[str, Argument(metavar="FILE", help="A table, or - for standard input.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file that train saved.")]

_PACKED = (".gz", ".bz2", ".xz", ".zip")


def shown(file: str) -> str:
    return "standard input" if file == "-" else file


def stem(file: str, default: str = "model") -> str:
    """The name, without folder or ending, after which an input's results are called."""
    path = Path(default if file == "-" else Path(file).absolute().name or default)
    return (path.with_suffix("") if path.suffix.lower() in _PACKED else path).stem


def check_destination(out: Path, *inputs: str | Path) -> None:
    """Refuse before the work, not after it."""
    if not out.parent.is_dir():
        raise ValueError(f"There is no folder {out.parent} to write {out.name} in.")
    if out.is_dir():
        raise ValueError(f"{out} is a folder; --out takes a file's name.")
    if out.is_file() and any(Path(each).exists() and out.samefile(each) for each in inputs):
        raise ValueError(f"{out} is an input of this command; choose another --out.")
