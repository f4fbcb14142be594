import gzip
import io
import json
import re
import sys
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text as peer
from sklearn.utils.estimator_checks import parametrize_with_checks

import briskfit
from briskfit.feature_extraction import (
    _counting,
    _patterns,
    _pieces,
    _scripts,
    _tokens,
    _utf8,
)
from briskfit.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

POSTS = [
    "The cat sat on the mat; the CAT slept.",
    "",
    "Ein Café™ in  der\tStraße, ΟΔΟΣ и кошка 한국어 문장",
    "a b internationalisation internationalization international x_1 42 \0\0 \ud800",
    " cat and dog\n\nand the other dog ",
]
OPTIONS = [
    {},
    {"lowercase": False, "binary": True},
    {"ngram_range": (1, 3), "stop_words": "english"},
    {"ngram_range": (2, 2), "strip_accents": "unicode"},
    {"strip_accents": "ascii", "stop_words": ["cat", "der"]},
    {"analyzer": "char", "ngram_range": (1, 4)},
    {"analyzer": "char_wb", "ngram_range": (1, 2)},
    {"analyzer": "char_wb", "ngram_range": (4, 9)},
    {"max_features": 5, "max_df": 0.9},
    {"min_df": 2},
    {"vocabulary": ["the", "zebra", "cat"]},
    {"token_pattern": r"\w+", "ngram_range": (1, 2), "max_features": 9},
    {"token_pattern": r"\w+|\W", "ngram_range": (1, 2)},
    {"token_pattern": r"[^;.]{3,}", "ngram_range": (1, 2), "stop_words": ["the cat slept"]},
    {"token_pattern": r"(\w*)t", "ngram_range": (1, 2), "stop_words": ["ca"]},
    {"token_pattern": r"\w+'?", "lowercase": False},
    {"tokenizer": str.split, "token_pattern": None, "stop_words": ["and"]},
    {"preprocessor": str.upper},
    {"analyzer": lambda text: ((len(word),) for word in text.split())},
]


def assert_same(ours, theirs, documents, others):
    found, wanted = ours.fit_transform(documents), theirs.fit_transform(documents)
    assert ours.vocabulary_ == theirs.vocabulary_
    for left, right in (found, wanted), (ours.transform(others), theirs.transform(others)):
        assert (type(left), left.dtype, left.shape) == (type(right), right.dtype, right.shape)
        right.sort_indices()
        assert_array_equal(left.indptr, right.indptr)
        assert_array_equal(left.indices, right.indices)
        assert_allclose(left.data, right.data, rtol=1e-6 if left.dtype == np.float32 else 1e-12)


@pytest.mark.parametrize("block", [16, 1 << 19])
@pytest.mark.parametrize("options", OPTIONS)
def test_counts_equal_the_peers(options, block, monkeypatch):
    monkeypatch.setattr(_counting, "_BLOCK_CHARACTERS", block)
    monkeypatch.setattr(_counting, "_BLOCK_TERMS", block // 4)
    monkeypatch.setattr(_counting, "_BLOCKS_IN_MEMORY", 2)
    ours, theirs = CountVectorizer(**options), peer.CountVectorizer(**options)
    assert_same(ours, theirs, POSTS, ["the new cat sat", *POSTS[2:]])
    for post in POSTS:
        assert list(ours.build_analyzer()(post)) == list(theirs.build_analyzer()(post))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"norm": "l1", "sublinear_tf": True},
        {"norm": None, "smooth_idf": False},
        {"use_idf": False, "dtype": np.float32},
    ],
)
def test_weights_equal_the_peers(options):
    assert_same(TfidfVectorizer(**options), peer.TfidfVectorizer(**options), POSTS, POSTS[::-1])


def test_all_of_twenty_newsgroups_equals_the_peers(data_folder):
    def read(part):
        with gzip.open(data_folder / f"20newsgroups-{part}.jsonl.gz") as file:
            return [json.loads(line)["text"] for line in file]

    assert_same(TfidfVectorizer(), peer.TfidfVectorizer(), read("train"), read("test"))


def is_spaced(character):
    kinds = _scripts.character_kinds()
    return all(kinds[ord(c)] not in (_scripts.MARK, _scripts.UNSPACED) for c in character.lower())


def texts(characters):
    return st.lists(st.text(characters | st.sampled_from("ab \n"), max_size=30), max_size=5)


@given(texts(st.characters().filter(is_spaced)), st.integers(1, 3))
def test_words_of_spaced_scripts_equal_the_peers(documents, high):
    documents, options = [*documents, "one two"], {"ngram_range": (1, high)}
    assert_same(CountVectorizer(**options), peer.CountVectorizer(**options), documents, documents)


@given(texts(st.characters()), st.sampled_from(["char", "char_wb"]), st.integers(1, 5))
def test_characters_of_any_script_equal_the_peers(documents, analyzer, low):
    documents, options = [*documents, "one two"], {"analyzer": analyzer, "ngram_range": (low, 5)}
    assert_same(CountVectorizer(**options), peer.CountVectorizer(**options), documents, documents)


def test_every_code_point_has_the_kind_that_unicode_gives_it():
    kinds, everything = _scripts.character_kinds(), "".join(map(chr, range(sys.maxunicode + 1)))

    def having(*wanted):
        return list(map(chr, np.flatnonzero(np.isin(kinds, wanted))))

    assert having(_scripts.LETTER, _scripts.UNSPACED) == re.findall(r"\w", everything)
    assert having(_scripts.SPACE) == re.findall(r"\s", everything)
    assert having(_scripts.MARK) == [c for c in everything if unicodedata.category(c)[0] == "M"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("很好吃，iPhone手机", "很 好 吃 很好 好吃 iphone 手 机 手机"),
        ("ラーメン", "ラ ー メ ン ラー ーメ メン"),
        ("น้ำดี ๒๕", "น้ ำ ดี น้ำ ำดี ๒๕"),
        ("हिन्दी अच्छी है।", "हिन्दी अच्छी है"),
        ("cafe\u0301s \u0301ab İzmir", "cafe\u0301s ab i\u0307zmir"),
    ],
)
def test_scripts_without_spaces_and_combining_marks(text, words):
    vectorizer = CountVectorizer().fit([text])
    assert vectorizer.build_analyzer()(text) == words.split()
    assert vectorizer.get_feature_names_out().tolist() == sorted(words.split())


def test_chinese_sentences_that_share_a_phrase_are_similar():
    weights = TfidfVectorizer().fit_transform(["这碗面很好吃", "饺子也很好吃"])
    shared, own = 5, 6 * (1 + np.log(3 / 2)) ** 2
    assert (weights @ weights.T)[0, 1] == pytest.approx(shared / (shared + own))


def test_another_spelling_of_the_pattern_keeps_segmented_words_whole():
    vectorizer = CountVectorizer(token_pattern=r"\w\w+").fit(["我 喜欢 北京大学"])
    assert set(vectorizer.vocabulary_) == {"喜欢", "北京大学"}


def test_any_iterable_of_documents(tmp_path):
    posts = [POSTS[0], POSTS[2]]
    wanted = CountVectorizer().fit_transform(posts).toarray()
    paths = [tmp_path / "0", tmp_path / "1"]
    for path, post in zip(paths, posts, strict=True):
        path.write_bytes(post.encode())
    for kind, documents in [
        ("content", iter(posts)),
        ("content", np.array(posts)),
        ("content", pd.Series(posts)),
        ("content", pl.Series(posts)),
        ("content", [post.encode() for post in posts]),
        ("file", map(io.StringIO, posts)),
        ("filename", paths),
    ]:
        assert_array_equal(CountVectorizer(input=kind).fit_transform(documents).toarray(), wanted)


def test_a_subclass_may_replace_a_step():
    class Stems(CountVectorizer):
        def build_analyzer(self):
            analyze = super().build_analyzer()
            return lambda text: [word[:3] for word in analyze(text)]

    class Reversed(CountVectorizer):
        def build_preprocessor(self):
            return lambda text: text[::-1]

    assert Stems().fit(["Walking walked"]).vocabulary_ == {"wal": 0}
    assert Reversed().fit(["Ab"]).vocabulary_ == {"bA": 0}


@pytest.mark.parametrize(
    ("options", "documents", "message"),
    [
        ({}, "one text", "a single string"),
        ({}, ["fine", None], "Document 1 is None"),
        ({}, ["fine", np.nan], "document is np.nan"),
        ({}, pd.DataFrame({"text": POSTS[:2]}), "one of its columns"),
        ({}, [], "empty vocabulary"),
        ({}, ["a", ""], "empty vocabulary"),
        ({"min_df": 4}, POSTS, "No term is in enough"),
        ({"min_df": 3, "max_df": 2}, POSTS, "max_df"),
        ({"ngram_range": (2, 1)}, POSTS, "ngram_range"),
        ({"vocabulary": ["aa", "aa"]}, POSTS, "'aa' more than once"),
        ({"vocabulary": {"aa": 0, "bb": 2}}, POSTS, "none has 1"),
        ({"token_pattern": "(a)(b)"}, POSTS, "one group at most"),
    ],
)
def test_bad_input_names_its_cause(options, documents, message):
    with pytest.raises(ValueError, match=message):
        TfidfVectorizer(**options).fit(documents)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stop_words": ["you've"]}, r"cut into \['ve', 'you'\]"),
        ({"analyzer": "char", "stop_words": ["the"]}, "'stop_words' has no effect"),
        ({"vocabulary": ["Cat"]}, "hold capitals"),
        ({"vocabulary": ["北京大学"]}, "segmenter"),
        ({"dtype": np.int32}, "float64"),
    ],
)
def test_settings_without_effect_warn(options, message):
    with pytest.warns(UserWarning, match=message):
        TfidfVectorizer(**options).fit(POSTS)


def test_fitted_attributes_may_be_assigned_but_are_checked(tmp_path):
    fitted = TfidfVectorizer().fit(POSTS)
    copy = TfidfVectorizer(vocabulary=fitted.vocabulary_)
    with pytest.raises(NotFittedError):
        copy.transform(POSTS)
    with pytest.raises(ValueError, match="2 weights"):
        copy.idf_ = [1.0, 2.0]
    copy.idf_ = fitted.idf_
    briskfit.save(copy, tmp_path / "model.brisk")
    copy = briskfit.load(tmp_path / "model.brisk")
    assert (copy.transform(POSTS) != fitted.transform(POSTS)).nnz == 0
    copy.vocabulary_["cat"] = 1000
    with pytest.raises(ValueError, match="index 1000"):
        copy.transform(POSTS)


def test_inverse_transform_no_documents_and_sparse_arrays():
    vectorizer = CountVectorizer()
    counts = vectorizer.fit_transform(["bb aa", "", "cc"])
    for matrix in counts, counts.toarray():
        terms = [row.tolist() for row in vectorizer.inverse_transform(matrix)]
        assert terms == [["aa", "bb"], [], ["cc"]]
    assert vectorizer.transform([]).shape == (0, 3)
    with config_context(sparse_interface="sparray"):
        assert isinstance(vectorizer.transform(["aa"]), sp.csr_array)


def test_transformer_ignores_stored_zeros_and_keeps_the_input():
    counts = sp.csr_matrix(([2.0, 0.0, 1.0, 3.0], [0, 1, 0, 1], [0, 2, 4]))
    wanted = peer.TfidfTransformer(sublinear_tf=True).fit_transform(counts.toarray())
    found = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    assert_allclose(found.toarray(), wanted.toarray())
    assert counts.data.tolist() == [2, 0, 1, 3]


@parametrize_with_checks([TfidfTransformer()])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options", [{}, {"binary": True}, {"ngram_range": (1, 2)}, {"analyzer": "char_wb"}]
)
@pytest.mark.parametrize("text", ["", "The cat, the CAT and a dog", "很好吃 café", "unknown"])
def test_one_text_alone_is_counted_as_among_others(text, options):
    model = CountVectorizer(**options).fit(["the cat and the dog", "这碗面很好吃 Café"])
    alone, among = model.transform([text]), model.transform([text, "dog"])[:1]
    assert (type(alone), alone.dtype) == (type(among), among.dtype)
    assert_array_equal(alone.toarray(), among.toarray())


CLASSES = st.sampled_from([r"\w", r"\S", r"\d", r"\W", "[a-c]", r"[^\W\d]", r"[]\w'-]", "[^]a]"])
BOUNDARY = st.sampled_from(["", r"\b"])


@settings(max_examples=300)
@given(
    st.tuples(BOUNDARY, st.just("") | CLASSES, CLASSES, st.sampled_from(["+", "{3,}"]), BOUNDARY),
    st.lists(st.text("ab z1_'-]\né٣绿😀\ud800\U000e0041", max_size=20), min_size=1, max_size=3),
)
def test_a_run_matches_what_re_finds(parts, texts):
    before, first, rest, _, after = parts
    for pattern in "".join(parts), f"(?u){before}{first}{rest}{rest}*{after}":
        tokens, ends = _tokens.matches(_pieces.from_strings(texts), _patterns.as_run(pattern))
        wanted = [re.findall(pattern, text) for text in texts]
        assert _pieces.to_strings(tokens) == [token for each in wanted for token in each]
        assert_array_equal(ends, np.cumsum([*map(len, wanted)]))


@pytest.mark.parametrize(
    "pattern", [r"\w*", r"\w+?", r"\w++", r"\w{2,5}", r"(?i)[a-z]+", r"\w+|\d+", r"\d\s\w+", "a+"]
)
def test_other_patterns_are_left_to_re(pattern):
    assert _patterns.as_run(pattern) is None


def test_long_terms_are_sorted_across_blocks(monkeypatch):
    monkeypatch.setattr(_pieces, "_SORTED_AT_ONCE", 7)
    terms = [f"{number % 9}_prefix_{number * 37 % 101}" for number in range(101)]
    assert list(CountVectorizer().fit(terms).vocabulary_) == sorted(terms)


@pytest.mark.parametrize("documents", [None, 7])
def test_documents_that_cannot_be_iterated_are_named(documents):
    fitted = TfidfVectorizer().fit(["tea time"])
    for call in CountVectorizer().fit, fitted.transform:
        with pytest.raises(TypeError, match=f"iterable, of documents; got {documents}"):
            call(documents)


def test_every_character_is_lowered_as_python_lowers_it():
    table = _scripts.lower_cases()
    regular = "".join(map(chr, np.flatnonzero(table))) + "\U00020000"
    others = [f"A{chr(code)} Ж" for code in np.flatnonzero(table == 0)]
    for texts in [regular], *([each, "Ω"] for each in others), ["ЁЖ Z"] * 1500:
        lowered = _pieces.to_strings(_utf8.encode(texts, lowercase=True))
        assert lowered == [each.lower() for each in texts]
    assert all(chr(code).lower() == chr(code) for code in range(len(table), 0x110000))
