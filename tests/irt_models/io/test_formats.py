import bz2
import gzip
import lzma
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from irt_models import DataWarning
from irt_models.io import TableOptions, as_texts, read_numbers, read_table

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "respondent,q1,q2,q3\nZoë,1,0,0.5\nBob Ray,0,,0.25\n007,1,1,0\n"
LINES = CLEAN.splitlines()
CELLS = [line.split(",") for line in LINES]
FRAME = pd.DataFrame(
    {"q1": [1, 0, 1], "q2": [0, np.nan, 1], "q3": [0.5, 0.25, 0]},
    pd.Index(["Zoë", "Bob Ray", "007"], name="respondent"),
)

SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Spring exam\n\n" + CLEAN,
    "title with a comma": "Spring exam, 2024\n" + CLEAN,
    "padded title": "Spring exam,,,\n,,,\n" + CLEAN,
    "comments": "# made by a, b, c, d, e\n# on Monday\n" + CLEAN,
    "group names": "Who,Part A,,Part B\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "ruled header": CLEAN.replace("q3\n", "q3\n,-,-,---\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "no-break space": CLEAN.replace("Bob Ray", "Bob\xa0Ray\xa0"),
    "combining accent": CLEAN.replace("ë", "e\u0308"),
    "NUL padding": CLEAN.replace("Zoë", "Zoë\0\0"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in LINES),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "JSON Lines": FRAME.reset_index().to_json(orient="records", lines=True),
    "JSON array": FRAME.reset_index().to_json(orient="records"),
}


def cells(path, **options):
    table = read_table(path, TableOptions(**options))
    return [table.columns.tolist(), *as_texts(table).tolist()]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, spelling):
    assert cells(write(SPELLINGS[spelling])) == CELLS


def test_text_is_not_interpreted_and_rows_keep_their_numbers(write):
    path = write("Title\nid;a;a\n007; NA ;\n\n1e5;0,5;x\n")
    table = read_table(path)
    expected = [["007", "NA", np.nan], ["1e5", "0,5", "x"]]
    names = pd.Index(["id", "a", "a"], dtype=object)
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected, [3, 5], names, object))
    assert table.attrs == {"source": str(path), "separator": ";", "typed": False}


def test_parquet_keeps_its_types(tmp_path):
    frame = FRAME.assign(q1=pd.Categorical(["a", "b", "a"]))
    frame.to_parquet(tmp_path / "data")
    table = read_table(tmp_path / "data", TableOptions(ignore="Respondent"))
    assert table.dtypes.tolist() == frame.dtypes.tolist()


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Zoë", "cp1252"), ("Hélène", "cp1252"), ("Łukasz", "cp1250"), ("Иван", "cp1251")],
)
def test_text_that_is_not_unicode_is_never_read_silently(write, name, encoding):
    path = write(f"id,a\n{name},1\n".encode(encoding))
    western = name.encode(encoding).decode("cp1252")
    with pytest.warns(DataWarning, match=f"Windows-1252.*'{western}'.*encoding="):
        assert cells(path)[1] == [western, "1"]
    assert cells(path, encoding=encoding)[1] == [name, "1"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "cp932"])
def test_text_that_fits_no_usual_encoding_needs_its_name(write, monkeypatch, encoding):
    # Beautiful Soup would ask chardet, where that is installed.
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda content: "koi8-r")
    path = write("id,name\n1,高橋\n".encode(encoding))
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path)
    assert cells(path, encoding=encoding)[1] == ["1", "高橋"]


def test_a_last_row_goes_only_if_it_is_the_total_that_it_is_called(write):
    path = write(CLEAN + "Total,2,1,0.75\n")
    with pytest.warns(DataWarning, match="left out row 5"):
        assert cells(path) == CELLS
    assert len(read_table(path, keep_totals=True)) == 4
    assert len(read_table(write(CLEAN + "Total,1,1,0.75\n"))) == 4


def test_a_zipped_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("exam.csv", CLEAN)
    assert cells(tmp_path / "data.zip") == CELLS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n , ,\n", "empty"),
        ("id,a,b\n", "no rows of data"),
        ("id,a,b\nx,1,0\ny,1\n", "row 3 has 2 field"),
        ("id,a,b\nx,1,0\ny,1,0,1\n", "row 3 has 4 field"),
        ('id,a\nx,1\n"y,0\nz,1\n', "row 3 never ends"),
        ('{"subject_id": "x", "responses": {"a": 1, "a": 0}}', "'a' repeats"),
        ('{"subject_id": "x", "responses": {"a": 1}}\n' * 2, "'x' is on lines 1 and 2"),
        ('{"subject_id": "x", "responses": {"a": 1}}\n{"subj', "line 2 is not a valid"),
        ('{"responses": {"a": 1}}', "needs a 'subject_id'"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut off"),
        (b"PK\x03\x04 and no more", "cut off"),
        (b"PAR1\x15 and no more", "cut off"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary data"),
        (b"\xd0\xcf\x11\xe0", r"\.xls"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(write, content, message):
    with pytest.raises(ValueError, match=f"data.csv: .*{message}"):
        read_table(write(content))


def test_the_sheet_with_the_table_is_found_and_two_need_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.Series(["Read me", "first"]).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="May", startrow=2, startcol=1)
    assert cells(path) == CELLS
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[:2].to_excel(book, sheet_name="June")
    with pytest.raises(ValueError, match=r"'May', 'June'.*--sheet"):
        read_table(path)
    assert cells(path, sheet="June") == CELLS[:3]


def test_an_uncalculated_formula_is_refused_only_where_it_is_used(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, "=1*1"], [0, 1]):
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert read_numbers(table["a"]).values.tolist() == [1, 0]
    for read in (read_numbers, as_texts):
        with pytest.raises(ValueError, match=r"book\.xlsx.*B2 was never calculated"):
            read(table["b"])


@pytest.mark.parametrize(
    ("method", "module", "extra"),
    [("to_excel", "openpyxl", "excel"), ("to_parquet", "pyarrow.parquet", "parquet")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, method, module, extra):
    getattr(FRAME, method)(tmp_path / "data.xlsx")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"\.\[{extra}\]"):
        read_table(tmp_path / "data.xlsx")
