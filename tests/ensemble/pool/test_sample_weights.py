"""Sample weights and routed metadata reach the members, the grading and the search."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensemble import MarginPrunedClassifier, mixed_pool, pruning_curve, pruning_order
from ensemble.data.sample_weights import resampled_rows

WEIGHTS = np.random.default_rng(0).integers(0, 4, 150).astype(float)


@pytest.fixture(params=["irt", "margin"])
def make(request, quick):
    def margin(pool, **params):
        defaults = {"size": 2, "voting": "soft", "responses": "cv", "random_state": 0}
        return MarginPrunedClassifier(pool, **(defaults | params))

    return quick if request.param == "irt" else margin


@pytest.mark.parametrize("pool", ["mixed", "trees", RandomForestClassifier()])
def test_a_row_of_weight_zero_has_no_influence(make, data, pool):
    (X, y), kept = data, WEIGHTS > 0
    spoilt = np.where(kept[:, None], X, 1e6), np.where(kept, y, 9)
    model = make(pool, n_estimators=4).fit(*spoilt, sample_weight=WEIGHTS)
    without = make(pool, n_estimators=4).fit(X[kept], y[kept], None, WEIGHTS[kept])
    assert (model.predict_proba(X) == without.predict_proba(X)).all()


def test_splits_that_name_their_rows_lose_those_of_weight_zero(quick, data):
    (X, y), kept, folds = data, WEIGHTS > 0, np.arange(150) % 3
    expected = quick(cv=PredefinedSplit(folds[kept])).fit(X[kept], y[kept])
    for cv in (PredefinedSplit(folds), list(PredefinedSplit(folds).split())):
        model = quick(cv=cv).fit(X, y, sample_weight=kept)
        assert (model.weights_ == expected.weights_).all()
        assert (model.result_["observed_data"]["item"] == np.flatnonzero(kept)).all()


def test_members_are_trained_with_the_weights_or_resampled(make, frame, data):
    y, weights = data[1], np.where(data[1] == 0, 8.0, 1.0)
    pool = [
        ("piped", make_pipeline(StandardScaler(), LogisticRegression())),
        ("near", KNeighborsClassifier()),
    ]
    model = make(pool).fit(frame, y, sample_weight=pd.Series(weights))
    fitted = dict(zip(model.member_names_, model.estimators_, strict=True))
    peer = pool[0][1].fit(frame, y, logisticregression__sample_weight=weights)
    assert fitted["piped"][-1].coef_ == pytest.approx(peer[-1].coef_)
    assert np.mean(fitted["near"]._y == 0) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("pool", ["mixed", "trees"])
def test_built_in_members_follow_the_weights(make, pool):
    X, y = np.random.default_rng(0).normal(size=(200, 2)).round(), np.arange(200) % 2
    model = make(pool, n_estimators=6).fit(X, y, sample_weight=1 + 19 * y)
    assert all(member.predict(X).mean() > 0.8 for member in model.estimators_)


def test_the_weights_decide_the_grading(make, data):
    y = (np.arange(150) < 110).astype(int)
    pool = [
        (str(c), FrozenEstimator(DummyClassifier(strategy="constant", constant=c)))
        for c in (0, 1)
    ]
    for _, member in pool:
        member.estimator.fit(data[0], y)
    model = make(pool)
    model.set_params(**{"size" if hasattr(model, "size") else "temperature": 1})
    assert model.fit(data[0], y).predict(data[0]).all()
    assert not model.fit(data[0], y, sample_weight=10 - 9 * y).predict(data[0]).any()


@pytest.mark.parametrize("measure", ["mm", "com", "con", "uwa", "acc"])
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_in_the_search_a_weight_equals_repeating_a_row(measure, direction):
    rng = np.random.default_rng(0)
    y, rows = rng.integers(3, size=150), np.repeat(np.arange(150), WEIGHTS.astype(int))
    table = np.where(
        rng.random((150, 9)) < 0.5, y[:, None], rng.integers(3, size=(150, 9))
    )
    mask = rng.random(table.shape) < 0.8
    options = {"measure": measure, "direction": direction}
    order = pruning_order(table, y, mask=mask, sample_weight=WEIGHTS, **options)
    assert (
        order == pruning_order(table[rows], y[rows], mask=mask[rows], **options)
    ).all()
    assert pruning_curve(table, y, order, sample_weight=WEIGHTS) == pytest.approx(
        pruning_curve(table[rows], y[rows], order)
    )


def test_resampling_is_less_than_a_row_off():
    counts = np.bincount(resampled_rows(WEIGHTS), minlength=150)
    assert counts.sum() == 150 and not counts[WEIGHTS == 0].any()
    assert np.abs(counts - WEIGHTS / WEIGHTS.mean()).max() < 1


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (WEIGHTS - 1, "holds -1.0 at position"),
        (np.full(150, np.nan), "holds nan"),
        (WEIGHTS[1:], r"shape \(149,\).*150"),
        (np.zeros(150), "zero everywhere"),
        (["heavy"] * 150, "must be numbers"),
        (pd.Series(WEIGHTS, np.arange(150) + 5), "cannot be matched"),
    ],
)
def test_bad_weights_are_refused_before_training(make, frame, data, weights, message):
    X = frame.set_axis(np.arange(150) + 1)
    with pytest.raises(ValueError, match=message):
        make([LogisticRegression(C=-1)]).fit(X, data[1], sample_weight=weights)


class Echo(ClassifierMixin, BaseEstimator):
    """Insists that its `tags` are the first column of its rows."""

    def fit(self, X, y, tags=None):
        assert (tags == X[:, 0]).all()
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


def test_metadata_reaches_the_members_that_ask(make, data):
    (X, y), groups = data, np.arange(150) % 10
    with config_context(enable_metadata_routing=True):
        linear = LogisticRegression().set_fit_request(sample_weight=True)
        linear.set_score_request(sample_weight=True)
        pool = [
            ("search", GridSearchCV(linear, {"C": [0.1, 1]}, cv=GroupKFold(2))),
            ("echo", Echo().set_fit_request(tags=True)),
            ("plain", GaussianNB().set_fit_request(sample_weight=False)),
            *mixed_pool(1),
        ]
        model = make(pool)
        if hasattr(model, "size"):
            model.set_params(size=4)
        model.fit(X, y, groups=groups, sample_weight=WEIGHTS, tags=X[:, 0])
        fitted, kept = (
            dict(zip(model.member_names_, model.estimators_, strict=True)),
            WEIGHTS > 0,
        )
        assert fitted["plain"].class_count_.sum() == kept.sum()
        peer = linear.set_params(**fitted["search"].best_params_)
        peer.fit(X[kept], y[kept], sample_weight=WEIGHTS[kept])
        assert fitted["search"].best_estimator_.coef_ == pytest.approx(peer.coef_)

        # Since 1.10, scikit-learn's own estimators ask for weights by default.
        undecided = GaussianNB().set_fit_request(sample_weight=None)
        with pytest.raises(UnsetMetadataPassedError, match="GaussianNB"):
            make([undecided]).fit(X, y, sample_weight=WEIGHTS)
        with pytest.raises(TypeError, match="tags"):
            make([GaussianNB()]).fit(X, y, tags=X[:, 0])
    with pytest.raises(TypeError, match="enable_metadata_routing"):
        make(pool).fit(X, y, tags=X[:, 0])


def test_an_outer_search_routes_through_the_ensemble(make, data):
    X, y = data
    with config_context(enable_metadata_routing=True):
        pool = [Echo().set_fit_request(tags=True), *mixed_pool(1)]
        model = make(pool).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        params = {"tags": X[:, 0], "sample_weight": WEIGHTS}
        scores = cross_validate(
            model, X, y, cv=KFold(2), params=params, error_score="raise"
        )
    assert np.isfinite(scores["test_score"]).all()
