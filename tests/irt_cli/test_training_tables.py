import numpy as np
import pandas as pd
import pytest

from ensemble.data.schema import describe
from ensemble.files.samples import read_new_data, read_training_data
from irt_models.io import TableOptions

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


def assert_clean(features):
    expected = EXPECTED.astype({"joined": features["joined"].dtype})
    assert features["joined"].dtype.kind == "M"
    pd.testing.assert_frame_equal(
        features.reset_index(drop=True), expected, check_column_type=False
    )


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
        CLEAN.replace("2024-01-15", "15.01.2024").replace("2023-11-02", "02.11.2023"),
        CLEAN.replace("2024-01-15", "15 Jan 2024").replace("2023-11-02", "2 Nov 2023"),
        "Customers\n\n" + CLEAN + "\n,,,,,\n",
        CLEAN.replace(",y\n", ",Y \n"),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(LINES)),
        "".join(f"{i or 'id'},{line}\n" for i, line in enumerate(LINES)),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(write, content):
    samples = read(write(content))
    assert_clean(samples.features)
    assert samples.labels.tolist() == ["good", "bad", "good"]


@pytest.mark.parametrize("method", ["to_excel", "to_parquet"])
def test_typed_formats(tmp_path, method):
    getattr(EXPECTED.assign(y=[1, 0, 1]), method)(tmp_path / "data.xlsx")
    samples = read(tmp_path / "data.xlsx")
    assert_clean(samples.features)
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


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["EU", "NA", "AS"], "'NA'.*--missing"),
        (["good", "Good.", "bad"], "'good', 'Good.'.*look alike"),
        (np.random.default_rng(0).geometric(0.05, 500).tolist(), "counts"),
        (list(range(30)), "too many to be classes"),
    ],
)
def test_doubtful_labels_are_asked_about(write, labels, message):
    path = write("x,y\n" + "".join(f"1,{label}\n" for label in labels))
    with pytest.raises(ValueError, match=f"{message}.*--text 'y'"):
        read(path)
    assert read(path, text=["y"]).labels.tolist() == labels


def test_many_numbered_classes_and_rows_without_a_label_need_no_option(write):
    rows = "".join(f"1,{i % 26 + 1}\n" for i in range(104))
    assert len(read(write(f"x,y\n{rows}1,NA\n1,\n")).labels) == 104
    path = write("x,y\n1,EU\n2,NA\n3,AS\n")
    assert read(path, missing=["NA"]).labels.tolist() == ["EU", "AS"]


@pytest.mark.parametrize(
    ("groups", "message"),
    [("a,b,,c", "row 4.*names no group"), ("a,b,A,b", "2 group")],
)
def test_bad_groups_are_refused(write, groups, message):
    rows = "".join(f"1,{g},{i % 2}\n" for i, g in enumerate(groups.split(",")))
    with pytest.raises(ValueError, match=message):
        read_training_data(write(f"x,g,y\n{rows}"), "y", TableOptions(), group="g")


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
        ("x,y\n" + "".join(f"{i} kg,{i % 2}\n" for i in range(30)), "unit.*--text"),
        ("x;y\n1.234;a\n2;b\n", "'1.234'.*--decimal"),
        (CLEAN.replace(",y\n", ",yy\n"), "no column 'y'.*Did you mean 'yy'"),
        (CLEAN.replace("bad", "good"), "every label.*'good'"),
        (CLEAN.replace("income", "size"), "2 columns are named 'size'"),
        ("y\na\nb\n", "no feature columns"),
        ("x,y\n" + "".join(f"1,{i}.5\n" for i in range(15)), "measurements"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(write, content, message):
    with pytest.raises(ValueError, match=message):
        read(write(content))


def test_new_rows_are_matched_by_name_and_read_as_in_training(write):
    columns = dict(
        zip(["size", "code"], describe(EXPECTED[["size", "colour"]]), strict=True)
    )
    path = write("CODE,note,id,size\n007,a,x1,NA\n1,b,x2,2\n")
    samples = read_new_data(path, columns, TableOptions())
    expected = pd.DataFrame({"size": [np.nan, 2], "code": ["007", "1"]})
    pd.testing.assert_frame_equal(samples.features, expected)
    assert samples.identifiers.to_dict("list") == {"id": ["x1", "x2"]}
    with pytest.raises(ValueError, match=r"needs the column.*'code'"):
        read_new_data(write("size,a\n1,2\n"), columns, TableOptions())
    with pytest.raises(ValueError, match=r"'big' in row 2.*in training"):
        read_new_data(write("size,code\nbig,a\n"), columns, TableOptions())
