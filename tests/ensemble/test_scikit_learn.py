import pickle

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from ensemble import IRTEnsembleClassifier, MarginPrunedClassifier

SHORT_CHAINS = {"chains": 1, "draws": 10, "tune": 10}
UNEQUAL = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
    "weighted samples are graded by their scores, and repeated ones by ability",
)


@parametrize_with_checks(
    [
        IRTEnsembleClassifier(n_estimators=3, cv=2, fit_options=SHORT_CHAINS),
        MarginPrunedClassifier(n_estimators=5, size=3),
        MarginPrunedClassifier(
            [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier())],
            size=2,
        ),
    ],
    expected_failed_checks=lambda model: (
        UNEQUAL if isinstance(model, IRTEnsembleClassifier) else {}
    ),
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.fixture(params=["irt", "margin"])
def model(request, quick, members):
    if request.param == "irt":
        return quick(cv=2)
    return MarginPrunedClassifier(members, size=2, random_state=0)


def test_in_a_pipeline_a_search_and_cross_validation(model, data):
    pipeline = make_pipeline(StandardScaler(), model)
    assert cross_val_score(pipeline, *data, cv=2).min() > 0.6
    grid = {f"{pipeline.steps[1][0]}__voting": ["soft", "hard"]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(*data)
    assert search.best_estimator_[-1].voting == "soft"


@pytest.mark.parametrize(
    ("pool", "depth"),
    [
        (RandomForestClassifier(6), "pool__max_depth"),
        ([("tree", DecisionTreeClassifier())], "pool__tree__max_depth"),
    ],
)
def test_a_search_reaches_inside_the_pool(data, pool, depth):
    model = MarginPrunedClassifier(pool, size=1, random_state=0)
    search = GridSearchCV(model, {depth: [1, 6]}, cv=2).fit(*data)
    assert search.best_estimator_.get_params()[depth] == 6
    assert model.get_params()[depth] is None


def test_pickle_keeps_predictions_and_posterior(fitted, data):
    copy = pickle.loads(pickle.dumps(fitted))
    assert (copy.predict_proba(data[0]) == fitted.predict_proba(data[0])).all()
    assert copy.result_.identical(fitted.result_)


@pytest.mark.parametrize(
    "pool", [[LogisticRegression(), LinearSVC()], RandomForestClassifier(5)]
)
def test_members_get_sparse_features_as_they_are(quick, data, pool):
    X, y = sparse.csc_array(data[0]), data[1]
    assert quick(pool).fit(X, y).score(X, y) > 0.75


@pytest.fixture(scope="module")
def in_series(quick, data):
    models = [quick(pool, n_estimators=4) for pool in ("mixed", "trees")]
    return [(model, model.fit(*data).predict_proba(data[0])) for model in models]


def refitted(quick, model, data):
    again = quick(model.pool, n_estimators=4, n_jobs=2)
    return again.fit(*data).predict_proba(data[0])


@pytest.mark.slow
def test_n_jobs_changes_no_prediction(in_series, quick, data):
    for model, expected in in_series:
        assert (refitted(quick, model, data) == expected).all()


@pytest.mark.slow
def test_a_dask_cluster_trains_the_members(in_series, quick, data):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        for model, expected in in_series:
            with (
                joblib.parallel_config(backend="dask"),
                distributed.get_task_stream(client) as stream,
            ):
                found = refitted(quick, model, data)
            assert len(stream.data) >= 2
            np.testing.assert_array_equal(found, expected)


def test_a_search_replaces_a_named_member(data):
    pool = [("only", DecisionTreeClassifier(max_depth=1))]
    model = MarginPrunedClassifier(pool, size=1, random_state=0)
    grid = {"pool__only": [LogisticRegression()], "pool__only__C": [0.5]}
    best = GridSearchCV(model, grid, cv=2).fit(*data).best_estimator_
    assert best.estimators_[0].C == best.get_params()["pool__only"].C == 0.5
    model.set_params(pool__only=LinearSVC())
    assert isinstance(pool[0][1], DecisionTreeClassifier)
