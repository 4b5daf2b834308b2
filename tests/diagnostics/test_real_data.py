"""An analyst's jobs on public data, with default settings and a passed check."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import diagnostics
from irt_models import Structure, fit, read_cells

pytestmark = pytest.mark.slow
NOT_ITEMS = ["group", "gender", "study", "semester", "attempt", "tests"]
SHARED = {"deriv", "elasticity", "integral", "equations", "lagrange"}


def passed_fit(cells, variant, **parts):
    structure = Structure(**parts)
    result = fit(cells, variant, structure=structure, seed=0, n_jobs=1, progress=False)
    assert diagnostics.check_convergence(result).passed
    return result


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "responses"


@pytest.fixture(scope="module")
def exam(folder):
    return read_cells(folder / "mathexam14w.csv", respondent_data=NOT_ITEMS)


def test_the_reworded_exam_items_are_flagged_and_the_shared_ones_are_not(exam):
    table = diagnostics.dif_table(passed_fit(exam, "1pl", dif="group")).xs(2, level=1)
    flagged = set(table.index[table["flag"]])
    assert flagged >= {"quad", "planning", "payflow"} and not flagged & SHARED
    # mirt 1.41 with the shared items as anchors; its standard errors are 0.2 or more.
    anchored = pd.Series({"quad": 1.980, "planning": 1.904, "payflow": 1.264})
    np.testing.assert_allclose(table["dif"][anchored.index], anchored, atol=0.1)


def test_shuffled_groups_are_rarely_flagged(exam):
    rng, flags = np.random.default_rng(0), []
    for _ in range(6):
        groups = exam.respondent_data[["group"]].transform(rng.permutation)
        result = passed_fit(replace(exam, respondent_data=groups), "1pl", dif="group")
        flags += diagnostics.dif_table(result)["flag"].tolist()
    assert np.mean(flags) <= 0.05


@pytest.mark.filterwarnings("ignore:LOO is unreliable")
def test_wanting_and_doing_are_two_dimensions_of_verbal_aggression(folder):
    roles = {"respondent": "id", "item": "item", "response": "r2"}
    cells = read_cells(folder / "verbagg.csv", **roles, levels=["N", "Y"])
    one, two = passed_fit(cells, "2pl"), passed_fit(cells, "2pl", dimensions="mode")
    table = diagnostics.compare_variants([one, two])
    assert table.index.tolist() == ["2pl, dimensions=mode", "2pl"]
    assert table.loc["2pl", "elpd_diff"] > 4 * table.loc["2pl", "diff_se"]
    before, after = (
        diagnostics.posterior_predictive_check(result).item_columns["p_value"]
        for result in (one, two)
    )
    assert before["mode"] < 0.05 < after["mode"]


@pytest.fixture(scope="module")
def swebench(folder):
    items = folder / "swebench_verified_items.csv"
    cells = read_cells(folder / "swebench_verified.csv", item_data=items)
    clustered = passed_fit(cells, "2pno", clusters="repo", difficulty_on="difficulty")
    return cells, passed_fit(cells, "2pno"), clustered


def test_leads_are_about_as_uncertain_as_resampling_repositories_makes_them(swebench):
    cells, *fits = swebench
    y = cells.to_matrix().values
    members = pd.get_dummies(cells.item_data["repo"]).to_numpy(float)
    n_repos = members.shape[1]
    counts = np.random.default_rng(0).multinomial(
        n_repos, [1 / n_repos] * n_repos, 4000
    )
    weights = counts @ members.T
    resampled = weights @ y.T / weights.sum(axis=1, keepdims=True)
    # Every pair of agents from 5 to 20 places apart in their raw score.
    place = (-y.mean(axis=1)).argsort().argsort()
    ahead, behind = np.nonzero(np.isin(place - place[:, None], range(5, 21)))

    def standardised_lead(draws):
        lead = draws[:, ahead] - draws[:, behind]
        return np.median(lead.mean(axis=0) / lead.std(axis=0))

    plain, clustered = (
        standardised_lead(result["posterior"]["ability"].values.reshape(-1, len(y)))
        / standardised_lead(resampled)
        for result in fits
    )
    # Twelve clusters give a standard error only to within a fifth.
    assert 0.8 < clustered < 1.2 < plain


def test_longer_fixes_are_harder_and_the_check_points_to_the_repositories(swebench):
    _, plain, clustered = swebench
    table = diagnostics.effect_table(clustered)  # against "1-4 hours"
    quick, middling = (
        table.loc[f"difficulty[{label}]"]
        for label in ("<15 min fix", "15 min - 1 hour")
    )
    assert quick["upper"] < middling["lower"] < middling["upper"] < 0
    advice = diagnostics.posterior_predictive_check(plain).advice[0]
    assert "Structure(clusters='repo')" in advice


def test_a_cluster_for_each_task_mends_the_overdispersion_of_repeated_runs(folder):
    roles = {"respondent": "agent", "item": "task", "response": "successes"}
    cells = read_cells(folder / "terminalbench_trials.csv.gz", **roles, trials="trials")
    cells = replace(cells, item_data=cells.items.to_frame(name="task"))
    plain, clustered = (
        diagnostics.posterior_predictive_check(passed_fit(cells, "2pl", clusters=name))
        for name in (None, "task")
    )
    assert plain.summary.loc["overdispersion", "observed"] > 2
    assert clustered.summary.loc["overdispersion", "observed"] < 1.1
