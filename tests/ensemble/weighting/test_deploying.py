"""A weighing votes on new predictions, and is saved."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ensemble import (
    Weighing,
    load_ensemble,
    pruning_order,
    save_ensemble,
    weigh_predictions,
    weighted_vote,
)
from irt_models import DataWarning

SHORT = {"fit_options": {"chains": 2, "draws": 50, "tune": 50}, "seed": 0}
NAMES, LABELS = ["big", "mid", "small", "bad"], np.array(["cat", "dog"])


@pytest.fixture(scope="module")
def saved(noisy_copies):
    table, y = noisy_copies([0.1, 0.15, 0.2, 0.5])
    return pd.DataFrame(LABELS[table], columns=NAMES), LABELS[y]


@pytest.fixture(scope="module")
def weighing(saved):
    return weigh_predictions(*saved, prune_to=3, temperature=1.0, **SHORT)


def test_members_are_matched_by_name_and_gaps_cast_no_vote(weighing, saved):
    table = saved[0].rename(index="row {}".format)
    table = table.mask(np.arange(1200).reshape(300, 4) % 5 == 0)
    given = table[["small", "big", "mid"]].assign(note="ignored")
    expected = weighted_vote(table, weighing.weights, mask=table.notna())
    assert weighing.predict(given).equals(expected)
    shares = weighing.predict_proba(given)
    cats = (table == "cat") @ weighing.weights / (table.notna() @ weighing.weights)
    assert shares.columns.tolist() == ["cat", "dog"]
    assert shares["cat"].to_dict() == pytest.approx(cats.to_dict())
    assert weighing.predict(table.to_numpy()).tolist() == expected.tolist()


def test_what_is_missing_or_new_is_named(weighing, saved):
    table = saved[0][:3].copy()
    with pytest.raises(ValueError, match=r"lacks the member\(s\) 'mid'"):
        weighing.predict(table.drop(columns="mid"))
    with pytest.raises(ValueError, match="3 unnamed members but 4"):
        weighing.predict(table.to_numpy()[:, :3])
    with pytest.raises(ValueError, match="pass the same labels"):
        weighing.predict(table == "cat")
    table.iloc[0], table.iloc[1] = None, "eel"
    with pytest.warns(DataWarning) as caught:
        predicted = weighing.predict(table)
    assert predicted.isna().tolist() == [True, False, False] and predicted[1] == "eel"
    assert "'eel'" in str(caught[0].message) and "1 of 3 rows" in str(caught[1].message)


def test_probabilities_are_matched_by_model_class_and_row(saved):
    table, y = saved
    tables = {n: 0.1 + 0.8 * pd.get_dummies(table[n], dtype=float) for n in NAMES}
    weighing = weigh_predictions(tables, y, temperature=1.0, **SHORT)
    tables = {name: t.rename(index="r{}".format) for name, t in tables.items()}
    tables["mid"].iloc[:50] = np.nan
    totals = sum(weighing.weights[name] * t.fillna(0) for name, t in tables.items())
    tables["small"] = tables["small"].iloc[::-1, ::-1]
    found = weighing.predict_proba(dict(reversed(tables.items())))
    expected = totals.div(totals.sum(axis=1), axis=0)
    assert found.loc[expected.index].values == pytest.approx(expected.values)


@pytest.mark.parametrize("method", ["posterior-mean", "stacked"])
def test_free_answers_are_voted_on_row_by_row(method):
    y = [f"answer {i}" for i in range(60)]
    table = pd.DataFrame({"sure": y, "vague": [f"no {i}" for i in range(40)] + y[40:]})
    weighing = weigh_predictions(table, y, weight_method=method, **SHORT)
    new = pd.DataFrame({"vague": ["a", "b", "c"], "sure": ["z", None, "c"]})
    assert weighing.predict(new).tolist() == ["z", "b", "c"]
    assert weighing.predict_proba(new).idxmax(axis=1).tolist() == ["z", "b", "c"]


def test_columns_that_are_no_models_are_refused(saved):
    table, y = saved
    with pytest.raises(ValueError, match="column 'row' of predictions differs in"):
        weigh_predictions(table.assign(row=np.arange(len(table))), y)
    table = table.assign(truth=y)
    with pytest.raises(ValueError, match="'truth' of predictions is y itself"):
        weigh_predictions(table, table["truth"])


def test_an_empty_cell_is_a_masked_one_in_every_function(saved):
    table, y = saved
    mask = np.arange(1200).reshape(300, 4) % 5 != 0
    gappy = table.where(mask)
    assert weighted_vote(gappy).equals(weighted_vote(table, mask=mask))
    assert (pruning_order(gappy, y) == pruning_order(table, y, mask=mask)).all()
    masked = weigh_predictions(table, y, mask=mask, **SHORT)
    assert weigh_predictions(gappy, y, **SHORT).weights.equals(masked.weights)


def test_dates_as_labels_stay_dates(saved, tmp_path):
    days = pd.to_datetime(["2024-01-01", "2024-06-01"]).to_numpy()
    table, y = (days[(np.asarray(x) == "dog").astype(int)] for x in saved)
    save_ensemble(weigh_predictions(table, y, **SHORT), tmp_path)
    assert (load_ensemble(tmp_path).predict(table) == y).mean() > 0.9


@pytest.mark.parametrize("method", ["posterior-mean", "stacked"])
def test_predicting_needs_no_posterior(saved, method):
    weighing = weigh_predictions(*saved, weight_method=method, **SHORT)
    light = replace(weighing, result=None)
    assert light.predict_proba(saved[0]).equals(weighing.predict_proba(saved[0]))


@pytest.mark.parametrize(
    "options",
    [{}, {"weight_method": "stacked", "scoring": "balanced_accuracy"}, {"prune_to": 2}],
)
@pytest.mark.parametrize("is_plain", [False, True])
def test_a_weighing_comes_back_as_it_was(saved, options, is_plain, tmp_path):
    table, y = ((x == "cat") * 7 for x in map(np.asarray, saved)) if is_plain else saved
    weighing = weigh_predictions(table, y, **options, **SHORT)
    save_ensemble(weighing, tmp_path)
    loaded = load_ensemble(tmp_path)
    assert isinstance(loaded, Weighing)
    assert loaded.weights.equals(weighing.weights)
    assert loaded.result.identical(weighing.result)
    assert loaded.predict_proba(table).equals(weighing.predict_proba(table))
    assert loaded.predict(table).dtype == weighing.predict(table).dtype
    (tmp_path / "posterior.nc").write_bytes(b"")
    with pytest.raises(ValueError, match="cut off"):
        _ = load_ensemble(tmp_path).result


def test_sample_weights_decide_who_is_best():
    y = pd.Series(np.arange(200) % 2, np.arange(200) + 1000)
    early = np.arange(200) < 150
    table = pd.DataFrame({"early": y.where(early, 1 - y), "late": y.mask(early, 1 - y)})
    weights = pd.Series(np.where(early, 0.1, 5.0), y.index)[::-1]
    assert weigh_predictions(table, y, **SHORT).weights.idxmax() == "early"
    weighted = weigh_predictions(table, y, sample_weight=weights, **SHORT)
    assert weighted.weights.idxmax() == "late"
    zeros = weigh_predictions(table, y, sample_weight=1.0 * ~early, **SHORT)
    assert zeros.weights.equals(
        weigh_predictions(table[150:], y[150:], **SHORT).weights
    )


@pytest.mark.filterwarnings("error::irt_models.DataWarning")
@pytest.mark.parametrize(
    "retyped",
    [
        lambda table: table.assign(big=table["big"].str.upper()),
        lambda table: table.assign(big=" " + table["big"]),
        lambda table: dict(table.items()),
        lambda table: {name: column.tolist() for name, column in table.items()},
    ],
)
def test_another_spelling_or_a_dict_of_labels_weighs_the_same(weighing, saved, retyped):
    table, y = saved
    again = weigh_predictions(retyped(table), y, prune_to=3, temperature=1.0, **SHORT)
    pd.testing.assert_series_equal(again.weights, weighing.weights)
    assert list(again.predict(retyped(table))) == list(weighing.predict(table))


def test_a_plain_vote_asks_about_a_members_own_spelling(saved):
    with pytest.raises(ValueError, match="'CAT' and others 'cat'"):
        weighted_vote(saved[0].assign(big=saved[0]["big"].str.upper()))


def test_rows_that_a_member_lacks_are_gaps(weighing, saved):
    labels = saved[0][:6].set_axis(list("uvwxyz"))
    gappy = labels.assign(big=labels["big"][2:])
    expected = weighing.predict_proba(gappy)
    for tables in (
        dict(labels.items()),
        {name: pd.get_dummies(labels.stack()).xs(name, level=1) for name in labels},
    ):
        tables["big"] = tables["big"][:1:-1]
        pd.testing.assert_frame_equal(weighing.predict_proba(tables), expected)
    # Rows 0, 1, 2, ... of another length may have been renumbered.
    with pytest.raises(ValueError, match=r"\(4,\) for 'big'"):
        weighing.predict(dict(saved[0].items()) | {"big": saved[0]["big"][:4]})
