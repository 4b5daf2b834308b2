"""Data that is valid but awkward, all the way through a fit."""

import os

import numpy as np
import pytest
from scipy import optimize, stats

from diagnostics import item_table, leaderboard, select_items
from irt_models import DataWarning, fit, read_responses, simulate
from tests.irt_models import reference


def quiet_fit(responses, variant="2pno", seed=0, **options):
    return fit(responses, variant, seed=seed, progress=False, **options)


@pytest.fixture
def answers():
    return simulate("2pno", 14, 10, seed=1).responses.to_pandas()


@pytest.mark.parametrize(
    ("variant", "sampler"), [("2pno", "auto"), ("bernoulli-beta", "em")]
)
@pytest.mark.parametrize("axis", ["respondent", "item"])
def test_all_right_and_all_wrong_are_finite_kept_and_flagged(
    answers, variant, sampler, axis
):
    lines = answers if axis == "respondent" else answers.T.copy()
    lines.loc[0], lines.loc[1] = 1.0, 0.0
    result = quiet_fit(
        lines if axis == "respondent" else lines.T, variant, sampler=sampler
    )
    if axis == "respondent":
        table = leaderboard(result)
        easiness = table["ability"]
    else:
        table = item_table(result)
        easiness = -table["difficulty"]
    assert len(table) == len(lines)
    assert np.isfinite(easiness).all()
    assert easiness[0] > easiness.median() > easiness[1]
    assert "all-right" in table.loc[0, "flag"]
    assert "all-wrong" in table.loc[1, "flag"]


def test_without_answers_the_posterior_is_the_prior(answers):
    answers.loc[3], answers[7] = np.nan, np.nan
    with (
        pytest.warns(DataWarning, match="No answers for respondent 3"),
        pytest.warns(DataWarning, match="No answers for item 7"),
    ):
        result = quiet_fit(answers)
    assert result.attrs["convergence"] == "passed"
    posterior = result["posterior"]
    for draws, prior in (
        (posterior["ability"].sel(respondent=3), stats.norm(0, 1)),
        (posterior["difficulty"].sel(item=7), stats.norm(0, 2)),
        (posterior["discrimination"].sel(item=7), stats.lognorm(0.5)),
    ):
        # Kolmogorov's 0.1% point, at the 400 effective draws that a passed fit has.
        assert stats.kstest(draws.values.ravel(), prior.cdf).statistic < 1.95 / 20
    assert leaderboard(result).loc[3, "flag"] == "unanswered"


@pytest.mark.filterwarnings("error::irt_models.DataWarning")
def test_groups_that_share_no_item_are_pointed_out(answers):
    answers.iloc[:7, 5:], answers.iloc[7:, :5] = np.nan, np.nan
    with pytest.warns(DataWarning, match="2 groups.*only the prior links"):
        quiet_fit(answers, "1pno")
    answers.iloc[0, 5] = 1.0
    quiet_fit(answers, "1pno")  # one common answer, and no warning


def test_3000_items_for_one_respondent_do_not_underflow():
    """The likelihood is near exp(-1800), and the answer is known in closed form."""
    answers = (np.arange(3000) < 2100)[None]
    result = quiet_fit(answers, "1pno", converge_on=["ability"], item_draws=False)
    ability = result["posterior"]["ability"].values.ravel()

    def cost(
        theta,
    ):  # with difficulty ~ N(0, 4) integrated out, P = Phi(theta / sqrt 5)
        z = theta / np.sqrt(5)
        return theta**2 / 2 - 2100 * stats.norm.logcdf(z) - 900 * stats.norm.logcdf(-z)

    mode = optimize.minimize_scalar(cost).x
    assert ability.mean() == pytest.approx(mode, abs=4 * ability.std() / np.sqrt(400))


def test_beta_refuses_answers_that_are_all_0_or_1(answers):
    with pytest.raises(ValueError, match="binary variant"):
        quiet_fit(answers, "beta")


@pytest.mark.parametrize("score", [0, 0.4])
def test_a_constant_item_changes_nothing_else_under_beta(score):
    scores = simulate("beta", 20, 6, log_precision=3, seed=0).responses.to_pandas()
    without = quiet_fit(scores, "beta", seed=1)
    with pytest.warns(DataWarning, match="same score on item 6"):
        result = quiet_fit(scores.reindex(columns=range(7), fill_value=score), "beta")
    assert result.attrs["convergence"] == without.attrs["convergence"] == "passed"
    assert select_items(result, 7)[-1] == 6
    z = reference.z_scores(result.isel(item=slice(6)), without)
    assert abs(z).max() < reference.z_limit(len(z))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_the_hash_seed_does_not_change_the_draws(python, write, answers):
    long = answers.rename(index="r{}".format, columns="q{}".format).stack()
    path = write(long.rename("response").to_csv())
    code = """
        import sys
        from irt_models import fit, read_responses
        result = fit(read_responses(sys.argv[1]), chains=1, draws=3, seed=5)
        print(result["posterior"].to_dataset().to_dict()["data_vars"])
    """
    other_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    there = python(code, path, PYTHONHASHSEED=other_seed)
    here = quiet_fit(read_responses(path), seed=5, chains=1, draws=3)["posterior"]
    assert there.stdout == f"{here.to_dataset().to_dict()['data_vars']}\n", there.stderr


@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
@pytest.mark.parametrize("variant", ["2pno", "3pno"])
def test_ability_follows_the_raw_score_under_every_seed(answers, variant):
    for seed in range(10):
        result = quiet_fit(
            answers, variant, seed, draws=100, chains=2, converge_on=["ability"]
        )
        for chain in result["posterior"]["ability"].mean("draw"):
            assert np.corrcoef(chain, answers.mean(axis=1))[0, 1] > 0.8


@pytest.mark.parametrize(
    "content", ["id,a,b,c\nx,1,1,1\n", "id,a\nx,1\ny,0\nz,0\n", "id,a\nx,1\n"]
)
def test_one_respondent_or_one_item_gives_a_sensible_result(write, content):
    board = leaderboard(quiet_fit(read_responses(write(content))))
    assert board.index[0] == "x"
    assert 0 < board["ability"].iloc[0] < 2
    assert board["sd"].between(0.5, 1.1).all()


def test_a_file_without_any_answer_is_refused(write):
    with pytest.raises(ValueError, match="Every response is missing"):
        quiet_fit(read_responses(write("id,a\nx,\ny,NA\n")))
