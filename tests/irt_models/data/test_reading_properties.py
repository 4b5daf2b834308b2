import csv
import io
import json
import unicodedata
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble.files.samples import read_training_data
from irt_models import DataWarning, read_responses
from irt_models.io import TableOptions

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)

# Names such as "1" and "1." are meant to differ.
LOOK_ALIKES = ["id", "subject_id", "item"]
names = st.one_of(
    st.sampled_from(["007", "NA", "1e5", "0", "1", "true", "#1", "=1+1", "null"]),
    st.text("abé€ ,;|\t\n\"'#01.-", min_size=1, max_size=6),
).filter(lambda name: name == unicodedata.normalize("NFC", name).strip())
scores = st.one_of(st.sampled_from([0.0, 1.0, np.nan]), st.floats(0, 1))


@st.composite
def matrices(draw):
    respondents = draw(st.lists(names, min_size=1, max_size=5, unique=True))
    items = [
        f"q{name}"
        for name in draw(st.lists(names, min_size=1, max_size=4, unique=True))
    ]
    # With a tab or semicolon in every row, a file would have two honest readings.
    items = [item.replace(";", "s").replace("\t", "t") for item in items]
    row = st.lists(scores, min_size=len(items), max_size=len(items))
    return respondents, items, [draw(row) for _ in respondents]


@st.composite
def dialects(draw):
    return {
        "delimiter": draw(st.sampled_from(",;\t")),
        "lineterminator": draw(st.sampled_from(["\n", "\r\n"])),
        "quoting": draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        "decimal": draw(st.sampled_from(".,")),
        "gap": draw(st.sampled_from(["", "NA", "NaN"])),
        "encoding": draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])),
    }


def spell(rows, *, decimal, gap, encoding, **dialect):
    def cell(value):
        if isinstance(value, str):
            return value
        return gap if np.isnan(value) else repr(value).replace(".", decimal)

    text = io.StringIO()
    csv.writer(text, **dialect).writerows([map(cell, row) for row in rows])
    return text.getvalue().encode(encoding)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "data.txt"


def assert_holds(read, respondents, items, values):
    assert sorted(read.respondent.values) == sorted(respondents)
    assert sorted(read["item"].values) == sorted(items)
    np.testing.assert_array_equal(read.sel(respondent=respondents, item=items), values)


@quick
@given(matrices(), dialects())
def test_a_wide_table_comes_back_exactly(path, matrix, dialect):
    respondents, items, values = matrix
    rows = [[name, *row] for name, row in zip(respondents, values, strict=True)]
    path.write_bytes(spell([["id", *items], *rows], **dialect))
    assert_holds(read_responses(path), *matrix)


@quick
@given(matrices(), dialects(), st.randoms(use_true_random=False))
def test_a_long_table_comes_back_in_any_order(path, matrix, dialect, random):
    respondents, items, values = matrix
    rows = [
        [name, item, values[i][j]]
        for i, name in enumerate(respondents)
        for j, item in enumerate(items)
    ]
    random.shuffle(rows)
    path.write_bytes(spell([["id", "item", "resp"], *rows], **dialect))
    assert_holds(read_responses(path, keep=LOOK_ALIKES), *matrix)


@quick
@given(matrices())
def test_py_irt_records_come_back_exactly(path, matrix):
    respondents, items, values = matrix
    records = (
        {"subject_id": name, "responses": dict(zip(items, row, strict=True))}
        for name, row in zip(respondents, values, strict=True)
    )
    path.write_text("\n".join(map(json.dumps, records)))
    assert_holds(read_responses(path, keep=LOOK_ALIKES), *matrix)


fragments = [
    *',,,;\t\n\n\n\r"# 0011a\0{}[]:',
    "id",
    "item",
    "resp",
    "y",
    "NA",
    "0,5",
    "total",
    "sep=",
    "é",
]


@settings(quick, max_examples=500)
@given(
    st.one_of(
        st.binary(max_size=40),
        st.lists(st.sampled_from(fragments), max_size=30).map("".join).map(str.encode),
    )
)
def test_any_bytes_give_a_table_or_an_error_about_the_file(path, content):
    path.write_bytes(content)
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", DataWarning)
        try:
            values = read_responses(path).values
            assert values.size and not ((values < 0) | (values > 1)).any()
        except ValueError as error:
            assert str(error).startswith(str(path))
        try:
            assert read_training_data(path, "y", TableOptions()).labels.nunique() > 1
        except ValueError as error:
            assert str(error).startswith(str(path))
