"""Gaps and ranks in points, and what is called a settled lead."""

import html
import json
import re
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irt_models
from benchmarks.measurement import gaps
from diagnostics import (
    compare_respondents,
    leaderboard,
    plot_abilities,
    predict_scores,
    score_gap,
    write_report,
)
from diagnostics.tables.leads import all_standings, boards_of
from irt_models import DataWarning, Structure, as_cells
from irt_models.interface import Fitted
from tests.fits import quick_fit, result_from_draws

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
NAMES = list("abcd")
RNG = np.random.default_rng(0)
RIGHT = pd.DataFrame(1.0 * (RNG.random((4, 90)) < [[0.7], [0.6], [0.6], [0.3]]), NAMES)


def held(responses, ability=0.0, structure=None, **more):
    """A result whose abilities are all but known."""
    (n, m), rng = responses.shape, np.random.default_rng(0)
    shape = np.shape(ability) or (n,)
    return result_from_draws(
        responses,
        structure=structure,
        ability=rng.normal(ability, 0.01, (2, 20, *shape)),
        difficulty=rng.normal(0, 0.01, (2, 20, m)),
        **more,
    )


def paired_t(x, y, prob=0.9):
    test = stats.ttest_rel(x, y)
    below = stats.ttest_rel(x, y, alternative="less").pvalue
    return [np.mean(x - y), *test.confidence_interval(prob), below]


def clustered(responses, cluster):
    cells = as_cells(responses, item_data=pd.DataFrame({"repo": cluster}))
    luck = np.zeros((2, 20, len(responses) * len(set(cluster))))
    more = {"cluster_spread": np.ones((2, 20)), "cluster_luck": luck}
    return held(cells, structure=Structure(clusters="repo"), **more)


@pytest.mark.parametrize("prob", [0.5, 0.9])
def test_complete_answers_give_the_paired_t(prob):
    gap = score_gap(held(RIGHT), "a", "b", prob=prob)
    assert gap.index.tolist() == ["gap", "lower", "upper", "p_better"]
    np.testing.assert_allclose(gap, paired_t(RIGHT.loc["a"], RIGHT.loc["b"], prob))


def test_a_cell_with_trials_counts_as_its_share():
    trials = pd.DataFrame(RNG.integers(1, 6, RIGHT.shape), NAMES)
    right = pd.DataFrame(RNG.binomial(trials, 0.5), NAMES)
    gap = score_gap(held(as_cells(right, trials=trials)), "c", "a")
    np.testing.assert_allclose(gap, paired_t(*(right / trials).loc[["c", "a"]].values))


def test_equal_clusters_give_the_paired_t_of_their_means():
    cluster = np.arange(90) % 9
    means = RIGHT.T.groupby(cluster).mean()
    gap = score_gap(clustered(RIGHT, cluster), "a", "d")
    np.testing.assert_allclose(gap, paired_t(means["a"], means["d"]))


def test_unequal_clusters_follow_bell_and_mccaffreys_matrices():
    cluster = np.repeat(range(5), [40, 25, 15, 9, 1])
    difference, residual = (RIGHT.loc["a"] - RIGHT.loc["d"]).values, np.eye(90) - 1 / 90
    columns = []
    for own in cluster == np.arange(5)[:, None]:
        values, vectors = np.linalg.eigh(residual[own][:, own])
        columns.append(residual[:, own] @ (vectors / values**0.5) @ vectors.sum(axis=0))
    spread = np.linalg.eigvalsh(np.inner(columns, columns))
    t = stats.t(
        spread.sum() ** 2 / (spread**2).sum(),
        difference.mean(),
        np.linalg.norm(columns @ difference) / 90,
    )
    gap = score_gap(clustered(RIGHT, cluster), "a", "d")
    np.testing.assert_allclose(gap, [t.median(), *t.interval(0.9), t.sf(0)])


def test_no_variation_is_no_certainty():
    result = held(pd.DataFrame([[1, 1], [1, 1], [0, 0]], list("abc")))
    same, won = score_gap(result, "a", "b"), score_gap(result, "a", "c")
    assert same["lower"] < 0 < same["upper"] and same["p_better"] == 0.5
    assert won["lower"] < 0 and won["upper"] == 1 and won["p_better"] < 0.95
    best = leaderboard(result, by="score")["p_best"]
    assert best["a"] == pytest.approx(best["b"], abs=0.03)
    one = held(pd.DataFrame([[1], [0]], list("ab")))
    assert score_gap(one, "a", "b").isna().tolist() == [False, True, True, True]
    assert leaderboard(one, by="score")["p_best"].isna().all()


def test_ranks_in_points_are_those_of_a_bootstrap_of_the_items():
    result = held(RIGHT, np.arange(4.0))
    board = leaderboard(result, by="score")
    assert board.index.equals(RIGHT.mean(axis=1).sort_values(ascending=False).index)
    interval = stats.ttest_1samp(RIGHT.loc["b"], 0).confidence_interval(0.9)
    np.testing.assert_allclose(board.loc["b", ["lower", "upper"]].tolist(), interval)
    weights = np.random.default_rng(1).dirichlet(np.ones(90), 20_000)
    firsts = np.bincount((weights @ RIGHT.values.T).argmax(axis=1), minlength=4)
    np.testing.assert_allclose(board["p_best"][NAMES], firsts / 20_000, atol=0.02)
    assert board.loc["d", ["rank", "rank_lower", "rank_upper"]].tolist() == [4, 4, 4]
    table = compare_respondents(result, by="score")
    assert table.index.equals(board.index) and np.isnan(table.values.diagonal()).all()
    assert table.loc["c", "a"] == pytest.approx(score_gap(result, "c", "a")["p_better"])


def test_the_best_of_two_is_the_better():
    result = held(pd.DataFrame([[1] * 6 + [0] * 3, [1] * 3 + [0] * 6], list("ab")))
    best, better = (
        leaderboard(result, by="score")["p_best"],
        score_gap(result, "a", "b"),
    )
    assert best["a"] == pytest.approx(better["p_better"], abs=0.006)  # 3 errors


def test_logs_are_ranked_in_points_by_default():
    plain = held(RIGHT, np.arange(4.0))
    logs = held(replace(as_cells(RIGHT), _logs="{}"), np.arange(4.0))
    assert (
        leaderboard(plain).index[0] == leaderboard(logs, by="ability").index[0] == "d"
    )
    assert leaderboard(logs).equals(leaderboard(plain, by="score"))
    assert compare_respondents(logs).equals(compare_respondents(plain, by="score"))


def test_a_score_is_over_one_dimension_or_all(tmp_path):
    cells = as_cells(RIGHT, item_data=pd.DataFrame({"skill": list("xy" * 45)}))
    result = held(
        replace(cells, _logs="{}"),
        np.zeros((4, 2)),
        Structure(dimensions="skill"),
        ability_spread=np.ones((2, 20, 2)),
        ability_correlation=np.broadcast_to(np.eye(2), (2, 20, 2, 2)),
    )
    a, b = RIGHT.values[:2]
    np.testing.assert_allclose(score_gap(result, "a", "b"), paired_t(a, b))
    of_y = score_gap(result, "a", "b", dimension="y")
    np.testing.assert_allclose(of_y, paired_t(a[1::2], b[1::2]))
    np.testing.assert_allclose(leaderboard(result)["score"][NAMES], RIGHT.mean(axis=1))
    page = write_report(result, tmp_path / "r.html").read_text("utf-8")
    assert page.count("ranks first in points") == 3


def test_a_reversed_item_is_turned_round():
    keyed = irt_models.simulate(
        "2pno", 300, 9, discrimination=1.5, difficulty=0, seed=0
    )
    keyed = keyed.responses.to_pandas()
    given = keyed.copy()
    given[[0, 1, 2]] = 1 - given[[0, 1, 2]]
    slopes = np.broadcast_to([-1.0] * 3 + [1.0] * 6, (2, 20, 9))
    result = held(given, variant="2pno", discrimination=slopes)
    scores = leaderboard(result, by="score")["score"].sort_index()
    np.testing.assert_allclose(scores, keyed.mean(axis=1))


@pytest.mark.parametrize("item_draws", [True, False])
def test_gaps_are_predicted_so_that_an_easier_test_wins_nothing(item_draws):
    truth = irt_models.simulate(
        "2pno",
        12,
        160,
        ability=np.linspace(1, -1, 12),
        difficulty=np.linspace(-2, 2, 160),
        discrimination=1,
        seed=0,
    )
    full = truth.responses.to_pandas()
    given = full.copy()
    given.iloc[2, :80] = given.iloc[9, 80:] = np.nan
    result = quick_fit(given, item_draws=item_draws)
    gap, in_full = score_gap(result, 2, 9), (full.loc[2] - full.loc[9]).mean()
    assert given.loc[2].mean() < given.loc[9].mean() and gap["p_better"] > 0.99
    assert gap["lower"] < in_full < gap["upper"]
    if item_draws:
        expected = predict_scores(result)["score"]
        scores = leaderboard(result, by="score")["score"].sort_index()
        np.testing.assert_allclose(scores, expected, atol=1e-3)


@pytest.mark.parametrize("kind", ["draws", "no item draws", "em"])
def test_awkward_answers_have_points(fits, kind):
    board = leaderboard(fits[kind], by="score")
    assert board.notna().all(axis=None) and board["p_best"].sum() == pytest.approx(1)
    assert board["lower"].min() >= 0 and board["upper"].max() <= 1
    assert board.loc["r2", "flag"] == "unanswered" and board.loc["r2", "sd"] > 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    ["20 equal clusters", "30% of cells missing", "half stop at 25%"],
)
def test_the_intervals_cover(setting):
    tests = pd.DataFrame([row for k in range(16) for row in gaps.simulated(setting, k)])
    cover = tests.groupby("pairs")["cover"].mean()
    # The standard error is 0.022 for 192 pairs of copies, and as much for the others.
    np.testing.assert_allclose(cover, 0.9, atol=3 * 0.022)


def test_bad_arguments_are_named():
    result = held(RIGHT)
    for call, words in (
        (lambda: score_gap(result, "a", "z"), "no respondent named 'z'"),
        (lambda: score_gap(result, "a", "a"), "Both names are 'a'"),
        (lambda: score_gap(result, "a", "b", prob=90), "prob is 90"),
        (lambda: score_gap(result, "a", "b", dimension="x"), "has one ability"),
        (lambda: leaderboard(result, by="points"), "'ability', 'score'"),
    ):
        with pytest.raises(ValueError, match=words):
            call()


def test_groups_that_share_no_item_are_not_compared(cli, tmp_path):
    apart = RIGHT.copy()
    apart.iloc[:2, :40] = apart.iloc[2:, 40:] = np.nan
    with pytest.warns(DataWarning, match="share no item"):
        result = held(apart)
    with pytest.warns(DataWarning, match="share no item"):
        assert score_gap(result, "a", "c").isna().all()
    with pytest.warns(DataWarning, match="share no item"):
        assert compare_respondents(result, by="score").count().sum() == 4
    with pytest.warns(DataWarning, match="share no item"):
        best = leaderboard(result, by="score").groupby("subset")["p_best"].sum()
    np.testing.assert_allclose(best, [1, 1])
    within = paired_t(*RIGHT.values[2:, :40])
    np.testing.assert_allclose(score_gap(result, "c", "d"), within)
    irt_models.save(result, tmp_path / "f.nc")
    assert (
        "share no item" in cli("compare", tmp_path / "f.nc", "a", "c", status=2).stderr
    )


def test_a_lead_in_ability_that_is_a_loss_in_points_is_nowhere_settled(cli, tmp_path):
    result = held(RIGHT, [1, 0, -1, 2])
    assert leaderboard(result)["flag"].tolist() == ["outscored", "", "", ""]
    with pytest.warns(DataWarning, match="3 are clear losses in points"):
        compare_respondents(result)
    ax = plot_abilities(result)
    assert "not settled" in ax.get_legend_handles_labels()[1][0]
    assert ax.lines[-1].get_ydata().tolist() == [0]
    assert f"{RIGHT.loc['d'].mean():.1%}" in [text.get_text() for text in ax.texts]
    plt.close(ax.figure)
    page = html.unescape(write_report(result, tmp_path / "r.html").read_text("utf-8"))
    assert (
        "not settled: it is the best with probability over 99% in ability and under"
        in page
    )
    row = re.search("#1 d</th>(.*?)</tr>", page)[1]
    assert row.count("1.00 / 0.00") == 3 and "✓" not in row
    irt_models.save(result, tmp_path / "f.nc")
    said = cli("compare", tmp_path / "f.nc", "d", "a", status=3).stdout
    assert "Neither's lead is settled" in said


def test_the_shell_shows_points_and_compares(cli, tmp_path):
    fit, names = tmp_path / "f.nc", {"a": "[bold]a", "d": "7"}
    RIGHT.loc[["a", "d"]].rename(names).add_prefix("q").to_csv(tmp_path / "r.csv")
    options = "--seed", 0, "--jobs", 1, "--variant", "1pno", "--converge-on", "ability"
    said = cli("fit", tmp_path / "r.csv", "--out", fit, *options).stdout
    expected = paired_t(RIGHT.loc["a"], RIGHT.loc["d"])
    words = "{:+.1f} points (90% interval {:+.1f} to {:+.1f})"
    words = words.format(*np.multiply(100, expected))
    assert "The lead is settled" in said and words in said
    said = cli("compare", fit, "[bold]a", 7).stdout
    assert "The lead of “[bold]a” is settled" in said and words in said
    found = json.loads(cli("compare", fit, "[bold]a", 7, "--json").stdout)
    figures = [found[name] for name in ("gap", "lower", "upper", "p_better")]
    assert figures == pytest.approx(expected) and found["settled"]
    assert "no respondent named 'z'" in cli("compare", fit, 7, "z", status=2).stderr


@pytest.mark.slow
def test_no_judge_that_loses_in_points_is_said_to_lead(shared_data):
    votes = pd.read_csv(shared_data / "votes" / "llmjudge.csv.gz", index_col=0)
    votes = votes.sample(2000, random_state=0)
    right = 1.0 * votes.drop(columns="truth").eq(votes["truth"], axis=0).T
    result = quick_fit(right)
    abler = compare_respondents(result, right.index, by="ability").to_numpy()
    test = stats.ttest_rel(
        right.values[:, None], right.values, axis=2, alternative="less"
    )
    lost = (abler > 0.95) & (test.pvalue < 0.05)
    assert lost.sum() > 10
    (board,) = boards_of(*all_standings(Fitted(result)))
    assert (board.table["flag"][right.index[lost.any(axis=1)]] == "outscored").all()
    first = right.index.get_loc(board.lead["first"])
    assert board.lead["settled"] <= (np.nanmin(test.pvalue[first]) > 0.95)
