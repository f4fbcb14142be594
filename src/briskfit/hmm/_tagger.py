"""A second-order hidden Markov model that tags the words of sentences."""

import functools
import itertools
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from briskfit._core import params
from briskfit._core.estimator import Estimator, expect, expect_array, expect_indices
from briskfit._core.kernel import Array
from briskfit._core.threads import blocks, run
from briskfit.hmm._lexicon import Lexicon, back_off
from briskfit.hmm._sentences import as_list, check_words, distinct_tags, number_words, unzip
from briskfit.hmm._trigrams import best_tags

_MOST_TAGS = 255
_FIRMEST_RULE = 30  # nats; breaking a rule stays possible, so that every sentence has a tagging
_WORDS_PER_BLOCK = 1 << 14
# A word may take its few likeliest tags, and any other that is not too far behind the first.
_FEWEST_CHOICES, _LEAST_SHARE = 4, 1e-4


class HMMTagger(Estimator):
    """Tag each word of a sentence: with its part of speech, its entity or any other label.

    A tag depends on the two before it. An unknown word's tags are guessed from its ending, its
    beginning and its shape.

    Parameters
    ----------
    smoothing : float, default=5.0
        How far the counts of three tags in a row lean on those of two, and those on single tags.
    n_jobs : int or None, default=None
        Threads; None is all cores.

    Attributes
    ----------
    tags_ : list
        The tags seen in training, sorted. There may be up to 255.
    words_ : list of str
        The words seen in training.

    Examples
    --------
    >>> tagger = HMMTagger().fit([
    ...     [("dogs", "NOUN"), ("barked", "VERB")],
    ...     [("loud", "ADJ"), ("birds", "NOUN"), ("chirped", "VERB")],
    ... ])
    >>> tagger.tag(["cats", "purred"])
    [('cats', 'NOUN'), ('purred', 'VERB')]
    """

    _rules = {"smoothing": params.real(0, ends="()"), "n_jobs": params.N_JOBS}

    def __init__(self, *, smoothing: float = 5.0, n_jobs: int | None = None) -> None:
        self._keep_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from sentences of (word, tag) pairs, or from words ``X`` and tags ``y``."""
        self._check_params()
        sentences, tag_lists = unzip(X, y)
        words, word_codes = number_words(sentences)
        tags = distinct_tags(tag_lists)
        if not 0 < len(tags) <= _MOST_TAGS:
            raise ValueError(f"Found {len(tags)} different tags; there must be 1 to {_MOST_TAGS}.")
        codes, boundary = {tag: code for code, tag in enumerate(tags)}, len(tags)
        chain = [boundary, boundary]
        for sentence in filter(None, tag_lists):
            chain += [*map(codes.__getitem__, sentence), boundary, boundary]
        stream = np.array(chain)
        trigrams = np.array([stream[:-2], stream[1:-1], stream[2:]])
        self._trigram_counts = _count(trigrams[:, (trigrams[1:] != boundary).any(axis=0)])
        self._word_counts = _count(np.array([word_codes, stream[stream != boundary]]))
        self.tags_, self.words_ = tags, words
        self.__dict__.pop("_tables", None)
        return self

    def predict(self, X: Any) -> list[list[Any]]:
        """The tags of each sentence, which is a list of words.

        If the model was trained on single characters, a sentence may also be a string.
        """
        self._require("tags_")
        sentences = [X] if isinstance(X, str) else as_list(X, "sentences")
        if isinstance(X, str) or (
            any(isinstance(each, str) for each in sentences) and max(map(len, self.words_)) > 1
        ):
            raise ValueError("Expected a list of sentences, each a list of words; see also `tag`.")
        sentences = [as_list(sentence, "words") for sentence in sentences]
        size = _WORDS_PER_BLOCK * len(sentences) // (1 + sum(map(len, sentences)))
        batches = [sentences[start:stop] for start, stop in blocks(len(sentences), size)]
        tagged = run(functools.partial(self._tag_batch, *self._tables), batches, self.n_jobs)
        return list(itertools.chain.from_iterable(tagged))

    def tag(self, words: Any) -> list[tuple[str, Any]]:
        """One sentence as (word, tag) pairs."""
        words = words if isinstance(words, str) else as_list(words, "words")
        return list(zip(words, self.predict([words])[0], strict=True))

    def score(self, X: Any, y: Any = None) -> float:
        """The share of words tagged rightly. The arguments are as for `fit`."""
        sentences, truth = unzip(X, y)
        found, wanted = map(itertools.chain.from_iterable, (self.predict(sentences), truth))
        right = [ours == theirs for ours, theirs in zip(found, wanted, strict=True)]
        expect(right, "There are no words to score.")
        return sum(right) / len(right)

    @functools.cached_property
    def _tables(self) -> tuple[Lexicon, Array, Array]:
        """The lexicon, each tag's share of all words, and the log transition probabilities."""
        words, tags, counts = self._word_counts
        table = sp.csr_array((counts.astype(float), (words, tags)))
        shares = table.sum(axis=0) / counts.sum()
        return Lexicon(self.words_, table), shares, np.log(self._transitions())

    def _transitions(self) -> Array:
        """``P(c | a, b)``. The last tag is the boundary of a sentence."""
        triples = np.zeros((len(self.tags_) + 1,) * 3)
        triples[*self._trigram_counts[:3]] = self._trigram_counts[3]
        pairs = triples.sum(axis=0)
        singles = pairs.sum(axis=0) / pairs.sum()
        # A pair that chance would have shown many times, and that never came, is against the rules.
        by_chance = np.where(pairs == 0, pairs.sum(axis=1, keepdims=True) * singles, 0)
        allowed = singles * np.exp(-np.minimum(by_chance, _FIRMEST_RULE))
        moves = back_off(pairs, allowed / allowed.sum(axis=1, keepdims=True), self.smoothing)
        return back_off(triples, moves, self.smoothing)

    def _tag_batch(
        self, lexicon: Lexicon, shares: Array, moves: Array, sentences: list[list[str]]
    ) -> list[list[Any]]:
        words, codes = number_words(sentences)
        if not words:
            return [[] for _ in sentences]
        given_word = lexicon.probabilities(words)
        likeliest = np.sort(given_word, axis=1)[:, -_FEWEST_CHOICES:]
        least = np.minimum(likeliest[:, :1], _LEAST_SHARE * likeliest[:, -1:])
        rows, tags = np.nonzero(given_word >= least)
        # By Bayes' rule P(word | tag) is P(tag | word) / P(tag), times what no tag changes.
        scores = np.append(0.0, np.log(given_word[rows, tags] / shares[tags]))
        edges = np.append(0, 1 + rows.searchsorted(np.arange(len(words) + 1)))
        ends, chosen = np.cumsum([len(sentence) for sentence in sentences]), np.empty_like(codes)
        best_tags(moves, edges, np.append(len(shares), tags), scores, codes + 1, ends, chosen)
        labels = list(map(self.tags_.__getitem__, chosen.tolist()))
        return [labels[start:stop] for start, stop in itertools.pairwise([0, *ends.tolist()])]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_tables"}

    def _check_state(self) -> None:
        expect(0 < len(self.tags_) <= _MOST_TAGS, "there are too many tags, or none")
        self.__dict__.pop("_tables", None)  # only tables made from the checked counts are trusted
        check_words(self.words_)
        expect_array("_trigram_counts", self._trigram_counts, np.int64, 4, None)
        expect_array("_word_counts", self._word_counts, np.int64, 3, None)
        expect_indices("_trigram_counts", self._trigram_counts[:3], len(self.tags_) + 1)
        expect(min(self._trigram_counts[3].min(), self._word_counts[2].min()) > 0, "a count is 0")
        for codes, items in zip(self._word_counts, (self.words_, self.tags_), strict=False):
            expect(np.array_equal(np.unique(codes), range(len(items))), "counts do not match")


def _count(columns: Array) -> Array:
    """The distinct columns, above a row of how often each occurs."""
    shape = tuple(columns.max(axis=1) + 1)
    distinct, counts = np.unique(np.ravel_multi_index(tuple(columns), shape), return_counts=True)
    return np.array([*np.unravel_index(distinct, shape), counts], np.int64)
