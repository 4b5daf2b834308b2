"""From graded votes to a rule: prune, fit the abilities, weigh, and calibrate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ensemble.data.schema import rows_of
from ensemble.exceptions import AlikeMembersWarning
from ensemble.pruning.selection import Selection, select_members
from ensemble.votes.grades import Grades
from ensemble.votes.incoming import Incoming, read_incoming
from ensemble.votes.metric import Metric, class_weights
from ensemble.votes.scorers import as_scorer
from ensemble.weighting.abilities import fit_abilities
from ensemble.weighting.calibration import (
    Calibration,
    choose_calibration,
    choose_factors,
    finish,
)
from ensemble.weighting.merit import Merit, member_scores
from ensemble.weighting.methods.base import Evidence, Weights
from ensemble.weighting.methods.table import WEIGHT_METHODS
from ensemble.weighting.rule import Rule
from ensemble.weighting.settings import Settings
from irt_models.exceptions import DataWarning, warn


@dataclass(frozen=True, eq=False)
class Weighing:
    """Vote weights, and the fit behind them. `save_ensemble` keeps them for later.

    Attributes
    ----------
    weights : Series of shape (member,)
        A weight for every member, in the order of the table; zero if pruned away.
    temperature : float
        The temperature of the softmax; ``inf`` for equal votes.
    result : DataTree
        The IRT fit of the members that were kept.
    distinguishable : bool or None
        Whether the samples tell any member from the rest; None for point estimates.
    selection : Selection or None
        After pruning: ``selected`` and ``order`` as column positions, and ``curve``,
        the accuracy or the score at each size.
    item_model : object or None
        What the weight method learned besides a weight for each member. For
        ``"stacked"`` that is the estimator's ``stack_``, for the members of `result`.
    classes : ndarray or None
        The labels; None if the answers are too many to be classes.
    weight_method, voting : str
        The method, and whether it weighed labels (``"hard"``) or probabilities.
    calibration, class_factors, member_scores
        As the fitted attributes of `IRTEnsembleClassifier`.
    """

    weights: pd.Series
    temperature: float
    result: xr.DataTree
    distinguishable: bool | None
    selection: Selection | None
    item_model: Any
    # Pickles of version 0.1.0 lack the rest, and get these values.
    classes: np.ndarray | None = None
    weight_method: str = "posterior-mean"
    voting: str = "hard"
    calibration: Calibration | None = None
    class_factors: np.ndarray | None = None
    member_scores: np.ndarray | None = None

    def predict_proba(self, predictions: Any) -> pd.DataFrame:
        """Return the probability of each class, by the members' new predictions.

        Parameters
        ----------
        predictions : array-like of shape (sample, member), or dict
            Labels or probabilities, as for `weigh_predictions`. Members are matched by
            name, and other columns are ignored. An empty cell casts no vote.

        Returns
        -------
        DataFrame of shape (sample, class)
            NaN in a row on which no member votes.
        """
        incoming = self._read(predictions)
        shares = self._count(incoming, 0 if self.classes is None else len(self.classes))
        return pd.DataFrame(shares, incoming.index, incoming.classes)

    def predict(self, predictions: Any) -> pd.Series:
        """Return the class with the largest `predict_proba`, the first if tied.

        Parameters
        ----------
        predictions : array-like of shape (sample, member), or dict
            As for `predict_proba`.

        Returns
        -------
        Series of shape (sample,)
            Missing in a row on which no member votes.
        """
        incoming = self._read(predictions)
        if self.classes is None:  # a column for every answer could fill the memory
            by_row, codes = incoming.by_row()
            shares = self._count(by_row, 0)
            winners = codes[np.arange(len(codes)), shares.argmax(axis=1)]
        else:
            shares = self._count(incoming, len(self.classes))
            winners = shares.argmax(axis=1)
        labels = pd.Series(incoming.classes[winners], incoming.index, name="prediction")
        return labels.mask(np.isnan(shares[:, 0]))

    @property
    def _kept(self) -> np.ndarray:
        everyone = np.arange(len(self.weights))
        return everyone if self.selection is None else self.selection.selected

    @property
    def _voters(self) -> pd.Index:
        """The members whose predictions count, in the order of the fit."""
        return self.weights.index[
            self._kept[Merit(self.result, self.member_scores).useful]
        ]

    def _read(self, predictions: Any) -> Incoming:
        return read_incoming(
            predictions, self.weights.index, self._voters, self.classes
        )

    def _count(self, incoming: Incoming, n_known: int) -> np.ndarray:
        """The probabilities; a class past the known ones needs a vote in its row."""
        merit = Merit(self.result, self.member_scores)
        # The floor lets the weakest members decide where only they vote.
        by_member = np.maximum(self.weights.to_numpy()[self._kept], 1e-30)
        factors, n_new = self.class_factors, len(incoming.classes) - n_known
        rule = Rule(
            WEIGHT_METHODS[self.weight_method],
            Weights(by_member, self.temperature, self.item_model),
            merit,
            self.calibration,
            None if factors is None else np.pad(factors, (0, n_new), constant_values=1),
        )
        silent: Any = (incoming.codes < 0).all(axis=1)
        if silent.any():
            warn(
                f"No member votes on {rows_of(silent.sum(), len(silent))}, which get "
                "no prediction.",
                DataWarning,
            )
        cast = incoming.votes(soft=self.voting == "soft")
        no_vote = np.zeros((len(silent), len(incoming.classes)), bool)
        with np.errstate(invalid="ignore"):
            shares = rule.probabilities(
                next(cast) if votes else no_vote for votes in merit.useful
            )
            if n_new:
                named = sum(incoming.votes(soft=False), no_vote)
                shares[:, n_known:] *= named[:, n_known:]
                shares /= shares.sum(axis=1, keepdims=True)
        return np.where(silent[:, None], np.nan, shares)


def weigh(grades: Grades, settings: Settings, seed: int) -> Weighing:
    """Weigh graded members."""
    everyone, selection = grades.members, None
    factors = class_weights(settings.class_weight, grades)
    metric = Metric(as_scorer(settings.scoring), factors)
    if settings.prune_to is not None:
        cast = _as_cast(grades, settings)
        options = settings.pruning_options or {}
        selection = select_members(cast, settings.prune_to, options, metric)
        grades = grades.of_members(selection.selected)
    answered = grades.of_samples(np.flatnonzero(grades.graded.any(axis=1)))

    result = fit_abilities(answered, settings, seed)
    rule = learn_rule(answered, settings, metric, result, seed)
    distinguishable = rule.merit.distinguishable
    if distinguishable is False and len(grades.members) > 1:
        warn(
            f"The posterior cannot tell the {len(grades.members)} members apart on "
            f"{len(answered.truth)} samples, so weights have little to gain over equal "
            "votes. Less alike members, or more samples, would change that.",
            AlikeMembersWarning,
        )
    table = pd.Series(rule.weights.by_member, grades.members, name="weight")
    return Weighing(
        table.reindex(everyone, fill_value=0.0),
        rule.weights.temperature,
        result,
        distinguishable,
        selection,
        rule.weights.model,
        grades.classes,
        settings.weight_method,
        settings.voting,
        rule.calibration,
        rule.class_factors,
        rule.merit.scores,
    )


def learn_rule(
    grades: Grades, settings: Settings, metric: Metric, result: xr.DataTree, seed: int
) -> Rule:
    """Run the weight method, calibrate its vote, and weigh the classes."""
    grades, factors = _as_cast(grades, settings), metric.class_weights
    temperature, scores = _fixed_temperature(grades, settings), None
    if not metric.is_plain(grades):
        has_aim = metric.scorer is not None or factors is not None
        scores = member_scores(grades, metric, cull=has_aim and temperature != np.inf)
    merit, method = Merit(result, scores), WEIGHT_METHODS[settings.weight_method]
    calibrated = settings.tries_calibration and grades.classes is not None
    weights = method.learn(
        Evidence(grades, merit, metric, temperature, seed, settings.n_jobs, calibrated)
    )
    calibration = None
    if weights.held_out is not None and grades.classes is not None:
        if calibrated:
            calibration = choose_calibration(grades, weights.held_out)
        if metric.scorer is not None and factors is None:
            finished = finish(weights.held_out + 1e-30, calibration, None)
            factors = choose_factors(grades, metric, finished)
    return Rule(method, weights, merit, calibration, factors)


def _as_cast(grades: Grades, settings: Settings) -> Grades:
    return grades.hardened() if settings.voting == "hard" else grades


def _fixed_temperature(grades: Grades, settings: Settings) -> float | None:
    """The temperature, unless it is to be searched for."""
    if not isinstance(settings.temperature, str):
        return float(settings.temperature)
    if grades.held_out.any():
        return None
    warn(
        "With responses='train' no prediction is held out to choose a temperature, so "
        "it is 1; pass a number as temperature, or responses='auto'."
    )
    return 1.0
