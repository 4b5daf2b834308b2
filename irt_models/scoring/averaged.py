"""Each item's curve, averaged over the draws.

Given the abilities, the items of a posterior are independent. So to integrate over
their uncertainty is to average each one's curve, once the draws share one scale. That
lets an answer count for less where its item is poorly known.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from irt_models.model.families.base import slope
from irt_models.scoring.bank import Bank, chunks


def alignment(bank: Bank, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The factor and the shift, each (draw, 1, dimension), that give any draws of the
    fitted abilities the mean and the spread that they have on average in the bank.
    """

    def moments(drawn: np.ndarray) -> np.ndarray:
        group = drawn[:, bank.measured]
        spread = np.sqrt(group.var(axis=1) + 1 / group.shape[1])
        return np.array([group.mean(axis=1), spread])[:, :, None]

    mean, spread = moments(ability)
    if bank.problem.fixed:  # known items hold the scale still
        return np.ones_like(spread), np.zeros_like(mean)
    usual_mean, usual_spread = moments(bank.ability).mean(axis=1)
    factor = usual_spread / spread
    return factor, usual_mean - factor * mean


def aligned(bank: Bank) -> Bank:
    """The bank, with its items on the scale of ``alignment``."""
    factor, shift = alignment(bank, bank.ability)
    if not bank.fit.has_loadings:
        dimension = bank.problem.design.dimension.codes
        slopes = slope(bank.items) / factor[:, 0, dimension]
        moved = {
            "difficulty": bank.items["difficulty"] + slopes * shift[:, 0, dimension]
        }
        return replace(bank, items=bank.items | moved | {"discrimination": slopes})
    # Each item keeps its mean direction. What a draw loads across that meets some
    # respondent's ability, and so is doubt about the item's difficulty.
    loading, axes = bank.values["loading"] / factor, bank.fit.directions
    slopes = (loading * axes).sum(axis=-1)
    anyone = np.random.default_rng(0).normal(size=shift.shape)
    anyone *= bank.ability.std(axis=1).mean(axis=0)
    across = (loading - slopes[..., None] * axes) * anyone
    moved = {
        "difficulty": bank.items["difficulty"] + (loading * shift - across).sum(-1)
    }
    items = bank.items | moved | {"discrimination": slopes}
    return replace(bank, items=items, axes=axes[None])


@dataclass(frozen=True, eq=False)
class Table:
    """Each item's points at even ``knots``; arrays are (item, knot).

    ``noise`` is the variance of one trial, and ``doubt`` that of the mean over draws.
    """

    knots: np.ndarray
    mean: np.ndarray
    noise: np.ndarray
    doubt: np.ndarray

    def locate(self, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The knot to the left of each ability, and its share of the way on."""
        last = len(self.knots) - 1
        position = (ability - self.knots[0]) / (self.knots[1] - self.knots[0])
        position = position.clip(0, last)
        left = position.astype(np.int64).clip(max=last - 1)
        return left, position - left


def tabulate_items(bank: Bank, knots: np.ndarray) -> Table:
    problem, size = bank.problem, len(bank.settled)
    mean, noise, doubt = np.empty((3, size, len(knots)))
    # Pieces that stay in the processor's cache are the fastest.
    for part in chunks(size, 32 * bank.n_draws * len(knots)):
        at = {k: x[:, part, None] for k, x in bank.items.items()} | {"ability": knots}
        drawn = problem.variant.family.mean(at)
        mean[part], doubt[part] = drawn.mean(axis=0), drawn.var(axis=0)
        noise[part] = problem.variant.family.variance_given(drawn, at).mean(axis=0)
    is_open = np.isnan(bank.settled)[:, None]
    mean = np.where(is_open, problem.as_given(mean), bank.settled[:, None])
    stretch = np.ptp(problem.as_read(np.arange(2.0))) ** -2 * is_open
    mean = problem.turned(mean, np.arange(size)[:, None])
    return Table(knots, mean, noise * stretch, doubt * stretch)
