"""Nothing compares respondents, or items, that no chain of common items links."""

import html
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import diagnostics
import irt_models
from irt_models import DataWarning, Structure, as_cells
from irt_models.model.linking import find_links
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
WHY = "2 groups that share no item"
SMALL, LARGE = [f"s{k}" for k in range(6)], [f"l{k}" for k in range(10)]
FEW, MANY = [f"x{k}" for k in range(4)], [f"y{k}" for k in range(6)]
RNG = np.random.default_rng(0)
ABILITY = pd.Series(RNG.normal(size=16), SMALL + LARGE)
DIFFICULTY = pd.Series(RNG.normal(size=10), FEW + MANY)
FULL = 1.0 * (RNG.random((16, 10)) < expit(ABILITY.values[:, None] - DIFFICULTY.values))
FULL = pd.DataFrame(FULL, SMALL + LARGE, FEW + MANY)
APART = FULL.copy()
APART.loc[SMALL, MANY] = APART.loc[LARGE, FEW] = np.nan
APART.loc["l0", "y0"] = APART.loc["s0", "x0"] = np.nan
DRAWS = {
    "ability": RNG.normal(ABILITY, 0.5, (2, 50, 16)),
    "difficulty": RNG.normal(DIFFICULTY, 0.01, (2, 50, 10)),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def part(result_from_draws):
    """The result for some respondents and items, with the same draws of them."""

    def part(table, rows=SMALL + LARGE, columns=FEW + MANY):
        i, j = table.index.get_indexer(rows), table.columns.get_indexer(columns)
        ability, difficulty = DRAWS["ability"][..., i], DRAWS["difficulty"][..., j]
        cells = as_cells(table.iloc[i, j])
        return result_from_draws(cells, "1pl", ability=ability, difficulty=difficulty)

    return part


@pytest.fixture(scope="module")
def apart(part):
    return part(APART)


def test_subsets_are_those_of_a_search_through_common_items():
    rng = np.random.default_rng(1)
    grid = np.where(rng.random((40, 30)) < 0.04, 1.0, np.nan)
    links = find_links(irt_models.Cells.from_grid(grid, *map(pd.RangeIndex, (40, 30))))
    met = grid == 1
    linked = np.linalg.matrix_power(1.0 * met @ met.T, 40) > 0
    subset, some = links.respondents[:, 0], met.any(axis=1)
    assert ((subset[:, None] == subset) == linked)[some][:, some].all()
    assert (np.diff(np.bincount(subset[some])) <= 0).all() and not subset[~some].any()
    rows, columns = np.nonzero(met)
    np.testing.assert_array_equal(links.items[columns], subset[rows])


@pytest.mark.parametrize("table", [diagnostics.leaderboard, diagnostics.item_table])
def test_each_subsets_rows_are_as_if_it_were_alone(part, apart, table):
    with pytest.warns(DataWarning, match=WHY):
        found = table(apart)
    for subset, own in enumerate([(LARGE, MANY), (SMALL, FEW)], 1):
        rows, alone = found[found["subset"] == subset], table(part(APART, *own))
        same = alone.columns.difference(["flag", "fit_p_value"])
        pd.testing.assert_frame_equal(rows[same], alone[same], check_dtype=False)
        assert (rows["flag"].str.contains("unlinked") == (subset > 1)).all()


def test_pairs_across_subsets_have_no_probability(apart):
    with pytest.warns(DataWarning, match=WHY):
        table = diagnostics.compare_respondents(apart)
    assert table.loc[SMALL, LARGE].isna().all(axis=None)
    assert table.loc[LARGE, SMALL].isna().all(axis=None)
    ability = DRAWS["ability"]
    assert table.loc["s0", "s1"] == np.mean(ability[..., 0] > ability[..., 1])


@pytest.mark.filterwarnings("error::irt_models.DataWarning")
def test_a_stray_and_a_silent_respondent_leave_the_others_as_they_were(part):
    table = APART.copy()
    table.loc["l9"], rows = np.nan, ["s1", *LARGE]
    with pytest.warns(DataWarning):
        stray, alone = part(table, rows), part(table, LARGE, MANY)
    board, expected = map(diagnostics.leaderboard, (stray, alone))
    pd.testing.assert_frame_equal(board.iloc[:-1, 1:], expected, check_dtype=False)
    assert board.loc["s1", ["rank", "rank_upper", "p_best"]].isna().all()
    assert "unlinked" in board.loc["s1", "flag"]
    assert diagnostics.select_items(stray, 3).equals(diagnostics.select_items(alone, 3))
    scores = diagnostics.predict_scores(stray)["score"]
    expected = diagnostics.predict_scores(alone)["score"]
    np.testing.assert_allclose(scores[LARGE], expected, atol=0.02)


def test_nobody_is_predicted_on_another_subsets_items(apart):
    with pytest.warns(DataWarning, match=WHY):
        scores = diagnostics.predict_scores(apart)
    assert scores["subset"].tolist() == [2] * 6 + [1] * 10
    complete = APART.drop(["s0", "l0"]).mean(axis=1)
    np.testing.assert_allclose(scores["score"][complete.index], complete)
    with pytest.warns(DataWarning, match=WHY):
        chance = irt_models.predict_responses(apart, seed=0).to_pandas()
    assert chance.isna().sum().sum() == 6 * 6 + 10 * 4
    filled = APART.fillna(chance).mean(axis=1)
    np.testing.assert_allclose(scores["score"], filled, atol=1e-3)
    assert diagnostics.predict_scores(apart, items=["x1", "y1"])["score"].isna().all()
    kind = pd.Series([name[0] for name in FEW + MANY], FEW + MANY)
    by_kind = diagnostics.predict_scores(apart, by=kind)["score"].unstack()
    assert by_kind["x"][LARGE].isna().all() and by_kind["y"][SMALL].isna().all()
    np.testing.assert_allclose(by_kind.max(axis=1)[filled.index], filled, atol=1e-3)


def test_a_newcomer_joins_the_subset_of_most_of_their_answers(apart):
    own = pd.Series({"x0": 1, "x1": 0})
    mixed = pd.concat([own, pd.Series({"y0": 1})])
    with pytest.warns(DataWarning, match=WHY):
        scores = diagnostics.predict_scores(apart, mixed)
    pd.testing.assert_frame_equal(scores, diagnostics.predict_scores(apart, own))
    assert scores[["subset", "answered"]].values.tolist() == [[2, 2]]
    ability, expected = (
        irt_models.score_respondents(apart, x, seed=0) for x in (mixed, own)
    )
    assert ability["subset"].item() == 2
    np.testing.assert_allclose(ability, expected, atol=0.05)
    assert sorted(irt_models.next_items(apart, own, 9)) == ["x2", "x3"]
    assert sorted(irt_models.next_items(apart, {}, 9)) == MANY
    assert "Subset 2 only" in diagnostics.plot_score_path(apart, mixed).get_xlabel()


def test_plots_on_one_scale_show_one_subset_and_say_why(apart):
    features = np.arange(20.0).reshape(10, 2)
    board, both, test, dots, matrix = axes = (
        diagnostics.plot_abilities(apart),
        diagnostics.plot_person_item_map(apart),
        diagnostics.plot_information(apart),
        diagnostics.plot_difficulty_map(apart, features),
        diagnostics.plot_responses(apart),
    )
    assert all("share no item" in ax.get_xlabel() for ax in axes)
    assert sorted(label.get_text() for label in board.get_yticklabels()) == LARGE
    assert both.get_legend_handles_labels()[1] == ["10 respondents", "6 items"]
    assert test.get_legend_handles_labels()[1][0].startswith("6 items")
    assert len(dots.collections[0].get_offsets()) == 6
    assert matrix.images[0].get_array()[:10, 6:].mask.all()
    assert sorted(ax.get_title() for ax in diagnostics.plot_item_curves(apart)) == MANY
    assert "Subset 2" in diagnostics.plot_abilities(apart, SMALL).get_xlabel()


@pytest.mark.filterwarnings("error::irt_models.DataWarning")
def test_the_report_names_a_leader_of_each_subset(apart, tmp_path):
    page = diagnostics.write_report(apart, tmp_path / "r.html").read_text("utf-8")
    page, mean = (
        html.unescape(page),
        pd.Series(DRAWS["ability"].mean((0, 1)), FULL.index),
    )
    assert WHY in page and "The leaderboard in subset 2" in page
    for subset, names in enumerate([LARGE, SMALL], 1):
        first, second = mean[names].nlargest(2).index
        assert f"In subset {subset}, “{first}” ranks first" in page
        assert f"runner-up, “{second}”" in page


def structured(result_from_draws, table, **parts):
    cells = replace(
        as_cells(table),
        respondent_data=pd.DataFrame(
            {"form": list("ab" * 3 + "cd" * 5), "age": np.arange(16.0) % 5}, FULL.index
        ),
        item_data=pd.DataFrame(
            {"kind": list("xxxxyyyyyy"), "skill": list("pq" * 5)}, FULL.columns
        ),
    )
    model, rng = (cells, "1pl", None, Structure(**parts)), np.random.default_rng(0)
    problem = make_problem(*model)
    drawn = [draw_prior(problem, rng) for _ in range(10)]
    draws = {name: np.array([[d[name] for d in drawn]]) for name in problem.dims}
    return result_from_draws(*model, **draws)


def test_covariates_link_nobody_and_have_no_effect_between_subsets(result_from_draws):
    parts = {"ability_on": "age", "dif": "form", "difficulty_on": ["kind", "skill"]}
    result = structured(result_from_draws, APART, **parts)
    with pytest.warns(DataWarning, match=WHY):
        effect = diagnostics.effect_table(result)["effect"]
    assert effect.index[effect.isna()].tolist() == ["kind[y]", "form[c]", "form[d]"]
    with pytest.warns(DataWarning, match=WHY):
        known = diagnostics.dif_table(result).dropna().index
    assert known.tolist() == [(item, "b") for item in FEW]
    assert diagnostics.leaderboard(result)["subset"].max() == 2


def test_an_item_links_respondents_in_its_own_dimension_only(result_from_draws):
    table = APART.assign(x0=FULL["x0"])
    result = structured(result_from_draws, table, dimensions="skill")
    assert "subset" not in diagnostics.leaderboard(result, dimension="p")
    with pytest.warns(DataWarning, match=f"{WHY} of 'q'"):
        assert diagnostics.leaderboard(result, dimension="q")["subset"].max() == 2
    scores = diagnostics.predict_scores(result)
    assert scores["subset"].tolist() == ["1/2"] * 6 + ["1/1"] * 10


def test_a_dimension_without_answers_stays_with_the_own_group(result_from_draws):
    table = APART.copy()
    table.loc["s1", ["x1", "x3"]] = np.nan
    result = structured(result_from_draws, table, dimensions="skill")
    assert diagnostics.leaderboard(result, dimension="q").loc["s1", "subset"] == 2
    assert diagnostics.predict_scores(result, {"x0": 1})["subset"].item() == "2/2"


def test_groups_with_a_dimension_each_are_not_compared(result_from_draws, tmp_path):
    with pytest.warns(DataWarning, match=WHY):
        result = structured(result_from_draws, APART, dimensions="kind")
    board = diagnostics.leaderboard(result, dimension="x")
    assert sorted(board.index[board["subset"] == 1]) == SMALL
    scores = diagnostics.predict_scores(result)["score"].drop(["s0", "l0"])
    np.testing.assert_allclose(scores, APART.mean(axis=1)[scores.index])
    page = diagnostics.write_report(result, tmp_path / "r.html").read_text("utf-8")
    assert "their correlation is unknown" in page and "In subset 2" not in page


def test_the_shell_ranks_each_subset(cli, tmp_path):
    APART.to_csv(tmp_path / "a.csv")
    options = "--variant", "bernoulli-beta", "--sampler", "em"
    said = cli("fit", tmp_path / "a.csv", *options, "--out", tmp_path / "a.nc").stdout
    first, second = said.split("Leaderboard, subset")[1:]
    assert "l0" in first and "s0" not in first and "s0" in second and "l0" not in second
    assert WHY in " ".join(second.split())
