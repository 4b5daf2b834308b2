"""The nominal model, against its definition, NUTS, quadrature and R's mirt."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import diagnostics
import irt_models
from irt_models import DataWarning, Structure, as_cells, fit, simulate
from irt_models.compat import pymc
from irt_models.data.unkeyed import TOP_OPTIONS
from irt_models.model.problem import make_problem
from tests.irt_models import reference

QUIET = {"seed": 0, "progress": False, "n_jobs": 1}
SIZES, LETTERS, KEY = [4, 3, 2, 4, 4, 3, 4, 4], np.array(list("ABCD")), "BCADCBAD"
NAMES = ("option_slope", "option_intercept")


@pytest.fixture(scope="module")
def truth():
    rng, key = np.random.default_rng(0), np.equal.outer([*KEY], LETTERS)
    lacking = np.where(np.arange(4) < np.array(SIZES)[:, None], 0, np.nan)
    lines = {
        name: 1.5 * key + rng.normal(0, 0.3, key.shape) + lacking for name in NAMES
    }
    return simulate("nominal", 200, 8, missing=0.1, seed=1, **lines)


@pytest.fixture(scope="module")
def chosen(truth):
    return truth.responses.to_pandas().replace(dict(enumerate(LETTERS))).add_prefix("q")


@pytest.fixture(scope="module")
def result(chosen):
    return fit(as_cells(chosen, key=KEY), "nominal", **QUIET)


def log_chances(slope, intercept, ability):
    """By the definition; the options are along the last axis."""
    logits = np.nan_to_num(slope * ability + intercept, nan=-np.inf)
    return special.log_softmax(logits, axis=-1)


def drawn(result, name):
    return result["posterior"][name].to_numpy()


def test_simulated_options_have_the_chances_of_the_definition():
    slope, intercept = np.array([-1, 0.2, 0.8]), np.array([0.5, 0.1, -0.6])
    data = simulate(
        "nominal",
        4000,
        1,
        ability=0.7,
        option_slope=slope,
        option_intercept=intercept,
        seed=0,
    )
    counts = np.bincount(data.responses.values.ravel().astype(int))
    expected = 4000 * np.exp(log_chances(slope, intercept, 0.7))
    assert stats.chisquare(counts, expected).pvalue > 0.001
    np.testing.assert_allclose(data.option_slope[0], slope)
    assert data.key.item() == 2


def test_each_item_sums_to_zero_over_its_own_options(result):
    assert result.attrs["sampler"] == "metropolis"
    assert diagnostics.check_convergence(result).status == "passed"
    for name in NAMES:
        x = result["posterior"][name]
        assert x.dims[2:] == ("item", "option")
        assert x.notnull().all(("chain", "draw")).sum("option").values.tolist() == SIZES
        np.testing.assert_allclose(x.sum("option"), 0, atol=1e-12)


def test_the_likelihood_is_the_definition_in_numpy_and_in_pymc(truth, chosen, result):
    few = result.isel(draw=slice(3))
    slope, intercept = (drawn(few, name)[:, :, None] for name in NAMES)
    logs = log_chances(slope, intercept, drawn(few, "ability")[..., None, None])
    i, j = np.nonzero(chosen.notna().to_numpy())
    expected = logs[:, :, i, j, truth.responses.values[i, j].astype(int)]
    np.testing.assert_allclose(irt_models.log_likelihood(few)["response"], expected)

    model = irt_models.build_model(as_cells(chosen, key=KEY), "nominal")
    at = {name: drawn(few, name)[0, 0] for name in ("ability", *NAMES)}
    response = pymc().do(model, at)["response"]
    given = model.rvs_to_values[model["response"]].data
    value = pymc().logp(response, given).eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(value, expected[0, 0])
    new = pymc().draw(response, 200, random_seed=0, mode="FAST_COMPILE")
    chance = np.exp(expected[0, 0])
    z = ((new == given).mean(axis=0) - chance).sum()
    assert abs(z) < 4 * np.sqrt((chance * (1 - chance)).sum() / 200)


def test_a_full_matrix_has_the_same_likelihood_in_pymc():
    data = simulate("nominal", 6, 3, levels=2, seed=0)
    model = irt_models.build_model(data.responses, "nominal")
    at = {name: data[name].values for name in ("ability", *NAMES)}
    y = data.responses.values.astype(int)
    value = pymc().logp(pymc().do(model, at)["response"], y.ravel())
    logs = log_chances(*map(at.get, NAMES), at["ability"][:, None, None])
    expected = np.take_along_axis(logs, y[..., None], axis=-1).ravel()
    np.testing.assert_allclose(value.eval(mode="FAST_COMPILE"), expected)


@pytest.mark.slow
def test_the_tuned_sampler_agrees_with_nuts(chosen):
    cells = as_cells(chosen.iloc[:60, :5], key=KEY[:5])
    result = fit(cells, "nominal", **QUIET)
    nuts = irt_models.sample_model(irt_models.build_model(cells, "nominal"), **QUIET)
    assert {*NAMES, "distractor_spread"} <= {*reference.converged(nuts)}
    z = reference.z_scores(result, nuts)
    lacking = np.isnan(drawn(result, "option_slope")[0, 0]).sum()
    assert np.isnan(z).sum() == 4 * lacking
    z = z[~np.isnan(z)]
    assert abs(z).max() < reference.z_limit(len(z))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_every_chain_of_pm_sample_points_towards_the_key():
    lines = {"option_slope": [1, -0.3, -0.7], "option_intercept": [0.6, -0.3, -0.3]}
    data = simulate("nominal", 80, 6, seed=0, **lines)
    quiet = {"cores": 1, "progressbar": False, "compute_convergence_checks": False}
    with irt_models.build_model(data.responses, "nominal"):
        step = irt_models.BlockedMetropolis()
        trace = pymc().sample(25, tune=30, chains=24, step=step, random_seed=0, **quiet)
        result = irt_models.from_pymc(trace)
    assert (drawn(result, "discrimination").mean((1, 2)) > 0).all()


def test_bock1997_is_fitted_as_by_mirt(shared_data):
    slope = [
        [-1.3, -0.3, 0.52, 1.07],
        [-1.25, -0.48, 0.29, 1.44],
        [-1.44, -0.27, 0.41, 1.29],
    ]
    intercept = [
        [-0.3, 0.37, 0.24, -0.31],
        [-0.93, 0.52, 0.7, -0.29],
        [-1.12, 0.38, 0.39, 0.34],
    ]
    cells = irt_models.read_cells(shared_data / "responses" / "bock1997.csv")
    result = fit(cells, "nominal", **QUIET)
    assert result.attrs["convergence"] == "passed"
    for name, theirs in zip(NAMES, (slope, intercept), strict=True):
        np.testing.assert_allclose(drawn(result, name).mean((0, 1)), theirs, atol=0.08)


def test_without_a_key_the_top_options_orient_the_scale(chosen):
    cells = make_problem(chosen, "nominal", None).cells
    assert "".join(cells.key) == KEY
    # Respondents who share no item each have a direction of their own.
    apart = pd.concat([chosen, chosen.add_suffix("b")], ignore_index=True)
    with pytest.warns(DataWarning):
        assert "".join(make_problem(apart, "nominal", None).cells.key) == 2 * KEY


@pytest.fixture(scope="module")
def unkeyed(chosen):
    return fit(chosen, "nominal", **QUIET)


def test_without_a_key_nothing_is_right_or_wrong(chosen, unkeyed, result):
    board, items = diagnostics.leaderboard(unkeyed), diagnostics.item_table(unkeyed)
    assert board["score"].isna().all()
    assert (board["flag"] == "").all()
    assert board["ability"].corr(diagnostics.leaderboard(result)["ability"]) > 0.99
    filled = ["answered", "information", "fit_p_value", "flag"]
    assert items.dropna(axis=1, how="all").columns.tolist() == filled
    assert not diagnostics.option_table(unkeyed)["keyed"].any()
    (panel,) = diagnostics.plot_category_curves(unkeyed, ["q0"])
    assert [text.get_text() for text in panel.get_legend().texts] == [*"ABCD"]
    new = irt_models.score_respondents(unkeyed, chosen.iloc[:2], seed=0)
    assert np.isfinite(new).all()
    with pytest.raises(ValueError, match=r"no key.*give the options"):
        irt_models.score_respondents(unkeyed, {"q0": 1, "q1": 0})


@pytest.mark.parametrize(
    "use",
    [
        lambda x: diagnostics.leaderboard(x, by="score"),
        lambda x: diagnostics.compare_respondents(x, by="score"),
        lambda x: diagnostics.score_gap(x, 0, 1),
        lambda x: diagnostics.plot_score_path(x, {"q0": "A"}),
        lambda x: diagnostics.plot_difficulty_map(x, np.eye(8, 2)),
        lambda x: irt_models.next_items(x, None),
        irt_models.predict_responses,
        diagnostics.predict_scores,
        diagnostics.plot_item_curves,
        diagnostics.plot_person_item_map,
        diagnostics.plot_responses,
    ],
)
def test_what_needs_a_key_asks_for_it(unkeyed, use):
    with pytest.raises(ValueError, match=r"no key.*key="):
        use(unkeyed)


def test_a_column_of_the_items_is_the_key_of_letters_too(chosen):
    known = pd.DataFrame({"key": [*"A" * 8]}, chosen.columns)
    cells = as_cells(chosen, key=TOP_OPTIONS, item_data=known)
    assert "".join(make_problem(cells, "nominal", None).cells.key) == "A" * 8


def test_answers_of_0_and_1_point_towards_1_however_rare_it_is():
    hard = simulate("2pl", 100, 5, difficulty=2, seed=0).responses
    assert make_problem(hard, "nominal", None).cells.key.tolist() == ["1"] * 5


def test_a_wrong_key_does_not_turn_the_slopes(chosen, result):
    wrong = fit(as_cells(chosen, key="A" + KEY[1:]), "nominal", **QUIET)
    options = diagnostics.option_table(wrong).loc["q0"]
    assert options["slope"].idxmax() == "B"
    assert options.loc["B", "flag"] == "likely-key"
    assert options.loc["A", "slope_upper"] < options.loc["B", "slope_lower"]


def test_the_tables_follow_from_the_options(truth, chosen, result):
    slope, intercept = (drawn(result, name) for name in NAMES)
    options = diagnostics.option_table(result)
    expected = slope.mean((0, 1))
    np.testing.assert_allclose(options["slope"], expected[~np.isnan(expected)])

    def logit(ability):
        logs = log_chances(slope, intercept, ability)
        return special.logit(np.exp(logs[..., range(8), truth.key.values])).mean((0, 1))

    items = diagnostics.item_table(result)
    np.testing.assert_allclose(items["difficulty"], -logit(0))
    rise = (logit(1e-4) - logit(-1e-4)) / 2e-4
    np.testing.assert_allclose(items["discrimination"], rise, 1e-5)
    np.testing.assert_allclose(
        items["score"], (chosen == [*KEY]).sum() / chosen.count()
    )

    chance, slope = np.exp(log_chances(slope, intercept, 0.5)), np.nan_to_num(slope)
    spread = (chance * slope**2).sum(-1) - (chance * slope).sum(-1) ** 2
    found = diagnostics.information(result, [0.5])["information"].item()
    total = spread.sum(-1)  # a hundred draws are used
    assert abs(found - total.mean()) < 4 * total.std() / 10


def test_the_checks_pass_it_and_the_truth_is_recovered(truth, quick_fit):
    result = quick_fit(truth.responses, "nominal")
    of_prior = simulate("nominal", 200, 8, levels=SIZES, seed=0).responses
    for check in (
        diagnostics.prior_predictive_check(of_prior, "nominal"),
        diagnostics.posterior_predictive_check(result),
    ):
        assert check.summary["p_value"].min() > 0.01
    coverage = diagnostics.parameter_recovery(result, truth)["coverage"]
    assert coverage[["ability", *NAMES]].min() > 0.7


@pytest.mark.parametrize(
    ("answers", "allowed"),
    [
        ({"q0": "A", "q1": "C", "q3": "B"}, ["A", "C", "B"]),
        ({"q0": 0, "q1": 1, "q3": 0}, ["ACD", "C", "ABC"]),  # wrong and right
        ({"q0": "B", "q1": "D", "q3": "D"}, ["B", "AB", "D"]),  # q1 has no D
    ],
)
def test_a_newcomer_gets_the_posterior_of_quadrature(result, answers, allowed):
    found = irt_models.score_respondents(result, answers, prior="model", seed=0)
    at, grid = result.sel(draw=found["draw"]), np.linspace(-6, 6, 241)
    slope, intercept = (drawn(at, name)[:, :, None, [0, 1, 3]] for name in NAMES)
    chances = np.exp(log_chances(slope, intercept, grid[:, None, None]))
    mask = [np.isin(LETTERS, [*some]) for some in allowed]
    mass = (chances * mask).sum(-1).prod(-1) * stats.norm.pdf(grid)
    below = (mass * stats.norm.cdf(found.to_numpy(), grid, 0.02)).sum(-1) / mass.sum(-1)
    assert stats.kstest(below.ravel(), "uniform").pvalue > 0.001


def test_newcomers_options_are_read_alike_in_any_form(chosen, result):
    new = chosen.iloc[:3]
    forms = (
        new,
        as_cells(new, levels=[*"DCBA"]),
        as_cells(new, key="A" * 8, levels=[*"ABCD"]),
    )
    first, *others = (irt_models.score_respondents(result, x, seed=0) for x in forms)
    for other in others:
        np.testing.assert_allclose(other, first)
    with pytest.raises(ValueError, match="'E' is not among the fit's options"):
        irt_models.score_respondents(
            result, as_cells(new.replace("A", "E"), levels=[*"BCDE"])
        )
    assert len(irt_models.next_items(result, {"q0": "B"}, 2)) == 2
    scores = diagnostics.predict_scores(result, new.iloc[:, :4])
    assert scores["score"].between(0, 1).all()


@pytest.mark.filterwarnings("ignore:LOO is unreliable")
def test_fits_are_compared_only_on_the_same_answers(chosen, result, quick_fit):
    binary = quick_fit(as_cells(chosen, key=KEY), "2pl")
    with pytest.raises(ValueError, match="predicts the options, not their scores"):
        diagnostics.compare_variants([result, binary])
    ordered = quick_fit(as_cells(chosen, levels=[*"ABCD"]), "graded", reverse=False)
    table = diagnostics.compare_variants([result, ordered], method="loo")
    assert table.index[0] == "nominal"
    assert table.loc["graded", "elpd_diff"] > 3 * table.loc["graded", "diff_se"]


def test_a_refit_keeps_an_option_that_only_held_out_cells_have(chosen):
    rare = chosen.copy()
    rare.loc[0, "q2"] = "D"
    problem = make_problem(as_cells(rare, key=KEY), "nominal", None)
    cells = problem.variant.family.for_refits(problem.cells)
    part = make_problem(
        cells.take((cells.item_index != 2) | (cells.choices != "D")), "nominal", None
    )
    assert part.constants["offered_2"][2] == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"structure": Structure(dif="sex")}, "takes no dif"),
        ({"structure": Structure(difficulty_on="size")}, "takes no difficulty_on"),
        ({"structure": Structure(factors=2)}, "takes no factors"),
        ({"reverse": ["q1"]}, "leave reverse out"),
        ({"fixed": pd.DataFrame({"difficulty": [0]}, ["q0"])}, "no table of known"),
        ({"sampler": "gibbs"}, "not 'nominal'"),
    ],
)
def test_what_has_no_meaning_is_refused(chosen, given, message):
    with pytest.raises(ValueError, match=message):
        fit(as_cells(chosen, key=KEY), "nominal", **given)


def test_other_bad_input_is_refused(truth):
    with pytest.raises(ValueError, match="limit is 12"):
        fit(np.arange(120).reshape(40, 3) % 13, "nominal")
    with pytest.raises(ValueError, match="'difficulty'"):
        simulate("nominal", 5, 2, difficulty=0)
    with pytest.raises(ValueError, match="NaN just where"):
        simulate(
            "nominal", 5, 2, option_slope=[1, 0, 0], option_intercept=[0, 0, np.nan]
        )
    topics = truth.responses.drop_vars("key").assign_coords(topic=("item", [*"ab"] * 4))
    with pytest.raises(ValueError, match="which way each dimension points"):
        fit(topics, "nominal", structure=Structure(dimensions="topic"))


def test_the_shell_fits_saves_scores_and_reports_it(chosen, cli, tmp_path):
    data, saved, page = (tmp_path / name for name in ("y.csv", "fit.nc", "page.html"))
    chosen.rename_axis("respondent").to_csv(data)
    cli("fit", data, "--variant", "nominal", "--out", saved)
    slopes = diagnostics.option_table(irt_models.load(saved))["slope"]
    assert "".join(slopes.unstack().idxmax(axis=1)) == KEY
    cli("report", saved, "--out", page)
    text = page.read_text("utf-8")
    assert "No key was given" in text
    assert "The chance of each option" in text
    chosen.iloc[:2, :4].rename_axis("respondent").to_csv(data)
    cli("score", saved, data, "--out", tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert scores["ability"].count() == 2
    assert "score" not in scores
