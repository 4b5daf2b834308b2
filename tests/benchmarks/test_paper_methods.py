import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.datasets import (
    Dataset,
    border_distance,
    checkerboard,
    encode,
    load_datasets,
    multiangle,
)
from benchmarks.papers.chen_ahn import accuracy as chen_ahn_accuracy
from benchmarks.papers.chen_ahn import parameters as chen_ahn_parameters
from benchmarks.papers.chen_ahn import trials as chen_ahn_trials
from benchmarks.papers.chen_ahn.printed import ACCURACY
from benchmarks.papers.guo import run as guo
from benchmarks.papers.guo import trials as guo_trials
from benchmarks.summaries import corrected_se, markdown, mean_over_datasets, with_error
from ensemble import pruning_order


def test_corrected_error_is_that_of_equally_correlated_splits():
    # Nadeau and Bengio take splits to be correlated by the test share, here 0.3.
    rng = np.random.default_rng(0)
    scores = 0.3**0.5 * rng.normal(size=(4000, 1)) + 0.7**0.5 * rng.normal(
        size=(4000, 10)
    )
    variances = np.array([corrected_se(row) ** 2 for row in scores])
    assert variances.mean() == pytest.approx(
        0.3 + 0.7 / 10, abs=4 * stats.sem(variances)
    )


def test_data_sets_count_equally_however_many_splits_they_have():
    values = pd.Series([1, 3, 10, 10, 10], pd.Index(list("aabbb"), name="dataset"))
    assert mean_over_datasets(values, 0) == pytest.approx((6, 0.5))


def test_formatting():
    assert with_error(-0.001, 0.126, sign=True) == "+0.00 ± 0.13"
    assert with_error(1.0, np.nan) == "1.00"
    table = pd.DataFrame({"n": [1, 2], "x": [0.5, np.nan]}, ["a|b", "c"])
    assert markdown(table).splitlines()[2:] == [r"| a\|b | 1 | 0.50 |", "| c | 2 |  |"]


def test_win_table_of_the_printed_accuracies():
    table = chen_ahn_accuracy.count_wins(ACCURACY)
    assert list(table.index) == [
        "Model 2",
        "RF",
        "GBDT",
        "Bagging",
        "SVM",
        "Tree",
        "LDA",
    ]
    assert table["wins"].tolist() == [80, 63, 61, 49, 49, 24, 20]
    assert table["losses"].tolist() == [19, 38, 38, 48, 52, 74, 77]


def test_significant_wins_equal_scipy():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20, 12, 3)) + np.array([0, 0.7, 3])
    index = pd.MultiIndex.from_product(
        [range(20), range(12)], names=["dataset", "split"]
    )
    accuracy = pd.DataFrame(scores.reshape(-1, 3), index, list("abc"))
    t = stats.ttest_rel(scores[..., 1:], scores[..., :1], axis=1).statistic
    for corrected, inflation in [(False, 1), (True, np.sqrt(1 + 12 / 2))]:
        wins = guo.significant_wins(accuracy, corrected=corrected)
        expected = (t / inflation > stats.t.ppf(0.975, 11)).sum(axis=0)
        assert wins.loc[["b", "c"], "a"].tolist() == expected.tolist()


def test_tied_ranks_are_averaged():
    index = pd.Index(["x", "x"], name="dataset")
    accuracy = pd.DataFrame({"a": [0.1, 0.2], "b": [0.3, 0.0], "c": [1, 1]}, index)
    assert guo.ranks(accuracy, list("abc")).loc["x"].tolist() == [2.5, 2.5, 1]


def test_error_ratios_average_to_one():
    errors = {"Model 1": [1, -1], "Model 2": [0, 2], "Model 3": [3, 3]}
    trials = pd.DataFrame(
        {"method": method, "errors": error, "mse": np.mean(np.square(error))}
        for method, error in errors.items()
    ).assign(abilities="normal", parameter="ability", repetition=0)
    ratios = chen_ahn_parameters.error_ratios(trials)
    assert ratios.tolist() == [0.25, 0.25, 0, 1, 2.25, 2.25]


@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        (guo_trials.mm_by_own_label, [1 / 3 + 1 / 3, -1 / 3 - 1 / 3, -1 / 4 - 1 / 3]),
        (
            guo_trials.mm_against_the_rest,
            [1 / 2 + 1 / 5, -1 / 2 - 1 / 5, -1 / 2 - 1 / 5],
        ),
    ],
)
def test_multiclass_readings_of_mm(reading, expected):
    votes, y = np.array([[4, 2, 1], [1, 3, 2]]), np.array([0, 0])
    assert reading(np.array([[0, 1, 2]] * 2), votes, y) == pytest.approx(expected)

    # With two classes there is only one reading.
    rng = np.random.default_rng(0)
    predictions, y = rng.integers(2, size=(50, 12)), rng.integers(2, size=50)
    order = pruning_order(predictions, y, measure=reading)
    assert order.tolist() == pruning_order(predictions, y).tolist()


def test_thirds_protocol_finds_nothing_in_noise():
    # Testing on the training or the pruning third would score above chance.
    rng = np.random.default_rng(0)
    noise = Dataset(
        "noise", pd.DataFrame(rng.random((600, 3))), rng.integers(2, size=600)
    )
    rows = pd.DataFrame(guo_trials.thirds_trial(noise, 0, 60, 9))
    assert rows["roles"].nunique() == 6
    accuracy = rows.loc[rows["method"] == "MM forward", "accuracy"].mean()
    assert accuracy == pytest.approx(0.5, abs=3 * 0.5 / np.sqrt(600))


def test_lda_survives_a_feature_that_is_constant_within_classes(shared_data):
    ecoli = load_datasets(shared_data, ["ecoli"])["ecoli"]
    rows = chen_ahn_trials.single_model_trial(ecoli, 0)
    accuracy = {row["method"]: row["accuracy"] for row in rows}
    assert accuracy["LDA"] > 0.8  # With the feature left in, it is 0.48.


def test_border_distance_is_the_distance_to_the_other_colour():
    board = checkerboard(20_000)
    points = board.X.to_numpy()
    for point, colour in zip(points[:50], board.y, strict=False):
        nearest = 4 * np.linalg.norm(points[board.y != colour] - point, axis=1).min()
        # The points are about 0.03 cells apart.
        assert 0 <= nearest - border_distance(point[None])[0] < 0.1


def test_multiangle_changes_class_at_eight_oblique_angles():
    points = multiangle(20_000)
    degrees = np.degrees(np.arctan2(points.X["x2"], points.X["x1"])).to_numpy()
    changes = np.flatnonzero(np.diff(points.y[degrees.argsort()]))
    assert np.sort(degrees)[changes] == pytest.approx(
        np.arange(-157.5, 180, 45), abs=0.2
    )


def test_encoding_learns_from_the_training_rows_only():
    train = pd.DataFrame({"x": [0, 2, 4], "word": ["a", "b", None]})
    test = pd.DataFrame({"x": [np.nan, 6], "word": ["b", "new"]})
    expected = [[0, 0, 1, 0], [4 / np.std([0, 2, 4]), 0, 0, 0]]
    np.testing.assert_allclose(encode(train, test)[1], expected)


@pytest.mark.parametrize("text", ["", "target\na\nb\n", "x,y\n1,a\n2,a\n", "x,y\n1,\n"])
def test_an_unusable_file_is_named(tmp_path, text):
    (tmp_path / "odd.csv").write_text(text)
    with pytest.raises(ValueError, match=r"odd\.csv"):
        load_datasets(tmp_path)


def test_the_real_folder_has_the_sets_of_both_papers(shared_data):
    found = load_datasets(shared_data, [*ACCURACY.index, *guo.PAPER_SETS])
    assert found["horse_colic"].X.shape == (368, 22)
    assert len(set(found["audiology"].y)) == 24
