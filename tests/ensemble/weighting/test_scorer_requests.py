"""With metadata routing on, `scoring` gets what it would get in a grid search."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.datasets import make_classification
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.naive_bayes import GaussianNB

from ensemble import weigh_predictions

X, Y = make_classification(200, 5, flip_y=0.3, random_state=0)
WEIGHTS, AMOUNT = np.random.default_rng(0).lognormal(0, 1, (2, 200))
POOL = [FrozenEstimator(m.fit(X, Y)) for m in (LogisticRegression(), GaussianNB())]


@pytest.fixture(autouse=True)
def routing():
    with config_context(enable_metadata_routing=True):
        yield


def spent_on_the_right_class(y, shares, amount, fee=0):
    return np.mean(amount * np.where(y == 1, shares, 1 - shares)) - fee


def auc(request):
    return get_scorer("roc_auc").set_score_request(sample_weight=request)


def spending():
    scorer = make_scorer(spent_on_the_right_class, response_method="predict_proba")
    return scorer.set_score_request(amount=True, fee=True)


def searched(scorer, **metadata):
    """Each member's score on all the rows, from a search that trains nothing."""

    class Fixed(GaussianNB):
        def fit(self, X, y, sample_weight=None):
            self.classes_ = np.unique(y)
            return self

        def predict_proba(self, X):
            return POOL[self.priors].predict_proba(X)

    fixed = Fixed().set_fit_request(sample_weight="sample_weight" in metadata)
    everything = [(np.arange(200),) * 2]
    search = GridSearchCV(fixed, {"priors": [0, 1]}, scoring=scorer, cv=everything)
    return search.fit(X, Y, **metadata).cv_results_["mean_test_score"]


@pytest.mark.parametrize("wish", [True, False, "amount"])
def test_weights_reach_a_scorer_as_it_asks(quick, wish):
    metadata = {"sample_weight": WEIGHTS}
    if wish == "amount":
        metadata["amount"] = AMOUNT
    model = quick(POOL, scoring=auc(wish), temperature=np.inf).fit(X, Y, **metadata)
    assert model.member_scores_[0] == pytest.approx(searched(auc(wish), **metadata))


def test_other_metadata_follow_their_rows(quick):
    options = {"scoring": spending(), "temperature": np.inf, "class_weight": {0: 1}}
    table = pd.DataFrame(X, np.arange(200) + 1)
    shuffled = pd.Series(AMOUNT, table.index).sample(frac=1, random_state=0)
    model = quick(POOL, **options).fit(table, Y, amount=shuffled, fee=2)
    expected = searched(spending(), amount=AMOUNT, fee=2)
    assert model.member_scores_[0] == pytest.approx(expected)

    kept = np.arange(200) % 4 > 0
    model.fit(X, Y, sample_weight=WEIGHTS * kept, amount=AMOUNT)
    shares = POOL[0].predict_proba(X[kept])[:, 1]
    expected = spent_on_the_right_class(Y[kept], shares, AMOUNT[kept])
    assert model.member_scores_[0, 0] == pytest.approx(expected)


def test_they_pass_through_an_outer_loop_a_holdout_and_pruning(quick):
    pool = [GaussianNB(), LogisticRegression(), GaussianNB(var_smoothing=1)]
    model = quick(pool, scoring=spending(), responses="holdout", prune_to=2)
    scores = cross_validate(
        model, X, Y, cv=2, params={"amount": AMOUNT}, error_score="raise"
    )
    assert (scores["test_score"] > 0.6).all()


def test_a_scorer_that_has_not_decided_is_refused(quick):
    with pytest.raises(UnsetMetadataPassedError, match="set_score_request"):
        quick(POOL, scoring=auc(None)).fit(X, Y, sample_weight=WEIGHTS)


def test_saved_predictions_follow_the_request_and_a_function_keeps_the_weights():
    def function(model, X, y, sample_weight=None):
        shares = model.predict_proba(X)[:, 1]
        return roc_auc_score(y, shares, sample_weight=sample_weight)

    saved = {str(j): member.predict_proba(X) for j, member in enumerate(POOL)}
    options = {"fit_options": {"chains": 2, "draws": 30, "tune": 30}, "seed": 0}
    for scoring, wish in ((auc(False), False), (function, True)):
        weighing = weigh_predictions(
            saved, Y, scoring=scoring, sample_weight=WEIGHTS, **options
        )
        expected = searched(auc(wish), sample_weight=WEIGHTS)
        assert weighing.member_scores[0] == pytest.approx(expected)
