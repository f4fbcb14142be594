"""Find the columns that cannot help a model: ids, and those that never vary."""

import re
from collections.abc import Mapping

import polars as pl

from briskfit.tables._names import name_words
from briskfit.tables._types import ColumnType

_ID_NAME = re.compile(
    r"(?:^| )(?:id|uuid|guid)$|^id |^(?:row ?\w*|index|idx|key|no|nr|#|serial(?: no| number)?)$"
    r"|^unnamed 0$|^index level 0$|编号|序号|学号|工号|番号"
)
_CODE_NAME = re.compile(r"(?:^| )(?:\w*code|zip|postal|plz|sku)$|邮编|代码|编码")
_FEWEST_ROWS = 8  # with fewer, every column looks like an id
_LONG_NUMBER = 100_000


def is_named_as_id(name: str) -> bool:
    return _ID_NAME.search(name_words(name)) is not None


def is_named_as_code(name: str) -> bool:
    return is_named_as_id(name) or _CODE_NAME.search(name_words(name)) is not None


def unusable_columns(values: pl.DataFrame, types: Mapping[str, ColumnType]) -> dict[str, str]:
    """The reason to leave out each such column. Rows must be in the file's order."""
    reasons = {}
    for column in values:
        if not column.count():
            reasons[column.name] = "it is empty"
        elif column.n_unique() == 1:
            reasons[column.name] = "it never varies"
        elif _is_id(column.drop_nulls(), types[column.name].kind):
            reasons[column.name] = "it is an id"
    return reasons


def _is_id(column: pl.Series, kind: str) -> bool:
    share = column.n_unique() / len(column)
    if len(column) < _FEWEST_ROWS or share < 0.8:
        return False
    if kind == "category":
        return share > 0.98 or is_named_as_id(column.name)
    if kind != "number" or not (column % 1 == 0).all():
        return False
    if column.name != "column_1":
        return is_named_as_id(column.name)
    # With no name to go by: row numbers, or long numbers that were handed out in order.
    steps = column.diff().drop_nulls()
    long = 2 * (column >= _LONG_NUMBER).sum() > len(column)
    counting = share == 1 and column.min() in (0, 1) and column.max() in (len(steps), len(column))
    return counting or (long and (steps >= 0).sum() > 0.7 * len(steps))
