"""Weights by member and class."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression

from ensemble import load_ensemble, save_ensemble, weigh_predictions
from ensemble.weighting import stacked

SHORT = {"fit_options": {"chains": 2, "draws": 50, "tune": 50}, "seed": 0}


def specialists(n, seed):
    """Each model is right to name its own class, and otherwise mostly names class 0."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=n)
    guesses = rng.choice(4, (n, 3), p=[0.85, 0.05, 0.05, 0.05])
    own = np.arange(1, 4)
    return pd.DataFrame(np.where(y[:, None] == own, own, guesses), columns=[*"abc"]), y


def test_members_count_where_they_are_good():
    (table, y), (new, y_new) = specialists(300, 0), specialists(3000, 1)
    accuracy = {
        method: np.mean(
            weigh_predictions(table, y, weight_method=method, **SHORT).predict(new)
            == y_new
        )
        for method in ("stacked", "posterior-mean")
    }
    assert accuracy["stacked"] > 0.85 > 0.6 > accuracy["posterior-mean"]


def test_the_fit_is_a_penalised_logistic_regression():
    # With two classes the logit is linear in the votes, and the prior a ridge.
    rng = np.random.default_rng(0)
    votes, weights = rng.dirichlet([1, 1], (200, 3)), rng.random(200)
    y = (rng.random(200) < votes[:, 0, 1]).astype(int)
    samples = stacked._Samples(np.moveaxis(votes, 2, 0), y, weights)
    table = stacked._fit_table(samples, np.zeros((3, 1)), 0.0, 2.0, 0.0)
    features = (votes * [-1, 1]).reshape(200, -1)
    peer = LogisticRegression(C=4.0, fit_intercept=False, tol=1e-8)
    peer.fit(features, y, sample_weight=weights)
    assert table.ravel() == pytest.approx(peer.coef_[0], abs=0.02)


def test_confusions_alone_are_a_multinomial_regression():
    rng = np.random.default_rng(0)
    votes = rng.dirichlet([0.5] * 3, (200, 2))
    y = (votes[:, 0].argmax(axis=1) + (rng.random(200) < 0.8)) % 3
    samples = stacked._Samples(np.moveaxis(votes, 2, 0), y, np.ones(200))
    table = stacked._fit_table(samples, np.zeros((2, 1)), 0.0, 0.0, 1.0)
    peer = LogisticRegression(fit_intercept=False, tol=1e-8)
    peer.fit(votes.reshape(200, -1), y)
    assert table[..., 1:].reshape(6, 3) == pytest.approx(peer.coef_.T, abs=0.02)


def test_few_samples_leave_the_weights_near_what_ability_says(noisy_copies):
    table, y = noisy_copies(np.linspace(0.1, 0.5, 12), 40)
    weighing = weigh_predictions(table, y, weight_method="stacked", **SHORT)
    ability = weighing.result["posterior"]["ability"].mean(["chain", "draw"])
    assert np.corrcoef(weighing.item_model["weights"].mean(axis=1), ability)[0, 1] > 0.8


def test_the_estimator_votes_by_its_table_and_is_saved(quick, data, tmp_path):
    X, y = data
    model = quick(weight_method="stacked", calibrate=False).fit(X, y)
    votes = np.stack([member.predict_proba(X) for member in model.estimators_], axis=1)
    logits = np.einsum("smc,mc->sc", votes, model.stack_["weights"])
    logits += np.einsum("smk,mkc->sc", votes, model.stack_["confusions"])
    expected = special.softmax(logits, axis=1)
    save_ensemble(model, tmp_path)
    assert load_ensemble(tmp_path).predict_proba(X) == pytest.approx(expected)
    assert model.weights_.sum() == pytest.approx(1)
    with pytest.raises(ValueError, match="no intervals"):
        model.predict_interval(X)


def test_out_of_bag_votes_are_scaled_to_the_whole_bag(quick, data):
    X, y = data
    model = quick("trees", n_estimators=20, weight_method="stacked", calibrate=False)
    model.fit(X[:100], y[:100])
    confidence = model.predict_proba(X[100:]).max(axis=1).mean()
    # Three standard errors of an accuracy on 50 rows.
    assert confidence == pytest.approx(model.score(X[100:], y[100:]), abs=0.17)
