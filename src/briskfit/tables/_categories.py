"""Categories that are the same but for their spelling."""

import polars as pl

_SHORTEST_WORD = 4  # in shorter codes case often matters: a and A, Aa and AA


def category_key(values: pl.Series) -> pl.Series:
    """What ``New York`` shares with ``new  york.``, and ``007`` with ``7.0``."""
    text = values.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    return text.str.replace(r"^0*(\d+?)(?:\.0*)?$", "$1").str.replace(r"(\w)\.$", "$1")


def category_codes(values: pl.Series, categories: list[str]) -> pl.Series:
    """Each value's place among ``categories``, as it is or else by its key; null if it has none."""
    known = pl.Series(categories, dtype=pl.String)
    places = pl.int_range(len(known), eager=True)
    codes = values.replace_strict(known, places, default=None, return_dtype=pl.Int64)
    if codes.null_count() > values.null_count():
        keys = category_key(known)
        sole = keys.is_unique()
        strangers = category_key(values.set(codes.is_not_null(), None))
        codes = codes.fill_null(
            strangers.replace_strict(
                keys.filter(sole), places.filter(sole), default=None, return_dtype=pl.Int64
            )
        )
    return codes


def respellings(values: pl.Series) -> dict[str, str]:
    """For each word that has the key of a commoner one, that one."""
    counts = values.drop_nulls().alias("value").value_counts()
    key, value = pl.col("key"), pl.col("value")
    words = counts.with_columns(key=category_key(counts["value"])).filter(
        key.is_duplicated(),
        key.str.contains(r"\p{L}"),
        (key.str.len_chars() >= _SHORTEST_WORD) | key.is_in(["yes", "no"]),
    )
    if words.is_empty():
        return {}
    words = words.sort("count", "value", descending=[True, False])
    pairs = words.select(value, usual=value.first().over(key)).filter(value != pl.col("usual"))
    return dict(pairs.iter_rows())
