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
from ensemble import Weighing, load_ensemble, save_ensemble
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


def assert_gives(model, X, expected):
    found = make.answers(model, X)
    for name, value in expected.items():
        if name in ("probabilities", "intervals"):
            np.testing.assert_allclose(found[name], value, err_msg=name)
        else:
            np.testing.assert_equal(found[name], value, err_msg=name)


@pytest.mark.slow
def test_each_ensemble_opens_whole_and_can_be_saved_again(saved, tmp_path):
    kinds = {path.name for path in saved.iterdir() if path.is_dir()}
    assert kinds in ({*make.ENSEMBLES}, {*make.ENSEMBLES, *make.LATER_ENSEMBLES})
    for kind in kinds:
        X, expected = pickle.loads((saved / f"{kind}-expected.pickle").read_bytes())
        if kind == "calibrated":
            assert {"calibration_", "class_factors_"} <= expected.keys()
        model = load_ensemble(saved / kind)
        assert_gives(model, X, expected)
        if not isinstance(model, Weighing):
            assert repr(clone(model)) == repr(model)
        save_ensemble(model, tmp_path / kind)
        assert_gives(load_ensemble(tmp_path / kind), X, expected)
