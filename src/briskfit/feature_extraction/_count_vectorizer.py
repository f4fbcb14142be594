"""The vocabulary, and the matrix of counts."""

from collections import Counter
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import UNUSED

from briskfit._core import params
from briskfit._core.estimator import Estimator, expect
from briskfit._core.inputs import check_sparse
from briskfit._core.kernel import Array
from briskfit.feature_extraction._analysis import DEFAULT_PATTERN, Analysis
from briskfit.feature_extraction._counting import Corpus, count_few

_DOCUMENT_LIMIT = params.fraction("[]") | params.integer(1)
_OPTIONAL_CALLABLE = params.NONE | params.CALLABLE
_FEW_TEXTS, _SHORT_TEXT = 20, 2000  # documents, and characters in all


class CountVectorizer(Analysis, Estimator):
    r"""Count the words, characters or n-grams of each document.

    Parameters
    ----------
    input : {"content", "filename", "file"}, default="content"
        What each document is: text or bytes, a path, or an open file.
    encoding : str, default="utf-8"
        How bytes are decoded.
    decode_error : {"strict", "ignore", "replace"}, default="strict"
        What becomes of bytes that cannot be decoded.
    strip_accents : {"ascii", "unicode"}, callable or None, default=None
        Remove accents; "ascii" also removes whatever has no ASCII form.
    lowercase : bool, default=True
        Put the text in lower case first.
    preprocessor : callable or None, default=None
        Prepares each text, in place of ``lowercase`` and ``strip_accents``.
    tokenizer : callable or None, default=None
        Cuts a text into words, in place of ``token_pattern``; a segmenter goes here.
    stop_words : "english", list or None, default=None
        Words to drop before n-grams are formed.
    token_pattern : str or None, default=r"(?u)\b\w\w+\b"
        What a word is. Under the default, combining marks stay in their word, and scripts without
        spaces give each character and each pair. Any other pattern is applied as it is written.
    ngram_range : (int, int), default=(1, 1)
        The fewest and the most units in a term.
    analyzer : {"word", "char", "char_wb"} or callable, default="word"
        The unit: words, characters, or characters within words. A callable gives the terms itself.
    max_df, min_df : float or int, default=1.0 and 1
        Keep terms that occur in at most, and at least, this share or number of documents.
    max_features : int or None, default=None
        Keep only this many terms, the most frequent.
    vocabulary : mapping, iterable or None, default=None
        Fixed terms, or their columns, in place of learning them.
    binary : bool, default=False
        Give 1 for any count above zero.
    dtype : type, default=numpy.int64
        The type of the matrix.
    n_jobs : int or None, default=None
        Threads; None is all cores.

    Attributes
    ----------
    vocabulary_ : dict
        Each term's column.
    fixed_vocabulary_ : bool
        Whether the vocabulary was given.

    Examples
    --------
    >>> vectorizer = CountVectorizer()
    >>> vectorizer.fit_transform(["Tea, more tea!", "绿茶"]).toarray()
    array([[1, 2, 0, 0, 0],
           [0, 0, 1, 1, 1]])
    >>> vectorizer.get_feature_names_out().tolist()
    ['more', 'tea', '绿', '绿茶', '茶']
    """

    vocabulary_: dict[Any, int]
    fixed_vocabulary_: bool

    __metadata_request__fit = {"raw_documents": UNUSED}
    __metadata_request__transform = {"raw_documents": UNUSED}

    _rules = {
        "input": params.one_of("content", "filename", "file"),
        "encoding": params.instance(str),
        "decode_error": params.one_of("strict", "ignore", "replace"),
        "strip_accents": params.one_of("ascii", "unicode") | _OPTIONAL_CALLABLE,
        "lowercase": params.BOOLEAN,
        "preprocessor": _OPTIONAL_CALLABLE,
        "tokenizer": _OPTIONAL_CALLABLE,
        "stop_words": params.one_of("english") | params.instance(list) | params.NONE,
        "token_pattern": params.instance(str) | params.NONE,
        "ngram_range": params.instance(tuple),
        "analyzer": params.one_of("word", "char", "char_wb") | params.CALLABLE,
        "max_df": _DOCUMENT_LIMIT,
        "min_df": _DOCUMENT_LIMIT,
        "max_features": params.integer(1) | params.NONE,
        "vocabulary": params.having("__iter__") | params.NONE,
        "binary": params.BOOLEAN,
        "n_jobs": params.N_JOBS,
    }

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: Any = None,
        lowercase: bool = True,
        preprocessor: Any = None,
        tokenizer: Any = None,
        stop_words: Any = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: Any = "word",
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Any = None,
        binary: bool = False,
        dtype: Any = np.int64,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, raw_documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary from any iterable of documents."""
        self.fit_transform(raw_documents)
        return self

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the vocabulary, and return a sparse row of counts for each document."""
        return self._learn_counts(raw_documents, self.dtype)

    def transform(self, raw_documents: Any) -> Any:
        """A sparse row of counts for each document. Unknown terms are ignored."""
        return self._known_counts(raw_documents, self.dtype)

    def inverse_transform(self, X: Any) -> list[Array]:
        """For each row, the terms whose entries are not zero."""
        terms = np.array(self.get_feature_names_out().tolist())
        X = check_array(check_sparse(X) if sp.issparse(X) else X, accept_sparse="csr")
        rows, columns = X.nonzero()
        return np.split(terms[columns], rows.searchsorted(np.arange(1, X.shape[0])))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The terms, in the order of their columns."""
        self._require_vocabulary()
        return np.fromiter(sorted(self.vocabulary_, key=self.vocabulary_.__getitem__), object)

    def _learn_counts(self, documents: Any, dtype: Any) -> Any:
        self._check_params()
        if len(self.ngram_range) != 2 or self.ngram_range[0] > self.ngram_range[1]:
            raise ValueError(f"ngram_range={self.ngram_range} must be (fewest, most).")
        self._warn_of_settings()
        self._adopt_vocabulary()
        if self.fixed_vocabulary_:
            self._warn_of_unreachable([term for term in self.vocabulary_ if isinstance(term, str)])
            return self._known_counts(documents, dtype)
        [corpus] = self._count(documents)
        kept = self._choose_terms(corpus, dtype)
        columns = np.full(corpus.n_terms, -1, np.int32)
        columns[kept] = np.arange(len(kept))
        counts = corpus.matrix(columns, len(kept), dtype, self.binary, self.n_jobs)
        terms = corpus.spell(kept)
        del corpus, kept, columns  # the dictionary is the peak of memory
        self.vocabulary_ = dict(zip(terms, range(len(terms)), strict=True))
        return counts

    def _known_counts(self, documents: Any, dtype: Any) -> Any:
        self._require_vocabulary()
        known = self.vocabulary_
        if _is_little_text(documents) and self.input == "content":
            return count_few(map(self.build_analyzer(), documents), known, dtype, self.binary)
        parts = [
            corpus.matrix(corpus.look_up(known), len(known), dtype, self.binary, self.n_jobs)
            for corpus in self._count(documents, known)
        ]
        return parts[0] if len(parts) == 1 else sp.vstack(parts, format="csr")

    def _choose_terms(self, corpus: Corpus, dtype: Any) -> Array:
        """The numbers of the terms that pass the limits, in alphabetical order."""
        if not corpus.n_terms:
            raise ValueError("empty vocabulary: no document holds a token that is not a stop word.")
        fewest, most = (
            limit if isinstance(limit, Integral) else limit * corpus.n_documents
            for limit in (self.min_df, self.max_df)
        )
        if most < fewest:
            raise ValueError(f"min_df asks for {fewest} documents, but max_df allows only {most}.")
        frequencies = corpus.per_term("frequencies")
        kept = np.flatnonzero((frequencies >= fewest) & (frequencies <= most))
        if not len(kept):
            raise ValueError("No term is in enough documents for min_df and few enough for max_df.")
        kept = corpus.in_sorted_order(kept, self.n_jobs)
        if self.max_features is not None and len(kept) > self.max_features:
            totals = frequencies if self.binary else corpus.per_term("totals")
            # The sort and the type are scikit-learn's, so that ties fall as they do there.
            totals = totals[kept].astype(dtype if np.dtype(dtype).kind == "f" else np.int64)
            kept = kept[np.sort((-totals).argsort()[: self.max_features])]
        return kept

    def _adopt_vocabulary(self) -> None:
        """Take the ``vocabulary`` parameter as ``vocabulary_``, if there is one."""
        given = self.vocabulary
        if given is not None:
            if not isinstance(given, Mapping):
                terms = sorted(given) if isinstance(given, set | frozenset) else list(given)
                given = dict(zip(terms, range(len(terms)), strict=True))
                if len(given) < len(terms):
                    repeated = Counter(terms).most_common(1)[0][0]
                    raise ValueError(f"vocabulary lists {repeated!r} more than once.")
            _check_columns(given)
            self.vocabulary_ = dict(given)
        self.fixed_vocabulary_ = given is not None

    def _require_vocabulary(self) -> None:
        if not hasattr(self, "vocabulary_"):
            self._adopt_vocabulary()
            if not self.fixed_vocabulary_:
                raise NotFittedError("There is no vocabulary yet: call 'fit', or give one.")
        if not self.vocabulary_:
            raise ValueError("The vocabulary holds no terms.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "vocabulary_")

    def _check_state(self) -> None:
        if self.__sklearn_is_fitted__():
            expect(isinstance(self.vocabulary_, dict), "vocabulary_ is not a dictionary")
            _check_columns(self.vocabulary_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


def _is_little_text(documents: Any) -> bool:
    """Then Python is done before the kernels would have started."""
    if type(documents) is not list or not 0 < len(documents) <= _FEW_TEXTS:
        return False
    return set(map(type, documents)) == {str} and sum(map(len, documents)) <= _SHORT_TEXT


def _check_columns(vocabulary: Mapping[Any, int]) -> None:
    columns, size = set(vocabulary.values()), len(vocabulary)
    expect(size, "The vocabulary that was given holds no terms.")
    expect(len(columns) == size, "vocabulary gives two terms the same column.")
    if absent := set(range(size)) - columns:
        raise ValueError(
            f"vocabulary must number its terms from 0 to {size - 1}, but none has {min(absent)}."
        )
