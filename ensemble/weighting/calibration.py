"""Turn the shares of a vote into probabilities, and weigh the classes."""

from itertools import product
from typing import TypedDict

import numpy as np
from scipy import optimize

from ensemble.votes.metric import Metric, is_clear_gain, rarity, smoothed_best
from ensemble.votes.votes import N_PARTS, Votes, part_of_sample

POWERS = 2.0 ** (np.arange(-6, 13) / 6)
FLOORS = (0.0, 1e-4, 1e-3, 1e-2)
# A normal prior on the log of the power, which few samples could not pin down.
LOG_POWER_SD = 0.6
# Twice the Brier score is about the log loss near even odds, and is not swayed by one
# bad row. A little log loss is added, since the Brier score cannot see the floor.
BRIER_PART, LOG_LOSS_PART = 2.0, 0.1
SMALLEST_PROBABILITY = 1e-15

# The grids of the search for the classes' factors, with the mildest move first.
RARITY_STEPS = np.arange(0, 1.6, 0.125)
CLASS_STEPS = np.arange(0, 5.1, 0.25)
MOST_CLASSES_SEARCHED = 5


class Calibration(TypedDict):
    """Probabilities are in proportion to ``(share + floor) ** power``."""

    power: float
    floor: float


def finish(
    totals: np.ndarray, calibration: Calibration | None, factors: np.ndarray | None
) -> np.ndarray:
    """The probabilities for a vote's `totals`, with the classes on the last axis."""
    shares = totals / totals.sum(axis=-1, keepdims=True)
    if calibration is None and factors is None:
        return shares
    if calibration is not None:
        shares = (shares + calibration["floor"]) ** calibration["power"]
    if factors is not None:
        shares = shares * factors
    return shares / shares.sum(axis=-1, keepdims=True)


def at_best_power(
    shares: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """A quick stand-in for calibration. `truth` is one-hot, and shaped as `shares`."""

    shares = shares + SMALLEST_PROBABILITY  # a row may have no votes

    def raised(log_power: float) -> np.ndarray:
        return finish(shares, Calibration(power=np.exp(log_power), floor=0.0), None)

    def brier(log_power: float) -> float:
        return weights @ ((raised(log_power) - truth) ** 2).sum(axis=1)

    bounds = np.log(POWERS[[0, -1]])
    best = optimize.minimize_scalar(brier, bounds=bounds, options={"xatol": 0.01})
    return raised(best.x)


def choose_calibration(votes: Votes, shares: np.ndarray) -> Calibration | None:
    """The best power and floor for held-out `shares`, if choosing them helps.

    It helps if it lowers the loss on the parts of the samples, taken together, when
    for each it is chosen on the others. The argmax never changes.
    """
    if not votes.held_out.any():
        return None
    rows = votes.judged_rows
    shares, truth, weights = shares[rows], votes.truth[rows], votes.importance[rows]
    parts = part_of_sample(len(rows))[rows]

    def losses(calibration: Calibration | None) -> np.ndarray:
        """The loss, summed over each part."""
        probabilities = finish(shares, calibration, None)
        own = probabilities[np.arange(len(truth)), truth]
        log_loss = -np.log(np.maximum(own, SMALLEST_PROBABILITY))
        brier = (probabilities**2).sum(axis=1) - 2 * own + 1
        loss = BRIER_PART * brier + LOG_LOSS_PART * log_loss
        return np.bincount(parts, weights * loss, N_PARTS)

    candidates = [
        Calibration(power=float(p), floor=f) for p, f in product(POWERS, FLOORS)
    ]
    table = np.array([losses(candidate) for candidate in candidates])
    cost = table.sum(axis=1)
    cost += [(np.log(c["power"]) / LOG_POWER_SD) ** 2 / 2 for c in candidates]
    chosen_without = (cost[:, None] - table).argmin(axis=0)
    helps = table[chosen_without, np.arange(N_PARTS)].sum() < losses(None).sum() - 1e-9
    best = candidates[cost.argmin()]
    return best if helps and best != {"power": 1.0, "floor": 0.0} else None


def choose_factors(
    votes: Votes, metric: Metric, probabilities: np.ndarray
) -> np.ndarray | None:
    """Factors for the classes that clearly raise the score, if there are any.

    First the classes are weighted by their rarity to some power. Then, of a few
    classes, each is moved up or down alone, which has to pass a stricter test.
    """
    rows, n_classes = votes.judged_rows, probabilities.shape[1]
    moves = [(np.outer(RARITY_STEPS, np.log(rarity(votes))), 1.0)]
    if n_classes <= MOST_CLASSES_SEARCHED:
        alone = np.eye(n_classes)[int(n_classes == 2) :]
        moves += [(np.outer(CLASS_STEPS, way), 2.0) for way in (*alone, *-alone)]

    factors = np.ones(n_classes)
    current = metric.jackknife(votes, probabilities, rows)
    for steps, standard_errors in moves:
        tried = factors * np.exp(steps)
        scores = [metric.score(votes, probabilities * each, rows) for each in tried]
        best = tried[smoothed_best(scores)]
        found = metric.jackknife(votes, probabilities * best, rows)
        if is_clear_gain(found - current, standard_errors):
            factors, current = best, found
    return None if (factors == 1).all() else factors
