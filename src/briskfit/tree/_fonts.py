"""Find installed fonts for the scripts that Matplotlib's own font lacks."""

import contextlib
import functools
from typing import Any


def families_for(text: str) -> list[str]:
    """A ``fontfamily`` that can show ``text``: the configured families, then any that it needs."""
    from matplotlib import font_manager, rcParams

    families = list(rcParams["font.family"])
    if text.isascii():
        return families
    lacking = {ord(character) for character in text if character.isprintable()}
    for family in families:
        lacking -= _characters(font_manager.findfont(font_manager.FontProperties(family=[family])))
    for font in _installed() if lacking else ():
        if font.name not in families and not lacking.isdisjoint(_characters(font.fname)):
            families.append(font.name)
            if not (lacking := lacking - _characters(font.fname)):
                break
    return families


@functools.cache
def _installed() -> list[Any]:
    """Upright fonts, regular and sans-serif first, even if newer than Matplotlib's list."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError):  # a format that it cannot draw
            fontManager.addfont(path)
    fonts = [
        font
        for font in fontManager.ttflist
        if font.style == "normal" and "lastresort" not in font.name.lower().replace(" ", "")
    ]
    return sorted(fonts, key=lambda font: (font.weight != 400, "Serif" in font.name, font.name))


@functools.lru_cache(maxsize=8)
def _characters(path: str) -> frozenset[int]:
    from matplotlib.font_manager import get_font

    try:
        return frozenset(get_font(path).get_charmap())
    except (OSError, RuntimeError):  # listed, but since removed
        return frozenset()
