import numpy as np
import pytest

from briskfit.neighbors import KNeighborsClassifier
from examples import dating, digit_bitmaps, films


def test_films():
    genre, distances = films.main()
    assert genre == "romance"
    assert distances.round(2).tolist() == [18.87, 19.24, 20.52]


def test_dating(data_folder, monkeypatch):
    answers = iter(["many", "40000", "10", "0.5"])
    monkeypatch.setattr("builtins.input", lambda question: next(answers))
    accuracies, verdict = dating.main(data_folder / "datingTestSet2.txt")
    assert accuracies[0.25] == pytest.approx(0.949, abs=0.012)
    assert accuracies[0.9] < accuracies[0.25]
    assert verdict == "in large doses"


def test_digit_bitmaps(data_folder):
    errors, count = digit_bitmaps.main(data_folder / "digits.zip")
    assert count == 946
    assert errors <= 12


def test_ties_by_distance_lower_the_errors_on_letters(data_folder):
    table = np.loadtxt(data_folder / "letter-recognition.data", str, delimiter=",")
    X, y = table[:, 1:].astype(float), table[:, 0]
    predicted = KNeighborsClassifier().fit(X[:16000], y[:16000]).predict(X[16000:])
    assert np.sum(predicted != y[16000:]) == 188
