"""Read the formats that name and type their own columns: Parquet, JSON and JSON Lines."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from briskfit.tables._cells import Cells
from briskfit.tables._names import default_name, unique_names
from briskfit.tables._problems import MAX_NESTING, TableError, check_width, listed

_REMARKS = rb"(?:\s|(?://|#|```).*)*+"  # comments, or the fence of Markdown, above the JSON
_WRAPPINGS = 3  # objects around or beside a list of records, as in a service's answer
_NEXT_VALUE = re.compile(r"[^\s,]")
_TOO_DEEP = f"The JSON is nested more than {MAX_NESTING} deep, which is the limit."


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1") and b"\x00" in data[:4096]


def read_parquet(data: bytes) -> Cells:
    with parquet_errors():
        return Cells.numbered(flatten(pl.read_parquet(data)))


@contextlib.contextmanager
def parquet_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise TableError(f"The Parquet file is damaged: {str(error).splitlines()[0]}.") from error


def flatten(frame: pl.DataFrame) -> pl.DataFrame:
    """Fields of objects as columns named ``outer.inner``; lists and bytes as text."""
    check_width(frame.width)
    names, columns = [], []
    waiting = [(column.name, column) for column in reversed(frame.get_columns())]
    while waiting:
        name, column = waiting.pop()
        if column.dtype == pl.Struct:
            fields = reversed(column.struct.unnest().get_columns())
            waiting += [(f"{name}.{field.name}", field) for field in fields]
            continue
        if column.dtype.is_nested():
            text = column.alias("v").to_frame().to_struct().struct.json_encode()
            column = text.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
        elif column.dtype == pl.Binary:
            column = column.bin.encode("hex")
        elif column.dtype == pl.Duration:
            column = column.dt.total_microseconds() / 1e6
        names.append(name)
        columns.append(column)
    return pl.DataFrame(dict(zip(unique_names(names), columns, strict=True)))


def is_json(text: bytes) -> bool:
    return re.match(_REMARKS + rb'(?:\{\s*["}]|\[\s*[{\[\]])', text) is not None


def read_json(text: bytes) -> Cells:
    """Records, one to a line or in a list; or an object that holds such a list, or columns."""
    text = re.sub(_REMARKS, lambda found: b"\n" * found[0].count(b"\n"), text, count=1)
    text = text.rstrip().removesuffix(b"```")
    lines = pl.read_lines(text).to_series().str.strip_chars()
    numbers = (lines != "").arg_true() + 1
    lines = lines.filter(lines != "")
    if len(lines) < 2 or lines[0][-1] not in "}]":
        documents = _parse(text.decode())
        return _from_document(documents[0] if len(documents) == 1 else documents)
    if (
        lines.str.starts_with("{").all()
        and not (lines.str.count_matches(r"[\[{]") > MAX_NESTING).any()
    ):
        # Python's parser takes over for NaN and for fields of mixed shape, and names a bad line.
        with contextlib.suppress(pl.exceptions.PolarsError):
            return Cells(flatten(pl.read_ndjson(text, infer_schema_length=None)), numbers)
    cells = _from_document([each for line in map(_parse, lines, numbers) for each in line])
    if cells.frame.height == len(numbers):
        cells.lines, cells.place = numbers, "line"
    return cells


def _parse(text: str, first_line: int = 1) -> list[Any]:
    """Every value in the text, with spaces, line ends or commas between them."""
    values, end, decoder = [], 0, json.JSONDecoder(strict=False)
    try:
        while found := _NEXT_VALUE.search(text, end):
            value, end = decoder.raw_decode(text, found.start())
            values.append(value)
    except RecursionError:
        raise TableError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise TableError(f"Line {line:,} is not valid JSON: {error.msg}.") from None
    return values


def _from_document(document: Any) -> Cells:
    records = _find_records(document) if isinstance(document, dict) else document
    has_header = True
    if records and all(isinstance(record, list) for record in records):
        has_header = all(isinstance(cell, str) for cell in records[0])
        names = records[0] if has_header else map(default_name, range(len(records[0])))
        records = _as_records(unique_names(names), records[has_header:])
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise TableError(f"Record {number:,} of the JSON is not an object with named fields.")
    cells = Cells.numbered(flatten(pl.DataFrame(_columns(records, "", 0))), "record")
    cells.has_header = has_header
    return cells


def _as_records(names: list[str], rows: list[Any]) -> list[dict[str, Any]]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise TableError(f"Record {number:,} of the JSON does not have {len(names)} values.")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _find_records(document: dict[str, Any]) -> list[Any]:
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    if {"columns", "data"} <= lists.keys():
        return _as_records(unique_names(map(str, lists["columns"])), lists["data"])
    tables = _lists_of_records(document)
    if len(tables) > 1:
        raise TableError(f"The JSON holds several tables, {listed([*tables])}; save one alone.")
    if tables:
        return next(iter(tables.values()))
    values = list(document.values())
    if len(lists) == len(values) and len(set(map(len, values))) == 1:
        return _as_records(list(document), [list(row) for row in zip(*values, strict=True)])
    if values and all(isinstance(value, dict) for value in values):
        if not all(map(str.isdecimal, values[0])):
            return values
        return [{name: document[name].get(row) for name in document} for row in values[0]]
    return [document]


def _lists_of_records(document: dict[str, Any], depth: int = 0) -> dict[str, list[Any]]:
    """Those in the object or, if it has none, in one of the few objects that it wraps."""
    found = {
        name: value
        for name, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    inner = [value for value in document.values() if isinstance(value, dict)]
    if found or max(depth, len(inner)) > _WRAPPINGS:
        return found
    holders = [tables for value in inner if (tables := _lists_of_records(value, depth + 1))]
    return holders[0] if len(holders) == 1 else {}


def _columns(records: list[Any], prefix: str, depth: int) -> dict[str, pl.Series]:
    if depth > MAX_NESTING:
        raise TableError(_TOO_DEEP)
    names = dict.fromkeys(name for record in records for name in record)
    check_width(len(names))
    columns: dict[str, pl.Series] = {}
    for name in names:
        values = [record.get(name) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {dict}:
            columns |= _columns([value or {} for value in values], f"{prefix}{name}.", depth + 1)
        elif float in kinds and kinds <= {int, float}:
            columns[prefix + name] = pl.Series(values, dtype=pl.Float64, strict=False)
        else:
            columns[prefix + name] = _as_series(values, kinds)
    return columns


def _as_series(values: list[Any], kinds: set[type]) -> pl.Series:
    if kinds in ({str}, {bool}, {int}):
        # An integer may be too long, and a string may end in half of an emoji.
        with contextlib.suppress(OverflowError, TypeError, UnicodeError):
            return pl.Series(values)
    return pl.Series(list(map(_as_text, values)), dtype=pl.String)


def _as_text(value: Any) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return value.encode(errors="replace").decode()
