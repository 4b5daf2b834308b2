import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import special, stats

from ensemble import vote_weights, weight_intervals
from irt_models import fit, simulate

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
shapes = array_shapes(max_dims=3, max_side=5)
abilities = arrays(float, shapes, elements=st.floats(-20, 20))
temperatures = st.floats(0.05, 50)
methods = st.sampled_from(["posterior-mean", "plug-in"])
DRAWS = np.random.default_rng(0).normal([0, 1, 2], 1, size=(2, 50, 3))


def test_both_methods_equal_scipy():
    mean_of_softmax = special.softmax(DRAWS / 0.7, axis=2).mean(axis=(0, 1))
    softmax_of_mean = special.softmax(DRAWS.mean(axis=(0, 1)) / 0.7)
    assert vote_weights(DRAWS, temperature=0.7) == pytest.approx(mean_of_softmax)
    plug_in = vote_weights(DRAWS, temperature=0.7, method="plug-in")
    assert plug_in == pytest.approx(softmax_of_mean)


def test_extreme_temperatures_give_equal_votes_and_the_chance_of_being_best():
    assert vote_weights(DRAWS, temperature=np.inf) == pytest.approx([1 / 3] * 3)
    best = np.bincount(DRAWS.argmax(axis=2).ravel()) / 100
    assert vote_weights(DRAWS, temperature=1e-300) == pytest.approx(best)


@seeded
@given(
    arrays(float, shapes, elements=st.floats(-1e308, 1e308)),
    st.floats(min_value=0, exclude_min=True),
    methods,
)
def test_any_finite_abilities_give_a_distribution(ability, temperature, method):
    with np.errstate(over="raise", invalid="raise"):
        weights = vote_weights(ability, temperature=temperature, method=method)
    assert weights.shape == ability.shape[-1:]
    assert (weights >= 0).all()
    assert weights.sum() == pytest.approx(1)


@seeded
@given(abilities, temperatures, methods, st.floats(-100, 100))
def test_shift_and_order_do_not_matter(ability, temperature, method, shift):
    options = {"temperature": temperature, "method": method}
    moved = vote_weights(ability[..., ::-1] + shift, **options)[::-1]
    assert moved == pytest.approx(vote_weights(ability, **options), abs=1e-9)


@seeded
@given(abilities, temperatures, methods)
def test_more_ability_never_costs_weight(ability, temperature, method):
    options = {"temperature": temperature, "method": method}
    better = ability.copy()
    better[..., 0] += 1
    gain = vote_weights(better, **options)[0] - vote_weights(ability, **options)[0]
    assert gain >= -1e-12


def test_labels_are_kept_and_dimensions_found_by_name():
    names = ["c", "a", "b"]
    labelled = xr.DataArray(
        DRAWS, {"respondent": names}, ("chain", "draw", "respondent")
    )
    weights = vote_weights(labelled.transpose("respondent", "draw", "chain"))
    assert weights.respondent.values.tolist() == names
    assert weights.values == pytest.approx(vote_weights(DRAWS))

    series = vote_weights(pd.DataFrame(DRAWS.reshape(-1, 3), columns=names))
    assert series.to_dict() == pytest.approx(weights.to_series().to_dict())
    assert weight_intervals(labelled).index.tolist() == names


def test_point_estimates_give_weights_but_no_intervals():
    responses = simulate("bernoulli-beta", 6, 30, seed=0).responses
    result = fit(responses, "bernoulli-beta", sampler="em", priors="model-3")
    expected = special.softmax(result["point_estimate"]["ability"].values)
    assert vote_weights(result).values == pytest.approx(expected)
    with pytest.raises(ValueError, match="Point estimates"):
        weight_intervals(result)


def test_intervals_of_two_respondents_are_logit_normal():
    n = 40_000
    draws = np.random.default_rng(1).normal([0, 1], [0.3, 0.4], size=(n, 2))
    table = weight_intervals(draws, temperature=2, prob=0.8)
    gap = stats.norm(1, 0.5)
    quantiles = gap.ppf([0.1, 0.9])
    # The error of a sample quantile; the logistic's slope is at most 1/4.
    error = np.sqrt(0.1 * 0.9 / n) / gap.pdf(quantiles[0]) / 2 / 4
    found = table.loc[1, ["lower", "upper"]].to_numpy()
    assert found == pytest.approx(special.expit(quantiles / 2), abs=4 * error)


@pytest.mark.parametrize(
    ("ability", "options", "message"),
    [
        ([0, np.nan], {}, "1 values that are NaN"),
        ([], {}, r"shape \(0,\)"),
        (3.0, {}, r"shape \(\)"),
        (["a"], {}, "numbers"),
        (xr.Dataset({"theta": ("x", [1.0])}), {}, "no variable 'ability'"),
        (xr.DataArray(DRAWS, dims=("m", "chain", "draw")), {}, "'respondent'"),
        ([0, 1], {"temperature": 0}, "temperature is 0"),
        ([0, 1], {"temperature": np.nan}, "temperature is nan"),
        ([0, 1], {"temperature": "auto"}, "temperature is 'auto'"),
        ([0, 1], {"method": "mean"}, "'mean'.*'plug-in'"),
    ],
)
def test_bad_input_is_named(ability, options, message):
    with pytest.raises(ValueError, match=message):
        vote_weights(ability, **options)


@pytest.mark.parametrize("weigh", [vote_weights, weight_intervals])
def test_dimensions_are_no_draws(weigh):
    dims, skills = ("dimension", "draw", "respondent"), ["reading", "sums"]
    ability = xr.DataArray(DRAWS, {"dimension": skills}, dims)
    expected = special.softmax(DRAWS[0], axis=1).mean(axis=0)
    for passed in (
        ability,
        xr.DataTree.from_dict({"posterior": ability.to_dataset(name="ability")}),
    ):
        with pytest.raises(ValueError, match="'reading', 'sums'") as refusal:
            weigh(passed)
        advice = re.search(r"as in (.*), or", str(refusal.value))[1]
        weights = weigh(eval(advice, {"ability": passed}))
        assert np.reshape(weights.values, (3, -1))[:, 0] == pytest.approx(expected)


def test_a_percentage_is_not_a_probability():
    with pytest.raises(ValueError, match="prob is 90"):
        weight_intervals(DRAWS, prob=90)


def test_the_weight_functions_load_no_heavy_library():
    code = (
        "import sys; from ensemble import vote_weights, weighted_vote, pruning_order;"
        "vote_weights([0, 1]);"
        "print(*{'pymc', 'arviz', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert loaded.stdout.strip() == ""
