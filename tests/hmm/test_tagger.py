import itertools
import re
from collections import Counter

import numpy as np
import pytest

import briskfit
from briskfit.hmm import HMMTagger, _tagger
from examples import parts_of_speech

SENTENCES = [
    [tuple(pair.split("/")) for pair in sentence.split()]
    for sentence in [
        "the/D dog/N walked/V",
        "Ann/P saw/V the/D saw/N",
        "the/D walk/N ended/V",
        "",
        "Bob/P and/C Ann/P walk/V",
        "dog/V the/D cat/N",
    ]
]


@pytest.mark.parametrize(("name", "least"), [("en_ewt", 0.90), ("zh_gsdsimp", 0.81)])
def test_parts_of_speech(name, least, data_folder):
    paths = (data_folder / f"{name}-ud-{part}.conllu.gz" for part in ("dev", "test"))
    assert parts_of_speech.main(*paths) >= least


def test_chinese_segmentation(data_folder):
    def read(part):
        path = data_folder / f"zh_gsdsimp-ud-{part}.conllu.gz"
        sentences = [[word for word, _ in each] for each in parts_of_speech.read_sentences(path)]
        marks = [["S" if len(w) == 1 else f"B{'M' * (len(w) - 2)}E" for w in s] for s in sentences]
        return list(map("".join, sentences)), list(map("".join, marks))

    tagger, (texts, marks) = HMMTagger().fit(*read("dev")), read("test")
    found = list(map("".join, tagger.predict(texts)))
    assert all(re.fullmatch("(S|BM*E)+", sentence) for sentence in found)
    seen = Counter(zip(*map("".join, read("dev")), strict=True))
    usual = {character: mark for (character, mark), _ in reversed(seen.most_common())}
    pairs = zip("".join(texts), "".join(marks), strict=True)
    without_context = np.mean([usual.get(character, "B") == mark for character, mark in pairs])
    assert tagger.score(texts, marks) > without_context + 0.1
    assert tagger.predict(texts[:1]) == tagger.predict([list(texts[0])])


def test_decoding_equals_enumeration(monkeypatch):
    monkeypatch.setattr(_tagger, "_LEAST_SHARE", 0)
    monkeypatch.setattr(_tagger, "_WORDS_PER_BLOCK", 20)
    tagger, rng = HMMTagger(smoothing=0.5).fit(SENTENCES), np.random.default_rng(0)
    lexicon, shares, moves = tagger._tables
    sentences = [
        rng.choice(["saw", "walk", "dog", "xyz", "Eve"], n).tolist() for n in [1, 2, 5] * 9
    ]
    for words, found in zip(sentences, tagger.predict(sentences), strict=True):
        paths = np.array(list(itertools.product(range(5), repeat=len(words))))
        padded = np.pad(paths, [(0, 0), (2, 1)], constant_values=5)
        scores = moves[padded[:, :-2], padded[:, 1:-1], padded[:, 2:]].sum(axis=1)
        scores += np.log(lexicon.probabilities(words) / shares)[range(len(words)), paths].sum(
            axis=1
        )
        assert found == [tagger.tags_[code] for code in paths[scores.argmax()]]


def test_unknown_words_are_guessed_and_the_model_is_saved(tmp_path):
    tagger, sentences = HMMTagger().fit(SENTENCES), [["Eve", "jumped"], [], ["the", "saw"]]
    assert tagger.predict(sentences) == [["P", "V"], [], ["D", "N"]]
    briskfit.save(tagger, tmp_path / "tagger.brisk")
    assert briskfit.load(tmp_path / "tagger.brisk").predict(sentences) == tagger.predict(sentences)
    assert tagger.fit([[("the", "X")]]).predict([["the"]]) == [["X"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SENTENCES[0],), r"\(word, tag\) pairs"),
        (([],), "0 different tags"),
        (([[(None, "N")]],), "must be a string"),
        (([["a", "b"]], [["N"]]), "2 words and 1 tags"),
        (([[("a", tag) for tag in range(256)]],), "256 different tags"),
        (([[(["a"], "N")]],), "must be a string"),
        (([[("a", "N"), ("b", None)]],), "found NoneType, str"),
        (([[("a", 1.0), ("b", np.nan)]],), "one is NaN"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        HMMTagger().fit(*arguments)


@pytest.mark.parametrize(
    ("method", "arguments", "wanted"),
    [
        ("fit", (None,), "sentences"),
        ("fit", ([["a"]], [None]), "tags"),
        ("score", ([None],), r"\(word, tag\) pairs"),
        ("predict", (None,), "sentences"),
        ("predict", ([None],), "words"),
        ("tag", (None,), "words"),
    ],
)
def test_what_is_no_list_is_named(method, arguments, wanted):
    with pytest.raises(TypeError, match=f"a list of {wanted}, but found None"):
        getattr(HMMTagger().fit(SENTENCES), method)(*arguments)


def test_a_bare_sentence_is_not_taken_for_sentences_of_letters():
    with pytest.raises(ValueError, match="list of sentences"):
        HMMTagger().fit(SENTENCES).predict(["the", "dog"])
