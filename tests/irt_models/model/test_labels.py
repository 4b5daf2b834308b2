"""Newcomers' answers and true values are matched by label, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from irt_models import as_cells, score_respondents, simulate

Y = simulate("2pl", 30, 5, seed=0).responses.to_pandas().add_prefix("q")
NEW = {"q3": [1.0, None, 0.0], "q0": [0.0, 1.0, 0.0], "q4": [1.0, 1.0, 1.0]}
NEW |= {"q1": [0.0, 0.0, 1.0], "q2": [None, 1.0, 0.0]}
KINDS = {
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "pyarrow": pa.table,
    "cells": lambda columns: as_cells(pd.DataFrame(columns)),
}


@pytest.fixture(scope="module")
def result(quick_fit):
    return quick_fit(Y, "2pl", draws=5)


def scores(result, responses):
    return score_respondents(result, responses, seed=0)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_items_are_matched_by_name(result, kind):
    in_order = pd.DataFrame(NEW)[Y.columns].to_numpy()
    xr.testing.assert_allclose(scores(result, kind(NEW)), scores(result, in_order))
    some = {"id": ["a", "b", "c"], "q4": NEW["q4"], "q1": NEW["q1"]}
    expected = scores(result, pd.DataFrame(some).set_index("id"))
    xr.testing.assert_identical(scores(result, kind(some)), expected)
    with pytest.raises(ValueError, match="no item 'xq3'"):
        scores(result, kind({f"x{name}": values for name, values in NEW.items()}))


def test_a_frame_is_read_by_position_where_one_side_has_no_names(result, quick_fit):
    array = pd.DataFrame(NEW).to_numpy()
    xr.testing.assert_identical(
        scores(result, pl.DataFrame(array)), scores(result, array)
    )
    nameless = quick_fit(Y.to_numpy(), "2pl", draws=5)
    expected = scores(nameless, array)
    xr.testing.assert_identical(scores(nameless, pl.DataFrame(NEW)), expected)
    numbered = pl.DataFrame({str(k): array[:, k] for k in [4, 2, 0, 1, 3]})
    xr.testing.assert_allclose(scores(nameless, numbered), expected)


def simulated(**truth):
    return simulate("2pl", 3, 3, seed=0, **truth)


@pytest.mark.parametrize("kind", [pd.Series, xr.DataArray.from_series])
@pytest.mark.parametrize("labels", [[0, 1, 2], ["c", "a", "b"], [7, 2, 9]])
def test_true_values_are_aligned_by_label(kind, labels):
    plain = {"discrimination": [0.5, 1, 2], "difficulty": [-1, 0, 1]}
    labelled = {name: pd.Series(values, labels) for name, values in plain.items()}
    labelled["discrimination"] = labelled["discrimination"].iloc[[2, 0, 1]]
    ability = pd.Series({2: 3.0, 0: 1.0, 1: 2.0})
    xr.testing.assert_identical(
        simulated(ability=kind(ability), **{k: kind(v) for k, v in labelled.items()}),
        simulated(ability=[1, 2, 3], **plain),
    )


@pytest.mark.parametrize("labels", [["a", "b", "z"], ["b", "a", "a"], [2, 0, 1]])
def test_true_values_with_other_labels_are_refused(labels):
    with pytest.raises(ValueError, match=r"discrimination is labelled.*difficulty 'a'"):
        simulated(
            difficulty=pd.Series(np.zeros(3), ["a", "b", "c"]),
            discrimination=pd.Series(np.ones(3), labels),
        )
