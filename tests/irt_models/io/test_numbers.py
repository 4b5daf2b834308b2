from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irt_models.io import (
    TableOptions,
    as_texts,
    is_filled,
    loose_numbers,
    read_column,
    read_numbers,
    read_table,
    text_levels,
)

pytestmark = pytest.mark.filterwarnings("error")

nan = np.nan


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(" 2.5 ", 2.5), ("2,5", 2.5), ("2.5E-1", 0.25), ("25%", 0.25)],
        *[("-$1,234.50", -1234.5), ("1.234,5 €", 1234.5), ("1\u2019234.5", 1234.5)],
        *[("\u22123", -3), ("TRUE", 1), ("no", 0), (True, 1), (Decimal("1.5"), 1.5)],
        *[(gap, nan) for gap in ("", " ", "NA", "?", "-", None, pd.NA, pd.NaT)],
    ],
)
def test_a_number_as_people_spell_it(cell, value):
    values, is_text = read_numbers(pd.Series([cell, "1"], dtype=object))
    np.testing.assert_array_equal(values, [value, 1])
    assert not is_text.any()


@pytest.mark.parametrize("cell", ["x", "1,2,3", "1 2", "1_000", "0x10", "1e", [1], "²"])
def test_other_text_is_marked(cell):
    values, is_text = read_numbers(pd.Series([cell, None], dtype=object))
    assert np.isnan(values).all() and is_text.tolist() == [True, False]
    assert np.isnan(loose_numbers(pd.Series([cell], dtype=object))).all()


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_digits_keep_their_value(value, marks):
    text = f"{value:,.4f}".translate(str.maketrans(",.", marks))
    assert read_numbers(pd.Series([text])).values == float(f"{value:.4f}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n1,"1,234"\n', "'1,234' in row 2, column 'b' may start decimals"),
        ("a;b\n1;1.234\n", "'1.234' in row 2, column 'b' may start decimals"),
        ("a;b\n0.5;0,5\n", "'0.5' in row 2.* but '0,5'"),
    ],
)
def test_the_decimal_mark_is_never_guessed(write, content, message):
    table = read_table(write(content))
    with pytest.raises(ValueError, match=f"data.csv: .*{message}.*decimal="):
        read_numbers(table)
    point, comma = (read_numbers(table, TableOptions(decimal=m)).values for m in ".,")
    assert not np.array_equal(point, comma, equal_nan=True)


def test_a_frame_of_any_types_reads_like_its_file(write):
    frame = pd.DataFrame(
        {
            "whole": pd.array([1, None, -9], dtype="Int64"),
            "truth": pd.array([True, False, None], dtype="boolean"),
            "share": [0.5, nan, -9.0],
            "text": pd.array([" 2", None, "x"], dtype="string"),
            "category": pd.Categorical(["3", "-9.0", None]),
            "mixed": [1, True, "?"],
        }
    )
    options, file = TableOptions(missing=-9), write(frame.to_csv(index=False))
    expected = [[1, 1, 0.5, 2, 3, 1], [nan, 0, nan, nan, nan, 1], 6 * [nan]]
    for table in (frame, read_table(file)):
        values, is_text = read_numbers(table, options)
        np.testing.assert_array_equal(values, expected)
        assert np.argwhere(is_text).tolist() == [[2, 3]]
        np.testing.assert_array_equal(is_filled(table), frame.notna())
        assert as_texts(table["mixed"]).tolist() == ["1", "True", "?"]
        for j, name in enumerate(table):
            column = read_numbers(table[name], options).values
            np.testing.assert_array_equal(column, values[:, j])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_levels_are_trimmed_and_come_in_order_of_appearance(dtype):
    levels, codes = text_levels(pd.Series(["b ", None, "a", "b", ""], dtype=dtype))
    assert (levels.tolist(), codes.tolist()) == (["b", "", "a"], [0, 1, 2, 0, 1])


def test_a_column_is_numbers_only_if_that_loses_nothing(write):
    table = read_table(write("n,code,word\n7,007,yes\n8,008,no\n"))
    read = {name: read_column(table[name]).tolist() for name in table}
    assert read == {"n": [7, 8], "code": ["007", "008"], "word": ["yes", "no"]}
    assert read_column(pd.Series(["7", "8"], dtype=object)).tolist() == ["7", "8"]
