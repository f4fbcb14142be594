"""Encode documents as UTF-8, and read and lower their characters in that form."""

from typing import Any

import numpy as np

from briskfit._core.kernel import Array, helper, kernel
from briskfit._core.simd import bitmask, load, trailing_zeros
from briskfit.feature_extraction._pieces import PADDING, Pieces, from_short_strings, from_strings
from briskfit.feature_extraction._scripts import lower_cases

_MANY_TEXTS = 1000  # in a block, which makes them short


def encode(texts: list[str], lowercase: bool) -> Pieces:
    """The texts as documents, in lower case if that is wanted."""
    join = from_short_strings if len(texts) >= _MANY_TEXTS else from_strings
    documents = join(texts)
    if (
        lowercase
        and _lower_ascii(documents.text)
        and not _lower_others(documents.text, lower_cases())
    ):
        return join([text.lower() for text in texts])
    return documents


@helper
def width_of(lead: Any) -> Any:
    """How many bytes the character has that starts with this one."""
    return 1 + np.int64(lead >= 0xC0) + np.int64(lead >= 0xE0) + np.int64(lead >= 0xF0)


@helper
def code_at(text: Array, at: int, width: int) -> Any:
    """The code point of a character of several bytes."""
    code = np.int64(text[np.uint64(at)]) & (0x7F >> width)
    for offset in range(1, width):
        code = (code << 6) | (text[np.uint64(at + offset)] & 0x3F)
    return code


@kernel
def _lower_ascii(text: Array) -> bool:
    """Returns whether there are other characters."""
    others = False
    for at in range(len(text)):
        text[at] += 32 * ((text[at] >= 65) & (text[at] <= 90))
        others |= text[at] >= 0x80
    return others


@kernel
def _lower_others(text: Array, lower_cases: Array) -> bool:
    """Gives up, with False, at a character whose lower case cannot be written in its place."""
    for first in range(0, len(text) - PADDING, 8):
        leads = bitmask(load(text, first, 8) >= np.uint8(0xC0))
        while leads:
            at, leads = first + trailing_zeros(leads), leads & (leads - np.uint64(1))
            width = width_of(text[np.uint64(at)])
            code = code_at(text, at, width)
            lower = np.int64(lower_cases[np.uint64(code)]) if code < len(lower_cases) else code
            if lower == 0:
                return False
            if lower != code:
                for offset in range(width - 1, 0, -1):
                    text[at + offset], lower = 0x80 | (lower & 0x3F), lower >> 6
                text[at] = (0xF00 >> width) & 0xFF | lower
    return True
