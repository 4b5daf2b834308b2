"""Weights from a few labelled samples, on the saved predictions of real models."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.accuracy.pools import TrainedPool
from benchmarks.accuracy.rivals import RIVALS
from benchmarks.accuracy.trials import DEFAULT, Row
from benchmarks.datasets import Dataset
from benchmarks.summaries import markdown, with_error
from ensemble import IRTEnsembleClassifier
from ensemble.votes.metric import Metric
from ensemble.weighting.learning import fit_abilities, learn
from ensemble.weighting.predictions import grade_predictions
from ensemble.weighting.stacked import N_FOLDS, fit_stack, stacked_shares

LABELLED = (50, 400)
PLAIN, STACKED, WITHOUT = "posterior-mean", "stacked", "stacked without abilities"
# On labels, equal soft votes are the majority vote, with gaps left out.
VOTE_RIVALS = {
    "majority vote": "equal soft votes",
    "best member": "best single member",
    "greedy selection": "greedy selection by accuracy",
    "softmax of accuracy": "softmax of accuracy",
    "plain softmax of accuracy": "plain softmax of accuracy",
}


def vote_trial(dataset: Dataset, labelled: int, split: int) -> Iterator[Row]:
    """Learn each rule on some rows, and score it on all the others."""
    everything = grade_predictions(dataset.X, dataset.y)
    rng = np.random.default_rng(split)
    order = rng.permutation(len(dataset.y))
    grades = everything.of_samples(np.sort(order[:labelled]))
    test = everything.of_samples(np.sort(order[labelled:]))
    votes = test.cast.swapaxes(0, 1)

    settings = IRTEnsembleClassifier(voting="hard")._settings()
    result, shares = fit_abilities(grades, settings, split), {}
    for name in (DEFAULT, PLAIN, STACKED):
        chosen = replace(settings, weight_method=PLAIN if name == DEFAULT else name)
        weighing, _ = learn(
            grades, chosen, Metric(), result, split, tries_stack=name == DEFAULT
        )
        with np.errstate(invalid="ignore"):  # a row without votes
            shares[name] = weighing._count(votes)
    constant = np.full((len(votes), 1), 1 / len(votes))
    stack, _ = fit_stack(grades, [constant] * (1 + N_FOLDS))
    shares[WITHOUT] = stacked_shares(stack, votes)

    as_numbers = replace(grades, probabilities=grades.cast.astype(np.float32))
    pool = TrainedPool(as_numbers, grades.classes, test.cast, rng, 0.0)
    shares |= {name: RIVALS[rival](pool) for name, rival in VOTE_RIVALS.items()}
    for name, found in shares.items():
        right = (found.argmax(axis=1) == test.truth) & (found.max(axis=1) > 0)
        yield {"method": name, "accuracy": 100 * right.mean()}


def report(rows: pd.DataFrame) -> list[str]:
    """Each rule's accuracy, and paired differences with their standard errors."""
    table = {}
    for key, group in rows.groupby(["dataset", "labelled"]):
        wide = group.pivot(index="split", columns="method", values="accuracy")
        best = wide[wide[list(VOTE_RIVALS)].mean().idxmax()]
        differences = {
            "default less best rival": wide[DEFAULT] - best,
            "default less posterior-mean": wide[DEFAULT] - wide[PLAIN],
            "stacked less best rival": wide[STACKED] - best,
            "abilities add": wide[STACKED] - wide[WITHOUT],
        }
        table[key] = {
            "splits": len(wide),
            **wide[group["method"].unique()].mean(),
            **{
                k: with_error(d.mean(), d.sem(), sign=True)
                for k, d in differences.items()
            },
        }
    table = pd.DataFrame(table).T.rename_axis(["pool", "labelled"])
    return ["## Saved predictions", markdown(table)]
