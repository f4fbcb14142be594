import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import briskfit
from briskfit.tables import ReadOptions, TableError, TableWarning, _reading, _source, load_table

TEXT = b"a,b\n1,x\n2.5,y\n"
ROWS = [(1, "x"), (2.5, "y")]


def load(data, **options):
    return load_table(io.BytesIO(data), ReadOptions(**options))


def zipped(data, names=("t.csv", "__MACOSX/._t.csv")):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return file.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return file.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compressed(pack, monkeypatch):
    assert load(pack(TEXT)).values.rows() == ROWS
    with pytest.raises(TableError, match="cannot be unpacked"):
        load(pack(TEXT)[:-12])
    monkeypatch.setattr(_source, "FREE_BYTES", 1000)
    with pytest.raises(TableError, match="200 times its size"):
        load(pack(TEXT + b"\n" * 1_000_000))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-16", "城市,n\n北京,1\n"),
        ("cp1252", "item,price\ntea,£3.50\ncake,£12.00\n"),
        ("utf-16-le", "city,n\nOslo,1\nBergen,2\n"),
        ("cp1252", "heat;price\n12,5°;3,50 €\n7°;12,00 €\n"),
        ("cp1252", "item,price\n" + "tea,£3.50\ncake,£12.00\n" * 500),
        ("cp1252", "Date,Temperature(°C),Season\n2017-12-01,-5.2,Winter\n"),
        ("cp1252", "name,city\nJosé,München\nAnn,Köln\n"),
        ("gb18030", "年龄,有工作,信贷情况\n青年,否,一般\n中年,是,非常好\n"),
        ("cp1252", "age,price,drink\n" + "31,20.75,café\n58,3.10,tea\n" * 500),
        ("cp1252", "año,precio\n" + "2019,20.75\n2020,3.10\n" * 500),
        ("gb18030", "age,income,sex\n" + "31,20.75,男\n58,3.10,女\n" * 500),
        ("cp932", "名前,都市\nたなか,東京\n"),
        ("cp1251", "имя,город\nИван,Москва\n"),
    ],
    ids=lambda value: value[:12],
)
def test_an_encoding_is_found_and_named(encoding, text):
    table = load(text.encode(encoding))
    assert table.values.equals(load(text.encode()).values)
    assert encoding in table.notes[0]


def test_valid_utf8_is_never_taken_for_another_encoding():
    table = load(("a,b\n" + "£1,£2\n" * 50).encode())
    assert (table.values.row(0), table.notes) == ((1, 2), [])


def test_a_wrong_encoding_is_an_error():
    with pytest.raises(TableError, match="Line 2 is not in utf-8"):
        load("a\né\n".encode("cp1252"), encoding="utf-8")
    with pytest.raises(TableError, match="no text encoding"):
        load(TEXT, encoding="klingon")
    with pytest.raises(TableError, match="--encoding"):
        load(TEXT.decode().encode("utf-32-le"))


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"<html><table><tr><td>1</td></tr>\n</table></html>", "a web page"),
        (b'<?xml version="1.0"?>\n<Workbook/>', "XML"),
        (pl.DataFrame({"a": [1]}).write_ipc(None).getvalue(), "Arrow"),
        (b"% plants\n\n@RELATION plants\n@data\n1,2\n", "ARFF"),
        (pickle.dumps(ROWS), "pickle"),
        (gzip.compress(tarfile.TarInfo("t.csv").tobuf()), "an archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_named(data, name):
    with pytest.raises(TableError, match=name):
        load(data)


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "b": "x"}\n\n{"b": "y", "a": 2.5}\n',
        '// a remark\n{"a": "1", "b": "x"}\n{"a": 2.5, "b": "y"}',
        '[\n{"a": 1, "b": "x"},\n{"a": 2.5, "b": "y"}\n]',
        '{"count": 2, "items": [{"a": 1, "b": "x"}, {"a": 2.5, "b": "y"}]}',
        '{"meta": {"page": 1}, "result": {"rows": [{"a": 1, "b": "x"}, {"a": 2.5, "b": "y"}]}}',
        '{\n "a": 1,\n "b": "x"\n}\n{\n "a": 2.5,\n "b": "y"\n}\n',
        '{"a": 1, "b": "x"},\n{"a": 2.5, "b": "y"}',
        '{"a": [1, 2.5], "b": ["x", "y"]}',
        '{"a": {"0": 1, "1": 2.5}, "b": {"0": "x", "1": "y"}}',
        '{"columns": ["a", "b"], "data": [[1, "x"], [2.5, "y"]]}',
        '[["a", "b"], [1, "x"], [2.5, "y"]]',
    ],
)
def test_json(text):
    values = load(text.encode()).values
    assert (values.columns, values.rows()) == (["a", "b"], ROWS)


@pytest.mark.parametrize("missing", ["null", "NaN"])
def test_nested_json(missing):
    text = f'{{"a": {{"b": 1}}, "c": [1, 2]}}\n{{"a": {{"b": {missing}}}}}'
    assert load(text.encode()).values.to_dicts() == [
        {"a.b": 1, "c": "[1,2]"},
        {"a.b": None, "c": None},
    ]


def test_json_values_that_polars_cannot_hold():
    cells = load(b'[{"a": 1%s, "b": "x\\ud83d"}]' % (b"0" * 50)).cells
    assert cells.frame.rows() == [("1" + "0" * 50, "x?")]


def test_bad_json_is_named_by_its_line():
    with pytest.raises(TableError, match="Line 3 is not valid JSON"):
        load(b'{"a": 1}\n\n{"a": \n')
    with pytest.raises(TableError, match="nested more than 32"):
        load(b'{"a": null}\n' + b'{"a":' * 50 + b"1" + b"}" * 50)


def test_parquet():
    frame = pl.DataFrame({"n": [1.234, None], "day": [date(2024, 1, 2), None], "ok": [True, False]})
    frame.write_parquet(file := io.BytesIO())
    rows = [(1.234, datetime(2024, 1, 2), "true"), (None, None, "false")]
    assert load(file.getvalue()).values.rows() == rows
    with pytest.raises(TableError, match="damaged"):
        load(file.getvalue()[:-20])


def test_a_sheet_keeps_every_digit():
    rows = [
        ["Title"],
        [],
        ["n", "day", "code"],
        [1e-12, date(2024, 1, 2), "007"],
        [1 / 3, "n/a", 8],
    ]
    table = load(workbook(data=rows))
    assert table.values.rows() == [(1e-12, datetime(2024, 1, 2), "007"), (1 / 3, None, "8")]
    assert table.cells.locate(0) == "row 4"


def test_points_in_a_sheet_are_asked_about_only_beside_typed_commas():
    assert load(workbook(data=[["n"], [1.234], [2.345]])).values["n"].to_list() == [1.234, 2.345]
    typed = workbook(data=[["n", "price"], ["1.234", "1,5"], ["12", "2,25"]])
    with pytest.raises(TableError, match=r"'1\.234' \(row 2\).*--decimal"):
        load(typed)
    assert load(typed, decimal=",").values.rows() == [(1234, 1.5), (12, 2.25)]
    assert load(workbook(data=[["n"], ["1.234 €"]]), decimal=",").values.item() == 1234


@pytest.mark.parametrize("ending", ["xls", "ods"])
def test_workbooks_of_other_formats(ending):
    """LibreOffice saved these. They have a cover sheet, a title, number formats and formulas."""
    table = load_table(Path(__file__).parent / "files" / f"plants.{ending}")
    assert table.values.columns == ["code", "名前", "planted", "share", "price", "twice"]
    assert table.values.rows() == [
        ("007", "Frêne", datetime(2024, 1, 2), 0.125, 1234.5, 2469),
        ("012", "蕨", datetime(2024, 3, 25, 14, 30), 1 / 8192, None, None),
        ("120", "oak", datetime(1999, 12, 31), 1, -7.25, -14.5),
    ]
    assert table.cells.locate(0) == "row 4"


def test_choosing_a_sheet():
    table = [["a", "b"], *ROWS]
    assert load(workbook(cover=[["Read me"]], data=table)).values.rows() == ROWS
    both = workbook(old=[["c", "d"], [1, 2]], new=table)
    with pytest.raises(TableError, match=r"'old', 'new'.*--sheet"):
        load(both)
    assert load(both, sheet="NEW").values.rows() == load(both, sheet=2).values.rows() == ROWS
    with pytest.raises(TableError, match="Did you mean 'new'"):
        load(both, sheet="news")


def test_a_stray_cell_in_the_far_corner_is_refused():
    def cornered(value):
        with xlsxwriter.Workbook(file := io.BytesIO()) as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["a", 1])
            sheet.write("XFD100000", value, book.add_format({"bold": True}))
        return file.getvalue()

    assert load(cornered(None)).values.rows() == [(1,)]
    with pytest.raises(TableError, match="stray cell"):
        load(cornered("x"))


def test_a_folder_of_texts(tmp_path):
    for name, text in {
        "NA/1.txt": "fine",
        "差/2.txt": "太慢",
        "差/.hidden": "",
        "README": "",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.warns(TableWarning, match="README"):
        frame = briskfit.read_table(tmp_path)
    assert frame.rows() == [("NA/1.txt", "fine", "NA"), ("差/2.txt", "太慢", "差")]


def test_conllu():
    def word(number, form):
        return f"{number}\t{form}\t_\tX" + "\t_" * 6 + "\n"

    text = "# text\n" + word("1-2", "ab") + word(1, '"') + word(2, "?") + "\n" + word(1, "NA")
    assert load(text.encode()).values["sentence", "form"].rows() == [(1, '"'), (1, "?"), (2, "NA")]
    with pytest.raises(TableError, match="Line 7"):
        load((text + "2\tcut").encode())


def test_limits(monkeypatch):
    for wide in (b"1," * 50_001, json.dumps([dict.fromkeys(range(50_001))]).encode()):
        with pytest.raises(TableError, match="the limit is 50,000"):
            load(wide)
    monkeypatch.setattr(_reading, "MAX_CELL_BYTES", 10)
    with pytest.raises(TableError, match=r"'b' \(line 4\) is larger"):
        load(TEXT + b"3," + b"z" * 11)


def test_whole_numbers_are_integers():
    assert briskfit.read_table(io.StringIO("a,b\n1,1\n2,2.5\n")).dtypes == [pl.Int64, pl.Float64]


@pytest.mark.parametrize(
    ("name", "height", "kinds", "missing"),
    [
        ("titanic.txt", 1313, "ncntnctcccc", {"age": 680, "embarked": 492, "boat": 966}),
        ("breast-cancer-wisconsin.data", 699, "n" * 11, {"column_7": 16}),
        ("boston_housing.csv", 506, "n" * 14, {"MEDV": 0}),
        ("datingTestSet2.txt", 1000, "nnnn", {"column_4": 0}),
        ("lenses.txt", 24, "ccccc", {"column_5": 0}),
        ("20newsgroups-test.jsonl.gz", 7532, "ct", {"text": 0}),
        ("en_ewt-ud-dev.conllu.gz", 25147, "nn" + "c" * 9, {"form": 0}),
        ("zh_gsdsimp-ud-test.conllu.gz", 12012, "nn" + "c" * 9, {"upos": 0}),
        ("waimai_10k.csv", 11987, "nt", {"review": 0}),
        ("adult.data.gz", 32561, "ncncncccccnnncc", {"column_2": 1836, "column_14": 583}),
        ("adult.test.gz", 16281, "ncncncccccnnncc", {"column_2": 963}),
        ("california_housing.csv.gz", 20640, "n" * 9 + "c", {"total_bedrooms": 207}),
        ("letter-recognition.data", 20000, "c" + "n" * 16, {"column_1": 0}),
        ("shuttle.trn.gz", 43500, "n" * 10, {"column_10": 0}),
        ("loan.csv", 15, "ccccc", {"类别": 0}),
        ("weather.csv", 14, "ccccc", {"play": 0}),
    ],
)
def test_public_tables_need_no_option(data_folder, name, height, kinds, missing):
    table = load_table(data_folder / name)
    assert table.values.height == height
    assert "".join(each.kind[0] for each in table.schema.types.values()) == kinds
    assert {column: table.values[column].null_count() for column in missing} == missing


def test_an_option_that_the_format_has_no_use_for_gets_a_note():
    table = load(TEXT, sheet="Sales", separator=",", header=True, encoding="utf-8")
    assert table.notes == ["The table is delimited text, so --sheet has no effect."]
    assert table.values.rows() == ROWS
    assert load(b'[{"a": 1}, {"a": 2}]', separator=";", header=False).notes == [
        "The table is in JSON, so --separator has no effect.",
        "The table is in JSON, so --no-header has no effect.",
    ]
