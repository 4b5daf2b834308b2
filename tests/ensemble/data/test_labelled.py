"""Labelled data align by label or are refused; plain arrays go by position."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from sklearn.naive_bayes import GaussianNB

from ensemble import (
    MarginPrunedClassifier,
    pruning_curve,
    pruning_order,
    response_matrix,
    vote_weights,
    weigh_predictions,
    weight_intervals,
    weighted_vote,
)
from ensemble.weighting.predictions import grade_predictions
from irt_models.io import as_pandas

pytestmark = pytest.mark.filterwarnings("error::irt_models.DataWarning")

CLASSES = np.array(["cat", "dog", "eel"])
SHORT = {"fit_options": {"chains": 1, "draws": 20, "tune": 20}, "seed": 0}
LIBRARIES = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
seeds = pytest.mark.parametrize("seed", range(3))


def votes(seed, n=120):
    """Predicted labels, the truth, a mask and weights by cell, all labelled."""
    rng = np.random.default_rng(seed)
    index, names = pd.Index([f"row {i}" for i in range(n)]), list("abcde")
    y = pd.Series(rng.choice(CLASSES, n), index)
    right = rng.random((n, 5)) < [0.8, 0.7, 0.6, 0.5, 0.3]
    labels = np.where(right, y.to_numpy()[:, None], rng.choice(CLASSES, (n, 5)))
    mask = (rng.random((n, 5)) < 0.8) | (np.arange(5) == 0)
    table, mask, weights = (
        pd.DataFrame(cells, index, names)
        for cells in (labels, mask, rng.random((n, 5)))
    )
    return table, y, mask, weights


def probabilities(table):
    return {
        name: pd.DataFrame(
            0.1 + 0.7 * (column.to_numpy()[:, None] == CLASSES), table.index, CLASSES
        )
        for name, column in table.items()
    }


def shuffled(values, seed):
    values = values.sample(frac=1, random_state=seed)
    return (
        values if values.ndim == 1 else values.sample(frac=1, axis=1, random_state=seed)
    )


def assert_same_grades(found, expected):
    for field in ("cast", "truth", "given"):
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))


@seeds
def test_shuffling_what_goes_with_labels_changes_nothing(seed):
    table, y, mask, weights = votes(seed)
    other_y, other_mask = shuffled(y, 1), shuffled(mask, 2)
    plain = {"y": y.to_numpy(), "mask": mask.to_numpy()}
    order = pruning_order(table.to_numpy(), **plain)
    assert (pruning_order(table, other_y, mask=other_mask) == order).all()
    curve = pruning_curve(table.to_numpy(), order=order, **plain)
    assert (pruning_curve(table, other_y, order, mask=other_mask) == curve).all()

    expected = weighted_vote(table.to_numpy(), weights.to_numpy(), mask=plain["mask"])
    voted = weighted_vote(shuffled(table, 3), shuffled(weights, 4), mask=other_mask)
    assert voted[table.index].tolist() == expected.tolist()
    table, weights, mask = (
        xr.DataArray(frame, dims=("sample", "member"))
        for frame in (table, shuffled(weights, 5), other_mask)
    )
    assert (weighted_vote(table, weights.T, mask=mask.T) == expected).all()


@seeds
def test_shuffling_tables_of_probabilities_changes_nothing(seed):
    table, y, mask, _ = votes(seed)
    saved = probabilities(table)
    plain = np.stack(list(saved.values()), axis=1)
    expected = grade_predictions(plain, y.to_numpy(), None, mask.to_numpy())
    others = {name: shuffled(frame, k) for k, (name, frame) in enumerate(saved.items())}
    others["a"] = saved["a"].iloc[:, ::-1]
    found = grade_predictions(others, shuffled(y, 7), None, shuffled(mask, 8))
    assert_same_grades(found, expected)
    cube = xr.DataArray(plain, [table.index, table.columns, CLASSES])[..., ::-1]
    found = grade_predictions(cube, shuffled(y, 7), None, shuffled(mask, 8))
    assert_same_grades(found, expected)


def test_the_best_model_stays_best_with_its_columns_in_another_order():
    table, y, _, _ = votes(0)
    saved = probabilities(table[["a", "e"]])
    saved["a"] = saved["a"][["eel", "cat", "dog"]]
    assert weigh_predictions(saved, y, **SHORT).weights.idxmax() == "a"


@pytest.mark.parametrize(
    ("columns", "classes"),
    [
        (["probability_dog", "probability_cat"], ["cat", "dog"]),
        (["P(Dog)", "P(Cat)"], ["cat", "dog"]),
        (["p_11", "p_10"], [10, 11]),
        (["1", "0"], [0, 1]),
        (["1.0", "0.0"], [0, 1]),
        (["True", "False"], [False, True]),
        ([1, 0], ["cat", "dog"]),
    ],
)
def test_columns_are_known_by_any_spelling_of_their_class(columns, classes):
    frame = pd.DataFrame([[0.25, 0.75], [1.0, 0.0]], columns=columns)
    grades = grade_predictions({"m": frame}, classes, None, None)
    assert grades.cast[:, 0].tolist() == [[0.75, 0.25], [0, 1]]


@pytest.mark.parametrize("columns", [None, ["first", "second"]])
def test_columns_that_name_no_class_go_by_position(columns):
    frame = pd.DataFrame([[0.25, 0.75], [1.0, 0.0]], columns=columns)
    grades = grade_predictions({"m": frame, "n": frame}, [0, 1], [1, 0], None)
    assert (grades.codes == grades.truth[:, None]).all()


def test_columns_may_name_a_class_that_y_lacks():
    frame = pd.DataFrame([[0, 0, 1], [1, 0, 0]], columns=["eel", "dog", "cat"])
    grades = grade_predictions({"m": frame}, ["cat", "eel"], None, None)
    assert grades.codes[:, 0].tolist() == grades.truth.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (["cat", "dog"], ["cat", "bird"], "'n' has the columns 'cat', 'bird'"),
        (["no", "yes"], ["yes", "no"], "'m' and 'n'.*different orders"),
    ],
)
def test_columns_that_cannot_be_matched_are_refused(first, second, message):
    saved = {
        name: pd.DataFrame(np.eye(2), columns=columns)
        for name, columns in (("m", first), ("n", second))
    }
    with pytest.raises(ValueError, match=message):
        weigh_predictions(saved, ["cat", "dog"])


@pytest.mark.parametrize(
    "index", [[f"row {i}" for i in range(1, 121)], ["row 0", "row 1"] * 60]
)
def test_rows_that_cannot_be_matched_are_refused(index):
    table, y, _, _ = votes(0)
    with pytest.raises(ValueError, match=r"rows of y and predictions.*plain array"):
        pruning_order(table, y.set_axis(index))


@pytest.mark.parametrize(
    ("of_table", "of_y"),
    [
        (range(120), np.random.default_rng(0).permutation(500)[:120]),
        (range(1, 121), range(120)),
        (range(120), [*range(60)] * 2),
        ([*range(60)] * 2, [*range(60)] * 2),
        ([f"id {i}" for i in range(120)], range(300, 420)),
    ],
    ids=["a split", "from one", "concatenated", "equal repeats", "other kinds"],
)
def test_indexes_that_say_nothing_of_each_other_go_by_position(of_table, of_y):
    table, y, _, _ = votes(0)
    found = pruning_curve(table.set_axis(of_table), y.set_axis(of_y), range(5))
    assert (found == pruning_curve(table, y, range(5))).all()


def test_a_reset_index_beside_a_shuffled_one_is_refused(frame, data):
    table, y, mask, _ = (part.reset_index(drop=True) for part in votes(0))
    with pytest.raises(ValueError, match="indexes of y and predictions"):
        pruning_curve(table, shuffled(y, 0), range(5))
    with pytest.raises(ValueError, match="indexes of mask and predictions"):
        weighted_vote(table, mask=shuffled(mask, 0))

    def answers(X, y):
        return response_matrix([GaussianNB()], X, y, random_state=0)

    X, y = frame.sample(frac=1, random_state=0), pd.Series(data[1])
    with pytest.raises(ValueError, match=r"y.to_numpy\(\).*y.loc\[X.index\]"):
        answers(X, y)
    assert answers(X, y.loc[X.index]).equals(answers(X, data[1][X.index]))


@pytest.mark.parametrize("kind", ["irt", "margin"])
def test_estimators_match_y_groups_and_weights_by_index(
    quick, members, frame, data, kind
):
    X = frame.set_axis([f"case {i}" for i in range(150)])
    y, groups = pd.Series(data[1], X.index), pd.Series(np.arange(150) // 5, X.index)
    model = quick()
    if kind == "margin":
        model = MarginPrunedClassifier(members, size=3, voting="soft", random_state=0)
    expected = model.fit(X, y.to_numpy(), groups=groups.to_numpy()).predict_proba(X)
    model.fit(X, shuffled(y, 0), groups=shuffled(groups, 1))
    assert (model.predict_proba(X) == expected).all()
    score = np.average(model.predict(X) == y, weights=groups)
    assert model.score(X, shuffled(y, 2), shuffled(groups, 3)) == pytest.approx(score)
    # Without an index of X's, groups still follow y.
    model.fit(X.to_numpy(), y, groups=shuffled(groups, 1))
    assert model.predict_proba(X.to_numpy()) == pytest.approx(expected)


@each_library
@seeds
def test_every_library_gives_the_same_votes(convert, seed):
    table, y, mask, weights = votes(seed)
    foreign, other_mask = convert(table), convert(mask.iloc[:, ::-1])
    for given in (shuffled(weights.iloc[0], 0), weights.iloc[:, ::-1]):
        expected = weighted_vote(table, given, mask=mask).tolist()
        given = given if given.ndim == 1 else convert(given)
        assert weighted_vote(foreign, given, mask=other_mask).tolist() == expected
    order = pruning_order(foreign, pl.from_pandas(y), mask=other_mask)
    assert (order == pruning_order(table, y, mask=mask)).all()

    saved = probabilities(table)
    others = {name: convert(frame.iloc[:, ::-1]) for name, frame in saved.items()}
    found = grade_predictions(others, pa.chunked_array([y]), None, other_mask)
    assert_same_grades(found, grade_predictions(saved, y, None, mask))
    assert grade_predictions(foreign, y, None, None).members.equals(table.columns)
    pd.testing.assert_series_equal(
        vote_weights(convert(weights)), vote_weights(weights)
    )
    pd.testing.assert_frame_equal(
        weight_intervals(convert(weights)), weight_intervals(weights)
    )


def test_weights_find_a_polars_frames_columns():
    frame = pl.DataFrame({"a": ["x"], "b": ["y"]})
    assert weighted_vote(frame, pd.Series({"b": 0.9, "a": 0.1})).tolist() == ["y"]
    assert weighted_vote(frame, pd.Series([0.1, 0.9])).tolist() == ["y"]
    unnamed = pl.DataFrame(np.array([[3, 4]]))
    assert weighted_vote(unnamed, pd.Series({"b": 0.9, "a": 0.1})).tolist() == [3]


@each_library
def test_every_library_trains_the_same_ensemble(convert, customers):
    X = customers.drop(columns="y").assign(
        code=pd.Categorical(["3", "1", None, "2"] * 20),
        count=pd.array([1, None, 2, 2, 5] * 16, "Int64"),
        day=pd.date_range("2024-01-01", periods=80),
    )
    model = MarginPrunedClassifier("mixed", n_estimators=3, size=3, voting="soft")
    expected = model.set_params(random_state=0).fit(X, customers["y"]).predict_proba(X)
    assert (model.predict_proba(convert(X)) == expected).all()
    model.fit(convert(X), pl.from_pandas(customers["y"]))
    assert model.feature_names_in_.tolist() == list(X)
    assert (model.predict_proba(X) == expected).all()
    assert as_pandas(convert(X))["code"].equals(X["code"])
    with pytest.raises(ValueError, match="same order"):
        model.predict(convert(X.iloc[:, ::-1]))


def test_the_index_that_pyarrow_stores_is_no_member(noisy_copies):
    table, y = noisy_copies([0.1, 0.3], 40)
    rows = np.random.default_rng(0).permutation(40) + 100
    table, y = pd.DataFrame(table, rows, ["a", "b"]), pd.Series(y, rows)
    grades = grade_predictions(pa.Table.from_pandas(table), y.sort_index(), None, None)
    assert list(grades.members) == ["a", "b"] and list(grades.truth) == list(y)


@pytest.mark.parametrize("first", [datetime.date(2020, 1, 1), datetime.timedelta(0)])
def test_dates_and_durations_as_objects_are_no_categories(first):
    days = np.random.default_rng(0).choice(5000, 120).tolist()
    cells = [first + datetime.timedelta(day) for day in days]
    frames = pd.DataFrame({"t": cells}, dtype=object), pl.DataFrame({"t": cells})
    y = np.array(days) > 2500
    for trained in frames:
        model = MarginPrunedClassifier(n_estimators=3, size=1, random_state=0)
        model.fit(trained[:80], y[:80])
        assert all(model.score(new[80:], y[80:]) > 0.9 for new in frames)
