"""Tag plain sentences, which first have to be cut into words as the tagger's corpus was."""

import io
import itertools
import re
from collections.abc import Container, Iterator

import polars as pl

from briskfit.auto._tagging import TaggerModel, sentences
from briskfit.tables._corpora import is_conllu
from briskfit.tables._problems import TableError
from briskfit.tables._reading import load_table
from briskfit.tables._source import Source, read_bytes, to_utf8

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_CLITIC = rf"(?:n['’]t|['’](?:s|d|m|re|ve|ll))(?!{_LETTER})"
_PIECE = re.compile(
    rf"(?P<unspaced>[{_UNSPACED}]+)"
    r"|https?://[!-~]*[\w/]|[-+.\w]{1,64}@[-.\w]*\w"  # addresses
    r"|\d+(?:[.,:/]\d+)+|(?:[a-z]\.){2,}"  # 1,200.50 and U.S.
    rf"|{_CLITIC}|(?:(?!{_CLITIC})(?:{_LETTER}|(?<=\w)['’](?=\w)))+"
    r"|[.!?]+|-+|\S",
    re.IGNORECASE,
)
_LONGEST_WORD = 8  # characters, in scripts without spaces


def split_words(line: str, known: Container[str]) -> list[str]:
    """Cut at spaces and punctuation and, in scripts without spaces, at the longest known words.

    >>> split_words("Dr. Lee doesn't owe $1,200.", {"Dr."})
    ['Dr.', 'Lee', 'does', "n't", 'owe', '$', '1,200', '.']
    >>> split_words("我们去北京。", {"我们", "去", "北", "北京"})
    ['我们', '去', '北京', '。']
    """
    chunks = line.split()
    words: list[str] = []
    segmented = len(chunks) > 2 and all(len(chunk) <= _LONGEST_WORD for chunk in chunks)
    for chunk in chunks:
        for piece in () if chunk in known else _PIECE.finditer(chunk):
            words += (
                _longest(piece[0], known) if piece["unspaced"] and not segmented else [piece[0]]
            )
        words += [chunk] * (chunk in known)
    return words


def _longest(text: str, known: Container[str]) -> Iterator[str]:
    """Characters that start no known word stay together, as they are most often a name."""
    start = strange = 0
    while start < len(text):
        ends = range(min(len(text), start + _LONGEST_WORD), start, -1)
        if end := next((end for end in ends if text[start:end] in known), 0):
            yield from filter(None, (text[strange:start], text[start:end]))
            strange = end
        start = end or start + 1
    yield from filter(None, [text[strange:]])


def tag_text(model: TaggerModel, source: Source, encoding: str | None = None) -> pl.DataFrame:
    """``sentence``, ``word`` and ``tag``, for a file with a sentence to a line, or in CoNLL-U."""
    text = to_utf8(read_bytes(source), encoding)[0]
    if is_conllu(text):
        lines = sentences(load_table(io.BytesIO(text)), "form")
    else:
        known = set(model.tagger.words_)
        lines = [split_words(line, known) for line in text.decode().split("\n")]
    if not any(lines):
        raise TableError("There are no words to tag.")
    return pl.DataFrame(
        {
            "sentence": [number for number, words in enumerate(lines, 1) for _ in words],
            "word": list(itertools.chain.from_iterable(lines)),
            "tag": list(itertools.chain.from_iterable(model.tagger.predict(lines))),
        }
    )
