"""Members on precomputed matrices equal their twins that compute them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import euclidean_distances, linear_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from ensemble import (
    MarginPrunedClassifier,
    load_ensemble,
    response_matrix,
    save_ensemble,
)


def machines(kernel):
    search = GridSearchCV(SVC(kernel=kernel), {"C": [0.003, 0.1]}, cv=2)
    return [*((f"C={c}", SVC(kernel=kernel, C=c)) for c in (0.01, 1)), ("best", search)]


def neighbours(metric):
    return [(f"k={k}", KNeighborsClassifier(k, metric=metric)) for k in (1, 5, 15)]


KINDS = {
    "kernel": (machines, "linear", linear_kernel),
    "distances": (neighbours, "euclidean", euclidean_distances),
}


@pytest.mark.parametrize("responses", ["cv", "holdout"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_same_ensemble_as_from_the_features(quick, data, kind, weighted, responses):
    pool, name, pairs = KINDS[kind]
    X, y, new = data[0][:100], data[1][:100], data[0][100:]
    weights = np.random.default_rng(0).integers(0, 3, 100) if weighted else None
    ours, twin = (
        quick(pool(setting), responses=responses).fit(given, y, sample_weight=weights)
        for setting, given in (("precomputed", pairs(X)), (name, X))
    )
    assert ours.weights_ == pytest.approx(twin.weights_)
    assert ours.predict_proba(pairs(new, X)) == pytest.approx(twin.predict_proba(new))


@pytest.mark.filterwarnings("error", "ignore::sklearn.exceptions.EfficiencyWarning")
@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
def test_any_container_is_graded_alike(data, container, output):
    X, y = data
    expected = response_matrix(neighbours("euclidean"), X, y, random_state=0)
    distances = container(euclidean_distances(X) + 1)  # a sparse matrix drops zeros
    with config_context(transform_output=output):
        graded = response_matrix(
            neighbours("precomputed"), distances, y, random_state=0
        )
    assert graded.equals(expected)


def test_cross_validation_cuts_the_columns_too(data):
    X, y = data
    ours, twin = (
        cross_val_predict(
            MarginPrunedClassifier(neighbours(metric), size=2, random_state=0),
            given,
            y,
            cv=2,
        )
        for metric, given in (("precomputed", euclidean_distances(X)), ("euclidean", X))
    )
    assert (ours == twin).all()


def test_it_is_saved_and_loads_unasked(quick, data, tmp_path):
    kernel = linear_kernel(data[0])
    model = quick(machines("precomputed"), responses="holdout").fit(kernel, data[1])
    save_ensemble(model, tmp_path / "model")
    loaded = load_ensemble(tmp_path / "model")
    assert (loaded.predict_proba(kernel) == model.predict_proba(kernel)).all()


def test_a_frozen_member_keeps_all_its_columns(data):
    X, y = data  # 75 samples to train and 75 to grade, so both matrices are square
    member = SVC(kernel="precomputed").fit(linear_kernel(X[:75]), y[:75])
    kernel = linear_kernel(X[75:], X[:75])
    pool = [FrozenEstimator(member), KNeighborsClassifier()]
    graded = response_matrix(pool, kernel, y[75:], random_state=0)
    assert (graded[0] == (member.predict(kernel) == y[75:])).all()


def test_features_are_not_taken_for_a_kernel(quick, data):
    wide = np.random.default_rng(0).random((150, 200))
    with pytest.raises(ValueError, match="square"):
        quick(machines("precomputed")[:2]).fit(wide, data[1])
