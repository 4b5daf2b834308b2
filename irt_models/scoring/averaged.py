"""Each item's curve, averaged over the draws.

Given the abilities, the items of a posterior are independent. So to integrate over
their uncertainty is to average each one's curve, once the draws share one scale. That
lets an answer count for less where its item is poorly known.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from irt_models.scoring.bank import Bank, chunks


def _moments(bank: Bank, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fitted group's mean and spread in each draw, shaped (draw, 1, dimension)."""
    group = ability[:, bank.measured]
    variance = group.var(axis=1, keepdims=True) + 1 / group.shape[1]
    return group.mean(axis=1, keepdims=True), np.sqrt(variance)


def _change(bank: Bank, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The factor and the shift that give each draw the bank's average moments."""
    mean, spread = _moments(bank, ability)
    usual_mean, usual_spread = (x.mean(axis=0) for x in _moments(bank, bank.ability))
    factor = usual_spread / spread
    return factor, usual_mean - factor * mean


def aligned_ability(bank: Bank, ability: np.ndarray) -> np.ndarray:
    """Any draws of the fitted abilities, on the scale of ``aligned(bank)``."""
    factor, shift = _change(bank, ability)
    return factor * ability + shift


def aligned(bank: Bank) -> Bank:
    """The same predictions, from draws that agree on the scale's origin and unit."""
    factor, shift = _change(bank, bank.ability)
    values = bank.values | {"ability": factor * bank.ability + shift}
    if (effect := values.get("ability_effect")) is not None:
        values["ability_effect"] = np.atleast_3d(effect) * factor
    dimension = bank.problem.design.dimension.codes
    slope = bank.items.get("discrimination", 1.0) / factor[:, 0, dimension]
    difficulty = bank.items["difficulty"] + slope * shift[:, 0, dimension]
    items = bank.items | {"discrimination": slope, "difficulty": difficulty}
    return replace(bank, values=values, items=items)


@dataclass(frozen=True, eq=False)
class Table:
    """Responses as the user gives them, at even ``knots``; arrays are (item, knot).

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


def tabulate_items(bank: Bank, group: np.ndarray | None, knots: np.ndarray) -> Table:
    """The table for respondents who are of the DIF ``group`` in each draw."""
    family, size = bank.problem.variant.family, len(bank.settled)
    mean, noise, doubt = np.empty((3, size, len(knots)))
    # Pieces that stay in the processor's cache are the fastest.
    for part in chunks(size, 32 * bank.n_draws * len(knots)):
        columns = np.arange(part.start, part.stop)
        own = None if group is None else group[:, None]
        items = bank.at_items(slice(None), columns, own)
        at = {k: x[..., None] for k, x in items.items()} | {"ability": knots}
        drawn = family.mean(at)
        mean[part], doubt[part] = drawn.mean(axis=0), drawn.var(axis=0)
        spread = drawn * (1 - drawn) if family.binary else family.variance(at)
        noise[part] = spread.mean(axis=0)
    is_open = np.isnan(bank.settled)[:, None]
    mean = np.where(is_open, bank.problem.as_given(mean), bank.settled[:, None])
    noise, doubt = (x * is_open * bank.stretch**2 for x in (noise, doubt))
    return Table(knots, mean, noise, doubt)
