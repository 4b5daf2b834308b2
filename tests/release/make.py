"""Save files with whichever irt-ensemble is first on the path.

    PYTHONPATH=RELEASE python make.py fits|ensembles FOLDER

The fits of each release are kept in ``fits/``. Ensembles depend on the
versions of scikit-learn and pandas, so the tests make them from the release's commit.
"""

import contextlib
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
# What 8aa6831 could not yet make or save.
LATER_ENSEMBLES = ["stacked", "calibrated", "labels", "probabilities", "answers"]
LEARNED = ["classes", "weights", "temperature", "distinguishable", "weight_method"]
LEARNED += ["calibration", "class_factors", "member_scores"]
FITTED = [f"{name}_" for name in (*LEARNED, "member_names", "dropped", "responses")]
FITTED += ["selected_", "order_", "pruning_curve_", "stack_"]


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
    X["day"] = pd.to_datetime(19_000 + rng.choice(400, len(X)), unit="D")
    words = ["late", "parcel", "kind", "staff", "cold", "soup", "fair", "price"]
    X["remark"] = [" ".join(rng.choice(words, 4)) for _ in X.index]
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
        "mixed": (
            irt(responses="holdout", **short),
            [*numbers, "region", "day", "remark"],
        ),
        "members": (irt(members, priors=irt_models.Priors(), **short), numbers),
        "bag": (irt(bag, prune_to=4, **short), numbers),
        "per-sample": (irt(members, weight_method="per-sample", **short), numbers),
        "em": (irt.from_paper(3, n_estimators=8, random_state=0), numbers),
        "pruned": (
            ensemble.MarginPrunedClassifier(forest, size=5, random_state=0),
            numbers,
        ),
    }


def later_estimators():
    irt, numbers = ensemble.IRTEnsembleClassifier, ["a", "b", "c"]
    short = {"n_estimators": 3, "fit_options": SHORT, "cv": 3, "random_state": 0}
    return {
        "stacked": (irt(weight_method="stacked", scoring="f1_macro", **short), numbers),
        "calibrated": (irt(voting="hard", class_weight={"top": 2}, **short), numbers),
    }


def weighings(y):
    """Each kind of saved predictions, their truth, and how they are weighed."""
    rng = np.random.default_rng(0)
    skills = {"big": 0.8, "mid": 0.6, "small": 0.5, "bad": 0.0}
    labels = pd.DataFrame(
        {
            name: np.where(rng.random(len(y)) < skill, y, rng.permutation(y))
            for name, skill in skills.items()
        }
    )
    shares = {name: 0.2 + 0.4 * pd.get_dummies(labels[name]) for name in labels}
    numbers = labels.index.astype(str)
    return {
        "labels": (labels, y, {"prune_to": 3, "scoring": "balanced_accuracy"}),
        "probabilities": (shares, y, {"weight_method": "stacked"}),
        "answers": (labels.add(numbers, axis=0), y + numbers, {"temperature": 1.0}),
    }


def answers(model, X):
    """All that a loaded ensemble or weighing must give again."""
    found = {"probabilities": np.asarray(model.predict_proba(X))}
    found["predictions"] = model.predict(X).tolist()
    for name in FITTED if hasattr(model, "fit") else [*LEARNED, "item_model"]:
        if (value := getattr(model, name, None)) is not None:
            found[name] = dict(value) if name == "weights" else value
    if hasattr(model, "predict_interval"):
        with contextlib.suppress(ValueError):  # point estimates have none
            found["intervals"] = np.array(model.predict_interval(X[:5]))
    return found


def make_ensembles(folder):
    def keep(name, model, X):
        ensemble.save_ensemble(model, folder / name)
        expected = X, answers(model, X)
        (folder / f"{name}-expected.pickle").write_bytes(pickle.dumps(expected))

    (X, y), is_later = rows(), hasattr(ensemble, "Weighing")
    kinds = estimators() | (later_estimators() if is_later else {})
    for name, (estimator, columns) in kinds.items():
        keep(name, estimator.fit(X[columns], y), X[columns])
    for name, (votes, truth, options) in weighings(y).items() if is_later else ():
        options |= {"fit_options": SHORT, "seed": 0}
        keep(name, ensemble.weigh_predictions(votes, truth, **options), votes)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the chains are short on purpose
    kind, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    {"fits": make_fits, "ensembles": make_ensembles}[kind](folder)
