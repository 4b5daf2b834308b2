import pickle

import numpy as np
import pandas as pd
import pytest

from diagnostics import posterior_predictive_check
from diagnostics.predictive.advice import explaining_columns
from irt_models import Structure, as_cells, simulate
from tests.diagnostics.known import at_truth

J = np.arange(24)
COLUMNS = {"<skill>": J % 2, "passage": J // 3, "page": J % 5, "length": np.cos(J)}


def check_without_luck(column, columns=COLUMNS, variant="2pl", **options):
    """Data whose items share luck by a column, and a model that is right but for it."""
    structure = Structure(clusters="true")
    data = simulate(
        variant,
        400,
        24,
        structure=structure,
        item_data={"true": column} | columns,
        **{"difficulty": 0, "cluster_spread": 1.2, "seed": 0} | options,
    )
    model = {"variant": variant, "priors": None}
    cells = as_cells(data.responses.drop_vars("true"), trials=options.get("trials"))
    return posterior_predictive_check(at_truth(data, model, cells=cells))


def test_few_groups_are_offered_as_dimensions_and_names_stay_text():
    check = check_without_luck(COLUMNS["<skill>"])
    assert check.item_columns.query("p_value < 0.05").index.tolist() == ["<skill>"]
    tries = "Structure(dimensions='<skill>') or Structure(clusters='<skill>')"
    assert tries in repr(check) and "<skill>" not in check._repr_html_()
    assert pickle.loads(pickle.dumps(check)).advice == check.advice
    same = check.pairs["item_1"] % 2 == check.pairs["item_2"] % 2
    means = check.pairs["excess"].groupby(~same).mean()
    np.testing.assert_allclose(check.item_columns.iloc[0, 1:3], means, rtol=1e-5)


def test_many_groups_are_offered_as_clusters():
    (advice, *_) = check_without_luck(COLUMNS["passage"]).advice
    assert "same 'passage'" in advice
    assert advice.endswith("Try structure=Structure(clusters='passage').")


def test_without_a_telling_column_the_advice_says_what_to_bring():
    text = repr(check_without_luck(J // 3, {"page": J % 5}, "1pl"))
    assert "No column of the items explains it (tried 'page')" in text
    assert "item_data" in text and "try '2pl'" in text
    text = repr(check_without_luck(J // 3, {}))
    assert "holds no column" in text and "discrimination" not in text


def test_items_more_alike_than_their_estimates_call_for_learned_priors():
    model = {"variant": "1pl", "priors": None}
    data = simulate("1pl", 100, 24, difficulty=0, seed=0)
    scattered = data.assign(difficulty=data.difficulty + np.cos(J))
    assert "priors='learned'" in repr(
        posterior_predictive_check(at_truth(scattered, model))
    )


def test_a_sound_model_gets_no_advice():
    check = check_without_luck(J // 3, cluster_spread=1e-6)
    assert check.advice == () and check.item_columns is None


def test_trials_that_agree_too_well_are_caught():
    check = check_without_luck(J, trials=5)
    assert check.summary.loc["overdispersion", "misfit"]
    assert "trials of a cell agree" in check.advice[0]


@pytest.mark.slow
def test_idle_columns_are_named_at_the_nominal_rate_however_many_there_are():
    rng, n_runs, named = np.random.default_rng(0), 150, 0
    for _ in range(n_runs):
        data = pd.DataFrame({f"c{k}": rng.integers(k, size=20) for k in range(2, 8)})
        cells = as_cells(np.eye(20), item_data=data)
        loading = rng.normal(size=20)  # a second dimension that no column knows of
        excess = np.outer(loading, loading) + np.diag(np.full(20, np.nan))
        table = explaining_columns(cells, np.arange(20), excess, rng)
        named += (table["p_value"] < 0.05).any()
    assert 0 < named < 0.05 * n_runs + 3 * np.sqrt(0.05 * 0.95 * n_runs)
