"""The default ensemble on larger tables, beside a forest, boosting and TF-IDF."""

import resource
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

from benchmarks.accuracy.trials import DEFAULT, Row, load_sampler
from benchmarks.datasets import Dataset, encode
from benchmarks.summaries import corrected_se, markdown, mean_over_datasets, with_error
from ensemble import IRTEnsembleClassifier
from ensemble.data.columns import is_free_text

FOREST, BOOSTING = "random forest", "gradient boosting"
# A table is also run for balanced accuracy if its rarest class is below this share.
RARE = 0.03
# The default grid, of even steps, is too coarse for so rare a class.
THRESHOLDS = np.geomspace(1e-4, 0.9, 100)


def aims(dataset: Dataset) -> list[str]:
    """The scores that a table is fitted for."""
    is_skewed = pd.Series(dataset.y).value_counts(normalize=True).min() < RARE
    return ["accuracy", "balanced_accuracy"][: 1 + is_skewed]


def large_trial(dataset: Dataset, split: int, aim: str) -> Iterator[Row]:
    """Fit the ensemble and each rival on one split, with settings that suit the aim."""
    X, X_test, y, y_test = dataset.split(split)
    is_plain = aim == "accuracy"
    ours = IRTEnsembleClassifier(scoring=None if is_plain else aim, random_state=split)
    load_sampler()
    yield _scores(DEFAULT, ours, X, X_test, y, y_test) | {
        "members": " ".join(ours.member_names_),
        "converged": ours.result_.attrs["convergence"] == "passed",
    }
    if X.shape[1] == 1 and is_free_text(X.iloc[:, 0]):
        texts = X.iloc[:, 0], X_test.iloc[:, 0]
        for C in (1, 30):
            model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=C))
            yield _scores(f"TF-IDF, logistic, C={C}", model, *texts, y, y_test)
        return
    options = {"class_weight": None if is_plain else "balanced", "random_state": split}
    numbers = encode(X, X_test)
    yield _scores(FOREST, RandomForestClassifier(**options), *numbers, y, y_test)
    boosting = HistGradientBoostingClassifier(**options)
    yield _scores(BOOSTING, boosting, *numbers, y, y_test)
    if not is_plain and len(np.unique(y)) == 2:
        plain = HistGradientBoostingClassifier(random_state=split)
        tuned = TunedThresholdClassifierCV(plain, scoring=aim, thresholds=THRESHOLDS)
        yield _scores("boosting, tuned threshold", tuned, *numbers, y, y_test)


def growth_trial(dataset: Dataset, times: int) -> Iterator[Row]:
    """Fit the training rows, then `times` as many, with noise so that none is a copy.

    The memory is the rise in the peak of the process, so this trial has to run first.
    """
    table, _, y, _ = dataset.split(0)
    load_sampler()
    before, rng = _peak_megabytes(), np.random.default_rng(0)
    for repeats in (1, times):
        X = pd.concat([table] * repeats, ignore_index=True)
        for name in X.select_dtypes("number"):
            X[name] = X[name] + rng.normal(0, 0.05 * X[name].std(), len(X))
        start = time.process_time()
        model = IRTEnsembleClassifier(random_state=0).fit(X, np.tile(y, repeats))
        yield {
            "rows": len(X),
            "CPU s": time.process_time() - start,
            "added MB": _peak_megabytes() - before,
            "members": " ".join(model.member_names_),
        }
        del model


def growth_report(rows: pd.DataFrame) -> list[str]:
    """The time and memory at each size."""
    return ["## Growth", markdown(rows.drop(columns="times").set_index("dataset"), 1)]


def report(rows: pd.DataFrame) -> list[str]:
    """Each table's means, and the ensemble's paired lead over its better rival."""
    scores = ["accuracy", "balanced_accuracy", "log_loss", "seconds"]
    means = rows.groupby(["dataset", "aim", "method"], sort=False)[scores].mean()
    table, leads = {}, {}
    for (name, aim), group in rows.groupby(["dataset", "aim"], sort=False):
        wide = group.pivot(index="split", columns="method")
        gains = {}
        for score, values in (("score", wide[aim]), ("log loss", -wide["log_loss"])):
            rival = values.drop(columns=DEFAULT).mean().idxmax()
            gains[score] = values[DEFAULT] - values[rival]
        table[name, aim] = {
            "splits": len(wide),
            **{
                f"lead in {score}": with_error(g.mean(), corrected_se(g), 3, sign=True)
                for score, g in gains.items()
            },
        }
        if aim == "accuracy" and FOREST in wide[aim]:
            leads[name] = pd.DataFrame(gains)
    table = pd.DataFrame(table).T.rename_axis(["dataset", "aim"])
    converged = rows.loc[rows["method"] == DEFAULT, "converged"]
    parts = [
        "## Larger tables",
        f"{converged.sum():.0f} of the ensemble's {len(converged)} fits converged.",
        markdown(means, 3),
        markdown(table),
    ]
    if leads:
        both = pd.concat(leads, names=["dataset"])
        lead, loss = (
            with_error(*mean_over_datasets(both[c]), 3, sign=True) for c in both
        )
        plain = means["seconds"].xs("accuracy", level="aim").loc[list(leads)]
        cost = plain.groupby("method").sum()
        parts.append(
            f"Over {', '.join(leads)}: a lead of {lead} points and of {loss} in log "
            f"loss, at {cost[DEFAULT] / cost[FOREST]:.1f} times the forest's CPU time."
        )
    return parts


def _scores(method: str, model: Any, X: Any, X_test: Any, y: Any, y_test: Any) -> Row:
    start = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - start
    shares, predicted = model.predict_proba(X_test), model.predict(X_test)
    return {
        "method": method,
        "accuracy": 100 * np.mean(predicted == y_test),
        "balanced_accuracy": 100 * balanced_accuracy_score(y_test, predicted),
        "log_loss": log_loss(y_test, shares, labels=model.classes_),
        "seconds": seconds,
    }


def _peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # KiB on Linux
