"""Labelled data align by label or are refused; arrays go by position."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import diagnostics
from diagnostics import plot_difficulty_map, recovery_measures
from irt_models import as_cells, simulate

pytestmark = pytest.mark.filterwarnings("error::irt_models.DataWarning")
NAMES = list("abcdef")
HARD = pd.Series([0.0, 1, 2, 3, 4, 5], NAMES)
FEATURES = pd.DataFrame({"x": HARD, "y": -HARD})
CLASSES = pd.Series(["low"] * 2 + ["top"] * 4, NAMES)
FOREIGN = [pl.DataFrame, pa.table]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def truth():
    return simulate("1pno", 5, 6, seed=0).assign_coords(item=NAMES)


@pytest.fixture(scope="module")
def result(result_from_draws, truth):
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 50, 5))
    return result_from_draws(
        truth.responses,
        ability=truth["ability"].values + noise,
        difficulty=np.tile(HARD, (2, 50, 1)),
    )


def shuffled(table, seed):
    return table.sample(frac=1, random_state=seed)


def assert_each_dot_is_its_item(ax):
    low, top = ax.collections
    assert (low.get_array().tolist(), top.get_array().tolist()) == (
        [0, 1],
        [2, 3, 4, 5],
    )
    for dots in (low, top):
        np.testing.assert_array_equal(dots.get_offsets()[:, 0], dots.get_array())


@pytest.mark.parametrize("seed", range(3))
def test_the_map_is_the_same_in_any_order(result, seed):
    features, labels = shuffled(FEATURES, seed), shuffled(CLASSES, seed + 10)
    for hard in (result, shuffled(HARD, seed + 20), HARD.to_xarray()):
        assert_each_dot_is_its_item(plot_difficulty_map(hard, features, labels=labels))


@pytest.mark.parametrize(
    ("features", "labels"),
    [
        (FEATURES.to_numpy(), CLASSES[::-1]),
        (FEATURES.reset_index(drop=True), CLASSES[::-1]),
        (FEATURES[::-1], CLASSES[::-1].to_numpy()),
        (FEATURES.set_axis([90, 7, 31, 2, 55, 8]), CLASSES.tolist()),
        (FEATURES.reindex(list("zfedcba")), CLASSES.reindex(list("abcdefz")).ffill()),
        (xr.DataArray(FEATURES[::-1]), CLASSES),
        (pl.DataFrame(FEATURES.to_dict("list")), pl.Series(CLASSES.tolist())),
    ],
)
def test_the_map_takes_labels_where_there_are_any(result, features, labels):
    assert_each_dot_is_its_item(plot_difficulty_map(result, features, labels=labels))


def test_other_labels_are_refused(result):
    other = {"index": {"c": "z"}}
    with pytest.raises(ValueError, match="only features has 'z'"):
        plot_difficulty_map(result, FEATURES.rename(**other))
    with pytest.raises(ValueError, match="only labels has 'z'"):
        plot_difficulty_map(result, FEATURES, labels=CLASSES.rename(**other))
    with pytest.raises(ValueError, match="only truth has 'z'"):
        recovery_measures(HARD, HARD.rename(**other))
    with pytest.raises(ValueError, match="same length"):
        recovery_measures(pd.Series([1, 2]), pd.Series([1, 2, 3]))


def test_recovery_pairs_by_label_and_arrays_by_position(result, truth):
    assert recovery_measures(HARD, HARD[::-1])["mse"] == 0
    assert recovery_measures(HARD, HARD[::-1].to_numpy())["correlation"] == -1
    board = diagnostics.leaderboard(result)
    assert not board.index.is_monotonic_increasing
    assert recovery_measures(board["ability"], truth["ability"])["mae"] < 0.03
    backwards = truth.isel(item=np.s_[::-1], respondent=np.s_[::-1])
    pd.testing.assert_frame_equal(
        *(diagnostics.parameter_recovery(result, t) for t in (truth, backwards))
    )


def test_a_shuffled_index_beside_a_reset_one_is_refused():
    values = pd.Series([3.0, 1, 2])
    with pytest.raises(ValueError, match=r"plain array.*sort_index"):
        recovery_measures(values, values.sort_values())


@pytest.mark.parametrize(
    ("curve", "sizes"),
    [
        (pd.Series([0.9, 0.7, 0.8], [3, 1, 2]), [1, 2, 3]),
        (pd.Series([0.7, 0.8, 0.9], [1, 5, 25]), [1, 5, 25]),
        (pd.Series([0.9, 0.7, 0.8], pd.Index([9, 3, 5], name="size")), [3, 5, 9]),
        (pd.Series([0.7, 0.8, 0.9]), [1, 2, 3]),
        (pd.Series([0.7, 0.8, 0.9], [2, 0, 1]), [1, 2, 3]),  # the member added
    ],
)
def test_a_pruning_curve_heeds_an_index_of_sizes(curve, sizes):
    for given in (curve, curve.to_frame("a")):
        x, y = diagnostics.plot_pruning_curve(given).lines[0].get_data()
        assert (x.tolist(), y.tolist()) == (sizes, [0.7, 0.8, 0.9])


@pytest.mark.parametrize("frame", FOREIGN)
def test_any_data_frame_keeps_its_names(result, frame, tmp_path):
    ax = plot_difficulty_map(result, frame(FEATURES.to_dict("list")))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")
    weights = frame({"member": ["stump", "forest"], "weight": [0.2, 0.8]})
    names = diagnostics.plot_weights(weights).get_yticklabels()
    assert [name.get_text() for name in names] == ["forest", "stump"]
    legend = diagnostics.plot_pruning_curve(frame({"mm": [0.7, 0.8]})).get_legend()
    assert legend.get_texts()[0].get_text() == "mm"
    page = diagnostics.write_report(result, tmp_path / "r.html", tables={"w": weights})
    assert ">member</th>" in page.read_text("utf-8")


@pytest.mark.parametrize("kind", [pl.Series, pa.chunked_array, xr.DataArray, pd.Series])
def test_names_come_in_any_container(result, kind):
    names = kind([["e", "b"]] if kind is pa.chunked_array else ["e", "b"])
    axes = diagnostics.plot_item_curves(result, names)
    assert [ax.get_title() for ax in axes] == ["e", "b"]


def test_a_prior_check_takes_cells(truth):
    of_matrix, of_cells = (
        diagnostics.prior_predictive_check(responses, n_draws=40).summary
        for responses in (truth.responses, as_cells(truth.responses))
    )
    pd.testing.assert_frame_equal(of_matrix, of_cells)
