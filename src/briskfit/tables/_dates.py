"""Dates and times as people write them. A time with an offset is moved to UTC."""

from collections.abc import Callable
from typing import Any

import polars as pl

from briskfit.tables._date_spellings import MONTHS, respelled, with_short_months

DATETIME = pl.Datetime("us")

_WEEKDAY = r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? "
_CLOCK = (
    r"(?:^|,? |T| AT )(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:[.,]\d+)?))? ?(?:(?<half>[AP])\.?M\.?)?"
    r" ?(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?$"
)
#: Rewritings that bring every spelling of a day to year;month;day.
_SPELLINGS = (
    (r"^(\d{4})[-/. ]+(\d\d?|[A-Z]{3})[-/. ]+(\d\d?)\.?$", "$1;$2;$3"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1;$2;$3"),
    (r"^(\d\d?)[-/. ]*([A-Z]{3})[-/., ]*(\d{4}|\d\d)$", "$3;$2;$1"),
    (r"^([A-Z]{3})[-/. ]+(\d\d?)[-/., ]+(\d{4}|\d\d)$", "$3;$1;$2"),
    # A month or a quarter stands for its first day.
    (r"^([A-Z]{3}|Q[1-4])(?:[-/., ]*((?:19|20)\d\d)|\.? ?['’](\d\d))$", "$2$3;$1;1"),
    (r"^(?:(\d\d)[-/, ]+|(\d)[-/])((?:19|20)\d\d)$", "$3;$1$2;1"),
    (r"^([1-4])Q[- ]?((?:19|20)\d\d)$", "$2;Q$1;1"),
    (r"^((?:19|20)\d\d)[-/ ]?([A-Z]{3}|Q[1-4])$", "$1;$2;1"),
    (r"^((?:19|20)\d\d)(?:[-/M](\d\d)|-(\d\d?)-)$", "$1;$2$3;1"),
    (r"^$", "1970;1;1"),
)
_NUMERIC = r"^(\d\d?)(?:[-/]|\. ?)(\d\d?)(?:[-/]|\. ?)(\d{4}|\d\d)\b"
_PAIRS = r"^([0-9]{2})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})($| )"
_NAME_AND_PAIR = r"^([^0-9 /-]{3,10})[-/]([0-9]{2})$"
_MONTH_NUMBERS = {name: str(number) for number, name in enumerate(MONTHS, 1)} | {
    f"Q{quarter}": str(3 * quarter - 2) for quarter in range(1, 5)
}
_ISO_FORMATS = {10: "%Y-%m-%d", 16: "%Y-%m-%d %H:%M", 19: "%Y-%m-%d %H:%M:%S"}
_EXCEL_DAY_OF_1970 = 25_569


def order_evidence(text: pl.Series) -> tuple[str | None, str | None, str | None]:
    """A cell whose day must come first, one whose month must, and one that could be either."""
    parts = text.str.to_uppercase().str.replace(_WEEKDAY, "").str.extract_groups(_NUMERIC)
    first, second = (parts.struct[n].cast(pl.Int32, strict=False) for n in (0, 1))
    day, month, either = (
        text.filter(mask).first()
        for mask in (
            first.is_between(13, 31) & (second <= 12),
            second.is_between(13, 31) & (first <= 12),
            (first <= 12) & (second <= 12) & (first != second),
        )
    )
    return day, month, either  # type: ignore[return-value]


def starts_with_years(text: pl.Series) -> bool:
    """Whether cells such as 24/03/25 end in every day of a month, and so begin with the year."""
    parts = text.str.extract_groups(_PAIRS)
    first, last = (parts.struct[n].drop_nulls().cast(pl.Int32) for n in (0, 2))
    days = last.is_between(1, 31).all() and (last >= 28).any()
    return bool(days) and last.n_unique() >= max(15, 2 * first.n_unique())


def with_whole_years(text: pl.Series) -> pl.Series:
    """24/03/25 as 2024-03-25."""
    recent = text.str.replace(_PAIRS, "20$1-$2-$3$4")
    return recent.str.replace(r"^20(69|[7-9]\d)-", "19$1-").zip_with(recent != text, text)


def ends_with_years(text: pl.Series) -> bool:
    """Whether cells such as Mar-24 are months of some years, and not days of no year.

    One name alone may be a prefix of codes. With several, they are if a figure cannot be a day.
    Otherwise they must fill the years that they span at least as quarters would, and span too few
    for the days of a month.
    """
    cells = text.filter(text.str.contains(_NAME_AND_PAIR)).unique()
    if len(cells) < 2:
        return False
    dates = parse_dates(with_marked_years(cells), True).drop_nulls()
    if dates.dt.month().n_unique() < 2:
        return False
    if not (dates.dt.year() % 100).is_between(1, 31).all():
        return True
    months = (12 * dates.dt.year() + dates.dt.month()).unique().sort()
    return months[-1] - months[0] < min(3 * len(months), 12 * 28)


def with_marked_years(text: pl.Series) -> pl.Series:
    """Mar-24 as Mar '24."""
    return text.str.replace(_NAME_AND_PAIR, "$1 '$2")


def parse_dates(text: pl.Series, day_first: bool) -> pl.Series:
    """Null for a cell that is no date. A time of day alone falls on 1 January 1970."""
    if text.str.contains(r"^\d{4}-").all():
        plain = text.str.replace("T", " ", literal=True).str.strip_suffix("Z")
        longest: Any = plain.str.len_bytes().max()
        iso = _ISO_FORMATS.get(longest, "%Y-%m-%d %H:%M:%S%.f")
        dates = plain.str.strptime(DATETIME, iso, strict=False)
        if dates.null_count() == text.null_count():
            return dates
    text = text.str.normalize("NFKC").str.to_uppercase().str.replace_all(r"\s\s+", " ")
    dates = _parse_usual(text, day_first)
    if len(unread := (dates.is_null() & text.is_not_null()).arg_true()):
        dates.scatter(unread, _parse_usual(respelled(text.gather(unread)), day_first))
    return dates


def _parse_usual(text: pl.Series, day_first: bool) -> pl.Series:
    clocks = text.str.extract(f"({_CLOCK})")
    days = text.str.strip_suffix(clocks.fill_null(""))
    dates = _each_distinct(days, lambda distinct: _parse_days(distinct, day_first))
    return (dates + _each_distinct(clocks, _parse_clocks).fill_null(0)).cast(DATETIME)


def _each_distinct(text: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = text.unique()
    return text.replace_strict(distinct, parse(distinct), return_dtype=pl.Int64)


def _parse_days(text: pl.Series, day_first: bool) -> pl.Series:
    """Microseconds from 1970 to the start of each day."""
    text = text.str.replace(_WEEKDAY, "").str.replace(r"(\d)(?:ST|ND|RD|TH)\b(?: OF)?", "$1")
    text = text.str.replace_many(["年", "月", "日", "년", "월", "일"], ["-", "-", ""] * 2)
    text = with_short_months(text).str.replace_all(";", "?")
    text = text.str.replace(_NUMERIC + "$", "$3;$2;$1" if day_first else "$3;$1;$2")
    for pattern, replacement in _SPELLINGS:
        text = text.str.replace(pattern, replacement)
    text = text.str.replace_many(_MONTH_NUMBERS)
    text = text.str.replace(r"^(69|[7-9]\d);", "19$1;").str.replace(r"^(\d\d);", "20$1;")
    return text.str.strptime(DATETIME, "%Y;%m;%d", strict=False).cast(pl.Int64)


def _parse_clocks(text: pl.Series) -> pl.Series:
    """Microseconds from midnight, UTC."""

    def number(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half, hour = pl.col("half"), number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "P"))
    ahead = (number("zone_hour") * 60 + number("zone_minute")) * (
        1 - 2 * pl.col("sign").eq_missing("-").cast(pl.Int8)
    )
    seconds = (hour * 60 + number("minute") - ahead) * 60 + number("second")
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    return parts.select((seconds * 1e6).round().cast(pl.Int64)).to_series()


def ticks_per_second(numbers: pl.Series) -> int:
    """Whether Unix times count seconds, or thousandths, millionths or billionths of one."""
    typical: Any = numbers.abs().median() or 0
    return next((10**power for power in (9, 6, 3) if typical >= 1e8 * 10**power), 1)


def from_unix(numbers: pl.Series, ticks: float) -> pl.Series:
    micros = (numbers * (1e6 / ticks)).round()
    within = micros.is_between(-6e16, 2.5e17).fill_null(False)  # about the years 70 to 9900
    return micros.set(~within, None).cast(pl.Int64).cast(DATETIME)


def from_serial(numbers: pl.Series) -> pl.Series:
    """Numbers where dates belong: a spreadsheet's count of days if small, and else Unix times."""
    days = numbers.is_between(10_000, 100_000).fill_null(False)
    serial = from_unix(((numbers - _EXCEL_DAY_OF_1970) * 86_400).round(3), 1)
    unix = numbers.set((numbers.abs() < 1e8).fill_null(False), None)
    return serial.zip_with(days, from_unix(unix, ticks_per_second(unix)))
