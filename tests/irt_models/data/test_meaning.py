"""Tables that could be read in two ways, and advice that keeps real answers."""

import gzip
import io
import re
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

from irt_models import DataWarning, as_responses, read_responses
from irt_models.io import write_table

pytestmark = pytest.mark.filterwarnings("error")

EXAM = pd.DataFrame(
    [[1, 1, 0, 1], [1, 0, 0, 0], [1, 1, 1, 1], [0, 1, 0, 0], [1, 0, 1, 0]],
    pd.Index(["ann", "bob", "cy", "di", "ed"], name="student"),
    pd.Index(["q1", "q2", "q3", "q4"], name="question"),
)
EXPECTED = as_responses(EXAM)
LONG = EXAM.stack().rename("correct").reset_index()
PICKED = np.arange(len(LONG)) % 3 % 2


@pytest.fixture(params=["file", "frame"])
def read(request, write):
    if request.param == "frame":
        return as_responses
    return lambda frame, **kw: read_responses(write(frame.to_csv(index=False)), **kw)


@pytest.mark.parametrize(
    ("counter", "column", "name"),
    [
        ("id", "student", "solver"),
        ("index", "student", "Prüfling"),
        ("ID", "student", "model"),
        ("item", "question", "exercice"),
    ],
)
@pytest.mark.parametrize("values", [range(20), [f"r{7 * k}" for k in range(20)]])
def test_a_row_counter_names_nobody(read, counter, column, name, values):
    table = LONG.rename(columns={column: name}).assign(**{counter: values}, term="May")
    role = "item" if column == "question" else "respondent"
    with pytest.raises(
        ValueError, match=f"'{counter}' has one answer.*{role}='{name}'"
    ):
        read(table)
    xr.testing.assert_identical(read(table, **{role: name}), EXPECTED)
    assert 20 in read(table, **{role: counter}).shape


@pytest.mark.parametrize("name", ["correct", "richtig"])
@pytest.mark.parametrize("picked", [PICKED, PICKED + 2, np.array(["A", "B"])[PICKED]])
def test_the_option_picked_is_not_the_score(read, picked, name):
    table = LONG.rename(columns={"correct": name}).assign(response=picked)
    with pytest.raises(ValueError, match=f"'response', '{name}'.*response='{name}'"):
        read(table)
    xr.testing.assert_identical(read(table, response=name), EXPECTED)


def test_further_columns_that_are_no_rivals_are_quiet(read):
    table = LONG.assign(
        response=LONG["correct"],
        adult=LONG["student"] > "c",
        confidence=np.linspace(0.1, 0.9, 20),
    )
    xr.testing.assert_identical(read(table), EXPECTED)


@pytest.mark.parametrize(
    "names", [["task", "result", "quiz"], ["a", "score", "problem", "b"], ["item", "b"]]
)
def test_items_may_be_named_like_the_columns_of_a_long_table(read, names):
    wide = EXAM.iloc[:, : len(names)].set_axis(names, axis=1)
    with pytest.raises(ValueError, match="--layout 'wide'"):
        read(wide.reset_index())
    found = read(wide.reset_index(), layout="wide")
    xr.testing.assert_identical(found, as_responses(wide))


def test_two_items_numbered_0_and_1_stay_long(read):
    table = pd.DataFrame({"id": list("aabb"), "item": [0, 1] * 2, "resp": [1, 0, 0, 1]})
    assert read(table).values.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2], "1/2 coding"),
        ([-1, 1], "-1/1 coding"),
        ([0, 100], "0/100 coding"),
        ([0, 1, 2], "ordered answers"),
        ([1, 2, 3, 4, 5], "ordered answers"),
        ([0, 50, 100], "percentages"),
        (["no", "perhaps", "yes"], "ordered answers"),
        (list("ABCD"), "chosen options"),
    ],
)
def test_advice_discards_no_real_answers(read, values, message):
    long = LONG.assign(correct=np.random.default_rng(0).choice(values, 20))
    wide = long.pivot(index="student", columns="question", values="correct")
    for table in (long, wide.reset_index()):
        with pytest.raises(ValueError, match=message) as error:
            read(table)
        assert not re.search("missing=|ignore=|drop it", str(error.value))


def test_a_frequent_code_may_still_be_missing(read):
    with pytest.raises(ValueError, match=r"missing=\[-9\]"):
        read(EXAM.mask(np.eye(5, 4, dtype=bool), -9).reset_index())


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Łukasz", "cp1250"),
        ("Dvořák", "cp1250"),
        ("Doğan", "cp1254"),
        ("Jānis", "cp1257"),
    ],
)
def test_a_legacy_encoding_that_may_be_misread_is_pointed_out(write, name, encoding):
    path = write(f"id,a\n{name},1\n".encode(encoding))
    with pytest.warns(DataWarning, match="not Unicode.*encoding="):
        read_responses(path)
    assert read_responses(path, encoding=encoding).respondent.item() == name


def workbook(write, results, *, stale, sheet="Scores"):
    """The exam with a column of formulas on a sheet, and these results stored."""
    book = openpyxl.Workbook()
    book.active.title, book.calculation.fullCalcOnLoad = "Scores", stale
    for row in EXAM.reset_index().T.reset_index().T.to_numpy().tolist():
        book.active.append(row)
    page = book["Scores"] if sheet == "Scores" else book.create_sheet(sheet)
    for i, cell in enumerate(["q5", *["=1*1"] * 5], start=1):
        page.cell(i, 6, cell)
    book.save(plain := io.BytesIO())
    stored = (f"</f><v>{value}</v>".encode() for value in results)
    path = write(b"", "book.xlsx")
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            xml = re.sub(rb"</f><v ?(/>|></v>)", lambda _: next(stored), old.read(name))
            new.writestr(name, xml)
    return path


@pytest.mark.parametrize("results", [[0] * 5, [""] * 5])
def test_formulas_that_were_never_calculated_block_only_where_used(write, results):
    path = workbook(write, results, stale=True)
    with pytest.raises(ValueError, match="F2 was never calculated"):
        read_responses(path)
    xr.testing.assert_identical(read_responses(path, ignore="q5"), EXPECTED)
    path = workbook(write, results, stale=True, sheet="Notes")
    xr.testing.assert_identical(read_responses(path), EXPECTED)


@pytest.mark.parametrize(
    ("results", "stale"), [([0] * 5, False), ([0, 1, 0, 0, 1], True)]
)
def test_the_results_of_formulas_are_read(write, results, stale):
    read = read_responses(workbook(write, results, stale=stale))
    assert read.sel(item="q5").values.tolist() == results


def test_a_workbook_without_styles_is_quiet_and_the_filters_stay(write, tmp_path):
    EXAM.to_excel(full := io.BytesIO())
    path = tmp_path / "bare.xlsx"
    with zipfile.ZipFile(full) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, re.sub(rb"<cellStyles.*</cellStyles>", b"", old.read(name))
            )
    with pytest.warns(UserWarning, match="no default style"):
        openpyxl.load_workbook(path)
    filters = list(warnings.filters)
    xr.testing.assert_identical(read_responses(path), EXPECTED)
    assert warnings.filters == filters


def test_a_py_irt_subject_may_go_on_in_a_later_line(write):
    line = '{"subject_id": "%s", "responses": {%s}}\n'
    text = line % ("x", '"a": 1') + line % ("y", '"a": 0') + line % ("x", '"b": 0')
    np.testing.assert_array_equal(read_responses(write(text)), [[1, 0], [0, np.nan]])
    with pytest.raises(ValueError, match="'x' has two answers to item 'a'"):
        read_responses(write(text + line % ("x", '"a": 0, "c": 1')))


def test_a_gzip_file_unpacks_to_its_own_name(tmp_path):
    write_table(LONG, path := tmp_path / "scores.csv.gz")
    assert path.read_bytes()[10:].startswith(b"scores.csv\0")
    assert pd.read_csv(io.BytesIO(gzip.decompress(path.read_bytes()))).equals(LONG)


# The options that a file needs, and then its shape or the message that refuses it.
NOT_ITEMS = ["group", "gender", "study", "semester", "attempt", "tests"]
REAL = [
    ("arc_easy.csv", {}, (90, 2376)),
    ("insteval.csv.gz", {"respondent": "s", "item": "d", "response": "y"}, "ordered"),
    ("insteval.csv.gz", {}, "'s', 'd'|'d', 's'"),
    ("lsat6.csv", {}, (1000, 5)),
    ("lsat7.csv", {}, (1000, 5)),
    ("mathexam14w.csv", {}, "Only column.*'gender'.*--ignore"),
    ("mathexam14w.csv", {"ignore": NOT_ITEMS}, (729, 13)),
    ("mnli.csv.gz", {}, (90, 9824)),
    ("sat12.csv", {}, (600, 32)),
    ("science.csv", {}, "from 1 to 4 look like ordered answers"),
    ("swebench_pro.csv", {}, (14, 730)),
    ("swebench_verified.csv", {}, (134, 500)),
    ("swebench_verified_items.csv", {}, "named by 'item'"),
    ("terminalbench.jsonlines", {}, (112, 89)),
    ("terminalbench_tasks.csv", {}, "named by 'task'"),
    ("terminalbench_trials.csv.gz", {"response": "successes"}, "counts"),
    ("verbagg.csv", {}, "'perhaps'.*ordered answers"),
]


@pytest.mark.parametrize(("name", "options", "expected"), REAL)
def test_every_real_file_is_read_or_refused_without_a_warning(
    shared_data, name, options, expected
):
    path = shared_data / "responses" / name
    if isinstance(expected, tuple):
        assert read_responses(path, **options).shape == expected
    else:
        with pytest.raises(ValueError, match=expected):
            read_responses(path, **options)
