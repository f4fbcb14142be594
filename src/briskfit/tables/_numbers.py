"""Numbers as people write them: grouped digits, either decimal mark, signs, currencies, units."""

import polars as pl

_CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|PLN|CZK"
    r"|HUF|RUB|BRL|MXN|ZAR|AED|SAR|KRW|IDR|(?:kr|Rs|Rp|S/)\.?|Fr\.|RM|R\b)"
)
_LETTER = r"[a-zA-Z°µμłčΩа-яА-Я一-龥]"  # \p{L} here is slow to compile
_PREFIX = rf"(?:{_CURRENCY}|%)"
_UNIT = rf"(?:{_PREFIX}|‰|{_LETTER}(?:{_LETTER}|/){{0,6}}[23]?\.?)"
_DIGITS = r"[.,]?\d(?:[\d.,' ]*\d)?[.,]?(?:[eE][-+]?\d+)?"
_SHAPE = rf"^\(?[-+]? ?(?:{_PREFIX} ?)?\(?[-+]?{_DIGITS}\)?(?:- ?\p{{Sc}}| ?{_UNIT})?\)?-?$"
#: 1,234 and 1.234 are a thousand and more to some, and a little over one to others.
EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
#: Powers of ten, as in 1.2k. Where every cell has the same one, it is the column's unit.
MAGNITUDES = {"k": 3, "K": 3, "万": 4, "M": 6, "亿": 8, "億": 8, "B": 9, "bn": 9}


def _pattern(decimal: str) -> str:
    group = "[,' ]" if decimal == "." else "[.' ]"
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    return rf"^{whole}(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?$"


def _plain_signs(text: pl.Series) -> pl.Series:
    """The text with ASCII for wide digits and typographic signs, and 0 for accountants' dashes."""
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    if text.str.contains(r"-\D*$").any():
        text = text.str.replace(r"(\d[.,])--?", "${1}00")
        text = text.str.replace(r"^(?:(\p{Sc}) *-|- *(\p{Sc}))$", "$1${2}0")
    return text


def multiplied_out(text: pl.Series) -> pl.Series:
    """1.2k as 1.2e3. A B counts only after a currency or a fraction: 12B is a seat or a house."""
    if not text.str.contains(f"(?:{'|'.join(MAGNITUDES)})(?: ?\\p{{Sc}})?$").any():
        return text
    for suffix, power in MAGNITUDES.items():
        before = r"(?:\p{Sc} ?\d+|[.,]\d+)" if suffix == "B" else r"\d"
        text = text.str.replace(rf"({before}) ?{suffix}( ?\p{{Sc}})?$", f"${{1}}e{power}$2")
    return text


def _digits(text: pl.Series) -> pl.Series:
    """Each number without its sign and unit; null for what is no number."""
    if not text.str.contains(r"^\D|\D$").any() and text.str.contains(rf"^{_DIGITS}$").all():
        return text
    bare = text.str.replace(rf"^[(+\- ]*(?:{_PREFIX})?[(+\- ]*", "")
    bare = bare.str.extract(rf"^({_DIGITS})")
    return bare.set(~text.str.contains(_SHAPE).fill_null(False), None)


def looks_numeric(text: pl.Series) -> pl.Series:
    plain = text.cast(pl.Float64, strict=False).is_not_null()
    return plain | _plain_signs(multiplied_out(text)).str.contains(_SHAPE)


def find_units(text: pl.Series) -> pl.Series:
    """Each cell's currency, unit or percent sign; null where it has none."""
    bare = _plain_signs(text).str.replace(_DIGITS, "").str.strip_chars("()+- ")
    return bare.replace("", None)


def decimal_evidence(text: pl.Series) -> tuple[set[str], str | None]:
    """The decimal marks that some cell calls for, and a cell that could be read either way."""
    digits = _digits(_plain_signs(text))
    point, comma = (digits.str.contains(_pattern(mark)) for mark in ".,")
    marks = {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
    either = text.filter(digits.str.contains(EITHER_MARK))
    return marks, either[0] if len(either) else None


def plain_floats(text: pl.Series, decimal: str) -> pl.Series:
    """Quickly, the cells that have only digits, a sign and this decimal mark; null for others."""
    if decimal == ",":
        if text.str.contains(".", literal=True).any():
            text = text.str.replace(".", "?", literal=True)
        text = text.str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


def are_plain(text: pl.Series, decimal: str) -> bool:
    return plain_floats(text, decimal).null_count() == text.null_count()


def parse_numbers(text: pl.Series, decimal: str, unit: str) -> pl.Series:
    """Floats; null for a cell that is no number, or that has another unit than ``unit``.

    A cell that can only have the other decimal mark is read with that.
    """
    plain = plain_floats(text, decimal)
    if plain.null_count() > text.null_count():
        text = _plain_signs(text if unit in MAGNITUDES else multiplied_out(text))
        digits = _digits(text)
        size = _read_digits(digits, decimal)
        if size.null_count() > digits.null_count():
            size = size.fill_null(_read_digits(digits, "." if decimal == "," else ","))
        negative = text.str.contains(r"^[^\d]*[-(]|-$|\d- ?\D+$")
        foreign = (find_units(text) != unit).fill_null(False)
        plain = (
            (-size)
            .zip_with(negative, size)
            .set(foreign, None)
            .fill_null(text.cast(pl.Float64, strict=False))
        )
    if unit == "%":  # moving the point in the text rounds as 0.123 does, unlike 12.3 / 100
        plain = (
            (plain.cast(pl.String) + "e-2").cast(pl.Float64, strict=False).fill_null(plain / 100)
        )
    return plain


def _read_digits(digits: pl.Series, decimal: str) -> pl.Series:
    fits = digits.str.contains(_pattern(decimal)).fill_null(False)
    marks = {",": "", "'": "", " ": ""} if decimal == "." else {".": "", "'": "", " ": "", ",": "."}
    return digits.str.replace_many(marks).cast(pl.Float64, strict=False).set(~fits, None)


def commonest_unit(text: pl.Series) -> str:
    """A unit in letters must be on most cells: on a few it is a slip, or means something else."""
    suffixes = find_units(text.head(1))
    if len(text) and suffixes[0] in MAGNITUDES and text.str.ends_with(suffixes[0]).all():
        return suffixes[0]
    odd = multiplied_out(text)
    odd = odd.filter(odd.cast(pl.Float64, strict=False).is_null())
    units = find_units(odd.filter(looks_numeric(odd))).drop_nulls()
    if not len(units):
        return ""
    unit = units.mode().sort()[0]
    return unit if not unit.isalpha() or 2 * (units == unit).sum() > len(text) else ""
