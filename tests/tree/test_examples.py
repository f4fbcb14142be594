import pytest

from examples import lenses, loan, titanic, weather

LOAN = """\
Entropy: 0.971
Gain of 年龄: 0.083
Gain of 有工作: 0.324
Gain of 有自己的房子: 0.420
Gain of 信贷情况: 0.363
|--- 有自己的房子 = 否
|   |--- 有工作 = 否
|   |   |--- class: 否
|   |--- 有工作 = 是
|   |   |--- class: 是
|--- 有自己的房子 = 是
|   |--- class: 是

"""
WEATHER = """\
|--- outlook = overcast
|   |--- class: yes
|--- outlook = rainy
|   |--- windy = False
|   |   |--- class: yes
|   |--- windy = True
|   |   |--- class: no
|--- outlook = sunny
|   |--- humidity = high
|   |   |--- class: no
|   |--- humidity = normal
|   |   |--- class: yes
"""


def test_loan(data_folder, capsys):
    loan.main(data_folder / "loan.csv")
    assert capsys.readouterr().out == LOAN


def test_weather(data_folder, capsys):
    weather.main(data_folder / "weather.csv")
    printed = capsys.readouterr().out
    assert printed.splitlines()[:4] == [
        "outlook: gain 0.247, gain ratio 0.156",
        "temperature: gain 0.029, gain ratio 0.019",
        "humidity: gain 0.152, gain ratio 0.152",
        "windy: gain 0.048, gain ratio 0.049",
    ]
    assert printed.count(WEATHER) == 2


def test_lenses(data_folder, tmp_path):
    trees = lenses.main(data_folder / "lenses.txt", tmp_path / "lenses.png")
    assert [lenses.COLUMNS[each.tree_.feature[0]] for each in trees] == ["tear rate"] * 2
    assert [each.get_n_leaves() for each in trees] == [9, 4]


def test_the_titanic_tree(data_folder, tmp_path):
    mean, _ = titanic.one_tree(*titanic.read(data_folder / "titanic.txt"), tmp_path / "tree.png")
    assert mean == pytest.approx(0.806, abs=0.012)  # three standard errors
    assert (tmp_path / "tree.png").read_bytes().startswith(b"\x89PNG")


def test_the_titanic_forest(data_folder):
    mean, _ = titanic.tuned_forest(*titanic.read(data_folder / "titanic.txt"), n_splits=9)
    assert mean == pytest.approx(0.829, abs=0.02)  # three standard errors
