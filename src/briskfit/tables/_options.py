"""What a user can say about a file, where the file itself does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from briskfit.tables._problems import TableError, no_such, quoted

KINDS = ("number", "category", "text", "date", "unix")

DELIMITED, WORKBOOK, PARQUET = "delimited text", "a workbook", "in Parquet"
JSON, CONLLU, FOLDER = "in JSON", "in CoNLL-U", "a folder"
#: The options that only some formats have a use for.
_USED_BY = {
    "encoding": (DELIMITED, JSON, CONLLU, FOLDER),
    "separator": (DELIMITED,),
    "header": (DELIMITED, WORKBOOK),
    "sheet": (WORKBOOK,),
}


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

    def unused_by(self, form: str) -> list[str]:
        """A note on each option that was given, and that a file of this format cannot follow."""
        return [
            f"The table is {form}, so --{'no-' * (value is False)}{name} has no effect."
            for name, forms in _USED_BY.items()
            if form not in forms and (value := getattr(self, name)) is not None
        ]
