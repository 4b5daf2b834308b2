"""Train one pool, and set equal votes, IRT weights and pruning side by side."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from ensemble.exceptions import AlikeMembersWarning
from ensemble.inputs import as_generator
from ensemble.irt_classifier import IRTEnsembleClassifier
from ensemble.pool.members import votes_by_member
from ensemble.pool.pools import MAX_SEED

MOST_KEPT = 30


@dataclass(frozen=True, eq=False)
class Trial:
    """Two ensembles of the same members, and how they did on the held-out rows.

    ``accuracy`` has a row for each way of voting, with a 90% Wilson interval.
    ``curve`` is the accuracy of equal votes along the pruning order. Both are None if
    no row was held out.
    """

    weighted: IRTEnsembleClassifier
    pruned: IRTEnsembleClassifier
    accuracy: pd.DataFrame | None = None
    curve: np.ndarray | None = None

    def weights(self) -> pd.DataFrame:
        """Every member's weight, with its interval and its weight after pruning."""
        weighted, pruned = self.weighted, self.pruned
        table = pd.DataFrame({"weight": weighted.weights_}, weighted.member_names_)
        if "posterior" in weighted.result_.children:
            table = weighted.weight_intervals()
        table["pruned_weight"] = pd.Series(pruned.weights_, pruned.member_names_)
        table = table.rename_axis("member")
        return table.sort_values("weight", ascending=False, kind="stable")


def held_out_rows(labels: pd.Series, share: float, seed: int) -> np.ndarray:
    """Mark about this share of each class, but never all of one."""
    codes, _ = pd.factorize(labels)
    order = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
    # Every (1 / share)-th row in class order; train_test_split refuses tiny classes.
    held_out = np.empty(len(codes), dtype=bool)
    held_out[order] = np.diff(np.floor(share * np.arange(len(codes) + 1))) > 0
    whole_class = np.bincount(codes, ~held_out) == 0
    first_of_class = np.unique(codes, return_index=True)[1]
    held_out[first_of_class[whole_class]] = False
    return held_out


def run_trial(
    template: IRTEnsembleClassifier,
    X: pd.DataFrame,
    y: pd.Series,
    held_out: np.ndarray,
    working: Callable[[str], AbstractContextManager[Any]],
) -> Trial:
    """Fit ``template`` without and with pruning, as its own ``fit`` would each time."""
    needs_probabilities = template._settings().needs_probabilities
    weighted = copy.copy(template).set_params(prune_to=None)
    X_train, rng = (
        weighted._start_fit(X[~held_out]),
        as_generator(template.random_state),
    )
    with working("Training and grading the pool"):
        graded = weighted._grade(
            X_train, y[~held_out], None, rng, soft=needs_probabilities
        )
    seed = int(rng.integers(MAX_SEED))
    size = template.prune_to or min(math.ceil(len(graded.members) / 3), MOST_KEPT)
    pruned = copy.copy(weighted).set_params(prune_to=size)
    for estimator, step in (
        (weighted, f"Estimating the abilities of {len(graded.members)} members"),
        (pruned, "Pruning, and weighing the members that stay"),
    ):
        with working(step), warnings.catch_warnings():
            if estimator is pruned:  # the best few are expected to be alike
                warnings.simplefilter("ignore", AlikeMembersWarning)
            estimator._fit_graded(graded, seed, X_train)
    if not held_out.any():
        return Trial(weighted, pruned)

    X_test, y_test = X[held_out], y[held_out].to_numpy()
    in_order = [
        graded.members[i] for i in np.searchsorted(graded.positions, pruned.order_)
    ]
    tally, curve = np.zeros((len(y_test), len(graded.classes))), []
    for votes in votes_by_member(
        in_order, X_test, graded.classes, soft=template.voting == "soft"
    ):
        tally += votes
        curve.append(np.mean(graded.classes[tally.argmax(axis=1)] == y_test))
    accuracy = pd.DataFrame(
        {
            "members": [len(e.estimators_) for e in (weighted, weighted, pruned)],
            "accuracy": [
                curve[-1],
                *(e.score(X_test, y_test) for e in (weighted, pruned)),
            ],
        },
        pd.Index(
            ["equal votes", "IRT weights", "pruned, IRT weights"], name="ensemble"
        ),
    )
    accuracy[["lower", "upper"]] = [
        binomtest(round(share * len(y_test)), len(y_test)).proportion_ci(0.9, "wilson")[
            :
        ]
        for share in accuracy["accuracy"]
    ]
    return Trial(weighted, pruned, accuracy, np.array(curve))
