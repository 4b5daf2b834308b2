"""The tuned sampler beside NUTS on the wider models, and beside R on real data."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from irt_models import Structure, as_cells, fit, read_cells
from irt_models.model.problem import make_problem
from tests.irt_models import reference, wider

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::irt_models.DataWarning"),
]
QUIET = {"seed": 0, "progress": False, "n_jobs": 1}
DRAWS = ("chain", "draw")


def comparable(posterior):
    """Each parameter that varies, with heavy tails drawn in."""
    posterior = posterior.reset_coords(drop=True)
    flat = (
        np.tanh(posterior / 2).to_stacked_array("x", DRAWS).reset_index("x", drop=True)
    )
    kept = flat.isel(x=(flat.std(DRAWS) > 1e-9).values)
    return xr.DataTree.from_dict({"posterior": kept.to_dataset(name="all")})


def unturned(posterior):
    loading, other = posterior["loading"], posterior["loading"].rename(item="other")
    return posterior[["difficulty", "loading_spread"]].assign(
        predictor=(posterior["ability"][:, :, :10] * loading).sum("dimension"),
        covariance=(loading * other).sum("dimension"),
    )


@pytest.mark.parametrize(
    "name",
    [
        *("trials", "graded", "partial credit", "dimensions", "clusters", "dif"),
        *("difficulty_on", "ability_on", "groups", "nested_in", "learned"),
        *("all parts, fixed slopes", "factors", "bifactor", "default guessing"),
    ],
)
def test_the_tuned_sampler_agrees_with_nuts(name):
    """NUTS has its default steps, and must pass its own check."""
    variant, parts, *_ = wider.CASES[name]
    n, m, truth = 60, 12, {}
    if parts == wider.EVERYTHING:
        # A topic of one passage leaves ability and luck confounded, so each gets two.
        m, truth = 24, {"passage": np.arange(24) // 4, "cluster_spread": 1.0}
        truth |= {"ability_effect": 0.1, "difficulty_effect": 0.1}
    truth["difficulty"] = 1.5 * np.sin(np.arange(m) * 2.4)
    if variant == "1pl":  # which learns the spread
        truth["ability_spread"] = 1.2
    if "dimensions" in parts:
        truth["ability_correlation"] = 0.3
    if name == "factors":
        n, truth["loading"] = 100, 2 * np.eye(2).repeat(6, axis=0)
    if name == "bifactor":
        n, truth["loading"] = 100, 1.5 * np.c_[np.ones(m), np.eye(3).repeat(4, axis=0)]
    data, model = wider.case(name, n, m, **truth)
    if name == "ability_on":  # the other cases with effects have no anchors
        known = data[["difficulty", "discrimination"]].isel(item=slice(4))
        model["fixed"] = known.to_dataframe()[list(known)]
        model["reverse"] = [data.item.item(7)]
        data.responses[:, 7] = 1 - data.responses[:, 7]
    if name == "groups":  # and three anchors
        known = data[["difficulty", "discrimination"]].to_dataframe()
        model["fixed"] = known[:3]
    # A bifactor's loadings make rare excursions. A short run that misses them
    # understates both a variance and its error.
    length = {"draws": 4000, "thin": 32} if name == "bifactor" else {"thin": 4}
    tuned = fit(data.responses, **model, **QUIET, chains=2, **length)
    assert tuned.attrs["sampler"] == "metropolis"
    ours = reference.converged(tuned)
    options = {"sampler": "nuts", "chains": 2, "max_draws": 16_000}
    nuts = fit(data.responses, **model, **QUIET, **options)
    theirs = reference.converged(nuts)
    assert set(theirs) == set(ours)
    if "loading" in ours:  # each fit has its own pivot, so compare what no turn changes
        ours, theirs = map(unturned, (ours, theirs))
    z = reference.z_scores(comparable(ours), comparable(theirs[list(ours)]))
    assert abs(z).max() < reference.z_limit(len(z))


def checked_fit(cells, variant, **parts):
    result = fit(cells, variant, structure=Structure(**parts), **QUIET)
    assert result.attrs["sampler"] == "metropolis"
    return reference.converged(result)


# mirt 1.41: a, d1, d2 and d3 of each item, then their standard errors.
SCIENCE = {
    "graded": [
        [1.042, 4.864, 2.640, -1.466, 0.188, 0.491, 0.223, 0.159],
        [1.226, 2.924, 0.901, -2.267, 0.182, 0.239, 0.143, 0.203],
        [2.293, 5.234, 2.214, -1.964, 0.484, 0.730, 0.357, 0.323],
        [1.095, 3.348, 0.992, -1.688, 0.183, 0.277, 0.140, 0.169],
    ],
    "partial-credit": [
        [0.865, 2.831, 5.324, 3.998, 0.174, 0.590, 0.655, 0.624],
        [0.841, 1.711, 2.578, 0.848, 0.146, 0.267, 0.298, 0.291],
        [2.204, 4.601, 6.759, 4.918, 0.646, 1.132, 1.549, 1.212],
        [0.724, 2.099, 2.899, 1.721, 0.144, 0.300, 0.333, 0.315],
    ],
}


@pytest.mark.parametrize("variant", SCIENCE)
def test_science_is_within_mirts_standard_errors(shared_data, variant):
    cells = read_cells(shared_data / "responses" / "science.csv")
    mean = checked_fit(cells, variant).mean(DRAWS)
    d = -mean["threshold"].values
    d = d.cumsum(axis=1) if variant == "partial-credit" else d
    estimate, error = np.hsplit(np.array(SCIENCE[variant]), 2)
    assert (abs(np.c_[mean["discrimination"], d] - estimate) < error).all()


def verbagg(shared_data, response="r2", levels=("N", "Y")):
    path = shared_data / "responses" / "verbagg.csv"
    names = {"respondent": "id", "item": "item", "response": response}
    return read_cells(path, **names, levels=list(levels))


def test_verbagg_has_the_effects_of_lme4(shared_data):
    on = {"difficulty_on": ["btype", "situ", "mode"], "ability_on": ["Anger", "Gender"]}
    posterior = checked_fit(verbagg(shared_data), "1pl", **on)
    # lme4's effects are on ease, and its first mode is "want" where ours is "do".
    signs = xr.DataArray([-1, -1, -1, 1], dims="difficulty_term")
    effects = np.dstack(
        [posterior["difficulty_effect"] * signs, posterior["ability_effect"]]
    )
    estimate = np.array([-1.060, -2.103, -1.054, -0.707, 0.057, 0.321])
    error = np.array([0.185, 0.187, 0.152, 0.151, 0.017, 0.192])
    assert (abs(effects.mean(axis=(0, 1)) - estimate) < error / 2).all()
    # lme4 takes the spread of 24 items as known, which makes its errors smaller.
    ratio = effects.std(axis=(0, 1)) / error
    assert ((ratio > 0.9) & (ratio < 1.4)).all()


@pytest.mark.parametrize(
    "variant, answers", [("2pl", ()), ("graded", ("resp", ("no", "perhaps", "yes")))]
)
def test_wanting_and_doing_correlate_as_in_mirt(shared_data, variant, answers):
    posterior = checked_fit(verbagg(shared_data, *answers), variant, dimensions="mode")
    correlation = posterior["ability_correlation"].sel(
        dimension="want", dimension_2="do"
    )
    assert correlation.mean() == pytest.approx(0.766, abs=0.038)


def test_trials_have_the_posterior_of_one_row_a_trial(shared_data):
    counts = pd.read_csv(shared_data / "responses" / "terminalbench_trials.csv.gz")
    rows = counts.loc[counts.index.repeat(counts["trials"])]
    rows["right"] = (rows.groupby(level=0).cumcount() < rows["successes"]).astype(int)
    names = {"respondent": "agent", "item": "task"}
    cells = as_cells(counts, **names, response="successes", trials="trials")
    repeated = rows[["agent", "task", "right"]].reset_index(drop=True)
    merged = as_cells(repeated, **names, response="right", trials="rows")
    np.testing.assert_array_equal(merged.response, cells.response)
    np.testing.assert_array_equal(merged.trials, cells.trials)

    # The Bernoulli family itself, given each trial as a cell of its own.
    apart = cells.take(np.arange(len(cells.trials)).repeat(cells.trials.astype(int)))
    first = np.repeat(cells.trials.cumsum() - cells.trials, cells.trials.astype(int))
    right = np.arange(len(first)) - first < apart.response
    single = dataclasses.replace(apart, response=right * 1.0, trials=None)
    result = fit(cells, "2pl", **QUIET)
    assert result.attrs["convergence"] == "passed"
    by_trial, by_count = (make_problem(c, "2pl", None) for c in (single, cells))
    totals = []
    for draw in range(20):
        values = {n: x.values[0, draw] for n, x in result["posterior"].items()}
        totals.append(
            [
                p.variant.family.log_density(p.at_cells(values), p.cells.response).sum()
                for p in (by_trial, by_count)
            ]
        )
    assert np.ptp(np.diff(totals)) < 1e-6  # they differ by the binomial coefficients
