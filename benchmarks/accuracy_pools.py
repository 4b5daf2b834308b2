"""Train and grade a pool once per split, for every method that votes with it."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from benchmarks.datasets import Dataset
from ensemble.grades import Grades
from ensemble.grading import grade_pool
from ensemble.inputs import as_features, as_generator
from ensemble.members import votes_by_member


@dataclass(frozen=True, eq=False)
class TrainedPool:
    """A pool's grades, and its `test_votes` shaped (sample, member, class).

    `rng` is the estimator's generator as training left it.
    """

    grades: Grades
    classes: np.ndarray
    test_votes: np.ndarray
    rng: np.random.Generator
    seconds: float


def train(pool: Any, dataset: Dataset, split: int) -> TrainedPool:
    """Do what `IRTEnsembleClassifier(pool, random_state=split)` does first."""
    X, X_test, y, _ = dataset.split(split)
    rng, start = as_generator(split), time.process_time()
    graded = grade_pool(
        pool,
        as_features(X, pool),
        y,
        soft=True,
        responses="auto",
        cv=5,
        groups=None,
        n_estimators=None,
        on_member_error="raise",
        n_jobs=None,
        rng=rng,
    )
    seconds = time.process_time() - start
    votes = votes_by_member(graded.members, X_test, graded.classes, soft=True)
    test_votes = np.stack(list(votes), axis=1)
    return TrainedPool(graded.grades, graded.classes, test_votes, rng, seconds)


def cached_mixed_pool(folder: Path, dataset: Dataset, split: int) -> TrainedPool:
    """Train the default pool, or read it back from an earlier run's `folder`."""
    path = folder / f"{dataset.name}-{dataset.fingerprint}-{split}.joblib"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        joblib.dump(train("mixed", dataset, split), path.with_suffix(".tmp"))
        path.with_suffix(".tmp").replace(path)
    return joblib.load(path)
