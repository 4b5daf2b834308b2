import numpy as np
import pandas as pd
import pytest

from irt_cli.data import read_new_data, read_training_data
from irt_models import DataWarning
from irt_models.io.table import TableOptions

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = """\
size,income,colour,member,joined,y
5.1,1234.5,grün,1,2024-01-15,good
-0.7,,None,0,2023-11-02,bad
4.925,25000,,1,,good
"""
EXPECTED = pd.DataFrame(
    {
        "size": [5.1, -0.7, 4.925],
        "income": [1234.5, np.nan, 25000],
        "colour": ["grün", "None", np.nan],
        "member": [1.0, 0.0, 1.0],
        "joined": pd.to_datetime(["2024-01-15", "2023-11-02", None]),
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines()


def read(path, text=(), **options):
    return read_training_data(path, "y", TableOptions(**options), text)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN.encode(),
        GERMAN.replace("1234,5", "1.234,5").replace("25000", "25.000"),
        GERMAN.replace("25000", "25\xa0000"),
        CLEAN.replace("25000", '"25,000"').replace("1234.5", "$1234.50"),
        CLEAN.replace("-0.7", "\N{MINUS SIGN}0.7"),
        CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",no,"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",,", ",?,"),
        CLEAN.replace(",", ", ").replace("\n", "\r\n").encode("utf-16"),
        "Customers\n\n" + CLEAN + "\n,,,,,\n",
        CLEAN.replace(",y\n", ",Y \n"),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(LINES)),
        "".join(f"{i or 'id'},{line}\n" for i, line in enumerate(LINES)),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(write, content):
    samples = read(write(content))
    pd.testing.assert_frame_equal(samples.features.reset_index(drop=True), EXPECTED)
    assert samples.labels.tolist() == ["good", "bad", "good"]


@pytest.mark.parametrize("method", ["to_excel", "to_parquet"])
def test_typed_formats(tmp_path, method):
    getattr(EXPECTED.assign(y=[1, 0, 1]), method)(tmp_path / "data.xlsx")
    samples = read(tmp_path / "data.xlsx")
    pd.testing.assert_frame_equal(samples.features.reset_index(drop=True), EXPECTED)
    assert samples.labels.tolist() == [1, 0, 1]


def test_every_real_table_reads_as_pandas_reads_it(shared_data):
    for path in sorted((shared_data / "classification").glob("*.csv")):
        plain, written = pd.read_csv(path), pd.read_csv(path, dtype=object)
        # pandas may miss the last bit of a long number; Python does not.
        for name in plain.select_dtypes(float):
            plain[name] = written[name].map(float)
        samples = read_training_data(path, "target", TableOptions())
        assert (
            samples.labels.astype(str).tolist()
            == plain.pop("target").astype(str).tolist()
        )
        assert list(samples.features) == list(plain)
        for name, column in plain.items():
            ours = samples.features[name].reset_index(drop=True)
            if ours.dtype == float and column.dtype.kind == "O":
                words = {"yes": 1, "true": 1, "no": 0, "false": 0}
                column = column.astype(str).str.lower().map(words)
            assert ours.equals(column.astype(ours.dtype)), (path.name, name)


def test_labels_are_kept_as_written_unless_all_are_whole_numbers(write):
    assert read(write("x,y\n1,007\n2,7\n3,1e5\n")).labels.tolist() == [
        "007",
        "7",
        "1e5",
    ]
    assert read(write("x,y\n1,1.0\n2,1\n3,-1\n")).labels.tolist() == [1, 1, -1]


def test_doubtful_labels_are_pointed_out(write):
    path = write("x,y\n1,EU\n2,NA\n3,AS\n")
    with pytest.warns(DataWarning, match="'NA' counts as a class.*--missing"):
        assert read(path).labels.tolist() == ["EU", "NA", "AS"]
    with pytest.warns(DataWarning, match="1 row.* without a label.*row 3"):
        assert read(path, missing=["NA"]).labels.tolist() == ["EU", "AS"]
    with pytest.warns(DataWarning, match=r"'good' and 'Good.'"):
        read(write("x,y\n1,good\n2,Good.\n3,bad\n"))


def test_a_column_of_all_different_text_is_pointed_out(write):
    rows = "".join(f"{i} kg,{i % 2}\n" for i in range(30))
    with pytest.warns(DataWarning, match="'weight'.*most of its values differ"):
        read(write("weight,y\n" + rows))


def test_codes_beside_a_repeated_word_are_categories(write):
    rows = "2,a\n3,b\n4,a\n5more,b\n5more,a\n"
    doors = read(write("doors,y\n" + rows)).features["doors"]
    assert pd.api.types.is_string_dtype(doors)
    answers = read(write("x,y\nyes,a\nno,b\nmaybe,a\n")).features["x"]
    assert answers.tolist() == ["yes", "no", "maybe"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("5.1", "about 5"), "'about 5' in row 2, column 'size'.*--text"),
        (CLEAN.replace("5.1", "inf"), "'inf' in row 2"),
        (CLEAN.replace("2024-01-15", "01/02/2024"), "'01/02/2024' in row 2"),
        ("x;y\n1.234;a\n2;b\n", "'1.234'.*--decimal"),
        (CLEAN.replace(",y\n", ",yy\n"), "no column 'y'.*Did you mean 'yy'"),
        (CLEAN.replace("bad", "good"), "every label.*'good'"),
        (CLEAN.replace("income", "size"), "2 columns are named 'size'"),
        ("y\na\nb\n", "no feature columns"),
        ("x,y\n" + "".join(f"1,{i}.5\n" for i in range(15)), "measurements"),
        ("x,y\n" + "".join(f"1,{i}\n" for i in range(30)), "too many to be classes"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(write, content, message):
    with pytest.raises(ValueError, match=message):
        read(write(content))


def test_new_rows_are_matched_by_name_and_read_as_in_training(write):
    columns = {"size": "number", "code": "text"}
    path = write("CODE,note,id,size\n007,a,x1,NA\n1,b,x2,2\n")
    samples = read_new_data(path, columns, TableOptions())
    expected = pd.DataFrame({"size": [np.nan, 2], "code": ["007", "1"]})
    pd.testing.assert_frame_equal(samples.features, expected)
    assert samples.identifiers.to_dict("list") == {"id": ["x1", "x2"]}
    with pytest.raises(ValueError, match=r"needs the column.*'code'"):
        read_new_data(write("size,a\n1,2\n"), columns, TableOptions())
    with pytest.raises(ValueError, match=r"'big' in row 2.*in training"):
        read_new_data(write("size,code\nbig,a\n"), columns, TableOptions())
