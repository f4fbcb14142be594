"""The limits on a table, and how to word what is wrong with one."""

import difflib
from collections.abc import Iterable, Sequence

MAX_COLUMNS = 50_000
MAX_CELL_BYTES = 20_000_000
MAX_SHEET_CELLS = 200_000_000  # in the rectangle that holds a sheet's values
MAX_NESTING = 32  # of objects and lists in JSON
MAX_GROWTH = 200  # unpacked size over packed size, for what unpacks to more than FREE_BYTES
FREE_BYTES = 250_000_000


class TableError(ValueError):
    """A table cannot be read, used or written. The message is meant for whoever supplied it."""


class TableWarning(UserWarning):
    """Something in a file was skipped, or read in a way that its owner should know of."""


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise TableError(f"The table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def quoted(text: object) -> str:
    """A cell or a name for a message: short, on one line, and free of control characters."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(items: Sequence[object], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more


def no_such(noun: str, name: str, choices: Iterable[str]) -> TableError:
    """The error for an unknown name, which suggests the nearest."""
    folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=1)
    if nearest:
        hint = f"Did you mean {quoted(folded[nearest[0]])}?"
    else:
        hint = f"The {noun}s are {listed(list(folded.values()))}."
    return TableError(f"There is no {noun} {quoted(name)}. {hint}")
