import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB

from ensemble import MarginPrunedClassifier, pruning_order, weighted_vote


def agreement(candidates, votes, y):
    return (candidates == votes.argmax(axis=1)[:, None]).sum(axis=0)


@pytest.fixture(scope="module")
def forest(data):
    X, y = data
    return RandomForestClassifier(15, random_state=0).fit(X[:60], y[:60])


@pytest.fixture(scope="module")
def table(forest, data):
    return np.column_stack([tree.predict(data[0][60:]) for tree in forest]).astype(int)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mm_constant": 2.0},
        {"measure": "con", "direction": "backward", "inclusive": True},
        {"measure": agreement},
    ],
)
def test_a_frozen_pool_is_pruned_on_all_the_data(forest, table, data, options):
    X, y = data[0][60:], data[1][60:]
    model = MarginPrunedClassifier(FrozenEstimator(forest), size=5, **options).fit(X, y)
    order = pruning_order(table, y, **options)
    assert (model.order_ == order).all()
    assert (model.selected_ == order[:5]).all()
    assert (model.predict(X) == weighted_vote(table[:, order[:5]])).all()


def test_auto_keeps_the_size_at_which_the_curve_peaks(forest, table, data):
    X, y = data[0][60:], data[1][60:]
    model = MarginPrunedClassifier(FrozenEstimator(forest), size="auto").fit(X, y)
    votes = [weighted_vote(table[:, model.order_[:k]]) for k in range(1, 16)]
    accuracy = np.mean(np.array(votes) == y, axis=1)
    assert model.pruning_curve_ == pytest.approx(accuracy)
    assert len(model.estimators_) == accuracy.argmax() + 1


def test_a_third_of_the_samples_is_set_aside(data):
    model = MarginPrunedClassifier([GaussianNB(), GaussianNB()], size=1).fit(*data)
    assert model.estimators_[0].class_count_.sum() == 100
    model.set_params(responses="cv").fit(*data)
    assert model.estimators_[0].class_count_.sum() == 150


def test_pruned_members_are_neither_kept_nor_evaluated(data):
    X, y = data
    members = [GaussianNB().fit(X[i : i + 20], y[i : i + 20]) for i in range(6)]
    model = MarginPrunedClassifier([FrozenEstimator(m) for m in members], size=2)
    expected = model.fit(X, y).predict(X)
    for position in model.order_[2:]:
        del members[position].theta_
    assert len(model.estimators_) == len(model.weights_) == 2
    assert (model.predict(X) == expected).all()


def test_out_of_bag_pruning_masks_the_bag(data):
    X, y = data
    forest = RandomForestClassifier(12, random_state=0)
    model = MarginPrunedClassifier(forest, size=4, responses="oob").fit(X, y)
    table = np.column_stack([tree.predict(X) for tree in forest.fit(X, y)]).astype(int)
    unseen = [~np.isin(np.arange(150), rows) for rows in forest.estimators_samples_]
    assert (model.order_ == pruning_order(table, y, mask=np.transpose(unseen))).all()


def test_a_small_pool_is_kept_whole_with_a_warning(data):
    with pytest.warns(UserWarning, match="30 members of a pool of 4"):
        assert len(MarginPrunedClassifier(n_estimators=4).fit(*data).weights_) == 4


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"size": 0.5}, "size is 0.5"),
        ({"direction": "up"}, "'up'"),
        ({"responses": "train"}, "memorise"),
    ],
)
def test_bad_settings_are_named(data, params, message):
    with pytest.raises(ValueError, match=message):
        MarginPrunedClassifier(**params).fit(*data)
