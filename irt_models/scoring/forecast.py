"""What is expected of each respondent on every item, from the answers so far."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtr

from irt_models.data.cells import Cells
from irt_models.exceptions import ConvergenceWarning, warn
from irt_models.model.results import joint_draws
from irt_models.scoring.answers import as_evidence, matched
from irt_models.scoring.averaged import Table, aligned, alignment, tabulate_items
from irt_models.scoring.bank import Bank, open_bank, some_respondents, spaced_draws
from irt_models.scoring.conditional import Latents, draw_latents
from irt_models.scoring.curves import Strands, strands_of
from irt_models.scoring.linear import Linear
from irt_models.scoring.patterns import EARLY, Patterns, find_patterns
from irt_models.scoring.population import cohorts

_NU = 4.0  # the population's tails are Student's: newcomers often outdo the rest
_MOST_LATENTS, _FEWEST_LATENT_DRAWS = 20_000_000, 200
_MOST_ITEM_VALUES = 2_000_000  # of one parameter, over the draws
_STEP = 0.3  # between knots, in units of the predictor of a steep item
_FEWEST_KNOTS = 9
_CANDIDATES = 5  # for each end of the fitted range, by ability and by raw score


@dataclass(frozen=True)
class Precision:
    """``tail`` is the share of an ability's draws that may lie beyond the table."""

    item_draws: int = 128
    ability_draws: int = 1000
    most_knots: int = 80
    tail: float = 0.002


@dataclass(frozen=True, eq=False)
class Sitting:
    """A bank, and the answers of newcomers or else of the ``fitted``.

    ``subsets`` is as in ``Links``. Nobody has answers outside their own.
    """

    bank: Bank
    answers: Cells
    subsets: np.ndarray
    fitted: bool
    precision: Precision
    _ranges: dict[bytes, np.ndarray] = field(default_factory=dict)

    @cached_property
    def strands(self) -> Strands:
        return strands_of(self.bank.problem, np.arange(len(self.answers.items)))

    @cached_property
    def patterns(self) -> Patterns:
        return find_patterns(self.bank)

    @cached_property
    def usual_trials(self) -> float:
        return _usual(self.bank.problem.cells.trials)

    def fitted_range(self, row: int) -> np.ndarray:
        """The lowest and the highest total of those fitted in a newcomer's subsets."""
        if (key := self.subsets[row].tobytes()) not in self._ranges:
            self._ranges[key] = _fitted_range(self.bank, self.subsets[row])
        return self._ranges[key]


def open_sitting(result: xr.DataTree, responses: Any, precision: Precision) -> Sitting:
    """Check a fit and the answers. Warns if the fit has not converged."""
    affordable = max(_MOST_ITEM_VALUES // joint_draws(result).sizes["item"], 32)
    bank = open_bank(result, min(precision.item_draws, affordable))
    bank.fit.check_key("score_respondents and select_items")
    links = bank.fit.links
    if responses is None:
        answers, subsets = bank.fit.cells, links.respondents
        answers = answers.take(np.argsort(answers.respondent_index, kind="stable"))
    else:
        answers = matched(bank, responses)[0]
        subsets = links.subsets_of(answers)
    answers = links.within(answers, subsets)
    if (status := result.attrs["convergence"]) != "passed":
        state = "has not converged" if status == "failed" else "may not have converged"
        warn(
            f"The fit {state}, so what it predicts may be wrong; see "
            "check_convergence, and refit with more draws.",
            ConvergenceWarning,
        )
    return Sitting(bank, answers, subsets, responses is None, precision)


@dataclass(frozen=True, eq=False)
class Forecast:
    """One ``row`` of a sitting, who got ``points`` on each item ``answered``.

    ``bank`` has the items as they meet them, on the scale of ``table``.
    ``ability`` is (draw, dimension). ``met`` is (draw, strand), and includes luck.
    """

    sitting: Sitting
    bank: Bank
    table: Table
    row: int
    answered: np.ndarray
    points: np.ndarray  # of one trial
    answered_trials: np.ndarray | None
    ability: np.ndarray
    met: np.ndarray
    prior_covariance: np.ndarray

    @cached_property
    def reach(self) -> np.ndarray:
        """Which items are linked to the respondent, and so can be predicted."""
        return self.sitting.bank.fit.links.reach(self.sitting.subsets[self.row])

    @cached_property
    def is_open(self) -> np.ndarray:
        """Which of those have no answer."""
        return self.reach & (np.bincount(self.answered, minlength=len(self.reach)) == 0)

    @cached_property
    def trials(self) -> np.ndarray:
        """The trials of each item. A full run would go on as this one began."""
        began = len(self.answered) > 0
        usual = _usual(self.answered_trials) if began else self.sitting.usual_trials
        trials = np.full(len(self.is_open), usual)
        if self.answered_trials is not None:
            trials[self.answered] = self.answered_trials
        return trials

    @cached_property
    def weights(self) -> np.ndarray:
        """The posterior of ``met`` as weights of the knots, shaped (strand, knot)."""
        (left, share), size = self.table.locate(self.met), len(self.table.knots)
        length = size * self.met.shape[1]
        left, share = (left + np.arange(0, length, size)).ravel(), share.ravel()
        mass = np.bincount(left, 1 - share, length) + np.bincount(
            left + 1, share, length
        )
        return mass.reshape(-1, size) / len(self.met)

    def expect(self, curves: np.ndarray) -> np.ndarray:
        """The posterior mean of each item's curve (item, knot)."""
        return self._summed(curves, self.weights)

    def _summed(self, curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if len(weights) == 1:
            return curves @ weights[0]
        return np.einsum("jk,jk->j", curves, weights[self.sitting.strands.of_item])

    def at_draws(
        self, curves: np.ndarray, strand: np.ndarray, draws: Any
    ) -> np.ndarray:
        """Some curves (curve, knot) at draws of their strands, shaped (draw, curve)."""
        left, share = (x[:, strand] for x in self.table.locate(self.met[draws]))
        left = left + np.arange(0, curves.size, curves.shape[1])
        return (1 - share) * curves.take(left) + share * curves.take(left + 1)

    @cached_property
    def plain_mean(self) -> np.ndarray:
        """The expected points on each item under the model alone."""
        return self.expect(self.table.mean)

    @cached_property
    def away(self) -> np.ndarray:
        """Each knot's distance from each strand's posterior mean."""
        return self.table.knots - self.weights @ self.table.knots[:, None]

    @cached_property
    def slope(self) -> np.ndarray:
        """That of each item's regression on its strand's ability, in the posterior."""
        variance = (self.weights * self.away**2).sum(axis=1, keepdims=True)
        return self._summed(
            self.table.mean, self.weights * self.away / (variance + 1e-12)
        )

    @cached_property
    def variance(self) -> np.ndarray:
        """The variance of each response, given the ability."""
        noise, doubt = self.expect(self.table.noise), self.expect(self.table.doubt)
        variance = noise / self.trials + doubt
        return variance + variance.mean() / 100 + 1e-12  # no answer is taken as certain

    def _linear(self, beyond: float) -> Linear:
        sitting, table = self.sitting, self.table
        own_row = self.row if sitting.fitted else None
        merit = self.slope / np.sqrt(self.variance)
        drift = sitting.patterns.drift(self.plain_mean, merit, beyond)
        drift *= np.sqrt(self.expect(table.noise + table.doubt))
        return Linear(
            self.bank.problem.design,
            self.bank.fit.directions,
            self.slope,
            self.variance,
            np.vstack([sitting.patterns.loadings(self.ability, own_row), drift]),
            self.answered,
            self.prior_covariance,
            self.bank.usual_luck_spread,
        )

    def _mean(self, linear: Linear) -> np.ndarray:
        residuals = self.points - self.plain_mean[self.answered]
        moved = self.plain_mean + linear.correction(residuals)
        return moved.clip(*self.bank.problem.bounds)

    @cached_property
    def _ordinary(self) -> Linear:
        return self._linear(0)

    @cached_property
    def beyond(self) -> float:
        """The chance that a newcomer's full score is outside the fitted range."""
        if self.sitting.fitted or not len(self.answered):
            return 0.0
        linear, is_open = self._ordinary, self.is_open
        total = self.points.sum() + self._mean(linear) @ is_open
        sd = np.sqrt(linear.variance_of_sum(is_open) + self.variance @ is_open + 1e-24)
        low, high = self.sitting.fitted_range(self.row)
        return float(ndtr((low - total) / sd) + ndtr((total - high) / sd))

    @cached_property
    def linear(self) -> Linear:
        return self._linear(self.beyond) if self.beyond > EARLY[0] else self._ordinary

    @cached_property
    def mean(self) -> np.ndarray:
        """The expected points on each item, with what the patterns foretell."""
        return self._mean(self.linear)


def forecasts(
    sitting: Sitting, rng: np.random.Generator, rows: np.ndarray | None = None
) -> Iterator[Forecast]:
    """The forecast of everyone, or of some sorted rows, in no fixed order."""
    rows = np.arange(len(sitting.answers.respondents)) if rows is None else rows
    if not len(rows):
        return
    everyone, drawn = some_respondents(sitting.answers, rows), sitting.bank
    factor, shift = alignment(drawn, drawn.ability)
    evidence = everyone if sitting.fitted else as_evidence(drawn, everyone)
    for members, like, belief in cohorts(drawn, evidence, "population", rng):
        bank, prior = aligned(drawn.seen_by(like)), belief.averaged(factor, shift, _NU)
        answers, own_rows = some_respondents(everyone, members), rows[members]
        if sitting.fitted:
            who, places = _of_fitted(sitting), own_rows
        else:
            own, places = some_respondents(evidence, members), np.arange(len(members))
            who = draw_latents(bank, own, prior, _length(sitting), rng)
        table = tabulate_items(bank, _knots(sitting, who.ability[:, places]))
        axes = bank.axes[0, sitting.strands.axis].T
        starts = np.searchsorted(answers.respondent_index, np.arange(len(members) + 1))
        points = bank.points(answers)
        for k, place in enumerate(places.tolist()):
            cells, ability = slice(*starts[k : k + 2]), who.ability[:, place]
            yield Forecast(
                sitting,
                bank,
                table,
                own_rows[k],
                answers.item_index[cells],
                points[cells],
                None if answers.trials is None else answers.trials[cells],
                ability,
                ability @ axes + _luck(sitting, who, place, rng),
                prior.covariance[0, k],
            )


def _length(sitting: Sitting) -> int:
    """How many draws of everyone's abilities and luck there is room for."""
    design = sitting.bank.problem.design
    each = len(sitting.answers.respondents) * design.dimension.size
    each += min(each * len(design.cluster.names), sitting.answers.response.size)
    length = max(_MOST_LATENTS // each, _FEWEST_LATENT_DRAWS)
    return min(length, sitting.precision.ability_draws)


def _of_fitted(sitting: Sitting) -> Latents:
    bank = sitting.bank
    names = [term.respondent.name for term in bank.problem.terms if term.respondent]
    posterior, length = joint_draws(bank.fit.result), _length(sitting)
    values = spaced_draws(posterior, bank.problem, names, length)[0]
    ability = np.atleast_3d(values["ability"])
    factor, shift = alignment(bank, ability)
    luck = values[bank.luck.name] if bank.luck else np.zeros(0)
    return Latents(factor * ability + shift, bank.problem.design.pairs, luck)


def _luck(sitting: Sitting, who: Latents, place: int, rng: np.random.Generator) -> Any:
    """Luck in each strand. In a cluster with no answers it is drawn afresh."""
    if not sitting.bank.luck:
        return 0.0
    size = len(sitting.strands.clusters)
    luck = sitting.bank.usual_luck_spread * rng.normal(size=(len(who.ability), size))
    own = slice(*np.searchsorted(who.pairs, [place * size, (place + 1) * size]))
    luck[:, who.pairs[own] % size] = who.luck[:, own]
    return luck[:, sitting.strands.cluster]


def _knots(sitting: Sitting, ability: np.ndarray) -> np.ndarray:
    precision, steepness = sitting.precision, sitting.bank.steepness()
    if sitting.bank.fit.has_loadings:  # an item may point any way
        ability = np.linalg.norm(ability, axis=-1, keepdims=True) * [-1, 1]
    low, high = np.quantile(ability, [precision.tail, 1 - precision.tail], axis=0)
    room = 3 * sitting.bank.usual_luck_spread + 0.05 / steepness
    low, high = low.min() - room, high.max() + room
    needed = int((high - low) * steepness / _STEP)
    return np.linspace(low, high, np.clip(needed, _FEWEST_KNOTS, precision.most_knots))


def _fitted_range(bank: Bank, subsets: np.ndarray) -> np.ndarray:
    links, cells = bank.fit.links, bank.problem.cells
    rows = np.flatnonzero(bank.measured & (links.respondents == subsets).all(axis=1))
    if not len(rows):
        return np.array([-np.inf, np.inf])
    who = cells.respondent_index
    raw = np.bincount(who, bank.points(cells))[rows] / np.bincount(who)[rows]
    ranked = rows[np.argsort([bank.ability.mean(axis=(0, 2))[rows], raw], axis=1)]
    rows = np.union1d(ranked[:, :_CANDIDATES], ranked[:, -_CANDIDATES:])
    answers = bank.answers_of(rows)
    filled = np.where(np.isnan(answers), bank.expected(bank.estimates, rows), answers)
    totals = filled @ links.reach(subsets)
    return np.array([totals.min() - 1e-6, totals.max() + 1e-6])


def _usual(trials: np.ndarray | None) -> float:
    """The number of trials that gives a share the same variance, on average."""
    return 1.0 if trials is None else float(1 / np.mean(1 / trials))
