"""The door for the tagger's input: sentences, their words and their tags."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from briskfit._core.estimator import expect
from briskfit._core.kernel import Array

Sentences = list[list[Any]]


def as_list(items: Any, what: str) -> list[Any]:
    try:
        each = iter(items)
    except TypeError:
        raise TypeError(f"Expected a list of {what}, but found {items!r}.") from None
    return list(each)


def unzip(X: Any, y: Any) -> tuple[Sentences, Sentences]:
    """The sentences' words, and their tags."""
    items = "(word, tag) pairs" if y is None else "words"
    sentences = [as_list(sentence, items) for sentence in as_list(X, "sentences")]
    if y is None:
        for pair in itertools.chain.from_iterable(sentences):
            if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
                raise ValueError(f"Expected sentences of (word, tag) pairs, but found {pair!r}.")
        words = [[word for word, _ in sentence] for sentence in sentences]
        return words, [[tag for _, tag in sentence] for sentence in sentences]
    tags = [as_list(sentence, "tags") for sentence in as_list(y, "each sentence's tags")]
    expect(len(tags) == len(sentences), f"X has {len(sentences)} sentences and y {len(tags)}.")
    for at, (left, right) in enumerate(zip(sentences, tags, strict=True)):
        if len(left) != len(right):
            raise ValueError(f"Sentence {at} has {len(left)} words and {len(right)} tags.")
    return sentences, tags


def check_words(words: Iterable[Any]) -> None:
    for word in words:
        if not isinstance(word, str):
            raise ValueError(f"A word must be a string, but found {word!r}.")


def number_words(sentences: Sentences) -> tuple[list[str], Array]:
    """The distinct words, and each word's place among them."""
    numbers: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.fromiter(map(numbers.__getitem__, _flat(sentences)), np.int64)
    except TypeError:  # one is a list, or cannot be a key for another reason
        check_words(_flat(sentences))
        raise
    check_words(numbers)
    return list(numbers), codes


def distinct_tags(sentences: Sentences) -> list[Any]:
    """In sorted order."""
    try:
        tags = sorted(set(_flat(sentences)))
    except TypeError:
        kinds = ", ".join(sorted({type(tag).__name__ for tag in _flat(sentences)}))
        raise ValueError(f"Tags must be all strings or all numbers, but found {kinds}.") from None
    expect(all(tag == tag for tag in tags), "Every word needs a tag, but one is NaN.")
    return tags


_flat = itertools.chain.from_iterable
