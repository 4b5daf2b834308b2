"""The one holder of what was learned from the votes, and its count of new ones."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from ensemble.data.columns import rows_of
from ensemble.pruning.selection import Selection
from ensemble.votes.ballots import as_ballots, as_votes, long_columns, read_long
from ensemble.votes.reading import distinct, read_votes
from ensemble.votes.votes import Votes
from ensemble.weighting.calibration import Calibration, finish
from ensemble.weighting.evidence import Weights
from ensemble.weighting.merit import Merit
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.weights import require_draws
from irt_models.exceptions import DataWarning, warn
from irt_models.interface import Ballots, Panel
from irt_models.io import counts_from_zero, listing

# The most values of (sample, draw, class or member) that are held at once.
BLOCK_VALUES = 4_000_000


class _OnRequest:
    """The field `result`, which may be given as a function that reads it."""

    def __get__(self, weighing: Any, owner: type) -> Any:
        result = None if weighing is None else vars(weighing)["result"]
        return result() if callable(result) else result

    def __set__(self, weighing: Any, result: Any) -> None:
        vars(weighing)["result"] = result


@dataclass(frozen=True, eq=False, repr=False)
class Weighing:
    """Vote weights, and the fit behind them. `save_ensemble` keeps them for later.

    Attributes
    ----------
    weights : Series of shape (member,)
        A weight for every member, in the order of the table; zero if pruned away.
    accuracy : DataFrame of shape (member, 3)
        ``accuracy`` on the samples that each answered, and its 90% interval, ``lower``
        to ``upper``. Where labels are lacking it is an estimate from agreement. With
        none, mistakes that the members share cannot be seen: the estimate leaves them
        out, and the interval allows for a usual share. None if saved without it.
    temperature : float
        The temperature of the softmax; ``inf`` for equal votes.
    result : DataTree
        The IRT fit of the members that were kept. Where labels are lacking, it is a fit
        of the latent-label model, whose group ``consensus`` has the samples' classes.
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
        The method that votes, and whether it weighed labels (``"hard"``) or
        probabilities.
    calibration, class_factors, member_scores
        As the fitted attributes of `IRTEnsembleClassifier`.
    """

    weights: pd.Series
    classes: np.ndarray | None
    _: KW_ONLY
    # The defaults are a plain vote, with no fit behind it.
    result: Any = _OnRequest()
    temperature: float = np.inf
    distinguishable: bool | None = None
    selection: Selection | None = None
    item_model: Any = None
    weight_method: str = "posterior-mean"
    voting: str = "hard"
    calibration: Calibration | None = None
    class_factors: np.ndarray | None = None
    member_scores: np.ndarray | None = None
    accuracy: pd.DataFrame | None = None
    # Where labels were lacking, the latent-label model votes, together with any
    # weighing of the labelled samples alone.
    _panel: Panel | None = None
    _labelled: "Weighing | None" = None

    def predict_proba(self, predictions: Any) -> pd.DataFrame:
        """Return the probability of each class, by the members' new predictions.

        Parameters
        ----------
        predictions : array-like of shape (sample, member), or dict
            Labels or probabilities, as for `weigh_predictions`. Members are matched by
            name, and other columns are ignored. An empty cell casts no vote. In a long
            table, a new voter counts as an average one if labels were lacking, and
            otherwise not at all.

        Returns
        -------
        DataFrame of shape (sample, class)
            NaN in a row on which no member votes.
        """
        votes = self._read(predictions)
        if isinstance(votes, Votes):
            return pd.DataFrame(self._shares(votes), votes.samples, votes.classes)
        shares, labels = self._poll(votes)
        if labels is not None:
            shares = _by_class(shares, labels, len(votes.classes))
        return pd.DataFrame(shares, votes.items, votes.classes)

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
        votes = self._read(predictions)
        if isinstance(votes, Ballots):
            found = self._consensus(votes)
            return found["label"].mask(found["probability"].isna()).rename("prediction")
        # A column for every free answer could fill the memory.
        counted = votes.by_row() if self.classes is None else votes
        shares = self._shares(counted)
        winners = shares.argmax(axis=1)
        if counted.free:
            backers = (counted.codes == winners[:, None]).argmax(axis=1)
            winners = votes.codes[np.arange(len(winners)), backers]
        labels = pd.Series(votes.classes[winners], votes.samples, name="prediction")
        return labels.mask(np.isnan(shares[:, 0]))

    def __repr__(self) -> str:
        return f"Weighing({len(self.weights)} members, {self.weight_method!r})"

    def _count(self, cast: Iterable[np.ndarray], X: Any = None) -> np.ndarray:
        """The probabilities that each kept member's (sample, class) amount to."""
        method = WEIGHT_METHODS[self.weight_method]
        totals = method.vote(self._learned, cast, X)
        return finish(totals, self.calibration, self.class_factors)

    def _count_draws(self, cast: Iterable[np.ndarray], X: Any) -> Iterator[np.ndarray]:
        """Yield the same under each draw, in blocks of (sample, draw, class)."""
        method = WEIGHT_METHODS[self.weight_method]
        if method.weight_draws is None:
            raise ValueError(
                "These weights are point estimates, and have no intervals; pass "
                "weight_method='posterior-mean'."
            )
        require_draws(draws := self._merit.draws)
        table = np.stack(list(cast), axis=1)
        step = max(BLOCK_VALUES // (len(draws) * max(table.shape[1:])), 1)
        for start in range(0, len(table), step):
            rows = np.arange(start, min(start + step, len(table)))
            features = _safe_indexing(X, rows) if method.needs_features else None
            weights = method.weight_draws(self._learned, self._merit, features)
            totals = weights @ table[rows].astype(float)
            yield finish(totals, self.calibration, self.class_factors)

    @property
    def _kept(self) -> pd.Series:
        """The weights of the members that pruning left, in the order of the fit."""
        selection = self.selection
        return self.weights.iloc[selection.selected] if selection else self.weights

    @property
    def _learned(self) -> Weights:
        return Weights(self._kept.to_numpy(), self.temperature, self.item_model)

    @property
    def _merit(self) -> Merit:
        return Merit(self.result, self.member_scores)

    @property
    def _voters(self) -> pd.Index:
        """Those of the kept members whose predictions count."""
        names = self._kept.index
        scores = self.member_scores
        return names if scores is None else names[np.isfinite(scores[0])]

    def _read(self, predictions: Any) -> Votes | Ballots:
        """Ballots for a panel, with the fitted voters first, and otherwise Votes."""
        votes: Votes | Ballots
        if long_columns(predictions):
            votes = read_long(predictions, self.classes)
            fitted, given = self.weights.index.map(str), votes.voters.map(str)
            if not given.isin(fitted).any():
                raise ValueError(
                    f"None of the voters {listing(given)} was weighed; name them as "
                    f"before ({listing(fitted)})."
                )
            names = fitted.append(given.difference(fitted))
            voter = names.get_indexer(given)[votes.voter]
            votes = replace(votes, voter=voter, voters=names)
            if self._panel is None:
                places = names.get_indexer(self._voters.map(str))
                votes = as_votes(votes, np.arange(len(votes.items)), places)
                votes = replace(votes, truth=votes.truth[:0])
        else:
            votes = read_votes(predictions, classes=self.classes, pick=self._columns)
            votes = votes.hardened() if self.voting == "hard" else votes
            if self._panel is not None:
                votes = as_ballots(replace(votes, members=self._voters))
        known = votes.classes if self.classes is None else self.classes
        if len(new := votes.classes[len(known) :]):
            warn(
                f"predictions holds {listing(new)}, but the classes are "
                f"{listing(known)}; each counts as a new class.",
                DataWarning,
            )
        cast = votes.given.sum(axis=1) if isinstance(votes, Votes) else votes.by_item()
        if n_silent := int((cast == 0).sum()):
            warn(
                f"No member votes on {rows_of(n_silent, len(cast))}, which get "
                "no prediction.",
                DataWarning,
            )
        return votes

    def _poll(self, ballots: Ballots) -> tuple[np.ndarray, np.ndarray | None]:
        """The panel's probabilities; for numbered answers also the label of each."""
        assert self._panel is not None
        labels, other = None, None
        if self._panel.shares is None:
            ballots, labels = ballots.numbered()
        if self._labelled is not None:
            voters = ballots.voters.map(str).get_indexer(
                self._labelled._voters.map(str)
            )
            votes = as_votes(ballots, np.arange(len(ballots.items)), voters)
            other = self._labelled._shares(votes)
        return self._panel.probabilities(ballots, other), labels

    def _consensus(self, ballots: Ballots) -> pd.DataFrame:
        """Each item's likeliest label, and its probability."""
        shares, labels = self._poll(ballots)
        rows = np.arange(len(shares))
        if labels is None:
            best = winners = shares.argmax(axis=1)
        else:
            best = np.where(labels < 0, -1, shares).argmax(axis=1)
            winners = labels[rows, best]
        table = pd.DataFrame({"probability": shares[rows, best]}, ballots.items)
        return table.assign(label=ballots.classes[winners])

    def _columns(self, names: pd.Index | None, width: int) -> np.ndarray:
        """The column of each voter; by position if either side has no names."""
        everyone, voters = self.weights.index, self._voters
        if names is None and width != len(everyone):
            raise ValueError(
                f"predictions has {width} unnamed members but {len(everyone)} were "
                f"weighed ({listing(everyone)}); pass them all, or name the columns."
            )
        if names is None or (
            width == len(everyone)
            and (counts_from_zero(names) or counts_from_zero(everyone))
            and not names.map(str).isin(everyone.map(str)).any()
        ):
            names = everyone
        # A file spells the name 0 as "0".
        places = distinct(names.map(str)).get_indexer(voters.map(str))
        if (places < 0).any():
            raise ValueError(
                f"predictions lacks the member(s) {listing(voters[places < 0])}; add "
                "them, with empty cells if they are to have no vote."
            )
        return places

    def _shares(self, votes: Votes) -> np.ndarray:
        """Count the voters, with their gaps and any classes past the known ones."""
        n_known = 0 if self.classes is None else len(self.classes)
        n_new, factors = len(votes.classes) - n_known, self.class_factors
        if factors is not None:
            factors = np.pad(factors, (0, n_new), constant_values=1)
        # The floor lets the weakest members decide where only they vote.
        weights = self.weights.clip(lower=1e-30)
        lenient = replace(self, weights=weights, class_factors=factors, result=None)
        no_vote = np.zeros((len(votes.codes), len(votes.classes)), bool)
        places = self._voters.get_indexer(self._kept.index)
        with np.errstate(invalid="ignore"):
            shares = lenient._count(no_vote if j < 0 else votes.of(j) for j in places)
            if n_new:  # a new class needs a vote in its row
                named = sum(map(votes.of, range(len(votes.members))), no_vote)
                shares[:, n_known:] *= named[:, n_known:]
                shares /= shares.sum(axis=1, keepdims=True)
        return np.where(np.asarray(votes.given.any(axis=1))[:, None], shares, np.nan)


def _by_class(shares: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Spread the chance of the answers that nobody gave over the other classes."""
    rows, numbers = np.nonzero(labels >= 0)
    rest = (shares * (labels < 0)).sum(axis=1)
    rest /= (n_classes - (labels >= 0).sum(axis=1)).clip(1)
    table = np.repeat(rest[:, None], n_classes, axis=1)
    table[rows, labels[rows, numbers]] = shares[rows, numbers]
    return table / table.sum(axis=1, keepdims=True)
