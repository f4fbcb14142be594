"""Bring dates in other languages, and in programs' own styles, to the usual English spellings."""

import polars as pl

#: In English, German, French, Spanish, Portuguese, Italian, Dutch, Scandinavian and Russian.
_MONTH_NAMES = {
    "JAN": "JANUARY JÄNNER JANVIER ENERO JANEIRO GENNAIO JANUARI ЯНВАРЬ ЯНВАРЯ",
    "FEB": "FEBRUARY FÉVRIER FEVRIER FEBRERO FEVEREIRO FEBBRAIO FEBRUARI ФЕВРАЛЬ ФЕВРАЛЯ",
    "MAR": "MARCH MÄRZ MRZ MARS MARZO MARÇO MAART MRT MARTS МАРТА",
    "APR": "APRILE AVRIL ABRIL АПРЕЛЬ АПРЕЛЯ",
    "MAY": "MAYO MAIO MAGGIO MEI MAJ МАЙ МАЯ",
    "JUN": "JUNE JUIN JUNIO JUNHO GIUGNO ИЮНЬ ИЮНЯ",
    "JUL": "JULY JUILLET JULIO JULHO LUGLIO ИЮЛЬ ИЮЛЯ",
    "AUG": "AUGUSTUS AUGUSTI AOÛT AOUT AGOSTO АВГУСТА",
    "SEP": "SEPTEMBER SEPTEMBRE SEPTIEMBRE SETEMBRO SETTEMBRE СЕНТЯБРЬ СЕНТЯБРЯ",
    "OCT": "OCTOBER OKTOBER OCTOBRE OCTUBRE OUTUBRO OTTOBRE ОКТЯБРЬ ОКТЯБРЯ",
    "NOV": "NOVEMBER NOVEMBRE NOVIEMBRE NOVEMBRO НОЯБРЬ НОЯБРЯ",
    "DEC": "DECEMBER DEZEMBER DÉCEMBRE DECEMBRE DICIEMBRE DEZEMBRO DICEMBRE DESEMBER ДЕКАБРЬ "
    "ДЕКАБРЯ",
}
MONTHS = tuple(_MONTH_NAMES)
#: Every name and abbreviation, the longest first. JUI could be June or July.
_ENGLISH = {
    name[:length]: month
    for length in range(10, 2, -1)
    for month, names in _MONTH_NAMES.items()
    for name in names.split()
    if length <= len(name) and name[:length] != "JUI"
}
_WORD = "[A-ZÀ-ÝА-Я-]"  # \p{L} is slow to compile
_REWRITINGS = (
    # Words that add nothing: weekdays, zones' names, and those for "of", "year" and "o'clock".
    (r"([\d日]) ?(?:\([^)]*\)|(?:星期|周)[一二三四五六日天]|[月火水木金土日]曜日)", "$1"),
    (r"(\d) ?(?:UHR|Г\.|ГОДА)", "$1"),
    (r"(:\d\d(?: [AP]M)?| [-+]\d{4}) (?:[A-Z]{2,3}T|UTC|MES?Z|MSK)\b", "$1"),
    (r"(?:(\d)(?:ER|O))? DEL? |(\d)ER ", "$1$2 "),
    (rf"^{_WORD}+\.?,? (\d\d?(?:\.? {_WORD}{{3}}|\.\d\d\.\d{{4}}))", "$1"),
    # Clocks: 14时30分, 14h30, 下午 2:30, 2:30 p. m., 14.30.00, 14.30 and 2 PM.
    (r" ?(\d\d?)[时時H](\d\d)分?$", " $1:$2"),
    (r" ?(\d\d?)[时時](\d\d)分(\d\d)秒$", " $1:$2:$3"),
    (r" ?(?:上午|午前|오전) ?([\d:]+)$", " $1 AM"),
    (r" ?(?:下午|午後|오후) ?([\d:]+)$", " $1 PM"),
    (r"([AP])\. M\.$", "${1}M"),
    (r"([-/. ]\d+)[ _T](\d\d?)[-.](\d\d)[-.](\d\d(?:\.\d+)?(?: [AP]M)?)$", "$1 $2:$3:$4"),
    (r"([-/. ]\d+) (\d\d?)\.(\d\d(?: [AP]M)?)$", "$1 $2:$3"),
    (r" (\d\d?) ?([AP]M)$", " $1:00 $2"),
    # Programs: Mar 25 14:30:00 2024, 25/Mar/2024:14:30:00 and 20240325T143000.
    (r"^(.*\d) (\d\d?:\d\d.*) (\d{4})$", "$1 $3 $2"),
    (r"([A-Z]/?(?:\d\d){1,2}):(\d\d:\d\d:)", "$1 $2"),
    (r"^(\d{8})[ _T]?(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4"),
)


def with_short_months(text: pl.Series) -> pl.Series:
    """Text in capitals, with each month's name as one of `MONTHS`."""
    return text.str.replace_many(_ENGLISH, leftmost=True)


def respelled(text: pl.Series) -> pl.Series:
    """Text in capitals, with its day and clock in forms that English has too.

    >>> respelled(pl.Series(["LUNDI 1ER AOÛT 2024 14H30"])).item()
    '1 AOÛT 2024 14:30'
    """
    for pattern, replacement in _REWRITINGS:
        text = text.str.replace_all(pattern, replacement)
    return text
