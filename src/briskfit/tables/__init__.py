"""From a file to a typed table, and from a table to features."""

from briskfit.tables._encoder import TableEncoder
from briskfit.tables._options import ReadOptions
from briskfit.tables._problems import TableError, TableWarning
from briskfit.tables._reading import Table, load_table, read_table
from briskfit.tables._types import ColumnType, Schema
from briskfit.tables._writing import write_table

__all__ = [
    "ColumnType",
    "ReadOptions",
    "Schema",
    "Table",
    "TableEncoder",
    "TableError",
    "TableWarning",
    "load_table",
    "read_table",
    "write_table",
]
