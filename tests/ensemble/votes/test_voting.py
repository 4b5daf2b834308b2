from collections import Counter

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble.votes import codes
from ensemble.votes.voting import weighted_vote

TABLE = pd.DataFrame(
    {"svm": ["cat", "dog"], "knn": ["dog", "eel"], "tree": ["dog", "cat"]},
    index=["first", "second"],
)


def count_by_hand(predictions, weights):
    winners = []
    for row, row_weights in zip(predictions, weights, strict=True):
        totals = Counter()
        for label, weight in zip(row, row_weights, strict=True):
            totals[label] += weight
        winners.append(max(sorted(totals), key=totals.get))
    return winners


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.data(), st.integers(1, 6), st.sampled_from(["ab", "abcdefghij", (4, 9, -1)]))
def test_equals_a_count_in_whole_numbers(data, n_members, labels):
    def row_of(elements):
        return st.lists(elements, min_size=n_members, max_size=n_members)

    predictions = data.draw(st.lists(row_of(st.sampled_from(labels)), min_size=1))
    weights = data.draw(row_of(st.integers(0, 4)).filter(any))
    expected = count_by_hand(predictions, [weights] * len(predictions))
    assert weighted_vote(predictions, np.array(weights) / 10).tolist() == expected


def test_weights_per_cell_and_masks_across_blocks(monkeypatch):
    monkeypatch.setattr(codes, "BLOCK_CELLS", 50)
    rng = np.random.default_rng(0)
    predictions = rng.integers(3, size=(200, 7)) + 3 * np.arange(200)[::-1, None]
    weights = rng.integers(1, 4, size=predictions.shape)
    mask = rng.random(predictions.shape) < 0.5
    mask[:, 3] = True
    voted = weighted_vote(np.where(mask, predictions, None), weights, mask=mask)
    assert voted.tolist() == count_by_hand(predictions, weights * mask)


def test_rounding_and_scale_do_not_decide_a_vote():
    assert weighted_vote([[1, 1, 0]], [0.1, 0.2, 0.3]).tolist() == [0]
    assert weighted_vote([[1, 0]], [2e-300, 1e-300]).tolist() == [1]
    assert weighted_vote([[1, 1, 1, 0, 0]], [1e308] * 5).tolist() == [1]


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([4, 9], np.int16),
        np.array([0.5, 1.5], np.float32),
        np.array(["no", "yes"]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[ns]"),
        np.array(["none", 3], object),
    ],
    ids=str,
)
def test_labels_come_back_as_given(labels):
    voted = weighted_vote(labels[np.array([[1, 1, 0], [0, 1, 0]])])
    np.testing.assert_array_equal(voted, labels[[1, 0]], strict=True)


def test_labelled_weights_align_by_name():
    weights = pd.Series({"tree": 0.1, "knn": 0.3, "svm": 0.6})
    expected = {"first": "cat", "second": "dog"}
    assert weighted_vote(TABLE, weights).to_dict() == expected
    assert weighted_vote(TABLE, xr.DataArray(weights)).to_dict() == expected
    assert weighted_vote(xr.DataArray(TABLE), weights).to_series().to_dict() == expected
    assert weighted_vote(TABLE, weights.to_numpy()).tolist() == ["dog", "cat"]


def test_sorted_weights_find_the_columns_of_a_plain_array():
    weights = pd.Series([0.1, 0.2, 0.7]).sort_values(ascending=False)
    assert weighted_vote([["a", "b", "c"]], weights).tolist() == ["c"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": [1, 1]}, r"shape \(2,\) .* 3 members"),
        ({"weights": [1, -0.5, 1]}, "-0.5"),
        ({"weights": [1, np.nan, 1]}, "nan"),
        ({"weights": ["a", "b", "c"]}, "must be numbers"),
        ({"weights": [0, 0, 0]}, "No member votes on row 0"),
        ({"weights": pd.Series(1, ["svm", "knn", "lda"])}, r"\['tree'\].*\['lda'\]"),
        ({"weights": pd.Series(1, ["svm", "knn", "knn"])}, "'knn' twice"),
        ({"mask": [[True] * 3, [False] * 3]}, "No member votes on row 1"),
        ({"predictions": [["cat", np.nan], [None, None]]}, "No member votes on row 1"),
        ({"predictions": [[None, np.nan]]}, "no prediction at all"),
        ({"predictions": np.zeros((2, 3, 4))}, "pass the models' labels"),
        ({"predictions": pd.DataFrame({"a": [[1], [2]]})}, "not a single value"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        weighted_vote(**{"predictions": TABLE, **change})
