import numpy as np
import pandas as pd
import pytest
from scipy import stats

from irt_models import DataWarning, Prior, Priors, score_respondents, simulate

NORMAL = (None, stats.norm())
CASES = [
    *((variant, 12, *NORMAL) for variant in ("1pno", "3pno", "2pl", "3pl", "beta")),
    ("2pno", 3000, *NORMAL),
    ("beta", 300, *NORMAL),
    ("bernoulli-beta", 12, "model-3", stats.norm(0, 3)),
    ("2pno", 12, Priors(ability=Prior("StudentT", nu=2)), stats.t(2)),
    ("2pno", 12, Priors(ability=Prior("HalfNormal", sigma=2)), stats.halfnorm(0, 2)),
]


def exact_cdf(variant, truth, answers, prior):
    """The posterior of an ability given the true items, by brute force in SciPy."""
    grid = (
        np.sinh(np.linspace(-6.5, 6.5, 8001))
        if len(answers) < 100
        else np.linspace(-1, 1, 801) / 2 + truth["ability"].values[0]
    )
    item = {name: truth[name].values for name in truth}
    eta = item.get("discrimination", 1) * grid[:, None] - item["difficulty"]
    if variant == "beta":
        a, b = (
            np.exp((item["log_precision"] + s * eta.clip(-60, 60)) / 2) for s in (1, -1)
        )
        terms = stats.beta.logpdf(answers, a, b)
    else:
        link = stats.norm if variant.endswith("no") else stats.logistic
        guess = item.get("guessing", 0)
        terms = stats.bernoulli.logpmf(answers, guess + (1 - guess) * link.cdf(eta))
    height = terms.sum(axis=1) + prior.logpdf(grid)
    mass = np.exp(height - height.max()) * np.gradient(grid)
    return lambda x: np.interp(x, grid, (mass.cumsum() - mass / 2) / mass.sum())


@pytest.mark.parametrize(("variant", "n_items", "priors", "prior"), CASES)
def test_draws_follow_the_exact_posterior(
    result_from_draws, variant, n_items, priors, prior
):
    fixed = {"log_precision": 3} if variant == "beta" else {}
    truth = simulate(variant, 2, n_items, seed=0, **fixed)
    if n_items < 100 and variant != "beta":
        truth["responses"][1] = 1  # all right: only the prior bounds this one
    length = 2 if n_items > 100 else 10
    draws = {n: np.tile(truth[n], (2, length, 1)) for n in truth if truth[n].ndim == 1}
    result = result_from_draws(truth.responses, variant, priors, **draws)
    copies = 4000 // (2 * length)
    newcomers = np.repeat(truth.responses.values, copies, axis=0)
    ability = score_respondents(result, newcomers, prior="model", seed=0)
    ability = ability.values.reshape(-1, 2, copies)
    for k in range(1 if n_items > 100 else 2):
        cdf = exact_cdf(variant, truth, truth.responses.values[k], prior)
        assert stats.kstest(ability[:, k].ravel(), cdf).pvalue > 0.001


@pytest.mark.slow
def test_intervals_cover_the_truth_where_known_items_would_not(quick_fit):
    # Twelve respondents leave the items, and the origin of the scale, uncertain.
    covered, covered_if_known = [], []
    for seed in range(30):
        truth = simulate("2pno", 12 + 20, 60, missing=0.2, seed=seed)
        result = quick_fit(truth.responses[:12], converge_on=["ability"], seed=seed)
        known = result.copy(deep=True)
        for name in ("difficulty", "discrimination"):
            values = known["posterior"][name].values
            values[:] = values.mean(axis=(0, 1))
        new, true = truth.responses[12:], truth["ability"].values[12:]
        for fitted, shares in ((result, covered), (known, covered_if_known)):
            ability = score_respondents(
                fitted, new, prior="model", max_draws=100, seed=seed
            )
            lower, upper = np.quantile(
                ability, [0.1, 0.9], axis=(0, 1), method="weibull"
            )
            shares.append(np.mean((lower < true) & (true < upper)))
    assert abs(np.mean(covered) - 0.8) < 3 * stats.sem(covered)
    assert np.mean(covered_if_known) < 0.8 - 3 * stats.sem(covered_if_known)


def test_items_match_by_name_in_any_subset_and_order(fits, awkward):
    def score(responses):
        return score_respondents(fits["draws"], responses, max_draws=40, seed=0)

    subset = awkward.iloc[3:6, [9, 4, 7, 0]]
    expected = score(subset)
    assert expected.dims == ("chain", "draw", "respondent")
    assert expected["respondent"].values.tolist() == subset.index.tolist()
    np.testing.assert_allclose(score(subset.iloc[:, ::-1]), expected)
    padded = subset.reindex(columns=awkward.columns).to_numpy()
    np.testing.assert_allclose(score(padded), expected, atol=0.05)
    np.testing.assert_allclose(score(subset.iloc[0]), score(subset.iloc[:1]))
    fitted = fits["draws"]["posterior"]["ability"].sel(respondent="r0", drop=True)
    assert (expected - fitted).shape == (2, 20, 3)


def test_no_answers_give_the_prior_with_its_learned_spread(result_from_draws):
    priors = Priors(ability_spread=Prior("HalfNormal"))
    zeros = np.zeros((2, 2, 2))
    spread = np.array([[0.2, 0.2], [5.0, 5.0]])
    result = result_from_draws(
        np.eye(2),
        "1pno",
        priors,
        ability=zeros,
        difficulty=zeros,
        ability_spread=spread,
    )
    with pytest.warns(DataWarning, match="gets the prior"):
        ability = score_respondents(
            result, np.full((2500, 2), np.nan), prior="model", seed=0
        )
    standard = ability.values / spread[..., None]
    assert stats.kstest(standard.ravel(), "norm").pvalue > 0.001


def test_exact_bounds_under_the_beta_response_are_moved_inwards(quick_fit):
    result = quick_fit(
        simulate("beta", 20, 4, log_precision=4, seed=0).responses, "beta"
    )
    answers = [[1, 1, 1, 0.9], [0, 0, 0, 0.1]]
    ability = score_respondents(result, answers, max_draws=40, seed=0)
    assert (ability[..., 0] > ability[..., 1]).all()


@pytest.mark.parametrize(
    ("kind", "responses", "message"),
    [
        ("draws", pd.DataFrame({"q0": [1], "nope": [0]}), "no item 'nope'"),
        ("draws", np.ones((1, 3)), "3 unnamed columns"),
        ("draws", pd.DataFrame({"q0": [0.5]}), r"0\.5 on item 'q0'"),
        ("em", pd.DataFrame({"q0": [1]}), "point estimates"),
        ("no item draws", pd.DataFrame({"q0": [1]}), "item_draws=True"),
    ],
)
def test_bad_input_is_named(fits, kind, responses, message):
    with pytest.raises(ValueError, match=message):
        score_respondents(fits[kind], responses)


def test_the_default_prior_suits_an_easy_test(quick_fit):
    # Easy items leave the fitted abilities well above the model's prior.
    truth = simulate("2pno", 30 + 200, 200, difficulty=-2.0, seed=0).responses
    result, few = quick_fit(truth[:30]), truth[30:, :10]

    def placed(answers, **options):
        drawn = score_respondents(result, answers, max_draws=50, seed=0, **options)
        return drawn.mean(("chain", "draw")).values

    full = placed(truth[30:], prior="model")
    gain = (placed(few, prior="model") - full) ** 2 - (placed(few) - full) ** 2
    assert gain.mean() > 3 * stats.sem(gain)
