"""Trials, levels, and what is known of respondents and items."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import sparse

from irt_models import DataWarning, as_cells, as_responses, fit, read_cells
from irt_models.data.known import known_column

pytestmark = pytest.mark.filterwarnings("error")

NAMES = pd.Index(["ann", "bob", "cy"], name="student")
COUNTS = pd.DataFrame([[3, 0], [1, 2], [2, 4]], NAMES, ["a", "b"])
TRIALS = pd.DataFrame([[3, 2], [4, 5], [6, 7]], NAMES, ["a", "b"])
WORDS = ["None", "no", "perhaps", "often", "yes"]
RATINGS = COUNTS.map(WORDS.__getitem__)
LONG = pd.DataFrame(
    {
        "student": NAMES.repeat(2),
        "task": ["a", "b"] * 3,
        "score": [1, 0, 0, 1, 1, 1],
        "age": [31, 31, 64, 64, 20, 20],
        "topic": ["sums", "roots"] * 3,
        "seconds": [5, 6, 7, 8, 9, 10],
    }
)


@pytest.fixture(params=["file", "frame"])
def read(request, write):
    if request.param == "frame":
        return as_cells
    return lambda frame, **kw: read_cells(write(frame.to_csv(index=False)), **kw)


def long(wide, **columns):
    return LONG[["student", "task"]].assign(score=wide.to_numpy().ravel(), **columns)


def test_trials_by_every_way_in(read):
    n = TRIALS.to_numpy()
    shuffled = TRIALS.iloc[::-1, ::-1]
    for cells in (
        read(long(COUNTS, n=n.ravel()), trials="n"),
        read(long(COUNTS, trials=n.ravel())),
        read(long(COUNTS), trials=shuffled),
        read(COUNTS.reset_index(), trials=shuffled.reset_index()),
        as_cells(COUNTS, trials=xr.DataArray(shuffled.T, dims=("item", "respondent"))),
        as_cells(COUNTS, trials=pl.from_pandas(shuffled.reset_index())),
        as_cells(COUNTS.to_numpy(), trials=n),
        as_cells(sparse.csr_array(COUNTS), trials=sparse.csr_array(n), absent="wrong"),
        as_cells(as_cells(COUNTS), trials=shuffled),
    ):
        assert cells.response.tolist() == [3, 0, 1, 2, 2, 4]
        assert cells.trials.tolist() == [3, 2, 4, 5, 6, 7]
    assert as_cells(COUNTS, trials=4).trials.tolist() == [4] * 6
    assert as_cells(np.eye(2), trials=1).trials is None
    assert as_cells(COUNTS, trials=COUNTS).response.tolist() == [3, 1, 2, 2, 4]


def test_repeated_rows_are_trials_if_the_user_says_so(read):
    table = pd.concat([LONG, LONG.iloc[:2].assign(score=1), LONG.iloc[:1]])
    cells = read(table, trials="rows")
    assert cells.response.tolist() == [3, 1, 0, 1, 1, 1]
    assert cells.trials.tolist() == [3, 2, 1, 1, 1, 1]
    assert cells.respondent_data["age"].tolist() == [31, 64, 20]
    assert read(pd.concat([LONG, LONG]), trials=False).trials is None
    with pytest.raises(ValueError, match="Only answers of 0 and 1"):
        read(pd.concat([long(COUNTS)] * 2), trials="rows")
    counts = pd.concat([long(COUNTS, n=5), long(COUNTS, n=6)])
    with pytest.raises(ValueError, match="trials='n,rows'"):
        read(counts, trials="n")
    cells = read(counts, trials="n,rows")
    assert (cells.response[0], cells.trials[0]) == (6, 11)


@pytest.mark.parametrize(
    ("score", "n", "message"),
    [
        (6, 5, "'6' in row.*'score'.*'cy' on item 'b'.*'5' in 'n'.*more successes"),
        (1, 0, "more successes than its 0"),
        (0.5, 5, "'0.5'.*not a count"),
        (-1, 5, "'-1'.*not a count"),
        (1, 2.5, "has 2.5 trials"),
        (1, "many", "'many' in 'n'"),
        (1, None, "no number of trials"),
    ],
)
def test_bad_counts_are_named(read, score, n, message):
    table = LONG[["student", "task"]].assign(score=[1] * 5 + [score], n=[5] * 5 + [n])
    with pytest.raises(ValueError, match=message):
        read(table, trials="n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": np.ones((2, 3))}, r"shape \(2, 3\)"),
        ({"trials": TRIALS[["a"]]}, "column 'b' has no number of trials"),
        ({"trials": 5, "levels": range(5)}, "leave out trials or levels"),
        ({"levels": "abc"}, "pass a list"),
        ({"levels": {1, 2}}, "pass a list"),
        ({"levels": [1, 2, 1]}, "each once"),
        ({"levels": [0, 1, 2, 3]}, "4 in row 'cy', column 'b' is not among the levels"),
        ({"item_data": ["a"]}, "can only describe its respondents"),
        ({"respondent_data": "z"}, "no column 'z'"),
        ({"item_data": np.ones((2, 2))}, "no column names"),
    ],
)
def test_options_that_do_not_fit_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        as_cells(COUNTS, **options)


def test_levels_by_every_way_in(read, tmp_path):
    ordered = RATINGS.astype(pd.CategoricalDtype(WORDS, ordered=True))
    ordered.to_parquet(tmp_path / "ordered.parquet")
    tall = long(RATINGS)
    for cells in (
        read(RATINGS.reset_index(), levels=WORDS),
        read(RATINGS.map(str.upper), levels=WORDS),
        read(tall, levels=WORDS),
        as_cells(RATINGS.to_numpy(), levels=np.array(WORDS)),
        as_cells(ordered),
        as_cells(pa.Table.from_pandas(ordered.reset_index())),
        as_cells(pl.from_pandas(tall).cast({"score": pl.Enum(WORDS)})),
        read_cells(tmp_path / "ordered.parquet"),
    ):
        assert cells.response.tolist() == [3, 0, 1, 2, 2, 4]
        assert cells.levels == tuple(WORDS)
    assert read(tall, levels=WORDS, missing="no").response.tolist() == [3, 0, 2, 2, 4]
    with pytest.raises(
        ValueError, match=r"'yes' in row.*'score'.*not among the levels"
    ):
        read(tall, levels=WORDS[:-1])
    with pytest.raises(ValueError, match="levels="):
        read(tall)


def test_whole_numbers_stay_as_they_are_unless_levels_are_given(read):
    cells = read(COUNTS + 1)
    assert (cells.response.tolist(), cells.levels) == ([4, 1, 2, 3, 3, 5], None)
    assert read(COUNTS + 1, levels=[5, 4, 3, 2, 1]).response.tolist() == [
        1,
        4,
        3,
        2,
        2,
        0,
    ]
    with pytest.raises(ValueError, match="ordered answers"):
        as_responses(COUNTS + 1)
    with pytest.raises(ValueError, match=r"2\.5.*not a whole number"):
        read((COUNTS + 1.0).replace(5, 2.5))
    for variant in ("2pl", "beta"):
        with pytest.raises(ValueError, match=r"4 .for .* on item 'a'.*'graded'"):
            fit(cells, variant)


def test_ratings_without_a_header_lose_no_row(write):
    assert read_cells(write("3,4,3\n1,2,5\n2,2,1\n")).shape == (3, 3)
    assert read_cells(write("1,2,3\n1,2,5\n2,2,1\n")).shape == (2, 3)
    with pytest.raises(ValueError, match="header or responses"):
        read_cells(write("3,4,1\n1,2,5\n2,2,1\n"))


def ratings(rng, n, m, low=1):
    values = (rng.normal(size=(n, 1)) + rng.normal(size=(n, m)) + 2).round().clip(0, 4)
    return pd.DataFrame(values + low, [f"p{i}" for i in range(n)]).add_prefix("q")


@pytest.mark.parametrize("low", [0, 1])
def test_ratings_lose_their_summaries_and_nothing_else(low):
    rng = np.random.default_rng(0)
    for _ in range(15):
        clean = ratings(rng, rng.integers(15, 80), rng.integers(3, 12), low)
        np.testing.assert_array_equal(as_cells(clean).to_matrix(), clean)
        table = clean.assign(s=clean.sum(axis=1), m=clean.mean(axis=1).round(2))
        table.loc["all"] = table.mean()
        with pytest.warns(DataWarning, match="left out"):
            cells = as_cells(table, levels=range(low, low + 5))
        np.testing.assert_array_equal(cells.to_matrix(), clean - low)


def test_a_long_tables_constant_columns_become_data(read):
    cells = read(LONG.sample(frac=1, random_state=0))
    assert cells.respondent_data.to_dict() == {"age": {"ann": 31, "bob": 64, "cy": 20}}
    assert cells.item_data.to_dict() == {"topic": {"a": "sums", "b": "roots"}}
    with pytest.raises(ValueError, match=r"'seconds' varies within item 'a': '5'.*'7'"):
        read(LONG, item_data=["seconds"])


def test_data_keep_their_types(write):
    order = pd.CategoricalDtype(["sums", "roots"])
    cells = as_cells(LONG.astype({"topic": order, "age": str}))
    assert cells.item_data["topic"].cat.categories.tolist() == ["sums", "roots"]
    assert cells.respondent_data["age"].tolist() == ["31", "64", "20"]
    text = "id;item;resp;code;x\na;p;1;007;1,5\na;q;0;007;1,50\nb;p;0;1;NA\n"
    known = read_cells(write(text)).respondent_data
    assert known["code"].tolist() == ["007", "1"]
    np.testing.assert_array_equal(known["x"], [1.5, np.nan])


def test_a_wide_tables_columns_and_an_arrays_coordinates_become_data(read):
    wide = COUNTS.assign(group=[0, 1, 2], town=["x", "y", "x"])
    coords = {"group": ("student", [0, 1, 2]), "town": ("student", ["x", "y", "x"])}
    array = xr.DataArray(COUNTS.rename_axis(columns="item")).assign_coords(coords)
    for cells in (
        read(
            wide.reset_index().iloc[:, [4, 0, 1, 3, 2]],
            respondent_data=["group", "town"],
        ),
        as_cells(wide, respondent_data=["group", "town"]),
        as_cells(array.T),
    ):
        assert cells.items.tolist() == ["a", "b"]
        assert cells.respondent_data.to_dict() == wide[["group", "town"]].to_dict()


def test_data_beside_the_table_align_by_name(read, write):
    table = LONG.assign(task=[1, 0] * 3)
    known = pd.DataFrame({"rank": [1, 0, 2], "task": [0.0, 1.0, 7.0]})
    for given in (
        known,
        known.set_index("task")["rank"],
        pd.concat([known, known]),
        pl.from_pandas(known),
        write(known.to_csv(), "items.csv"),
    ):
        data = read(table, item_data=given).item_data
        assert data["rank"].to_dict() == {"1": 0, "0": 1}
        assert list(data) == ["topic", "rank"]
    with pytest.raises(ValueError, match="item_data has no row for item '0'"):
        read(table, item_data=known[1:])
    with pytest.raises(ValueError, match="'rank' varies within item '0': 1, 5"):
        read(table, item_data=pd.concat([known, known.assign(rank=5)]))


@pytest.mark.parametrize(
    ("dim", "name", "message"),
    [
        ("item", "seconds", "'seconds' varies within item 'a'"),
        ("item", "age", "describes the respondents"),
        ("item", "colour", "no column 'colour': the items have only 'topic', 'term'"),
        ("respondent", "term", "constant: 'May'"),
        ("respondent", "height", "missing.*respondent 'bob'"),
    ],
)
def test_a_column_that_a_model_cannot_use_is_named(read, dim, name, message):
    cells = read(LONG.assign(term="May", height=[1, 1, None, None, 2, 2]))
    assert known_column(cells, "respondent", "age").tolist() == [31, 64, 20]
    with pytest.raises(ValueError, match=message):
        known_column(cells, dim, name)


def test_the_real_structured_files(shared_data):
    folder = shared_data / "responses"
    assert set(read_cells(folder / "science.csv").response) == {1, 2, 3, 4}

    path = folder / "verbagg.csv"
    graded = read_cells(path, levels=["no", "perhaps", "yes"])
    binary = read_cells(path, response="r2")
    np.testing.assert_array_equal(binary.response, graded.response > 0)
    assert list(graded.item_data) == ["btype", "situ", "mode"]
    assert graded.respondent_data["Gender"].value_counts().tolist() == [243, 73]

    path = folder / "mathexam14w.csv"
    others = ["group", "gender", "study", "semester", "attempt", "tests"]
    with pytest.raises(ValueError, match="respondent_data=") as error:
        read_cells(path)
    assert all(repr(name) in str(error.value) for name in others)
    exam = read_cells(path, respondent_data=others)
    assert exam.shape == (729, 13)
    assert exam.respondent_data["group"].value_counts().to_dict() == {1: 334, 2: 395}

    path = folder / "insteval.csv.gz"
    rated = read_cells(path, respondent="s", item="d", response="y")
    assert (rated.shape, rated.response.size) == ((2972, 1128), 73421)
    assert (list(rated.respondent_data), list(rated.item_data)) == (
        ["studage"],
        ["dept"],
    )

    path, tasks = (
        folder / "terminalbench_trials.csv.gz",
        folder / "terminalbench_tasks.csv",
    )
    runs = read_cells(path, item_data=tasks)
    expected = pd.read_csv(path)[["successes", "trials"]].sum().tolist()
    assert [runs.response.sum(), runs.trials.sum()] == expected
    assert runs.item_data["difficulty"].value_counts().tolist() == [55, 30, 4]

    items = pd.read_csv(folder / "swebench_verified_items.csv")
    bugs = read_cells(folder / "swebench_verified.csv", item_data=items)
    assert bugs.item_data["repo"].nunique() == 12


def test_a_name_in_another_case_matches_unless_two_are_like_it():
    def topics(names):
        table = pd.DataFrame({"topic": range(len(names))}, names)
        responses = pd.DataFrame({"ab": [0, 1], "cd": [1, 0]})
        return as_cells(responses, item_data=table).item_data["topic"].tolist()

    assert topics(["CD", "AB"]) == [1, 0]
    assert topics(["AB", "ab", "cd"]) == [1, 2]
    with pytest.raises(ValueError, match="'ab'"):
        topics(["AB", "Ab", "cd"])


def test_row_numbers_do_not_beat_a_column_of_the_names():
    responses = pd.DataFrame([[1, 0, 1], [0, 0, 1]], columns=[1, 2, 3])
    table = pd.DataFrame({"qid": [1, 2, 3, 4], "topic": list("abcd")})
    assert list(as_cells(responses, item_data=table).item_data["topic"]) == list("abc")
    table = pd.DataFrame({"qid": [2, 0, 1], "topic": list("cab")})
    with pytest.raises(ValueError, match=r"set_index\('qid'\)"):
        as_cells(responses.to_numpy(), item_data=table)
    for said, topics in (
        (table.set_index("qid"), "abc"),
        (table.rename_axis("item"), "cab"),
    ):
        found = as_cells(responses.to_numpy(), item_data=said).item_data["topic"]
        assert list(found) == list(topics)
