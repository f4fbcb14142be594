r"""Token patterns that a kernel can match: a run of characters from one class.

Most patterns that people write are of this kind: ``[a-z]+``, ``\S+``, ``(?u)\b\w+\b``,
``\b[^\W\d]\w{2,}\b``. The `re` module itself says which characters a class holds.
"""

import functools
import re
import sys
from typing import NamedTuple

import numpy as np

from briskfit._core.kernel import Array, readonly

#: The bits of a character's entry in `Run.kinds`.
OPENS, CONTINUES, IN_WORDS = 1, 2, 4

_CLASS = r"\\[wWdDsS]|\[\^?+\]?+(?:[^\]\\]|\\.)*\]"
_RUN = re.compile(
    rf"(?:\(\?u\))?(?P<before>\\b)?(?P<first>{_CLASS})??(?P<all>(?P<rest>{_CLASS})(?P=rest)*)"
    r"(?:(?P<any>\*)|\+|\{(?P<least>[0-9]{1,4}),\})(?P<after>\\b)?"
)
# In UTF-8, a text with no byte above the first number has only code points below the second.
_CODE_LIMITS = (0x7F, 0x80), (0xDF, 0x800), (0xEF, 0x10000), (0xF0, 0x40000)


class Run(NamedTuple):
    first: str  # the class of the first character
    rest: str
    fewest: int  # characters in all
    boundary_before: bool
    boundary_after: bool

    def kinds(self, text: Array) -> Array:
        """An entry for every code point that can occur in this UTF-8 text."""
        top = text.max()
        limit = next((limit for byte, limit in _CODE_LIMITS if top <= byte), sys.maxunicode + 1)
        return _kinds(self.first, self.rest, limit)


def as_run(pattern: str) -> Run | None:
    """The run that a valid pattern describes, or None if it is of another kind."""
    if not (match := _RUN.fullmatch(pattern)):
        return None
    first, rest = match["first"], match["rest"]
    last_repeats = 0 if match["any"] else int(match["least"] or 1)
    fewest = bool(first) + len(match["all"]) // len(rest) - 1 + last_repeats
    boundaries = bool(match["before"]), bool(match["after"])
    return Run(first or rest, rest, fewest, *boundaries) if fewest else None


@functools.lru_cache(16)
def _kinds(first: str, rest: str, limit: int) -> Array:
    characters = np.arange(limit, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    kinds = np.zeros(limit, np.uint8)
    for bit, members in (OPENS, first), (CONTINUES, rest), (IN_WORDS, r"\w"):
        for match in re.finditer(f"{members}+", characters):
            kinds[match.start() : match.end()] |= bit
    return readonly(kinds)
