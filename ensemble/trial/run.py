"""Train one pool, and set equal votes, IRT weights and pruning side by side."""

import copy
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ensemble import AlikeMembersWarning, IRTEnsembleClassifier
from ensemble.data.copies import equal_rows, first_rows
from ensemble.data.labels import label_positions
from ensemble.files.samples import Samples
from ensemble.threads import hide_warnings
from ensemble.trial.scores import Scores, score_predictions
from ensemble.votes.metric import class_shares
from ensemble.votes.scorers import as_scorer, call_scorer
from irt_models import DataWarning

MOST_KEPT = 30
# The row of the scores for each value of --save.
TITLES = {"weighted": "IRT weights", "pruned": "pruned, IRT weights"}


@dataclass(frozen=True, eq=False)
class Trial:
    """Two ensembles of the same members, and how they did on the held-out rows.

    ``curve`` is the accuracy of equal votes along the pruning order. It and ``scores``
    are None if no row was held out.
    """

    weighted: IRTEnsembleClassifier
    pruned: IRTEnsembleClassifier
    scores: Scores | None = None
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


def held_out_rows(
    labels: pd.Series, share: float, seed: int, copies: np.ndarray | None = None
) -> np.ndarray:
    """Mark about this share of each class, but never all of one, nor some `copies`."""
    copies = np.arange(len(labels)) if copies is None else copies
    codes, _ = pd.factorize(labels)
    dealt = codes[first_rows(copies)]
    order = np.lexsort((np.random.default_rng(seed).random(len(dealt)), dealt))
    # Every (1 / share)-th row in class order; train_test_split refuses tiny classes.
    held_out = np.empty(len(dealt), dtype=bool)
    held_out[order] = np.diff(np.floor(share * np.arange(len(dealt) + 1))) > 0
    whole_class = np.bincount(codes, ~held_out[copies]) == 0
    held_out[copies[first_rows(codes)[whole_class]]] = False
    return held_out[copies]


def run_trial(
    template: IRTEnsembleClassifier,
    samples: Samples,
    held_out: np.ndarray,
    copies: np.ndarray,
    working: Callable[[str], AbstractContextManager[Any]],
) -> Trial:
    """Fit ``template`` without and with pruning, as its own ``fit`` would each time."""
    X, y, weights = samples.features, samples.labels, samples.weights
    weighted = copy.copy(template)
    data = weighted._start_fit(
        X[~held_out],
        y[~held_out],
        groups=None if samples.groups is None else copies[~held_out],
        sample_weight=None if weights is None else weights[~held_out],
    )
    with working("Training and grading the pool") as progress:
        graded, seed = weighted._train(data, progress)
    n_left = len(graded.members)
    third = math.ceil((n_left + len(graded.dropped)) / 3)
    size = template.prune_to or min(third, n_left, MOST_KEPT)
    weighted.set_params(prune_to=None)
    pruned = copy.copy(weighted).set_params(prune_to=size)
    with working(f"Estimating the abilities of {n_left} members"):
        weighted._fit_graded(graded, seed)
    # The best few are expected to be alike.
    with (
        working("Pruning, and weighing the members that stay"),
        hide_warnings(AlikeMembersWarning),
    ):
        pruned._fit_graded(graded, seed)
    if not held_out.any():
        return Trial(weighted, pruned)

    # What the split alone makes new, a rare category say, is nothing to mend.
    with hide_warnings(DataWarning):
        X_test = weighted._checked(X[held_out])
    votes = dict(zip(graded.positions, weighted._votes(X_test), strict=True))
    tally, curve = np.zeros((len(X_test), len(graded.classes))), []
    for position in pruned.order_:
        tally += votes[position]
        curve.append(np.mean(graded.classes[tally.argmax(axis=1)] == y[held_out]))
    totals = {
        "equal votes": tally,
        TITLES["weighted"]: weighted._count(votes.values(), X_test),
        TITLES["pruned"]: pruned._count((votes[i] for i in pruned.selected_), X_test),
    }
    rows = equal_rows(X)
    scores = score_predictions(
        {name: graded.classes[total.argmax(axis=1)] for name, total in totals.items()},
        [len(estimator.estimators_) for estimator in (weighted, weighted, pruned)],
        y,
        held_out,
        copies,
        np.isin(rows[held_out], rows[~held_out]),
    )
    if template.scoring is not None or weights is not None:
        scoring = template.scoring or "accuracy"
        scorer, truth = as_scorer(scoring), label_positions(y[held_out], graded.classes)
        assert scorer is not None
        blind = np.tile(class_shares(graded.grades), (len(truth), 1))
        counts = None if weights is None else weights[held_out]
        values = [
            call_scorer(scorer, shares, graded.classes, truth, counts, X_test)
            for shares in (*totals.values(), blind)
        ]
        scores.accuracy["score"] = values
        scores = replace(scores, scoring="weighted " * (weights is not None) + scoring)
    return Trial(weighted, pruned, scores, np.array(curve))
