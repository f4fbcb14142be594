import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from briskfit.tables import ReadOptions, TableError, load_table

CLEAN = "name,size,kind\nash,1.5,tree\nfern,0.25,herb\noak,30,tree\nmint,0.5,herb\n"
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = [("ash", 1.5, "tree"), ("fern", 0.25, "herb"), ("oak", 30, "tree"), ("mint", 0.5, "herb")]


def load(text, **options):
    return load_table(io.BytesIO(text.encode()), ReadOptions(**options))


LAYOUTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "aligned": "".join("  {:<7}{:>6}  {} \n".format(*row.split(",")) for row in CLEAN.split()),
    "space after comma": CLEAN.replace(",", ", "),
    "space before quote": CLEAN.replace(",tree", ', "tree"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "no last newline": CLEAN.strip(),
    "empty rows": "\n \n" + CLEAN.replace("\n", "\n,,\n\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.strip().replace("\n", "\n,"),
    "title": "Plants of the garden\n" + CLEAN,
    "padded title": "Plants,,\nExported,2024-01-05,\n,,\n" + CLEAN,
    "title as wide as the table": "Plants, trees, herbs\n\n" + CLEAN,
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by hand\n" + CLEAN.replace("oak", "# checked\noak"),
    "units": HEADER + "\n,m,\n" + BODY,
    "units that are all dashes": HEADER + "\n-,-,-\n" + BODY,
    "two rows of units": HEADER + "\n,height,\n-,1/m,-\n" + BODY,
    "header as a comment": "# by hand\n# " + CLEAN.replace(",", " "),
    "long comment above spaces": "# all that grows here\n" + CLEAN.replace(",", " "),
    "wide commas": CLEAN.replace(",", "，"),
    "two colons": CLEAN.replace(",", "::"),
    "whole lines in quotes": "".join(
        f'"{row}"\n' for row in CLEAN.replace("oak", '""oak""').split()
    ),
    "boxed": "".join(f"+--+--+--+\n|{row.replace(',', '|')}|\n" for row in CLEAN.split()).replace(
        "--", "---"
    ),
    "total in French": CLEAN + "Total général,32.25,\n",
    "total with no label": CLEAN + ",32.25,\n",
    "total": CLEAN + "Total,32.25,\n",
    "footnote": CLEAN + "\nSource: the garden\n",
    "markdown": "|name|size|kind|\n|---|---|---|\n"
    + "".join(f"| {row.replace(',', ' | ')} |\n" for row in BODY.split()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_clean_table(layout):
    values = load(LAYOUTS[layout]).values
    assert (values.columns, values.rows()) == (["name", "size", "kind"], ROWS)


def test_what_is_skipped_is_named_by_its_line():
    notes = " ".join(load("Plants\n\n" + CLEAN + CLEAN + "Total,64.5,\n").notes)
    assert "line 1 ('Plants')" in notes
    assert "line 8 ('name size kind'): it repeats the header" in notes
    assert "line 13 ('Total 64.5')" in notes


@pytest.mark.parametrize(
    ("text", "names", "height"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 4),
        ("A title\n" + BODY, ["column_1", "column_2", "column_3"], 4),
        ("a,x\nb,y\na,y\nb,x\n", ["column_1", "column_2"], 4),
        ("p,q\na,x\nb,y\na,y\nb,x\n", ["p", "q"], 4),
        ("?,1\n2,3\n4,5\n", ["column_1", "column_2"], 3),
        ("1,,\n2,3,4\n5,6,7\n", ["column_1", "column_2", "column_3"], 3),
        ("land,2019,2020\nx,1.5,2\ny,3,4\n", ["land", "2019", "2020"], 2),
        ("0,1,2\n0.5,1.5,2.5\n0.1,0.2,0.3\n", ["0", "1", "2"], 2),
        ("0,1,2\n1,1,0\n2,0,1\n", ["column_1", "column_2", "column_3"], 3),
        (
            "id,1st,2nd,3rd,4th,5th\n1,2,3,4,5,6\n2,3,4,5,6,7\n",
            ["id", "1st", "2nd", "3rd", "4th", "5th"],
            2,
        ),
        ("land,1/22/20,1/23/20\nx,1,2\ny,3,4\n", ["land", "1/22/20", "1/23/20"], 2),
        ("9,about 8,0.5,3\n" + "7,6,1.5,2\n" * 3, [f"column_{n}" for n in (1, 2, 3, 4)], 4),
        ("a,b\nx,1\ny,2\nz,3\n,7\n", ["a", "b"], 4),
        (",a\n0,5\n1,6\n", ["column_1", "a"], 2),
        ("a,b\nr1,1,2\nr2,3,4\n", ["column_1", "a", "b"], 2),
        ("a,a,,a_2\n1,2,3,4\n", ["a", "a_3", "column_3", "a_2"], 1),
        ("a,b\n,\n1,\n2,3\n", ["a", "b"], 2),
        ("a,b\nx,unsure\ny,1\nz,2\nw,3\nv,4\n", ["a", "b"], 5),
        ("text\nquite good\nbad, and late too\nfine by me\n", ["text"], 3),
        ("review\nvery good\nnot bad\nso so\ntoo slow\nquite nice\n", ["review"], 5),
        ('"1,5"\n"2,5"\n"3,25"\n', ["column_1"], 3),
        ("x\n1,5\n2,5\n3,25\n", ["x"], 3),
        ("when\n" + "2024-01-01 10:00\n" * 9, ["when"], 9),
        ("Plants\na,b\n1,2\n3,4\n", ["a", "b"], 2),
        ("Plants\na b\n1 2\n3 4\n5 6\n", ["a", "b"], 3),
        ("^a$,*\n1,x\n2,y\n", ["^a$_", "*_"], 2),
        ("city,pop\nNew York,8\nSan Jose,1\n", ["city", "pop"], 2),
        ("town     pop\nNew York   8\nBath       1\nLa Paz     2\n", ["town", "pop"], 3),
    ],
)
def test_header_is_told_from_data(text, names, height):
    values = load(text).values
    assert (values.columns, values.height) == (names, height)


def test_options_overrule_the_header():
    assert load(CLEAN, header=False).values.height == 5
    assert load("1,2\n3,4\n", header=True).values.columns == ["1", "2"]
    for text in (CLEAN, BODY):
        values = load(text, names=["a", "b", "c"]).values
        assert (values.columns, values.rows()) == (["a", "b", "c"], ROWS)
    with pytest.raises(TableError, match="2 names for 3 columns"):
        load(CLEAN, names=["a", "b"])


@pytest.mark.parametrize(
    ("typed", "cell"),
    [
        ('"a, ""b""\nc"', 'a, "b"\nc'),
        ('5" disk', '5" disk'),
        ('"Hello" she said', '"Hello" she said'),
        ('"Lee, Ann "Annie" B"', 'Lee, Ann "Annie" B'),
        (r'"say \"x\", twice"', 'say "x", twice'),
        ('"never closed', '"never closed'),
    ],
)
def test_odd_quotes_swallow_no_row(typed, cell):
    table = load(f'n,text\n1,{typed}\n2,plain\n3,"last"\n')
    assert table.values.rows() == [(1, cell), (2, "plain"), (3, "last")]


@pytest.mark.parametrize("row", ["elm,2", "elm,2,tree,tall", "elm"])
def test_a_broken_row_is_named_by_its_line(row):
    text = f'{HEADER}\n"two\nlines",1,tree\n\n{row}\n{BODY}'
    with pytest.raises(TableError, match=r"Line 5 has . cells?, but the table has 3 columns"):
        load(text)
    table = load(text, skip_broken=True)
    assert table.values.height == 5
    assert "line 5" in table.notes[0]


@pytest.mark.parametrize("text", ["", "\n\n", ",,\n", HEADER])
def test_an_empty_table_is_an_error(text):
    with pytest.raises(TableError, match=r"empty|no rows"):
        load(text)


@given(
    st.lists(st.text('ab ,;\t|"\n\\é', min_size=1, max_size=8), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
)
def test_cells_come_back_as_written(cells, separator):
    rows = [[str(number), cell, "end"] for number, cell in enumerate(cells)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL)
    writer.writerows([["n", "cell", "last"], *rows])
    assert load(text.getvalue()).cells.frame.rows() == list(map(tuple, rows))
