"""Members from other libraries, and the default members beside them."""

import re

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ensemble import load_ensemble, mixed_pool, save_ensemble

BOOSTERS = {
    "xgboost": ("XGBClassifier", {"n_jobs": 1}),
    "lightgbm": ("LGBMClassifier", {"n_jobs": 1, "verbose": -1, "learning_rate": 0.5}),
    "catboost": (
        "CatBoostClassifier",
        {"thread_count": 1, "verbose": 0, "allow_writing_files": False},
    ),
}
LABELS = [["cat", "dog", "eel"], [-3, 7, 10], [0, 1, 2], [1.0, 2.0, 5.0]]


class Numbered(LogisticRegression):
    """Refuses labels as XGBoost does."""

    def fit(self, X, y):
        if np.unique(y).tolist() != list(range(len(set(y)))):
            raise ValueError("Invalid classes")
        return super().fit(X, y)


@pytest.fixture(params=["numbered", *BOOSTERS])
def member(request):
    if request.param == "numbered":
        return Numbered()
    name, params = BOOSTERS[request.param]
    return getattr(pytest.importorskip(request.param), name)(n_estimators=8, **params)


@pytest.mark.parametrize("labels", [*LABELS, [True, False, False]], ids=str)
def test_any_labels_and_a_class_that_a_fold_lacks(quick, data, member, labels):
    X, codes = data[0], np.where(data[1] == 0, 1, 2)
    codes[0] = 0
    y = np.array(labels)[codes if labels in LABELS else codes - 1]
    pool = [("bare", member), ("piped", make_pipeline(StandardScaler(), member))]
    for voting in ("soft", "hard"):
        model = quick(pool, voting=voting).fit(X, y, sample_weight=1 + codes)
        assert model.predict(X).dtype == y.dtype
        assert model.score(X, y) > 0.8


def test_saving_works_and_loading_names_what_to_trust(quick, data, member, tmp_path):
    X, y = data[0], np.array(LABELS[0])[data[1]]
    model = quick([member, GaussianNB()]).fit(X, y)
    save_ensemble(model, tmp_path)
    with pytest.raises(ValueError, match="trust=") as refusal:
        load_ensemble(tmp_path)
    names = re.findall(r"--trust-class '([\w.]+)'", str(refusal.value))
    loaded = load_ensemble(tmp_path, trust=names)
    assert loaded.predict_proba(X) == pytest.approx(model.predict_proba(X))


def test_settings_that_name_a_label_keep_their_meaning(quick, data):
    X, y = data[0], data[1] + 1
    member = LogisticRegression(class_weight={1: 50})
    fitted = quick([member]).fit(X, y).estimators_[0]
    assert fitted.coef_ == pytest.approx(member.fit(X, y).coef_)


def test_the_listed_default_pool_is_the_default_pool(quick, customers):
    X, y = customers.drop(columns="y"), customers["y"]
    named, listed = (
        quick("mixed", n_estimators=4).fit(X, y),
        quick(mixed_pool(4)).fit(X, y),
    )
    assert (named.predict_proba(X) == listed.predict_proba(X)).all()
    assert len(mixed_pool()) == 18
    with pytest.raises(ValueError, match="has 18 members"):
        mixed_pool(19)


def test_ones_own_member_gets_the_table_as_it_is(quick, customers):
    X, y = customers.drop(columns="y"), customers["y"]
    with pytest.raises(ValueError, match="'own' failed"):
        quick([*mixed_pool(2), ("own", GaussianNB())]).fit(X, y)
    model = quick([*mixed_pool(2), ("own", GaussianNB())]).fit(X[["noise"]], y)
    assert model.estimators_[2].feature_names_in_.tolist() == ["noise"]


def test_a_member_that_cannot_be_cloned(quick, frame, data):
    catboost = pytest.importorskip("catboost")
    X = frame.assign(kind=np.array(["u", "v", "w"])[data[1]])
    settings = {"n_estimators": 8, "cat_features": ["kind"], **BOOSTERS["catboost"][1]}
    member = catboost.CatBoostClassifier(**settings)
    assert quick([member]).fit(X, data[1]).score(X, data[1]) == 1
    assert not member.is_fitted()


def doubled(table):
    return table.select(pl.all() * 2)


def test_a_member_that_needs_the_users_own_frames(quick, frame, data, tmp_path):
    X, y = pl.DataFrame(frame.to_dict("list")), data[1]
    member = make_pipeline(FunctionTransformer(doubled), GaussianNB())
    save_ensemble(quick([member], calibrate=False).fit(X, y), tmp_path)
    model = load_ensemble(tmp_path, trust=[f"{__name__}.doubled"])
    for rows in (X, frame):
        assert model.predict_proba(rows) == pytest.approx(
            member.fit(X, y).predict_proba(X)
        )
