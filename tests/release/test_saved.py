"""What a release saved still opens, and gives the same answers."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import irt_models
from ensemble import load_ensemble, save_ensemble
from tests.release import make

FITS = sorted((Path(__file__).parent / "fits").glob("*/*.nc"))


@pytest.mark.parametrize("path", FITS, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_a_fit_gives_the_same_tables(path):
    for title, table in make.tables(irt_models.load(path)).items():
        expected = pd.read_csv(path.with_name(f"{path.stem}-{title}.csv"))
        pd.testing.assert_frame_equal(table[expected.columns], expected, rtol=1e-6)


@pytest.fixture(scope="module")
def saved(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    subprocess.run(
        [sys.executable, make.__file__, "ensembles", folder],
        env=os.environ | {"PYTHONPATH": str(release)},
        cwd=folder,
        check=True,
    )
    return folder


def unpickle(path):
    return pickle.loads(path.read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("kind", make.ENSEMBLES)
def test_an_ensemble_gives_the_same_probabilities(saved, kind, tmp_path):
    X, expected = unpickle(saved / f"{kind}-expected.pickle")
    estimator = load_ensemble(saved / kind)
    np.testing.assert_allclose(estimator.predict_proba(X), expected)
    assert repr(clone(estimator)) == repr(estimator)
    save_ensemble(estimator, tmp_path / "again", force=True)
    again = load_ensemble(tmp_path / "again")
    np.testing.assert_allclose(again.predict_proba(X), expected)
