"""Files written by earlier versions still open, and still give the answers that they gave."""

import pytest

import briskfit
from tests.everywhere.estimators import FOUND, assert_same
from tests.everywhere.keepsakes import FILES
from tests.everywhere.samples import sample_answers


def each_file(part):
    files = sorted(FILES.glob(f"*/{part}/*.brisk"))
    assert files
    return pytest.mark.parametrize("file", files, ids=lambda file: f"{file.parts[-3]} {file.stem}")


@each_file("library")
def test_estimators(file):
    for name, (model, queries, expected) in briskfit.load(file).items():
        assert type(model) is FOUND[name]
        assert_same(sample_answers(model, queries), expected, 1e-6)
