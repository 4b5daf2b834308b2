"""Members made of other estimators get weights, and never rows that would leak."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from ensemble import (
    MarginPrunedClassifier,
    load_ensemble,
    response_matrix,
    save_ensemble,
)
from ensemble.pool import sized
from ensemble.pool.parts import splitting_part

X, Y = make_classification(200, 5, flip_y=0.3, random_state=0)
WEIGHTS = np.random.default_rng(0).lognormal(0, 1.2, 200)
FOLDS = KFold(3, shuffle=True, random_state=0)


def composites(ask):
    """Members by name. `ask(part, wanted)` may state a part's request for weights."""

    def tree():
        return ask(DecisionTreeClassifier(max_depth=3, random_state=0))

    def scaled(last):
        return Pipeline([("scale", ask(StandardScaler(), False)), ("last", last)])

    def search(model, key, **options):
        return GridSearchCV(model, {key: [1, 3, None]}, cv=FOLDS, **options)

    def pair():
        return [("tree", tree()), ("bayes", ask(GaussianNB()))]

    def tuned(model):
        scoring = ask("balanced_accuracy")
        return TunedThresholdClassifierCV(
            model, scoring=scoring, cv=FOLDS, thresholds=9, random_state=0
        )

    def linear():
        return ask(LogisticRegression())

    several = {"a": ask("accuracy"), "b": ask("roc_auc")}
    choice = {"last": [tree(), linear()]}

    def default(wanted=True):
        return None if ask is unasked else ask("accuracy", wanted)

    selector = RFECV(ask(LogisticRegression(), False), cv=2, scoring=default(False))
    return {
        "search": search(tree(), "max_depth"),
        "stack": StackingClassifier(pair(), linear(), cv=FOLDS),
        "vote": VotingClassifier(pair(), voting="soft"),
        "one against the rest": OneVsRestClassifier(linear()),
        "threshold": tuned(linear()),
        "piped search": scaled(search(tree(), "max_depth")),
        "piped threshold": scaled(tuned(linear())),
        "searched pipe": search(
            scaled(tree()), "last__max_depth", scoring=several, refit="b"
        ),
        "searched steps": GridSearchCV(
            scaled(tree()), choice, cv=FOLDS, scoring=ask("neg_brier_score")
        ),
        "searched vote": search(
            VotingClassifier(pair(), voting="soft"),
            "tree__max_depth",
            scoring=default(),
        ),
        "calibrated pipe": ask(CalibratedClassifierCV(scaled(linear()), cv=FOLDS)),
        "stacked search": StackingClassifier(
            [("a", search(tree(), "max_depth")), ("b", scaled(linear()))],
            scaled(linear()),
            cv=FOLDS,
        ),
        "selected": make_pipeline(selector, OneVsRestClassifier(linear())),
    }


def unasked(part, wanted=True):
    return part


def asked(part, wanted=True):
    if isinstance(part, str):
        return get_scorer(part).set_score_request(sample_weight=wanted)
    if hasattr(part, "score"):
        part.set_score_request(sample_weight=wanted)
    return part.set_fit_request(sample_weight=wanted)


def pooled(pool, weights=WEIGHTS, **params):
    """An ensemble whose members are trained once, on X, and graded on further rows."""
    rows = np.r_[:200, :10]
    split = np.split(np.arange(210), [200])
    model = MarginPrunedClassifier(pool, size=1, cv=[split], random_state=0)
    return model.set_params(**params).fit(X[rows], Y[rows], sample_weight=weights[rows])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("name", composites(unasked))
def test_a_member_is_what_it_would_be_if_fitted_alone(name, routing):
    with config_context(enable_metadata_routing=True):
        member = composites(asked)[name]
        alone = clone(member).fit(X, Y, sample_weight=WEIGHTS)
    if not routing:
        member = composites(unasked)[name]
    with config_context(enable_metadata_routing=routing):
        (fitted,) = pooled([member]).estimators_
    assert fitted.predict_proba(X) == pytest.approx(alone.predict_proba(X))
    if isinstance(alone, Pipeline):
        fitted, alone = fitted[-1], alone[-1]
    for found in ("best_score_", "best_threshold_"):
        assert getattr(fitted, found, 0) == pytest.approx(getattr(alone, found, 0))


@pytest.mark.slow
@pytest.mark.parametrize("routing", [False, True])
def test_weighted_members_are_saved(tmp_path, routing):
    with config_context(enable_metadata_routing=routing):
        members = composites(asked if routing else unasked)
        pool = [members[name] for name in ("piped threshold", "searched pipe")]
        model = pooled(pool, size=2, voting="soft")
    save_ensemble(model, tmp_path)
    loaded = load_ensemble(tmp_path)
    assert loaded.predict_proba(X) == pytest.approx(model.predict_proba(X))


def test_the_users_own_member_is_left_without_requests():
    member = composites(unasked)["searched steps"]
    pooled([member])
    assert member.scoring == "neg_brier_score"
    for part in (*member.estimator, *member.param_grid["last"]):
        assert not hasattr(part, "_metadata_request")


def test_a_search_may_decline_the_weights():
    with config_context(enable_metadata_routing=True):
        member = composites(lambda part, wanted=True: asked(part, False))["search"]
        (fitted,) = pooled([member]).estimators_
    assert fitted.best_score_ == member.fit(X, Y).best_score_


def test_members_that_routing_cannot_reach_get_the_weights_by_name():
    boost = AdaBoostClassifier(n_estimators=3, random_state=0)
    frozen = FrozenEstimator(KNeighborsClassifier().fit(X[:50], Y[:50]))
    for member in (
        GridSearchCV(boost, {"learning_rate": [0.1, 1]}, cv=FOLDS),
        StackingClassifier([("a", boost), ("b", frozen)], cv=FOLDS),
    ):
        (fitted,) = pooled([member]).estimators_
        member.fit(X, Y, sample_weight=WEIGHTS)
        assert fitted.predict_proba(X) == pytest.approx(member.predict_proba(X))


NEAR = KNeighborsClassifier()
NEAR_SEARCH = GridSearchCV(NEAR, {"n_neighbors": [1, 25]}, cv=FOLDS)


@pytest.mark.parametrize(
    ("member", "part"),
    [
        (NEAR_SEARCH, "GridSearchCV"),
        (OneVsRestClassifier(NEAR_SEARCH), "GridSearchCV"),
        (CalibratedClassifierCV(NEAR), "CalibratedClassifierCV"),
        (StackingClassifier([("a", NEAR), ("b", GaussianNB())]), "StackingClassifier"),
        (make_pipeline(TargetEncoder(), NEAR), "TargetEncoder"),
    ],
)
def test_one_that_splits_and_takes_no_weights_is_refused(member, part):
    with pytest.raises(ValueError, match=f"'mine'.*splits of its {part}"):
        pooled([("mine", member), GaussianNB()])


def test_routing_lets_a_search_weigh_only_its_scores():
    with config_context(enable_metadata_routing=True):
        member = clone(NEAR_SEARCH).set_params(scoring=asked("accuracy"))
        (fitted,) = pooled([member]).estimators_
        assert fitted.best_score_ == member.fit(X, Y, sample_weight=WEIGHTS).best_score_


def test_one_that_does_not_split_gets_repeated_rows():
    vote = VotingClassifier([("a", NEAR), ("b", GaussianNB())])
    weights = np.tile([3, 1], 100) / 2
    (fitted,) = pooled([vote], weights).estimators_
    repeated = np.repeat(Y, np.tile([2, 0], 100))  # 1.5 rounds up, and 0.5 pays for it
    assert (fitted.estimators_[1].class_count_ == np.bincount(repeated)).all()


@pytest.mark.parametrize(
    ("member", "setting"),
    [
        (MLPClassifier(), {"early_stopping": True}),
        (SGDClassifier(), {"early_stopping": True}),
        (GradientBoostingClassifier(), {"n_iter_no_change": 3}),
        (RandomForestClassifier(), {"oob_score": True}),
        *[(SVC(), {"probability": True})] * ("probability" in SVC().get_params()),
    ],
)
def test_the_settings_that_hold_rows_out(member, setting):
    vote = VotingClassifier([("a", NEAR), ("b", member)])
    assert splitting_part(vote, 200) is None
    member.set_params(**setting)
    assert splitting_part(vote, 200) == type(member).__name__


def test_the_network_stops_early_only_on_rows_that_are_not_repeated(monkeypatch):
    monkeypatch.setattr(sized, "ROWS_TO_STOP_EARLY", 100)
    monkeypatch.setattr(sized, "MOST_EPOCHS", 1)
    with pytest.warns(UserWarning, match="Maximum iterations"):
        network = sized.Network(0).fit(X, Y, WEIGHTS).model_
    assert network.early_stopping == has_fit_parameter(network, "sample_weight")


class Splitter(ClassifierMixin, BaseEstimator):
    """Stands for a classifier that cross-validates, and refuses repeated rows."""

    def __init__(self, cv=3):
        self.cv = cv

    def fit(self, X, y, sample_weight=None):
        assert len(np.unique(X, axis=0)) == len(X)
        self.classes_, self.rows_, self.weights_ = np.unique(y), X, sample_weight
        return self

    def predict(self, X):
        return np.isin(X[:, 0], self.rows_[:, 0]).astype(int)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("weights", [None, 1 + 9 * Y], ids=["plain", "weighted"])
def test_a_bag_gives_its_draws_as_weights_to_members_that_split(weights, routing):
    bag = BaggingClassifier(make_pipeline(Splitter()), 3)
    with config_context(enable_metadata_routing=routing):
        model = MarginPrunedClassifier(bag, size=3, responses="cv", random_state=0)
        model.fit(X, Y, sample_weight=weights)
    for member in model.estimators_:
        last = member.estimator[-1]
        labels = Y[np.isin(X[:, 0], last.rows_[:, 0])]
        assert last.weights_.sum() == 200
        share = np.average(Y, weights=weights)
        assert np.average(labels, weights=last.weights_) == pytest.approx(
            share, abs=4 * np.sqrt(share * (1 - share) / 200)
        )


def test_a_bagged_search_equals_the_search_on_its_draws():
    search = composites(unasked)["search"]
    bag = BaggingClassifier(search, 2, random_state=0)
    chance = response_matrix(bag, X, Y, kind="probability").values
    trees = BaggingClassifier(search.estimator, 2, random_state=0).fit(X, Y)
    for j, drawn in enumerate(trees.estimators_samples_):
        rows, counts = np.unique(drawn, return_counts=True)
        with config_context(enable_metadata_routing=True):
            alone = composites(asked)["search"]
            alone.set_params(estimator__random_state=trees[j].random_state)
            alone.fit(X[rows], Y[rows], sample_weight=counts)
        expected = alone.predict_proba(X)[np.arange(200), Y]
        expected[rows] = np.nan
        assert chance[j] == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_a_splitter_is_seen_under_any_name():
    class Tuned(ClassifierMixin, BaseEstimator):
        def __init__(self, folds=FOLDS):
            self.folds = folds

        def fit(self, X, y):
            raise AssertionError("It was given repeated rows.")

        predict = Splitter.predict

    with pytest.raises(ValueError, match="splits of its Tuned"):
        pooled([Tuned(), GaussianNB()])


@pytest.mark.parametrize("weights", [np.ones(200), WEIGHTS], ids=["plain", "weighted"])
def test_a_bag_among_the_members_repeats_no_rows_for_a_search(weights):
    bag = BaggingClassifier(composites(unasked)["search"], 2)
    with pytest.raises(ValueError, match=r"GridSearchCV\. Pass the bag itself"):
        pooled([make_pipeline(StandardScaler(), bag), GaussianNB()], weights)


def test_a_bag_among_the_members_may_draw_without_repeats():
    bag = BaggingClassifier(make_pipeline(Splitter()), 2, max_samples=0.6)
    pooled([bag.set_params(bootstrap=False)], np.ones(200))


def test_a_bag_of_searches_that_take_no_weights_must_not_bootstrap():
    bag = BaggingClassifier(NEAR_SEARCH, 2)
    with pytest.raises(ValueError, match=r"GridSearchCV.*bootstrap=False"):
        response_matrix(bag, X, Y)
    bag.set_params(bootstrap=False, max_samples=0.6)
    assert response_matrix(bag, X, Y, cv=2).notnull().all()
