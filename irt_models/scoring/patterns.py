"""What the model leaves unexplained in the fitted respondents' answers.

On real data items are not independent given the ability: models of one family share
their blind spots. A newcomer's residuals are taken to resemble those of the fitted
respondents of like ability, as far as the fit's residuals show any dependence at all.

Those say nothing of a newcomer who is unlike everyone fitted, nor of items that their
like did not meet. So a respondent may also *drift* from the model: do better on all the
items, on the easy ones, or on those that discriminate. The wider that drift, the more
the choice of items is a sample across both traits, and the prediction its mean.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from irt_models.scoring.bank import Bank, chunks

_MOST_RESPONDENTS, _FEWEST_RESPONDENTS, _MOST_CELLS = 256, 32, 4_000_000
# Dependence starts to count at the first of these z-scores, and fully at the second.
_EVIDENCE = (3.0, 8.0)
_GAPS = (0.25, 0.75)  # and so do these shares of unanswered cells
# These were chosen on the development sets of benchmarks/measurement/points.py.
_SHARE = 0.3  # of the fitted residuals' covariance that a newcomer is expected to have
_BANDWIDTH = 0.75  # of "like ability", in standard deviations of the fitted group
# The drift of anyone, and of one beyond the fitted range, in an answer's deviations.
_DRIFT, _DRIFT_BEYOND = 0.1, 0.3
#: The chances of a score beyond that range between which the drift widens: early where
#: items depend on each other, since such a score is then predicted too close.
EARLY, _LATE = (0.02, 0.2), (0.5, 1.0)
_COPY_CORRELATION, _FEWEST_FOR_COPIES = 0.9, 10


@dataclass(frozen=True, eq=False)
class Patterns:
    """The ``answers`` (NaN if none) and ``residuals`` of the fitted ``rows``, by item.

    ``strength`` runs from 0, where the residuals look independent, to 1.
    """

    rows: np.ndarray
    ability: np.ndarray
    answers: np.ndarray
    residuals: np.ndarray
    strength: float

    def loadings(self, ability: np.ndarray, own_row: int | None) -> np.ndarray:
        """Rows whose sum, with standard normal weights, is the patterned residual of
        someone whose ability has these draws.
        """
        others = self.rows != own_row
        if not self.strength or not others.any():
            return self.residuals[:0]
        width = _BANDWIDTH**2 * self.ability.var(axis=0) + ability.var(axis=0) + 1e-9
        distance = ((self.ability - ability.mean(axis=0)) ** 2 / width).mean(axis=1)
        distance[~others] = np.inf
        weight = np.exp((distance.min() - distance) / 2)
        weight /= weight.sum()
        # One neighbour alone is no pattern.
        share = _SHARE * self.strength * max(1 - weight @ weight, 0)
        near = weight > 1e-3 * weight.max()
        return np.sqrt(share * weight[near, None]) * self.residuals[near]

    @cached_property
    def _mistrust(self) -> float:
        """Gaps hide dependence from the test of it, so they count as evidence."""
        gaps = np.isnan(self.answers).mean()
        return max(self.strength, float(np.interp(gaps, _GAPS, (0, 1))))

    def drift(self, mean: np.ndarray, merit: np.ndarray, beyond: float) -> np.ndarray:
        """Rows like ``loadings``, in an answer's standard deviations: the first cosines
        in the items' ranks by ease and by merit. ``beyond`` is the chance of a score
        outside the fitted range.
        """
        early, late = (np.interp(beyond, ends, (0, 1)) for ends in (EARLY, _LATE))
        wide = _DRIFT_BEYOND * max(self._mistrust * early, late)
        # What the fit says least of is the level, on all the items at once.
        size = np.hypot(_DRIFT * self._mistrust, wide * np.array([3, 1, 1, 1, 1, 1]))
        ranks = scipy.stats.rankdata([mean, merit], axis=1)
        angle = np.pi * (ranks - 0.5) / len(mean)
        first, second = np.sqrt(2) * np.cos([angle, 2 * angle])
        rows = np.vstack(
            [np.ones_like(mean), first, first.prod(axis=0) / 2, second / 2]
        )
        return size[:, None] * rows

    @cached_property
    def _standardised(self) -> np.ndarray:
        given = ~np.isnan(self.answers)
        count, values = given.sum(axis=0), np.nan_to_num(self.answers)
        centred = (values - values.sum(axis=0) / count.clip(1)) * given
        length = np.linalg.norm(centred, axis=0)
        telling = (count >= _FEWEST_FOR_COPIES) & (length > 1e-9)
        return (centred * telling / np.where(telling, length, 1)).astype(np.float32)

    def copies_of(self, columns: np.ndarray) -> np.ndarray:
        """Which items the fitted respondents answered almost as one of these."""
        unit = self._standardised
        found = np.zeros(unit.shape[1], bool)
        for part in chunks(len(columns), len(found)):
            found |= (unit[:, columns[part]].T @ unit).max(axis=0) >= _COPY_CORRELATION
        return found


def find_patterns(bank: Bank) -> Patterns:
    """The patterns of those who answered most, spread over the range of abilities."""
    ability = bank.ability.mean(axis=0)
    rows = _reference_rows(bank, ability.mean(axis=1))
    answers = bank.answers_of(rows)

    def residuals(values: dict[str, np.ndarray]) -> np.ndarray:
        return np.where(np.isnan(answers), 0, answers - bank.expected(values, rows))

    # Under the model a draw is as good as the truth, so its residuals are independent.
    # Those of an estimate are not.
    z = dependence(residuals({name: x[-1] for name, x in bank.values.items()}))
    strength = float(np.interp(z, _EVIDENCE, (0, 1)))
    return Patterns(rows, ability[rows], answers, residuals(bank.estimates), strength)


def dependence(residuals: np.ndarray) -> float:
    """The z-score of the summed squared covariances between different items.

    It is computed from pairs of respondents, of whom there are fewer.
    """
    squares = residuals**2
    chance = squares @ squares.T
    excess = (residuals @ residuals.T) ** 2 - chance
    variance = 2 * (chance**2 - (fourth := squares**2) @ fourth.T)
    pairs = np.triu_indices(len(residuals), 1)
    return excess[pairs].sum() / np.sqrt(max(variance[pairs].sum(), 1e-300))


def _reference_rows(bank: Bank, ability: np.ndarray) -> np.ndarray:
    cells = bank.problem.cells
    answered = np.bincount(cells.respondent_index, minlength=len(ability))
    most = np.clip(
        _MOST_CELLS // len(cells.items), _FEWEST_RESPONDENTS, _MOST_RESPONDENTS
    )
    enough = max(np.sort(answered)[-most:][0], 1)
    rows = np.flatnonzero(answered >= enough)
    rows = rows[np.argsort(ability[rows], kind="stable")]
    spaced = np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)
    return np.sort(rows[spaced])
