"""Write the sample files of the current format version, from simulated data.

    python -m tests.release.saved.make

Run it once when a format version is raised. The files of earlier versions stand for
what users have saved, so they are never written again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn

from ensemble import IRTEnsembleClassifier, MarginPrunedClassifier, save_ensemble
from ensemble.storage.folder import FORMAT_VERSION as ENSEMBLE_VERSION
from irt_models import fit, save
from irt_models.model.results import FORMAT_VERSION as FIT_VERSION
from tests.irt_models.wider import case, log_likelihood_of_first_draw

SHORT = {"chains": 2, "draws": 20}  # small files matter here, and convergence does not


def write_fits(folder):
    """Only fits with trials, levels or a structure are of version 2."""
    expected = {}
    for name in ("trials", "all parts, graded"):
        data, model = case(name, 9, 6)
        result = fit(data.responses, seed=0, **model, **SHORT)
        save(result, folder / f"{model['variant']}.nc")
        expected[model["variant"]] = log_likelihood_of_first_draw(result)
    return expected


def write_ensembles(folder):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=20), "group": rng.choice(["a", "b"], 20)})
    y = np.where(X["x"] + rng.normal(size=20) > 0, "high", "low")
    models = {
        # Without trees, which change most between versions of scikit-learn.
        "weighted": IRTEnsembleClassifier(
            n_estimators=2, temperature=1.0, fit_options=SHORT, random_state=0
        ),
        "pruned": MarginPrunedClassifier(n_estimators=5, size=3, random_state=0),
    }
    expected = {"scikit-learn": sklearn.__version__, "rows": X[:4].to_dict("list")}
    for name, model in models.items():
        save_ensemble(model.fit(X, y), folder / name)
        expected[name] = {
            "weights": model.weights_.tolist(),
            "probabilities": model.predict_proba(X[:4]).tolist(),
        }
    return expected


if __name__ == "__main__":
    for name, write in (
        (f"fit-version-{FIT_VERSION}", write_fits),
        (f"ensemble-version-{ENSEMBLE_VERSION}", write_ensembles),
    ):
        if not (folder := Path(__file__).parent / name).exists():
            folder.mkdir()
            text = json.dumps(write(folder), indent=1)
            (folder / "expected.json").write_text(text + "\n")
