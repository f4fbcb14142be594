"""Column names: made unique, and found however they are spelled."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from briskfit.tables._problems import no_such


def default_name(position: int) -> str:
    return f"column_{position + 1}"


def unique_names(names: Iterable[str | None]) -> list[str]:
    """Names on one line each, with blanks filled in and repeats numbered."""
    tidy = [
        " ".join(unicodedata.normalize("NFC", name or "").split()) or default_name(position)
        for position, name in enumerate(names)
    ]
    # Polars would take these for patterns that match other columns.
    tidy = [f"{name}_" if re.fullmatch(r"\*|\^.*\$", name) else name for name in tidy]
    taken, copies = set(tidy), dict.fromkeys(tidy, 0)
    for position, name in enumerate(tidy):
        copies[name] += 1
        if copies[name] > 1:
            while f"{name}_{copies[name]}" in taken:
                copies[name] += 1
            tidy[position] = f"{name}_{copies[name]}"
            taken.add(tidy[position])
    return tidy


def name_key(name: str) -> str:
    """What ``Unit Price`` and ``unit_price`` have in common."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def match_names(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Each wanted name's column: that of the same name, or else the only one spelled like it."""
    wanted = list(wanted)
    exact = set(wanted) & set(present)
    alike: dict[str, list[str]] = {}
    for name in present:
        if name not in exact:
            alike.setdefault(name_key(name), []).append(name)
    found = {}
    for name in wanted:
        if name in exact:
            found[name] = name
        elif len(alike.get(name_key(name), ())) == 1:
            found[name] = alike.pop(name_key(name))[0]
    return found


def find_column(choice: str | int, names: Sequence[str]) -> str:
    """A column by its name, its number from 1, ``first`` or ``last``. A name comes first.

    >>> [find_column(choice, ["Age", "Sex", "Paid"]) for choice in ("sex", "1", "last")]
    ['Sex', 'Age', 'Paid']
    """
    if isinstance(choice, str) and (found := match_names([choice], names)):
        return found[choice]
    text = str(choice).lower()
    number = int(text) if text.isdecimal() else {"first": 1, "last": len(names)}.get(text, 0)
    if not 1 <= number <= len(names):
        raise no_such("column", str(choice), names)
    return names[number - 1]


def name_words(name: str) -> str:
    """A name as words in lower case: ``userID`` and ``user_id`` give ``user id``."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.:-]+", " ", name).lower().strip()
