import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from irt_models import DataWarning, as_cells, as_responses, read_cells, read_responses

pytestmark = pytest.mark.filterwarnings("error")

EXAM = pd.DataFrame(
    [
        [1, 1, 0, 1],
        [1, 0, 0, 0],
        [1, 1, 1, 1],
        [0, 1, 0, 0],
        [1, 0, 1, 0],
        [0, 0, 0, 1],
    ],
    pd.Index(["ann", "bob", "cy", "di", "ed", "flo"], name="student"),
    ["q1", "q2", "q3", "q4"],
    dtype=float,
)
FORMULAS = {
    "sum": lambda t: t.sum(axis=1),
    "mean": lambda t: t.mean(axis=1),
    "mean to one decimal": lambda t: t.mean(axis=1).round(1),
    "mean to two decimals": lambda t: t.mean(axis=1).round(2),
    "mean cut off": lambda t: np.floor(t.mean(axis=1) * 100 + 1e-9) / 100,
    "mean with gaps as wrong": lambda t: t.fillna(0).mean(axis=1).round(3),
    "whole per cent": lambda t: (100 * t.mean(axis=1)).round(),
}


def answers(rng, n, m, *, gaps=0.0, partial=False):
    """Responses of a Rasch model, or to two decimals its probabilities with noise."""
    logit = rng.normal(size=(n, 1)) - rng.normal(size=m) + rng.logistic(size=(n, m))
    values = (1 / (1 + np.exp(-logit))).round(2) if partial else 1.0 * (logit > 0)
    values[rng.random((n, m)) < gaps] = np.nan
    names = pd.Index([f"s{i}" for i in range(n)], name="student")
    return pd.DataFrame(values, names, [f"q{j}" for j in range(m)])


def with_column(table, name, values, position):
    table = table.copy()
    table.insert(position % (table.shape[1] + 1), name, values)
    return table


def with_row(table, name, values, position):
    return with_column(table.T, name, values, position).T


def heard(read, *args, **options):
    """The result, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        return read(*args, **options), [str(w.message) for w in caught]


def assert_left_out(read, data, clean, *names):
    result, messages = heard(read, data)
    xr.testing.assert_identical(as_responses(result), as_responses(clean))
    assert len(messages) == len(names), messages
    for name in names:
        assert any("left out" in text and repr(name) in text for text in messages)


@pytest.mark.parametrize("position", [0, 2, -1])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_small_exam_loses_its_summary_by_every_way_in(write, formula, position):
    for table in (
        with_column(EXAM, "Schnitt", FORMULAS[formula](EXAM), position),
        with_row(EXAM, "Schnitt", FORMULAS[formula](EXAM.T), position),
    ):
        long = table.stack().rename_axis(["id", "item"]).rename("resp").reset_index()
        for read, data in [
            (read_responses, write(table.to_csv())),
            (read_cells, write(long.to_csv(index=False), "long.csv")),
            (as_responses, table),
            (as_cells, table.reset_index()),
            (as_cells, long),
        ]:
            assert_left_out(read, data, EXAM, "Schnitt")


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("gaps", [0, 0.15])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_row_and_a_column_at_once(formula, gaps, partial):
    rng = np.random.default_rng(0)
    for n, m in [(25, 20), (450, 20), (20, 450)]:
        clean = answers(rng, n, m, gaps=gaps, partial=partial)
        table = with_column(clean, "合計", FORMULAS[formula](clean), rng.integers(99))
        table = with_row(table, "moyenne", table.mean().round(2), rng.integers(99))
        assert_left_out(as_responses, table, clean, "合計", "moyenne")


@pytest.mark.parametrize("partial", [False, True])
def test_several_summaries_on_each_side(partial):
    table = clean = answers(np.random.default_rng(1), 30, 12, gaps=0.1, partial=partial)
    for k, name in enumerate(["sum", "mean", "whole per cent"]):
        table = with_column(table, f"c{k}", FORMULAS[name](clean), 5 * k)
    table = pd.concat([table, table.agg(["sum", "mean"]).set_axis(["r0", "r1"])])
    assert_left_out(as_responses, table, clean, "c0", "c1", "c2", "r0", "r1")


def test_a_column_of_totals_costs_no_real_row():
    rng = np.random.default_rng(9)
    for _ in range(40):
        clean = answers(rng, rng.integers(8, 40), rng.integers(4, 7))
        assert_left_out(as_responses, clean.assign(n=clean.sum(axis=1)), clean, "n")


def test_the_margins_of_a_pivot_table_with_gaps():
    clean = EXAM.mask(np.eye(6, 4, dtype=bool))
    long = clean.reset_index().melt("student").dropna()
    table = long.pivot_table("value", "student", "variable", margins=True)
    assert_left_out(as_responses, table, clean, "All", "All")


def test_summaries_without_a_name_and_in_per_cent(write):
    shares = [f"{share:.0%}" for share in EXAM.mean(axis=1)]
    text = EXAM.assign(**{"": shares}).to_csv() + ",4,3,2,3,\n"
    assert_left_out(read_responses, write(text), EXAM, "", "")


def test_a_summary_row_does_not_hide_a_column_of_numbered_names(write):
    clean = EXAM.set_axis(pd.Index(map(str, range(501, 507)), name="Matrikel"))
    text = with_row(clean, "Mittel", clean.mean(), -1).rename_axis("Matrikel").to_csv()
    assert_left_out(read_responses, write(text), clean, "Mittel")


def test_a_mean_of_answers_that_were_rounded_later_or_corrected_by_hand():
    rng = np.random.default_rng(2)
    exact = answers(rng, 40, 6, partial=True) * rng.uniform(0.9, 1, (40, 6))
    table = exact.assign(a=exact.mean(axis=1), b=exact.sum(axis=1)).round(2)
    assert_left_out(as_responses, table, exact.round(2), "a", "b")
    clean = answers(rng, 40, 8)
    table = clean.assign(grade=clean.mean(axis=1))
    table.loc["s3", "grade"] = 0.99
    assert_left_out(as_responses, table, clean, "grade")


def test_what_a_mean_passes_over_is_named():
    clean = answers(np.random.default_rng(3), 20, 8)
    table = pd.concat([clean, clean.agg(["mean", "std"]).set_axis(["M", "SD"])])
    with pytest.raises(ValueError, match=r"row 'SD' may be.*'M' does not.*ignore='SD'"):
        as_responses(table)
    assert_left_out(lambda table: as_responses(table, ignore="SD"), table, clean, "M")


def test_where_chance_could_explain_a_mean_the_reader_asks():
    table = pd.DataFrame({"a": [0.2, 0.9, 0.0], "b": [0.8, 0.5, 0.8]})
    table["c"] = [0.5, 0.7, 0.4]
    with pytest.raises(ValueError, match=r"'c' may be the mean.*ignore='c'.*keep='c'"):
        as_responses(table)
    np.testing.assert_array_equal(as_responses(table, keep="c"), table)


def test_real_answers_that_resemble_a_summary_stay_quietly():
    rng = np.random.default_rng(4)
    many = answers(rng, 9, 300)
    hard = 1.0 * (answers(rng, 40, 300, partial=True) > 0.99)
    for table in (
        EXAM.rename(columns={"q4": "total"}, index={"flo": "Mean"}),
        with_row(many, "vote", many.mean().round(), -1),
        with_row(hard, "s99", 0.0, -1),
        pd.DataFrame([many.iloc[0], many.iloc[0], 0 * many.iloc[0]], list("abc")),
        answers(rng, 2000, 3, partial=True).round(1),
        pd.DataFrame(np.ones((8, 8))),
    ):
        np.testing.assert_array_equal(as_responses(table), table)


def test_an_array_is_taken_as_it_is():
    table = EXAM.assign(mean=EXAM.mean(axis=1))
    assert as_responses(table.to_numpy()).shape == (6, 5)
    assert as_responses(xr.DataArray(table)).shape == (6, 5)


def test_random_tables_lose_nothing():
    rng = np.random.default_rng(5)
    for _ in range(300):
        n, m = rng.integers(2, rng.choice([6, 40]), size=2)
        values = 1.0 * (rng.random((n, m)) < rng.uniform(0.05, 0.95))
        values[rng.random((n, m)) < rng.choice([0, 0.3])] = np.nan
        np.testing.assert_array_equal(as_responses(pd.DataFrame(values)), values)


@pytest.mark.parametrize(
    ("name", "position"), [("Points possible", 0), ("Barème", 0), ("Max. Punkte", 3)]
)
def test_the_points_possible_are_left_out(write, name, position):
    path = write(with_row(EXAM, name, 1, position).to_csv())
    assert_left_out(read_responses, path, EXAM, name)


def test_max_may_be_a_student():
    with pytest.raises(ValueError, match="row 'Max' may be the points possible"):
        as_responses(table := with_row(EXAM, "Max", 1, -1))
    assert len(as_responses(table, keep="Max")) == 7
    assert len(as_responses(EXAM.rename(index={"bob": "Max"}))) == 6


def test_the_order_of_rows_and_columns_changes_no_result(write):
    rng = np.random.default_rng(7)
    for _ in range(15):
        clean = answers(rng, *rng.integers(8, 20, 2), gaps=0.1, partial=rng.integers(2))
        table = clean.assign(z=FORMULAS[rng.choice(list(FORMULAS))](clean))
        table.loc["s99"] = table.mean()
        long = table.stack().rename_axis(["id", "item"]).rename("resp").reset_index()
        for frame in (table.reset_index(), long):
            frame = frame.iloc[*map(rng.permutation, frame.shape)]
            path = write(frame.to_csv(index=False))
            for read in (heard(as_responses, frame), heard(read_responses, path)):
                assert read[0].shape == clean.shape
                np.testing.assert_array_equal(
                    read[0].loc[list(clean.index), list(clean)], clean
                )


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_pandas_polars_and_pyarrow_agree(convert):
    rng = np.random.default_rng(8)
    for dtype in ("float64", "Int8", "boolean"):
        wide = answers(rng, 12, 7, gaps=0.1).astype(dtype).reset_index()
        long = wide.melt("student", var_name="task").astype({"task": "category"})
        summed = wide.assign(n=wide.iloc[:, 1:].sum(axis=1))
        for frame in (wide, wide.drop(columns="student"), long, summed):
            ours, theirs = (heard(as_responses, x) for x in (frame, convert(frame)))
            xr.testing.assert_identical(ours[0], theirs[0])
            assert ours[1] == theirs[1]
            assert theirs[0]["item"].values.tolist() == list(wide)[1:]


@pytest.mark.parametrize("formula", ["sum", "mean to two decimals", "whole per cent"])
@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("turn", [lambda t: t, lambda t: t.T], ids=["column", "row"])
def test_a_summary_of_neighbours_is_left_out(formula, gaps, turn):
    table = answers(np.random.default_rng(0), 60, 14, gaps=gaps)
    given = with_column(table, "A", FORMULAS[formula](table.iloc[:, :6]), 6)
    given["B"] = FORMULAS[formula](table.iloc[:, 6:13])
    with pytest.warns(DataWarning) as caught:
        found = as_responses(turn(given))
    np.testing.assert_array_equal(found, turn(table))
    first, second = (str(warning.message) for warning in caught)
    assert "'A'" in first and "of 'q0' to 'q5'" in first and "'q6' to 'q12'" in second


def test_items_of_partial_credit_are_no_summaries_of_neighbours():
    rng = np.random.default_rng(0)
    for n in (8, 15, 30, 100) * 25:
        table = answers(rng, n, 20)
        for j in range(3):  # as near to a mean of neighbours as real answers get
            chance = table.iloc[:, 4 * j : 4 * j + 4].mean(axis=1)
            table[f"essay{j}"] = rng.binomial(4, 0.1 + 0.8 * chance) / 4
        assert as_responses(table).shape == table.shape


WEIGHTED = {
    "every other item": lambda t: t.iloc[:, ::2].mean(axis=1).round(2),
    "share wrong": lambda t: (1 - t.mean(axis=1)).round(3),
    "number wrong": lambda t: (t == 0).sum(axis=1),
    "points": lambda t: (t * np.resize([1, 2.5, 4], t.shape[1])).sum(axis=1),
    "per cent of a part": lambda t: (100 * t.iloc[:, 1::2].mean(axis=1)).round(),
}


@pytest.mark.parametrize("formula", WEIGHTED)
@pytest.mark.parametrize("gaps", [0, 0.03])
@pytest.mark.parametrize("turn", [lambda t: t, lambda t: t.T], ids=["column", "row"])
def test_a_weighted_sum_is_left_out(formula, gaps, turn):
    clean = answers(np.random.default_rng(0), 80, 14, gaps=gaps)
    table = with_column(clean, "wynik", WEIGHTED[formula](clean), 5)
    with pytest.warns(DataWarning, match="'wynik', which is calculated from") as caught:
        np.testing.assert_array_equal(as_responses(turn(table)), turn(clean))
    assert len(caught) == 1


def test_a_questionnaire_loses_its_scales_with_their_reversed_items():
    clean = (1 + 4 * answers(np.random.default_rng(1), 300, 15, partial=True)).round()
    keyed = clean.where(np.broadcast_to(np.arange(15) % 4 > 0, clean.shape), 6 - clean)
    table = clean.assign(
        E=keyed.iloc[:, 0::3].mean(axis=1),
        A=keyed.iloc[:, 1::3].sum(axis=1),
        C=keyed.iloc[:, [2, 5, 8]].mean(axis=1).round(2),
    )
    cells, messages = heard(as_cells, table)
    assert list(cells.items) == list(clean) and len(messages) == 3


def test_a_coarse_score_that_many_items_predict_is_no_weighted_sum():
    rng = np.random.default_rng(2)
    for _ in range(20):
        ability = 4 * rng.normal(size=(150, 1))
        logit = ability - rng.normal(size=55) + rng.logistic(size=(150, 55))
        table = pd.DataFrame(1 * (logit > 0)).add_prefix("q")
        table["essay"] = (1 / (1 + np.exp(-ability[:, 0]))).round(1)
        assert not any("calculated" in text for text in heard(as_responses, table)[1])


def test_scores_that_only_follow_the_ability_are_no_weighted_sums():
    rng = np.random.default_rng(1)
    for n in (25, 35, 60, 200) * 25:
        table = answers(rng, n, 12)
        share = table.mean(axis=1)
        table["essay"] = (share + rng.normal(0, 0.05, n)).clip(0, 1).round(1)
        table["oral"] = (share + rng.normal(0, 0.03, n)).clip(0, 1).round(2)
        table["half of one"] = table["q0"] / 2
        table["nearly a copy"] = table["q1"].mask(np.arange(n) == 3, 0.5)
        kept = heard(as_responses, table)[1]
        assert not any("calculated from" in message for message in kept)


@pytest.mark.parametrize("name", ["Höchstpunktzahl", "Max pts", "Nota máxima"])
def test_full_marks_under_a_name_unlike_a_students_are_asked_about(name):
    with pytest.raises(ValueError, match="may be the points possible"):
        as_responses(table := with_row(EXAM, name, 1, 0))
    assert len(as_responses(table, keep=name)) == 7
    assert len(as_responses(table.rename(index={name: "gus"}))) == 7


@pytest.mark.parametrize(("name", "kind"), [("Median", "median"), ("Std. dev.", "std")])
def test_a_row_of_another_statistic_is_asked_about(name, kind):
    with pytest.raises(ValueError, match="named like a statistic"):
        as_responses(table := with_row(EXAM, name, EXAM.agg(kind), -1))
    xr.testing.assert_identical(as_responses(table, ignore=name), as_responses(EXAM))
    assert len(as_responses(table, keep=name)) == 7
