"""The trials of the accuracy benchmark: every method on one split of one data set."""

import functools
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

import irt_models
from benchmarks.accuracy.pools import TrainedPool, cached, estimator_for, split_for
from benchmarks.accuracy.rivals import RIVALS
from benchmarks.datasets import Dataset, encode
from ensemble import AlikeMembersWarning
from ensemble.data.seeds import MAX_SEED
from ensemble.votes.metric import Metric
from ensemble.weighting.learning import learn, weigh
from ensemble.weighting.settings import Settings
from ensemble.weighting.weighing import Weighing

DEFAULT = "IRT ensemble"
# Other settings of the estimator that can reuse the default's IRT fit.
SAME_FIT = {
    "IRT, uncalibrated": {"calibrate": False},
    "IRT, stacked": {"weight_method": "stacked"},
    "IRT, plug-in": {"weight_method": "plug-in"},
    "IRT, per-sample": {"weight_method": "per-sample"},
    "IRT, the paper's softmax": {
        "weight_method": "plug-in",
        "temperature": 1.0,
        "voting": "hard",
    },
}
# The other variants get short chains, to keep the benchmark affordable.
SHORT_CHAINS = {"chains": 2, "draws": 150, "tune": 100}

Row = dict[str, Any]


def pool_trial(dataset: Dataset, split: int, pool: str, cache: str) -> Iterator[Row]:
    """Score the estimator's defaults, and every rival that votes with the same pool."""
    trained = cached(Path(cache), pool, dataset, split)
    _, X_test, _, y_test = split_for(pool, dataset, split)
    settings = estimator_for(pool, split)._settings()
    seed = int(trained.rng.integers(MAX_SEED))

    load_sampler()
    start = time.process_time()
    weighing = _quietly_weigh(trained, settings, seed)
    seconds = time.process_time() - start
    shares = weighing.predict_proba(trained.test_votes).to_numpy()
    yield _row(DEFAULT, shares, trained.classes, y_test, trained.seconds + seconds) | {
        "pool_seconds": trained.seconds,
        "temperature": weighing.temperature,
        "calibrated": weighing.calibration is not None,
        "converged": weighing.result.attrs["convergence"] == "passed",
        "distinguishable": weighing.distinguishable,
    }

    for name, rival in RIVALS.items():
        if pool == "mixed" or name.startswith("equal"):
            start = time.process_time()
            shares = rival(trained)
            total = trained.seconds + time.process_time() - start
            yield _row(name, shares, trained.classes, y_test, total)

    for name, changes in SAME_FIT.items() if pool == "mixed" else ():
        other = replace(settings, **changes)
        shares = _vote_again(trained, other, weighing, seed, X_test)
        yield _row(name, shares, trained.classes, y_test, np.nan)


def variant_trial(dataset: Dataset, split: int, cache: str) -> Iterator[Row]:
    """Score the default pool under other response models."""
    trained = cached(Path(cache), "mixed", dataset, split)
    default = estimator_for("mixed", split)._settings()
    for variant in ("1pno", "beta"):
        settings = replace(default, variant=variant, fit_options=SHORT_CHAINS)
        weighing = _quietly_weigh(trained, settings, split)
        shares = weighing.predict_proba(trained.test_votes).to_numpy()
        y_test = dataset.split(split)[3]
        yield _row(f"IRT, {variant}", shares, trained.classes, y_test, np.nan)


def peer_trial(dataset: Dataset, split: int) -> Iterator[Row]:
    """Score scikit-learn's forest and gradient boosting, with their defaults."""
    X, X_test, y, y_test = dataset.split(split)
    X, X_test = encode(X, X_test)
    for name, kind in (
        ("random forest", RandomForestClassifier),
        ("gradient boosting", HistGradientBoostingClassifier),
    ):
        start = time.process_time()
        model = kind(random_state=split).fit(X, y)
        seconds = time.process_time() - start
        yield _row(name, model.predict_proba(X_test), model.classes_, y_test, seconds)


def _quietly_weigh(trained: TrainedPool, settings: Settings, seed: int) -> Weighing:
    # Both are columns of the results.
    with warnings.catch_warnings(action="ignore", category=AlikeMembersWarning):
        warnings.simplefilter("ignore", irt_models.ConvergenceWarning)
        return weigh(trained.grades, settings, seed)


def _vote_again(
    trained: TrainedPool, settings: Settings, default: Weighing, seed: int, X_test: Any
) -> np.ndarray:
    weighing, _ = learn(trained.grades, settings, Metric(), default.result, seed)
    votes = trained.test_votes
    if settings.voting == "hard":
        votes = votes.argmax(axis=2)[..., None] == np.arange(votes.shape[2])
    return weighing._count(votes.swapaxes(0, 1), X_test)


@functools.cache
def load_sampler() -> None:
    """Keep importing and compiling, which happen once, out of the timings."""
    answers = irt_models.simulate("2pno", 5, 20, seed=0).responses
    irt_models.fit(answers, converge_on=["ability"], seed=0, progress=False)


def _row(
    method: str, shares: np.ndarray, classes: np.ndarray, y: np.ndarray, seconds: float
) -> Row:
    truth = y[:, None] == classes
    # A test sample of a class that training lacked was given probability 0.
    brier = ((shares - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)
    right = classes[shares.argmax(axis=1)] == y
    return {
        "method": method,
        "accuracy": 100 * right.mean(),
        "brier": brier.mean(),
        "seconds": seconds,
    }
