"""Weighing with no labels or a few, from wide tables and from long ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import diagnostics
from ensemble import (
    load_ensemble,
    save_ensemble,
    weigh_predictions,
    weight_intervals,
    weighted_vote,
)
from irt_models import DataWarning

SEVEN = [0.6, 0.65, 0.7, 0.72, 0.75, 0.78, 0.8]


def voters(accuracies, n=1_000, n_classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y, shape = rng.integers(n_classes, size=n), (n, len(accuracies))
    slips = (rng.random(shape) > accuracies) * rng.integers(1, n_classes, shape)
    table = pd.DataFrame((y[:, None] + slips) % n_classes).add_prefix("v")
    return table, pd.Series(y)


def long(table):
    table = table.rename_axis("item").reset_index()
    return table.melt("item", var_name="voter", value_name="label").dropna()


def accuracy(weighing, table, y):
    return np.mean(weighing.predict(table) == y)


def test_agreement_finds_the_good_voters():
    truth = [0.9, 0.5, 0.55, 0.85, 0.45]
    table, y = voters(truth, 2_000)
    weighing = weigh_predictions(table, seed=0)
    assert accuracy(weighing, table, y) > np.mean(weighted_vote(table) == y) + 0.04
    found = weighing.accuracy
    assert list(found) == ["accuracy", "lower", "upper"]
    counted = table.eq(y, axis=0).mean().to_numpy()
    assert found["accuracy"].to_numpy() == pytest.approx(counted, abs=0.03)
    board = diagnostics.leaderboard(weighing.result)
    assert list(board.index[:2]) == ["v0", "v3"] and weighing.distinguishable
    assert board["score"][found.index].to_numpy() == pytest.approx(found["accuracy"])
    weights = weight_intervals(weighing.result, temperature=weighing.temperature)
    assert weights["weight"].to_numpy() == pytest.approx(weighing.weights)
    with pytest.raises(ValueError, match="votes without labels"):
        diagnostics.item_table(weighing.result)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("copied", ["v0", "v6"])
def test_five_copies_count_about_once(n_classes, noise, copied):
    table, y = voters(SEVEN, 1_000, n_classes, seed=5)
    slips = np.random.default_rng(1).random((5, len(y))) < noise
    copies = {f"c{k}": (table[copied] + s) % n_classes for k, s in enumerate(slips)}
    crowded = table.assign(**copies)
    before, after = (weigh_predictions(t, seed=0) for t in (table, crowded))
    assert accuracy(after, crowded, y) > accuracy(before, table, y) - 0.02
    together = after.weights[[copied, *copies]].sum()
    assert together == pytest.approx(before.weights[copied], rel=0.5)


def test_a_few_labels_show_shared_mistakes():
    table, consensus = voters([0.9] * 6, 1_500, 2)
    y = consensus ^ (np.random.default_rng(1).random(1_500) < 0.35)
    table["lone"] = y ^ (np.random.default_rng(2).random(1_500) < 0.08)
    blind = weigh_predictions(table, seed=0)
    told = weigh_predictions(table, y.where(y.index % 25 == 0), seed=0)
    true = np.mean(table["v0"] == y)
    assert blind.accuracy["accuracy"]["v0"] > true + 0.2
    assert told.accuracy["accuracy"]["v0"] == pytest.approx(true, abs=0.12)  # 2 SE
    assert accuracy(blind, table, y) < 0.7 and accuracy(told, table, y) > 0.85
    some = weigh_predictions(table, y[::25], seed=0)
    assert some.weights.equals(told.weights) and list(some.classes) == [0, 1]


@pytest.mark.parametrize("n_labels", [0, 30, 200])
def test_long_and_wide_tables_agree_and_are_saved(n_labels, tmp_path):
    table, y = voters(SEVEN, 200)
    table, y = table.map("abc".__getitem__), y.map("abc".__getitem__)
    table.iloc[1::3, 2] = None
    wide = weigh_predictions(table, y.where(y.index < n_labels), seed=0)
    weighing = weigh_predictions(long(table), y[:n_labels].to_dict(), seed=0)
    expected = wide.predict_proba(table).to_numpy()
    save_ensemble(weighing, tmp_path)
    loaded = load_ensemble(tmp_path)
    assert loaded.accuracy.equals(weighing.accuracy)
    assert loaded.result["posterior"].equals(weighing.result["posterior"])
    for new in (table.iloc[:, ::-1], long(table).sample(frac=1, random_state=0)):
        found = loaded.predict_proba(new).sort_index()
        assert list(found) == ["a", "b", "c"]
        assert found.to_numpy() == pytest.approx(expected, abs=1e-3)
        assert loaded.predict(new).sort_index().tolist() == list(found.idxmax(axis=1))
    if n_labels == 200:
        ends = binomtest(sum(table["v0"] == y), 200).proportion_ci(0.9, "wilson")
        assert wide.accuracy.loc["v0", ["lower", "upper"]].tolist() == pytest.approx(
            ends
        )


def test_predicting_loads_no_sampler(tmp_path, python):
    table, y = voters(SEVEN, 100)
    save_ensemble(weigh_predictions(table, y[::5], seed=0), tmp_path)
    code = """
        import sys, numpy
        from ensemble import load_ensemble
        load_ensemble(sys.argv[1]).predict(numpy.ones((2, 7), int))
        print({"pymc", "arviz", "numba", "pytensor"} & set(sys.modules))
    """
    assert python(code, tmp_path).stdout.strip() == "set()"


def test_a_large_sparse_table_stays_sparse():
    rng = np.random.default_rng(0)
    item, y = np.arange(150_000) // 3, rng.integers(2, size=50_000)
    label = y[item] ^ (rng.random(len(item)) < 0.2)
    votes = pd.DataFrame({"task": item, "label": label})
    votes["worker"] = rng.integers(4_000, size=len(item))
    weighing = weigh_predictions(votes, seed=0, fit_options={"draws": 100})
    assert accuracy(weighing, votes, y) > 0.88  # the majority's is 0.896


def test_new_voters_labels_and_silent_items():
    weighing = weigh_predictions(voters(SEVEN, 300)[0], seed=0)
    new = {"item": [*"ppqrs"], "voter": ["v0", "v6", "new", "v1", "v1"]}
    new = pd.DataFrame(new | {"label": [0, 1, 2, 7, None]})
    with pytest.warns(DataWarning) as caught:
        predicted, shares = weighing.predict(new), weighing.predict_proba(new)
    assert len(caught) == 4 and predicted[:3].tolist() == [1, 2, 7]
    assert pd.isna(predicted["s"]) and shares.iloc[0, -1] == 0
    with pytest.raises(ValueError, match="None of the voters"):
        weighing.predict(new.assign(voter=range(5)))


@pytest.mark.parametrize("n_classes", [60, 5_000])
@pytest.mark.parametrize("step", [0, 20])
def test_many_classes_and_free_answers(n_classes, step, tmp_path):
    truth = [0.85, 0.4, 0.6]
    table, y = voters(truth, 600, n_classes)
    weighing = weigh_predictions(table, y[::step] if step else None, seed=0)
    assert (weighing.classes is None) == (n_classes > 60)
    assert weighing.accuracy["accuracy"].to_numpy() == pytest.approx(truth, abs=0.08)
    save_ensemble(weighing, tmp_path)
    assert accuracy(load_ensemble(tmp_path), table, y) > 0.85
    shares = weighing.predict_proba(table)
    assert shares.sum(axis=1).to_numpy() == pytest.approx(1)
    assert shares.idxmax(axis=1).tolist() == weighing.predict(table).tolist()


def test_probabilities_count_by_their_likeliest_class():
    table, _ = voters(SEVEN, 100)
    soft = {name: 0.1 + 0.7 * np.eye(3)[column] for name, column in table.items()}
    weighing = weigh_predictions(soft, seed=0)
    assert weighing.weights.equals(weigh_predictions(table, seed=0).weights)
    assert weighing.predict(soft).equals(weighing.predict(table))


TABLE, Y = voters(SEVEN[:4], 60)


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (TABLE[["v0", "v1"]], {}, "at least three voters"),
        (TABLE[["v0", "v1"]].assign(twin=TABLE["v0"]), {}, "there are 2, less copies"),
        (long(TABLE).assign(item=range(240)), {}, "share no item"),
        (TABLE[["v0", "v1"]].assign(idle=0), {}, "there are 2, less copies, constant"),
        (TABLE * 0 + [0, 1, 0, 1], {}, "there are 0, less copies, constant"),
        (TABLE.assign(id=range(60)), {}, "'id' of predictions mostly holds"),
        (TABLE / 7, {}, "not probabilities or scores"),
        (TABLE * 0, {}, "two classes"),
        (TABLE, {"prune_to": 2}, "prune_to needs a true label"),
        (TABLE, {"sampler": "metropolis"}, "choose one of 'auto', 'nuts'"),
        (TABLE, {"fit_options": {"thin": 2}}, "'thin'"),
        (TABLE, {"y": [0, None]}, "2 labels but predictions has 60"),
        (long(TABLE), {"y": Y.to_numpy()}, "names no items"),
        (long(TABLE), {"y": {"x": 1}}, "index it by item"),
        (long(TABLE), {"y": long(TABLE)["label"]}, "several labels"),
        (long(TABLE).assign(voter=None), {}, "has no item or no voter"),
    ],
)
def test_what_cannot_be_weighed_is_named(table, arguments, message):
    with pytest.raises(ValueError, match=message):
        weigh_predictions(table, **arguments)


def test_the_default_weighs_by_class_where_that_clearly_helps():
    table, y = voters([0.75, 0.7, 0.65], 600, 4)
    assert weigh_predictions(table[:200], y[:200], seed=0).item_model is None
    table = (table + 1) % 4  # each names the next class, which confusions undo
    default, plain = (
        weigh_predictions(table[:200], y[:200], seed=0, weight_method=method)
        for method in ("auto", "posterior-mean")
    )
    assert (default.weight_method, plain.weight_method) == ("stacked", "posterior-mean")
    assert default.weights.equals(plain.weights)
    new = table[200:], y[200:]
    assert accuracy(default, *new) > accuracy(plain, *new) + 0.1


@pytest.mark.parametrize(("first", "step"), [(0, 1), *((k, 9) for k in range(9))])
def test_good_models_beside_weak_ones_are_no_copies(shared_data, first, step):
    table = pd.read_csv(shared_data / "votes" / "glue_sst2.csv.gz")
    votes, y = table.filter(regex=r"m\d").iloc[:, first::step], table["truth"]
    found = accuracy(weigh_predictions(votes, seed=0), votes, y)
    assert found > np.mean(weighted_vote(votes) == y) - 0.01


def test_near_copies_of_a_weak_voter_do_not_outvote_good_ones_who_are_as_alike():
    table, easy = voters([0.96] * 6 + [0.88], 1_000, 2)
    rng = np.random.default_rng(1)
    table["v6"] ^= rng.random(1_000) < 0.08
    copies = {f"c{k}": table["v6"] ^ (rng.random(1_000) < 0.03) for k in range(5)}
    weighing = weigh_predictions(table := table.assign(**copies), seed=0)
    parts = diagnostics.leaderboard(weighing.result)["counts_as"][table.columns]
    assert parts.tolist() == pytest.approx([1] * 6 + [1 / 6] * 6)
    counted = table.eq(easy, axis=0).mean().to_numpy()
    assert weighing.accuracy["accuracy"].to_numpy() == pytest.approx(counted, abs=0.01)


def test_near_copies_of_a_coin_count_once_among_voters_worse_than_chance():
    table, y = voters([0.5, 0.3, 0.3, 0.85, 0.8, 0.8, 0.6], 150, 2)
    slips = np.random.default_rng(1).random((5, 150)) < 0.05
    crowded = table.assign(**{f"c{k}": table["v0"] ^ s for k, s in enumerate(slips)})
    before, after = (weigh_predictions(t, seed=0) for t in (table, crowded))
    assert accuracy(after, crowded, y) > accuracy(before, table, y) - 0.02


def test_runs_of_one_voter_count_once_without_the_voter():
    table, _ = voters(SEVEN, 1_000, 2)
    slips, source = np.random.default_rng(1).random((6, 1_000)) < 0.04, table.pop("v0")
    table = table.assign(**{f"c{k}": source ^ s for k, s in enumerate(slips)})
    board = diagnostics.leaderboard(weigh_predictions(table, seed=0).result)
    assert board["counts_as"].sum() == pytest.approx(7)


@pytest.mark.parametrize("n_classes", [2, 60])
@pytest.mark.parametrize(("rare", "noise"), [(0, 0), (0, 0.05), (0.01, 0.01)])
def test_all_but_constant_voters_have_no_say(n_classes, rare, noise):
    table, y = voters([0.9, 0.85, 0.8], 300, n_classes)
    rng = np.random.default_rng(1)
    source = rng.random(300) < rare
    idle = {name: 1 * (source ^ (rng.random(300) < noise)) for name in "abcdef"}
    crowded = table.assign(**idle)
    before, after = (weigh_predictions(t, seed=0) for t in (table, crowded))
    assert after.weights.tolist() == pytest.approx([*before.weights, *[0] * 6])
    if n_classes == 2:  # or else their labels are among an item's possible answers
        assert after.predict_proba(crowded).equals(before.predict_proba(table))
    assert accuracy(after, crowded, y) >= accuracy(before, table, y)
    counted = np.mean(crowded["a"] == y)
    assert after.accuracy["accuracy"]["a"] == pytest.approx(counted, abs=0.04)
    alone = crowded[:1].assign(v0=None, v1=None, v2=None)
    assert after.predict_proba(alone).sum(axis=1).tolist() == pytest.approx([1])


def test_constant_voters_have_no_say_with_labels_either():
    table, y = voters([0.9, 0.8], 300, 2)
    crowded = table.assign(a=0, b=0, c=0)
    before, after = (weigh_predictions(t, y[::10], seed=0) for t in (table, crowded))
    assert after.predict_proba(crowded).equals(before.predict_proba(table))


def test_a_voter_who_speaks_only_for_one_class_and_rightly_is_heard():
    table, y = voters([0.7, 0.7, 0.7], 600, 2)
    rule = pd.Series(1, table.index).where((y == 1) ^ (table.index % 20 == 0))
    weighing = weigh_predictions(table.assign(rule=rule), seed=0)
    assert weighing.weights["rule"] > 0.1


@pytest.mark.parametrize("shared", [0, 0.08])
def test_intervals_without_labels_allow_for_shared_mistakes(shared):
    table, consensus = voters(SEVEN, 5_000, 4)
    y = consensus.mask(np.random.default_rng(1).random(5_000) < shared, -1)
    found = weigh_predictions(table, seed=0).accuracy
    assert table.eq(y, axis=0).mean().between(found["lower"], found["upper"]).all()
    assert (found["upper"] - found["lower"]).max() < 0.4
