"""scikit-learn's own classifiers load unasked, and nothing else does."""

import inspect

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators, get_tags

from ensemble import MarginPrunedClassifier, load_ensemble, save_ensemble
from ensemble.storage.trust import check_indices, is_known

X = np.random.default_rng(0).integers(4, size=(90, 3)).astype(float)
Y = X[:, 0] + np.random.default_rng(1).normal(size=90) > 1.5


def every_classifier():
    for name, kind in all_estimators("classifier"):
        parameters = inspect.signature(kind).parameters
        given = {
            "estimators": [("linear", LogisticRegression())],
            "estimator": DecisionTreeClassifier(max_depth=2),
            "n_estimators": 2,
        }
        model = kind(**{key: given[key] for key in given if key in parameters})
        if get_tags(model).target_tags.single_output:
            yield name, model
    yield "ball", KNeighborsClassifier(algorithm="ball_tree", metric="canberra")
    yield "categories", HistGradientBoostingClassifier(categorical_features=[0])
    yield "search", GridSearchCV(LogisticRegression(), {"C": [1]}, scoring="roc_auc")
    yield "selection", make_pipeline(SelectKBest(k=2), LogisticRegression())
    yield "frozen", FrozenEstimator(LogisticRegression().fit(X, Y))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_every_classifier_of_scikit_learn_loads(tmp_path):
    pool = list(every_classifier())
    model = MarginPrunedClassifier(pool, size=len(pool), voting="soft", random_state=0)
    save_ensemble(model.fit(X, Y), tmp_path)
    assert len(pool) > 40
    loaded = load_ensemble(tmp_path)
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), 0, 1e-9)
    assert repr(loaded.pool[:-1]) == repr(pool[:-1])  # the last is frozen


@pytest.mark.parametrize(
    "name",
    [
        "builtins.eval",
        "sklearn.datasets.fetch_openml",
        "sklearn.calibration.Parallel",
        "sklearn.metrics._dist_metrics.PyFuncDistance64",
        "sklearn_extra.Member",
    ],
)
def test_being_reachable_through_scikit_learn_is_not_enough(name):
    assert not is_known(name)


def test_a_search_tree_that_points_outside_its_rows_is_refused():
    member = KNeighborsClassifier(algorithm="kd_tree").fit(X, Y)
    check_indices(member)
    np.asarray(member._tree.get_arrays()[1])[0] = len(X)
    with pytest.raises(ValueError, match="a tree points to"):
        check_indices(member)


def test_a_tree_inside_a_calibrator_is_checked():
    member = CalibratedClassifierCV(DecisionTreeClassifier(), cv=2).fit(X, Y)
    check_indices(member)
    member.calibrated_classifiers_[0].estimator.tree_.feature[0] = 3
    with pytest.raises(ValueError, match="a tree points to"):
        check_indices(member)
