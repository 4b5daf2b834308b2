"""The softmax that turns abilities into weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Summary(NamedTuple):
    """A way to get one weight a member from draws shaped (draw, member)."""

    weights: Callable[[np.ndarray, float], np.ndarray]
    """The weights at a temperature."""
    few_draws: Callable[[np.ndarray], np.ndarray]
    """Fewer draws that give nearly the same weights, for the temperature search."""


def softmax(ability: np.ndarray, temperature: float) -> np.ndarray:
    """w_i = exp(theta_i / T) / sum_k exp(theta_k / T), along the last axis."""
    if temperature == np.inf:
        votes = ability > -np.inf
        return votes / votes.sum(axis=-1, keepdims=True)
    # The shift cancels in the ratio, and leaves only harmless overflow to -inf.
    with np.errstate(over="ignore"):
        gap = ability - ability.max(axis=-1, keepdims=True)
        strength = np.exp(gap / temperature)
    return strength / strength.sum(axis=-1, keepdims=True)
