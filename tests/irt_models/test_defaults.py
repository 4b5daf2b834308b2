"""Default fits of scales with reversed items, and of items that can be guessed."""

import json

import numpy as np
import pandas as pd
import pytest

import diagnostics
from benchmarks.measurement.guessing import trial
from ensemble import weigh_predictions
from irt_models import (
    DataWarning,
    Prior,
    Priors,
    as_cells,
    build_model,
    fit,
    get_priors,
    load,
    save,
    score_respondents,
    simulate,
)
from irt_models.model.problem import make_problem

BACKWARD = ["q1", "q4"]


@pytest.fixture(scope="module")
def raw():
    truth = {"discrimination": [1.5, -1.8, 1.2, 1.6, -1.4], "threshold": [-1.5, 0, 1]}
    responses = simulate("graded", 200, 5, seed=0, **truth).responses
    return responses.to_pandas().rename(columns="q{}".format) + 1


@pytest.fixture(scope="module")
def both(raw, quick_fit, tmp_path_factory):
    """A fit of the answers as given, saved and loaded; and one of them recoded."""
    with pytest.warns(DataWarning, match="'q1', 'q4' runs against"):
        result = fit(raw, "graded", seed=0, progress=False)
    save(result, path := tmp_path_factory.mktemp("raw") / "fit.nc")
    recoded = raw.assign(**(5 - raw[BACKWARD]))
    return load(path), quick_fit(recoded, "graded", draws=1000)


def test_a_reversed_item_is_the_recoded_one_in_a_mirror(both):
    assert both[0].attrs["convergence"] == "passed"
    ours, theirs = (diagnostics.item_table(result) for result in both)
    sign = np.where(ours.index.isin(BACKWARD), -1, 1)
    mirrored = theirs[["discrimination", "difficulty"]].mul(sign, axis=0)
    mirrored["threshold_1"] = theirs["threshold_1"].mask(
        sign < 0, -theirs["threshold_3"]
    )
    for name, expected in mirrored.items():
        # With 400 effective draws each, four Monte Carlo errors are 0.3 of an SD.
        sd = (ours[f"{name}_upper"] - ours[f"{name}_lower"]) / 3.29
        assert (abs(ours[name] - expected) < 0.3 * sd).all()
    np.testing.assert_allclose(ours["information"], theirs["information"], 0.12)
    np.testing.assert_allclose(ours["rest_correlation"], theirs["rest_correlation"])
    assert not ours["flag"].str.contains("reversed").any()
    ours, theirs = (diagnostics.leaderboard(result).sort_index() for result in both)
    np.testing.assert_allclose(ours["score"], theirs["score"])
    assert ours["ability"].corr(theirs["ability"]) > 0.999
    images = (diagnostics.plot_responses(r).images[0].get_array() for r in both)
    assert len({image.sum() for image in images}) == 1


def test_ticking_the_top_throughout_does_not_rank_first(both, raw):
    answers = pd.DataFrame([[4] * 5, [4, 1, 4, 4, 1]], columns=raw.columns)
    ability = score_respondents(both[0], answers, seed=0).mean(("chain", "draw"))
    assert ability[0] < 1 < 1.5 < ability[1]


@pytest.mark.slow
def test_refits_and_the_report_keep_the_direction(both, raw, quick_fit, tmp_path):
    page = diagnostics.write_report(both[0], tmp_path / "r.html").read_text("utf-8")
    assert "Reversed, with a negative discrimination" in page
    fits = {"found": both[0], "forbidden": quick_fit(raw, "graded", reverse=False)}
    short = {"draws": 100, "tune": 100, "chains": 1}
    with pytest.warns(UserWarning, match="converge"):
        table = diagnostics.compare_variants(
            fits, method="holdout", folds=2, fit_options=short
        )
    assert table.loc["forbidden", "elpd_diff"] > 2 * table.loc["forbidden", "diff_se"]


def test_the_shell_says_what_it_reversed(raw, cli, tmp_path):
    raw.to_csv(path := tmp_path / "raw.csv")
    command = "fit", path, "--variant", "graded", "--out", tmp_path / "f.nc", "--force"
    run = cli(*command, "--seed", 0)
    assert "Reversed, and turned round in the scores: q1, q4." in run.stdout
    assert "--reverse none" in run.stderr
    stated = cli(*command, "--seed", 0, "--reverse", "q0,q2,q3", "--json").stdout
    assert json.loads(stated)["reversed"] == ["q0", "q2", "q3"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scale", "slopes"),
    [
        ("C", [1.419, 1.595, 1.304, -1.848, -1.383]),
        ("E", [-1.495, -2.178, 1.387, 1.984, 1.176]),
    ],
)
def test_raw_scales_have_mirts_slopes(shared_data, quick_fit, scale, slopes):
    bfi = pd.read_csv(shared_data / "responses" / "bfi.csv", index_col=0)
    result = quick_fit(bfi.filter(regex=rf"^{scale}\d"), "graded", draws=400)
    found = result["posterior"]["discrimination"].mean(("chain", "draw"))
    np.testing.assert_allclose(found, slopes, atol=0.08)


@pytest.mark.slow
@pytest.mark.parametrize("guessing", [0, 0.25])
def test_guessing_is_learned(guessing):
    (found,) = trial(guessing, "learned", seed=0, draws=300)
    assert abs(found["bias in location"]) < 0.1
    assert not found["cover of guessing"] < 0.8  # no interval holds 0


def test_pymc_moves_learned_guessing_on_the_logit_scale():
    model = build_model([[0, 1], [1, 1]], "3pl")
    assert model.rvs_to_values[model["guessing"]].name == "guessing_logodds__"


def test_a_key_centres_guessing_on_the_number_of_options():
    options = np.random.default_rng(0).choice([*"ABCD"], (40, 3))
    cells = as_cells(pd.DataFrame(options, columns=["x", "y", "z"]), key=[*"ABC"])
    prior = make_problem(cells, "3pl", None).variables["logit_guessing_mean"].prior
    assert prior.arguments["mu"] == pytest.approx(np.log(1 / 3))


def test_the_papers_priors_and_saved_ones_keep_a_fixed_guessing_prior():
    fixed = Prior("Beta", alpha=1, beta=19)
    assert {get_priors(f"model-{k}").guessing for k in (1, 2, 3)} == {fixed}
    for priors in (Priors(), Priors(guessing=fixed)):
        assert Priors.from_json(priors.to_json()) == priors
    with pytest.raises(ValueError, match=r"'gibbs'.*guessing=Prior"):
        conjugate = Priors(discrimination=Prior("HalfNormal"))
        fit([[0, 1]], "3pno", priors=conjugate, sampler="gibbs")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_ensemble_turns_nothing_and_learns_no_guessing():
    slopes = [2, 2, 2, 2, -2, -2]
    data = simulate("2pl", 80, 6, discrimination=slopes, difficulty=0, seed=0)
    truth = np.arange(6) % 2
    votes = pd.DataFrame(np.where(data.responses, truth, 1 - truth).T)
    result = weigh_predictions(
        votes, truth, variant="3pno", prune_to=None, fit_options={"draws": 20}
    ).result
    assert (result["posterior"]["discrimination"] > 0).all()
    assert "logit_guessing_mean" not in result["posterior"]
