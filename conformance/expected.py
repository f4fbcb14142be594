"""The peers' tests that fail, and why.

``failures/`` has a file per family. A line reads ``"name or pattern" = "reason: why"``.
"""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

#: What each reason means. All but the first count against us in the share that passes.
REASONS = {
    "private": "tests a private detail",
    "stream": "pins a random stream",
    "wording": "pins a message's wording",
    "quoted": "pins it in a plain assert, which cannot be told to accept any",
    "wrong": "pins an answer that we correct",
    "differs": "meets another deliberate difference",
    "gap": "a known fault of ours",
}


class Expected(NamedTuple):
    pattern: str
    reason: str

    def covers(self, test):
        """A bare name covers all its parameters, and ``*`` is any text."""
        expression = ".*".join(map(re.escape, self.pattern.split("*")))
        return re.fullmatch(rf"{expression}(\[.*\])?", test, re.DOTALL) is not None


def read_expected():
    """The entries of each suite, in the file's order: the first that covers a test decides."""
    suites = {}
    for file in sorted(Path(__file__).with_name("failures").glob("*.toml")):
        suites |= tomllib.loads(file.read_text(encoding="utf-8"))
    expected = {}
    for suite, entries in suites.items():
        for pattern, text in entries.items():
            reason, _, note = text.partition(": ")
            if reason not in REASONS or not (note or reason in ("wording", "quoted")):
                raise ValueError(f"{suite} {pattern}: expected 'REASON: why', not {text!r}.")
            expected.setdefault(suite, []).append(Expected(pattern, reason))
    return expected
