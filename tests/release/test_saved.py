"""What a release saved still opens, and gives the same answers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import irt_models
from diagnostics import write_report
from ensemble import load_ensemble, save_ensemble
from ensemble.storage.folder import read_manifest
from tests.release import make
from tests.release.ensembles.make import VIEWS, rows
from tests.release.panels.make import answers as panel_answers

FITS = sorted((Path(__file__).parent / "fits").glob("*/*.nc"))
ARCHIVES = sorted((Path(__file__).parent / "ensembles").glob("*.tar.xz"))
PANELS = sorted((Path(__file__).parent / "panels").glob("*.tar.xz"))


@pytest.mark.parametrize("path", FITS, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_a_fit_gives_the_same_tables(path):
    for title, table in make.tables(irt_models.load(path)).items():
        expected = pd.read_csv(path.with_name(f"{path.stem}-{title}.csv"))
        pd.testing.assert_frame_equal(table[expected.columns], expected, rtol=1e-6)


@pytest.fixture(
    scope="module", params=ARCHIVES, ids=lambda p: p.name[: -len(".tar.xz")]
)
def saved(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    shutil.unpack_archive(request.param, folder, filter="data")
    return folder


def answers(saved, kind):
    expected = json.loads((saved / "expected.json").read_text())
    return VIEWS[kind](pd.DataFrame(expected["rows"])), expected[kind]


@pytest.mark.filterwarnings("error::UserWarning", "ignore::irt_models.DataWarning")
@pytest.mark.parametrize("kind", VIEWS)
def test_an_ensemble_gives_the_same_probabilities(saved, kind, tmp_path):
    X, expected = answers(saved, kind)
    estimator = load_ensemble(saved / kind)
    np.testing.assert_allclose(estimator.predict_proba(X), expected, atol=1e-6)
    assert repr(clone(estimator)) == repr(estimator)
    save_ensemble(estimator, tmp_path)
    assert read_manifest(tmp_path)["columns"] == read_manifest(saved / kind)["columns"]
    again = load_ensemble(tmp_path)
    np.testing.assert_allclose(again.predict_proba(X), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*deprecated")
@pytest.mark.parametrize("kind", ["listed", "frozen"])
def test_its_settings_train_another(saved, kind):
    table, y = rows()
    X, y = VIEWS[kind](table[: len(y)]), y == "top" if kind == "listed" else y
    estimator = load_ensemble(saved / kind)
    again = clone(estimator).fit(X, y)
    assert set(again.member_names_) == set(estimator.member_names_)
    if kind == "listed":
        assert again.pool[0].class_weight == {True: 5, False: 1}
        assert again.pool[0].tol == 0.01
    else:
        np.testing.assert_array_equal(
            again.predict_proba(X), estimator.predict_proba(X)
        )


def test_its_fit_and_its_other_settings_are_there(saved):
    estimator, X = load_ensemble(saved / "per-sample"), answers(saved, "per-sample")[0]
    lower, upper = estimator.predict_interval(X)
    assert (lower <= upper).all() and (lower < upper).any()
    assert estimator.item_model_.predict(X).shape == (len(X), 2)
    if estimator.scoring is not None:  # the first release has neither
        assert estimator.class_weight == {True: 5, False: 1}
        assert "__main__.share_right" in repr(estimator.scoring)


@pytest.mark.parametrize("archive", PANELS, ids=lambda p: p.name[: -len(".tar.xz")])
def test_a_panel_gives_the_same_answers(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    for kind, expected in json.loads((tmp_path / "expected.json").read_text()).items():
        rows = pd.DataFrame(expected.pop("rows"))
        weighing = load_ensemble(tmp_path / kind)
        save_ensemble(weighing, tmp_path / "again" / kind)
        for loaded in (weighing, load_ensemble(tmp_path / "again" / kind)):
            for name, found in panel_answers(loaded, rows).items():
                np.testing.assert_allclose(found, expected[name], atol=1e-6)
    fit = irt_models.load(tmp_path / "blind" / "posterior.nc")
    write_report(fit, tmp_path / "report.html")
    assert "Agreement is not truth" in (tmp_path / "report.html").read_text("utf-8")
