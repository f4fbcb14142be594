import io
from datetime import datetime, timedelta

import pytest

from briskfit.tables import ReadOptions, TableError, load_table


def load(text, schema=None, **options):
    return load_table(io.StringIO(text), ReadOptions(**options), schema)


def column(cells, name="v", **options):
    rows = "".join(f"r{number};{cell}\n" for number, cell in enumerate(cells))
    return load(f"key;{name}\n{rows}", **options).values[name].to_list()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234,5", "2.000", "-0,5"], [1234.5, 2000, -0.5]),
        (["1,234.5", "2,000", "1e3"], [1234.5, 2000, 1000]),
        (["1 234,5", "1\u202f000\u00a0000"], [1234.5, 1e6]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["1.000.000", "2.500"], [1e6, 2500]),
        (["$1,200.50", "-$3", "($4.25)", "$-5"], [1200.5, -3, -4.25, -5]),
        (["3,50 €", "−2 €", "7"], [3.5, -2, 7]),
        (["12.3%", "100 %", "-7%"], [0.123, 1, -0.07]),
        (["12 kg", "3.5kg", "4 kg"], [12, 3.5, 4]),
        (["1 234,50 zł", "7 zł", "#WERT!"], [1234.5, 7, None]),
        (["Rp 1.234.500", "Rp 7.250"], [1234500, 7250]),
        (["CHF 12.-", "CHF 7.25-"], [12, -7.25]),
        ([" $ 1,234.50 ", " $ -   ", "$1e3"], [1234.5, 0, 1000]),
        (["(1.50)", "(22.25)"], [-1.5, -22.25]),
        (["%12,5", "%7"], [0.125, 0.07]),
        (["1.2k", "350", "2.5万", "3M"], [1200, 350, 25_000, 3e6]),
        (["$350K", "$1.5M", "$2B"], [350e3, 1.5e6, 2e9]),
        (["300K", "295 K"], [300, 295]),
        (["1", "2", "3", "4", "12B"], [1, 2, 3, 4, None]),
        (["１２", "5-", "+3"], [12, -5, 3]),
        (["1", "NA", "?", "-", " n/a ", "None", "#DIV/0!", "NaN"], [1] + [None] * 7),
    ],
)
def test_numbers(cells, numbers):
    assert column(cells) == numbers


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "012", "120"],
        ["12345678901234567891", "12345678901234567892"],
        ["1st", "2nd", "1st"],
        ["$1", "€2", "£3"],
        ["1", "2", "3", "4", "5+", "5+", "5+"],
        ["12-a", "13-a"],
        ["Version 1.2.10", "Version 2.3.11"],
        ["Due 03/25/2024", "Due 03/05/2024"],
        ["12 market 24", "3 decks 20"],
        ["10-19", "20-29"],
        ["10.0.0.1", "10.0.0.2"],
        ["none", "-", "some"],
        ["NA", "DE", "FR", "US"],
        ["a", "A", "Aa", "AA"],
    ],
)
def test_codes_stay_as_they_are(cells):
    assert column(cells) == cells


def test_an_unclear_mark_is_settled_by_the_file_or_asked_about():
    with pytest.raises(TableError, match=r"'v', '1,234' \(line 2\).*--decimal"):
        column(["1,234", "5,678"])
    with pytest.raises(TableError, match="--decimal"):
        column(["1.234", "5.678"])
    assert column(["1,234"], decimal=",") == [1.234]
    assert column(["1.234"], decimal=",") == [1234]
    assert load("a;b\n1.234;0,5\n").values.row(0) == (1234, 0.5)
    assert load('a,b\n"1,234",5.678\n').values.row(0) == (1234, 5.678)


def test_a_slip_among_numbers_is_named():
    table = load("a,b\n" + "".join(f"{n},x\n" for n in [*range(30), "1o"]))
    assert table.values["a"].to_list() == [*range(30), None]
    assert table.notes == ["In column 'a', '1o' (line 32) is not a number and counts as missing."]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25", "2024/3/25", "2024.03.25", "20240325", "25/03/2024", "3/25/2024"),
        *("25.3.24", "25-Mar-24", "25MAR2024", "25th of March 2024", "Mar. 25, 2024"),
        *("Monday, March 25, 2024", "2024年3月25日", "2024-03-25T00:00:00Z"),
        *("3/25/2024 12:00 AM", "2024-03-25T05:30:00+05:30", "Sun, 24 Mar 2024 19:00:00 -0500"),
    ],
)
def test_days(cell):
    assert column([cell, "n/a"]) == [datetime(2024, 3, 25), None]


def test_times():
    cells = ["2024-03-25 1:05 pm", "2024-03-25 23:59:58.25", "2024-03", "Sept 2024", "1/13/70"]
    assert column(cells) == [
        datetime(2024, 3, 25, 13, 5),
        datetime(2024, 3, 25, 23, 59, 58, 250000),
        datetime(2024, 3, 1),
        datetime(2024, 9, 1),
        datetime(1970, 1, 13),
    ]
    assert column(["9:30"]) == [datetime(1970, 1, 1, 9, 30)]
    assert column(["45376"], "due date") == [datetime(2024, 3, 25)]


def test_day_and_month_have_one_order_per_column():
    assert column(["01/02/2024"] * 3000 + ["13/02/2024"])[0] == datetime(2024, 2, 1)
    assert column(["01/02/2024", "02/13/2024"])[0] == datetime(2024, 1, 2)
    assert column(["01/02/2024"], day_first=False) == [datetime(2024, 1, 2)]
    assert load("a,b\n01/02/2024,13/02/2024\n").values["a"][0] == datetime(2024, 2, 1)
    with pytest.raises(TableError, match=r"'v', '01/02/2024' \(line 2\).*--day-first"):
        column(["01/02/2024", "03/04/2024"])
    with pytest.raises(TableError, match=r"day first in .*line 2.*month first in .*line 3"):
        column(["13/02/2024", "02/13/2024"])


def test_unix_times():
    moment = datetime(2023, 11, 14, 22, 13, 20)
    assert column(["1700000000"], "created_at") == [moment]
    assert column(["1700000000000"], "timestamp") == [moment]
    assert column(["1700000000"], "place_id") == [1700000000]
    assert column(["3600"], "time", types={"time": "unix"}) == [datetime(1970, 1, 1, 1)]


def test_spellings_of_one_category_are_merged():
    cells = ["Paris", "Paris", " PARIS", "Paris.", "Ｐａｒｉｓ", "Nîmes", "Ni\u0302mes"]
    assert column(cells) == ["Paris"] * 5 + ["Nîmes"] * 2


def test_types_can_be_set():
    assert column(["007"], types={"V": "number"}) == [7]
    assert column(["1", "2"], types={"2": "category"}) == ["1", "2"]
    with pytest.raises(TableError, match="Did you mean 'number'"):
        column(["1"], types={"v": "numbr"})
    with pytest.raises(TableError, match=r"'x' \(line 2\) is not a date"):
        column(["x"], types={"v": "date"})


def test_a_new_file_is_read_as_in_training():
    schema = load("Zip Code;when;cost;rate\n007;13/02/2024;1,5;5%\nA1;14/02/2024;2;6%\n").schema
    new = load("extra;RATE;cost;when;zip_code\n05/06/07;7;1,234;01/02/2024;12\n", schema)
    assert new.values.row(0) == ("12", datetime(2024, 2, 1), 1.234, 0.07)
    assert new.cells.frame.row(0) == ("05/06/07", "7", "1,234", "01/02/2024", "12")
    respelled = load("Zip Code,when,cost,rate\n1,2/13/2024,1.234,0.07\n", schema)
    assert respelled.values.row(0) == ("1", datetime(2024, 2, 13), 1.234, 0.07)
    with pytest.raises(TableError, match="lacks 1 column that the model needs: 'cost'"):
        load("Zip Code,when,rate\n1,2024-01-01,1\n", schema)
    with pytest.raises(TableError, match="is in 'kg', but the model learned it in '%'"):
        load("Zip Code,when,cost,rate\n1,2024-01-01,1,2 kg\n", schema)


@pytest.mark.parametrize("row", ["young,no\n", "young,no\nold,yes\n"])
def test_a_short_new_file_without_a_header_keeps_its_first_row(row):
    schema = load("young,no\nold,yes\nyoung,yes\nold,no\n").schema
    assert load(row, schema).values.row(0) == ("young", "no")


def test_a_new_file_of_one_column_is_not_split():
    schema = load("my text\nfine\nslow\n").schema
    new = load("My Text\nlate, cold\nhot, good\nno, never\n", schema)
    assert new.values["my text"].to_list() == ["late, cold", "hot, good", "no, never"]


def test_batches_are_read_as_the_whole():
    table = load("a;b;c\n1.234;01/02/2024;NA\n0,5;13/02/2024;x\n")
    for name, each in table.schema.types.items():
        assert each.parse(table.cells.frame[name][:1]).equals(table.values[name][:1])


@pytest.mark.parametrize(
    "cell",
    [
        "25. März 2024 14:30 Uhr",
        "Montag, 25.03.2024 14.30",
        "25-Mrz-24 14:30",
        "lundi 25 mars 2024 14h30",
        "25 de marzo de 2024 2:30 p. m.",
        "25 марта 2024 г. 14:30",
        "2024年3月25日 星期一 14时30分",
        "2024/3/25 下午 2:30:00",
        "2024. 3. 25. 오후 2:30",
        "Mon Mar 25 15:30:00 +0100 2024",
        "Mon Mar 25 14:30:00 PDT 2024",
        "Mon Mar 25 2024 15:30:00 GMT+0100 (Central European Standard Time)",
        "25/Mar/2024:14:30:00 +0000",
        "25MAR2024:14:30:00",
        "25-MAR-24 02.30.00.000000 PM",
        "20240325T143000Z",
        "20240325143000",
    ],
)
def test_dates_of_other_languages_and_programs(cell):
    assert column([cell, "n/a"]) == [datetime(2024, 3, 25, 14, 30), None]


def test_short_years_come_first_where_the_cells_end_in_days():
    days = [datetime(2023 + day % 2, 1 + day % 12, day) for day in range(1, 29)]
    for form in ("%y/%m/%d", "%d/%m/%y"):
        assert column([day.strftime(form) for day in days]) == days
    schema = load("k,v\n" + "".join(f"a,{day:%y/%m/%d}\n" for day in days)).schema
    assert load("k,v\na,24/03/05\n", schema).values["v"].item() == datetime(2024, 3, 5)


def test_thousands_are_read_as_in_training():
    for trained, number in (("1.2k\n350", 2500), ("1.2k\n3k", 2.5)):
        assert load("v\n2.5k\n", load(f"v\n{trained}\n").schema).values.item() == number


def test_a_column_that_is_nearly_numbers_is_pointed_out():
    text = "k,v\n" + "".join(f"a,{n / 4 if n % 5 else '<0.1'}\n" for n in range(1, 40))
    (note,) = load(text).notes
    assert "'<0.1' (line 6)" in note and "'v=number'" in note
    assert load(text, types={"v": "category"}).notes == []


@pytest.mark.parametrize(
    "spelling",
    [
        *("%b %Y", "%b. %Y", "%b%Y", "%B-%Y", "%Y-%b", "%Y %B", "%YM%m", "{month}/%Y", "%b '%y"),
        *("%b-%y", "%B-%y", "%b/%y"),
        *("%Y-Q{quarter}", "%Yq{quarter}", "Q{quarter} %Y", "Q{quarter} '%y", "{quarter}Q%Y"),
    ],
)
def test_months_and_quarters_stand_for_their_first_days(spelling):
    days = [datetime(year, month, 1) for year in (2023, 2024) for month in (1, 4, 7, 10)]
    cells = [
        day.strftime(spelling.format(month=day.month, quarter=day.month // 3 + 1)) for day in days
    ]
    assert column(cells) == days


def test_a_pair_after_a_month_is_a_year_only_where_it_can_hardly_be_a_day():
    assert column(["Mar-99", "Jul-24"]) == [datetime(1999, 3, 1), datetime(2024, 7, 1)]
    year = [datetime(2023, 1, 1) + timedelta(day) for day in range(365)]
    for days in year, year[::7], year[59:90], year[20:50], year[:1]:
        cells = [day.strftime("%b-%d") for day in days]
        assert column(cells) == cells
    assert column(tickets := [f"DEC-{number}" for number in range(10, 60)]) == tickets
    assert column(["2024-03-0" + day for day in "12345"] + ["Mar-06"])[-1] is None


def test_one_new_month_is_read_as_in_training():
    dates = load("m\nJan-24\nFeb-24\n").schema
    words = load("m\nJan-24\nFeb-24\n", types={"m": "category"}).schema
    assert load("m\nMar-24\n", dates).values.item() == datetime(2024, 3, 1)
    assert load("m\nMar-24\nApr-24\n", words).values["m"].to_list() == ["Mar-24", "Apr-24"]
