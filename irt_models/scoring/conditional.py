"""Draw newcomers' abilities and luck, under a normal or a Student prior.

Every newcomer has a short Markov chain in every draw, and all of them move at once. A
chain starts at the normal approximation about its mode. In the coordinates that make
that approximation standard, the target is nearly standard too, so few sweeps suffice.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irt_models.data.cells import Cells
from irt_models.scoring.bank import Bank, Latents, chunks, some_respondents
from irt_models.scoring.curves import Curves, Strands, knots_for, strands_of, tabulate
from irt_models.scoring.population import Belief

_REACH = 5  # standard deviations of the prior that the curves cover at first
_NEWTON_STEPS, _SWEEPS = 30, 12
_NU = 6  # of the Student proposals, whose tails must outlast the target's
_BLOCK = 500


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

    @cached_property
    def precision(self) -> np.ndarray:
        return _inverse(self.prior.covariance)

    def met(self, ability: np.ndarray, luck: np.ndarray) -> np.ndarray:
        own = ability[..., self.strands.dimension]
        return own + self.spread * luck[..., self.strands.cluster]

    def of_clusters(self, ability: np.ndarray, luck: np.ndarray) -> np.ndarray:
        return (
            self.strands.by_cluster(self.curves(self.met(ability, luck))) - luck**2 / 2
        )

    def distance(self, ability: np.ndarray) -> np.ndarray:
        """The squared distance from the prior's mean, in its standard deviations."""
        away = ability - self.prior.mean
        return (away * _times(self.precision, away)).sum(-1)

    def __call__(self, ability: np.ndarray, luck: np.ndarray) -> np.ndarray:
        cost, nu = self.distance(ability), self.prior.nu
        if np.isfinite(nu):
            cost = (nu + ability.shape[-1]) * np.log1p(cost / nu)
        return self.of_clusters(ability, luck).sum(-1) - cost / 2

    def newton(self, ability: np.ndarray, luck: np.ndarray) -> Peak:
        """The peak of the quadratic that touches the target here."""
        slope, curvature = self.curves.derivatives(self.met(ability, luck))
        identity, by_cluster = np.eye(ability.shape[-1]), self.strands.by_cluster
        loads = identity[self.strands.dimension]
        cross = self.spread[..., None] * by_cluster(curvature[..., None] * loads)
        luck_precision = 1 + self.spread**2 * by_cluster(curvature)
        luck_slope = self.spread * by_cluster(slope) - luck
        follow = -cross / luck_precision[..., None]
        pull, nu = self.precision, self.prior.nu
        if np.isfinite(nu):  # the normal whose slope here is the Student's
            weight = (nu + ability.shape[-1]) / (nu + self.distance(ability))
            pull = pull * weight[..., None, None]
        # The clusters are independent given the ability, so they drop out one by one.
        precision = pull + (curvature @ loads)[..., None] * identity
        covariance = _inverse(precision + cross.mT @ follow)
        slope = slope @ loads - _times(pull, ability - self.prior.mean)
        move = _times(covariance, slope + _times(follow.mT, luck_slope))
        luck = luck + luck_slope / luck_precision + _times(follow, move)
        return Peak(ability + move, covariance, luck, luck_precision, follow)


def draw_latents(
    bank: Bank,
    answers: Cells,
    prior: Belief,
    rng: np.random.Generator,
    n_averaged: int = 0,
) -> Latents:
    """One ability, and luck in each cluster with answers, for each draw of the items.

    Or else ``n_averaged`` of them, under an averaged prior and the items' mean curves.
    """
    design, length = bank.problem.design, n_averaged or bank.n_draws
    ability = np.empty((length, *prior.mean.shape[1:]))
    pairs, lucks = [], []
    for start in range(0, ability.shape[1], _BLOCK):
        rows = slice(start, start + _BLOCK)
        block, belief = some_respondents(answers, rows), prior.part(slice(None), rows)
        strands = strands_of(design, block.item_index)
        cluster = strands.cluster[strands.of_item[block.item_index]]
        row, cluster = np.unique([block.respondent_index, cluster], axis=1)
        luck = np.empty((length, len(row)), np.float32)
        size = len(block.respondents) * len(strands)
        if n_averaged:
            target, peak = _summit(bank, None, block, belief, strands)
        for draws in chunks(
            length, size if n_averaged else 50 * max(size, block.response.size // 8)
        ):
            if not n_averaged:
                own = belief.part(draws, slice(None))
                target, peak = _summit(bank, draws, block, own, strands)
            exact = n_averaged and not (design.dimension or design.cluster)
            ability[draws, rows], standard = (_invert if exact else _sample)(
                target, peak, draws.stop - draws.start, rng
            )
            luck[draws] = (target.spread * standard)[:, row, cluster]
        pairs.append((start + row) * design.cluster.size + strands.clusters[cluster])
        lucks.append(luck)
    return Latents(ability, np.concatenate(pairs), np.hstack(lucks))


def _summit(
    bank: Bank, draws: slice | None, answers: Cells, prior: Belief, strands: Strands
) -> tuple[_Target, Peak]:
    spread = bank.luck_spread[:, None, None]
    spread = spread[draws] if draws else np.sqrt((spread**2).mean(0, keepdims=True))
    sd = np.sqrt(np.diagonal(prior.covariance, 0, -2, -1) + spread**2)
    low, high = np.min(prior.mean - _REACH * sd), np.max(prior.mean + _REACH * sd)
    while True:  # answers can place someone far outside the prior
        knots = knots_for(bank, answers, low, high)
        curves = tabulate(bank, draws, answers, prior.group, strands, knots)
        target = _Target(curves, strands, prior, spread)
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
    target: _Target, peak: Peak, length: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced quantiles of a single ability, which carry no Monte Carlo error."""
    position = np.linspace(-4.5, 4.5, 181)[:, None, None]
    grid = peak.ability + np.sqrt(peak.covariance[..., 0]) * np.sinh(position)
    height = target(grid, peak.luck) + np.log(np.cosh(position[:, 0]))
    mass = np.exp(height - height.max(axis=0))
    below = (mass.cumsum(axis=0) - mass / 2) / mass.sum(axis=0)
    levels = (np.arange(length) + 0.5) / length
    pairs = zip(below.T, grid[..., 0].T, strict=True)
    ability = np.transpose([np.interp(levels, *pair) for pair in pairs])[..., None]
    return ability, np.zeros_like(ability)


def _sample(
    target: _Target, peak: Peak, length: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    root, luck_sd = np.linalg.cholesky(peak.covariance), peak.luck_precision**-0.5

    def unfold(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        move = _times(root, u)
        luck = peak.luck + _times(peak.follow, move) + luck_sd * v[..., 0]
        return peak.ability + move, luck

    u = rng.standard_normal((length, *peak.ability.shape[1:]))
    v = rng.standard_normal((length, *peak.luck.shape[1:], 1))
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
