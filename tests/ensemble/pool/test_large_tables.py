"""The default pool grows with the table, and reads free text."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold

from ensemble import load_ensemble, mixed_pool, response_matrix, save_ensemble
from ensemble.data.columns import is_free_text
from ensemble.data.encoding import TableEncoder
from ensemble.pool import grading, screening, sized
from ensemble.pool.mixed import word_member


@pytest.fixture
def rings(monkeypatch):
    """A table that counts as large, and on which no linear member is of any use."""
    monkeypatch.setattr(grading, "LARGE_ROWS", 300)
    monkeypatch.setattr(screening, "SCREENING_ROWS", 150)
    monkeypatch.setattr(screening, "ENOUGH_ROWS", 100)
    monkeypatch.setattr(screening, "ENOUGH_UNCOMMON_ROWS", 20)
    X = np.random.default_rng(0).normal(size=(450, 2))
    return X, (X**2).sum(axis=1) > 1.4


@pytest.mark.slow
@pytest.mark.filterwarnings("error::ensemble.DroppedMemberWarning")
def test_hopeless_members_go_and_the_rest_see_every_row(quick, rings, capsys):
    X, y = rings
    pool = [*mixed_pool(9), ("own", DummyClassifier())]
    model = quick(pool, verbose=True).fit(X, y)
    assert {"logistic", "discriminant"} <= set(model.dropped_)
    assert "screened out" in model.dropped_["logistic"]
    assert {"boosting", "svm", "own"} <= set(model.member_names_)
    assert len(model.member_names_) + len(model.dropped_) == 10
    assert model.responses_ == "holdout"
    assert model.result_["observed_data"].sizes["item"] == 150
    assert "on 450 rows (round 2 of 2)" in capsys.readouterr().err
    again = quick(pool).fit(X, y)
    assert (again.predict_proba(X) == model.predict_proba(X)).all()
    assert capsys.readouterr().err == ""


@pytest.mark.slow
def test_what_is_asked_for_is_not_skimped(quick, rings):
    X, y = rings
    small = {"n_estimators": 7, "cv": 2}
    assert quick("mixed", responses="cv", **small).fit(X, y).dropped_ == {}
    assert response_matrix("mixed", X, y, **small).notnull().sum() == 7 * 450
    model = quick("mixed", n_estimators=7, cv=KFold(2), prune_to=6).fit(X, y)
    assert model.result_["observed_data"].sizes["cell"] == 6 * 450
    assert [mixed_pool()[i][0] for i in model.selected_] == model.member_names_


@pytest.mark.parametrize(
    ("n_rows", "rare", "sizes"),
    [
        (20_000, 2, [4000]),
        (5000, 2, [1000] * 2),
        (20_000, 80, [4000] * 3),
        (100_000, 2, [10_000]),
    ],
)
def test_folds_are_added_until_there_is_enough_to_grade_on(n_rows, rare, sizes):
    y, rng = np.arange(n_rows) % rare == 0, np.random.default_rng(0)
    folds = screening.enough_folds(list(KFold(5).split(y)), y, rng)
    assert [len(test) for _, test in folds] == pytest.approx(sizes, abs=2)
    assert len(folds[0][0]) == pytest.approx(min(0.8 * n_rows, 50_000), abs=2)


def test_boosting_takes_the_rounds_that_it_needs():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 2))
    easy, noise = np.sin(3 * X[:, 0]) > X[:, 1], rng.random(2500) < 0.5
    rounds = [sized.Boosting(0).fit(X, y).model_.n_iter_ for y in (easy, noise)]
    assert rounds[0] > 40 > rounds[1]
    lone = np.append(2, easy[1:])
    assert sized.Boosting(0).fit(X, lone).classes_.tolist() == [0, 1, 2]


@pytest.mark.slow
@pytest.mark.slow
def test_a_large_table_gets_a_deeper_network_that_can_be_saved(quick, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 2))
    y = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")
    members = dict(mixed_pool())
    pool = [(name, members[name]) for name in ("network", "boosting")]
    model = quick(pool, cv=2).fit(X, y, sample_weight=1 + rng.random(2500))
    network = model.estimators_[0]
    assert len(network[-1].model_.coefs_) == 3 and network.score(X, y) > 0.95
    save_ensemble(model, tmp_path)
    loaded = load_ensemble(tmp_path)
    np.testing.assert_allclose(loaded.predict_proba(X), model.predict_proba(X), 0, 1e-9)


def test_neighbours_keep_a_limited_number_of_rows():
    X, y = np.zeros((9000, 100)), np.append(1, np.zeros(8999, int))
    model = sized.Neighbours(5, 0).fit(X, y)
    assert model.model_.n_samples_fit_ <= 5002 and len(model.classes_) == 2
    assert sized.Neighbours(15).fit(X[:4], y[:4]).predict(X[:1]).tolist() == [0]


def reviews(n, seed):
    """No text repeats, and one word among eight gives the label."""
    rng = np.random.default_rng(seed)
    y, moods = (
        rng.integers(2, size=n),
        [["żal", "awful", "poor"], ["ład", "great", "fine"]],
    )
    texts = [
        " ".join([*map("w{}".format, rng.integers(300, size=7)), rng.choice(moods[k])])
        for k in y
    ]
    table = pd.DataFrame({"noise": rng.normal(size=n), "review": texts})
    table.loc[0, "review"] = None
    return table, y


@pytest.mark.slow
@pytest.mark.slow
def test_free_text_is_read_by_its_words(quick, tmp_path):
    (X, y), (X_new, y_new) = reviews(120, 0), reviews(200, 1)
    model = quick("mixed", cv=2).fit(X, y)
    assert model.member_names_[-1] == "logistic_words" and model.dropped_ == {}
    assert model.estimators_[0].score(X_new, y_new) > 0.9
    save_ensemble(model, tmp_path)
    assert (
        load_ensemble(tmp_path).score(X_new, y_new) == model.score(X_new, y_new) > 0.95
    )


def test_train_takes_free_text_without_a_warning(cli, write, tmp_path):
    X, y = reviews(120, 0)
    path, out = write(X.assign(y=y).to_csv(index=False)), tmp_path / "model"
    options = "--target y --n-estimators 3 --seed 0 --no-report"
    run = cli("train", path, "--out", out, *options.split())
    assert "'review' is free text" in run.stdout and "'review'" not in run.stderr
    assert (
        "warning" not in cli("predict", out, write(reviews(50, 1)[0].to_csv())).stderr
    )


def test_categories_and_names_are_no_free_text():
    assert not is_free_text(
        pd.Series(["a long name of a plan", "another plan of ours"] * 50)
    )
    assert not is_free_text(pd.Series([f"Ann {i}" for i in range(100)]))
    one_offs = pd.DataFrame({"text": [f"a{i} b{i} c{i}" for i in range(30)]})
    assert np.isfinite(TableEncoder().fit_transform(one_offs)).all()


def test_text_without_spaces_is_free_text():
    rng = np.random.default_rng(0)
    y, letters = rng.integers(2, size=200), [chr(0x4E00 + k) for k in range(60)]
    texts = ["".join(rng.choice(letters, 10)) + ("很好", "很差")[k] for k in y]
    X = pd.DataFrame({"text": texts})
    assert word_member().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9
    assert not is_free_text(X["text"].str[:3])  # as long as a name
