"""Save files with whichever irt-ensemble is first on the path.

    PYTHONPATH=RELEASE python make.py fits|ensembles FOLDER

The fits of each release are kept in ``fits/``. Ensembles depend on the
versions of scikit-learn and pandas, so the tests make them from the release's commit.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import diagnostics
import ensemble
import irt_models

SHORT = {"chains": 2, "draws": 50, "tune": 50}
FITS = {
    "3pno": {"variant": "3pno", **SHORT},
    "beta": {"variant": "beta", "priors": "model-1", **SHORT},
    "em": {"variant": "bernoulli-beta", "sampler": "em", "priors": "model-3"},
}
ENSEMBLES = ["mixed", "members", "bag", "per-sample", "em", "pruned"]


def tables(result):
    """The tables of a fit that use no random numbers."""
    found = {
        "leaderboard": diagnostics.leaderboard(result),
        "items": diagnostics.item_table(result, check_fit=False),
    }
    if "posterior" in result.children:
        found["convergence"] = diagnostics.check_convergence(result).table
        found["loo"] = diagnostics.pointwise_loo(result)
    return {
        name: table.reset_index().select_dtypes("number").astype(float)
        for name, table in found.items()
    }


def make_fits(folder):
    for name, options in FITS.items():
        responses = irt_models.simulate(options["variant"], 8, 5, missing=0.1, seed=0)
        frame = responses.responses.to_pandas().rename(index="r{}".format)
        result = irt_models.fit(frame, seed=0, progress=False, **options)
        irt_models.save(result, folder / f"{name}.nc")
        for title, table in tables(result).items():
            table.to_csv(folder / f"{name}-{title}.csv", index=False)


def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", "b", "c"])
    X["region"] = rng.choice(["north", "south", "007"], len(X))
    score = X["a"] + (X["region"] == "007") + rng.normal(scale=0.6, size=len(X))
    return X, np.array(["low", "mid", "top"])[np.digitize(score, [-0.2, 0.8])]


def estimators():
    """Each kind of ensemble, and the columns that it takes."""
    members = [
        ("linear", LogisticRegression()),
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(max_depth=2)),
    ]
    irt, numbers = ensemble.IRTEnsembleClassifier, ["a", "b", "c"]
    short = {"fit_options": SHORT, "cv": 3, "random_state": 0}
    bag = BaggingClassifier(n_estimators=8, max_features=2)
    forest = RandomForestClassifier(12)
    return {
        "mixed": (irt(**short), [*numbers, "region"]),
        "members": (irt(members, priors=irt_models.Priors(), **short), numbers),
        "bag": (irt(bag, prune_to=4, **short), numbers),
        "per-sample": (irt(members, weight_method="per-sample", **short), numbers),
        "em": (irt.from_paper(3, n_estimators=8, random_state=0), numbers),
        "pruned": (
            ensemble.MarginPrunedClassifier(forest, size=5, random_state=0),
            numbers,
        ),
    }


def make_ensembles(folder):
    X, y = rows()
    for name, (estimator, columns) in estimators().items():
        estimator.fit(X[columns], y)
        ensemble.save_ensemble(estimator, folder / name)
        expected = X[columns], estimator.predict_proba(X[columns])
        (folder / f"{name}-expected.pickle").write_bytes(pickle.dumps(expected))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the chains are short on purpose
    kind, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    {"fits": make_fits, "ensembles": make_ensembles}[kind](folder)
