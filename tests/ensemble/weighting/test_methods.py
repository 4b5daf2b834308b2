"""A weight method is one row of the table."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from ensemble import load_ensemble, save_ensemble, weigh_predictions
from ensemble.weighting import learning
from ensemble.weighting.evidence import Weights
from ensemble.weighting.methods import WEIGHT_METHODS, WeightMethod


def learn_recall(evidence):
    grades = evidence.votes
    right = grades.codes == grades.truth[:, None]
    classes = np.unique(grades.truth)
    recall = np.column_stack([right[grades.truth == c].mean(axis=0) for c in classes])
    return Weights(recall.sum(axis=1) / recall.sum(), 1.0, recall)


def vote_by_class(weights, votes, X):
    return sum(row * cast for row, cast in zip(weights.model, votes, strict=True))


def test_a_new_method_needs_only_its_row(quick, data, monkeypatch, tmp_path):
    row = WeightMethod(learn_recall, vote_by_class)
    monkeypatch.setitem(WEIGHT_METHODS, "recall", row)
    X, y = data
    model = quick(weight_method="recall").fit(X, y)
    votes = np.stack([member.predict_proba(X) for member in model.estimators_], axis=1)
    expected = np.einsum("mc,smc->sc", model.item_model_, votes)
    expected /= expected.sum(axis=1, keepdims=True)
    save_ensemble(model, tmp_path)
    assert load_ensemble(tmp_path).predict_proba(X) == pytest.approx(expected)

    table, options = [[0, 0], [1, 0]] * 5, model.fit_options
    weighing = weigh_predictions(
        table, [0, 1] * 5, weight_method="recall", fit_options=options, seed=0
    )
    assert weighing.weights.tolist() == pytest.approx([2 / 3, 1 / 3])


def test_a_fitted_ensemble_keeps_its_method_until_it_is_fitted_again(quick, data):
    model = quick().fit(*data)
    expected = model.predict_proba(data[0])
    model.set_params(weight_method="per-sample")
    assert (model.predict_proba(data[0]) == expected).all()


def test_ctrl_c_during_the_irt_fit_stops_the_caller(quick, data, monkeypatch):
    fit, fits = learning.fit, []

    def interrupted_fit(*arguments, **options):
        fits.append(fit(*arguments, **options))
        fits[-1].attrs["interrupted"] = 1
        return fits[-1]

    monkeypatch.setattr(learning, "fit", interrupted_fit)
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(quick(), *data, cv=3)
    assert len(fits) == 1
    with pytest.raises(KeyboardInterrupt):
        weigh_predictions([[0, 1], [1, 1]], [0, 1], fit_options=quick().fit_options)
