"""Train and grade a pool once per split, for every method that votes with it."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.datasets import Dataset, encode
from ensemble import IRTEnsembleClassifier
from ensemble.data.seeds import as_generator
from ensemble.pool.members import votes_by_member
from ensemble.votes.votes import Votes

POOLS: dict[str, dict[str, Any]] = {
    "mixed": {},
    "trees": {"pool": "trees", "n_estimators": 50},
    "forest": {"pool": RandomForestClassifier(50)},
}


@dataclass(frozen=True, eq=False)
class TrainedPool:
    """A pool's grades, and its `test_votes` shaped (sample, member, class).

    `rng` is the estimator's generator as training left it.
    """

    grades: Votes
    classes: np.ndarray
    test_votes: np.ndarray
    rng: np.random.Generator
    seconds: float


def split_for(pool: str, dataset: Dataset, split: int) -> tuple[Any, ...]:
    """Return X_train, X_test, y_train, y_test; a plain forest gets numbers only."""
    X, X_test, y, y_test = dataset.split(split)
    return *(encode(X, X_test) if pool == "forest" else (X, X_test)), y, y_test


def estimator_for(pool: str, split: int) -> IRTEnsembleClassifier:
    """The estimator under test, with its defaults."""
    return IRTEnsembleClassifier(**POOLS[pool], random_state=split)


def train(pool: str, dataset: Dataset, split: int) -> TrainedPool:
    """Do the first half of the estimator's `fit`, which trains and grades the pool."""
    X, X_test, y, _ = split_for(pool, dataset, split)
    model, rng = estimator_for(pool, split), as_generator(split)
    start = time.process_time()
    graded = model._grade(model._start_fit(X, y), rng, soft=True)
    seconds = time.process_time() - start
    votes = votes_by_member(graded.members, X_test, graded.classes, soft=True)
    test_votes = np.stack(list(votes), axis=1)
    return TrainedPool(graded.grades, graded.classes, test_votes, rng, seconds)


def cached(folder: Path, pool: str, dataset: Dataset, split: int) -> TrainedPool:
    """Train a pool, or read it back from the `folder` of an earlier run."""
    path = folder / pool / f"{dataset.name}-{dataset.fingerprint}-{split}.joblib"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        joblib.dump(train(pool, dataset, split), path.with_suffix(".tmp"))
        path.with_suffix(".tmp").replace(path)
    return joblib.load(path)
