"""A plain model answers as the scikit-learn estimator that it was made from."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble as ensembles
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from ensemble.data.encoding import TableEncoder
from ensemble.pool.mixed import KernelMachine
from ensemble.pool.plain import models, trees
from ensemble.pool.plain.base import Plain
from ensemble.storage.parts import Assembly, foreign_in, take_apart

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
# Whole numbers, so that many rows are equally near.
X = RNG.integers(-1, 3, size=(300, 4)) * 1.0
SCORE = X[:, 0] - X[:, 1] + RNG.normal(size=300)
TREES = [
    DecisionTreeClassifier(),
    ExtraTreeClassifier(),
    ensembles.RandomForestClassifier(6, min_samples_leaf=3, class_weight="balanced"),
    ensembles.ExtraTreesClassifier(6),
    ensembles.BaggingClassifier(n_estimators=4, max_features=3, max_samples=5),
]
BOOSTING = ensembles.HistGradientBoostingClassifier(max_iter=5)
TAKE_SPARSE = [
    *TREES,
    LogisticRegression(),
    DummyClassifier(),
    KNeighborsClassifier(4),
    KNeighborsClassifier(weights="distance", metric="manhattan", algorithm="brute"),
    ensembles.BaggingClassifier(LogisticRegression(), 3, bootstrap_features=True),
    *(KernelMachine(kernel=kernel) for kernel in models.KERNELS),
    *(
        MLPClassifier((5, 3), activation=activation, max_iter=5)
        for activation in ("identity", "logistic", "tanh", "relu")
    ),
]
DENSE_ONLY = [BOOSTING, GaussianNB(), LinearDiscriminantAnalysis()]


def plain(model):
    parts = take_apart(model, {})
    assert not list(foreign_in(parts))
    return Assembly().build(parts)


def assert_alike(model, rows):
    ours = plain(model)
    np.testing.assert_allclose(
        ours.predict_proba(rows), model.predict_proba(rows), 0, 1e-9
    )
    np.testing.assert_array_equal(ours.predict(rows), model.predict(rows), strict=True)


def trained(model, rows, cuts=(-1, 0, 1)):
    labels = np.array([*"abcd"])[np.digitize(SCORE, cuts)]
    seed = {"random_state": 0} if "random_state" in model.get_params() else {}
    return clone(model).set_params(**seed).fit(rows, labels[: rows.shape[0]])


@pytest.mark.parametrize("cuts", [(0,), (-1, 0, 1)])
@pytest.mark.parametrize("model", TAKE_SPARSE + DENSE_ONLY, ids=repr)
def test_dense_rows(model, cuts):
    model = trained(model, X[:200], cuts)
    assert_alike(model, X)
    assert_alike(model, X[-1:].astype(int))


@pytest.mark.parametrize("model", TAKE_SPARSE, ids=repr)
def test_sparse_rows(model):
    assert_alike(trained(model, sparse.csr_array(X[:200])), sparse.csr_array(X))


@pytest.mark.parametrize("in_training", [False, True])
@pytest.mark.parametrize("model", [*TREES, BOOSTING], ids=repr)
def test_missing_values(model, in_training, monkeypatch):
    rows = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    assert_alike(model := trained(model, rows if in_training else X), rows)
    monkeypatch.setattr(trees, "FEW_ROWS", np.inf)
    assert_alike(model, rows)


@pytest.mark.parametrize("model", [*TREES[:4], BOOSTING], ids=repr)
def test_rows_on_a_threshold_and_a_rounding_away(model, monkeypatch):
    model = trained(model, X + np.random.default_rng(1).normal(size=X.shape))
    on = np.random.default_rng(2).choice(plain(model).threshold, (2000, 4))
    single = on.astype(np.float32)
    beside = [np.nextafter(at, end) for at in (on, single) for end in (-9, 9)]
    rows = np.vstack([on, single, *beside])
    assert_alike(model, rows)
    monkeypatch.setattr(trees, "FEW_ROWS", np.inf)
    assert_alike(model, rows[::5])


@pytest.mark.parametrize("targets", [SCORE, X[:, :2]])
def test_a_forest_of_regressions(targets):
    model = ensembles.ExtraTreesRegressor(4, min_samples_leaf=5).fit(X, targets)
    np.testing.assert_array_equal(
        plain(model).predict(X), model.predict(X), strict=True
    )


def test_the_encoder_with_rare_new_and_missing_words():
    words = pd.DataFrame({"many": np.arange(400) % 70, "few": np.arange(400) % 3})
    table = ("w" + words.astype(str)).mask(words == 1)
    encoder, new = TableEncoder().fit(table), table.replace("w2", "new")
    np.testing.assert_array_equal(plain(encoder).transform(new), encoder.transform(new))
    assert isinstance(plain(encoder).one_hot_, Plain)


@pytest.mark.parametrize("model", [TREES[0], LogisticRegression()], ids=repr)
def test_what_the_estimator_refuses_is_refused(model):
    table = pd.DataFrame(X, columns=[*"abcd"])
    ours = plain(trained(model, table))
    for rows, message in [
        (X[:, :3], "3 features"),
        (X * np.array([1, 1, 1, 0]) + [0, 0, 0, np.inf], "infinity"),
        (table[[*"badc"]], "columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            ours.predict(rows)
    with pytest.raises(ValueError, match="clone"):
        ours.fit(X, SCORE > 0)


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        DummyClassifier(strategy="uniform"),
        ensembles.BaggingClassifier(SVC(), 2),
        ensembles.HistGradientBoostingClassifier(max_iter=2, categorical_features=[0]),
    ],
    ids=repr,
)
def test_what_has_no_plain_form_is_left_to_skops(model):
    assert len(list(foreign_in(take_apart(trained(model, X + 1), {})))) == 1


def test_so_is_a_model_whose_attributes_have_changed_their_meaning(monkeypatch):
    model = trained(GaussianNB(), X)
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda self, X: np.eye(len(X), 4))
    assert len(list(foreign_in(take_apart(model, {})))) == 1
