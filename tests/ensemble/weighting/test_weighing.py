"""Saved predictions, the temperature search, and telling members apart."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from ensemble import (
    AlikeMembersWarning,
    pruning_order,
    vote_weights,
    weigh_predictions,
    weight_intervals,
    weighted_vote,
)
from ensemble.weighting.merit import tells_apart
from ensemble.weighting.predictions import grade_predictions
from ensemble.weighting.temperature import (
    RELATIVE_TEMPERATURES,
    choose_temperature,
)
from irt_models import fit, simulate
from irt_models.model.results import estimates, observed_cells
from irt_models.scoring.influence import leave_out_shifts

SHORT = {"fit_options": {"chains": 2, "draws": 150, "tune": 50}, "seed": 0}
RATES = np.array([0.05, 0.4, 0.4, 0.45, 0.45])


def test_a_table_of_labels_gives_weights_that_beat_equal_votes(noisy_copies):
    (seen, y), (unseen, y_new) = noisy_copies(RATES), noisy_copies(RATES, 2000, seed=1)
    names = ["big", "a", "b", "c", "d"]
    weighing = weigh_predictions(pd.DataFrame(seen, columns=names), y, **SHORT)
    assert weighing.distinguishable is True
    shuffled = pd.DataFrame(unseen, columns=names).iloc[:, ::-1]
    assert np.mean(weighted_vote(shuffled, weighing.weights) == y_new) > 0.93
    assert np.mean(weighted_vote(shuffled) == y_new) < 0.85


def test_pruned_models_get_no_weight(noisy_copies):
    table, y = noisy_copies(RATES)
    weighing = weigh_predictions(table, y, prune_to=3, **SHORT)
    kept = pruning_order(table, y, size=3)
    assert (weighing.selection.selected == kept).all()
    assert np.flatnonzero(weighing.weights).tolist() == sorted(kept)


def test_free_text_answers_with_gaps():
    y = [f"answer {i}" for i in range(60)]
    table = pd.DataFrame(
        {"sure": y, "vague": [f"guess {i}" for i in range(40)] + y[40:]}
    )
    table.loc[:9, "sure"] = None
    weighing = weigh_predictions(table, y, mask=table.notna(), **SHORT)
    totals, answered = observed_cells(weighing.result).totals("respondent")
    assert (totals.tolist(), answered.tolist()) == ([50, 20], [50, 60])


def test_probabilities_by_name_with_their_own_class_order(noisy_copies):
    table, y = noisy_copies([0.1, 0.4])
    # The first column is class 1.
    saved = {n: 0.1 + 0.8 * np.eye(2)[1 - table[:, i]] for i, n in enumerate("pq")}
    weighing = weigh_predictions(saved, y, classes=[1, 0], variant="beta", **SHORT)
    graded = observed_cells(weighing.result).to_matrix()
    assert graded.values == pytest.approx(0.1 + 0.8 * (y == table.T))
    assert weighing.weights["p"] > weighing.weights["q"]


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        ({"a": [[2.0, -1.0]] * 2}, {}, "'a'.*row 0.*softmax"),
        ({"a": [[np.nan, 1.0]] * 2}, {}, "'a'.*nan"),
        ({"a": [[0.2, 0.3, 0.5]] * 2}, {}, "3 columns.*classes="),
        ({"a": [[0.5, 0.5]] * 2, "b": [[0.5, 0.5]]}, {}, "shapes"),
        (np.full((2, 1, 2), 0.5), {"classes": [0, 5]}, "'?1'? are not among"),
        (pd.DataFrame([[0, 1], [1, 1]], columns=["m", "m"]), {}, "'m' twice"),
        ([[0, 1]] * 3, {}, "3 rows"),
        ([[0, 1]] * 2, {"weight_method": "per-sample"}, "'per-sample'"),
    ],
)
def test_bad_tables_are_named(predictions, options, message):
    with pytest.raises(ValueError, match=message):
        weigh_predictions(predictions, [0, 1], **options)


def test_the_search_equals_a_loop_over_held_out_votes(noisy_copies):
    table, y = noisy_copies([0.1, 0.2, 0.3, 0.4], 80)
    mask = np.random.default_rng(0).random(table.shape) < 0.6
    ability = np.array([1.5, 1.0, 0.5, 0.0])

    def log_posterior(temperature):
        errors = []
        for row, counts, label in zip(table, mask, y, strict=True):
            if counts.any():
                share = special.softmax(ability[counts] / temperature) @ row[counts]
                errors.append(2 * (share - label) ** 2)
        size = np.sqrt((sum(errors) + 1) / len(errors))
        prior = stats.norm(0.5, 1).logpdf(np.log2(min(temperature, 16)))
        return len(errors) * stats.norm(0, size).logpdf(size) + prior

    found = choose_temperature(
        grade_predictions(table, y, mask=mask),
        lambda t: special.softmax(ability / t),
        1.0,
    )
    assert np.isfinite(found)
    assert found == max(RELATIVE_TEMPERATURES, key=log_posterior)


def test_samples_outweigh_the_prior_of_the_temperature(noisy_copies):
    ability = np.linspace(1, 0, 21)

    def chosen(n_samples):
        grades = grade_predictions(*noisy_copies([0.02] + [0.4] * 20, n_samples))
        return choose_temperature(
            grades, lambda t: special.softmax(ability / t), ability.std()
        )

    assert chosen(2000) <= ability.std() / 8 < ability.std() / 2 < chosen(3)


def test_luck_among_equal_members_is_not_rewarded(noisy_copies):
    table, y = noisy_copies([0.3] * 60, 100)
    with pytest.warns(AlikeMembersWarning, match="60 members apart on 100 samples"):
        weighing = weigh_predictions(table, y, **SHORT)
    assert weighing.distinguishable is False
    assert 1 / (weighing.weights**2).sum() > 55  # the effective number of voters


def test_identical_members_vote_equally(noisy_copies):
    table, y = noisy_copies([0.3], 50)
    assert weigh_predictions(table.repeat(3, axis=1), y, **SHORT).temperature == np.inf


def test_a_cautious_search_leaves_equal_votes_only_for_a_clear_gain(noisy_copies):
    def chosen(error_rates, cautious):
        grades = grade_predictions(*noisy_copies(error_rates))
        ability = (grades.codes == grades.truth[:, None]).mean(axis=0)
        return choose_temperature(
            grades,
            lambda t: special.softmax(ability / t),
            ability.std(),
            cautious=cautious,
        )

    equal = [0.3] * 3
    assert chosen(equal, cautious=False) < np.inf == chosen(equal, cautious=True)
    assert chosen(RATES, cautious=True) < np.inf


def test_one_scoring_step_matches_a_refit_without_the_part():
    responses = simulate("2pno", 40, 100, seed=0).responses
    options = {"chains": 1, "draws": 2000, "seed": 0, "progress": False}
    full = fit(responses, **options)
    refit = fit(responses[:, np.arange(100) % 10 != 0], **options)
    moved = (estimates(refit)["ability"] - estimates(full)["ability"]).values
    line = np.polyfit(leave_out_shifts(full, 10)[0], moved, 1)
    assert line[0] == pytest.approx(1, abs=0.25)
    assert np.corrcoef(leave_out_shifts(full, 10)[0], moved)[0, 1] > 0.8


def test_equal_members_are_told_apart_at_the_nominal_rate_and_no_more():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1000, 30))
    # Under a flat prior the posterior is the same noise, centred on a noisy estimate.
    alarms = np.mean([tells_apart(noise + rng.normal(size=30)) for _ in range(400)])
    assert alarms == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / 400))
    assert tells_apart(noise + 5 * np.eye(30)[0])


@pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
def test_members_that_share_no_sample_are_not_compared(noisy_copies):
    table, y = noisy_copies([0.1, 0.2, 0.3], 40)
    mask = (np.arange(40) < 20)[:, None] == [True, True, False]
    with pytest.raises(ValueError, match="2 groups that share no item"):
        weigh_predictions(table, y, mask=mask, **SHORT)
    responses = np.where(mask, table == y[:, None], np.nan).T
    result = fit(responses, chains=1, draws=5, seed=0, progress=False)
    for weights_of in (vote_weights, weight_intervals):
        with pytest.raises(ValueError, match="weigh each group apart"):
            weights_of(result)
