import hashlib
import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import xarray as xr
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ensemble import (
    IRTEnsembleClassifier,
    MarginPrunedClassifier,
    load_ensemble,
    mixed_pool,
    save_ensemble,
    weigh_predictions,
)
from ensemble.storage.folder import FORMAT_VERSION, read_manifest
from irt_models import Prior, Priors, Thresholds

pytestmark = pytest.mark.filterwarnings("ignore::ensemble.AlikeMembersWarning")

ROOT = Path(__file__).parents[3]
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


def assert_alike(loaded, model, rows):
    expected = model.predict_proba(rows)
    np.testing.assert_allclose(loaded.predict_proba(rows), expected, 0, 1e-9)


def again(model, folder, **options):
    save_ensemble(model, folder, force=True)
    return load_ensemble(folder, **options)


def edit_members(folder, change):
    """Change the index of the members, and the checksum with it."""
    file = folder / "members.zip"
    with zipfile.ZipFile(file) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    change(index := json.loads(entries["index.json"]))
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (entries | {"index.json": json.dumps(index)}).items():
            archive.writestr(name, content)
    checksum = hashlib.sha256(file.read_bytes()).hexdigest()
    edit_manifest(folder, lambda m: m["sha256"].update({file.name: checksum}))


def in_a_new_process(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_ensemble_comes_back_as_it_was(model, original, customers):
    loaded, rows = load_ensemble(original), customers.drop(columns="y")
    assert_alike(loaded, model, rows)
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert vars(loaded).keys() >= vars(model).keys()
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
    assert_alike(loaded, model, X)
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


def first(index, kind):
    return next(part for part in index["parts"] if part.get("kind") == kind)


def with_entry(kind, name, place, value):
    def change(index):
        array = first(index, kind)["settings"][name]
        changed = np.array(array["$array"])
        changed.flat[place] = value
        array["$array"] = changed.tolist()

    return change


def with_setting(kind, **settings):
    return lambda index: first(index, kind)["settings"].update(settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_entry("PlainForest", "children", 0, 0), "points to a node"),
        (with_entry("PlainForest", "children", 1, 99), "points to a node"),
        (with_entry("PlainForest", "children", -1, 0), "points to a node"),
        (with_entry("PlainForest", "roots", 0, -1), "points to a node"),
        (with_entry("PlainForest", "feature", 0, 3), "points to a feature"),
        (with_setting("PlainLayers", n_features_in_=2), "'linear' does not load"),
        (with_setting("PlainLayers", classes_=[1, 2, 3]), "wrong number of classes"),
        (with_setting("PlainLayers", unfitted={"$part": 99}), "damaged"),
        (
            with_setting(
                "PlainLayers", biases={"$csr": [[1], [7], [0, 1]], "shape": [1, 2]}
            ),
            "damaged",
        ),
        (lambda i: first(i, "PlainLayers").update(kind="os.system"), "no os.system"),
        (
            lambda i: first(i, "PlainLayers").update(kind="sklearn.utils.Bunch"),
            "no sklearn.utils.Bunch",
        ),
        (
            lambda i: first(i, "PlainLayers").update(fitted={"__class__": 1}),
            "no fitted attribute",
        ),
    ],
)
def test_crafted_members_are_refused(tmp_path, change, message):
    stump = DecisionTreeClassifier(max_depth=1)
    save_ensemble(pruned([("linear", LogisticRegression()), stump]), tmp_path)
    edit_members(tmp_path, change)
    with pytest.raises(ValueError, match=message):
        load_ensemble(tmp_path)
    assert load_ensemble(tmp_path, members=False).weights_.tolist() == [0.5, 0.5]


def test_loading_trains_nothing_but_a_search_for_neighbours(tmp_path):
    save_ensemble(pruned([KNeighborsClassifier(), LogisticRegression()]), tmp_path)
    search, other = "neighbors.KNeighborsClassifier", "naive_bayes.GaussianNB"
    edit_members(
        tmp_path,
        lambda i: first(i, f"sklearn.{search}").update(kind=f"sklearn.{other}"),
    )
    with pytest.raises(ValueError, match="no search for neighbours"):
        load_ensemble(tmp_path)


def test_an_argument_that_is_gone_stops_training_and_not_predicting(tmp_path):
    model = pruned([LogisticRegression(), LogisticRegression()])
    save_ensemble(model, tmp_path)

    def add_argument(index):
        for part in index["parts"]:
            if part["kind"].endswith("LogisticRegression"):
                part["settings"]["former"] = 1

    edit_members(tmp_path, add_argument)
    loaded = load_ensemble(tmp_path)
    assert_alike(loaded, model, X)
    with pytest.raises(ValueError, match="takes no former=1"):
        clone(loaded).fit(X, LABELS)


def test_the_built_in_members_need_no_skops(original):
    with zipfile.ZipFile(original / "members.zip") as archive:
        assert {Path(name).suffix for name in archive.namelist()} <= {".json", ".npy"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["large", "sparse", "one class"])
def test_every_shape_of_the_built_in_members_comes_back(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("ensemble.pool.sized.ROWS_TO_STOP_EARLY", 50)
    rng = np.random.default_rng(0)
    rows, y = rng.integers(3, size=(150, 4)) * 1.0, np.arange(150) % 3
    if kind == "sparse":
        rows = sparse.csr_array(np.pad(rows, ((0, 0), (0, 2000))))
    if kind == "one class":
        y = np.arange(150) == 149
    cv, weights = [(np.arange(120), np.arange(120, 150))], rng.uniform(1, 2, 150)
    model = MarginPrunedClassifier(
        "mixed", n_estimators=12, size=12, voting="soft", cv=cv
    )
    loaded = again(model.fit(rows, y, sample_weight=weights), tmp_path)
    test_the_built_in_members_need_no_skops(tmp_path)
    assert_alike(loaded, model, rows)


def test_a_loaded_ensemble_and_its_members_are_trained_again(tmp_path):
    model = pruned([*mixed_pool(2), RandomForestClassifier(3, max_depth=2)])
    loaded = again(again(model, tmp_path), tmp_path)
    for member, original in zip(loaded.estimators_, model.estimators_, strict=True):
        assert repr(clone(member)) == repr(clone(original))
    assert_alike(again(loaded.fit(X, LABELS), tmp_path), model, X)


def test_the_training_file_is_remembered_until_the_next_fit(tmp_path):
    known = {"target": "y", "identifiers": ["id"], "columns": {"a": "date"}}
    save_ensemble(pruned("trees", n_estimators=2), tmp_path)
    edit_manifest(tmp_path, lambda manifest: manifest.update(known))
    loaded = again(load_ensemble(tmp_path), tmp_path)
    assert read_manifest(tmp_path).items() >= known.items()
    again(loaded.fit(X, LABELS), tmp_path)
    assert read_manifest(tmp_path)["target"] is None


def test_keys_keep_their_type(tmp_path):
    weights = {True: 5, False: 1}
    pool = [LogisticRegression(class_weight=weights), SVC(class_weight=weights)]
    model = IRTEnsembleClassifier.from_paper(3, None, pool=pool, class_weight=weights)
    loaded = again(model.fit(X, LABELS), tmp_path)
    for holder in (loaded, *loaded.pool, loaded.estimators_[1]):
        assert repr(holder.class_weight) == repr(weights)


def test_a_member_keeps_its_requests_for_metadata(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        model = pruned([SVC().set_fit_request(sample_weight="own"), SVC(C=2)])
        loaded = again(model, tmp_path)
        assert loaded.pool[0].get_metadata_routing().fit.requests == {
            "sample_weight": "own"
        }
    assert_alike(loaded, model, X)


def test_columns_may_be_named_by_an_index(tmp_path):
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    columns = ColumnTransformer([("scaled", StandardScaler(), table.columns[:2])])
    pool = [make_pipeline(columns, LogisticRegression()), LogisticRegression()]
    model = MarginPrunedClassifier(pool, size=2, voting="soft").fit(table, LABELS)
    loaded = again(model, tmp_path)
    assert_alike(loaded, model, table)
    assert loaded.pool[0][0].transformers[0][2] == ["a", "b"]


def test_a_scorer_that_cannot_be_imported_is_missed_only_in_training(tmp_path):
    def share_right(estimator, X, y):
        return np.mean(estimator.predict(X) == y)

    model = IRTEnsembleClassifier.from_paper(3, 4, scoring=share_right).fit(X, LABELS)
    loaded = again(again(model, tmp_path), tmp_path)
    with pytest.raises(ValueError, match=r"saved scoring did not load.*share_right"):
        loaded.fit(X, LABELS)
    assert_alike(loaded, model, X)
    loaded.set_params(scoring=share_right).fit(X, LABELS)


@pytest.fixture
def aged(tmp_path, monkeypatch):
    """A folder with a member of a library that has since been upgraded."""
    library = tmp_path / "library.py"
    library.write_text(
        "from sklearn.linear_model import LogisticRegression\n"
        "__version__ = '1.0'\n"
        "class Member(LogisticRegression): pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "library", raising=False)
    import library

    pool = [("mine", library.Member()), ("linear", LogisticRegression())]
    save_ensemble(pruned(pool), tmp_path / "model")
    library.__version__ = "2.0"
    return tmp_path / "model", library


def test_a_member_that_does_not_load_is_named_and_not_lost(aged, monkeypatch):
    folder, library = aged
    message = r"member 'mine' does not load.*library 1\.0 \(here: 2\.0\)"
    with monkeypatch.context() as patch:
        patch.delattr(library, "Member")
        with pytest.warns(UserWarning, match=message):
            loaded = load_ensemble(folder, trust=True)
        with pytest.raises(ValueError, match=message):
            loaded.predict(X)
        assert loaded.weights_.tolist() == [0.5, 0.5] and loaded.size == 2
        save_ensemble(loaded, folder, force=True)
    assert load_ensemble(folder, trust=True).score(X, LABELS) > 0.8


def test_a_member_that_loads_and_cannot_predict_is_named(aged):
    folder, library = aged
    library.Member.predict = lambda self, X: self.added_since_
    loaded = again(load_ensemble(folder, trust=True), folder, trust=True)
    with pytest.raises(ValueError, match=r"'mine' cannot predict.*library 1\.0"):
        loaded.predict(X)


def test_only_a_member_that_skops_keeps_minds_the_version(tmp_path, monkeypatch):
    save_ensemble(pruned([("machine", SVC()), LogisticRegression()]), tmp_path)
    monkeypatch.setattr(sklearn, "__version__", "9.9")
    with pytest.warns(InconsistentVersionWarning, match="'machine'") as caught:
        assert load_ensemble(tmp_path).score(X, LABELS) > 0.8
    assert len(caught) == 1


@pytest.mark.parametrize("fate", ["moved", "removed", "replaced", "saved over"])
def test_the_fit_outlives_its_folder(model, folder, fate):
    loaded = load_ensemble(folder)
    if fate == "moved":
        folder.rename(folder.with_name("elsewhere"))
    elif fate == "removed":
        shutil.rmtree(folder)
    elif fate == "replaced":
        save_ensemble(pruned("trees", n_estimators=2), folder, force=True)
    else:
        loaded = again(loaded, folder)
    xr.testing.assert_identical(loaded.result_, model.result_)


def test_a_pickle_holds_the_fit(model, folder, customers):
    pickled = pickle.dumps(load_ensemble(folder))
    shutil.rmtree(folder)
    loaded = pickle.loads(pickled)
    xr.testing.assert_identical(loaded.result_, model.result_)
    assert_alike(loaded, model, customers.drop(columns="y"))


def test_it_predicts_without_the_posterior(model, folder, customers, tmp_path):
    (folder / "posterior.nc").rename(tmp_path / "aside")
    loaded = pickle.loads(pickle.dumps(load_ensemble(folder)))
    assert_alike(loaded, model, customers.drop(columns="y"))
    for ask in (loaded.weight_intervals, lambda: again(loaded, folder)):
        with pytest.raises(ValueError, match=r"posterior\.nc: this file is missing"):
            ask()
    (tmp_path / "aside").rename(folder / "posterior.nc")
    pd.testing.assert_frame_equal(loaded.weight_intervals(), model.weight_intervals())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_predicting_loads_no_sampler_and_no_posterior(folder, customers, tmp_path):
    rows, y = customers.drop(columns="y"), customers["y"]
    short = {"fit_options": {"chains": 2, "draws": 20, "tune": 20}}
    by_sample = IRTEnsembleClassifier(
        n_estimators=3, weight_method="per-sample", **short
    )
    save_ensemble(by_sample.fit(rows, y), tmp_path / "by-sample")
    votes = pd.DataFrame({f"m{i}": np.roll(y, i // 2) for i in range(4)})
    save_ensemble(weigh_predictions(votes, y, **short), tmp_path / "votes")
    rows.join(votes).to_csv(tmp_path / "rows.csv", index=False)
    folders = [folder, tmp_path / "by-sample", tmp_path / "votes"]
    for each in folders:
        (each / "posterior.nc").unlink()
    code = """if True:
        import sys, pandas, ensemble
        from irt_cli.commands import main
        file, *folders = sys.argv[1:]
        for folder in folders:
            model, rows = ensemble.load_ensemble(folder), pandas.read_csv(file)
            model.predict(rows[getattr(model, "feature_names_in_", rows.columns[3:])])
            sys.argv[1:] = ["predict", folder, file]
            try:
                status = main()
            except SystemExit as end:
                status = end.code
            assert not status
        heavy = {"pymc", "pytensor", "arviz", "numba", "matplotlib", "skops", "h5py"}
        print("loaded:", *heavy & set(sys.modules))
    """
    printed = in_a_new_process(code, tmp_path / "rows.csv", *folders)
    assert printed.count('"prediction",') == 3
    assert printed.splitlines()[-1] == "loaded:"


def test_what_cannot_be_saved_is_refused_and_leaves_nothing(tmp_path):
    member = make_pipeline(FunctionTransformer(lambda x: x), LogisticRegression())
    with pytest.raises(ValueError, match="'logisticregression_0' cannot be stored"):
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
        "members.zip",
    ]
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("my own")
    with pytest.raises(FileExistsError, match="other files"):
        save_ensemble(other, tmp_path / "mine", force=True)


@pytest.mark.parametrize("name", ["ensemble.json", "members.zip", "posterior.nc"])
def test_a_cut_off_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-100])
    with pytest.raises(ValueError, match=f"{name}: .*cut off"):
        load_ensemble(folder).weight_intervals()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "upgrade"),
        ({"estimator": "Other"}, "damaged"),
        ({"weights": dict.fromkeys(map(str, range(18)), -1.0)}, "damaged"),
        ({"weights": {"a": 1.0}}, "1 weights for 18 members"),
    ],
)
def test_a_manifest_that_cannot_be_used_is_refused(folder, change, message):
    edit_manifest(folder, lambda manifest: manifest.update(change))
    with pytest.raises(ValueError, match=message):
        load_ensemble(folder)


@pytest.mark.parametrize("name", ["weighted", "pruned"])
def test_a_folder_of_the_first_format_opens_and_is_replaced(name, tmp_path):
    old = Path(__file__).parents[2] / "release" / "saved" / "ensemble-version-1"
    expected = json.loads((old / "expected.json").read_text("utf-8"))
    folder = shutil.copytree(old / name, tmp_path / name)
    save_ensemble(load_ensemble(folder), folder, force=True)
    assert not (folder / "members.skops").exists()
    loaded = load_ensemble(folder)
    assert loaded.weights_.tolist() == expected[name]["weights"]
    if name == "weighted":
        assert loaded.weight_intervals().index.tolist() == loaded.member_names_
    probabilities = loaded.predict_proba(pd.DataFrame(expected["rows"]))
    np.testing.assert_allclose(
        probabilities, expected[name]["probabilities"], atol=1e-6
    )
