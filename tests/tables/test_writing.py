import zipfile

import polars as pl
import pytest

from briskfit.tables import TableError, load_table, write_table
from briskfit.tables._writing import csv_bytes

FRAME = pl.DataFrame({"code": ["007", "12"], "n": ["-5", "2.5"], "城市": ["北京", 'a,"b"\nc']})


@pytest.mark.parametrize("ending", ["csv", "TSV", "csv.gz", "xlsx", "parquet", "jsonl", "json"])
def test_every_format_reads_back(tmp_path, ending):
    write_table(FRAME, path := tmp_path / f"out.{ending}")
    values = load_table(path).values
    assert values.columns == FRAME.columns
    assert values.rows() == [("007", -5, "北京"), ("12", 2.5, 'a,"b"\nc')]


def test_csv_tells_excel_its_encoding(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfcode,")


def test_only_formulas_are_escaped():
    formulas = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =A1"]
    harmless = ["-5", "-1.5e-3", "+7", "-5%", "-$5", "-", "a=b"]
    frame = pl.DataFrame({"=x": formulas + harmless})
    escaped = [f"'{cell}" for cell in ["=x", *formulas]]
    assert csv_bytes(frame).decode().splitlines() == escaped + harmless
    assert csv_bytes(frame, verbatim=True).decode().splitlines() == ["=x", *formulas, *harmless]


def test_text_stays_text_in_a_workbook(tmp_path):
    frame = pl.DataFrame({"=x": ["=1+1", "{=A1}", "http://a.example", "1234567890123456789"]})
    write_table(frame, path := tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert sheet.count(b't="s"') == 5
    assert b"hyperlink" not in sheet
    assert load_table(path).cells.frame.equals(frame)


def test_a_refusal_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(TableError, match="32,767"):
        write_table(pl.DataFrame({"a": ["x" * 40_000]}), path)
    with pytest.raises(TableError, match=r"Cannot write '\.xls'"):
        write_table(FRAME, tmp_path / "out.xls")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
