"""Reliability and information, against hand-worked cases and mirt."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import diagnostics
from diagnostics import information, reliability
from irt_models import Structure, simulate
from tests.diagnostics.known import at_truth

SLOPES, DIFFICULTIES = np.array([1.0, -2, 0.5, 1.5]), np.array([0.0, 1, -1, 0.5])


def known(**more):
    truth = {"discrimination": SLOPES, "difficulty": DIFFICULTIES}
    data = simulate("2pl", 50, 4, seed=0, **truth, **more)
    model = {"variant": "2pl", "priors": None, "structure": more.get("structure")}
    return at_truth(data, model)


def by_hand(ability):
    chance = expit(SLOPES * np.reshape(ability, (-1, 1)) - DIFFICULTIES)
    return SLOPES**2 * chance * (1 - chance)


def test_information_is_fishers():
    result, grid = known(), [-2, 0, 1.5]
    table, each = information(result, grid), by_hand(grid)
    assert table.index.tolist() == grid
    np.testing.assert_allclose(table["information"], each.sum(axis=1), 1e-6)
    np.testing.assert_allclose(table["standard_error"], each.sum(axis=1) ** -0.5, 1e-6)
    np.testing.assert_allclose(information(result, grid, by_item=True), each, 1e-6)
    short = information(result, 0, items=[3, 1, 3])["information"]
    np.testing.assert_allclose(short, each[1, [1, 3]].sum(), 1e-6)
    for ability in ("high", [], [[0, 1]], np.nan):
        with pytest.raises(ValueError, match="pass a number or a list"):
            information(result, ability)


def test_each_dimension_has_its_own_items():
    result = known(structure=Structure(dimensions="d"), item_data={"d": [*"aabb"]})
    found = information(result, 0, dimension="b")["information"]
    np.testing.assert_allclose(found, by_hand(0)[:, 2:].sum(), 1e-6)
    assert reliability(result).index.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="dimension='a'"):
        information(result, 0)


def test_the_curve_is_the_tables():
    result = known()
    x, y = diagnostics.plot_standard_error(result).lines[0].get_data()
    np.testing.assert_allclose(y, by_hand(x).sum(axis=1) ** -0.5, 1e-6)


def test_reliability_is_the_share_of_variance_whatever_the_scale(result_from_draws):
    rng, n = np.random.default_rng(0), 500
    estimate = rng.normal(size=n)
    ability = estimate / estimate.std() + rng.normal(0, 0.5, (2, 400, n))
    ability = ability * rng.lognormal(0, 0.3, (2, 400, 1)) + rng.normal(
        size=(2, 400, 1)
    )
    ability[..., 0] *= 100  # someone with no answers does not count
    responses = np.ones((n, 2))
    responses[0] = np.nan
    with pytest.warns(UserWarning, match="No answers"):
        result = result_from_draws(responses, "2pl", ability=ability)
    share, lower, upper = reliability(result).loc["ability"]
    assert share == pytest.approx(1 / (1 + 0.5**2), abs=0.003)
    assert lower < share < upper < lower + 0.07


@pytest.mark.slow
def test_neuroticism_is_as_precise_as_mirt_says(shared_data, quick_fit):
    bfi = pd.read_csv(shared_data / "responses" / "bfi.csv", index_col=0)
    result = quick_fit(bfi.filter(regex=r"^N\d"), "graded", draws=300)
    assert reliability(result).iloc[0, 0] == pytest.approx(0.861, abs=0.005)
    found = information(result, range(-2, 3))["information"]
    np.testing.assert_allclose(found, [2.475, 6.717, 7.686, 7.322, 5.136], 0.03)


def test_the_map_names_each_item_at_its_location():
    ax = diagnostics.plot_person_item_map(known(), [0, 2, 3])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["2", "0", "3"]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), [-2, 0, 1 / 3])
