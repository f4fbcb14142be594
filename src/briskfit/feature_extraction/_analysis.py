"""How a vectorizer's parameters turn a document into terms.

The public steps (decode, preprocess, tokenize) are plain Python, and a subclass may replace any of
them. While those that cut the text are the built-in ones, kernels do the same work on whole blocks.
"""

import contextlib
import functools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import (
    ENGLISH_STOP_WORDS,
    strip_accents_ascii,
    strip_accents_unicode,
)

from briskfit.feature_extraction import _pieces, _tokens
from briskfit.feature_extraction._counting import Corpus, Cutter, count_analyzed
from briskfit.feature_extraction._patterns import Run, as_run
from briskfit.feature_extraction._scripts import has_unspaced_triple

DEFAULT_PATTERN = r"(?u)\b\w\w+\b"
_ASCII_WORDS = re.compile(r"\w\w+", re.ASCII)
_SPACES = re.compile(r"\s\s+")
_ACCENT_STRIPPERS = {"ascii": strip_accents_ascii, "unicode": strip_accents_unicode}


def split_words(text: str) -> list[str]:
    """The default tokenizer, for one text."""
    if text.isascii():
        return _ASCII_WORDS.findall(text)
    return _pieces.to_strings(_tokens.words(_pieces.from_strings([text]))[0])


def _chain(steps: list[Callable[[Any], Any]], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def _word_ngrams(stop_words: Any, low: int, high: int, tokens: Any) -> Any:
    if stop_words is not None:
        tokens = [token for token in tokens if token not in stop_words]
    if high == 1:
        return tokens
    tokens = list(tokens)
    grams: list[Any] = []
    for n in range(low, min(high, len(tokens)) + 1):
        windows = zip(*(tokens[skip:] for skip in range(n)), strict=False)
        grams += tokens if n == 1 else list(map(" ".join, windows))
    return grams


def _windows(text: str, low: int, high: int) -> list[str]:
    sizes = range(low, min(high, len(text)) + 1)
    return [text[at : at + n] for n in sizes for at in range(len(text) - n + 1)]


def _character_ngrams(low: int, high: int, text: str) -> list[str]:
    return _windows(_SPACES.sub(" ", text), low, high)


def _ngrams_within_words(low: int, high: int, text: str) -> list[str]:
    padded = (f" {word} " for word in text.split())
    return [gram for word in padded for gram in _windows(word, low, high) or [word]]


class Analysis:
    """The vectorizers' steps from a document to its terms."""

    input: str
    encoding: str
    decode_error: str
    strip_accents: Any
    lowercase: bool
    preprocessor: Any
    tokenizer: Any
    stop_words: Any
    token_pattern: Any
    ngram_range: tuple[int, int]
    analyzer: Any
    n_jobs: int | None

    def decode(self, doc: Any) -> Any:
        """The document as a string: read from its file if need be, and decoded."""
        if self.input == "filename":
            doc = Path(doc.decode() if isinstance(doc, bytes) else doc).read_bytes()
        elif self.input == "file":
            doc = doc.read()
        if isinstance(doc, bytes):
            return doc.decode(self.encoding, self.decode_error)
        if doc is np.nan:
            raise ValueError("A document is np.nan. Fill missing documents, as with ''.")
        return doc

    def build_preprocessor(self) -> Callable[[Any], Any]:
        """The function that prepares a text for cutting: lower case, then accents."""
        if self.preprocessor is not None:
            return self.preprocessor
        steps: list[Callable[[Any], Any]] = [str.lower] if self.lowercase else []
        if callable(self.strip_accents):
            steps.append(self.strip_accents)
        elif self.strip_accents in _ACCENT_STRIPPERS:
            steps.append(_ACCENT_STRIPPERS[self.strip_accents])
        elif self.strip_accents:
            raise ValueError(f"strip_accents={self.strip_accents!r} is not 'ascii' or 'unicode'.")
        return functools.partial(_chain, steps)

    def build_tokenizer(self) -> Callable[[Any], Any]:
        """The function that cuts a prepared text into words."""
        if self.tokenizer is not None:
            return self.tokenizer
        if self.token_pattern == DEFAULT_PATTERN:
            return split_words
        if self.token_pattern is None:
            raise TypeError("With token_pattern=None, words need a tokenizer.")
        pattern = re.compile(self.token_pattern)
        if pattern.groups > 1:
            raise ValueError(
                f"token_pattern may capture one group at most, but {pattern.pattern!r} has "
                f"{pattern.groups}."
            )
        return pattern.findall

    def get_stop_words(self) -> frozenset[Any] | None:
        """The words that are dropped, or None."""
        if not isinstance(self.stop_words, str):
            return None if self.stop_words is None else frozenset(self.stop_words)
        if self.stop_words != "english":
            raise ValueError(
                f"stop_words={self.stop_words!r} names no list that we have; give 'english' or "
                "the words."
            )
        return ENGLISH_STOP_WORDS

    def build_analyzer(self) -> Callable[[Any], Any]:
        """The function from a raw document to its terms."""
        if callable(self.analyzer):
            return functools.partial(_chain, [self.decode, self.analyzer])
        steps = [self.decode, self.build_preprocessor()]
        if self.analyzer == "word":
            ngrams = functools.partial(_word_ngrams, self.get_stop_words(), *self.ngram_range)
            steps += [self.build_tokenizer(), ngrams]
        elif self.analyzer in ("char", "char_wb"):
            cut = _character_ngrams if self.analyzer == "char" else _ngrams_within_words
            steps.append(functools.partial(cut, *self.ngram_range))
        else:
            raise ValueError(f"analyzer={self.analyzer!r} is not 'word', 'char' or 'char_wb'.")
        return functools.partial(_chain, steps)

    def _count(self, documents: Any, known: Mapping[Any, int] | None = None) -> Iterable[Corpus]:
        """Count the documents' terms, as one corpus.

        If only ``known`` terms are wanted, others may be skipped and the corpus may come in parts.
        """
        if isinstance(documents, str | bytes):
            raise ValueError("Give a list of documents, not a single string.")
        if not (isinstance(documents, Iterable) or hasattr(documents, "__getitem__")):
            raise TypeError(
                f"{type(self).__name__} needs a list, or another iterable, of documents; got "
                f"{documents!r:.60}."
            )
        if hasattr(documents, "columns"):
            raise ValueError("Expected documents, but got a data frame; pass one of its columns.")
        if getattr(documents, "ndim", None) == 1 and hasattr(documents, "to_list"):
            documents = documents.to_list()
        if not self._kernels_apply():
            return [count_analyzed(map(self.build_analyzer(), documents), known)]
        only_case = self._is_built_in("build_preprocessor") and not (
            self.preprocessor or self.strip_accents
        )
        texts = self._texts(documents, None if only_case else self.build_preprocessor())
        stop_words = self.get_stop_words() if self.analyzer == "word" else None
        cutter = Cutter(
            self.analyzer,
            int(self.ngram_range[0]),
            int(self.ngram_range[1]),
            only_case and self.lowercase,
            _pieces.from_strings([word for word in set(stop_words) if isinstance(word, str)])
            if stop_words
            else None,
            self._own_pattern() if self.analyzer == "word" else None,
        )
        return cutter.count(texts, known is None, self.n_jobs)

    def _is_built_in(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is getattr(Analysis, method)

    def _own_pattern(self) -> Run | re.Pattern[str] | None:
        """The user's token pattern if it is in force, as a run where a kernel can match it."""
        pattern = self.token_pattern
        in_force = self.tokenizer is None and self._is_built_in("build_tokenizer")
        if not (in_force and isinstance(pattern, str)) or pattern == DEFAULT_PATTERN:
            return None
        return as_run(pattern) or re.compile(pattern)

    def _kernels_apply(self) -> bool:
        low, high = self.ngram_range
        if not (self._is_built_in("build_analyzer") and 1 <= low <= high):
            return False
        if self.analyzer == "word":
            return self.build_tokenizer() is split_words or self._own_pattern() is not None
        return self.analyzer in ("char", "char_wb")

    def _texts(self, documents: Iterable[Any], preprocess: Any) -> Iterable[str]:
        """Decode and prepare on the caller's thread, since the user's functions may run here."""
        as_they_come = self.input == "content" and self._is_built_in("decode") and not preprocess
        if as_they_come and type(documents) is list and set(map(type, documents)) == {str}:
            return documents

        def prepared() -> Iterator[str]:
            for number, text in enumerate(documents):
                if not (as_they_come and type(text) is str):
                    text = self.decode(text)
                    if preprocess and (isinstance(text, str) or self.preprocessor):
                        text = preprocess(text)
                    if not isinstance(text, str):
                        raise ValueError(f"Document {number} is {text!r:.60}, which is not text.")
                yield text

        return prepared()

    def _warn_of_settings(self) -> None:
        """Warn of parameters that others overrule, and of stop words that can never match."""
        own, not_words = callable(self.analyzer), self.analyzer != "word"
        pattern, tokenizer = self.token_pattern, self.tokenizer is not None
        for name, overruled, reason in (
            ("token_pattern", tokenizer and pattern is not None, "a tokenizer is given"),
            ("preprocessor", own and self.preprocessor is not None, "analyzer is a function"),
            ("ngram_range", own and self.ngram_range != (1, 1), "analyzer is a function"),
            ("stop_words", not_words and self.stop_words is not None, "analyzer is not 'word'"),
            (
                "token_pattern",
                not_words and pattern not in (None, DEFAULT_PATTERN),
                "analyzer is not 'word'",
            ),
            ("tokenizer", not_words and tokenizer, "analyzer is not 'word'"),
        ):
            if overruled:
                message = f"{name!r} has no effect, because {reason}."
                warnings.warn(message, stacklevel=4)
        if not not_words and (stray := self._stray_stop_tokens()):
            warnings.warn(
                f"Some stop_words can never match a token: they are cut into {stray}, which are "
                "not stop words.",
                stacklevel=4,
            )

    def _warn_of_unreachable(self, terms: list[str]) -> None:
        """Warn of terms in a fixed vocabulary that no document can give."""
        joined = " ".join(terms)
        if self.lowercase and any(map(str.isupper, joined)):
            warnings.warn(
                "With lowercase=True, the vocabulary's terms that hold capitals can never match.",
                stacklevel=4,
            )
        default_words = (
            self.analyzer == "word" and self._kernels_apply() and not self._own_pattern()
        )
        if default_words and has_unspaced_triple(joined):
            warnings.warn(
                "The vocabulary has words of three characters or more in a script without spaces, "
                "which is cut into characters and pairs. Pass a segmenter as tokenizer, or "
                r"token_pattern=r'\w\w+' if the text is already segmented.",
                stacklevel=4,
            )

    def _stray_stop_tokens(self) -> list[Any]:
        stop_words = self.get_stop_words() or ()
        with contextlib.suppress(Exception):  # the user's steps may not take a bare word
            preprocess, tokenize = self.build_preprocessor(), self.build_tokenizer()
            tokens = {token for word in stop_words for token in tokenize(preprocess(word))}
            return sorted(tokens.difference(stop_words))
        return []
