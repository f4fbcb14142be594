"""Files written by earlier versions still open, and still give the answers that they gave."""

import re

import pytest

import briskfit
from tests.everywhere.estimators import FOUND, assert_same
from tests.everywhere.keepsakes import FILES, predictions
from tests.everywhere.samples import sample_answers

NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def each_file(part):
    files = sorted(FILES.glob(f"*/{part}/*.brisk"))
    assert files
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parts[-3]} {file.stem}")


@each_file("library")
def test_estimators(file):
    for name, (model, queries, expected) in briskfit.load(file).items():
        assert type(model) is FOUND[name]
        assert_same(sample_answers(model, queries), expected, 1e-6)


def test_every_estimator_has_a_file():
    stored = {name for file in FILES.glob("*/library/*.brisk") for name in briskfit.load(file)}
    assert stored == FOUND.keys()


@each_file("command")
def test_models_of_the_command(file):
    found = predictions(file.parent, file.stem)
    expected = file.with_suffix(".out").read_text(encoding="utf-8")
    assert NUMBER.split(found) == NUMBER.split(expected)
    numbers = [list(map(float, NUMBER.findall(text))) for text in (found, expected)]
    assert numbers[0] == pytest.approx(numbers[1], abs=1e-5)
