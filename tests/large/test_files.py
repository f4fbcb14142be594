import gzip
import io
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from briskfit._core import memory
from briskfit.tables import (
    ReadOptions,
    TableError,
    _batch_writing,
    _batches,
    load_table,
    write_table,
)
from briskfit.tables._batch_writing import write_batches
from briskfit.tables._batches import cell_batches, typed_batches
from briskfit.tables._sampling import Sample

ROOM = 10**8
ROWS = [f"{n},{n % 7}.5,{'abc'[n % 3]}" for n in range(600)]
CLEAN = "\n".join(["n,x,kind", *ROWS, ""])
LATE = CLEAN + "600,1.5,café crème à emporter\n"


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(_batches, "_BATCH_BYTES", (501, 501))


def read(path, schema=None, **options):
    return list(cell_batches(str(path), ReadOptions(**options), schema, ROOM))


def saved(folder, data, name="table.csv"):
    (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / name


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " "),
        CLEAN.removeprefix("n,x,kind\n"),
        "Sales, by kind\n\n" + CLEAN + "\nTotal,5,\n",
        CLEAN + CLEAN,
        CLEAN.replace(",a\n", ',"two\nlines, ""quoted""\n"\n'),
        CLEAN.replace("\n3,3.5,a", '\n3,3.5,5" nail').replace(",b\n", ',"b\nb"\n'),
        "n,x,kind\n" + "\n".join(row if n % 2 else "\n,,word" for n, row in enumerate(ROWS)),
        CLEAN + "\n" * 2000 + "600,1.5,a\n",
        LATE,
        LATE.encode("cp1252"),
        LATE.encode("utf-16"),
        LATE.encode("utf-8-sig"),
        gzip.compress(CLEAN.encode()),
    ],
    ids=range(19),
)
def test_batches_add_up_to_the_whole_file(tmp_path, data):
    path = saved(tmp_path, data)
    batches, whole = read(path), load_table(path).cells
    assert len(batches) > 5
    assert_frame_equal(pl.concat([each.frame for each in batches]), whole.frame)
    assert [line for each in batches for line in each.lines] == whole.lines.to_list()


def test_a_pattern_joins_csv_and_parquet_by_name(tmp_path):
    saved(tmp_path, CLEAN, "1.csv")
    pl.read_csv(CLEAN.encode()).select("kind", "x", N="n").write_parquet(tmp_path / "2.parquet")
    whole, shares = load_table(io.StringIO(CLEAN)), []
    pattern, options = str(tmp_path / "?.*"), ReadOptions()
    batches = cell_batches(pattern, options, None, ROOM, lambda *told: shares.append(told))
    tables = list(typed_batches(batches, options, whole.schema))
    assert_frame_equal(pl.concat([each.values for each in tables]), pl.concat([whole.values] * 2))
    assert tables[-1].cells.locate(-1).endswith("2.parquet row 600")
    assert tables[-1].cells.frame.height < 300
    assert shares[-1] == (1200, 1) and shares == sorted(shares)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN + "600,1.5\n" + "\n".join(ROWS), "Line 602 has 2 cells"),
        (CLEAN.replace("\n", ",\n") + "600,1.5,a,late\n", "Column 4 has no name"),
        ((LATE + CLEAN).encode() + b"\xff,1,a\n", "Line 1,204 is not in utf-8"),
        (gzip.compress(CLEAN.encode())[:-200], "cannot be read or unpacked"),
        (b"PAR1" + bytes(5000), "Parquet file is damaged"),
        (b"", "empty"),
    ],
    ids=range(6),
)
def test_a_late_fault_is_named_with_its_line(tmp_path, data, message):
    with pytest.raises(TableError, match=message):
        read(saved(tmp_path, data))


def test_faults_of_a_pattern_name_the_file(tmp_path):
    with pytest.raises(TableError, match="No file matches"):
        read(tmp_path / "*.csv")
    saved(tmp_path, CLEAN, "1.csv")
    saved(tmp_path, CLEAN.replace("kind", "sort"), "2.csv")
    with pytest.raises(TableError, match=r"2.csv: The columns are .*'sort'"):
        read(tmp_path / "*.csv")


def test_a_format_that_is_read_whole_must_fit(tmp_path):
    path = saved(tmp_path, json.dumps([{"n": n} for n in range(600)]), "table.json")
    assert [each.frame.height for each in read(path)] == [600]
    with pytest.raises(TableError, match="read whole"):
        list(cell_batches(str(path), ReadOptions(), None, 10_000))


def test_dates_are_never_read_in_two_orders(tmp_path):
    schema = load_table(io.StringIO("day,n\n13/01/2024,1\n14/01/2024,2\n")).schema
    path = saved(tmp_path, "day,n\n" + "01/02/2024,1\n" * 200 + "01/31/2024,1\n")
    with pytest.raises(TableError, match="another order of day and month"):
        list(typed_batches(read(path), ReadOptions(), schema))
    tables = typed_batches(read(path), ReadOptions(day_first=False), schema)
    assert {day.month for each in tables for day in each.values["day"]} == {1}


def test_a_sample_is_even_and_bounded(tmp_path):
    sample = Sample(10_000)
    for cells in read(saved(tmp_path, CLEAN)):
        sample.add(cells)
    cells = sample.take().cells
    numbers = cells.frame["n"].cast(pl.Int64)
    assert sample.seen == 600 and 100 < len(numbers) < 200
    assert np.bincount(numbers // 200).min() > 25
    assert (cells.lines == numbers + 2).all()


def test_a_sample_keeps_a_row_of_every_label_unless_they_are_many(tmp_path):
    path = saved(tmp_path, CLEAN.replace("77,0.5,c", "77,0.5,rare"))
    for label, pinned in ((2, [0, 1, 2, 77]), (0, [])):
        sample = Sample(3_000)
        for cells in read(path):
            sample.add(cells, label=label)
        drawn = sample.take()
        assert drawn.numbers[drawn.pinned].tolist() == pinned and len(drawn.numbers) < 60
        assert drawn.cells.frame["n"].cast(pl.Int64).to_list() == drawn.numbers.tolist()


def test_later_batches_are_typed_as_the_whole_is(tmp_path):
    path = saved(tmp_path, CLEAN + '600,n/a,a\n601,nan,b\n602,"1,234.5",c\n' + CLEAN[9:])
    whole = load_table(path)
    tables = typed_batches(read(path), ReadOptions(), whole.schema)
    assert_frame_equal(pl.concat([each.values for each in tables]), whole.values)


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "parquet", "json", "jsonl", "xlsx"])
def test_writing_in_batches_gives_the_same_file(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(_batch_writing, "_MOVED_AT_ONCE", 5)
    columns = {"n": "1 2 3 4 5 6.5", "code": "1 2 3 4 5 007", "text": "=a b c é e f"}
    frame = pl.DataFrame({name: cells.split() for name, cells in columns.items()})
    frame = frame.with_columns(late=pl.Series([None] * 5 + ["1"]), p=0.5)
    whole, parts = tmp_path / f"whole.{ending}", tmp_path / f"parts.{ending}"
    write_table(frame, whole)
    write_batches(frame.iter_slices(2), parts, ROOM, verbatim=False)
    opened = {"parquet": pl.read_parquet, "xlsx": pl.read_excel, "csv.gz": pl.read_csv}
    if ending in opened:
        assert_frame_equal(opened[ending](parts), opened[ending](whole))
    else:
        assert parts.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, ending):
    def frames():
        yield from [pl.DataFrame({"n": [1]})] * 3
        raise KeyboardInterrupt

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    path = saved(tmp_path, "old", f"out.{ending}")
    with pytest.raises(KeyboardInterrupt):
        write_batches(frames(), path, ROOM, verbatim=False)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_the_default_limit_is_the_containers(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CONTAINER", tmp_path)
    monkeypatch.setattr(memory, "in_use", lambda: 300_000_000)
    monkeypatch.setattr(memory, "_LEAST_ROOM", 0)
    saved(tmp_path, "500000000\n", "memory.max")
    saved(tmp_path, "400000000\n", "memory.current")
    saved(tmp_path, "anon 1\ninactive_file 60000000\nactive_file 40000000\n", "memory.stat")
    assert memory.Budget.of(None).limit == 460_000_000


@pytest.mark.parametrize(
    ("size", "message"), [("500", "a number and a unit"), ("9MB", "too small")]
)
def test_a_bad_limit_is_named(size, message):
    with pytest.raises(ValueError, match=message):
        memory.Budget.of(size).room()


def test_an_option_without_effect_is_noted_once(tmp_path):
    pl.read_csv(text := saved(tmp_path, CLEAN)).write_parquet(parquet := tmp_path / "t.parquet")
    for path in text, parquet:
        batches = read(path, sheet=2)
        (note,) = (note for batch in batches for note in batch.notes)
        assert len(batches) > 1
        assert "--sheet has no effect" in note
