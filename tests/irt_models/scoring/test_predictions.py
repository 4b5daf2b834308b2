"""Predicted responses and scores, against quadrature and against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from benchmarks.measurement import points_trials
from diagnostics import predict_scores
from irt_models import (
    ConvergenceWarning,
    Structure,
    as_cells,
    next_items,
    predict_responses,
    simulate,
)
from irt_models.scoring import patterns

pytestmark = pytest.mark.filterwarnings(
    "ignore:Nobody chose", "ignore:An answer to item"
)
N, NEW, M = 150, 300, 60
ITEMS = pd.DataFrame({"topic": list("xy") * (M // 2), "text": np.arange(M) // 6})
PEOPLE = pd.DataFrame({"arm": list("ab") * ((N + NEW) // 2)})


@pytest.fixture(scope="module")
def truth():
    return simulate("2pl", N, M, item_data=ITEMS, seed=0)


@pytest.fixture(scope="module")
def exact(truth, known_fit):
    return known_fit(truth, length=20)


def posterior_on_grid(truth, answers):
    """Each item's chance on a grid, and the grid's weights under the stated prior."""
    fitted, grid = truth["ability"].values, np.linspace(-12, 12, 4001)
    scale = np.sqrt((fitted.var() + 1 / N) * (1 + 1 / N))
    eta = grid[:, None] * truth["discrimination"].values - truth["difficulty"].values
    chance = special.expit(eta)
    height = stats.bernoulli.logpmf(answers.values, chance[:, answers.index]).sum(1)
    return chance, special.softmax(
        height + stats.t.logpdf(grid, 4, fitted.mean(), scale)
    )


def assert_nominal(table, full, prob=0.9):
    covered = np.mean((table["lower"] <= full + 1e-9) & (full - 1e-9 <= table["upper"]))
    assert abs(covered - prob) < 3 * np.sqrt(prob * (1 - prob) / len(table))


@pytest.mark.parametrize("given", [3, 25])
def test_predictions_equal_quadrature(truth, exact, given):
    answers = truth.responses[7, :given].to_pandas()
    chance, weight = posterior_on_grid(truth, answers)
    expected = predict_responses(exact, answers, seed=0)
    np.testing.assert_allclose(expected[0], weight @ chance, atol=0.003)

    rng = np.random.default_rng(0)
    drawn = chance[rng.choice(len(weight), 40_000, p=weight), given:]
    scores = ((rng.random(drawn.shape) < drawn).sum(1) + answers.sum()) / M
    row = predict_scores(exact, answers).iloc[0]
    mean = (answers.sum() + (weight @ chance)[given:].sum()) / M
    assert row["score"] == pytest.approx(mean, abs=0.001)
    ends = np.quantile(scores, [0.05, 0.95])  # which lie on a lattice of step 1 / M
    np.testing.assert_allclose(row[["lower", "upper"]].astype(float), ends, atol=1 / M)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "structure", "options"),
    [
        ("2pno", None, {}),
        ("3pl", None, {}),
        ("2pl", None, {"trials": 4}),
        ("beta", None, {"log_precision": 2.0}),
        ("graded", None, {}),
        ("partial-credit", Structure(dimensions="topic"), {"ability_correlation": 0.5}),
        ("2pl", Structure(clusters="text"), {"cluster_spread": 0.9}),
        ("1pl", Structure(dif="arm", difficulty_on="topic"), {"ability_spread": 1.3}),
    ],
)
def test_cover_is_nominal_on_data_from_the_model(
    quick_fit, variant, structure, options
):
    responses = simulate(
        variant,
        N + NEW,
        M,
        structure=structure,
        item_data=ITEMS,
        respondent_data=PEOPLE,
        seed=1,
        **options,
    ).responses
    trials = options.get("trials")
    responses = responses.drop_vars("trials", errors="ignore")
    full = responses.mean("item").values / (trials or 1)
    # The asked items lie in few clusters, where forgetting luck would show.
    partial = responses.copy()
    partial[N // 2 :, 15:] = np.nan
    fitted, new = (as_cells(x, trials=trials) for x in (partial[:N], partial[N:]))
    result = quick_fit(fitted, variant, structure=structure)
    result.attrs["convergence"] = "passed"
    table = predict_scores(result, new)
    assert_nominal(table, full[N:])
    assert_nominal(predict_scores(result, new, prob=0.5), full[N:], 0.5)
    # The limit takes misses to be independent, but all share the unasked items' errors.
    # So many answer those items in full, and many are predicted.
    partial[:N] = responses[:N]
    everyone = quick_fit(as_cells(partial, trials=trials), variant, structure=structure)
    everyone.attrs["convergence"] = "passed"
    assert_nominal(predict_scores(everyone)[N:], full[N:])
    assert table["flag"].str.contains("misfit").mean() < 0.03

    expected = predict_responses(result, new, seed=0).values
    expected[:, :15] = responses[N:, :15] / (trials or 1)
    np.testing.assert_allclose(expected.mean(axis=1), table["score"], atol=0.03)
    assert len(set(next_items(result, as_cells(partial[-1:], trials=trials), 50))) == 45


@pytest.mark.slow
def test_cover_is_nominal_for_an_adaptive_test_from_few_respondents(quick_fit):
    responses = simulate("2pno", 25 + 120, 300, seed=2).responses.to_pandas()
    result, new = quick_fit(responses[:25]), responses[25:]
    result.attrs["convergence"] = "passed"
    asked = new * np.nan
    for name in new.index:
        for _ in range(2):
            chosen = next_items(result, asked.loc[name], 10)
            asked.loc[name, chosen] = new.loc[name, chosen]
    table, full = predict_scores(result, asked), new.mean(axis=1)
    assert_nominal(table, full)
    at_random = predict_scores(result, new.iloc[:, :20])
    assert (table["score"] - full).std() < 0.85 * (at_random["score"] - full).std()


@pytest.mark.slow
def test_patterns_mend_a_model_that_lacks_dimensions(quick_fit, monkeypatch):
    responses = simulate(
        "2pno",
        N + NEW,
        M,
        structure=Structure(dimensions="topic"),
        item_data=ITEMS,
        ability_correlation=0.2,
        discrimination=1.5,  # drawn slopes would leave the size of the lack to chance
        seed=0,
    ).responses
    result, new = quick_fit(responses[:N]), responses[N:]
    result.attrs["convergence"] = "passed"
    tables = {True: predict_scores(result, new[:, :30], by="topic")}
    monkeypatch.setattr(patterns, "dependence", lambda residuals: 0.0)
    tables[False] = predict_scores(result, new[:, :30], by="topic")
    full = new.groupby("topic").mean().transpose("respondent", ...).values.ravel()
    error = {key: (table["score"] - full).abs() for key, table in tables.items()}
    cover = {
        k: np.mean((t["lower"] <= full) & (full <= t["upper"]))
        for k, t in tables.items()
    }
    gain = (error[False] - error[True]).groupby("respondent").mean()
    assert gain.mean() > 3 * gain.sem()
    assert cover[False] < 0.75 and cover[True] > 0.8


@pytest.mark.slow
def test_the_fitted_are_predicted_by_their_own_draws(quick_fit, truth):
    result = quick_fit(truth.responses[:, :20], "2pl")
    result.attrs["convergence"] = "passed"
    drawn = result["posterior"].to_dataset()
    eta = drawn["ability"] * drawn["discrimination"] - drawn["difficulty"]
    expected = predict_responses(result, items=[5, 2], seed=0)
    brute = special.expit(eta).mean(("chain", "draw")).sel(item=[5, 2])
    assert expected.dims == ("respondent", "item")
    np.testing.assert_allclose(expected, brute, atol=0.025)


def test_answered_cells_count_as_they_are(truth, exact):
    frame = truth.responses.to_pandas()
    for table in (predict_scores(exact), predict_scores(exact, frame[:5])):
        own = frame.mean(axis=1)[: len(table)]
        for column in ("score", "lower", "upper"):
            np.testing.assert_allclose(table[column], own, rtol=1e-12)
        assert (table["lower"] == table["upper"]).all()
        assert (table["answered"] == M).all()
    some = predict_scores(exact, frame.iloc[:5, :10], items=[3, 1, 3])
    np.testing.assert_allclose(some["upper"], frame.loc[:4, [1, 3]].mean(axis=1))


def test_parts_add_up_to_the_whole(truth, exact):
    answers = truth.responses.to_pandas().iloc[:3, :9]
    whole, parts = (
        predict_scores(exact, answers),
        predict_scores(exact, answers, by="topic"),
    )
    assert parts.index.names == ["respondent", "topic"]
    assert parts["answered"].tolist() == [5, 4] * 3
    np.testing.assert_allclose(
        parts["score"].groupby("respondent").mean(), whole["score"]
    )
    alone = predict_scores(exact, answers, items=ITEMS.index[1::2])
    pd.testing.assert_frame_equal(parts.xs("y", level="topic"), alone, atol=0.003)
    pd.testing.assert_frame_equal(
        predict_scores(exact, answers, by=ITEMS["topic"][::-1]), parts
    )


def test_answers_match_by_name_in_any_order(truth, exact):
    answers = truth.responses[0, :12].to_pandas()
    expected = predict_scores(exact, answers)
    for same in (answers[::-1].rename(str), answers.reindex(range(M)), dict(answers)):
        np.testing.assert_allclose(
            predict_scores(exact, same).iloc[:, :4], expected.iloc[:, :4]
        )


def test_respondents_may_be_named_by_several_coordinates(truth, exact):
    stacked = truth.responses[:2].rename(respondent="model").expand_dims(run=["a"])
    stacked = stacked.stack(respondent=["model", "run"])
    assert predict_scores(exact, stacked).index.tolist() == ["0/a", "1/a"]


def test_flags(known_fit):
    difficulty = np.linspace(-4, 4, M)
    truth = simulate("2pl", N, M, difficulty=difficulty, discrimination=1.0, seed=0)
    answers = {
        "ordinary": truth.responses[0].values,
        "ablest": np.ones(M),
        "weakest": np.zeros(M),
        "reversed": difficulty > 0,
        "silent": np.full(M, np.nan),
    }
    frame = pd.DataFrame(answers, dtype=float).T.iloc[:, ::2]
    flags = predict_scores(known_fit(truth, length=20), frame)["flag"]
    assert flags.tolist() == ["", "beyond", "beyond", "misfit", "unanswered"]


def test_shares_are_on_the_users_scale(quick_fit):
    frame = simulate("beta", 12, 8, seed=0).responses.to_pandas()
    frame.iloc[0, 0], frame[7] = 1.0, 0.25  # squeezes the rest, and is left out
    result = quick_fit(frame, "beta", draws=20, tune=50)
    result.attrs["convergence"] = "passed"
    np.testing.assert_allclose(predict_scores(result)["upper"], frame.mean(axis=1))
    row = predict_scores(result, frame.iloc[0, :7]).iloc[0]
    assert row["lower"] == row["upper"] == pytest.approx(frame.iloc[0].mean())


def test_bad_input_is_named(exact, fits):
    for function in (predict_scores, predict_responses, next_items):
        for result, answers, message in (
            (exact, pd.Series({"q9": 1}), "no item 'q9'.*Rename them, or drop"),
            (exact, pd.Series({3: 2}), "needs responses of 0 or 1|0 to 1"),
            (exact, pd.Series([1, 0], [3, 3]), "two answers to item '3'"),
            (fits["no item draws"], pd.Series({"q1": 1}), "refit with item_draws=True"),
            (fits["em"], pd.Series({"q1": 1}), "refit with sampler='auto'"),
        ):
            with pytest.raises(ValueError, match=message):
                function(result, answers)
    for options, message in (
        ({"items": ["q9"]}, "no item 'q9'.*out of items"),
        ({"items": []}, "items is empty"),
        ({"by": "area"}, "no item column 'area'; it has 'topic', 'text'"),
        ({"by": ITEMS["topic"][1:]}, "no value for item 0"),
        ({"prob": 90}, "between 0 and 1"),
    ):
        with pytest.raises(ValueError, match=message):
            predict_scores(exact, **options)


@pytest.mark.parametrize("function", [predict_scores, predict_responses, next_items])
def test_a_fit_that_has_not_converged_says_so(exact, function):
    result = exact.copy()
    result.attrs["convergence"] = "failed"
    with pytest.warns(ConvergenceWarning, match="has not converged"):
        function(result, pd.Series({0: 1}))


@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_awkward_fits_give_finite_scores(fits, awkward):
    table = predict_scores(fits["draws"])
    assert table.iloc[:, :3].notna().all(axis=None)
    assert table["answered"].tolist() == awkward.count(axis=1).tolist()
    assert table.loc["r2", "flag"] == "unanswered"


def test_an_item_that_runs_the_other_way_is_scored_turned_round(known_fit):
    truth, some = simulate("graded", N, 12, levels=4, seed=0), [1, 4, 5, 9]
    truth.responses.values[:4] = np.arange(4)[:, None]
    truth.responses.values[4:9, 6:] = np.nan
    worded = truth.copy(deep=True)
    worded["responses"][:, some] = 3 - truth.responses[:, some]
    worded["threshold"].values[some] = -truth["threshold"].values[some, ::-1]
    for name in ("difficulty", "discrimination"):
        worded[name][some] *= -1
    plain, mixed = (
        (known_fit(x, length=20), x.responses[4:9]) for x in (truth, worded)
    )
    for given in (slice(1), slice(2)):  # the fitted, and newcomers
        pd.testing.assert_frame_equal(
            predict_scores(*mixed[given]), predict_scores(*plain[given]), atol=1e-6
        )
    expected = predict_responses(*plain, seed=0)
    expected[:, some] = 3 - expected[:, some]
    np.testing.assert_allclose(predict_responses(*mixed, seed=0), expected, atol=1e-6)
    first, second = (next_items(fit, new[0], 4) for fit, new in (plain, mixed))
    assert first.equals(second)


@pytest.mark.slow
def test_models_better_than_any_fitted_are_not_underrated(shared_data, quick_fit):
    responses = pd.read_csv(shared_data / "responses/arc_easy.csv", index_col=0)
    responses = responses.iloc[responses.mean(axis=1).argsort(), ::4]
    result, new = quick_fit(responses[:60]), responses[60:]
    result.attrs["convergence"] = "passed"
    asked = new * np.nan
    for name in new.index:
        for k in (10, 10, 15, 15):
            chosen = next_items(result, asked.loc[name], k)
            asked.loc[name, chosen] = new.loc[name, chosen]
    table, full = predict_scores(result, asked), new.mean(axis=1)
    assert_nominal(table, full)
    # The mean of 50 random items has a standard deviation of 0.07.
    assert abs((table["score"] - full).mean()) < 3 * 0.07 / np.sqrt(len(new))


@pytest.mark.slow
def test_intervals_hold_for_the_fitted_who_took_unequal_tests(shared_data):
    arguments = "SWE-bench Verified", str(shared_data)
    covered = [
        points_trials.unequal_tests(*arguments, k)[-1]["covered"] for k in range(4)
    ]
    assert np.mean(covered) > 0.9 - 3 * np.sqrt(0.09 / (4 * 134))
