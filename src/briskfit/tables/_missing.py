"""The spellings of "missing", in lower case."""

import polars as pl

#: Missing in any column.
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<na>", "\\n", "#n/a", "#na"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
    | {"#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nombre!", "#n/d", "#¡valor!", "#¡div/0!"}
    | {"#¡ref!", "#valor!", "#valore!", "#n/b", "#waarde!", "#deel/0!", "#н/д", "#знач!", "#дел/0!"}
)

#: Missing among numbers or dates. Among words these may be real answers, as "none" often is.
NO_VALUE = MISSING | frozenset(
    {"-", "--", "---", "–", "—", ".", "..", "...", "*", "??", "none", "nil", "missing", "unknown"}
    | {"n.a", "n/d", "n.d.", "k.a.", "tbd", "undefined", "not available", "(blank)", "-nan"}
    | {"0000-00-00", "0000-00-00 00:00:00", "无", "空", "未知", "缺失", "不明", "нет", "н/д"}
    | {"nd", "s/d", "n.v.", "n.v.t.", "nan%", "/", "暂无", "なし"}
)

_LONGEST = max(len(spelling.encode()) for spelling in NO_VALUE)


def present(cells: pl.Series, missing: frozenset[str]) -> pl.Series:
    """The cells as text without spaces around it, and null where they spell ``missing``."""
    text = cells.cast(pl.String).str.strip_chars()
    distinct = text.filter(text.str.len_bytes() <= _LONGEST).unique()
    found = distinct.filter(distinct.str.to_lowercase().is_in(list(missing)))
    return text.set(text.is_in(found.to_list()).fill_null(False), None) if len(found) else text
