import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

from irt_models import DataWarning, read_responses

pytestmark = pytest.mark.filterwarnings("error")

nan = np.nan
CLEAN = "respondent,q1,q2,q3\nZoë,1,0,0.5\nBob Ray,0,,0.25\n007,1,1,0\n"
EXPECTED = xr.DataArray(
    [[1, 0, 0.5], [0, nan, 0.25], [1, 1, 0]],
    {"respondent": ["Zoë", "Bob Ray", "007"], "item": ["q1", "q2", "q3"]},
    name="response",
)
FRAME = EXPECTED.to_pandas()
LONG = FRAME.stack().rename("resp").reset_index().rename(columns={"respondent": "id"})
LINES = CLEAN.splitlines()

SPELLINGS = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("0.25", '"0,25"'),
    "truth values": CLEAN.replace("Zoë,1,0", "Zoë,TRUE,false"),
    "yes and no": CLEAN.replace("Zoë,1,0", "Zoë,Yes,no"),
    "per cent": CLEAN.replace("0.25", "25%"),
    "exponent": CLEAN.replace("0.25", "2.5E-1"),
    **{f"missing as {na}": CLEAN.replace(",,", f",{na},") for na in ("NA", "nan", ".")},
    "pandas index of names": FRAME.rename_axis(index=None).to_csv(),
    "pandas row numbers": FRAME.reset_index().to_csv(),
    "pandas row numbers twice": FRAME.reset_index()
    .reset_index(names="Unnamed: 0")
    .to_csv(),
    "R write.csv": "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(LINES)),
    "R write.table": '"q1" "q2" "q3"\n"Zoë" 1 0 0.5\n"Bob Ray" 0 NA .25\n"007" 1 1 0\n',
    "names last": FRAME.reset_index().iloc[:, [1, 2, 3, 0]].to_csv(index=False),
    "names under any heading": CLEAN.replace("respondent", "Prüfling"),
    "long": LONG.to_csv(index=False),
    "long, any response name": LONG.rename(columns={"resp": "y"}).to_csv(index=False),
    "long without the missing answer": LONG.dropna().to_csv(index=False),
    "long with more columns": LONG.assign(rt=12.5, model="x").to_csv(),
    "long with a repeated answer": pd.concat([LONG, LONG[:1]]).to_csv(index=False),
    "long as JSON Lines": LONG.to_json(orient="records", lines=True),
    "py-irt": "\n".join(
        json.dumps({"subject_id": name, "responses": row.dropna().to_dict(), "n": 1})
        for name, row in FRAME.iterrows()
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, spelling):
    xr.testing.assert_identical(read_responses(write(SPELLINGS[spelling])), EXPECTED)


@pytest.mark.parametrize("frame", [FRAME, FRAME.reset_index(), LONG])
@pytest.mark.parametrize("method", ["to_excel", "to_parquet"])
def test_workbooks_and_parquet(tmp_path, frame, method):
    path = tmp_path / ("data.xlsx" if method == "to_excel" else "data.parquet")
    getattr(frame, method)(path)
    xr.testing.assert_identical(read_responses(path), EXPECTED)


def test_the_real_files(shared_data):
    folder = shared_data / "responses"
    agents = read_responses(folder / "terminalbench.jsonlines")
    assert agents.shape == (112, 89)
    assert agents.mean() == pytest.approx(0.428, abs=5e-4)
    plain = pd.read_csv(folder / "swebench_verified.csv", index_col=0)
    read = read_responses(folder / "swebench_verified.csv").to_pandas()
    pd.testing.assert_frame_equal(
        read,
        plain,
        check_dtype=False,
        check_names=False,
        check_index_type=False,
        check_column_type=False,
    )
    assert read_responses(folder / "mnli.csv.gz").shape == (90, 9824)


@pytest.mark.parametrize("heading", ["id", "ID", "nr", ""])
def test_a_first_column_counting_from_one_holds_names(write, heading):
    read = read_responses(write(f"{heading},q1,q2\n1,1,0\n2,0,0\n3,1,1\n"))
    assert read.respondent.values.tolist() == ["1", "2", "3"]
    assert read.values.tolist() == [[1, 0], [0, 0], [1, 1]]


@pytest.mark.parametrize("heading", ["q1", "name", "sample"])
def test_a_first_column_of_answers_is_an_item(write, heading):
    read = read_responses(write(f"{heading},q2\n1,0\n0,0\n1,1\n"))
    assert read["item"].values.tolist() == [heading, "q2"]
    assert read.respondent.values.tolist() == [0, 1, 2]


def test_a_comma_in_every_row_does_not_beat_a_semicolon(write):
    read = read_responses(write("id;share, in part\nx;0,5\n"))
    assert read.sel(respondent="x", item="share, in part") == 0.5


def test_stray_codes_do_not_turn_an_item_into_names(write):
    with pytest.raises(ValueError, match="'-9' in row 2, column 'a'"):
        read_responses(write("a,b\n-9,1\n99,0\n1,1\n"))


def test_names_are_kept_as_written(write):
    names = ["007", "NA", "1e5", "nan", "TRUE", "1.50", "-9"]
    rows = "".join(f"{name},1,0,1\n" for name in names)
    wide = read_responses(write("id,010,NA,1e5\n" + rows), missing=-9)
    assert wide.respondent.values.tolist() == names
    assert wide["item"].values.tolist() == ["010", "NA", "1e5"]
    long = read_responses(
        write("id,item,resp\n" + "".join(f"{n},{n},1\n" for n in names))
    )
    assert long.respondent.values.tolist() == long["item"].values.tolist() == names


@pytest.mark.parametrize("code", ["-9", "99", "-9.0", "skipped"])
def test_a_code_is_an_error_until_the_user_calls_it_missing(write, code):
    path = write(f"q1,q2\n1,0\n{code},1\n0,1\n")
    with pytest.raises(ValueError, match=f"'{code}' in row 3, column 'q1'.*--missing"):
        read_responses(path)
    declared = code if code == "skipped" else int(float(code))
    np.testing.assert_array_equal(
        read_responses(path, missing=declared), [[1, 0], [nan, 1], [0, 1]]
    )


@pytest.mark.parametrize(
    "content",
    ["1,0,1\n0,,1\n", "1 0 1\n0 nan 1\n", "a,1,0,1\nb,0,,1\n", "0,1,2\n1,0,1\n0,,1"],
)
def test_a_first_row_of_answers_is_not_lost_as_a_header(write, content):
    read = read_responses(write(content))
    np.testing.assert_array_equal(read, [[1, 0, 1], [0, nan, 1]])


def test_sparse_first_rows_are_not_lost_as_a_title(write):
    read = read_responses(write("1,,,\n,,0,\n1,0,1,1\n"))
    assert read.shape == (3, 4)


def test_one_respondent_and_one_item(write):
    assert read_responses(write("id,q1,q2\n1,1,0\n")).values.tolist() == [[1, 0]]
    assert read_responses(write("id,q1\na,1\nb,0\n")).values.tolist() == [[1], [0]]
    assert read_responses(write("q1\n1\n0\n")).values.tolist() == [[1], [0]]


def test_who_answered_nothing_is_kept(write):
    lines = (
        '{"subject_id": 1, "responses": {}}\n{"subject_id": 2, "responses": {"a": 1}}'
    )
    np.testing.assert_array_equal(read_responses(write(lines)), [[nan], [1]])
    np.testing.assert_array_equal(
        read_responses(write("id,a,b\nx,,\ny,1,\n")), [[nan, nan], [1, nan]]
    )


def test_transpose(write):
    path = write(FRAME.T.to_csv())
    xr.testing.assert_identical(read_responses(path, transpose=True), EXPECTED)
    with pytest.raises(ValueError, match="--transpose"):
        read_responses(path)


def test_totals_are_left_out_with_a_warning(write):
    table = FRAME.assign(Total=FRAME.sum(axis=1))
    table.loc["Mean"] = table.mean().round(2)
    with pytest.warns(DataWarning, match="'Mean'"), pytest.warns(match="'Total'"):
        xr.testing.assert_identical(read_responses(write(table.to_csv())), EXPECTED)
    # A model may be called so without being one.
    assert len(read_responses(write(CLEAN + "average,1,1,1\n"))) == 4


@pytest.mark.parametrize(
    ("content", "message", "options", "values"),
    [
        (
            "0,1\n1,1\n",
            "header or responses.*--header-row",
            {"header_row": 0},
            [[0, 1], [1, 1]],
        ),
        ("a,0.2,0.3\nb,1,1\n", "--header-row", {"header_row": 1}, [[1, 1]]),
        (
            "id;a;b\nx;0.5;0,5\n",
            "point but '0,5'.*--decimal",
            {"decimal": ".", "missing": "0,5"},
            [[0.5, nan]],
        ),
        ("id;a\nx;1,000\n", "thousands.*--decimal", {"decimal": ","}, [[1]]),
        (
            "id,a\nx,1\n".encode("utf-16-le"),
            "--encoding",
            {"encoding": "utf-16-le"},
            [[1]],
        ),
        ("id:a:b\nx:1:0\n", "--separator", {"separator": ":"}, [[1, 0]]),
        (
            "id,a,org\nx,1,Acme\ny,0,Acme\n",
            "'Acme'.*--ignore 'org'",
            {"ignore": "org"},
            [[1], [0]],
        ),
        ("a,who\n1,x\n0,y\n", "--respondent 'who'", {"respondent": "who"}, [[1], [0]]),
        ("p,q,r\nx,a,1\nx,b,0\n", "'x'.*--layout", {"layout": "long"}, [[1, 0]]),
        (
            "user,model,item,score\nx,m,a,1\n",
            "--respondent",
            {"respondent": "model"},
            [[1]],
        ),
    ],
)
def test_where_a_file_is_ambiguous_the_error_names_the_option_that_settles_it(
    write, content, message, options, values
):
    path = write(content)
    with pytest.raises(ValueError, match=message):
        read_responses(path)
    np.testing.assert_array_equal(read_responses(path, **options), values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,a\nx,1\ny,0\nx,1\n", r"duplicate names: 'x' \(the first in rows 2 and 4"),
        ("id,a,b,a\nx,1,0,1\n", "duplicate item names: 'a'"),
        ("id,a\nx,1\n,0\n", "row 3 has no name"),
        ("id,a,,c\nx,1,0,1\ny,1,0,1\n", "a column has no name"),
        ("id,a\nx,#DIV/0!\n", "'#DIV/0!' in row 2"),
        ("id,a\nx,inf\n", "'inf' in row 2"),
        (
            "id,item,resp\nx,a,1\ny,a,1\nx,a,0\n",
            "'x' has two answers to item 'a'.*row 2.*row 4",
        ),
        ('{"subject_id": "x", "responses": {"a": [1]}}', r"'\[1\]' in row 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(write, content, message):
    with pytest.raises(ValueError, match=f"data.csv: .*{message}"):
        read_responses(write(content))


@pytest.mark.parametrize(("cell", "message"), [("#DIV/0!", "#ERROR"), ("=1*1", "B2")])
def test_a_cell_without_a_value_does_not_pass_for_unanswered(tmp_path, cell, message):
    book = openpyxl.Workbook()
    for row in (["id", "a", "b"], ["x", cell, 1], ["y", 0, 1]):
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match=message):
        read_responses(tmp_path / "book.xlsx")


def test_a_sparse_file_needs_a_meaning_for_absent_cells(tmp_path):
    sparse.save_npz(tmp_path / "data.npz", sparse.csr_array([[1, 0], [0, 1.0]]))
    with pytest.raises(ValueError, match="--absent"):
        read_responses(tmp_path / "data.npz")
    np.testing.assert_array_equal(
        read_responses(tmp_path / "data.npz", absent="wrong"), np.eye(2)
    )
