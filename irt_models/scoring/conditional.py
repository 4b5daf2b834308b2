"""Draw newcomers' abilities and luck, given their answers.

Newton's method finds each posterior's peak, in every draw at once. In the coordinates
that make the normal approximation there standard, the target is nearly standard too. So
one unknown is drawn from a short grid, and several by a few Metropolis sweeps.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irt_models.data.cells import Cells
from irt_models.scoring.bank import Bank, chunks, some_respondents
from irt_models.scoring.curves import Curves, Likelihood, Strands
from irt_models.scoring.population import Belief

_REACH = 5  # standard deviations of the prior that the curves cover at first
_NEWTON_STEPS, _SWEEPS = 30, 12
_NU = 6  # of the Student proposals, whose tails must outlast the target's
_BLOCK = 500
_GRID = np.linspace(-4, 4, 65)  # its sinh counts standard deviations from the peak


@dataclass(frozen=True, eq=False)
class Latents:
    """``ability`` is (draw, respondent, dimension), and ``luck`` is (draw, pair).

    ``pairs`` are respondent * clusters + cluster, in order.
    """

    ability: np.ndarray
    pairs: np.ndarray
    luck: np.ndarray


@dataclass(frozen=True, eq=False)
class Peak:
    """A normal approximation. Each array starts with (draw, respondent).

    Luck is in units of its spread. Given the ability, it has the ``luck_precision`` and
    its mean moves by ``follow`` (cluster, dimension) times the ability's move.
    """

    ability: np.ndarray
    covariance: np.ndarray
    luck: np.ndarray
    luck_precision: np.ndarray
    follow: np.ndarray


@dataclass(frozen=True, eq=False)
class _Target:
    curves: Curves
    strands: Strands
    prior: Belief
    spread: np.ndarray
    axes: np.ndarray  # (draw or 1, strand, dimension)

    @cached_property
    def precision(self) -> np.ndarray:
        return _inverse(self.prior.covariance)

    def met(self, ability: np.ndarray, luck: np.ndarray) -> np.ndarray:
        own = ability @ self.axes.mT
        return own + self.spread * luck[..., self.strands.cluster]

    def of_clusters(self, ability: np.ndarray, luck: np.ndarray) -> np.ndarray:
        return (
            self.strands.by_cluster(self.curves(self.met(ability, luck))) - luck**2 / 2
        )

    def distance(self, ability: np.ndarray) -> np.ndarray:
        """The squared distance from the prior's mean, in its standard deviations."""
        away = ability - self.prior.mean
        return (away * _times(self.precision, away)).sum(-1)

    def cost(self, ability: np.ndarray) -> np.ndarray:
        """Minus the prior's log-density."""
        distance, nu = self.distance(ability), self.prior.nu
        if np.isfinite(nu):
            return (nu + ability.shape[-1]) / 2 * np.log1p(distance / nu)
        return distance / 2

    def __call__(self, ability: np.ndarray, luck: np.ndarray) -> np.ndarray:
        return self.of_clusters(ability, luck).sum(-1) - self.cost(ability)

    def newton(self, ability: np.ndarray, luck: np.ndarray) -> Peak:
        """The peak of the quadratic that touches the target here."""
        slope, curvature = self.curves.derivatives(self.met(ability, luck))
        loads, by_cluster = self.axes, self.strands.by_cluster
        weighted = curvature[..., None] * loads[:, None]
        cross = self.spread[..., None] * by_cluster(weighted)
        luck_precision = 1 + self.spread**2 * by_cluster(curvature)
        luck_slope = self.spread * by_cluster(slope) - luck
        follow = -cross / luck_precision[..., None]
        pull, nu = self.precision, self.prior.nu
        if np.isfinite(nu):  # the normal whose slope here is the Student's
            weight = (nu + ability.shape[-1]) / (nu + self.distance(ability))
            pull = pull * weight[..., None, None]
        # The clusters are independent given the ability, so they drop out one by one.
        precision = pull + weighted.mT @ loads[:, None]
        covariance = _inverse(precision + cross.mT @ follow)
        slope = slope @ loads - _times(pull, ability - self.prior.mean)
        move = _times(covariance, slope + _times(follow.mT, luck_slope))
        luck = luck + luck_slope / luck_precision + _times(follow, move)
        return Peak(ability + move, covariance, luck, luck_precision, follow)


def draw_latents(
    bank: Bank, answers: Cells, prior: Belief, length: int, rng: np.random.Generator
) -> Latents:
    """Abilities, and luck in each cluster with answers.

    A prior with several draws is paired with the bank's. One with a single draw meets
    the items' mean curves.
    """
    ability, averaged = np.empty((length, *prior.mean.shape[1:])), len(prior.mean) == 1
    draw = _sample if ability.shape[-1] > 1 or bank.luck else _invert
    pairs, lucks = [], []
    # A block's members get each other's strands, and with loadings each item is one.
    n_together = 1 if bank.fit.has_loadings else _BLOCK
    for start in range(0, ability.shape[1], n_together):
        rows = slice(start, start + n_together)
        block, belief = some_respondents(answers, rows), prior.part(slice(None), rows)
        likelihood, n = Likelihood(bank, block), len(block.respondents)
        strands = likelihood.strands
        row, strand = np.divmod(
            np.flatnonzero(np.diff(likelihood.counts.indptr)), len(strands)
        )
        row, cluster = np.unique([row, strands.cluster[strand]], axis=1)
        luck = np.empty((length, len(row)), np.float32)
        # A rank from each of as many even steps leaves almost no Monte Carlo error.
        steps = rng.permuted(np.indices((length, n))[0], axis=0)
        ranks = (steps + rng.random(steps.shape)) / length
        size = n * len(strands)
        if averaged:
            target, peak = _summit(likelihood, None, belief)
        else:
            size = 50 * max(size, likelihood.given[0].size)
        for draws in chunks(length, size):
            if not averaged:
                target, peak = _summit(likelihood, draws, belief.part(draws, np.s_[:]))
            variate, standard = draw(target, peak, ranks[draws], rng)
            ability[draws, rows] = prior.ability(
                variate, np.s_[:] if averaged else draws
            )
            luck[draws] = (target.spread * standard)[:, row, cluster]
        n_clusters = bank.problem.design.cluster.size
        pairs.append((start + row) * n_clusters + strands.clusters[cluster])
        lucks.append(luck)
    return Latents(ability, np.concatenate(pairs), np.hstack(lucks))


def _summit(
    likelihood: Likelihood, draws: slice | None, prior: Belief
) -> tuple[_Target, Peak]:
    bank = likelihood.bank
    spread = bank.luck_spread[draws] if draws else bank.usual_luck_spread
    spread = np.reshape(spread, (-1, 1, 1))
    sd = np.sqrt(np.diagonal(prior.covariance, 0, -2, -1) + spread**2)
    low, high = np.min(prior.mean - _REACH * sd), np.max(prior.mean + _REACH * sd)
    axes = bank.axes[draws] if draws and len(bank.axes) > 1 else bank.axes
    axes = axes[:, likelihood.strands.axis]
    while True:  # answers can place someone far outside the prior
        curves = likelihood.curves(draws, prior, low, high)
        target = _Target(curves, likelihood.strands, prior, spread, axes)
        peak = _climb(target)
        met, room = target.met(peak.ability, peak.luck), 1.5 * sd.max()
        below, above = met.min() - room < low, met.max() + room > high
        if not (below or above) or high - low > 200 * room:
            return target, peak
        low, high = low - below * (high - low) / 2, high + above * (high - low) / 2


def _climb(target: _Target) -> Peak:
    """Newton's method, with each chain's step halved for as long as it fails."""
    ability = target.prior.mean
    luck = np.zeros((*ability.shape[:2], len(target.strands.clusters)))
    height, pace = target(ability, luck), np.ones((*ability.shape[:2], 1))
    for _ in range(_NEWTON_STEPS):
        peak = target.newton(ability, luck)
        move, turn = pace * (peak.ability - ability), pace * (peak.luck - luck)
        sd = np.sqrt(np.diagonal(peak.covariance, 0, -2, -1))
        if max(abs(move / sd).max(), abs(turn).max()) < 0.1:
            break
        reached = target(ability + move, luck + turn)
        better = (reached >= height)[..., None]
        ability, luck = ability + better * move, luck + better * turn
        height = np.fmax(height, reached)
        pace = np.where(better, np.minimum(2 * pace, 1), pace / 2)
    return Peak(ability, peak.covariance, luck, peak.luck_precision, peak.follow)


def _invert(
    target: _Target, peak: Peak, ranks: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles of a single ability at ``ranks`` (draw, respondent)."""
    sd, step = np.sqrt(peak.covariance[..., 0]), _GRID[1] - _GRID[0]
    middle = (_GRID[1:] - step / 2)[:, None, None]
    grid = peak.ability + sd * np.sinh(middle[..., None])
    height = (
        target.curves(grid @ target.axes.mT).sum(-1)
        - target.cost(grid)
        + np.log(np.cosh(middle))
    )
    mass = np.exp(height - height.max(axis=0))
    below = mass.cumsum(axis=0)
    wanted = ranks * below[-1]
    cell = (below < wanted).sum(axis=0, keepdims=True)
    end, own = (np.take_along_axis(x, cell, axis=0)[0] for x in (below, mass))
    position = _GRID[cell[0] + 1] - step * (end - wanted) / own
    ability = peak.ability + sd * np.sinh(position[..., None])
    return ability, np.zeros_like(ability)


def _sample(
    target: _Target, peak: Peak, ranks: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    root, luck_sd = np.linalg.cholesky(peak.covariance), peak.luck_precision**-0.5

    def unfold(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        move = _times(root, u)
        luck = peak.luck + _times(peak.follow, move) + luck_sd * v[..., 0]
        return peak.ability + move, luck

    u = rng.standard_normal((len(ranks), *peak.ability.shape[1:]))
    v = rng.standard_normal((len(ranks), *peak.luck.shape[1:], 1))
    for _ in range(_SWEEPS + u.shape[-1]):
        u = _update(u, lambda u, v=v: target(*unfold(u, v)), rng)
        if target.spread.any():
            v = _update(v, lambda v, u=u: target.of_clusters(*unfold(u, v)), rng)
    return unfold(u, v)


def _update(
    x: np.ndarray, log_density: Callable[..., np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Two Metropolis steps along the last axis: a fresh Student draw, then a walk."""
    size, each = x.shape[-1], (*x.shape[:-1], 1)

    def student(x: np.ndarray) -> np.ndarray:
        return -(_NU + size) / 2 * np.log1p((x**2).sum(-1) / _NU)

    fresh = rng.standard_normal(x.shape) / np.sqrt(rng.chisquare(_NU, each) / _NU)
    height, reached = log_density(x), log_density(fresh)
    gain = reached - student(fresh) - height + student(x)
    taken = gain > -rng.standard_exponential(gain.shape)
    x, height = np.where(taken[..., None], fresh, x), np.where(taken, reached, height)
    # Long strides reach the shelf that guessing leaves below a peak.
    stride = 8 ** rng.random(each) / np.sqrt(size)
    walked = x + stride * rng.standard_normal(x.shape)
    taken = log_density(walked) - height > -rng.standard_exponential(gain.shape)
    return np.where(taken[..., None], walked, x)


def _times(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", matrix, vector)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    return 1 / matrix if matrix.shape[-1] == 1 else np.linalg.inv(matrix)
