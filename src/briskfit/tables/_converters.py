"""Turn one typed column into features. There is a converter for each kind.

A converter gives three sorts of part, and the encoder shapes them for the learner:
numbers (NaN where missing), codes of a few categories, and sparse terms.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from briskfit._core.estimator import Storable, expect
from briskfit.feature_extraction._tfidf import TfidfVectorizer
from briskfit.tables._categories import category_codes

FEW_CATEGORIES = 64
_MOST_CODES, _FEWEST_ROWS_FOR_A_CODE = 2_000, 10
_MOST_TERMS = 200_000
_MOST_BYTES_FOR_PAIRS = 5_000_000  # of words, such as "not good"
_LONGEST_WORD = 20  # bytes; text with fewer spaces is cut into pairs of characters anyway
_FEW_TEXTS = 200  # below this, words that occur once are kept


class Parts(NamedTuple):
    numbers: dict[str, NDArray[Any]]  # by the suffix of the feature's name
    codes: NDArray[Any] | None = None
    terms: Any = None


class Converter(Storable):
    #: How many rows' worth of the overall mean goes into each term's mean of the target.
    smoothing = 0.0

    def fit(self, column: pl.Series) -> Parts:
        return self.convert(column)

    def convert(self, column: pl.Series) -> Parts:
        raise NotImplementedError

    def labels(self) -> list[str]:
        """What each code or term stands for."""
        return []

    def _check_state(self) -> None:
        expect(all(isinstance(label, str) for label in self.labels()), "a label is not text")


def _floats(values: pl.Series) -> NDArray[Any]:
    try:
        return (values if values.dtype == pl.Float64 else values.cast(pl.Float64)).to_numpy()
    except pl.exceptions.InvalidOperationError:
        raise ValueError(f"Column {values.name!r} must hold numbers.") from None


class Numbers(Converter):
    """Numbers as they are. An infinity becomes the most extreme finite value of training."""

    low: float
    high: float

    def fit(self, column: pl.Series) -> Parts:
        values = _floats(column)
        finite = values[np.isfinite(values)]
        self.low, self.high = (float(finite.min()), float(finite.max())) if len(finite) else (0, 0)
        return self.convert(column)

    def convert(self, column: pl.Series) -> Parts:
        values = _floats(column)
        if np.isinf(values).any():
            values = np.nan_to_num(values, True, np.nan, self.high, self.low)
        return Parts({"": values})


class Dates(Converter):
    """The moment itself, and its place in the year, month, week and day."""

    def convert(self, column: pl.Series) -> Parts:
        clock = column.cast(pl.Datetime("us")).dt
        fields = {
            "": clock.epoch("us") / 1e6,
            "month": clock.month(),
            "day of year": clock.ordinal_day(),
            "day": clock.day(),
            "weekday": clock.weekday(),
            "hour": clock.hour() + clock.minute() / 60,
        }
        return Parts({suffix: _floats(values) for suffix, values in fields.items()})


#: The length of each cycle, for learners that need its two ends to meet.
PERIODS = {"month": 12, "weekday": 7, "hour": 24}


class Categories(Converter):
    """A few categories as codes; many as terms, beside how common each is. Unseen is missing."""

    smoothing = 10.0

    def fit(self, column: pl.Series) -> Parts:
        counts = column.cast(pl.String).drop_nulls().alias("value").value_counts().sort("value")
        if counts.height > FEW_CATEGORIES:  # what occurs once must look as new values will
            counts = counts.filter(pl.col("count") > 1)
        self.categories: list[str] = counts["value"].to_list()
        self.counts = counts["count"].to_numpy().astype(np.int64)
        return self.convert(column)

    def convert(self, column: pl.Series) -> Parts:
        codes = category_codes(column.cast(pl.String), self.categories).fill_null(-1).to_numpy()
        if len(self.categories) <= FEW_CATEGORIES:
            return Parts({}, codes=codes)
        frequency = np.log(np.append(self.counts, 1)[codes])
        frequency[column.is_null().to_numpy()] = np.nan
        return Parts({"frequency": frequency}, terms=one_hot(codes, len(self.categories)))

    def common_codes(self, terms: sp.csr_array) -> NDArray[Any]:
        """From a wide column's terms, codes for the categories with rows enough, and else NaN."""
        ranks = np.argsort(-self.counts, kind="stable").argsort()
        common = (ranks < _MOST_CODES) & (self.counts >= _FEWEST_ROWS_FOR_A_CODE)
        codes = terms @ np.where(common, ranks + 1.0, 0) - 1
        return np.where(codes < 0, np.nan, codes)

    def labels(self) -> list[str]:
        return self.categories

    def extend(self, column: pl.Series, most: int) -> None:
        """Give a wide column's new values terms too, up to ``most`` in all. They count as rare."""
        if (room := most - len(self.categories)) > 0:
            text = column.cast(pl.String).drop_nulls().unique(maintain_order=True)
            new = text.filter(category_codes(text, self.categories).is_null()).head(room)
            self.categories = self.categories + new.to_list()
            self.counts = np.append(self.counts, np.ones(len(new), np.int64))

    def _check_state(self) -> None:
        super()._check_state()
        expect(len(set(self.categories)) == len(self.counts), "categories and counts differ")


class Codes(Categories):
    """Numbers that name things, such as shops or postcodes. Their order may still tell."""

    def convert(self, column: pl.Series) -> Parts:
        parts = super().convert(column)
        values = _floats(column)
        parts.numbers["number"] = np.where(np.isinf(values), np.nan, values)
        return parts


def one_hot(codes: NDArray[Any], width: int) -> sp.csr_array:
    """A row for each code, which is empty for -1."""
    known = codes >= 0
    starts = np.concatenate([[0], np.cumsum(known)]).astype(np.int32)
    cells = (np.ones(starts[-1]), codes[known].astype(np.int32), starts)
    return sp.csr_array(cells, shape=(len(codes), width))


class Text(Converter):
    """TF-IDF weights of the words, in any script, beside the text's length."""

    smoothing = 0.2  # a word's weight in a row is far below 1

    def fit(self, column: pl.Series) -> Parts:
        vectorizer = TfidfVectorizer(
            sublinear_tf=True,
            ngram_range=(1, self._longest_phrase(column)),
            min_df=1 if len(column) < _FEW_TEXTS else 2,
            max_features=_MOST_TERMS,
        )
        self.vectorizer: TfidfVectorizer | None = None
        try:
            terms = vectorizer.fit_transform(column.fill_null("").to_list())
        except ValueError:  # there is no word to keep
            return self.convert(column)
        self.vectorizer = vectorizer
        return self._parts(column, terms)

    def convert(self, column: pl.Series) -> Parts:
        if self.vectorizer is None:
            return self._parts(column, None)
        return self._parts(column, self.vectorizer.transform(column.fill_null("").to_list()))

    def _longest_phrase(self, column: pl.Series) -> int:
        return 1

    @staticmethod
    def _parts(column: pl.Series, terms: Any) -> Parts:
        length = np.log1p(_floats(column.str.len_chars()))
        return Parts({"length": length}, terms=None if terms is None else sp.csr_array(terms))

    def labels(self) -> list[str]:
        return [] if self.vectorizer is None else self.vectorizer.get_feature_names_out().tolist()


class Phrases(Text):
    """As `Text`, with pairs of words too, unless there is very much of it."""

    def _longest_phrase(self, column: pl.Series) -> int:
        some = column.head(1_000).str
        spaced = _LONGEST_WORD * some.count_matches(r"\s").sum() > some.len_bytes().sum()
        return 2 if spaced and column.str.len_bytes().sum() < _MOST_BYTES_FOR_PAIRS else 1


CONVERTERS: dict[str, type[Converter]] = {
    "number": Numbers,
    "date": Dates,
    "unix": Dates,
    "category": Categories,
    "code": Codes,
    "text": Text,
    "phrases": Phrases,
}
