"""What is expected of each respondent on every item, from the answers so far."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.exceptions import ConvergenceWarning, warn
from irt_models.model.hierarchy import LUCK
from irt_models.model.results import joint_draws
from irt_models.scoring.answers import as_evidence, matched
from irt_models.scoring.averaged import Table, aligned, aligned_ability, tabulate_items
from irt_models.scoring.bank import (
    Bank,
    Latents,
    open_bank,
    shares,
    some_respondents,
    spaced_draws,
)
from irt_models.scoring.conditional import draw_latents
from irt_models.scoring.curves import Strands, strands_of
from irt_models.scoring.linear import Linear
from irt_models.scoring.patterns import Patterns, find_patterns
from irt_models.scoring.population import Belief, newcomers_prior

# The population's tails are Student's, since newcomers are often better than the rest.
_NU = {"population": 4.0, "model": np.inf}
_MOST_LATENTS, _FEWEST_LATENT_DRAWS = 20_000_000, 200
_MOST_ITEM_VALUES = 2_000_000  # of one parameter, over the draws
_STEP = 0.3  # between knots, in units of the predictor of a steep item
_FEWEST_KNOTS = 9


@dataclass(frozen=True)
class Method:
    """How finely to compute, and the parts that the benchmark takes out in turn.

    ``tail`` is the share of an ability's draws that may lie beyond the table's ends.
    """

    item_draws: int = 128
    ability_draws: int = 1000
    most_knots: int = 80
    tail: float = 0.002
    prior: str = "population"
    patterns: bool = True


@dataclass(frozen=True, eq=False)
class Sitting:
    """An aligned bank, and the answers of newcomers or else of the ``fitted``.

    ``subsets`` is as in ``Links``. Nobody has answers outside their own.
    """

    bank: Bank
    answers: Cells
    subsets: np.ndarray
    fitted: bool
    method: Method
    drawn: Bank  # before it was aligned

    @cached_property
    def strands(self) -> Strands:
        return strands_of(self.bank.problem.design, np.arange(len(self.answers.items)))

    @cached_property
    def patterns(self) -> Patterns:
        return find_patterns(self.drawn)

    @cached_property
    def luck_spread(self) -> float:
        return float(np.sqrt(np.mean(self.bank.luck_spread**2)))

    @cached_property
    def usual_trials(self) -> float:
        return _usual(self.bank.problem.cells.trials)


def open_sitting(result: xr.DataTree, responses: Any, method: Method) -> Sitting:
    """Check a fit and the answers. Warns if the fit has not converged."""
    affordable = max(_MOST_ITEM_VALUES // joint_draws(result).sizes["item"], 32)
    bank = open_bank(result, min(method.item_draws, affordable))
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
    return Sitting(aligned(bank), answers, subsets, responses is None, method, bank)


@dataclass(frozen=True, eq=False)
class Forecast:
    """One ``row`` of a sitting, who gave a ``response`` to each item ``answered``.

    ``ability`` is (draw, dimension). ``met`` is (draw, strand), and includes luck.
    """

    sitting: Sitting
    table: Table
    row: int
    answered: np.ndarray
    response: np.ndarray  # of one trial
    answered_trials: np.ndarray | None
    ability: np.ndarray
    met: np.ndarray
    group: np.ndarray | None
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
        """The expected response to each item under the model alone."""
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

    @cached_property
    def strength(self) -> float:
        """How far the fit shows that items are not independent, from 0 to 1."""
        return self.sitting.patterns.strength if self.sitting.method.patterns else 0.0

    @cached_property
    def linear(self) -> Linear:
        sitting, patterns = self.sitting, np.zeros((0, len(self.is_open)))
        if self.strength:
            own_row = self.row if sitting.fitted else None
            patterns = sitting.patterns.loadings(self.ability, own_row)
        return Linear(
            sitting.bank.problem.design,
            self.slope,
            self.variance,
            patterns,
            self.answered,
            self.prior_covariance,
            sitting.luck_spread,
        )

    @cached_property
    def mean(self) -> np.ndarray:
        """The expected response to each item, with what the patterns foretell."""
        if not self.strength:
            return self.plain_mean
        residuals = self.response - self.plain_mean[self.answered]
        moved = self.plain_mean + self.linear.correction(residuals)
        return moved.clip(*self.sitting.bank.problem.bounds)


def forecasts(
    sitting: Sitting, rng: np.random.Generator, rows: np.ndarray | None = None
) -> Iterator[Forecast]:
    """The forecast of everyone, or of some sorted rows, in no fixed order."""
    bank, method = sitting.bank, sitting.method
    rows = np.arange(len(sitting.answers.respondents)) if rows is None else rows
    if not len(rows):
        return
    answers = some_respondents(sitting.answers, rows)
    prior = newcomers_prior(bank, answers, method.prior, rng)
    prior = prior.averaged(_NU[method.prior])
    who = _latents(sitting, answers, rows, prior, rng)
    knots, covariance = _knots(sitting, who), prior.covariance[0]
    starts = np.searchsorted(answers.respondent_index, np.arange(len(rows) + 1))
    response = shares(answers)
    for group, members in _groups(prior, len(rows)):
        table = tabulate_items(bank, group, knots)
        for k in members.tolist():
            own, place = slice(*starts[k : k + 2]), rows[k] if sitting.fitted else k
            yield Forecast(
                sitting,
                table,
                rows[k],
                answers.item_index[own],
                response[own],
                None if answers.trials is None else answers.trials[own],
                who.ability[:, k],
                who.ability[:, k, sitting.strands.dimension]
                + _luck(sitting, who, place, rng),
                group,
                covariance[k],
            )


def _latents(
    sitting: Sitting,
    answers: Cells,
    rows: np.ndarray,
    prior: Belief,
    rng: np.random.Generator,
) -> Latents:
    """The abilities of the rows. The luck of the fitted is that of all of them."""
    bank, design = sitting.bank, sitting.bank.problem.design
    each = len(sitting.answers.respondents) * design.dimension.size
    each += min(each * len(design.cluster.names), sitting.answers.response.size)
    length = max(_MOST_LATENTS // each, _FEWEST_LATENT_DRAWS)
    length = min(length, sitting.method.ability_draws)
    if not sitting.fitted:
        return draw_latents(bank, as_evidence(bank, answers), prior, rng, length)
    dims = {k: x for k, x in bank.problem.dims.items() if k in ("ability", LUCK)}
    values = spaced_draws(joint_draws(bank.fit.result), dims, length)[0]
    ability = aligned_ability(sitting.drawn, np.atleast_3d(values["ability"]))
    return Latents(ability[:, rows], design.pairs, values.get(LUCK))


def _luck(sitting: Sitting, who: Latents, place: int, rng: np.random.Generator) -> Any:
    """Luck in each strand. In a cluster with no answers it is drawn afresh."""
    if not (cluster := sitting.bank.problem.design.cluster):
        return 0.0
    luck = sitting.luck_spread * rng.standard_normal((len(who.ability), cluster.size))
    if who.luck is not None:
        first = int(place) * cluster.size
        own = slice(*np.searchsorted(who.pairs, [first, first + cluster.size]))
        luck[:, who.pairs[own] - first] = who.luck[:, own]
    return luck[:, sitting.strands.cluster]


def _knots(sitting: Sitting, who: Latents) -> np.ndarray:
    method = sitting.method
    low, high = np.quantile(who.ability, [method.tail, 1 - method.tail], axis=0)
    steepness = sitting.bank.steepness()
    room = 3 * sitting.luck_spread + 0.05 / steepness
    low, high = low.min() - room, high.max() + room
    needed = int((high - low) * steepness / _STEP)
    return np.linspace(low, high, np.clip(needed, _FEWEST_KNOTS, method.most_knots))


def _groups(prior: Belief, n: int) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
    """Each DIF group, as its code in every draw, and who is in it."""
    if prior.group is None:
        yield None, np.arange(n)
        return
    groups, which = np.unique(prior.group, axis=1, return_inverse=True)
    for k, group in enumerate(groups.T):
        yield group, np.flatnonzero(which.ravel() == k)


def _usual(trials: np.ndarray | None) -> float:
    """The number of trials that gives a share the same variance, on average."""
    return 1.0 if trials is None else float(1 / np.mean(1 / trials))
