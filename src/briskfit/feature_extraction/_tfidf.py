"""Weigh counts by how rare each term is."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from briskfit._core import params
from briskfit._core.estimator import Estimator, expect_array
from briskfit._core.inputs import check_features
from briskfit._core.kernel import Array, readonly
from briskfit._core.threads import blocks, run
from briskfit.feature_extraction._analysis import DEFAULT_PATTERN
from briskfit.feature_extraction._count_vectorizer import CountVectorizer
from briskfit.feature_extraction._counting import csr_type
from briskfit.feature_extraction._rows import count_holders, weigh_rows

_ENTRIES_PER_BLOCK = 1 << 18
_POWERS = {None: 0, "l1": 1, "l2": 2}


class _Weighting(Estimator):
    """What the transformer and the vectorizer share."""

    _rules = {
        "norm": params.one_of("l1", "l2") | params.NONE,
        "use_idf": params.BOOLEAN,
        "smooth_idf": params.BOOLEAN,
        "sublinear_tf": params.BOOLEAN,
        "n_jobs": params.N_JOBS,
    }

    def _learn_idf(self, counts: Any) -> None:
        self.__dict__.pop("idf_", None)
        if self.use_idf:
            extra = int(self.smooth_idf)
            frequencies = np.full(counts.shape[1], extra, np.int64)
            if isinstance(counts, np.ndarray):
                frequencies += np.count_nonzero(counts, axis=0)
            else:
                data = readonly(counts.data[: counts.nnz])
                count_holders(data, readonly(counts.indices, np.int32), frequencies)
            self.idf_ = np.log((counts.shape[0] + extra) / frequencies.astype(counts.dtype)) + 1

    def _weigh(self, counts: Any) -> Any:
        """Turn a CSR matrix of floats into weights, in place."""
        idf = readonly(self.idf_ if self.use_idf else (), np.float64)
        if self.use_idf:
            expect_array("idf_", idf, np.float64, counts.shape[1])
        indices, indptr = readonly(counts.indices, np.int32), readonly(counts.indptr, np.int64)
        options = bool(self.sublinear_tf), idf, _POWERS[self.norm]
        in_range = run(
            lambda rows: weigh_rows(counts.data, indices, indptr[rows[0] : rows[1] + 1], *options),
            blocks(counts.shape[0], _ENTRIES_PER_BLOCK * counts.shape[0] // (counts.nnz + 1)),
            self.n_jobs,
        )
        if not all(in_range):
            raise ValueError("X holds values too large to weigh; rescale it.")
        return counts


def _as_sparse(counts: Array) -> Any:
    """SciPy's own conversion goes by way of a list of coordinates, at several times the cost."""
    places, width = np.flatnonzero(counts != 0), counts.shape[1]
    starts = places.searchsorted(np.arange(0, counts.size + 1, width))
    data, kind = counts.take(places), np.int32 if counts.size < 2**31 else np.int64
    return csr_type()((data, places.astype(kind) % width, starts.astype(kind)), counts.shape)


class TfidfTransformer(
    OneToOneFeatureMixin,
    TransformerMixin,
    _Weighting,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """Turn counts into TF-IDF weights: ``count × (1 + log(documents / documents with the term))``.

    Parameters
    ----------
    norm : {"l2", "l1"} or None, default="l2"
        Scale each row to length 1 in this norm.
    use_idf : bool, default=True
        Weigh terms by their rarity.
    smooth_idf : bool, default=True
        Count one more document, which holds every term.
    sublinear_tf : bool, default=False
        Use ``1 + log(count)`` for the count.
    n_jobs : int or None, default=None
        Threads; None is all cores.

    Attributes
    ----------
    idf_ : ndarray of shape (n_features,)
        Each term's weight, if ``use_idf``.

    Examples
    --------
    >>> TfidfTransformer().fit_transform([[3, 0], [1, 1]]).toarray().round(2)
    array([[1.  , 0.  ],
           [0.58, 0.81]])
    """

    def __init__(
        self,
        *,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each term's weight from a matrix of counts."""
        self._check_params()
        self._learn_idf(check_features(self, X, reset=True, sparse="csr"))
        return self

    def transform(self, X: Any, copy: bool = True) -> Any:
        """The weights, as a sparse matrix. ``copy=False`` allows ``X`` to be overwritten."""
        self._require("idf_" if self.use_idf else "n_features_in_")
        counts = check_features(self, X, reset=False, sparse="csr")
        if self.sublinear_tf and counts.min() < 0:
            raise ValueError("Negative values in X have no logarithm, which sublinear_tf takes.")
        if isinstance(counts, np.ndarray):
            counts = _as_sparse(counts)
        elif copy or not counts.data.flags.carray:
            counts = counts.copy()
        return self._weigh(counts if isinstance(counts, csr_type()) else csr_type()(counts))

    def _check_state(self) -> None:
        if self.use_idf:
            expect_array("idf_", self.idf_, np.floating, getattr(self, "n_features_in_", None))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class TfidfVectorizer(CountVectorizer, _Weighting):
    """Turn documents into TF-IDF weights: `CountVectorizer`, then `TfidfTransformer`.

    It takes the parameters of both, and has the attributes of both. ``dtype`` is
    ``numpy.float64`` or ``numpy.float32``.

    Examples
    --------
    >>> weights = TfidfVectorizer().fit_transform(["这碗面很好吃", "饺子也很好吃"])
    >>> round(float((weights @ weights.T)[0, 1]), 2)
    0.3
    """

    _rules = {**CountVectorizer._rules, **_Weighting._rules}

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
        analyzer: Any = "word",
        stop_words: Any = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Any = None,
        binary: bool = False,
        dtype: Any = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_params(locals())

    @property
    def idf_(self) -> Array:
        """Each term's weight. It may be assigned, to go with a fixed vocabulary."""
        if "idf_" not in vars(self):
            self._require("vocabulary_")
            raise AttributeError("There is no idf_ before 'fit', or with use_idf=False.")
        return vars(self)["idf_"]

    @idf_.setter
    def idf_(self, weights: Any) -> None:
        if not self.use_idf:
            raise ValueError("With use_idf=False there is no idf_ to set.")
        if not hasattr(self, "vocabulary_"):
            self._adopt_vocabulary()
        if len(weights) != (size := len(getattr(self, "vocabulary_", weights))):
            raise ValueError(f"idf_ has {len(weights)} weights, but there are {size} terms.")
        self.__dict__["idf_"] = np.asarray(weights)

    def fit_transform(self, raw_documents: Any, y: Any = None) -> Any:
        """Learn the terms and their weights, and return a sparse row for each document."""
        if self.dtype not in (np.float64, np.float32, np.float16):
            message = f"Only floats can hold weights: 'dtype' {self.dtype} becomes np.float64."
            warnings.warn(message, stacklevel=2)
        counts = self._learn_counts(raw_documents, self._float_type())
        self._learn_idf(counts)
        return self._weigh(counts)

    def transform(self, raw_documents: Any) -> Any:
        """A sparse row of weights for each document. Unknown terms are ignored."""
        self._require("idf_" if self.use_idf else "vocabulary_")
        return self._weigh(self._known_counts(raw_documents, self._float_type()))

    def _float_type(self) -> Any:
        return np.float32 if np.dtype(self.dtype) == np.float32 else np.float64

    def _check_state(self) -> None:
        super()._check_state()
        if hasattr(self, "idf_"):
            expect_array("idf_", self.idf_, np.floating, len(self.vocabulary_))
