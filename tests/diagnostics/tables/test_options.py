"""The table and the curves of options."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from diagnostics import item_table, option_table, plot_category_curves, write_report
from irt_models import as_cells, load, read_cells, score_respondents

KEY = "C" + "A" * 18 + "E"  # A is right throughout, and nobody chooses E


@pytest.fixture(scope="module")
def exam(result_from_draws):
    rng = np.random.default_rng(0)
    ability, difficulty = rng.normal(size=400), np.linspace(-1, 1, 20)
    knows = 1.5 * ability[:, None] - difficulty > rng.logistic(size=(400, 20))
    wrong = rng.choice([*"BCD"], knows.shape, p=[0.5, 0.48, 0.02])
    chosen = pd.DataFrame(np.where(knows, "A", wrong)).add_prefix("q")
    chosen = chosen.mask(rng.random(knows.shape) < 0.05)
    cells = as_cells(chosen, key=KEY, levels=[*"ABCDE"])
    draws = {"ability": ability, "difficulty": difficulty}
    draws = {name: np.tile(x, (2, 5, 1)) for name, x in draws.items()}
    return chosen, ability, result_from_draws(cells, **draws)


def test_shares_and_abilities_are_those_of_the_choosers(exam):
    chosen, ability, result = exam
    table = option_table(result)
    for item in ("q0", "q7"):
        share = chosen[item].value_counts(normalize=True).sort_index()
        np.testing.assert_allclose(table.loc[item, "share"], share)
        means = pd.Series(ability).groupby(chosen[item]).mean()
        np.testing.assert_allclose(table.loc[item, "ability"], means)
    assert "".join(table.query("keyed").index.get_level_values("option")) == KEY
    assert table.loc[("q19", "E"), "chosen"] == 0


def test_only_the_wrong_keys_are_flagged_each_with_the_right_one(exam):
    flags = option_table(exam[2])["flag"]
    assert flags[flags.str.contains("key")].to_dict() == {
        ("q0", "A"): "likely-key",
        ("q0", "C"): "miskeyed",
        ("q19", "A"): "likely-key",
        ("q19", "E"): "miskeyed",
    }
    assert {option for _, option in flags.index[flags == "rare"]} == {"D"}
    items = item_table(exam[2], check_fit=False)
    assert items.index[items["flag"].str.contains("miskeyed")].tolist() == ["q0", "q19"]


def test_the_curves_are_shares_in_groups_of_like_ability(exam):
    chosen, ability, result = exam
    (panel,) = plot_category_curves(result, ["q0"])
    curves = {line.get_label(): line.get_ydata() for line in panel.lines}
    assert [*curves] == ["A", "B", "C (key)"]  # nobody chose D here
    answers = chosen["q0"].iloc[np.argsort(ability)].dropna()
    ablest = answers.iloc[-(len(answers) // 8) :]
    assert curves["A"][-1] == pytest.approx((ablest == "A").mean())
    np.testing.assert_allclose(sum(curves.values()), 1)
    plt.close("all")


def test_the_shell_and_the_report_name_the_doubtful_keys(exam, cli, tmp_path):
    exam[0].to_csv(path := tmp_path / "exam.csv")
    how = ["--variant", "bernoulli-beta", "--sampler", "em", "--out", tmp_path / "f.nc"]
    shown = cli("fit", path, "--key", "C" + "A" * 19, *how).stdout
    rows = [line.split() for line in shown.partition("Keys to check")[2].splitlines()]
    assert [(*row[:2], row[-1]) for row in rows if row[:1] == ["q0"]] == [
        ("q0", "A", "likely-key"),
        ("q0", "C", "miskeyed"),
    ]
    write_report(load(tmp_path / "f.nc"), tmp_path / "f.html")
    assert "likely-key" in (tmp_path / "f.html").read_text("utf-8")


def test_newcomers_are_scored_by_the_fits_key(exam, result_from_draws):
    def drawn(result, answers):
        return score_respondents(result, answers, seed=0).to_numpy()

    result, scored = exam[2], {"q0": 0, "q1": 1, "q2": 0}
    expected = drawn(result, scored)
    np.testing.assert_array_equal(
        drawn(result, {"q0": "A", "q1": "a", "q2": "E"}), expected
    )
    with pytest.raises(ValueError, match=r"'F'.*not among the levels 'A'"):
        drawn(result, {"q0": "F", "q1": "A"})

    draws = {name: x.to_numpy() for name, x in result["posterior"].items()}
    numbers = exam[0].map("_ABCD".index, na_action="ignore")
    result = result_from_draws(as_cells(numbers, key=[3] + [1] * 19), **draws)
    for answers in ({"q0": 1, "q1": 1, "q2": 4}, scored):
        np.testing.assert_array_equal(drawn(result, answers), drawn(result, scored))
    with pytest.raises(ValueError, match="may be options of this test"):
        drawn(result, {"q0": 1})
    right = as_cells(pd.DataFrame({"q0": [1]}), levels=[0, 1])
    np.testing.assert_array_equal(drawn(result, right), drawn(result, {"q0": 3}))


@pytest.mark.parametrize("absent, blank", [(None, np.nan), ("wrong", 0)])
def test_a_newcomers_blank_counts_as_the_fits_did(
    exam, result_from_draws, absent, blank
):
    draws = {name: x.to_numpy() for name, x in exam[2]["posterior"].items()}
    chosen = exam[0].copy()
    chosen.iloc[0, 0] = None
    cells = as_cells(chosen, key="A" * 20, absent=absent)
    result = result_from_draws(cells, **draws)
    scored = pd.DataFrame({"q0": [1], "q1": [blank]})
    np.testing.assert_array_equal(
        score_respondents(result, pd.DataFrame({"q0": ["A"], "q1": [None]}), seed=0),
        score_respondents(result, as_cells(scored), seed=0),
    )


def test_a_fit_without_a_key_has_no_options(fits):
    with pytest.raises(ValueError, match="key="):
        option_table(fits["em"])


def test_sat12s_last_item_is_the_one_that_mirts_manual_doubts(shared_data, quick_fit):
    path = shared_data / "responses" / "sat12_options.csv"
    cells = read_cells(path, key="ADEBCABACABDBAECDDADCCDACEACAEDE", absent="wrong")
    flags = option_table(quick_fit(cells))["flag"]
    assert flags[flags.str.contains("key")].to_dict() == {
        ("Item.32", "C"): "likely-key",
        ("Item.32", "E"): "miskeyed",
    }
