"""What each Unicode character is to the tokenizer."""

import functools
import sys
import unicodedata

import numpy as np

from briskfit._core.kernel import Array, readonly

#: A space is also a gap: ``SPACE & KIND_BITS == GAP``.
GAP, LETTER, UNSPACED, MARK, SPACE = range(5)
KIND_BITS = 3

# The blocks of scripts that put no space between words, as (first, last).
_UNSPACED_BLOCKS = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3000, 0x312F),  # ideographic signs, hiragana, katakana, bopomofo
    (0x31A0, 0x31FF),  # more bopomofo and katakana
    (0x3400, 0xA4CF),  # Han, Yi
    (0xA980, 0xA9FF),  # Javanese, more Myanmar
    (0xAA60, 0xAADF),  # more Myanmar, Tai Viet
    (0xF900, 0xFAFF),  # compatibility ideographs
    (0xFF66, 0xFF9F),  # half-width katakana
    (0x1AFF0, 0x1B16F),  # historic kana
    (0x20000, 0x3FFFF),  # rare Han
)
_PLANES_WITH_MARKS = (0, 1, 14)
_CASED_CODES = 0x20000
_IRREGULAR_CASES = [ord("İ"), ord("Σ")]  # one becomes two characters, and one has a final form


@functools.cache
def character_kinds() -> Array:
    r"""The kind of every code point. Letters and spaces are what ``\w`` and ``\s`` match."""
    codes = np.arange(sys.maxunicode + 1, dtype=np.uint32)
    characters = codes.view("U1")
    kinds = np.full(len(codes), GAP, np.uint8)
    kinds[np.strings.isspace(characters)] = SPACE
    kinds[np.strings.isalnum(characters)] = kinds[ord("_")] = LETTER
    for first, last in _UNSPACED_BLOCKS:
        block = slice(first, last + 1)
        kinds[block][(kinds[block] == LETTER) & ~np.strings.isdecimal(characters[block])] = UNSPACED
    others = codes[(kinds == GAP) & np.isin(codes >> 16, _PLANES_WITH_MARKS)].tolist()
    kinds[[code for code in others if unicodedata.category(chr(code))[0] == "M"]] = MARK
    return readonly(kinds)


@functools.cache
def lower_cases() -> Array:
    """Each code point's lower case, or 0 if that depends on its neighbours or has another length
    in UTF-8. No later code point has a case.
    """
    codes = np.arange(_CASED_CODES, dtype="<u4")
    codes[_IRREGULAR_CASES] = 0
    text = codes.tobytes().decode("utf-32-le", "surrogatepass")
    lower = np.frombuffer(text.lower().encode("utf-32-le", "surrogatepass"), "<u4")
    same_length = np.equal(*np.searchsorted([0x80, 0x800, 0x10000], [codes, lower], "right"))
    return readonly(lower * same_length, np.uint32)


def has_unspaced_triple(text: str) -> bool:
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    kinds = character_kinds()[codes]
    return bytes([UNSPACED] * 3) in kinds[kinds != MARK].tobytes()
