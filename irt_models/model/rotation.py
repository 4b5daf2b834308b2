"""Rotations of factors: to make the draws alike, and to make the loadings readable.

The likelihood is the same when loadings and abilities turn together, so a chain turns
freely, and the mean of its loadings would be 0. Each draw is therefore turned to lie
nearest to one pivot. Where the pattern of the loadings is stated, only signs can turn.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from irt_models.model.problem import Problem

_PIVOT_DRAWS, _PIVOT_ROUNDS = 200, 10
_MOST_STEPS, _TOLERANCE, _STARTS = 1000, 1e-7, 10
#: What is linear in the factors, along its last axis.
_TURNING = ("loading", "ability", "ability_effect")


class Alignment:
    """Turns draws of any leading shape towards a pivot, made from the first it gets."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._design = problem, problem.design
        self._pivot: np.ndarray | None = None

    def __call__(self, draws: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if self._design.loads is None or not draws["loading"].size:
            return dict(draws)
        if self._pivot is None:
            self._pivot = self._find_pivot(draws["loading"])
        turn = nearest_turn(self._problem, draws["loading"], self._pivot)
        turned = {name: draws[name] @ turn for name in _TURNING if name in draws}
        if self._design.rotates:  # the spreads belong to no one of the turned factors
            turned["loading_spread"] = -np.sort(-draws["loading_spread"])
        return {**draws, **turned}

    def _find_pivot(self, loading: np.ndarray) -> np.ndarray:
        loading = loading.reshape(-1, *loading.shape[-2:])
        loading = loading[:: -(-len(loading) // _PIVOT_DRAWS)]
        pivot = loading[-1]
        for _ in range(_PIVOT_ROUNDS):
            pivot = (loading @ nearest_turn(self._problem, loading, pivot)).mean(axis=0)
        if self._design.rotates:
            pivot = pivot @ varimax(pivot)
            pivot = pivot[:, np.argsort(-(pivot**2).sum(axis=0))]
        # A bifactor's dimensions all point as its total score does.
        signs = 1 if self._design.rotates else self._problem.signs[:, None]
        return pivot * np.where((signs * pivot).sum(axis=0) < 0, -1, 1)


def nearest_turn(
    problem: Problem, loading: np.ndarray, pivot: np.ndarray
) -> np.ndarray:
    """Of the turns T that the model allows, that with loading @ T nearest the pivot."""
    product = loading.mT @ pivot
    if problem.design.rotates:
        return procrustes(product)
    return np.where(product < 0, -1, 1) * np.eye(pivot.shape[1])


def procrustes(product: np.ndarray) -> np.ndarray:
    """The orthogonal T that brings A T nearest to B, given A'B."""
    left, _, right = np.linalg.svd(product)
    return left @ right


def varimax(loading: np.ndarray) -> np.ndarray:
    """The orthogonal T that most spreads the squares in each column of loading @ T
    (Kaiser 1958), with no weighting of the rows.
    """

    def climb(turn: np.ndarray) -> tuple[float, np.ndarray]:
        for _ in range(_MOST_STEPS):
            turned = loading @ turn
            pull = loading.T @ (turned * (turned**2 - (turned**2).mean(axis=0)))
            # Undamped, two factors can swing to and fro for ever.
            last, turn = turn, procrustes(pull + np.linalg.norm(pull, 2) * turn)
            if abs(turn - last).max() < _TOLERANCE:
                break
        return -((loading @ turn) ** 2).var(axis=0).sum(), turn

    return _best(climb, loading.shape[1])


def oblimin(loading: np.ndarray) -> np.ndarray:
    """The T, with columns of length 1, for which the rows of loading @ inv(T') have the
    least products of squares (direct quartimin). The factors' correlations are T'T.
    """
    from scipy.optimize import minimize

    size = loading.shape[1]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        length = np.linalg.norm(flat.reshape(size, size), axis=0)
        turn = flat.reshape(size, size) / length
        inverse = np.linalg.inv(turn)
        pattern = loading @ inverse.T
        others = (pattern**2).sum(axis=1, keepdims=True) - pattern**2
        slope = -(pattern.T @ (pattern * others) @ inverse).T  # Jennrich (2002)
        slope = (slope - turn * (turn * slope).sum(axis=0)) / length
        return (pattern**2 * others).sum() / 4, slope.ravel()

    def descend(turn: np.ndarray) -> tuple[float, np.ndarray]:
        found = minimize(cost, turn.ravel(), jac=True, tol=_TOLERANCE)
        turn = found.x.reshape(size, size)
        return found.fun, turn / np.linalg.norm(turn, axis=0)

    return _best(descend, size)


def _best(
    search: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int
) -> np.ndarray:
    """The least of several searches, since both criteria have local optima. Its columns
    have the order and the signs of the nearest factors before the turn.
    """
    from scipy.optimize import linear_sum_assignment

    starts = procrustes(np.random.default_rng(0).normal(size=(_STARTS, size, size)))
    turn = min(map(search, [np.eye(size), *starts]), key=lambda found: found[0])[1]
    turn = turn[:, linear_sum_assignment(abs(turn), maximize=True)[1]]
    return turn * np.where(turn.diagonal() < 0, -1, 1)
