import copy
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import xarray as xr
from packaging.version import Version
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.tree import DecisionTreeClassifier

from ensemble import (
    IRTEnsembleClassifier,
    MarginPrunedClassifier,
    load_ensemble,
    save_ensemble,
)
from ensemble.storage.folder import FORMAT_VERSION
from irt_models import Prior, Priors, Thresholds

pytestmark = pytest.mark.filterwarnings("ignore::ensemble.AlikeMembersWarning")

X = np.random.default_rng(0).normal(size=(40, 3))
LABELS = X[:, 0] > 0


@pytest.fixture(scope="module")
def model(customers):
    """All the built-in members, and a setting of each kind that JSON lacks."""
    return IRTEnsembleClassifier(
        priors=Priors(ability=Prior("Normal", sigma=2)),
        fit_options={
            "thresholds": Thresholds(ess_bulk=100),
            "converge_on": ("ability",),
        },
        responses="holdout",
        cv=StratifiedKFold(2),
        temperature=np.inf,
        random_state=0,
    ).fit(customers.drop(columns="y"), customers["y"])


@pytest.fixture(scope="module")
def original(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ensemble")
    save_ensemble(model, folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "ensemble.json").read_text())
    change(manifest)
    (folder / "ensemble.json").write_text(json.dumps(manifest))


def pruned(pool, y=LABELS, **settings):
    return MarginPrunedClassifier(pool, size=2, random_state=0, **settings).fit(X, y)


def test_an_ensemble_comes_back_as_it_was(model, original, customers):
    loaded, rows = load_ensemble(original), customers.drop(columns="y")
    np.testing.assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert vars(loaded).keys() == vars(model).keys()
    assert repr(clone(loaded)) == repr(model)
    xr.testing.assert_identical(loaded.result_, model.result_)
    assert loaded.convergence_.status == model.convergence_.status
    assert loaded.estimators_[0][0] is loaded.estimators_[1][0]  # the one encoder


def test_settings_classes_and_weights_are_plain_json(model, original):
    text = (original / "ensemble.json").read_text()
    manifest = json.loads(text, parse_constant=pytest.fail)
    assert manifest["classes"] == ["=1+1", "low"]
    assert manifest["weights"] == dict(
        zip(model.member_names_, model.weights_, strict=True)
    )
    assert manifest["settings"]["responses"] == "holdout"
    assert manifest["columns"] == {"size": None, "noise": None, "region": "text"}


@pytest.mark.parametrize("y", [LABELS, LABELS * 7, LABELS * 1.0, LABELS.astype(str)])
def test_labels_keep_their_type(tmp_path, y):
    model = pruned("trees", y, n_estimators=3)
    save_ensemble(model, tmp_path)
    loaded = load_ensemble(tmp_path)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    np.testing.assert_array_equal(loaded.order_, model.order_, strict=True)


def test_a_pool_of_the_users_own_comes_back(tmp_path):
    pool = [
        ("wide", make_pipeline(PolynomialFeatures(), DecisionTreeClassifier())),
        ("boosted", GradientBoostingClassifier(n_estimators=2)),
        ("adaptive", AdaBoostClassifier(n_estimators=2)),
    ]
    model = MarginPrunedClassifier(pool, size=3, voting="soft").fit(X, LABELS)
    save_ensemble(model, tmp_path)
    loaded = load_ensemble(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert [name for name, _ in loaded.pool] == ["wide", "boosted", "adaptive"]


def test_foreign_code_runs_only_when_trusted(tmp_path, monkeypatch):
    (tmp_path / "foreign.py").write_text(
        "from sklearn.linear_model import LogisticRegression\n"
        "restored = []\n"
        "class Member(LogisticRegression):\n"
        "    def __setstate__(self, state):\n"
        "        restored.append(self)\n"
        "        super().__setstate__(state)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    import foreign

    model = pruned([foreign.Member(), LogisticRegression()])
    save_ensemble(model, tmp_path / "model")
    foreign.restored.clear()
    with pytest.raises(ValueError, match=r"trust=\['foreign\.Member'\]"):
        load_ensemble(tmp_path / "model")
    assert (
        load_ensemble(tmp_path / "model", members=False).weights_.tolist() == [0.5] * 2
    )
    assert not foreign.restored
    for trust in (True, ["foreign.Member"]):
        loaded = load_ensemble(tmp_path / "model", trust=trust)
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert foreign.restored


@pytest.mark.parametrize(
    ("field", "value"), [("left_child", 0), ("right_child", 99), ("feature", 3)]
)
def test_a_tree_that_points_outside_itself_is_refused(tmp_path, field, value):
    model = pruned("trees", n_estimators=2)
    tree = model.estimators_[0][1].estimator.tree_
    state = copy.deepcopy(tree.__getstate__())
    state["nodes"][field][0] = value
    tree.__setstate__(state)
    save_ensemble(model, tmp_path)
    with pytest.raises(ValueError, match="a tree points to"):
        load_ensemble(tmp_path)


def test_what_cannot_be_saved_is_refused_and_leaves_nothing(tmp_path):
    member = make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression())
    with pytest.raises(ValueError, match="cannot be stored"):
        save_ensemble(pruned([member, LogisticRegression()]), tmp_path / "model")
    with pytest.raises(NotFittedError):
        save_ensemble(IRTEnsembleClassifier(), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_only_an_ensemble_is_replaced_and_only_by_force(folder, tmp_path):
    other = pruned("trees", n_estimators=2)
    with pytest.raises(FileExistsError, match="--force"):
        save_ensemble(other, folder)
    save_ensemble(other, folder, force=True)
    assert sorted(path.name for path in folder.iterdir()) == [
        "ensemble.json",
        "members.skops",
    ]
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("my own")
    with pytest.raises(FileExistsError, match="other files"):
        save_ensemble(other, tmp_path / "mine", force=True)


def test_the_rest_opens_when_members_of_another_version_do_not(
    model, folder, customers
):
    (folder / "members.skops").write_bytes(b"unreadable")

    def from_another_version(manifest):
        manifest["versions"]["scikit-learn"] = "0.1"
        manifest["sha256"]["members.skops"] = hashlib.sha256(b"unreadable").hexdigest()

    edit_manifest(folder, from_another_version)
    with pytest.warns(InconsistentVersionWarning), pytest.warns(match="cannot predict"):
        loaded = load_ensemble(folder)
    pd.testing.assert_frame_equal(loaded.weight_intervals(), model.weight_intervals())
    with pytest.raises(ValueError, match=r"Install scikit-learn 0\.1"):
        loaded.predict(customers.drop(columns="y"))


@pytest.mark.parametrize("name", ["ensemble.json", "members.skops", "posterior.nc"])
def test_a_cut_off_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-100])
    with pytest.raises(ValueError, match=f"{name}: .*cut off"):
        load_ensemble(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "upgrade"),
        ({"estimator": "Other"}, "damaged"),
        ({"weights": {"a": -1.0}}, "damaged"),
        ({"weights": {"a": 1.0}}, "1 weights for 18 members"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused(folder, change, message):
    edit_manifest(folder, lambda manifest: manifest.update(change))
    with pytest.raises(ValueError, match=message):
        load_ensemble(folder)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore:The ensemble cannot predict")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["weighted", "pruned"])
def test_every_format_version_still_opens(version, name):
    folder = (
        Path(__file__).parents[2] / "release" / "saved" / f"ensemble-version-{version}"
    )
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    loaded = load_ensemble(folder / name)
    assert loaded.weights_.tolist() == expected[name]["weights"]
    assert clone(loaded).random_state == 0
    if name == "weighted":
        assert loaded.weight_intervals().index.tolist() == loaded.member_names_
    # scikit-learn promises nothing across its versions, so neither can this test.
    if Version(sklearn.__version__) < Version(expected["scikit-learn"]):
        return
    if isinstance(loaded.estimators_, list):
        probabilities = loaded.predict_proba(pd.DataFrame(expected["rows"]))
        np.testing.assert_allclose(
            probabilities, expected[name]["probabilities"], atol=1e-6
        )
    else:
        assert sklearn.__version__ != expected["scikit-learn"]
