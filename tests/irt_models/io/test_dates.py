import datetime

import numpy as np
import pandas as pd
import pytest

from irt_models.io import TableOptions, looks_like_date, read_dates

pytestmark = pytest.mark.filterwarnings("error")

TIMES = pd.Series(pd.to_datetime(["2023-06-05 09:05", "2023-09-16 21:30"]))


def column(*cells):
    return pd.Series(cells, name="when", index=range(2, len(cells) + 2))


@pytest.mark.parametrize("time", ["", " %H:%M", " %H:%M:%S", ", %I:%M %p", "T%H:%MZ"])
@pytest.mark.parametrize(
    "day",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
        *("%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d. %B %Y", "%a, %d %b %Y"),
        *("%b %d, %Y", "%B %d %Y", "%A, %B %d, %Y"),
        *("%d.%m.%Y", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%y", "%m/%d/%Y", "%m/%d/%y"),
    ],
)
def test_a_date_comes_back_however_it_was_written(day, time):
    cells = TIMES.dt.strftime(day + time)
    assert looks_like_date(cells).all()
    expected = TIMES if time else TIMES.dt.normalize()
    np.testing.assert_array_equal(read_dates(cells).values, expected)


@pytest.mark.parametrize(
    "cell",
    [
        *("9/16/2023", "2023-9-16", "16th Sept 2023", "Sep. 16, 2023", "16-SEP-2023"),
        *("2023-09-16 02:00:00+02:00", "9/16/2023 2:00 GMT+2", "2023-09-16 0:00 UTC"),
        datetime.date(2023, 9, 16),
        pd.Timestamp("2023-09-16 02:00", tz="Europe/Berlin"),
    ],
)
def test_other_spellings_and_types(cell):
    assert read_dates(column(cell)).values == np.datetime64("2023-09-16")


def test_gaps_are_told_from_cells_that_are_no_date():
    cells = column("2023-06-16", None, "?", "9999-12-31", "soon", "2023-02-30", 7)
    dates = read_dates(cells, TableOptions(missing="9999-12-31"))
    assert np.isnat(dates.values).tolist() == [False] + 6 * [True]
    assert dates.is_text.tolist() == 4 * [False] + 3 * [True]
    assert np.isnat(read_dates(column(None, "")).values).all()


@pytest.mark.parametrize(
    "cell",
    [
        "1.2.10",
        "12",
        "3.5",
        "May",
        "1-2",
        "10.0.0.1",
        "20-45-67",
        "INV-01-2023",
        "12-ABC-34",
        "7732-18-5",
    ],
)
def test_codes_and_numbers_do_not_look_like_dates(cell):
    assert not looks_like_date([cell]).any()


def test_the_name_of_a_zone_is_not_dropped():
    assert read_dates(column("2023-06-16 10:00 CST")).is_text.all()


def test_a_century_is_not_guessed():
    years = read_dates(column("25/11/69", "25/11/29")).values.astype("datetime64[Y]")
    assert years.astype(str).tolist() == ["1969", "2029"]
    with pytest.raises(ValueError, match="century of '25/11/63' in row 3"):
        read_dates(column("25/11/69", "25/11/63"))


def test_day_and_month_are_never_guessed():
    cells = column("01.01.2023", "05.06.2023")
    with pytest.raises(ValueError, match=r"told apart in '05.06.2023' in row 3"):
        read_dates(cells)
    with pytest.raises(ValueError, match=r"row 2.*day first.*row 3.*month first"):
        read_dates(column("16/6/2023", "6/16/2023"))


@pytest.mark.parametrize(
    ("trained", "day"), [("16/6/2023", "2023-06-05"), ("6/16/2023", "2023-05-06")]
)
def test_the_order_of_one_column_settles_another(trained, day):
    order = read_dates(column(trained)).day_first
    assert read_dates(column("5/6/2023"), day_first=order).values == np.datetime64(day)
