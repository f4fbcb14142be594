from fractions import Fraction

import pytest

from examples import newsgroups, rude_posts


def test_newsgroups(data_folder):
    paths = (data_folder / f"20newsgroups-{part}.jsonl.gz" for part in ("train", "test"))
    by_date, at_random = newsgroups.main(*paths)
    assert by_date == pytest.approx(0.774, abs=0.0005)
    assert at_random == pytest.approx(0.85, abs=0.015)


def test_rude_posts():
    results, long_post = rude_posts.main()
    (plain, unsmoothed), (laplace, smoothed) = results[0], results[1]
    # The polite posts have 14 words and the rude ones 13, from a vocabulary of 18.
    assert plain["garbage"] == [0, Fraction(2, 13)]
    assert laplace["garbage"] == [Fraction(1, 32), Fraction(3, 31)]
    assert unsmoothed.tolist() == [0, 0]
    assert smoothed[0] > smoothed[1] > 0
    assert long_post.tolist() == [1, 0]
