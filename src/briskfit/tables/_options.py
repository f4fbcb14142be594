"""What a user can say about a file, where the file itself does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from briskfit.tables._problems import TableError, no_such, quoted

KINDS = ("number", "category", "text", "date", "unix")


@dataclass(frozen=True)
class ReadOptions:
    """See `briskfit.read_table`. ``None`` always means: work it out from the file."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    names: Sequence[str] | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    day_first: bool | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    skip_broken: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise TableError(f"The decimal mark is '.' or ',', not {quoted(self.decimal)}.")
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise TableError(f"The separator is one ASCII character, not {quoted(separator)}.")
        if isinstance(self.names, str):
            raise TableError("Give the names as a list, not as one string.")
        for kind in self.types.values():
            if kind not in KINDS:
                raise no_such("column type", str(kind), KINDS)
