"""Newcomers under every family and structure, against importance sampling in SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from irt_models import (
    DataWarning,
    Prior,
    Priors,
    Structure,
    as_cells,
    score_respondents,
    simulate,
)

pytestmark = pytest.mark.filterwarnings("ignore:Nobody chose")
N, M, PARTICLES = 60, 12, 200_000
PEOPLE = pd.DataFrame({"age": np.linspace(20, 60, N), "arm": list("abc") * (N // 3)})
ITEMS = pd.DataFrame({"topic": list("xy") * (M // 2), "text": np.arange(M) // 3})
EVERYTHING = Structure(dimensions="topic", clusters="text", ability_on="age", dif="arm")
DIF = np.linspace(-1.5, 1.5, 2 * M).reshape(M, 2)


def simulated(variant, structure=None, **options):
    fixed = {}
    if structure and structure.dimensions:
        fixed["ability_correlation"] = 0.8
    if structure and structure.clusters:
        fixed["cluster_spread"] = 0.9
    if structure and structure.dif:
        fixed["dif"] = DIF
    if structure == EVERYTHING:
        fixed["ability_effect"] = [[0.03, -0.02], [0.5, 0.2], [-0.6, 0.4]]
    return simulate(
        variant,
        N,
        M,
        structure=structure,
        respondent_data=PEOPLE,
        item_data=ITEMS,
        difficulty=np.linspace(-1.5, 1.5, M),
        seed=0,
        **fixed | options,
    )


def log_likelihood(truth, met, shift, y, trials):
    variant, value = truth.attrs["variant"], {k: truth[k].values for k in truth}
    strength = value.get("discrimination", 1) * met - shift
    eta = strength - value["difficulty"]
    if "threshold" in value:
        above = strength[..., None] - value["threshold"]
        if variant == "graded":
            passed = np.pad(special.expit(above), [(0, 0), (0, 0), (1, 1)])
            passed[..., 0] = 1
            chances = -np.diff(passed)
        else:
            sums = np.pad(above.cumsum(-1), [(0, 0), (0, 0), (1, 0)])
            chances = special.softmax(sums, axis=-1)
        return np.log(chances[:, np.arange(M), y.astype(int)] + 1e-300).sum(-1)
    if variant == "beta":
        a, b = (np.exp((value["log_precision"] + s * eta) / 2) for s in (1, -1))
        return stats.beta.logpdf(y, a, b).sum(-1)
    link, guess = (
        special.ndtr if "no" in variant else special.expit,
        value.get("guessing", 0),
    )
    return stats.binom.logpmf(y, trials, guess + (1 - guess) * link(eta)).sum(-1)


def assert_follows(drawn, truth, row, mean, covariance, answers=None, trials=1):
    rng = np.random.default_rng(1)
    ability = rng.multivariate_normal(mean, covariance, PARTICLES)
    met = ability[:, np.arange(M) % len(mean)]
    if "cluster_spread" in truth:
        met = met + 0.9 * rng.standard_normal((PARTICLES, M // 3))[:, ITEMS["text"]]
    shift = DIF[:, row % 3 - 1] if "dif" in truth and row % 3 else 0
    y = truth.responses.values[row] if answers is None else answers
    weight = special.softmax(log_likelihood(truth, met, shift, y, trials))
    drawn = drawn.values.reshape(-1, len(mean))
    size = 1 / (1 / len(drawn) + (weight**2).sum())
    assert size > 500
    contrasts = [[1]] if len(mean) == 1 else [[1, 0], [0, 1], [1, -1]]
    for contrast in contrasts:
        order = np.argsort(exact := ability @ contrast)
        uniform = np.interp(drawn @ contrast, exact[order], weight[order].cumsum())
        distance = stats.kstest(uniform, "uniform").statistic
        assert distance * np.sqrt(size) < stats.kstwobign.isf(0.0005)


@pytest.mark.parametrize(
    ("variant", "structure", "options"),
    [
        ("2pl", None, {"trials": 5}),
        ("graded", None, {}),
        ("partial-credit", Structure(dimensions="topic"), {}),
        ("3pno", Structure(clusters="text"), {}),
        ("beta", Structure(clusters="text"), {"log_precision": 1.5}),
        ("1pl", Structure(dif="arm"), {"ability_spread": 1.4}),
        ("2pno", EVERYTHING, {"trials": 3}),
        ("graded", EVERYTHING, {}),
    ],
)
def test_draws_follow_the_exact_posterior(known_fit, variant, structure, options):
    truth, row = simulated(variant, structure, **options), 4
    if "threshold" in truth:  # a level that nobody chose would not be in the fit
        truth.responses.values[:4] = np.arange(4)[:, None]
    result = known_fit(truth, structure, length=500 if structure is None else 2000)
    drawn = score_respondents(
        result, truth.responses[[row]], prior="model", max_draws=4000, seed=0
    )
    covariance = truth.get("ability_correlation", np.eye(1))
    covariance = np.array(covariance) * options.get("ability_spread", 1) ** 2
    mean = np.zeros(len(covariance))
    if "ability_effect" in truth:
        terms = pd.get_dummies(PEOPLE, drop_first=True).astype(float)
        terms["age"] -= terms["age"].mean()  # the first arm is at 0
        centred = terms.to_numpy()[row, -truth.sizes["ability_term"] :]
        mean = mean + centred @ truth["ability_effect"].values
    if "group_spread" in truth:
        spread = truth["group_spread"].sel(ability_group=PEOPLE["arm"][row]).values
        covariance = covariance * np.outer(spread, spread)
    assert drawn.dims == ("chain", "draw", *truth["ability"].dims)
    assert_follows(drawn, truth, row, mean, covariance, None, options.get("trials", 1))


@pytest.mark.parametrize("answers", [np.ones(M), np.zeros(M), np.arange(M) % 2.0])
def test_the_population_prior_is_that_of_the_fitted(known_fit, answers):
    truth = simulated("3pno", ability=np.linspace(-3.2, 1.2, N), discrimination=2.5)
    result = known_fit(truth, length=2000)
    drawn = score_respondents(result, [answers], max_draws=4000, seed=0)
    variance = (truth["ability"].values.var() + 1 / N) * (1 + 1 / N)
    assert_follows(drawn, truth, 0, [-1], [[variance]], answers)


def test_many_answers_place_someone_far_outside_the_population(known_fit):
    truth = simulate("2pl", N, 1500, ability=np.linspace(-0.3, 0.3, N), seed=0)
    slope, difficulty = truth["discrimination"].values, truth["difficulty"].values
    y = np.random.default_rng(0).random(1500) < special.expit(2.5 * slope - difficulty)
    drawn = score_respondents(known_fit(truth), [y], prior="population", seed=0)
    grid = np.linspace(1, 3, 2001)
    sd = np.sqrt((truth["ability"].values.var() + 1 / N) * (1 + 1 / N))
    eta = grid[:, None] * slope - difficulty
    height = special.log_expit((2 * y - 1) * eta).sum(1) + stats.norm.logpdf(
        grid, 0, sd
    )
    uniform = np.interp(drawn.values.ravel(), grid, special.softmax(height).cumsum())
    assert drawn.mean() > 7 * sd
    assert stats.kstest(uniform, "uniform").pvalue > 0.001


@pytest.mark.parametrize(("fitted", "given"), [(None, 4), (4, 1)])
def test_newcomers_have_their_own_trials(known_fit, fitted, given):
    truth = simulated("2pl", trials=fitted)
    y = np.arange(M)[::-1] * (given + 1) // M
    drawn = score_respondents(
        known_fit(truth), as_cells([y], trials=given), prior="model", seed=0
    )
    assert_follows(drawn, truth, 0, [0], [[1]], y, given)


def test_learned_item_priors_leave_any_ability_prior(known_fit):
    priors = Priors(learned=True, ability=Prior("Normal", mu=1, sigma=2))
    truth = simulated("2pl", priors=priors)
    drawn = score_respondents(
        known_fit(truth, None, priors), truth.responses[:1], prior="model", seed=0
    )
    assert_follows(drawn, truth, 0, [1], [[4]])


def test_a_lacking_covariate_varies_as_among_the_fitted(known_fit):
    structure = Structure(ability_on="age")
    truth = simulated("2pl", structure, ability_effect=0.1)
    with pytest.warns(DataWarning, match="'age' is not known for respondent 0"):
        drawn = score_respondents(
            known_fit(truth, structure),
            truth.responses.values[:1],
            prior="model",
            seed=0,
        )
    assert_follows(drawn, truth, 0, [0], [[1 + 0.01 * PEOPLE["age"].var(ddof=0)]])


def test_covariates_may_stand_beside_the_answers(known_fit):
    truth = simulated("2pl", EVERYTHING)
    result = known_fit(truth, EVERYTHING, length=10)
    frame = truth.responses.to_pandas().join(PEOPLE).rename(index="r{}".format)[:4]
    np.testing.assert_allclose(
        score_respondents(result, frame, seed=0),
        score_respondents(result, truth.responses[:4], seed=0),
    )
    for column, value in (("arm", "z"), ("age", "old")):
        with pytest.raises(ValueError, match=f"'{column}' is '{value}' for .*'r0'"):
            score_respondents(result, frame.assign(**{column: value}))


@pytest.mark.parametrize("levels", [["no", "maybe", "yes"], [1, 2, 5]])
def test_ordered_answers_take_the_fits_labels(known_fit, levels):
    truth = simulated("graded", levels=3)
    codes = truth.responses.to_pandas().astype(int)
    frame = codes.map(levels.__getitem__)
    result = known_fit(truth, length=5, responses=as_cells(frame, levels=levels))
    expected = score_respondents(known_fit(truth, length=5), codes[:3], seed=0)
    for given in (frame[:3], as_cells(frame[:3], levels=levels[::-1])):
        np.testing.assert_allclose(score_respondents(result, given, seed=0), expected)
    assert score_respondents(result, frame.iloc[0, :2]).shape == (2, 5, 1)
    with pytest.raises(ValueError, match=r"'never'.* not among the levels"):
        score_respondents(result, pd.Series({0: "never"}))


def test_a_level_new_to_its_item_counts_as_the_nearest(known_fit):
    result = known_fit(simulated("graded", levels=[2] * 6 + [4] * 6), length=5)
    with pytest.warns(DataWarning, match="item 3 is at a level that no fitted"):
        drawn = score_respondents(result, {3: 2}, seed=0)
    np.testing.assert_allclose(drawn, score_respondents(result, {3: 1}, seed=0))


def test_bad_input_is_named(known_fit):
    graded = known_fit(simulated("graded", levels=3), length=2)
    counted = known_fit(simulated("2pl", trials=3), length=2)
    for result, responses, message in (
        (graded, pd.Series({5: 3}), r"from 0 to 2, .* has 3 on item '5'"),
        (graded, pd.Series({5: 0.5}), "whole numbers"),
        (graded, as_cells([[1] * M], trials=2), "successes in trials"),
        (counted, pd.Series({5: 2}), "give as_cells the trials"),
    ):
        with pytest.raises(ValueError, match=message):
            score_respondents(result, responses)
    with pytest.raises(ValueError, match="choose one of 'model', 'population'"):
        score_respondents(graded, pd.Series({5: 1}), prior="flat")


@pytest.mark.slow
def test_a_newcomer_is_placed_as_a_joint_fit_places_them(quick_fit):
    structure = Structure(dimensions="topic", clusters="text")
    truth = simulate(
        "2pl", 600, M, structure=structure, item_data=ITEMS, cluster_spread=0.6, seed=0
    )
    result = quick_fit(truth.responses, "2pl", structure=structure, draws=600, tune=300)
    drawn = score_respondents(result, truth.responses[:40], prior="model", seed=0)
    joint = result["posterior"]["ability"][:, :, :40]
    sd = joint.std(("chain", "draw"))
    gap = (drawn.mean(("chain", "draw")) - joint.mean(("chain", "draw"))) / sd
    # With 200 effective draws or more, either figure has an error below 0.07.
    assert np.sqrt((gap**2).mean()) < 0.1
    assert abs((drawn.std(("chain", "draw")) / sd).mean() - 1) < 0.05


@pytest.fixture(scope="module")
def grouped():
    """Arms a, b and c have the means 0, 1 and -1, and the spreads 1, 2 and a half."""
    fixed = {"ability_effect": [1.0, -1.0], "group_spread": [2.0, 0.5]}
    return simulated("2pl", Structure(groups="arm"), **fixed)


@pytest.mark.parametrize("prior", ["model", "population"])
def test_a_newcomer_has_their_groups_mean_and_spread(known_fit, grouped, prior):
    result = known_fit(grouped, Structure(groups="arm"))
    mean, spread = np.tile([[0, 1, -1], [1, 2, 0.5]], N // 3)
    variance = spread**2
    if prior == "population":
        standard = (grouped["ability"].values - mean) / spread
        mean = mean + spread * standard.mean()
        variance = variance * (standard.var() + 1 / N) * (1 + 1 / N)
    drawn = score_respondents(result, grouped.responses[:3], prior=prior, seed=0)
    for k in range(3):
        assert_follows(drawn[..., k], grouped, k, [mean[k]], [[variance[k]]])


def test_a_group_is_known_by_its_form_or_else_is_anyones(known_fit, grouped):
    taken = grouped.responses.copy()
    taken[1::3, :4] = taken[::3, 8:] = taken[2::3, 4:8] = np.nan
    result = known_fit(grouped, Structure(groups="arm"), responses=taken)
    np.testing.assert_allclose(
        score_respondents(result, taken.values[:3], seed=0),
        score_respondents(result, taken[:3], seed=0),
    )
    with pytest.warns(DataWarning, match="'arm' is not known"):
        drawn = score_respondents(
            result, grouped.responses.values[:1], prior="model", seed=0
        )
    assert_follows(drawn, grouped, 0, [0], [[(1 + 4 + 0.25) / 3 + 2 / 3]])


def test_a_negative_slope_counts_against(known_fit):
    truth = simulated("2pl")
    truth["discrimination"][::3] *= -1
    drawn = score_respondents(
        known_fit(truth), truth.responses[:1], prior="model", seed=0
    )
    assert_follows(drawn, truth, 0, [0], [[1]])
