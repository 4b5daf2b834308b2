"""Archive small ensembles and their answers, as the code on the path saves them.

    PYTHONPATH=CHECKOUT python make.py NAME

The archive is named after NAME and the version of scikit-learn. Those that are here
stand for what users have saved, so they are never written again.
"""

import json
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
import skops.io
from scipy import sparse
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

import ensemble
import irt_models

N_TRAINING = 60
SHORT = {"chains": 2, "draws": 10, "tune": 10}
NUMBERS = ["a", "b", "c"]
VIEWS = {
    "mixed": lambda table: table,
    "sparse": lambda table: sparse.csr_array(
        np.pad(table[NUMBERS].to_numpy(float), ((0, 0), (0, 2000)))
    ),
    "trees": lambda table: table.drop(columns="remark"),
    "frozen": lambda table: table[[*NUMBERS, "gaps"]].astype(float),
    "listed": lambda table: table[NUMBERS],
    "paper": lambda table: table[NUMBERS],
    "bag": lambda table: table[NUMBERS],
    "per-sample": lambda table: table.drop(columns="remark"),
}


def share_right(estimator, X, y):
    """A scorer that no other process can import."""
    return np.mean(estimator.predict(X) == y)


def rows():
    """Whole numbers make neighbours tie; the new rows' halves lie on thresholds."""
    rng, n_rows = np.random.default_rng(0), N_TRAINING + 40
    table = pd.DataFrame(rng.integers(3, size=(n_rows, 3)) * 1.0, columns=NUMBERS)
    table.iloc[N_TRAINING + 20 :] += 0.5
    table["gaps"] = np.where(rng.random(n_rows) < 0.2, np.nan, rng.random(n_rows))
    table["region"] = rng.choice(["north", "south", "007"], n_rows)
    words = rng.choice(["late", "parcel", "thanks"], (n_rows, 4))
    table["remark"] = [" ".join(row) for row in words]
    score = table["a"] + (table["region"] == "007") + rng.normal(size=n_rows)
    labels = np.array(["low", "mid", "top"])[np.digitize(score, [0.8, 1.8])]
    return table, labels[:N_TRAINING]


def fitted(kind, X, y):
    irt = ensemble.IRTEnsembleClassifier
    short = {"fit_options": SHORT, "cv": 2, "random_state": 0}
    if kind == "per-sample":
        model = irt(n_estimators=3, weight_method=kind, temperature=0.5, **short)
        return model.fit(X, y)
    if kind == "paper":
        return irt.from_paper(3, n_estimators=4, random_state=0).fit(X, y)
    if kind == "bag":
        bag = BaggingClassifier(n_estimators=5, max_features=2)
        model = irt(bag, prune_to=3, priors=irt_models.Priors(), **short)
        if "scoring" in model.get_params():  # both came with the second release
            model.set_params(weight_method="stacked")
        return model.fit(X, y)
    if kind == "frozen":
        forest = RandomForestClassifier(4, random_state=0).fit(X, y)
        pool = {"pool": FrozenEstimator(forest), "size": 3}
    elif kind == "listed":
        members = [
            LogisticRegression(tol=0.01, class_weight={True: 5, False: 1}),
            BaggingClassifier(GaussianNB(), 2, max_features=2),
            RandomForestClassifier(2),
            KNeighborsClassifier(4),
        ]
        pool, y = {"pool": members, "size": 4}, y == "top"
    else:
        pool = {
            "mixed": {"pool": "mixed", "size": 19},
            "sparse": {"pool": "mixed", "n_estimators": 4, "size": 4},
            "trees": {"n_estimators": 4, "size": 3},
        }[kind]
    model = ensemble.MarginPrunedClassifier(**pool, voting="soft", random_state=0)
    return model.fit(X, y)


def shrink(member):
    """Keep two rounds of trees, for the size of the archive."""
    model = member[-1] if isinstance(member, Pipeline) else member
    state = vars(getattr(model, "model_", model))
    for name in state.keys() & {"estimators_", "_predictors"}:
        state[name] = state[name][:2]


def write(folder):
    table, y = rows()
    training, new = table[:N_TRAINING], table[N_TRAINING:]
    expected = {"rows": new.to_dict("list")}
    for kind, view in VIEWS.items():
        model = fitted(kind, view(training), y)
        if kind == "per-sample":
            shrink(model.item_model_)
            if "scoring" in model.get_params():
                model.set_params(scoring=share_right, class_weight={True: 5, False: 1})
        for member in model.estimators_ if kind == "mixed" else ():
            shrink(member)
        ensemble.save_ensemble(model, folder / kind)
        expected[kind] = model.predict_proba(view(new)).round(10).tolist()
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the chains are short on purpose
    # Left unpacked, format 1 shrinks far more in the archive.
    dump = skops.io.dump
    skops.io.dump = lambda objects, file, **packing: dump(objects, file)
    release = ".".join(sklearn.__version__.split(".")[:2])
    archive = Path(__file__).with_name(f"{sys.argv[1]}-sklearn-{release}")
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(temporary))
        shutil.make_archive(archive, "xztar", temporary, owner="root", group="root")
