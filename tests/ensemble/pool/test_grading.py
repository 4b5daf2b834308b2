import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    LeaveOneGroupOut,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ensemble import MarginPrunedClassifier, response_matrix
from ensemble.pool.folds import make_splits
from ensemble.pool.pools import Pool
from ensemble.pool.training import Exam, train_pool


class Memoriser(ClassifierMixin, BaseEstimator):
    """Predicts True exactly where it has seen the first feature's value in training."""

    def fit(self, X, y):
        self.classes_, self.seen_ = np.unique(y), X[:, 0]
        return self

    def predict(self, X):
        return self.classes_[np.isin(X[:, 0], self.seen_).astype(int)]


def leaked(pool, ids, **options):
    """For each graded cell, whether the member had been trained on that id."""
    y = np.arange(len(ids)) % 2
    X = np.column_stack([ids, np.linspace(0, 1, len(ids))])  # no row is a copy
    right = response_matrix(pool, X, y, random_state=0, **options).values
    return np.where(y == 1, right, 1 - right)[~np.isnan(right)]


BAG = BaggingClassifier(Memoriser(), 4)


@pytest.mark.filterwarnings("ignore:Column 0 looks like a serial number")
@pytest.mark.parametrize("responses", ["auto", "cv", "holdout"])
@pytest.mark.parametrize(
    "pool",
    [[Memoriser()], BAG, BaggingClassifier(Memoriser(), 4, bootstrap=False)],
    ids=["list", "bag", "pasting"],
)
def test_no_member_is_graded_on_what_it_saw(pool, responses):
    ids = np.arange(60)
    assert leaked(pool, ids, responses=responses).mean() == 0
    assert leaked(pool, ids, responses="train").mean() > 0.5

    groups = ids // 4
    assert leaked(pool, groups, responses=responses, groups=groups).mean() == 0
    assert leaked(pool, groups, responses=responses).mean() > 0.5


@pytest.mark.parametrize(
    "cv", [KFold(4, shuffle=True, random_state=1), LeaveOneGroupOut()], ids=str
)
def test_cross_validation_equals_scikit_learns(data, cv):
    X, y = data
    groups = np.arange(len(y)) % 3 if isinstance(cv, LeaveOneGroupOut) else None
    member = make_pipeline(StandardScaler(), LogisticRegression())
    options = {"cv": cv, "groups": groups}
    expected = cross_val_predict(member, X, y, method="predict_proba", **options)

    chance = response_matrix([member], X, y, kind="probability", **options)
    assert chance.values[0] == pytest.approx(expected[np.arange(len(y)), y], abs=1e-6)
    right = response_matrix([member], X, y, **options)
    assert (right.values[0] == (expected.argmax(axis=1) == y)).all()


def test_splitters_that_skip_or_repeat_samples(data):
    X, y = data
    in_time = response_matrix([GaussianNB()], X, y, cv=TimeSeriesSplit(2))
    assert np.isnan(in_time.values[0]).tolist() == [True] * 50 + [False] * 100

    splits = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    both, first, second = (
        response_matrix([GaussianNB()], X, y, kind="probability", cv=cv).values
        for cv in (splits, splits[:2], splits[2:])
    )
    assert both == pytest.approx((first + second) / 2, abs=1e-6)


def test_out_of_bag_cells_reproduce_the_forests_own(data):
    X, y = data
    forest = RandomForestClassifier(50, max_depth=3, oob_score=True, random_state=0)
    chance = response_matrix(forest, X, y, kind="probability")
    expected = forest.fit(X, y).oob_decision_function_[np.arange(len(y)), y]
    assert chance.mean("respondent").values == pytest.approx(expected, abs=1e-6)


def test_a_frozen_pool_is_graded_on_every_sample_given(data):
    X, y = data
    member = KNeighborsClassifier().fit(X[:75], y[:75])
    right = response_matrix([FrozenEstimator(member)], X[75:], y[75:], responses="cv")
    assert (right.values[0] == (member.predict(X[75:]) == y[75:])).all()


def test_rows_and_columns_are_named(frame, data):
    rows = frame.set_axis([f"case {i}" for i in range(len(frame))])
    pool = [GaussianNB(), ("mine", GaussianNB()), GaussianNB(), LogisticRegression()]
    answers = response_matrix(pool, rows, data[1], cv=2)
    assert answers.dims == ("respondent", "item")
    assert answers.respondent.values.tolist() == [
        "gaussiannb_0",
        "mine",
        "gaussiannb_2",
        "logisticregression",
    ]
    assert answers["item"].values.tolist() == rows.index.tolist()


def test_folds_are_stratified_and_a_lone_row_trains_the_holdout():
    y = np.repeat([0, 1, 2, 3], [1, 20, 9, 1])
    splits = make_splits(3, None, y, None, np.random.default_rng(0))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    counts = np.array([np.bincount(y[test], minlength=4) for _, test in splits])
    assert np.ptp(counts, axis=0).max() == 1
    assert set(y[splits[0][0]]) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("pool", "options", "message"),
    [
        ("forest", {}, "'forest'.*'mixed', 'trees'"),
        ([], {}, r"pool is \[\]"),
        (GaussianNB(), {}, "a list of classifiers"),
        ([LinearRegression()], {}, "LinearRegression.* is not a classifier"),
        ([("a", GaussianNB()), ("a", GaussianNB())], {}, "named 'a'"),
        ([GaussianNB()], {"n_estimators": 5}, "n_estimators is 5 but the pool has 1"),
        ("mixed", {"n_estimators": 50}, "n_estimators is 50.*18"),
        ("trees", {"n_estimators": 0}, "n_estimators is 0"),
        ("mixed", {"responses": "oob"}, "'oob' needs"),
        ("mixed", {"responses": "test"}, "'test'.*'holdout'"),
        (ExtraTreesClassifier(2), {"responses": "oob"}, "bootstrap=True"),
        ("trees", {"responses": "oob", "groups": range(150)}, "groups"),
        ("mixed", {"groups": [1, 2]}, "150 samples but 2 groups"),
        ("mixed", {"cv": 1}, "cv is 1"),
        ("mixed", {"cv": [([0, 1, 2], [2, 3])]}, "also trains on"),
        ("mixed", {"kind": "score"}, "'score'.*'probability'"),
    ],
)
def test_bad_options_are_named(data, pool, options, message):
    with pytest.raises(ValueError, match=message):
        response_matrix(pool, *data, **options)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, 0], "4 samples but 3 labels"),
        (["a"] * 4, r"one class only \('a'\)"),
        (pd.Series(["a", None, "b", "a"]), "1 missing labels.*position 1"),
        (pd.Series([1, 2, None, 1], dtype="Int64"), "1 missing labels.*position 2"),
        (["a", 1, "a", 1], "mixes labels"),
        ([0.1, 0.2, 0.3, 0.4], "continuous"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(ValueError, match=message):
        response_matrix("trees", np.eye(4), y)


LEAVES = {"min_samples_leaf": 8, "n_estimators": 3}


@pytest.mark.parametrize(
    "bag",
    [
        RandomForestClassifier(class_weight="balanced", **LEAVES),
        RandomForestClassifier(class_weight="balanced_subsample", **LEAVES),
        ExtraTreesClassifier(class_weight={"rare": 9, "common": 1}, **LEAVES),
        BaggingClassifier(LogisticRegression(class_weight="balanced"), 3),
        BaggingClassifier(KNeighborsClassifier(), 3, max_features=2),
    ],
)
def test_a_fold_trains_a_member_as_its_bag_did(data, bag):
    X, y = data[0], np.where(np.arange(150) % 7, "common", "rare")
    rows = np.arange(150)
    exam = Exam(X, y, np.unique(y), soft=True)
    pool = Pool(bag=bag.set_params(random_state=0))
    sittings = train_pool(pool, exam, [(rows, rows)] * 2, None)
    for retrained, kept in zip(sittings[:3], sittings[3:], strict=True):
        assert retrained.votes == pytest.approx(kept.votes, abs=1e-4)


@pytest.fixture(scope="module")
def rare():
    rng = np.random.default_rng(0)
    y = np.where(np.arange(600) < 36, "rare", "common")
    return rng.normal(size=(600, 3)) + (y == "rare")[:, None], y


BALANCED = RandomForestClassifier(4, class_weight="balanced", min_samples_leaf=10)


def test_a_balanced_forest_is_graded_on_every_row(rare):
    X, y = rare
    right = response_matrix(BALANCED, X, y, n_estimators=12, random_state=0).values
    assert not np.isnan(right).any()
    # The recall of the forest's own trees on new rows; 36 rows give an SE under 0.08.
    new = np.random.default_rng(1).normal(size=(2000, 3)) + 1
    forest = clone(BALANCED).set_params(n_estimators=12, random_state=0).fit(X, y)
    recall = np.mean([tree.predict(new) for tree in forest])
    assert right[:, y == "rare"].mean() == pytest.approx(recall, abs=0.16)
    with pytest.raises(ValueError, match=r"class_weight='balanced'.*responses='cv'"):
        response_matrix(BALANCED, X, y, responses="oob")


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["irt", "margin"])
def test_a_weighted_bootstrap_is_not_graded_out_of_bag(quick, rare, estimator):
    X, y = rare

    def fit(pool, responses, weights=None):
        model = quick() if estimator == "irt" else MarginPrunedClassifier(size=2)
        model.set_params(pool=pool, n_estimators=4, responses=responses)
        return model.fit(X, y, sample_weight=weights)

    heavy = np.where(y == "rare", 30, 1)
    for pool, weights, cause in ((BALANCED, None, "class"), ("trees", heavy, "sample")):
        assert fit(pool, "auto", weights).responses_ == "cv"
        with pytest.raises(ValueError, match=f"{cause}_weight.* weights the bootstrap"):
            fit(pool, "oob", weights)
    even = RandomForestClassifier(class_weight="balanced_subsample")
    assert fit(even, "auto", np.full(600, 2)).responses_ == "oob"


def test_no_temperature_is_chosen_on_what_a_weighted_bootstrap_left_out(quick, rare):
    assert quick(BALANCED, responses="train").fit(*rare).temperature_ == 1


def test_a_class_that_was_oversampled_is_graded(rare):
    rows = np.r_[np.repeat(np.arange(5), 20), 36:600]
    X, y = rare[0][rows], rare[1][rows]
    options = {"n_estimators": 3, "random_state": 0}
    assert response_matrix("trees", X, y, **options).notnull().all()
    with pytest.raises(ValueError, match="classes 'rare' is out of bag"):
        response_matrix("trees", X, y, responses="oob", **options)


def test_soft_voters_are_pruned_on_their_probabilities(data):
    X = data[0]
    never = FixedThresholdClassifier(LogisticRegression(), threshold=1.0)
    pool = [("never", never), ("stump", DecisionTreeClassifier(max_depth=1))]
    for voting, best in (("hard", "stump"), ("soft", "never")):
        model = MarginPrunedClassifier(pool, size=1, voting=voting, random_state=0)
        assert model.fit(X, X.sum(axis=1) > 0).member_names_ == [best]
